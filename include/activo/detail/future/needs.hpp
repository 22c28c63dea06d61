// Whether a future cannot end without a certain piece of work.
#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <map>
#include <new>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/permit.hpp"
#include "activo/detail/future/watch.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A permit that some work waits for. The permit may be gone, so its address is only compared.
struct AwaitedPermit {
  const Permit* permit = nullptr;
  State* holder = nullptr;  // The call that has it, if that is in flight.
  const char* awaited_in_vain = nullptr;
  const void* runner = nullptr;
};

class AwaitedPermits : public Permits {
 public:
  explicit AwaitedPermits(Pins& pins) noexcept : pins_(pins) {}

  bool knows(const void* /*group*/) noexcept override { return false; }

  void add(const Permit& permit) final {
    all.push({&permit, permit.holder ? &pins_.add(*permit.holder) : nullptr, permit.awaited_in_vain,
              permit.runner});
  }

  Stack<AwaitedPermit> all;

 private:
  Pins& pins_;
};

// Refers to a predicate, so that the search below is compiled only once.
template <class... Args>
class Test {
 public:
  template <class F>
  Test(const F& test) noexcept  // NOLINT(google-explicit-constructor)
      : test_(&test), call_([](const void* erased, Args... args) -> bool {
          return (*static_cast<const F*>(erased))(args...);
        }) {}

  bool operator()(Args... args) const { return call_(test_, args...); }

 private:
  const void* test_;
  bool (*call_)(const void*, Args...);
};

// The search behind needs(). Some work has a choice: it needs any one of its inputs, as when_any
// does, or any one of several permits. Such work is held up only if each of those is.
//
// The way from a choice can lead back to that choice. That way is no way out, so it counts as held
// up, but not as a match. If the choice then turns out to have a way out, all that was concluded
// inside it is forgotten.
ACTIVO_DETAIL_ON_USE
class NeedSearch {
 public:
  // For work that must end before other work can, the later value counts.
  enum class Need { none, cycle, match };

  NeedSearch(const Test<State&, AwaitedPermit>& matches, const Test<State&>& at_end,
             Watch* watch) noexcept
      : matches_(matches), at_end_(at_end), watch_(watch) {}

  ACTIVO_DETAIL_RARE Need of(State* first, unsigned marks = 0) {
    Need need = Need::none;
    Walk walk;
    if (first) walk.go_to(*first, marks);
    while (State* const state = need == Need::match ? nullptr : walk.next())
      need = (std::max)(need, visit(*state, walk));
    return need;
  }

 private:
  static constexpr unsigned beyond_permit = 1;  // The mark of the walk.

  struct Found final : AwaitedPermits {
    Found(Pins& pins, const NeedSearch& by) noexcept : AwaitedPermits(pins), search(by) {}

    bool knows(const void* group) noexcept override {
      choice = group;
      return is_known = search.choices_.find(group) != search.choices_.end();
    }

    const NeedSearch& search;
    const void* choice = nullptr;
    bool is_known = false;
  };

  Need at_end(State& state) const { return at_end_(state) ? Need::match : Need::none; }

  Need visit(State& state, Walk& walk) {
    if (state.ended()) return at_end(state);
    const unsigned marks = walk.marks();
    if (watch_ && marks == beyond_permit && (state.may_change_inputs() || state.trigger()))
      watch_->add(state);
    Found permits{walk.pins, *this};
    state.find_permits(permits, watch_);
    const AwaitedPermit only = permits.all.size() == 1 ? permits.all[0] : AwaitedPermit{};
    const bool is_match = matches_(state, only);
    if (state.time_limit() ? !is_match : is_match)
      return state.time_limit() ? Need::none : Need::match;
    if (only.holder) return walk.go_to(*only.holder, beyond_permit), Need::none;
    if (permits.is_known || permits.all.size() > 1) {
      return of_choice(permits.choice, [&](std::size_t i, Need& need) {
        if (i == permits.all.size()) return false;
        need = matches_(state, permits.all[i]) ? Need::match
                                               : of(permits.all[i].holder, beyond_permit);
        return true;
      });
    }
    if (!state.needs_any_input())
      return walk.enter(marks) == Walk::Inputs::none ? at_end(state) : Need::none;
    return of_choice(&kept_.add(state), [&](std::size_t i, Need& need) {
      if (!state.input(i)) return false;
      State* const source = walk.pins.adopt([&] { return state.pin_source_of(*state.input(i)); });
      need = source ? of(source, marks) : at_end(state);
      return true;
    });
  }

  // `option(i, need)` sets the need of each option in turn, and returns false past the last.
  Need of_choice(const void* name, const Test<std::size_t, Need&>& option) {
    constexpr int deepest = 256;  // Each choice costs a level of recursion.
    if (const auto known = choices_.find(name); known != choices_.end()) return known->second;
    if (depth_ == deepest) return Need::none;
    const std::size_t before = held_up_.size();
    choices_[name] = Need::cycle;
    Need all = Need::cycle;
    ++depth_;
    Need need{};
    for (std::size_t i = 0; all != Need::none && option(i, need); ++i)
      all = need == Need::none ? need : (std::max)(all, need);
    --depth_;
    while (all == Need::none && held_up_.size() > before) choices_.erase(held_up_.pop());
    if (all != Need::none) held_up_.push(name);
    return choices_[name] = all;
  }

  const Test<State&, AwaitedPermit>& matches_;
  const Test<State&>& at_end_;
  Watch* const watch_;
  std::map<const void*, Need> choices_;
  Stack<const void*> held_up_;  // The choices that have no way out, in the order found.
  Pins kept_;                   // So that no other state gets the address of a choice.
  int depth_ = 0;
};

// Whether `matches(state, awaited)` is true of a state that must end before `first` can. Work that
// waits for a permit needs the call that has it, and `watch`, if any, hears when that changes. A
// state with a time limit needs its input only if `matches` is true of that state too.
// `at_end(state)` is asked wherever the search ends: at a state that has ended or has no input.
ACTIVO_DETAIL_ON_USE
bool needs(State& first, const Test<State&, AwaitedPermit>& matches, const Test<State&>& at_end,
           Watch* watch) {
  return NeedSearch<Unused>{matches, at_end, watch}.of(&first) == NeedSearch<Unused>::Need::match;
}

ACTIVO_DETAIL_ON_USE
bool needs(State& first, const Test<State&, AwaitedPermit>& matches, Watch* watch = nullptr) {
  return needs<Unused>(
      first, matches, [](State&) { return false; }, watch);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
