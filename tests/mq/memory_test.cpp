// The memory broker, and what is the same above every broker.
#include <random>

#include <activo/mq/conformance.hpp>
#include <activo/mq/detail/head.hpp>

#include "conform.hpp"

void conform(mq::Broker& broker, bool partitioned) {
  for (const mq::ConformanceCheck& check : mq::conformance_checks()) {
    CAPTURE(check.name);
    if (!partitioned || !check.per_partition) CHECK_NOTHROW(check.run(broker));
  }
}

namespace {

// A user's broker. It plays an outage, and locks that are lost although they are renewed.
class Faulty final : public mq::Broker {
 public:
  struct Faults {
    std::atomic<bool> down{false};
    std::atomic<bool> refuses_renewals{false};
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
      return up().claim(receiver, token, max);
    }
    void change(std::vector<Change>& changes) override {
      if (!faults_->refuses_renewals) up().change(changes);
    }
    void hold_sessions(std::int64_t receiver, bool keep) override {
      up().hold_sessions(receiver, keep);
    }
    mq::Counts counts() override { return real_.counts(); }
    std::vector<mq::DeadLetter> dead_letters(std::size_t max) override {
      return up().dead_letters(max);
    }
    std::size_t requeue_dead_letters() override { return up().requeue_dead_letters(); }

   private:
    mq::Store& up() {
      if (faults_->down) throw mq::BrokerError{"down"};
      return real_;
    }

    mq::detail::Ledger<mq::detail::MemoryTable> real_;
    std::shared_ptr<Faults> faults_;
  };

  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    if (faults->down) throw mq::BrokerError{"down"};
    return std::make_shared<Store>(options, faults);
  }
};

using Brokers = std::vector<std::shared_ptr<mq::Broker>>;

std::shared_ptr<mq::Broker> in_memory() { return std::make_shared<mq::MemoryBroker>(); }

}  // namespace

TEST_CASE("mq: the memory broker conforms") { conform(*in_memory()); }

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
  processor.emplace(queue, [&](mq::Delivery& delivery) {
    processor->stop();
    kept.set_value(std::move(delivery));
  });
  queue.send({mq::Message{"a"}, mq::Message{"b"}});
  mq::Delivery delivery = kept.future().take();
  processor->stop();
  CHECK(queue.counts().locked == 1);
  delivery.complete();
  CHECK(queue.counts().ready == 1);
  CHECK_THROWS_AS(mq::Processor(queue, [](mq::Delivery&) {}, {0}), std::invalid_argument);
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
  CHECK(mq::detail::encode_head(mq::detail::decode_message(head, "")) == head);
  for (const char* damaged :
       {"", "4:-100", "9:1", "x:", "1:x1:51:02:id1:s0:1:c", "1:11:51:02:id1:s0:1:c1:k"}) {
    CHECK_THROWS_AS(mq::detail::decode_message(damaged, ""), mq::BrokerError);
  }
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
