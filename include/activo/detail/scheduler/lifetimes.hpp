// The objects of one work queue that may be finished, and their destruction. The class Closing
// decides whether an object is finished. The caller holds the work queue's lock.
#pragma once

#include <utility>

#include "activo/detail/scheduler/ready_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Lifetimes {
 public:
  // The objects that have extras, until they are dead and have no flight left. Plain objects are
  // in no list, so they cost nothing while idle.
  List<ObjectExtras> with_extras;

  bool has_candidates() const noexcept { return !candidates_.empty(); }

  // Something that kept the object alive is gone. Returns whether the object may be finished, in
  // which case it becomes a candidate.
  ACTIVO_DETAIL_INLINE bool reconsider(Object& object) noexcept {
    if (!object.is_ending || object.load() > 0 || object.dead) return false;
    if (!std::exchange(object.listed, true)) candidates_.push(object);
    return true;
  }

  // Returns an object that may be finished, or null.
  Object* take_candidate() noexcept {
    Object* const object = candidates_.pop();
    if (object) object->listed = false;
    return object;
  }

  // Marks the object as dead. The caller must then call destroy().
  Object& retire(Object& object) noexcept {
    object.dead = true;
    if (object.orphanings_due > 0) object.retain();  // For the proxies that are left.
    if (object.extras()) unlist_if_over(*object.extras());
    return object;
  }

  void unlist_if_over(ObjectExtras& extras) noexcept {
    if (extras.object.dead && !extras.flights.front()) with_extras.erase(extras);
  }

  // The caller must hold no lock, because this function runs the user's destructor.
  static void destroy(Object& object) noexcept {
    object.extras() ? destroy_with(*object.extras()) : object.destroy_instance();
    object.release();
  }

 private:
  ACTIVO_DETAIL_NOINLINE static void destroy_with(ObjectExtras& extras) noexcept {
    if (!extras.builder && !extras.failure) extras.object.destroy_instance();
    extras.builder.reset();
    extras.findings.watch.reset();
    if (extras.failure && extras.failures_told == 0)
      report_unseen(extras.failure, extras.object.place());
    if (extras.destroyed) extras.destroyed->end(FutureState::succeeded);
  }

  Chain<Object> candidates_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
