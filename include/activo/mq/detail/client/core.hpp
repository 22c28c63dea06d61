// What the queues take from the core beyond its public API: a few helpers, and a view of a
// scheduler.
#pragma once

#include "activo/detail/base/backoff.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

using activo::detail::backoff;
using activo::detail::is_error;
using activo::detail::never;
using activo::detail::with_text_of;

// Any thread may use it, even after the Scheduler has been destroyed.
class SchedulerView {
 public:
  // A template, so that this header needs no definition of Scheduler.
  template <class Scheduler>
  explicit SchedulerView(const Scheduler& scheduler) noexcept
      : host_(Host::share(activo::detail::Access::peek(scheduler).get())),
        origin_(is_simulated() ? host_->now().time_since_epoch() : Clock::duration{}) {}

  // A simulated time counts from when the view was made, so that every run has the same times.
  Clock::time_point now() const noexcept { return host_->now() - origin_; }
  bool is_simulated() const noexcept { return host_->is_simulated(); }
  bool has_threads() const noexcept { return host_->has_threads(); }
  bool is_stopping() const noexcept { return host_->is_stopping(); }
  // The calling thread's Context in the copy of activo that has made the scheduler.
  const activo::detail::Context& context_of_caller() const noexcept {
    return host_->context_of_caller();
  }
  bool operator==(const SchedulerView& other) const noexcept {
    return host_.get() == other.host_.get();
  }

 private:
  using Host = activo::detail::Ref<activo::detail::Host>;

  Host host_;
  Clock::duration origin_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
