// The objects of one work queue: those that have work which waits, those that may be finished, and
// their destruction. The class Closing decides whether an object is finished. The caller holds the
// work queue's lock.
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

  // The object has got work that waits outside the ready queue. It stays listed until it is found
  // to have no work, so that an object whose work comes and goes pays only for this check.
  void note_waiting(Extras& extras) noexcept {
    if (!extras.listing.is_listed()) list(extras);
  }

  // Calls `see` for each object that has had note_waiting() and has work.
  template <class See>
  void show_waiting(See see) noexcept {
    for (std::size_t left = listed_; left > 0; --left) {
      if (Extras* const busy = check_oldest()) see(busy->object);
    }
  }

  // The object moves to another queue.
  void pass(Extras& extras, Lifetimes& other) noexcept {
    with_extras.erase(extras);
    other.with_extras.push(extras);
    if (unlist(extras)) other.push(extras);
  }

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
    if (extras.object.dead && !extras.flights.front()) with_extras.erase(extras), unlist(extras);
  }

  // The caller must hold no lock, because this function runs the user's destructor.
  static void destroy(Object& object) noexcept ACTIVO_DETAIL_NO_LOCK {
    object.extras() ? destroy_with(*object.extras()) : object.destroy_instance();
    object.release();
  }

 private:
  // Each new entry pays for the removal of old ones, so that objects which are idle do not pile up.
  ACTIVO_DETAIL_NOINLINE void list(Extras& extras) noexcept {
    constexpr std::size_t many = 1024;
    if (listed_ > many) check_oldest(), check_oldest();
    if (!extras.object.dead) push(extras);
  }

  void push(Extras& extras) noexcept {
    waiting_.push_back(extras.listing);
    ++listed_;
  }

  // Returns whether it was listed.
  bool unlist(Extras& extras) noexcept {
    if (!extras.listing.is_listed()) return false;
    extras.listing.unlink();
    extras.listing.next = nullptr;
    --listed_;
    return true;
  }

  // Makes the oldest entry the newest and returns it, or else removes it if it has no work.
  ACTIVO_DETAIL_NOINLINE Extras* check_oldest() noexcept {
    Extras& extras = waiting_.front().extras;
    unlist(extras);
    bool has_work = extras.object.load() > 0 || extras.sleeping > 0 || extras.errands > 0 ||
                    extras.flights.front();
    for (const Feature* at = extras.features; at; at = at->next)
      has_work = has_work || at->held > 0;
    return has_work ? (push(extras), &extras) : nullptr;
  }

  ACTIVO_DETAIL_NOINLINE static void destroy_with(Extras& extras) noexcept {
    if (extras.has_instance) extras.object.destroy_instance();
    if (extras.findings) extras.findings->watch.reset();
    if (extras.failure && extras.failures_told == 0)
      report_unseen(extras.failure, extras.object.place());
    if (extras.end) extras.end->end(FutureState::succeeded);
  }

  Chain<Object> candidates_;
  Ring<Listing> waiting_;
  std::size_t listed_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
