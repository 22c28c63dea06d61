// Where other threads leave messages for a work queue without taking its lock.
//
// The inbox is one word: null, closed, or the newest message of a list. A sender pushes with one
// compare-and-swap, and the holder of the queue's lock takes the whole list.
//
// The word is seq_cst, for store-then-load handshakes. A sender pushes and then reads whether the
// worker sleeps, while the worker says that it sleeps and then reads the inbox, so one of the two
// sees the other. The same holds with PriorityFloor and with Parking.
#pragma once

#include <atomic>
#include <utility>

#include "activo/detail/message/message.hpp"

namespace activo::detail {

class Inbox {
 public:
  enum class Pushed { first, behind_others, refused };

  // Any thread. The message may have run and be gone by the time this returns.
  Pushed push(Message& message) noexcept {
    Message* newest = newest_.load(std::memory_order_relaxed);
    do {
      if (newest == closed()) return Pushed::refused;
      message.next = newest;
    } while (!newest_.compare_exchange_weak(newest, &message));
    return newest ? Pushed::behind_others : Pushed::first;
  }

  // Any thread. It is also true once the inbox is closed.
  bool has_mail() const noexcept { return newest_.load() != nullptr; }

  // The rest is for the holder of the queue's lock.

  // Oldest first, through `next`.
  Message* take_all() noexcept {
    Message* oldest = nullptr;
    for (Message* newest = is_closed_ ? nullptr : newest_.exchange(nullptr); newest;) {
      Message* const message = std::exchange(newest, newest->next);
      message->next = std::exchange(oldest, message);
    }
    return oldest;
  }

  // It succeeds only if the inbox is empty.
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

}  // namespace activo::detail
