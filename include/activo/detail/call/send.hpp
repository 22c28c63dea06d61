// What post() and call() do: build a message of the right type, and send it.
#pragma once

#include <type_traits>
#include <utility>

#include "activo/detail/call/arguments.hpp"
#include "activo/detail/call/call.hpp"
#include "activo/detail/call/handle.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <unsigned Kinds>
constexpr void check_call_options() {
  static_assert((Kinds & has_retry) == 0, "activo: retry is for tasks, so use start, not a call");
  static_assert((Kinds & has_suspended) == 0,
                "activo: suspended is for tasks, so use start, not a call");
}

// Makes a message of the type `Sent`, and returns what `hand_over(message, route, how)` does.
template <class Sent, unsigned Kinds, class Guard, class HandOver, class... Given>
ACTIVO_DETAIL_INLINE auto send(const Handle& handle, Options<Kinds, Guard>& options,
                               HandOver hand_over, Given&&... given) {
  check_call_options<Kinds>();
  // The proxy itself may be moved into the message, so the handle is read before that.
  Object& object = handle.object();
  Route& route = handle.route();
  Sent::prepare(object);
  Sent& message = *new (Track::of(options.values.priority))
                      Sent(object, route, options, std::forward<Given>(given)...);
  // Such a message may end at once and destroy the proxy, and with it the scheduler.
  constexpr bool may_own_proxy = (!std::is_trivially_copyable_v<std::decay_t<Given>> || ...);
  const Ref<Object> kept = Ref<Object>::share(may_own_proxy && !handle ? &object : nullptr);
  return hand_over(message, route, (Kinds & has_priority) != 0 ? 0 : Route::inherits);
}

template <unsigned Kinds, class Sent>
ACTIVO_DETAIL_INLINE bool send_by(Route& route, Sent& message, unsigned how) noexcept {
  if constexpr ((Kinds & has_replace) != 0) {
    return message.send_replacing(route, how);
  } else {
    return route.send(message, how);
  }
}

// The type of a post's message, and how to hand it over.
template <class T, class Head, class Bound,
          class Raw = std::decay_t<std::invoke_result_t<Bound&, T&>>>
struct Posting {
  using Sent = Post<T, Head, Bound>;
  static void drop_future(Sent& /*message*/) noexcept {}
};

// A method that returns a Future may be a coroutine, whose arguments must outlive its first wait.
// Only a Call keeps them that long, so this post is a Call whose future is dropped.
template <class T, class Head, class Bound, class U>
struct Posting<T, Head, Bound, Future<U>> {
  using Sent = Call<T, Head, Future<U>, Bound>;
  static void drop_future(Sent& message) noexcept { message.release(); }
};

template <class T, unsigned Kinds, class Guard, class F, class... Args>
ACTIVO_DETAIL_INLINE bool post(const Handle& handle, Options<Kinds, Guard>&& options, F&& fn,
                               Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using How = Posting<T, Head<Kinds, Guard>, typename BindingFor<T, F, Args...>::Bound>;
    const auto hand_over = [](typename How::Sent& message, Route& route, unsigned how) {
      How::drop_future(message);
      return send_by<Kinds>(route, message, how);
    };
    return send<typename How::Sent>(handle, options, hand_over, std::forward<F>(fn),
                                    std::forward<Args>(args)...);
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

template <class T, unsigned Kinds, class Guard, class F, class... Args>
ACTIVO_DETAIL_INLINE auto call(const Handle& handle, Options<Kinds, Guard>&& options, F&& fn,
                               Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using Bound = typename BindingFor<T, F, Args...>::Bound;
    using Raw = std::invoke_result_t<Bound&, T&>;
    if constexpr (check_result<Raw>()) {
      using Sent = Call<T, Head<Kinds, Guard>, Returned<Raw>, Bound>;
      const auto hand_over = [](Sent& message, Route& route, unsigned how) {
        send_by<Kinds>(route, message, how | Route::has_future);
        return future_of(Ref<Value<typename Sent::Result>>::adopt(&message));
      };
      return send<Sent>(handle, options, hand_over, std::forward<F>(fn),
                        std::forward<Args>(args)...);
    } else {
      return Future<void>{};
    }
  } else {
    return Future<void>{};
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
