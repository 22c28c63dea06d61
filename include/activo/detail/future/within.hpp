// future.within(...): a race between some work and a timer. The loser is cancelled.
#pragma once

#include <cstddef>
#include <exception>
#include <utility>

#include "activo/detail/future/producer.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
class Within final : public Value<T>, public Pooled<Within<T>> {
 public:
  // `start_timer()` returns the timer's state.
  template <class StartTimer>
  static Future<T> make(Ref<State> work, StartTimer start_timer) {
    Ref<Within> made = make_ref<Within>();
    Ref<State> timer;
    try {
      timer = start_timer();
    } catch (...) {
      made->end(FutureState::cancelled);  // A state that has not ended is never freed.
      throw;
    }
    const Deferral deferral;
    made->follow(made->work_link_, std::move(work), &on_work);
    made->follow(made->timer_link_, std::move(timer), &on_timer);
    // The work may have ended before the timer's link existed, so that on_work() could not cut it.
    if (made->is_claimed()) made->give_up(made->timer_link_);
    return future_of<T>(std::move(made));
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &work_link_ : index == 1 ? &timer_link_ : nullptr;
  }

  bool needs_any_input() const noexcept override { return true; }

 private:
  static void on_work(Link& link, Ref<State> work) noexcept {
    auto& self = static_cast<Within&>(*link.owner);
    if (!self.claim_to_end()) return;
    self.give_up(self.timer_link_);
    self.end_as(std::move(work));
  }

  static void on_timer(Link& link, Ref<State> timer) noexcept {
    auto& self = static_cast<Within&>(*link.owner);
    if (!self.claim_to_end()) return;
    // The work may have ended in time, while its link is still queued on some thread.
    Ref<State> work = self.cut(self.work_link_);
    if (work && work->ended()) return self.end_as(std::move(work));
    if (timer->phase() != FutureState::succeeded) {
      const FutureState phase = self.copy_error(*timer);
      timer = {};
      return self.end(phase);
    }
    cancel_unless_shared(std::exchange(work, {}), self.work_link_);
    self.end(self.store_error(make_error<Timeout>("activo: the work did not end within its time")));
  }

  void end_as(Ref<State> work) noexcept {
    const FutureState phase = this->store_from(static_cast<Value<T>&>(*work));
    work = {};
    this->end(phase);
  }

  void give_up(Link& link) noexcept { cancel_unless_shared(this->cut(link), link); }

  Link work_link_;
  Link timer_link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
