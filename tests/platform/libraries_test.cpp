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

TEST_CASE("a wait drives the simulations of two shared libraries") {
  const auto first = make_first_simulation();
  const auto second = make_second_simulation();
  CHECK(when_all(first->timer(1h), second->timer(1h)).wait_for(2h));
}

// libc++ catches an exception only by the very type_info that it was thrown with.
TEST_CASE("two shared libraries have the same types for a store's errors") {
  CHECK(first_error_types() == second_error_types());
}
