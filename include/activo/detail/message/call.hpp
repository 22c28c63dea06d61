// The messages that a proxy sends. Each is one allocation that holds the message, the callable and
// the state of the future, if there is one. `Holder::in(target, message)` finds the user's instance
// inside the object that has the turn.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/message/arguments.hpp"
#include "activo/detail/message/port.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A call with no future.
template <class Holder, class Bound>
class Post final : public Message, public Pooled<Post<Holder, Bound>> {
 public:
  template <class... Given>
  explicit Post(std::in_place_t in_place, Given&&... given)
      : bound_(in_place, std::forward<Given>(given)...) {}

  Ran run(Target& object) noexcept override {
    FutureState outcome = FutureState::succeeded;
    try {
      static_cast<void>(bound_(Holder::in(object, *this)));
    } catch (...) {
      outcome = FutureState::failed;
      report(std::current_exception());
    }
    bound_.~Bound();
    delete this;
    return {outcome};
  }

  // A post has no future that could be cancelled, so this is called once at most.
  void abort(std::exception_ptr error) noexcept override {
    bound_.~Bound();
    if (error) report(error);
  }

  void dispose() noexcept override { delete this; }

 private:
  void report(const std::exception_ptr& error) const noexcept {
    report_unseen(error, {&target().scheduler(), &target()});
  }

  ~Post() {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  // Destroyed when the message is run or aborted.
  union {
    Bound bound_;
  };
};

// The part of a call that does not depend on its types.
class CallMessage : public Message {
 public:
  Message** stand_in() noexcept final { return &stand_in_; }

  // The scheduler that the call is sent to.
  Port* port = nullptr;

 protected:
  ~CallMessage() = default;

  ACTIVO_DETAIL_RARE bool set_priority_of(State& call, Priority level, bool only_if_higher) {
    // Once the call has been claimed, its object may be destroyed at any time. So the reference is
    // taken while no thread can claim the call.
    Ref<Target> object;
    call.while_unclaimed([&] { object = Ref<Target>::share(&target()); });
    return object && port->set_priority(*this, *object, level, only_if_higher);
  }

  ACTIVO_DETAIL_RARE void describe_call(const State& call, Obstacle& obstacle, Watch& watch) {
    obstacle.kind = call.needs_turn() ? Obstacle::Kind::turn : Obstacle::Kind::none;
    if (options() && !call.is_claimed()) port->describe(*options(), obstacle, watch);
  }

  ACTIVO_DETAIL_NOINLINE void note_follower(State& follower) noexcept {
    if (options() && target().phase() == Phase::finishing) port->note_follower(*options());
    spread_attention(follower);
  }

 private:
  Message* stand_in_ = nullptr;
};

// The future of a call that returns an R.
template <class R>
class CallState : public CallMessage, public Producer<R> {
 protected:
  using Producer<R>::Producer;
};

// A call that returns a future is in flight until that future has ended.
template <class U>
class CallState<Future<U>> : public CallMessage, public Producer<Future<U>> {
 public:
  // A call that holds a key must last, so it is never bypassed.
  Link* forwarding_link() noexcept final {
    return is_keyed() ? nullptr : Producer<Future<U>>::forwarding_link();
  }

  void after_forwarding() noexcept final {
    if (flight_.object) port->end_flight(flight_);
  }

  // The call's own key is the only one that it can wait for in vain.
  void on_attentive_input() noexcept final {
    if (is_keyed() && !this->needs_turn()) port->check_key(*options(), *this);
  }

 protected:
  using Producer<Future<U>>::Producer;

 private:
  bool is_keyed() const noexcept { return options() && options()->keyed; }

  void before_forwarding(const State& inner) noexcept final {
    // The scheduler knows a coroutine of this object already, by its message.
    if (inner.borrows_arguments() && inner.place().object == &target()) return;
    flight_.state = this;
    flight_.object = Ref<Target>::share(&target());
    if (is_keyed()) flight_.keyed = options();
    port->begin_flight(flight_);
  }

  Flight flight_;
};

// A message with a future. `Bound` is called with the object and returns an R.
template <class Holder, class R, class Bound>
class BasicCall : public CallState<R> {
 public:
  Ran run(Target& object) noexcept override {
    if (!this->claim_to_run()) {
      dispose();
      return {};
    }
    context().call = this;
    const FutureState phase = this->compute([&]() -> R {
      if constexpr (is_future<R>) {
        const OnTurnOf turn{{this->port, &this->target()}};
        return bound_(Holder::in(object, *this));
      } else {
        return static_cast<R>(bound_(Holder::in(object, *this)));
      }
    });
    context().call = nullptr;
    if (!this->lends_arguments()) bound_.~Bound();
    this->conclude(phase, State::Hold::one);
    return {phase};
  }

  void abort(std::exception_ptr error) noexcept final {
    if (!this->claim_to_end()) return;
    bound_.~Bound();
    const FutureState phase =
        error ? this->store_error(std::exchange(error, nullptr)) : FutureState::cancelled;
    this->end(phase);
  }

  void dispose() noexcept override { this->unhold(); }

  bool withdraw() noexcept override {
    if (!this->claim_to_end()) return false;
    bound_.~Bound();
    if (MessageOptions* const extra = this->options()) this->port->abandon(*extra);
    return true;
  }

  bool set_priority(Priority level, bool only_if_higher) override {
    return this->set_priority_of(*this, level, only_if_higher);
  }

  void describe(Obstacle& obstacle, Watch& watch) final {
    this->describe_call(*this, obstacle, watch);
  }
  void find_key_lines(KeyLines& found, Watch* watch) final {
    MessageOptions* const extra = this->options();
    if (extra && extra->keyed && !this->is_claimed())
      this->port->find_key_lines(*extra, found, watch);
  }
  void on_followed(State& follower) noexcept final { this->note_follower(follower); }

  State* state() noexcept final { return this; }
  Message* message() noexcept final { return this; }

  // The object may be gone, so the scheduler comes from `port` and not from the object.
  Place place() const noexcept override { return {this->port, this->target_if_any()}; }

 protected:
  template <class... Given>
  explicit BasicCall(State::Hold hold, Given&&... given)
      : CallState<R>(hold), bound_(std::forward<Given>(given)...) {}
  ~BasicCall() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  void destroy_arguments() noexcept final { bound_.~Bound(); }

  // Destroyed by the thread that has claimed the state.
  union {
    Bound bound_;
  };
};

template <class Holder, class R, class Bound>
class Call final : public BasicCall<Holder, R, Bound>, public Pooled<Call<Holder, R, Bound>> {
 public:
  template <class... Given>
  explicit Call(std::in_place_t in_place, Given&&... given)
      : BasicCall<Holder, R, Bound>(State::Hold::one, in_place, std::forward<Given>(given)...) {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
