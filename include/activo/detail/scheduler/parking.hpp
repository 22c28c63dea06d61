// The workers that sleep, and which free worker watches the busy ones. Any thread may use it.
//
// A worker that is inside a call cannot hand out what waits in its queue. To wake a sleeper for
// each such message would cost more than most calls do. So one free worker is the watcher: it looks
// at the busy workers' queues at short intervals, for as long as it sees traffic. Only while there
// are sleepers and no watcher does a thread that leaves work waiting have to call summon().
//
// `wants_watcher_` is seq_cst. A thread leaves work and then reads it, while a worker that goes to
// sleep sets it and then looks at the queues once more, so one of the two sees the other.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/scheduler/worker.hpp"

namespace activo::detail {

class Parking {
 public:
  bool wants_watcher() const noexcept { return wants_watcher_.load(); }

  // Whether a timer of a busy worker would pass with no sleeper waking for it. seq_cst: a sleeper
  // that stops keeping time becomes the watcher, or leaves that to the one there is.
  bool would_miss(Clock::time_point timer) const noexcept { return timer < alarm_.load(); }

  // Relaxed: it is only advice.
  std::size_t sleepers() const noexcept { return count_.load(std::memory_order_relaxed); }

  // Makes a sleeper the watcher, unless there is one. With `is_urgent`, the watcher looks now.
  ACTIVO_DETAIL_RARE void summon(bool is_urgent = false) noexcept {
    std::unique_lock lock{mutex_};
    Worker* chosen = watcher();
    if (chosen && !is_urgent) return;
    if (!chosen && sleepers_.front()) set_watcher(chosen = sleepers_.front()->previous);
    lock.unlock();
    if (chosen) chosen->signal.wake();
  }

  // The rest is for the free worker that is passed in, and sets its `is_watcher`.

  ACTIVO_DETAIL_RARE bool try_to_watch(Worker& worker) noexcept {
    if (worker.is_watcher || watcher()) return worker.is_watcher;
    const std::lock_guard lock{mutex_};
    if (!watcher()) set_watcher(&worker);
    return worker.is_watcher = watcher() == &worker;
  }

  // The worker has found work, so it passes the watch on.
  ACTIVO_DETAIL_RARE void stop_watching(Worker& worker) noexcept {
    if (std::exchange(worker.is_watcher, false)) {
      const std::lock_guard lock{mutex_};
      set_watcher(nullptr);
    }
    if (wants_watcher()) summon();
  }

  // Returns true if nobody watches now. The worker must then look at the queues once more.
  ACTIVO_DETAIL_RARE bool go_to_sleep(Worker& worker, bool goes_on_watching) noexcept {
    const std::lock_guard lock{mutex_};
    sleepers_.push(worker);
    count_.store(sleepers() + 1, std::memory_order_relaxed);
    worker.is_watcher = worker.is_watcher && goes_on_watching;
    set_watcher(watcher() == &worker && !goes_on_watching ? nullptr : watcher());
    return !watcher();
  }

  // Returns whether the worker is to wake at `time`, because no other sleeper will wake sooner.
  ACTIVO_DETAIL_RARE bool keep_time(Worker& worker, Clock::time_point time) noexcept {
    const std::lock_guard lock{mutex_};
    if (!would_miss(time)) return false;
    timekeeper_ = &worker;
    alarm_.store(time);
    return true;
  }

  ACTIVO_DETAIL_RARE void get_up(Worker& worker) noexcept {
    const std::lock_guard lock{mutex_};
    sleepers_.erase(worker);
    count_.store(sleepers() - 1, std::memory_order_relaxed);
    const bool kept_time = timekeeper_ == &worker;
    if (kept_time) {
      timekeeper_ = nullptr;
      alarm_.store(never);
    }
    set_watcher(kept_time && !watcher() ? &worker : watcher());
    worker.is_watcher = watcher() == &worker;
  }

 private:
  // Relaxed: without the lock, it only saves taking the lock in vain.
  Worker* watcher() const noexcept { return watcher_.load(std::memory_order_relaxed); }

  void set_watcher(Worker* worker) noexcept {
    if (worker != watcher()) watcher_.store(worker, std::memory_order_relaxed);
    const bool wanted = !worker && sleepers_.front();
    if (wanted != wants_watcher()) wants_watcher_.store(wanted);
  }

  // Busy workers read this for each message.
  alignas(2 * cache_line) Atomic<bool> wants_watcher_{false};

  alignas(2 * cache_line) BriefMutex mutex_;  // Guards all writes.
  List<Worker> sleepers_;                     // The last is woken first, as its cache is warmest.
  Worker* timekeeper_ = nullptr;
  Atomic<Worker*> watcher_{nullptr};
  Atomic<std::size_t> count_{0};
  Atomic<Clock::time_point> alarm_{never};
};

}  // namespace activo::detail
