// Ring: one token goes round 100 objects. The figure is for one hop.
#pragma once

#include "stage.hpp"

namespace bench::talking {

template <class R>
struct RingMember {
  void pass(long hop) {
    check(hop == next_hop);
    next_hop += static_cast<long>(ring->size());
    if (hop == last_hop) return results->report(hop);
    R::template send<&RingMember::pass>((*ring)[next], hop + 1);
  }
  using Messages = Methods<&RingMember::pass>;

  const Table<R, RingMember>* ring;
  Results* results;
  std::size_t next;
  long next_hop;
  long last_hop;
};

template <class R>
Figures ring(std::size_t workers) {
  using Member = RingMember<R>;
  constexpr std::size_t size = 100;
  const long hops = scaled(600'000);
  R runtime{workers};
  Results results{1};
  Table<R, Member> members;
  for (std::size_t i = 0; i < size; ++i) {
    const long first_hop = static_cast<long>(i) + 1;
    members.push_back(
        runtime.template make<Member>(&members, &results, (i + 1) % size, first_hop, hops));
  }
  return time_run(runtime, hops, results, hops,
                  [&] { R::template send<&Member::pass>(members[0], 1L); });
}

}  // namespace bench::talking
