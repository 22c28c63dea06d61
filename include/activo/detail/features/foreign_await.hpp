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

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The waiting coroutine. Each go_away() is followed by one stay() or one come_back().
class ForeignWaiter {
 public:
  // Called just before `frame` is suspended. Throws if the coroutine may not wait.
  virtual void go_away(std::coroutine_handle<> frame) = 0;
  // Whether the coroutine may go on directly on the calling thread.
  virtual bool belongs_here() const noexcept = 0;
  // The coroutine goes on directly on the calling thread.
  virtual void stay() noexcept = 0;
  // Has the coroutine resumed where it belongs. Any thread may call this. The coroutine may have
  // been destroyed by the time this function returns.
  virtual void come_back() noexcept = 0;
  // Whether the coroutine has been resumed away from its object, which happens after a shutdown.
  virtual bool is_cut_off() const noexcept = 0;

  // The ordinary wait for a future.
  virtual void suspend(std::coroutine_handle<> frame, State& awaited) = 0;
  // Such a wait is about to throw Cancelled.
  virtual void note_cancelled() noexcept = 0;

  bool must_throw = false;  // A shutdown has ended that wait, so even a success gives no value.

 protected:
  ~ForeignWaiter() = default;
};

// One co_await on another library's awaitable. It lives in the waiting frame, and owns the relay.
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

  ForeignWaiter& waiter() const noexcept { return waiter_; }

  // The other library did not keep the handle after all.
  void call_off() noexcept {
    if (std::exchange(has_left_, false)) waiter_.stay();
  }

  // Awaiter calls this if the other library's awaitable only wraps the awaiter of a Future, and has
  // passed the relay on to it. The wait then becomes an ordinary one, which a cancel and a shutdown
  // can reach.
  void suspend(std::coroutine_handle<> /*relay*/, State& awaited) {
    call_off();
    waiter_.suspend(frame_, awaited);
  }

  // Throws if the coroutine must not go on. If the awaitable has a result for the coroutine, this
  // first calls `discard()`, which must take that result.
  template <class Discard>
  void check(Discard discard) const {
    if (!has_left_) return;
    if (!relay_) {
      throw BrokenPromise{"activo: an awaitable destroyed the coroutine that it was to resume"};
    }
    if (!waiter_.is_cut_off()) return;
    discard();
    throw Cancelled{};
  }

 private:
  struct Relay {
    struct promise_type {
      explicit promise_type(ForeignWait& owner) noexcept : activo_state(&owner) {}
      promise_type(const promise_type&) = delete;
      promise_type& operator=(const promise_type&) = delete;
      // If `relay_` is still set, the other library has destroyed the handle instead of resuming
      // it.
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

  // Resumes the waiting coroutine by symmetric transfer, so that a loop over awaitables that end at
  // once needs no more stack than it would without the relay.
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
  // Clang 14 cannot emit an inline coroutine with that check.
  __attribute__((no_sanitize("function")))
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

  // Once the other library has the handle, this awaiter may be destroyed at any time.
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
    // The result is taken even if the coroutine must not go on, because it may be a lock that has
    // to be released.
    wait_.check([this] { static_cast<void>(inner_.await_resume()); });
    return inner_.await_resume();
  }

 private:
  AwaiterOf<Awaitable> inner_;
  ForeignWait wait_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
