// A message as the scheduler sees it, with the callable's type erased.
//
// A plain call is just a Message. What only some calls have (a guard, times, a tag, a place in a
// capacity) lives in a second block, the MessageOptions, so that plain calls do not pay for it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/base/pairing_heap.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/detail/future/state.hpp"
#include "activo/detail/message/guard_key.hpp"
#include "activo/detail/message/ordered_queue.hpp"

namespace activo::detail {

class Message;

// What a message is addressed to. The count keeps only the memory of an object, not the user's
// instance in it. The instance, each weak proxy and each MessageOptions has one reference.
class Target : public Named {
 public:
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // acq_rel, with itself: the last to let go sees what the others did.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // The home is the index of the work queue that all its messages go through. It shares a word with
  // a count of the messages that were sent through its inbox. So a sender learns the home and holds
  // the object there in one step, until its message is admitted.

  // Relaxed: it is only a guess until it has been read again under that queue's lock.
  std::size_t home() const noexcept { return route_.load(std::memory_order_relaxed) & home_mask; }

  // Returns the home, to whose inbox the caller must now push one message. Relaxed: the queues'
  // locks order the admissions, and a move fails unless it has seen every count.
  std::size_t reserve_home() noexcept {
    return route_.fetch_add(one_reservation, std::memory_order_relaxed) & home_mask;
  }

  // Under the locks of both queues. It fails while a message is on its way to the old home.
  bool try_set_home(std::size_t index, std::uint32_t mail_admitted) noexcept {
    std::uint64_t route = mail_admitted * one_reservation + home();
    return route_.compare_exchange_strong(route, route - home() + index, std::memory_order_relaxed);
  }

 protected:
  explicit Target(std::size_t first_home) noexcept : route_(first_home) {}
  virtual ~Target() = default;

 private:
  static constexpr std::uint64_t home_mask = 0xffffffff;
  static constexpr std::uint64_t one_reservation = home_mask + 1;

  Atomic<std::uint64_t> route_;

  Atomic<std::uint32_t> references_{1};
};

// One message's guard. The links are for the heap in which the message waits after a no.
class MessageGuard : public HeapLinks {
 public:
  virtual GuardKey key() const noexcept = 0;
  // Runs the user's predicate, on the object's turn.
  virtual bool allows() = 0;
  // Destroys the user's predicate. It may be called more than once.
  virtual void drop() noexcept {}

  bool is_shared = false;  // A copy of key().shared, which is quicker to read.

  // Under the lock of the object's home queue.
  Message* message = nullptr;
  PairingHeap<MessageGuard>* held_in = nullptr;

 protected:
  ~MessageGuard() = default;
};

// The room that a waiting call takes up in its object's capacity.
class Slot {
 public:
  virtual void leave() noexcept = 0;

 protected:
  ~Slot() = default;
};

// The heap links and the list links are for the timer queue.
class MessageOptions : public HeapLinks {
 public:
  // Keeps the target's memory, and with it the scheduler, for a cancel() that comes late.
  explicit MessageOptions(Target& to) noexcept : target(to) { target.retain(); }
  MessageOptions(const MessageOptions&) = delete;
  MessageOptions& operator=(const MessageOptions&) = delete;
  virtual ~MessageOptions() { target.release(); }

  // Any thread may call this, any number of times.
  ACTIVO_DETAIL_NOINLINE void free_slot() noexcept {
    // Relaxed: the slot was set before the message was shared, and has a mutex of its own.
    if (!slot.load(std::memory_order_relaxed)) return;
    if (Slot* const taken = slot.exchange(nullptr, std::memory_order_relaxed)) taken->leave();
  }

  Target& target;
  Message* message = nullptr;
  MessageOptions* next = nullptr;
  MessageOptions* previous = nullptr;

  // Set before sending.
  Clock::time_point due = at_once;  // With `never`, the message sleeps until it is nudged.
  Clock::time_point deadline = never;
  Clock::time_point sent = at_once;  // Only while there is a trace.
  std::int64_t tag = 0;
  MessageGuard* guard = nullptr;
  Atomic<Slot*> slot{nullptr};
  bool keyed = false;    // Whether these are a pool's KeyedOptions.
  bool expires = false;  // Whether the scheduler enforces the deadline.

  // Under the lock of the object's home queue.
  bool asleep = false;     // The message is in no queue but the timer queue.
  bool nudged = false;     // It skips its next sleep.
  bool asks_anew = false;  // Its guard is asked even if others with the same guard were refused.
  bool expired = false;    // It has been failed with Timeout.
  bool has_ended = false;  // It has been cancelled or has expired, and is only to be thrown away.
  bool cut_short = false;  // Shutdown woke it before its time, so it is to be cancelled.

  // The scheduler has one share, and a worker that is failing the message with Timeout another.
  Atomic<std::uint8_t> shares{1};
};

struct Ran {
  FutureState outcome = FutureState::pending;  // Still pending if there was nothing to run.
  bool again = false;                          // Whether the message is to be queued once more.
};

class Message {
 public:
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // Runs on the object's turn. Unless it asks to be queued again, it has disposed of itself.
  virtual Ran run(Target& object) noexcept = 0;
  // Unless it has ended, ends it without running: as failed, or as cancelled if `error` is null.
  virtual void abort(std::exception_ptr error) noexcept = 0;
  // Gives up the scheduler's hold on a message that has ended.
  virtual void dispose() noexcept = 0;

  void address(Target& to, Priority level) noexcept {
    target_ = &to;
    priority = level;
  }

  void address(std::unique_ptr<MessageOptions> with, Priority level) noexcept {
    options_ = with.release();
    options_->message = this;
    has_options_ = true;
    priority = level;
  }

  MessageOptions* options() const noexcept { return has_options_ ? options_ : nullptr; }
  Target& target() const noexcept { return has_options_ ? options_->target : *target_; }

  // Ends the message without running it, and gives up one share in it.
  ACTIVO_DETAIL_RARE void discard(std::exception_ptr error = nullptr) noexcept {
    if (has_options_) options_->free_slot();
    abort(std::exchange(error, nullptr));
    drop_share();
  }

  ACTIVO_DETAIL_RARE void drop_share() noexcept {
    if (has_options_) {
      // acq_rel, with itself: the holder of the last share sees what the other did.
      if (options_->shares.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      if (options_->guard) options_->guard->drop();
    }
    dispose();
  }

  ACTIVO_DETAIL_INLINE bool precedes(const Message& other, const Order& order) const noexcept {
    if (!order.is_default()) return precedes_by_strategy(other, order);
    return priority != other.priority ? priority > other.priority : sequence < other.sequence;
  }

  Message* next;
  std::uint64_t sequence;  // Given when the object's home queue admits the message.

 private:
  union {
    Target* target_ = nullptr;
    MessageOptions* options_;
  };

 public:
  Priority priority = Priority::normal;

 protected:
  Message() noexcept {}  // NOLINT(modernize-use-equals-default): the queues set the first fields.
  ~Message() { delete options(); }

 private:
  MessageInfo info() const noexcept {
    if (has_options_) return {priority, sequence, options_->deadline, options_->tag};
    return {priority, sequence, never, 0};
  }

  ACTIVO_DETAIL_NOINLINE bool precedes_by_strategy(const Message& other,
                                                   const Order& order) const noexcept {
    return order.before(info(), other.info(), sequence < other.sequence);
  }

  bool has_options_ = false;
};

}  // namespace activo::detail
