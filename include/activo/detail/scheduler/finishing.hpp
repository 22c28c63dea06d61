// For Shutdown::finish: whether any task or coroutine is still on its way, now that no message can
// run.
//
// One is, if it waits for a time, for another library, or for a future that can end with no help
// from what is being shut down. The caller holds the locks of all the objects that are.
//
// This is asked each time the work runs out. So it looks first where a yes is likeliest, and stops
// at the first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <set>
#include <vector>

#include "activo/detail/object/object.hpp"

namespace activo::detail {

class Finishing {
  using Kind = MessageOptions::Kind;

 public:
  enum class Answer {
    no,
    yes,
    for_now,  // It may come to wait in vain, and no message would tell of that.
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
  // Of several, the last in this list counts. `turn` is one that nothing will bring about.
  enum class Need { outside, outside_for_now, turn, time };

  // The states that a search has yet to look at, or has. Each has a hold.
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

    // Null at the end. Chains can fork and join, but each state comes once.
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
    if (sleeper.kind != Kind::step && sleeper.kind != Kind::stretch) {
      if (!leads_to_coroutine(*state)) return Answer::no;
      // The coroutine may stop waiting without a message to this scheduler. A simulated clock needs
      // no second look, because it jumps to the sleeper's time.
      return scope_.host->is_simulated() ? Answer::yes : Answer::for_now;
    }
    const Need need = needs_of_inputs(*state);
    return need == Need::turn              ? Answer::no
           : need == Need::outside_for_now ? Answer::for_now
                                           : Answer::yes;
  }

  bool is_inside(const State& state) const noexcept {
    const Place place = state.place();
    return scope_.object ? place.object == scope_.object : place.host == scope_.host;
  }

  // For a state that waits for no other.
  ACTIVO_DETAIL_RARE Need need_of(State& state) const noexcept {
    const bool is_stuck = state.needs_turn() || state.phase() == FutureState::suspended;
    if (!is_stuck || !is_inside(state)) return Need::outside;
    const MessageOptions* const options = state.message() ? state.message()->options() : nullptr;
    if (!options || !options->asleep) return Need::turn;
    return options->kind == Kind::limit ? Need::outside : Need::time;
  }

  // It looks at the far ends of the chains that lead to `waiter`.
  ACTIVO_DETAIL_RARE Need needs_of_inputs(State& waiter) const noexcept {
    Need need = Need::outside;
    Search search;
    try {
      for (State* state = &waiter; state && need != Need::time; state = search.next()) {
        if (state != &waiter && state->may_change_inputs())
          need = (std::max)(need, Need::outside_for_now);
        // One that waits for nothing just now may be about to follow the future that it returned.
        if (!look_at_inputs(*state, search, need) && state != &waiter)
          need = (std::max)({need, Need::outside_for_now, need_of(*state)});
      }
    } catch (const std::bad_alloc&) {
      return Need::turn;  // Better to cancel than to hang.
    }
    return need;
  }

  // Returns whether it waits for any. Those of a when_all mostly end in order, so it jumps about.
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

  // A coroutine that belongs to no object in the scope is known only by what it waits for.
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
    } catch (const std::bad_alloc&) {  // Likewise.
    }
    return false;
  }

  Place scope_;
};

}  // namespace activo::detail
