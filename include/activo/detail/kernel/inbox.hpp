// Where other threads leave messages for a work queue without taking its lock.
//
// The inbox is one word: null, closed, or the newest message of a list. A sender pushes with one
// compare-and-swap, and the holder of the queue's lock takes the whole list.
//
// Operations on the word are seq_cst, because they take part in store-then-load handshakes. A
// sender pushes and then reads WakeSignal's state, while the worker sets that state to `asleep` and
// then reads the inbox. So at least one of the two sees the other's write. The inbox pairs in the
// same way with PriorityFloor's word, Parking's `wants_lookout_`, WorkQueue::mail_priority and
// Driver::closings_. The exchange in take_all() also acquires the messages that push() has
// released.
#pragma once

#include <atomic>
#include <utility>

#include "activo/detail/seams/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Inbox {
 public:
  enum class Pushed { first, behind_others, refused };

  // Any thread may call this. The message may have run and been freed by the time this returns.
  Pushed push(Message& message) noexcept {
    // Relaxed: the compare-and-swap checks the value. A stale `closed` can reach only a sender that
    // is racing with the shutdown, which may be refused anyway.
    Message* newest = newest_.load(std::memory_order_relaxed);
    do {
      if (newest == closed()) return Pushed::refused;
      message.next = newest;
    } while (!newest_.compare_exchange_weak(newest, &message));
    return newest ? Pushed::behind_others : Pushed::first;
  }

  // Any thread may call this. It also returns true once the inbox is closed.
  bool has_mail() const noexcept { return newest_.load() != nullptr; }

  // The rest is for the holder of the queue's lock.

  // Empties the inbox. Returns the oldest message, from which `next` leads to the newer ones.
  Message* take_all() noexcept {
    Message* oldest = nullptr;
    for (Message* newest = is_closed_ ? nullptr : newest_.exchange(nullptr); newest;) {
      Message* const message = std::exchange(newest, static_cast<Message*>(newest->next));
      message->next = std::exchange(oldest, message);
    }
    return oldest;
  }

  // Makes push() refuse all messages. Returns false, and does nothing, if the inbox is not empty.
  bool close() noexcept {
    Message* empty = nullptr;
    return is_closed_ = newest_.compare_exchange_strong(empty, closed());
  }

  void reopen() noexcept {
    if (std::exchange(is_closed_, false)) newest_.store(nullptr);
  }

 private:
  // An address that no message has. It is only compared.
  Message* closed() noexcept { return reinterpret_cast<Message*>(this); }

  Atomic<Message*> newest_{nullptr};
  bool is_closed_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
