// Passes a cancel or a new priority up a chain of futures, with constant stack. A source that has
// another continuation is still needed, so only a higher priority passes to it.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Cancels one state, and adds to `upstream` those of its sources that have no other continuation.
// Returns whether this call ended the state.
inline bool cancel_one(State& state, std::vector<Ref<State>>& upstream) {
  const bool withdrawn = state.withdraw();
  // Work that has started keeps its links, because it still ends with the outcome of its sources.
  if (withdrawn) {
    state.end(FutureState::cancelled);
  } else {
    state.request_cancel();
  }
  for (std::size_t i = 0; Link* const link = state.input(i); ++i) {
    Ref<State> source = withdrawn ? state.cut(*link) : state.source_of(*link);
    // passes_cancel_on() is asked second, so that its answer is no older than the source.
    if (source && state.passes_cancel_on() && !source->has_links_besides(*link)) {
      upstream.push_back(std::move(source));
    }
    if (state.mirrors_input()) break;
  }
  return withdrawn;
}

// Returns whether this call ended `state`. If `state` mirrors its input, as the future of finally()
// does, returns whether this call ended that input.
inline bool cancel(State& state) {
  if (state.ended()) return false;
  const Deferral deferral;
  std::vector<Ref<State>> upstream;
  bool withdrawn = cancel_one(state, upstream);
  for (bool is_mirrored = state.mirrors_input(); !upstream.empty();) {
    const Ref<State> next = std::move(upstream.back());
    upstream.pop_back();
    const bool ended_here = !next->ended() && cancel_one(*next, upstream);
    if (is_mirrored) withdrawn = ended_here;
    is_mirrored = is_mirrored && next->mirrors_input();
  }
  return withdrawn;
}

// Returns whether the priority of any work in the chain changed.
inline bool set_priority(State& last, Priority priority) {
  bool changed = false;
  Walk walk{last};
  while (State* const state = walk.next()) {
    if (state->ended()) continue;
    const bool is_shared = walk.marks() != 0 || walk.is_shared();
    changed = state->set_priority(priority, is_shared) || changed;
    walk.enter(is_shared ? 1 : 0);
  }
  return changed;
}

// Cancels `source`, unless it is null or has a continuation besides `link`.
inline void cancel_unless_shared(const Ref<State>& source, const Link& link) noexcept {
  try {
    if (source && !source->has_links_besides(link)) cancel(*source);
  } catch (...) {
    report_unseen(std::current_exception());
  }
}

// Call this after State::follow(). A cancel() that came before the link existed found no source to
// pass to, so this function passes that cancel on.
inline void pass_on_early_cancel(State& state, Link& link) noexcept {
  if (!state.cancel_requested()) return;
  const Ref<State> source = state.source_of(link);
  if (state.passes_cancel_on()) cancel_unless_shared(source, link);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
