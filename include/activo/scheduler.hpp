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

#include "activo/detail/future/within.hpp"
#include "activo/detail/scheduler/manual_driver.hpp"
#include "activo/detail/scheduler/thread_driver.hpp"
#include "activo/detail/scheduler/timer.hpp"
#include "activo/future.hpp"
#include "activo/message_queue.hpp"
#include "activo/options.hpp"
#include "activo/strategies.hpp"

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
  ACTIVO_DETAIL_RARE explicit Scheduler(std::size_t workers = 1,
                                        SortStrategy strategy = PriorityAndFIFO{})
      : Scheduler(detail::make_ref<detail::ThreadDriver>(checked(workers),
                                                         detail::Order{std::move(strategy)})) {
    // If a thread cannot be made, the destructor stops the others.
    static_cast<detail::ThreadDriver&>(*impl_).start();
  }

  explicit Scheduler(Manual /*kind*/, SortStrategy strategy = PriorityAndFIFO{})
      : Scheduler(detail::make_ref<detail::ManualDriver>(detail::Order{std::move(strategy)}, false,
                                                         0U)) {}

  /// A `seed` other than zero varies the order among objects, the same way each time.
  explicit Scheduler(Simulated /*kind*/, std::uint64_t seed = 0,
                     SortStrategy strategy = PriorityAndFIFO{})
      : Scheduler(detail::make_ref<detail::ManualDriver>(detail::Order{std::move(strategy)}, true,
                                                         seed)) {}

  Scheduler(Simulated kind, SortStrategy strategy) : Scheduler(kind, 0, std::move(strategy)) {}

  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Drains, unless a shutdown has begun. On one of the scheduler's own workers, the destructor
  /// returns at once, and the workers finish alone.
  ACTIVO_DETAIL_RARE ~Scheduler() {
    shutdown(impl_->is_stopping() ? Shutdown::finish : Shutdown::drain);
    detail::BlockedThread::announce();  // So that no watch of this scheduler's leaves memory
                                        // behind.
    if (!impl_->is_own_worker()) impl_->set_error_handler({});
  }

  /// Changes the strategy, and sorts the waiting messages again.
  void set_strategy(SortStrategy strategy) { impl_->set_order(detail::Order{std::move(strategy)}); }

  /// Lets running messages finish, and starts no more until resume(). Sending still works.
  void suspend() noexcept { impl_->set_suspended(true); }
  void resume() noexcept { impl_->set_suspended(false); }

  /// Returns once nothing runs or can run now. It does not wait for timers, closed guards or
  /// suspended work. Throws Deadlock on one of this scheduler's workers.
  void wait_idle() {
    if (impl_->is_own_worker()) {
      const detail::Named* const object = detail::context().place.object;
      throw Deadlock{"activo::Scheduler::wait_idle: deadlock: " +
                     (object ? "a call on '" + object->name() + "'" : "a worker") +
                     " waits for its own scheduler"};
    }
    detail::NestedWait::run_for(*impl_);
    detail::OwnedScheduler::wait_for_workers(*impl_, [&] { impl_->wait_idle(); });
  }

  /// Gives every future an outcome, and waits for the workers unless one of them is the caller.
  /// Later calls fail with Stopped, and post returns false.
  ACTIVO_DETAIL_RARE void shutdown(Shutdown how = Shutdown::drain) noexcept {
    if (!impl_->is_own_worker()) detail::NestedWait::run_for(*impl_);
    impl_->stop(detail::Handle::phase_for(how));
    if (impl_->is_own_worker()) return;
    detail::OwnedScheduler::wait_for_workers(*impl_, [&] { impl_->finish(); });
  }

  /// `handler` gets each failure that nobody has seen: that of a post, and that of a future which
  /// was dropped unread. It runs on a worker or on the thread that drops the future, and may run on
  /// several threads at once. The default handler, which an empty `handler` restores, prints one
  /// line to stderr.
  void on_error(std::function<void(std::exception_ptr)> handler) {
    impl_->set_error_handler(std::move(handler));
  }

  /// The time on this scheduler's clock.
  Clock::time_point now() const noexcept { return impl_->now(); }

  /// Returns a future that succeeds after `span`, as soon as a worker is free. A shutdown cancels
  /// it.
  template <class Duration>
  Future<void> timer(const Duration& span) {
    return detail::future_of(detail::Timer::start(*impl_, detail::checked_span(span),
                                                  detail::MessageOptions::Kind::timer));
  }

  SchedulerStats stats() const noexcept { return impl_->stats(); }

  // The functions below are for a manual or simulated scheduler, and throw std::logic_error on any
  // other. Inside one of the scheduler's own calls, driving does nothing unless `nested` is passed.

  /// Runs the first message that can run now, and returns whether there was one.
  bool run_one() { return manual_driver().run(1, detail::endless) > 0; }

  /// Runs messages until none can run now or `budget` is spent. Returns how many ran.
  template <class Rep, class Period>
  std::size_t run_for(std::chrono::duration<Rep, Period> budget) {
    return manual_driver().run(~std::size_t{0}, detail::saturate(budget));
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
  void on_wake(std::function<void()> callback) { manual_driver().on_wake(std::move(callback)); }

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

  explicit Scheduler(const detail::Ref<detail::ThreadDriver>& threaded) noexcept
      : impl_(threaded) {}
  explicit Scheduler(const detail::Ref<detail::ManualDriver>& driven) noexcept
      : impl_(driven), manual_(driven.get()) {}

  detail::ManualDriver& manual_driver() const {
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

  detail::Ref<detail::Driver> impl_;
  detail::ManualDriver* manual_ = nullptr;  // `impl_`, if the scheduler has no threads.
  detail::LiveHost live_{*impl_};
};

template <class T>
template <class Duration>
Future<T> Future<T>::within(Scheduler& scheduler, const Duration& span) const {
  if (ready()) return *this;
  detail::ObjectHost& host = *detail::Access::inside(scheduler);
  const Clock::duration limit = detail::checked_span(span);
  return detail::Within<T>::make(impl_, host, limit, [&] {
    return detail::Timer::start(host, limit, detail::MessageOptions::Kind::limit);
  });
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
