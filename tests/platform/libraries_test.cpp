#include "libraries.hpp"

#include "support/support.hpp"

TEST_CASE("two shared libraries behave as one") {
  const Proxy<Shared> object = make_shared_object();
  CHECK_THROWS_AS(wait_on_own_object(object).get(), Deadlock);
  CHECK(ask_for_self(object).get() == object);
  const Future<bool> running = wait_for_cancel(object);
  REQUIRE(eventually([&] { return running.state() == FutureState::running; }));
  running.cancel();
  CHECK(running.get());
}
