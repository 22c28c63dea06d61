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
#include <thread>
#include <utility>
#include <vector>

#include "activo/detail/dispatcher.hpp"
#include "activo/detail/wait.hpp"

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
    loop_wait().store(&wait_on_this_thread, std::memory_order_relaxed);
  }

  // Returns how many messages ran. Once shutdown has begun, it runs to the end.
  std::size_t run(std::size_t most, Clock::duration budget) noexcept {
    if (is_own_worker()) return 0;
    const Ref<Loop> kept = Ref<Loop>::share(this);  // A call may destroy the Scheduler.
    const Clock::time_point limit = later(Clock::now(), budget);
    const std::uint64_t before = tallies_.front().ran;
    const auto count = [&] { return static_cast<std::size_t>(tallies_.front().ran - before); };
    std::unique_lock wheel{wheel_};
    owner_ = std::this_thread::get_id();
    was_driven_ = true;
    // The calls' continuations must not wait for one that is running around this.
    const Context outer = std::exchange(context(), {{this, nullptr}, nullptr, {}, false});
    Lock lock = locked();
    driving_ = true;
    while (!stopped_) {
      if (!is_stopping() && (count() >= most || (count() > 0 && Clock::now() >= limit))) break;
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
    rouse(lock);
  }

  std::optional<Clock::time_point> next_timer() noexcept {
    const Lock lock = locked();
    if (!stopped_ && driving_) collect();
    return agenda_.next_timer() == never ? std::nullopt : std::optional{agenda_.next_timer()};
  }

  void finish() noexcept override { run(0, endless); }

  void wait_idle() override {
    if (owner_ != std::this_thread::get_id()) return Dispatcher::wait_idle();
    run(~std::size_t{0}, endless);
  }

  Loop* next = nullptr;
  Loop* previous = nullptr;

 private:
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
    const bool has_work = can_run() || agenda_.has_reviews();
    const bool news = !told_of_work_ && (has_work || agenda_.next_timer() < told_of_timer_);
    told_of_work_ = told_of_work_ || has_work;
    told_of_timer_ = agenda_.next_timer();
    if (!news || !on_wake_) return;
    const std::shared_ptr<std::function<void()>> callback = on_wake_;
    lock.unlock();
    try {
      (*callback)();
    } catch (...) {
      report(std::current_exception());
    }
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
    const bool was_listed = std::exchange(listed_, false);
    lock.unlock();
    const std::lock_guard listing{registry().mutex};
    if (was_listed) registry().loops.erase(*this);
  }

  static std::vector<Ref<Loop>> owned_by_this_thread() {
    std::vector<Ref<Loop>> owned;
    const std::lock_guard lock{registry().mutex};
    for (Loop* loop = registry().loops.front(); loop; loop = loop->next) {
      if (loop->owner_ == std::this_thread::get_id()) owned.push_back(Ref<Loop>::share(loop));
    }
    return owned;
  }

  static std::optional<bool> wait_on_this_thread(State& state, Clock::duration span) {
    const std::vector<Ref<Loop>> loops = owned_by_this_thread();
    bool simulates = false;
    const auto drive = [&](Clock::duration how_long) {
      Deferral::run_deferred();
      for (const Ref<Loop>& loop : loops) {
        if (loop->is_simulated()) loop->advance(how_long, &state);
        simulates = simulates || loop->is_simulated();
      }
    };
    drive(span == until_ended ? endless : span);
    if (loops.empty() || (span != until_ended && !simulates)) return std::nullopt;
    if (span != until_ended || wait_awake(state, endless)) return state.ended();
    // A manual one that was never driven may be about to get its loop on another thread.
    const Clock::time_point benefit_of_doubt = Clock::now() + std::chrono::seconds{1};
    std::list<BlockedWorker> blocked;
    sleep_and_look(state, [&] {
      blocked.clear();
      drive(endless);
      for (const Ref<Loop>& loop : loops) {
        const bool is_sure = loop->was_driven_ || Clock::now() > benefit_of_doubt;
        if (is_sure && loop->owner_ == std::this_thread::get_id()) {
          blocked.emplace_back(state, Place{loop.get(), nullptr});
        }
      }
      if (!blocked.empty()) blocked.front().throw_if_deadlocked();
    });
    return true;
  }

  std::atomic<std::thread::id> owner_{std::this_thread::get_id()};
  std::atomic<bool> was_driven_{false};
  std::mutex wheel_;  // Held by the thread that drives. It guards `worker_`.
  Worker worker_{0};

  // Under the scheduler's lock.
  std::shared_ptr<std::function<void()>> on_wake_;
  bool driving_ = false;
  bool told_of_work_ = false;
  bool listed_ = true;
  Clock::time_point told_of_timer_ = never;
};

}  // namespace activo::detail
