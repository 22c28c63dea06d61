// The lock of a work queue, and the marks that say what a function does about it.
//
// A worker passes from queue to queue, so many functions return with another lock held than they
// were called with. clang's analysis of thread safety cannot follow which. So to it, all queues
// have one lock, and it checks that each path holds that or not as the marks say. The tests turn
// that on.
#pragma once

#include "activo/detail/base/brief_mutex.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ACTIVO_DETAIL_CLANG(capability("lock")) AnyQueueLock {};
extern AnyQueueLock any_queue_lock;  // It is only ever named.

// The caller holds a queue's lock, and does so again on return.
#define ACTIVO_DETAIL_UNDER_LOCK ACTIVO_DETAIL_CLANG(requires_capability(any_queue_lock))
// The caller holds none, as it must not if the user's code may run.
#define ACTIVO_DETAIL_NO_LOCK ACTIVO_DETAIL_CLANG(locks_excluded(any_queue_lock))
#define ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_CLANG(acquire_capability(any_queue_lock))
// It locks unless it returns false or null.
#define ACTIVO_DETAIL_MAY_LOCK ACTIVO_DETAIL_CLANG(try_acquire_capability(true, any_queue_lock))
#define ACTIVO_DETAIL_UNLOCKS ACTIVO_DETAIL_CLANG(release_capability(any_queue_lock))
// The body holds several locks at once, so only the callers are checked.
#define ACTIVO_DETAIL_UNCHECKED ACTIVO_DETAIL_CLANG(no_thread_safety_analysis)

class QueueMutex {
 public:
  // These are the functions of BriefMutex.
  ACTIVO_DETAIL_INLINE void lock() noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED {
    mutex_.lock();
  }
  ACTIVO_DETAIL_INLINE void lock_at_once() noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED {
    mutex_.lock_at_once();
  }
  ACTIVO_DETAIL_INLINE bool try_lock_at_once() noexcept ACTIVO_DETAIL_MAY_LOCK {
    return mutex_.try_lock_at_once();
  }
  ACTIVO_DETAIL_INLINE void unlock() noexcept ACTIVO_DETAIL_UNLOCKS ACTIVO_DETAIL_UNCHECKED {
    mutex_.unlock();
  }
  void give_way() noexcept ACTIVO_DETAIL_UNDER_LOCK { mutex_.give_way(); }

  // Unlocks meanwhile. It may return early.
  void wait_until(BriefCondition& condition,
                  Clock::time_point limit) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    condition.wait_until(mutex_, limit);
  }

 private:
  BriefMutex mutex_;
};

// Unlocks a mutex that the caller has locked, without bringing a worker to any new work.
class ACTIVO_DETAIL_CLANG(scoped_lockable) UnlockAtEnd {
 public:
  explicit UnlockAtEnd(QueueMutex& mutex) noexcept ACTIVO_DETAIL_UNDER_LOCK : mutex_(mutex) {}
  UnlockAtEnd(const UnlockAtEnd&) = delete;
  UnlockAtEnd& operator=(const UnlockAtEnd&) = delete;
  ~UnlockAtEnd() ACTIVO_DETAIL_CLANG(release_capability()) ACTIVO_DETAIL_UNCHECKED {
    mutex_.unlock();
  }

 private:
  QueueMutex& mutex_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
