// How many messages a processor handles at once. It grows quickly and shrinks slowly.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "activo/mq/detail/client/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Scaler {
 public:
  static constexpr std::chrono::milliseconds growth_interval{100};

  Scaler(std::size_t least, std::size_t most, Clock::duration calm, Clock::time_point now) noexcept
      : least_(least),
        most_(most),
        limit_(least),
        calm_(calm),
        last_growth_(now),
        calm_since_(now) {}

  std::size_t limit() const noexcept { return limit_; }

  // How many messages the processor may hold after the next claim. Once in each growth_interval
  // this is twice the limit, and the limit rises only if the claim finds that many messages.
  std::size_t reach(Clock::time_point now) const noexcept {
    return now - last_growth_ >= growth_interval ? (std::min)(limit_ * 2, most_) : limit_;
  }

  // After a whole calm period, the limit falls to the most that was used in it.
  void observe(std::size_t busy, Clock::time_point now) noexcept {
    if (busy > limit_) last_growth_ = now;
    limit_ = (std::max)(limit_, busy);
    peak_ = (std::max)(peak_, busy);
    if (peak_ < limit_ && now - calm_since_ < calm_) return;
    limit_ = (std::max)(least_, peak_);
    peak_ = busy < limit_ ? busy : 0;
    calm_since_ = now;
  }

  // When the limit may change with nothing else happening.
  Clock::time_point next_change(std::size_t busy, Clock::time_point now) const noexcept {
    if (busy < limit_) return limit_ > least_ ? calm_since_ + calm_ : never;
    return limit_ < most_ && now < last_growth_ + growth_interval ? last_growth_ + growth_interval
                                                                  : never;
  }

 private:
  std::size_t least_;
  std::size_t most_;
  std::size_t limit_;
  std::size_t peak_ = 0;
  Clock::duration calm_;
  Clock::time_point last_growth_;
  Clock::time_point calm_since_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
