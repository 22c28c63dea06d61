// Manual and simulated schedulers, statistics and traces.
#include <set>
#include <sstream>

#include <activo/trace.hpp>

#include "support/support.hpp"

TEST_CASE("a manual scheduler runs only when driven, and on that thread") {
  Scheduler ui{manual};
  Scheduler background;
  const auto log = make_active<Log>(ui);
  log.call(&Log::add, 0).cancel();
  const auto first = log.call(&Log::add, 1);
  const auto landed = make_active<Log>(background).call(&Log::all).then(log, [](Log&, const Ints&) {
    return std::this_thread::get_id();
  });
  background.wait_idle();
  CHECK(!first.ready());
  CHECK(ui.run_one());
  CHECK((first.ready() && !landed.ready()));
  CHECK(ui.run_for(1h) == 1);
  CHECK(!ui.run_one());
  CHECK(landed.get() == std::this_thread::get_id());
  CHECK_THROWS_AS(background.run_one(), std::logic_error);
  CHECK_THROWS_AS(ui.advance(1s), std::logic_error);
}

TEST_CASE("a manual scheduler wakes its loop only for news") {
  int wakes = 0;
  Scheduler ui{manual};
  ui.on_wake([&] { ++wakes; });
  const auto log = make_active<Log>(ui);
  CHECK(!ui.next_timer());
  log.post(with(after(2h)), &Log::add, 0);
  log.post(with(after(3h)), &Log::add, 0);
  CHECK(wakes == 1);
  log.post(with(after(1h)), &Log::add, 0);
  CHECK((wakes == 2 && ui.next_timer() <= ui.now() + 1h));
  ui.run_for(1h);
  CHECK(wakes == 2);
  for (int i = 0; i < 3; ++i) log.post(&Log::add, i);
  CHECK(wakes == 3);
  CHECK(ui.run_for(0s) == 1);
  CHECK(wakes == 4);
  CHECK(ui.run_for(1h) == 2);
  ui.suspend();
  log.post(&Log::add, 3);
  CHECK(wakes == 4);
  ui.resume();
  CHECK(wakes == 5);
}

TEST_CASE("a loop that is driven only when woken misses nothing") {
  std::atomic<bool> woken{false};
  std::atomic<bool> finished{false};
  Scheduler ui{manual};
  ui.on_wake([&] { woken = true; });
  const auto log = make_active<Log>(ui);
  std::thread sender{[&] {
    for (int i = 0; i < 2000; ++i) log.post(&Log::add, i), log.call(&Log::add, i).get();
    finished = true;
  }};
  while (!finished)
    woken.exchange(false) ? static_cast<void>(ui.run_one()) : std::this_thread::yield();
  sender.join();
  CHECK(ui.stats().ran == 4000);
}

TEST_CASE("a wait that only the waiting thread could serve gets Deadlock") {
  Scheduler ui{manual};
  Scheduler background;
  const auto log = make_active<Log>(ui);
  const auto other = make_active<Log>(background);
  ui.run_one();
  CHECK_THROWS_AS(log.call(&Log::all).get(), Deadlock);
  CHECK_THROWS_AS(other.call([&](Log&) { log.call(&Log::all).get(); }).get(), Deadlock);
  ui.wait_idle();
  CHECK(other.call(with(after(1ms)), &Log::all).get().empty());
}

TEST_CASE("a manual scheduler drains as it is destroyed, also by its own call") {
  auto ui = std::make_unique<Scheduler>(manual);
  const auto log = make_active<Log>(*ui);
  const bool from_inside = GENERATE(false, true);
  if (from_inside) log.post([&](Log&) { ui.reset(); });
  const auto queued = log.call(&Log::add, 1);
  const auto timer = log.call(with(after(1h)), &Log::add, 1);
  from_inside ? static_cast<void>(ui->run_one()) : ui.reset();
  CHECK(queued.state() == FutureState::succeeded);
  CHECK(timer.state() == FutureState::cancelled);
}

TEST_CASE("a simulated scheduler works beside threads") {
  Scheduler threaded;
  Scheduler scheduler{simulated};
  const auto real = make_active<Log>(threaded);
  const auto fake = make_active<Log>(scheduler);
  const auto slow = [&] { return real.call(with(after(2ms)), &Log::add, 1); };
  const Clock::time_point start = scheduler.now();
  CHECK(slow().then(fake, [](Log&) { return 1; }).get() == 1);
  CHECK(slow().then([&] { return fake.call(&Log::all).get(); }).get().empty());
  CHECK(slow().then(fake, &Log::all).wait_for(60s));
  const auto guarded = fake.call(with(when(&Log::is_open)), &Log::all);
  slow().then([fake] { fake.post(&Log::set_open, true); });
  CHECK(guarded.get().empty());
  CHECK(!real.call(with(after(1h)), &Log::all).wait_for(2ms));
  CHECK(scheduler.now() == start);
}

TEST_CASE("simulated time stands still while another thread passes an outcome on") {
  Scheduler scheduler{simulated};
  const auto fake = make_active<Log>(scheduler);
  const Promise<void> promise;
  const Gate gate;
  const auto first = promise.future().then([&] { gate.pass(); });
  const auto last = (GENERATE(false, true) ? first : promise.future()).then(fake, &Log::all);
  std::thread other{[&] { promise.set_value(); }};
  gate.wait_entered();
  const Clock::time_point start = scheduler.now();
  CHECK(!last.wait_for(1ms));
  CHECK(scheduler.now() == start);
  gate.open();
  CHECK(last.wait_for(1h));
  other.join();
}

TEST_CASE("one thread may drive a scheduler from inside another's call") {
  Scheduler outer{simulated};
  Scheduler inner{simulated};
  Scheduler ui{manual};
  ui.run_one();
  const auto log = make_active<Log>(outer);
  const auto within_both = [&](auto work) {
    return log.call([&, work](Log&) { return make_active<Log>(inner).call(work).get(); }).get();
  };
  CHECK(!within_both([&](Log&) { return log.post(&Log::add, 1), outer.run_one(); }));
  CHECK_THROWS_AS(within_both([&](Log&) { log.call(&Log::add, 2).get(); }), Deadlock);
  CHECK_THROWS_AS(within_both([&](Log&) { make_active<Log>(ui).call(&Log::all).get(); }), Deadlock);
  CHECK(log.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a seed varies the order among objects, the same way each time") {
  const auto order = [](std::uint64_t seed) {
    Ints ran;
    Scheduler scheduler{simulated, seed};
    for (int object = 0; object < 3; ++object) {
      const auto log = make_active<Log>(scheduler);
      for (int i = 0; i < 2; ++i) log.post([&ran, n = object * 10 + i](Log&) { ran.push_back(n); });
    }
    make_active<Log>(scheduler).post(with(Priority::high), [&](Log&) { ran.push_back(-1); });
    scheduler.wait_idle();
    return ran;
  };
  CHECK(order(0) == Ints{-1, 0, 1, 10, 11, 20, 21});
  std::set<Ints> seen;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const Ints ran = order(seed);
    REQUIRE(ran == order(seed));
    REQUIRE(ran.front() == -1);
    REQUIRE(std::find(ran.begin(), ran.end(), 10) < std::find(ran.begin(), ran.end(), 11));
    seen.insert(ran);
  }
  CHECK(seen.size() > 10);
}

TEST_CASE("stats count messages wherever they are") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  log.post(with(when(&Log::is_open)), &Log::add, 1);
  const auto task = log.start([](Log&, StepContext&) -> Step<void> { return more_after(1h); });
  scheduler.wait_idle();
  task.recheck();
  scheduler.wait_idle();
  const Gate gate;
  const auto busy = make_active<Log>(scheduler);
  gate.occupy(busy);
  for (int i = 0; i < 3; ++i) busy.post(&Log::add, i);
  const SchedulerStats stats = scheduler.stats();
  gate.open();
  CHECK((stats.running == 1 && stats.queued == 3 && stats.held == 1 && stats.sleeping == 1));
  CHECK(stats.ran == 1);
  scheduler.shutdown();
  CHECK((scheduler.stats().ran == 5 && scheduler.stats().queued == 0));
}

TEST_CASE("a trace keeps the newest waits and runs") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.name("a \"b\""));
  CHECK_THROWS_AS(Trace(scheduler, 0), std::invalid_argument);
  const Trace trace{scheduler, 3};
  CHECK_THROWS_AS(Trace{scheduler}, std::logic_error);
  log.call(with(Priority{7}), &Log::add, 1).then(log, &Log::all).get();
  log.call(with(after(2ms)), &Log::fail).wait();
  log.call(with(Priority::low), &Log::add, 1).cancel();
  scheduler.wait_idle();
  std::ostringstream out;
  trace.write(out);
  CHECK(contains(out.str(), R"("name":"a \u0022b\u0022")"));
  CHECK(!contains(out.str(), R"("priority":7)"));
  CHECK(contains(out.str(), R"("priority":0,"wait_us":0.000,"outcome":"succeeded")"));
  CHECK(contains(out.str(), R"("priority":0,"wait_us":2000.000,"outcome":"failed")"));
  CHECK(contains(out.str(), R"("priority":-100,"wait_us":0.000,"outcome":"cancelled")"));
}

#ifdef __linux__
TEST_CASE("workers have names") {
  Scheduler scheduler;
  const auto name = make_active<Log>(scheduler).call([](Log&) {
    std::string text(16, '\0');
    pthread_getname_np(pthread_self(), text.data(), text.size());
    return text.substr(0, text.find('\0'));
  });
  CHECK(name.get() == "activo-0");
}
#endif

TEST_CASE("a nested drive runs the other objects, and hears of their work") {
  int wakes = 0;
  Scheduler scheduler{manual};
  scheduler.on_wake([&] { ++wakes; });
  const auto window = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  Ints order;
  const auto note = [&](Log&, int step) { order.push_back(step); };
  // As an event loop would, it drives only when it is woken.
  const auto drive_if_woken = [&] {
    return std::exchange(wakes, 0) > 0 ? scheduler.run_for(1h, nested) : 0;
  };
  const auto dialog = window.call([&](Log&) {
    CHECK(scheduler.run_for(1h) == 0);
    CHECK(drive_if_woken() == 1);
    CHECK(drive_if_woken() == 0);
    std::thread{[&] { other.post(note, 2); }}.join();
    CHECK(drive_if_woken() == 1);
    const auto timer = scheduler.timer(1h);
    CHECK((wakes > 0 && scheduler.next_timer() && timer.cancel()));
    CHECK(this_call::self<Log>() == window);
    order.push_back(3);
  });
  window.post(note, 4);
  other.post(note, 1);
  CHECK(drive_if_woken() == 4);
  dialog.get();
  CHECK(order == Ints{1, 2, 3, 4});
  CHECK_THROWS_AS(Scheduler{}.run_for(1s, nested), std::logic_error);
}

TEST_CASE("a nested drive gives a pool's calls different instances, and keeps its keys") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2);
  Ints order;
  pool.post(with(key(1)), [&](Log& self) {
    self.open = true;
    scheduler.run_for(1h, nested);
    order.push_back(2);
    self.open = false;
  });
  pool.post(with(key(1)), [&](Log&) { order.push_back(3); });
  pool.post(with(key(2)), [&](Log& self) { order.push_back(self.open ? -1 : 1); });
  scheduler.wait_idle();
  CHECK(order == Ints{1, 2, 3});
}

TEST_CASE("a shutdown under a nested drive ends once the outer call has returned") {
  Scheduler scheduler{manual};
  const auto window = make_active<Log>(scheduler);
  window.post([&](Log&) { scheduler.run_for(1h, nested); });
  const auto later = window.call(&Log::add, 1);
  make_active<Log>(scheduler).post([&](Log&) { scheduler.shutdown(); });
  scheduler.run_one();
  CHECK(later.state() == FutureState::succeeded);
  CHECK(!window.post(&Log::add, 2));
}

TEST_CASE("a wait for a manual scheduler lasts until some thread begins to drive it") {
  Scheduler ui{manual};
  const auto call = make_active<Log>(ui).call(&Log::is_open);
  std::thread loop{[&, start = Clock::now()] {
    eventually([&] { return Clock::now() - start > 2500ms; });
    ui.run_one();
  }};
  const std::string thrown = thrown_by([&] { call.get(); });
  loop.join();
  CHECK(thrown == "(nothing thrown)");
}
