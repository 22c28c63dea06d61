#include "stress/crossing/pairs.hpp"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <utility>

namespace crossing {
namespace {

const char* chosen_name() {
  return std::getenv("ACTIVO_PAIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
}

bool can_combine(const Feature& a, const Feature& b) {
  return &a != &b && (a.is & b.excludes) == 0 && (b.is & a.excludes) == 0;
}

// Adds a random feature that has all of `traits` and can be combined with the others.
void add_any(std::vector<const Feature*>& features, Traits traits, std::mt19937_64& dice) {
  std::vector<const Feature*> fitting;
  for (const Feature& feature : all_features()) {
    const auto fits = [&](const Feature* other) { return can_combine(feature, *other); };
    if ((feature.is & traits) == traits && std::all_of(features.begin(), features.end(), fits)) {
      fitting.push_back(&feature);
    }
  }
  if (!fitting.empty()) features.push_back(fitting[dice() % fitting.size()]);
}

}  // namespace

const Features& all_features() {
  static const Features all = [] {
    Features joined;
    for (const Features& part :
         {scheduler_features(), object_features(), call_features(), future_features(),
          task_features(), coroutine_features(), asio_features()}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }();
  return all;
}

bool is_pair_chosen() { return chosen_name() != nullptr; }

std::vector<Pair> chosen_pairs() {
  const std::string wanted = is_pair_chosen() ? chosen_name() : "";
  const Features& all = all_features();
  std::vector<Pair> pairs;
  for (auto first = all.begin(); first != all.end(); ++first) {
    for (auto second = first; second != all.end(); ++second) {
      const Pair pair{&*first, &*second};
      if (!can_combine(*first, *second)) continue;
      if (pair.name() == wanted) return {pair};
      if (pair.name().find(wanted) != std::string::npos) pairs.push_back(pair);
    }
  }
  expect(!pairs.empty(), "ACTIVO_PAIR names a pair");
  return pairs;
}

Recipe recipe_for(const std::vector<const Feature*>& features) {
  Recipe recipe;
  for (const Feature* feature : features) {
    recipe.traits |= feature->is;
    feature->add_to(recipe);
  }
  return recipe;
}

void play_pair(const Pair& pair, std::uint64_t seed) {
  std::mt19937_64 dice{seed};
  std::vector<const Feature*> features{pair.first, pair.second};
  if (dice() % 2 == 0) std::swap(features[0], features[1]);
  add_any(features, trait::scheduler, dice);
  for (std::uint64_t more = dice() % 3; more > 0; --more) add_any(features, 0, dice);

  stress::replay = "The features were";
  for (const Feature* feature : features) stress::replay += std::string{" ["} + feature->name + "]";
  stress::replay +=
      ". To replay it, set ACTIVO_PAIR='" + pair.name() + "' ACTIVO_SEED=" + std::to_string(seed);
  {
    const Recipe recipe = recipe_for(features);
    const long size = Job::period << dice() % 2;
    Play{recipe, Shape::backlog, size, seed}.run([] {});
  }
  if (const Recipe recipe = recipe_for(features); !recipe.links.empty()) {
    Play{recipe, dice() % 2 == 0 ? Shape::fan : Shape::chain, 6, seed}.run([] {});
  }
  expect(Counted::living == 0, "every object and argument is destroyed once");
}

}  // namespace crossing
