// Plays each pair of features together, on the same objects and the same calls.
//
// To add a feature, add an entry to the table at the end of one of the *_features.cpp files. It is
// then played with every other feature that its traits do not exclude.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stress/crossing/play.hpp"

namespace crossing {

struct Pair {
  std::string name() const { return std::string{first->name} + " + " + second->name; }

  const Feature* first;
  const Feature* second;
};

const Features& all_features();

// Whether ACTIVO_PAIR is set, which replays a failure.
bool is_pair_chosen();

// Every pair that can be combined, or those whose name contains the text of ACTIVO_PAIR.
std::vector<Pair> chosen_pairs();

// Adds the features in the order given, which is also the order of their links in a chain.
Recipe recipe_for(const std::vector<const Feature*>& features);

// The seed chooses the size, the shape, the order of the two features, the scheduler unless the
// pair names one, and up to two more features. On a broken invariant it names the pair and aborts.
void play_pair(const Pair& pair, std::uint64_t seed);

}  // namespace crossing
