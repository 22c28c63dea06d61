// What post(), post_when_room() and call() do: build a message of the right type, and send it.
#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/message/call.hpp"
#include "activo/detail/object/handle.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A function that hands a message with options to the scheduler in place of Port::send(). It
// returns whether the message was accepted.
using HandOver = bool (*)(Message& message, bool has_future) noexcept;

// Sends a message, and takes over `options`, which may be null. `owns_proxy` says that the sending
// proxy was moved into the message as an argument. The message may end at once and destroy that
// proxy, so this function then keeps the scheduler alive itself.
ACTIVO_DETAIL_NOINLINE inline bool send_with(MessageOptions* options, Message& message,
                                             Object& object, Priority priority, bool has_future,
                                             bool owns_proxy, HandOver offer = nullptr) noexcept {
  const Ref<Object> kept = Ref<Object>::share(owns_proxy ? &object : nullptr);
  if (options) {
    message.address(std::unique_ptr<MessageOptions>{options}, priority);
  } else {
    message.address(object, priority);
  }
  if (offer) return offer(message, has_future);
  return object.host().send(message) || refuse_as_stopped(message, has_future);
}

template <class T, unsigned Kinds, class Guard>
std::unique_ptr<MessageOptions> options_for(const Handle& handle, Options<Kinds, Guard>& given,
                                            bool always) {
  if constexpr ((Kinds & ~has_priority) != 0) {
    return make_options<T>(handle.object(), handle.view(), given);
  } else {
    return std::unique_ptr<MessageOptions>{always || handle.needs_options()
                                               ? new_plain_options(handle.object(), handle.view())
                                               : nullptr};
  }
}

// The general form of send(): for options beyond a priority, and for a handle that needs options.
template <class T, class Sent, bool HasFuture, unsigned Kinds, class Guard, class Prepare,
          class... Given>
ACTIVO_DETAIL_NOINLINE bool send_any(const Handle& handle, Options<Kinds, Guard>& options,
                                     Prepare prepare, Given&&... given) {
  // The proxy itself may be moved into the message, so the handle is read before that.
  Object& object = handle.object();
  const Priority priority = priority_of(options);
  std::unique_ptr<MessageOptions> extra = options_for<T>(handle, options, false);
  HandOver offer = extra ? object.extras()->send_within_capacity : nullptr;
  if constexpr ((Kinds & has_replace) != 0) offer = &Offer::send;
  if (offer) extra->need_rare();
  auto& message = *new (Track::of(priority)) Sent(std::in_place, std::forward<Given>(given)...);
  // What comes to wait for a call with a key may be the call that holds that key.
  if constexpr ((Kinds & has_key) != 0 && HasFuture) message.be_attentive();
  prepare(message, object.host());
  return send_with(extra.release(), message, object, priority, HasFuture, !handle, offer);
}

template <unsigned Kinds>
constexpr void check_call_options() {
  static_assert((Kinds & has_retry) == 0, "activo: retry is for tasks, so use start, not a call");
  static_assert((Kinds & has_suspended) == 0,
                "activo: suspended is for tasks, so use start, not a call");
}

// Makes a message of the type `Sent`, calls `prepare` with it, and sends it. Returns whether the
// message was accepted.
template <class T, class Sent, bool HasFuture, unsigned Kinds, class Guard, class Prepare,
          class... Given>
ACTIVO_DETAIL_INLINE bool send(const Handle& handle, Options<Kinds, Guard>& options,
                               Prepare prepare, Given&&... given) {
  check_call_options<Kinds>();
  if constexpr ((Kinds & ~has_priority) == 0) {
    if (!handle.needs_options()) {
      Port& port = handle.port();
      Object& object = handle.object();
      const Priority priority = Kinds == 0 ? Priority::normal : options.values.priority;
      auto& message = *new (Track::of(priority)) Sent(std::in_place, std::forward<Given>(given)...);
      prepare(message, port);
      if constexpr (Kinds == 0) message.leave_priority_open();
      constexpr bool may_own_proxy = (!std::is_trivially_copyable_v<std::decay_t<Given>> || ...);
      if (may_own_proxy && !handle)
        return send_with(nullptr, message, object, priority, HasFuture, true);
      message.address(object, priority);
      return port.send(message) || refuse_as_stopped(message, HasFuture);
    }
  }
  return send_any<T, Sent, HasFuture>(handle, options, prepare, std::forward<Given>(given)...);
}

// The type of a post's message, and the `prepare` step for that message.
template <class T, class Bound, class Raw = std::decay_t<std::invoke_result_t<Bound&, T&>>>
struct Posting {
  using Sent = Post<InstanceOf<T>, Bound>;
  void operator()(Message& /*message*/, Port& /*port*/) const noexcept {}
};

// A method that returns a Future may be a coroutine, whose arguments must outlive its first wait.
// Only a Call keeps them that long, so this post is a Call whose future is dropped.
template <class T, class Bound, class U>
struct Posting<T, Bound, Future<U>> {
  using Sent = Call<InstanceOf<T>, Future<U>, Bound>;
  void operator()(Sent& message, Port& port) const noexcept {
    message.port = &port;
    message.release();
  }
};

template <class T, class Options, class F, class... Args>
ACTIVO_DETAIL_INLINE bool post(const Handle& handle, Options&& options, F&& fn, Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using How = Posting<T, typename BindingFor<T, F, Args...>::Bound>;
    return send<T, typename How::Sent, false>(handle, options, How{}, std::forward<F>(fn),
                                              std::forward<Args>(args)...);
  } else {
    return false;
  }
}

template <class T, unsigned Kinds, class Guard, class F, class... Args>
Future<void> post_when_room(const Handle& handle, Options<Kinds, Guard> options, F&& fn,
                            Args&&... args) {
  check_call_options<Kinds>();
  if constexpr (check_call<T, F, Args...>()) {
    using How = Posting<T, typename BindingFor<T, F, Args...>::Bound>;
    Object& object = handle.object();
    const Priority priority = priority_of(options);
    std::unique_ptr<MessageOptions> extra = options_for<T>(handle, options, true);
    extra->need_rare();
    // The proxy itself may be moved into the message, which may then end at once. This reference
    // keeps the object's memory and its scheduler until the send has returned.
    const Ref<Object> kept = Ref<Object>::share(&object);
    auto& message =
        *new typename How::Sent(std::in_place, std::forward<F>(fn), std::forward<Args>(args)...);
    How{}(message, object.host());
    message.address(std::move(extra), priority);
    return Offer::send_when_room(message);
  } else {
    return {};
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
      using Sent = Call<InstanceOf<T>, Returned<Raw>, Bound>;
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

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
