// Calls that are replaced, are dropped or wait for room.
#pragma once

#include <cstdint>

#include "shortcuts.hpp"

namespace released::v0_2 {

static_assert(std::is_same_v<decltype(activo::SchedulerStats::refused), std::uint64_t>);
static_assert(std::is_same_v<decltype(activo::SchedulerStats::dropped), std::uint64_t>);

inline void check_replacing() {
  using activo::replace;
  Simulation run;
  const Proxy<Log> log = run.make_log();
  const Proxy<Log> other = run.make_log();
  const Future<void> stale = log.call(with(replace("text")), &Log::add, '?');
  log.post(with(replace(7)), &Log::add, 'a');
  log.post(with(replace(std::string{"text"})), &Log::add, 'b');
  other.post(with(replace(7)), &Log::add, 'c');
  EXPECT(is_cancelled(stale) && text_of(log) == "ab" && text_of(other) == "c");

  // With a delay, only the last call of a burst runs.
  for (const char letter : {'x', 'y', 'z'}) {
    log.post(with(replace(7), activo::after(2s)), &Log::add, letter);
    run.scheduler.advance(1s);
  }
  run.scheduler.advance(1s);
  EXPECT(text_of(log) == "abz" && run.scheduler.stats().dropped == 3 && run.errors.empty());
}

inline void check_dropping() {
  Simulation run;
  const Proxy<Log> log = run.make_log(ObjectOptions{}.capacity(3, activo::Overflow::drop_oldest));
  log.post(with(Priority::high), &Log::add, 'a');
  const Future<void> oldest = log.call(&Log::add, '?');
  log.post(&Log::add, 'b');
  EXPECT(log.post(&Log::add, 'c') && is_cancelled(oldest));
  EXPECT(run.scheduler.stats().dropped == 1 && run.scheduler.stats().refused == 0);

  const Proxy<Log> rejecting = run.make_log(ObjectOptions{}.capacity(1));
  EXPECT(rejecting.post(&Log::open) && !rejecting.post(&Log::open));
  EXPECT(run.scheduler.stats().dropped == 1 && run.scheduler.stats().refused == 1);

  EXPECT(is_cancelled(log.call(with(Priority::low), &Log::add, '?')));
  EXPECT(!log.post(with(Priority::low), &Log::add, '?'));
  run.settle();
  EXPECT(text_of(log) == "abc" && run.errors.empty());
}

// `target` is a proxy or a pool, with a capacity of one call.
template <class Target>
void check_waiting_for_room(Simulation& run, const Target& target) {
  const Future<void> accepted = target.post_when_room(with(activo::after(2s)), &Log::add, 'a');
  const Future<void> older = target.post_when_room(&Log::add, 'c');
  const Future<void> newer = target.post_when_room(&Log::add, 'd');
  const Future<void> urgent = target.post_when_room(with(Priority::high), &Log::add, 'b');
  const Future<void> impatient = target.post_when_room(with(activo::timeout(1s)), &Log::add, '?');
  EXPECT(target.post_when_room(&Log::add, '?').cancel());
  EXPECT_THROWS(activo::Timeout, impatient.get());
  EXPECT(has_succeeded(accepted) && !older.ready() && !urgent.ready());
  newer.get();
  run.settle();
  EXPECT(target.call(&Log::read).get() == "abcd");

  target.post_when_room(&Log::fail).get();
  run.settle();
  EXPECT(run.errors.size() == 1 && is<Mishap>(run.errors[0]));
  run.errors.clear();

  target.post(&Log::open);
  const Future<void> too_late = target.post_when_room(&Log::open);
  target.shutdown();
  EXPECT_THROWS(activo::Stopped, too_late.get());
}

inline void check_load() {
  check_replacing();
  check_dropping();
  Simulation run;
  check_waiting_for_room(run, run.make_log(ObjectOptions{}.capacity(1)));
  check_waiting_for_room(run,
                         activo::make_pool<Log>(run.scheduler, 1, ObjectOptions{}.capacity(1)));
}

}  // namespace released::v0_2
