// The messages that a proxy sends. Each is one block: envelope, future and callable together.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/message/arguments.hpp"
#include "activo/detail/object/handle.hpp"
#include "activo/future.hpp"

namespace activo::detail {

// A call with no future.
template <class T, class Bound>
class Post final : public Message, public Pooled<Post<T, Bound>> {
 public:
  template <class... Given>
  explicit Post(std::in_place_t in_place, Given&&... given)
      : bound_(in_place, std::forward<Given>(given)...) {}

  Ran run(Object& target) noexcept override {
    FutureState outcome = FutureState::succeeded;
    try {
      static_cast<void>(bound_(Instance<T>::in(target)));
    } catch (...) {
      outcome = FutureState::failed;
      report_unseen(std::current_exception());
    }
    bound_.~Bound();
    delete this;
    return {outcome};
  }

  // With no future to race with, this is called once at most.
  void abort(std::exception_ptr error) noexcept override {
    bound_.~Bound();
    if (error) report_unseen(error);
  }

  void dispose() noexcept override { delete this; }

  // The sender hears of it, so the error handler does not.
  void refuse(const std::exception_ptr& /*reason*/) noexcept { discard(); }

 private:
  ~Post() {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  // Lives until the message is run or aborted.
  union {
    Bound bound_;
  };
};

// A message with a future. `Bound` is called with the object and returns an R.
template <class T, class R, class Bound>
class BasicCall : public Message, public Producer<R> {
 public:
  Ran run(Object& target) noexcept override {
    if (!this->claim_to_run()) {
      dispose();
      return {};
    }
    context().call = this;
    const FutureState phase =
        this->compute([&]() -> R { return static_cast<R>(bound_(Instance<T>::in(target))); });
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
  void refuse(std::exception_ptr reason) noexcept { discard(std::exchange(reason, nullptr)); }

  bool withdraw() noexcept override {
    if (!this->claim_to_end()) return false;
    bound_.~Bound();
    if (MessageOptions* const extra = options()) {
      extra->free_slot();
      Dispatcher::of(extra->object).abandon(*extra);
    }
    return true;
  }

  // The object may be gone, so its scheduler cannot be found through it.
  Place place() const noexcept final { return {host, &object()}; }

  Host* host = nullptr;

 protected:
  template <class... Given>
  explicit BasicCall(State::Hold hold, Given&&... given)
      : Producer<R>(hold), bound_(std::forward<Given>(given)...) {}
  ~BasicCall() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  void destroy_arguments() noexcept final { bound_.~Bound(); }

  // Lives until the state is claimed.
  union {
    Bound bound_;
  };
};

template <class T, class R, class Bound>
class Call final : public BasicCall<T, R, Bound>, public Pooled<Call<T, R, Bound>> {
 public:
  template <class... Given>
  explicit Call(std::in_place_t in_place, Given&&... given)
      : BasicCall<T, R, Bound>(State::Hold::one, in_place, std::forward<Given>(given)...) {}
};

// A post that returns a future. It may be a coroutine, whose arguments only a call keeps alive.
template <class T, class R, class Bound>
class PostedCall final : public BasicCall<T, R, Bound>, public Pooled<PostedCall<T, R, Bound>> {
 public:
  template <class... Given>
  explicit PostedCall(std::in_place_t in_place, Given&&... given)
      : BasicCall<T, R, Bound>(State::Hold::one, in_place, std::forward<Given>(given)...) {}

  // As for a Post.
  void refuse(const std::exception_ptr& /*reason*/) noexcept { this->discard(); }
};

// Makes a `Sent` and sends it. `prepare` sees it first. Returns whether it was accepted.
template <class T, class Sent, unsigned Kinds, class Guard, class Prepare, class... Given>
bool send(const Handle& handle, Options<Kinds, Guard>& options, Prepare prepare, Given&&... given) {
  static_assert((Kinds & has_retry) == 0, "activo: retry is for tasks, so use start, not a call");
  // The proxy itself may be moved into the message, so it is read first, and in that case the
  // scheduler is kept alive without it.
  Object& object = handle.object();
  Dispatcher* dispatcher = handle.direct();
  std::unique_ptr<MessageOptions> terms;
  if ((Kinds & ~has_priority) != 0 || !dispatcher || dispatcher->is_traced()) {
    dispatcher = &handle.dispatcher();
    terms = make_options<T>(object, options);
  }
  auto& message =
      *new (Track::of(options.values.priority)) Sent(std::in_place, std::forward<Given>(given)...);
  prepare(message, *dispatcher);
  const Ref<Host> kept = Ref<Host>::share(handle ? nullptr : dispatcher);
  if (terms) {
    message.address(std::move(terms), options.values.priority);
    if (std::exception_ptr refusal = take_slot(*message.options())) {
      message.refuse(std::exchange(refusal, nullptr));
      return false;
    }
  } else {
    message.address(object, options.values.priority);
  }
  if (dispatcher->send(message)) return true;
  message.refuse(make_error<Stopped>());
  return false;
}

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

template <class T, class Options, class F, class... Args>
bool post(const Handle& handle, Options options, F&& fn, Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using Bound = typename BindingFor<T, F, Args...>::Bound;
    using Raw = std::invoke_result_t<Bound&, T&>;
    if constexpr (is_future<Raw>) {
      using Sent = PostedCall<T, Raw, Bound>;
      const auto drop_future = [](Sent& message, Host& host) {
        message.host = &host;
        message.release();
      };
      return send<T, Sent>(handle, options, drop_future, std::forward<F>(fn),
                           std::forward<Args>(args)...);
    } else {
      return send<T, Post<T, Bound>>(
          handle, options, [](Message&, Host&) {}, std::forward<F>(fn),
          std::forward<Args>(args)...);
    }
  } else {
    return false;
  }
}

template <class Raw>
constexpr bool check_result() {
  constexpr bool fits =
      !std::is_reference_v<Raw> || (std::is_constructible_v<Returned<Raw>, Raw> &&
                                    !std::is_array_v<std::remove_reference_t<Raw>>);
  static_assert(fits,
                "activo: a returned reference is copied and this one cannot be, so use post, or "
                "call a lambda that returns a value");
  return fits;
}

template <class T, class Options, class F, class... Args>
auto call(const Handle& handle, Options options, F&& fn, Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using Bound = typename BindingFor<T, F, Args...>::Bound;
    using Raw = std::invoke_result_t<Bound&, T&>;
    if constexpr (check_result<Raw>()) {
      using Sent = Call<T, Returned<Raw>, Bound>;
      Ref<Value<typename Sent::Result>> state;
      const auto keep_future = [&](Sent& message, Host& host) {
        message.host = &host;
        state = decltype(state)::adopt(&message);
      };
      send<T, Sent>(handle, options, keep_future, std::forward<F>(fn), std::forward<Args>(args)...);
      return Access::future(std::move(state));
    } else {
      return Future<void>{};
    }
  } else {
    return Future<void>{};
  }
}

// The callable of then(proxy, fn).
template <class T, class V, class F>
struct BoundToValue {
  BoundToValue(F&& callable, Ref<State>& arriving) : fn(std::move(callable)), source(arriving) {}

  ContinuationResult<V, F, T> operator()(T& object) {
    value = std::move(source);
    return static_cast<ContinuationResult<V, F, T>>(
        invoke_with_value(static_cast<Value<V>&>(*value), fn, object));
  }

  F fn;
  Ref<State>& source;
  Ref<State> value;  // Dies with the callable.
};

// then(proxy, fn): a call that is sent once its source has succeeded.
template <class T, class V, class F>
class ContinuationCall final
    : public BasicCall<T, ContinuationResult<V, F, T>, BoundToValue<T, V, F>>,
      public Pooled<ContinuationCall<T, V, F>> {
  using Base = BasicCall<T, ContinuationResult<V, F, T>, BoundToValue<T, V, F>>;

 public:
  ContinuationCall(const Handle& target, std::unique_ptr<MessageOptions> traced, F&& fn)
      : Base(State::Hold::none, std::move(fn), source_), target_(target) {
    this->host = &target.dispatcher();
    if (traced) {
      this->address(std::move(traced), Priority::normal);
    } else {
      this->address(target.object(), Priority::normal);
    }
  }

  static auto make(const Handle& target, Ref<State> source, F fn) {
    Options<0> none;
    auto traced =
        target.dispatcher().is_traced() ? make_options<T>(target.object(), none) : nullptr;
    auto call = make_ref<ContinuationCall>(target, std::move(traced), std::move(fn));
    call->follow(call->link_, std::move(source), &on_source);
    return Access::future<typename Base::Result>(std::move(call));
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : Base::input(index - 1);
  }

  bool withdraw() noexcept override {
    if (!Base::withdraw()) return false;
    take_target();
    return true;
  }

  void dispose() noexcept override {
    source_ = {};
    Base::dispose();
  }

 private:
  // The source and cancel() race for the proxy. Relaxed: only the winner touches it.
  Handle take_target() noexcept {
    return target_taken_.exchange(true, std::memory_order_relaxed) ? Handle{} : std::move(target_);
  }

  static void on_source(Link& link, Ref<State> source) noexcept {
    auto& self = static_cast<ContinuationCall&>(*link.owner);
    const Handle target = self.take_target();
    if (!target) return;
    if (source->phase() != FutureState::succeeded) {
      std::exception_ptr error = source->error();
      source = {};
      return self.abort(std::exchange(error, nullptr));
    }
    self.source_ = std::move(source);
    self.hold();
    if (!target.dispatcher().send(self)) self.refuse(make_error<Stopped>());
  }

  Ref<State> source_;  // For whoever has the message.
  Handle target_;
  Atomic<bool> target_taken_{false};
  Link link_;
};

}  // namespace activo::detail
