// Future and Promise: the outcome of work that runs elsewhere.
#pragma once

#include <chrono>
#include <exception>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/future/producer.hpp"
#include "activo/detail/future/wait.hpp"
#include "activo/errors.hpp"

namespace activo {

template <class T>
class Proxy;

/// A copyable handle to an outcome. Any thread may use it, and it ends exactly once. Dropping it
/// neither blocks nor cancels. A default-made or moved-from one throws std::logic_error when used.
template <class T>
class Future {
  static_assert(!std::is_reference_v<T>, "activo: a Future holds a value, never a reference");
  using Reference = std::conditional_t<std::is_void_v<T>, void, const detail::Stored<T>&>;

 public:
  Future() = default;

  FutureState state() const { return checked().phase(); }
  bool ready() const { return checked().ended(); }

  /// What get() would throw. Null if it has succeeded, or has not ended.
  std::exception_ptr error() const {
    const FutureState phase = state();
    if (phase == FutureState::cancelled) return detail::make_error<Cancelled>();
    return phase == FutureState::failed ? impl_->error() : nullptr;
  }

  /// Throws Deadlock, as get() and take() do, if it finds that the wait could never end.
  void wait() const {
    if (!ready()) detail::wait_for(*impl_, detail::until_ended);
  }

  /// Returns whether it has ended.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> span) const {
    return detail::wait_for(checked(), detail::saturate(span));
  }

  /// Waits, and returns the value or throws the failure or Cancelled. The reference is good while
  /// a handle lives and nobody takes the value.
  Reference get() const& { return static_cast<Reference>(succeeded().read()); }

  /// Returns a copy, unless this is the last handle or the value cannot be copied: then it takes.
  T get() && {
    if constexpr (std::is_void_v<T>) {
      succeeded().read();
    } else {
      return succeeded().copy_or_take();
    }
  }

  /// Waits like get(), and moves the value out. After that, get, take and then throw
  /// std::logic_error on every handle.
  T take() const { return static_cast<T>(succeeded().take()); }

  /// Returns true if the work had not started: it never will, and the state is `cancelled`. For
  /// work that is running it raises this_call::cancellation_requested(), and returns false. It
  /// passes up to a future that has no other continuation.
  bool cancel() const { return detail::cancel(checked()); }

  /// Runs `fn(value)` on the thread that ends this future, or here if it has ended. Failure and
  /// cancellation skip `fn`, and pass to the future that is returned.
  template <class F>
  auto then(F fn) const {
    constexpr bool fits = detail::accepts_value<T, F>();
    static_assert(fits,
                  "activo: a continuation must take the future's value, as const T& or T&&, or "
                  "take nothing for a Future<void>");
    if constexpr (fits) {
      using R = detail::ContinuationResult<T, F>;
      return detail::continue_from<detail::RunsOn::success, R>(
          untaken(), [fn = std::move(fn)](detail::Value<T>& source) mutable {
            return static_cast<R>(detail::invoke_with_value(source, fn));
          });
    }
  }

  /// Runs `fn(object, value)` as a call on the proxy's object.
  template <class Object, class F>
  auto then(const Proxy<Object>& proxy, F fn) const {
    constexpr bool fits = detail::accepts_value<T, F, Object>();
    static_assert(fits,
                  "activo: a continuation on a proxy must take the object by reference, and then "
                  "the future's value");
    if constexpr (fits) {
      return detail::Access::inside(proxy).template call_after<Object>(untaken(), std::move(fn));
    }
  }

  /// On failure, runs `fn(std::exception_ptr)` for a value in its place. A value and cancellation
  /// pass through.
  template <class F>
  Future recover(F fn) const {
    constexpr bool gives_future = std::is_invocable_r_v<Future, F&, std::exception_ptr>;
    constexpr bool fits = gives_future || std::is_invocable_r_v<T, F&, std::exception_ptr>;
    static_assert(fits,
                  "activo: recover needs a callable that takes a std::exception_ptr and returns "
                  "the future's type");
    if constexpr (fits) {
      using R = std::conditional_t<gives_future, Future, T>;
      return detail::continue_from<detail::RunsOn::failure, R>(
          untaken(), [fn = std::move(fn)](detail::Value<T>& source) mutable {
            return static_cast<R>(fn(source.error()));
          });
    } else {
      return {};
    }
  }

 private:
  friend struct detail::Access;

  explicit Future(detail::Ref<detail::Value<T>> state) noexcept : impl_(std::move(state)) {}

  void check() const {
    if (!impl_) detail::throw_misuse("activo::Future: the handle is empty");
  }

  detail::Value<T>& checked() const {
    check();
    return *impl_;
  }

  detail::Ref<detail::Value<T>> untaken() const {
    if (state() == FutureState::succeeded && impl_->value_is_taken()) detail::throw_taken();
    return impl_;
  }

  detail::Value<T>& succeeded() const {
    if (state() != FutureState::succeeded) {
      wait();
      if (const std::exception_ptr failure = error()) std::rethrow_exception(failure);
    }
    return *impl_;
  }

  detail::Ref<detail::Value<T>> impl_;
};

/// Ends a future by hand. Move-only; any thread may use it. The first outcome wins: the setters
/// return false if the future has ended or been cancelled. Destroying it first fails the future
/// with BrokenPromise.
template <class T>
class Promise {
 public:
  Promise() : impl_(detail::make_ref<detail::PlainValue<T>>()) {}
  Promise(Promise&&) noexcept = default;
  Promise& operator=(Promise&& other) noexcept {
    Promise old{std::move(other)};
    std::swap(impl_, old.impl_);
    return *this;
  }
  ~Promise() {
    if (!impl_ || !impl_->claim_to_end()) return;
    if (impl_->is_last_handle()) {
      impl_->end(FutureState::cancelled);  // Nobody waits, so nothing is broken.
      return;
    }
    // The handle goes first, so that the error's last copy dies with the futures.
    detail::State& state = *impl_;
    const FutureState phase = state.store_error(detail::make_error<BrokenPromise>());
    state.hold();
    impl_ = {};
    state.end(phase, detail::State::Hold::one);
  }

  Future<T> future() const { return detail::future_of(detail::Access::inside(*this)); }

  /// Takes no argument for a Promise<void>. A copy or move that throws fails the future.
  template <class U = detail::Stored<T>>
  bool set_value(U&& value) const {
    static_assert(std::is_convertible_v<U, detail::Stored<T>>,
                  "activo: set_value needs a value of the promise's type");
    detail::Value<T>& state = *detail::Access::inside(*this);
    if (!state.claim_to_end()) return false;
    state.end(state.store([&]() -> detail::Stored<T> { return std::forward<U>(value); }));
    return true;
  }

  template <class U = T, class = std::enable_if_t<std::is_void_v<U>>>
  bool set_value() const {
    return set_value(std::monostate{});
  }

  bool set_error(std::exception_ptr error) const {
    if (!error) throw std::invalid_argument("activo::Promise::set_error: the error is null");
    return detail::fail(*detail::Access::inside(*this), std::exchange(error, nullptr));
  }

 private:
  friend struct detail::Access;

  explicit Promise(detail::Ref<detail::Value<T>> state) noexcept : impl_(std::move(state)) {}

  void check() const {
    if (!impl_) detail::throw_misuse("activo::Promise: it has been moved from");
  }

  detail::Ref<detail::Value<T>> impl_;
};

/// A future that has succeeded already, for a method that only sometimes has to wait.
template <class T>
Future<T> ready_future(T value) {
  const Promise<T> promise;
  promise.set_value(std::move(value));
  return promise.future();
}

inline Future<void> ready_future() {
  const Promise<void> promise;
  promise.set_value();
  return promise.future();
}

namespace this_call {

/// Inside a call, a step or a continuation: whether its future has been asked to cancel, or its
/// scheduler is shutting down with Shutdown::cancel. Throw Cancelled to end as cancelled.
inline bool cancellation_requested() noexcept {
  const detail::Context& now = detail::context();
  return (now.call && now.call->cancel_requested()) ||
         (now.place.host && now.place.host->is_cancelling());
}

}  // namespace this_call
}  // namespace activo
