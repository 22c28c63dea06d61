// Runs a handler for each message of a queue, and takes care of claims, locks and settling.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "activo/mq/detail/client/own_threads.hpp"
#include "activo/mq/detail/processor/dispatcher.hpp"
#include "activo/mq/processor_options.hpp"
#include "activo/mq/queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// A processor starts when it is constructed. Any thread may use it. So may its handlers, but they
/// must not destroy it.
///
/// `handler(Delivery&)` runs for several messages at once if the options say so. It returns
/// nothing, a Future or a Task. The message is settled when the handler and what it returned have
/// ended, and the Delivery is valid until then. A failure abandons the message, with a back-off.
/// Locks are renewed meanwhile, and if a lock is lost, that message's work is cancelled.
class Processor {
 public:
  /// The handlers run on `scheduler`, which must outlive the processor. Its shutdown stops the
  /// processor. One thread of the processor's own talks to the store and runs the options'
  /// callbacks, unless the scheduler is the simulated one of the queue's MemoryBroker.
  template <class Handler>
  Processor(Scheduler& scheduler, const Queue& queue, Handler handler,
            const ProcessorOptions& options = {})
      : handlers_(scheduler) {
    start(queue, detail::as_handler(std::move(handler)), options);
  }

  /// The same on a scheduler of its own, with a worker for each concurrent call and one for the
  /// store.
  template <class Handler>
  Processor(const Queue& queue, Handler handler, const ProcessorOptions& options = {})
      : own_handlers_(workers_for(options)), handlers_(*own_handlers_) {
    start(queue, detail::as_handler(std::move(handler)), options);
  }

  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  ~Processor() {
    stop();
    // Work that needs the caller has yet to end, and the threads must stay to settle its messages.
    const Future<void> stopped = controls_->stopped.future();
    if (!stopped.ready())
      stopped.recover([kept = std::pair{home_, own_handlers_}](const std::exception_ptr&) {});
  }

  /// Stops claiming messages, and lets running handlers finish. Messages whose handler has not
  /// started, and those whose work ends as cancelled or with Stopped during the pause, go back with
  /// no delivery counted.
  void pause() { set_paused(true); }
  void resume() { set_paused(false); }

  /// Pauses for good, and waits until every message is settled. It does not wait for itself: in a
  /// handler, in a callback of the options, or in a call that a handler's work waits for. On the
  /// thread that drives the handlers' manual or simulated scheduler, it drives that meanwhile.
  void stop() {
    controls_->stopping = true;
    if (!detail::Dispatcher::wake(dispatcher_) || is_own_call()) return;
    const Future<void> stopped = or_shutdown(controls_->stopped.future());
    if (!caller().is_in_call()) return wait(stopped, detail::century);
    // The call is refused if the dispatcher has ended meanwhile.
    const auto work =
        dispatcher_.call(&detail::Dispatcher::all_work).recover([](const std::exception_ptr&) {});
    if (caller().wait_unless_needed(work)) caller().wait_unless_needed(stopped);
  }

  /// As stop(), but work that still runs after `limit` is cancelled, and its message goes back with
  /// no delivery counted. Work that ignores the cancellation loses its message 200 ms later, and
  /// only stop() and the destructor wait for that work. Returns whether all work had finished in
  /// time. In a handler, a callback or a simulated call, it returns false at once.
  template <class Rep, class Period>
  bool stop_for(std::chrono::duration<Rep, Period> limit) {
    controls_->stopping = true;  // First, so that what is cancelled counts as given back.
    const Clock::time_point wanted = controls_->clock.now() + detail::bounded(limit);
    Clock::time_point known = controls_->cancel_at;
    while (wanted < known && !controls_->cancel_at.compare_exchange_weak(known, wanted)) {
    }
    const Future<bool> result = controls_->given_back.future();
    const bool may_wait =
        detail::Dispatcher::wake(dispatcher_) && (home_ || !caller().is_in_call());
    if (is_own_call()) return false;
    // The broker may be slow to take messages back. The caller has a deadline, so the broker gets
    // only five seconds more.
    if (may_wait) wait(or_shutdown(result), detail::bounded(limit) + std::chrono::seconds{5});
    return result.ready() && result.get();
  }

  /// The current limit on how many messages the processor handles at once.
  std::size_t concurrency() const noexcept { return controls_->concurrency; }

 private:
  static void check(const ProcessorOptions& options) {
    detail::require(options.max_concurrent_calls >= 1 && options.max_concurrent_calls <= 100'000,
                    "max_concurrent_calls must be from 1 to 100000");
    detail::require(options.min_concurrent_calls <= options.max_concurrent_calls,
                    "min_concurrent_calls must not be above max_concurrent_calls");
    detail::require(options.scale_down_after.count() > 0, "scale_down_after must be positive");
    detail::require(options.handler_timeout.count() >= 0, "handler_timeout must not be negative");
  }

  static std::shared_ptr<Scheduler> workers_for(const ProcessorOptions& options) {
    detail::require(
        options.max_concurrent_calls >= 1 && options.max_concurrent_calls <= 4000,
        "max_concurrent_calls must be from 1 to 4000, unless the processor is given a scheduler");
    return std::make_shared<Scheduler>(options.max_concurrent_calls + 1);
  }

  void start(const Queue& queue, detail::Handler handler, const ProcessorOptions& options) {
    check(options);
    const auto& receiver = detail::Access::inside(queue);
    const auto simulation = detail::simulation_of(receiver->store());
    const detail::SchedulerView handlers{handlers_};
    if (own_handlers_) {
      home_ = own_handlers_;  // A worker starts a handler with fewer wake-ups than another thread.
    } else if (!simulation || !(*simulation == handlers)) {
      home_ = detail::without_signals(
          [] { return std::make_shared<Scheduler>(1, SchedulerOptions{}.name("activo-mq")); });
    }
    Scheduler& home = home_ ? *home_ : handlers_;
    const std::string name = "processor " +
                             std::to_string(detail::random_number() % 1'000'000'000) + " of " +
                             queue.name();
    controls_ = std::make_shared<detail::Controls>(name, std::move(handler), handlers,
                                                   detail::SchedulerView{home});
    controls_->concurrency = options.min_concurrent_calls > 0 ? options.min_concurrent_calls
                                                              : options.max_concurrent_calls;
    dispatcher_ = make_active<detail::Dispatcher>(home, ObjectOptions{}.name(name), &handlers_,
                                                  receiver, controls_, options);
    detail::Dispatcher::wake(dispatcher_);
  }

  void set_paused(bool paused) {
    controls_->paused = paused;
    detail::Dispatcher::wake(dispatcher_);
  }

  detail::Caller caller() const noexcept { return detail::Caller{controls_->handlers}; }
  bool is_own_call() const { return this_call::object_name() == controls_->name; }

  // Ends when `answer` does, or when the shutdown of a simulation has left no dispatcher to give
  // it. That shutdown cancels a call which can never start.
  template <class T>
  Future<void> or_shutdown(const Future<T>& answer) const {
    const auto ignore = [](const auto&... /*any*/) {};
    if (home_) return when_any(answer).then(ignore);
    const Future<void> held =
        dispatcher_.call(with(when([](const detail::Dispatcher&) { return false; })), ignore);
    return when_any(answer, held.recover(ignore)).then(ignore);
  }

  // If the handlers' scheduler is one that this thread drives, it does so meanwhile.
  void wait(const Future<void>& future, Clock::duration limit) const {
    if (!home_ || controls_->handlers.has_threads())
      return limit >= detail::century ? future.wait() : void(future.wait_for(limit));
    const Clock::time_point end = Clock::now() + limit;
    for (bool drives = false; !future.wait_for(detail::Millis{1}) && Clock::now() < end;) {
      drives = drives || drives_handlers();
      if (drives) handlers_.run_for(detail::Millis{1});
    }
  }

  bool drives_handlers() const {
    const auto probe = make_active<detail::Slot>(handlers_)
                           .call([](detail::Slot&) {})
                           .recover([](const std::exception_ptr&) {});
    try {
      return caller().wait_briefly(probe), false;
    } catch (const Deadlock&) {
      return true;
    }
  }

  std::shared_ptr<detail::Controls> controls_;
  std::shared_ptr<Scheduler> own_handlers_;  // Null if the user has given a scheduler.
  Scheduler& handlers_;
  std::shared_ptr<Scheduler> home_;  // Where the dispatcher runs. Null in a simulation.
  Proxy<detail::Dispatcher> dispatcher_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
