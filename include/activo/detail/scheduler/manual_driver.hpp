// A scheduler with no threads: the same dispatcher, with the thread that drives it as its one
// worker and with turns of one message. Its owner is the thread that drove it last, or else made
// it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "activo/detail/future/wait.hpp"
#include "activo/detail/scheduler/dispatcher.hpp"

namespace activo::detail {

class Loop final : public Dispatcher {
 public:
  Loop(Order order, bool simulated, std::uint64_t seed)
      : Dispatcher(1, std::move(order), simulated) {
    has_threads_ = false;
    agenda_.dice = seed;
    parking_.want_always();
    const std::lock_guard lock{registry().mutex};
    registry().loops.push(*this);
    loop_wait().store(&wait_on_this_thread, std::memory_order_relaxed);  // It points to code only.
  }

  // Returns how many messages ran. Once shutdown has begun, it runs to the end.
  std::size_t run(std::size_t most, Clock::duration budget) noexcept {
    if (is_own_worker()) return 0;
    const Ref<Loop> kept = Ref<Loop>::share(this);  // A call may destroy the Scheduler.
    const Clock::time_point limit = later(clock_now(), budget);
    std::unique_lock wheel{wheel_};
    const auto ran_ever = [&] { return tallies_.front().ran.load(std::memory_order_relaxed); };
    const auto count = [&, first = ran_ever()] {
      return static_cast<std::size_t>(ran_ever() - first);
    };
    if (!is_mine() || !was_driven_.load()) {
      const auto frozen = BlockedWorker::freeze();
      owner_.store(thread_serial());
      was_driven_.store(true);
    }
    // The calls' continuations must not wait for one that is running around this.
    const Context outer = std::exchange(context(), {{this, nullptr}, context().continuation});
    context().outer = &outer;
    Lock lock = locked();
    driving_ = true;
    while (!stopped_) {
      if (!is_stopping() && (count() >= most || (count() > 0 && clock_now() >= limit))) break;
      if (!do_next(worker_, lock) && (!is_stopping() || !wind_down())) break;
    }
    driving_ = told_of_work_ = false;
    const std::size_t ran = count();
    context() = outer;
    wheel.unlock();
    after_driving(lock);
    return ran;
  }

  // Stops early once `state`, if there is one, has ended. An endless span leaves the clock at the
  // last timer.
  void advance(Clock::duration span, const State* state) noexcept {
    if (is_own_worker()) return;
    const Ref<Loop> kept = Ref<Loop>::share(this);
    const Clock::time_point end = later(now(), span);
    while (!state || !state->ended()) {
      if (run(1, endless) > 0) continue;
      if (state && state->ended()) return;
      const Clock::time_point timer = next_timer().value_or(never);
      if (timer != never || end != never) set_now(std::clamp(timer, now(), end));
      if (timer == never || timer > end) return;
    }
  }

  void on_wake(std::function<void()> callback) {
    auto shared = callback ? std::make_shared<std::function<void()>>(std::move(callback)) : nullptr;
    Lock lock = locked();
    on_wake_.swap(shared);
    told_of_work_ = false;
    told_of_timer_ = never;
    outwait_callbacks(lock);
    rouse(lock);
  }

  std::optional<Clock::time_point> next_timer() noexcept {
    const Lock lock = locked();
    if (!stopped_ && driving_) collect();
    return agenda_.next_timer() == never ? std::nullopt : std::optional{agenda_.next_timer()};
  }

  void finish() noexcept override { run(0, endless); }

  void wait_idle() override {
    if (!is_mine()) return Dispatcher::wait_idle();
    run(~std::size_t{0}, endless);
  }

  Loop* next = nullptr;
  Loop* previous = nullptr;

 private:
  // A call of the callback that has not returned.
  struct Waking {
    const void* callback;
    std::uint64_t thread = thread_serial();
    Waking* next = nullptr;
    Waking* previous = nullptr;
  };

  struct Registry {
    BriefMutex mutex;
    List<Loop> loops;  // Those that have not stopped.
  };

  ACTIVO_DETAIL_SHARED static Registry& registry() noexcept {
    static Registry all;
    return all;
  }

  // The sender sorts its own message in, so that the application hears only of real news.
  void rouse(Lock& lock) noexcept override {
    if (driving_ || stopped_) return;
    collect();
    if (idle_wanted_ && is_idle()) announce_idle();
    const bool has_work = can_run() || agenda_.has_reviews();
    const bool news = !told_of_work_ && (has_work || agenda_.next_timer() < told_of_timer_);
    told_of_work_ = told_of_work_ || has_work;
    told_of_timer_ = agenda_.next_timer();
    if (!news || !on_wake_) return;
    std::shared_ptr<std::function<void()>> callback = on_wake_;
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
    if (callback != on_wake_) idle_.notify_all();
    lock.unlock();
  }

  void after_driving(Lock& lock) noexcept {
    if (!stopped_) {
      collect();
      told_of_timer_ = agenda_.next_timer();
      if (!can_run() && !agenda_.has_reviews()) announce_idle();
      return rouse(lock);
    }
    // These may hold proxies, which would keep this scheduler alive for ever.
    const auto handlers = std::pair{std::move(on_wake_), std::move(on_error_)};
    outwait_callbacks(lock);
    const bool was_listed = std::exchange(listed_, false);
    lock.unlock();
    const std::lock_guard listing{registry().mutex};
    if (was_listed) registry().loops.erase(*this);
  }

  // Waits for the calls of replaced callbacks, so that what they refer to may be destroyed.
  void outwait_callbacks(Lock& lock) noexcept {
    for (;; idle_.wait_until(lock, never)) {
      bool pending = false;
      for (const Waking* call = wakings_.front(); call; call = call->next) {
        if (call->thread == thread_serial()) return;  // Two callbacks must not wait for each other.
        pending = pending || call->callback != on_wake_.get();
      }
      if (!pending) return;
    }
  }

  bool is_mine() const noexcept { return owner_.load() == thread_serial(); }
  bool can_simulate() const noexcept { return is_simulated() && !is_own_worker(); }

  // Less the one whose call is running.
  static std::vector<Ref<Loop>> owned_by_this_thread() {
    std::vector<Ref<Loop>> owned;
    const std::lock_guard lock{registry().mutex};
    for (Loop* loop = registry().loops.front(); loop; loop = loop->next) {
      if (loop->is_mine() && loop != context().place.host) owned.push_back(Ref<Loop>::share(loop));
    }
    return owned;
  }

  // `place` may be gone already, so it is only compared.
  static bool takes_real_time(Place place) noexcept {
    const std::lock_guard lock{registry().mutex};
    const Loop* loop = registry().loops.front();
    while (loop && loop != place.host) loop = loop->next;
    return !loop || !loop->is_mine() || !loop->can_simulate();
  }

  static void simulate(const std::vector<Ref<Loop>>& loops, State& state, Clock::duration span) {
    for (const Ref<Loop>& loop : loops) {
      if (loop->can_simulate()) loop->advance(span, &state);
    }
  }

  static std::optional<bool> wait_on_this_thread(State& state, Clock::duration span) {
    const std::vector<Ref<Loop>> loops = owned_by_this_thread();
    if (span == until_ended && !loops.empty()) return wait_to_the_end(loops, state), true;
    const auto simulates = [](const Ref<Loop>& loop) { return loop->can_simulate(); };
    if (std::none_of(loops.begin(), loops.end(), simulates)) return std::nullopt;
    // Virtual time stands still for as long as other threads have to do their part.
    const Clock::time_point limit = later(clock_now(), span);
    while (find_need(state, takes_real_time).host) {
      simulate(loops, state, Clock::duration::zero());
      if (clock_now() >= limit || wait_awake(state, span)) return state.ended();
      sleep_until(state, (std::min)(limit, clock_now() + std::chrono::milliseconds{1}));
    }
    simulate(loops, state, span);
    return state.ended();
  }

  static void wait_to_the_end(const std::vector<Ref<Loop>>& loops, State& state) {
    simulate(loops, state, endless);
    if (wait_awake(state, endless)) return;
    // A manual one that was never driven may be about to get its loop on another thread.
    const Clock::time_point benefit_of_doubt = clock_now() + std::chrono::seconds{1};
    std::list<BlockedWorker> blocked;
    sleep_and_look(state, [&] {
      blocked.clear();
      simulate(loops, state, endless);
      if (context().place.host) blocked.emplace_back(state, context().place).update_stall();
      for (const Ref<Loop>& loop : loops) {
        const bool is_sure = loop->was_driven_.load() || clock_now() > benefit_of_doubt;
        if (is_sure && loop->is_mine() && !loop->can_simulate()) {
          blocked.emplace_back(state, Place{loop.get(), nullptr}, &loop->owner_);
        }
      }
      if (!blocked.empty()) blocked.front().throw_if_deadlocked();
    });
  }

  // Written under the wheel, and read anywhere. They publish nothing else.
  Atomic<std::uint64_t> owner_{thread_serial()};
  Atomic<bool> was_driven_{false};
  Mutex wheel_;  // Held by the thread that drives. It guards `worker_`.
  Worker worker_{0};

  // Under the scheduler's lock.
  std::shared_ptr<std::function<void()>> on_wake_;
  List<Waking> wakings_;
  bool driving_ = false;
  bool told_of_work_ = false;
  bool listed_ = true;
  Clock::time_point told_of_timer_ = never;
};

}  // namespace activo::detail
