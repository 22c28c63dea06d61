// All that a sender sees of a scheduler. It is an interface, so a file that only makes calls
// emits none of the scheduler's code. Any thread may use it.
#pragma once

#include <atomic>

#include "activo/detail/message/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Port : public Host {
 public:
  // Queues the message. If a shutdown refuses it, returns false and leaves it with the caller.
  virtual bool send(Message& message) noexcept = 0;

  // Tells the scheduler that the message has been cancelled, so that it is thrown away soon.
  virtual void abandon(MessageOptions& options) noexcept = 0;

  // Wakes the message if it sleeps, and otherwise makes it skip its next sleep. This also has the
  // guards of its object asked again.
  virtual void nudge(MessageOptions& options) noexcept = 0;

  // Gives a message that has been sent another priority, and returns whether that changed anything.
  // The caller must keep the memory of the message and of the object alive.
  virtual bool set_priority(Message& message, Target& object, Priority priority) = 0;

  // While this is true, senders give every message options, to hold the time of sending. The load
  // is relaxed, because a sender that misses a change only adds a message to the trace or leaves it
  // out.
  bool is_traced() const noexcept { return traced_.load(std::memory_order_relaxed); }

 protected:
  using Host::Host;

  Atomic<bool> traced_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
