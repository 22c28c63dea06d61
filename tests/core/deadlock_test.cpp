#include "support/support.hpp"

namespace {

Proxy<Log> named(Scheduler& scheduler, const std::string& name) {
  return make_active<Log>(scheduler, ObjectOptions{}.name(name));
}

}  // namespace

TEST_CASE("a call that waits on its own object gets Deadlock") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto log = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const Promise<void> unset;
  const int form = GENERATE(range(0, 6));
  const auto outcome = log.call([&](Log&) {
    const auto own = [&] { return log.call(&Log::add, 1); };
    if (form == 0) own().get();
    if (form == 1) own().then([] {}).wait();
    if (form == 2) when_all(own(), unset.future().recover([](const std::exception_ptr&) {})).wait();
    if (form == 3) when_any(own(), own()).wait();
    if (form == 4) other.call([log](Log&) { return log.call(&Log::add, 1); }).wait();
    if (form == 5)
      log.start([](Log&, StepContext&) -> Step<void> { return done(); }).future().take();
  });
  CHECK_THROWS_AS(outcome.get(), Deadlock);
  CHECK(contains(text_of(outcome.error()), "a call on 'Log' waits"));
  unset.set_value();
}

TEST_CASE("one wait in a cycle gets Deadlock, which names the objects") {
  Scheduler first{3};
  Scheduler second;
  const std::vector<Proxy<Log>> ring{named(first, "a"), named(first, "b"), named(second, "c")};
  std::atomic<std::size_t> entered{0};
  std::vector<Future<void>> outcomes(ring.size());
  for (std::size_t i = 0; i < ring.size(); ++i) {
    outcomes[i] = ring[i].call([&, i](Log&) {
      ++entered;
      eventually([&] { return entered == ring.size(); });
      ring[(i + 1) % ring.size()].call(&Log::add, 1).get();
    });
  }
  std::vector<std::string> texts;
  for (const auto& outcome : outcomes) {
    outcome.wait();
    if (outcome.error()) texts.push_back(text_of(outcome.error()));
  }
  REQUIRE(texts.size() == 1);
  for (const char* name : {"'a'", "'b'", "'c'"}) CHECK(contains(texts[0], name));
}

TEST_CASE("the last free worker may not wait on its own scheduler") {
  Scheduler scheduler;
  const auto other = named(scheduler, "other");
  const auto outcome = named(scheduler, "one").call([&](Log&) { other.call(&Log::add, 1).get(); });
  CHECK(thrown_by([&] { outcome.get(); }) ==
        "activo: deadlock: a call on 'one' waits for 'other', but every worker of its scheduler is "
        "waiting");
}

TEST_CASE("wait_idle on a worker gets Deadlock") {
  Scheduler scheduler{2};
  const auto outcome = named(scheduler, "one").call([&](Log&) { scheduler.wait_idle(); });
  CHECK_THROWS_AS(outcome.get(), Deadlock);
  CHECK(contains(text_of(outcome.error()), "'one'"));
}

TEST_CASE("waits that can end are left alone") {
  Scheduler scheduler{2};
  Scheduler elsewhere;
  const auto log = make_active<Log>(scheduler);
  const auto neighbour = make_active<Log>(scheduler);
  const auto distant = make_active<Log>(elsewhere);
  const auto outcome = log.call([&](Log&) {
    for (int i = 0; i < 200; ++i) {
      const auto pause = after(std::chrono::microseconds{i});
      neighbour.call(with(pause), [&](Log&) { distant.call(with(pause), &Log::add, 1).get(); })
          .get();
    }
    when_any(log.call(&Log::add, 1), distant.call(with(after(2ms)), &Log::add, 1)).get();
    return log.call(&Log::add, 1).wait_for(1ms);
  });
  CHECK(!outcome.get());
}

TEST_CASE("a worker may wait on a deep nest of when_any") {
  Scheduler scheduler;
  Scheduler elsewhere;
  const Promise<void> first;
  Future<std::size_t> nest = when_any(first.future());
  for (int i = 0; i < 50000; ++i) nest = when_any(nest, nest);
  const auto outcome = make_active<Log>(scheduler).call([&](Log&) {
    make_active<Log>(elsewhere).post(with(after(5ms)), [&](Log&) { first.set_value(); });
    return nest.get();
  });
  CHECK(outcome.get() == 0);
}

TEST_CASE("among hundreds of schedulers, one wait in a cycle gets Deadlock, and none in a chain") {
  constexpr std::size_t count = 300;
  const bool is_cycle = GENERATE(true, false);
  std::vector<Scheduler> schedulers(count);
  std::vector<Proxy<Log>> ring(count);
  for (std::size_t i = 0; i < count; ++i) ring[i] = named(schedulers[i], std::to_string(i));
  const Promise<void> all_sent;
  const Promise<void> end_of_chain;
  std::atomic<std::size_t> waiting{0};
  std::vector<Future<void>> outcomes(count);
  for (std::size_t i = 0; i < count; ++i) {
    outcomes[i] = ring[i].call([&, i](Log&) {
      all_sent.future().wait();
      const bool is_end = !is_cycle && i + 1 == count;
      const auto next = is_end ? end_of_chain.future() : ring[(i + 1) % count].call(&Log::add, 1);
      ++waiting;
      next.get();
    });
  }
  all_sent.set_value();
  CHECK(eventually([&] { return waiting == count; }));
  // A small deadlock is found in the crowd too, by a search that also judges the chain.
  Scheduler apart;
  const auto lone = named(apart, "lone");
  CHECK_THROWS_AS(lone.call([&](Log&) { lone.call(&Log::add, 1).get(); }).get(), Deadlock);
  end_of_chain.set_value();
  std::vector<std::string> texts;
  for (const auto& outcome : outcomes) {
    outcome.wait();
    if (outcome.error()) texts.push_back(text_of(outcome.error()));
  }
  REQUIRE(texts.size() == (is_cycle ? 1U : 0U));
  for (std::size_t i = 0; is_cycle && i < count; ++i) {
    CHECK(contains(texts[0], "'" + std::to_string(i) + "'"));
  }
}

TEST_CASE("a call may wait on a recover on its own object, unless there is a failure to recover") {
  Scheduler scheduler;
  Scheduler elsewhere;
  const auto log = make_active<Log>(scheduler);
  const bool fails = GENERATE(false, true);
  const auto outcome = log.call([&](Log&) {
    const auto work = make_active<Log>(elsewhere).call(with(after(5ms)), [&](Log& self) {
      if (fails) self.fail();
    });
    const auto recovered = work.recover(log, [](Log&, const std::exception_ptr&) {});
    recovered.wait();
  });
  outcome.wait();
  CHECK(contains(text_of(outcome.error()), fails ? "deadlock" : "no error"));
}
