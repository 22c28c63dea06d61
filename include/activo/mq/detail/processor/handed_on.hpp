// What a processor must know of its handlers' work, and the core's public API does not tell.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "activo/detail/kernel/owned_schedulers.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Whether this thread is running a call or a continuation, which a job might need.
inline bool is_in_call() noexcept {
  return activo::detail::context().call || activo::detail::context().place.object;
}

// Whether `work` is chained to this thread's call, or to another that waits for the same object.
// The search for deadlocks passes over such work if it has another way to end, such as a within().
inline bool is_chained_to_caller(activo::detail::State& work) {
  const activo::detail::Context& here = activo::detail::context();
  const auto* const object = here.place.object;
  bool found = false;
  for (activo::detail::Walk walk{work}; auto* const state = walk.next(); walk.enter()) {
    state->while_placed([&] {
      found = found || (object && state->place().object == object && object->width() == 1);
    });
    if (found || state == here.call) return true;
  }
  return false;
}

// Waits a little for `work`, and returns whether it has ended. Throws Deadlock if the calling
// thread holds it up. Such a wait gives way: it is the one that gets Deadlock, whichever closes the
// cycle.
inline bool wait_briefly(const Future<void>& work) {
  activo::detail::Wait wait{*activo::detail::Access::inside(work), std::chrono::milliseconds{20},
                            /*yields=*/true};
  // Unlike Wait::run(), this looks for cycles on a thread that has no scheduler too.
  return activo::detail::OwnedScheduler<>::wait(wait);
}

// Waits for `work`, unless the waiting call holds that up. Returns whether the work has ended.
inline bool wait_unless_needed(const Future<void>& work) try {
  activo::detail::NestedWait::run_own();
  // A chain may come to lead here at any time, so each wait is short.
  while (!is_chained_to_caller(*activo::detail::Access::inside(work))) {
    if (wait_briefly(work)) return true;
  }
  return false;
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
      firsts_.push_back({&pins_.add(*state), std::move(scheduler)});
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
    const State* state;  // `pins_` keeps it.
    Ref<activo::detail::Host> scheduler;
  };

  activo::detail::Pins pins_;
  std::vector<First> firsts_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
