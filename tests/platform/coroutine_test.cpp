#include <activo/coroutine.hpp>

#include "support/any_scheduler.hpp"

namespace {

struct Waiter : Log {
  using Log::Log;

  Future<std::string> greet(const std::string& name, const Future<int>& first,
                            Future<void> second) {
    add(co_await first);
    threads.push_back(std::this_thread::get_id());
    co_await second;
    threads.push_back(std::this_thread::get_id());
    co_return name + std::to_string(items.size());
  }

  std::vector<std::thread::id> threads;
};

struct Coroutines {
  Life life;
  Promise<int> first;
  Promise<void> second;
  Scheduler scheduler;
  Proxy<Waiter> waiter = make_active<Waiter>(scheduler, life.token());
  std::string name = std::string(50, 'n');
  Future<std::string> greeting = waiter.call(&Waiter::greet, name, first.future(), second.future());
};

Future<std::unique_ptr<int>> sum(const Proxy<Log>& log, int count) {
  int total = 0;
  for (int i = 0; i < count; ++i) total += co_await log.call([](Log&) { return 1; });
  co_return std::make_unique<int>(total);
}

}  // namespace

TEST_CASE_METHOD(Coroutines, "a coroutine resumes on its object, and other calls run meanwhile") {
  waiter.call(&Log::add, 0).get();
  first.set_value(1);
  scheduler.wait_idle();
  second.set_value();
  CHECK(greeting.get() == name + "2");
  const auto worker = waiter.call([](Waiter&) { return std::this_thread::get_id(); }).get();
  CHECK(waiter.call(&Waiter::threads).get() == std::vector{worker, worker});
}

TEST_CASE_METHOD(Coroutines, "a waiting coroutine keeps its object alive, and always ends") {
  waiter = {};
  scheduler.wait_idle();
  CHECK(!life.over());
  FutureState expected = FutureState::cancelled;
  SECTION("with a failure") {
    first.set_error(boom());
    expected = FutureState::failed;
  }
  SECTION("by a cancel, which passes into what it awaits") {
    CHECK(!greeting.cancel());
    CHECK(first.future().state() == FutureState::cancelled);
  }
  SECTION("at shutdown") { scheduler.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel)); }
  scheduler.wait_idle();
  CHECK(greeting.state() == expected);
  CHECK(life.over());
}

TEST_CASE("a coroutine sees a cancel that what it awaits did not take") {
  Scheduler scheduler{simulated};
  const Promise<void> shared;
  shared.future().then([] {});
  const auto saw = make_active<Log>(scheduler).call([&](Log&) -> Future<bool> {
    co_await shared.future();
    co_return this_call::cancellation_requested();
  });
  scheduler.wait_idle();
  saw.cancel();
  shared.set_value();
  CHECK(saw.get());
}

TEST_CASE("cancel() returns although two coroutines await each other") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  Future<void> first;
  Future<void> second;
  first = log.call([&](Log&) -> Future<void> { co_await second; });
  second = log.call([&](Log&) -> Future<void> { co_await first; });
  scheduler.wait_idle();
  CHECK(!first.cancel());
  scheduler.shutdown();
  CHECK(first.state() == FutureState::cancelled);
  CHECK(second.state() == FutureState::cancelled);
}

TEST_CASE("coroutines run outside objects and inside, for any number of waits") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  CHECK(*sum(log, 10000).get() == 10000);
  CHECK(*make_active<Log>(scheduler).call([&](Log&) { return sum(log, 10000); }).get() == 10000);
}

TEST_CASE("a posted coroutine keeps its arguments, and its failure is heard") {
  Scheduler scheduler{simulated};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  Life life;
  const Promise<void> go;
  const auto method = [&](Log&, const Life::Token&) -> Future<void> {
    co_await go.future();
    throw Error{life.over() ? "too late" : "alive"};
  };
  CHECK(log.post(method, life.token()));
  scheduler.wait_idle();
  go.set_value();
  scheduler.shutdown();
  CHECK(life.over());
  CHECK(!log.post(method, nullptr));
  CHECK(errors.texts() == std::vector<std::string>{"alive"});
}

TEST_CASE_METHOD(Coroutines, "a call that waits for its own object's coroutine gets Deadlock") {
  CHECK_THROWS_AS(waiter.call([&](Waiter&) { greeting.wait(); }).get(), Deadlock);
}

TEST_CASE("a coroutine that first waits after a cancelling shutdown is told so, and may return") {
  Scheduler scheduler{simulated};
  const Promise<void> unset;
  bool was_told = false;
  const auto call = make_active<Log>(scheduler).call([&](Log&) -> Future<void> {
    scheduler.shutdown(Shutdown::cancel);
    try {
      co_await unset.future();
    } catch (const Cancelled&) {
      was_told = true;
    }
  });
  call.get();
  CHECK(was_told);
}

TEST_CASE_METHOD(AnyScheduler, "finish lets coroutines wait for timers, calls and each other") {
  const bool whole = GENERATE(true, false);
  const auto log = make_active<Log>(scheduler);
  const auto nap = [](Scheduler& on) -> Future<int> {
    co_await on.timer(2ms);
    co_return 1;
  };
  const auto method = log.call([&](Log&) -> Future<int> {
    const Proxy<Log> self = this_call::self<Log>();
    int sum = co_await nap(scheduler);
    co_await self.call(with(after(2ms)), &Log::add, 1);
    try {
      co_await self.call(with(when(&Log::is_open)), &Log::add, 1);
    } catch (const Cancelled&) {
      ++sum;
    }
    co_return sum + co_await nap(scheduler);
  });
  const auto homeless = [&]() -> Future<int> {
    co_await scheduler.timer(30ms);
    co_return co_await nap(scheduler);
  };
  const Future<int> free_one = homeless();
  whole ? scheduler.shutdown(Shutdown::finish) : result(log.shutdown(Shutdown::finish));
  CHECK(result(method) == 3);
  CHECK(result(free_one) == 1);
}

TEST_CASE("a drain stops a coroutine that feeds a full object, and loses nothing") {
  int sent = 0;
  int received = 0;
  Scheduler scheduler;
  const auto sink = make_active<int>(scheduler, ObjectOptions{}.capacity(4));
  const auto source = make_active<int>(scheduler).call([&](int&) -> Future<void> {
    while (++sent < 1'000'000) co_await sink.post_when_room([&](int&) { ++received; });
  });
  scheduler.shutdown();
  CHECK(is_cancelled(source));
  CHECK(received == sent);
}

TEST_CASE_METHOD(AnyScheduler, "an object's drain unwinds its coroutines before its destructor") {
  Life life;
  const auto log = make_active<Log>(scheduler, life.token());
  const Promise<void> never_set;
  const auto method = log.call([&](Log&) -> Future<bool> {
    try {
      co_await never_set.future();
    } catch (const Cancelled&) {
    }
    co_return life.over();
  });
  const auto ticking =
      log.every(1ns, [&, held = Counted{}](Log&) -> Future<void> { co_await never_set.future(); });
  result(log.call(with(after(1ms)), &Log::is_open));
  result(log.shutdown());
  CHECK((!result(method) && life.over()));
  CHECK((is_cancelled(ended(ticking)) && Counted::living == 0));
}

TEST_CASE("a coroutine's next stretch inherits its priority, if the object is asked to") {
  const bool inherits = GENERATE(true, false);
  Scheduler scheduler{simulated};
  ObjectOptions options;
  if (inherits) options.inherit_priority();
  const auto log = make_active<Log>(scheduler, options);
  const Promise<void> go;
  log.post(with(Priority::high), [&](Log& self) -> Future<void> {
    co_await go.future();
    self.add(1);
    co_await log.call(&Log::add, 2);
    self.add(3);
  });
  scheduler.wait_idle();
  log.post(&Log::add, 0);
  go.set_value();
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == (inherits ? Ints{1, 2, 3, 0} : Ints{0, 1, 2, 3}));
}

TEST_CASE("finish knows a coroutine with no object by the timers at the end of its chain") {
  Scheduler scheduler{simulated};
  const auto homeless = [&]() -> Future<int> {
    co_await when_all(scheduler.timer(1s), scheduler.timer(2s));
    co_return co_await scheduler.timer(1s).then([] { return 7; });
  };
  const Future<int> result = homeless();
  scheduler.shutdown(Shutdown::finish);
  CHECK(result.get() == 7);
}

TEST_CASE_METHOD(AnyScheduler, "finish gives up awaited work that a guard holds after its delay") {
  const bool whole = GENERATE(true, false);
  const int sort = GENERATE(0, 1, 2);
  const auto log = make_active<Log>(scheduler);
  const auto options = with(after(20ms), when(&Log::is_open));
  const auto step = [](Log&, StepContext&) -> Step<void> { return done(); };
  const auto relay = [](Log&) {
    return this_call::self<Log>().call(with(when(&Log::is_open)), &Log::add, 1);
  };
  const Task<void> task = sort == 1 ? log.start(options, step) : Task<void>{};
  const Future<void> work = sort == 0   ? log.call(options, &Log::add, 1)
                            : sort == 1 ? task.future()
                                        : log.call(with(after(20ms)), relay);
  const auto homeless = [&]() -> Future<void> { co_await work; };
  const Future<void> waiting = homeless();
  whole ? scheduler.shutdown(Shutdown::finish) : result(log.shutdown(Shutdown::finish));
  CHECK(is_cancelled(ended(waiting)));
}

TEST_CASE("a coroutine does not go on if the constructor that started it has thrown") {
  struct Doomed {
    Doomed(Future<void> go, Future<void>& started) {
      started = work(std::move(go));
      throw Error{"no start"};
    }
    Future<void> work(Future<void> go) {
      co_await go;
      text += "more";
    }
    std::string text = std::string(50, 'x');
  };
  Scheduler scheduler{simulated};
  const Errors errors{scheduler};
  Future<void> started;
  const auto doomed = make_active_async<Doomed>(scheduler, scheduler.timer(1s), std::ref(started));
  scheduler.advance(1s);
  CHECK(text_of(started.error()) == "no start");
}
