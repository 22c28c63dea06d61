// The messages that a proxy sends. Each is one allocation that holds the message, its options, the
// callable and the state of the future, if there is one. `Head` is from head.hpp, and `Bound` is
// called with the T that has the turn.
#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include "activo/detail/call/head.hpp"
#include "activo/detail/call/instance.hpp"
#include "activo/detail/future/producer.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_RARE inline Ran report_caught(const Message& post) noexcept {
  post.object->port().report_unseen(std::current_exception(), *post.object);
  return FutureState::failed;
}

// A call with no future.
template <class T, class Head, class Bound>
class Post final : public Head, public Pooled<Post<T, Head, Bound>> {
 public:
  template <class Options, class... Given>
  ACTIVO_DETAIL_INLINE Post(Object& to, Route& route, Options& options, Given&&... given)
      : Head(&to, &route.host, options), bound_(std::in_place, std::forward<Given>(given)...) {}

  Ran run(Object& runner, Turn* turn) noexcept override {
    Ran ran{FutureState::succeeded};
    if (!this->template may_start<T>(runner, turn, ran)) return ran;
    this->drop_options();
    try {
      static_cast<void>(bound_(InstanceOf<T>::in(runner, turn, *this)));
    } catch (...) {
      ran = report_caught(*this);
    }
    bound_.~Bound();
    delete this;
    return ran;
  }

  // A post has no future that could be cancelled, so this is called once at most.
  void abort(std::exception_ptr&& error) noexcept override {
    bound_.~Bound();
    if (error) this->object->port().report_unseen(error, *this->object);
  }

  void dispose() noexcept override { delete this; }

 private:
  ~Post() {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  // Destroyed when the message is run or aborted.
  union {
    Bound bound_;
  };
};

// What the future of a call does that does not depend on the call's types. call_future.hpp has the
// definitions.
struct CallFuture {
  // Once a call has been claimed, its object may be destroyed at any time. So the reference is
  // taken while no thread can claim the call. Returns null if it is too late.
  static Ref<Object> object_of(const Message& call, State& state) noexcept;
  static bool set_priority(Message& call, State& state, Priority level,
                           bool only_if_higher) noexcept;
  // These two are Work's, for a call that may wait for a permit.
  static void describe(Message& call, State& state, Obstacle& obstacle, Watch& watch);
  static void find_permits(Message& call, State& state, Permits& found, Watch* watch);

  // These two are Message::abort() and Work::withdraw().
  static void abort(State& state, std::exception_ptr&& error) noexcept;
  static bool withdraw(Message& call, State& state) noexcept;
};

// Takes a message whose future the caller has claimed out of its queue. The caller must keep the
// memory of the message and of its object alive.
inline void withdraw_from_home(Message& message) noexcept {
  if (message.object->port().withdraw(message)) message.dispose();
}

template <class R>
class CallOutcome : public Producer<R> {
 protected:
  CallOutcome(Host* host, const FutureCode& table) noexcept
      : Producer<R>(State::Pin::one, table), host_(host) {}

  Host* const host_;
};

// A message with a future for an R. The calls that share their options and their R share this code.
// The future comes first, so that a thread which waits for it stays off the cache line that the
// queue writes to.
template <class Head, class R>
class CallState : public CallOutcome<R>, public Head {
 public:
  void abort(std::exception_ptr&& error) noexcept final {
    CallFuture::abort(*this, std::move(error));
  }

  void dispose() noexcept override {
    this->drop_options();
    this->unpin();
  }

  bool withdraw() noexcept override { return CallFuture::withdraw(*this, *this); }

  bool set_priority(Priority level, bool only_if_higher) override {
    return CallFuture::set_priority(*this, *this, level, only_if_higher);
  }

  void describe(Obstacle& obstacle, Watch& watch) final {
    CallFuture::describe(*this, *this, obstacle, watch);
  }

  void find_permits(Permits& found, Watch* watch) override {
    CallFuture::find_permits(*this, *this, found, watch);
  }

  bool on_followed() noexcept final {
    if constexpr (std::is_base_of_v<Timed, Head>) {
      const Ref<Object> kept = CallFuture::object_of(*this, *this);
      if (kept && kept->phase() == Phase::finishing) Locked {
          *kept
          } -> note_follower(*this);
    }
    return true;
  }

  State* state() noexcept final { return this; }
  Message* message() noexcept final { return this; }
  // The object may be gone, so the scheduler does not come from it.
  Place place() const noexcept override { return {this->host_, this->object}; }

 protected:
  template <class Options>
  ACTIVO_DETAIL_INLINE CallState(Object* to, Host* host, const FutureCode& table, Options& options)
      : CallOutcome<R>(host, table), Head(to, host, options) {
    // What comes to wait for a call that needs a permit may be the call that has that permit.
    if constexpr (Head::watches_for_cycles) this->be_attentive();
  }

  void note_turn(const Turn* /*turn*/) noexcept {}
};

// A call that returns a future is in flight until that future has ended.
template <class Head, class R>
class FlyingCall : public CallState<Head, R> {
 public:
  // A call that has a permit must last, so it is never bypassed.
  Link* forwarding_link() noexcept final {
    return flight_.permit ? nullptr : Producer<R>::forwarding_link();
  }

  void after_forwarding() noexcept final {
    if (flight_.object) flight_.object->port().end_flight(flight_);
  }

  // The call's own permit is the only one that it can wait for in vain.
  void on_attentive_input() noexcept final {
    if constexpr (Head::watches_for_cycles) {
      if (!this->needs_turn()) Head::on_possible_cycle(*this);
    }
  }

 protected:
  using CallState<Head, R>::CallState;

  void note_turn(const Turn* turn) noexcept { flight_.keep_permits(turn); }

 private:
  void before_forwarding(const State& inner) noexcept final {
    // The scheduler knows a coroutine of this object already, by its message.
    if (!flight_.permit && inner.borrows_arguments() && inner.place().object == this->object)
      return;
    flight_.state = this;
    flight_.object = Ref<Object>::share(this->object);
    this->object->port().begin_flight(flight_);
  }

  Flight flight_;
};

template <class Head, class R>
using CallBase = std::conditional_t<is_future<R>, FlyingCall<Head, R>, CallState<Head, R>>;

template <class T, class Head, class R, class Bound>
class BasicCall : public CallBase<Head, R> {
 public:
  Ran run(Object& runner, Turn* turn) noexcept override {
    if (Ran ran{FutureState::pending}; !this->template may_start<T>(runner, turn, ran)) return ran;
    T& instance = InstanceOf<T>::in(runner, turn, *this);
    this->note_turn(turn);
    if (!this->claim_to_run()) return this->dispose(), Ran{FutureState::pending, Ran::Then::unrun};
    this->drop_options();
    context().call = this;
    if constexpr (is_future<R>) {
      return run_and_forward(instance);
    } else {
      const FutureState status = this->store(bound_, instance);
      context().call = nullptr;
      bound_.~Bound();
      this->end(status, State::Pin::one);
      return {status};
    }
  }

 protected:
  template <class Options, class... Given>
  ACTIVO_DETAIL_INLINE BasicCall(Object* to, Host* host, const FutureCode& table, Options& options,
                                 Given&&... given)
      : CallBase<Head, R>(to, host, table, options), bound_(std::forward<Given>(given)...) {}
  ~BasicCall() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  void destroy_arguments() noexcept final { bound_.~Bound(); }

 private:
  // The call's own future ends as the one that the method returns does.
  ACTIVO_DETAIL_INLINE Ran run_and_forward(T& instance) noexcept {
    FutureState status{};
    {
      const OnTurnOf shown{this->object->place()};
      status = this->compute(bound_, instance);
    }
    context().call = nullptr;
    if (!this->lends_arguments()) bound_.~Bound();
    this->conclude(status, State::Pin::one);
    return {status};
  }

  // Destroyed by the thread that has claimed the state.
  union {
    Bound bound_;
  };
};

template <class T, class Head, class R, class Bound>
class Call final : public BasicCall<T, Head, R, Bound>, public Pooled<Call<T, Head, R, Bound>> {
 public:
  template <class Options, class... Given>
  ACTIVO_DETAIL_INLINE Call(Object& to, Route& route, Options& options, Given&&... given)
      : BasicCall<T, Head, R, Bound>(&to, &route.host, route.code, options, std::in_place,
                                     std::forward<Given>(given)...) {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
