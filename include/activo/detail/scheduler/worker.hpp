// One worker thread: how others wake it, and what it keeps for itself.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "activo/detail/scheduler/depth_first.hpp"

namespace activo::detail {

// Where a worker with an empty queue waits. `state_` is seq_cst, with the inbox: see there.
class WakeSignal {
 public:
  // Any thread.

  bool is_busy() const noexcept { return state_.load() == State::busy; }
  bool is_asleep() const noexcept { return state_.load() == State::asleep; }
  bool is_waiting() const noexcept { return state_.load() >= State::spinning; }

  // Ends the worker's wait. Returns false if it was busy, so that it may not look for a long time.
  ACTIVO_DETAIL_NOINLINE bool wake() noexcept {
    State seen = state_.load();
    while (seen >= State::spinning && !state_.compare_exchange_weak(seen, State::woken)) {
    }
    if (seen == State::asleep) {
      { const std::lock_guard in_turn{mutex_}; }  // The worker is inside its wait by now, or gone.
      woken_.notify_one();
    }
    return seen != State::busy;
  }

  // The same after a push to the worker's inbox, which a worker that spins will see by itself.
  bool wake_for_mail() noexcept { return state_.load() == State::spinning || wake(); }

  // The rest is for the worker. It calls start() under its queue's lock, so that whoever changes
  // the queue later sees that it waits. Then it may spin or sleep, and then it calls end().

  void start() noexcept { state_.store(State::spinning); }
  void end() noexcept { state_.store(State::busy); }

  // These two return whether the worker has been woken or has mail.

  bool spin(const Inbox& inbox, Clock::duration span) const noexcept {
    return spin_until([&] { return inbox.has_mail() || !is_waiting(); }, span);
  }

  bool sleep(const Inbox& inbox, Clock::time_point limit) noexcept {
    std::unique_lock lock{mutex_};
    State spinning = State::spinning;
    if (!state_.compare_exchange_strong(spinning, State::asleep) || inbox.has_mail()) return true;
    if (limit == never) {
      woken_.wait(lock);
    } else {
      woken_.wait_until(lock, limit);
    }
    return !is_waiting();
  }

 private:
  // A worker that is `woken` is on its way to its queue, so no other needs to see to that.
  enum class State { busy, woken, spinning, asleep };

  Atomic<State> state_{State::busy};
  Mutex mutex_;
  Condition woken_;
};

// What a worker has done since the Balancer last weighed that up.
struct Tally {
  Clock::time_point since{};
  Clock::duration rested{};  // The time in which it had no work.
  unsigned turns = 0;
  unsigned crossings = 0;  // Sends and turns that used another worker's queue.
};

struct Worker {
  static constexpr std::chrono::microseconds first_pause{2};

  alignas(2 * cache_line) WakeSignal signal;
  // When it will wake for its own queue's timers. It is written under that queue's lock, and
  // relaxed: without the lock it is only advice.
  Atomic<Clock::time_point> alarm{never};

  // Whether it serves a queue other than its own. Relaxed: the watcher will look again.
  Atomic<bool> is_visiting{false};

  // Whether another worker has taken work from behind its present call. It then adopts nothing, so
  // what it sends runs beside that call. Relaxed: it is only advice.
  Atomic<bool> in_long_call{false};

  bool is_in_long_call() const noexcept { return in_long_call.load(std::memory_order_relaxed); }
  void set_in_long_call(bool value) noexcept {
    if (value != is_in_long_call()) in_long_call.store(value, std::memory_order_relaxed);
  }

  // Under the lock of Parking.
  Worker* next = nullptr;
  Worker* previous = nullptr;

  // The rest is for the worker's own thread.
  alignas(2 * cache_line) std::size_t index = 0;

  // While it has no work.
  Clock::duration pause = first_pause;  // How long it waits next. This doubles each time.
  bool is_watcher = false;
  bool saw_traffic = false;   // In its last look at the other queues.
  bool spinning_pays = true;  // Its last sleep was so short that a spin might have saved it.

  // While it has work.
  DepthFirst depth_first;
  unsigned turns_between_checks = 1;
  unsigned turns_until_check = 1;
  Clock::time_point checked_at{};
  Tally tally;
  unsigned adoptions_left = ~0U;  // Until the next rebalancing.
  std::size_t partner = 0;        // The other queue that it has sent to last.

  // While it visits another queue.
  std::uint64_t counted_steps = 0;  // That queue's turns and sends at the start of the tally.
  Clock::duration slow_for{};       // For how long in a row its calls there have been long ones.
  Clock::time_point stays_until{};  // It does not go back to its own work before this.
  bool owner_was_quick = false;     // That queue's own worker was quick when the visit began.
};

}  // namespace activo::detail
