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

// Plays `seeds` seeds, and a quarter as many with long pauses.
// `scenario(seed)` returns whether all went well.
inline void explore(std::uint64_t seeds, const std::function<bool(std::uint64_t)>& scenario) {
  // The first scheduler with no threads changes every later wait, so let there be one before.
  explorer::run(0, [] { const Scheduler first{manual}; });
  const auto play = [&](std::uint64_t first, std::uint64_t count) {
    for (std::uint64_t seed = first; seed < first + count; ++seed) {
      INFO("To replay it, set ACTIVO_SEED=" << seed);
      bool went_well = false;
      explorer::run(seed, [&] { went_well = scenario(seed); });
      REQUIRE(went_well);
    }
  };
  if (const auto seed = chosen_seed()) return play(*seed, 1);
  play(1, seeds);
  play(explorer::first_pausing_seed, seeds / 4);
}

// Lets the other threads get anywhere from not at all to fast asleep.
inline void dawdle() { detail::sleep_for(1us * (explorer::random(2) * explorer::random(150))); }
