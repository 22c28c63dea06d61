// stress [SECONDS]: plays random rounds (round.hpp) and combinations of two, three and four
// features (crossing/combination.hpp). With no time given, it plays a few rounds, every pair and a
// sample of the larger combinations, on fixed seeds. stress PART PARTS: plays one share of those.
// The parts are numbered from 1.
//
// With ACTIVO_FEATURES, it plays only combinations that have those features. With ACTIVO_SEED as
// well, it plays exactly those, in that order.
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <future>
#include <iostream>
#include <random>
#include <vector>

#include "stress/crossing/combination.hpp"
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

void play_one_combination(const crossing::Combination& combination, std::uint64_t seed) {
  watch_for_a_hang([&] { crossing::play(combination, seed); });
}

}  // namespace
}  // namespace stress

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  const crossing::Combination chosen = crossing::chosen_features();
  const std::vector<crossing::Combination> pairs = crossing::pairs_with(chosen);
  // A replay plays only what has failed.
  const bool has_rounds = chosen.empty();
  const bool has_plays = !chosen.empty() || !chosen_seed();
  const bool soaks = argc == 2;
  const std::uint64_t first = chosen_seed().value_or(soaks ? std::random_device{}() : 1);
  std::uint64_t rounds = 0;
  std::uint64_t plays = 0;
  const auto round_at = [&](std::uint64_t number) {
    stress::play_one_round(chosen_seed().value_or(number));
    ++rounds;
  };
  const auto play_at = [&](const crossing::Combination& base, std::size_t size,
                           std::uint64_t number) {
    stress::play_one_combination(chosen_seed() ? chosen : crossing::draw(base, size, number),
                                 chosen_seed().value_or(number));
    ++plays;
  };

  if (soaks) {
    const auto end = Clock::now() + std::chrono::seconds{std::stol(argv[1])};
    while (Clock::now() < end) {
      if (has_rounds) round_at(first + rounds);
      if (!has_plays) continue;
      // The larger combinations are far more numerous, so they get more of the time.
      for (const std::size_t size : {2U, 3U, 3U, 3U, 4U, 4U, 4U, 4U}) {
        play_at(chosen, size, first + plays);
      }
    }
  } else {
    const std::uint64_t part = argc > 2 ? std::stoull(argv[1]) : 1;
    const std::uint64_t parts = argc > 2 ? std::stoull(argv[2]) : 1;
    constexpr std::uint64_t sample = 1000;
    for (auto n = part; has_rounds && n <= 300; n += parts) round_at(n);
    // Two of three pairs get further features, which costs little.
    for (auto n = part; has_plays && n <= pairs.size(); n += parts) {
      play_at(pairs[n - 1], 2 + n % 3, n);
    }
    for (auto n = part; has_plays && n <= sample; n += parts) {
      play_at(chosen, 3 + n % 2, pairs.size() + n);
    }
  }
  std::cout << rounds << " rounds and " << plays << " combinations of "
            << crossing::all_features().size() << " features, from seed " << first
            << ", kept every invariant\n";
}
