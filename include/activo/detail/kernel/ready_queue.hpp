// The messages of one work queue that are due, in the strategy's order. The caller holds that
// queue's lock.
//
// The queue holds messages and not objects, so the usual push and pop are those of a list. A
// message that reaches the front while its object is running is set aside in that object. Each time
// a turn ends, the first of the object's messages that are aside comes back. So an object that can
// start always has its first message in this queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "activo/detail/kernel/levels.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ReadyQueue {
  using Stage = Message::Stage;

 public:
  // Null under the default strategy.
  Order* order() const noexcept { return order_.get(); }

  // Messages that are here, aside or running.
  std::size_t load() const noexcept { return load_; }

  // The load that another worker could start. This leaves out the messages of the object that
  // started last, if they have to wait for its turn to end.
  std::size_t spare_load() const noexcept {
    return latest_ && !latest_->can_start() ? load_ - latest_->load() : load_;
  }

  // The object that started last, until any turn ends.
  Object* latest() const noexcept { return latest_; }

  // Whether a message that has the highest sequence number so far can be appended.
  bool can_append(const Message& message) const noexcept {
    return levels_.is_recent(message.priority);
  }

  // The same with a search, which is only for the default strategy.
  bool prepare_to_append(const Message& message) noexcept {
    return levels_.make_recent(message.priority);
  }

  ACTIVO_DETAIL_INLINE void append(Message& message, Object& object) noexcept {
    count(object, 1);
    message.move_to(Stage::ready);
    levels_.recent_list().push_back(message);
    if (!front_ || message.priority > front_->priority) front_ = &message;
  }

  ACTIVO_DETAIL_INLINE void push(Message& message) noexcept {
    count(*message.object, 1);
    message.move_to(Stage::ready);
    order_ ? void(front_ = order_->push(message)) : link_in_levels(message);
  }

  // Takes out a message that is ready or aside.
  void erase(Message& message) noexcept {
    Object& object = *message.object;
    message.stage() == Stage::aside ? object.aside.erase(message, by_order()) : unlink(message);
    message.move_to(Stage::taken);
    count(object, -1);
    // The message may have been the object's only one in this queue.
    if (object.can_start()) bring_back_first(object);
  }

  // The first message, whether its object can start or not. Null if there is none.
  Message* front() const noexcept { return front_; }

  // The first message whose object can start, or null.
  ACTIVO_DETAIL_INLINE Message* first() noexcept {
    return !front_ || front_->object->can_start() ? front_ : first_slowly();
  }

  // Like first(), but quick to return null if all that waits is for the object that is running.
  Message* first_spare() noexcept { return spare_load() > 0 ? first() : nullptr; }

  // Begins the turn of the message that first() has returned. The turn counts for the load.
  ACTIVO_DETAIL_INLINE void start(Message& message, Object& object) noexcept {
    ACTIVO_DETAIL_ASSERT(&message == front_ && object.can_start());
    if (!levels_.has_only_lists()) {
      order_ ? void(front_ = order_->erase(message)) : unlink_slowly(message);
    } else {
      const bool has_next = message.next != message.previous;  // Else both are the list's end.
      message.unlink();
      front_ = has_next ? &message.next->node() : levels_.first();
    }
    message.move_to(Stage::taken);
    --object.free_turns;
    latest_ = &object;
  }

  // The caller must then call bring_back_first() if the object `has_aside`.
  ACTIVO_DETAIL_INLINE void finish(Object& object) noexcept {
    ACTIVO_DETAIL_ASSERT(object.is_running());
    ++object.free_turns;
    count(object, -1);
    latest_ = nullptr;
  }

  ACTIVO_DETAIL_NOINLINE void bring_back_first(Object& object) noexcept {
    if (Message* const first = object.aside.first(by_order())) {
      object.aside.erase(*first, by_order());
      first->move_to(Stage::ready);
      link(*first);
    }
    object.set(Object::has_aside, !object.aside.empty());
  }

  ACTIVO_DETAIL_RARE void bring_back_all(Object& object) noexcept {
    Ring<Message> all;
    object.aside.take_all(all);
    link_all(all);
  }

  // The functions below rearrange the queue. A message that they take out is still `ready` and
  // still counts for the load, until it is linked again or set aside.

  Message& take_front() noexcept {
    Message& message = *front_;
    unlink_slowly(message);
    return message;
  }

  void take_all(Ring<Message>& all) noexcept {
    while (front_) all.push_back(take_front());
  }

  void link(Message& message) noexcept {
    order_ ? void(front_ = order_->push(message)) : link_in_levels(message);
  }

  // Calls `see` with the objects that have messages here, until those for which it has returned
  // true make up the load. So one object's backlog takes no time.
  template <class See>
  void show_objects(See see) noexcept {
    std::size_t seen = latest_ && see(*latest_) ? latest_->load() : 0;
    Ring<Message> taken;
    while (front_ && seen < load_) {
      Object& object = *front_->object;
      if (see(object)) seen += object.load();
      taken.push_front(take_front());
    }
    while (Message* const message = taken.pop()) link(*message);
  }

  // The object must be running, or have an earlier message that is ready.
  void set_aside(Message& message) noexcept {
    Object& object = *message.object;
    message.move_to(Stage::aside);
    object.aside.push(message, by_order());
    object.set(Object::has_aside, true);
  }

  // Like start(), for a message that take_front() has returned.
  void start_out_of_order(Message& message) noexcept {
    Object& object = *message.object;
    message.move_to(Stage::taken);
    --object.free_turns;
    latest_ = &object;
  }

  // Moves the object's share of the load to `other`, to which its messages are about to go.
  void pass_load(const Object& object, ReadyQueue& other) noexcept {
    load_ -= object.load();
    other.load_ += object.load();
  }

  // Links messages that have been ready or aside in `from`. Both queues have an order.
  ACTIVO_DETAIL_RARE void take_over(Ring<Message>& all, ReadyQueue& from) noexcept {
    for (Message* at = all.first(); at; at = all.after(*at)) from.order_->on_move(*at, *order_);
    link_all(all);
  }

  // Swaps the order for `next`, and sorts the queue again. The caller must first have called
  // bring_back_all() for the objects that are running, since those may have no message here.
  ACTIVO_DETAIL_RARE void swap_order(std::unique_ptr<Order>& next) noexcept {
    Ring<Message> all;
    while (front_) {
      Message& message = take_front();
      message.object->aside.take_all(all);
      all.push_back(message);
    }
    // Only some messages carry their ranks, so none may keep one for the same strategy's next use.
    for (Message* at = all.first(); at && order_; at = all.after(*at)) order_->on_leave(*at, false);
    order_.swap(next);
    levels_.set_in_use(!order_);
    link_all(all);
  }

 private:
  ByOrder by_order() const noexcept { return {order()}; }

  ACTIVO_DETAIL_INLINE void count(Object& object, int step) noexcept {
    object.set_load(object.load() + static_cast<std::uint32_t>(step));
    load_ += static_cast<std::size_t>(step);
  }

  ACTIVO_DETAIL_INLINE void unlink(Message& message) noexcept {
    if (order_) {
      front_ = order_->erase(message);
    } else {
      levels_.erase(message);
      if (&message == front_) front_ = levels_.first();
    }
  }

  ACTIVO_DETAIL_NOINLINE void link_in_levels(Message& message) noexcept {
    if (!front_ || ByPriorityAndAge{}(message, *front_)) front_ = &message;
    levels_.push(message);
  }

  ACTIVO_DETAIL_NOINLINE void unlink_slowly(Message& message) noexcept { unlink(message); }

  // Links messages that are ready or aside, in the order of sending.
  ACTIVO_DETAIL_RARE void link_all(Ring<Message>& all) noexcept {
    const auto by_age = [](const Message& a, const Message& b) { return a.sequence < b.sequence; };
    Sorted<Message> sorted;
    while (Message* const message = all.pop()) sorted.push(*message, by_age);
    while (Message* const message = sorted.first(by_age)) {
      sorted.erase(*message, by_age);
      if (message->stage() == Stage::aside) message->move_to(Stage::ready);
      link(*message);
    }
  }

  ACTIVO_DETAIL_NOINLINE Message* first_slowly() noexcept {
    while (front_ && !front_->object->can_start()) set_aside(take_front());
    return front_;
  }

  Message* front_ = nullptr;
  std::size_t load_ = 0;
  Object* latest_ = nullptr;
  std::unique_ptr<Order> order_;
  Levels levels_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
