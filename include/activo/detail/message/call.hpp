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
      report_unseen(std::current_exception());
    }
    bound_.~Bound();
    delete this;
    return {outcome};
  }

  // A post has no future that could be cancelled, so this is called once at most.
  void abort(std::exception_ptr error) noexcept override {
    bound_.~Bound();
    if (error) report_unseen(error);
  }

  void dispose() noexcept override { delete this; }

 private:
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

  ACTIVO_DETAIL_RARE bool set_priority_of(State& call, Priority level) {
    // Once the call has been claimed, its object may be destroyed at any time. So the reference is
    // taken while no thread can claim the call.
    Ref<Target> object;
    call.while_unclaimed([&] { object = Ref<Target>::share(&target()); });
    return object && port->set_priority(*this, *object, level);
  }

 private:
  Message* stand_in_ = nullptr;
};

// A message with a future. `Bound` is called with the object and returns an R.
template <class Holder, class R, class Bound>
class BasicCall : public CallMessage, public Producer<R> {
 public:
  Ran run(Target& object) noexcept override {
    if (!this->claim_to_run()) {
      dispose();
      return {};
    }
    context().call = this;
    const FutureState phase =
        this->compute([&]() -> R { return static_cast<R>(bound_(Holder::in(object, *this))); });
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
    if (MessageOptions* const extra = options()) port->abandon(*extra);
    return true;
  }

  bool set_priority(Priority level) override { return set_priority_of(*this, level); }
  State* state() noexcept final { return this; }
  Message* message() noexcept final { return this; }

  // The object may be gone, so the scheduler comes from `port` and not from the object.
  Place place() const noexcept override { return {port, target_if_any()}; }

 protected:
  template <class... Given>
  explicit BasicCall(State::Hold hold, Given&&... given)
      : Producer<R>(hold), bound_(std::forward<Given>(given)...) {}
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
