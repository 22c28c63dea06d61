// What the contenders of the table "Features" share. Everything runs on one worker.
#pragma once

#include <chrono>
#include <cstddef>

#include "harness.hpp"

namespace bench::features {

// A ring has as many tokens as objects, so that a strategy has messages to choose from.
inline constexpr std::size_t ring_size = 100;
inline long hops_of_a_token() { return scaled(5000); }
inline long hops_in_all() { return hops_of_a_token() * static_cast<long>(ring_size); }

inline long requests() { return scaled(200'000); }

// No timeout ever expires.
inline constexpr std::chrono::hours patience{1};

struct Server {
  long serve(long number) const { return number + 1; }
};

}  // namespace bench::features
