// The rate limit, shared by all the uploads of one Uploader. Any thread may use it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

class Pace {
 public:
  // A `rate` of zero is no limit.
  explicit Pace(std::uint64_t rate) : rate_(rate) {}

  // The most that the next piece may hold. Under a limit, that is a twentieth of a second's worth.
  std::uint64_t allowance(std::uint64_t chunk_size) const {
    return rate_ == 0 ? chunk_size : std::clamp<std::uint64_t>(rate_ / 20, 1, chunk_size);
  }

  // The earliest time at which the next piece may be sent.
  Clock::time_point next_piece() const {
    const std::lock_guard lock{mutex_};
    return next_;
  }

  void spend(std::uint64_t bytes, Clock::time_point when) {
    const std::lock_guard lock{mutex_};
    total_ += bytes;
    if (rate_ == 0 || bytes == 0) return;
    // A piece that was only a little late, as after a timer, keeps to the schedule. After a longer
    // pause the schedule restarts, so that no burst makes up for the pause.
    constexpr std::chrono::milliseconds lateness{2};
    if (next_ < when - lateness) next_ = when;
    const std::chrono::duration<double> cost{static_cast<double>(bytes) /
                                             static_cast<double>(rate_)};
    next_ += std::chrono::ceil<Clock::duration>(cost);
  }

  std::uint64_t total() const {
    const std::lock_guard lock{mutex_};
    return total_;
  }

 private:
  const std::uint64_t rate_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::uint64_t total_ = 0;
  Clock::time_point next_ = Clock::time_point::min();
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
