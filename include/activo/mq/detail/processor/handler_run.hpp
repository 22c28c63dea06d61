// One run of a processor's handler, together with the future or task that the handler returns.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "activo/combinators.hpp"
#include "activo/mq/delivery.hpp"
#include "activo/mq/detail/processor/handed_on.hpp"
#include "activo/proxy.hpp"
#include "activo/task.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The object that one handler runs on.
struct Slot {};

// It belongs to the Dispatcher. The handler's call writes `work_` and `calls_`, and then sets
// `has_work_`.
class HandlerRun {
 public:
  enum class CancelReason { none, timeout, other };

  // `handle(run)` calls begin() and then the handler, and returns what follow() has returned.
  template <class Handle>
  void send(const Proxy<Slot>& slot, Handle handle) {
    call_ = slot.call([this, handle = std::move(handle)](Slot&) { return handle(*this); });
  }

  // For the handler's call: whether it may go ahead.
  bool begin() noexcept { return leave_waiting(Phase::started); }

  // For the handler's call, with what the handler has returned. The call stays in flight for the
  // result, so that a shutdown and Scheduler::objects() see the job. A shutdown may give up that
  // wait while the work goes on, so `work_` does not depend on it.
  //
  // Continuations are cancelled in place of `future`, because the cancel then passes up only if
  // nobody else waits. They end at once, while the work may go on.
  template <class T>
  Future<void> follow(const Future<T>& future) {
    const Future<void> of_call = after_it(future);
    const Future<void> own = after_it(future);
    keep(future, when_any(own).then([future](std::size_t) { return outcome_of(future); }));
    cancel_.on_cancel([of_call, own] { of_call.cancel(), own.cancel(); });
    return of_call.shielded();
  }

  // A task is cancelled even if someone else has a continuation on it.
  template <class Result, class Partial>
  Future<void> follow(const Task<Result, Partial>& task) {
    const Future<Result> future = task.future();
    keep(future, outcome_of(future));
    cancel_.on_cancel([task] { task.cancel(); });
    return after_it(future).shielded();
  }

  // A new future that succeeds once the handler and its work can no longer use the delivery.
  Future<std::size_t> end() {
    if (!outcome_)
      outcome_ = when_any(call_).then([this](std::size_t) { return has_work_ ? work_ : call_; });
    return when_any(outcome_);
  }

  // Keeps the handler from starting, if it has not.
  void withdraw() {
    if (leave_waiting(Phase::withdrawn) && call_) call_.cancel();
  }

  // Cancels the handler, and the work that it has returned or will return. The first reason stays.
  void cancel(CancelReason reason = CancelReason::other) {
    if (is_cancelled()) return;
    cancel_reason_ = reason;
    leave_waiting(Phase::withdrawn);
    if (call_) call_.cancel();
    cancel_.future().cancel();
  }

  bool is_sent() const noexcept { return static_cast<bool>(call_); }
  bool has_started() const noexcept { return phase_ == Phase::started; }
  bool has_ended() const {
    return outcome_ ? outcome_.ready() : !call_ && phase_ == Phase::withdrawn;
  }
  bool is_cancelled() const noexcept { return cancel_reason_ != CancelReason::none; }
  bool is_timed_out() const noexcept { return cancel_reason_ == CancelReason::timeout; }

  // Call this only after has_ended().
  std::exception_ptr error() const {
    return outcome_ ? outcome_.error() : std::make_exception_ptr(Cancelled{});
  }

  // Null until the handler has returned some work.
  const HandedOn* handed_on() const { return has_work_ ? &*calls_ : nullptr; }

 private:
  enum class Phase { waiting, started, withdrawn };

  bool leave_waiting(Phase next) noexcept {
    Phase waiting = Phase::waiting;
    return phase_.compare_exchange_strong(waiting, next);
  }

  template <class T>
  void keep(const Future<T>& future, Future<void> outcome) {
    calls_.emplace(future);
    work_ = std::move(outcome);
    has_work_ = true;
  }

  template <class T>
  static Future<void> after_it(const Future<T>& future) {
    return future.then([](const auto&... /*value*/) {});
  }

  // It leaves the value alone, which someone else may take.
  template <class T>
  static Future<void> outcome_of(const Future<T>& future) {
    return when_any(future).then([future](std::size_t) {
      if (const std::exception_ptr error = future.error()) std::rethrow_exception(error);
    });
  }

  std::atomic<Phase> phase_{Phase::waiting};
  std::atomic<bool> has_work_{false};
  CancelReason cancel_reason_ = CancelReason::none;
  Promise<void> cancel_;  // Cancelling its future cancels the work.
  Future<void> call_;
  Future<void> work_;
  Future<void> outcome_;
  std::optional<HandedOn> calls_;
};

using Handler = std::function<Future<void>(Delivery&, HandlerRun&)>;

template <class R, class = void>
inline constexpr bool is_work = false;
template <class R>
inline constexpr bool
    is_work<R, std::void_t<decltype(std::declval<HandlerRun&>().follow(std::declval<R>()))>> = true;

template <class F>
Handler as_handler(F handler) {
  constexpr bool fits = std::is_invocable_v<F&, Delivery&>;
  static_assert(fits, "activo: a processor's handler must take an mq::Delivery&");
  if constexpr (fits) {
    return [shared = std::make_shared<F>(std::move(handler))](Delivery& delivery,
                                                              [[maybe_unused]] HandlerRun& run) {
      using Result = std::invoke_result_t<F&, Delivery&>;
      if constexpr (is_work<Result>) {
        return run.follow((*shared)(delivery));
      } else {
        static_assert(std::is_void_v<Result>,
                      "activo: a processor's handler must return nothing, a Future or a Task");
        (*shared)(delivery);
        return ready_future();
      }
    };
  } else {
    return {};
  }
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
