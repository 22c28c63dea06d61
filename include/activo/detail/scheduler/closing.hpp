// The steps by which one object's work is brought to an end. For the holder of its home queue's
// lock.
//
// The shutdown of a scheduler takes them for each object, that of an object for itself, and an
// object whose last proxy has gone takes only the last:
//
//   1. begin() wakes the messages that may not sleep in the new phase, to be cancelled unless they
//   are
//      due. From `draining` on, it also decides each wait for room.
//   2. While it is `finishing`, whenever no message can run and no task or coroutine is on its way,
//      give_up() cancels what they could be waiting for in vain. If there is nothing, it drains.
//   3. Once only guarded calls are left, nothing can open their guards. So they are asked a last
//      time, and cancelled on a no.
#pragma once

#include <atomic>
#include <utility>

#include "activo/detail/scheduler/finishing.hpp"
#include "activo/detail/scheduler/work_queue.hpp"

namespace activo::detail {

class Closing {
  using Kind = MessageOptions::Kind;

 public:
  // Step 1. The phase of the object, or of its scheduler, has just become stricter.
  ACTIVO_DETAIL_RARE static void begin(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Phase phase = extras.object.phase();
    const Clock::time_point now = extras.object.host().now();
    for_sleepers(extras, [&](MessageOptions& options) {
      const bool is_cut = options.due > now && !may_sleep_in(phase, options);
      // A task that sleeps may have been suspended since, which it has yet to notice.
      if (!is_cut && options.due > now && options.kind != Kind::step) return;
      options.cut_short = is_cut;
      options.asks_anew = true;
      queue.wake(options);
    });
    queue.ready.push_all(extras.guarded.take_all());
    if (phase >= Phase::draining && extras.admission) end_waits_for_room(queue, extras);
  }

  // Step 2. Returns false if there was nothing to cancel.
  ACTIVO_DETAIL_RARE static bool give_up(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const bool cut_any = cut(queue, extras, [](MessageOptions& options) {
      if (options.kind == Kind::step) return !options.message->original().state();
      return options.kind != Kind::stretch && options.kind != Kind::limit;
    });
    return ask_guards_finally(queue, extras) || cut_any;
  }

  // Step 3. Returns false if the object has no guarded call.
  ACTIVO_DETAIL_NOINLINE static bool ask_guards_finally(WorkQueue& queue,
                                                        ObjectExtras& extras) noexcept {
    if (extras.guarded.size() == 0) return false;
    queue.ready.push_all(extras.guarded.take_all());
    return extras.guards_are_final = true;
  }

  // Wakes all the object's sleepers, to be cancelled. Returns false if it has none.
  ACTIVO_DETAIL_RARE static bool cut_all(WorkQueue& queue, ObjectExtras& extras) noexcept {
    return cut(queue, extras, [](MessageOptions&) { return true; });
  }

  // Returns an object for the caller to destroy, or null. The inbox must have been emptied since
  // the last reconsider(), so that no message is overlooked.
  static Object* take_finished(WorkQueue& queue) noexcept {
    while (Object* const object = queue.lifetimes.take_candidate()) {
      if (!object->is_ending || object->load() > 0) continue;
      if (!object->extras() || is_finished(queue, *object->extras())) {
        return &queue.lifetimes.retire(*object);
      }
    }
    return nullptr;
  }

 private:
  // The object has no message that is ready or running. If it is not finished, this may make some.
  ACTIVO_DETAIL_NOINLINE static bool is_finished(WorkQueue& queue, ObjectExtras& extras) noexcept {
    if (extras.phase.load(std::memory_order_relaxed) == Phase::finishing) {
      if (Finishing{extras.object.place()}.goes_on(extras) || give_up(queue, extras)) return false;
      extras.phase.store(Phase::draining, std::memory_order_relaxed);
      begin(queue, extras);
      if (extras.object.load() > 0) return false;
    }
    if (extras.pins > 0 || extras.sleepers > extras.periodic) return false;
    return !(extras.periodic > 0 && cut_all(queue, extras)) && !ask_guards_finally(queue, extras);
  }

  template <class Visit>
  static void for_sleepers(ObjectExtras& extras, Visit visit) noexcept {
    // A message that is woken may join the end of the list again, for its deadline.
    for (MessageOptions* next = extras.timed.front(); next && extras.sleepers > 0;) {
      MessageOptions& options = *std::exchange(next, next->next);
      if (options.asleep) visit(options);
    }
  }

  template <class Matches>
  static bool cut(WorkQueue& queue, ObjectExtras& extras, Matches matches) noexcept {
    const std::size_t before = extras.sleepers;
    for_sleepers(extras, [&](MessageOptions& options) {
      if (!matches(options)) return;
      options.cut_short = true;
      queue.wake(options);
    });
    return extras.sleepers < before;
  }

  // A drain runs what it sends itself, so those calls go past the limit. The others are refused.
  static void end_waits_for_room(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Object& object = extras.object;
    const bool is_alone = extras.phase.load(std::memory_order_relaxed) >= Phase::draining;
    while (AdmissionEntry* const entry = extras.admission->overrun()) {
      const Place sender = entry->room->sender;
      const bool is_inside = is_alone ? sender.object == &object : sender.host == &object.host();
      if (is_inside && object.phase() == Phase::draining) {
        queue.let_in(*entry);
      } else {
        Room& room = *std::exchange(entry->room, nullptr);
        queue.decide(queue.take_from_wait(room), Room::Outcome::stopped);
      }
    }
  }
};

}  // namespace activo::detail
