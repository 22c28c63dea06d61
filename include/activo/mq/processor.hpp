// Runs a handler for each message of a queue, and takes care of claims, locks and settling.
#pragma once

#include <any>
#include <chrono>
#include <cstddef>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/mq/detail/pump.hpp"
#include "activo/mq/processor_options.hpp"
#include "activo/mq/queue.hpp"

namespace activo::mq {
namespace detail {

// Ends as another future does. Unlike a continuation it counts as running, so a cancel() only
// passes through it, and it cannot end while the work still uses the delivery.
class Shadow final : public activo::detail::Value<void>, public activo::detail::Pooled<Shadow> {
 public:
  template <class T>
  static Future<void> of(const Future<T>& work, bool is_task = false, std::any kept = {}) {
    const auto& source = Access::inside(work);
    auto shadow = activo::detail::make_ref<Shadow>();
    shadow->kept_ = std::move(kept);
    shadow->is_task_ = is_task;
    shadow->claim_to_run();
    shadow->follow(shadow->link_, source, &on_end);
    return activo::detail::future_of<void>(std::move(shadow));
  }

  template <class Result, class Partial>
  static Future<void> of(const Task<Result, Partial>& task) {
    return of(task.future(), true, task);
  }

  activo::detail::Link* input(std::size_t index) noexcept override {
    return index == 0 ? &link_ : nullptr;
  }

  // A task is cancelled even if someone else has a continuation on it.
  bool withdraw() noexcept override {
    if (const auto work = source_of(link_); work && is_task_) work->withdraw();
    return false;
  }

 private:
  static void on_end(activo::detail::Link& link, activo::detail::Ref<State> work) noexcept {
    auto& self = static_cast<Shadow&>(*link.owner);
    const FutureState phase = self.copy_error(*work);
    work = {};
    self.kept_.reset();
    self.end(phase);
  }

  activo::detail::Link link_;
  std::any kept_;  // The task's handle.
  bool is_task_ = false;
};

template <class R, class = void>
inline constexpr bool is_work = false;
template <class R>
inline constexpr bool is_work<R, std::void_t<decltype(Shadow::of(std::declval<R>()))>> = true;

template <class F>
Handler as_handler(F handler) {
  constexpr bool fits = std::is_invocable_v<F&, Delivery&>;
  static_assert(fits, "activo: a processor's handler must take an mq::Delivery&");
  if constexpr (fits) {
    return [shared = std::make_shared<F>(std::move(handler))](Delivery& delivery) {
      using Result = std::invoke_result_t<F&, Delivery&>;
      if constexpr (is_work<Result>) {
        return Shadow::of((*shared)(delivery));
      } else {
        static_assert(std::is_void_v<Result>,
                      "activo: a processor's handler must return nothing, a Future or a Task");
        (*shared)(delivery);
        const Promise<void> returned;
        returned.set_value();
        return returned.future();
      }
    };
  } else {
    return {};
  }
}

}  // namespace detail

/// Starts at once. Any thread may use it, also its handlers, but those must not destroy it.
///
/// `handler(Delivery&)` runs on the processor's own workers, on several at once if the options say
/// so. It returns nothing, a Future or a Task. The message is settled when that has ended, and the
/// Delivery is good until then. A failure abandons it, with a back-off. Locks are renewed
/// meanwhile, and if one is lost the work is cancelled.
class Processor {
 public:
  template <class Handler>
  Processor(const Queue& queue, Handler handler, ProcessorOptions options = {})
      : scheduler_(checked(options).max_concurrent_calls + 1) {
    using activo::detail::Access;
    controls_->handler = detail::as_handler(std::move(handler));
    controls_->concurrency = options.min_concurrent_calls > 0 ? options.min_concurrent_calls
                                                              : options.max_concurrent_calls;
    pump_ =
        make_active<detail::Pump>(scheduler_, Access::inside(queue), controls_, std::move(options));
    const auto step = [self = pump_.weak(), host = &*Access::inside(scheduler_)](
                          detail::Pump& pump, StepContext&) { return pump.step(self, *host); };
    // A step fails only for lack of memory.
    task_ = pump_.start(with(Priority::high, retry((std::numeric_limits<int>::max)(),
                                                   std::chrono::milliseconds{50})),
                        step);
  }

  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  ~Processor() { stop(); }

  /// Claims no more. Running handlers finish. Messages that have not started, and those whose work
  /// ends as cancelled or with Stopped from now on, go back with no delivery counted.
  void pause() { set(controls_->paused, true); }
  void resume() { set(controls_->paused, false); }

  /// Pauses for good. Waits until all is settled, unless a handler or on_error calls it. Work that
  /// a handler has handed on must not call it, as it would wait for itself.
  void stop() {
    set(controls_->stopping, true);
    if (!activo::detail::Access::inside(scheduler_)->is_own_worker()) task_.future().wait();
  }

  /// How many messages it now handles at once at most.
  std::size_t concurrency() const noexcept { return controls_->concurrency; }

 private:
  static const ProcessorOptions& checked(const ProcessorOptions& options) {
    constexpr std::size_t most = 4000;
    detail::require(options.max_concurrent_calls >= 1 && options.max_concurrent_calls <= most,
                    "max_concurrent_calls must be from 1 to 4000");
    detail::require(options.min_concurrent_calls <= options.max_concurrent_calls,
                    "min_concurrent_calls must not be above max_concurrent_calls");
    detail::require(options.scale_down_after.count() > 0, "scale_down_after must be positive");
    return options;
  }

  void set(std::atomic<bool>& flag, bool value) {
    flag = value;
    pump_.post(with(Priority::highest), &detail::Pump::wake);
  }

  std::shared_ptr<detail::Controls> controls_ = std::make_shared<detail::Controls>();
  Scheduler scheduler_;
  Proxy<detail::Pump> pump_;
  Task<void> task_;
};

}  // namespace activo::mq
