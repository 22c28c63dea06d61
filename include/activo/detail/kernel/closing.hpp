// The steps that bring one object's work to an end. The caller holds the lock of the object's home
// queue.
//
// A scheduler's shutdown takes these steps for each object, and an object's shutdown takes them for
// that object. An object whose last proxy has gone takes only step 4.
//
//   1. begin() wakes the messages that may not sleep in the new phase. Those that are not due are
//      cancelled. begin() also tells the object's features.
//   2. Whenever no message can run, an Inquiry finds out whether any of the work that waits will go
//      on. If so, the shutdown waits. If not, a drain's inquiry cancels the waits that it can.
//   3. In `finishing`, give_up() then cancels whatever the work might be waiting for in vain. If
//      there is nothing to cancel, the phase becomes `draining`.
//   4. Nothing can change the object any more. So its features give up the messages that they hold
//      for such a change, as guards do after asking a last time.
//   5. What is left waits for something that cannot be cancelled. Such coroutines are unwound, and
//      such calls in flight are no longer waited for.
//
// In `cancelling`, only the messages that may sleep through that phase are left for step 2.
#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include "activo/detail/kernel/changes.hpp"
#include "activo/detail/kernel/survey.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Closing {
  using Awaits = Timed::Awaits;

 public:
  // Step 1. The phase of the object, or of its scheduler, has just become stricter.
  ACTIVO_DETAIL_RARE static void begin(WorkQueue& queue, Extras& extras) noexcept {
    const Phase phase = extras.object.phase();
    const Clock::time_point now = extras.object.port().now();
    for_sleepers(extras, [&](Timed& sleeper) {
      const bool is_cut = sleeper.due > now && phase > sleeper.lasts_through;
      // Work that a drain would cut short may have been suspended, and has to notice the phase.
      const bool must_look =
          sleeper.awaits == Awaits::progress && sleeper.lasts_through < Phase::draining;
      if (!is_cut && !must_look && sleeper.due > now) return;
      sleeper.mark(is_cut && sleeper.is_lost_if_woken ? Message::doomed : Message::nudged);
      queue.wake(sleeper);
    });
    queue.tell_features(extras.object, Feature::Change::new_phase);
    if (phase == Phase::cancelling) drop_flights(queue, extras);
    if (extras.findings) extras.findings->doubt();
    queue.reconsider(extras.object);
  }

  // For step 2: whether the object has any work that an inquiry could be about.
  static bool has_waiting_work(const Extras& extras) noexcept {
    return extras.sleeping > 0 || extras.flights.front();
  }

  // For step 2 of a finish: whether it has to wait for an errand, or for work that goes on at a
  // time. The search begins where a yes is likeliest.
  ACTIVO_DETAIL_RARE static bool is_sure_to_go_on(const Extras& extras) noexcept {
    Message* at = extras.sleepers.last();
    while (at && !(as_timed(*at).awaits == Awaits::progress && as_timed(*at).due != never))
      at = extras.sleepers.before(*at);
    return at != nullptr || extras.errands > 0;
  }

  // For step 2: adds the object's waiting work to a survey whose phase has been set. Only an
  // object's own shutdown waits for the object's handovers.
  ACTIVO_DETAIL_RARE static void survey(Extras& extras, bool is_own, Survey& survey) {
    const bool finishes = survey.phase == Phase::finishing;
    for_sleepers(extras, [&](Timed& sleeper) {
      State* const state = sleeper.state();
      if (!state) return;
      if (sleeper.awaits == Awaits::progress) {
        survey.add(*state, Survey::Kind::work);
      } else if (finishes) {
        survey.add(*state, Survey::Kind::timer);
      }
    });
    for (Flight* flight = extras.flights.front(); flight; flight = flight->next) {
      if (flight->is_handover && !is_own) continue;
      if (flight->state->ended()) {
        survey.goes_on = flight->is_awaited = true;
      } else {
        survey.add(*flight->state,
                   flight->is_handover ? Survey::Kind::handover : Survey::Kind::work);
      }
    }
  }

  // The whole survey for an object's own shutdown.
  static void survey_alone(Extras& extras, Survey& all) {
    all.turns = extras.turns;
    all.is_busy = extras.object.load() > 0 || extras.object.dead ||
                  (all.phase == Phase::finishing && is_sure_to_go_on(extras));
    if (!all.is_busy) survey(extras, true, all);
  }

  // Step 3. Returns false if there was nothing to cancel.
  ACTIVO_DETAIL_RARE static bool give_up(WorkQueue& queue, Extras& extras) noexcept {
    const bool cut_any = cut(queue, extras, [](Timed& sleeper) {
      return sleeper.awaits != Awaits::progress || !sleeper.state();
    });
    return give_up_held(queue, extras) || cut_any;
  }

  // Step 4. Returns false if no feature has anything to give up.
  static bool give_up_held(WorkQueue& queue, Extras& extras) noexcept {
    bool any = false;
    for (Feature* at = extras.features; at; at = at->next) any = at->give_up(queue) || any;
    return any;
  }

  // Step 5. Wakes all the object's sleepers, to be cancelled. Returns false if it has none.
  ACTIVO_DETAIL_RARE static bool cut_all(WorkQueue& queue, Extras& extras) noexcept {
    return cut(queue, extras, [](Timed&) { return true; });
  }

  // Step 5. Returns false if the object has no flight.
  ACTIVO_DETAIL_RARE static bool drop_flights(WorkQueue& queue, Extras& extras) noexcept {
    if (!extras.flights.front()) return false;
    while (Flight* const flight = extras.flights.front()) queue.unlist(*flight);
    queue.has_dropped_flight = true;
    if (extras.findings) extras.findings->doubt();
    queue.reconsider(extras.object);
    return true;
  }

  // What a worker is to do about an object, outside the lock. At most one member is set.
  struct Due {
    Object* finished = nullptr;  // To be destroyed.
    Object* in_doubt = nullptr;  // To be the subject of an inquiry.
  };

  // The inbox must have been emptied since the last reconsider(), so that no message is overlooked.
  static Due take_due(WorkQueue& queue) noexcept {
    Due due;
    while (!due.finished && !due.in_doubt && queue.lifetimes.has_candidates()) {
      Object& object = *queue.lifetimes.take_candidate();
      if (!object.is_ending() || object.load() > 0 || object.dead) continue;
      const Next next = object.extras() ? take_steps(queue, *object.extras()) : Next::destroy;
      if (next == Next::destroy) due.finished = &queue.lifetimes.retire(object, queue.timers);
      if (next == Next::inquire) (due.in_doubt = &object)->extras()->findings->start_asking();
    }
    queue.set(WorkQueue::has_candidates, queue.lifetimes.has_candidates());
    return due;
  }

 private:
  enum class Next { wait, inquire, destroy };
  using Answer = Findings::Answer;

  // Steps 2 to 5, for an object that has no message that is ready or running. They may make some of
  // its messages ready. The phase is stored relaxed, because the queue's lock guards its writes.
  ACTIVO_DETAIL_NOINLINE static Next take_steps(WorkQueue& queue, Extras& extras) noexcept {
    Object& object = extras.object;
    if (extras.findings && extras.findings->is_asking) return Next::wait;
    const Phase phase = object.is_closed() ? object.phase() : Phase::open;
    if (phase != Phase::open) {
      const Answer answer = extras.findings->answer_after(extras.turns);
      // The watch may ring only after the work is over, and the scheduler may stop before that.
      if (answer == Answer::goes_on && has_waiting_work(extras)) return Next::wait;
      if (phase == Phase::finishing && is_sure_to_go_on(extras)) return Next::wait;
      if (answer == Answer::unknown && has_waiting_work(extras)) return Next::inquire;
      if (phase == Phase::finishing) {
        if (give_up(queue, extras) || answer == Answer::cycle) return Next::wait;
        extras.phase.store(Phase::draining, std::memory_order_relaxed);
        return begin(queue, extras), Next::wait;
      }
      const auto is_in_the_way = [](Timed& sleeper) { return sleeper.is_in_the_way = true; };
      if (awaits_outside(extras) || give_up_held(queue, extras) || answer == Answer::cycle ||
          cut(queue, extras, is_in_the_way) || drop_flights(queue, extras)) {
        return Next::wait;
      }
    }
    if (extras.errands > 0 || extras.sleeping > extras.sleeping_lightly) return Next::wait;
    if (cut_all(queue, extras)) return Next::wait;
    for (const Feature* at = extras.features; at; at = at->next) {
      if (at->has_backlog()) return Next::wait;  // Those messages may yet change the object.
    }
    if (give_up_held(queue, extras)) return Next::wait;
    for (const Feature* at = extras.features; at; at = at->next) {
      if (at->held > 0) return Next::wait;
    }
    return Next::destroy;
  }

  // Each message that may sleep through any phase stands for one errand, which step 5 can end.
  static bool awaits_outside(Extras& extras) noexcept {
    std::size_t inside = 0;
    for_sleepers(extras,
                 [&](Timed& one) { inside += one.lasts_through == Phase::cancelling ? 1 : 0; });
    return extras.errands > inside;
  }

  // `visit` may wake the sleeper that it is given.
  template <class Visit>
  static void for_sleepers(Extras& extras, Visit visit) {
    for (Message* next = extras.sleepers.first(); next;)
      visit(as_timed(*std::exchange(next, extras.sleepers.after(*next))));
  }

  template <class Matches>
  static bool cut(WorkQueue& queue, Extras& extras, Matches matches) noexcept {
    const std::size_t before = extras.sleeping;
    for_sleepers(extras, [&](Timed& sleeper) {
      if (!matches(sleeper)) return;
      sleeper.mark(Message::doomed);
      queue.wake(sleeper);
    });
    return extras.sleeping < before;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
