// promise.on_cancel(fn). It is a listener and no continuation, so it stops no cancel().
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class F>
class OnCancel final : public Listener {
 public:
  OnCancel(Ref<State> state, F&& fn) : state_(std::move(state)), fn_(std::move(fn)) {
    // NOLINTNEXTLINE(performance-unnecessary-value-param): Link::Fire has it so.
    fire = [](Link& link, Ref<State> /*none*/) noexcept { static_cast<OnCancel&>(link).finish(); };
  }

  static void attach(const Ref<State>& state, F&& fn) {
    auto* const made = new OnCancel(state, std::move(fn));
    if (!state->listen(*made)) made->finish();
  }

 private:
  // `fn_` only borrows the thread, as a continuation does.
  void finish() noexcept {
    const bool was_guest = std::exchange(context().is_guest, true);
    try {
      if (state_->status() == FutureState::cancelled) fn_();
    } catch (...) {
      report_unseen(std::current_exception());
    }
    context().is_guest = was_guest;
    delete this;
  }

  // This is a handle, so a promise that is destroyed breaks its future, and does not cancel it.
  const Ref<State> state_;
  F fn_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
