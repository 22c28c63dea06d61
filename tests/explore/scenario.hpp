// What the explorer's scenarios share.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include <activo/activo.hpp>

#include "support/catch.hpp"
#include "support/seeds.hpp"

using namespace activo;
using namespace std::chrono_literals;

// `scenario(seed)` returns whether all went well.
inline void explore(std::uint64_t seeds, const std::function<bool(std::uint64_t)>& scenario) {
  // The first scheduler with no threads changes every later wait, so let there be one before.
  explorer::run(0, [] { const Scheduler first{manual}; });
  const std::uint64_t first = chosen_seed().value_or(1);
  for (std::uint64_t seed = first; seed < first + (chosen_seed() ? 1 : seeds); ++seed) {
    INFO("To replay it, set ACTIVO_SEED=" << seed);
    bool went_well = false;
    explorer::run(seed, [&] { went_well = scenario(seed); });
    REQUIRE(went_well);
  }
}

// Lets the other threads get anywhere from not at all to fast asleep.
inline void dawdle() { detail::sleep_for(1us * (explorer::random(2) * explorer::random(150))); }
