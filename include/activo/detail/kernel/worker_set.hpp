// The workers of one scheduler, and the rules that bring a worker to the work that waits.
//
// Two rules keep work from waiting unseen, and push() and unlock() follow both:
//
//   1. A thread that leaves work in a queue raises the PriorityFloor to that work's priority.
//   2. The thread wakes the queue's own worker. If that worker is busy, the thread makes sure that
//      there is a lookout.
#pragma once

#include <cstddef>
#include <cstdint>

#include "activo/detail/kernel/parking.hpp"
#include "activo/detail/kernel/priority_floor.hpp"
#include "activo/detail/kernel/shutdown.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class WorkerSet {
 public:
  WorkerSet(WorkQueues& all, const ShutdownSteps& shutdown)
      : queues(all), is_single(all.size() == 1), shutdown_(shutdown), workers_(all.size()) {
    for (std::size_t i = 0; i < all.size(); ++i) workers_[i].index = i;
  }

  Worker& operator[](std::size_t index) const noexcept { return workers_[index]; }

  // Pushes the message to the inbox of its object's home. Returns that queue, or null if the inbox
  // is closed. Any thread may call this.
  WorkQueue* push(Message& message, bool is_urgent) noexcept {
    const Priority priority = message.priority;
    const std::size_t home = is_single ? 0 : message.object->reserve_home();
    WorkQueue& queue = queues[home];
    const Inbox::Pushed pushed = queue.inbox.push(message);
    if (!is_single) floor.raise_to(priority);
    const std::int64_t wanted = is_urgent   ? WorkQueue::urgent
                                : is_single ? static_cast<int>(priority)
                                            : WorkQueue::not_urgent;
    for (std::int64_t seen = queue.mail_priority.load();
         seen < wanted && !queue.mail_priority.compare_exchange_weak(seen, wanted);) {
    }
    // Only a push onto an empty inbox wakes a worker, which then collects the later pushes too.
    if (pushed == Inbox::Pushed::first && !workers_[home].signal.wake_for_mail() &&
        parking.wants_lookout()) {
      parking.summon();
    }
    return pushed == Inbox::Pushed::refused ? nullptr : &queue;
  }

  // Tells the floor about the queue's timers. The caller holds the queue's lock.
  void note_timers(const WorkQueue& queue) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    if (!is_single && queue.timers.soonest() != never)
      floor.note_timer(queue.timers.soonest(), queue.timers.highest());
  }

  // Unlocks the queue, following the two rules above. A worker that is only looking for work to
  // take passes false for `calls_lookout`.
  ACTIVO_DETAIL_NOINLINE void unlock(WorkQueue& queue,
                                     bool calls_lookout = true) noexcept ACTIVO_DETAIL_UNLOCKS {
    Worker& owner = workers_[queue.index];
    const Message* const spare = is_single && queue.running > 0 ? nullptr : queue.first_spare();
    if (!is_single && queue.ready.load() > 0) queue.end_idleness();
    if (spare && !is_single) floor.raise_to(spare->priority);
    note_timers(queue);
    const bool has_work = spare || queue.has_chores();
    const Clock::time_point timer = queue.timers.soonest();
    const bool is_news =
        has_work || shutdown_.has_stopped() || timer < owner.alarm.load(std::memory_order_relaxed);
    queue.mutex.unlock();
    if ((is_news && owner.signal.wake()) || !calls_lookout || !parking.wants_lookout()) return;
    if (has_work || (parking.would_miss(timer) && owner.signal.is_busy())) parking.summon();
  }

  // Unlocks every queue. The floor is raised for all of them first. Otherwise, as a suspension
  // ends, the first queue's worker could pass a higher priority that waits in a later queue.
  ACTIVO_DETAIL_RARE void unlock_all() noexcept ACTIVO_DETAIL_UNLOCKS ACTIVO_DETAIL_UNCHECKED {
    for (WorkQueue& queue : queues) {
      const Message* const spare = is_single ? nullptr : queue.first_spare();
      if (spare) queue.end_idleness(), floor.raise_to(spare->priority);
    }
    for (WorkQueue& queue : queues) unlock(queue);
  }

  // Whether a busy worker may simply unlock its own queue's mutex, in place of unlock(). The queue
  // must have no new timer, and no new message above `priority`.
  ACTIVO_DETAIL_INLINE bool may_unlock_quietly(Priority priority) const noexcept {
    return !floor.is_below(priority) && !parking.wants_lookout();
  }

  // Whether that holds, and a message of `priority` may also start without a look at the other
  // queues.
  ACTIVO_DETAIL_INLINE bool is_calm(Priority priority) const noexcept {
    return floor.is_at(priority) && !parking.wants_lookout();
  }

  // Messages have moved to `to`, and the caller still holds the locks of both queues. A look at all
  // queues may have passed `to` and not yet reached the other, so it has to start again.
  void note_move(WorkQueue& to) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    to.end_idleness();
    moves_.fetch_add(1);
  }

  // The two functions below are called with one queue locked, and return with only the returned
  // one locked.

  ACTIVO_DETAIL_RARE WorkQueue& go_from(WorkQueue& from,
                                        WorkQueue& to) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    unlock(from);
    to.mutex.lock();
    to.collect();
    return to;
  }

  // Looks at every queue, for a worker whose next message, in `current`, has a `priority` that the
  // floor does not allow. Returns the queue whose next message has the highest priority, and sets
  // `priority` to that. Among equals, the worker's own queue is preferred. A queue with a timer
  // that is due is returned in preference to all others.
  ACTIVO_DETAIL_RARE WorkQueue& find_highest(const Worker& me, WorkQueue& current,
                                             Priority& priority) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const PriorityFloor::Word lowered = floor.lower_to(priority);
    const bool checks_timers = floor.is_timer_due();
    if (checks_timers) floor.forget_timers();
    WorkQueue* due = nullptr;
    WorkQueue* highest = &current;
    current.mutex.unlock();
    std::uint64_t moves = 0;
    do {
      moves = moves_.load();
      for (WorkQueue& queue : queues) {
        if (&queue != &current && queue.seems_idle()) continue;
        queue.mutex.lock();
        queue.collect();
        // A suspension hides nothing here, because it may be over before the look is.
        const Message* const first = queue.ready.first_spare();
        if (first && (first->priority > priority ||
                      (first->priority == priority && queue.index == me.index))) {
          priority = first->priority;
          highest = &queue;
        }
        if (checks_timers && queue.timers.next() <= clock_now()) due = &queue;
        note_timers(queue);
        &queue == &current ? queue.mutex.unlock() : unlock(queue);
      }
    } while (moves_.load() != moves);
    floor.confirm(lowered, priority);
    if (due) highest = due;
    current.mutex.lock();
    return highest == &current ? current : go_from(current, *highest);
  }

  WorkQueues& queues;
  const bool is_single;
  PriorityFloor floor;
  Parking parking;

 private:
  const ShutdownSteps& shutdown_;
  FixedArray<Worker> workers_;
  // seq_cst: the increment in note_move() pairs with the loads in find_highest().
  alignas(2 * cache_line) Atomic<std::uint64_t> moves_{0};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
