// What post() and call() do: build a message of the right type, and send it.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/message/call.hpp"
#include "activo/detail/object/handle.hpp"

namespace activo::detail {

// Makes a `Sent` and sends it. `prepare` sees it first. Returns whether it was accepted.
template <class T, class Sent, unsigned Kinds, class Guard, class Prepare, class... Given>
bool send(const Handle& handle, Options<Kinds, Guard>& options, Prepare prepare, Given&&... given) {
  static_assert((Kinds & has_retry) == 0, "activo: retry is for tasks, so use start, not a call");
  // The proxy itself may be moved into the message, so it is read first, and in that case the
  // scheduler is kept alive without it.
  Object& object = handle.object();
  Port* port = handle.direct();
  std::unique_ptr<MessageOptions> extra;
  if ((Kinds & ~has_priority) != 0 || !port || port->is_traced()) {
    port = &handle.host();
    extra = make_options<T>(object, options);
  }
  auto& message =
      *new (Track::of(options.values.priority)) Sent(std::in_place, std::forward<Given>(given)...);
  prepare(message, *port);
  const Ref<Host> kept = Ref<Host>::share(handle ? nullptr : port);
  if (extra) {
    message.address(std::move(extra), options.values.priority);
    if (std::exception_ptr refusal = take_slot(*message.options())) {
      message.refuse(std::exchange(refusal, nullptr));
      return false;
    }
  } else {
    message.address(object, options.values.priority);
  }
  if (port->send(message)) return true;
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
      using Sent = PostedCall<Instance<T>, Raw, Bound>;
      const auto drop_future = [](Sent& message, Port& port) {
        message.port = &port;
        message.release();
      };
      return send<T, Sent>(handle, options, drop_future, std::forward<F>(fn),
                           std::forward<Args>(args)...);
    } else {
      return send<T, Post<Instance<T>, Bound>>(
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
auto call(const Handle& handle, Options options, F&& fn, Args&&... args) {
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
      send<T, Sent>(handle, options, keep_future, std::forward<F>(fn), std::forward<Args>(args)...);
      return future_of(std::move(state));
    } else {
      return Future<void>{};
    }
  } else {
    return Future<void>{};
  }
}

}  // namespace activo::detail
