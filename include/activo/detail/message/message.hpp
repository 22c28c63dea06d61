// A message as the scheduler sees it, with the callable's type erased.
//
// A plain message is just an Message. All that only some messages have (a guard, times, a tag, a
// capacity slot) lives in a second block, its MessageOptions, so that it stays off the plain path.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/base/pairing_heap.hpp"
#include "activo/detail/message/guard_key.hpp"
#include "activo/detail/message/order.hpp"
#include "activo/detail/object/capacity.hpp"

namespace activo::detail {

class Message;
class Object;

// The heap links are for the timers.
class MessageOptions : public HeapLinks {
 public:
  // Keeps the object's shell, and with it the scheduler, for a cancel() that comes late.
  explicit MessageOptions(Object& target) noexcept;
  MessageOptions(const MessageOptions&) = delete;
  MessageOptions& operator=(const MessageOptions&) = delete;
  virtual ~MessageOptions();

  // For whoever has the message.
  virtual GuardKey guard_key() const noexcept { return {}; }
  virtual bool allows() { return true; }
  virtual void drop_guard() noexcept {}

  // Any thread, any number of times.
  void free_slot() noexcept;

  Object& object;
  Message* message = nullptr;

  // Set before sending.
  Clock::time_point due = at_once;
  Clock::time_point deadline = never;
  Clock::time_point sent = at_once;  // Only while there is a trace.
  std::int64_t tag = 0;
  Atomic<Capacity::Lane*> lane{nullptr};
  bool guarded = false;  // Whether guard_key() and drop_guard() do anything.
  bool keyed = false;    // Whether these are a pool's KeyedOptions.
  bool expires = false;  // Whether the scheduler enforces the deadline.

  // Under the scheduler's lock.
  bool asleep = false;   // Only the timers have it.
  bool nudged = false;   // It skips its next sleep.
  bool expired = false;  // The timers have failed it.
  bool doomed = false;   // Shutdown cut its sleep short. Fixed before a worker gets the message.
  // It has ended and only waits to be thrown away. Relaxed: a worker that misses it meets the claim
  // or `expired`, or runs a watchdog, which does nothing.
  Atomic<bool> over{false};
  // The queue, and a worker that is failing it on behalf of the timers.
  Atomic<std::uint8_t> users{1};
  Clock::time_point alarm = never;
};

struct Ran {
  FutureState outcome = FutureState::pending;  // Still pending if there was nothing to run.
  bool again = false;
};

class Message {
 public:
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // Runs on the object's turn. Unless it is to be sent again, it has disposed of itself.
  virtual Ran run(Object& object) noexcept = 0;
  // Unless it has ended, ends it without running: as failed, or as cancelled if `error` is null.
  virtual void abort(std::exception_ptr error) noexcept = 0;
  // Gives up the queue's share in a message that has ended.
  virtual void dispose() noexcept = 0;

  void address(Object& object, Priority level) noexcept {
    object_ = &object;
    priority = level;
  }

  void address(std::unique_ptr<MessageOptions> terms, Priority level) noexcept {
    terms_ = terms.release();
    terms_->message = this;
    has_terms_ = true;
    priority = level;
  }

  MessageOptions* options() const noexcept { return has_terms_ ? terms_ : nullptr; }
  Object& object() const noexcept { return has_terms_ ? terms_->object : *object_; }

  // Ends the message without running it, and gives up one user's share.
  ACTIVO_DETAIL_NOINLINE void discard(std::exception_ptr error = nullptr) noexcept {
    MessageOptions* const extra = options();
    if (extra) extra->free_slot();
    abort(std::exchange(error, nullptr));
    leave();
  }

  // Gives up one user's share.
  void leave() noexcept {
    if (MessageOptions* const extra = options()) {
      // acq_rel, with itself: the last user sees what the other did.
      if (extra->users.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      extra->drop_guard();
    }
    dispose();
  }

  bool precedes(const Message& other, const Order& order) const noexcept {
    const bool older = sequence < other.sequence;
    if (!order.is_default()) return order.before(info(), other.info(), older);
    return priority != other.priority ? priority > other.priority : older;
  }

  MessageInfo info() const noexcept {
    if (has_terms_) return {priority, sequence, terms_->deadline, terms_->tag};
    return {priority, sequence, never, 0};
  }

  Message* next = nullptr;
  std::uint64_t sequence = 0;  // Given when the message leaves the inbox.

 private:
  union {
    Object* object_ = nullptr;
    MessageOptions* terms_;
  };

 public:
  Priority priority = Priority::normal;

 protected:
  Message() = default;
  ~Message() { delete options(); }

 private:
  bool has_terms_ = false;
};

}  // namespace activo::detail
