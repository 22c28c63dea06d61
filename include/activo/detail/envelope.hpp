// A message as the scheduler sees it, with the callable's type erased.
//
// A plain message is just an Envelope. All that only some messages have (a guard, times, a tag, a
// capacity slot) lives in a second block, its Terms, so that it stays off the plain path.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/capacity.hpp"
#include "activo/detail/guard_key.hpp"
#include "activo/detail/order.hpp"
#include "activo/detail/pairing_heap.hpp"

namespace activo::detail {

class Envelope;
class Object;

// The heap links are for the timers.
class Terms : public HeapLinks {
 public:
  // Keeps the object's shell, and with it the scheduler, for a cancel() that comes late.
  explicit Terms(Object& target) noexcept;
  Terms(const Terms&) = delete;
  Terms& operator=(const Terms&) = delete;
  virtual ~Terms();

  // For whoever has the message.
  virtual GuardKey guard_key() const noexcept { return {}; }
  virtual bool allows() { return true; }
  virtual void drop_guard() noexcept {}

  // Any thread, any number of times.
  void free_slot() noexcept;

  Object& object;
  Envelope* message = nullptr;

  // Set before sending.
  Clock::time_point due = at_once;
  Clock::time_point deadline = never;
  Clock::time_point sent = at_once;  // Only while there is a trace.
  std::int64_t tag = 0;
  Atomic<Capacity::Lane*> lane{nullptr};
  bool guarded = false;  // Whether guard_key() and drop_guard() do anything.
  bool keyed = false;    // Whether these are a pool's KeyedTerms.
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

class Envelope {
 public:
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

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

  void address(std::unique_ptr<Terms> terms, Priority level) noexcept {
    terms_ = terms.release();
    terms_->message = this;
    has_terms_ = true;
    priority = level;
  }

  Terms* terms() const noexcept { return has_terms_ ? terms_ : nullptr; }
  Object& object() const noexcept { return has_terms_ ? terms_->object : *object_; }

  // Ends the message without running it, and gives up one user's share.
  ACTIVO_DETAIL_NOINLINE void discard(std::exception_ptr error = nullptr) noexcept {
    Terms* const extra = terms();
    if (extra) extra->free_slot();
    abort(std::exchange(error, nullptr));
    leave();
  }

  // Gives up one user's share.
  void leave() noexcept {
    if (Terms* const extra = terms()) {
      // acq_rel, with itself: the last user sees what the other did.
      if (extra->users.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      extra->drop_guard();
    }
    dispose();
  }

  bool precedes(const Envelope& other, const Order& order) const noexcept {
    const bool older = sequence < other.sequence;
    if (!order.is_default()) return order.before(info(), other.info(), older);
    return priority != other.priority ? priority > other.priority : older;
  }

  MessageInfo info() const noexcept {
    if (has_terms_) return {priority, sequence, terms_->deadline, terms_->tag};
    return {priority, sequence, never, 0};
  }

  Envelope* next = nullptr;
  std::uint64_t sequence = 0;  // Given when the message leaves the inbox.

 private:
  union {
    Object* object_ = nullptr;
    Terms* terms_;
  };

 public:
  Priority priority = Priority::normal;

 protected:
  Envelope() = default;
  ~Envelope() { delete terms(); }

 private:
  bool has_terms_ = false;
};

}  // namespace activo::detail
