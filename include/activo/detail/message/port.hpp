// All that a sender sees of a scheduler. It is an interface, so a file that only makes calls
// emits none of the scheduler's code. Any thread may use it.
#pragma once

#include <atomic>

#include "activo/detail/message/flight.hpp"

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
  virtual bool set_priority(Message& message, Target& object, Priority priority,
                            bool only_if_higher) = 0;

  // Lists a flight whose fields have been set, and unlists it. The first is called on the object's
  // turn, and the second after the flight's state has ended.
  virtual void begin_flight(Flight& flight) noexcept = 0;
  virtual void end_flight(Flight& flight) noexcept = 0;

  // Says what keeps a message from running, and has `watch` go off when that may have changed.
  virtual void describe(MessageOptions& options, Obstacle& obstacle, Watch& watch) = 0;
  // Implements State::find_key_lines() for a call that has a key.
  virtual void find_key_lines(MessageOptions& keyed, KeyLines& found, Watch* watch) = 0;
  // Breaks the cycle if `call`, which is in flight, waits for a call that needs its own key.
  virtual void check_key(MessageOptions& keyed, State& call) noexcept = 0;
  // Something has begun to wait for a call that a finish may have put off.
  virtual void note_follower(MessageOptions& options) noexcept = 0;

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
