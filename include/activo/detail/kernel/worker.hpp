// The state of one worker thread: the signal by which others wake it, and its private counters.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "activo/detail/kernel/depth_first.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// What a worker with an empty queue waits on. `state_` is seq_cst, and pairs with the inbox and
// with Parking's `wants_lookout_`. inbox.hpp and parking.hpp describe those handshakes.
class WakeSignal {
 public:
  // Any thread may call the functions from here to wake_for_mail().

  bool is_busy() const noexcept { return state_.load() == State::busy; }
  bool is_asleep() const noexcept { return state_.load() == State::asleep; }

  // Ends the worker's wait. Returns false if the worker was busy, in which case it may not look at
  // its queue for a long time.
  ACTIVO_DETAIL_NOINLINE bool wake() noexcept {
    State seen = state_.load();
    while (seen >= State::spinning && !state_.compare_exchange_weak(seen, State::woken)) {
    }
    if (seen == State::asleep) {
      // After this, the worker is inside its wait or has left it.
      { const std::lock_guard in_turn{mutex_}; }
      woken_.notify_one();
    }
    return seen != State::busy;
  }

  // Like wake(), for use after a push to the worker's inbox. A spinning worker is left alone,
  // because it polls the inbox.
  bool wake_for_mail() noexcept { return state_.load() == State::spinning || wake(); }

  // Only the worker calls the functions below. It calls start() under its queue's lock, so that any
  // thread which changes the queue later sees that the worker waits. It may then spin or sleep, and
  // finally calls end().

  void start() noexcept { state_.store(State::spinning); }
  void end() noexcept { state_.store(State::busy); }

  // spin() and sleep() return whether the worker has been woken or has mail.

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
  bool is_waiting() const noexcept { return state_.load() >= State::spinning; }

  // A worker that is `woken` is on its way to its queue, so no other worker needs to be called.
  enum class State { busy, woken, spinning, asleep };

  Atomic<State> state_{State::busy};
  Mutex mutex_;
  Condition woken_;
};

// What a worker has done since Balancer::rebalance() last ran for it.
struct Tally {
  Clock::time_point since{};
  Clock::duration rested{};  // The time in which it had no work.
  unsigned turns = 0;
  unsigned crossings = 0;  // Sends and turns that used another worker's queue.
};

struct Worker {
  static constexpr std::chrono::microseconds first_pause{2};

  alignas(2 * cache_line) WakeSignal signal;
  // When the worker will wake for its own queue's timers. Relaxed: it is written under that queue's
  // lock. Balancer::look_around() reads it without the lock, after it has seen the store of
  // WakeSignal::start(), which follows the write.
  Atomic<Clock::time_point> alarm{never};

  // Whether the worker is serving a queue other than its own. Relaxed: a lookout that reads a stale
  // value looks again after its next pause.
  Atomic<bool> is_visiting{false};

  // Whether another worker has taken work that waited behind this worker's current call. This
  // worker then adopts no objects, so the messages that it sends can run beside that call. Relaxed:
  // the flag affects only speed.
  Atomic<bool> in_long_call{false};

  bool is_in_long_call() const noexcept { return in_long_call.load(std::memory_order_relaxed); }
  void set_in_long_call(bool value) noexcept {
    if (value != is_in_long_call()) in_long_call.store(value, std::memory_order_relaxed);
  }

  // Links in the list of sleepers, under Parking's lock.
  Worker* next = nullptr;
  Worker* previous = nullptr;

  // The rest is for the worker's own thread.
  alignas(2 * cache_line) std::size_t index = 0;
  std::size_t looked_last = 0;  // The queue at which its last search for work stopped.
  // Whose turn it is taking, if the scheduler has several workers. Other threads read this too.
  // Relaxed: it changes to or from an object only under the lock of that object's home.
  Atomic<Object*> object{nullptr};

  // Used while the worker has no work.
  Clock::duration pause = first_pause;  // How long it waits next. This doubles each time.
  bool is_lookout = false;
  bool saw_traffic = false;    // In its last look at the other queues.
  bool was_woken = false;      // Its last pause did not run out.
  unsigned spin_penalty = 0;   // Doubles when a spin runs out, and halves when one finds work.
  unsigned spins_to_skip = 0;  // How many more times it goes from work straight to sleep.

  // Used while the worker has work. A check is a call of Balancer::check_up().
  DepthFirst depth_first;
  bool has_done_chore = false;  // In its last look at a queue.
  unsigned turns_between_checks = 1;
  unsigned turns_until_check = 1;
  Clock::time_point checked_at{};
  Tally tally;
  unsigned adoptions_left = ~0U;  // Until the next rebalancing.

  // Differs from turn to turn, with no count of its own. While `object` is set, any thread that
  // holds all locks may ask.
  std::uint64_t turn_number() const noexcept {
    return (static_cast<std::uint64_t>(checked_at.time_since_epoch().count()) << 16U) +
           turns_until_check;
  }

  // Used while the worker visits another queue.
  std::uint64_t counted_steps = 0;  // That queue's turns and sends at the start of the tally.
  Clock::duration slow_for{};       // For how long in a row its calls there have been long ones.
  Clock::time_point stays_until{};  // It does not go back to its own work before this.
  bool owner_was_quick = false;     // That queue's own worker was quick when the visit began.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
