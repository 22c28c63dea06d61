// The parts of State that are too long to repeat in each file that makes a call: how a state ends,
// fails and is freed, and how its links fire. The table that leads to them is at the end. state.hpp
// has the rules.
#pragma once

#include <atomic>
#include <exception>
#include <new>
#include <utility>

#include "activo/detail/base/teardown.hpp"
#include "activo/detail/future/cancel.hpp"
#include "activo/detail/future/shared_failure.hpp"
#include "activo/detail/future/wait.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct Ending {
  using Word = State::Word;

  static void end(State& state, FutureState status, Word dropped) noexcept {
    Word word = state.load();
    if ((word & State::locked) != 0 || !state.exchange(word, word | State::locked))
      return lock_and_end(state, status, dropped);
    Link* const first = state.links_.front();
    const Context& here = context();
    if (!first || !first->fire_directly || first->next || status != FutureState::succeeded ||
        !here.place.host || here.deferring) {
      return end_locked(state, status, dropped);
    }
    state.links_ = {};
    first->fire_directly(
        *first, state,
        static_cast<Word>(status) - (word & State::status_mask) - State::locked - dropped);
  }

  static void fire(Link& link, Context& here) noexcept {
    State& owner = *link.owner;
    if (Ref<State> source = owner.take_source(link)) {
      if (!here.reports_to) here.reports_to = origin(*source);
      link.fire(link, std::move(source));
      // A listener that came before take_source() is seen here, and a later one finds the link
      // fired.
      if (owner.is_watched()) owner.announce_change();
    }
    owner.unpin();
  }

  // The scheduler that an ended state came from. It may be gone.
  static const Host* origin(const State& state) noexcept {
    if (const Host* const own = state.place().host) return own;
    return state.status() == FutureState::failed ? state.failure_->host() : state.ended_for_;
  }

  static void release(State& state) noexcept {
    if (!state.ended()) {
      state.on_forgotten();
      for (Word word = state.load();
           !State::has_ended(word) || (word & State::handle_mask) != State::one_handle;) {
        if (state.exchange(word, word - State::one_handle)) return;
      }
    }
    tear_down<release_last_handle>(state);
  }

  // Sets `bits` once the state is not locked, unless a bit of `unless` is set. Returns the word as
  // it was before.
  ACTIVO_DETAIL_RARE static Word lock(State& state, Word bits, Word unless) noexcept {
    Yielder give_way;
    for (Word word = state.load();; word = state.load()) {
      const bool is_locked = (word & State::locked) != 0;
      if ((word & unless) != 0 || (!is_locked && state.exchange(word, word | bits))) return word;
      if (is_locked) give_way();
    }
  }

  ACTIVO_DETAIL_RARE static FutureState store_error(State& state, std::exception_ptr& error,
                                                    Place blamed) noexcept {
    if (is_cancellation(error)) return FutureState::cancelled;
    state.failure_ = &SharedFailure::make(std::exchange(error, nullptr));
    blamed.host ? state.failure_->blame(blamed) : blame_own_place(state);
    return FutureState::failed;
  }

  ACTIVO_DETAIL_RARE static std::exception_ptr error(State& state) noexcept {
    const FutureState status = state.status();
    if (status == FutureState::cancelled) return make_error<Cancelled>();
    return status == FutureState::failed ? state.failure_->read() : nullptr;
  }

  // Work that has had its turn may have outlived its object and its scheduler.
  static void blame_own_place(State& state) noexcept {
    const Place own = state.place();
    const Word word = state.load();
    const bool has_left =
        State::status_of(word) == FutureState::running && (word & State::unplaced) != 0;
    if (own.host && !has_left) return state.failure_->blame(own);
    if (!own.host && context().place.host) return state.failure_->blame(context().place);
    state.failure_->blame_if_alive(own.host ? own.host : context().reports_to);
  }

 private:
  ACTIVO_DETAIL_NOINLINE static void lock_and_end(State& state, FutureState status,
                                                  Word dropped) noexcept {
    state.lock();
    end_locked(state, status, dropped);
  }

  ACTIVO_DETAIL_NOINLINE static void end_locked(State& state, FutureState status,
                                                Word dropped) noexcept {
    Link* const first = std::exchange(state.links_, {}).front();
    for (const Link* link = first; link; link = link->next) {
      if (link->owner) link->owner->on_input_ending(*link, status);
    }
    // If a handle is left, the exchange is the last use of `state`, as that handle may free it.
    Word word = state.load();
    const auto is_seen = [&] { return (word & State::handle_mask) != 0; };
    while (!state.exchange(
        word, State::with_status(word & ~State::locked, status) - (is_seen() ? dropped : 0))) {
    }
    if (!is_seen()) {
      destroy_outcome(state, status);
      if (dropped != 0) state.drop(dropped);
    }
    if (first) defer(first);
  }

  static void defer(Link* next) noexcept {
    const Deferral deferral;
    while (next) {
      Link& link = *std::exchange(next, next->next);
      link.owner ? context().deferred.push(link) : link.fire(link, {});
    }
  }

  static void destroy_outcome(State& state, FutureState status) noexcept {
    if (status == FutureState::succeeded) state.destroy_value();
    if (status == FutureState::failed) state.failure_->release();
  }

  static void release_last_handle(State& state) noexcept {
    destroy_outcome(state, state.status());
    (state.load() & State::pin_mask) == 0 ? delete &state : state.drop(State::one_handle);
  }
};

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void Deferral::run_first(
    Chain<Link>& queue) noexcept {
  Context& here = context();
  // Code that is in use stays, because this copy may be a plugin's, and be unloaded.
  if (!here.waiter && !here.continuation) here.code = &future_code;
  RunningContinuation running{queue, here.continuation};
  here.continuation = &running;
  const bool was_guest = std::exchange(here.is_guest, true);
  const bool was_deferring = std::exchange(here.deferring, true);
  const Host* const reported_to = here.reports_to;
  Ending::fire(*queue.pop(), here);
  here.reports_to = reported_to;
  here.deferring = was_deferring;
  here.is_guest = was_guest;
  here.continuation = running.outer;
  queue.append(std::exchange(here.deferred, {}));
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void Deferral::fire(Link& link) noexcept {
  const Deferral deferral;
  context().deferred.push(link);
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED FutureState
State::share_failure(SharedFailure& shared) noexcept {
  failure_ = &shared.pass_on();
  Ending::blame_own_place(*this);
  return FutureState::failed;
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void State::report_failure() const noexcept {
  failure_->report();
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void State::keep_failure_quiet() const noexcept {
  failure_->keep_quiet();
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED const std::exception_ptr& State::read_failure()
    const noexcept {
  return failure_->read();
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void State::unlock_and_announce() noexcept {
  Chain<Link> told;
  for (Link* next = links_.front(); next;) {
    Link& link = *std::exchange(next, next->next);
    if (link.owner || !static_cast<Listener&>(link).hears_changes) continue;
    static_cast<Listener&>(link).is_listed = false;
    links_.erase(link);
    told.push(link);
  }
  word_.fetch_sub(locked | listened, std::memory_order_acq_rel);
  while (Link* const link = told.pop()) link->fire(*link, {});
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED bool State::finish_following(Link& link, State& from,
                                                                       Word word) noexcept {
  const Deferral deferral;
  const bool waiting = !has_ended(word);
  if (!waiting) return context().deferred.push(link), from.unlock(), false;
  from.links_.push(link);
  from.pin(), pin();  // Once `from` is unlocked, the link may fire at any time.
  from.unlock();
  try {
    if (from.on_followed()) {
      leads_to(*this, [](State& state) {
        return state.be_attentive(), state.on_attentive_input(), false;
      });
    }
  } catch (const std::bad_alloc&) {
    report_unseen(std::current_exception());
  }
  from.unpin(), unpin();
  return true;
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void await_success(State& state) {
  if (!state.ended()) wait(state, until_ended);
  if (const std::exception_ptr failure = state.code().error(state)) std::rethrow_exception(failure);
}

// What State::code() returns.
ACTIVO_DETAIL_COMPILED const FutureCode future_code{
    &wait_for,     &cancel,          &set_priority, &Ending::error,
    &Ending::lock, &Ending::release, &Ending::end,  &Ending::store_error};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
