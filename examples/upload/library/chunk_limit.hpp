// How large a chunk the server, and any gateway before it, has turned out to take.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace activo::upload::detail {

class ChunkLimit {
 public:
  std::uint64_t bytes() const { return std::min(accepted_, timely_); }

  // These two return whether the limit is now below `chunk`.
  bool too_large(std::uint64_t chunk) { return lower(accepted_, chunk); }

  // One time-out may be an accident, and some servers refuse small chunks, so it takes a second.
  bool too_slow(std::uint64_t chunk) {
    passes_ = 0;
    return (++timeouts_ > 1 || chunk >= timely_) && lower(timely_, chunk);
  }

  // A link that was slow may recover, so a larger chunk gets a try now and then.
  void passed(std::uint64_t chunk) {
    timeouts_ = 0;
    if (chunk < timely_ || ++passes_ < passes_to_grow) return;
    timely_ *= 2;
    passes_ = 0;
  }

 private:
  static constexpr std::uint64_t smallest = 1024;
  static constexpr int passes_to_grow = 32;

  // To the next lower power of two, since some servers want multiples of 256 KiB.
  static bool lower(std::uint64_t& limit, std::uint64_t chunk) {
    if (chunk <= smallest) return false;
    for (limit = smallest; limit * 2 < chunk;) limit *= 2;
    return true;
  }

  std::uint64_t accepted_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t timely_ = std::numeric_limits<std::uint64_t>::max();
  int timeouts_ = 0;  // In a row.
  int passes_ = 0;    // In a row, of chunks as large as `timely_`.
};

}  // namespace activo::upload::detail
