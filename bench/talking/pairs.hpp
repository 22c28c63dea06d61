// Pairs: 64 independent games of ping-pong, with or without work in each message. The figure is
// for one hop.
#pragma once

#include <cstdint>

#include "../busy_work.hpp"
#include "stage.hpp"

namespace bench::talking {

template <class R>
struct Partner {
  void hit(long hop, std::uint64_t ball) {
    if (rounds > 0) ball = churn(ball, rounds);
    if (hop < last_hop) return R::template send<&Partner::hit>(*other, hop + 1, ball);
    check(ball == last_ball);
    results->report(hop);
  }
  using Messages = Methods<&Partner::hit>;

  const Ref<R, Partner>* other;
  Results* results;
  long rounds;
  long last_hop;
  std::uint64_t last_ball;
};

template <class R>
Figures play_pairs(std::size_t workers, long hops_each, long rounds) {
  constexpr std::size_t games = 64;
  const std::uint64_t first_ball = 1;
  const std::uint64_t last_ball = churn(first_ball, hops_each * rounds);
  const long hops = hops_each * long{games};
  R runtime{workers};
  Results results{games};
  Table<R, Partner<R>> players(2 * games);
  for (std::size_t i = 0; i < players.size(); ++i) {
    players[i] =
        runtime.template make<Partner<R>>(&players[i ^ 1U], &results, rounds, hops_each, last_ball);
  }
  return time_run(runtime, hops, results, hops, [&] {
    for (std::size_t i = 0; i < games; ++i) {
      R::template send<&Partner<R>::hit>(players[2 * i], 1L, first_ball);
    }
  });
}

template <class R>
Figures pairs(std::size_t workers) {
  return play_pairs<R>(workers, scaled(10'000), 0);
}

template <class R>
Figures busy_pairs(std::size_t workers) {
  return play_pairs<R>(workers, scaled(400), rounds_in_a_microsecond());
}

}  // namespace bench::talking
