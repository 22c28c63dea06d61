// One round of seeded traffic over the whole API, from several threads, with its invariants. It
// uses the core's own threads and clock, so it runs both for real and under the explorer.
#pragma once

#include <cstdint>

struct RoundSize {
  int senders = 1;
  int actions = 1;  // For each sender.
};

// On a broken invariant it names the seed and aborts.
void play_round(std::uint64_t seed, RoundSize size);
