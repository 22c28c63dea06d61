// The steps by which one object's work is brought to an end. For the holder of its home queue's
// lock.
//
// The shutdown of a scheduler takes them for each object, that of an object for itself, and an
// object whose last proxy has gone takes only the last:
//
//   1. begin() wakes the messages that may not sleep in the new phase, to be cancelled unless they
//   are
//      due. From `draining` on, it also turns away the outside senders that wait for room.
//   2. While it is `finishing`, whenever no message can run and no task or coroutine is on its way,
//      give_up() cancels what they could be waiting for in vain. If there is nothing, it drains.
//   3. Once only guarded calls are left, nothing can open their guards. So they are asked a last
//      time, and cancelled on a no.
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

  // For step 2: whether the object has a task or a coroutine that is on its way.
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
    const Phase phase = extras.phase.load(std::memory_order_relaxed);
    if (extras.own_waits > 0 && (phase == Phase::finishing || phase == Phase::draining))
      return false;
    if (phase == Phase::finishing) {
      if (goes_on(queue, extras, extras.object.place()) || give_up(queue, extras)) return false;
      extras.phase.store(Phase::draining, std::memory_order_relaxed);
      begin(queue, extras);
      if (extras.object.load() > 0) return false;
    }
    if (extras.pins > 0 || extras.sleepers > extras.periodic) return false;
    return !(extras.periodic > 0 && cut_all(queue, extras)) && !ask_guards_finally(queue, extras);
  }

  // A message that only times out makes the work run out once more. The pauses double up to a
  // second.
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
    } catch (const std::bad_alloc&) {  // The next message will do as well.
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

  // A drain runs what it sends itself, so those calls go on waiting. But a worker must not block in
  // it, so that one's call goes past the limit.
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

}  // namespace activo::detail
