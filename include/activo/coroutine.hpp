// C++20: a function that returns a Future can be a coroutine, and can co_await other futures.
//
// A coroutine starts at once. If it starts inside a call on an object, that object is its home: the
// coroutine resumes on the object's turn whatever it awaits, and the object's other calls may run
// at each co_await. A coroutine with no home resumes on the thread where the awaited work ends.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/task/foreign_await.hpp"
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

// A coroutine's future, and the message that resumes the coroutine. The message has MessageOptions
// if the coroutine has a home. While the coroutine waits for a future, the message sleeps as a
// task's does, so the object stays alive and a shutdown finds the coroutine. A wait for another
// library cannot be cut short. So the coroutine then pins its object instead, and the message is
// sent when that wait is over.
template <class T>
class Coroutine final : public Value<T>,
                        public Message,
                        public ForeignWaiter,
                        public Pooled<Coroutine<T>> {
 public:
  Coroutine() noexcept {
    this->claim_to_run();
    enter();
  }

  Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }
  bool borrows_arguments() const noexcept override { return true; }
  bool may_change_inputs() const noexcept override { return true; }
  State* state() noexcept override { return this; }
  Place place() const noexcept override { return options() ? object().place() : Place{}; }

  // Relaxed: the flag is set before the next wait's follow(), which orders it for a cancel().
  bool passes_cancel_on() const noexcept override {
    return !has_been_cancelled_.load(std::memory_order_relaxed);
  }

  ForeignWaiter& waiter() noexcept { return *this; }

  void note_cancelled() noexcept override {
    if (this->cancel_requested()) has_been_cancelled_.store(true, std::memory_order_relaxed);
  }

  // Relaxed: announce_change() orders the flag for those who watch the state.
  void describe(Obstacle& obstacle, Watch& /*watch*/) override {
    const bool is_away = is_away_.load(std::memory_order_relaxed);
    obstacle.kind = is_away ? Obstacle::Kind::library : Obstacle::Kind::turn;
  }

  bool stop_waiting_for(Link& link, State& source) noexcept override {
    if (!this->cut_pending(link, source)) return true;
    options() ? on_end(link, {}) : resume_as_guest();
    return true;
  }

  // The coroutine's own code starts or stops running on this thread.
  void enter() noexcept {
    was_in_coroutine_ = std::exchange(context().is_in_coroutine, true);
    is_entered_ = true;
  }
  void leave() noexcept {
    if (std::exchange(is_entered_, false)) context().is_in_coroutine = was_in_coroutine_;
  }

  // Once follow() has been called, the frame may be resumed and destroyed at any time. The first
  // hold keeps this state until the function returns.
  void suspend(std::coroutine_handle<> frame, Ref<State> awaited) override {
    prepare_to_wait(frame, never);
    if (pool_member_) throw_for_pool();
    const bool is_pause = options() && awaited->is_pause();
    if (is_pause && object().phase() >= Phase::draining) throw Cancelled{};
    this->hold();
    if (options()) {
      if (is_pause) options()->kind = MessageOptions::Kind::pause;
      this->hold();  // This hold is the scheduler's.
      if (!object().host().send(*this)) {
        this->unhold();
        this->unhold();
        throw Cancelled{};
      }
    }
    leave();
    is_waiting_.store(true, std::memory_order_relaxed);
    const Deferral deferral;
    this->follow(link_, std::move(awaited), &on_end);
    pass_on_early_cancel(*this, link_);
    this->unhold();
  }

 private:
  Object& object() const noexcept { return object_of(*this); }

  [[noreturn]] static void throw_for_pool() {
    throw std::logic_error("activo: a pool's method cannot wait in a co_await");
  }

  void prepare_to_wait(std::coroutine_handle<> frame, Clock::time_point due) {
    if (first_wait_) find_home();
    first_wait_ = false;
    if (stopped_) throw Cancelled{};
    frame_ = frame;
    if (!options()) return;
    options()->kind = MessageOptions::Kind::stretch;
    options()->due = due;
    priority = default_priority();
  }

  void find_home() {
    Object* const home = running_object();
    if (!home || home->dead) return;
    if (home->extras() && home->extras()->members) {
      pool_member_ = home;
      return;
    }
    address(std::unique_ptr<MessageOptions>{new_plain_options(*home, nullptr)}, Priority::normal);
  }

  void go_away(std::coroutine_handle<> frame) override {
    prepare_to_wait(frame, at_once);
    if (options()) object().host().pin(object());
    leave();
    set_away(true);
  }

  void set_away(bool is_away) noexcept {
    is_away_.store(is_away, std::memory_order_relaxed);
    this->announce_change();
  }

  bool belongs_here() const noexcept override {
    return calling_object() == (options() ? &object() : pool_member_);
  }

  void stay() noexcept override {
    set_away(false);
    enter();
    if (options()) object().host().unpin(object());
  }

  void come_back() noexcept override {
    set_away(false);
    if (!options()) return resume_as_guest();
    this->hold();
    this->hold();  // This hold is the scheduler's.
    if (!object().host().send_until_stopped(*this)) {
      const std::lock_guard in_turn{unwinding_after_shutdown()};
      stopped_ = true;
      resume_as_guest();
      this->unhold();
    }
    object().host().unpin(object());
    this->unhold();
  }

  bool is_cut_off() const noexcept override {
    return stopped_ || (pool_member_ && !belongs_here());
  }

  [[noreturn]] void throw_cut_off() const override {
    if (pool_member_) throw_for_pool();
    throw Cancelled{};
  }

  void resume_as_guest() noexcept {
    const bool was_guest = std::exchange(context().is_guest, true);
    resume();
    context().is_guest = was_guest;
  }

  static void on_end(Link& link, Ref<State> awaited) noexcept {
    awaited = {};
    auto& self = static_cast<Coroutine&>(*link.owner);
    self.is_waiting_.store(false, std::memory_order_release);  // Pairs with the acquire in run().
    if (self.options()) return self.object().host().nudge(*self.options());
    self.resume();
  }

  void resume() noexcept {
    const State* const outer = std::exchange(context().call, this);
    const ActingFor acting{options() ? Place{} : started_by_};
    enter();
    frame_.resume();
    context().call = outer;
  }

  Ran run(Target& /*object*/) noexcept override {
    // A nudge may be left over from an earlier wait.
    if (is_waiting_.load(std::memory_order_acquire) && !cut_pause()) {
      return {FutureState::pending, true};
    }
    const OnTurnOf turn{place()};
    resume();
    const FutureState outcome = this->phase();
    dispose();
    return {outcome};
  }

  // A drain wakes the message if it waits for a time or for room. Returns whether that wait has
  // been cut short. If it has just ended, the message goes on sleeping until its nudge.
  bool cut_pause() noexcept {
    using Kind = MessageOptions::Kind;
    if (options()->kind != Kind::pause || object().phase() < Phase::draining) return false;
    options()->kind = Kind::stretch;
    const Ref<State> awaited = this->source_of(link_);
    if (!awaited || !this->cut_pending(link_, *awaited)) return false;
    is_waiting_.store(false, std::memory_order_relaxed);
    return true;
  }

  // Called for a shutdown, or if the object's constructor has thrown. The co_await then throws: see
  // Awaiter::await_resume(). So does each later one that has to wait.
  void abort(std::exception_ptr /*error*/) noexcept override {
    const OnTurnOf turn{place()};
    stopped_ = true;
    this->cut(link_);
    resume();
  }

  void dispose() noexcept override { this->unhold(); }

  Link link_;
  std::coroutine_handle<> frame_;
  // The pool that the coroutine started in, if any. Its address is only compared.
  const Object* pool_member_ = nullptr;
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
  void await_suspend(std::coroutine_handle<Promise> frame) {
    if constexpr (requires { frame.promise().activo_state; }) {
      waiter = &frame.promise().activo_state->waiter();
      frame.promise().activo_state->suspend(frame, Access::inside(future));
    } else {
      continue_from<RunsOn::any, void>(Access::inside(future),
                                       [frame](Value<U>&) { frame.resume(); });
    }
  }

  U await_resume() {
    // If a constructor has started this coroutine and then thrown, there is no instance to go on
    // with.
    if (const Object* const home = running_object();
        home && home->extras() && home->extras()->failure) {
      std::rethrow_exception(home->extras()->failure);
    }
    // Only a shutdown resumes a coroutine before the future has ended.
    const FutureState phase = Access::inside(future)->phase();
    if (phase != FutureState::succeeded && phase != FutureState::failed) {
      if (waiter) waiter->note_cancelled();
      throw Cancelled{};
    }
    return std::move(future).get();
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
      State& state = *frame.promise().activo_state;
      frame.promise().activo_state->leave();
      const FutureState phase = frame.promise().outcome;
      state.hold();
      frame.destroy();
      state.end(phase, State::Hold::one);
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
