// A scheduler with no threads. It has one work queue, and its one worker is whichever thread drives
// it. With a simulated clock, it also moves the time.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "activo/detail/scheduler/lottery.hpp"
#include "activo/detail/scheduler/object_service.hpp"
#include "activo/detail/scheduler/owned_schedulers.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ManualDriver final : public ObjectService, private OwnedScheduler {
 public:
  ManualDriver(const Order& order, bool simulated, std::uint64_t seed)
      : ObjectService(1, order, simulated),
        OwnedScheduler(static_cast<Host&>(*this)),
        lottery_(seed) {}

  // Runs up to `most` messages, within `budget`. Returns how many ran. Once a shutdown has begun,
  // the outermost call of run() ignores both limits and completes the shutdown.
  std::size_t run(std::size_t most, Clock::duration budget, bool may_nest = false) noexcept {
    const bool is_nested = is_own_worker();
    if (is_nested && !may_nest) return 0;
    const Ref<Host> kept = Ref<Host>::share(this);  // A call may destroy the Scheduler.
    const Clock::time_point limit = later(clock_now(), budget);
    std::unique_lock driving{driving_mutex_, std::defer_lock};
    if (!is_nested) driving.lock();
    note_driven_by_this_thread();
    // The calls get a fresh context, so that their continuations are not deferred behind a
    // continuation from which run() was called.
    const Context outer = std::exchange(context(), {});
    context().reports_to = context().place.host = this;
    context().continuation = outer.continuation;
    context().waiter = outer.waiter;
    context().is_reporting = outer.is_reporting;
    context().outer = &outer;

    queue().mutex.lock();
    is_driven_ = true;
    nests_ = nests_ || may_nest;
    if (nests_) {
      told_of_work_ = false;
      told_of_timer_ = never;
    }
    const auto count = [&, first = queue().ran] {
      return static_cast<std::size_t>(queue().ran - first);
    };
    while (!shutdown_.has_stopped()) {
      const bool to_the_end = is_stopping() && !is_nested;
      if (!to_the_end && (count() >= most || (count() > 0 && clock_now() >= limit))) break;
      if (to_the_end) tell_if_long();
      if (run_next()) continue;
      settle();
      if (!to_the_end) break;
      if (!shutdown_.has_stopped() && !queue().has_spare_work()) wait_for_work();
    }
    is_driven_ = is_nested;
    told_of_work_ = false;
    told_of_timer_ = queue().timers.next();
    const std::size_t ran = count();
    context() = outer;
    if (shutdown_.has_stopped()) disown();
    if (!is_nested) driving.unlock();
    shutdown_.has_stopped() ? drop_handlers() : unlock(queue());
    return ran;
  }

  bool advance(Clock::duration span, const State* state) noexcept override {
    if (is_own_worker()) return false;
    const Ref<Host> kept = Ref<Host>::share(this);
    const Clock::time_point end = later(now(), span);
    bool ran = false;
    while (!state || !state->ended()) {
      if (run(1, endless) > 0) {
        ran = true;
        continue;
      }
      if (state && state->ended()) break;
      const Clock::time_point timer = next_timer().value_or(never);
      if (timer != never || end != never) set_now(std::clamp(timer, now(), end));
      if (timer == never || timer > end) break;
    }
    return ran;
  }

  Clock::duration time_to_next_timer() noexcept override {
    const std::optional<Clock::time_point> timer = next_timer();
    return timer ? (std::max)(*timer, now()) - now() : endless;
  }

  void watch_for_work(Watch& watch, bool or_timers) override {
    const std::lock_guard lock{queue().mutex};
    const Clock::time_point timer = queue().timers.next();
    if (queue().has_spare_work() || timer <= now() || (or_timers && timer != never)) watch.go_off();
    news_.add_to(watch);
  }

  bool runs_by_itself() const noexcept override {
    return Driver::runs_by_itself() && (is_simulated() || was_driven());
  }

  // Relaxed: the flag publishes nothing.
  void note_long_wait() noexcept override {
    if (is_simulated() || was_driven() || has_warned_.exchange(true, std::memory_order_relaxed))
      return;
    std::fputs(
        "activo: a thread has waited for a second for a manual scheduler that has never been "
        "driven\n",
        stderr);
  }

  void on_wake(std::function<void()> callback) {
    auto shared = callback ? std::make_shared<std::function<void()>>(std::move(callback)) : nullptr;
    queue().mutex.lock();
    on_wake_.swap(shared);
    told_of_work_ = false;
    told_of_timer_ = never;
    outwait_callbacks();
    unlock(queue());
  }

  std::optional<Clock::time_point> next_timer() noexcept {
    const std::lock_guard lock{queue().mutex};
    const Clock::time_point timer = queue().timers.next();
    return timer == never ? std::nullopt : std::optional{timer};
  }

  void finish() noexcept override { run(0, endless); }

  void wait_idle() noexcept override {
    if (!is_mine()) return Driver::wait_idle();
    run(~std::size_t{0}, endless);
  }

 private:
  // A call of the on_wake callback that has not returned yet.
  struct Waking {
    const void* callback;
    std::uint64_t thread = thread_serial();
    Waking* next = nullptr;
    Waking* previous = nullptr;
  };

  WorkQueue& queue() const noexcept { return queues_[0]; }

  // The sender admits its message under the lock, so that unlock() can tell whether the application
  // needs to be woken.
  bool send(Message& message) noexcept override {
    message.settle_priority();
    stamp(message);
    return send_locked(message);
  }

  WorkQueue& lock_to_send(Object& /*object*/) noexcept override {
    queue().mutex.lock();
    return queue();
  }

  // Waits during a shutdown, while its work waits for a time or for another thread. In a finish, a
  // simulated clock jumps to the next timer instead.
  void wait_for_work() noexcept {
    const Clock::time_point timer = queue().timers.next();
    if (is_simulated() && timer != never && (phase() == Phase::finishing || timer <= now())) {
      return set_now((std::max)(timer, now()));
    }
    std::unique_lock lock{queue().mutex, std::adopt_lock};
    changed_.wait_until(lock, (std::min)(is_simulated() ? never : timer, long_from_));
    lock.release();
  }

  void hand_over() noexcept override {}

  // Returns false if there is nothing to do.
  bool run_next() noexcept {
    if (const Chore chore = next_chore(queue())) return Driver::run(queue(), chore), true;
    if (!queue().first()) return false;
    take_turn(queue(), lottery_.draw(queue().ready), !nests_);
    return true;
  }

  void unlock(WorkQueue& only) noexcept override {
    Event::Signal* const news = is_driven_ ? nullptr : news_.take();
    unlock_and_wake(only);
    if (news) news->fire();
  }

  void unlock_and_wake(WorkQueue& only) noexcept {
    std::unique_lock lock{only.mutex, std::adopt_lock};
    if (is_stopping()) changed_.notify_all();  // For wait_for_work().
    // While a thread is driving, the application needs no wake-up. The exception is nested driving:
    // a call may then be running an event loop of its own, which must hear of new work.
    if ((is_driven_ && !nests_) || shutdown_.has_stopped()) return;
    if (needs_settling() && !is_stopping() && !is_driven_) settle();
    const bool has_work = only.has_spare_work();
    const bool is_news = !told_of_work_ && (has_work || only.timers.next() < told_of_timer_);
    told_of_work_ = told_of_work_ || has_work;
    told_of_timer_ = only.timers.next();
    if (!is_news || !on_wake_) return;
    const std::shared_ptr<std::function<void()>> callback = on_wake_;
    Waking call{callback.get()};
    wakings_.push(call);
    lock.unlock();
    try {
      (*callback)();
    } catch (...) {
      report(std::current_exception());
    }
    lock.lock();
    wakings_.erase(call);
    if (callback != on_wake_) changed_.notify_all();
    lock.unlock();
  }

  // Drops the on_wake callback. It may hold proxies, which would keep this scheduler alive for
  // ever. This function unlocks the queue.
  void drop_handlers() noexcept {
    const auto callback = std::move(on_wake_);
    outwait_callbacks();
    queue().mutex.unlock();
    let_go();
  }

  // Waits for the calls of replaced callbacks, so that what they refer to may be destroyed.
  void outwait_callbacks() noexcept {
    std::unique_lock lock{queue().mutex, std::adopt_lock};
    while (is_old_callback_running()) changed_.wait_until(lock, never);
    lock.release();
  }

  bool is_old_callback_running() const noexcept {
    bool found = false;
    for (const Waking* call = wakings_.front(); call; call = call->next) {
      // A thread that is itself inside a callback does not wait, or two such threads could wait for
      // each other.
      if (call->thread == thread_serial()) return false;
      found = found || call->callback != on_wake_.get();
    }
    return found;
  }

  Mutex driving_mutex_;  // Held by the thread that drives.
  Atomic<bool> has_warned_{false};

  // Under the queue's lock.
  Lottery lottery_;
  std::shared_ptr<std::function<void()>> on_wake_;
  List<Waking> wakings_;
  Event news_;  // Another thread has used the queue.
  bool is_driven_ = false;
  bool nests_ = false;  // Whether the scheduler has ever been driven with `nested`.
  bool told_of_work_ = false;
  Clock::time_point told_of_timer_ = never;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
