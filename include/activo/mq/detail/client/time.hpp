// Durations as the stores keep them, and waits between tries.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

using Millis = std::chrono::milliseconds;

inline constexpr Millis century = std::chrono::hours{24 * 365 * 100};
inline constexpr Clock::time_point never = (Clock::time_point::max)();

// Clamps `span` to between zero and a century, so that no store's arithmetic can overflow. NaN
// becomes zero.
template <class Rep, class Period>
Millis bounded(std::chrono::duration<Rep, Period> span) noexcept {
  const std::chrono::duration<double, std::milli> wide = span;
  if (!(wide.count() > 0)) return Millis{0};
  return wide >= century ? century : std::chrono::ceil<Millis>(span);
}

// A store's time, which is in milliseconds since 1970.
inline std::chrono::system_clock::time_point wall_time(std::int64_t time) noexcept {
  return std::chrono::system_clock::time_point{
      std::clamp(Millis{time}, Millis{0}, century * 5 / 2)};
}

// The wait after `failures` in a row. It starts at `first`, and doubles each time up to a minute.
// Up to half as much again is added at random, so that clients which failed together do not all
// retry together. The time is the source of that, so a simulation repeats itself.
inline Millis backoff(Millis first, int failures, Clock::time_point time = Clock::now()) noexcept {
  const Millis longest = std::max<Millis>(bounded(first), std::chrono::minutes{1});
  const int doublings = std::clamp(failures - 1, 0, 16);
  const Millis delay = (std::min)(bounded(first) * (1 << doublings), longest);
  const auto noise = static_cast<std::uint64_t>(time.time_since_epoch().count());
  return bounded(delay + delay * static_cast<int>(noise * 0x9e3779b97f4a7c15U >> 56U) / 512);
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
