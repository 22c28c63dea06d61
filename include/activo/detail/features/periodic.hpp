// proxy.every(...): one message that is sent again for each tick.
//
// Between ticks the call's state is unclaimed, so cancel() ends it at once. A tick claims the
// state, and gives the claim back unless a cancel has been requested meanwhile. A tick that returns
// a future lasts until that future has ended. The message sleeps meanwhile, and is then woken for a
// turn in which it only works out the time of the next tick.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/call/send.hpp"
#include "activo/detail/features/guard.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Head>
class PeriodicCall : public Head, public Value<void> {
 public:
  // The first tick comes after `first`.
  void begin(Route& route, unsigned how, Clock::duration period, Clock::duration first) noexcept {
    period_ = period;
    this->awaits = Timed::Awaits::progress;
    this->lasts_through = Phase::open;
    this->due = tick_ = later(route.host.now(), first);
    if (route.send(*this, how | Route::is_internal)) return;
    is_refused_ = true;
    this->discard(kept_->stopped_error());
  }

 protected:
  template <class Options>
  PeriodicCall(Object& to, Route& route, Options& options)
      : Head(&to, &route.host, options), Value<void>(Pin::one), kept_(Ref<Object>::share(&to)) {}

  // `may_start(ran)` asks the guard. `tick()` returns the state of the future that the user's
  // callable has returned, if any.
  template <class MayStart, class Tick>
  Ran run_tick(const Turn* turn, MayStart may_start, Tick tick) noexcept {
    if (kept_->phase() != Phase::open || !kept_->has_proxy()) {
      confirm(turn, *this, false);
      return this->discard(), Ran{FutureState::pending, Ran::Then::unrun};
    }
    if (std::exchange(was_waiting_, false))
      return confirm(turn, *this, true), go_on(FutureState::pending);
    if (Ran ran{FutureState::pending}; !may_start(ran)) return ran;
    if (!claim_to_run()) return dispose(), Ran{FutureState::pending, Ran::Then::unrun};
    Ref<State> returned;
    context().call = this;
    const FutureState status = cancel_requested() ? FutureState::cancelled : store([&] {
      const OnTurnOf shown{kept_->place()};
      returned = tick();
    });
    context().call = nullptr;
    if (returned) {
      was_waiting_ = true;
      this->due = never;
      flight_.state = this;
      flight_.object = kept_;
      flight_.keep_permits(turn);
      kept_->port().begin_flight(flight_);
      follow(link_, std::move(returned), &on_returned);
      pass_on_early_cancel(*this, link_);
      return {FutureState::running, Ran::Then::again};
    }
    if (end_tick(status)) return go_on(FutureState::running);
    dispose();
    return {status};
  }

 private:
  Link* input(std::size_t index) noexcept final { return index == 0 ? &link_ : nullptr; }
  Place place() const noexcept final { return kept_->place(); }
  State* state() noexcept final { return this; }
  bool may_change_inputs() const noexcept final { return true; }

  bool set_priority(Priority level, bool only_if_higher) final {
    return Locked { *kept_ } -> set_priority(*this, level, only_if_higher);
  }

  void describe(Obstacle& obstacle, Watch& /*watch*/) final {
    obstacle.kind = cancel_requested() ? Obstacle::Kind::turn : Obstacle::Kind::outside;
  }

  bool stop_waiting_for(Link& waiting, State& source) noexcept final {
    if (source.borrows_arguments()) return false;
    if (cut_pending(waiting, source)) end_wait(FutureState::cancelled);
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
    withdraw_from_home(*this);
    return true;
  }

  // Returns whether more ticks are to come. If not, this ends the future.
  bool end_tick(FutureState status) noexcept {
    if (status == FutureState::succeeded && unclaim()) return true;
    stop(status == FutureState::failed ? status : FutureState::cancelled);
    return false;
  }

  // The future is often kept only for its cancel(), so a failure does not wait for it to go.
  void stop(FutureState status, bool is_news = true) noexcept {
    destroy_arguments();
    const bool is_awaited = has_links() || waiters_.load(std::memory_order_relaxed) > 0;
    if (status == FutureState::failed && !is_awaited && is_news) report_failure();
    end(status);
  }

  // Schedules the next tick. Ticks that were missed are skipped, and the rest keep their times.
  Ran go_on(FutureState outcome) noexcept {
    const Clock::time_point now = kept_->port().now();
    this->due = tick_ = later(now, period_ - (now - tick_) % period_);
    return {outcome, Ran::Then::again};
  }

  static void on_returned(Link& fired, Ref<State> returned) noexcept {
    auto& self = static_cast<PeriodicCall&>(*fired.owner);
    const FutureState status = self.copy_error(*returned);
    returned = {};
    self.end_wait(status);
  }

  void end_wait(FutureState status) noexcept {
    const bool goes_on = end_tick(status);
    kept_->port().end_flight(flight_);  // Before the next tick can begin it again.
    goes_on ? Locked { *kept_ } -> nudge(*this) : withdraw_from_home(*this);
  }

  void abort(std::exception_ptr&& error) noexcept final {
    request_cancel();
    if (!claim_to_end()) {
      // A tick is waiting for the future that it returned. Only a cancelling shutdown cancels that
      // future, and any other shutdown lets it end by itself.
      if (kept_->phase() == Phase::cancelling) pass_on_early_cancel(*this, link_);
      return;
    }
    // The caller of every() is told of a refusal, and an earlier call may have told of a
    // constructor's failure.
    const bool is_news = error && !is_refused_ && kept_->extras()->failures_told <= 1;
    stop(error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled, is_news);
  }

  void dispose() noexcept final {
    this->drop_options();
    unpin();
  }

  // A cancel() may come after the object has been destroyed.
  const Ref<Object> kept_;

  // Used only on the object's turn, once the message has been sent.
  Clock::duration period_{};
  Clock::time_point tick_;  // When the latest tick was due, or the first is.
  bool was_waiting_ = false;
  Flight flight_;
  Link link_;

  bool is_refused_ = false;  // The caller of every() has yet to get the future.
  Atomic<int> waiters_{0};
};

template <class T, class Head, class Bound>
class Periodic final : public PeriodicCall<Head>, public Pooled<Periodic<T, Head, Bound>> {
 public:
  template <class Options, class... Given>
  Periodic(Object& to, Route& route, Options& options, Given&&... given)
      : PeriodicCall<Head>(to, route, options),
        bound_(std::in_place, std::forward<Given>(given)...) {}

 private:
  ~Periodic() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  Ran run(Object& runner, Turn* turn) noexcept override {
    const auto tick = [&]() -> Ref<State> {
      T& instance = InstanceOf<T>::in(runner, turn, *this);
      if constexpr (is_future<std::decay_t<decltype(bound_.repeat(instance))>>) {
        auto returned = bound_.repeat(instance);
        return std::move(Access::inside(returned));
      } else {
        static_cast<void>(bound_.repeat(instance));
        return {};
      }
    };
    return this->run_tick(
        turn, [&](Ran& ran) { return this->template may_start<T>(runner, turn, ran); }, tick);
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
Future<void> every(const Handle& handle, Clock::duration period, Options<Kinds, Guard> given,
                   F&& fn, Args&&... args) {
  constexpr unsigned allowed = has_priority | has_guard | has_delay | has_tag | has_interleave;
  static_assert((Kinds & ~allowed) == 0,
                "activo: every takes only a Priority, when, after, tag and interleave");
  if (period == Clock::duration::zero()) {
    throw std::invalid_argument("activo: the period of every must be above zero");
  }
  using Binding = BindingFor<T, F, Args...>;
  if constexpr (check_call<T, F, Args...>()) {
    static_assert(Binding::is_repeatable(),
                  "activo: every uses its arguments again and again, so the method must take them "
                  "by const reference, or as copies");
    if constexpr (Binding::is_repeatable()) {
      using Sent = Periodic<T, Head<(Kinds & (has_guard | has_interleave)) | has_delay, Guard>,
                            typename Binding::Bound>;
      Options<Kinds & allowed, Guard> options{given.values, std::move(given.guard)};
      const auto hand_over = [&](Sent& message, Route& route, unsigned how) {
        message.begin(route, how, period, (Kinds & has_delay) != 0 ? options.values.delay : period);
        return future_of(Ref<Value<void>>::adopt(&message));
      };
      return send<Sent>(handle, options, hand_over, std::forward<F>(fn),
                        std::forward<Args>(args)...);
    }
  }
  return {};
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
