// Big: 120 objects ping each other at random, and each pong triggers the next ping. The figure is
// for one message.
#pragma once

#include "stage.hpp"

namespace bench::talking {

template <class R>
struct Pinger {
  void ping_someone() {
    pinged = dice.below(crowd->size());
    R::template send<&Pinger::ping>((*crowd)[pinged], place);
  }
  void ping(std::size_t from) { R::template send<&Pinger::pong>((*crowd)[from], place); }
  void pong(std::size_t from) {
    check(from == pinged);
    if (++pongs == pings) return results->report(pongs);
    ping_someone();
  }
  using Messages = Methods<&Pinger::ping, &Pinger::pong, &Pinger::ping_someone>;

  const Table<R, Pinger>* crowd;
  Results* results;
  std::size_t place;
  long pings;
  Dice dice{place};
  std::size_t pinged = 0;
  long pongs = 0;
};

template <class R>
Figures big(std::size_t workers) {
  constexpr std::size_t size = 120;
  const long each = scaled(2500);
  const long pings = each * long{size};
  R runtime{workers};
  Results results{size};
  Table<R, Pinger<R>> crowd;
  for (std::size_t i = 0; i < size; ++i) {
    crowd.push_back(runtime.template make<Pinger<R>>(&crowd, &results, i, each));
  }
  return time_run(runtime, 2 * pings, results, pings, [&] {
    for (const auto& pinger : crowd) R::template send<&Pinger<R>::ping_someone>(pinger);
  });
}

}  // namespace bench::talking
