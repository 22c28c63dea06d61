// The time of a MemoryBroker, in milliseconds since 1970. Unlike the wall clock, it never jumps.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "activo/mq/detail/client/core.hpp"
#include "activo/mq/detail/client/time.hpp"
#include "activo/scheduler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class MemoryClock {
 public:
  MemoryClock() = default;
  explicit MemoryClock(const Scheduler& scheduler) {
    if (!SchedulerView{scheduler}.is_simulated()) return;
    simulation_ = std::make_shared<const SchedulerView>(scheduler);
    started_ = simulation_->now();
    start_ = std::chrono::seconds{946'684'800};  // The year 2000, so that every run is the same.
  }

  // Null if the time is real.
  const std::shared_ptr<const SchedulerView>& simulation() const noexcept { return simulation_; }

  std::int64_t now() const noexcept {
    const Clock::time_point time = simulation_ ? simulation_->now() : Clock::now();
    return std::chrono::floor<Millis>(start_ + (time - started_)).count();
  }

 private:
  std::shared_ptr<const SchedulerView> simulation_;
  Clock::time_point started_ = Clock::now();
  std::chrono::system_clock::duration start_ = std::chrono::system_clock::now().time_since_epoch();
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
