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

}  // namespace coroutine_crossing
