// The handle through which any thread calls an active object.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "activo/detail/features/construction.hpp"
#include "activo/detail/features/periodic.hpp"
#include "activo/detail/features/view.hpp"
#include "activo/future.hpp"
#include "activo/options.hpp"
#include "activo/scheduler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

template <class T>
class WeakProxy;

namespace detail {

template <class T, class F>
struct StepFunction;  // In task.hpp.

// Calls `act(options, rest...)`, with empty options if the arguments do not begin with any.
template <class Act, class First, class... Rest>
ACTIVO_DETAIL_INLINE auto split_options(Act act, First&& first, Rest&&... rest) {
  using Plain = std::decay_t<First>;
  static_assert(!std::is_same_v<Plain, Priority>,
                "activo: options go in with(...), as in call(with(Priority::high), ...)");
  if constexpr (is_options<Plain> || std::is_same_v<Plain, Priority>) {
    return act(as_options(std::forward<First>(first)), std::forward<Rest>(rest)...);
  } else {
    return act(Options<0>{}, std::forward<First>(first), std::forward<Rest>(rest)...);
  }
}

template <unsigned Kinds, class Guard>
ACTIVO_DETAIL_INLINE Options<Kinds & ~has_key, Guard> without_key(Options<Kinds, Guard>&& options) {
  static_assert(
      (Kinds & has_key) == 0,
      "activo: key is for pools; to keep one object's calls apart, give it max_in_flight(1)");
  return {options.values, std::move(options.guard)};
}

ACTIVO_DETAIL_ON_USE
Future<void> shut_down(const Handle& handle, Shutdown how) {
  return future_of(handle.route().port.close(handle.object(), phase_for(how)));
}

// ACTIVO_METHOD calls through the base class, because the derived class may declare a method that
// hides `call`.
template <class T>
const Proxy<T>& base_of(const Proxy<T>& proxy) noexcept {
  return proxy;
}

template <class T>
const WeakProxy<T>& base_of(const WeakProxy<T>& weak) noexcept {
  return weak;
}

template <class Derived, class Base>
using IfConverts = std::enable_if_t<std::conjunction_v<std::negation<std::is_same<Derived, Base>>,
                                                       std::is_convertible<Derived*, Base*>>>;

// The body of a method that ACTIVO_METHOD declares.
template <class P, class Defaults, class F, class... Args>
auto call_named(const P& proxy, Defaults defaults, F fn, Args&&... args) {
  return proxy.call(std::move(defaults), fn, std::forward<Args>(args)...);
}

template <class P, class Defaults, class F, class First, class... Args,
          class = std::enable_if_t<is_options<std::decay_t<First>>>>
auto call_named(const P& proxy, Defaults defaults, F fn, First&& options, Args&&... args) {
  return proxy.call(combine(std::move(defaults), std::forward<First>(options)), fn,
                    std::forward<Args>(args)...);
}

}  // namespace detail

/// A cheap, copyable handle to an active T. A default-made or moved-from Proxy throws
/// std::logic_error when used.
///
/// Any thread may call any member, also at the same time as other threads. A proxy must not be
/// assigned, moved from or destroyed while another thread uses that same proxy.
///
/// Dropping the last proxy never blocks. Accepted calls and tasks still run, calls whose guard can
/// no longer open are cancelled, and then the object is destroyed on its scheduler.
template <class T>
class Proxy {
 public:
  Proxy() = default;

  /// Converts a proxy to a derived class into a proxy to its base class T.
  template <class Derived, class = detail::IfConverts<Derived, T>>
  Proxy(Proxy<Derived> derived) : impl_(detail::as_base<T, Derived>(std::move(derived.impl_))) {}

  /// False if the proxy is default-made or moved-from.
  explicit operator bool() const noexcept { return static_cast<bool>(impl_); }

  /// `call([with(...),] method_or_callable, args...)` returns a Future of the result.
  ///
  /// Arguments are copied or moved now, and so is the text of a std::string_view, or of a C string
  /// for which a std::string would do. Other pointers and views must outlive the call.
  template <class... Args>
  auto call(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::call<T>(impl_, detail::without_key(std::move(options)),
                                 std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  /// Like call, with no future. Returns whether the call was accepted. A later failure goes to the
  /// scheduler's error handler.
  template <class... Args>
  ACTIVO_DETAIL_INLINE bool post(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::post<T>(impl_, detail::without_key(std::move(options)),
                                 std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  /// Like post, but if the object is at its capacity, the call waits for room without holding a
  /// thread. The future ends once the call has been accepted, which is before the call runs.
  /// Waiting calls get room by priority, and then by age.
  template <class... Args>
  Future<void> post_when_room(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::post_when_room<T>(impl_, detail::without_key(std::move(options)),
                                           std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  /// `every(period, [with(...),] fn, args...)` calls `fn` once each period, starting one period
  /// from now. Ticks that were missed are skipped. The ticks stop when the returned future is
  /// cancelled, when `fn` throws, which fails that future, and when the last proxy is gone or the
  /// object is shut down.
  template <class Period, class... Args>
  Future<void> every(const Period& period, Args&&... args) const {
    check();
    if constexpr (detail::check_period<Period>()) {
      return detail::split_options(
          [this, period](auto options, auto&&... rest) {
            return detail::every<T>(impl_, detail::saturate(period),
                                    detail::without_key(std::move(options)),
                                    std::forward<decltype(rest)>(rest)...);
          },
          std::forward<Args>(args)...);
    } else {
      return {};
    }
  }

  /// Does what Scheduler::shutdown does, for this object alone and without blocking. Later calls
  /// fail with Stopped. The future ends after the destructor has run, however many proxies remain.
  Future<void> shutdown(Shutdown how = Shutdown::drain) const {
    check();
    return detail::shut_down(impl_, how);
  }

  /// `start([with(...),] step)` returns a Task that calls `Step<...> step(T&, StepContext&)` until
  /// a step returns done(). The object's other calls run between the steps. Needs
  /// <activo/task.hpp>.
  template <class... Args>
  auto start(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto step) {
          return detail::StepFunction<T, decltype(step)>::start(
              impl_, detail::without_key(std::move(options)), std::move(step));
        },
        std::forward<Args>(args)...);
  }

  /// Has the guards asked again, after something outside the object has changed.
  void recheck() const {
    check();
    detail::Locked { impl_.object() } -> recheck(impl_.object());
  }

  WeakProxy<T> weak() const {
    check();
    return WeakProxy<T>{detail::WeakHandle{impl_}};
  }

 private:
  friend struct detail::Access;
  friend class WeakProxy<T>;
  template <class Other>
  friend class Proxy;

  explicit Proxy(detail::Handle handle) noexcept : impl_(std::move(handle)) {}

  void check() const {
    if (!impl_) detail::throw_misuse("activo::Proxy: the handle is empty");
  }

  detail::Handle impl_;
};

/// Proxies are equal if they refer to the same object, or are both empty.
template <class A, class B>
bool operator==(const Proxy<A>& a, const Proxy<B>& b) noexcept {
  return detail::Access::peek(a).get() == detail::Access::peek(b).get();
}

template <class A, class B>
bool operator!=(const Proxy<A>& a, const Proxy<B>& b) noexcept {
  return !(a == b);
}

/// Refers to an active object without keeping it alive. The rules for threads are those of a Proxy.
template <class T>
class WeakProxy {
 public:
  WeakProxy() = default;

  /// Converts a weak proxy to a derived class into a weak proxy to its base class T.
  template <class Derived, class = detail::IfConverts<Derived, T>>
  WeakProxy(WeakProxy<Derived> derived)
      : impl_(detail::as_base<T, Derived>(std::move(derived.impl_))) {}

  /// Returns a proxy, or nothing once the last proxy and the last Task handle are gone.
  std::optional<Proxy<T>> lock() const noexcept {
    detail::Handle handle = impl_.lock();
    if (!handle) return std::nullopt;
    return Proxy<T>{std::move(handle)};
  }

  /// As on a proxy. If the object is gone, the future fails with Stopped.
  template <class... Args>
  auto call(Args&&... args) const {
    if (const std::optional<Proxy<T>> proxy = lock())
      return proxy->call(std::forward<Args>(args)...);
    return failed(decltype(lock()->call(std::forward<Args>(args)...)){});
  }

  /// As on a proxy. If the object is gone, it returns false.
  template <class... Args>
  bool post(Args&&... args) const {
    const std::optional<Proxy<T>> proxy = lock();
    return proxy && proxy->post(std::forward<Args>(args)...);
  }

 private:
  friend struct detail::Access;
  friend class Proxy<T>;
  template <class Other>
  friend class WeakProxy;

  explicit WeakProxy(detail::WeakHandle handle) noexcept : impl_(std::move(handle)) {}

  template <class R>
  Future<R> failed(const Future<R>& /*of this type*/) const {
    const Promise<R> promise;
    detail::fail(*detail::Access::peek(promise),
                 detail::make_error<Stopped>("activo::WeakProxy: the object is gone"),
                 impl_.get() ? impl_.get()->place() : detail::Place{});
    return promise.future();
  }

  void check() const noexcept {}

  detail::WeakHandle impl_;
};

/// `make_active<T>(scheduler, [ObjectOptions,] args...)` builds a T in place, on this thread. T
/// needs no base class, and need not be copyable or movable.
template <class T, class... Args>
Proxy<T> make_active(Scheduler& scheduler, Args&&... args) {
  return detail::Access::wrap<Proxy<T>>(
      detail::make_object<T>(*detail::Access::inside(scheduler), std::forward<Args>(args)...));
}

/// Like make_active, but returns at once. The constructor runs on the scheduler, before any call.
/// Its arguments are stored as a call's are. If the constructor throws, the object's calls fail
/// with that exception.
template <class T, class... Args>
Proxy<T> make_active_async(Scheduler& scheduler, Args&&... args) {
  detail::Port& port = *detail::Access::inside(scheduler);
  if constexpr (detail::starts_with_settings<Args...>) {
    return detail::Access::wrap<Proxy<T>>(
        detail::make_object_async<T>(port, std::forward<Args>(args)...));
  } else {
    return make_active_async<T>(scheduler, ObjectOptions{}, std::forward<Args>(args)...);
  }
}

namespace this_call {

/// Returns a proxy to the object whose call, step or asynchronous constructor is running, even if
/// no other proxy is left. Throws std::logic_error anywhere else, or if that object's class is not
/// T.
template <class T>
Proxy<T> self() {
  return detail::Access::wrap<Proxy<T>>(detail::handle_to_self(
      detail::class_marker_of<std::remove_cv_t<T>>, detail::type_name<std::remove_cv_t<T>>()));
}

}  // namespace this_call
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

template <class T>
struct std::hash<activo::Proxy<T>> {
  std::size_t operator()(const activo::Proxy<T>& proxy) const noexcept {
    return std::hash<const void*>{}(activo::detail::Access::peek(proxy).get());
  }
};

/// Declares a method `name([with(...),] args...)` that calls T's method of that name and returns
/// its future. Use it in a class derived from Proxy<T>, WeakProxy<T> or Pool<T>. Overloads and
/// default arguments work.
#define ACTIVO_METHOD(name) ACTIVO_METHOD_WITH(name, ::activo::with())

/// The same with default options, as in with(...). A call's own options win over these.
#define ACTIVO_METHOD_WITH(name, ...)                                                              \
  template <class... ActivoArgs>                                                                   \
  auto name(ActivoArgs&&... activo_args) const {                                                   \
    auto activo_named = ::activo::detail::named_method(                                            \
        [](auto& activo_object, auto&&... activo_passed) -> decltype(activo_object.name(           \
                                                             static_cast<decltype(activo_passed)>( \
                                                                 activo_passed)...)) {             \
          return activo_object.name(static_cast<decltype(activo_passed)>(activo_passed)...);       \
        },                                                                                         \
        [](auto& activo_object) -> decltype(&std::decay_t<decltype(activo_object)>::name) {        \
          return nullptr;                                                                          \
        });                                                                                        \
    /* This keeps the lambdas, which gdb cannot demangle, out of the names in a stack. */          \
    struct ActivoMethod : decltype(activo_named) {};                                               \
    return ::activo::detail::call_named(::activo::detail::base_of(*this),                          \
                                        ::activo::with(__VA_ARGS__), ActivoMethod{activo_named},   \
                                        static_cast<ActivoArgs&&>(activo_args)...);                \
  }
