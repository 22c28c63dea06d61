// The memory broker, and what is the same above every broker.
#include <activo/mq/detail/stores/head.hpp>

#include "faulty_broker.hpp"
#include "model.hpp"

void conform(mq::Broker& broker, bool partitioned) {
  for (const mq::ConformanceCheck& check : mq::detail::strict_checks()) {
    CAPTURE(check.name);
    if (!partitioned || !check.per_partition) CHECK_NOTHROW(check.run(broker));
  }
}

TEST_CASE("mq: the memory broker conforms") { conform(*in_memory()); }

TEST_CASE("mq: the memory broker does what a model does") {
  check_against_the_model(*in_memory(), 20);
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

TEST_CASE("mq: what a user's broker lacks is refused, and never ignored") {
  Faulty broker;
  const mq::Queue queue = broker.open("q");
  std::array<mq::QueueOptions, 3> asked;
  asked[0].max_locked = asked[1].rate_limit = 1;
  asked[2].keep_completed = 1s;
  for (const mq::QueueOptions& options : asked) {
    CHECK_THROWS_AS(broker.open("other", options), mq::Unsupported);
    CHECK(contains(thrown_by([&] { queue.set_options(options); }), "max_locked"));
  }
  queue.send(mq::Message{});
  mq::Delivery delivery = queue.receive(0s).value();
  CHECK_THROWS_AS(delivery.complete("result"), mq::Unsupported);
  CHECK_THROWS_AS(queue.pause(), mq::Unsupported);
  CHECK_THROWS_AS(queue.paused(), mq::Unsupported);
  CHECK_THROWS_AS(queue.release(1), mq::Unsupported);
  CHECK_THROWS_AS(queue.schedules(), mq::Unsupported);
  CHECK_THROWS_AS(queue.send_if_new({}), mq::Unsupported);
  delivery.complete();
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

TEST_CASE("mq: two texts in braces are one message, and two pairs of them are two") {
  const mq::Queue queue = in_memory()->open("q");
  queue.send({"body", "id"});
  queue.send({{"a", "1"}, {"b", "2"}});
  std::string seen;
  for (const mq::Delivery& got : queue.receive(9, 0s)) {
    seen += got.message().body + '=' + got.message().id + ' ';
  }
  CHECK(seen == "body=id a=1 b=2 ");
}
