// future.shielded(): ends as its source does, and is deaf to cancel().
#pragma once

#include <cstddef>
#include <utility>

#include "activo/detail/future/producer.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
class Shield final : public Value<T>, public Pooled<Shield<T>> {
 public:
  explicit Shield(bool borrows) noexcept : Value<T>(State::Pin::one), borrows_(borrows) {}

  static Future<T> make(Ref<Value<T>> source) {
    Ref<Shield> made = make_ref<Shield>(source->borrows_arguments());
    made->claim_to_end();  // So that withdraw() fails.
    made->follow_from_start(made->link_, *source.leak(), &on_source);
    return future_of<T>(std::move(made));
  }

 private:
  Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }
  bool passes_cancel_on() const noexcept override { return false; }

  // A method may return `coroutine(arguments).shielded()`.
  bool borrows_arguments() const noexcept override { return borrows_; }

  // A shutdown is no cancel().
  bool stop_waiting_for(Link& link, State& source) noexcept override {
    if (borrows_) return false;
    if (this->cut_pending(link, source)) this->end(FutureState::cancelled);
    return true;
  }

  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<Shield&>(*link.owner);
    const FutureState status = self.store_from(static_cast<Value<T>&>(*source));
    source = {};
    self.end(status);
  }

  const bool borrows_;
  Link link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
