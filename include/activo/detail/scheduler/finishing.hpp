// For Shutdown::finish: whether any task or coroutine is still on its way, now that no message can
// run.
//
// One is, if it waits for a time, for another library, or for a future that can end with no help
// from what is being shut down. The caller holds the locks of all the objects that are.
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
  // With no `object`, the whole scheduler is being shut down.
  explicit Finishing(Place scope) noexcept : scope_(scope) {}

  ACTIVO_DETAIL_RARE bool goes_on(const ObjectExtras& extras) const noexcept {
    for (const MessageOptions* at = extras.timed.front(); at; at = at->next) {
      if (at->asleep && goes_on(*at)) return true;
    }
    return extras.pins > 0;
  }

  // Whether a worker that is blocked on `awaited` only has to wait for a time.
  bool is_timed(State& awaited) const noexcept {
    return need_of(awaited) == Need::time || needs_of_inputs(awaited) == Need::time;
  }

 private:
  // Of several, the last in this list counts. `turn` is one that nothing will bring about.
  enum class Need { outside, turn, time };

  bool goes_on(const MessageOptions& sleeper) const noexcept {
    State* const state = sleeper.message->original().state();
    if (sleeper.kind == Kind::step && sleeper.due != never) return true;
    if (!state) return false;
    if (sleeper.kind == Kind::step || sleeper.kind == Kind::stretch) {
      return needs_of_inputs(*state) != Need::turn;
    }
    // A coroutine that belongs to no object is known only by what it waits for.
    return state->has_follower([](const State& follower) { return follower.borrows_arguments(); });
  }

  Need need_of(State& state) const noexcept {
    const Place place = state.place();
    const bool is_inside =
        scope_.object ? place.object == scope_.object : place.host == scope_.host;
    if (!is_inside || !state.needs_turn()) return Need::outside;
    const MessageOptions* const options = state.message() ? state.message()->options() : nullptr;
    if (!options || !options->asleep) return Need::turn;
    return options->kind == Kind::limit ? Need::outside : Need::time;
  }

  // It looks at the far ends of the chains that lead to `waiter`.
  ACTIVO_DETAIL_RARE Need needs_of_inputs(State& waiter) const noexcept {
    Need need = Need::outside;
    std::vector<State*> held;
    try {
      std::set<const State*> seen;  // Chains can fork and join.
      for (std::size_t next = 0; next <= held.size(); ++next) {
        State& state = next == 0 ? waiter : *held[next - 1];
        if (!state.input(0) || seen.insert(&state).second) {
          if (!hold_inputs(state, held) && next > 0) need = (std::max)(need, need_of(state));
        }
      }
    } catch (const std::bad_alloc&) {
      need = Need::turn;  // Better to cancel than to hang.
    }
    for (State* const state : held) {
      if (state) state->unhold();
    }
    return need;
  }

  // Returns whether there are any.
  static bool hold_inputs(State& state, std::vector<State*>& held) {
    const std::size_t before = held.size();
    for (std::size_t i = 0; Link* const link = state.input(i); ++i) {
      held.push_back(nullptr);
      held.back() = state.hold_source_of(*link);
      if (!held.back()) held.pop_back();
    }
    return held.size() > before;
  }

  Place scope_;
};

}  // namespace activo::detail
