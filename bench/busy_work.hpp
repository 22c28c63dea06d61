// A microsecond of arithmetic, for messages that do real work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "harness.hpp"

namespace bench {

// Each round needs the one before, so they cannot overlap. All callers run this one copy.
[[gnu::noinline]] inline std::uint64_t churn(std::uint64_t bits, long rounds) {
  for (; rounds > 0; --rounds) bits = (bits ^ bits >> 29U) * 0x9e3779b97f4a7c15U;
  return bits;
}

// Measured on first use. The fastest trial is the one that was disturbed least.
inline long rounds_in_a_microsecond() {
  static const long rounds = [] {
    constexpr long trial = 100'000;
    volatile std::uint64_t bits = 1;  // Keeps the work between the two readings of the clock.
    double fastest = std::numeric_limits<double>::max();
    for (int i = 0; i < 50; ++i) {
      fastest = std::min(fastest, nanoseconds_for([&] { bits = churn(bits, trial); }));
    }
    return std::max(static_cast<long>(trial * 1000 / fastest), 1L);
  }();
  return rounds;
}

}  // namespace bench
