// proxy.every(...): one message that is sent again for each tick.
//
// Between ticks the call's state is unclaimed, so cancel() ends it at once. A tick claims the
// state, and gives the claim back unless a cancel has been requested meanwhile. A tick that returns
// a future lasts until that future has ended. The message sleeps meanwhile, and is then woken for a
// turn in which it only works out the time of the next tick.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/object/send.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class PeriodicCall : public Message, public Value<void> {
 public:
  void begin(std::unique_ptr<MessageOptions> with, Priority level, Clock::duration period,
             Clock::duration first) noexcept {
    period_ = period;
    with->kind = MessageOptions::Kind::periodic;
    with->due = tick_ = later(object_of(*with).host().now(), first);
    address(std::move(with), level);
    if (host().send(*this)) return;
    is_refused_ = true;
    refuse_as_stopped(*this, true);
  }

  Link* input(std::size_t index) noexcept final { return index == 0 ? &link_ : nullptr; }
  Place place() const noexcept final { return object_of(*this).place(); }
  State* state() noexcept final { return this; }

  bool may_change_inputs() const noexcept final { return true; }

  bool set_priority(Priority level, bool only_if_higher) final {
    return host().set_priority(*this, target(), level, only_if_higher);
  }

  void describe(Obstacle& obstacle, Watch& /*watch*/) final {
    const bool is_ending = cancel_requested();
    obstacle.kind = is_ending ? Obstacle::Kind::turn : Obstacle::Kind::outside;
  }

  bool stop_waiting_for(Link& link, State& source) noexcept final {
    if (source.borrows_arguments()) return false;
    if (cut_pending(link, source)) end_wait(FutureState::cancelled);
    return true;
  }

  // Relaxed: a wait that races with the failure may count or not.
  void count_waiter(int step) noexcept final {
    waiters_.fetch_add(step, std::memory_order_relaxed);
  }

  bool withdraw() noexcept final {
    request_cancel();  // This comes first, so that a running tick cannot give its claim back.
    if (!claim_to_end()) return false;
    destroy_arguments();
    host().abandon(*options());
    return true;
  }

 protected:
  PeriodicCall() noexcept : Value<void>(Hold::one) {}

  // Returns the state of the future that the user's callable has returned, if any.
  virtual Ref<State> tick(Target& object) = 0;
  virtual void destroy_arguments() noexcept = 0;

 private:
  ObjectHost& host() const noexcept { return object_of(*this).host(); }

  Ran run(Target& object) noexcept final {
    const bool is_stopping = object_of(*this).phase() != Phase::open;
    if (is_stopping) abort(nullptr);
    if (!is_stopping && std::exchange(was_waiting_, false)) return go_on(FutureState::pending);
    if (is_stopping || !claim_to_run()) return drop_share(), Ran{};
    Ref<State> returned;
    context().call = this;
    const FutureState phase =
        cancel_requested() ? FutureState::cancelled : store([&] { returned = tick(object); });
    context().call = nullptr;
    if (returned) {
      was_waiting_ = true;
      options()->due = never;
      flight_.state = this;
      flight_.object = Ref<Target>::share(&target());
      host().begin_flight(flight_);
      follow(link_, std::move(returned), &on_returned);
      pass_on_early_cancel(*this, link_);
      return {FutureState::running, true};
    }
    if (end_tick(phase)) return go_on(FutureState::running);
    drop_share();
    return {phase};
  }

  // Returns whether more ticks are to come. If not, this ends the future.
  bool end_tick(FutureState phase) noexcept {
    if (phase == FutureState::succeeded && unclaim()) return true;
    stop(phase == FutureState::failed ? phase : FutureState::cancelled);
    return false;
  }

  // The future is often kept only for its cancel(), so a failure does not wait for it to go.
  void stop(FutureState phase, bool is_news = true) noexcept {
    destroy_arguments();
    const bool is_awaited = has_links() || waiters_.load(std::memory_order_relaxed) > 0;
    if (phase == FutureState::failed && !is_awaited && is_news) failure().report();
    end(phase);
  }

  // Schedules the next tick. Ticks that were missed are skipped, and the rest keep their times.
  Ran go_on(FutureState outcome) noexcept {
    const Clock::time_point now = host().now();
    options()->due = tick_ = later(now, period_ - (now - tick_) % period_);
    return {outcome, true};
  }

  static void on_returned(Link& link, Ref<State> returned) noexcept {
    auto& self = static_cast<PeriodicCall&>(*link.owner);
    const FutureState phase = self.copy_error(*returned);
    returned = {};
    self.end_wait(phase);
  }

  void end_wait(FutureState phase) noexcept {
    const bool goes_on = end_tick(phase);
    host().end_flight(flight_);  // Before the next tick can begin it again.
    goes_on ? host().nudge(*options()) : host().abandon(*options());
  }

  void abort(std::exception_ptr error) noexcept final {
    request_cancel();
    if (!claim_to_end()) {
      // A tick is waiting for the future that it returned. Only a cancelling shutdown cancels that
      // future, and any other shutdown lets it end by itself.
      if (object_of(*this).phase() == Phase::cancelling) pass_on_early_cancel(*this, link_);
      return;
    }
    // The caller of every() is told of a refusal, and an earlier call may have told of a
    // constructor's failure.
    const bool is_news = error && !is_refused_ && object_of(*this).extras()->failures_told <= 1;
    stop(error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled, is_news);
  }

  void dispose() noexcept final { unhold(); }

  // Used only on the object's turn, once the message has been sent.
  Clock::duration period_{};
  Clock::time_point tick_;  // When the latest tick was due, or the first is.
  bool was_waiting_ = false;
  Flight flight_;
  Link link_;

  bool is_refused_ = false;  // The caller of every() has yet to get the future.
  Atomic<int> waiters_{0};
};

template <class T, class Bound>
class Periodic final : public PeriodicCall, public Pooled<Periodic<T, Bound>> {
 public:
  template <class... Given>
  explicit Periodic(std::in_place_t in_place, Given&&... given)
      : bound_(in_place, std::forward<Given>(given)...) {}

 private:
  ~Periodic() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  Ref<State> tick(Target& object) override {
    T& instance = InstanceOf<T>::in(object, *this);
    if constexpr (is_future<std::decay_t<decltype(bound_.repeat(instance))>>) {
      auto returned = bound_.repeat(instance);
      return std::move(Access::inside(returned));
    } else {
      static_cast<void>(bound_.repeat(instance));
      return {};
    }
  }

  void destroy_arguments() noexcept override { bound_.~Bound(); }

  // Destroyed just before the future ends.
  union {
    Bound bound_;
  };
};

template <class Period>
constexpr bool check_period() {
  static_assert(is_duration<Period>,
                "activo: every takes its period first, as in every(100ms, with(...), fn)");
  return is_duration<Period>;
}

template <class T, unsigned Kinds, class Guard, class F, class... Args>
Future<void> every(const Handle& handle, Clock::duration period, Options<Kinds, Guard> options,
                   F&& fn, Args&&... args) {
  static_assert((Kinds & ~(has_priority | has_guard | has_delay | has_tag)) == 0,
                "activo: every takes only a Priority, when, after and tag");
  if (period == Clock::duration::zero()) {
    throw std::invalid_argument("activo: the period of every must be above zero");
  }
  using Binding = BindingFor<T, F, Args...>;
  if constexpr (check_call<T, F, Args...>()) {
    static_assert(Binding::is_repeatable(),
                  "activo: every uses its arguments again and again, so the method must take them "
                  "by const reference, or as copies");
    if constexpr (Binding::is_repeatable()) {
      // The proxy itself may be moved into the message, which may then end at once. This reference
      // keeps the object's memory and its scheduler until the send has returned.
      const Ref<Object> kept = Ref<Object>::share(handle.get());
      std::unique_ptr<MessageOptions> extra = options_for<T>(handle, options, true);
      Ref<PeriodicCall> call = Ref<PeriodicCall>::adopt(new Periodic<T, typename Binding::Bound>(
          std::in_place, std::forward<F>(fn), std::forward<Args>(args)...));
      call->begin(std::move(extra), priority_of(options), period,
                  (Kinds & has_delay) != 0 ? options.values.delay : period);
      return future_of<void>(std::move(call));
    }
  }
  return {};
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
