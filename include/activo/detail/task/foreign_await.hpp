// C++20: a co_await on another library's awaitable, which may resume on any thread.
//
// The awaitable is given the handle of a small relay coroutine in place of the waiting one. So when
// it resumes that handle, activo decides where the waiting coroutine goes on.
#pragma once

#include <coroutine>
#include <exception>
#include <type_traits>
#include <utility>

#include "activo/detail/future/state.hpp"
#include "activo/errors.hpp"

namespace activo::detail {

// The waiting coroutine. Each go_away() is followed by one stay() or one come_back().
class ForeignWaiter {
 public:
  // Just before `frame` is suspended. It throws if the coroutine may not wait.
  virtual void go_away(std::coroutine_handle<> frame) = 0;
  // Whether the frame may simply go on where the calling thread is now.
  virtual bool belongs_here() const noexcept = 0;
  virtual void stay() noexcept = 0;
  // Any thread: has the frame resumed where it belongs. It may be gone when this returns.
  virtual void come_back() noexcept = 0;
  // Whether it has been resumed away from its object, after shutdown or as a pool's method.
  virtual bool is_cut_off() const noexcept = 0;
  virtual void throw_cut_off() const = 0;
  // The ordinary wait for a future.
  virtual void suspend(std::coroutine_handle<> frame, Ref<State> awaited) = 0;

 protected:
  ~ForeignWaiter() = default;
};

// One wait. It lives in the waiting frame, and owns the relay.
class ForeignWait {
 public:
  explicit ForeignWait(ForeignWaiter& waiter) noexcept : waiter_(waiter) {}
  ForeignWait(const ForeignWait&) = delete;
  ForeignWait& operator=(const ForeignWait&) = delete;
  ~ForeignWait() {
    if (relay_) std::exchange(relay_, nullptr).destroy();
  }

  // Returns the handle for the other library.
  auto begin(std::coroutine_handle<> frame) {
    frame_ = frame;
    const auto relay = run_relay(*this).handle;
    relay_ = relay;
    waiter_.go_away(frame);
    has_left_ = true;
    return relay;
  }

  // The other library did not keep the handle after all.
  void call_off() noexcept {
    if (std::exchange(has_left_, false)) waiter_.stay();
  }

  // The awaitable only wraps a future's awaiter, which has been given the relay. So cancelling and
  // shutdown can reach this wait after all.
  void suspend(std::coroutine_handle<> /*relay*/, Ref<State> awaited) {
    call_off();
    waiter_.suspend(frame_, std::move(awaited));
  }

  // Throws if the coroutine must not go on. `discard()` then takes what the awaitable has for it.
  template <class Discard>
  void check(Discard discard) const {
    if (!has_left_) return;
    if (!relay_) {
      throw BrokenPromise{"activo: an awaitable destroyed the coroutine that it was to resume"};
    }
    if (!waiter_.is_cut_off()) return;
    discard();
    waiter_.throw_cut_off();
  }

 private:
  struct Relay {
    struct promise_type {
      explicit promise_type(ForeignWait& owner) noexcept : activo_state(&owner) {}
      promise_type(const promise_type&) = delete;
      promise_type& operator=(const promise_type&) = delete;
      // Unless the wait itself is over, the other library has destroyed the handle.
      ~promise_type() {
        if (std::exchange(activo_state->relay_, nullptr)) activo_state->waiter_.come_back();
      }

      Relay get_return_object() noexcept {
        return {std::coroutine_handle<promise_type>::from_promise(*this)};
      }
      std::suspend_always initial_suspend() const noexcept { return {}; }
      std::suspend_always final_suspend() const noexcept { return {}; }
      void return_void() const noexcept {}
      void unhandled_exception() const noexcept { std::terminate(); }

      ForeignWait* activo_state;  // A future's awaiter looks for this name.
    };

    std::coroutine_handle<promise_type> handle;
  };

  // A jump and no call, so that a loop over awaitables that end at once needs no more stack than it
  // would without the relay.
  struct JumpTo : std::suspend_always {
    explicit JumpTo(std::coroutine_handle<> target) noexcept : frame(target) {}
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*relay*/) const noexcept {
      return frame;
    }
    std::coroutine_handle<> frame;
  };

  // The relay is suspended first, since another thread may destroy it at once.
  struct ComeBack : std::suspend_always {
    explicit ComeBack(ForeignWaiter& who) noexcept : waiter(who) {}
    void await_suspend(std::coroutine_handle<> /*relay*/) const noexcept { waiter.come_back(); }
    ForeignWaiter& waiter;
  };

#ifdef __clang__
  __attribute__((no_sanitize("function")))  // With it, clang 14 cannot emit an inline coroutine.
#endif
  static Relay
  run_relay(ForeignWait& wait) {
    if (wait.waiter_.belongs_here()) {
      wait.waiter_.stay();
      co_await JumpTo{wait.frame_};
    } else {
      co_await ComeBack{wait.waiter_};
    }
  }

  ForeignWaiter& waiter_;
  std::coroutine_handle<> frame_;
  std::coroutine_handle<> relay_;
  bool has_left_ = false;
};

// What the compiler would make of `co_await awaitable`, as far as lookup from here can tell.
template <class Awaitable>
decltype(auto) awaiter_of(Awaitable&& awaitable) {
  if constexpr (requires { std::forward<Awaitable>(awaitable).operator co_await(); }) {
    return std::forward<Awaitable>(awaitable).operator co_await();
  } else if constexpr (requires { operator co_await(std::forward<Awaitable>(awaitable)); }) {
    return operator co_await(std::forward<Awaitable>(awaitable));
  } else {
    return static_cast<Awaitable&>(awaitable);  // A temporary outlives the whole co_await.
  }
}

template <class Awaitable>
using AwaiterOf = decltype(awaiter_of(std::declval<Awaitable>()));

template <class Awaitable>
class ForeignAwaiter {
 public:
  ForeignAwaiter(Awaitable&& awaitable, ForeignWaiter& waiter)
      : inner_(awaiter_of(std::forward<Awaitable>(awaitable))), wait_(waiter) {}

  bool await_ready() { return static_cast<bool>(inner_.await_ready()); }

  // Once the other library has the handle, this may be destroyed at any time.
  auto await_suspend(std::coroutine_handle<> frame) {
    const auto relay = wait_.begin(frame);
    try {
      if constexpr (std::is_same_v<decltype(inner_.await_suspend(relay)), bool>) {
        if (inner_.await_suspend(relay)) return true;
        wait_.call_off();
        return false;
      } else {
        return inner_.await_suspend(relay);
      }
    } catch (...) {
      wait_.call_off();
      throw;
    }
  }

  decltype(auto) await_resume() {
    // It may hand over a lock, which has to be released.
    wait_.check([this] { static_cast<void>(inner_.await_resume()); });
    return inner_.await_resume();
  }

 private:
  AwaiterOf<Awaitable> inner_;
  ForeignWait wait_;
};

}  // namespace activo::detail
