#include <optional>

#include "support/support.hpp"

TEST_CASE("suspend lets the running call finish and starts no more") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  scheduler.suspend();
  const auto running = log.call([gate](Log&) { gate.pass(); });
  const auto queued = log.call(&Log::add, 1);
  scheduler.resume();
  gate.wait_entered();
  scheduler.suspend();
  gate.open();
  scheduler.wait_idle();
  CHECK(running.state() == FutureState::succeeded);
  CHECK(queued.state() == FutureState::pending);
  scheduler.resume();
  CHECK_NOTHROW(queued.get());
}

TEST_CASE("a free worker takes what a long call has sent, or what others send meanwhile") {
  Scheduler scheduler{GENERATE(2U, 8U)};
  const auto slow = make_active<Log>(scheduler);
  const auto quick = make_active<Log>(scheduler);
  for (int round = 0; round < 200; ++round) {
    std::atomic<int> served{0};
    for (int i = 0; i < round; ++i) slow.post(&Log::set_open, true);
    const auto outlasted = slow.call([&](Log&) {
      quick.post([&](Log&) { ++served; });
      return eventually([&] { return served == 2; });
    });
    quick.post([&](Log&) { ++served; });
    REQUIRE(outlasted.get());
  }
}

TEST_CASE("a timer fires while the worker that armed it is busy") {
  Scheduler scheduler{3};
  const auto first = make_active<Log>(scheduler);
  const auto second = make_active<Log>(scheduler);
  const Gate gate;
  first.post(with(after(2ms)), [gate](Log&) { gate.pass(); });
  CHECK_NOTHROW(second.call(with(after(10ms)), &Log::add, 1).get());
  gate.open();
}

TEST_CASE("no wake-up is lost as workers fall asleep") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 3000; ++i) {
    const auto resume_at = Clock::now() + std::chrono::nanoseconds{i * 37};
    while (Clock::now() < resume_at) {
    }
    REQUIRE(log.call(&Log::set_open, true).wait_for(60s));
  }
}

TEST_CASE("a drain runs what is queued and what that sends, and cancels the rest") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  const auto opened = log.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto closed = log.call(with(when([](const Log&) { return false; })), &Log::add, 2);
  const auto timer = log.call(with(after(1h)), &Log::add, 3);
  const auto follow_up = log.call([&](Log&) { return log.call(&Log::set_open, true); });
  const auto later_timer = log.call([&](Log&) { return log.call(with(after(1h)), &Log::add, 4); });
  scheduler.shutdown();
  CHECK(opened.state() == FutureState::succeeded);
  CHECK(follow_up.state() == FutureState::succeeded);
  CHECK(closed.state() == FutureState::cancelled);
  CHECK(timer.state() == FutureState::cancelled);
  CHECK(later_timer.state() == FutureState::cancelled);
  CHECK(!log.post(&Log::add, 5));
  CHECK_THROWS_AS(log.call(&Log::all).get(), Stopped);
  scheduler.wait_idle();
}

TEST_CASE("a cancelling shutdown ends each future, and tells the running call") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  const Promise<void> started;
  const auto running = log.call([&](Log&) {
    started.set_value();
    eventually(this_call::cancellation_requested);
    return log.call(&Log::add, 0);
  });
  started.future().wait();
  const std::vector<Future<void>> waiting{log.call(&Log::add, 1),
                                          log.call(with(when(&Log::is_open)), &Log::add, 2),
                                          log.call(with(after(1h)), &Log::add, 3)};
  log.post(&Log::fail);
  scheduler.shutdown(Shutdown::cancel);
  CHECK_THROWS_AS(running.get(), Stopped);
  for (const auto& future : waiting) CHECK(future.state() == FutureState::cancelled);
  CHECK(errors.texts().empty());
}

TEST_CASE("a cancelling shutdown cuts an endless drain short") {
  struct Echo {
    void again() const {
      ++*count;
      if (const auto proxy = self.lock()) proxy->post(&Echo::again);
    }
    std::atomic<int>* count;
    WeakProxy<Echo> self{};
  };
  std::atomic<int> count{0};
  Scheduler scheduler;
  const auto echo = make_active<Echo>(scheduler, &count);
  echo.post([weak = echo.weak()](Echo& e) { e.self = weak; });
  echo.post(&Echo::again);
  std::thread draining{[&] { scheduler.shutdown(); }};
  CHECK(eventually([&] { return !echo.post([](Echo&) {}); }));
  CHECK(eventually([&, seen = count.load()] { return count > seen + 100; }));
  scheduler.shutdown(Shutdown::cancel);
  draining.join();
}

TEST_CASE("a drain frees a worker that waits for a guard that stays closed") {
  Scheduler scheduler{2};
  const auto waiter = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const auto outcome =
      waiter.call([&](Log&) { other.call(with(when(&Log::is_open)), &Log::add, 1).get(); });
  scheduler.shutdown();
  CHECK(outcome.state() == FutureState::cancelled);
}

TEST_CASE("a scheduler whose work is all cancelled can be destroyed") {
  std::optional<Scheduler> scheduler{std::in_place, 2};
  Life life;
  auto log = make_active<Log>(*scheduler, life.token());
  scheduler->suspend();
  for (int i = 0; i < 100; ++i) {
    REQUIRE(log.call(&Log::add, i).cancel());
    REQUIRE(log.call(with(after(1h), when(&Log::is_open)), &Log::add, i).cancel());
  }
  scheduler.reset();
  CHECK(!life.over());
  log = {};
  CHECK(life.over());
}

TEST_CASE("a call in flight that ends after the shutdown leaves no work in the scheduler") {
  Scheduler scheduler;
  Life life;
  Promise<void> promise;
  auto log = make_active<Log>(scheduler, life.token());
  detail::Object& object = detail::Access::inside(log).object();
  const Future<void> call = log.call([&](Log&) {
    // As a coroutine does that waits for another library. The object then outlives the shutdown.
    object.need_extras();
    object.port().begin_errand(object);
    return promise.future().shielded();
  });
  log = {};
  scheduler.wait_idle();
  scheduler.shutdown(Shutdown::cancel);
  promise.set_value();
  CHECK(call.ready());
  CHECK(!life.over());
  object.port().end_errand(object);
  CHECK(life.over());
  scheduler.wait_idle();  // No worker is left, so this would wait for any such work for ever.
}

TEST_CASE("a send that races with destruction is given an outcome or refused") {
  for (int round = 0; round < 200; ++round) {
    std::optional<Scheduler> scheduler{std::in_place, 1 + round % 3};
    const auto log = make_active<Log>(*scheduler);
    std::atomic<int> ran{0};
    std::atomic<int> accepted{0};
    std::vector<Future<void>> futures;
    std::thread sender{[&] {
      // The limit keeps a busy machine's memory safe.
      while (accepted < 100'000 && log.post([&](Log&) { ++ran; })) {
        ++accepted;
        futures.push_back(log.call(&Log::set_open, true));
      }
    }};
    while (accepted < round % 20) std::this_thread::yield();
    scheduler.reset();
    sender.join();
    REQUIRE(ran == accepted);
    REQUIRE(std::all_of(futures.begin(), futures.end(), [](const Future<void>& f) {
      return f.state() == FutureState::succeeded || text_of(f.error()) == Stopped{}.what();
    }));
  }
}

TEST_CASE("a thread that takes the scheduler's lock again and again starves no other") {
  detail::BriefMutex mutex;
  std::atomic<int> hogged{0};
  std::atomic<bool> done{false};
  int entered = 0;
  std::thread hog{[&] {
    while (!done) {
      const std::lock_guard lock{mutex};
      ++hogged, ++entered;
      std::this_thread::sleep_for(1ms);  // This stands for sorting a flood of messages.
    }
  }};
  for (int i = 0; i < 100; ++i) {
    for (const int before = hogged; hogged == before;) std::this_thread::yield();
    const std::lock_guard lock{mutex};
    ++entered;
  }
  done = true;
  hog.join();
  CHECK(entered == hogged + 100);
}

TEST_CASE("no worker sleeps through its stop signal") {
  std::atomic<int> ran{0};
  for (std::size_t i = 0; i < 10000; ++i) {
    Scheduler scheduler{1 + i % 2};
    if (i % 4 > 1) make_active<Log>(scheduler).post([&](Log&) { ++ran; });
  }
  CHECK(ran == 5000);
}

TEST_CASE("a scheduler can be destroyed by its own worker") {
  auto scheduler = std::make_unique<Scheduler>(GENERATE(1U, 2U));
  const auto log = make_active<Log>(*scheduler);
  const Gate gate;
  gate.occupy(log);
  log.post([owner = std::move(scheduler)](Log&) mutable { owner.reset(); });
  const auto after_that = log.call([](Log&) { return 1; });
  gate.open();
  CHECK(after_that.get() == 1);
  CHECK(!log.post(&Log::add, 1));
}

TEST_CASE("the error handler hears once of each failure that nobody can see") {
  Scheduler scheduler;
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  log.post(&Log::fail);
  log.call(&Log::fail);
  log.call(&Log::fail).then([] {}).then([] {});
  log.call([&](Log&) { return log.call(&Log::fail); });
  log.post([](Log&) { throw Cancelled{}; });
  log.call(&Log::fail).recover([](const std::exception_ptr&) {});
  const auto held = log.call(&Log::fail);
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(errors.texts() == std::vector<std::string>(4, "boom"));
}

TEST_CASE("an error handler may throw, and may hold a proxy") {
  Life life;
  {
    Scheduler scheduler;
    const auto log = make_active<Log>(scheduler, life.token());
    scheduler.on_error([log](const std::exception_ptr&) {
      log.post(&Log::add, 1);
      throw Error{"thrown on purpose by a test's error handler"};
    });
    log.post(&Log::fail);
    scheduler.wait_idle();
    CHECK(log.call(&Log::all).get() == Ints{1});
  }
  CHECK(life.over());
}

TEST_CASE("a drain leaves a guard to a call whose wait has just ended") {
  for (int round = 0; round < 20; ++round) {
    Scheduler scheduler{2};
    const auto slow = make_active<Log>(scheduler);
    const auto log = make_active<Log>(scheduler);
    const auto held = log.call(with(when(&Log::is_open)), &Log::add, 1);
    make_active<Log>(scheduler).post([&](Log&) {
      // Long enough for the waiter to fall asleep.
      slow.call([](Log&) { std::this_thread::sleep_for(2ms); }).get();
      log.post(&Log::set_open, true);
    });
    scheduler.shutdown();
    REQUIRE(held.state() == FutureState::succeeded);
  }
}

TEST_CASE("a drain frees a worker whose wait leads back to it only later") {
  Scheduler elsewhere;
  Scheduler scheduler{2};
  const auto held = make_active<Log>(scheduler);
  auto closed = held.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto detour =
      make_active<Log>(elsewhere).call(with(after(5ms)), [&](Log&) { return closed; });
  const auto outcome = make_active<Log>(scheduler).call([&](Log&) { detour.get(); });
  scheduler.shutdown();
  CHECK(outcome.state() == FutureState::cancelled);
}

TEST_CASE("a shutdown inside a continuation runs the deferred ones first") {
  Scheduler scheduler;
  const Promise<void> first;
  const Promise<void> second;
  const auto deferred = second.future().then([] {});
  const auto outcome = make_active<Log>(scheduler).call([&](Log&) { deferred.get(); });
  first.future().then([&] {
    second.set_value();
    scheduler.shutdown();
  });
  first.set_value();
  CHECK(outcome.state() == FutureState::succeeded);
}

TEST_CASE("an error handler may own its scheduler") {
  Life life;
  auto owner = std::make_shared<std::pair<Life::Token, Scheduler>>();
  owner->first = life.token();
  Scheduler& scheduler = owner->second;
  const auto log = make_active<Log>(scheduler);
  scheduler.on_error([kept = std::move(owner)](const std::exception_ptr&) {});
  log.post([&](Log&) { scheduler.shutdown(); });
  CHECK(eventually([&] { return life.over(); }));
}

TEST_CASE("a ranked call survives as many changes of strategy as the scheduler can count") {
  struct Equal {
    static int rank(const MessageInfo& /*info*/) { return 0; }
  };
  Scheduler scheduler{simulated, Equal{}};
  const auto delayed = make_active<Log>(scheduler).call(with(after(1h)), &Log::add, 1);
  for (int i = 0; i < 0xffff; ++i) scheduler.set_strategy(PriorityAndFIFO{});
  CHECK_NOTHROW(delayed.get());
}

// This test can fail only where time_t has 32 bits.
TEST_CASE("a thread that waits for a time a century away sleeps") {
  detail::Mutex mutex;
  detail::Condition changed;
  bool is_done = false;
  int looks = 0;
  std::unique_lock lock{mutex};
  std::thread waker{[&] {
    std::this_thread::sleep_for(20ms);  // Time for a wait that spins to show it.
    const std::lock_guard in_turn{mutex};
    is_done = true;
    changed.notify_one();
  }};
  changed.wait_until(lock, Clock::now() + 24h * 365 * 100, [&] { return ++looks, is_done; });
  lock.unlock();
  waker.join();
  CHECK(looks < 10);
}
