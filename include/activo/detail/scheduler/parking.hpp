// Where workers with nothing to do wait, and who must wake them.
//
// A free worker spins (one at most), naps (one at most) or sleeps. A sender has to wake a worker
// only if no other will look at the inbox soon, which `wanted_` tells it. A nap is for a worker
// that finds traffic but no work, because it is all for objects that are running: waking it for
// each message would only slow them, so senders let it be and it looks again by itself.
//
// All but wanted() is for the holder of the scheduler's lock.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/detail/scheduler/inbox.hpp"

namespace activo::detail {

class Parking {
 public:
  using Lock = std::unique_lock<BriefMutex>;

  // The longest that a message waits for a worker that is free.
  static constexpr std::chrono::microseconds nap_time{400};

  explicit Parking(const Inbox& inbox) noexcept : inbox_(inbox) {}

  // For a sender who found the inbox empty. seq_cst, with publish(): see Inbox.
  bool wanted() const noexcept { return wanted_.load(); }

  // For a scheduler with no threads, which is to hear of every sender who finds the inbox empty.
  void want_always() noexcept { wanted_.store(true); }

  bool has_spinner() const noexcept { return spinning_; }
  bool has_napper() const noexcept { return napping_; }

  // Makes sure that a free worker, if there is one, looks for work. If this returns true, the
  // caller must call notify_one(), best after unlocking.
  bool summon() noexcept {
    if (spinning_) poked_.store(true, std::memory_order_relaxed);  // See spin().
    if (spinning_ || summoned_ || sleepers_ == 0) return false;
    summoned_ = true;
    wanted_.store(false);  // A sender who misses this only takes the lock in vain.
    return true;
  }

  void notify_one() noexcept { woken_.notify_one(); }
  void notify_all() noexcept { woken_.notify_all(); }

  // For a worker that is about to be busy: leaves another to see to the work that is left, the
  // next timer, and whatever comes.
  void delegate(bool work_left, Clock::time_point next_timer) noexcept {
    if (sleepers_ == 0 && !spinning_) return publish(true);
    const bool was_wanted = wanted();
    publish(true);
    const bool missed_mail = !was_wanted && wanted() && inbox_.has_mail();
    const bool timer_unwatched = next_timer < alarm_ && !spinning_ && !napping_;
    if ((work_left || missed_mail || timer_unwatched) && summon()) notify_one();
  }

  void spin(Lock& lock) noexcept {
    spinning_ = true;
    poked_.store(false, std::memory_order_relaxed);
    publish(false);
    lock.unlock();
    // Relaxed: the lock is taken before anything is read.
    spin_until([&] { return inbox_.has_mail() || poked_.load(std::memory_order_relaxed); });
    lock.lock();
    spinning_ = false;
  }

  // `others_busy`: a worker is running an object, or nothing may run.
  void sleep(Lock& lock, bool nap, bool others_busy, Clock::time_point next_timer) noexcept {
    ++sleepers_;
    napping_ = napping_ || nap;
    publish(others_busy);
    if (!wanted() || !inbox_.has_mail()) {
      // One sleeper keeps the time, and the others wait without a limit.
      const bool keeps_time = !nap && next_timer < alarm_;
      if (keeps_time) alarm_ = next_timer;
      const Clock::time_point nap_ends = nap ? clock_now() + nap_time : never;
      woken_.wait_until(lock, nap || keeps_time ? (std::min)(next_timer, nap_ends) : never);
      if (keeps_time && alarm_ == next_timer) alarm_ = never;
      summoned_ = false;
    }
    --sleepers_;
    napping_ = napping_ && !nap;
  }

 private:
  void publish(bool others_busy) noexcept {
    const bool wanted_now = sleepers_ > 0 && !spinning_ && !summoned_ && !(napping_ && others_busy);
    if (wanted_now != wanted()) wanted_.store(wanted_now);
  }

  const Inbox& inbox_;
  BriefCondition woken_;
  std::size_t sleepers_ = 0;  // The napper is one of them.
  bool spinning_ = false;
  bool napping_ = false;
  bool summoned_ = false;            // A sleeper has been notified, and has not looked yet.
  Clock::time_point alarm_ = never;  // When a sleeper will next wake for a timer.

  alignas(2 * cache_line) Atomic<bool> wanted_{false};
  Atomic<bool> poked_{false};
};

}  // namespace activo::detail
