// Which seeds a randomised test tries.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

// ACTIVO_SEED, which replays one failure.
inline std::optional<std::uint64_t> chosen_seed() {
  const char* const text =
      std::getenv("ACTIVO_SEED");  // NOLINT(concurrency-mt-unsafe): none sets it.
  return text ? std::optional<std::uint64_t>{std::stoull(text)} : std::nullopt;
}
