// future.within(...): a race between some work and a timer. The loser is cancelled.
//
// A timer needs a free worker, so it may come late. The clock therefore decides whether the work
// was in time, and a thread that waits for the result ends the race by itself.
#pragma once

#include <atomic>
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
  Within(Host& host, Clock::duration span) noexcept
      : host_(Ref<Host>::share(&host)), deadline_(later(host.now(), span)) {}

  // `start_timer()` returns the state of a timer of `span` on `host`.
  template <class StartTimer>
  static Future<T> make(Ref<State> work, Host& host, Clock::duration span, StartTimer start_timer) {
    Ref<Within> made = make_ref<Within>(host, span);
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

  void on_input_ending(const Link& link, FutureState /*phase*/) noexcept override {
    if (&link == &work_link_) timing_.store(read_clock(), std::memory_order_relaxed);
  }

  // Relaxed: a link that has fired stays so, and a stale answer only costs another call.
  Clock::time_point alarm() const noexcept override {
    const bool is_racing = work_link_.source.load(std::memory_order_relaxed) != nullptr;
    return is_racing && !host_->is_simulated() ? deadline_ : never;
  }
  void on_alarm() noexcept override { end_race({}); }

 private:
  enum class Timing { unknown, in_time, late };

  static void on_work(Link& link, Ref<State> work) noexcept {
    auto& self = static_cast<Within&>(*link.owner);
    if (!self.claim_to_end()) return;
    self.give_up(self.timer_link_);
    self.end_as(std::move(work));
  }

  static void on_timer(Link& link, Ref<State> timer) noexcept {
    static_cast<Within&>(*link.owner).end_race(std::move(timer));
  }

  // The time is up, or else `timer` has been cancelled or refused.
  void end_race(Ref<State> timer) noexcept {
    Ref<State> work = this->cut(work_link_);
    if (!work) return;  // on_work() or a cancel() has it.
    if (!this->claim_to_end()) return cancel_unless_shared(work, work_link_);
    give_up(timer_link_);
    if (work->ended()) return end_as(std::move(work));
    if (timer && timer->phase() != FutureState::succeeded) {
      const FutureState phase = this->copy_error(*timer);
      timer = {};
      return this->end(phase);
    }
    cancel_unless_shared(std::exchange(work, {}), work_link_);
    this->end(store_timeout());
  }

  void end_as(Ref<State> work) noexcept {
    Timing timing = timing_.load(std::memory_order_relaxed);
    if (timing == Timing::unknown) timing = read_clock();  // It ended just as its link was cut.
    const FutureState phase =
        timing == Timing::late ? store_timeout() : this->store_from(static_cast<Value<T>&>(*work));
    work = {};
    this->end(phase);
  }

  Timing read_clock() const noexcept {
    return host_->now() > deadline_ ? Timing::late : Timing::in_time;
  }

  FutureState store_timeout() noexcept {
    return this->store_error(make_error<Timeout>("activo: the work did not end within its time"),
                             {host_.get(), nullptr});
  }

  void give_up(Link& link) noexcept { cancel_unless_shared(this->cut(link), link); }

  const Ref<Host> host_;
  const Clock::time_point deadline_;
  // The end of the work publishes it, or else the link to the timer, which is made afterwards.
  Atomic<Timing> timing_{Timing::unknown};
  Link work_link_;
  Link timer_link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
