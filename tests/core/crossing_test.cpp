// Faults that show only where several features meet. tests/stress/crossing searches for such.
#include <chrono>
#include <stdexcept>

#include "support/support.hpp"

namespace {

struct FailsToBuild {
  FailsToBuild() { throw std::runtime_error{"boom"}; }
};

}  // namespace

TEST_CASE("a task that is resumed on an object that was never built gets the constructor's error") {
  Scheduler scheduler{simulated};
  const auto task = make_active_async<FailsToBuild>(scheduler).start(
      with(suspended), [](FailsToBuild&, StepContext&) -> Step<void> { return done(); });
  scheduler.wait_idle();
  CHECK(text_of(task.future().error()) == "boom");
  CHECK(text_of(task.resume().error()) == "boom");
  scheduler.shutdown();
  CHECK_THROWS_AS(task.resume().get(), Stopped);
}

TEST_CASE("a nested drive of a seeded simulation keeps the order of a pool's calls") {
  Scheduler scheduler{simulated, 1};
  const auto pool = make_pool<int>(scheduler, 2);
  Ints order;
  pool.post(with(Priority::high), [&](int&) { scheduler.run_for(std::chrono::hours{1}, nested); });
  pool.post(with(Priority::high), [&](int&) { order.push_back(1); });
  pool.post([&](int&) { order.push_back(2); });
  scheduler.wait_idle();
  CHECK(order == Ints{1, 2});
}

TEST_CASE("a seeded simulation runs all the work of an object that has its own strategy") {
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    CAPTURE(seed);
    Scheduler scheduler{simulated, seed};
    const auto log = make_active<Log>(scheduler, ObjectOptions{}.strategy(PriorityAndLIFO{}));
    const auto sender = make_active<int>(scheduler);
    std::vector<Future<void>> ends;
    for (int i = 0; i < 3; ++i) {
      log.call(&Log::add, -1).cancel();  // It stays queued, but outside the object's own order.
      ends.push_back(log.call(&Log::add, i));
      ends.push_back(sender.call([&log, i](int&) { return log.call(&Log::add, i); }));
    }
    scheduler.wait_idle();
    for (const Future<void>& end : ends) REQUIRE(end.ready());
  }
}

TEST_CASE("a wait for a call that is ready leaves the clocks of other simulations alone") {
  Scheduler before{simulated};
  Scheduler awaited{simulated};
  Scheduler later{simulated};
  const auto timers =
      when_any(before.timer(std::chrono::hours{1}), later.timer(std::chrono::hours{1}));
  make_active<Log>(awaited).call(&Log::add, 1).get();
  CHECK_FALSE(timers.ready());
}

TEST_CASE("a wait moves the clocks of several simulated schedulers in step") {
  Scheduler ticking{simulated};
  Scheduler awaited{simulated};
  const auto ticks = make_active<int>(ticking);
  ticks.every(1s, [](int& count) { ++count; });
  const Future<void> timer = awaited.timer(3500ms);
  CHECK(!timer.wait_for(2s));
  CHECK(ticks.call([](int& count) { return count; }).get() == 2);
  timer.get();
  CHECK(ticks.call([](int& count) { return count; }).get() == 3);
}

TEST_CASE("an object with no proxy keeps a guarded call while its limit holds back another") {
  Scheduler scheduler{simulated};
  const Promise<void> answer;
  auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1));
  log.post([&](Log&) { return answer.future(); });
  const Future<void> guarded = log.call(with(interleave, when(&Log::is_open)), &Log::add, 1);
  log.post(&Log::set_open, true);
  log = {};
  scheduler.wait_idle();
  CHECK(guarded.state() == FutureState::pending);
  answer.set_value();
  scheduler.wait_idle();
  CHECK(guarded.state() == FutureState::succeeded);
}

TEST_CASE("an interleaving call's wait for room behind one's own limit is a Deadlock") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1).capacity(1));
  const auto check = [&](const auto& options) {
    const Future<void> first = log.call([&](Log&) {
      log.post(options, &Log::add, 1);
      return log.post_when_room(with(options, interleave), &Log::add, 2);
    });
    scheduler.wait_idle();
    REQUIRE(first.ready());
    CHECK_THROWS_AS(first.get(), Deadlock);
  };
  SECTION("with no guard") { check(with()); }
  SECTION("with a guard") { check(with(when(&Log::is_open))); }
}

TEST_CASE("a wait for room is no Deadlock if only another guard's calls are behind the limit") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1).capacity(1));
  const auto check = [&](const auto& options) {
    const Future<void> first = log.call([&](Log&) {
      log.post(with(when(&Log::is_open)), &Log::add, 1);
      log.post(with(options, interleave, after(1s)), &Log::add, 2);
      return log.post_when_room(options, &Log::add, 3);
    });
    CHECK_NOTHROW(first.get());
  };
  SECTION("with no guard") { check(with()); }
  SECTION("with a guard") {
    check(with(interleave, when([](const Log&) { return true; })));
  }
}

TEST_CASE("a wait for room that is partly behind a key and partly behind a limit is a Deadlock") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.max_in_flight(1).capacity(2));
  for (const int first_key : {1, 2}) {
    CAPTURE(first_key);
    const Future<void> first = pool.call(with(key(first_key)), [&](Log&) {
      pool.post(with(key(2)), &Log::add, 1);
      pool.post(with(key(first_key == 1 ? 2 : 3)), &Log::add, 2);
      return pool.post_when_room(&Log::add, 3);
    });
    scheduler.wait_idle();
    REQUIRE(first.ready());
    CHECK_THROWS_AS(first.get(), Deadlock);
  }
}

TEST_CASE("a pool's call that blocks for room gives way once its limit holds the calls back") {
  Scheduler scheduler{2};
  const auto other = make_active<Log>(scheduler);
  const auto options = ObjectOptions{}.max_in_flight(1).capacity(1, Overflow::block);
  const auto pool = make_pool<Log>(scheduler, 2, options);
  // The other worker mostly comes upon the first post only after the second has blocked.
  for (int round = 0; round < 200; ++round) {
    const Gate gate;
    gate.occupy(other);
    const Future<bool> sent = pool.call([&](Log&) {
      pool.post(&Log::add, 1);
      gate.open();
      return pool.post(&Log::add, 2);
    });
    CHECK(sent.get());
    scheduler.wait_idle();
  }
}

TEST_CASE("a finish leaves a wait with within behind one's own limit to time out") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1));
  const Future<void> first =
      log.call([&](Log&) { return log.call(&Log::add, 1).within(scheduler, 1s); });
  const Future<void> second = log.call([&](Log&) { return scheduler.timer(1s); });
  SECTION("of the object") { log.shutdown(Shutdown::finish).get(); }
  SECTION("of the scheduler") { scheduler.shutdown(Shutdown::finish); }
  CHECK_THROWS_AS(first.get(), Timeout);
  CHECK_NOTHROW(second.get());
}

TEST_CASE("an interleaving call behind a key waits for the limit that the key's first waits for") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, GENERATE(1U, 2U), ObjectOptions{}.max_in_flight(1));
  const auto send_both = [&](Log&) {
    pool.post(with(key(1)), &Log::add, 1);
    return pool.call(with(key(1), interleave), &Log::add, 2);
  };
  SECTION("so a wait of the limit's holder is a Deadlock") {
    const Future<void> first = pool.call(send_both);
    scheduler.wait_idle();
    REQUIRE(first.ready());
    CHECK_THROWS_AS(first.get(), Deadlock);
  }
  SECTION("so a drain gives up the promise that the limit's holder waits for") {
    const Promise<void> never_set;
    const Future<void> first = pool.call([&](Log&) { return never_set.future(); });
    const Future<void> second = pool.call(with(interleave), send_both);
    const Future<void> gone = pool.shutdown();
    scheduler.wait_idle();
    CHECK(first.state() == FutureState::cancelled);
    CHECK(second.state() == FutureState::succeeded);
    CHECK(gone.ready());
  }
}

TEST_CASE("a wait for room is a Deadlock once earlier waiters have filled it behind one's key") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.capacity(1));
  const Future<void> first = pool.call(with(key(1)), [&](Log&) {
    pool.post(&Log::add, 1);
    pool.post_when_room(with(key(1)), &Log::add, 2);
    return pool.post_when_room(&Log::add, 3);
  });
  scheduler.wait_idle();
  REQUIRE(first.ready());
  CHECK_THROWS_AS(first.get(), Deadlock);
}

TEST_CASE("a wait for room is a Deadlock once only calls behind one's own key fill the capacity") {
  Scheduler scheduler{manual};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.capacity(1, Overflow::block));
  const Promise<void> go;
  const Promise<void> answer;
  const Future<void> first = pool.call(with(key(1)), [&](Log&) {
    return go.future().then([&] { return pool.post_when_room(&Log::add, 3); });
  });
  scheduler.wait_idle();
  pool.post(with(key(2)), [&](Log&) { return answer.future(); });
  scheduler.wait_idle();
  pool.post(with(key(1)), &Log::add, 1);
  pool.post(with(key(2)), &Log::add, 2);  // The driver cannot wait, so this goes past the limit.
  go.set_value();
  answer.set_value();
  scheduler.wait_idle();
  REQUIRE(first.ready());
  CHECK_THROWS_AS(first.get(), Deadlock);
}

TEST_CASE("a finish gives up the delayed calls that fill the room which its work waits for") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  Future<void> delayed;
  const Future<void> first = log.call([&](Log&) {
    delayed = log.call(with(after(1s)), &Log::add, 1);
    return log.post_when_room(&Log::add, 2);
  });
  const Future<void> gone = log.shutdown(Shutdown::finish);
  REQUIRE(gone.wait_for(2s));
  CHECK(first.state() == FutureState::succeeded);
  CHECK(delayed.state() == FutureState::cancelled);
}
