// future.within(...): a race between some work and a time. One block is the result's state, the
// link to the work, and an alarm.
//
// The alarm needs a free worker, so it may go off late. The clock therefore decides whether the
// work was in time, and a thread that waits for the result ends the race by itself.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <utility>

#include "activo/detail/future/producer.hpp"
#include "activo/detail/seams/port.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The Timeout for `work`. Defined in lateness.hpp.
ACTIVO_DETAIL_ON_USE
std::exception_ptr lateness_of(State& work) noexcept;

template <class T>
class Within final : public Value<T>, public Alarm, public Pooled<Within<T>> {
 public:
  // The state starts with a pin for its link and one for its alarm.
  ACTIVO_DETAIL_INLINE Within(Port& host, Clock::time_point time) noexcept
      : Value<T>(State::Pin::two),
        Alarm(time, host.queue_for_alarm()),
        host_(Ref<Port>::share(&host)) {}

  ACTIVO_DETAIL_INLINE static Future<T> make(Ref<Value<T>>&& work, Port& host,
                                             Clock::duration span) {
    const Clock::time_point time = later(host.now(), span);
    Ref<Within> made = Ref<Within>::adopt(new Within(host, time));
    // A message's state is ended by a turn and not by a link, so no chain of direct links arises.
    if (work->message()) made->link_.fire_directly = &on_success;
    if (!made->follow_from_start(made->link_, *work.leak(), &on_work))
      made->on_input_ending(made->link_, {});
    if (!host.set_alarm(*made)) made->miss_alarm();
    return future_of<T>(std::move(made));
  }

 private:
  enum class Timing { unknown, in_time, late };

  Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }
  Host* time_limit() const noexcept override { return host_.get(); }

  void on_input_ending(const Link& /*link*/, FutureState /*status*/) noexcept override {
    timing_.store(read_clock(), std::memory_order_relaxed);
  }

  // Relaxed: a link that has fired stays so, and a stale answer only costs another call.
  Clock::time_point alarm() const noexcept override {
    const bool is_racing = link_.source.load(std::memory_order_relaxed) != nullptr;
    return is_racing && !host_->is_simulated() ? due : never;
  }
  void on_alarm() noexcept override { end_race(true, nullptr); }

  bool withdraw() noexcept override {
    if (!this->claim_to_end()) return false;
    if (host_->clear_alarm(*this)) this->unpin();
    return true;
  }

  void go_off(bool is_time_up) noexcept override { end_race(is_time_up, nullptr), this->unpin(); }

  // The work has ended already, or else a shutdown has refused the alarm.
  ACTIVO_DETAIL_RARE void miss_alarm() noexcept {
    if (!this->is_claimed()) end_race(false, make_error<Stopped>());
    this->unpin();
  }

  static void on_success(Link& fired, State& work, std::uint64_t change) noexcept {
    auto& self = static_cast<Within&>(*fired.owner);
    const Timing timing = self.read_clock();
    self.timing_.store(timing, std::memory_order_relaxed);
    if (timing == Timing::late) return self.miss(work, change);
    if (!self.take_directly(fired, work, change, true)) return Deferral::fire(fired);
    if (!self.host_->clear_alarm(self)) self.pin();  // The alarm keeps its own pin.
    const FutureState status =
        self.store([&] { return static_cast<Value<T>&>(work).copy_or_take(); });
    work.release();
    self.end(status, State::Pin::two);
  }

  ACTIVO_DETAIL_RARE void miss(State& work, std::uint64_t change) noexcept {
    if (!this->take_directly(link_, work, change)) return Deferral::fire(link_);
    on_work(link_, Ref<State>::adopt(&work));
    this->unpin();
  }

  static void on_work(Link& fired, Ref<State> work) noexcept {
    auto& self = static_cast<Within&>(*fired.owner);
    if (self.withdraw()) self.end_as(std::move(work));
  }

  ACTIVO_DETAIL_RARE void end_race(bool is_time_up, const std::exception_ptr& error) noexcept {
    if (!is_time_up && this->is_claimed()) return;
    Ref<State> work = this->cut(link_);
    if (!work) return;  // on_work() or a cancel() has it.
    if (!withdraw()) return cancel_unless_shared(work, link_);
    if (work->ended()) return end_as(std::move(work));
    if (!is_time_up)
      return this->end(error ? this->store_error(error, {host_.get(), nullptr})
                             : FutureState::cancelled);
    const FutureState status = store_timeout(*work);
    cancel_unless_shared(std::exchange(work, {}), link_);
    this->end(status);
  }

  void end_as(Ref<State> work) noexcept {
    Timing timing = timing_.load(std::memory_order_relaxed);
    // The work has ended just as its link was made or cut.
    if (timing == Timing::unknown) timing = read_clock();
    const FutureState status = timing == Timing::late
                                   ? store_timeout(*work)
                                   : this->store_from(static_cast<Value<T>&>(*work));
    work = {};
    this->end(status);
  }

  Timing read_clock() const noexcept { return host_->now() > due ? Timing::late : Timing::in_time; }

  ACTIVO_DETAIL_RARE FutureState store_timeout(State& work) noexcept {
    return this->store_error(lateness_of<Later<void, T>>(work), {host_.get(), nullptr});
  }

  const Ref<Port> host_;
  Atomic<Timing> timing_{Timing::unknown};  // The end of the work publishes it.
  Link link_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
