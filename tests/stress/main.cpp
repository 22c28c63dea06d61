// stress [SECONDS]: plays random rounds (round.hpp) and pairs of features (crossing/pairs.hpp).
// With no time given, it plays a few rounds and every pair, on fixed seeds.
// stress PART PARTS: plays one share of those. The parts are numbered from 1.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <future>
#include <iostream>
#include <random>
#include <vector>

#include "stress/crossing/pairs.hpp"
#include "stress/expect.hpp"
#include "stress/round.hpp"
#include "support/seeds.hpp"

// A sanitizer calls this at the end of each report.
extern "C" void __sanitizer_report_error_summary(const char* summary) {
  std::fprintf(stderr, "%s\n%s\n", summary, stress::replay.c_str());
}

namespace stress {
namespace {

void watch_for_a_hang(const std::function<void()>& work) {
  auto running = std::async(std::launch::async, work);
  expect(running.wait_for(std::chrono::seconds{60}) == std::future_status::ready, "all work ends");
  running.get();
}

void play_one_round(std::uint64_t seed) {
  const RoundSize size{static_cast<int>(1 + seed % 4), 4 << seed / 4 % 7};
  watch_for_a_hang([&] { play_round(seed, size); });
}

void play_one_pair(const crossing::Pair& pair, std::uint64_t seed) {
  watch_for_a_hang([&] { crossing::play_pair(pair, seed); });
}

}  // namespace
}  // namespace stress

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  const std::vector<crossing::Pair> pairs = crossing::chosen_pairs();
  // A replay plays only what has failed.
  const bool has_rounds = !crossing::is_pair_chosen();
  const bool has_pairs = crossing::is_pair_chosen() || !chosen_seed();
  const bool soaks = argc == 2;
  const std::uint64_t first = soaks ? std::random_device{}() : 1;
  std::uint64_t rounds = 0;
  std::uint64_t plays = 0;
  const auto round_at = [&](std::uint64_t number) {
    stress::play_one_round(chosen_seed().value_or(number));
    ++rounds;
  };
  const auto pair_at = [&](std::uint64_t number) {
    stress::play_one_pair(pairs[number % pairs.size()], chosen_seed().value_or(number));
    ++plays;
  };

  if (soaks) {
    const auto end = Clock::now() + std::chrono::seconds{std::stol(argv[1])};
    while (Clock::now() < end) {
      if (has_rounds) round_at(first + rounds);
      for (int i = 0; has_pairs && i < 4; ++i) pair_at(first + plays);
    }
  } else {
    const std::uint64_t part = argc > 2 ? std::stoull(argv[1]) : 1;
    const std::uint64_t parts = argc > 2 ? std::stoull(argv[2]) : 1;
    for (auto n = part; has_rounds && n <= 300; n += parts) round_at(n);
    for (auto n = part; has_pairs && n <= pairs.size(); n += parts) pair_at(n);
  }
  std::cout << rounds << " rounds, and " << plays << " plays of " << pairs.size() << " pairs of "
            << crossing::all_features().size() << " features, from seed " << first
            << " kept every invariant\n";
}
