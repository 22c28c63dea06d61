// What a processor must know of its handlers' work, and the core's public API does not tell.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "activo/detail/scheduler/owned_schedulers.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Whether this thread is running a call or a continuation, which a job might need.
inline bool is_in_call() noexcept {
  return activo::detail::context().call || activo::detail::context().place.object;
}

// Waits for `work`, unless that needs the waiting call to end. Returns whether the work has ended.
// As with a wait for room, this is the wait that gives way, whichever wait closes the cycle.
inline bool wait_unless_needed(const Future<void>& work) try {
  namespace core = activo::detail;
  core::Wait wait{*core::Access::inside(work), core::until_ended, /*for_room=*/true};
  core::NestedWait::run_own();
  // Unlike Wait::run(), this looks for cycles on a thread that has no scheduler too.
  return core::OwnedScheduler::wait(wait);
} catch (const Deadlock&) {
  return false;
}

// The calls and tasks behind the future that a handler has returned. The thread that makes this
// object may pass it to another, and it is then only read.
class HandedOn {
  using State = activo::detail::State;
  using Walk = activo::detail::Walk;
  template <class T>
  using Ref = activo::detail::Ref<T>;

 public:
  // A chain forgets its sources as they end, so its first calls are noted now.
  template <class T>
  explicit HandedOn(const Future<T>& future) {
    for (Walk walk{*activo::detail::Access::inside(future)}; State* const state = walk.next();) {
      if (walk.enter() != Walk::Inputs::none) continue;
      Ref<activo::detail::Host> scheduler = state->scheduler();
      // Neither a timer nor a promise is work that could start.
      if (state->message() ? state->is_pause() : !scheduler) continue;
      firsts_.push_back({&holds_.add(*state), std::move(scheduler)});
    }
  }

  bool has_calls() const noexcept { return !firsts_.empty(); }

  bool has_started() const noexcept {
    return std::any_of(firsts_.begin(), firsts_.end(),
                       [](const First& first) { return first.state->has_started(); });
  }

  bool is_shut_down() const noexcept {
    return std::any_of(firsts_.begin(), firsts_.end(), [](const First& first) {
      return first.scheduler && first.scheduler->is_stopping();
    });
  }

 private:
  struct First {
    const State* state;  // `holds_` keeps it.
    Ref<activo::detail::Host> scheduler;
  };

  activo::detail::Holds holds_;
  std::vector<First> firsts_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
