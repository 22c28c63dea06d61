// The calls and tasks behind the future that a handler has returned. The thread that makes this
// object may pass it to another, and it is then only read.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The call that this thread is running, and its object. Either may be null.
struct Caller {
  const activo::detail::State* call = activo::detail::context().call;
  const activo::detail::Named* object = activo::detail::context().place.object;
};

class HandedOn {
  using State = activo::detail::State;
  using Walk = activo::detail::Walk;
  template <class T>
  using Ref = activo::detail::Ref<T>;

 public:
  // A chain forgets its sources as they end, so its first calls are noted now.
  template <class T>
  explicit HandedOn(const Future<T>& future) : last_(activo::detail::Access::inside(future)) {
    for (Walk walk{*last_}; State* const state = walk.next();) {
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

  // Whether the work cannot end while the caller waits.
  bool needs(Caller caller) const {
    const auto* const object = caller.object;
    bool found = false;
    for (Walk walk{*last_}; State* const state = walk.next(); walk.enter()) {
      state->while_placed([&] {
        found = found || (object && state->place().object == object && object->width() == 1);
      });
      if (found || state == caller.call) return true;
    }
    return false;
  }

 private:
  struct First {
    const State* state;  // `holds_` keeps it.
    Ref<activo::detail::Host> scheduler;
  };

  Ref<State> last_;
  activo::detail::Holds holds_;
  std::vector<First> firsts_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
