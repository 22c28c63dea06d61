// What every benchmark shares. A benchmark is named "work/contender", runs once for each
// repetition, and gives its result as the counter "value", where less is better.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;
using Figures = std::map<std::string, double>;

// Returns true, so that it can initialise a static.
bool add(const std::string& name, std::function<Figures()> run);

// `count`, or a hundredth of it under --brief.
long scaled(long count);

// Stops the program if a result is wrong.
[[noreturn]] void fail();
inline void check(bool holds) {
  if (!holds) fail();
}

// Merges the blocks that earlier runs have freed, and gives their pages back.
void tidy_heap();
double resident_bytes();
double cpu_nanoseconds();
// How often the heap is asked for memory, on any thread, while `work` runs.
long allocations_in(const std::function<void()>& work);

template <class Work>
double nanoseconds_for(Work work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::nano>{Clock::now() - start}.count();
}

template <class Work>
Figures per_operation(long count, Work work) {
  const auto operations = static_cast<double>(count);
  return {{"value", nanoseconds_for(work) / operations}, {"operations", operations}};
}

inline double percentile(std::vector<double> samples, std::size_t percent) {
  check(!samples.empty());
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() * percent / 100];
}

}  // namespace bench
