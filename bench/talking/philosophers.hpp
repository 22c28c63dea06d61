// Philosophers: 20 of them ask one arbitrator for their forks, and ask again when refused. The
// number of messages varies, so the figure is for one meal.
#pragma once

#include <array>

#include "stage.hpp"

namespace bench::talking {

inline constexpr std::size_t seats = 20;

template <class R>
struct Arbitrator;

template <class R>
struct Philosopher {
  void ask() { R::template send<&Arbitrator<R>::hungry>(*arbitrator, seat); }
  void eat() {
    R::template send<&Arbitrator<R>::finished>(*arbitrator, seat);
    if (--meals_left > 0) R::template send<&Philosopher::ask>((*diners)[seat]);
  }
  using Messages = Methods<&Philosopher::ask, &Philosopher::eat>;

  const Table<R, Philosopher>* diners;
  const Ref<R, Arbitrator<R>>* arbitrator;
  std::size_t seat;
  long meals_left;
};

template <class R>
struct Arbitrator {
  void hungry(std::size_t seat) {
    if (eating[(seat + 1) % seats] || eating[(seat + seats - 1) % seats]) {
      return R::template send<&Philosopher<R>::ask>((*diners)[seat]);
    }
    check(!eating[seat]);
    eating[seat] = true;
    R::template send<&Philosopher<R>::eat>((*diners)[seat]);
  }
  void finished(std::size_t seat) {
    check(eating[seat]);
    eating[seat] = false;
    if (++meals[seat] == meals_each) results->report(meals[seat]);
  }
  using Messages = Methods<&Arbitrator::hungry, &Arbitrator::finished>;

  const Table<R, Philosopher<R>>* diners;
  Results* results;
  long meals_each;
  std::array<bool, seats> eating{};
  std::array<long, seats> meals{};
};

template <class R>
Figures philosophers(std::size_t workers) {
  const long each = scaled(3000);
  const long meals = each * long{seats};
  R runtime{workers};
  Results results{seats};
  Table<R, Philosopher<R>> diners;
  const auto arbitrator = runtime.template make<Arbitrator<R>>(&diners, &results, each);
  for (std::size_t i = 0; i < seats; ++i) {
    diners.push_back(runtime.template make<Philosopher<R>>(&diners, &arbitrator, i, each));
  }
  return time_run(runtime, meals, results, meals, [&] {
    for (const auto& diner : diners) R::template send<&Philosopher<R>::ask>(diner);
  });
}

}  // namespace bench::talking
