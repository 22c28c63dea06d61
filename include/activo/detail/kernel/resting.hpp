// What a worker does while its queue is empty.
//
// The worker waits in pauses that double from 2 to 400 µs. It spins through the first few pauses,
// if it has a core to itself. The lookout (see parking.hpp) looks at the other queues after each
// pause. Any other worker, and a lookout that has seen no messages, sleeps until it is woken or a
// timer is due. So an idle scheduler uses no processor time.
//
// A worker whose spins keep running out skips ever more of them. The length of a sleep cannot tell
// whether a spin would have paid, because it includes the time that the system takes to wake a
// thread.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "activo/detail/kernel/balancer.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Resting {
 public:
  Resting(WorkerSet& workers, Balancer& balancer) noexcept
      : workers_(workers), balancer_(balancer) {}

  // The caller holds the lock of the worker's own queue, and this function unlocks it.
  static void start(Worker& me, WorkQueue& own) noexcept ACTIVO_DETAIL_UNLOCKS {
    me.alarm.store(own.timers.next(), std::memory_order_relaxed);
    me.set_in_long_call(false);
    me.signal.start();
    own.begin_idleness();
    own.mutex.unlock();
  }

  // Waits for one pause, or until there is work. Returns the queue to serve. start() must have been
  // called first.
  ACTIVO_DETAIL_RARE WorkQueue& pause(Worker& me, WorkQueue& own) noexcept ACTIVO_DETAIL_NO_LOCK {
    Parking& parking = workers_.parking;
    if (me.pause == Worker::first_pause && me.spins_to_skip > 0) {
      --me.spins_to_skip;
      me.pause = 2 * longest_spin;
    }
    const Clock::duration span = me.pause;
    me.pause = (std::min)(span * 2, longest_pause);
    const bool has_own_core = workers_.queues.size() - parking.sleepers() <= cores_;
    const bool spins = span <= longest_spin && has_own_core;
    const Clock::time_point since = workers_.is_single ? at_once : clock_now();
    WorkQueue* found = nullptr;
    const bool woken = spins ? me.signal.spin(own.inbox, span) : sleep(me, own, span, found);
    me.signal.end();
    me.was_woken = woken;

    // A worker that became the lookout just before work of its own would wake another to hand it
    // on.
    const bool may_look = !found && !workers_.is_single && (me.is_lookout || !has_work(me, own));
    if (may_look && (woken ? me.is_lookout : parking.try_to_be_lookout(me))) {
      const Balancer::Sighting seen = balancer_.look_around(me, true);
      found = seen.found;
      me.saw_traffic = seen.traffic;
    }
    if (spins && (woken || found)) {
      me.spin_penalty /= 2;
    } else if (spins && span == longest_spin) {
      me.spins_to_skip = me.spin_penalty = (std::min)(2 * me.spin_penalty + 1, most_skipped_spins);
    }
    if (found) parking.stop_being_lookout(me);
    if (!found && !workers_.is_single) me.tally.rested += clock_now() - since;
    return found ? *found : own;
  }

 private:
  static constexpr Clock::duration longest_pause = std::chrono::microseconds{400};
  // The pauses up to this one add up to about `spin_time`.
  static constexpr Clock::duration longest_spin = std::chrono::microseconds{32};
  // Spins that all run out then cost about 2 µs a message, which is less than the sleep does.
  static constexpr unsigned most_skipped_spins = 31;

  static bool has_work(const Worker& me, const WorkQueue& own) noexcept {
    const Clock::time_point alarm = me.alarm.load(std::memory_order_relaxed);
    return own.inbox.has_mail() || (alarm != never && alarm <= clock_now());
  }

  // Returns whether the worker was woken. Sets `found` instead of sleeping if a last look at the
  // other queues finds work.
  ACTIVO_DETAIL_RARE bool sleep(Worker& me, const WorkQueue& own, Clock::duration span,
                                WorkQueue*& found) noexcept {
    Parking& parking = workers_.parking;
    Clock::time_point limit = me.alarm.load(std::memory_order_relaxed);
    if (!workers_.is_single && parking.go_to_sleep(me, me.saw_traffic)) {
      const Balancer::Sighting seen = balancer_.look_around(me, true);
      found = seen.found;
      if (!found && seen.traffic) parking.try_to_be_lookout(me);
      if (!found && !seen.traffic && parking.keep_time(me, seen.next_timer)) {
        limit = (std::min)(limit, seen.next_timer);
      }
    }
    if (me.is_lookout) limit = (std::min)(limit, clock_now() + span);
    const bool woken = found || me.signal.sleep(own.inbox, limit);
    if (!workers_.is_single) parking.get_up(me);
    return woken;
  }

  WorkerSet& workers_;
  Balancer& balancer_;
  // How many workers may be awake while one spins. It is zero on a single core, where spinning
  // could only delay the thread that has the work.
  const std::size_t cores_ = has_several_cores() ? (std::max)(usable_cores(), 2U) : 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
