// Waits inside continuations, while other continuations are queued on the same thread.
#include <algorithm>
#include <mutex>
#include <numeric>

#include "support/support.hpp"

namespace {

// How many continuations were ever running inside each other.
class Nesting {
 public:
  template <class Work>
  auto around(Work work) {
    return [this, work] {
      deepest_ = std::max(deepest_.load(), ++depth_);
      work();
      --depth_;
    };
  }
  int deepest() const { return deepest_; }

 private:
  int depth_ = 0;
  std::atomic<int> deepest_{0};
};

// A simulated wait takes no time, and moves the clock only if nothing else can end it. So these
// tests do not depend on how fast the machine is.
struct NestedWaits {
  Scheduler scheduler{simulated};
  Clock::time_point start = scheduler.now();
  Proxy<Log> log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
  Promise<void> go;
  Nesting nesting;
};

}  // namespace

TEST_CASE("continuations that wait for room all get it") {
  Scheduler scheduler;
  for (int round = 0; round < 100; ++round) {
    const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
    const Promise<void> go;
    for (int i = 0; i < 4; ++i) go.future().then([&, i] { log.post(&Log::add, i); });
    go.set_value();
    REQUIRE(log.call(&Log::all).get().size() == 4);
  }
}

TEST_CASE_METHOD(NestedWaits, "continuations that wait for room send in their order") {
  for (int i = 0; i < 4; ++i) go.future().then([&, i] { log.post(&Log::add, i); });
  go.set_value();
  CHECK(log.call(&Log::all).get() == Ints{0, 1, 2, 3});
}

TEST_CASE_METHOD(NestedWaits, "20000 continuations that each wait for a call do not nest") {
  Ints expected(20'000);
  std::iota(expected.begin(), expected.end(), 0);
  for (const int i : expected) {
    go.future().then(nesting.around([&, i] { log.call(&Log::add, i).get(); }));
  }
  go.set_value();
  CHECK(nesting.deepest() == 1);
  CHECK((log.call(&Log::all).get() == expected));
}

TEST_CASE_METHOD(NestedWaits, "waiters that each set off the next need bounded stack") {
  const std::vector<Promise<void>> steps(20'000);
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    steps[i].future().then(nesting.around([&, i] {
      steps[i + 1].set_value();
      log.call(&Log::add, 1).get();
    }));
  }
  steps.front().set_value();
  CHECK(nesting.deepest() == 32);
  CHECK(log.call(&Log::all).get().size() == steps.size() - 1);
}

TEST_CASE_METHOD(NestedWaits, "a continuation may wait for an earlier one that waits itself") {
  const auto first = go.future().then([&] { log.call(&Log::add, 1).get(); });
  const auto second = go.future().then([&] { return first.wait_for(1h); });
  go.set_value();
  CHECK(second.get());
}

TEST_CASE_METHOD(NestedWaits, "a wait runs the later continuations that its future is chained to") {
  Future<std::tuple<int, std::monostate>> later;
  const auto first = go.future().then([&] { return std::get<0>(later.get()); });
  const auto bystander = go.future().then([&] { return first.ready(); });
  later = when_all(go.future().then([] { return 1; }).then([](int n) { return n + 1; }),
                   go.future().then(log, [](Log&) {}));
  go.set_value();
  CHECK(first.get() == 2);
  CHECK(bystander.get());
  CHECK(scheduler.now() == start);
}

TEST_CASE_METHOD(NestedWaits, "a wait runs no continuation that its future is not chained to") {
  const Promise<void> hidden;
  const Clock::duration limit = GENERATE(as<Clock::duration>{}, 0s, 300ms, 1h);
  const auto first = go.future().then([&] { return hidden.future().wait_for(limit); });
  go.future().then([&] { hidden.set_value(); });
  go.set_value();
  CHECK(!first.get());
  CHECK(hidden.future().ready());
}

TEST_CASE("continuations that hold one mutex around a wait all end, however long the wait is") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  std::mutex mutex;
  const Promise<void> go;
  const int form = GENERATE(0, 1, 2);
  int waiters = 0;
  const auto wait = [&] {
    const std::unique_lock lock{mutex, std::try_to_lock};
    if (!lock) return;
    const auto slow = log.call(with(after(waiters++ == 0 ? 1200ms : 0ms)), &Log::add, 1);
    if (form == 0) slow.get();
    if (form == 1) slow.wait_for(1ms);
    if (form == 2) scheduler.wait_idle();
  };
  go.future().then(wait);
  go.future().then(wait);
  go.set_value();
  CHECK(waiters == 2);
}

TEST_CASE("a wait runs a queued continuation that its future is chained to only later") {
  Scheduler scheduler;
  const Promise<void> go;
  Future<int> later;
  const auto first = go.future().then([&] {
    return make_active<Log>(scheduler).call(with(after(5ms)), [&](Log&) { return later; }).get();
  });
  later = go.future().then([] { return 7; });
  go.set_value();
  CHECK(first.get() == 7);
}

TEST_CASE_METHOD(NestedWaits, "a shutdown inside a continuation runs those that its work needs") {
  go.future().then([&] { scheduler.shutdown(); });
  const auto in_flight = log.call([&](Log&) { return go.future().then([] { return 7; }); });
  const auto bystander = go.future().then([&] { return log.post(&Log::add, 1); });
  scheduler.wait_idle();
  go.set_value();
  CHECK(in_flight.get() == 7);
  CHECK(!bystander.get());
}

TEST_CASE_METHOD(NestedWaits, "a wait runs the continuation that a task or a key's holder needs") {
  Future<void> awaited;
  const auto first = go.future().then([&] { return awaited.wait_for(1h); });
  const auto pool = make_pool<Log>(scheduler, 2);
  if (GENERATE(false, true)) {
    pool.post(with(key(1)), [&](Log&) { return go.future(); });
    awaited = pool.call(with(key(1)), &Log::add, 1);
  } else {
    awaited = log.start([&](Log&, StepContext&) -> Step<void> {
                   if (!go.future().ready()) return more_when(go.future());
                   return done();
                 })
                  .future();
  }
  scheduler.wait_idle();
  go.set_value();
  CHECK(first.get());
}

TEST_CASE_METHOD(NestedWaits, "one of an object's waits for room may wait for another's sequel") {
  const auto held = with(when(&Log::is_open));
  log.post(held, &Log::add, 0);
  bool has_ended = false;
  make_active<int>(scheduler).post([&](int&) {
    const auto first = log.post_when_room(held, &Log::add, 1);
    const auto sequel = log.post_when_room(held, &Log::add, 2).recover([](const auto&) {});
    first.recover([&, sequel](const auto&) { has_ended = sequel.wait_for(1h); });
  });
  scheduler.wait_idle();
  log.shutdown(Shutdown::cancel);
  CHECK(has_ended);
}

TEST_CASE(
    "a wait inside a continuation runs one that any call in flight in its way is chained to") {
  Scheduler scheduler;
  const bool waits_for_room = GENERATE(true, false);
  const auto object =
      make_active<int>(scheduler, ObjectOptions{}.max_in_flight(2).capacity(1, Overflow::block), 0);
  const Promise<void> start;
  const Promise<void> older;
  const Promise<void> newer;
  for (const Future<void>& answer : {older.future(), newer.future()}) {
    object.post([answer](int&) { return answer; });
    scheduler.wait_idle();
  }
  const Future<int> held = object.call([](int& n) { return ++n; });
  // What the first of these sets off is queued behind the second.
  start.future().then([&] { newer.set_value(); });
  const Future<int> last = start.future().then(
      [&] { return waits_for_room ? object.call([](int& n) { return n; }).get() : held.get(); });
  start.set_value();
  CHECK(last.get() == 1);
  older.set_value();
}
