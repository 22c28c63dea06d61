// The messages of one object whose guard said no. For the holder of the object's home queue's lock.
//
// A guard is asked only when its message's turn comes, so the answer is always fresh. Messages with
// a shared guard wait in one group. While a group may be open, only its first message goes back to
// the ready queue, and each that leaves sends the next, so releasing one of N does not cost N.
// Messages with any other guard all go back whenever the object may have changed.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "activo/detail/message/message.hpp"

namespace activo::detail {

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

  // Null if memory is short. The message is then held as if its guard were not shared.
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

  // The message must be held.
  ACTIVO_DETAIL_NOINLINE Message& take(MessageGuard& guard, const Order& order) noexcept {
    std::exchange(guard.held_in, nullptr)->erase(guard, ByMessage{order});
    --size_;
    return *guard.message;
  }

  // A message of the group has left for good, so the next may try. Null if none should.
  Message* take_next(Group& group, const Order& order) noexcept {
    return group.closed || !group.waiting.top() ? nullptr : &take(*group.waiting.top(), order);
  }

  // The object may have changed.
  ACTIVO_DETAIL_NOINLINE Chain<Message> reopen(const Order& order) noexcept {
    Chain<Message> released;
    for (Group* group = groups_; group; group = group->next) {
      if (!std::exchange(group->closed, false)) continue;
      if (Message* const first = take_next(*group, order)) released.push(*first);
    }
    empty_into(released, unshared_);
    return released;
  }

  // It compares no messages, so the order may have changed.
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

  Group* groups_ = nullptr;  // As many as the program has guards.
  PairingHeap<MessageGuard> unshared_;
  std::size_t size_ = 0;
};

}  // namespace activo::detail
