// C++20: a function that returns a Future can be a coroutine, and can co_await other futures.
//
// A coroutine starts at once. If it starts inside a call on an object, that object is its home: the
// coroutine resumes on the object's turn whatever it awaits, and the object's other calls may run
// at each co_await, unless max_in_flight holds them back. A pool's coroutine keeps its instance. A
// coroutine with no home resumes on the thread where the awaited work ends.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/features/foreign_await.hpp"
#include "activo/detail/features/leftovers.hpp"
#include "activo/detail/features/lending.hpp"
#include "activo/proxy.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// After a shutdown, no scheduler is left to keep an object's coroutines from running at the same
// time. They hold this mutex instead while they unwind.
ACTIVO_DETAIL_SHARED inline std::recursive_mutex& unwinding_after_shutdown() noexcept {
  static std::recursive_mutex mutex;
  return mutex;
}

// A coroutine's future, and the message that resumes the coroutine if that has a home. While the
// coroutine waits for a future, the message sleeps as a task's does, so the object stays alive and
// a shutdown finds the coroutine. A wait for another library cannot be cut short. So that is an
// errand of the object, and the message is sent when the wait is over.
template <class T>
class Coroutine final : public Value<T>,
                        public Timed,
                        public ForeignWaiter,
                        public Pooled<Coroutine<T>> {
 public:
  Coroutine() noexcept : Timed(nullptr, Priority::normal) {
    awaits = Awaits::progress;
    this->claim_to_run();
    enter();
  }

  Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : index == 1 ? &errand_link_ : nullptr;
  }
  bool borrows_arguments() const noexcept override { return true; }
  bool may_change_inputs() const noexcept override { return true; }
  State* state() noexcept override { return this; }
  Place place() const noexcept override { return home_ ? home_->place() : Place{}; }

  // Relaxed: the flag is set before the next wait's follow(), which orders it for a cancel().
  bool passes_cancel_on() const noexcept override {
    return !has_been_cancelled_.load(std::memory_order_relaxed);
  }

  bool is_exempt() const noexcept override { return true; }

  void read_option(FeatureId feature, void* out) noexcept override {
    if (feature == members_id) *static_cast<MemberUse**>(out) = member_;
  }

  // The frame has been destroyed.
  void finish(FutureState outcome) noexcept {
    if (member_) member_->end();
    this->end(outcome, State::Pin::one);
  }

  ForeignWaiter& waiter() noexcept { return *this; }

  void note_cancelled() noexcept override {
    if (this->cancel_requested()) has_been_cancelled_.store(true, std::memory_order_relaxed);
  }

  // Relaxed: announce_change() orders the flag for those who watch the state.
  void describe(Obstacle& obstacle, Watch& /*watch*/) override {
    const bool is_away = is_away_.load(std::memory_order_relaxed);
    obstacle.kind = is_away ? Obstacle::Kind::errand : Obstacle::Kind::turn;
  }

  bool stop_waiting_for(Link& waiting, State& source) noexcept override {
    if (source.interrupt(false)) return false;
    if (!this->cut_pending(waiting, source)) return true;
    home_ ? on_end(waiting, {}) : resume_as_guest();
    return true;
  }

  // The coroutine's own code starts or stops running on this thread.
  void enter() noexcept {
    was_in_coroutine_ = std::exchange(context().is_in_coroutine, true);
    is_entered_ = true;
  }
  void leave() noexcept {
    sleeps_after_turn_ = nullptr;
    if (std::exchange(is_entered_, false)) context().is_in_coroutine = was_in_coroutine_;
  }

  ACTIVO_DETAIL_INLINE void suspend(std::coroutine_handle<> frame, State& awaited) override {
    bool* const sleeps_after_turn = sleeps_after_turn_;
    if (!sleeps_after_turn) return suspend_and_send(frame, awaited);
    priority = context().inherited;
    if (!may_sleep(awaited)) return refuse_wait(awaited);
    // The coroutine cannot go on before this turn of its own message is over.
    *sleeps_after_turn = true;
    leave();
    is_waiting_.store(true, std::memory_order_relaxed);
    awaited.retain();
    this->follow_from_start(link_, awaited, &on_end);
    this->pin_for(link_);
  }

 private:
  // Once follow() has been called, the frame may be resumed and destroyed at any time. The first
  // pin keeps this state until the function returns.
  ACTIVO_DETAIL_NOINLINE void suspend_and_send(std::coroutine_handle<> frame, State& awaited) {
    Ref<State> source = Ref<State>::share(&awaited);
    prepare_to_wait(frame, never);
    if (stopped_ || (home_ && !may_sleep(awaited))) return refuse_wait(awaited);
    this->pin();
    if (home_) {
      this->pin();  // This pin is the scheduler's.
      if (!home_->route().send(*this, Route::is_internal)) {
        this->unpin();
        this->unpin();
        return refuse_wait(awaited);
      }
    }
    leave();
    is_waiting_.store(true, std::memory_order_relaxed);
    const Deferral deferral;
    this->follow(link_, std::move(source), &on_end);
    pass_on_early_cancel(*this, link_);
    this->unpin();
  }

  ACTIVO_DETAIL_INLINE bool may_sleep(const State& awaited) noexcept {
    is_lost_if_woken = !awaited.is_pause();
    lasts_through = is_lost_if_woken ? Phase::draining : Phase::finishing;
    return home_->phase() <= lasts_through;
  }

  // A shutdown does not let the coroutine sleep.
  ACTIVO_DETAIL_RARE void refuse_wait(State& awaited) {
    Ref<State> left = Leftovers::of(awaited, *this, *home_);
    if (!left) throw Cancelled{};
    leave();
    must_throw = true;
    outwait(std::move(left));
  }

  // Work that has been asked to end may still use the frame. So the wait for it becomes an errand,
  // which no shutdown cuts short. The frame may be gone by the time this function returns.
  ACTIVO_DETAIL_RARE void outwait(Ref<State> awaited) noexcept {
    const Deferral deferral;
    due = at_once;
    is_waiting_.store(false, std::memory_order_relaxed);
    home_->port().begin_errand(*home_);
    this->pin();
    this->follow(errand_link_, std::move(awaited), [](Link& fired, Ref<State> ended) noexcept {
      ended = {};
      static_cast<Coroutine&>(*fired.owner).come_back();
    });
    this->unpin();
  }

  void prepare_to_wait(std::coroutine_handle<> frame, Clock::time_point until) {
    if (first_wait_) find_home();
    frame_ = frame;
    due = until;
    priority = default_priority();
  }

  ACTIVO_DETAIL_NOINLINE void find_home() {
    Object* const home = running_object();
    if (home && !home->dead) {
      home->need_extras();
      home_ = Ref<Object>::share(object = home);
      // This comes second, because other threads can find the coroutine through the member.
      if (home->lends_turns()) member_ = &static_cast<Lending*>(home)->keep_member(*this);
      link_.fire_directly = &on_success;
    }
    first_wait_ = false;
  }

  void go_away(std::coroutine_handle<> frame) override {
    prepare_to_wait(frame, at_once);
    if (stopped_) throw Cancelled{};
    if (home_) home_->port().begin_errand(*home_);
    leave();
    set_away(true);
  }

  void set_away(bool is_away) noexcept {
    is_away_.store(is_away, std::memory_order_relaxed);
    this->announce_change();
  }

  bool belongs_here() const noexcept override {
    return calling_object() == object && (!member_ || member_->is_current());
  }

  void stay() noexcept override {
    set_away(false);
    enter();
    if (home_) home_->port().end_errand(*home_);
  }

  void come_back() noexcept override {
    set_away(false);
    if (!home_) return resume_as_guest();
    this->pin();
    this->pin();  // This pin is the scheduler's.
    if (!home_->port().send_until_stopped(*this)) {
      const std::lock_guard in_turn{unwinding_after_shutdown()};
      stopped_ = true;
      resume_as_guest();
      this->unpin();
    }
    home_->port().end_errand(*home_);
    this->unpin();
  }

  bool is_cut_off() const noexcept override { return stopped_; }

  void resume_as_guest() noexcept {
    const bool was_guest = std::exchange(context().is_guest, true);
    resume();
    context().is_guest = was_guest;
  }

  static void on_success(Link& fired, State& awaited, std::uint64_t change) noexcept {
    auto& self = static_cast<Coroutine&>(*fired.owner);
    if (!self.take_directly(fired, awaited, change)) return Deferral::fire(fired);
    awaited.release();
    self.is_waiting_.store(false, std::memory_order_release);  // Pairs with the acquire in run().
    self.home_->port().nudge(self);
    self.unpin();
  }

  static void on_end(Link& fired, Ref<State> awaited) noexcept {
    awaited = {};
    auto& self = static_cast<Coroutine&>(*fired.owner);
    self.is_waiting_.store(false, std::memory_order_release);  // Pairs with the acquire in run().
    if (!self.home_) return self.resume();
    self.home_->port().nudge(self);
  }

  void resume() noexcept {
    const State* const outer = std::exchange(context().call, this);
    const ActingFor acting{home_ ? Place{} : started_by_};
    enter();
    frame_.resume();
    context().call = outer;
  }

  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override {
    // A nudge may be left over from an earlier wait.
    if (is_waiting_.load(std::memory_order_acquire)) {
      if (const Ran ran = cut_pause(); ran.then() != Ran::Then::gone) return ran;
    }
    if (!context().place.object) return run_in_plugin();
    bool sleeps = false;
    sleeps_after_turn_ = &sleeps;
    context().call = this;
    enter();
    frame_.resume();
    context().call = nullptr;
    if (sleeps) return {FutureState::running, Ran::Then::sleeps};
    const FutureState outcome = this->status();
    dispose();
    return {outcome};
  }

  ACTIVO_DETAIL_RARE Ran run_in_plugin() noexcept {
    const OnTurnOf shown{home_->place()};
    const State* const outer = context().call;
    const Ran ran = run(*home_, nullptr);
    context().call = outer;
    return ran;
  }

  // A drain wakes the message if it waits for a pause, as for a time or for room. Returns what
  // run() is to return, or `gone` if the wait has been cut short. If it has just ended, the message
  // goes on sleeping until its nudge.
  ACTIVO_DETAIL_RARE Ran cut_pause() noexcept {
    constexpr Ran sleeps{FutureState::pending, Ran::Then::sleeps};
    if (home_->phase() <= lasts_through) return sleeps;
    lasts_through = Phase::draining;
    is_lost_if_woken = true;
    Ref<State> awaited = this->source_of(link_);
    if (!awaited || !this->cut_pending(link_, *awaited)) return sleeps;
    is_waiting_.store(false, std::memory_order_relaxed);
    if (!awaited->interrupt(false)) return {FutureState::pending};
    outwait(std::move(awaited));
    dispose();
    return {FutureState::pending, Ran::Then::unrun};
  }

  // Called for a shutdown, or if the object's constructor has thrown. The co_await then throws: see
  // Awaiter::await_resume(). So does each later one that has to wait.
  void abort(std::exception_ptr&& /*error*/) noexcept override {
    const OnTurnOf shown{place()};
    stopped_ = true;
    Ref<State> left = this->cut(link_);
    if (left) left = Leftovers::of(*left, *this, *home_);
    if (!left) return resume();
    must_throw = true;
    outwait(std::move(left));
  }

  void dispose() noexcept override { this->unpin(); }

  Link link_;
  Link errand_link_;  // For outwait(). Once cut, `link_` may still be in another thread's queue.
  std::coroutine_handle<> frame_;
  Ref<Object> home_;
  // While the coroutine runs inside run(), the flag that has the message sleep after its turn.
  bool* sleeps_after_turn_ = nullptr;
  MemberUse* member_ = nullptr;  // Set if the home is a pool.
  const Place started_by_ = calling_place();
  Atomic<bool> has_been_cancelled_{false};  // A co_await has thrown Cancelled for a cancel().
  Atomic<bool> is_waiting_{false};          // `link_` has yet to fire.
  Atomic<bool> is_away_{false};             // It waits for another library.
  bool is_entered_ = false;
  bool was_in_coroutine_ = false;
  bool first_wait_ = true;
  bool stopped_ = false;
};

template <class U>
struct Awaiter {
  bool await_ready() const { return future.ready(); }

  template <class Promise>
  ACTIVO_DETAIL_INLINE void await_suspend(std::coroutine_handle<Promise> frame) {
    if constexpr (requires { frame.promise().activo_state; }) {
      waiter = &frame.promise().activo_state->waiter();
      frame.promise().activo_state->suspend(frame, *Access::peek(future));
    } else {
      continue_from<RunsOn::any, void>(Access::inside(future),
                                       [frame](Value<U>&) { frame.resume(); });
    }
  }

  ACTIVO_DETAIL_INLINE U await_resume() {
    // If a constructor has started this coroutine and then thrown, there is no instance to go on
    // with.
    const Object* const home = running_object();
    const Extras* const extras = home ? home->extras() : nullptr;
    Value<U>& state = *Access::peek(future);
    // After a shutdown, it may have been resumed away from its object.
    const bool must_unwind =
        extras ? static_cast<bool>(extras->failure) : waiter && waiter->is_cut_off();
    if (must_unwind || (waiter && waiter->must_throw) || state.status() != FutureState::succeeded)
      throw_outcome(extras);
    return static_cast<U>(state.copy_or_take());
  }

  [[noreturn]] ACTIVO_DETAIL_RARE void throw_outcome(const Extras* extras) const {
    if (waiter) waiter->must_throw = false;
    if (extras && extras->failure) std::rethrow_exception(extras->failure);
    if (future.state() == FutureState::failed) std::rethrow_exception(future.error());
    // The future is cancelled, or else a shutdown has resumed the coroutine before it has ended.
    if (waiter) waiter->note_cancelled();
    throw Cancelled{};
  }

  Future<U> future;
  ForeignWaiter* waiter = nullptr;  // Set if one of activo's coroutines has waited.
};

template <class A>
inline constexpr bool is_own_awaiter = false;
template <class U>
inline constexpr bool is_own_awaiter<Awaiter<U>> = true;

template <class T>
struct CoroutineBase {
  // Destroys the frame, and with it the promise's handle, before the future ends.
  struct Finish : std::suspend_always {
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> frame) const noexcept {
      Coroutine<T>& state = *frame.promise().activo_state;
      state.leave();
      const FutureState status = frame.promise().outcome;
      state.pin();
      frame.destroy();
      state.finish(status);
    }
  };

  Future<T> get_return_object() const noexcept { return future_of<T>(activo_state); }
  std::suspend_never initial_suspend() const noexcept { return {}; }
  Finish final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept {
    outcome = activo_state->store_error(std::current_exception());
  }

  template <class Awaitable>
  decltype(auto) await_transform(Awaitable&& awaitable) {
    if constexpr (is_own_awaiter<std::decay_t<AwaiterOf<Awaitable>>>) {
      return awaiter_of(std::forward<Awaitable>(awaitable));
    } else if constexpr (requires(AwaiterOf<Awaitable> awaiter) { awaiter.await_ready(); }) {
      return ForeignAwaiter<Awaitable>{std::forward<Awaitable>(awaitable), *activo_state};
    } else {
      // The awaitable's operator co_await is outside the awaitable's namespace, so only lookup from
      // the coroutine itself can find that operator.
      activo_state->leave();
      return std::forward<Awaitable>(awaitable);
    }
  }

  Ref<Coroutine<T>> activo_state = make_ref<Coroutine<T>>();
  FutureState outcome = FutureState::succeeded;
};

template <class T>
struct CoroutinePromise : CoroutineBase<T> {
  template <class U = T>
  void return_value(U&& value) noexcept {
    this->outcome = this->activo_state->store([&]() -> T { return std::forward<U>(value); });
  }
};

template <>
struct CoroutinePromise<void> : CoroutineBase<void> {
  void return_void() const noexcept {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// Gives the value as get() on an rvalue does, or throws the failure or Cancelled.
template <class T>
detail::Awaiter<T> operator co_await(Future<T> future) noexcept {
  return {std::move(future)};
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

template <class T, class... Args>
struct std::coroutine_traits<activo::Future<T>, Args...> {
  using promise_type = activo::detail::CoroutinePromise<T>;
};
