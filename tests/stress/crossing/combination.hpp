// Plays several features together, on the same objects and the same calls.
//
// To add a feature, add an entry to the table at the end of one of the *_features.cpp files. It is
// then played with all other features that its traits do not exclude.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "stress/crossing/play.hpp"

namespace crossing {

// Features of which none excludes another. Their order is that of their links in a chain.
using Combination = std::vector<const Feature*>;

const Features& all_features();

// The names of the features, with " + " between them.
std::string name_of(const Combination& combination);

// The features that ACTIVO_FEATURES names, in the form of name_of(). Mostly there are none.
Combination chosen_features();

// Every pair that can be combined, and that has all the features of `chosen`.
std::vector<Combination> pairs_with(const Combination& chosen);

// Adds features until there are `size`, and then a scheduler if none is among them. The seed
// chooses those, and the order of all.
Combination draw(Combination combination, std::size_t size, std::uint64_t seed);

Recipe recipe_for(const Combination& combination);

// The combination must have a scheduler. The seed chooses the size, the shape and what each job
// does. On a broken invariant, this says how to replay it and aborts.
void play(const Combination& combination, std::uint64_t seed);

}  // namespace crossing
