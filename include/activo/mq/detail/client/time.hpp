// Durations as the stores keep them.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "activo/mq/detail/client/core.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

using Millis = std::chrono::milliseconds;

inline constexpr Millis century = std::chrono::hours{24 * 365 * 100};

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

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
