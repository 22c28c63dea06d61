// Periodic calls, timers, time limits and nested driving.
#pragma once

#include <cstddef>
#include <stdexcept>

#include "shortcuts.hpp"

namespace released::v0_2 {

inline void check_periodic_calls() {
  Simulation run;
  Proxy<Log> log = run.make_log();
  const Future<void> plain = log.every(10s, &Log::add, 'p');
  const Future<void> early = log.every(10s, with(activo::after(1s)), &Log::add, 'e');
  run.scheduler.advance(25s);
  EXPECT(text_of(log) == "epepe" && !plain.ready());
  plain.cancel();
  run.scheduler.advance(10s);
  EXPECT(text_of(log) == "epepee" && is_cancelled(plain));
  EXPECT_THROWS(Mishap, log.every(1s, &Log::fail).get());
  EXPECT_THROWS(std::invalid_argument, log.every(0s, &Log::open));
  log = {};
  EXPECT_THROWS(activo::Cancelled, early.get());

  // The ticks that a closed guard has made it miss are skipped, and the later ones do not drift.
  log = run.make_log();
  log.every(10s, with(activo::when(&Log::is_open)), &Log::add, 'g');
  run.scheduler.advance(45s);
  log.post(&Log::open);
  run.scheduler.advance(4s);
  EXPECT(text_of(log) == "g");
  run.scheduler.advance(1s);
  EXPECT(text_of(log) == "gg");

  const auto pool = activo::make_pool<Log>(run.scheduler, 1);
  const Future<void> pooled = pool.every(1s, with(Priority::high), &Log::add, 'q');
  run.scheduler.advance(2s);
  EXPECT(pool.call(&Log::read).get() == "qq" && !pooled.ready());
}

inline void check_timers_and_limits() {
  Simulation run;
  const auto began = run.scheduler.now();
  const Future<void> timer = run.scheduler.timer(1h);
  timer.get();
  EXPECT(run.scheduler.now() - began == 1h);

  const Proxy<Log> log = run.make_log();
  const Future<std::string> work = log.call(with(activo::after(2s)), &Log::read);
  const Future<std::string> limited = work.within(run.scheduler, 1s);
  EXPECT_THROWS(activo::Timeout, limited.get());
  EXPECT_THROWS(activo::Cancelled, work.get());
  EXPECT(log.call(with(activo::after(1s)), &Log::read).within(run.scheduler, 2s).get().empty());
  EXPECT_THROWS(Mishap, log.call(&Log::fail).within(run.scheduler, 1s).get());

  const activo::Promise<void> never;
  const Future<void> cut_short = never.future().within(run.scheduler, 1h);
  const Future<void> unfinished = run.scheduler.timer(1h);
  run.scheduler.shutdown();
  EXPECT(is_cancelled(cut_short) && is_cancelled(unfinished));
}

inline void check_nested_driving() {
  std::string events;
  activo::Scheduler scheduler{activo::manual};
  const auto dialog = activo::make_active<Log>(scheduler);
  const auto other = activo::make_active<Log>(scheduler);
  const auto note = [&](Log&, char letter) { events += letter; };
  dialog.post([&](Log&) {
    events += '(';
    EXPECT(scheduler.run_for(patience) == 0);
    const activo::Nested kind = activo::nested;
    const std::size_t ran = scheduler.run_for(patience, kind);
    EXPECT(ran == 1);
    events += ')';
  });
  dialog.post(note, 'd');
  other.post(note, 'o');
  scheduler.run_for(patience, activo::nested);
  EXPECT(events == "(o)d");
}

inline void check_timing() {
  check_periodic_calls();
  check_timers_and_limits();
  check_nested_driving();
}

}  // namespace released::v0_2
