// The steps that bring one object's work to an end. The caller holds the lock of the object's home
// queue.
//
// A scheduler's shutdown takes these steps for each object, and an object's shutdown takes them for
// that object. An object whose last proxy has gone takes only step 4.
//
//   1. begin() wakes the messages that may not sleep in the new phase. Those that are not due are
//      cancelled. From `draining` on, begin() also refuses the outside senders that wait for room.
//   2. Whenever no message can run, an Inquiry finds out whether any of the work that waits will go
//      on. If so, the shutdown waits. If not, a drain's inquiry cancels the waits that it can.
//   3. In `finishing`, give_up() then cancels whatever the work might be waiting for in vain. If
//      there is nothing to cancel, the phase becomes `draining`.
//   4. Nothing can open a guard any more. So the guards are asked a last time, and the calls that
//      they refuse are cancelled.
//   5. What is left waits for something that cannot be cancelled. Such coroutines are unwound, and
//      such calls in flight are no longer waited for.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include "activo/detail/scheduler/inquiry.hpp"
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
      options.cut_short = is_cut && is_lost_if_woken(options);
      options.asks_anew = true;
      queue.wake(options);
    });
    queue.ready.push_all(extras.guarded.take_all());
    if (phase >= Phase::draining && extras.admission) end_waits_for_room(queue, extras);
    if (phase == Phase::cancelling) drop_flights(queue, extras);
    extras.findings.doubt();
    queue.lifetimes.reconsider(extras.object);
  }

  // For step 2: whether the object has any work that an inquiry could be about.
  static bool has_waiting_work(const ObjectExtras& extras) noexcept {
    return extras.sleepers > 0 || extras.flights.front();
  }

  // For step 2 of a finish: whether it has to wait for another library, or for a task's time. The
  // search begins where a yes is likeliest.
  ACTIVO_DETAIL_RARE static bool is_sure_to_go_on(const ObjectExtras& extras) noexcept {
    const MessageOptions* at = extras.timed.back();
    while (at && !(at->asleep && at->kind == Kind::step && at->due != never)) {
      at = extras.timed.before(*at);
    }
    return at != nullptr || extras.pins > 0;
  }

  // For step 2: adds the object's waiting work to a survey whose phase has been set. Only an
  // object's own shutdown waits for the room that the object has asked for.
  ACTIVO_DETAIL_RARE static void survey(ObjectExtras& extras, bool is_own, Survey& survey) {
    const bool finishes = survey.phase == Phase::finishing;
    for (MessageOptions* at = extras.timed.front(); at; at = at->next) {
      State* const state = at->asleep ? at->message->original().state() : nullptr;
      if (!state || at->kind == Kind::limit) continue;
      if (at->kind == Kind::call || at->kind == Kind::timer) {
        if (finishes) survey.add(*state, Survey::Kind::timer);
      } else {
        survey.add(*state, Survey::Kind::work);
      }
    }
    for (Flight* flight = extras.flights.front(); flight; flight = flight->next) {
      if (flight->is_for_room && !is_own) continue;
      if (flight->state->ended()) {
        survey.goes_on = flight->is_awaited = true;
      } else {
        survey.add(*flight->state, flight->is_for_room ? Survey::Kind::room : Survey::Kind::work);
      }
    }
  }

  // The whole survey for an object's own shutdown.
  static void survey_alone(ObjectExtras& extras, Survey& all) {
    all.turns = extras.turns;
    all.is_busy = extras.object.load() > 0 || extras.object.dead ||
                  (all.phase == Phase::finishing && is_sure_to_go_on(extras));
    if (!all.is_busy) survey(extras, true, all);
  }

  // Step 3. Returns false if there was nothing to cancel.
  ACTIVO_DETAIL_RARE static bool give_up(WorkQueue& queue, ObjectExtras& extras) noexcept {
    const bool cut_any = cut(queue, extras, [](MessageOptions& options) {
      if (options.kind == Kind::step) return !options.message->original().state();
      return options.kind == Kind::call || options.kind == Kind::timer;
    });
    return ask_guards_finally(queue, extras) || cut_any;
  }

  // Step 4. Returns false if the object has no guarded call.
  ACTIVO_DETAIL_NOINLINE static bool ask_guards_finally(WorkQueue& queue,
                                                        ObjectExtras& extras) noexcept {
    if (extras.guarded.size() == 0) return false;
    queue.ready.push_all(extras.guarded.take_all());
    return extras.guards_are_final = true;
  }

  // Step 5. Wakes all the object's sleepers, to be cancelled. Returns false if it has none.
  ACTIVO_DETAIL_RARE static bool cut_all(WorkQueue& queue, ObjectExtras& extras) noexcept {
    return cut(queue, extras, [](MessageOptions&) { return true; });
  }

  // Step 5. Returns false if the object has no flight.
  ACTIVO_DETAIL_RARE static bool drop_flights(WorkQueue& queue, ObjectExtras& extras) noexcept {
    if (!extras.flights.front()) return false;
    while (Flight* const flight = extras.flights.front()) queue.unlist(*flight);
    queue.has_dropped_flight = true;
    extras.findings.doubt();
    queue.lifetimes.reconsider(extras.object);
    return true;
  }

  // What a worker is to do about an object, outside the lock. At most one member is set.
  struct Due {
    Object* finished = nullptr;  // To be destroyed.
    Object* in_doubt = nullptr;  // To be the subject of an inquiry.
  };

  // The inbox must have been emptied since the last reconsider(), so that no message is overlooked.
  static Due take_due(WorkQueue& queue) noexcept {
    while (Object* const object = queue.lifetimes.take_candidate()) {
      if (!object->is_ending || object->load() > 0 || object->dead) continue;
      const Next next = object->extras() ? take_steps(queue, *object->extras()) : Next::destroy;
      if (next == Next::destroy) return {&queue.lifetimes.retire(*object)};
      if (next == Next::inquire) return object->extras()->findings.start_asking(), Due{{}, object};
    }
    return {};
  }

 private:
  enum class Next { wait, inquire, destroy };
  using Answer = Findings::Answer;

  // Steps 2 to 5, for an object that has no message that is ready or running. They may make some of
  // its messages ready. The phase is stored relaxed, because the queue's lock guards its writes.
  ACTIVO_DETAIL_NOINLINE static Next take_steps(WorkQueue& queue, ObjectExtras& extras) noexcept {
    Object& object = extras.object;
    if (extras.findings.is_asking) return Next::wait;
    const Phase phase = object.is_closed() ? object.phase() : Phase::open;
    if (phase == Phase::finishing || phase == Phase::draining) {
      const Answer answer = extras.findings.answer_after(extras.turns);
      if (answer == Answer::goes_on) return Next::wait;
      if (phase == Phase::finishing && is_sure_to_go_on(extras)) return Next::wait;
      if (answer == Answer::unknown && has_waiting_work(extras)) return Next::inquire;
      if (phase == Phase::finishing) {
        if (give_up(queue, extras) || answer == Answer::cycle) return Next::wait;
        extras.phase.store(Phase::draining, std::memory_order_relaxed);
        return begin(queue, extras), Next::wait;
      }
      if (extras.pins > 0 || ask_guards_finally(queue, extras) || answer == Answer::cycle ||
          cut_all(queue, extras) || drop_flights(queue, extras)) {
        return Next::wait;
      }
    }
    const bool has_backlog = extras.members && extras.members->has_backlog();
    if (extras.pins > 0 || extras.sleepers > extras.periodic || has_backlog) return Next::wait;
    const bool has_more =
        (extras.periodic > 0 && cut_all(queue, extras)) || ask_guards_finally(queue, extras);
    return has_more ? Next::wait : Next::destroy;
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
      const Scope scope{{&object.host(), is_alone ? &object : nullptr}};
      const bool is_inside = scope.contains(room.sent_from) || scope.contains(room.sent_for);
      if (!is_inside || object.phase() == Phase::cancelling) {
        queue.decide(queue.take_from_wait(room), Room::Outcome::stopped);
      } else if (room.blocks_sender) {
        queue.overrun(room);
      }
    }
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
