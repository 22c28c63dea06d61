// All that a sender sees of a scheduler. It is an interface, so a file that only makes calls
// emits none of the scheduler's code. Any thread may use it.
#pragma once

#include <atomic>

#include "activo/detail/message/message.hpp"

namespace activo::detail {

class Port : public Host {
 public:
  // Returns false, and leaves the message with the caller, once shutdown refuses it.
  virtual bool send(Message& message) noexcept = 0;

  // The message has ended from outside, so the scheduler should let go of it soon.
  virtual void abandon(MessageOptions& options) noexcept = 0;

  // Cuts the message's sleep short, or its next one, and has its object's guards asked again.
  virtual void nudge(MessageOptions& options) noexcept = 0;

  // Gives a message that has been sent another priority, and returns whether that changed anything.
  // The caller must keep the memory of both.
  virtual bool set_priority(Message& message, Target& object, Priority priority) = 0;

  // Relaxed: it only tells senders to give their messages options, which hold the time of sending.
  bool is_traced() const noexcept { return traced_.load(std::memory_order_relaxed); }

 protected:
  using Host::Host;

  Atomic<bool> traced_{false};
};

}  // namespace activo::detail
