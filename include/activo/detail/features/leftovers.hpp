// The work that a coroutine was awaiting when a shutdown ended that wait. Such work may refer to
// the coroutine's locals, so the frame is unwound only once this state has ended.
//
// What can be cancelled is, and the rest become this state's inputs. Its message sleeps through any
// phase, so a shutdown waits for the inputs for as long as they go on. The message is only ever
// aborted: once the inputs have ended, or by a shutdown that has found them stuck.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <new>
#include <utility>

#include "activo/detail/base/fixed_array.hpp"
#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/watch.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Leftovers final : public Value<void>, public Timed, public Pooled<Leftovers> {
  using States = Stack<Ref<State>>;

 public:
  // `waiter`, a coroutine of `home`, must have no link to `awaited`. Returns what it has to wait
  // for, or null.
  ACTIVO_DETAIL_RARE static Ref<State> of(State& awaited, const State& waiter,
                                          Object& home) noexcept try {
    States left = cancel_work(awaited, home);
    if (left.empty()) return {};
    Ref<Leftovers> made = make_ref<Leftovers>(left.size(), waiter, home);
    made->begin(left);
    return made;
  } catch (const std::bad_alloc&) {
    return awaited.has_started() ? Ref<State>::share(&awaited) : Ref<State>{};
  }

  Leftovers(std::size_t count, const State& waiter, Object& home)
      : Value<void>(Pin::one),
        Timed(&home, Priority::normal),
        waiter_(waiter),
        kept_(Ref<Object>::share(&home)),
        links_(count),
        left_(count + 1) {
    claim_to_end();  // So that withdraw() fails.
    awaits = Awaits::progress;
    lasts_through = Phase::cancelling;
    due = never;
  }

 private:
  // Returns the work that has not ended. A chain or a combination is taken apart, because it would
  // end before the calls in it.
  static States cancel_work(State& awaited, const Object& home) {
    const Deferral deferral;
    States left;
    States todo;
    for (todo.push(Ref<State>::share(&awaited)); !todo.empty();) {
      Ref<State> state = todo.pop();
      if (!state || state->ended()) continue;
      if (!state->interrupt(true)) {
        if (!is_work(*state)) continue;
        if (!state->has_links() && !is_unwound_too(*state, home)) take_apart(*state, todo);
      }
      if (!state->ended()) left.push(std::move(state));
    }
    return left;
  }

  static void take_apart(State& state, States& sources) {
    if (!state.withdraw()) return void(state.code().cancel(state));
    state.end(FutureState::cancelled);
    for (std::size_t i = 0; Link* const link = state.input(i); ++i) sources.push(state.cut(*link));
  }

  // Timers, room, promises and an object's end run no code for their waiter, and are left alone.
  static bool is_work(State& state) {
    if (state.is_pause()) return false;
    if (state.input(0) || state.message()) return true;
    if (!state.place().host) return false;
    Obstacle obstacle;
    Watch unused;
    Pins pins;
    pins.adopt([&] { return state.describe(obstacle, unused), obstacle.behind; });
    return obstacle.kind != Obstacle::Kind::end;
  }

  // Whether `state` is a coroutine that the same shutdown unwinds, or the call of one. A cancel
  // would end that one's wait without regard for its leftovers.
  static bool is_unwound_too(State& state, const Object& home) noexcept {
    const Place scope{&home.port(), home.port().phase() >= Phase::draining ? nullptr : &home};
    const auto is_such = [&](const State* one) {
      return one && one->borrows_arguments() && scope.contains(one->place());
    };
    bool found = is_such(&state);
    for (std::size_t i = 0; !found && state.has_started() && state.input(i); ++i)
      found = is_such(state.source_of(*state.input(i)).get());
    return found;
  }

  void begin(States& work) noexcept {
    const Deferral deferral;
    const bool is_sent = kept_->port().send_until_stopped(*this);
    for (std::size_t i = 0; i < work.size(); ++i) follow(links_[i], std::move(work[i]), &on_input);
    if (!is_sent) give_up(), dispose();
  }

  Link* input(std::size_t index) noexcept override {
    return index < links_.size() ? &links_[index] : nullptr;
  }

  State* state() noexcept override { return this; }

  bool stop_waiting_for(Link& link, State& source) noexcept override {
    if (source.interrupt(true)) return false;
    if (cut_pending(link, source)) count_down();
    return true;
  }

  static void on_input(Link& link, Ref<State> source) noexcept {
    source = {};
    static_cast<Leftovers&>(*link.owner).count_down();
  }

  // The state ends on the message's turn at the earliest, so the scheduler cannot stop between the
  // end of the work and the coroutine's turn. The acq_rel pairs with itself.
  void count_down() noexcept {
    const std::size_t left = left_.fetch_sub(1, std::memory_order_acq_rel) - 1;
    if (left == 0) return end(FutureState::succeeded);
    if (left > 1) return;
    const Locked home{*kept_};
    if (stage() == Stage::asleep) mark(doomed), home->nudge(*this);
  }

  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override { return FutureState::pending; }
  void abort(std::exception_ptr&& /*error*/) noexcept override { give_up(); }
  void dispose() noexcept override { unpin(); }

  // Lets go of the inputs that the coroutine need not outwait, and of the message.
  void give_up() noexcept {
    for (Link& link : links_) {
      const Ref<State> source = source_of(link);
      if (source && !must_outwait(*source) && cut_pending(link, *source)) count_down();
    }
    if (!is_in_the_way || !sleep_again()) count_down();
  }

  // The object's shutdown has to go on watching the inputs that are left. Relaxed: the lock orders
  // the load against count_down().
  bool sleep_again() noexcept {
    const Locked home{*kept_};
    if (left_.load(std::memory_order_relaxed) == 1) return false;
    is_in_the_way = false;
    due = never;
    unmark(doomed);
    pin();
    home->admit(*this);
    return true;
  }

  // Whether stuck work is in the middle of code. A scheduler can stop and leave the coroutine
  // waiting for that. An object cannot end before its coroutine, so if the work is in the way of
  // that end, only the object's own coroutines are waited for.
  bool must_outwait(State& work) noexcept try {
    bool has_own = false;
    bool has_begun = false;
    bool needs_end = is_in_the_way;
    for (Walk walk{work}; State* const state = walk.next();) {
      if (state == &waiter_) return false;
      if (state->ended()) continue;
      const bool is_last = walk.enter(0, state->mirrors_input()) == Walk::Inputs::none;
      if (!state->has_started()) continue;
      const bool is_own = state->place().object == object;
      has_own = has_own || (is_own && state->borrows_arguments());
      if (state->borrows_arguments() || (is_last && (state->is_pause() || is_work(*state)))) {
        has_begun = true;
      } else if (is_last && is_own) {
        needs_end = true;
      }
    }
    return has_own || (has_begun && !needs_end);
  } catch (const std::bad_alloc&) {
    return true;
  }

  const State& waiter_;
  const Ref<Object> kept_;
  const FixedArray<Link> links_;
  Atomic<std::size_t> left_;  // The inputs that have yet to end, plus one for the message.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
