// How a thread waits for a future if it owns schedulers that have no threads. The thread drives its
// simulated schedulers. For its manual schedulers it counts as their blocked worker, so that a
// deadlock is found.
//
// The owner of such a scheduler is the thread that drove it last, or else the thread that made it.
// A thread that has never owned a scheduler does not use this code.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/future/deadlock.hpp"
#include "activo/detail/future/wait.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class OwnedScheduler {
 public:
  OwnedScheduler(const OwnedScheduler&) = delete;
  OwnedScheduler& operator=(const OwnedScheduler&) = delete;

  // Runs what is ready and moves the clock on by `span`, from timer to timer. It stops early once
  // `state`, if there is one, has ended. An endless span leaves the clock at the last timer.
  // Returns whether any message ran.
  virtual bool advance(Clock::duration span, const State* state) noexcept = 0;
  // Zero if a timer is due, and `endless` if there is none.
  virtual Clock::duration time_to_next_timer() noexcept = 0;

  // Under the lock of the owner's list.
  OwnedScheduler* next = nullptr;
  OwnedScheduler* previous = nullptr;

 protected:
  explicit OwnedScheduler(Host& scheduler) noexcept : host_(scheduler) { enlist(); }
  ~OwnedScheduler() = default;

  bool is_mine() const noexcept { return owner_.load() == thread_serial(); }

  // Only the thread that is driving may call the two functions below.

  void note_driven_by_this_thread() noexcept {
    if (!is_listed_ || (is_mine() && was_driven_.load())) return;
    disown();
    {
      const auto frozen = BlockedWorker::freeze();
      owner_.store(thread_serial());
      was_driven_.store(true);
    }
    enlist();
  }

  void disown() noexcept {
    if (!std::exchange(is_listed_, false)) return;
    Owned& owned = owned_by(owner_.load());
    const std::lock_guard lock{owned.mutex};
    owned.schedulers.erase(*this);
  }

 private:
  // A list of the schedulers that a few threads own. There are many such lists, so that owners
  // seldom share a lock.
  struct alignas(cache_line) Owned {
    BriefMutex mutex;
    List<OwnedScheduler> schedulers;
  };

  ACTIVO_DETAIL_SHARED static Owned& owned_by(std::uint64_t thread) noexcept {
    static std::array<Owned, 61> lists;
    return lists[static_cast<std::size_t>(thread % 61)];
  }

  struct Kept {
    Ref<Host> host;
    OwnedScheduler* scheduler;
  };

  class OwnersWait final : public Waiter {
    std::optional<bool> wait(State& state, Clock::duration span) override {
      const std::vector<Kept> all = owned_by_this_thread();
      if (span == until_ended && !all.empty()) return wait_to_the_end(all, state), true;
      const auto simulates = [](const Kept& kept) { return kept.scheduler->can_simulate(); };
      if (std::none_of(all.begin(), all.end(), simulates)) return std::nullopt;
      // Virtual time stands still for as long as other threads have to do their part.
      const Clock::time_point limit = later(clock_now(), span);
      while (find_need(state, takes_real_time).host) {
        simulate(all, state, Clock::duration::zero());
        if (clock_now() >= limit || wait_awake(state, span)) return state.ended();
        sleep_until(state, (std::min)(limit, clock_now() + std::chrono::milliseconds{1}));
      }
      simulate(all, state, span);
      return state.ended();
    }
  };

  void enlist() noexcept {
    static OwnersWait waiter;
    context().waiter = &waiter;
    is_listed_ = true;
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    owned.schedulers.push(*this);
  }

  bool can_simulate() const noexcept { return host_.is_simulated() && !is_worker_of(host_); }

  // Returns the calling thread's schedulers, except a scheduler whose call the thread is running.
  static std::vector<Kept> owned_by_this_thread() {
    std::vector<Kept> all;
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    for (OwnedScheduler* at = owned.schedulers.front(); at; at = at->next) {
      if (!at->is_mine() || &at->host_ == context().place.host) continue;
      // The entry is added first, so that a failure to allocate drops no reference under the lock.
      all.push_back({{}, at});
      all.back().host = Ref<Host>::share(&at->host_);
    }
    return all;
  }

  // Whether work at `place` is beyond the calling thread's simulated schedulers. The scheduler of
  // `place` may have been destroyed, so its address is only compared.
  static bool takes_real_time(Place place) noexcept {
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    const OwnedScheduler* at = owned.schedulers.front();
    while (at && &at->host_ != place.host) at = at->next;
    return !at || !at->is_mine() || !at->can_simulate();
  }

  // Moves the simulated clocks on by `span`, or until `state` has ended. They move in step, from
  // one timer of any of them to the next, so that a periodic call on one cannot hold up the others.
  static void simulate(const std::vector<Kept>& all, State& state, Clock::duration span) {
    std::vector<OwnedScheduler*> simulated;
    for (const Kept& kept : all) {
      if (kept.scheduler->can_simulate()) simulated.push_back(kept.scheduler);
    }
    for (;;) {
      bool ran = false;
      for (OwnedScheduler* one : simulated) ran = one->advance({}, &state) || ran;
      if (state.ended()) return;
      if (ran) continue;  // A call on one of them may have sent work to another.
      Clock::duration step = span;
      for (OwnedScheduler* one : simulated) step = (std::min)(step, one->time_to_next_timer());
      if (span == Clock::duration::zero() || step == endless) return;
      for (OwnedScheduler* one : simulated) {
        if (span != endless || one->time_to_next_timer() != endless) one->advance(step, &state);
      }
      if (span != endless) span -= step;
    }
  }

  static void wait_to_the_end(const std::vector<Kept>& all, State& state) {
    simulate(all, state, endless);
    if (wait_awake(state, endless)) return;
    // A manual scheduler that has never been driven may be about to be driven by another thread. So
    // the creator counts as its worker only after a second.
    const Clock::time_point benefit_of_doubt = clock_now() + std::chrono::seconds{1};
    std::list<BlockedWorker> blocked;
    sleep_and_look(state, [&] {
      blocked.clear();
      simulate(all, state, endless);
      if (context().place.host) blocked.emplace_back(state, context().place).update_stall();
      for (const auto& [host, scheduler] : all) {
        const bool is_sure = scheduler->was_driven_.load() || clock_now() > benefit_of_doubt;
        if (is_sure && scheduler->is_mine() && !scheduler->can_simulate()) {
          blocked.emplace_back(state, Place{host.get(), nullptr}, &scheduler->owner_);
        }
      }
      if (!blocked.empty()) blocked.front().throw_if_deadlocked();
    });
  }

  Host& host_;
  bool is_listed_ = false;  // True until the scheduler has stopped.
  // The thread that drives writes these two, and any thread may read them. They publish no other
  // data, so they pair with nothing.
  Atomic<std::uint64_t> owner_{thread_serial()};
  Atomic<bool> was_driven_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
