// Blocking until a future ends: spin briefly, then sleep.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "activo/detail/base/time.hpp"
#include "activo/detail/future/nested_wait.hpp"
#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Spins for a moment, and returns whether the state has ended.
ACTIVO_DETAIL_NOINLINE inline bool wait_awake(const State& state, Clock::duration span) noexcept {
  if (state.ended()) return true;
  if (Host* const host = context().place.host) host->hand_over();
  return span > Clock::duration::zero() &&
         spin_until([&] { return state.ended(); }, std::min<Clock::duration>(span, spin_time));
}

ACTIVO_DETAIL_RARE inline bool sleep_until(State& state, Clock::time_point limit) {
  WaitQueue& waiters = wait_queue_for(&state);
  std::unique_lock lock{waiters.mutex};
  const auto ended = [&] { return state.ended_or_will_notify(); };
  if (limit != never) return waiters.woken.wait_until(lock, limit, ended);
  waiters.woken.wait(lock, ended);
  return true;
}

// Sleeps until the state ends, and calls `look` at growing intervals meanwhile. Looking once is not
// enough, because a deadlock can form later, as when the awaited call returns a future.
template <class Look>
void sleep_and_look(State& state, Look look) {
  constexpr Clock::duration longest = std::chrono::seconds{1};
  for (Clock::duration span = longest / 64;; span = (std::min)(span * 2, longest)) {
    look();
    if (sleep_until(state, clock_now() + span)) return;
  }
}

// Returns whether the state has ended within `span`, which may be `until_ended`. This function runs
// none of the continuations that are queued on this thread.
ACTIVO_DETAIL_RARE inline bool block_on(State& state, Clock::duration span) {
  if (state.ended()) return true;
  if (Waiter* const waiter = context().waiter) {
    if (const std::optional<bool> ended = waiter->wait(state, span)) return *ended;
  }
  if (span != until_ended) {
    if (wait_awake(state, span)) return true;
    return span > Clock::duration::zero() && sleep_until(state, later(clock_now(), span));
  }
  if (wait_awake(state, endless)) return true;
  if (!context().place.host) return sleep_until(state, never);
  context().place.host->sleep_on(state);
  return true;
}

ACTIVO_DETAIL_NOINLINE inline bool wait_for(State& state, Clock::duration span) {
  const auto block = [&](Clock::duration part) { return block_on(state, part); };
  return state.ended() || NestedWait::wait(&state, span, block);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
