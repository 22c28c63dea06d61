// The threads that run active objects.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "activo/detail/dispatcher.hpp"
#include "activo/future.hpp"
#include "activo/message_queue.hpp"
#include "activo/strategies.hpp"

namespace activo {

enum class Shutdown {
  drain,   ///< Runs all that can run, and the calls that those send. Cancels the rest.
  cancel,  ///< Cancels all that has not started, and cuts a drain short.
};

/// Serves any number of objects, each one message at a time. Any thread may use it. Proxies,
/// futures and tasks may outlive it.
///
/// With one worker, the strategy's order is exact across all objects. With several it is exact
/// within an object, and no object is kept waiting by messages of a lower priority.
class Scheduler {
 public:
  /// `workers` is 1 to 4,096.
  ACTIVO_DETAIL_RARE explicit Scheduler(std::size_t workers = 1,
                                        SortStrategy strategy = PriorityAndFIFO{})
      : impl_(detail::make_ref<detail::Dispatcher>(checked(workers),
                                                   detail::Order{std::move(strategy)})) {
    try {
      threads_.reserve(workers);
      for (std::size_t i = 0; i < workers; ++i) {
        threads_.emplace_back([dispatcher = impl_, i] { dispatcher->work(i); });
      }
    } catch (...) {
      shutdown();
      throw;
    }
  }

  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Drains. On one of its own workers it returns at once, and the workers finish alone.
  ~Scheduler() {
    shutdown();
    for (std::thread& thread : threads_) thread.detach();
  }

  /// Also sorts what waits again.
  void set_strategy(SortStrategy strategy) { impl_->set_order(detail::Order{std::move(strategy)}); }

  /// Lets running messages finish, and starts no more until resume(). Sending still works.
  void suspend() noexcept { impl_->set_suspended(true); }
  void resume() noexcept { impl_->set_suspended(false); }

  /// Returns once nothing runs or can run now. Timers, closed guards and suspended work do not
  /// hold it up. Throws Deadlock on one of this scheduler's workers.
  void wait_idle() {
    if (impl_->is_own_worker()) {
      const detail::Named* const object = detail::context().place.object;
      throw Deadlock{"activo::Scheduler::wait_idle: deadlock: " +
                     (object ? "a call on '" + object->name() + "'" : "a worker") +
                     " waits for its own scheduler"};
    }
    detail::Deferral::run_deferred();
    impl_->wait_idle();
  }

  /// Gives every future an outcome, and waits for the workers unless it is called by one. Later
  /// calls fail with Stopped, and post returns false.
  ACTIVO_DETAIL_RARE void shutdown(Shutdown how = Shutdown::drain) noexcept {
    using Phase = detail::Dispatcher::Phase;
    if (!impl_->is_own_worker()) detail::Deferral::run_deferred();
    impl_->stop(how == Shutdown::drain ? Phase::draining : Phase::cancelling);
    if (impl_->is_own_worker()) return;
    const std::lock_guard lock{joining_};
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
  }

  /// `handler` gets the failures that nobody can see: those of post, and of calls whose futures
  /// were all dropped first. It runs on a worker, on several at once if there are several. The
  /// default, which an empty handler restores, prints one line to stderr.
  void on_error(std::function<void(std::exception_ptr)> handler) {
    impl_->set_error_handler(std::move(handler));
  }

  /// The time on this scheduler's clock.
  Clock::time_point now() const noexcept { return Clock::now(); }

 private:
  friend struct detail::Access;

  static std::size_t checked(std::size_t workers) {
    constexpr std::size_t most = 4096;
    if (workers >= 1 && workers <= most) return workers;
    throw std::invalid_argument("activo::Scheduler: workers must be from 1 to 4096");
  }

  void check() const noexcept {}

  detail::Ref<detail::Dispatcher> impl_;
  std::mutex joining_;  // Guards the threads.
  std::vector<std::thread> threads_;
};

}  // namespace activo
