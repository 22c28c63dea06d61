// All the work queues of one scheduler. A thread that takes several of their locks takes them in
// the order of their indices.
#pragma once

#include <cstddef>

#include "activo/detail/base/fixed_array.hpp"
#include "activo/detail/kernel/changes.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class WorkQueues : public FixedArray<WorkQueue> {
 public:
  explicit WorkQueues(std::size_t count) : FixedArray(count) {
    for (std::size_t i = 0; i < count; ++i) {
      (*this)[i].index = (*this)[i].index_if_open = i;
      (*this)[i].is_shared = count > 1;
      if (count > 1) (*this)[i].skip_numbers();
    }
  }

  // Whether all objects are to move to the first queue. Relaxed: the value changes only under all
  // locks, so it is exact for a thread that holds one, and only a hint for any other.
  bool use_one() const noexcept { return use_one_.load(std::memory_order_relaxed); }

  // Whether objects may move to `queue`, whose lock the caller holds. A worker that decided on a
  // move before it took the lock must ask this, since use_one() may have changed meanwhile.
  bool may_move_to(const WorkQueue& queue) const noexcept { return queue.index == 0 || !use_one(); }

  // A user's strategy needs all messages numbered in one sequence, and so in one queue. A suspended
  // scheduler needs the same, because it may be given such a strategy before it resumes. The caller
  // holds all locks.
  void choose_one_or_many() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const WorkQueue& first = (*this)[0];
    use_one_.store(first.has(WorkQueue::is_paused | WorkQueue::has_order),
                   std::memory_order_relaxed);
  }

  // Locks and returns the object's home.
  ACTIVO_DETAIL_INLINE WorkQueue& lock_home(const Object& object) noexcept ACTIVO_DETAIL_LOCKS {
    WorkQueue& queue = (*this)[object.home()];
    queue.mutex.lock();
    return object.home() == queue.index ? queue : follow(queue, object);
  }

  // The object has moved away from `left`, which is locked.
  ACTIVO_DETAIL_RARE WorkQueue& follow(WorkQueue& left,
                                       const Object& object) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    left.mutex.unlock();
    for (;;) {
      WorkQueue& queue = (*this)[object.home()];
      queue.mutex.lock();
      if (object.home() == queue.index) return queue;
      queue.mutex.unlock();
    }
  }

  static void lock_both(WorkQueue& a,
                        WorkQueue& b) noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED {
    (a.index < b.index ? a : b).mutex.lock();
    (a.index < b.index ? b : a).mutex.lock();
  }

  // Locks every queue and empties its inbox, so that the caller sees every message that has been
  // sent.
  ACTIVO_DETAIL_RARE void lock_all() noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED {
    for (WorkQueue& queue : *this) queue.mutex.lock();
    for (WorkQueue& queue : *this) queue.collect();
  }

  // Whether nothing is running and nothing can run at `now`. The caller holds all locks.
  ACTIVO_DETAIL_RARE bool are_idle(Clock::time_point now) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    for (WorkQueue& queue : *this) {
      if (queue.running > 0 || queue.has_spare_work() || queue.timers.next() <= now) return false;
    }
    return true;
  }

 private:
  Atomic<bool> use_one_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
