// stress [SECONDS]: plays rounds on real threads. With no time given, a few fixed seeds.
#include <chrono>
#include <future>
#include <iostream>
#include <random>

#include "stress/cell.hpp"
#include "stress/round.hpp"
#include "support/seeds.hpp"

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  const bool soaks = argc > 1;
  const auto end = activo::Clock::now() + std::chrono::seconds{soaks ? std::stol(argv[1]) : 0};
  const std::uint64_t first = soaks ? std::random_device{}() : 1;
  std::uint64_t rounds = 0;
  for (; soaks ? activo::Clock::now() < end : rounds < 300; ++rounds) {
    const std::uint64_t seed = chosen_seed().value_or(first + rounds);
    const RoundSize size{static_cast<int>(1 + seed % 4), 4 << seed / 4 % 7};
    auto round = std::async(std::launch::async, play_round, seed, size);
    stress::expect(round.wait_for(60s) == std::future_status::ready, "every round ends");
    round.get();
  }
  std::cout << rounds << " rounds from seed " << first << " kept every invariant\n";
}
