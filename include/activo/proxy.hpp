// The handle through which any thread calls an active object.
#pragma once

#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/object/send.hpp"
#include "activo/future.hpp"
#include "activo/options.hpp"
#include "activo/scheduler.hpp"

namespace activo {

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
Options<Kinds & ~has_key, Guard> without_key(Options<Kinds, Guard>&& options) {
  static_assert((Kinds & has_key) == 0,
                "activo: key is for pools, as one object's calls never overlap");
  return {options.values, std::move(options.guard)};
}

// A named method may hide `call` itself.
template <class T>
const Proxy<T>& base_of(const Proxy<T>& proxy) noexcept {
  return proxy;
}

// The body of a named method.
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

/// A cheap, copyable handle to an active T. Any thread may use it. A default-made or moved-from
/// one throws std::logic_error when used.
///
/// Dropping the last proxy never blocks. Accepted calls and tasks still run, calls whose guard can
/// no longer open are cancelled, and then the object is destroyed on its scheduler.
template <class T>
class Proxy {
 public:
  Proxy() = default;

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

  /// Like call, with no future. Returns whether it was accepted. A later failure goes to the
  /// scheduler's error handler.
  template <class... Args>
  bool post(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::post<T>(impl_, detail::without_key(std::move(options)),
                                 std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  /// `start([with(...),] step)` returns a Task that calls `Step<...> step(T&, StepContext&)` until
  /// it is done. The object's other calls run between the steps. Needs <activo/task.hpp>.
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
    impl_.host().recheck(impl_.object());
  }

  WeakProxy<T> weak() const {
    check();
    return WeakProxy<T>{impl_.object()};
  }

 private:
  friend struct detail::Access;
  friend class WeakProxy<T>;

  explicit Proxy(detail::Handle handle) noexcept : impl_(std::move(handle)) {}

  void check() const {
    if (!impl_) detail::throw_misuse("activo::Proxy: the handle is empty");
  }

  detail::Handle impl_;
};

/// Refers to an active object without keeping it alive. Any thread may use it.
template <class T>
class WeakProxy {
 public:
  WeakProxy() = default;

  /// Empty once the last proxy and the last Task handle are gone.
  std::optional<Proxy<T>> lock() const noexcept {
    if (!shell_ || !shell_->add_proxy_unless_none()) return std::nullopt;
    return Proxy<T>{detail::Handle{*shell_}};
  }

 private:
  friend class Proxy<T>;

  explicit WeakProxy(detail::Object& object) noexcept
      : shell_(detail::Ref<detail::Object>::share(&object)) {}

  detail::Ref<detail::Object> shell_;
};

namespace detail {

template <class T, class... Args>
Handle make_object(ObjectHost& host, Args&&... args) {
  return Handle{*new (host) Instance<T>(host, std::forward<Args>(args)...)};
}

template <class T, class First, class... Args,
          class = std::enable_if_t<std::is_same_v<std::decay_t<First>, ObjectOptions>>>
Handle make_object(ObjectHost& host, First&& options, Args&&... args) {
  Handle handle{*new (host) Instance<T>(host, std::forward<Args>(args)...)};
  handle.configure(options);
  return handle;
}

}  // namespace detail

/// `make_active<T>(scheduler, [ObjectOptions,] args...)` builds a T in place, on this thread. T
/// needs no base class, and need not be copyable or movable.
template <class T, class... Args>
Proxy<T> make_active(Scheduler& scheduler, Args&&... args) {
  return detail::Access::wrap<Proxy<T>>(
      detail::make_object<T>(*detail::Access::inside(scheduler), std::forward<Args>(args)...));
}

}  // namespace activo

/// In a class derived from Proxy<T>: a method `name([with(...),] args...)` that calls T's method of
/// that name and returns its future. Overloads and default arguments work.
#define ACTIVO_METHOD(name) ACTIVO_METHOD_WITH(name, ::activo::Priority::normal)

/// The same with default options, as in with(...). A call's own options win over these.
#define ACTIVO_METHOD_WITH(name, ...)                                                              \
  template <class... ActivoArgs>                                                                   \
  auto name(ActivoArgs&&... activo_args) const {                                                   \
    return ::activo::detail::call_named(                                                           \
        ::activo::detail::base_of(*this), ::activo::with(__VA_ARGS__),                             \
        [](auto& activo_object, auto&&... activo_passed) -> decltype(activo_object.name(           \
                                                             static_cast<decltype(activo_passed)>( \
                                                                 activo_passed)...)) {             \
          return activo_object.name(static_cast<decltype(activo_passed)>(activo_passed)...);       \
        },                                                                                         \
        static_cast<ActivoArgs&&>(activo_args)...);                                                \
  }
