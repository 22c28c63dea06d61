// A processor whose handlers run on the user's scheduler.
#include "faulty_broker.hpp"

namespace {

struct OnScheduler {
  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(4);
  std::atomic<int> started{0};
};

}  // namespace

TEST_CASE_METHOD(OnScheduler, "mq: a processor takes up to 100,000 messages at once") {
  Scheduler scheduler{2};
  CHECK(contains(thrown_by([&] { mq::Processor{scheduler, queue, ignore, {100'001}}; }), "100000"));
  constexpr int count = 12'000;  // More than one claim, and than one transaction of changes.
  std::vector<Promise<void>> works(count);
  queue.send(std::vector<mq::Message>(count));
  const auto handler = [&](mq::Delivery&) {
    return works.at(static_cast<std::size_t>(started++)).future();
  };
  mq::Processor processor{scheduler, queue, handler, {100'000}};
  REQUIRE(eventually([&] { return started == count; }));
  for (const Promise<void>& work : works) work.set_value();
  processor.stop();
  CHECK(tally(queue) == "0/0/0/0");
}

TEST_CASE_METHOD(OnScheduler, "mq: a store that hangs holds up no worker") {
  Faulty broker;
  const Gate gate;
  const mq::Queue slow = broker.open("q");
  broker.faults->before_change = [&](mq::Store::Action) { gate.pass(); };
  Scheduler scheduler;
  const mq::Processor processor{scheduler, slow, ignore};
  slow.send(mq::Message{});
  gate.wait_entered();
  CHECK(make_active<Log>(scheduler).call(&Log::all).wait_for(30s));
  gate.open();
}

TEST_CASE_METHOD(OnScheduler,
                 "mq: locks are renewed while every worker is busy, and stop() needs none") {
  Faulty broker;
  const mq::Queue brief = broker.open("q", {3s, 1});
  std::atomic<int> renewals{0};
  broker.faults->before_change = [&](mq::Store::Action action) {
    renewals += action == mq::Store::Action::renew ? 1 : 0;
  };
  Scheduler scheduler;
  const Gate gate;
  gate.occupy(make_active<Log>(scheduler));
  mq::Processor processor{scheduler, brief, [&](mq::Delivery&) { ++started; }, options};
  brief.send(mq::Message{"job"});
  CHECK(eventually([&] { return renewals > 0; }));
  processor.stop();
  gate.open();
  CHECK((reports.of("job") == "g1!" && started == 0));
}

TEST_CASE_METHOD(OnScheduler,
                 "mq: the shutdown of its scheduler stops a processor, and costs no delivery") {
  Scheduler scheduler;
  const auto handler = [&](mq::Delivery&) {
    const Future<void> work = scheduler.timer(1h);
    return ++started, work;
  };
  const mq::Processor processor{scheduler, queue, handler, options};
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return started == 1; }));
  scheduler.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel));
  CHECK(eventually([&] { return reports.of("job") == "g1!"; }));
  CHECK(mq::detail::checks::stays(
      150ms, [&] { return tally(queue) == "1/0/0/0" && reports.of("job") == "g1!"; }));
}

TEST_CASE_METHOD(OnScheduler, "mq: stopping on the thread of a manual scheduler drives it") {
  Scheduler loop{manual};
  const auto log = make_active<Log>(loop);
  const auto handler = [&](mq::Delivery&) {
    return ++started, log.call(with(after(20ms)), &Log::add, 1);
  };
  mq::Processor processor{loop, queue, handler, options};
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return loop.run_one(), started == 1; }));
  if (GENERATE(false, true)) {
    CHECK(processor.stop_for(1h));
  } else {
    processor.stop();
  }
  CHECK(reports.of("job") == "c1");
}

TEST_CASE_METHOD(OnScheduler,
                 "mq: a simulated scheduler can run the handlers of a queue in real time") {
  Scheduler scheduler{simulated};
  mq::Processor processor{scheduler, queue,
                          [&](mq::Delivery&) { return ++started, scheduler.timer(50ms); }, options};
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return scheduler.wait_idle(), started == 1; }));
  CHECK((processor.stop_for(1h) && reports.of("job") == "c1"));
}

TEST_CASE_METHOD(OnScheduler, "mq: an object may destroy its processor on the only worker") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto owner = make_active<std::optional<mq::Processor>>(scheduler);
  const Promise<void> go;
  const auto handler = [&](mq::Delivery& d) {
    ++started;
    return go.future().then(log, [&d](Log&) { d.save_checkpoint("it is still there"); });
  };
  owner.call([&](auto& own) { own.emplace(scheduler, queue, handler, options); }).get();
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return started == 1; }));
  owner.call([&](auto& own) { go.set_value(), own.reset(); }).get();
  CHECK(eventually([&] { return reports.of("job") == "c1"; }));
}

TEST_CASE_METHOD(OnScheduler, "mq: work that outlasts the handlers' scheduler keeps its message") {
  Scheduler scheduler;
  const Promise<void> work;
  mq::Processor processor{scheduler, queue, [&](mq::Delivery&) { return ++started, work.future(); },
                          options};
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return started == 1; }));
  scheduler.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel));
  CHECK(mq::detail::checks::stays(50ms, [&] { return tally(queue) == "0/1/0/0"; }));
  if (GENERATE(false, true)) {
    CHECK((work.set_value() && processor.stop_for(1h) && reports.of("job") == "c1"));
  } else {
    CHECK((!processor.stop_for(0s) && work.future().ready() && reports.of("job") == "g1!"));
  }
}

TEST_CASE_METHOD(OnScheduler, "mq: Shutdown::finish lets a processor's jobs end") {
  Scheduler scheduler;
  mq::Processor processor{scheduler, queue,
                          [&](mq::Delivery&) { return ++started, scheduler.timer(50ms); }, options};
  queue.send(mq::Message{"job"});
  REQUIRE(eventually([&] { return started == 1; }));
  scheduler.shutdown(Shutdown::finish);
  processor.stop();
  CHECK(reports.of("job") == "c1");
}

TEST_CASE_METHOD(OnScheduler,
                 "mq: thousands of jobs that cannot be settled keep no other from it") {
  Faulty broker;
  const mq::Queue many = broker.open("q", {1h});
  constexpr int count = 2500;
  many.send(std::vector<mq::Message>(count));

  broker.faults->fails_up_to = count;
  std::atomic<int> tries{0};
  broker.faults->before_change = [&](mq::Store::Action) { ++tries; };
  Scheduler scheduler;
  std::vector<Promise<void>> works(count);
  const auto handler = [&](mq::Delivery&) {
    return works.at(static_cast<std::size_t>(started++)).future();
  };
  mq::Processor processor{scheduler, many, handler, {count, true, ignore}};
  REQUIRE(eventually([&] { return started == count; }));
  for (const Promise<void>& work : works) work.set_value();
  const int before = tries;
  CHECK(eventually([&] { return tries >= before + 5; }));
  broker.faults->fails_up_to = 2200;
  CHECK(eventually([&] { return tally(many) == "0/2200/0/0"; }));
  broker.faults->fails_up_to = 0;
}
