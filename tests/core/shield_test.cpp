// future.shielded() stops a cancel, and promise.on_cancel() hears of one.
#include <functional>
#include <memory>

#include "support/any_scheduler.hpp"

TEST_CASE_METHOD(AnyScheduler, "a shielded future ignores cancel, and passes none up") {
  const auto log = make_active<Log>(scheduler);
  const auto call =
      log.call(with(when(&Log::is_open)), [](Log&) { return std::make_unique<int>(7); });
  const auto shielded = call.shielded();
  CHECK(!shielded.cancel());
  CHECK(shielded.then([](const auto&) {}).cancel());
  CHECK(failed_with<Timeout>(ended(shielded.within(scheduler, 1ms))));
  CHECK(shielded.state() == FutureState::pending);
  CHECK(shielded.set_priority(Priority::high));
  log.post(&Log::set_open, true);
  CHECK(*ended(shielded).get() == 7);
}

TEST_CASE_METHOD(AnyScheduler, "a shielded future ends as its source does") {
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  CHECK(text_of(ended(log.call(&Log::fail).shielded()).error()) == "boom");
  const auto held = log.call(with(when(&Log::is_open)), &Log::all);
  const auto shielded = held.shielded();
  CHECK(held.cancel());
  CHECK(is_cancelled(shielded));
  CHECK(ready_future(3).shielded().get() == 3);
  CHECK_THROWS_AS(Future<int>{}.shielded(), std::logic_error);
  scheduler.wait_idle();
  CHECK(errors.texts().empty());
}

TEST_CASE_METHOD(AnyScheduler, "a call that returns a shielded chain runs it to its end") {
  const auto log = make_active<Log>(scheduler);
  const Promise<void> go;
  const auto call = log.call(
      [&](Log&) { return go.future().then(log, [](Log& own) { own.add(1); }).shielded(); });
  scheduler.wait_idle();
  CHECK(!call.cancel());
  SECTION("whatever a cancel says") {
    go.set_value();
    result(call);
    CHECK(items_of(log) == Ints{1});
  }
  SECTION("but not through a drain that cancels its wait") {
    scheduler.shutdown();
    CHECK(is_cancelled(call));
  }
}

TEST_CASE_METHOD(AnyScheduler, "a drain ends a shielded wait for a promise") {
  const Promise<void> unset;
  const auto call =
      make_active<Log>(scheduler).call([&](Log&) { return unset.future().shielded(); });
  scheduler.shutdown();
  CHECK(is_cancelled(call));
  CHECK(unset.set_value());
}

TEST_CASE_METHOD(AnyScheduler, "on_cancel runs once for a cancel, and keeps none from arriving") {
  const Promise<int> promise;
  std::atomic<int> runs{0};
  promise.on_cancel([&] { runs += promise.set_value(1) ? 100 : 1; });
  promise.on_cancel([&, owned = std::make_unique<int>(10)] { runs += *owned; });
  SECTION("directly") { CHECK(promise.future().cancel()); }
  SECTION("up a chain") {
    CHECK(promise.future().then([](int) {}).cancel());
  }
  SECTION("through a call") {
    const auto call = make_active<Log>(scheduler).call([&](Log&) { return promise.future(); });
    scheduler.wait_idle();
    call.cancel();
  }
  SECTION("from a time limit") {
    CHECK(failed_with<Timeout>(ended(promise.future().within(scheduler, 1ms))));
  }
  CHECK(runs == 11);
  CHECK(!promise.future().cancel());
  promise.on_cancel([&] { ++runs; });
  CHECK(runs == 12);
}

TEST_CASE("on_cancel's callable is destroyed unrun if the future ends in another way") {
  Life life;
  bool has_run = false;
  auto promise = std::make_unique<Promise<int>>();
  promise->on_cancel([&, token = life.token()] { has_run = true; });
  SECTION("with a value") { promise->set_value(1); }
  SECTION("with an error") {
    promise->set_error(boom());
    CHECK(promise->future().error());
  }
  SECTION("with its promise") { promise.reset(); }
  CHECK(life.over());
  CHECK(!has_run);
}

TEST_CASE_METHOD(AnyScheduler, "what on_cancel's callable throws is reported") {
  const Errors errors{scheduler};
  const Promise<void> promise;
  CHECK_THROWS_AS(promise.on_cancel(std::function<void()>{}), std::invalid_argument);
  promise.on_cancel([] { throw Error{"boom"}; });
  CHECK(result(make_active<Log>(scheduler).call([&](Log&) { return promise.future().cancel(); })));
  CHECK(errors.texts() == std::vector<std::string>{"boom"});
}
