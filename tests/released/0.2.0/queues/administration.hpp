// Looking into a queue and changing it, on each built-in broker that needs no server.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

#include <activo/mq/sqlite_broker.hpp>

#include "../../0.1.0/queues/shortcuts.hpp"
#include "../temporary_folder.hpp"

namespace released::v0_2 {

static_assert(std::is_base_of_v<mq::BrokerError, mq::QueueGone>);
static_assert(std::is_base_of_v<mq::BrokerError, mq::Unsupported>);
static_assert(std::string_view{mq::reason_not_retried} == "not_retried");
static_assert(std::string_view{mq::reason_damaged} == "damaged");
static_assert(std::is_same_v<decltype(mq::Entry::number), std::int64_t>);

inline std::string bodies_of(const std::vector<mq::Entry>& entries) {
  std::string bodies;
  for (const mq::Entry& entry : entries) bodies += entry.message.body;
  return bodies;
}

inline void check_looking_and_removing(const mq::Queue& queue) {
  for (const char* const name : {"d", "l", "s", "1", "2", "3"}) queue.send(mq::Message{name, name});
  take(queue).dead_letter("unwanted");
  mq::Delivery locked = take(queue);
  locked.save_checkpoint("half");
  take(queue).defer(1h);

  EXPECT(bodies_of(queue.peek(mq::State::dead, 9)) == "d");
  EXPECT(bodies_of(queue.peek(mq::State::locked, 9)) == "l");
  EXPECT(bodies_of(queue.peek(mq::State::scheduled, 9)) == "s");
  const std::vector<mq::Entry> page = queue.peek(mq::State::ready, 2);
  EXPECT(bodies_of(page) == "12" && page[0].number > 0 && page[0].number < page[1].number);
  EXPECT(bodies_of(queue.peek(mq::State::ready, 2, page[1].number)) == "3");

  const std::optional<mq::Entry> held = queue.find("l");
  EXPECT(held && held->state == mq::State::locked && held->checkpoint == "half");
  EXPECT(held->delivery_count == 1 && queue.find("s")->delivery_count == 0 && !queue.find("none"));
  EXPECT(queue.remove(held->number) && !queue.remove(held->number));
  EXPECT_THROWS(mq::LockLost, locked.complete());

  const mq::Entry dead = queue.find("d").value();
  EXPECT(dead.reason == "unwanted" && !queue.requeue(page[0].number));
  EXPECT(queue.requeue(dead.number) && !queue.requeue(dead.number));
  EXPECT(bodies_of(queue.peek(mq::State::ready, 9)) == "123d");

  const std::size_t purged = queue.purge(mq::State::ready);
  EXPECT(purged == 4 && holds(queue, {0, 0, 1, 0}));
  queue.send(mq::Message{"4", "4"});
  EXPECT(queue.find("4")->number > page[1].number);
}

inline void check_schedules(const mq::Queue& queue) {
  queue.send_every("tick", 1h, mq::Message{"replaced"});
  queue.send_every("tick", 5ms, mq::Message{"due", "the same id"});
  for (int times = 0; times < 2;) {
    mq::Delivery delivery = take(queue);
    times += delivery.message().body == "due" ? 1 : 0;
    delivery.complete();
  }
  EXPECT(queue.cancel_every("tick") && !queue.cancel_every("tick"));
  EXPECT_THROWS(std::invalid_argument, queue.send_every("", 1h, mq::Message{}));
}

inline void check_administration_of(mq::Broker& broker) {
  EXPECT(!broker.open_existing("b") && broker.queues().empty());
  check_looking_and_removing(broker.open("b", {1h}));
  check_schedules(broker.open("a"));
  EXPECT(broker.queues() == std::vector<std::string>{"a", "b"});

  const mq::Queue old = broker.open("b");
  const std::optional<mq::Queue> same = broker.open_existing("b");
  same.value().set_options({1h, 2, 0, 3, 1min, "changed"});
  EXPECT(old.options().max_deliveries == 2 && old.options().label == "changed");
  EXPECT_THROWS(std::invalid_argument, old.send(mq::Message{"too long"}));

  EXPECT(broker.remove("b") && !broker.remove("b") && !broker.open_existing("b"));
  EXPECT(holds(broker.open("b"), {}));
  EXPECT_THROWS(mq::QueueGone, old.counts());
}

inline void check_administration() {
  const mq::Entry entry{7, mq::State::dead, {"body"}, 2, "checkpoint", "reason", "error"};
  EXPECT(entry.number == 7 && entry.state == mq::State::dead && entry.message.body == "body");
  EXPECT(entry.delivery_count == 2 && entry.checkpoint == "checkpoint");
  EXPECT(entry.reason == "reason" && entry.last_error == "error");

  mq::MemoryBroker memory;
  check_administration_of(memory);
  const TemporaryFolder folder;
  mq::SqliteBroker file{folder / "queues.db"};
  check_administration_of(file);
  // With more partitions than one, no order would hold across the queue.
  const std::shared_ptr<mq::Broker> partition = std::make_shared<mq::MemoryBroker>();
  mq::PartitionedBroker partitioned{{partition}};
  check_administration_of(partitioned);
  EXPECT(partition->queues().empty());
}

}  // namespace released::v0_2
