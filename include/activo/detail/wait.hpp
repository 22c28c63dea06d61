// Blocking until a future ends: spin briefly, then sleep.
#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>

#include "activo/detail/deadlock.hpp"
#include "activo/detail/state.hpp"
#include "activo/detail/time.hpp"

namespace activo::detail {

// Does all that may end the state without sleeping, and returns whether it has ended.
inline bool wait_awake(const State& state, Clock::duration span) noexcept {
  Deferral::run_deferred();
  if (state.ended()) return true;
  if (Host* const host = context().place.host) host->hand_over();
  return span > Clock::duration::zero() &&
         spin_until([&] { return state.ended(); }, std::min<Clock::duration>(span, spin_time));
}

inline bool sleep_until(State& state, Clock::time_point limit) {
  Bench& bench = bench_for(&state);
  std::unique_lock lock{bench.mutex};
  const auto ended = [&] { return state.ended_or_will_notify(); };
  if (limit != never) return bench.woken.wait_until(lock, limit, ended);
  bench.woken.wait(lock, ended);
  return true;
}

inline bool wait_for(State& state, Clock::duration span) {
  if (state.ended() || wait_awake(state, span)) return true;
  return span > Clock::duration::zero() && sleep_until(state, later(Clock::now(), span));
}

ACTIVO_DETAIL_NOINLINE inline void wait(State& state) {
  if (wait_awake(state, endless)) return;
  if (!context().place.host) {
    sleep_until(state, never);
    return;
  }
  // A deadlock can also form later, as when the awaited call returns a future. So look again at
  // growing intervals.
  BlockedWorker blocked{state};
  constexpr Clock::duration longest = std::chrono::seconds{1};
  for (Clock::duration span = longest / 64;; span = (std::min)(span * 2, longest)) {
    blocked.throw_if_deadlocked();
    blocked.update_stall();
    if (sleep_until(state, Clock::now() + span)) return;
  }
}

}  // namespace activo::detail
