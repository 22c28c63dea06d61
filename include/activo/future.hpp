// Future and Promise: the outcome of work that runs elsewhere.
#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "activo/detail/future/finally.hpp"
#include "activo/detail/future/on_cancel.hpp"
#include "activo/detail/future/producer.hpp"
#include "activo/detail/future/shield.hpp"
#include "activo/detail/future/without_header.hpp"
#include "activo/errors.hpp"
#include "activo/this_call.hpp"

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/detail/future/definitions.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

template <class T>
class Proxy;
template <class T>
class WeakProxy;
template <class T>
class Pool;
class Scheduler;

namespace detail {

// These overloads find the class behind a proxy, a weak proxy or a pool. A class that derives from
// one of those counts as its base.
template <class T>
T* object_type(const Proxy<T>* /*target*/);
template <class T>
T* object_type(const WeakProxy<T>* /*target*/);
template <class T>
T* object_type(const Pool<T>* /*target*/);
void* object_type(const void* /*anything else*/);

template <class Target>
using ObjectOf = std::remove_pointer_t<decltype(object_type(std::declval<const Target*>()))>;

template <class Target>
constexpr bool check_target() {
  constexpr bool fits = !std::is_void_v<ObjectOf<Target>>;
  static_assert(fits, "activo: of two arguments, the first must be a Proxy, a WeakProxy or a Pool");
  return fits;
}

}  // namespace detail

/// A copyable handle to the outcome of some work. The future ends exactly once, and dropping a
/// handle neither blocks nor cancels. A default-made or moved-from Future throws std::logic_error
/// when used.
///
/// Any thread may call any member, also at the same time as other threads, with two exceptions. A
/// handle must not be assigned, moved from or destroyed while another thread uses that same handle.
/// And the value must not be taken while another thread reads it.
///
/// To co_await a Future, or to return one from a coroutine, include <activo/coroutine.hpp>.
template <class T>
class Future {
  static_assert(!std::is_reference_v<T>, "activo: a Future holds a value, never a reference");
  using Reference = std::conditional_t<std::is_void_v<T>, void, const detail::Stored<T>&>;

 public:
  Future() = default;

#ifdef ACTIVO_DETAIL_COROUTINES
  using promise_type = detail::PromiseWithoutHeader<T>;  // <activo/coroutine.hpp> overrides this.
#endif

  /// False if the handle is default-made or moved-from.
  explicit operator bool() const noexcept { return static_cast<bool>(impl_); }

  /// A failure that this shows counts as seen, and so is not reported to the error handler.
  FutureState state() const {
    const FutureState status = checked().status();
    if (status == FutureState::failed) impl_->code().error(*impl_);
    return status;
  }
  bool ready() const { return checked().ended(); }

  /// What get() would throw. Null if the future has succeeded, or has not ended.
  std::exception_ptr error() const { return checked().code().error(*impl_); }

  /// Blocks until the future has ended. Like get() and take(), this throws Deadlock if it finds
  /// that the wait could never end.
  void wait() const {
    if (!ready()) detail::wait(*impl_, detail::until_ended);
  }

  /// Blocks for at most `span`, and returns whether the future has ended.
  template <class Rep, class Period>
  bool wait_for(std::chrono::duration<Rep, Period> span) const {
    return detail::wait(checked(), detail::saturate(span));
  }

  /// Waits, and returns the value or throws the failure or Cancelled. The reference is valid while
  /// a handle lives and nobody takes the value.
  Reference get() const& { return static_cast<Reference>(succeeded().read()); }

  /// Waits, and returns a copy of the value. If this is the last handle, or if the value cannot be
  /// copied, the value is moved out as by take().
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

  /// Returns true if the work had not started: it never will, and the state is `cancelled`. If the
  /// work is running, this raises this_call::cancellation_requested() and returns false. The cancel
  /// also passes up to the future that this one continues from, unless that has another
  /// continuation.
  bool cancel() const { return checked().code().cancel(*impl_); }

  /// Returns a future with the same outcome as this one, which ignores cancel() and passes none up.
  /// A coroutine that is cancelled while it awaits that future goes on waiting, and is cancelled at
  /// its next wait.
  Future shielded() const { return ready() ? *this : detail::Shield<T>::make(impl_); }

  /// Changes the priority of a call that has not started, which keeps its age, or of the later
  /// steps of a task or ticks of a periodic call. The change passes up a chain, but to a future
  /// that has another continuation only if it raises the priority. Returns whether any priority
  /// changed.
  bool set_priority(Priority priority) const {
    return checked().code().set_priority(*impl_, priority);
  }

  /// Returns a future with the same outcome as this one. If this future has not ended after `span`
  /// on the scheduler's clock, the returned future fails with Timeout, and the work is cancelled
  /// unless it has another continuation. Needs <activo/scheduler.hpp>.
  template <class Duration>
  Future within(Scheduler& scheduler, const Duration& span) const& {
    return Future{*this}.within(scheduler, span);
  }
  template <class Duration>
  ACTIVO_DETAIL_INLINE Future within(Scheduler& scheduler, const Duration& span) &&;

  template <class Duration>
  Future within(const Duration& /*span*/) const& {
    static_assert(sizeof(Duration) == 0,
                  "activo: within needs a scheduler for its timer, as in within(scheduler, 1s)");
    return {};
  }

  /// Runs `fn(value)` on the thread that ends this future, or at once if it has ended. Failure and
  /// cancellation skip `fn`, and pass to the future that is returned.
  template <class F>
  auto then(F fn) const& {
    constexpr bool fits = detail::accepts_value<T, F>();
    static_assert(fits,
                  "activo: a continuation must take the future's value, as const T& or T&&, or "
                  "take nothing for a Future<void>");
    if constexpr (fits) {
      using R = detail::ContinuationResult<T, F>;
      return detail::continue_from<detail::RunsOn::success, R>(
          untaken(), detail::WithValue<T, F>{std::move(fn)});
    }
  }

  /// Runs `fn(object, value)` as a call on the proxy's object.
  template <class Object, class F>
  auto then(const Proxy<Object>& proxy, F fn) const& {
    return Future{*this}.then(proxy, std::move(fn));
  }
  template <class Object, class F>
  ACTIVO_DETAIL_INLINE auto then(const Proxy<Object>& proxy, F fn) && {
    return then_on<Object>(handle_of(proxy), std::move(fn));
  }

  /// The same, without keeping the object alive. If the object is gone or shut down by then, the
  /// returned future is cancelled.
  template <class Object, class F>
  auto then(const WeakProxy<Object>& weak, F fn) const& {
    return Future{*this}.template then_on<Object>(handle_of(weak), std::move(fn));
  }

  /// The same, on whichever instance of the pool is free.
  template <class Object, class F>
  auto then(const Pool<Object>& pool, F fn) const& {
    return Future{*this}.template then_on<Object>(handle_of(pool), std::move(fn));
  }

  template <class Target, class Options, class F>
  void then(const Target& /*target*/, const Options& /*options*/, const F& /*fn*/) const& {
    static_assert(sizeof(F) == 0,
                  "activo: then takes no options or arguments, so make the call inside a "
                  "continuation, and return its future");
  }

  /// If this future fails, runs `fn(std::exception_ptr)`, which returns a value or a future to take
  /// the failure's place. A value and cancellation pass through.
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
            return static_cast<R>(fn(source.read_failure()));
          });
    } else {
      return {};
    }
  }

  /// The same, with `fn(object, std::exception_ptr)` as a call on the target's object.
  template <class Target, class F>
  Future recover(const Target& target, F fn) const {
    if constexpr (detail::check_target<Target>()) {
      using Object = detail::ObjectOf<Target>;
      constexpr bool gives_future = std::is_invocable_r_v<Future, F&, Object&, std::exception_ptr>;
      constexpr bool fits =
          gives_future || std::is_invocable_r_v<T, F&, Object&, std::exception_ptr>;
      static_assert(fits,
                    "activo: recover on a proxy needs a callable that takes the object by "
                    "reference and a std::exception_ptr, and returns the future's type");
      if constexpr (fits) {
        using R = std::conditional_t<gives_future, Future, T>;
        return handle_of(target).template call_after<detail::RunsOn::failure, Object, R>(
            untaken(), [fn = std::move(fn)](Object& object, detail::Value<T>& source) mutable {
              return static_cast<R>(std::invoke(fn, object, source.read_failure()));
            });
      }
    }
    return {};
  }

  /// Runs `fn()` once this future has ended in any way, and then passes the outcome on. cancel()
  /// passes up through it, and never skips `fn`.
  template <class F>
  Future finally(F fn) const {
    constexpr bool fits = std::is_invocable_v<F&>;
    static_assert(fits, "activo: finally needs a callable that takes nothing");
    if constexpr (fits) {
      return detail::Finally<T>::make(untaken(),
                                      [&](const auto& gate) { return gate.then(std::move(fn)); });
    } else {
      return {};
    }
  }

  /// The same, with `fn(object)` as a call on the target's object.
  template <class Target, class F>
  Future finally(const Target& target, F fn) const {
    if constexpr (detail::check_target<Target>()) {
      constexpr bool fits = std::is_invocable_v<F&, detail::ObjectOf<Target>&>;
      static_assert(fits,
                    "activo: finally on a proxy needs a callable that takes only the object, by "
                    "reference");
      if constexpr (fits) {
        return detail::Finally<T>::make(
            untaken(), [&](const auto& gate) { return gate.then(target, std::move(fn)); });
      }
    }
    return {};
  }

 private:
  friend struct detail::Access;

  template <class Object>
  static const auto& handle_of(const Proxy<Object>& proxy) {
    return detail::Access::inside(proxy);
  }
  template <class Object>
  static const auto& handle_of(const WeakProxy<Object>& weak) {
    return detail::Access::inside(weak);
  }

  template <class Object>
  static const auto& handle_of(const Pool<Object>& pool) {
    return detail::Access::inside(pool);
  }

  // Leaves this handle empty.
  template <class Object, class Handle, class F>
  ACTIVO_DETAIL_INLINE auto then_on(const Handle& handle, F fn) {
    constexpr bool fits = detail::accepts_value<T, F, Object>();
    static_assert(fits,
                  "activo: a continuation on a proxy must take the object by reference, and then "
                  "the future's value");
    if constexpr (fits) {
      using R = detail::ContinuationResult<T, F, Object>;
      check_untaken();
      return handle.template call_after<detail::RunsOn::success, Object, R>(
          std::move(impl_), detail::WithValue<T, F, Object>{std::move(fn)});
    }
  }

  explicit Future(detail::Ref<detail::Value<T>> state) noexcept : impl_(std::move(state)) {}

  void check() const {
    if (!impl_) detail::throw_misuse("activo::Future: the handle is empty");
  }

  detail::Value<T>& checked() const {
    check();
    return *impl_;
  }

  ACTIVO_DETAIL_INLINE void check_untaken() const {
    if (checked().is_taken() && impl_->status() == FutureState::succeeded &&
        impl_->value_is_taken())
      detail::throw_taken();
  }

  detail::Ref<detail::Value<T>> untaken() const { return check_untaken(), impl_; }

  detail::Value<T>& succeeded() const {
    if (checked().status() != FutureState::succeeded) detail::await_success(*impl_);
    return *impl_;
  }

  detail::Ref<detail::Value<T>> impl_;
};

#ifdef ACTIVO_DETAIL_COROUTINES
// The operator in <activo/coroutine.hpp> is a better match.
template <class F, class = std::enable_if_t<detail::is_future<F>>>
auto operator co_await(const F& future) {
  return detail::AwaiterWithoutHeader<decltype(F{future}.take())>{};
}
#endif

/// Ends a future by hand. The first outcome wins: the setters return false if the future has ended
/// or been cancelled. Destroying a promise that has no outcome fails the future with BrokenPromise.
///
/// A Promise is move-only. Any thread may call its members, also at the same time as other threads,
/// but it must not be assigned, moved from or destroyed meanwhile.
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
    // The promise's handle is dropped before the future ends, so that the last copy of the error is
    // destroyed with the futures and not on this thread.
    detail::State& state = *impl_;
    const FutureState status = state.store_error(detail::make_error<BrokenPromise>());
    if (!state.has_links()) state.keep_failure_quiet();
    state.pin();
    impl_ = {};
    state.end(status, detail::State::Pin::one);
  }

  Future<T> future() const { return detail::future_of(detail::Access::inside(*this)); }

  /// Takes no argument for a Promise<void>. If copying or moving the value throws, the future fails
  /// with that exception.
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

  /// Runs `fn()` once if the future is cancelled: on the thread that cancels it, or at once if it
  /// has been cancelled. `fn` is destroyed when the future ends in any way.
  template <class F>
  void on_cancel(F fn) const {
    constexpr bool fits = std::is_invocable_v<F&>;
    static_assert(fits, "activo: on_cancel needs a callable that takes nothing");
    if constexpr (fits) {
      if constexpr (std::is_assignable_v<F&, std::nullptr_t>) {
        if (!fn) throw std::invalid_argument("activo::Promise::on_cancel: the callable is empty");
      }
      detail::OnCancel<F>::attach(detail::Access::inside(*this), std::move(fn));
    }
  }

 private:
  friend struct detail::Access;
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

ACTIVO_DETAIL_ON_USE Future<detail::Later<void, Unused>> ready_future() {
  const Promise<detail::Later<void, Unused>> promise;
  promise.set_value();
  return promise.future();
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
