// Keeps track of the sleeping workers, and of the free worker that looks after the busy ones. Any
// thread may use this class.
//
// A worker that is inside a call cannot hand out the messages that wait in its queue. Waking a
// sleeper for each such message would cost more than most calls do. So one free worker is the
// lookout: it looks at the busy workers' queues at short intervals, for as long as it sees messages
// there. A thread that leaves work waiting has to call summon() only while there are sleepers and
// no lookout.
//
// `wants_lookout_` is seq_cst, and pairs with the inboxes and with WakeSignal's state. A thread
// leaves work and then reads the flag, while a worker that goes to sleep sets the flag and then
// looks at the queues once more. So at least one of the two sees the other.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/kernel/worker.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Parking {
 public:
  bool wants_lookout() const noexcept { return wants_lookout_.load(); }

  // Whether a busy worker's timer would come due before any sleeper wakes. The seq_cst load pairs
  // with the stores in keep_time() and get_up(). If the alarm is cleared just after this load, the
  // sleeper that clears it becomes the lookout unless there is one, so the timer is still seen.
  bool would_miss(Clock::time_point timer) const noexcept { return timer < alarm_.load(); }

  // Relaxed: the count only helps a worker to decide whether to spin.
  std::size_t sleepers() const noexcept { return count_.load(std::memory_order_relaxed); }

  // Makes a sleeper the lookout and wakes it, unless there is a lookout. With `is_urgent`, an
  // existing lookout is woken too, so that it looks at once.
  ACTIVO_DETAIL_RARE void summon(bool is_urgent = false) noexcept {
    std::unique_lock lock{mutex_};
    Worker* chosen = lookout();
    if (chosen && !is_urgent) return;
    if (!chosen && sleepers_.front()) set_lookout(chosen = sleepers_.front()->previous);
    lock.unlock();
    if (chosen) chosen->signal.wake();
  }

  // Only the thread of `worker` may call the functions below. They keep its `is_lookout` up to
  // date.

  // Makes the worker the lookout if there is none. Returns whether the worker is the lookout.
  ACTIVO_DETAIL_RARE bool try_to_be_lookout(Worker& worker) noexcept {
    if (worker.is_lookout || lookout()) return worker.is_lookout;
    const std::lock_guard lock{mutex_};
    if (!lookout()) set_lookout(&worker);
    return worker.is_lookout = lookout() == &worker;
  }

  // The worker has found work, so a sleeper takes over as the lookout.
  ACTIVO_DETAIL_RARE void stop_being_lookout(Worker& worker) noexcept {
    if (std::exchange(worker.is_lookout, false)) {
      const std::lock_guard lock{mutex_};
      set_lookout(nullptr);
    }
    if (wants_lookout()) summon();
  }

  // Lists the worker as a sleeper. Returns true if there is no lookout afterwards, in which case
  // the worker must look at the queues once more before it sleeps.
  ACTIVO_DETAIL_RARE bool go_to_sleep(Worker& worker, bool stays_lookout) noexcept {
    const std::lock_guard lock{mutex_};
    sleepers_.push(worker);
    count_.store(sleepers() + 1, std::memory_order_relaxed);
    worker.is_lookout = worker.is_lookout && stays_lookout;
    set_lookout(lookout() == &worker && !stays_lookout ? nullptr : lookout());
    return !lookout();
  }

  // Returns whether the worker must wake at `time` for another worker's timer. It need not if
  // another sleeper has undertaken to wake by then.
  ACTIVO_DETAIL_RARE bool keep_time(Worker& worker, Clock::time_point time) noexcept {
    const std::lock_guard lock{mutex_};
    if (!would_miss(time)) return false;
    timekeeper_ = &worker;
    alarm_.store(time);
    return true;
  }

  // Takes the worker off the list of sleepers.
  ACTIVO_DETAIL_RARE void get_up(Worker& worker) noexcept {
    const std::lock_guard lock{mutex_};
    sleepers_.erase(worker);
    count_.store(sleepers() - 1, std::memory_order_relaxed);
    const bool kept_time = timekeeper_ == &worker;
    if (kept_time) {
      timekeeper_ = nullptr;
      alarm_.store(never);
    }
    set_lookout(kept_time && !lookout() ? &worker : lookout());
    worker.is_lookout = lookout() == &worker;
  }

 private:
  // Relaxed: the value is exact under `mutex_`. Without the lock, a stale value at worst makes
  // try_to_be_lookout() take the lock for nothing, or leave the post to a later attempt.
  Worker* lookout() const noexcept { return lookout_.load(std::memory_order_relaxed); }

  void set_lookout(Worker* worker) noexcept {
    if (worker != lookout()) lookout_.store(worker, std::memory_order_relaxed);
    const bool wanted = !worker && sleepers_.front();
    if (wanted != wants_lookout()) wants_lookout_.store(wanted);
  }

  // Busy workers read this for each message.
  alignas(2 * cache_line) Atomic<bool> wants_lookout_{false};

  alignas(2 * cache_line) BriefMutex mutex_;  // Guards all writes.
  List<Worker> sleepers_;                     // The last is woken first, as its cache is warmest.
  // The sleeper that will wake at `alarm_`.
  Worker* timekeeper_ = nullptr;
  Atomic<Worker*> lookout_{nullptr};
  Atomic<std::size_t> count_{0};
  Atomic<Clock::time_point> alarm_{never};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
