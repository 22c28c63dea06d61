// An object's home, as features and messages see it: the work queue that all the object's messages
// go through. The caller holds its lock. Port says how to get that.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "activo/detail/future/notice.hpp"
#include "activo/detail/seams/feature.hpp"
#include "activo/detail/seams/order.hpp"
#include "activo/detail/seams/queue_lock.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct Extras;

class Home {
 public:
  Home(const Home&) = delete;
  Home& operator=(const Home&) = delete;

  // The caller owns the message that it passes to the first three functions, and gives it up.

  // Accepts the message as the newest, and puts it where it has to wait.
  virtual void admit(Message& message) noexcept = 0;
  // Makes the message ready at its old age, unless a feature takes it.
  virtual void make_ready(Message& message) noexcept = 0;
  // The same without asking the features.
  virtual void push_ready(Message& message) noexcept = 0;

  // Takes a waiting message from wherever it is. The caller must link it again before it unlocks.
  virtual void unlink(Message& message) noexcept = 0;

  // Takes the message out for good. Returns true if it was waiting, in which case the caller must
  // discard it after unlocking. Otherwise another thread has it, and it is only marked as doomed.
  virtual bool withdraw(Message& message) noexcept = 0;

  // A waiting message keeps its age. Returns whether anything changed.
  virtual bool set_priority(Message& message, Priority priority, bool only_if_higher) noexcept = 0;

  // Has the message get a turn soon: it is woken as if it had just been sent, or taken from the
  // feature that holds it, or made to skip its next sleep.
  virtual void nudge(Timed& message) noexcept = 0;

  // Sets the timer of a message that is not asleep to its deadline, if it expires.
  virtual void watch_deadline(Message& message) noexcept = 0;
  // Clears that timer.
  virtual void disarm(Timed& message) noexcept = 0;

  // Tells the object's features that something outside the object has changed.
  virtual void recheck(Object& object) noexcept = 0;

  // How the object's messages compare among themselves.
  virtual ByOrder order_of(const Object& object) const noexcept = 0;

  // These two throw std::bad_alloc if the object has no extras, and none can be made.
  virtual Extras& extras_of(Object& object) = 0;
  // The object then owns the feature.
  virtual void add_feature(Object& object, std::unique_ptr<Feature> feature) = 0;

  // Has `watch` go off when the object next has no message that is ready or running.
  virtual void watch_for_idle(Object& object, Watch& watch) = 0;

  // Says what keeps a message from running, and has `watch` go off when that may have changed.
  virtual void describe(Message& message, Obstacle& obstacle, Watch& watch) = 0;

  // Under Shutdown::finish, a delayed call that is due sleeps on until something waits for its
  // future. This says that something now does.
  virtual void note_follower(Message& message) noexcept = 0;

  // Has the notice told once the lock is released.
  virtual void tell(Notice& notice) noexcept = 0;

  QueueMutex mutex;
  std::uint64_t refused = 0;  // These two are for SchedulerStats.
  std::uint64_t dropped = 0;

 protected:
  Home() = default;
  ~Home() = default;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
