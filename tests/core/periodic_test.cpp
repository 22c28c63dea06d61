// Periodic calls, timers, and a limit on the wait for a future.
#include "support/any_scheduler.hpp"

namespace {

struct Ticks {
  // Notes the minute in which it runs.
  auto note() {
    return [this](Log& self) { self.add(static_cast<int>((scheduler.now() - start) / 1min)); };
  }
  Ints minutes() const { return log.call(&Log::all).get(); }

  Scheduler scheduler{simulated};
  const Clock::time_point start = scheduler.now();
  Proxy<Log> log = make_active<Log>(scheduler);
};

}  // namespace

TEST_CASE_METHOD(Ticks,
                 "a periodic call keeps its times, skips missed ticks, and can be cancelled") {
  const auto ticking = log.every(10min, note());
  scheduler.advance(25min);
  scheduler.suspend();
  scheduler.advance(32min);
  scheduler.resume();
  scheduler.advance(15min);
  CHECK(ticking.cancel());
  CHECK(is_cancelled(ticking));
  scheduler.advance(1h);
  CHECK(minutes() == Ints{10, 20, 57, 60, 70});
  CHECK(!scheduler.next_timer());
}

TEST_CASE_METHOD(Ticks, "a periodic call takes a guard and a first time") {
  log.every(10min, with(after(1min), when(&Log::is_open), Priority::high, tag(1)), note());
  log.post(with(after(25min)), &Log::set_open, true);
  log.post(with(after(45min)), &Log::set_open, false);
  scheduler.advance(2h);
  CHECK(minutes() == Ints{25, 31, 41});
  CHECK_THROWS_AS(log.every(0s, note()), std::invalid_argument);
  CHECK_THROWS_AS(log.every(-1s, note()), std::invalid_argument);
}

TEST_CASE_METHOD(Ticks, "a tick that returns a future lasts until that has ended") {
  Future<void> last;
  const auto ticking = log.every(10min, [&](Log& self) {
    note()(self);
    return last = scheduler.timer(15min);
  });
  scheduler.advance(55min);
  CHECK(minutes() == Ints{10, 30, 50});
  ticking.cancel();
  CHECK((is_cancelled(ticking) && is_cancelled(last)));
  const auto failing = log.every(1min, [&](Log&) { return log.call(&Log::fail); });
  CHECK(thrown_by([&] { failing.get(); }) == "boom");
}

TEST_CASE_METHOD(AnyScheduler, "each tick gets the same arguments, until one throws or cancels") {
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  const auto add_up = [](Log& self, Ints numbers, const std::unique_ptr<Counted>& box) {
    self.add(box ? std::exchange(numbers, {}).at(0) : -1);
    if (self.items.size() == 3) self.fail();
  };
  const auto failing = log.every(100us, add_up, Ints{7}, std::make_unique<Counted>());
  CHECK(text_of(ended(failing).error()) == "boom");
  CHECK(Counted::living == 0);
  CHECK(items_of(log) == Ints{7, 7, 7});

  Future<void> ticking;
  std::atomic<int> ticks{0};
  scheduler.suspend();
  const auto pool = make_pool<Log>(scheduler, 2);
  ticking = pool.every(100us, [&](Log&) {
    if (++ticks == 2 && (ticking.cancel() || !this_call::cancellation_requested())) ticks = -9;
  });
  scheduler.resume();
  CHECK(is_cancelled(ended(ticking)));
  scheduler.wait_idle();
  CHECK(ticks == 2);
}

TEST_CASE_METHOD(AnyScheduler, "periodic calls do not keep their object alive, however busy") {
  Life life;
  auto log = make_active<Log>(scheduler, life.token());
  const std::vector ticking{log.every(1h, &Log::is_open), log.every(1ns, &Log::is_open),
                            log.every(1ns, &Log::is_open),
                            log.every(1ns, with(when(&Log::is_open)), &Log::is_open)};
  result(log.call(with(after(1us)), &Log::is_open));
  log = {};
  for (const auto& future : ticking) CHECK(is_cancelled(ended(future)));
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE_METHOD(AnyScheduler, "a timer succeeds after its time, unless it is cancelled") {
  const auto start = scheduler.now();
  result(scheduler.timer(3ms));
  CHECK(scheduler.now() - start >= 3ms);
  result(scheduler.timer(-1s));
  CHECK(scheduler.timer(1h).cancel());
  scheduler.wait_idle();
  CHECK(scheduler.stats().sleeping == 0);

  scheduler.suspend();
  result(scheduler.timer(1ms));
  const auto distant = scheduler.timer(std::chrono::hours::max());
  scheduler.shutdown();
  CHECK(is_cancelled(distant));
  CHECK(failed_with<Stopped>(scheduler.timer(1ms)));
}

TEST_CASE_METHOD(AnyScheduler,
                 "within passes on any outcome that is in time, and drops its timer") {
  const auto log = make_active<Log>(scheduler);
  const auto box = [](Log&) { return std::make_unique<int>(7); };
  CHECK(*result(log.call(with(after(1ms)), box).within(scheduler, 1h)) == 7);
  CHECK(text_of(ended(log.call(&Log::fail).within(scheduler, 1h)).error()) == "boom");
  CHECK(ready_future(1).within(scheduler, 0s).get() == 1);
  const auto held = log.call(with(when(&Log::is_open)), &Log::add, 1);
  CHECK(held.within(scheduler, 1h).cancel());
  CHECK(is_cancelled(held));
  scheduler.wait_idle();
  CHECK(scheduler.stats().sleeping == 0);
}

TEST_CASE_METHOD(AnyScheduler, "within cancels late work, unless something else waits for it") {
  const auto log = make_active<Log>(scheduler);
  const auto alone = log.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto shared = log.call(with(when(&Log::is_open)), &Log::add, 2);
  const auto patient = shared.within(scheduler, 1h);
  CHECK(failed_with<Timeout>(ended(alone.within(scheduler, 1ms))));
  CHECK(is_cancelled(alone));
  CHECK(failed_with<Timeout>(ended(shared.within(scheduler, 1ms))));
  log.post(&Log::set_open, true);
  result(patient);
  CHECK(items_of(log) == Ints{2});
}

TEST_CASE("within tells a running call to stop, and does not wait for it") {
  Scheduler scheduler{2};
  const Gate gate;
  const auto slow = make_active<int>(scheduler).call([gate](int&) {
    gate.pass();
    return this_call::cancellation_requested();
  });
  gate.wait_entered();
  CHECK_THROWS_AS(slow.within(scheduler, 1ms).get(), Timeout);
  gate.open();
  CHECK(slow.get());
}

TEST_CASE_METHOD(AnyScheduler, "a limit lasts through a drain, and ends with the scheduler") {
  const Promise<int> never_set;
  scheduler.suspend();
  const auto drained =
      make_active<int>(scheduler, 7).call([](int n) { return n; }).within(scheduler, 1h);
  const auto endless = never_set.future().within(scheduler, 1h);
  scheduler.shutdown();
  CHECK(drained.get() == 7);
  CHECK(is_cancelled(endless));
  CHECK(failed_with<Stopped>(never_set.future().within(scheduler, 1h)));
  CHECK(!never_set.future().ready());
}

TEST_CASE_METHOD(Ticks, "a guard holds the next tick after one that has returned a future") {
  log.post(&Log::set_open, true);
  log.every(10min, with(when(&Log::is_open)), [&](Log& self) {
    note()(self);
    self.open = false;
    return scheduler.timer(1min);
  });
  log.post(with(after(25min)), &Log::set_open, true);
  scheduler.advance(1h);
  CHECK(minutes() == Ints{10, 25});
}

TEST_CASE_METHOD(Ticks, "only a cancelling shutdown cancels the future that a tick has returned") {
  const Promise<void> slow;
  const auto ticking = log.every(1min, [&](Log&) { return slow.future(); });
  scheduler.advance(1min);
  const bool cancels = GENERATE(false, true);
  log.shutdown(cancels ? Shutdown::cancel : Shutdown::drain).get();
  CHECK(slow.set_value() == !cancels);
  CHECK(is_cancelled(ticking));
}

TEST_CASE_METHOD(Ticks, "a limit that has run out already waits behind nothing") {
  scheduler.suspend();
  const auto late = log.call(&Log::add, 1).within(scheduler, -1s);
  scheduler.advance(0s);
  CHECK(failed_with<Timeout>(late));
}

TEST_CASE_METHOD(Ticks, "a tick may return its future by reference") {
  const Promise<void> promise;
  const Future<void> pending = promise.future();
  log.every(10min, [&](Log& self) -> const Future<void>& { return note()(self), pending; });
  scheduler.advance(35min);
  CHECK(minutes() == Ints{10});
  promise.set_value();
}
