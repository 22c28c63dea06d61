// The objects of one work queue that may be finished, and their destruction. The class Closing
// decides whether an object is finished. The caller holds the work queue's lock.
#pragma once

#include <utility>

#include "activo/detail/kernel/findings.hpp"
#include "activo/detail/kernel/timer_queue.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Lifetimes {
 public:
  // The objects that have extras, until they are dead and have no flight left. Plain objects are in
  // no list, so they cost nothing while idle.
  List<Extras> with_extras;

  // Returns whether the object may be finished, in which case it becomes a candidate.
  bool reconsider(Object& object) noexcept {
    if (!object.is_ending() || object.load() > 0 || object.dead) return false;
    if (!std::exchange(object.listed, true)) candidates_.push(object);
    return true;
  }

  bool has_candidates() const noexcept { return !candidates_.empty(); }

  // Returns an object that may be finished, or null.
  Object* take_candidate() noexcept {
    Object* const object = candidates_.pop();
    if (object) object->listed = false;
    return object;
  }

  // Marks the object as dead. The caller must then call destroy().
  Object& retire(Object& object, TimerQueue& timers) noexcept {
    object.dead = true;
    if (object.orphanings_due > 0) object.retain();  // For the proxies that are left.
    if (Extras* const extras = object.extras())
      timers.forget(extras->timers), unlist_if_over(*extras);
    return object;
  }

  void unlist_if_over(Extras& extras) noexcept {
    if (extras.object.dead && !extras.flights.front()) with_extras.erase(extras);
  }

  // The caller must hold no lock, because this function runs the user's destructor.
  static void destroy(Object& object) noexcept ACTIVO_DETAIL_NO_LOCK {
    object.extras() ? destroy_with(*object.extras()) : object.destroy_instance();
    object.release();
  }

 private:
  ACTIVO_DETAIL_NOINLINE static void destroy_with(Extras& extras) noexcept {
    if (extras.has_instance) extras.object.destroy_instance();
    if (extras.findings) extras.findings->watch.reset();
    if (extras.failure && extras.failures_told == 0)
      report_unseen(extras.failure, extras.object.place());
    if (extras.end) extras.end->end(FutureState::succeeded);
  }

  Chain<Object> candidates_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
