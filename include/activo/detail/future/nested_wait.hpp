// What a wait inside a continuation does about the continuations that are queued on its thread.
//
// The queued continuations cannot run on another thread, and the wait may need some of them. But
// the waiter cannot go on until one that runs inside its wait has returned. If that one needs the
// waiter to go on, as for a mutex, both hang. So a wait runs only these:
//
//   1. The continuations that the waiter itself set off, as they would have run if the waiter were
//      not a continuation.
//   2. The continuations that the awaited future is chained to.
#pragma once

#include <chrono>
#include <cstdio>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class NestedWait {
 public:
  // Whether any continuation is queued on this thread.
  static bool has_queued() noexcept {
    const RunningContinuation* running = context().continuation;
    while (running && running->queue.empty()) running = running->outer;
    return running != nullptr || !context().deferred.empty();
  }

  // Rule 1. Beyond a certain depth they stay queued, which bounds the stack.
  static void run_own() noexcept {
    constexpr int deepest = 32;
    if (!context().continuation || context().continuation->depth < deepest) {
      Deferral::run_deferred();
    }
  }

  // Rule 2: runs those of `needed` that are queued on this thread. Returns whether there were any.
  ACTIVO_DETAIL_RARE static bool run(Addresses needed) noexcept {
    return run_if([&](const Link& link) { return needed.erase(&link) > 0; },
                  [&] { return needed.empty(); });
  }

  // Rules 1 and 2, for a wait on a whole scheduler.
  ACTIVO_DETAIL_RARE static void run_for(const Host& host) noexcept {
    run_own();
    const auto leads_there = [&](const Link& link) {
      try {
        return leads_to(*link.owner, [&](State& state) { return state.place().host == &host; });
      } catch (const std::bad_alloc&) {
        return true;
      }
    };
    if (has_queued()) run_if(leads_there, [] { return false; });
  }

  // Says on stderr if the running continuation has held others up for a second. Returns when to
  // call this again.
  ACTIVO_DETAIL_RARE static Clock::time_point warn_if_long() noexcept {
    Context& here = context();
    if (!here.continuation || here.has_warned || !has_queued()) return never;
    Clock::time_point& since = here.continuation->waits_since;
    if (since == never) since = clock_now();
    if (const auto due = since + std::chrono::seconds{1}; clock_now() < due) return due;
    here.has_warned = true;
    std::fputs(
        "activo: a continuation has waited for a second, and holds up the others on its thread; "
        "it should return the future instead\n",
        stderr);
    return never;
  }

 private:
  template <class IsNeeded, class IsDone>
  static bool run_if(IsNeeded is_needed, IsDone is_done) noexcept {
    Chain<Link> found;
    const auto take_from = [&](Chain<Link>& queue) {
      Chain<Link> passed;
      while (!is_done() && !queue.empty()) {
        Link& link = *queue.pop();
        (is_needed(link) ? found : passed).push(link);
      }
      passed.append(queue);
      queue = passed;
    };
    // The waiter's own come first, because the other queues may be long.
    take_from(context().deferred);
    for (RunningContinuation* running = context().continuation; running; running = running->outer) {
      take_from(running->queue);
    }
    if (found.empty()) return false;
    const Chain<Link> left = std::exchange(context().deferred, found);
    Deferral::run_deferred();
    context().deferred = left;
    return true;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
