// Every failure is seen exactly once: by whoever reads a future that carries it, or else by the
// error handler.
#include "support/any_scheduler.hpp"

namespace {

using Texts = std::vector<std::string>;

struct Unseen : AnyScheduler {
  Texts heard() {
    scheduler.wait_idle();
    return errors.texts();
  }

  const Errors errors{scheduler};
  const Proxy<Log> log = make_active<Log>(scheduler);
};

}  // namespace

TEST_CASE("the failure of each discarded call is reported, whichever thread is quicker") {
  Scheduler scheduler;
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 2000; ++i) {
    const auto discarded = log.call(&Log::fail);
    if (i % 2 == 0) discarded.wait();
  }
  scheduler.wait_idle();
  CHECK(errors.texts() == Texts(2000, "boom"));
}

TEST_CASE_METHOD(Unseen, "a failure counts as seen once a future that carries it has been read") {
  const int form = GENERATE(range(0, 7));
  {
    const auto first = log.call(&Log::fail);
    const auto last = ended(first.then([] {}).then(log, &Log::is_open).finally([] {}));
    if (form == 0) thrown_by([&] { first.get(); });
    if (form == 1) thrown_by([&] { last.take(); });
    if (form == 2) last.error();
    if (form == 3) first.state();
    if (form == 4) last.recover([](const std::exception_ptr&) { return false; });
    if (form == 5) first.recover(log, [](Log&, const std::exception_ptr&) {});
    if (form == 6) CHECK((last.ready() && last.wait_for(0s) && !last.cancel()));
    CHECK(heard().empty());
  }
  CHECK(heard() == (form == 6 ? Texts{"boom"} : Texts{}));
}

TEST_CASE_METHOD(Unseen, "a discarded finally does not report a failure that was caught") {
  {
    const auto failing = log.call(with(after(1ms)), &Log::fail);
    failing.finally([] {});
    CHECK(thrown_by([&] { result(failing); }) == "boom");
  }
  CHECK(heard().empty());
}

TEST_CASE_METHOD(Unseen, "a failure that many futures carry is reported once") {
  {
    const auto failing = log.call(&Log::fail);
    for (int i = 0; i < 5; ++i) failing.then([] {});
    ended(when_all(failing, failing.within(scheduler, 1h)));
  }
  CHECK(heard() == Texts{"boom"});
}

TEST_CASE_METHOD(Unseen, "when_all and when_any hide no failure of an input") {
  const auto fail_as = [&](const char* text) {
    return log.call([text](Log&) { throw Error{text}; });
  };
  CHECK(text_of(ended(when_all(std::vector{fail_as("first"), fail_as("second")})).error()) ==
        "first");
  CHECK(heard() == Texts{"second"});
  result(when_any(fail_as("any")));
  CHECK(heard() == Texts{"second", "any"});
}

TEST_CASE_METHOD(Unseen, "a discarded call that is refused or times out is reported") {
  const auto narrow = make_active<Log>(scheduler, ObjectOptions{}.name("narrow").capacity(1));
  const auto waiting = narrow.call(with(after(1h)), &Log::add, 1);
  narrow.call(&Log::add, 2);
  CHECK(!narrow.post(&Log::add, 3));
  CHECK(heard() == Texts{"activo: the queue of 'narrow' is full (capacity 1)"});
  ended(narrow.post_when_room(with(timeout(0s)), &Log::add, 4));
  ended(waiting.within(scheduler, 0s));
  CHECK(heard().size() == 3);
  ended(narrow.shutdown());
  narrow.call(&Log::add, 5);
  const auto gone = make_active<Log>(scheduler).weak();
  gone.call(&Log::add, 6);
  scheduler.shutdown();
  log.call(&Log::add, 7);
  CHECK(errors.texts().size() == 6);
}

TEST_CASE_METHOD(Unseen, "a failure is reported to its scheduler, on whichever thread it arises") {
  std::vector<std::string> names;
  scheduler.on_error([&](const std::exception_ptr&) { names.push_back(this_call::object_name()); });
  ended(log.call(&Log::fail));
  scheduler.wait_idle();
  ended(log.call(&Log::is_open)).then([](bool) {}).then([] { throw Error{"in a continuation"}; });
  {
    const Promise<void> answer;
    log.call([&](Log&) { return answer.future(); });
    scheduler.wait_idle();
    answer.set_error(boom());
  }
  CHECK(names == Texts{"Log", "", ""});
}

TEST_CASE_METHOD(Unseen, "a broken promise is reported only if a continuation waited for it") {
  log.post([](Log&) { Promise<void>{}.future().then([] {}); });
  CHECK(heard().size() == 1);
  log.post([](Log&) { const Future<void> unfollowed = Promise<void>{}.future(); });
  log.call(with(after(1h)), &Log::add, 1).cancel();
  CHECK(heard().size() == 1);
}

TEST_CASE_METHOD(Unseen, "a tick's failure is reported at once, unless something awaits it") {
  const auto ticking = log.every(1ms, &Log::fail);
  while (!ticking.ready()) ended(scheduler.timer(1ms));
  CHECK(heard() == Texts{"boom"});

  scheduler.suspend();
  const auto followed = log.every(1ms, &Log::fail).recover([](const std::exception_ptr&) {});
  scheduler.resume();
  result(followed);
  CHECK(heard() == Texts{"boom"});
}

TEST_CASE("a tick's failure goes to the thread that waits for it") {
  Scheduler scheduler{simulated};
  const Errors errors{scheduler};
  CHECK(thrown_by([&, log = make_active<Log>(scheduler)] { log.every(1s, &Log::fail).get(); }) ==
        "boom");
  CHECK(errors.texts().empty());
}

TEST_CASE_METHOD(Unseen, "a task's failure is reported once neither it nor its future is left") {
  auto task = log.start([](Log&, StepContext&) -> Step<void> { return fail(boom()); });
  ended(task.future());
  CHECK(heard().empty());
  task = {};
  CHECK(heard() == Texts{"boom"});
}

TEST_CASE("an error handler whose own call is refused is not called for that") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  int calls = 0;
  scheduler.on_error([&](const std::exception_ptr&) { log.call(&Log::add, ++calls); });
  log.shutdown().get();
  log.call(&Log::add, 0);
  CHECK(calls == 1);
  scheduler.on_error({});
}
