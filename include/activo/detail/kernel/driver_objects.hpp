// What a Driver does for the lifetime of one object. Any thread may call these functions, and holds
// no lock when it does.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <new>

#include "activo/detail/base/teardown.hpp"
#include "activo/detail/kernel/driver.hpp"
#include "activo/detail/kernel/objects_end.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Unused>
ACTIVO_DETAIL_RARE std::string Driver<Unused>::name_of(const Object& object) const {
  if (object.extras() && !object.extras()->name.empty()) return object.extras()->name;
  // The compiler may have shown the release's namespace in the class's name.
  const std::string_view release = ACTIVO_DETAIL_TEXT(ACTIVO_DETAIL_RELEASE) "::";
  std::string text{object.class_name()};
  for (std::size_t at = 0; (at = text.find(release, at)) != std::string::npos;)
    text.erase(at, release.size());
  return text;
}

template <class Unused>
ACTIVO_DETAIL_RARE std::exception_ptr Driver<Unused>::stopped_error(
    const Object& object) const noexcept {
  if (!object.is_closed() && label.empty()) return make_error<Stopped>();
  try {
    const std::string which = object.is_closed() ? "'" + object.name() : "the scheduler '" + label;
    return std::make_exception_ptr(Stopped{"activo: " + which + "' has been shut down"});
  } catch (...) {
    return std::current_exception();
  }
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::show_objects(Onlooker& onlooker) noexcept {
  const auto see = [&](Object& object) { return onlooker.see(object); };
  queues_.lock_all();
  for (WorkQueue& queue : queues_) {
    queue.ready.show_objects(see);
    queue.lifetimes.show_waiting(see);
  }
  show_turns(onlooker);
  unlock_all();
}

// An object that a worker makes has that worker's queue as its first home. Other objects are spread
// over the queues in rotation. Relaxed: `dealt_` affects only that choice.
template <class Unused>
Port::ObjectCount& Driver<Unused>::count_for_new_object() noexcept {
  if (workers() == 1 || queues_.use_one()) return counts_[0];
  if (Context& here = context(); here.place.host == this) {
    here.depth_first_sends = (std::min)(here.depth_first_sends + 2, 256U);
    return counts_[here.worker];
  }
  return counts_[dealt_.fetch_add(1, std::memory_order_relaxed) % workers()];
}

// Something that kept the object alive is gone. If nothing else keeps the object, this function has
// it destroyed. It unlocks the queue, which the caller has locked.
template <class Unused>
ACTIVO_DETAIL_NOINLINE void Driver<Unused>::reconsider(WorkQueue& queue, Object& object) noexcept {
  if (!shutdown_.has_stopped()) {
    if (!queue.reconsider(object)) return queue.mutex.unlock();
    // The object may hold the last reference to this driver. A worker can destroy the object as
    // soon as the mutex is free, but the driver is used after that.
    const Ref<Object> kept = Ref<Object>::share(&object);
    return unlock_and_wake(queue);
  }
  const bool is_finished =
      object.is_ending() && !object.dead && !(object.extras() && object.extras()->errands > 0);
  if (is_finished) queue.lifetimes.retire(object, queue.timers);
  queue.mutex.unlock();
  if (is_finished) tear_down<Lifetimes::destroy>(object);
}

template <class Unused>
void Driver<Unused>::orphan(Object& object) noexcept {
  WorkQueue& queue = queues_.lock_home(object);
  if (--object.orphanings_due > 0) return queue.mutex.unlock();
  if (object.dead) return queue.mutex.unlock(), object.release();
  object.set(Object::ending, true);
  reconsider(queue, object);
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::revive(Object& object) noexcept {
  WorkQueue& queue = queues_.lock_home(object);
  ++object.orphanings_due;
  object.set(Object::ending, object.is_closed());
  queue.mutex.unlock();
}

template <class Unused>
ACTIVO_DETAIL_RARE Ref<Value<void>> Driver<Unused>::close(Object& object, Phase next) {
  // The caller's proxy may be a member of the instance, which a worker can destroy once the queue
  // is unlocked.
  const Ref<Object> kept = Ref<Object>::share(&object);
  Extras& extras = object.need_extras();
  auto findings = std::make_unique<Findings>();
  Ref<State> unused = make_ref<ObjectsEnd<Unused>>(object);
  WorkQueue& queue = queues_.lock_home(object);
  if (!object.is_closed()) {
    extras.end = unused.leak();
    extras.findings = findings.release();
    object.close();
    closings_.fetch_add(1);
    queue.collect();
    object.refuses_mail = true;
    object.set(Object::ending, true);
  }
  auto future = Ref<Value<void>>::share(static_cast<Value<void>*>(extras.end));
  // Relaxed: the phase is written only under this lock.
  const bool is_stricter = next > extras.phase.load(std::memory_order_relaxed) && !object.dead;
  if (is_stricter) extras.phase.store(next, std::memory_order_relaxed);
  if (next == Phase::cancelling) object.set(Feature::hears_turn, true);
  if (shutdown_.has_stopped()) {
    reconsider(queue, object);
  } else {
    if (is_stricter) Closing::begin(queue, extras);
    queue.reconsider(object);
    unlock_and_tell(queue);
  }
  if (unused) unused->end(FutureState::cancelled);  // A state that has not ended is never freed.
  return future;
}

template <class Unused>
void Driver<Unused>::begin_flight(Flight& flight) noexcept {
  Object& object = *flight.object;
  WorkQueue& queue = queues_.lock_home(object);
  const UnlockAtEnd lock{queue.mutex};
  if (object.phase() == Phase::cancelling) return;
  try {
    queue.extras_of(object).flights.push(flight);
  } catch (const std::bad_alloc&) {
    return;  // No shutdown will wait for this work.
  }
  queue.lifetimes.note_waiting(*object.extras());
  flight.is_listed = true;
  flight.is_awaited = false;
  for (Permit* at = flight.permit; at; at = at->also) at->holder = flight.state;
}

template <class Unused>
void Driver<Unused>::end_flight(Flight& flight) noexcept {
  const Ref<Object> object = flight.object;
  WorkQueue& queue = queues_.lock_home(*object);
  const bool is_awaited = flight.is_listed && flight.is_awaited;
  if (flight.is_listed) queue.unlist(flight);
  flight.object = {};
  if (is_awaited && object->extras()->findings) object->extras()->findings->doubt();
  // Once the scheduler has stopped, no worker would take a candidate off its list.
  const bool has_work =
      !shutdown_.has_stopped() && (queue.reconsider(*object) || flight.permit || is_awaited);
  has_work ? unlock_and_wake(queue) : queue.mutex.unlock();
  if (is_awaited && is_stopping()) revise(nullptr, &Findings::doubt);
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::begin_errand(Object& object) noexcept {
  WorkQueue& queue = queues_.lock_home(object);
  ++object.extras()->errands;
  queue.lifetimes.note_waiting(*object.extras());
  queue.mutex.unlock();
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::end_errand(Object& object) noexcept {
  const Ref<Host> kept = Ref<Host>::share(this);
  WorkQueue& queue = queues_.lock_home(object);
  --object.extras()->errands;
  const bool was_waited_for = phase() == Phase::finishing;
  reconsider(queue, object);
  if (!was_waited_for) return;
  queues_.lock_all();
  unlock_all();
}

template <class Unused>
ACTIVO_DETAIL_RARE bool Driver<Unused>::send_until_stopped(Message& message) noexcept {
  WorkQueue& queue = queues_.lock_home(*message.object);
  const bool accepted = !shutdown_.has_stopped();
  if (accepted) queue.admit(message);
  unlock_and_wake(queue);
  return accepted;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
