// How a thread waits if schedulers depend on it: if it is a worker, or owns schedulers that have no
// threads. The thread drives its simulated schedulers. For its manual schedulers it counts as their
// blocked worker, so that a deadlock is found.
//
// A simulated scheduler's owner is the thread that drove it last, or else the thread that made it.
// So is a manual one's, but nothing is inferred from that until it has been driven.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/kernel/deadlock.hpp"
#include "activo/detail/kernel/survey.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Sets Context::waiter and Context::code, which the thread keeps after its scheduler has gone. So a
// plugin, which may be unloaded, calls the program's copy of this function.
template <class Unused>
ACTIVO_DETAIL_SHARED ACTIVO_DETAIL_NOINLINE void become_waiter() noexcept;

ACTIVO_DETAIL_ON_USE
class ACTIVO_DETAIL_SHARED OwnedScheduler {
  using Blocked = BlockedThread<Unused>;
  using Seats = typename Blocked::Seats;

 public:
  OwnedScheduler(const OwnedScheduler&) = delete;
  OwnedScheduler& operator=(const OwnedScheduler&) = delete;

  // See ManualControls.
  virtual bool advance(Clock::duration span, const State* state) noexcept = 0;
  // Zero if a timer is due, and `endless` if there is none.
  virtual Clock::duration time_to_next_timer() noexcept = 0;

  // Has `watch` go off when a message can run, or with `or_timers` when there is a timer.
  virtual void watch_for_work(Watch& watch, bool or_timers) = 0;

  // This is Context::waiter. It does the whole wait, and returns whether the future has ended.
  ACTIVO_DETAIL_RARE static bool wait(Wait& wait) {
    const Stack<Kept> all = owned_by_this_thread();
    const bool is_endless = wait.span == until_ended;
    // A thread whose last such wait could never have ended is likely to find the same again.
    bool spins = !wait.gives_way || !std::exchange(context().has_given_way, false);
    for (;;) {
      if (simulate_for(all, wait, nullptr)) return wait.awaited.ended();
      if ((std::exchange(spins, false) && wait.spin()) || wait.look()) return true;
      if (wait.watch() && simulate_for(all, wait, wait.watch())) return wait.awaited.ended();
      const bool has_time = is_endless || wait.gives_way ? block(all, wait) : wait.sleep();
      if (!has_time) return wait.awaited.ended();
    }
  }

  // Calls `wait()`, which waits for the workers of `scheduler`. Meanwhile the calling thread counts
  // as blocked, so that no work of that scheduler waits in vain for this thread.
  template <class WaitForWorkers>
  static void wait_for_workers(const Host& scheduler, WaitForWorkers wait) noexcept {
    std::optional<Stack<Kept>> all;
    std::optional<Blocked> blocked;
    try {
      all.emplace(owned_by_this_thread());
      Seats seats;
      for (const Kept& kept : *all) {
        if (kept.host.get() != &scheduler) seats.push(kept.seat());
      }
      blocked.emplace(nullptr, &scheduler, std::move(seats)).join();
    } catch (const std::bad_alloc&) {  // The wait can do without.
    }
    wait();
  }

  // Under the lock of the owner's list.
  OwnedScheduler* next = nullptr;
  OwnedScheduler* previous = nullptr;

 protected:
  explicit OwnedScheduler(Host& scheduler) noexcept : host_(scheduler) { enlist(); }
  ~OwnedScheduler() = default;

  bool is_mine() const noexcept { return owner_.load() == thread_serial(); }

  bool was_driven() const noexcept { return was_driven_.load(); }

  // Only the thread that is driving may call the two functions below.

  void note_driven_by_this_thread() noexcept {
    if (!is_listed_ || (is_mine() && was_driven_.load())) return;
    disown();
    {
      const auto frozen = Blocked::freeze();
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

  static Owned& owned_by(std::uint64_t thread) noexcept {
    static std::array<Owned, 61> lists;
    return lists[static_cast<std::size_t>(thread % lists.size())];
  }

  struct Kept {
    typename Blocked::Seat seat() const noexcept { return {host.get(), &scheduler->owner_}; }
    Ref<Host> host;
    OwnedScheduler* scheduler;
  };

  // Drives the simulated schedulers, and returns whether that has been all of the wait. With a
  // `watch`, it instead has that go off when there is more to drive.
  static bool simulate_for(const Stack<Kept>& all, Wait& wait, Watch* watch) {
    const auto simulates = [](const Kept& kept) { return kept.scheduler->can_simulate(); };
    bool any = false;
    for (const Kept& kept : all) any = any || simulates(kept);
    if (!any) return false;
    const bool is_endless = wait.span == until_ended;
    // Virtual time stands still for as long as other threads have to do their part.
    const auto takes_real_time = [&](State& state, AwaitedPermit /*awaited*/) {
      const Place place = state.time_limit() ? Place{state.time_limit(), nullptr} : state.place();
      if (!state.needs_turn() || !place.host || can_simulate(place)) return false;
      if (watch) watch->add(state);
      return true;
    };
    const auto is_on_its_way = [&](State& state) {
      if (!is_between_threads(state)) return false;
      if (watch) watch->add(state);
      return true;
    };
    if (!watch) simulate(all, wait.awaited, is_endless ? endless : Clock::duration{});
    const bool is_virtual =
        !is_endless && !needs(wait.awaited, takes_real_time, is_on_its_way, nullptr);
    if (!watch) {
      if (is_virtual) simulate(all, wait.awaited, wait.span);
      return is_virtual || wait.awaited.ended();
    }
    if (is_virtual) watch->go_off();
    for (const Kept& kept : all) {
      if (simulates(kept)) kept.scheduler->watch_for_work(*watch, is_endless);
    }
    return false;
  }

  // For a state that waits for no other: whether some thread is passing an outcome on through it.
  static bool is_between_threads(State& state) {
    if (state.ended()) return true;
    if (!state.input(0)) return false;
    Obstacle obstacle;
    Watch unused;
    Pins pins;
    pins.adopt([&] { return state.describe(obstacle, unused), obstacle.behind; });
    if (obstacle.behind || obstacle.kind > Obstacle::Kind::turn) return false;
    const Ref<Host> host = state.scheduler();
    return !host || host->runs_by_itself();
  }

  // Sleeps as a blocked thread. Returns false if the wait's own time was up.
  static bool block(const Stack<Kept>& all, Wait& wait) {
    Seats seats;
    for (const Kept& kept : all) {
      const OwnedScheduler& owned = *kept.scheduler;
      if (owned.was_driven() && !owned.can_simulate()) seats.push(kept.seat());
    }
    Blocked blocked{&wait, nullptr, std::move(seats)};
    blocked.join();
    // A drain has to know of a worker that waits for its work, since that does not count as
    // running.
    Host* const own = context().place.host;
    const auto is_own = [&](State& state, AwaitedPermit /*awaited*/) {
      return state.place().host == own || state.time_limit() == own;
    };
    const bool is_stalled = own && needs(wait.awaited, is_own);
    Stall stall{wait.awaited};
    if (is_stalled) own->set_stalled(stall, true);
    const bool has_time = wait.sleep();
    if (is_stalled) own->set_stalled(stall, false);
    blocked.wake_up();
    return has_time;
  }

  void enlist() noexcept {
    become_waiter<Unused>();
    is_listed_ = true;
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    owned.schedulers.push(*this);
  }

  bool can_simulate() const noexcept { return host_.is_simulated() && !is_worker_of(host_); }

  // Returns the calling thread's schedulers, except a scheduler whose call the thread is running.
  static Stack<Kept> owned_by_this_thread() {
    Stack<Kept> all;
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    for (OwnedScheduler* at = owned.schedulers.front(); at; at = at->next) {
      if (!at->is_mine() || &at->host_ == context().place.host) continue;
      // The entry is added first, so that a failure to allocate drops no reference under the lock.
      all.push({{}, at});
      all.back().host = Ref<Host>::share(&at->host_);
    }
    return all;
  }

  // Whether work at `place` is for one of the calling thread's simulated schedulers. The scheduler
  // of `place` may have been destroyed, so its address is only compared.
  static bool can_simulate(Place place) noexcept {
    Owned& owned = owned_by(thread_serial());
    const std::lock_guard lock{owned.mutex};
    const OwnedScheduler* at = owned.schedulers.front();
    while (at && &at->host_ != place.host) at = at->next;
    return at && at->is_mine() && at->can_simulate();
  }

  // Moves the simulated clocks on by `span`, or until `state` has ended. They move in step, from
  // one timer of any of them to the next, so that a periodic call on one cannot hold up the others.
  static void simulate(const Stack<Kept>& all, State& state, Clock::duration span) {
    Stack<OwnedScheduler*> simulated;
    for (const Kept& kept : all) {
      if (kept.scheduler->can_simulate()) simulated.push(kept.scheduler);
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

  Host& host_;
  bool is_listed_ = false;  // True until the scheduler has stopped.
  // The thread that drives writes these two, and any thread may read them. They publish no other
  // data, so they pair with nothing.
  Atomic<std::uint64_t> owner_{thread_serial()};
  Atomic<bool> was_driven_{false};
};

template <class Unused>
void become_waiter() noexcept {
  context().waiter = &OwnedScheduler<Unused>::wait;
  context().code = &future_code;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
