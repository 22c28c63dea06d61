// Faults that show only where coroutines meet several other features. tests/stress/crossing
// searches for such.
#include <coroutine>

#include <activo/coroutine.hpp>

#include "support/support.hpp"

namespace coroutine_crossing {

// Another library's awaitable, which the test resumes.
struct Parked : std::suspend_always {
  void await_suspend(std::coroutine_handle<> coroutine) const { *handle = coroutine; }
  std::coroutine_handle<>* handle;
};

Future<void> park(Log& /*log*/, std::coroutine_handle<>* handle) { co_await Parked{{}, handle}; }

TEST_CASE("a scheduler is idle after a limited object's coroutine has outlasted its shutdown") {
  Scheduler scheduler;
  std::coroutine_handle<> handle;
  const Future<void> call =
      make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1)).call(park, &handle);
  scheduler.shutdown();
  REQUIRE(handle);
  handle.resume();
  CHECK(call.state() == FutureState::cancelled);
  scheduler.wait_idle();
}

TEST_CASE("a cycle through a limit is found while the key's first call waits for an instance") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.max_in_flight(1));
  const Promise<void> go;
  const Promise<void> answer;
  const auto await_own_pool = [&](Log&) -> Future<void> {
    co_await go.future();
    co_await pool.call(with(key(1)), &Log::add, 2);
  };
  const auto await_answer = [&](Log&) -> Future<void> { co_await answer.future(); };
  const Future<void> first = pool.call(with(interleave), await_own_pool);
  pool.post(with(interleave), await_answer);
  const Future<void> second = pool.call(await_own_pool);
  pool.post(with(key(1)), &Log::add, 1);
  scheduler.wait_idle();
  answer.set_value();
  scheduler.wait_idle();
  go.set_value();
  scheduler.wait_idle();
  REQUIRE(second.ready());
  CHECK_THROWS_AS(second.get(), Deadlock);
  CHECK_NOTHROW(first.get());
}

TEST_CASE("a cycle through a pool's instances is found once its limit is no longer full") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.max_in_flight(2));
  const Promise<void> instance_freed;
  const Promise<void> go;
  const Promise<void> limit_freed;
  Future<void> last;
  const auto await_last = [&](Log&) -> Future<void> {
    co_await go.future();
    co_await last;
  };
  const auto keep_instance = [&](Log&) -> Future<void> { co_await instance_freed.future(); };
  pool.post([&](Log&) { return limit_freed.future(); });
  const Future<void> first = pool.call(with(interleave), await_last);
  pool.post(with(interleave), keep_instance);
  const Future<void> second = pool.call(await_last);
  last = pool.call(&Log::add, 1);
  for (const Promise<void>* const next : {&instance_freed, &go, &limit_freed}) {
    scheduler.wait_idle();
    next->set_value();
  }
  scheduler.wait_idle();
  REQUIRE(last.ready());
  CHECK_THROWS_AS(first.get(), Deadlock);
  CHECK_THROWS_AS(second.get(), Deadlock);
}

TEST_CASE("a call that began before its pool's first coroutine gets Deadlock for its instance") {
  Scheduler scheduler{GENERATE(2U, 3U)};
  const auto pool = make_pool<Log>(scheduler, 2);
  const Gate gate;
  const Promise<void> kept;
  Future<void> last;
  const Future<void> first = pool.call([&](Log&) { gate.pass(), last.wait(); });
  gate.wait_entered();
  const auto await_last = [&](Log&) -> Future<void> {
    last = pool.call(&Log::add, 1);
    co_await last;
  };
  pool.post([&](Log& log) { await_last(log), kept.set_value(); });
  kept.future().wait();
  gate.open();
  CHECK_THROWS_AS(first.get(), Deadlock);
  scheduler.wait_idle();
}

}  // namespace coroutine_crossing
