// future.finally(...): runs a clean-up once its source has ended, and then ends as the source did.
//
// The clean-up is an ordinary continuation of a private future, the gate, which succeeds when the
// source ends in any way. So nothing has to be allocated at that time, and neither the source's
// outcome nor a cancel() can skip the clean-up.
#pragma once

#include <cstddef>
#include <utility>

#include "activo/detail/future/producer.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
class Finally final : public Value<T>, public Pooled<Finally<T>> {
 public:
  // `attach(gate)` attaches the clean-up to the gate, and returns the clean-up's future.
  template <class Attach>
  static Future<T> make(Ref<State> source, Attach attach) {
    Ref<Finally> made = make_ref<Finally>();
    made->claim_to_run();
    try {
      made->gate_ = make_ref<PlainValue<void>>();
      made->gate_->claim_to_run();  // Or a shutdown would take it for a promise, and cancel it.
      auto clean_up = attach(future_of(made->gate_));
      made->follow(made->clean_up_link_, std::move(Access::inside(clean_up)), &on_clean_up);
    } catch (...) {
      if (made->gate_) made->gate_->end(FutureState::cancelled);
      made->end(FutureState::cancelled);  // A state that has not ended is never freed.
      throw;
    }
    made->show(FutureState::pending);
    made->follow(made->source_link_, std::move(source), &on_source);
    return future_of<T>(std::move(made));
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &source_link_ : index == 1 ? &clean_up_link_ : nullptr;
  }

  bool mirrors_input() const noexcept override { return true; }

 private:
  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<Finally&>(*link.owner);
    self.source_ = std::exchange(source, {});
    std::exchange(self.gate_, {})->end(FutureState::succeeded);
  }

  static void on_clean_up(Link& link, Ref<State> clean_up) noexcept {
    auto& self = static_cast<Finally&>(*link.owner);
    auto& source = static_cast<Value<T>&>(*self.source_);
    const bool only_clean_up_failed =
        source.status() == FutureState::succeeded && clean_up->status() != FutureState::succeeded;
    const FutureState status =
        only_clean_up_failed ? self.copy_error(*clean_up) : self.store_from(source);
    clean_up = {};
    self.source_ = {};
    self.end(status);
  }

  Ref<Value<void>> gate_;
  Ref<State> source_;  // Set once the source has ended.
  Link source_link_;
  Link clean_up_link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
