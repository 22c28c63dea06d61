// Partitions, over brokers in memory.
#include "faulty_broker.hpp"
#include "model.hpp"

namespace {

// A message that goes to partition `index` of two.
mq::Message for_partition(std::uint64_t index, const std::string& body) {
  mq::Message message{body, body};
  while (mq::detail::stable_hash(message.id) % 2 != index) message.id += 'x';
  return message;
}

}  // namespace

TEST_CASE("mq: partitions in memory conform") {
  mq::PartitionedBroker broker{{in_memory(), in_memory(), in_memory()}};
  conform(broker, true);
}

TEST_CASE("mq: each partition does what a model does") {
  mq::PartitionedBroker broker{{in_memory(), in_memory(), in_memory()}};
  check_against_the_model(broker, 9, 3);
}

TEST_CASE("mq: each partition has limits of its own, and the counts are added up") {
  mq::QueueOptions options;
  options.max_locked = 1;
  options.keep_completed = 1h;
  const mq::Queue queue = mq::PartitionedBroker{{in_memory(), in_memory()}}.open("q", options);
  queue.send(
      {for_partition(0, "a"), for_partition(0, "b"), for_partition(1, "c"), for_partition(1, "d")});
  std::vector<mq::Delivery> held = queue.receive(9, 0s);
  CHECK(held.size() == 2);
  queue.complete(held);
  CHECK(queue.counts().completed == 2);
  mq::PartitionedBroker mixed{{in_memory(), std::make_shared<Faulty>()}};
  CHECK_THROWS_AS(mixed.open("q", options), mq::Unsupported);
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
