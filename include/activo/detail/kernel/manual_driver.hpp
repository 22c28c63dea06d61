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

#include "activo/detail/kernel/driver_inquiries.hpp"
#include "activo/detail/kernel/driver_messages.hpp"
#include "activo/detail/kernel/driver_objects.hpp"
#include "activo/detail/kernel/lottery.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class ManualDriver final : public Driver<>, public ManualControls, private OwnedScheduler<> {
 public:
  ManualDriver(const OrderMaker& strategy, bool simulated, std::uint64_t seed)
      : Driver(1, strategy, simulated), OwnedScheduler(static_cast<Host&>(*this)), lottery_(seed) {}

  std::size_t run(std::size_t most, Clock::duration budget, bool may_nest) noexcept override {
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
    context().code = &future_code;
    context().is_reporting = outer.is_reporting;
    context().outer = &outer;

    queue().mutex.lock();
    is_driven_ = true;
    nests_ = nests_ || may_nest;
    if (nests_) {
      told_of_work_ = false;
      told_of_timer_ = never;
    }
    const auto count = [&, first = queue().ran()] {
      return static_cast<std::size_t>(queue().ran() - first);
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
    shutdown_.has_stopped() ? drop_handlers() : unlock_and_wake(queue());
    return ran;
  }

  bool advance(Clock::duration span, const State* state) noexcept override {
    if (is_own_worker()) return false;
    const Ref<Host> kept = Ref<Host>::share(this);
    const Clock::time_point end = later(now(), span);
    bool ran = false;
    while (!state || !state->ended()) {
      if (run(1, endless, false) > 0) {
        ran = true;
        continue;
      }
      if (state && state->ended()) break;
      const Clock::time_point timer = next_timer().value_or(never);
      // A finish that a call has begun may have moved the clock past `end`.
      if (timer != never || end != never) set_now((std::max)(now(), (std::min)(timer, end)));
      if (timer == never || timer > end) break;
    }
    return ran;
  }

  Clock::duration time_to_next_timer() noexcept override {
    const std::optional<Clock::time_point> timer = next_timer();
    return timer ? (std::max)(*timer, now()) - now() : endless;
  }

  void watch_for_work(Watch& watch, bool or_timers) override {
    queue().mutex.lock();
    const UnlockAtEnd locked{queue().mutex};
    const Clock::time_point timer = queue().timers.next();
    if (queue().has_spare_work() || timer <= now() || (or_timers && timer != never)) watch.go_off();
    watch.add(news_);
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

  void on_wake(std::function<void()>&& callback) override {
    auto shared = callback ? std::make_shared<std::function<void()>>(std::move(callback)) : nullptr;
    queue().mutex.lock();
    on_wake_.swap(shared);
    told_of_work_ = false;
    told_of_timer_ = never;
    outwait_callbacks();
    unlock_and_wake(queue());
  }

  std::optional<Clock::time_point> next_timer() noexcept override {
    queue().mutex.lock();
    const UnlockAtEnd locked{queue().mutex};
    const Clock::time_point timer = queue().timers.next();
    return timer == never ? std::nullopt : std::optional{timer};
  }

  void await_stop() noexcept override { run(0, endless, false); }

  void await_idle() noexcept override {
    if (!is_mine()) return Driver::await_idle();
    run(~std::size_t{0}, endless, false);
  }

 private:
  // A call of the on_wake callback that has not returned yet.
  struct Waking {
    const void* callback;
    std::uint64_t thread = thread_serial();
    Waking* next = nullptr;
    Waking* previous = nullptr;
  };

  // A turn that has not ended. A nested run_for() makes it several.
  struct OpenTurn {
    Object& object;
    std::uint64_t number;
    const OpenTurn* outer;
  };

  void show_turns(Onlooker& onlooker) noexcept override {
    for (const OpenTurn* at = innermost_; at; at = at->outer)
      onlooker.see_turn(at->object, 0, at->number);
  }

  WorkQueue& queue() const noexcept { return queues_[0]; }

  // The sender admits its message under the lock, so that unlock() can tell whether the application
  // needs to be woken.
  bool send(Message& message, unsigned how) noexcept override { return send_locked(message, how); }

  Home* lock_to_send(Message& message, unsigned how) noexcept override ACTIVO_DETAIL_MAY_LOCK
      ACTIVO_DETAIL_UNCHECKED {
    settle_priority(message, how);
    queue().mutex.lock();
    return accepts(queue(), *message.object) ? &queue() : (unlock_and_wake(queue()), nullptr);
  }

  // Waits during a shutdown, while its work waits for a time or for another thread. In a finish, a
  // simulated clock jumps to the next timer instead.
  void wait_for_work() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const Clock::time_point timer = queue().timers.next();
    if (is_simulated() && timer != never && (phase() == Phase::finishing || timer <= now())) {
      return set_now((std::max)(timer, now()));
    }
    queue().mutex.wait_until(changed_, (std::min)(is_simulated() ? never : timer, long_from_));
  }

  bool has_threads() const noexcept override { return false; }
  void hand_over() noexcept override {}

  // Returns false if there is nothing to do.
  bool run_next() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    queue().mutex.give_way();
    if (do_chore(queue(), [] {})) return true;
    if (!queue().first()) return false;
    Message& message = lottery_.draw(queue().ready);
    const OpenTurn turn{*message.object, queue().turns, innermost_};
    innermost_ = &turn;
    take_turn(queue(), message, turn.object, !nests_);
    innermost_ = turn.outer;
    return true;
  }

  void unlock_and_wake(WorkQueue& only) noexcept override ACTIVO_DETAIL_UNLOCKS {
    Notice* const news = is_driven_ ? nullptr : news_.take();
    unlock_and_call_back(only);
    if (news) news->tell();
  }

  void unlock_all_and_wake() noexcept override ACTIVO_DETAIL_UNLOCKS { unlock_and_wake(queue()); }

  void unlock_and_call_back(WorkQueue& only) noexcept ACTIVO_DETAIL_UNLOCKS {
    if (is_stopping()) changed_.notify_all();  // For wait_for_work().
    // While a thread is driving, the application needs no wake-up. The exception is nested driving:
    // a call may then be running an event loop of its own, which must hear of new work.
    if ((is_driven_ && !nests_) || shutdown_.has_stopped()) return only.mutex.unlock();
    if (needs_settling() && !is_stopping() && !is_driven_) settle();
    const bool has_work = only.has_spare_work();
    const bool is_news = !told_of_work_ && (has_work || only.timers.next() < told_of_timer_);
    told_of_work_ = told_of_work_ || has_work;
    told_of_timer_ = only.timers.next();
    if (!is_news || !on_wake_) return only.mutex.unlock();
    const std::shared_ptr<std::function<void()>> callback = on_wake_;
    Waking call{callback.get()};
    wakings_.push(call);
    only.mutex.unlock();
    try {
      (*callback)();
    } catch (...) {
      report(std::current_exception());
    }
    only.mutex.lock();
    wakings_.erase(call);
    if (callback != on_wake_) changed_.notify_all();
    only.mutex.unlock();
  }

  // Drops the on_wake callback. It may hold proxies, which would keep this scheduler alive for
  // ever. This function unlocks the queue.
  void drop_handlers() noexcept ACTIVO_DETAIL_UNLOCKS {
    const auto callback = std::move(on_wake_);
    outwait_callbacks();
    queue().mutex.unlock();
    let_go();
  }

  // Waits for the calls of replaced callbacks, so that what they refer to may be destroyed.
  void outwait_callbacks() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    while (is_old_callback_running()) queue().mutex.wait_until(changed_, never);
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
  const OpenTurn* innermost_ = nullptr;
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
