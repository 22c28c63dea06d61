// The largest chunk that a server, and any gateway in front of it, has turned out to accept. One
// limit comes from chunks that were refused as too large, and another from chunks that timed out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include <activo/detail/export.hpp>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

class ChunkLimit {
 public:
  std::uint64_t bytes() const { return std::min(accepted_, timely_); }

  // too_large() and too_slow() report a failed chunk of `chunk` bytes. They return whether the
  // limit is now below that size.
  bool too_large(std::uint64_t chunk) { return lower(accepted_, chunk); }

  // One time-out may be an accident, and some servers refuse small chunks. So the limit is first
  // lowered only after a second time-out in a row.
  bool too_slow(std::uint64_t chunk) {
    passes_ = 0;
    return (++timeouts_ > 1 || chunk >= timely_) && lower(timely_, chunk);
  }

  // Reports a chunk that arrived. A slow link may recover, so after enough of those the limit is
  // doubled.
  void passed(std::uint64_t chunk) {
    timeouts_ = 0;
    if (chunk < timely_ || ++passes_ < passes_to_grow) return;
    timely_ *= 2;
    passes_ = 0;
  }

 private:
  static constexpr std::uint64_t smallest = 1024;
  static constexpr int passes_to_grow = 32;

  // Lowers `limit` to the next power of two below `chunk`, since some servers want multiples of 256
  // KiB.
  static bool lower(std::uint64_t& limit, std::uint64_t chunk) {
    if (chunk <= smallest) return false;
    for (limit = smallest; limit * 2 < chunk;) limit *= 2;
    return true;
  }

  std::uint64_t accepted_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t timely_ = std::numeric_limits<std::uint64_t>::max();
  int timeouts_ = 0;  // Chunks in a row that have timed out.
  int passes_ = 0;    // Chunks in a row that have arrived, and were as large as `timely_`.
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
