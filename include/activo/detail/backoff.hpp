// How long to wait before trying again.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "activo/detail/time.hpp"

namespace activo::detail {

// After `failures` in a row: `first`, doubled each time up to a minute, and up to half as much
// again, so that those who failed together do not return together.
inline Clock::duration backoff(Clock::duration first, int failures) noexcept {
  const Clock::duration longest = std::max<Clock::duration>(first, std::chrono::minutes{1});
  Clock::duration delay = first;
  for (int i = 1; i < failures && delay > Clock::duration::zero() && delay < longest; ++i) {
    delay = (std::min)(delay * 2, longest);
  }
  if (delay > endless / 2) return endless;
  // The clock's low bits, stirred, are random enough for this.
  const auto ticks = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
  const auto share = static_cast<Clock::rep>(ticks * 0x9e3779b97f4a7c15U >> 56U);
  return delay + delay / 512 * share;
}

}  // namespace activo::detail
