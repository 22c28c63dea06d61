// Whether a future cannot end without a certain piece of work.
#pragma once

#include <cstddef>
#include <set>

#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The options of the call or timer that is to end `state`, if it has any.
inline MessageOptions* options_of(State& state) noexcept {
  return state.message() ? state.message()->options() : nullptr;
}

// The line in which `state` waits for a pool's key, if it does. `holds` keeps the line's holder.
inline KeyLine key_line_of(State& state, Holds& holds, Watch* watch) {
  KeyLine line;
  MessageOptions* const options = options_of(state);
  if (options && options->keyed && !state.is_claimed()) {
    holds.adopt(
        [&] { return (line = object_of(*options).host().line_of(*options, watch)).holder; });
  }
  return line;
}

// Whether `matches(state, line)` is true of a state that must end before `first` can. A call that
// waits for a key needs the call that has the key, and `watch`, if any, hears when that changes.
// Each state that needs only one of its inputs, as in when_any, costs a level of recursion, so the
// search gives up after `budget` such states.
template <class Matches>
ACTIVO_DETAIL_RARE bool needs(State& first, const Matches& matches, Watch* watch, int& budget) {
  constexpr unsigned beyond_key = 1;
  std::set<const State*> choices;
  for (Walk walk{first}; State* const state = walk.next();) {
    if (state->ended()) continue;
    if (watch && walk.marks() == beyond_key && state->may_change_inputs()) watch->add(*state);
    const KeyLine line = key_line_of(*state, walk.holds, watch);
    if (matches(*state, line)) return true;
    if (line.holder) {
      walk.go_to(*line.holder, beyond_key);
    } else if (!state->needs_any_input()) {
      walk.enter(walk.marks());
    } else if (choices.insert(state).second) {
      if (--budget < 0) return false;
      bool all_need_it = true;
      for (std::size_t i = 0; all_need_it && state->input(i); ++i) {
        State* const source =
            walk.holds.adopt([&] { return state->hold_source_of(*state->input(i)); });
        all_need_it = source && needs(*source, matches, watch, budget);
      }
      if (all_need_it) return true;
    }
  }
  return false;
}

template <class Matches>
bool needs(State& first, const Matches& matches, Watch* watch = nullptr) {
  int budget = 256;
  return needs(first, matches, watch, budget);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
