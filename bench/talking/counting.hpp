// Counting: one object sends another a million increments in one call, and then has it report. The
// figure is for one message.
#pragma once

#include "stage.hpp"

namespace bench::talking {

struct Count {
  void increment() { ++total; }
  void report() const { results->report(total); }
  using Messages = Methods<&Count::increment, &Count::report>;

  Results* results;
  long total = 0;
};

template <class R>
struct Producer {
  void produce(long increments) {
    for (; increments > 0; --increments) R::template send<&Count::increment>(*count);
    R::template send<&Count::report>(*count);
  }
  using Messages = Methods<&Producer::produce>;

  const Ref<R, Count>* count;
};

template <class R>
Figures counting(std::size_t workers) {
  const long increments = scaled(1'000'000);
  R runtime{workers};
  Results results{1};
  const auto count = runtime.template make<Count>(&results);
  const auto producer = runtime.template make<Producer<R>>(&count);
  return time_run(runtime, increments, results, increments,
                  [&] { R::template send<&Producer<R>::produce>(producer, increments); });
}

}  // namespace bench::talking
