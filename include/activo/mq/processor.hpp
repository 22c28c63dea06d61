// Runs a handler for each message of a queue, and takes care of claims, locks and settling.
#pragma once

#include <chrono>
#include <cstddef>
#include <limits>
#include <memory>
#include <utility>

#include "activo/mq/detail/client/dispatcher.hpp"
#include "activo/mq/processor_options.hpp"
#include "activo/mq/queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// A processor starts when it is constructed. Any thread may use it. So may its handlers, but they
/// must not destroy it.
///
/// `handler(Delivery&)` runs on the processor's own workers, on several at once if the options say
/// so. The handler returns nothing, a Future or a Task. The message is settled when the handler and
/// what it returned have ended, and the Delivery is valid until then. A failure abandons the
/// message, with a back-off. Locks are renewed meanwhile, and if a lock is lost, that message's
/// work is cancelled.
class Processor {
 public:
  template <class Handler>
  Processor(const Queue& queue, Handler handler, ProcessorOptions options = {})
      : scheduler_(checked(options).max_concurrent_calls + 1) {
    controls_->handler = detail::as_handler(std::move(handler));
    controls_->concurrency = options.min_concurrent_calls > 0 ? options.min_concurrent_calls
                                                              : options.max_concurrent_calls;
    dispatcher_ = make_active<detail::Dispatcher>(
        scheduler_, &scheduler_, detail::Access::inside(queue), controls_, std::move(options));
    // A step fails only for lack of memory.
    const auto again = retry((std::numeric_limits<int>::max)(), std::chrono::milliseconds{50});
    task_ = dispatcher_.start(with(Priority::high, again), &detail::Dispatcher::step);
  }

  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  ~Processor() {
    set(controls_->stopping, true);
    if (!controls_->is_own_thread()) task_.future().wait();
  }

  /// Stops claiming messages, and lets running handlers finish. Messages whose handler has not
  /// started, and those whose work ends as cancelled or with Stopped during the pause, go back with
  /// no delivery counted.
  void pause() { set(controls_->paused, true); }
  void resume() { set(controls_->paused, false); }

  /// Pauses for good, and waits until every message is settled. It does not wait for itself: in a
  /// handler, in a callback of the options, or in a call that a handler's work waits for.
  void stop() {
    set(controls_->stopping, true);
    if (controls_->is_own_thread()) return;
    if (!detail::is_in_call()) return task_.future().wait();
    if (detail::wait_unless_needed(dispatcher_.call(&detail::Dispatcher::all_work)))
      detail::wait_unless_needed(task_.future());
  }

  /// As stop(), but work that still runs after `limit` is cancelled, and its message goes back with
  /// no delivery counted. Work that ignores the cancellation loses its message 200 ms later, and
  /// only stop() and the destructor wait for that work. Returns whether all work had finished in
  /// time. In a handler or a callback, it returns false at once.
  template <class Rep, class Period>
  bool stop_for(std::chrono::duration<Rep, Period> limit) {
    controls_->stopping = true;  // First, so that what is cancelled counts as given back.
    const Clock::time_point wanted = Clock::now() + detail::bounded(limit);
    Clock::time_point known = controls_->cancel_at;
    while (wanted < known && !controls_->cancel_at.compare_exchange_weak(known, wanted)) {
    }
    wake_dispatcher();
    // The broker may be slow to take messages back. The caller has a deadline, so the broker gets
    // only five seconds more.
    const Future<bool> stopped = controls_->stopped.future();
    return !controls_->is_own_thread() &&
           stopped.wait_for(detail::bounded(limit) + std::chrono::seconds{5}) && stopped.get();
  }

  /// The current limit on how many messages the processor handles at once.
  std::size_t concurrency() const noexcept { return controls_->concurrency; }

 private:
  static const ProcessorOptions& checked(const ProcessorOptions& options) {
    constexpr std::size_t most = 4000;
    detail::require(options.max_concurrent_calls >= 1 && options.max_concurrent_calls <= most,
                    "max_concurrent_calls must be from 1 to 4000");
    detail::require(options.min_concurrent_calls <= options.max_concurrent_calls,
                    "min_concurrent_calls must not be above max_concurrent_calls");
    detail::require(options.scale_down_after.count() > 0, "scale_down_after must be positive");
    detail::require(options.handler_timeout.count() >= 0, "handler_timeout must not be negative");
    return options;
  }

  void set(std::atomic<bool>& flag, bool value) {
    flag = value;
    wake_dispatcher();
  }

  void wake_dispatcher() { dispatcher_.post(with(Priority::highest), &detail::Dispatcher::ring); }

  std::shared_ptr<detail::Controls> controls_ = std::make_shared<detail::Controls>();
  Scheduler scheduler_;
  Proxy<detail::Dispatcher> dispatcher_;
  Task<void> task_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
