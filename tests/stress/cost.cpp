// stress_cost [SIZE]: plays each pair of features at SIZE and at ten times that, and fails if the
// work, the stack or the memory that stays grows faster than it should. With no size given, it
// takes a quick look at the pairs, and plays only the suspects at 240 and 2,400.
//
// No clock is read. The program is compiled with -fsanitize-coverage=trace-pc, so the compiler
// calls a hook in each basic block. Work inside the C library, such as memmove, is not counted.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>

#include "stress/crossing/combination.hpp"
#include "stress/meter.hpp"

namespace crossing {
namespace {

struct Cost {
  std::int64_t blocks = 0;
  std::int64_t stack = 0;
  std::int64_t bytes_kept = 0;
};

struct Trial {
  Combination features;
  Shape shape;
  std::uint64_t seed;
};

Cost measure(const Trial& trial, long size) {
  const Recipe recipe = recipe_for(trial.features);
  Cost cost;
  const std::int64_t bytes_before = meter::bytes_in_use();
  meter::start();
  Play{recipe, trial.shape, size, trial.seed}.run(
      [&] { cost.bytes_kept = meter::bytes_in_use() - bytes_before; });
  cost.blocks = meter::blocks();
  cost.stack = meter::deepest_stack();
  return cost;
}

// Whatever takes stack or memory for each job takes more bytes for it than this.
constexpr std::int64_t few_bytes = 4;

// A quick look at small sizes. There n log n and the library's bounded nesting look like faults, so
// it only picks the suspects. It compares the work for each added job, which leaves out fixed work.
bool is_suspect(const Trial& trial) {
  const long size = trial.shape == Shape::backlog ? Job::period : Job::period / 2;
  const Cost small = measure(trial, size);
  const Cost middle = measure(trial, size * 2);
  const Cost large = measure(trial, size * 10);
  const std::int64_t early = (middle.blocks - small.blocks) / size;
  const std::int64_t late = (large.blocks - middle.blocks) / (size * 8);
  return late * 100 > early * 110 || large.stack - middle.stack > few_bytes * size * 8 ||
         large.bytes_kept - middle.bytes_kept > few_bytes * size * 8;
}

// Says what grows too fast from `size` to ten times that, if anything does. From 240 to 2,400,
// n log n grows 14 times and n squared 100 times.
std::string excess(const Trial& trial, long size) {
  const Cost small = measure(trial, size);
  const Cost large = measure(trial, size * 10);
  const auto growth = [&](const char* what, std::int64_t Cost::*part) {
    return std::string{what} + " grows from " + std::to_string(small.*part) + " at size " +
           std::to_string(size) + " to " + std::to_string(large.*part) + " at ten times that";
  };
  if (large.blocks > small.blocks * 17) return growth("the work", &Cost::blocks);
  // Waits inside continuations may nest 32 deep, and the small play need not get that far.
  if (large.stack > small.stack * 3) return growth("the stack", &Cost::stack);
  if (large.bytes_kept - small.bytes_kept > few_bytes * size * 9) {
    return growth("the memory that stays", &Cost::bytes_kept);
  }
  return {};
}

const Feature& simulated_scheduler() {
  return *std::find_if(all_features().begin(), all_features().end(), [](const Feature& feature) {
    return feature.name == std::string{"simulated"};
  });
}

bool is_measured(const Combination& pair, bool is_quick) {
  const Traits traits = pair[0]->is | pair[1]->is;
  if ((traits & trait::threads) != 0) return false;  // Their work cannot be counted exactly.
  // Nested waits would be suspects beside every feature, and that would double the time.
  return !is_quick || (traits & trait::nests_waits) == 0 || (traits & trait::scheduler) != 0;
}

// Returns how many of the pair's shapes cost too much.
int check(const Combination& pair, long size, bool only_suspects) {
  Trial trial{pair, Shape::backlog, 0};
  const Recipe recipe = recipe_for(trial.features);
  if (!recipe.make_scheduler) trial.features.push_back(&simulated_scheduler());
  stress::replay = "To replay it, run ACTIVO_FEATURES='" + name_of(pair) + "' stress_cost " +
                   std::to_string(size);
  int faults = 0;
  for (const auto& [shape, name] : {std::pair{Shape::backlog, "backlog"},
                                    std::pair{Shape::fan, "fan"},
                                    {Shape::chain, "chain"}}) {
    if (shape != Shape::backlog && recipe.links.empty()) break;
    trial.shape = shape;
    if (only_suspects && !is_suspect(trial)) continue;
    const std::string fault = excess(trial, size);
    if (fault.empty()) continue;
    std::cerr << "Too costly: in a " << name << ", " << fault << ". " << stress::replay << '\n';
    ++faults;
  }
  return faults;
}

}  // namespace
}  // namespace crossing

int main(int argc, char** argv) {
  const bool is_quick = argc == 1;
  const long size = is_quick ? 240 : std::stol(argv[1]);
  int pairs = 0;
  int faults = 0;
  for (const crossing::Combination& pair : crossing::pairs_with(crossing::chosen_features())) {
    if (!crossing::is_measured(pair, is_quick)) continue;
    ++pairs;
    faults += crossing::check(pair, size, is_quick);
  }
  std::cout << pairs << " pairs were measured, and " << faults << " plays cost too much\n";
  return faults == 0 ? 0 : 1;
}
