// A scheduler with threads: workers, suspension, errors and shutdown.
#pragma once

#include <atomic>
#include <optional>
#include <stdexcept>

#include "log.hpp"

namespace released {

inline void check_workers() {
  EXPECT_THROWS(std::invalid_argument, activo::Scheduler{0});
  EXPECT_THROWS(std::invalid_argument, activo::Scheduler{4097});

  std::atomic<int> inside{0};
  activo::Scheduler scheduler{2};
  const auto meet = [&](Log&) {
    ++inside;
    return eventually([&] { return inside == 2; });
  };
  const auto first = activo::make_active<Log>(scheduler).call(meet);
  const auto second = activo::make_active<Log>(scheduler).call(meet);
  EXPECT(first.get() && second.get());

  const activo::Clock::time_point before = activo::Clock::now();
  const activo::Clock::time_point now = scheduler.now();
  EXPECT(before <= now && now <= activo::Clock::now());
}

inline void check_suspension() {
  activo::Scheduler scheduler;
  const auto log = activo::make_active<Log>(scheduler);
  scheduler.suspend();
  const auto waiting = log.call(&Log::read);
  EXPECT_THROWS(activo::Timeout, log.call(activo::with(activo::timeout(1ms)), &Log::read).get());
  scheduler.wait_idle();
  EXPECT(waiting.state() == activo::FutureState::pending);

  log.post(activo::with(activo::after(1h)), &Log::read);
  log.post(activo::with(activo::when(&Log::is_open)), &Log::read);
  scheduler.resume();
  scheduler.wait_idle();
  EXPECT(waiting.ready());

  const auto from_a_worker = [&](Log&) { EXPECT_THROWS(activo::Deadlock, scheduler.wait_idle()); };
  log.call(from_a_worker).get();
}

inline void check_error_handler() {
  std::string heard;
  activo::Scheduler scheduler;
  scheduler.on_error([&](const std::exception_ptr& error) { heard += what(error) + ';'; });
  const auto log = activo::make_active<Log>(scheduler);
  scheduler.suspend();
  log.post(&Log::fail);
  log.call(&Log::fail);
  log.post([](Log&) { throw activo::Cancelled{}; });
  const auto kept = log.call(&Log::fail);
  scheduler.resume();
  scheduler.wait_idle();
  EXPECT(heard == "mishap;mishap;" && is<Mishap>(kept.error()));
}

// `stop` is some way to drain.
inline void check_drain(void (*stop)(std::optional<activo::Scheduler>&)) {
  std::optional<activo::Scheduler> scheduler{std::in_place};
  const auto log = activo::make_active<Log>(*scheduler);
  scheduler->suspend();
  const auto relayed = log.call([log](Log& self) {
    self.add('a');
    return log.call(&Log::read);
  });
  const auto timer = log.call(activo::with(activo::after(1h)), &Log::read);
  const auto shut = log.call(activo::with(activo::when(&Log::is_open)), &Log::read);
  const auto endless =
      log.start([](Log&, activo::StepContext&) -> activo::Step<void> { return activo::more(); });
  stop(scheduler);

  EXPECT(relayed.ready() && relayed.get() == "a");
  EXPECT(timer.state() == activo::FutureState::cancelled);
  EXPECT(shut.state() == activo::FutureState::cancelled);
  EXPECT(endless.future().state() == activo::FutureState::cancelled);
  EXPECT(is<activo::Stopped>(endless.resume().error()));
  EXPECT(is<activo::Stopped>(log.call(&Log::read).error()) && !log.post(&Log::read));
}

inline void check_cancelling_shutdown() {
  const activo::Promise<void> started;
  activo::Scheduler scheduler;
  const auto log = activo::make_active<Log>(scheduler);
  const auto running = log.call([&](Log&) {
    started.set_value();
    return eventually(activo::this_call::cancellation_requested);
  });
  started.future().wait();
  scheduler.shutdown(activo::Shutdown::cancel);
  EXPECT(running.ready() && running.get());

  // A drain would run this.
  activo::Scheduler suspended;
  suspended.suspend();
  const auto waiting = activo::make_active<Log>(suspended).call(&Log::read);
  suspended.shutdown(activo::Shutdown::cancel);
  EXPECT(waiting.state() == activo::FutureState::cancelled);
}

inline void check_scheduler() {
  check_workers();
  check_suspension();
  check_error_handler();
  check_drain([](std::optional<activo::Scheduler>& s) { s->shutdown(); });
  check_drain([](std::optional<activo::Scheduler>& s) { s->shutdown(activo::Shutdown::drain); });
  check_drain([](std::optional<activo::Scheduler>& s) { s.reset(); });
  check_cancelling_shutdown();
}

}  // namespace released
