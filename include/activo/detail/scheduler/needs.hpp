// Whether a future cannot end without a certain piece of work.
#pragma once

#include <algorithm>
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

// Whether `matches(state, line)` is true of a state that must end before `first` can. A call that
// waits for a key needs the call that has the key, and `watch`, if any, hears when that changes.
// `at_end(state)` is asked too wherever the search ends: at a state that has ended or has no input.
// Each state that needs only one of its inputs, as in when_any, costs a level of recursion, so the
// search gives up after `budget` such states.
template <class Matches, class AtEnd>
ACTIVO_DETAIL_RARE bool needs(State& first, const Matches& matches, const AtEnd& at_end,
                              Watch* watch, int& budget) {
  constexpr unsigned beyond_key = 1;
  const auto needs_too = [&](State* next) {
    return next && needs(*next, matches, at_end, watch, budget);
  };
  std::set<const State*> choices;
  for (Walk walk{first}; State* const state = walk.next();) {
    if (state->ended()) {
      if (at_end(*state)) return true;
      continue;
    }
    if (watch && walk.marks() == beyond_key && state->may_change_inputs()) watch->add(*state);
    KeyLines lines{walk.holds};
    state->find_key_lines(lines, watch);
    const KeyLine only = lines.all.size() == 1 ? lines.all.front() : KeyLine{};
    if (matches(*state, only)) return true;
    if (only.holder) {
      walk.go_to(*only.holder, beyond_key);
    } else if (lines.all.size() > 1) {
      const auto is_needed = [&](KeyLine line) {
        return matches(*state, line) || needs_too(line.holder);
      };
      if (--budget < 0) return false;
      if (std::all_of(lines.all.begin(), lines.all.end(), is_needed)) return true;
    } else if (!state->needs_any_input()) {
      if (walk.enter(walk.marks()) == Walk::Inputs::none && at_end(*state)) return true;
    } else if (choices.insert(state).second) {
      if (--budget < 0) return false;
      bool all_need_it = true;
      for (std::size_t i = 0; all_need_it && state->input(i); ++i) {
        State* const source =
            walk.holds.adopt([&] { return state->hold_source_of(*state->input(i)); });
        all_need_it = source ? needs_too(source) : at_end(*state);
      }
      if (all_need_it) return true;
    }
  }
  return false;
}

struct NoState {
  bool operator()(State& /*state*/) const noexcept { return false; }
};

template <class Matches, class AtEnd = NoState>
bool needs(State& first, const Matches& matches, Watch* watch = nullptr, const AtEnd& at_end = {}) {
  int budget = 256;
  return needs(first, matches, at_end, watch, budget);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
