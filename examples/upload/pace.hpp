// The rate limit, shared by all the uploads on one worker.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <activo/message.hpp>

namespace upload {

class Pace {
 public:
  using Clock = activo::Clock;

  // A `rate` of zero is no limit. Under one, a piece is a twentieth of a second's worth at most.
  Pace(std::uint64_t rate, std::uint64_t chunk_size)
      : rate_(rate),
        allowance_(rate == 0 ? chunk_size : std::clamp<std::uint64_t>(rate / 20, 1, chunk_size)) {}

  // The most that the next piece may hold, and when it may go.
  std::uint64_t allowance() const { return allowance_; }
  Clock::time_point next_piece() const { return next_; }

  void spend(std::uint64_t bytes, Clock::time_point when) {
    total_ += bytes;
    if (rate_ == 0 || bytes == 0) return;
    // A late timer is made up for. A pause is not.
    constexpr std::chrono::milliseconds lateness{2};
    if (next_ < when - lateness) next_ = when;
    const std::chrono::duration<double> cost{static_cast<double>(bytes) /
                                             static_cast<double>(rate_)};
    next_ += std::chrono::ceil<Clock::duration>(cost);
  }

  std::uint64_t total() const { return total_; }

 private:
  std::uint64_t rate_;
  std::uint64_t allowance_;
  std::uint64_t total_ = 0;
  Clock::time_point next_ = Clock::time_point::min();
};

}  // namespace upload
