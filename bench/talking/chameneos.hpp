// Chameneos: 100 creatures go to one mall, which pairs them off, and each pair takes a new colour.
// The figure is for one meeting, which is four messages.
#pragma once

#include <optional>

#include "stage.hpp"

namespace bench::talking {

template <class R>
struct Mall;

template <class R>
struct Creature {
  void go_out() { R::template send<&Mall<R>::arrive>(*mall, place, colour); }
  // The colours are 0, 1 and 2. Two that differ give the third.
  void meet(std::size_t other, long other_colour) {
    const long mixed = (6 - colour - other_colour) % 3;
    R::template send<&Creature::change>((*creatures)[other], mixed);
    change(mixed);
  }
  void change(long mixed) {
    colour = mixed;
    ++meetings;
    go_out();
  }
  void go_home() const { results->report(meetings); }
  using Messages =
      Methods<&Creature::meet, &Creature::change, &Creature::go_out, &Creature::go_home>;

  const Table<R, Creature>* creatures;
  const Ref<R, Mall<R>>* mall;
  Results* results;
  std::size_t place;
  long colour = static_cast<long>(place % 3);
  long meetings = 0;
};

template <class R>
struct Mall {
  void arrive(std::size_t place, long colour) {
    if (meetings_left == 0) {
      R::template send<&Creature<R>::go_home>((*creatures)[place]);
    } else if (waiting) {
      --meetings_left;
      R::template send<&Creature<R>::meet>((*creatures)[*waiting], place, colour);
      waiting.reset();
    } else {
      waiting = place;
    }
  }
  using Messages = Methods<&Mall::arrive>;

  const Table<R, Creature<R>>* creatures;
  long meetings_left;
  std::optional<std::size_t> waiting{};
};

template <class R>
Figures chameneos(std::size_t workers) {
  constexpr std::size_t size = 100;
  const long meetings = scaled(150'000);
  R runtime{workers};
  Results results{size};
  Table<R, Creature<R>> creatures;
  const auto mall = runtime.template make<Mall<R>>(&creatures, meetings);
  for (std::size_t i = 0; i < size; ++i) {
    creatures.push_back(runtime.template make<Creature<R>>(&creatures, &mall, &results, i));
  }
  return time_run(runtime, meetings, results, 2 * meetings, [&] {
    for (const auto& creature : creatures) R::template send<&Creature<R>::go_out>(creature);
  });
}

}  // namespace bench::talking
