// Registers the workloads of objects that talk to each other, under names like "ring2/activo".
#pragma once

#include <string>
#include <thread>
#include <vector>

#include "bank.hpp"
#include "big.hpp"
#include "chameneos.hpp"
#include "counting.hpp"
#include "pairs.hpp"
#include "philosophers.hpp"
#include "requests.hpp"
#include "ring.hpp"
#include "trees.hpp"

namespace bench::talking {

// Adds a workload for one worker, for two, and for one on each core.
inline bool add_for_workers(const std::string& work, const std::string& contender,
                            Figures (*run)(std::size_t workers)) {
  std::vector<std::size_t> counts{1, 2};
  if (const unsigned cores = std::thread::hardware_concurrency(); cores > 2) {
    counts.push_back(cores);
  }
  for (const std::size_t workers : counts) {
    add(work + std::to_string(workers) + "/" + contender, [=] { return run(workers); });
  }
  return true;
}

template <class R>
bool add_suite(const std::string& contender) {
  add_for_workers("ring", contender, ring<R>);
  add_for_workers("big", contender, big<R>);
  add_for_workers("bank", contender, bank<R>);
  add_for_workers("philosophers", contender, philosophers<R>);
  add_for_workers("fibonacci", contender, fibonacci<R>);
  add_for_workers("skynet", contender, skynet<R>);
  add_for_workers("pairs", contender, pairs<R>);
  add_for_workers("busy_pairs", contender, busy_pairs<R>);
  add_for_workers("requests", contender, requests<R>);
  add_for_workers("counting", contender, counting<R>);
  return add_for_workers("chameneos", contender, chameneos<R>);
}

}  // namespace bench::talking
