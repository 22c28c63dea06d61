// The threads that run active objects.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "activo/detail/features/census.hpp"
#include "activo/detail/features/timer.hpp"
#include "activo/detail/features/within.hpp"
#include "activo/detail/seams/controls.hpp"
#include "activo/future.hpp"
#include "activo/message_queue.hpp"
#include "activo/options.hpp"
#include "activo/scheduler_options.hpp"
#include "activo/strategies.hpp"

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/detail/call/call_future.hpp"
#include "activo/detail/features/held_by_guard.hpp"
#include "activo/detail/features/lateness.hpp"
#include "activo/detail/kernel/definitions.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// Scheduler{manual} has no thread. The application's loop drives it.
inline constexpr struct Manual {
} manual;
/// Scheduler{simulated} is manual, on a virtual clock. Waiting for a future drives it.
inline constexpr struct Simulated {
} simulated;
/// run_for(budget, nested) also drives the scheduler from inside one of the scheduler's own calls.
inline constexpr struct Nested {
} nested;

/// Runs the messages of any number of objects, one message at a time for each object. Proxies,
/// futures and tasks may outlive their scheduler.
///
/// Any thread may call any member, also at the same time as other threads, except for the
/// destructor. A manual or simulated scheduler is driven by one thread at a time.
///
/// With one worker, the strategy's order is exact across all objects. With several workers, the
/// order is exact within an object, and no worker starts a message while one of a higher priority
/// waits for a worker.
class Scheduler {
 public:
  /// `workers` is 1 to 4,096.
  ACTIVO_DETAIL_ON_USE
  explicit Scheduler(std::size_t workers = 1, const SortStrategy& strategy = {})
      : Scheduler(
            detail::start_threads<Unused>(checked(workers), detail::Access::peek(strategy), {})) {}

  ACTIVO_DETAIL_ON_USE
  explicit Scheduler(Manual /*kind*/, const SortStrategy& strategy = {})
      : Scheduler(detail::make_manual<Unused>(detail::Access::peek(strategy), false, 0, {})) {}

  /// A `seed` other than zero varies the order among objects, the same way each time.
  ACTIVO_DETAIL_ON_USE
  explicit Scheduler(Simulated /*kind*/, std::uint64_t seed = 0, const SortStrategy& strategy = {})
      : Scheduler(detail::make_manual<Unused>(detail::Access::peek(strategy), true, seed, {})) {}
  ACTIVO_DETAIL_ON_USE
  Scheduler(Simulated /*kind*/, const SortStrategy& strategy)
      : Scheduler(detail::make_manual<Unused>(detail::Access::peek(strategy), true, 0, {})) {}

  /// Each of those constructors also takes SchedulerOptions as its last argument.
  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(std::size_t workers, const Options& options) : Scheduler(workers, {}, options) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Manual kind, const Options& options) : Scheduler(kind, {}, options) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Simulated kind, const Options& options) : Scheduler(kind, 0, {}, options) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(std::size_t workers, const SortStrategy& strategy, const Options& options)
      : Scheduler(detail::ThreadStarts<Options>{options}, checked(workers), strategy) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Manual /*kind*/, const SortStrategy& strategy, const Options& options)
      : Scheduler(detail::make_manual<detail::Later<void, Options>>(
            detail::Access::peek(strategy), false, 0,
            detail::ThreadStarts<Options>::name_without_threads(options))) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Simulated kind, const SortStrategy& strategy, const Options& options)
      : Scheduler(kind, 0, strategy, options) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Simulated kind, std::uint64_t seed, const Options& options)
      : Scheduler(kind, seed, {}, options) {}

  template <class Options, class = detail::IfSchedulerOptions<Options>>
  Scheduler(Simulated /*kind*/, std::uint64_t seed, const SortStrategy& strategy,
            const Options& options)
      : Scheduler(detail::make_manual<detail::Later<void, Options>>(
            detail::Access::peek(strategy), true, seed,
            detail::ThreadStarts<Options>::name_without_threads(options))) {}

  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Drains, unless a shutdown has begun. On one of the scheduler's own workers, the destructor
  /// returns at once, and the workers finish alone.
  ~Scheduler() {
    controls_.abandon();
    impl_->owner.store(nullptr, std::memory_order_relaxed);
    delete timers_.load(std::memory_order_acquire);  // Pairs with the exchange in TimerObjects.
  }

  /// Changes the strategy, and sorts the waiting messages again.
  void set_strategy(const SortStrategy& strategy) {
    controls_.set_strategy(detail::Access::peek(strategy));
  }

  /// Lets running messages finish, and starts no more until resume(). Sending still works.
  void suspend() noexcept { controls_.set_suspended(true); }
  void resume() noexcept { controls_.set_suspended(false); }

  /// Returns once nothing runs or can run now. It does not wait for timers, closed guards or
  /// suspended work. Throws Deadlock on one of this scheduler's workers.
  void wait_idle() { controls_.wait_idle(); }

  /// Gives every future an outcome, and waits for the workers unless one of them is the caller.
  /// Later calls fail with Stopped, and post returns false.
  void shutdown(Shutdown how = Shutdown::drain) noexcept {
    controls_.shut_down(detail::phase_for(how));
  }

  /// `handler` gets each failure that nobody has seen: that of a post, and that of a future which
  /// was dropped unread. It runs on a worker or on the thread that drops the future, and may run on
  /// several threads at once. The default handler, which an empty `handler` restores, prints one
  /// line to stderr.
  ACTIVO_DETAIL_ON_USE
  void on_error(detail::Later<std::function<void(std::exception_ptr)>, Unused> handler) {
    controls_.set_error_handler(std::move(handler));
  }

  /// The time on this scheduler's clock.
  Clock::time_point now() const noexcept { return impl_->now(); }

  /// Returns a future that succeeds after `span`, as soon as a worker is free. A shutdown cancels
  /// it.
  template <class Duration>
  Future<void> timer(const Duration& span) {
    using Unused = detail::Later<void, Duration>;
    return detail::future_of(detail::Timer<Unused>::start(
        detail::TimerObjects<Unused>::pick(timers_, *impl_), detail::checked_span(span)));
  }

  SchedulerStats stats() const noexcept { return controls_.stats(); }

  /// The objects that have work, the one with the most queued messages first. This waits for no
  /// turn, and idle objects do not slow it.
  ACTIVO_DETAIL_ON_USE
  std::vector<detail::Later<ObjectStats, Unused>> objects() const {
    return detail::Census<Unused>::take(controls_, seen_turns_);
  }

  // The functions below are for a manual or simulated scheduler, and throw std::logic_error on any
  // other. Inside one of the scheduler's own calls, driving does nothing unless `nested` is passed.

  /// Runs the first message that can run now, and returns whether there was one.
  bool run_one() { return manual_driver().run(1, detail::endless, false) > 0; }

  /// Runs messages until none can run now or `budget` is spent. Returns how many ran.
  template <class Rep, class Period>
  std::size_t run_for(std::chrono::duration<Rep, Period> budget) {
    return manual_driver().run(~std::size_t{0}, detail::saturate(budget), false);
  }

  /// The same, but this overload also works inside one of this scheduler's own calls, as under a
  /// modal dialog. It then runs the other objects. Once this overload has been used, the on_wake
  /// callback is also called while a call is running.
  template <class Rep, class Period>
  std::size_t run_for(std::chrono::duration<Rep, Period> budget, Nested /*kind*/) {
    return manual_driver().run(~std::size_t{0}, detail::saturate(budget), true);
  }

  /// `callback` is called when it is time to drive the scheduler: work has become runnable, or some
  /// is left after driving, or the next timer has moved earlier. Any thread may call the callback,
  /// so it should only wake the application's loop. on_wake() and shutdown() wait for the calls of
  /// the old callback that are running on other threads.
  ACTIVO_DETAIL_ON_USE
  void on_wake(detail::Later<std::function<void()>, Unused> callback) {
    manual_driver().on_wake(std::move(callback));
  }

  /// When the next delay or deadline is due, if there is one. Ask after driving.
  std::optional<Clock::time_point> next_timer() { return manual_driver().next_timer(); }

  /// Simulated only: runs what is ready, and moves the clock on by `span`, stopping at each timer.
  template <class Rep, class Period>
  void advance(std::chrono::duration<Rep, Period> span) {
    if (!impl_->is_simulated())
      throw std::logic_error("activo::Scheduler::advance: it is not simulated");
    manual_driver().advance(detail::saturate(span), nullptr);
  }

 private:
  friend struct detail::Access;

  template <class T>
  friend class Future;
  friend class Trace;

  explicit Scheduler(detail::Kernel kernel) noexcept
      : impl_(std::move(kernel.port)), controls_(*kernel.controls), manual_(kernel.manual) {
    impl_->owner.store(this, std::memory_order_relaxed);
  }

  template <class Options>
  Scheduler(detail::ThreadStarts<Options>&& starts, std::size_t workers,
            const SortStrategy& strategy)
      : Scheduler(detail::start_threads<detail::Later<void, Options>>(
            workers, detail::Access::peek(strategy), starts.setup())) {
    starts.wait_for(workers);
  }

  detail::ManualControls& manual_driver() const {
    if (!manual_)
      throw std::logic_error("activo::Scheduler: only a manual or simulated one can be driven");
    return *manual_;
  }

  static std::size_t checked(std::size_t workers) {
    constexpr std::size_t most = 4096;
    if (workers >= 1 && workers <= most) return workers;
    throw std::invalid_argument("activo::Scheduler: workers must be from 1 to 4096");
  }

  void check() const noexcept {}

  detail::Ref<detail::Port> impl_;
  detail::Controls& controls_;
  detail::ManualControls* manual_;  // Null if the scheduler has threads.
  detail::Atomic<detail::Attachment*> timers_{nullptr};
  mutable detail::SeenTurns seen_turns_;
};

template <class T>
template <class Duration>
Future<T> Future<T>::within(Scheduler& scheduler, const Duration& span) && {
  if (ready()) return std::move(*this);
  return detail::Within<T>::make(std::move(impl_), *scheduler.impl_, detail::checked_span(span));
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
