// Finds out what the unfinished work of a shutdown waits for, at a moment when none of it can run.
//
// A drain waits for calls that will run by themselves, on any scheduler, and for whatever time
// those take. It cancels its own work's other waits, but only once no such call is left, since one
// might yet set a promise or open a guard. A finish also waits for times and for the outside.
// A cancel waits as a drain does, but not for the times and tasks of work that it could not cancel.
//
// A worker makes the inquiry as a chore, with no lock held. It stops at the first piece of work
// that goes on. All that it has read is in its Watch, which tells the shutdown when to ask again.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/kernel/deadlock.hpp"
#include "activo/detail/kernel/findings.hpp"
#include "activo/detail/kernel/survey.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Inquiry {
 public:
  using Answer = Findings::Answer;

  // What a shutdown concerns: one object, or with null a whole scheduler.
  struct Scope {
    Place place() const noexcept { return {host, object}; }
    bool contains(Place other) const noexcept { return place().contains(other); }

    Host* host;
    Object* object;
  };

  Inquiry(Scope scope, Watch& watch) noexcept : own_{scope}, watch_(watch) {}

  // `turns` is set to the count for which the answer holds.
  ACTIVO_DETAIL_RARE Answer run(std::uint64_t& turns) {
    Examination own{*this, own_};
    const bool goes_on = own.goes_on(false);
    turns = own.survey.turns;
    if (own.survey.is_busy) return Answer::unknown;
    if (goes_on) return Answer::goes_on;

    // Other shutdowns that hold some of the work will release it, unless they wait for this one.
    const bool can_release = can_release_;
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
    for (std::size_t i = 0; i < others_.size(); ++i) {
      Examination other{*this, others_[i].scope};
      if (other.goes_on(true)) return Answer::goes_on;
      // If both have waits to cancel, neither may leave the first move to the other.
      if (!other.has_waits_to_cancel() || own.has_waits_to_cancel()) continue;
      // It may be waiting for this shutdown, which was busy when it last looked.
      others_[i].scope.host->note_cycle(others_[i].scope.object);
      return Answer::goes_on;
    }
    if (!others_.empty() && !is_awaited_) return Answer::goes_on;

    // The walk has relied on the survey, which a turn may have outdated before the watch was set.
    if (own.is_outdated() || watch_.has_rung() || own.cancel_waits()) return Answer::unknown;
    // A finish gives up what it can, and leaves the rest of a cycle to its time limit.
    if (!can_release) return own.meets_time_limit ? Answer::cycle : Answer::stuck;
    // They may have last looked before the cycle was closed.
    for (const Other& other : others_) other.scope.host->note_cycle(other.scope.object);
    return Answer::cycle;
  }

 private:
  // What a piece of work needs. If it has several needs, the one that comes last here counts.
  enum class Need {
    nothing,
    outside,  // Something that may or may not happen. A finish waits for it.
    stuck,    // Something that will not happen until a shutdown gives up some work.
    moving,   // Something that will happen by itself.
  };

  // A wait that a drain cancels: the work of `source` if nobody else needs that, and otherwise only
  // the wait of `follower` for it.
  struct IdleWait {
    State* source;
    State* follower;
    Link* link;
  };

  struct Other {
    Scope scope;
    Ref<Object> kept;
  };

  // The search through the work of one shutdown.
  class Examination {
   public:
    Examination(Inquiry& inquiry, Scope scope) noexcept
        : inquiry_(inquiry), watch_(inquiry.watch_), scope_(scope) {}

    ACTIVO_DETAIL_RARE bool goes_on(bool is_other) {
      scope_.host->survey(scope_.object, survey, is_other);
      if (survey.is_busy || survey.goes_on) return true;
      std::size_t bound = 1;
      while (bound < survey.entries.size()) bound *= 2;
      for (std::size_t i = 0; i < bound; ++i) {
        const std::size_t index = Walk::scattered(i, bound);
        if (index >= survey.entries.size()) continue;
        if (goes_on(*survey.entries[index].state, survey.entries[index].kind)) return true;
      }
      // Such a state is about to end if it has lost an input, although its others may be stuck.
      for (State* const choice : choices_) {
        for (std::size_t i = 0; const Link* const link = choice->input(i); ++i) {
          if (!link->source.load()) return true;
        }
      }
      return false;
    }

    bool is_outdated() const {
      Survey again;
      scope_.host->survey(scope_.object, again, false);
      return again.is_busy || again.goes_on || again.turns != survey.turns;
    }

    bool has_waits_to_cancel() const noexcept { return !finishes() && !idle_waits_.empty(); }

    // Returns whether any wait has been cancelled. The cancellation then passes down its chain.
    ACTIVO_DETAIL_RARE bool cancel_waits() noexcept {
      if (!has_waits_to_cancel()) return false;
      bool any = false;
      for (const auto [source, follower, link] : idle_waits_) {
        State& state = follower ? *follower : *source;
        const bool was_asked = source->cancel_requested();
        if (state.withdraw()) {
          const Deferral deferral;
          state.end(FutureState::cancelled);
          for (std::size_t i = 0; Link* const input = state.input(i); ++i) state.cut(*input);
        } else if (follower && !state.ended() && !state.stop_waiting_for(*link, *source)) {
          if (source->cancel_requested() == was_asked) continue;
        }
        any = true;
      }
      return any;
    }

    Survey survey;
    bool meets_time_limit = false;  // Set only in a finish.

   private:
    // The marks of the walk.
    static constexpr unsigned in_call = 1;    // A call outside the scope waits for the state.
    static constexpr unsigned untouched = 2;  // The state is not this shutdown's to cancel.
    static constexpr unsigned hurried = 4;    // In `cancelling`, the cancel has not reached it.

    bool finishes() const noexcept { return survey.phase == Phase::finishing; }
    bool cancels() const noexcept { return survey.phase == Phase::cancelling; }

    bool goes_on(State& work, Survey::Kind kind) {
      if (kind == Survey::Kind::timer) return leads_to_borrower(work) && !is_held(work);
      watch_.add(work);
      walk_.go_to(work, kind == Survey::Kind::work ? 0 : untouched);
      Need need = Need::nothing;
      while (State* const state = need == Need::moving ? nullptr : next()) {
        need = (std::max)(need, visit(*state, state == &work && kind != Survey::Kind::worker));
      }
      // An object's drain waits for its room as a finish does, so that a pipeline loses nothing.
      const bool is_patient = finishes() || kind == Survey::Kind::handover;
      return need == Need::moving || (need == Need::outside && is_patient);
    }

    State* next() {
      State* state = walk_.next();
      if (state || holders_.empty()) return state;
      walk_.go_to(*holders_.pop(), in_call | untouched);
      return walk_.next();
    }

    // Work that needs any one of several permits goes on if any of their holders does.
    void note_other_holders(State& waiting, const State& first) {
      if (!seen_holders_.insert(&first).second) return;
      AwaitedPermits permits{walk_.pins};
      waiting.find_permits(permits, nullptr);
      for (const AwaitedPermit& one : permits.all) {
        if (one.holder && one.holder != &first) holders_.push(one.holder);
      }
    }

    // A coroutine that belongs to no object in the scope can be found only through what it awaits.
    bool leads_to_borrower(State& timer) {
      return leads_to(timer, [&](State& state) {
        if (state.ended()) return false;
        watch_.add(state);
        return state.borrows_arguments() && !scope_.contains(state.place());
      });
    }

    // A delayed call may come due and then be held by its guard, which does not change its state.
    // So this also watches the call's object.
    bool is_held(State& delayed) {
      Obstacle obstacle;
      walk_.pins.adopt([&] { return delayed.describe(obstacle, watch_), obstacle.behind; });
      return obstacle.behind || obstacle.kind == Obstacle::Kind::change;
    }

    Need visit(State& state, bool is_first) {
      if (state.ended()) return Need::moving;
      if (!is_first) watch_.add(state);
      const Place place = state.place();
      const bool is_inside = scope_.contains(place);
      const bool has_started = place.host && state.status() == FutureState::running;
      // It has an entry of its own, and this work goes on when that does.
      const bool has_entry = is_inside && has_started && (!cancels() || state.borrows_arguments());
      if (!is_first && has_entry && has_input(state)) return Need::stuck;

      const bool may_hurry = cancels() && (walk_.marks() & in_call) == 0;
      const bool is_shared = walk_.is_shared() || (may_hurry && is_shield(walk_.follower()));
      const unsigned marks = walk_.marks() | (has_started && !is_inside ? in_call : 0) |
                             (may_hurry && is_shared ? hurried : 0);
      const IdleWait at_follower{&state, walk_.follower(), walk_.link()};
      const bool may_cancel = (marks & untouched) == 0 && walk_.link();
      // The clean-up of a finally() is not waited for until its source has ended.
      const auto inputs = walk_.enter(marks | (is_shared ? untouched : 0), state.mirrors_input());
      if (inputs != Walk::Inputs::none) {
        if (is_shared && may_cancel) idle_waits_.push(at_follower);
        if (inputs == Walk::Inputs::seen) return Need::stuck;
        if (state.needs_any_input()) choices_.push(&state);
        if (finishes() && state.time_limit()) meets_time_limit = true;
        Host* const clock = waits_for_time(marks) ? state.time_limit() : nullptr;
        return clock ? need_of_worker(state, Ref<Host>::share(clock)) : Need::nothing;
      }

      Obstacle obstacle;
      if (!state.is_claimed() && !state.input(0)) obstacle.kind = Obstacle::Kind::outside;
      // Of the work that runs by itself, only a task is unclaimed and has no message.
      if ((marks & hurried) == 0 || obstacle.kind != Obstacle::Kind::outside || state.message())
        walk_.pins.adopt([&] { return state.describe(obstacle, watch_), obstacle.behind; });
      const Need need =
          obstacle.behind ? Need::nothing : need_of(state, obstacle, marks, is_inside);
      if (obstacle.behind) {
        walk_.go_to(*obstacle.behind, marks | in_call | untouched);
        note_other_holders(state, *obstacle.behind);
      }
      // What is inside, or in another shutdown, is given up by that shutdown's own steps.
      const bool is_idle = !is_inside && need != Need::moving && !is_running_call(state) &&
                           !(need == Need::stuck && obstacle.object);
      if (may_cancel && is_idle) {
        // A post that waits for room is never lost, and a promise stays its owner's to end. But a
        // finally() has to wait for its source, and another object's call is cancelled whole.
        const bool is_handover = state.is_pause() && !state.message();
        const bool is_promise = obstacle.kind == Obstacle::Kind::outside && !place.host &&
                                (marks & in_call) == 0 && !at_follower.follower->mirrors_input();
        if (is_shared || is_handover || is_promise) {
          idle_waits_.push(at_follower);
        } else if (!state.is_claimed() && !state.cancel_requested()) {
          idle_waits_.push({&state, nullptr, nullptr});
        }
      }
      return need;
    }

    static bool waits_for_time(unsigned marks) noexcept {
      return (marks & (in_call | hurried)) == in_call;
    }

    static bool is_shield(const State* state) noexcept {
      return state && !state->has_started() && !state->passes_cancel_on();
    }

    static bool is_running_call(State& state) noexcept {
      return state.message() && state.has_started() && state.needs_turn();
    }

    static bool has_input(State& state) noexcept {
      std::size_t i = 0;
      while (state.input(i) && !state.input(i)->source.load()) ++i;
      return state.input(i) != nullptr;
    }

    Need need_of(State& state, const Obstacle& obstacle, unsigned marks, bool is_inside) {
      using Kind = Obstacle::Kind;
      switch (obstacle.kind) {
        case Kind::none:
        case Kind::turn: {
          const Need need = need_of_worker(state, state.scheduler());
          return need == Need::moving && needs_holders(state) ? Need::stuck : need;
        }
        case Kind::time:
          return finishes() || waits_for_time(marks) ? need_of_worker(state, state.scheduler())
                                                     : Need::outside;
        case Kind::errand:
          return waits_for_errand(state, marks, is_inside) ? Need::moving : Need::stuck;
        case Kind::outside:
          return Need::outside;
        default:
          return is_inside ? Need::stuck : need_of_object(obstacle);
      }
    }

    // Whether `waiting` needs a permit that no running call will give back, since those are held
    // up. The walk then goes on to the calls in flight that have the others.
    bool needs_holders(State& waiting) {
      AwaitedPermits permits{walk_.pins};
      waiting.find_permits(permits, nullptr);
      for (const AwaitedPermit& one : permits.all) {
        if (!one.holder &&
            !BlockedThread<Unused>::is_held_up(waiting, scope_.place(), finishes(), one))
          return false;
      }
      for (const AwaitedPermit& one : permits.all) {
        if (one.holder && seen_holders_.insert(one.permit).second) holders_.push(one.holder);
      }
      return !permits.all.empty();
    }

    // An object's shutdown waits for errands. A scheduler's drain waits only for those of another
    // scheduler's objects, and its cancel for none.
    bool waits_for_errand(const State& state, unsigned marks, bool is_inside) const noexcept {
      if (is_inside || !state.place().host) return scope_.object || finishes();
      return !cancels() || (scope_.object && (marks & hurried) == 0);
    }

    // The state needs only that `host`, if there is one, goes on.
    Need need_of_worker(State& state, const Ref<Host>& host) {
      if (!std::exchange(inquiry_.watches_threads_, true)) BlockedThread<Unused>::watch_all(watch_);

      const bool is_other = host && host.get() != scope_.host;
      if (is_other && !host->runs_by_itself() && !is_running_call(state)) return Need::outside;
      return BlockedThread<Unused>::is_held_up(state, scope_.place(), finishes()) ? Need::stuck
                                                                                  : Need::moving;
    }

    // The state needs an object outside the scope to change or to end.
    Need need_of_object(const Obstacle& obstacle) {
      Object& object = *obstacle.object;
      const Phase phase = object.phase();
      if (phase == Phase::cancelling && obstacle.kind != Obstacle::Kind::end) return Need::moving;
      const bool needs_change = obstacle.kind == Obstacle::Kind::change;
      if (phase == Phase::open || (needs_change && phase == Phase::finishing && !finishes())) {
        return Need::outside;
      }
      inquiry_.can_release_ = inquiry_.can_release_ || obstacle.kind != Obstacle::Kind::end;
      inquiry_.note_other({&object.port(), object.is_closed() ? &object : nullptr},
                          obstacle.object);
      return Need::stuck;
    }

    Inquiry& inquiry_;
    Watch& watch_;
    const Scope scope_;
    Walk walk_;
    Stack<State*> choices_;  // The states that need only one of their inputs.
    Stack<State*> holders_;  // The walk has yet to go to these.
    Addresses seen_holders_;
    Stack<IdleWait> idle_waits_;
  };

  void note_other(Scope other, const Ref<Object>& kept) {
    const bool is_own = own_.contains(other.place());
    is_awaited_ = is_awaited_ || is_own || other.contains(own_.place());
    const void* const name = other.object ? static_cast<const void*>(other.object) : other.host;
    if (!is_own && known_.insert(name).second) others_.push({other, kept});
  }

  const Scope own_;
  Watch& watch_;
  Stack<Other> others_;  // The other shutdowns that hold some of the work.
  Addresses known_;
  bool is_awaited_ = false;   // One of the others waits for this shutdown.
  bool can_release_ = false;  // One of them holds a call, which it can give up.
  bool watches_threads_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
