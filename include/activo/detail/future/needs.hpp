// Whether a future cannot end without a certain piece of work.
#pragma once

#include <cstddef>
#include <exception>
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
};

class AwaitedPermits final : public Permits {
 public:
  explicit AwaitedPermits(Pins& pins) noexcept : pins_(pins) {}

  void add(const Permit& permit) override {
    all.push(
        {&permit, permit.holder ? &pins_.add(*permit.holder) : nullptr, permit.awaited_in_vain});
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

// What the levels of one search share.
struct Supposed {
  int budget = 256;
  // The first of each choice of permits that the search is inside. Work that comes back to such a
  // choice is stuck if all the rest is.
  Addresses choices;
};

// Whether `matches(state, awaited)` is true of a state that must end before `first` can. Work that
// waits for a permit needs the call that has it, and `watch`, if any, hears when that changes. A
// state with a time limit needs its input only if `matches` is true of that state too.
// `at_end(state)` is asked wherever the search ends: at a state that has ended or has no input.
// Each state that needs only one of its inputs, as in when_any, or one of several permits, costs a
// level of recursion, so the search gives up after `budget` such states.
ACTIVO_DETAIL_RARE inline bool needs(State& first, const Test<State&, AwaitedPermit>& matches,
                                     const Test<State&>& at_end, Watch* watch, Supposed& supposed) {
  constexpr unsigned beyond_permit = 1;
  const auto needs_too = [&](State* next) {
    return next && needs(*next, matches, at_end, watch, supposed);
  };
  Addresses choices;
  for (Walk walk{first}; State* const state = walk.next();) {
    if (state->ended()) {
      if (at_end(*state)) return true;
      continue;
    }
    if (watch && walk.marks() == beyond_permit && state->may_change_inputs()) watch->add(*state);
    AwaitedPermits permits{walk.pins};
    state->find_permits(permits, watch);
    const AwaitedPermit only = permits.all.size() == 1 ? permits.all[0] : AwaitedPermit{};
    const bool is_match = matches(*state, only);
    if (state->time_limit() && !is_match) continue;
    if (!state->time_limit() && is_match) return true;
    if (only.holder) {
      walk.go_to(*only.holder, beyond_permit);
    } else if (permits.all.size() > 1) {
      if (!supposed.choices.insert(permits.all[0].permit).second) return true;
      if (--supposed.budget < 0) return false;
      const AwaitedPermit* one = permits.all.begin();
      for (; one != permits.all.end(); ++one) {
        if (watch && one->holder) watch->add(*one->holder);
        if (!matches(*state, *one) && !needs_too(one->holder)) break;
      }
      supposed.choices.erase(permits.all[0].permit);
      if (one == permits.all.end()) return true;
    } else if (!state->needs_any_input()) {
      if (walk.enter(walk.marks()) == Walk::Inputs::none && at_end(*state)) return true;
    } else if (choices.insert(state).second) {
      if (--supposed.budget < 0) return false;
      bool all_need_it = true;
      for (std::size_t i = 0; all_need_it && state->input(i); ++i) {
        State* const source =
            walk.pins.adopt([&] { return state->pin_source_of(*state->input(i)); });
        all_need_it = source ? needs_too(source) : at_end(*state);
      }
      if (all_need_it) return true;
    }
  }
  return false;
}

inline bool needs(State& first, const Test<State&, AwaitedPermit>& matches,
                  const Test<State&>& at_end, Watch* watch) {
  bool has_matched = false;  // A cycle with no match in it is not the caller's.
  const auto noting = [&](const auto& test) {
    return [&](auto&&... given) { return test(given...) && (has_matched = true); };
  };
  Supposed supposed;
  return needs(first, noting(matches), noting(at_end), watch, supposed) && has_matched;
}

inline bool needs(State& first, const Test<State&, AwaitedPermit>& matches,
                  Watch* watch = nullptr) {
  return needs(
      first, matches, [](State&) { return false; }, watch);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
