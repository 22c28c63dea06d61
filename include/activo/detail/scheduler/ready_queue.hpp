// The messages of one work queue that are due, in the strategy's order. The caller holds that
// queue's lock.
//
// The queue holds messages and not objects, so the usual push and pop are those of a list. A
// message that reaches the front while its object is running is set aside in that object. Each time
// a turn ends, the first of the object's set-aside messages comes back. So an object that can start
// always has its first message in this queue.
//
// If an object has a strategy of its own, only its first message by that strategy has to be in this
// queue. Its other messages may be parked, which means that they are only in the object's OwnOrder
// until they become the first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "activo/detail/scheduler/ranks.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ReadyQueue : public Ranks {
 public:
  // Messages that are here, parked, set aside or running.
  std::size_t load() const noexcept { return load_; }

  // The load that another worker could start. This leaves out the messages of the object that
  // started last, if they have to wait for its turn to end.
  std::size_t spare_load() const noexcept {
    return latest_ && !latest_->can_start() ? load_ - latest_->load() : load_;
  }

  // The object that started last, until any turn ends.
  const Object* latest() const noexcept { return latest_; }

  // For a message with no options, under a strategy that does not rank.
  ACTIVO_DETAIL_INLINE void push(Message& message, Object& object) noexcept {
    message.mark = Message::Mark::plain;
    count(object, 1);
    messages_.push(message, order());
  }

  // Whether a new message of this priority would simply go last.
  ACTIVO_DETAIL_INLINE bool goes_last(Priority priority) const noexcept {
    if (messages_.empty()) return !order().ranker();
    return messages_.back() && messages_.back()->priority >= priority && order().is_default();
  }

  // The same as push(), for a new message that goes_last().
  ACTIVO_DETAIL_INLINE void append(Message& message, Object& object) noexcept {
    message.mark = Message::Mark::plain;
    count(object, 1);
    messages_.append(message);
  }

  // The same as push(), for any message under any strategy. `message` may be null.
  ACTIVO_DETAIL_NOINLINE void push_if_any(Message* message) noexcept {
    if (!message) return;
    count(object_of(*message), 1);
    MessageOptions* const options = message->options();
    if (!options || options->rare || order().ranker()) return push_slowly(*message);
    message->mark = Message::Mark::special;
    options->where = Where::ready;
    messages_.push(*message, order());
  }

  // Takes a message with options out of its object's own order, if it is in one.
  ACTIVO_DETAIL_INLINE void leave_own_order(Message& message) noexcept {
    if (has_own_order(message)) leave_own_order_slowly(message);
  }

  // Whether the message is in its object's own order.
  static bool can_be_parked(const Message& message) noexcept {
    return message.mark != Message::Mark::stale && has_own_order(message) &&
           own_order_of(message).contains(*message.rare());
  }

  // Sees to it that the first message in the object's own order is not parked.
  ACTIVO_DETAIL_NOINLINE void offer_first(Object& object) noexcept {
    MessageOptions* const first = object.extras()->own_order->first();
    if (first && first->where == Where::parked && object.can_start()) unpark(*first);
  }

  // Takes a message that is queued, parked or set aside out of the order. A message cannot leave
  // the middle of a list, so unless it is parked, it stays as stale and `spare` becomes its
  // StandIn. Returns the message or the StandIn, for the caller to push again.
  ACTIVO_DETAIL_RARE Message& take_out(Message& message, std::unique_ptr<StandIn>& spare) noexcept {
    if (has_own_order(message)) {
      own_order_of(message).remove(*message.rare());
      if (message.options()->where == Where::parked) return forget(message), message;
    }
    message.original().keep(true);
    spare->take_place_of(message);
    return *spare.release();
  }

  ACTIVO_DETAIL_NOINLINE void push_all(Chain<Message> messages) noexcept {
    while (Message* const message = messages.pop()) push_if_any(message);
  }

  // The first message, whether its object can start or not. Null if there is none.
  Message* front() const noexcept { return messages_.empty() ? nullptr : &messages_.front(); }

  // The first message whose object can start, or null.
  ACTIVO_DETAIL_INLINE Message* first() noexcept {
    if (messages_.empty()) return nullptr;
    Message& front = messages_.front();
    return object_of(front).can_start() && !front.rare() ? &front : first_slowly();
  }

  // Takes out what first() has returned. It counts for the load until its turn has finished.
  ACTIVO_DETAIL_INLINE Message& take_first() noexcept { return messages_.pop(order()); }

  void start(Object& object) noexcept {
    ++object.running;
    latest_ = &object;
  }

  // Like start(), for a turn that has no message, such as a constructor's.
  void occupy(Object& object) noexcept {
    count(object, 1);
    start(object);
  }

  ACTIVO_DETAIL_INLINE void finish(Object& object) noexcept {
    --object.running;
    count(object, -1);
    latest_ = nullptr;
    if (!object.set_aside.empty()) bring_back_first(object);
  }

  // The functions below rearrange the queue. A message that they take out still counts for the
  // load, until it is given to put_back() or forget().

  Chain<Message> take_all() noexcept { return messages_.take_all(); }
  ACTIVO_DETAIL_NOINLINE void put_back(Message& message) noexcept {
    messages_.push(message, order());
  }
  void forget(Message& message) noexcept { count(object_of(message), -1); }

  // The object must be running, or have an earlier message that is not set aside. Neither of the
  // two messages may be one that can_be_parked().
  ACTIVO_DETAIL_NOINLINE void set_aside(Message& message) noexcept {
    Object& object = object_of(message);
    if (object.set_aside.empty()) object.sorted_by = order_version();
    object.set_aside.push(message, order());
  }

  // The object must have a message set aside.
  ACTIVO_DETAIL_NOINLINE void bring_back_first(Object& object) noexcept {
    if (object.sorted_by != order_version()) return bring_back_all(object);
    put_back(object.set_aside.pop(order()));
  }

  ACTIVO_DETAIL_RARE void bring_back_all(Object& object) noexcept {
    put_all_back(object.set_aside.take_all(), object.sorted_by != order_version());
  }

  // Moves the object's share of the load to `other`, to which its messages are about to go.
  void pass_load(const Object& object, ReadyQueue& other) noexcept {
    load_ -= object.load();
    other.load_ += object.load();
  }

  // Changes the strategy and sorts the queue again. The messages that a running object has set
  // aside are sorted when its turn ends.
  ACTIVO_DETAIL_RARE void set_order(const Order& next) noexcept {
    replace_order(next);
    Chain<Message> all;
    for (Chain<Message> here = take_all(); Message* const message = here.pop();) {
      all.append(object_of(*message).set_aside.take_all());
      all.push(*message);
    }
    put_all_back(all, true);
  }

 private:
  using Where = MessageOptions::Where;

  ACTIVO_DETAIL_NOINLINE void push_slowly(Message& message) noexcept {
    MessageOptions* const options = message.options();
    message.mark = options || message.is_stand_in() ? Message::Mark::special : Message::Mark::plain;
    if (options) options->where = Where::ready;
    Message& queued = rank(message);
    if (!has_own_order(queued) || options->has_ended) return messages_.push(queued, order());
    options->where = Where::parked;
    own_order_of(queued).add(*options->rare);
    offer_first(object_of(queued));
  }

  void unpark(MessageOptions& options) noexcept {
    options.where = Where::ready;
    put_back(rank(*options.message));
  }

  ACTIVO_DETAIL_NOINLINE void leave_own_order_slowly(Message& message) noexcept {
    own_order_of(message).remove(*message.rare());
    if (message.options()->where == Where::parked) unpark(*message.options());
    offer_first(object_of(message));
  }

  ACTIVO_DETAIL_RARE void put_all_back(Chain<Message> all, bool order_is_new) noexcept {
    if (order_is_new && order().ranker()) {
      all = sorted(all, [](const Message& a, const Message& b) { return a.sequence < b.sequence; });
    }
    while (Message* const message = all.pop()) put_back(rank(*message));
  }

  ACTIVO_DETAIL_INLINE void count(Object& object, int step) noexcept {
    object.set_load(object.load() + static_cast<std::uint32_t>(step));
    load_ += static_cast<std::size_t>(step);
  }

  ACTIVO_DETAIL_NOINLINE Message* first_slowly() noexcept {
    while (!messages_.empty()) {
      Message& front = messages_.front();
      const bool can_start = object_of(front).can_start();
      if (can_be_parked(front)) {
        if (can_start && own_order_of(front).first() == front.options()) return &front;
        take_first().options()->where = Where::parked;
      } else if (can_start) {
        return &front;
      } else {
        set_aside(take_first());
      }
    }
    return nullptr;
  }

  OrderedQueue<Message> messages_;
  std::size_t load_ = 0;
  Object* latest_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
