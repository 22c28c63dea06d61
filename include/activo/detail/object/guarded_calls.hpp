// The messages of one object whose guard said no. For whoever owns the object's queue.
//
// A guard is asked only when its message comes to the front of the queue, so the answer is always
// fresh. Messages with a shared guard wait in one group. While a group may be open, its first
// message is in the queue as a scout, so releasing one of N costs O(1). Other guarded messages all
// go back into the queue whenever the object may have changed.
#pragma once

#include <cstddef>
#include <forward_list>

#include "activo/detail/message/message.hpp"
#include "activo/detail/message/ordered_queue.hpp"

namespace activo::detail {

using Queue = OrderedQueue<Message>;

class Held {
 public:
  struct Group {
    explicit Group(const GuardKey& guard) noexcept : key(guard) {}
    GuardKey key;
    Queue waiting;
    bool closed = false;  // The guard said no, and the object has not changed since.
  };

  std::size_t size() const noexcept { return size_; }

  // Null if the guard is not shared, or memory is short. Such a message is held on its own.
  Group* group_for(const GuardKey& key) noexcept {
    if (!key.shared) return nullptr;
    for (Group& group : groups_) {
      if (group.key == key) return &group;
    }
    try {
      return &groups_.emplace_front(key);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  void hold(Message& message, Group* group, const Order& order) noexcept {
    ++size_;
    if (group) {
      group->closed = true;
      group->waiting.push(message, order);
    } else {
      single_.push(message);
    }
  }

  // A message of the group has left for good, and may have been the scout.
  void replace_scout(Group& group, Queue& queue, const Order& order) noexcept {
    if (group.closed || group.waiting.empty()) return;
    --size_;
    queue.push(group.waiting.pop(order), order);
  }

  // The object may have changed.
  void reopen(Queue& queue, const Order& order) noexcept {
    for (Group& group : groups_) {
      if (std::exchange(group.closed, false)) replace_scout(group, queue, order);
    }
    for (; Message* const message = single_.pop(); --size_) queue.push(*message, order);
  }

  // Sends every message back to the queue, whatever order they were held in.
  ACTIVO_DETAIL_RARE void release_all(Queue& queue, const Order& order) noexcept {
    for (Group& group : groups_) {
      queue.push_all(group.waiting.take_all(), order);
      group.closed = false;
    }
    queue.push_all(std::exchange(single_, {}), order);
    size_ = 0;
  }

 private:
  std::forward_list<Group> groups_;  // As many as the program has guards.
  Chain<Message> single_;
  std::size_t size_ = 0;
};

}  // namespace activo::detail
