// finally, and recover on an object.
#include "support/any_scheduler.hpp"

TEST_CASE_METHOD(AnyScheduler, "finally runs once on any outcome, and passes it on") {
  const auto log = make_active<Log>(scheduler);
  const auto pool = make_pool<Log>(scheduler, 2);
  std::atomic<int> runs{0};
  const auto clean_up = [&](auto&...) { return ++runs; };
  const auto cleaned = [&](const Future<std::unique_ptr<int>>& work) {
    return work.finally(clean_up)
        .finally(log, clean_up)
        .finally(log.weak(), clean_up)
        .finally(pool, clean_up);
  };
  const Promise<std::unique_ptr<int>> work;
  const auto outcome = cleaned(work.future());
  CHECK((runs == 0 && outcome.state() == FutureState::pending));
  SECTION("a value") {
    work.set_value(std::make_unique<int>(7));
    CHECK(*result(outcome) == 7);
  }
  SECTION("a failure") {
    work.set_error(boom());
    CHECK(text_of(ended(outcome).error()) == "boom");
  }
  SECTION("a cancel of the work") {
    work.future().cancel();
    CHECK(is_cancelled(ended(outcome)));
  }
  SECTION("a cancel that passes up") {
    CHECK(outcome.cancel());
    CHECK((is_cancelled(work.future()) && is_cancelled(ended(outcome))));
  }
  SECTION("a cancel further down") {
    CHECK(outcome.then([](const auto&) {}).cancel());
    CHECK(is_cancelled(ended(outcome)));
  }
  CHECK(runs == 4);
}

TEST_CASE("finally never runs before the work has ended, nor is it skipped by a cancel") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  const auto outcome = log.call([gate](Log& self) {
                            gate.pass();
                            self.add(this_call::cancellation_requested() ? 1 : -1);
                            return 7;
                          })
                           .finally(log, [](Log& self) { self.add(2); });
  gate.wait_entered();
  CHECK(!outcome.cancel());
  CHECK(!outcome.ready());
  scheduler.suspend();
  gate.open();
  scheduler.wait_idle();
  CHECK(!outcome.cancel());
  scheduler.resume();
  CHECK(outcome.get() == 7);
  CHECK(log.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a clean-up is waited for, and its failure is never lost") {
  Scheduler scheduler{simulated};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  const auto start = scheduler.now();
  CHECK(ready_future(7).finally([&] { return scheduler.timer(1h); }).get() == 7);
  CHECK(scheduler.now() == start + 1h);
  const auto clumsy = [](Log&) { throw Error{"clumsy"}; };
  CHECK(thrown_by([&] { ready_future(7).finally(log, clumsy).get(); }) == "clumsy");
  CHECK(errors.texts().empty());
  CHECK(thrown_by([&] { log.call(&Log::fail).finally(log, clumsy).get(); }) == "boom");
  CHECK(errors.texts() == std::vector<std::string>{"clumsy"});
  log.shutdown().get();
  CHECK(failed_with<Stopped>(ready_future(7).finally(log, clumsy)));
}

TEST_CASE_METHOD(AnyScheduler, "recover on a proxy runs as a call, and only for a failure") {
  const auto log = make_active<Log>(scheduler);
  const auto mend = [](Log& self, const std::exception_ptr& error) {
    self.add(this_call::object_name() == "Log" ? 1 : -1);
    return text_of(error);
  };
  const auto mend_later = [&](Log&, const std::exception_ptr& error) {
    return log.call(mend, error);
  };
  const Promise<std::string> failed;
  failed.set_error(boom());
  CHECK(result(failed.future().recover(log, mend)) == "boom");
  CHECK(result(failed.future().recover(log.weak(), mend_later)) == "boom");
  CHECK(result(failed.future().recover(make_pool<Log>(scheduler, 1), mend)) == "boom");
  CHECK(ready_future<std::string>("fine").recover(log, mend).get() == "fine");
  const Promise<std::string> unwanted;
  CHECK(unwanted.future().recover(log, mend).cancel());
  CHECK(is_cancelled(unwanted.future().recover(log, mend)));
  CHECK(items_of(log) == Ints{1, 1});
}
