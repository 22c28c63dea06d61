// Lets a worker learn from one load that no message of a higher priority waits in any inbox or
// queue.
//
// The floor is a priority that no waiting message exceeds. A thread that leaves a higher priority
// waiting raises the floor. A worker whose next message is below the floor lowers the floor, looks
// at every queue, and then confirms the new value. An unconfirmed floor allows no message to start
// without such a look. While all messages have one priority, threads only read this word, so it
// stays in every core's cache. Only the default strategy uses the floor.
//
// The word is seq_cst, and pairs with the inboxes. A sender pushes and then reads the floor, while
// a worker lowers the floor and then reads the inboxes. So at least one of the two sees the other.
#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "activo/detail/base/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class PriorityFloor {
 public:
  // From the highest bit down: the flag `unconfirmed`, 32 bits for the floor, and a count of
  // changes, by which confirm() notices any change since lower_to().
  using Word = std::uint64_t;

  // Whether a message of this priority may start without a look at the other queues.
  ACTIVO_DETAIL_INLINE bool allows(Priority priority) const noexcept {
    return word_.load() >> count_bits <= of(priority) &&
           (timer_priority_.load(std::memory_order_relaxed) <= priority || !is_timer_due());
  }

  // Whether allows() is true without a reading of the clock, and is_below() is false.
  ACTIVO_DETAIL_INLINE bool is_at(Priority priority) const noexcept {
    return word_.load() >> count_bits == of(priority) &&
           timer_priority_.load(std::memory_order_relaxed) <= priority;
  }

  ACTIVO_DETAIL_INLINE bool is_below(Priority priority) const noexcept {
    return floor_in(word_.load()) < of(priority);
  }

  void raise_to(Priority priority) noexcept {
    if (is_below(priority)) raise(of(priority));
  }

  // Lowers the floor and marks it as unconfirmed. Returns the value to pass to confirm().
  Word lower_to(Priority priority) noexcept {
    Word seen = word_.load();
    Word lowered = 0;
    do {
      lowered = unconfirmed | changed(seen, of(priority));
    } while (!word_.compare_exchange_weak(seen, lowered));
    return lowered;
  }

  // `highest` is the highest priority that was found, or else the one given to lower_to(). If the
  // word has changed meanwhile, it stays unconfirmed, and the next worker to read it looks again.
  void confirm(Word lowered, Priority highest) noexcept {
    word_.compare_exchange_strong(lowered, changed(lowered, of(highest)));
  }

  // A timer comes due without any thread raising the floor. So this class also keeps the earliest
  // time and the highest priority of the busy workers' timers, and a worker whose next message is
  // below that priority reads the clock. Relaxed: a timer that is missed here is only late, until
  // the Balancer next looks at its queue.

  ACTIVO_DETAIL_NOINLINE void note_timer(Clock::time_point time, Priority priority) noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    for (auto seen = timer_.load(relaxed);
         time < seen && !timer_.compare_exchange_weak(seen, time, relaxed);) {
    }
    for (auto seen = timer_priority_.load(relaxed);
         priority > seen && !timer_priority_.compare_exchange_weak(seen, priority, relaxed);) {
    }
  }

  ACTIVO_DETAIL_NOINLINE bool is_timer_due() const noexcept {
    const Clock::time_point time = timer_.load(std::memory_order_relaxed);
    return time != never && time <= clock_now();
  }

  // The caller must then note each queue's timers again.
  void forget_timers() noexcept {
    timer_.store(never, std::memory_order_relaxed);
    timer_priority_.store(lowest, std::memory_order_relaxed);
  }

 private:
  static constexpr Priority lowest{(std::numeric_limits<std::int32_t>::min)()};
  static constexpr unsigned count_bits = 31;
  static constexpr Word unconfirmed = Word{1} << 63U;

  static constexpr Word of(Priority priority) noexcept {
    return static_cast<Word>(static_cast<std::int64_t>(priority) -
                             static_cast<std::int64_t>(lowest));
  }
  static Word floor_in(Word word) noexcept { return (word & ~unconfirmed) >> count_bits; }
  static Word changed(Word word, Word floor) noexcept {
    return floor << count_bits | ((word + 1) & ((Word{1} << count_bits) - 1));
  }

  ACTIVO_DETAIL_NOINLINE void raise(Word floor) noexcept {
    Word seen = word_.load();
    while (floor_in(seen) < floor &&
           !word_.compare_exchange_weak(seen, (seen & unconfirmed) | changed(seen, floor))) {
    }
  }

  alignas(2 * cache_line) Atomic<Word> word_{of(Priority::normal) << count_bits};
  Atomic<Priority> timer_priority_{lowest};
  Atomic<Clock::time_point> timer_{never};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
