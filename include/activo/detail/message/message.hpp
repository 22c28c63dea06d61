// A message as the scheduler sees it, with the callable's type erased.
//
// Queues are singly linked, so no message can leave from the middle. When a queued message gets a
// new priority, it stays in place and is marked as stale, and a StandIn joins the queue for it. A
// StandIn also carries the rank of a message that has no MessageOptions to store a rank in.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "activo/detail/future/state.hpp"
#include "activo/detail/message/message_options.hpp"
#include "activo/detail/message/ordered_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// What Message::run() returns.
struct Ran {
  FutureState outcome = FutureState::pending;  // Still pending if there was nothing to run.
  bool again = false;                          // Whether the message is to be queued once more.
};

class Message {
 public:
  enum class Mark : std::uint8_t {
    unsent,
    plain,    // The message has no options, and is not a StandIn.
    special,  // Any other message that is to run.
    stale,    // A StandIn, or a worker, has taken the message's place.
  };

  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // Runs the message, on its object's turn. Unless the result asks for the message to be queued
  // again, the message has disposed of itself.
  virtual Ran run(Target& object) noexcept = 0;
  // Ends the message without running it: as failed, or as cancelled if `error` is null. This does
  // nothing if the message has ended already.
  virtual void abort(std::exception_ptr error) noexcept = 0;
  // Gives up the scheduler's hold on a message that has ended.
  virtual void dispose() noexcept = 0;

  // The future of a call, or what a task or coroutine is waiting with. Null for a post.
  virtual State* state() noexcept { return nullptr; }
  // Where a call with no options records its StandIn, under the lock of the object's home queue.
  virtual Message** stand_in() noexcept { return nullptr; }
  // Takes or drops a hold on the message's memory. Each stale entry in a queue has one such hold on
  // its original.
  virtual void keep(bool kept) noexcept { kept ? state()->hold() : state()->unhold(); }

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

  // Marks a message whose sender named no priority. The scheduler then calls settle_priority() on
  // the sender's thread, where the message may inherit the priority of the running call.
  void leave_priority_open() noexcept { may_inherit_ = true; }
  void settle_priority() noexcept {
    if (may_inherit_) priority = default_priority();
  }

  MessageOptions* options() const noexcept { return has_options_ ? options_ : nullptr; }
  RareOptions* rare() const noexcept { return has_options_ ? options_->rare.get() : nullptr; }
  Target& target() const noexcept { return *target_if_any(); }
  Target* target_if_any() const noexcept { return has_options_ ? &options_->target : target_; }

  bool is_stand_in() const noexcept { return is_stand_in_; }
  // The message that this StandIn stands for, or this message if it is not a StandIn.
  Message& original() noexcept;

  // Ends the message without running it, and then calls drop_share().
  ACTIVO_DETAIL_RARE void discard(std::exception_ptr error = nullptr) noexcept {
    abort(std::exchange(error, nullptr));
    drop_share();
  }

  // Gives up one of MessageOptions::shares, and disposes of the message if that was the last. A
  // message with no options has only one share.
  ACTIVO_DETAIL_RARE void drop_share() noexcept {
    if (has_options_) {
      // This acq_rel pairs with itself, so the last holder sees the other holder's writes.
      if (options_->shares.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
      if (options_->guard) options_->guard->drop();
    }
    dispose();
  }

  // Disposes of a message that is stale or has ended, and has left its queue. This may run the
  // user's destructors, so the caller must hold no lock.
  void throw_away(bool is_stale) noexcept;

  MessageInfo info() const noexcept {
    if (has_options_) return {priority, sequence, options_->deadline, options_->tag};
    return {priority, sequence, never, 0};
  }

  // For OrderedQueue: prefetches what it will read once this message is the first of its run.
  void prefetch_rest() const noexcept {
    prefetch(next);
    if (!has_options_) return;
    prefetch(options_);
    prefetch(&options_->rank);
  }

  // The rank that the scheduler's strategy gave, or zero.
  std::int64_t rank() const noexcept;

  ACTIVO_DETAIL_INLINE bool precedes(const Message& other, const Order& order) const noexcept {
    if (!order.is_default()) return precedes_by_strategy(other, order);
    return priority != other.priority ? priority > other.priority : sequence < other.sequence;
  }

  Message* next;
  // The number that the object's home queue gives the message on admitting it. While the message is
  // in an inbox, this field identifies the sending thread instead.
  std::uint64_t sequence;

 private:
  union {
    Target* target_ = nullptr;
    MessageOptions* options_;
  };

 public:
  Priority priority = Priority::normal;
  Mark mark = Mark::unsent;  // Under the lock of the object's home queue.

 protected:
  Message() noexcept {}  // NOLINT(modernize-use-equals-default): the queues set the first fields.
  ~Message() {
    if (has_options_) delete_options();
  }

 private:
  friend class StandIn;

  void delete_options() noexcept;

  ACTIVO_DETAIL_NOINLINE bool precedes_by_strategy(const Message& other,
                                                   const Order& order) const noexcept {
    if (!order.ranker()) return order.before(info(), other.info(), sequence < other.sequence);
    if (priority != other.priority) return priority > other.priority;
    const std::int64_t own = order.is_of_one_object() ? rare()->own_rank : rank();
    const std::int64_t others = order.is_of_one_object() ? other.rare()->own_rank : other.rank();
    return own != others ? own < others : sequence < other.sequence;
  }

  bool has_options_ = false;
  bool is_stand_in_ = false;
  bool may_inherit_ = false;
};

// Takes the place of another message, its original, in the ready queue. On the StandIn's turn, the
// original runs. If the original has options, those own the StandIn until the StandIn itself
// becomes stale. Otherwise the scheduler owns the StandIn.
class StandIn final : public Message, public Pooled<StandIn> {
 public:
  StandIn() noexcept { is_stand_in_ = true; }
  ~StandIn() { has_options_ = false; }

  // `queued` is the original or an earlier StandIn, and becomes stale.
  void take_place_of(Message& queued) noexcept {
    original_ = &queued.original();
    rank_ = queued.rank();
    ranked_by = queued.is_stand_in_ ? static_cast<StandIn&>(queued).ranked_by : 0;
    sequence = queued.sequence;
    priority = queued.priority;
    has_options_ = queued.has_options_;
    if (has_options_) {
      options_ = queued.options_;
      options_->message = this;
    } else {
      target_ = queued.target_;
      if (Message** const noted = original_->stand_in()) *noted = this;
    }
    mark = Mark::special;
    queued.mark = Mark::stale;
  }

  void set_rank(std::int64_t value) noexcept { rank_ = value; }

  std::uint16_t ranked_by = 0;  // MessageOptions::ranked_by, for an original with no options.

 private:
  friend class Message;

  // The scheduler calls these on the original, so they are here only because they are pure virtual.
  Ran run(Target& object) noexcept override { return original_->run(object); }
  void abort(std::exception_ptr error) noexcept override { original_->abort(std::move(error)); }
  void dispose() noexcept override { original_->dispose(); }

  Message* original_ = nullptr;
  // A copy, so that the rank of a stale entry never changes while it is queued.
  std::int64_t rank_ = 0;
};

inline Message& Message::original() noexcept {
  return is_stand_in_ ? *static_cast<StandIn*>(this)->original_ : *this;
}

inline std::int64_t Message::rank() const noexcept {
  if (is_stand_in_) return static_cast<const StandIn*>(this)->rank_;
  return has_options_ ? options_->rank : 0;
}

ACTIVO_DETAIL_NOINLINE inline void Message::delete_options() noexcept {
  if (options_->message != this) delete static_cast<StandIn*>(options_->message);
  delete options_;
}

ACTIVO_DETAIL_RARE inline void Message::throw_away(bool is_stale) noexcept {
  Message& message = original();
  if (is_stand_in_ && (is_stale || !has_options_)) delete static_cast<StandIn*>(this);
  is_stale ? message.keep(false) : message.drop_share();
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
