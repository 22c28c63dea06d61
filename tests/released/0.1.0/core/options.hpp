// The options of a call, and those of an object.
#pragma once

#include <stdexcept>

#include "log.hpp"

namespace released {

inline bool has_text(const Log& log) { return !log.text.empty(); }

inline void check_priorities() {
  using activo::Priority, activo::with;
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  log.post(with(Priority::lowest), &Log::add, 'g');
  log.post(with(Priority::highest, Priority::low), &Log::add, 'f');  // The later wins.
  log.post(&Log::add, 'd');
  log.post(with(), &Log::add, 'e');
  log.post(with(Priority{7}), &Log::add, 'c');
  log.post(with(Priority::high), &Log::add, 'b');
  log.post(with(Priority::highest), &Log::add, 'a');
  EXPECT(text_of(log) == "abcdefg");
}

inline void check_guards() {
  using activo::when, activo::with;
  bool outside = false;
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  log.post(with(when(&Log::is_open)), &Log::add, 'c');
  log.post(with(when(&has_text)), &Log::add, 'b');
  log.post(with(when([&](const Log&) { return outside; })), &Log::add, 'e');
  log.post(&Log::add, 'a');
  log.post(&Log::open);
  log.post(&Log::add, 'd');
  EXPECT(text_of(log) == "abcd");

  scheduler.wait_idle();
  outside = true;
  log.recheck();
  scheduler.wait_idle();
  EXPECT(text_of(log) == "abcde");

  const auto broken = when([](const Log&) -> bool { throw Mishap{}; });
  EXPECT_THROWS(Mishap, log.call(with(broken), &Log::read).get());
  EXPECT_THROWS(std::invalid_argument, when(static_cast<bool (*)(const Log&)>(nullptr)));
}

inline void check_times() {
  using activo::after, activo::deadline, activo::timeout, activo::with;
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  const auto shut = activo::when(&Log::is_open);
  const auto in_an_hour = deadline(scheduler.now() + 1h);
  const auto delayed = log.call(with(after(1h)), &Log::read);
  const auto negative = log.call(with(after(-1h)), &Log::read);
  const auto endless = log.call(with(after(std::chrono::hours::max())), &Log::read);
  const auto by_span = log.call(with(shut, timeout(1h)), &Log::read);
  const auto by_time = log.call(with(shut, in_an_hour), &Log::read);
  const auto extended = log.call(with(shut, in_an_hour, timeout(3h)), &Log::read);

  scheduler.advance(59min);
  EXPECT(negative.ready() && !delayed.ready() && !by_span.ready() && !by_time.ready());
  scheduler.advance(2min);
  EXPECT(delayed.state() == activo::FutureState::succeeded);
  EXPECT(is<activo::Timeout>(by_span.error()) && is<activo::Timeout>(by_time.error()));
  EXPECT(!extended.ready() && !endless.ready());
}

inline void check_rejecting_capacity() {
  activo::Scheduler scheduler{activo::simulated};
  for (const activo::ObjectOptions& options :
       {activo::ObjectOptions{}.capacity(1),
        activo::ObjectOptions{}.capacity(1, activo::Overflow::reject)}) {
    const auto log = activo::make_active<Log>(scheduler, options, Log{"a"});
    // Guarded calls are counted apart, and continuations are not counted.
    EXPECT(log.post(activo::with(activo::when(&Log::is_open)), &Log::add, 'b'));
    EXPECT(log.post(&Log::open));
    EXPECT(!log.post(&Log::add, 'x'));
    EXPECT(is<activo::QueueFull>(log.call(&Log::read).error()));
    EXPECT(activo::ready_future().then(log, &Log::read).get() == "ab");
  }
  EXPECT_THROWS(std::invalid_argument, activo::ObjectOptions{}.capacity(0));
}

inline void check_blocking_capacity() {
  activo::Scheduler scheduler;
  const auto log = activo::make_active<Log>(
      scheduler, activo::ObjectOptions{}.capacity(1, activo::Overflow::block).name("narrow"));
  for (int i = 0; i < 50; ++i) EXPECT(log.post(&Log::add, 'a'));
  EXPECT(text_of(log).size() == 50);

  const auto overfill = [log](Log&) {
    log.post(&Log::read);
    return log.post(&Log::read);  // Its wait could never end, so it passes the limit.
  };
  EXPECT(log.call(overfill).get());

  scheduler.wait_idle();
  scheduler.suspend();
  EXPECT(log.post(&Log::read));
  EXPECT_THROWS(activo::Timeout, log.call(activo::with(activo::timeout(1ms)), &Log::read).get());
}

// A deadlock's text shows the name.
inline void check_names() {
  activo::Scheduler scheduler;
  const auto complaint_of = [](const activo::Proxy<Log>& log) {
    const auto wait_for_self = [log](Log&) {
      const std::exception_ptr error = error_of([&] { log.call(&Log::read).wait(); });
      return is<activo::Deadlock>(error) ? what(error) : "";
    };
    return log.call(wait_for_self).get();
  };
  const auto named = activo::make_active<Log>(scheduler, activo::ObjectOptions{}.name("diary"));
  EXPECT(contains(complaint_of(named), "diary"));
  EXPECT(contains(complaint_of(activo::make_active<Log>(scheduler)), "Log"));
}

inline void check_options() {
  check_priorities();
  check_guards();
  check_times();
  check_rejecting_capacity();
  check_blocking_capacity();
  check_names();
}

}  // namespace released
