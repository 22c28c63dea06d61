// Shutdown::finish, for a whole scheduler and for one object.
#include <array>

#include "support/any_scheduler.hpp"

namespace {

struct Finishing : AnyScheduler {
  void finish() {
    whole ? scheduler.shutdown(Shutdown::finish) : result(log.shutdown(Shutdown::finish));
  }

  // A task that waits for `awaited`, and gives the state that it has ended in.
  template <class T>
  Task<FutureState> await(Future<T> awaited) {
    return log.start([awaited](Log&, StepContext&) -> Step<FutureState> {
      if (!awaited.ready()) return more_when(awaited);
      return done(awaited.state());
    });
  }

  const bool whole = GENERATE(true, false);
  const Proxy<Log> log = make_active<Log>(scheduler);
};

Step<int> three_naps(Log& log, StepContext& /*step*/) {
  log.add(1);
  if (log.items.size() == 2) throw Error{"to be retried"};
  if (log.items.size() < 4) return more_after(2ms);
  return done(4);
}

}  // namespace

TEST_CASE_METHOD(Finishing, "finish lets tasks wait for times, timers and delayed calls") {
  const auto napping = log.start(with(after(1ms), retry(2, 1ms)), three_naps);
  const auto on_timer = await(scheduler.timer(5ms));
  const auto on_call = await(log.call(with(after(5ms)), &Log::is_open));
  const auto on_chain = await(when_all(on_call.future(), scheduler.timer(8ms).finally([] {})));
  if (GENERATE(false, true)) scheduler.wait_idle();
  finish();
  CHECK(napping.future().get() == 4);
  for (const auto& task : {on_timer, on_call, on_chain}) {
    CHECK(task.future().get() == FutureState::succeeded);
  }
  CHECK(!log.post(&Log::add, 1));
}

TEST_CASE_METHOD(Finishing, "finish cancels what no task waits for, and what cannot go on") {
  const auto step = [](Log&, StepContext&) -> Step<void> { return more_after(1h); };
  const auto paused_asleep = log.start(step);
  scheduler.wait_idle();
  paused_asleep.suspend();
  const auto never_begun = log.start(with(suspended), step);
  const std::vector cancelled{log.call(with(after(1h)), &Log::add, 1),
                              log.call(with(after(1h)), &Log::add, 1).then([] {}),
                              log.call(with(when(&Log::is_open)), &Log::add, 1),
                              log.every(1h, &Log::add, 1),
                              log.start(with(when(&Log::is_open)), step).future(),
                              paused_asleep.future(),
                              never_begun.future()};
  const auto on_guarded =
      await(log.call(with(when(&Log::is_open)), &Log::add, 1).within(scheduler, 24h));
  const auto on_suspended = await(never_begun.future());
  const auto start = scheduler.now();
  finish();
  for (const auto& future : cancelled) CHECK(is_cancelled(future));
  CHECK(on_guarded.future().get() == FutureState::cancelled);
  CHECK(on_suspended.future().get() == FutureState::cancelled);
  CHECK(scheduler.now() - start < 1h);
}

TEST_CASE_METHOD(Finishing,
                 "finish waits for another thread, whose answer may still open a guard") {
  Scheduler elsewhere;
  const auto guarded = await(log.call(with(when(&Log::is_open)), &Log::add, 1));
  const auto answer = make_active<int>(elsewhere).call([refusing = log](int&) {
    eventually(
        [&] { return !refusing.post(&Log::is_open) || (std::this_thread::sleep_for(1ms), false); });
  });
  const auto opener = log.start([answer](Log& self, StepContext&) -> Step<void> {
    if (!answer.ready()) return more_when(answer);
    self.open = true;
    return done();
  });
  finish();
  CHECK(guarded.future().get() == FutureState::succeeded);
}

TEST_CASE("while tasks finish, periodic and unawaited delayed calls do not run") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto ticking = log.every(1min, &Log::add, 7);
  const auto delayed = log.call(with(after(1min)), &Log::add, 8);
  const auto task = log.start(
      with(after(1h)), [](Log& self, StepContext&) -> Step<Ints> { return done(self.items); });
  GENERATE(true, false) ? scheduler.shutdown(Shutdown::finish)
                        : log.shutdown(Shutdown::finish).get();
  CHECK(task.future().get().empty());
  CHECK((is_cancelled(ticking) && is_cancelled(delayed)));
}

TEST_CASE("a finish that would last is cut short by a stricter shutdown, or by a suspend") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  const auto log = make_active<Log>(scheduler);
  const Promise<void> never_set;
  const auto task =
      log.start([&](Log&, StepContext&) -> Step<void> { return more_when(never_set.future()); });
  scheduler.wait_idle();
  std::thread finisher{[&] { scheduler.shutdown(Shutdown::finish); }};
  CHECK(eventually([&] { return !log.post(&Log::is_open); }));
  scheduler.wait_idle();
  CHECK(task.resume().state() == FutureState::running);
  const int how = GENERATE(0, 1, 2, 3);
  if (how == 0) scheduler.shutdown();
  if (how == 1) scheduler.shutdown(Shutdown::cancel);
  if (how == 2) log.shutdown();
  if (how == 3) task.suspend();
  finisher.join();
  CHECK(is_cancelled(task.future()));
}

TEST_CASE("the destructor lets a finish that a call has begun go on") {
  Task<int> task;
  {
    Scheduler scheduler;
    const auto log = make_active<Log>(scheduler);
    task = log.start(with(retry(2, 1ms)), three_naps);
    log.call([&](Log&) { scheduler.shutdown(Shutdown::finish); }).get();
  }
  CHECK(task.future().get() == 4);
}

TEST_CASE_METHOD(AnyScheduler,
                 "finish keeps a pipeline's back-pressure, and loses none of its data") {
  int received = 0;
  int most_ahead = 0;
  const auto sink = make_active<int>(scheduler, ObjectOptions{}.capacity(2));
  const auto source = make_active<int>(scheduler).start([&](int& sent, StepContext&) -> Step<void> {
    if (sent == 200) return done();
    return more_when(sink.post_when_room([&, number = ++sent](int&) {
      received += number == received + 1 ? 1 : 0;
      most_ahead = std::max(most_ahead, static_cast<int>(scheduler.stats().queued));
    }));
  });
  scheduler.shutdown(Shutdown::finish);
  CHECK(received == 200);
  CHECK(most_ahead <= 3);
}

TEST_CASE_METHOD(Finishing, "finish notices a chain that comes to wait for a closed guard") {
  Scheduler elsewhere;
  const auto held = log.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto chain = elsewhere.timer(20ms).then([held] { return Future<void>{held}; });
  const auto task = await(chain);
  finish();
  CHECK(task.future().get() == FutureState::cancelled);
}

TEST_CASE("finish runs a delayed call that a task waits for only after it has come due") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto delayed = log.call(with(after(1s)), &Log::add, 1);
  const auto task = log.start(with(after(2s)), [&](Log&, StepContext&) -> Step<void> {
    if (!delayed.ready()) return more_when(delayed);
    return done();
  });
  GENERATE(true, false) ? scheduler.shutdown(Shutdown::finish)
                        : log.shutdown(Shutdown::finish).get();
  CHECK(delayed.state() == FutureState::succeeded);
}

TEST_CASE("finish runs a delayed call as soon as it is awaited, however late that is") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto start = scheduler.now();
  const auto delayed = log.call(with(after(1s)), [&](Log&) { return scheduler.now() - start; });
  const auto task = log.start(with(after(4200s)), [&](Log&, StepContext&) -> Step<void> {
    if (!delayed.ready()) return more_when(delayed);
    return done();
  });
  GENERATE(true, false) ? scheduler.shutdown(Shutdown::finish)
                        : log.shutdown(Shutdown::finish).get();
  CHECK(delayed.get() == 4200s);
}

TEST_CASE_METHOD(AnyScheduler, "two objects whose shutdowns wait for each other both end") {
  const auto held = with(when(&Log::is_open));
  const std::vector logs{make_active<Log>(scheduler, ObjectOptions{}.capacity(1)),
                         make_active<Log>(scheduler, ObjectOptions{}.capacity(1))};
  const bool waits_for_room = GENERATE(false, true);
  std::vector<Task<void>> tasks;
  for (std::size_t i = 0; i < 2; ++i) {
    const auto& other = logs[1 - i];
    if (waits_for_room) other.post(held, &Log::add, 0);
    tasks.push_back(
        logs[i].start([&, has_waited = false](Log&, StepContext&) mutable -> Step<void> {
          if (std::exchange(has_waited, true)) return done();
          return more_when(waits_for_room ? other.post_when_room(held, &Log::add, 1)
                                          : other.call(held, &Log::add, 1));
        }));
  }
  scheduler.wait_idle();
  const Shutdown second = GENERATE(Shutdown::finish, Shutdown::drain);
  result(when_all(logs[0].shutdown(Shutdown::finish), logs[1].shutdown(second)));
  CHECK(tasks[0].future().state() == FutureState::succeeded);
}

TEST_CASE("so do two schedulers, but not while a task may still open the guard") {
  std::array<Scheduler, 2> schedulers;
  const std::vector logs{make_active<Log>(schedulers[0]), make_active<Log>(schedulers[1])};
  std::vector<Future<void>> calls;
  std::vector<Task<void>> tasks;
  for (std::size_t i = 0; i < 2; ++i) {
    calls.push_back(logs[1 - i].call(with(when(&Log::is_open)), &Log::add, 1));
    tasks.push_back(logs[i].start([call = calls[i]](Log&, StepContext&) -> Step<void> {
      if (!call.ready()) return more_when(call);
      return done();
    }));
  }
  const bool opens = GENERATE(false, true);
  const auto opener = logs[1].start(with(after(20ms)), [&](Log& self, StepContext&) -> Step<void> {
    self.open = opens;
    return done();
  });
  on_threads(2,
             [&](int i) { schedulers.at(static_cast<std::size_t>(i)).shutdown(Shutdown::finish); });
  CHECK(calls[0].state() == (opens ? FutureState::succeeded : FutureState::cancelled));
  for (const auto& task : tasks) CHECK(task.future().state() == FutureState::succeeded);
}
