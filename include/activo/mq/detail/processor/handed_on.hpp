// What a processor must know of its handlers' work, and the core's public API does not tell.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "activo/detail/kernel/owned_schedulers.hpp"
#include "activo/future.hpp"
#include "activo/mq/detail/client/core.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The calling thread, which a job might need.
class Caller {
 public:
  // A plugin's own Context does not show what its program's schedulers are running.
  explicit Caller(const SchedulerView& handlers) noexcept
      : here_(handlers.context_of_caller().place.host ? handlers.context_of_caller() : own_) {}

  // Whether it is running a call or a continuation.
  bool is_in_call() const noexcept { return own_.call || here_.call || here_.place.object; }

  // Waits a little for `work`, and returns whether it has ended. Throws Deadlock if the thread
  // holds it up. Such a wait gives way: it is the one that gets Deadlock, whichever closes the
  // cycle.
  bool wait_briefly(const Future<void>& work) const {
    activo::detail::Wait wait{*activo::detail::Access::inside(work), std::chrono::milliseconds{20},
                              /*yields=*/true};
    // Unlike Wait::run(), this looks for cycles on a thread that has no scheduler too.
    return here_.waiter ? here_.waiter(wait) : activo::detail::OwnedScheduler<>::wait(wait);
  }

  // Waits for `work`, unless the thread's call holds that up. Returns whether the work has ended.
  bool wait_unless_needed(const Future<void>& work) const try {
    activo::detail::NestedWait::run_own();
    // A chain may come to lead here at any time, so each wait is short.
    while (!is_chained_to(*activo::detail::Access::inside(work))) {
      if (wait_briefly(work)) return true;
    }
    return false;
  } catch (const Deadlock&) {
    return false;
  }

 private:
  // Whether `work` is chained to the thread's call, or to another that waits for the same object.
  // The search for deadlocks passes over such work if it has another way to end, such as a
  // within().
  bool is_chained_to(activo::detail::State& work) const {
    const auto* const object = here_.place.object;
    bool found = false;
    for (activo::detail::Walk walk{work}; auto* const state = walk.next(); walk.enter()) {
      state->while_placed([&] {
        found = found || (object && state->place().object == object && object->width() == 1);
      });
      if (found || state == own_.call || state == here_.call) return true;
    }
    return false;
  }

  const activo::detail::Context& own_ = activo::detail::context();
  const activo::detail::Context& here_;
};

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
