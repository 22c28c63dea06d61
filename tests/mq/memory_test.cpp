// The memory broker, and what is the same above every broker.
#include <random>

#include <activo/mq/conformance.hpp>
#include <activo/mq/detail/client/head.hpp>

#include "conform.hpp"
#include "model.hpp"

void conform(mq::Broker& broker, bool partitioned) {
  for (const mq::ConformanceCheck& check : mq::detail::strict_checks()) {
    CAPTURE(check.name);
    if (!partitioned || !check.per_partition) CHECK_NOTHROW(check.run(broker));
  }
}

namespace {

// A broker as a user would write it. It can simulate an outage, and locks that are lost although
// they are renewed.
class Faulty final : public mq::Broker {
 public:
  struct Faults {
    void check() const {
      if (cut) throw mq::OutcomeUnknown{"cut"};
      if (down) throw mq::BrokerError{"down"};
    }

    std::atomic<bool> down{false};
    std::atomic<bool> cut{false};
    std::atomic<bool> refuses_renewals{false};
    std::atomic<int> times_sessions_were_left{0};
    std::chrono::milliseconds look_again{10};
    std::function<void()> before_claim = [] {};
    std::function<void(mq::Store::Action)> before_change = [](mq::Store::Action) {};
  };
  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();

 private:
  class Store final : public mq::Store {
   public:
    Store(const mq::QueueOptions& options, std::shared_ptr<Faults> faults)
        : real_(options), faults_(std::move(faults)) {}

    const mq::QueueOptions& options() const override { return real_.options(); }
    void send(const std::vector<mq::Message>& messages) override { up().send(messages); }
    Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
      faults_->before_claim();
      return {up().claim(receiver, token, max).claims, faults_->look_again};
    }
    void change(std::vector<Change>& changes) override {
      faults_->before_change(changes.front().action);
      if (!faults_->refuses_renewals) up().change(changes);
    }
    void hold_sessions(std::int64_t receiver, bool keep) override {
      up().hold_sessions(receiver, keep);
      if (!keep) ++faults_->times_sessions_were_left;
    }
    mq::Counts counts() override { return real_.counts(); }
    std::vector<mq::DeadLetter> dead_letters(std::size_t max) override {
      return up().dead_letters(max);
    }
    std::size_t requeue_dead_letters() override { return up().requeue_dead_letters(); }

   private:
    mq::Store& up() {
      faults_->check();
      return real_;
    }

    mq::detail::TableStore<mq::detail::MemoryTable> real_;
    std::shared_ptr<Faults> faults_;
  };

  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    faults->check();
    return std::make_shared<Store>(options, faults);
  }
};

using Brokers = std::vector<std::shared_ptr<mq::Broker>>;

std::shared_ptr<mq::Broker> in_memory() { return std::make_shared<mq::MemoryBroker>(); }

using mq::detail::checks::in_session;
using mq::detail::checks::tally;

// A message that goes to partition `index` of two.
mq::Message for_partition(std::uint64_t index, const std::string& body) {
  mq::Message message{body, body};
  while (mq::detail::stable_hash(message.id) % 2 != index) message.id += 'x';
  return message;
}

const auto ignore = [](const auto&) {};

}  // namespace

TEST_CASE("mq: the memory broker conforms") { conform(*in_memory()); }

TEST_CASE("mq: the memory broker does what a model does") {
  check_against_the_model(*in_memory(), 20);
}

TEST_CASE("mq: partitions in memory conform") {
  mq::PartitionedBroker broker{{in_memory(), in_memory(), in_memory()}};
  conform(broker, true);
}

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

TEST_CASE("mq: a partition that cannot settle holds up no other") {
  const auto shaky = std::make_shared<Faulty>();
  const mq::Queue queue = mq::PartitionedBroker{{in_memory(), shaky}}.open("q", {1h});
  const auto handler = [&](mq::Delivery& delivery) {
    if (delivery.message().body != "stuck") return;
    shaky->faults->down = true;
    queue.send({for_partition(0, "a"), for_partition(0, "b")});
  };
  queue.send(for_partition(1, "stuck"));
  const mq::Processor processor{queue, handler, {1, true, ignore}};
  REQUIRE(eventually([&] { return shaky->faults->down.load(); }));
  queue.send(for_partition(0, "c"));
  CHECK(eventually([&] { return tally(queue) == "0/1/0/0"; }));
  shaky->faults->down = false;
  CHECK(eventually([&] { return tally(queue) == "0/0/0/0"; }));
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

TEST_CASE("mq: waiting for a message leaves a simulated clock alone") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const Future<void> later = log.call(with(after(1ms)), &Log::add, 1);
  const auto before = scheduler.now();
  const mq::Queue queue = in_memory()->open("q");
  CHECK(!queue.receive(5ms));
  CHECK(scheduler.now() == before);
  const mq::Processor processor{queue, ignore};
  CHECK(!later.ready());
}

TEST_CASE("mq: misuse is named") {
  mq::MemoryBroker broker;
  mq::Queue queue = broker.open("q");
  CHECK_THROWS_AS(mq::Processor(queue, ignore, {0}), std::invalid_argument);
  queue.send(mq::Message{});
  std::vector<mq::Delivery> batch = queue.receive(1, 0s);
  CHECK(contains(thrown_by([&] { broker.open("other").complete(batch); }), "another queue"));
  const mq::Delivery taken = std::move(batch[0]);
  CHECK(contains(thrown_by([&] { batch[0].complete(); }), "moved from"));
  const auto name = [&] { return queue.name(); };
  const mq::Queue moved = std::move(queue);
  CHECK(contains(thrown_by(name), "moved from"));
}

TEST_CASE("mq: in an outage calls fail, and what is dropped or cannot be reported is let go") {
  const auto broker = std::make_shared<Faulty>();
  const mq::Queue queue = broker->open("q");
  const mq::Queue spread = mq::PartitionedBroker{{broker}}.open("spread");
  queue.send({in_session("s", "a"), in_session("t", "b")});
  std::optional<mq::Delivery> dropped = broker->open("q").receive(0s);
  std::vector<mq::Delivery> batch = queue.receive(1, 0s);
  mq::Requester requester{queue, in_memory()->open("replies")};
  broker->faults->down = true;
  dropped.reset();
  CHECK_THROWS_AS(queue.complete(batch), mq::BrokerError);
  CHECK_THROWS_AS(requester.request({}, 1h), mq::BrokerError);
  CHECK_THROWS_AS(spread.send(mq::Message{}), mq::BrokerError);
  CHECK_THROWS_AS(spread.receive(0s), mq::BrokerError);
  std::atomic<int> heard{0};
  const auto on_error = [&](const std::exception_ptr&) {
    if (++heard == 1) throw Error{"an on_error that throws, as this test means it to"};
  };
  mq::Processor processor{queue, ignore, {1, true, on_error}};
  CHECK(eventually([&] { return heard > 1; }));
  processor.stop();
  broker->faults->down = false;
  queue.complete(batch);
  CHECK(tally(queue) == "0/1/0/0");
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

TEST_CASE("mq: the stored head and the partition hash never change") {
  const mq::Message message{"", "id", {{"k", "v"}}, Priority::low, "s", "", "c", 5ms, 0ms};
  const std::string head = "4:-1001:51:02:id1:s0:1:c1:k1:v";
  CHECK(mq::detail::encode_head(message) == head);
  mq::Message read;
  CHECK(mq::detail::decode_head(head, read));
  for (const char* damaged :
       {"", "4:-100", "9:1", "x:", "1:x1:51:02:id1:s0:1:c", "1:11:51:02:id1:s0:1:c1:k"}) {
    CHECK(!mq::detail::decode_head(damaged, read));
  }
  CHECK(mq::detail::encode_head(read) == head);
  CHECK(mq::detail::stable_hash("a") == (0xaf63dc4c8601ec8cU ^ 0xaf63dc4cU));
}

TEST_CASE("mq: a changed list of partitions is noticed") {
  const auto a = in_memory();
  const auto b = in_memory();
  mq::PartitionedBroker{{a, b}}.open("q").send(mq::Message{"kept"});
  for (const Brokers& list :
       {Brokers{b, a}, {a}, {a, b, in_memory()}, {a, in_memory()}, {in_memory(), b}, {a, a}}) {
    CHECK(contains(thrown_by([&] { mq::PartitionedBroker{list}.open("q"); }), "another list"));
  }
  CHECK(contains(thrown_by([&] { a->open("q"); }), "one partition"));
  CHECK(mq::PartitionedBroker{{a, b}}.open("q").counts().ready == 1);
}

TEST_CASE("mq: what one partition gave is kept when the next throws") {
  const auto odd = std::make_shared<Faulty>();
  const mq::Queue queue = mq::PartitionedBroker{{in_memory(), odd}}.open("q");
  odd->faults->before_claim = [] { throw std::invalid_argument{"another list"}; };
  queue.send(for_partition(0, "a"));
  int reported = 0;
  for (int i = 0; i < 2; ++i) {
    reported += thrown_by([&] { queue.receive(9, 0s); }) == "another list" ? 1 : 0;
  }
  CHECK(reported == 1);
  CHECK(tally(queue) == "1/0/0/0");
}

TEST_CASE("mq: a send to partitions says when its outcome is unknown") {
  const auto shaky = std::make_shared<Faulty>();
  const mq::Queue queue = mq::PartitionedBroker{{in_memory(), shaky}}.open("q");
  const mq::Queue other = mq::PartitionedBroker{{in_memory(), shaky}}.open("other");
  shaky->faults->down = true;
  CHECK_THROWS_AS(queue.send({for_partition(0, "a"), for_partition(1, "b")}), mq::OutcomeUnknown);
  CHECK(tally(queue) == "1/0/0/0");

  // What may have arrived is not sent to the next partition too.
  shaky->faults->cut = true;
  CHECK_THROWS_AS((other.send(mq::Message{}), other.send(mq::Message{})), mq::OutcomeUnknown);
  // A partition that was lost while it was being opened has got no message.
  const mq::Queue late = mq::PartitionedBroker{{in_memory(), shaky}}.open("late");
  const auto send_late = [&] { late.send(for_partition(1, "c")); };
  CHECK_THROWS_AS(mq::detail::checks::throws<mq::OutcomeUnknown>(send_late), mq::BrokerError);
}

TEST_CASE("mq: a requeue that fails half-way does not say that nothing was changed") {
  const auto shaky = std::make_shared<Faulty>();
  const mq::Queue queue = mq::PartitionedBroker{{in_memory(), shaky}}.open("q");
  queue.send(for_partition(0, "a"));
  queue.receive(0s)->dead_letter("");
  shaky->faults->down = true;
  CHECK_THROWS_AS(queue.requeue_dead_letters(), mq::OutcomeUnknown);
  CHECK(thrown_by([&] { queue.requeue_dead_letters(); }) == "down");
}

TEST_CASE("mq: partitions are filled and drained fairly, and one that is down is skipped") {
  const auto shaky = std::make_shared<Faulty>();
  const Brokers list{in_memory(), shaky};
  const mq::Queue queue = mq::PartitionedBroker{list}.open("q");
  for (const char* body : {"a", "b"}) queue.send(std::vector<mq::Message>(10, {body}));
  const auto first = queue.receive(0s);
  const auto second = queue.receive(0s);
  CHECK(first->message().body != second->message().body);

  shaky->faults->down = true;
  const mq::Queue late = mq::PartitionedBroker{list}.open("q");
  for (int i = 0; i < 4; ++i) late.send(mq::Message{"c"});
  const auto reachable = late.receive(99, 0s);
  CHECK(reachable.size() == 9 + 4);
  int refused = 0;
  for (int i = 0; i < 20; ++i) {
    refused += thrown_by([&] { late.send(mq::Message{"", std::to_string(i)}); }) == "down" ? 1 : 0;
  }
  CHECK((refused > 0 && refused < 20));
  shaky->faults->down = false;
  std::vector<mq::Delivery> rest;
  CHECK(eventually([&] {
    for (mq::Delivery& delivery : late.receive(99, 10ms)) rest.push_back(std::move(delivery));
    return late.counts().ready == 0;
  }));
}

TEST_CASE("mq: what a broker lacks is unsupported, also as one of several partitions") {
  const auto old = std::make_shared<Faulty>();
  mq::PartitionedBroker spread{{in_memory(), old}};
  mq::Broker& broker = GENERATE(false, true) ? static_cast<mq::Broker&>(spread) : *old;
  const mq::Queue queue = broker.open("q");
  queue.send({for_partition(1, "a"), for_partition(0, "b")});
  std::vector<mq::Delivery> both = queue.receive(2, 0s);
  mq::Delivery& on_old = both.at(both.at(0).message().body == "a" ? 0 : 1);
  CHECK_THROWS_AS(on_old.defer(1h), mq::Unsupported);
  CHECK_THROWS_AS(queue.purge(mq::State::locked), mq::Unsupported);
  CHECK_THROWS_AS(queue.set_options({1s}), mq::Unsupported);
  CHECK_THROWS_AS(broker.queues(), mq::Unsupported);
  CHECK_THROWS_AS(broker.remove("q"), mq::Unsupported);
  queue.complete(both);
  CHECK(tally(queue) == "0/0/0/0");
}

TEST_CASE(
    "mq: a list of partitions is still checked after a new label, and by all that takes a name") {
  const auto a = in_memory();
  const auto b = in_memory();
  const auto fresh = in_memory();
  mq::PartitionedBroker{{a, b}}.open("q").set_options({1s, 1, 0, 9, 0s, "new"});
  CHECK(mq::PartitionedBroker{{a, b}}.open("q").options().label == "new");
  CHECK_THROWS_AS(mq::PartitionedBroker({a, fresh}).open_existing("q"), std::invalid_argument);
  CHECK_THROWS_AS(mq::PartitionedBroker({b, a}).remove("q"), std::invalid_argument);
  CHECK_THROWS_AS(mq::PartitionedBroker({a, fresh}).remove("q"), std::invalid_argument);
  CHECK_THROWS_AS(a->remove("q"), std::invalid_argument);
  CHECK((a->queues().empty() && fresh->queues().empty()));
  CHECK_THROWS_AS(mq::PartitionedBroker({a, fresh}).open("q"), std::invalid_argument);
  CHECK(mq::PartitionedBroker{{a, b}}.remove("q"));
  CHECK(a->open("q").options().label.empty());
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

TEST_CASE("mq: a partition that is reached late brings back no removed queue") {
  const auto first = in_memory();
  const auto late = std::make_shared<Faulty>();
  late->faults->down = true;
  const mq::Queue stale = mq::PartitionedBroker{{first, late}}.open("q");
  REQUIRE(mq::PartitionedBroker{{first, in_memory()}}.remove("q"));
  late->faults->down = false;
  CHECK_THROWS_AS(stale.send(for_partition(1, "a")), mq::QueueGone);
  CHECK(tally(mq::PartitionedBroker{{first, late}}.open("q")) == "0/0/0/0");
}

// A second thread ends the handler's call while this thread keeps asking, as the dispatcher does.
TEST_CASE("mq: a handler that has returned has not ended before its work has") {
  for (int round = 0; round < 100; ++round) {
    const Promise<mq::detail::Work> call;
    const Promise<void> work;
    mq::detail::HandlerRun run{call.future()};
    std::atomic<bool> has_returned{false};
    std::thread handler{[&] {
      call.set_value(mq::detail::work_of(work.future()));
      has_returned = true;
    }};
    run.watch([] {});
    bool ended_early = false;
    while (!has_returned) ended_early = ended_early || run.has_ended();
    handler.join();
    REQUIRE_FALSE((ended_early || run.has_ended()));
    work.set_value();
    const Clock::time_point after_the_end = Clock::now();
    REQUIRE((run.has_ended() && run.end_time() <= after_the_end && !run.error()));
  }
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
