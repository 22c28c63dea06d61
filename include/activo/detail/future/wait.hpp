// Blocking until a future ends: spin briefly, then sleep.
//
// Before it sleeps, the thread looks at what the future waits for, since some of that may be its
// own to do: a continuation that is queued on this thread, or a limit of within() that has passed
// while all workers are busy. It looks again whenever those futures change.
#pragma once

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/detail/future/needs.hpp"
#include "activo/detail/future/nested_wait.hpp"
#include "activo/detail/future/watch.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// One wait of one thread. A worker, and a thread that owns schedulers with no threads, take the
// steps below through Context::waiter, with more of their own in between.
class Wait {
 public:
  // A wait that gives way, as a sender's wait for room does, throws Deadlock even if it has a
  // limit, and before any other wait does.
  Wait(State& state, Clock::duration most, bool yields) noexcept
      : awaited(state), span(most), gives_way(yields) {
    awaited.count_waiter(1);
  }
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait() { awaited.count_waiter(-1); }

  // Does the whole wait, and returns whether the future has ended.
  ACTIVO_DETAIL_NOINLINE bool run() {
    NestedWait::run_own();
    if (awaited.ended() || (NestedWait::has_queued() && look(false))) return true;
    if (context().waiter) return context().waiter(*this);
    if (spin()) return true;
    while (!look()) {
      if (other_copy_) return std::exchange(other_copy_, {})->wait_here(*this);
      if (!sleep()) return awaited.ended();
    }
    return true;
  }

  // Spins for a moment, and returns whether the future has ended.
  bool spin() const noexcept {
    if (Host* const host = context().place.host) host->hand_over();
    const Clock::duration most = span == until_ended ? endless : span;
    // A thread that collects many results would take each future's cache line just as the worker
    // needs it. So it lets the worker get ahead.
    constexpr int head_start = 48;  // About a microsecond.
    if (most > Clock::duration::zero() && ++context().waits_in_a_row > 2 && has_several_cores()) {
      for (int i = 0; i < head_start; ++i) pause_processor();
    }
    return most > Clock::duration::zero() &&
           spin_until([&] { return awaited.ended(); }, std::min<Clock::duration>(most, spin_time));
  }

  // Does this thread's part, and with `to_sleep` sets the watch. Returns whether the future has
  // ended. User code may run in here.
  ACTIVO_DETAIL_RARE bool look(bool to_sleep = true) {
    try {
      if (watch_ && watch_->has_rung()) rest();
      while (!awaited.ended() && search(to_sleep)) NestedWait::run_own();
    } catch (const std::bad_alloc&) {
      watch_.reset();  // sleep() then returns soon, so that this is tried again.
    }
    return awaited.ended();
  }

  // The watch that the last look() has set. Null if there was no memory or no time left.
  Watch* watch() noexcept { return watch_ ? &*watch_ : nullptr; }

  // Sleeps until it is time to look again. Returns false if the wait's own time was up.
  ACTIVO_DETAIL_RARE bool sleep() {
    const Clock::time_point now = clock_now();
    if (now >= limit_) return false;
    // The pause between two looks is much longer than a look, so that a future which keeps changing
    // costs its waiter and its workers little.
    rest_until_ = now + std::max<Clock::duration>(16 * (now - looked_at_), 10 * spin_time);
    watch_ ? watch_->sleep_until((std::min)(limit_, alarm_)) : sleep_for(spin_time);
    return true;
  }

  State& awaited;
  const Clock::duration span;
  const bool gives_way;

 private:
  // Work that is in the way of the awaited future, though no link leads to it. Each is visited
  // once.
  struct Hidden {
    void add(State* state) {
      if (state && seen.insert(state).second) todo.push(state);
    }

    State* next_of(Walk& walk) {
      State* const state = walk.next();
      return state || todo.empty() ? state : (walk.go_to(*todo.pop()), walk.next());
    }

    Addresses seen;
    Stack<State*> todo;
  };

  void rest() {
    if (awaited.ended() || clock_now() >= rest_until_) return;
    watch_.emplace().add(awaited, false);
    watch_->sleep_until((std::min)({rest_until_, limit_, alarm_}));
  }

  // Returns whether it has run anything, after which the search must be repeated.
  bool search(bool to_sleep) {
    looked_at_ = clock_now();
    if (began_ == never) began_ = looked_at_;
    limit_ = span == until_ended ? never : later(began_, span);
    watch_.reset();
    if (to_sleep && looked_at_ < limit_) watch_.emplace().add(awaited, false);
    const Clock::time_point long_from = began_ + std::chrono::seconds{1};
    const bool is_long = looked_at_ >= long_from;
    alarm_ = (std::min)(NestedWait::warn_if_long(), is_long ? never : long_from);

    const bool has_queued = NestedWait::has_queued();
    bool asks_for_copy = !context().waiter;
    Addresses due;
    Stack<State*> overdue;
    Walk walk{awaited};
    Hidden hidden;
    for (unsigned count = 1; State* const state = hidden.next_of(walk); ++count) {
      // A walk over very many futures must not outlast the wait.
      if (count % 4096 == 0 && !has_queued && (awaited.ended() || clock_now() >= limit_)) break;
      if (state->ended()) {
        if (has_queued) due.insert(walk.link());
        continue;
      }
      if (watch_ && state->may_change_inputs()) watch_->add(*state);
      const Clock::time_point alarm = state->alarm();
      alarm <= looked_at_ ? overdue.push(state) : void(alarm_ = (std::min)(alarm_, alarm));
      if (const Ref<Host> host = is_long || asks_for_copy ? state->scheduler() : Ref<Host>{}) {
        if (is_long) host->note_long_wait();
        if (asks_for_copy && &host->context_of_caller() != &context()) other_copy_ = host;
        asks_for_copy = false;
      }
      if (walk.enter() == Walk::Inputs::none && has_queued) find_hidden(*state, walk.pins, hidden);
    }
    for (State* const state : overdue) state->on_alarm();
    return NestedWait::run(std::move(due)) || !overdue.empty();
  }

  // Passes over a group of permits that an earlier state has needed too.
  struct UnseenPermits final : AwaitedPermits {
    UnseenPermits(Pins& pins, const Addresses& known) noexcept
        : AwaitedPermits(pins), seen(known) {}

    bool knows(const void* asked) noexcept override {
      return seen.find(group = asked) != seen.end();
    }

    const Addresses& seen;
    const void* group = nullptr;
  };

  // This takes a scheduler's lock, so it is done only where a continuation may depend on it.
  void find_hidden(State& state, Pins& pins, Hidden& hidden) {
    const Ref<Host> host = state.scheduler();
    if (!host) return;
    std::optional<Watch> unused;
    Watch& watch = watch_ ? *watch_ : unused.emplace();
    hidden.add(pins.adopt([&] { return host->pin_hidden_input(state, watch); }));
    // Any one of the calls that have the permits may be the one whose end is queued.
    UnseenPermits permits{pins, hidden.seen};
    state.find_permits(permits, &watch);
    for (const AwaitedPermit& permit : permits.all) hidden.add(permit.holder);
    if (permits.group) hidden.seen.insert(permits.group);
  }

  std::optional<Watch> watch_;
  // The awaited work's scheduler, if another copy of activo has made it.
  Ref<Host> other_copy_;
  Clock::time_point began_ = never;  // The time of the first look.
  Clock::time_point limit_ = never;
  Clock::time_point looked_at_;
  Clock::time_point alarm_ = never;  // When to look again although nothing has changed.
  Clock::time_point rest_until_;
};

// Returns whether the state has ended within `span`, which may be `until_ended`.
ACTIVO_DETAIL_NOINLINE inline bool wait_for(State& state, Clock::duration span, bool gives_way) {
  return state.ended() || Wait{state, span, gives_way}.run();
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
