#include "stress/crossing/combination.hpp"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <string_view>
#include <utility>

namespace crossing {
namespace {

constexpr std::string_view separator = " + ";

bool fits(const Feature& feature, const Combination& combination) {
  return std::all_of(combination.begin(), combination.end(), [&](const Feature* other) {
    return other != &feature && (feature.is & other->excludes) == 0 &&
           (other->is & feature.excludes) == 0;
  });
}

// Adds a random feature that fits, if there is one. Unless `traits` is zero, it has one of those.
void add_any(Combination& combination, Traits traits, std::mt19937_64& dice) {
  std::vector<const Feature*> fitting;
  for (const Feature& feature : all_features()) {
    if ((traits == 0 || (feature.is & traits) != 0) && fits(feature, combination)) {
      fitting.push_back(&feature);
    }
  }
  if (!fitting.empty()) combination.push_back(fitting[dice() % fitting.size()]);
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

std::string name_of(const Combination& combination) {
  std::string name;
  for (const Feature* feature : combination) {
    if (!name.empty()) name += separator;
    name += feature->name;
  }
  return name;
}

Combination chosen_features() {
  const char* const text =
      std::getenv("ACTIVO_FEATURES");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  const Features& all = all_features();
  Combination chosen;
  for (std::string_view rest = text ? text : ""; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(separator));
    rest.remove_prefix(std::min(rest.size(), name.size() + separator.size()));
    const auto found = std::find_if(all.begin(), all.end(),
                                    [&](const Feature& feature) { return feature.name == name; });
    expect(found != all.end() && fits(*found, chosen),
           "ACTIVO_FEATURES names features that can be combined");
    chosen.push_back(&*found);
  }
  return chosen;
}

std::vector<Combination> pairs_with(const Combination& chosen) {
  const Features& all = all_features();
  std::vector<Combination> pairs;
  for (auto first = all.begin(); first != all.end(); ++first) {
    for (auto second = first; second != all.end(); ++second) {
      const auto is_in_pair = [&](const Feature* one) { return one == &*first || one == &*second; };
      if (fits(*second, {&*first}) && std::all_of(chosen.begin(), chosen.end(), is_in_pair)) {
        pairs.push_back({&*first, &*second});
      }
    }
  }
  return pairs;
}

Combination draw(Combination combination, std::size_t size, std::uint64_t seed) {
  std::mt19937_64 dice{~seed};
  // A hang needs several features that hold work up or end it, and an even draw seldom has those.
  const Traits wanted = dice() % 2 == 0 ? trait::affects_waits : 0;
  for (std::size_t i = combination.size(); i < size; ++i) add_any(combination, wanted, dice);
  add_any(combination, trait::scheduler, dice);
  // std::shuffle differs among standard libraries.
  for (std::size_t i = combination.size(); i > 1; --i) {
    std::swap(combination[i - 1], combination[dice() % i]);
  }
  return combination;
}

Recipe recipe_for(const Combination& combination) {
  Recipe recipe;
  for (const Feature* feature : combination) {
    recipe.traits |= feature->is;
    feature->add_to(recipe);
  }
  return recipe;
}

void play(const Combination& combination, std::uint64_t seed) {
  stress::replay = "To replay it, set ACTIVO_FEATURES='" + name_of(combination) +
                   "' ACTIVO_SEED=" + std::to_string(seed);
  std::mt19937_64 dice{seed};
  {
    const Recipe recipe = recipe_for(combination);
    expect(recipe.make_scheduler != nullptr, "one of the features is a scheduler");
    const long size = Job::period << dice() % 2;
    Play{recipe, Shape::backlog, size, seed}.run([] {});
  }
  if (const Recipe recipe = recipe_for(combination); !recipe.links.empty()) {
    Play{recipe, dice() % 2 == 0 ? Shape::fan : Shape::chain, 6, seed}.run([] {});
  }
  expect(Counted::living == 0, "every object and argument is destroyed once");
}

}  // namespace crossing
