#include <limits>

#include "support/support.hpp"

TEST_CASE("a delayed call does not start early, and does not hold up wait_idle") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto log = make_active<Log>(scheduler);
  const auto distant = log.call(with(after(1h)), &Log::add, 0);
  const auto start = Clock::now();
  const auto ran_at = log.call(with(after(20ms)), [](Log&) { return Clock::now(); });
  CHECK(ran_at.get() - start >= 20ms);
  scheduler.wait_idle();
  CHECK(distant.state() == FutureState::pending);
}

TEST_CASE("a call fails at its deadline wherever it waits") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  Future<void> late;
  SECTION("behind a running call") {
    gate.occupy(log);
    late = log.call(with(timeout(5ms)), &Log::add, 1);
  }
  SECTION("behind a guard") {
    late = log.call(with(timeout(5ms), when(&Log::is_open)), &Log::add, 1);
  }
  SECTION("behind its own delay") { late = log.call(with(timeout(5ms), after(1h)), &Log::add, 1); }
  SECTION("on a suspended scheduler") {
    scheduler.suspend();
    late = log.call(with(deadline(Clock::now() + 5ms)), &Log::add, 1);
  }
  SECTION("in the past") { late = log.call(with(deadline(Clock::now() - 1h)), &Log::add, 1); }
  CHECK_THROWS_AS(late.get(), Timeout);
  CHECK(late.state() == FutureState::failed);
  gate.open();
  scheduler.resume();
  log.post(&Log::set_open, true);
  CHECK(log.call(&Log::all).get().empty());
}

TEST_CASE("a post or a dropped call that times out is reported once") {
  Scheduler scheduler{2};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  const Gate first;
  const Gate second;
  first.occupy(log);
  second.occupy(make_active<Log>(scheduler));
  log.post(with(timeout(0ms)), &Log::add, 1);
  log.call(with(timeout(0ms)), &Log::add, 2);
  second.open();
  first.open();
  scheduler.wait_idle();
  CHECK(errors.texts() == std::vector<std::string>(2, std::string{Timeout{}.what()} + " on 'Log'"));
}

TEST_CASE("a deadline does not touch a call that has started") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  CHECK(log.call(with(timeout(1h)), [](Log&) { return 1; }).get() == 1);
}

TEST_CASE("huge and odd durations saturate") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const std::chrono::duration<double> infinite{std::numeric_limits<double>::infinity()};
  const std::vector<Future<void>> waiting{
      log.call(with(after(1'000'000h)), &Log::add, 0),
      log.call(with(after(std::chrono::hours::max())), &Log::add, 0),
      log.call(with(after(Clock::duration::max())), &Log::add, 0),
      log.call(with(after(infinite)), &Log::add, 0)};
  log.post(with(timeout(1'000'000h)), &Log::add, 1);
  log.post(with(timeout(std::chrono::hours::max())), &Log::add, 2);
  log.post(with(deadline(Clock::time_point::max())), &Log::add, 3);
  log.post(with(after(std::chrono::hours::min())), &Log::add, 4);
  const auto all = log.call(with(after(1ms)), &Log::all);
  CHECK(all.wait_for(std::chrono::hours::max()));
  CHECK(all.get() == Ints{1, 2, 3, 4});
  for (const auto& future : waiting) CHECK(!future.wait_for(-1s));
}

TEST_CASE("cancel frees a delayed call's arguments at once, and lets its object go") {
  Scheduler scheduler;
  Life object;
  Life argument;
  const auto future = make_active<Log>(scheduler, object.token())
                          .call(with(after(1h)), [token = argument.token()](Log&) {});
  scheduler.wait_idle();
  CHECK(!object.over());
  CHECK(future.cancel());
  CHECK(argument.over());
  scheduler.wait_idle();
  CHECK(object.over());
}

TEST_CASE("when cancel races with a timer there is one outcome, and cancel tells which") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  std::size_t ran = 0;
  for (int i = 0; i < 2000; ++i) {
    const auto delay = std::chrono::microseconds{i % 100};
    const auto future = log.call(with(after(delay), timeout(delay * (i % 5))), &Log::add, i);
    future.wait_for(delay);
    const bool cancelled = future.cancel();
    future.wait();
    REQUIRE(cancelled == (future.state() == FutureState::cancelled));
    if (future.state() == FutureState::succeeded) ++ran;
  }
  CHECK(log.call(&Log::all).get().size() == ran);
}

TEST_CASE("a post that times out frees its arguments at once") {
  Scheduler scheduler{2};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  gate.occupy(log);
  Life argument;
  log.post(with(timeout(1ms)), [token = argument.token()](Log&) {});
  CHECK(eventually([&] { return argument.over(); }));
  gate.open();
}

TEST_CASE("timers fire in order, at their exact times") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto start = scheduler.now();
  const auto note_time = [&](Log& l) { l.add(static_cast<int>((scheduler.now() - start) / 1min)); };
  for (const auto delay : {30min, 10min, 90min, 0min}) log.post(with(after(delay)), note_time);
  const auto late = log.call(with(when(&Log::is_open), timeout(2h)), &Log::add, -1);
  scheduler.advance(1h);
  CHECK(log.call(&Log::all).get() == Ints{0, 10, 30});
  CHECK(!late.wait_for(59min));
  CHECK(scheduler.now() - start == 119min);
  CHECK_THROWS_AS(late.get(), Timeout);
  CHECK(scheduler.now() - start == 2h);
}

TEST_CASE("advance does not turn back a clock that a finish has moved past its end") {
  Scheduler scheduler{simulated};
  const auto start = scheduler.now();
  const auto finishes = make_active<Log>(scheduler).call([&](Log&) {
    scheduler.shutdown(Shutdown::finish);
    return scheduler.timer(1h);
  });
  scheduler.advance(1s);
  CHECK(finishes.state() == FutureState::succeeded);
  CHECK(scheduler.now() - start == 1h);
}

TEST_CASE("retries back off by doubling, with bounded jitter, the same way each time") {
  const auto waits = [] {
    Scheduler scheduler{simulated};
    std::vector<Clock::duration> gaps;
    const auto step = [&, last = scheduler.now()](Log&, StepContext&) mutable -> Step<void> {
      gaps.push_back(scheduler.now() - std::exchange(last, scheduler.now()));
      throw Error{"boom"};
    };
    make_active<Log>(scheduler).start(with(retry(10, 1s)), step).future().wait();
    return gaps;
  };
  const auto gaps = waits();
  REQUIRE(gaps.size() == 10);
  CHECK(gaps == waits());
  for (std::size_t i = 1; i < gaps.size(); ++i) {
    const Clock::duration least = std::min<Clock::duration>(1s * (1 << (i - 1)), 1min);
    CHECK((gaps[i] >= least && gaps[i] <= least * 3 / 2));
  }
}

TEST_CASE("within does not succeed late, although its timer could not run") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  const auto work = log.call([gate](Log&) { gate.pass(); });
  gate.wait_entered();
  const auto limited = work.within(scheduler, 5ms);
  const auto limit = scheduler.now() + 5ms;
  eventually([&] { return scheduler.now() > limit; });
  gate.open();
  scheduler.wait_idle();
  CHECK_THROWS_AS(limited.get(), Timeout);
}

TEST_CASE("a thread that waits for a within gets its Timeout while every worker is busy") {
  Scheduler scheduler;
  Scheduler elsewhere;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  gate.occupy(log);
  const auto limited = [&] { return log.call(&Log::add, 1).within(scheduler, 5ms); };
  const int form = GENERATE(0, 1, 2);
  const auto awaited = form == 0   ? limited()
                       : form == 1 ? when_all(std::vector{limited().then([] {})})
                                   : elsewhere.timer(5ms).then(limited);
  CHECK(awaited.wait_for(10s));
  gate.open();
  CHECK_THROWS_AS(awaited.get(), Timeout);
  CHECK(log.call(&Log::all).get().empty());
}

TEST_CASE("work that ends in time succeeds, however long its continuations take") {
  Scheduler scheduler{simulated};
  const Promise<int> work;
  work.future().then([&](int) { scheduler.advance(1h); });
  const auto limited = work.future().within(scheduler, 1s);
  work.set_value(7);
  CHECK(limited.get() == 7);
}

TEST_CASE("a timer that nobody can see any more is dropped, and no other") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  bool has_run = false;
  when_any(log.call(&Log::is_open), scheduler.timer(1h)).get();
  scheduler.timer(2h);
  scheduler.timer(3h).then([&] { has_run = true; });
  scheduler.wait_idle();
  CHECK(scheduler.stats().sleeping == 1);
  scheduler.advance(3h);
  CHECK(has_run);
}
