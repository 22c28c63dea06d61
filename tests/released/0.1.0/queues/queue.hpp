// What Queue and Delivery promise, on any broker.
#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "shortcuts.hpp"

namespace released {

inline void check_opening(mq::Broker& broker) {
  const mq::Queue created = broker.open("Az09.-_", {1h, 2, 3, 4, 5h, "six"});
  const mq::Queue again = broker.open(created.name());
  const mq::QueueOptions& kept = again.options();
  EXPECT(again.name() == "Az09.-_" && kept.lock_duration == 1h && kept.max_deliveries == 2);
  EXPECT(kept.max_length == 3 && kept.max_body_size == 4 && kept.duplicate_window == 5h);
  EXPECT(kept.label == "six");

  const mq::Queue longest = broker.open(std::string(128, 'n'), {std::chrono::milliseconds::max()});
  EXPECT(longest.options().lock_duration == 100 * 365 * 24h);
  EXPECT_THROWS(std::invalid_argument, broker.open(""));
  EXPECT_THROWS(std::invalid_argument, broker.open("a b"));
  EXPECT_THROWS(std::invalid_argument, broker.open(std::string(129, 'n')));
}

inline void check_sending(mq::Broker& broker) {
  const mq::Queue queue = broker.open("sending");
  const std::string bytes{"\0\xff", 2};
  const mq::Message sent{bytes, "id", {{bytes, "v"}}, activo::Priority{-3}, "s", "r", "c", 1ms, 1h};
  queue.send(sent);
  mq::Delivery delivery = take(queue);
  const mq::Message& got = delivery.message();
  EXPECT(got.body == bytes && got.id == "id" && got.properties == sent.properties);
  EXPECT(got.priority == sent.priority && got.session == "s" && got.reply_to == "r");
  EXPECT(got.correlation_id == "c" && got.delay == 1ms && got.time_to_live == 1h);
  EXPECT(delivery.delivery_count() == 1 && holds(queue, {0, 1}) && !queue.receive(1ms));
  delivery.complete();

  queue.send(mq::Message{"a duplicate", "id"});
  queue.send(std::vector<mq::Message>{{"b"}, {"c"}, {"a", {}, {}, activo::Priority::high}, {"d"}});
  std::vector<mq::Delivery> batch = queue.receive(2, patience);
  EXPECT(batch.size() == 2 && batch[0].message().body == "a" && batch[1].message().body == "b");
  queue.complete(batch);
  batch = queue.receive(9, patience);
  EXPECT(batch.size() == 2);
  batch[0].abandon();
  EXPECT_THROWS(mq::LockLost, queue.complete(batch));
  EXPECT(holds(queue, {1}) && drain(queue) == "c");
}

inline void check_limits(mq::Broker& broker) {
  const mq::Queue queue = broker.open("limits", {1h, 10, 2, 4});
  const std::string key(1024, 'k');
  const std::string half(32'768, 'h');
  EXPECT_THROWS(std::invalid_argument, queue.send(mq::Message{"12345"}));
  EXPECT_THROWS(std::invalid_argument, queue.send(mq::Message{"", key + 'k'}));
  EXPECT_THROWS(std::invalid_argument, queue.send(in_session(key + 'k', "")));
  EXPECT_THROWS(std::invalid_argument,
                queue.send(mq::Message{"", "", {{"k", half}}, {}, "", half}));
  queue.send(mq::Message{"1234", key, {}, {}, key, half, half});
  EXPECT_THROWS(activo::QueueFull, queue.send(std::vector<mq::Message>(2)));
  EXPECT(holds(queue, {1}));

  mq::Delivery delivery = take(queue);
  EXPECT_THROWS(std::invalid_argument, delivery.save_checkpoint("12345"));
  delivery.dead_letter(std::string(5000, 'r'));
  EXPECT(queue.dead_letters(1).at(0).reason == std::string(4096, 'r'));
}

inline void check_settling(mq::Broker& broker) {
  const mq::Queue queue = broker.open("settling", {1h, 2});
  queue.send(std::vector<mq::Message>{{"a"}, {"b"}, {"c"}});
  take(queue).save_checkpoint("half");  // Dropping it abandons it.
  mq::Delivery delivery = take(queue);
  EXPECT(delivery.message().body == "a" && delivery.delivery_count() == 2);
  EXPECT(delivery.checkpoint() == "half");
  delivery.renew();
  delivery.abandon();
  delivery = take(queue);
  EXPECT(delivery.checkpoint().empty());
  delivery.dead_letter("unwanted");
  take(queue).abandon(1h);
  EXPECT(holds(queue, {0, 0, 1, 2}) && queue.dead_letters(1).size() == 1);

  const std::vector<mq::DeadLetter> dead = queue.dead_letters(9);
  EXPECT(dead.size() == 2 && dead[0].message.body == "a" && dead[0].delivery_count == 2);
  EXPECT(dead[0].reason == mq::reason_max_deliveries && dead[1].reason == "unwanted");

  queue.send(mq::Message{"d"});
  EXPECT(queue.requeue_dead_letters() == 2);
  take(queue).complete();
  delivery = take(queue);
  EXPECT(delivery.message().body == "a" && delivery.delivery_count() == 1);
  EXPECT(delivery.checkpoint() == "half");
}

inline void check_lost_locks(mq::Broker& broker) {
  const mq::Queue queue = broker.open("lost", {1ms});
  queue.send(mq::Message{"a"});
  mq::Delivery late = take(queue);
  EXPECT(comes_to_hold(queue, {1}));
  EXPECT_THROWS(mq::LockLost, late.renew());
  EXPECT_THROWS(mq::LockLost, late.save_checkpoint("stale"));
  EXPECT_THROWS(mq::LockLost, late.complete());
  EXPECT_THROWS(mq::LockLost, late.abandon());
  EXPECT_THROWS(mq::LockLost, late.dead_letter("stale"));
  EXPECT(take(queue).delivery_count() == 2);
}

inline void check_times(mq::Broker& broker) {
  const mq::Queue queue = broker.open("times");
  std::vector<mq::Message> messages{{"delayed"}, {"mortal"}, {"plain"}};
  messages[0].delay = 1h;
  messages[1].time_to_live = 1ms;
  queue.send(messages);
  EXPECT(comes_to_hold(queue, {1, 0, 1, 1}));
  EXPECT(queue.dead_letters(9).at(0).reason == mq::reason_expired);
  EXPECT(eventually([&] { return queue.counts().oldest_age > 0s; }) && drain(queue) == "plain");
}

inline void check_sessions(mq::Broker& broker) {
  std::optional<mq::Queue> first = broker.open("sessions");
  const mq::Queue second = broker.open("sessions");
  std::vector<mq::Message> messages{in_session("s", "a"), in_session("s", "b"),
                                    in_session("s", "c")};
  messages[2].priority = activo::Priority::highest;
  second.send(messages);
  std::vector<mq::Delivery> batch = first->receive(9, patience);
  EXPECT(batch.size() == 1 && batch[0].message().body == "a" && holds(second, {2, 1}));
  first->complete(batch);
  batch.clear();
  EXPECT(!second.receive(0s));
  first.reset();
  EXPECT(drain(second) == "bc");
}

inline void check_queues_of(mq::Broker& broker) {
  check_opening(broker);
  check_sending(broker);
  check_limits(broker);
  check_settling(broker);
  check_lost_locks(broker);
  check_times(broker);
  check_sessions(broker);
}

}  // namespace released
