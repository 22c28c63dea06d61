// Faults that show only where two features meet. tests/stress/crossing plays every such pair.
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
