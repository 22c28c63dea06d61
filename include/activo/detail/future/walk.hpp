// The one way to find out what a future waits for. Waits, the search for deadlocks, shutdowns and
// set_priority() all use it, and differ only in what they make of each state.
//
// A walk takes no lock but a state's own, so the futures may change meanwhile. A caller that must
// not miss a change adds each state to a Watch before it enters that state.
#pragma once

#include <cstddef>
#include <new>
#include <set>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

using Addresses = std::set<const void*>;  // One kind of set for all, to spare the compiler.

// Keeps the memory of some states. Unlike a handle, a pin never has an outcome to destroy.
class Pins {
 public:
  Pins() = default;
  Pins(const Pins&) = delete;
  Pins& operator=(const Pins&) = delete;
  ~Pins() {
    for (State* const state : pinned_) state->unpin();
  }

  // Keeps the state that `take()` has put a pin on, and returns it. That may be null.
  template <class Take>
  State* adopt(Take take) {
    if (pinned_.is_full()) pinned_.grow();
    State* const state = take();
    if (state) pinned_.push(state);
    return state;
  }

  State& add(State& state) {
    return *adopt([&] { return state.pin(), &state; });
  }

  // Adds the states that wait for `source`, and returns how many are held in all.
  ACTIVO_DETAIL_RARE std::size_t add_followers(State& source) {
    for (const std::size_t before = pinned_.size();; pinned_.grow()) {
      const bool is_full = source.has_link([&](const Link& link) {
        if (pinned_.is_full()) return true;
        link.owner->pin();
        pinned_.push(link.owner);
        return false;
      });
      if (!is_full) return pinned_.size();
      while (pinned_.size() > before) pinned_.pop()->unpin();
    }
  }

  State& operator[](std::size_t index) const noexcept { return *pinned_[index]; }

 private:
  Stack<State*> pinned_;
};

// Visits a future and those that it is chained to, depth first. The states that it has returned
// stay in memory for as long as the walk lives.
//
//   for (Walk walk{future}; State* state = walk.next();) walk.enter();
class Walk {
 public:
  enum class Inputs {
    none,     // The state waits for no other.
    entered,  // next() goes on with the states that it waits for.
    seen,     // It has been entered before, since chains can fork and join.
  };

  Walk() = default;
  explicit Walk(State& first) noexcept { go_to(first); }

  // Makes `state` the next, whether or not a link leads to it. It must outlive the walk, or be in
  // `pins`.
  void go_to(State& state, unsigned marks = 0) noexcept { ahead_ = {&state, {}, {}, marks}; }

  // Null at the end. A state that has ended is returned too: its link has yet to fire.
  ACTIVO_DETAIL_RARE State* next() {
    while (!ahead_.state && !path_.empty()) {
      if (!find_input(path_.back())) path_.pop();
    }
    return (current_ = std::exchange(ahead_, {})).state;
  }

  // The functions below are about the state that next() has returned last.

  // The state that waits for it, and by which link. Both are null after go_to().
  State* follower() const noexcept { return current_.follower; }
  Link* link() const noexcept { return current_.link; }
  // Whether another state waits for it too.
  bool is_shared() const noexcept { return link() && current_.state->has_links_besides(*link()); }
  // What was given to enter() for its follower.
  unsigned marks() const noexcept { return current_.marks; }

  // With `only_first`, the walk leaves out the inputs after the first that is waited for.
  ACTIVO_DETAIL_RARE Inputs enter(unsigned marks = 0, bool only_first = false) {
    State& state = *current_.state;
    if (!state.input(0)) return Inputs::none;
    // NOLINTNEXTLINE(readability-container-contains): that is C++20.
    if (entered_.count(&state) > 0) return Inputs::seen;
    Branch branch{&state, marks};
    while (state.input(branch.bound)) branch.bound *= 2;
    if (!find_input(branch)) return Inputs::none;
    entered_.insert(&state);
    if (!only_first) path_.push(branch);
    return Inputs::entered;
  }

  // The index at position `i` of a scattered order of all that are below `bound`, a power of two.
  // Work mostly ends in the order of its indices, or the reverse. So a search that wants any
  // unfinished piece finds one soon, and seldom the piece that will end next.
  static std::size_t scattered(std::size_t i, std::size_t bound) noexcept {
    return bound <= 2 ? i : (bound / 2 + i * 2654435761U) % bound;
  }

  Pins pins;

 private:
  struct Step {
    State* state = nullptr;
    State* follower = nullptr;
    Link* link = nullptr;
    unsigned marks = 0;
  };

  struct Branch {
    State* state;
    unsigned marks;
    std::size_t bound = 1;
    std::size_t position = 0;
  };

  // Sets `ahead_` to the branch's next input. Returns false if none is left.
  bool find_input(Branch& branch) {
    while (branch.position < branch.bound) {
      Link* const link = branch.state->input(scattered(branch.position++, branch.bound));
      if (!link) continue;
      if (State* const source = pins.adopt([&] { return branch.state->pin_source_of(*link); })) {
        ahead_ = {source, branch.state, link, branch.marks};
        return true;
      }
    }
    return false;
  }

  Step current_;
  Step ahead_;
  Stack<Branch> path_;
  Addresses entered_;
};

// The other direction: whether `matches` is true of `first`, or of any state that depends on it.
// Each state is given to `matches` before its followers are read.
template <class Matches>
bool leads_to(State& first, Matches matches) {
  if (matches(first)) return true;
  Pins found;
  Addresses seen;
  for (std::size_t i = 0, count = found.add_followers(first); i < count; ++i) {
    if (!seen.insert(&found[i]).second) continue;
    if (matches(found[i])) return true;
    count = found.add_followers(found[i]);
  }
  return false;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
