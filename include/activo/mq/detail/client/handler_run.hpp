// One run of a processor's handler, together with the future or task that the handler returns.
// Only the Dispatcher uses it.
#pragma once

#include <cstddef>
#include <exception>
#include <utility>

#include "activo/mq/detail/client/handler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The call of the handler ends on another thread, so its state may change between two reads. It is
// therefore read only once the call has ended: in a continuation, or after has_ended().
class HandlerRun {
 public:
  enum class CancelReason { none, timeout, other };

  HandlerRun() = default;
  explicit HandlerRun(Future<Work> call) noexcept : call_(std::move(call)) {}

  // A new future that succeeds once the handler and the work that it has returned have both ended.
  Future<Clock::time_point> end() const {
    return when_any(call_).then([call = call_](std::size_t) {
      const Work* const work = work_returned_by(call);
      return work ? work->end : ready_future(Clock::now());
    });
  }

  // Arranges for has_ended() to become true, and for `on_end()` to run then. Later calls do
  // nothing, unless the first has failed for lack of memory.
  template <class OnEnd>
  void watch(const OnEnd& on_end) {
    if (end_) return;
    end_ = end();
    end_.then([on_end](Clock::time_point) { on_end(); });
  }

  // Whether the handler and the work that it has returned have both ended.
  bool has_ended() const { return end_ && end_.ready(); }

  // These two may be called only after has_ended().
  Clock::time_point end_time() const { return end_.error() ? Clock::now() : end_.get(); }
  std::exception_ptr error() const {
    const Work* const work = work_returned_by(call_);
    return work ? work->error() : call_.error();
  }

  // Null until the handler has returned some work.
  const HandedOn* handed_on() const {
    const Work* const work = call_.ready() ? work_returned_by(call_) : nullptr;
    return work ? work->calls.get() : nullptr;
  }

  // Cancels the handler, and the work that it has returned or will return. The first reason stays.
  void cancel(CancelReason reason = CancelReason::other) {
    if (is_cancelled()) return;
    call_.cancel();
    when_any(call_).then([call = call_](std::size_t) {
      if (const Work* const work = work_returned_by(call)) work->cancel();
    });
    cancel_reason_ = reason;
  }

  bool is_cancelled() const noexcept { return cancel_reason_ != CancelReason::none; }
  bool is_timed_out() const noexcept { return cancel_reason_ == CancelReason::timeout; }

 private:
  // `call` has ended. Null if the handler has thrown, was cancelled or has returned nothing.
  static const Work* work_returned_by(const Future<Work>& call) {
    return call.state() == FutureState::succeeded && call.get().end ? &call.get() : nullptr;
  }

  Future<Work> call_;
  Future<Clock::time_point> end_;
  CancelReason cancel_reason_ = CancelReason::none;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
