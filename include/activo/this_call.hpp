// What running code can ask about itself. <activo/proxy.hpp> adds this_call::self().
#pragma once

#include <string>

#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

namespace this_call {

/// Inside a call, a step or a continuation: whether its future has been asked to cancel, or its
/// object or scheduler is shutting down with Shutdown::cancel. In a coroutine, a drain counts too.
/// Throw Cancelled to end as cancelled.
inline bool cancellation_requested() noexcept {
  const detail::Context& now = detail::context();
  const detail::Named* const object = detail::calling_object();
  const auto asks = now.is_in_coroutine ? detail::Phase::draining : detail::Phase::cancelling;
  return (now.call && now.call->cancel_requested()) ||
         (now.place.host && now.place.host->is_cancelling()) || (object && object->phase() >= asks);
}

/// The name of the object whose call, step or constructor is running. In the error handler, that of
/// the object whose work has failed. Empty anywhere else.
inline std::string object_name() {
  const detail::Named* const failed = detail::context().failed_object;
  const detail::Named* const object = failed ? failed : detail::calling_object();
  return object ? object->name() : std::string{};
}

/// The scheduler that is running this code: a call, a step, a coroutine, a constructor or
/// destructor, or a continuation on one of its workers. Throws std::logic_error anywhere else.
inline Scheduler& scheduler() {
  const detail::Host* const host = detail::context().place.host;
  if (!host)
    detail::throw_misuse("activo::this_call::scheduler: no scheduler is running this code");
  Scheduler* const owner = host->owner.load(std::memory_order_relaxed);
  if (!owner)
    detail::throw_misuse("activo::this_call::scheduler: the Scheduler has been destroyed");
  return *owner;
}

}  // namespace this_call

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
