// What a wait inside a continuation does about the continuations that are queued on its thread.
//
// The queued continuations cannot run on another thread, and the wait may need one of them. But
// running one inside the wait has a price: it takes stack, and the waiter cannot go on until it has
// returned. If it needs the waiter to go on, both hang. So a wait follows these rules:
//
//   1. The continuations that the waiter itself set off run first, as they would have if the waiter
//      were not a continuation.
//   2. The continuations that the awaited future is chained to run next.
//   3. The rest stay queued until the waiter has waited for a second in all, or is about to time
//      out. Then they run until the wait is over, because the waiter may need one in a way that no
//      chain shows, such as through a promise.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <set>
#include <utility>
#include <vector>

#include "activo/detail/base/time.hpp"
#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The span of a wait that has no limit, and may throw Deadlock.
inline constexpr Clock::duration until_ended{-1};

class NestedWait {
 public:
  // Waits for up to `span`, and returns whether the wait is over. `block(span)` must do the same
  // without running any continuation. `awaited` is null unless the wait is for a future.
  template <class Block>
  static bool wait(State* awaited, Clock::duration span, Block block) {
    if (context().continuation || !context().deferred.empty()) {
      run_needed(awaited);
      if (queue_of_others() && outwait_others(span, block)) return true;
    }
    return block(span);
  }

  // Runs every queued continuation, because a wait on a whole scheduler may need any of them.
  ACTIVO_DETAIL_RARE static void run_all() noexcept {
    run_own();
    while (run_another()) {
    }
  }

 private:
  // How many continuations may be running inside each other, for rules 1 and 3.
  static constexpr int deepest_own = 32;
  static constexpr int deepest = 256;
  static constexpr Clock::duration patience = std::chrono::seconds{1};

  // Rule 3. Returns whether the wait is over, and takes the time that it has waited off `span`.
  template <class Block>
  ACTIVO_DETAIL_RARE static bool outwait_others(Clock::duration& span, Block& block) {
    RunningContinuation& waiter = *context().continuation;
    // The patience shrinks with the depth, so that many nested waiters do not each cost a second.
    const Clock::duration left = saturate(patience / waiter.depth - waiter.waited);
    const Clock::duration first = span == until_ended ? left : (std::min)(span, left);
    if (first > Clock::duration::zero()) {
      const Clock::time_point start = clock_now();
      const bool is_over = block(first);
      waiter.waited += is_over ? clock_now() - start : first;
      if (is_over) return true;
      if (span != until_ended) span -= first;
    }
    while (run_another()) {
      if (block(Clock::duration::zero())) return true;
    }
    return false;
  }

  static bool is_too_deep_for_own() noexcept {
    return context().continuation && context().continuation->depth >= deepest_own;
  }

  // Rule 1.
  static void run_own() noexcept {
    if (is_too_deep_for_own()) {
      context().continuation->queue.append(std::exchange(context().deferred, {}));
    } else {
      Deferral::run_deferred();
    }
  }

  // Rules 1 and 2.
  ACTIVO_DETAIL_RARE static void run_needed(State* awaited) {
    if (!is_too_deep_for_own()) Deferral::run_deferred();
    if (!awaited || (context().deferred.empty() && !queue_of_others())) return run_own();
    std::set<const void*> needed = links_due_for(*awaited);
    // The waiter's own are searched before they join the back of a queue that may be long.
    Chain<Link> found;
    take_needed(context().deferred, needed, found);
    for (RunningContinuation* running = context().continuation; running; running = running->outer) {
      take_needed(running->queue, needed, found);
    }
    run_own();
    context().deferred = found;
    Deferral::run_deferred();
  }

  static void take_needed(Chain<Link>& queue, std::set<const void*>& needed,
                          Chain<Link>& found) noexcept {
    Chain<Link> passed;
    while (!needed.empty() && !queue.empty()) {
      Link& link = *queue.pop();
      (needed.erase(&link) > 0 ? found : passed).push(link);
    }
    passed.append(queue);
    queue = passed;
  }

  // The links that lead to `state` and have yet to fire, although their sources have ended.
  ACTIVO_DETAIL_RARE static std::set<const void*> links_due_for(State& state) {
    std::set<const void*> due;
    std::set<const void*> seen;  // Chains can fork and join.
    std::vector<Ref<State>> todo{Ref<State>::share(&state)};
    while (!todo.empty()) {
      const Ref<State> next = std::move(todo.back());
      todo.pop_back();
      for (std::size_t i = 0; Link* const link = next->input(i); ++i) {
        Ref<State> source = next->source_of(*link);
        if (source && source->ended()) {
          due.insert(link);
        } else if (source && seen.insert(source.get()).second) {
          todo.push_back(std::move(source));
        }
      }
    }
    return due;
  }

  // The innermost queue of continuations on this thread that is not empty, or null.
  static Chain<Link>* queue_of_others() noexcept {
    RunningContinuation* running = context().continuation;
    while (running && running->queue.empty()) running = running->outer;
    return running ? &running->queue : nullptr;
  }

  static bool run_another() noexcept {
    Chain<Link>* const queue = queue_of_others();
    if (!queue || context().continuation->depth >= deepest) return false;
    Deferral::run_first(*queue);
    return true;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
