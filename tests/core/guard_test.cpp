#include "support/support.hpp"

namespace {

struct Tickets {
  bool has_some() const {
    ++questions;
    return count > 0;
  }
  void give() { ++count; }
  void use() { --count; }
  int count = 0;
  mutable int questions = 0;
};

}  // namespace

TEST_CASE("a held call keeps its place while later ones pass") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  log.post(with(when(&Log::is_open)), &Log::add, 2);
  log.post(&Log::add, 1);
  log.post(&Log::set_open, true);
  log.post(&Log::add, 3);
  scheduler.resume();
  CHECK(log.call(&Log::all).get() == Ints{1, 2, 3});
}

TEST_CASE("recheck asks guards about the outside again") {
  static std::atomic<bool> outside;
  outside = false;
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto shared = log.call(with(when([](const Log&) { return outside.load(); })), &Log::all);
  const auto single =
      log.call(with(when([flag = &outside](const Log&) { return flag->load(); })), &Log::all);
  scheduler.wait_idle();
  outside = true;
  scheduler.wait_idle();
  CHECK((!shared.ready() && !single.ready()));
  log.recheck();
  scheduler.wait_idle();
  CHECK((shared.ready() && single.ready()));
}

TEST_CASE("a guard that throws fails each of its calls") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto touchy = when([](const Log& l) { return l.open ? throw Error{"guard"} : false; });
  const auto first = log.call(with(touchy), &Log::add, 1);
  const auto second = log.call(with(touchy), &Log::add, 2);
  log.post(&Log::set_open, true);
  CHECK(thrown_by([&] { first.get(); }) == "guard");
  CHECK(thrown_by([&] { second.get(); }) == "guard");
}

TEST_CASE("releasing calls one at a time costs the same for each, however many are held") {
  const int held = GENERATE(2000, 20000);
  const auto comparisons = std::make_shared<std::atomic<int>>(0);
  Scheduler scheduler{1, [comparisons](const MessageInfo& a, const MessageInfo& b) {
                        ++*comparisons;
                        return PriorityAndFIFO{}(a, b);
                      }};
  const auto tickets = make_active<Tickets>(scheduler);
  for (int i = 0; i < held; ++i) tickets.post(with(when(&Tickets::has_some)), &Tickets::use);
  scheduler.wait_idle();
  CHECK(tickets.call(&Tickets::questions).get() == 1);
  for (int i = 0; i < held; ++i) tickets.post(&Tickets::give);
  CHECK(tickets.call(&Tickets::count).get() == 0);
  CHECK(tickets.call(&Tickets::questions).get() < 3 * held);
  CHECK(*comparisons < 20 * held);
}

TEST_CASE("a full queue rejects, and says whose it is") {
  Scheduler scheduler;
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.name("db").capacity(2));
  const Gate gate;
  gate.occupy(log);
  CHECK(log.post(&Log::add, 1));
  const auto delayed = log.call(with(after(1h)), &Log::add, 2);
  CHECK(!log.post(&Log::add, 3));
  const auto refused = log.call(&Log::add, 4);
  CHECK_THROWS_AS(refused.get(), QueueFull);
  CHECK(contains(text_of(refused.error()), "'db' is full (capacity 2)"));
  CHECK(delayed.cancel());
  CHECK(log.post(&Log::add, 5));
  gate.open();
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{1, 5});
  CHECK(errors.texts().empty());
}

TEST_CASE("held calls do not lock out the call that releases them") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  const auto held = log.call(with(when(&Log::is_open)), &Log::add, 1);
  CHECK(!log.post(with(when(&Log::is_open)), &Log::add, 2));
  CHECK(log.post(with(when([](const Log& l) { return l.open; })), &Log::add, 3));
  CHECK(log.post(&Log::set_open, true));
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{1, 3});
}

TEST_CASE("steps and continuations do not count against the capacity") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  scheduler.suspend();
  CHECK(log.post(&Log::add, 1));
  const Promise<int> promise;
  promise.set_value(2);
  const auto continued = promise.future().then(log, &Log::add);
  const auto task = log.start([](Log& l, StepContext&) -> Step<Ints> { return done(l.all()); });
  scheduler.resume();
  CHECK(task.future().get() == Ints{1, 2});
}

TEST_CASE("blocking senders never have more than the capacity waiting") {
  struct Meter {
    int ran = 0;
    int most_waiting = 0;
  };
  Scheduler scheduler;
  const auto meter = make_active<Meter>(scheduler, ObjectOptions{}.capacity(8, Overflow::block));
  std::atomic<int> accepted{0};
  on_threads(3, [&](int) {
    for (int i = 0; i < 3000; ++i) {
      const auto measure = [&](Meter& m) {
        m.most_waiting = std::max(m.most_waiting, accepted - ++m.ran);
      };
      if (meter.post(measure)) ++accepted;
    }
  });
  const Meter result = meter.call([](Meter& m) { return m; }).get();
  CHECK(result.ran == 9000);
  CHECK(result.most_waiting <= 8);
}

TEST_CASE(
    "a blocked sender gets Stopped or its Timeout, or passes a limit that it waits for in vain") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
  SECTION("shutdown, even while the object is still busy") {
    const Gate gate;
    gate.occupy(log);
    log.post(&Log::add, 1);
    std::thread stopper{[&] { scheduler.shutdown(); }};
    const auto blocked = log.call(&Log::add, 2);
    gate.open();
    stopper.join();
    CHECK_THROWS_AS(blocked.get(), Stopped);
  }
  SECTION("only the sender could make room") {
    const auto second = log.call([&](Log&) {
      log.post(&Log::add, 1);
      return log.call(&Log::add, 2);
    });
    second.get();
    CHECK(log.call(&Log::all).get() == Ints{1, 2});
  }
  SECTION("its deadline passes") {
    log.post(with(after(1h)), &Log::add, 1);
    CHECK_THROWS_AS(log.call(with(timeout(5ms)), &Log::add, 2).get(), Timeout);
  }
}

TEST_CASE("a drain loses nothing that its own workers send to a full object") {
  Scheduler scheduler{2};
  const auto sink = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
  const Gate gate;
  gate.occupy(sink);
  Ints got;
  std::atomic<int> sent{0};
  const auto source = make_active<Log>(scheduler).call([&](Log&) {
    for (; sent < 4; ++sent) sink.post([&got, item = sent.load()](Log&) { got.push_back(item); });
    gate.open();
  });
  CHECK(eventually([&] { return sent == 1; }));
  scheduler.shutdown();
  CHECK(got == Ints{0, 1, 2, 3});
}
