// Keeps an asynchronous loop in constant memory.
//
// Work that has returned a future only forwards that future's outcome. In a loop each round returns
// the next round's future, so the forwarders would form an ever longer line. Each round therefore
// takes out the forwarder behind it, if nothing but the one behind that can see it.
#pragma once

#include <utility>

#include "activo/detail/future/cancel.hpp"
#include "activo/detail/future/value.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The forwarder that is the only state to wait for `source`, if there is one.
class SoleForwarder {
 public:
  explicit SoleForwarder(State& source) noexcept {
    source.has_link([&](const Link& link) {
      if (state_ || link.owner->forwarding_link() != &link) return is_sole_ = false, true;
      (state_ = link.owner)->pin();
      return false;
    });
  }
  SoleForwarder(SoleForwarder&& other) noexcept { *this = std::move(other); }
  SoleForwarder& operator=(SoleForwarder&& other) noexcept {
    std::swap(state_, other.state_);
    std::swap(is_sole_, other.is_sole_);
    return *this;
  }
  ~SoleForwarder() {
    if (state_) state_->unpin();
  }

  State* get() const noexcept { return is_sole_ ? state_ : nullptr; }

 private:
  State* state_ = nullptr;  // It has a pin.
  bool is_sole_ = true;
};

// A call that forwards is in flight, and its object's drain waits for it. So it may go only if an
// earlier call of the line, which lasts at least as long, is on the same object. The search has a
// limit, or a line through n different objects would take n squared steps.
inline bool has_twin_behind(State& forwarder) noexcept {
  constexpr int most_objects = 64;
  const Named* const object = forwarder.place().object;
  if (!object) return true;
  SoleForwarder earlier{forwarder};
  for (int i = 0; i < most_objects && earlier.get(); ++i) {
    if (earlier.get()->place().object == object) return true;
    earlier = SoleForwarder{*earlier.get()};
  }
  return false;
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void bypass_forwarders(State& last) noexcept {
  while (last.has_links()) {
    const SoleForwarder middle{last};
    if (!middle.get() || !middle.get()->is_last_handle()) return;
    const SoleForwarder first{*middle.get()};
    if (!first.get() || !has_twin_behind(*middle.get())) return;

    Link& link = *first.get()->forwarding_link();
    const Ref<State> passed = first.get()->cut_pending(link, *middle.get());
    if (!passed) return;
    Ref<State> source;
    if (passed->is_last_handle()) source = passed->cut_pending(*passed->forwarding_link(), last);
    const bool is_bypassed = static_cast<bool>(source);
    first.get()->follow(link, is_bypassed ? std::move(source) : Ref<State>{passed}, link.fire);
    pass_on_early_cancel(*first.get(), link);  // A cancel() may have found the link cut.
    if (!is_bypassed) return;
    passed->end(FutureState::cancelled);
    passed->after_forwarding();
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
