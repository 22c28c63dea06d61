// activo under load: fair shares, changes to a long queue, floods and periodic calls.
#include <sys/resource.h>

#include <random>
#include <thread>

#include <activo/activo.hpp>

#include "harness.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using activo::make_active;
using activo::ObjectOptions;
using activo::Overflow;
using activo::Priority;
using activo::Scheduler;
using activo::with;

struct Sink {
  void take() { ++count; }
  long count = 0;
};

// Fills a queue and then drains it.
Figures tagged(const activo::SortStrategy& strategy, bool at_random) {
  constexpr unsigned tags = 1000;
  const long count = scaled(1'000'000);
  Scheduler scheduler{1, strategy};
  const auto sink = make_active<Sink>(scheduler);
  std::minstd_rand dice;
  Figures figures = per_operation(count, [&] {
    scheduler.suspend();
    for (long i = 0; i < count; ++i) {
      const long chosen = at_random ? static_cast<long>(dice()) : i;
      sink.post(with(activo::tag(chosen % tags)), &Sink::take);
    }
    scheduler.resume();
    scheduler.wait_idle();
  });
  check(sink.call(&Sink::count).get() == count);
  return figures;
}

// Enough to include the clearing out of what the changes leave behind.
long changes() { return scaled(2'000'000); }

Figures new_priorities(long waiting) {
  Scheduler scheduler;
  const auto sink = make_active<Sink>(scheduler);
  scheduler.suspend();
  std::vector<activo::Future<void>> calls(static_cast<std::size_t>(waiting));
  for (auto& call : calls) call = sink.call(&Sink::take);
  Figures figures = per_operation(changes(), [&] {
    for (long round = 1; round <= changes() / waiting; ++round) {
      for (const auto& call : calls)
        check(call.set_priority(Priority{static_cast<int>(round % 2)}));
    }
  });
  scheduler.resume();
  check(sink.call(with(Priority::lowest), &Sink::count).get() == waiting);
  return figures;
}

// Each post after the first `waiting` takes the place of an older one. "memory" is what the process
// has grown by after all of them, and "early" after a tenth.
Figures flood(long waiting, bool replaces) {
  Scheduler scheduler;
  ObjectOptions options;
  if (!replaces) options.capacity(static_cast<std::size_t>(waiting), Overflow::drop_oldest);
  const auto sink = make_active<Sink>(scheduler, options);
  scheduler.suspend();
  long sent = 0;
  const auto send = [&](long count) {
    for (const long end = sent + count; sent < end; ++sent) {
      replaces ? sink.post(with(activo::replace(sent % waiting)), &Sink::take)
               : sink.post(&Sink::take);
    }
  };
  const double before = resident_bytes();
  send(waiting);
  double time = nanoseconds_for([&] { send(changes() / 10); });
  const double early = resident_bytes() - before;
  time += nanoseconds_for([&] { send(changes() - changes() / 10); });
  const double late = resident_bytes() - before;
  check(scheduler.stats().dropped == static_cast<std::uint64_t>(changes()));
  scheduler.resume();
  scheduler.wait_idle();
  check(sink.call(&Sink::count).get() == waiting);
  return {{"value", time / static_cast<double>(changes())}, {"early", early}, {"memory", late}};
}

long sleeps_of_other_threads() {
  rusage all{};
  rusage own{};
  getrusage(RUSAGE_THREAD, &own);
  getrusage(RUSAGE_SELF, &all);
  return all.ru_nvcsw - own.ru_nvcsw;
}

// The time for a tick, and the memory after 2 periods and after 20, on a virtual clock.
Figures ticking() {
  const long count = scaled(100'000);
  const double before = resident_bytes();
  Scheduler scheduler{activo::simulated};
  const auto sink = make_active<Sink>(scheduler);
  for (long i = 0; i < count; ++i) sink.every(1s, &Sink::take);
  scheduler.advance(2s);
  const double early = resident_bytes() - before;
  Figures figures = per_operation(18 * count, [&] { scheduler.advance(18s); });
  figures["early"] = early;
  figures["memory"] = resident_bytes() - before;
  check(sink.call(&Sink::count).get() == 20 * count);
  return figures;
}

// How often two workers wake in half a second between two ticks.
Figures between_ticks() {
  const long count = scaled(100'000);
  Scheduler scheduler{2};
  const auto sink = make_active<Sink>(scheduler);
  for (long i = 0; i < count; ++i) sink.every(1h, with(activo::after(0s)), &Sink::take);
  scheduler.wait_idle();
  check(sink.call(&Sink::count).get() == count);
  std::this_thread::sleep_for(100ms);
  const long before = sleeps_of_other_threads();
  std::this_thread::sleep_for(500ms);
  return {{"value", static_cast<double>(sleeps_of_other_threads() - before)}};
}

const bool added = [] {
  for (const bool at_random : {false, true}) {
    const std::string work = at_random ? "random_tags/" : "tags/";
    add(work + "default", [at_random] { return tagged({}, at_random); });
    add(work + "fair", [at_random] { return tagged(activo::FairShare{}, at_random); });
  }
  for (const long n : {10'000L, 1'000'000L}) {
    add("set_priority/" + std::to_string(n), [n] { return new_priorities(scaled(n)); });
    add("replace/" + std::to_string(n), [n] { return flood(scaled(n), true); });
    add("drop_oldest/" + std::to_string(n), [n] { return flood(scaled(n), false); });
  }
  add("periodic/ticks", ticking);
  add("periodic/wake_ups", between_ticks);
  return true;
}();

}  // namespace
}  // namespace bench
