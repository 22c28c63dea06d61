// The steps that bring one object's work to an end. The caller holds the lock of the object's home
// queue.
//
// A scheduler's shutdown takes these steps for each object, and an object's shutdown takes them for
// that object. An object whose last proxy has gone takes only the last step.
//
//   1. begin() wakes the messages that may not sleep in the new phase. Those that are not due are
//      cancelled. From `draining` on, begin() also refuses the outside senders that wait for room.
//   2. In `finishing`, whenever no message can run and no task or coroutine can make progress,
//      give_up() cancels whatever they might be waiting for in vain. If there is nothing to cancel,
//      the phase becomes `draining`.
//   3. Once only guarded calls are left, nothing can open their guards. So the guards are asked a
//      last time, and the calls that they refuse are cancelled.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <new>
#include <utility>

#include "activo/detail/object/make_object.hpp"
#include "activo/detail/scheduler/finishing.hpp"
#include "activo/detail/scheduler/work_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Closing {
  using Kind = MessageOptions::Kind;

 public:
  // Step 1. The phase of the object, or of its scheduler, has just become stricter.
  ACTIVO_DETAIL_RARE static void begin(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Phase phase = extras.object.phase();
    const Clock::time_point now = extras.object.host().now();
    for_sleepers(extras, [&](MessageOptions& options) {
      const bool is_cut = options.due > now && !may_sleep_in(phase, options);
      // A sleeping task is always woken, because it may have been suspended and has to notice that.
      if (!is_cut && options.due > now && options.kind != Kind::step) return;
      options.cut_short = is_cut;
      options.asks_anew = true;
      queue.wake(options);
    });
    queue.ready.push_all(extras.guarded.take_all());
    if (phase >= Phase::draining && extras.admission) end_waits_for_room(queue, extras);
  }

  // For step 2: whether the object has a task or a coroutine that can still make progress.
  ACTIVO_DETAIL_RARE static bool goes_on(WorkQueue& queue, ObjectExtras& extras,
                                         Place scope) noexcept {
    const Finishing::Answer answer = Finishing{scope}.goes_on(extras);
    if (answer == Finishing::Answer::for_now) look_again_later(queue, extras);
    return answer != Finishing::Answer::no;
  }

  // Step 2. Returns false if there was nothing to cancel.
  ACTIVO_DETAIL_RARE static bool give_up(WorkQueue& queue, ObjectExtras& extras) noexcept {
    extras.next_look = at_once;  // The message of look_again_later() is cancelled with the others.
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

  // The scheduler is about to stop, so an object's own shutdown cannot go on waiting for room on
  // another scheduler. Returns false if the object's shutdown has no such wait. Relaxed: the phase
  // is written only under the queue's lock.
  ACTIVO_DETAIL_RARE static bool leave_own_waits(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Phase phase = extras.phase.load(std::memory_order_relaxed);
    if (extras.own_waits == 0 || phase == Phase::open || phase == Phase::cancelling) return false;
    extras.phase.store(Phase::cancelling, std::memory_order_relaxed);
    queue.lifetimes.reconsider(extras.object);
    return true;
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
  // Whether the object can be destroyed. It must have no message that is ready or running. If the
  // object is not finished, this function may make some of its messages ready. The phase is
  // accessed relaxed, because it is written only under the queue's lock.
  ACTIVO_DETAIL_NOINLINE static bool is_finished(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Phase phase = extras.phase.load(std::memory_order_relaxed);
    // Room in the object itself can only come from the steps below, so it is not waited for here.
    const bool waits_elsewhere = extras.own_waits > extras.waits_on_itself;
    if (waits_elsewhere && (phase == Phase::finishing || phase == Phase::draining)) return false;
    if (phase == Phase::finishing) {
      if (goes_on(queue, extras, extras.object.place()) || give_up(queue, extras)) return false;
      extras.phase.store(Phase::draining, std::memory_order_relaxed);
      begin(queue, extras);
      if (extras.object.load() > 0) return false;
    }
    if (extras.pins > 0 || extras.sleepers > extras.periodic) return false;
    return !(extras.periodic > 0 && cut_all(queue, extras)) && !ask_guards_finally(queue, extras);
  }

  // Queues an empty message that only times out. When it does, a worker runs out of work again, and
  // so asks goes_on() again. The pauses double from 10 ms up to a second.
  ACTIVO_DETAIL_RARE static void look_again_later(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const Clock::time_point now = extras.object.host().now();
    if (now < extras.next_look) return;
    try {
      std::unique_ptr<MessageOptions> timed{new_plain_options(extras.object, nullptr)};
      Message& message = *new EmptyMessage;
      extras.look_pause = std::clamp<Clock::duration>(
          2 * extras.look_pause, std::chrono::milliseconds{10}, std::chrono::seconds{1});
      timed->due = never;
      timed->deadline = extras.next_look = later(now, extras.look_pause);
      timed->expires = true;
      message.address(std::move(timed), Priority::normal);
      queue.collect_and_admit(message);
    } catch (const std::bad_alloc&) {  // The next message will also cause another look.
    }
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

  // Ends the waits for room of senders outside the drain. A drain must run the calls that it sends
  // itself, so those go on waiting. But a drain must not block a worker, so the call of a sender
  // that blocks goes past the capacity. Relaxed: the phase is written under the queue's lock.
  ACTIVO_DETAIL_RARE static void end_waits_for_room(WorkQueue& queue,
                                                    ObjectExtras& extras) noexcept {
    const Object& object = extras.object;
    const bool is_alone = extras.phase.load(std::memory_order_relaxed) >= Phase::draining;
    for (Room* next = extras.rooms.front(); next;) {
      Room& room = *std::exchange(next, next->next);
      const Place from = room.sent_from;
      const bool is_inside = is_alone ? from.object == &object : from.host == &object.host();
      if (!is_inside || object.phase() == Phase::cancelling) {
        queue.decide(queue.take_from_wait(room), Room::Outcome::stopped);
      } else if (room.blocks_sender) {
        extras.admission->admit_waiter(*room.call->rare());
        queue.let_in(*room.call->rare());
      }
    }
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
