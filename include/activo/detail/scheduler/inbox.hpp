// Where all senders meet a scheduler. Lock-free.
//
// The inbox is one word: null, closed, or the newest message of a list. A sender pushes with one
// compare-and-swap, and a worker takes the whole list. The order of the pushes is the order of
// sending, so the sequence numbers need no counter that senders share.
//
// A worker with a backlog must not read that word before each message, as it would drag the cache
// line away from the senders. It watches a second word instead, which holds a floor: a sender
// changes that word only if its priority is above the floor. While the word is the same, no new
// message can come before one whose priority is at or above the floor.
//
// All that counts is seq_cst, for two store-then-load handshakes. A sender pushes and then reads
// the floor, while a worker lowers the floor and then reads the list; and the same with the flag
// in Parking. Either way, one of the two sees the other.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "activo/detail/base/platform.hpp"
#include "activo/detail/message/message.hpp"

namespace activo::detail {

class Inbox {
 public:
  enum class Pushed { first, behind_others, refused };

  // The watched word: the floor, above a count that makes each change visible.
  using Watch = std::uint64_t;
  using Level = std::uint64_t;
  static constexpr Level below_all = 0;
  static constexpr Level above_all = (Level{1} << 33U) - 1;

  static constexpr Level level_of(Priority priority) noexcept {
    constexpr std::int64_t lowest = (std::numeric_limits<int>::min)();
    return static_cast<Level>(static_cast<std::int64_t>(priority) - lowest + 1);
  }

  // Any thread. The message may have run and be gone by the time this returns.
  Pushed push(Message& message) noexcept {
    Message* newest = newest_.load(std::memory_order_relaxed);
    do {
      if (newest == closed()) return Pushed::refused;
      message.next = newest;
    } while (!newest_.compare_exchange_weak(newest, &message));
    return newest ? Pushed::behind_others : Pushed::first;
  }

  // Any thread: sends back to the lock each worker whose floor is below `level`.
  void alert(Level level = above_all) noexcept {
    Watch seen = watch_.load();
    while (level > floor_of(seen) &&
           !watch_.compare_exchange_weak(seen, changed(seen, above_all))) {
    }
  }

  Watch watch() const noexcept { return watch_.load(); }
  bool has_mail() const noexcept { return newest_.load() != nullptr; }

  // The rest is for the holder of the scheduler's lock, while the inbox is open.

  // Oldest first, through `next`.
  Message* take_all() noexcept {
    Message* oldest = nullptr;
    for (Message* newest = has_mail() ? newest_.exchange(nullptr) : nullptr; newest;) {
      Message* const message = std::exchange(newest, newest->next);
      message->next = std::exchange(oldest, message);
    }
    return oldest;
  }

  // `seen` was read before the last take_all(). Returns true if every message above `floor` that
  // was not taken then will change the word from what `seen` now is.
  bool watch_above(Level floor, Watch& seen) noexcept {
    if (floor_of(seen) <= floor) return true;
    const Watch lowered = changed(seen, floor);
    if (!watch_.compare_exchange_strong(seen, lowered)) return false;
    seen = lowered;
    return !has_mail();
  }

  // Succeeds only if it is empty.
  bool close() noexcept {
    Message* empty = nullptr;
    return newest_.compare_exchange_strong(empty, closed());
  }

 private:
  static constexpr unsigned count_bits = 31;

  static Level floor_of(Watch watch) noexcept { return watch >> count_bits; }
  static Watch changed(Watch watch, Level floor) noexcept {
    return floor << count_bits | ((watch + 1) & ((Watch{1} << count_bits) - 1));
  }

  // An address that no message has. It is only compared.
  Message* closed() noexcept { return reinterpret_cast<Message*>(this); }

  // Two lines each, since processors fetch lines in pairs.
  alignas(2 * cache_line) Atomic<Message*> newest_{nullptr};
  alignas(2 * cache_line) Atomic<Watch> watch_{above_all << count_bits};
};

}  // namespace activo::detail
