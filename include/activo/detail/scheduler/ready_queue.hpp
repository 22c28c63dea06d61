// The messages of one work queue that are due, in the strategy's order. For the holder of that
// queue's lock.
//
// It is a queue of messages and not of objects, so the usual push and pop are those of a list. A
// message that comes first while its object is running is set aside with that object. Each time a
// turn ends, the first of the object's set-aside messages comes back. So an object that can start
// always has its first message here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "activo/detail/object/object.hpp"

namespace activo::detail {

class ReadyQueue {
 public:
  const Order& order() const noexcept { return order_; }

  // Messages that are here, set aside or running.
  std::size_t load() const noexcept { return load_; }

  // The same, less those of the object that started last, if they have to wait for its turn to end.
  std::size_t spare_load() const noexcept {
    return latest_ && !latest_->can_start() ? load_ - latest_->load() : load_;
  }

  ACTIVO_DETAIL_INLINE void push(Message& message, Object& object) noexcept {
    count(object, 1);
    messages_.push(message, order_);
  }

  // Whether a new message of this priority would simply go last.
  ACTIVO_DETAIL_INLINE bool goes_last(Priority priority) const noexcept {
    return messages_.empty() ||
           (messages_.back() && messages_.back()->priority >= priority && order_.is_default());
  }

  // The same as push(), for a new message that goes_last().
  ACTIVO_DETAIL_INLINE void append(Message& message, Object& object) noexcept {
    count(object, 1);
    messages_.append(message);
  }

  // The same as push(), for callers that need not be quick. `message` may be null.
  ACTIVO_DETAIL_NOINLINE void push_if_any(Message* message) noexcept {
    if (message) push(*message, object_of(*message));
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
    return object_of(front).can_start() ? &front : first_past_running();
  }

  // Takes out what first() has returned. It counts for the load until its turn has finished.
  ACTIVO_DETAIL_INLINE Message& take_first() noexcept { return messages_.pop(order_); }

  void start(Object& object) noexcept {
    ++object.running;
    latest_ = &object;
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
    messages_.push(message, order_);
  }
  void forget(Message& message) noexcept { count(object_of(message), -1); }

  // The object must be running, or have an earlier message that is not set aside.
  ACTIVO_DETAIL_NOINLINE void set_aside(Message& message) noexcept {
    Object& object = object_of(message);
    if (object.set_aside.empty()) object.sorted_by = order_version_;
    object.set_aside.push(message, order_);
  }

  ACTIVO_DETAIL_RARE void bring_back_all(Object& object) noexcept {
    for (Chain<Message> all = object.set_aside.take_all(); Message* const message = all.pop();) {
      put_back(*message);
    }
  }

  // The object's messages are about to go to `other`.
  void pass_load(const Object& object, ReadyQueue& other) noexcept {
    load_ -= object.load();
    other.load_ += object.load();
  }

  // What a running object has set aside is sorted again when its turn ends.
  ACTIVO_DETAIL_RARE void set_order(const Order& order) noexcept {
    order_ = order;
    ++order_version_;
    for (Chain<Message> all = take_all(); Message* const message = all.pop();) {
      bring_back_all(object_of(*message));
      put_back(*message);
    }
  }

 private:
  ACTIVO_DETAIL_INLINE void count(Object& object, int step) noexcept {
    object.set_load(object.load() + static_cast<std::uint32_t>(step));
    load_ += static_cast<std::size_t>(step);
  }

  ACTIVO_DETAIL_NOINLINE Message* first_past_running() noexcept {
    while (!messages_.empty() && !object_of(messages_.front()).can_start()) set_aside(take_first());
    return messages_.empty() ? nullptr : &messages_.front();
  }

  ACTIVO_DETAIL_NOINLINE void bring_back_first(Object& object) noexcept {
    if (object.sorted_by != order_version_) return bring_back_all(object);
    put_back(object.set_aside.pop(order_));
  }

  OrderedQueue<Message> messages_;
  Order order_;
  std::size_t load_ = 0;
  Object* latest_ = nullptr;         // The object that started last, until any turn ends.
  std::uint16_t order_version_ = 0;  // How often the order has changed.
};

}  // namespace activo::detail
