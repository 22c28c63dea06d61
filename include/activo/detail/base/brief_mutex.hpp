// A lock for critical sections that take far less time than putting a thread to sleep.
//
// Unlocking is a plain store, which halves the cost of std::mutex. In return, nobody wakes a
// waiter. A waiter spins, then yields in case the holder has lost its core, and then polls in short
// sleeps.
//
// A worker that sorts a flood of messages holds the lock nearly all the time. So once a waiter has
// polled for long, other threads stop taking the lock until that waiter has had it. Otherwise even
// the shutdown that is to end the flood would starve.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "activo/detail/base/platform.hpp"
#include "activo/detail/base/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class BriefMutex {
 public:
  // The acquires in try_lock() and take_if_free() pair with the release in unlock().
  ACTIVO_DETAIL_INLINE void lock() noexcept {
    if (!try_lock()) contend();
  }

  ACTIVO_DETAIL_INLINE bool try_lock() noexcept {
    return !is_wanted_badly() && !held_.exchange(true, std::memory_order_acquire);
  }
  // These two do not give way to a waiter that starves. They are for a thread that calls give_way()
  // before it holds the lock for long.
  ACTIVO_DETAIL_INLINE void lock_at_once() noexcept {
    if (!try_lock_at_once()) contend();
  }

  ACTIVO_DETAIL_INLINE bool try_lock_at_once() noexcept {
    return !held_.exchange(true, std::memory_order_acquire);
  }
  void give_way() noexcept {
    if (is_wanted_badly()) unlock(), lock();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  // Relaxed: `starving_` only decides which thread gets the lock next, and publishes no data.
  bool is_wanted_badly() const noexcept { return starving_.load(std::memory_order_relaxed) != 0; }

  // The relaxed load only avoids writing to the cache line while the lock is held.
  bool take_if_free() noexcept {
    return !held_.load(std::memory_order_relaxed) &&
           !held_.exchange(true, std::memory_order_acquire);
  }

  ACTIVO_DETAIL_RARE void contend() noexcept {
    const auto taken = [&] { return !is_wanted_badly() && take_if_free(); };
    // The pauses grow, so that a busy holder can take the lock several times in a row without
    // losing its cache lines.
    constexpr unsigned longest_pause = 256;
    for (unsigned pause = 1; has_several_cores() && pause <= longest_pause; pause *= 4) {
      for (unsigned i = 0; i < pause; ++i) relax();
      if (taken()) return;
    }
    constexpr int yields = 8;
    for (int i = 0; i < yields; ++i) {
      yield();
      if (taken()) return;
    }
    constexpr int patience = 16;
    for (int i = 0; i < patience; ++i) {
      sleep_for(spin_time);
      if (taken()) return;
    }
    starving_.fetch_add(1, std::memory_order_relaxed);
    while (!take_if_free()) sleep_for(spin_time);
    starving_.fetch_sub(1, std::memory_order_relaxed);
  }

  Atomic<bool> held_{false};
  Atomic<unsigned> starving_{0};
};

// A condition variable for a BriefMutex. Unlike std::condition_variable_any, it notifies with its
// inner mutex unlocked, so that the woken thread does not block again on that mutex.
class BriefCondition {
 public:
  // The caller holds `lock`, which is released meanwhile. This may return early.
  ACTIVO_DETAIL_RARE void wait_until(BriefMutex& lock, Clock::time_point limit) noexcept {
    std::unique_lock asleep{mutex_};
    lock.unlock();
    if (limit == never) {
      woken_.wait(asleep);
    } else {
      woken_.wait_until(asleep, limit);
    }
    asleep.unlock();
    lock.lock();
  }

  void notify_all() noexcept {
    { const std::lock_guard lock{mutex_}; }  // After this, each waiter is inside its wait.
    woken_.notify_all();
  }

 private:
  Mutex mutex_;
  Condition woken_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
