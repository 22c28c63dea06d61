// How long to wait before trying again.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "activo/detail/base/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Returns the delay after `failures` failures in a row. The delay starts at `first` and doubles
// with each further failure, up to a minute. A jitter of up to 50% is added, so that callers which
// failed together do not retry together. The jitter is derived from `noise`, for which the clock's
// low bits are random enough.
inline Clock::duration backoff(Clock::duration first, int failures,
                               Clock::rep noise = clock_now().time_since_epoch().count()) noexcept {
  const Clock::duration longest = std::max<Clock::duration>(first, std::chrono::minutes{1});
  Clock::duration delay = first;
  for (int i = 1; i < failures && delay > Clock::duration::zero() && delay < longest; ++i) {
    delay = (std::min)(delay * 2, longest);
  }
  if (delay > endless / 2) return endless;

  const auto share =
      static_cast<Clock::rep>(static_cast<std::uint64_t>(noise) * 0x9e3779b97f4a7c15U >> 56U);
  return delay + delay / 512 * share;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
