// max_in_flight and interleave, with continuations. platform/coroutine_limit_test.cpp has them with
// coroutines.
#include <array>
#include <atomic>
#include <vector>

#include "support/any_scheduler.hpp"

namespace flight_limit {

ObjectOptions limited(std::size_t calls, const char* name = "limited") {
  return ObjectOptions{}.name(name).max_in_flight(calls);
}

struct Limits : AnyScheduler {
  // Notes `item`, waits for `until`, and notes `-item`.
  template <class Options = decltype(with())>
  static Future<void> span(const Proxy<Log>& on, int item, const Future<void>& until,
                           Options options = {}) {
    return on.call(options, [=](Log& own) {
      own.add(item);
      return until.then(this_call::self<Log>(), [item](Log& later) { later.add(-item); });
    });
  }

  Ints seen(const Proxy<Log>& on) {
    scheduler.wait_idle();
    return result(on.call(with(interleave), &Log::all));
  }

  // Leaves one call in flight on `log`, until `go` is set.
  Future<void> occupy() {
    Future<void> call = span(log, 1, go.future());
    scheduler.wait_idle();
    return call;
  }

  const Promise<void> go;
  Proxy<Log> log = make_active<Log>(scheduler, limited(1));
};

TEST_CASE("max_in_flight must be at least 1") {
  CHECK_THROWS_AS(ObjectOptions{}.max_in_flight(0), std::invalid_argument);
}

TEST_CASE_METHOD(Limits, "under max_in_flight(1), no call sees another half-way") {
  occupy();
  span(log, 2, ready_future());
  log.post(&Log::add, 3);
  log.post(with(Priority::high), &Log::add, 4);
  CHECK(seen(log) == Ints{1});
  CHECK(scheduler.stats().queued == 3);
  go.set_value();
  CHECK(seen(log) == Ints{1, -1, 4, 2, -2, 3});
}

TEST_CASE_METHOD(Limits, "max_in_flight(n) lets n calls in, and one more for each that ends") {
  const auto three = make_active<Log>(scheduler, limited(3));
  const std::array<Promise<void>, 5> ends;
  for (std::size_t i = 0; i < ends.size(); ++i)
    span(three, static_cast<int>(i) + 1, ends[i].future());
  CHECK(seen(three) == Ints{1, 2, 3});
  ends[1].set_value();
  CHECK(seen(three) == Ints{1, 2, 3, -2, 4});
  SECTION("if it fails") {
    const Errors quiet{scheduler};
    ends[0].set_error(boom());
  }
  SECTION("if it is cancelled") { ends[0].future().cancel(); }
  CHECK(seen(three) == Ints{1, 2, 3, -2, 4, 5});
  scheduler.shutdown();
}

TEST_CASE_METHOD(Limits, "a limit as high as can be named costs nothing") {
  const auto wide = make_active<Log>(scheduler, limited(~std::size_t{0}));
  for (int i = 1; i <= 100; ++i) span(wide, i, go.future());
  CHECK(seen(wide).size() == 100);
  go.set_value();
}

TEST_CASE_METHOD(Limits, "a call that interleaves neither waits for the limit nor counts") {
  span(log, 2, go.future(), with(interleave));
  scheduler.wait_idle();
  occupy();
  log.post(with(interleave, when(&Log::is_open)), &Log::add, 3);
  log.post(with(interleave), &Log::set_open, true);
  CHECK(seen(log) == Ints{2, 1, 3});
  go.set_value();
}

TEST_CASE_METHOD(Limits, "a continuation from outside waits for the limit") {
  occupy();
  const auto outside = ready_future().then(log, [](Log& own) { own.add(2); });
  CHECK(seen(log) == Ints{1});
  go.set_value();
  CHECK(seen(log) == Ints{1, -1, 2});
}

TEST_CASE_METHOD(Limits, "calls that wait for the limit fill the capacity, and can be withdrawn") {
  log = make_active<Log>(scheduler, limited(1).capacity(3));
  occupy();
  const auto cancelled = log.call(&Log::add, 2);
  const auto replaced = log.call(with(replace(1)), &Log::add, 3);
  const auto raised = log.call(&Log::add, 4);
  scheduler.wait_idle();
  CHECK(failed_with<QueueFull>(log.call(&Log::add, 5)));
  const auto room = log.post_when_room(&Log::add, 6);
  CHECK(!room.ready());
  CHECK(cancelled.cancel());
  CHECK(room.ready());
  log.post(with(replace(1)), &Log::add, 7);
  CHECK(is_cancelled(replaced));
  CHECK(raised.set_priority(Priority::low));
  scheduler.wait_idle();
  go.set_value();
  CHECK(items_of(log) == Ints{1, -1, 6, 7, 4});
}

TEST_CASE_METHOD(Limits, "a call times out while it waits for the limit") {
  occupy();
  const auto late = ended(log.call(with(timeout(5ms)), &Log::add, 2));
  CHECK(contains(text_of(late.error()), "could start on 'limited'"));
  go.set_value();
  CHECK(seen(log) == Ints{1, -1});
}

TEST_CASE_METHOD(Limits, "no guard is asked about an object that is half-way through a call") {
  const auto is_half_way = [](const Log& own) { return own.items.size() == 1; };
  const auto guarded = log.call(with(when(is_half_way)), &Log::add, 9);
  scheduler.wait_idle();
  occupy();
  log.recheck();
  go.set_value();
  CHECK(seen(log) == Ints{1, -1});
  CHECK(guarded.cancel());
}

TEST_CASE_METHOD(Limits, "steps and ticks wait for the limit, but a task's cancel does not") {
  const auto step = [](Log& own, StepContext&) -> Step<void> { return own.add(2), done(); };
  const auto tick = [](Log& own) { own.add(3), throw Cancelled{}; };
  occupy();
  const auto task = log.start(step);
  const auto ticks = log.every(1h, with(after(0s)), tick);
  CHECK(seen(log) == Ints{1});

  SECTION("until they get their turn") {
    go.set_value();
    CHECK(seen(log) == Ints{1, -1, 2, 3});
  }
  SECTION("unless they interleave") {
    result(log.start(with(interleave), step).future());
    ended(log.every(1h, with(after(0s), interleave), tick));
    CHECK(seen(log) == Ints{1, 2, 3});
  }
  SECTION("also after a cancel and a resume") {
    task.cancel();
    CHECK(is_cancelled(ended(task.future())));
    CHECK(ticks.cancel());
    task.resume();
    CHECK(seen(log) == Ints{1});
    go.set_value();
    CHECK(seen(log) == Ints{1, -1, 2});
  }
  go.set_value();
}

TEST_CASE_METHOD(Limits, "a tick that returns a future is in flight") {
  const auto ticks = log.every(1h, with(after(0s)), [this](Log&) { return go.future(); });
  scheduler.wait_idle();
  const auto call = log.call(&Log::add, 1);
  scheduler.wait_idle();
  CHECK(!call.ready());
  go.set_value();
  result(call);
}

TEST_CASE_METHOD(Limits, "a pool's limit and its keys hold together") {
  const auto pool = make_pool<Log>(scheduler, 3, limited(2));
  const std::array<Promise<void>, 4> ends;
  std::array<std::atomic<bool>, 4> started{};
  std::vector<Future<void>> calls;
  for (const std::size_t i : {0U, 1U, 2U, 3U}) {
    calls.push_back(pool.call(with(key(i == 1 ? 0 : i)),
                              [&, i](Log&) { return started[i] = true, ends[i].future(); }));
    scheduler.wait_idle();
  }
  const auto seen = [&] {
    scheduler.wait_idle();
    return Ints(started.begin(), started.end());
  };
  CHECK(seen() == Ints{1, 0, 1, 0});
  ends[2].set_value();
  CHECK(seen() == Ints{1, 0, 1, 1});
  ends[0].set_value();
  CHECK(seen() == Ints{1, 1, 1, 1});
  ends[1].set_value(), ends[3].set_value();
  result(when_all(calls));
}

TEST_CASE_METHOD(Limits, "a shutdown ends the calls that wait for the limit") {
  const bool whole = GENERATE(true, false);
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::cancel);
  const auto first = occupy();
  const auto second = log.call(&Log::all);
  scheduler.wait_idle();
  whole ? scheduler.shutdown(how) : result(log.shutdown(how));
  CHECK(second.state() ==
        (how == Shutdown::drain ? FutureState::succeeded : FutureState::cancelled));
  if (how == Shutdown::drain) CHECK(is_cancelled(first));
  go.future().cancel();
}

TEST_CASE_METHOD(Limits, "an object with no proxy still runs the calls that wait for its limit") {
  log.post([this](Log&) { return go.future(); });
  const auto second = log.call(&Log::is_open);
  log = {};
  scheduler.wait_idle();
  go.set_value();
  CHECK(!result(second));
}

TEST_CASE("a drain waits for a call behind another object's limit if any call in flight goes on") {
  const bool is_stuck_first = GENERATE(true, false);
  const Gate gate;
  const Promise<void> unset;
  Scheduler slow;
  Scheduler other;
  Scheduler scheduler;
  const auto ledger = make_active<Log>(slow);
  const auto two = make_active<Log>(other, limited(2));
  const auto client = make_active<Log>(scheduler);
  gate.occupy(ledger);
  for (const bool is_stuck : {is_stuck_first, !is_stuck_first}) {
    two.post([&, is_stuck](Log&) { return is_stuck ? unset.future() : ledger.call(&Log::add, 1); });
  }
  const auto call = client.call([&](Log&) { return two.call(&Log::add, 2); });
  scheduler.wait_idle();
  other.wait_idle();
  const auto gone = client.shutdown();
  scheduler.wait_idle();
  CHECK(!call.ready());
  gate.open();
  gone.get();
  CHECK(call.state() == FutureState::succeeded);
}

TEST_CASE_METHOD(Limits, "a drain cancels its wait for a call behind a limit that is stuck") {
  occupy();
  const auto client = make_active<Log>(scheduler);
  const auto call = client.call([&](Log&) { return log.call(&Log::add, 2); });
  result(client.shutdown());
  CHECK(is_cancelled(call));
  go.set_value();
}

// Cycles

TEST_CASE_METHOD(Limits, "a call that waits for its own object's limit fails with Deadlock") {
  const auto helper = make_active<Log>(scheduler);
  const Promise<void> later;
  const int way = GENERATE(range(0, 7));
  CAPTURE(way);
  Future<void> earlier;
  const auto call = log.call([&](Log&) -> Future<void> {
    const auto own = [&] { return log.call(&Log::add, 1); };
    if (way == 1) return helper.call([own](Log&) { return own(); });
    if (way == 2) return later.future().then(own);
    if (way == 3) return later.future().then([&] { return earlier; });
    if (way == 4) return when_all(own(), go.future()).then([](const auto&) {});
    if (way == 5) return log.call(with(after(1ms)), &Log::add, 1).shielded();
    if (way == 6)
      return log.start([](Log&, StepContext&) -> Step<void> { return done(); }).future();
    return own();
  });
  scheduler.wait_idle();
  if (way == 3) earlier = log.call(&Log::add, 1);
  scheduler.wait_idle();
  later.set_value();
  go.set_value();
  CHECK(failed_with<Deadlock>(ended(call)));
  CHECK(contains(text_of(call.error()), "'limited' waits for a call on its own object"));
  CHECK(items_of(log).empty());
}

TEST_CASE_METHOD(Limits, "a wait for one's own limit that can end is no Deadlock") {
  const auto own = [&] { return log.call(&Log::add, 1); };
  SECTION("as it has a time limit") {
    CHECK(
        failed_with<Timeout>(ended(log.call([&](Log&) { return own().within(scheduler, 2ms); }))));
  }
  SECTION("as something else would do") {
    const auto call = log.call([&](Log&) { return when_any(own(), go.future()); });
    scheduler.wait_idle();
    go.set_value();
    result(call);
  }
  SECTION("as it interleaves") {
    result(log.call([&](Log&) { return log.call(with(interleave), &Log::add, 1); }));
  }
  SECTION("as another call in flight will end") {
    log = make_active<Log>(scheduler, limited(2));
    occupy();
    const auto call = log.call([&](Log&) { return own(); });
    scheduler.wait_idle();
    CHECK(!call.ready());
    go.set_value();
    result(call);
  }
  scheduler.wait_idle();
}

TEST_CASE_METHOD(Limits, "a cycle through several limits fails exactly one call") {
  const std::size_t objects = GENERATE(1U, 2U, 9U);
  const std::size_t limit = GENERATE(1U, 3U, 16U);
  CAPTURE(objects, limit);
  std::vector<Proxy<Log>> ring;
  for (std::size_t i = 0; i < objects; ++i)
    ring.push_back(make_active<Log>(scheduler, limited(limit, i % 2 == 0 ? "even" : "odd")));
  const std::vector<Promise<void>> starts(objects * limit);
  std::vector<Future<void>> calls;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    calls.push_back(ring[i % objects].call([&, i](Log&) {
      return starts[i].future().then([&, i] { return ring[(i + 1) % objects].call(&Log::add, 1); });
    }));
  }
  scheduler.wait_idle();
  for (const Promise<void>& start : starts) {
    start.set_value();
    if (kind != Kind::three_workers) scheduler.wait_idle();
  }
  std::vector<std::string> errors;
  for (const Future<void>& call : calls) {
    if (ended(call).error()) errors.push_back(text_of(call.error()));
  }
  REQUIRE(errors.size() == 1);
  CHECK(contains(errors[0], "deadlock"));
  CHECK(contains(errors[0], "'even'"));
  CHECK(contains(errors[0], "'odd'") == (objects > 1));
}

TEST_CASE_METHOD(Limits, "a cycle through a limit and a key is found, whichever wait comes last") {
  const bool is_key_last = GENERATE(true, false);
  const auto pool = make_pool<Log>(scheduler, 2);
  const std::array<Promise<void>, 2> starts;
  Future<void> behind_limit;
  const auto on_log = log.call([&](Log&) {
    return starts[0].future().then([&] { return pool.call(with(key(1)), &Log::add, 1); });
  });
  const auto on_pool = pool.call(
      with(key(1)), [&](Log&) { return starts[1].future().then([&] { return behind_limit; }); });
  scheduler.wait_idle();
  behind_limit = log.call(&Log::add, 1);
  for (const bool is_key : {!is_key_last, is_key_last}) {
    scheduler.wait_idle();
    starts[is_key ? 1 : 0].set_value();
  }
  CHECK(failed_with<Deadlock>(ended(on_log)) != failed_with<Deadlock>(ended(on_pool)));
}

TEST_CASE_METHOD(Limits, "a wait for room behind one's own limit is a Deadlock") {
  log = make_active<Log>(scheduler, limited(1).capacity(2));
  const auto call = log.call([&](Log&) {
    log.post(&Log::add, 1);
    log.post(&Log::add, 2);
    return log.post_when_room(&Log::add, 3);
  });
  CHECK(failed_with<Deadlock>(ended(call)));
  CHECK(items_of(log) == Ints{1, 2});
}

TEST_CASE_METHOD(Limits, "a wait for room that an interleaving call can end is no Deadlock") {
  log = make_active<Log>(scheduler, limited(1).capacity(1));
  const auto guarded = with(interleave, when(&Log::is_open));
  const auto call = log.call([&](Log&) {
    log.post(&Log::add, 1);
    log.post(guarded, &Log::add, 2);
    return log.post_when_room(guarded, &Log::add, 3);
  });
  scheduler.wait_idle();
  log.start(with(interleave),
            [](Log& own, StepContext&) -> Step<void> { return own.open = true, done(); });
  result(call);
}

TEST_CASE_METHOD(Limits, "a cycle is found after an earlier backlog has gone") {
  const auto helper = make_active<Log>(scheduler);
  const auto call = log.call([&](Log&) {
    return helper.call([&](Log&) {
      const auto own = [&](const auto&...) { return log.call(&Log::add, 1); };
      return own().recover([&](const auto&) { return go.future(); }).then(own);
    });
  });
  scheduler.wait_idle();
  go.set_value();
  CHECK(failed_with<Deadlock>(ended(call)));
}

TEST_CASE_METHOD(Limits, "a cycle through a when_any whose inputs are all held back is found") {
  const auto other = make_active<Log>(scheduler, limited(1));
  const auto either = [&] { return when_any(log.call(&Log::add, 1), other.call(&Log::add, 1)); };
  const Errors errors{scheduler};
  const auto first = log.call([&](Log&) { return go.future().then(either); });
  const auto second = other.call([&](Log&) { return Future<std::size_t>{first}; });
  scheduler.wait_idle();
  go.set_value();
  result(second);
  scheduler.wait_idle();
  CHECK(eventually([&] { return errors.texts().size() == 1; }));
}

TEST_CASE_METHOD(Limits, "a call that is in two cycles gets out of both") {
  const auto pool = make_pool<Log>(scheduler, 2);
  const auto call = pool.call(with(key(1)), [&](Log&) {
    const auto own = [&] {
      return pool.call(with(key(1)), &Log::add, 1).recover([](const auto&) {});
    };
    return when_all(own(), own());
  });
  result(call);
}

TEST_CASE_METHOD(Limits, "a wait for a key behind a full limit ends when that limit has room") {
  const auto pool = make_pool<Log>(scheduler, 2, limited(2));
  const Promise<void> later;
  for (const auto& end : {go.future(), later.future()}) pool.post([end](Log&) { return end; });
  scheduler.wait_idle();
  const auto call = log.call([&](Log&) { return pool.call(with(key(1)), &Log::add, 1); });
  log.post(&Log::add, 2);
  scheduler.wait_idle();
  go.set_value();
  result(call);
  later.set_value();
}

TEST_CASE("a drain waits for a guarded call that only a limit holds back") {
  Scheduler scheduler{simulated};
  const auto one = make_active<Log>(scheduler, limited(1));
  const auto client = make_active<Log>(scheduler);
  one.post(with(when(&Log::is_open)), &Log::add, 1);
  const auto call =
      client.call([&](Log&) { return one.call(with(when(&Log::is_open)), &Log::add, 2); });
  scheduler.wait_idle();
  one.post([&](Log& own) { return own.open = true, scheduler.timer(1s); });
  scheduler.wait_idle();
  client.shutdown().get();
  CHECK(call.state() == FutureState::succeeded);
}

TEST_CASE("a thread that blocks on a call behind a limit which needs that thread gets Deadlock") {
  Scheduler scheduler{3};
  const auto one = make_active<Log>(scheduler, limited(1));
  const auto helper = make_active<Log>(scheduler, ObjectOptions{}.name("helper"));
  const auto call =
      one.call([&](Log&) { return helper.call([&](Log&) { one.call(&Log::add, 1).get(); }); });
  CHECK_THROWS_AS(call.get(), Deadlock);
}

TEST_CASE_METHOD(Limits, "a cycle at the end of a long chain is found") {
  const auto helper = make_active<Log>(scheduler);
  const auto call = log.call([&](Log&) {
    Future<void> chain = go.future();
    for (int i = 0; i < 5000; ++i) chain = chain.then(helper, [](Log&) {});
    return chain.then([&] { return log.call(&Log::add, 1); });
  });
  const auto behind = log.call(&Log::add, 2);
  scheduler.wait_idle();
  go.set_value();
  CHECK(failed_with<Deadlock>(ended(call)));
  result(behind);
}

}  // namespace flight_limit
