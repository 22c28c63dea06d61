// Decides for Shutdown::finish whether any task or coroutine can still make progress, at a moment
// when no message can run.
//
// A task or a coroutine can make progress if it waits for a time, for another library, or for a
// future that can end without help from the objects that are being shut down. The caller holds the
// locks of the home queues of all those objects.
//
// The question is asked each time the work runs out. So the search begins where a yes is likeliest,
// and stops at the first yes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <set>
#include <vector>

#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Finishing {
  using Kind = MessageOptions::Kind;

 public:
  enum class Answer {
    no,
    yes,
    for_now,  // Yes, but that can change without a message, so the caller must ask again later.
  };

  // With no `object`, the whole scheduler is being shut down.
  explicit Finishing(Place scope) noexcept : scope_(scope) {}

  ACTIVO_DETAIL_RARE Answer goes_on(const ObjectExtras& extras) const noexcept {
    if (extras.pins > 0) return Answer::yes;
    for (const MessageOptions* at = extras.timed.back(); at; at = extras.timed.before(*at)) {
      if (const Answer answer = at->asleep ? goes_on(*at) : Answer::no; answer != Answer::no)
        return answer;
    }
    return Answer::no;
  }

  // Whether a worker that is blocked on `awaited` only has to wait for a time.
  bool is_timed(State& awaited) const noexcept {
    return need_of(awaited) == Need::time || needs_of_inputs(awaited) == Need::time;
  }

 private:
  // What a future needs in order to end:
  //   - `outside`: something that is not being shut down.
  //   - `outside_for_now`: the same, but the future may go on to wait for something else.
  //   - `turn`: a turn that nothing will bring about, as for a call whose guard stays closed.
  //   - `time`: a timer or a delay.
  // If a future has several needs, the one that comes last in this list counts.
  enum class Need { outside, outside_for_now, turn, time };

  // The states that a search has visited or has yet to visit. The search has a hold on each.
  class Search {
   public:
    Search() = default;
    Search(const Search&) = delete;
    Search& operator=(const Search&) = delete;
    ~Search() {
      for (State* const state : held_) state->unhold();
    }

    ACTIVO_DETAIL_RARE void make_room() {
      if (!has_room()) held_.reserve(2 * held_.size() + 4);
    }
    bool has_room() const noexcept { return held_.size() < held_.capacity(); }
    void add(State& held) noexcept { held_.push_back(&held); }

    // Returns the next state to visit, or null at the end. Chains of futures can fork and join, but
    // each state is returned once.
    ACTIVO_DETAIL_RARE State* next() {
      while (next_ < held_.size()) {
        if (State* const state = held_[next_++]; seen_.insert(state).second) return state;
      }
      return nullptr;
    }

   private:
    std::vector<State*> held_;
    std::set<const void*> seen_;
    std::size_t next_ = 0;
  };

  Answer goes_on(const MessageOptions& sleeper) const noexcept {
    State* const state = sleeper.message->original().state();
    if (sleeper.kind == Kind::step && sleeper.due != never) return Answer::yes;
    if (!state || sleeper.kind == Kind::limit) return Answer::no;
    // A wait for a time can be dropped without a message to this scheduler, as when another input
    // of a when_any ends. A simulated clock needs no second look, because it jumps to that time.
    const Answer if_timed = scope_.host->is_simulated() ? Answer::yes : Answer::for_now;
    if (sleeper.kind != Kind::step && sleeper.kind != Kind::stretch) {
      return leads_to_coroutine(*state) ? if_timed : Answer::no;
    }
    const Need need = needs_of_inputs(*state);
    if (need == Need::time) return if_timed;
    return need == Need::turn              ? Answer::no
           : need == Need::outside_for_now ? Answer::for_now
                                           : Answer::yes;
  }

  bool is_inside(const State& state) const noexcept {
    const Place place = state.place();
    return scope_.object ? place.object == scope_.object : place.host == scope_.host;
  }

  // What a state needs, if it waits for no other state.
  ACTIVO_DETAIL_RARE Need need_of(State& state) const noexcept {
    const bool is_stuck = state.needs_turn() || state.phase() == FutureState::suspended;
    if (!is_stuck || !is_inside(state)) return Need::outside;
    const MessageOptions* const options = state.message() ? state.message()->options() : nullptr;
    if (!options || !options->asleep) return Need::turn;
    return options->kind == Kind::limit ? Need::outside : Need::time;
  }

  // What `waiter` needs, judging by the far ends of the chains of futures that lead to it.
  ACTIVO_DETAIL_RARE Need needs_of_inputs(State& waiter) const noexcept {
    Need need = Need::outside;
    Search search;
    try {
      for (State* state = &waiter; state && need != Need::time; state = search.next()) {
        if (state != &waiter && state->may_change_inputs())
          need = (std::max)(need, Need::outside_for_now);
        // A state that has no input at this moment may be about to follow a future that its
        // callable has returned.
        if (!look_at_inputs(*state, search, need) && state != &waiter)
          need = (std::max)({need, Need::outside_for_now, need_of(*state)});
      }
    } catch (const std::bad_alloc&) {
      return Need::turn;  // Better to cancel than to hang.
    }
    return need;
  }

  // Adds the needs of the state's inputs to `need`, or queues the inputs in `search`. Returns
  // whether the state waits for any input. The inputs of a when_all mostly end in order, so they
  // are visited in a scattered order, which finds a pending one sooner.
  ACTIVO_DETAIL_RARE bool look_at_inputs(State& state, Search& search, Need& need) const {
    constexpr std::size_t odd_stride = 2654435761U;
    std::size_t bound = 1;
    while (state.input(bound)) bound *= 2;
    bool waits = false;
    for (std::size_t i = 0; i < bound && need != Need::time; ++i) {
      Link* const link = state.input(i * odd_stride % bound);
      search.make_room();
      State* const source = link ? state.hold_source_of(*link) : nullptr;
      if (!source) continue;
      waits = true;
      if (source->input(0)) {
        search.add(*source);
      } else {
        need = (std::max)(need, need_of(*source));
        source->unhold();
      }
    }
    return waits;
  }

  // Whether a coroutine that belongs to no object in the scope waits for `timed`, directly or
  // through other futures. Such a coroutine can be found only through what it waits for.
  ACTIVO_DETAIL_RARE bool leads_to_coroutine(State& timed) const noexcept {
    Search search;
    try {
      for (State* state = &timed; state; state = search.next()) {
        if (state->borrows_arguments() && !is_inside(*state)) return true;
        const auto add_or_stop = [&](State& follower) {
          if (!search.has_room()) return true;
          follower.hold();
          search.add(follower);
          return false;
        };
        do {
          search.make_room();
        } while (state->has_follower(add_or_stop));
      }
    } catch (const std::bad_alloc&) {  // It is better to cancel than to hang.
    }
    return false;
  }

  Place scope_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
