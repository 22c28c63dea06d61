// States that get their outcome from a user's callable: calls and continuations.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/base/access.hpp"
#include "activo/detail/future/temporaries.hpp"
#include "activo/detail/future/value.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
Future<T> future_of(Ref<Value<T>> state) noexcept {
  return Access::wrap<Future<T>>(std::move(state));
}

// The type that a future stores for a returned R: never a reference, nor a view of text.
template <class R>
using Returned = std::conditional_t<std::is_same_v<std::decay_t<R>, std::string_view>, std::string,
                                    std::decay_t<R>>;

// A state whose outcome is the R that a callable returns. The thread that has claimed the state
// calls compute(), destroys the callable, and calls conclude().
template <class R>
class Producer : public Value<R> {
 public:
  using Result = R;

 protected:
  using Value<R>::Value;

  template <class F>
  FutureState compute(F&& work) noexcept {
    return this->store(work);
  }

  bool lends_arguments() const noexcept { return false; }
  ACTIVO_DETAIL_INLINE void conclude(FutureState status,
                                     State::Pin pin = State::Pin::none) noexcept {
    this->end(status, pin);
  }
};

// A returned future is flattened: this state stays `running` until the returned future ends.
template <class U>
class Producer<Future<U>> : public Value<U> {
 public:
  using Result = U;

  Link* input(std::size_t index) noexcept override { return index == 0 ? &inner_link_ : nullptr; }
  bool may_change_inputs() const noexcept override { return true; }
  Link* forwarding_link() noexcept override { return &inner_link_; }

  // A coroutine cannot be left behind, because it refers to the arguments.
  bool stop_waiting_for(Link& link, State& source) noexcept final {
    if (&link != &inner_link_) return true;  // The work has just started.
    if (source.borrows_arguments()) return false;
    if (this->cut_pending(link, source))
      this->end(FutureState::cancelled), this->after_forwarding();
    return true;
  }

 protected:
  using Value<U>::Value;

  template <class F, class... Args>
  FutureState compute(F&& work, Args&... args) noexcept {
    try {
      Future<U> returned = work(args...);
      inner_ = std::move(Access::inside(returned));
      return FutureState::running;
    } catch (...) {
      return this->store_caught();
    }
  }

  // A coroutine still refers to the callable and its arguments, so they must live until it ends.
  bool lends_arguments() const noexcept { return inner_ && inner_->borrows_arguments(); }
  void conclude(FutureState status, State::Pin pin = State::Pin::none) noexcept {
    if (status != FutureState::running) return this->end(status, pin);
    if (!inner_->ended()) {
      bypass_forwarders(*this);
      before_forwarding(*inner_);
    }
    this->leave_place();
    this->follow(inner_link_, std::move(inner_), &on_inner);
    pass_on_early_cancel(*this, inner_link_);
    if (pin == State::Pin::one) this->unpin();
  }

  // The callable has returned a future that has not ended.
  virtual void before_forwarding(const State& /*inner*/) noexcept {}

 private:
  static void on_inner(Link& link, Ref<State> inner) noexcept {
    auto& self = static_cast<Producer&>(*link.owner);
    const FutureState status = self.store_from(static_cast<Value<U>&>(*inner));
    if (inner->borrows_arguments()) self.destroy_arguments();
    inner = {};
    self.end(status);
    self.after_forwarding();
  }

  Ref<State> inner_;
  Link inner_link_;
};

// A continuation gets the value as a const reference, or takes it if it needs an rvalue.
template <class T, class F, class... Leading>
using GivenValue =
    std::conditional_t<std::is_invocable_v<F&, Leading&..., const T&>, const T&, T&&>;

// Calls `fn(leading..., value)`.
template <class T, class F, class... Leading>
class WithValue : Invoker<F, Leading&..., GivenValue<T, F, Leading...>> {
  using Given = GivenValue<T, F, Leading...>;

 public:
  explicit WithValue(F&& fn) : fn_(std::move(fn)) {}

  decltype(auto) operator()(Leading&... leading, Value<T>& source) {
    Invoker<F, Leading&..., Given>& invoke = *this;
    if constexpr (std::is_lvalue_reference_v<Given>) {
      return invoke(fn_, leading..., source.read());
    } else {
      return invoke(fn_, leading..., source.take());
    }
  }

 private:
  F fn_;
};

template <class F, class... Leading>
class WithValue<void, F, Leading...> {
 public:
  explicit WithValue(F&& fn) : fn_(std::move(fn)) {}

  decltype(auto) operator()(Leading&... leading, Value<void>& source) {
    source.read();
    return DirectInvoker{}(fn_, leading...);
  }

 private:
  F fn_;
};

template <class T, class F, class... Leading>
constexpr bool accepts_value() {
  if constexpr (std::is_void_v<T>) {
    return std::is_invocable_v<F&, Leading&...>;
  } else {
    return std::disjunction_v<std::is_invocable<F&, Leading&..., const T&>,
                              std::is_invocable<F&, Leading&..., T&&>>;
  }
}

template <class T, class F, class... Leading>
using ContinuationResult =
    Returned<std::invoke_result_t<WithValue<T, F, Leading...>&, Leading&..., Value<T>&>>;

// The outcomes of its source on which a continuation runs. Other outcomes pass down the chain.
enum class RunsOn { success, failure, any };

// A continuation that runs `fn(Value<T>&)`, which returns an R, on the thread that ends its source.
template <RunsOn When, class T, class R, class F>
class Continuation final : public Producer<R>, public Pooled<Continuation<When, T, R, F>> {
 public:
  explicit Continuation(F fn) : Producer<R>(State::Pin::one), fn_(std::move(fn)) {}

  void attach(Ref<State> source) noexcept {
    this->follow_from_start(link_, *source.leak(), &on_source);
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : Producer<R>::input(index - 1);
  }
  Link* trigger() noexcept override { return &link_; }

  bool withdraw() noexcept override {
    if (!this->claim_to_end()) return false;
    fn_.reset();
    return true;
  }

 private:
  // NOLINTNEXTLINE(performance-unnecessary-value-param): it is moved.
  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<Continuation&>(*link.owner);
    const bool is_cancelled = self.cancel_requested();
    if (!self.claim_to_run()) return;
    // A continuation that an object attached counts as that object's own code, if it happens to run
    // on that object's turn.
    if (self.attached_by_.object == context().place.object) context().is_guest = false;
    const ActingFor acting{self.attached_by_};
    const State* const outer = std::exchange(context().call, &self);
    const FutureState status = self.react(static_cast<Value<T>&>(*source), is_cancelled);
    context().call = outer;
    self.source_ = std::move(source);
    if (!self.lends_arguments()) self.destroy_arguments();
    self.conclude(status);
  }

  void destroy_arguments() noexcept override {
    fn_.reset();
    source_ = {};
  }

  FutureState react(Value<T>& source, bool is_cancelled) noexcept {
    if (is_cancelled) return FutureState::cancelled;
    if constexpr (When == RunsOn::success) {
      if (source.status() != FutureState::succeeded) return this->copy_error(source);
    } else if constexpr (When == RunsOn::failure) {
      if (source.status() != FutureState::failed) return this->store_from(source);
    }
    return this->compute([&]() -> R { return static_cast<R>((*fn_)(source)); });
  }

  std::optional<F> fn_;
  Ref<State> source_;  // Keeps the value that `fn_` was given alive.
  Place attached_by_ = calling_place();
  Link link_;
};

template <RunsOn When, class R, class T, class F>
auto continue_from(Ref<Value<T>> source, F fn) {
  auto next = make_ref<Continuation<When, T, R, F>>(std::move(fn));
  next->attach(std::move(source));
  return future_of<typename Producer<R>::Result>(std::move(next));
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
