#include <activo/coroutine.hpp>

#include "support/support.hpp"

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

TEST_CASE("coroutines run outside objects and inside, for any number of waits") {
  Scheduler scheduler{2};
  const auto log = make_active<Log>(scheduler);
  CHECK(*sum(log, 10000).get() == 10000);
  CHECK(*make_active<Log>(scheduler).call([&](Log&) { return sum(log, 10000); }).get() == 10000);
  const Promise<void> unset;
  const auto pooled = make_pool<Log>(scheduler, 1).call([&](Log&) -> Future<void> {
    try {
      co_await unset.future();
    } catch (const std::logic_error&) {  // A second try must fare no better.
    }
    co_await unset.future();
  });
  CHECK_THROWS_AS(pooled.get(), std::logic_error);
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
