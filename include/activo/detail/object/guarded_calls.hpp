// The messages of one object whose guard said no. The caller holds the lock of the object's home
// queue.
//
// A guard is asked only when its message's turn comes, so the answer is always fresh. Messages with
// a shared guard (see GuardKey) wait in one group. When the object may have changed, only the first
// message of a group goes back to the ready queue, and each message that leaves sends the next. So
// releasing one of N messages does not cost N questions. Messages with any other guard all go back
// whenever the object may have changed.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "activo/detail/message/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class GuardedCalls {
 public:
  struct Group {
    GuardKey key;
    Group* next = nullptr;
    PairingHeap<MessageGuard> waiting{};
    bool closed = false;  // The guard said no, and the object has not changed since.
  };

  GuardedCalls() = default;
  GuardedCalls(const GuardedCalls&) = delete;
  GuardedCalls& operator=(const GuardedCalls&) = delete;
  ~GuardedCalls() {
    while (groups_) delete std::exchange(groups_, groups_->next);
  }

  std::size_t size() const noexcept { return size_; }

  // Returns null if memory is short. The message is then held as if its guard were not shared.
  ACTIVO_DETAIL_NOINLINE Group* group_for(const GuardKey& key) noexcept {
    Group** link = &groups_;
    while (*link && !((*link)->key == key)) link = &(*link)->next;
    if (!*link) *link = new (std::nothrow) Group{key};
    return *link;
  }

  ACTIVO_DETAIL_NOINLINE void hold(Message& message, Group* group, const Order& order) noexcept {
    MessageGuard& guard = *message.options()->guard;
    guard.message = &message;
    message.options()->where = MessageOptions::Where::waiting;
    guard.held_in = group ? &group->waiting : &unshared_;
    guard.held_in->push(guard, ByMessage{order});
    if (group) group->closed = true;
    ++size_;
  }

  // The functions below return the messages that are to go back to the ready queue.

  // Takes out one message, which must be held here.
  ACTIVO_DETAIL_NOINLINE Message& take(MessageGuard& guard, const Order& order) noexcept {
    std::exchange(guard.held_in, nullptr)->erase(guard, ByMessage{order});
    --size_;
    return *guard.message;
  }

  // Call this when a message of the group has left for good. Returns the next message to ask the
  // guard, or null if the group is closed or empty.
  Message* take_next(Group& group, const Order& order) noexcept {
    return group.closed || !group.waiting.top() ? nullptr : &take(*group.waiting.top(), order);
  }

  // Call this when the object may have changed.
  ACTIVO_DETAIL_NOINLINE Chain<Message> reopen(const Order& order) noexcept {
    Chain<Message> released;
    for (Group* group = groups_; group; group = group->next) {
      if (!std::exchange(group->closed, false)) continue;
      if (Message* const first = take_next(*group, order)) released.push(*first);
    }
    empty_into(released, unshared_);
    return released;
  }

  // This compares no messages, so it is safe to call after the order has changed.
  ACTIVO_DETAIL_RARE Chain<Message> take_all() noexcept {
    Chain<Message> released;
    for (Group* group = groups_; group; group = group->next) {
      group->closed = false;
      empty_into(released, group->waiting);
    }
    empty_into(released, unshared_);
    return released;
  }

  bool has_groups() const noexcept { return groups_ != nullptr; }

 private:
  struct ByMessage {
    const Order& order;
    bool operator()(const MessageGuard& a, const MessageGuard& b) const noexcept {
      return order(*a.message, *b.message);
    }
  };

  ACTIVO_DETAIL_NOINLINE void empty_into(Chain<Message>& released,
                                         PairingHeap<MessageGuard>& heap) noexcept {
    heap.take_all([&](MessageGuard& guard) {
      guard.held_in = nullptr;
      released.push(*guard.message);
      --size_;
    });
  }

  Group* groups_ = nullptr;  // The search is linear, because a program has few distinct guards.
  PairingHeap<MessageGuard> unshared_;
  std::size_t size_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
