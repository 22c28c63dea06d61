// Passes a cancel or a new priority up a chain of futures, with constant stack. A source that has
// another continuation is still needed, so only a higher priority passes to it.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// One cancel() on its way up.
class Cancellation {
 public:
  // It is `early` if it came before the wait that it ends began. An operation that has a result at
  // once must not win against such a cancel, or a loop over those operations would never stop.
  explicit Cancellation(bool is_early = false) noexcept : is_early_(is_early) {}

  // Returns whether this has ended `last`. If `last` is left to end after its first input, as the
  // future of finally() is, the answer is that input's.
  bool run(State& last) {
    Effect first = cancel(last, leads_to_finally(last));
    while (!upstream_.empty()) {
      const Source next = upstream_.pop();
      // Coroutines may await each other. Any other way into such a cycle stops at a shared state.
      if (next.state.get() == &last) continue;
      const Effect effect =
          next.state->ended() ? Effect::asked : cancel(*next.state, next.has_finally);
      if (first == Effect::left_to_input) first = effect;
    }
    return first == Effect::ended;
  }

 private:
  enum class Effect { ended, asked, left_to_input };

  struct Source {
    Ref<State> state;
    bool has_finally;  // A finally() depends on the state.
  };

  // Without memory, this function and leave_to_source() say no, so that the state still ends.
  static bool leads_to_finally(State& first) noexcept {
    try {
      const auto is_finally = [](State& state) { return state.mirrors_input(); };
      return first.input(0) && first.has_links() && leads_to(first, is_finally);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  // Cancels one state, and queues those of its sources that have no other continuation.
  Effect cancel(State& state, bool has_finally) {
    if (has_finally && leave_to_source(state)) return Effect::left_to_input;
    if (is_early_) state.interrupt(true);
    const bool withdrawn = state.withdraw();
    // Work that has started keeps its links, because it still ends with the outcome of its sources.
    withdrawn ? state.end(FutureState::cancelled) : state.request_cancel();
    const bool mirrors = state.mirrors_input();
    for (std::size_t i = 0; Link* const link = state.input(i); ++i) {
      Ref<State> source = withdrawn ? state.cut(*link) : state.source_of(*link);
      // passes_cancel_on() is asked second, so that its answer is no older than the source.
      const bool passes = source && state.passes_cancel_on() && !source->has_links_besides(*link);
      if (passes) upstream_.push({std::move(source), has_finally || mirrors});
      if (passes && mirrors) return Effect::left_to_input;
      if (mirrors) break;
    }
    return withdrawn ? Effect::ended : Effect::asked;
  }

  // A continuation that ended at once would let the clean-up start while its source is running.
  bool leave_to_source(State& state) {
    Link* const link = state.trigger();
    if (!link) return false;
    state.request_cancel();  // First, so that a link which has yet to fire sees the request.
    Ref<State> source = state.source_of(*link);
    if (!source || source->ended() || source->has_links_besides(*link)) return false;
    try {
      upstream_.push({std::move(source), true});
    } catch (const std::bad_alloc&) {
      return false;
    }
    return true;
  }

  const bool is_early_;
  Stack<Source> upstream_;
};

inline bool cancel(State& state) {
  if (state.ended()) return false;
  const Deferral deferral;
  return Cancellation{}.run(state);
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

ACTIVO_DETAIL_COMPILED void cancel_unless_shared(const Ref<State>& source, const Link& link,
                                                 bool is_early) noexcept {
  try {
    if (!source || source->has_links_besides(link) || source->ended()) return;
    const Deferral deferral;
    Cancellation{is_early}.run(*source);
  } catch (...) {
    report_unseen(std::current_exception());
  }
}

ACTIVO_DETAIL_COMPILED void pass_on_early_cancel(State& state, Link& link) noexcept {
  if (!state.cancel_requested()) return;
  const Ref<State> source = state.source_of(link);
  if (state.passes_cancel_on()) cancel_unless_shared(source, link, true);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
