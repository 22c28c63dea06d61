// Cancelling a future, and passing that up its chain with constant stack.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "activo/detail/future/state.hpp"

namespace activo::detail {

// Cancels one state, and adds to `upstream` the sources that nothing else continues from.
inline bool cancel_one(State& state, std::vector<Ref<State>>& upstream) {
  const bool withdrawn = state.withdraw();
  // Work that has started keeps its links, since it ends with whatever they bring.
  if (withdrawn) {
    state.end(FutureState::cancelled);
  } else {
    state.request_cancel();
  }
  for (std::size_t i = 0; Link* const link = state.input(i); ++i) {
    Ref<State> source = withdrawn ? state.cut(*link) : state.source_of(*link);
    if (source && !source->has_links_besides(*link)) upstream.push_back(std::move(source));
  }
  return withdrawn;
}

// Returns whether this call ended `state`.
inline bool cancel(State& state) {
  if (state.ended()) return false;
  const Deferral deferral;
  std::vector<Ref<State>> upstream;
  const bool withdrawn = cancel_one(state, upstream);
  while (!upstream.empty()) {
    const Ref<State> next = std::move(upstream.back());
    upstream.pop_back();
    if (!next->ended()) cancel_one(*next, upstream);
  }
  return withdrawn;
}

// For after follow(): a cancel() that came before the link found nothing to pass on to.
inline void pass_on_early_cancel(State& state, Link& link) noexcept {
  if (!state.cancel_requested()) return;
  const Ref<State> source = state.source_of(link);
  try {
    if (source && !source->has_links_besides(link)) cancel(*source);
  } catch (...) {
    report_unseen(std::current_exception());
  }
}

}  // namespace activo::detail
