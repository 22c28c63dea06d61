// The processor, where the conformance checks cannot reach: with a broker that fails on request.
#include "faulty_broker.hpp"

TEST_CASE("mq: losing the lock cancels the task, which may use its delivery to the end") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {100ms, 1});
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Promise<std::string> gave_up;
  std::atomic<int> lost{0};
  const auto handler = [&](mq::Delivery& delivery) {
    auto task = log.start([&](Log&, StepContext& step) -> Step<void> {
      eventually([&] { return step.cancellation_requested(); });
      gave_up.set_value(delivery.message().body);
      return more();
    });
    task.future().then([] {});
    return task;
  };
  const auto on_error = [&](const std::exception_ptr& e) {
    lost += contains(text_of(e), "lock") ? 1 : 0;
  };
  const bool outage = GENERATE(false, true);
  queue.send(mq::Message{"a"});
  const auto after_claim = [&](mq::Delivery& delivery) {
    (outage ? broker.faults->down : broker.faults->refuses_renewals) = true;
    return handler(delivery);
  };
  mq::Processor processor{queue, after_claim, {1, true, on_error}};
  CHECK(gave_up.future().wait_for(30s));
  processor.stop();
  CHECK(gave_up.future().get() == "a");
  CHECK(lost == 1);
}

TEST_CASE("mq: a handler may stop its processor, and keep its delivery") {
  mq::MemoryBroker broker;
  const mq::Queue queue = broker.open("q");
  const Promise<mq::Delivery> kept;
  std::optional<mq::Processor> processor;
  processor.emplace(broker.open("q"), [&](mq::Delivery& delivery) {
    processor->stop();
    kept.set_value(std::move(delivery));
  });
  queue.send({in_session("s", "a"), in_session("s", "b")});
  std::optional<mq::Delivery> delivery = kept.future().take();
  processor.reset();
  CHECK(tally(queue) == "1/1/0/0");
  delivery->complete();
  delivery.reset();
  // The session was freed when the last owner of its receiver was destroyed.
  CHECK(queue.receive(0s));
}

TEST_CASE("mq: work that a shutdown refuses after a pause goes back uncounted") {
  const mq::Queue queue = in_memory()->open("q");
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  mq::Processor processor{queue, [&](mq::Delivery&) { return gate.pass(), log.call(&Log::all); }};
  queue.send(mq::Message{});
  gate.wait_entered();
  processor.pause();
  scheduler.shutdown(Shutdown::cancel);
  gate.open();
  processor.stop();
  CHECK(queue.receive(60s).value().delivery_count() == 1);
}

TEST_CASE("mq: a processor that is stopped in the middle of a claim leaves its sessions") {
  Faulty broker;
  const mq::Queue queue = broker.open("q");
  std::optional<mq::Processor> processor;
  std::atomic<bool> handled{false};
  const Promise<void> stopped;
  broker.faults->before_claim = [&] {
    if (handled) processor->stop(), stopped.set_value();
  };
  processor.emplace(queue, [&](mq::Delivery&) { handled = true; });
  queue.send(in_session("s", "a"));
  stopped.future().wait();
  processor->stop();
  CHECK(broker.faults->times_sessions_were_left == 1);
}

TEST_CASE("mq: a settle that keeps failing is tried again with a back-off") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {1h, 1});
  std::atomic<int> tries{0};
  broker.faults->before_change = [&](mq::Store::Action) {
    if (++tries < 3) throw mq::BrokerError{"down"};
  };
  queue.send(mq::Message{});
  const auto start = Clock::now();
  const mq::Processor processor{queue, ignore, {2, false, ignore}};
  CHECK(eventually([&] { return tally(queue) == "0/0/0/1"; }));
  CHECK(Clock::now() - start >= 50ms + 100ms);
}

TEST_CASE("mq: a processor that can claim but not settle does not run through the queue") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {1h});
  std::atomic<int> tries{0};
  broker.faults->before_change = [&](mq::Store::Action) {
    if (++tries <= 3) throw mq::BrokerError{"down"};
  };
  std::atomic<int> handled_meanwhile{0};
  queue.send(std::vector<mq::Message>(9));
  const mq::Processor processor{
      queue, [&](mq::Delivery&) { handled_meanwhile += tries <= 3 ? 1 : 0; }, {1, true, ignore}};
  CHECK(eventually([&] { return tally(queue) == "0/0/0/0"; }));
  CHECK(handled_meanwhile <= 2);
}

TEST_CASE("mq: a lock is still renewed after the handler's own settle has failed") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {600ms, 1});
  std::atomic<int> claims{0};
  const Promise<void> renewed;
  broker.faults->look_again = 1h;
  broker.faults->before_claim = [&] { ++claims; };
  std::optional<mq::Processor> processor;
  broker.faults->before_change = [&](mq::Store::Action action) {
    if (action == mq::Store::Action::renew) renewed.set_value();
    if (action != mq::Store::Action::dead_letter) return;
    // Makes the processor take a step while the message seems settled. A processor that is already
    // waiting to renew cannot take a step, so the wait has a limit.
    const auto limit = Clock::now() + 100ms;
    const int before = claims;
    processor->resume();
    eventually([&] { return claims > before || Clock::now() > limit; });
    throw mq::BrokerError{"down"};
  };
  const auto handler = [&](mq::Delivery& delivery) {
    thrown_by([&] { delivery.dead_letter(""); });
    renewed.future().wait_for(30s);
  };
  processor.emplace(queue, handler, mq::ProcessorOptions{2, true, ignore});
  queue.send(mq::Message{});
  CHECK(renewed.future().wait_for(30s));
  processor->stop();
}

TEST_CASE("mq: the number of workers does not flap under bursts") {
  auto now = Clock::now();
  mq::detail::Scaler scaler{1, 8, 30s, now};
  for (int second = 0; second < 300; ++second) {
    now += 1s;
    scaler.observe(std::min<std::size_t>(second % 20 < 4 ? 100 : 0, scaler.reach(now)), now);
    if (second >= 3) REQUIRE(scaler.limit() == 8);
  }
  for (int second = 0; second < 61; ++second) scaler.observe(2, now += 1s);
  CHECK(scaler.limit() == 2);
}

TEST_CASE("mq: a processor cancels no future that another also waits for") {
  const mq::Queue queue = in_memory()->open("q");
  const Promise<std::unique_ptr<int>> shared;
  const Future<int> other = shared.future().then([](const std::unique_ptr<int>& n) { return *n; });
  const Promise<void> started;
  mq::Processor processor{queue,
                          [&](mq::Delivery&) { return started.set_value(), shared.future(); }};
  queue.send(mq::Message{});
  started.future().wait();
  CHECK(!processor.stop_for(0s));
  CHECK(tally(queue) == "1/0/0/0");
  CHECK(shared.set_value(std::make_unique<int>(7)));
  CHECK((other.get() == 7 && *shared.future().take() == 7));
}

TEST_CASE("mq: a policy or a listener that throws costs no message") {
  const mq::Queue queue = in_memory()->open("q", {60s, 2});
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(1);
  options.retry_policy = [](auto&&...) -> std::optional<std::chrono::milliseconds> {
    throw Error{"policy"};
  };
  options.on_settled = [](const mq::Settlement&) { throw Error{"listener"}; };
  mq::Processor processor{queue, [](mq::Delivery&) { throw Error{"handler"}; }, options};
  queue.send(mq::Message{});
  CHECK(eventually([&] { return reports.failures == 6; }));
  CHECK(queue.dead_letters(1).at(0).last_error == "handler");
}

TEST_CASE("mq: a cancel that comes while the handler runs reaches the work that it returns") {
  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  queue.send(mq::Message{"job"});
  const Promise<void> work;
  const auto handler = [&](mq::Delivery&) {
    eventually(this_call::cancellation_requested);
    return work.future();
  };
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(1);
  options.handler_timeout = 100ms;
  const mq::Processor processor{queue, handler, options};
  CHECK(eventually([&] { return reports.of("job") == "d1!"; }));
  work.set_value();
}

TEST_CASE("mq: the wait for a slow claim is no part of the handler_timeout") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {1h, 1});
  queue.send(mq::Message{});
  const Promise<Clock::time_point> claimed;
  const Promise<Clock::time_point> timed_out;
  broker.faults->before_claim = [&] {
    claimed.future().wait_for(60ms);  // Only the first claim is slow.
    claimed.set_value(Clock::now());
  };
  mq::ProcessorOptions options;
  options.handler_timeout = 50ms;
  options.on_error = [&](const std::exception_ptr&) { timed_out.set_value(Clock::now()); };
  const Promise<void> work;
  const mq::Processor processor{queue, [&](mq::Delivery&) { return work.future(); }, options};
  CHECK(timed_out.future().get() - claimed.future().get() >= 50ms);
}

// The locks last an hour, and stop() must not try to settle for that long.
TEST_CASE("mq: a processor gives up the messages of a queue that has been removed") {
  const auto broker = GENERATE(false, true)
                          ? std::make_shared<mq::PartitionedBroker>(Brokers{in_memory()})
                          : in_memory();
  const mq::Queue queue = broker->open("q", {1h});
  queue.send(mq::Message{"job"});
  mq::detail::checks::Reports reports;
  const mq::Processor processor{queue, [&](mq::Delivery&) { broker->remove("q"); },
                                reports.options(1)};
  CHECK(eventually([&] { return reports.of("job") == "l1"; }));
}

// Each call could cost a time-out, during which no other lock would be renewed.
TEST_CASE("mq: a processor makes no call to give back a message whose lock it has lost") {
  Faulty broker;
  const mq::Queue queue = broker.open("q", {300ms, 1});
  queue.send(std::vector<mq::Message>(10));
  broker.faults->refuses_renewals = true;
  std::atomic<int> abandons{0};
  broker.faults->before_change = [&](mq::Store::Action action) {
    abandons += action == mq::Store::Action::abandon ? 1 : 0;
  };
  const std::array<Promise<void>, 10> works;
  std::atomic<std::size_t> next{0};
  mq::detail::checks::Reports reports;
  mq::Processor processor{queue, [&](mq::Delivery&) { return works.at(next++).future(); },
                          reports.options(10)};
  CHECK(eventually([&] { return reports.lost_locks == 10; }));
  processor.stop();
  CHECK(abandons == 0);
}

TEST_CASE("mq: timed-out work that stop_for takes the message from leaves its error") {
  const mq::Queue queue = in_memory()->open("q", {1h, 1});
  queue.send(mq::Message{});
  const Promise<void> release;
  mq::detail::checks::Reports reports;
  mq::ProcessorOptions options = reports.options(1);
  options.handler_timeout = 100ms;
  mq::Processor processor{queue, [&](mq::Delivery&) { release.future().wait(); }, options};
  CHECK(eventually([&] { return reports.timeouts == 1; }));
  processor.stop_for(0s);
  release.set_value();
  processor.stop();
  CHECK(contains(queue.dead_letters(1).at(0).last_error, "handler_timeout"));
}
