// What post() and call() do: build a message of the right type, and send it.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/message/call.hpp"
#include "activo/detail/object/handle.hpp"

namespace activo::detail {

// Ends a message that was not accepted, and returns false. A post's sender hears of that through
// the returned value, so neither a future nor the error handler is told why.
ACTIVO_DETAIL_RARE inline bool refuse(Message& message, bool has_future,
                                      std::exception_ptr reason = nullptr) noexcept {
  if (!reason) reason = make_error<Stopped>();
  message.discard(has_future ? std::exchange(reason, nullptr) : nullptr);
  return false;
}

// Takes over `options`, which may be null. With `owns_proxy`, the sending proxy was moved into the
// message as an argument, so something else must keep the scheduler alive until this returns.
ACTIVO_DETAIL_NOINLINE inline bool send_with(MessageOptions* options, Message& message,
                                             Object& object, Priority priority, bool has_future,
                                             bool owns_proxy) noexcept {
  Port& port = object.host();
  const Ref<Host> kept = Ref<Host>::share(owns_proxy ? &port : nullptr);
  if (options) {
    message.address(std::unique_ptr<MessageOptions>{options}, priority);
    if (std::exception_ptr reason = take_slot(*message.options())) {
      return refuse(message, has_future, std::exchange(reason, nullptr));
    }
  } else {
    message.address(object, priority);
  }
  return port.send(message) || refuse(message, has_future);
}

// The general form of send(): for options beyond a priority, for a capacity and for a trace.
template <class T, class Sent, bool HasFuture, unsigned Kinds, class Guard, class Prepare,
          class... Given>
ACTIVO_DETAIL_NOINLINE bool send_any(const Handle& handle, Options<Kinds, Guard>& options,
                                     Prepare prepare, Given&&... given) {
  // The proxy itself may be moved into the message, so it is read first.
  Object& object = handle.object();
  const Priority priority = options.values.priority;
  std::unique_ptr<MessageOptions> extra;
  if constexpr ((Kinds & ~has_priority) != 0) {
    extra = make_options<T>(object, options);
  } else if (!handle.direct() || handle.direct()->is_traced()) {
    extra.reset(new_plain_options(object));
  }
  auto& message = *new (Track::of(priority)) Sent(std::in_place, std::forward<Given>(given)...);
  prepare(message, object.host());
  return send_with(extra.release(), message, object, priority, HasFuture, !handle);
}

// Makes a `Sent` and sends it. `prepare` sees it first. Returns whether it was accepted.
template <class T, class Sent, bool HasFuture, unsigned Kinds, class Guard, class Prepare,
          class... Given>
ACTIVO_DETAIL_INLINE bool send(const Handle& handle, Options<Kinds, Guard>& options,
                               Prepare prepare, Given&&... given) {
  static_assert((Kinds & has_retry) == 0, "activo: retry is for tasks, so use start, not a call");
  if constexpr ((Kinds & ~has_priority) == 0) {
    if (Port* const direct = handle.direct(); direct && !direct->is_traced()) {
      Object& object = handle.object();
      const Priority priority = Kinds == 0 ? Priority::normal : options.values.priority;
      auto& message = *new (Track::of(priority)) Sent(std::in_place, std::forward<Given>(given)...);
      prepare(message, *direct);
      constexpr bool may_own_proxy = (!std::is_trivially_copyable_v<std::decay_t<Given>> || ...);
      if (may_own_proxy && !handle)
        return send_with(nullptr, message, object, priority, HasFuture, true);
      message.address(object, priority);
      return direct->send(message) || refuse(message, HasFuture);
    }
  }
  return send_any<T, Sent, HasFuture>(handle, options, prepare, std::forward<Given>(given)...);
}

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

template <class T, class Options, class F, class... Args>
bool post(const Handle& handle, Options&& options, F&& fn, Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using Bound = typename BindingFor<T, F, Args...>::Bound;
    using Raw = std::invoke_result_t<Bound&, T&>;
    if constexpr (is_future<Raw>) {
      // It may be a coroutine, whose arguments only a call keeps alive.
      using Sent = Call<Instance<T>, Raw, Bound>;
      const auto drop_future = [](Sent& message, Port& port) {
        message.port = &port;
        message.release();
      };
      return send<T, Sent, false>(handle, options, drop_future, std::forward<F>(fn),
                                  std::forward<Args>(args)...);
    } else {
      return send<T, Post<Instance<T>, Bound>, false>(
          handle, options, [](Message&, Port&) {}, std::forward<F>(fn),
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
auto call(const Handle& handle, Options&& options, F&& fn, Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using Bound = typename BindingFor<T, F, Args...>::Bound;
    using Raw = std::invoke_result_t<Bound&, T&>;
    if constexpr (check_result<Raw>()) {
      using Sent = Call<Instance<T>, Returned<Raw>, Bound>;
      Ref<Value<typename Sent::Result>> state;
      const auto keep_future = [&](Sent& message, Port& port) {
        message.port = &port;
        state = decltype(state)::adopt(&message);
      };
      send<T, Sent, true>(handle, options, keep_future, std::forward<F>(fn),
                          std::forward<Args>(args)...);
      return future_of(std::move(state));
    } else {
      return Future<void>{};
    }
  } else {
    return Future<void>{};
  }
}

}  // namespace activo::detail
