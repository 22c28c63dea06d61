// Conformance: sending, locks and settling.
#pragma once

#include <algorithm>
#include <future>
#include <set>
#include <string>
#include <vector>

#include "activo/mq/detail/conformance/support.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

inline void whole_messages(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const std::string odd{"\0'\"\\;--\xff 3:x", 12};
  const Message sent{std::string(queue.options().max_body_size - odd.size(), 'x') + odd,
                     "id" + odd,
                     {{odd, ""}, {"", odd}},
                     Priority{-7},
                     "s" + odd,
                     "r" + odd,
                     "c" + odd,
                     0ms,
                     1h};
  queue.send(sent);
  ACTIVO_DETAIL_EXPECT(!fresh_queue(broker).receive(0s));
  Delivery delivery = next(queue);
  const Message& got = delivery.message();
  ACTIVO_DETAIL_EXPECT(got.body == sent.body && got.id == sent.id &&
                       got.properties == sent.properties);
  ACTIVO_DETAIL_EXPECT(got.priority == sent.priority && got.session == sent.session);
  ACTIVO_DETAIL_EXPECT(got.reply_to == sent.reply_to && got.correlation_id == sent.correlation_id);
  ACTIVO_DETAIL_EXPECT(delivery.delivery_count() == 1 && delivery.checkpoint().empty());
  ACTIVO_DETAIL_EXPECT(tally(queue) == "0/1/0/0" && !queue.receive(0s));
  delivery.complete();
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { delivery.complete(); }));
  queue.send(Message{});
  ACTIVO_DETAIL_EXPECT(next(queue).message().body.empty());
  ACTIVO_DETAIL_EXPECT(tally(queue) == "1/0/0/0");
}

inline void options_and_bad_input(Broker& broker) {
  const Queue queue = fresh_queue(broker, QueueOptions{5s, 3, 0, 10, 7s, "ours"});
  const QueueOptions kept = broker.open(queue.name()).options();
  ACTIVO_DETAIL_EXPECT(kept.lock_duration == 5s && kept.max_deliveries == 3 &&
                       kept.max_body_size == 10);
  ACTIVO_DETAIL_EXPECT(kept.duplicate_window == 7s && kept.label == "ours");
  for (const std::string& name : {std::string{}, std::string{"a b"}, std::string(129, 'a')}) {
    ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { broker.open(name); }));
  }
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { fresh_queue(broker, 0s); }));
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] {
    queue.send({Message{"a"}, Message{"eleven long"}});
  }));
  ACTIVO_DETAIL_EXPECT(tally(queue) == "0/0/0/0");
}

inline void order(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.send(
      {Message{"c"}, Message{"e", {}, {}, Priority::low}, Message{"a", {}, {}, Priority{1}}});
  queue.send({Message{"d"}, Message{"b", {}, {}, Priority{1}}});
  std::vector<Delivery> batch = queue.receive(3, patience);
  ACTIVO_DETAIL_EXPECT(batch.size() == 3 &&
                       batch[0].message().body + batch[2].message().body == "ac");
  batch[2].abandon();
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { queue.complete(batch); }));
  ACTIVO_DETAIL_EXPECT(drain(queue) == "cde");
}

inline void length_limit(Broker& broker) {
  const Queue queue = fresh_queue(broker, QueueOptions{60s, 10, 3});
  queue.send(numbered(2));
  ACTIVO_DETAIL_EXPECT(throws<QueueFull>([&] { queue.send({Message{"a", "id"}, Message{"b"}}); }));
  queue.send(Message{"a", "id"});
  queue.send(Message{"duplicate", "id"});
  Delivery first = next(queue);
  ACTIVO_DETAIL_EXPECT(throws<QueueFull>([&] { queue.send(Message{"b"}); }));
  first.dead_letter("to make room");
  queue.send(Message{"b"});
  ACTIVO_DETAIL_EXPECT(queue.requeue_dead_letters() == 1);
  ACTIVO_DETAIL_EXPECT(drain(queue) == "1ab0");
  queue.send(numbered(3));
  ACTIVO_DETAIL_EXPECT(throws<QueueFull>([&] { queue.send(Message{}); }));
}

inline void times(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  std::vector<Message> messages = numbered(3);
  messages[0].delay = 100ms;
  messages[1].delay = (Millis::max)();
  messages[2].delay = 1h;
  messages[2].time_to_live = 20ms;
  const auto start = Clock::now();
  queue.send(messages);
  Delivery delayed = next(queue);
  ACTIVO_DETAIL_EXPECT(delayed.message().body == "0" && Clock::now() - start >= 99ms);
  delayed.abandon();
  ACTIVO_DETAIL_EXPECT(tally(queue) == "1/0/1/1");
  ACTIVO_DETAIL_EXPECT(eventually([&] { return queue.counts().oldest_age >= 20ms; }));
  ACTIVO_DETAIL_EXPECT(queue.dead_letters(9).at(0).reason == reason_expired);
  next(queue).abandon(1h);
  ACTIVO_DETAIL_EXPECT(queue.requeue_dead_letters() == 1 && drain(queue) == "2");
}

inline void waking(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  auto waiting =
      std::async(std::launch::async, [other = broker.open(queue.name())] { return next(other); });
  ACTIVO_DETAIL_EXPECT(!queue.receive(20ms));
  queue.send(Message{"a"});
  // The wait is shorter than the receiver's own, at whose end even a receiver that was never woken
  // would find the message.
  ACTIVO_DETAIL_EXPECT(waiting.wait_for(patience / 2) == std::future_status::ready);
  ACTIVO_DETAIL_EXPECT(waiting.get().message().body == "a");
}

inline void expiry(Broker& broker) {
  const Queue queue = fresh_queue(broker, 100ms, 2);
  queue.send(Message{"a"});
  Delivery first = next(queue);
  Delivery second = next(broker.open(queue.name()));
  ACTIVO_DETAIL_EXPECT(second.delivery_count() == 2);
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { first.save_checkpoint("stale"); }));
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { first.renew(); }));
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { first.complete(); }));
  // The lock is lost, although no call has touched the queue since it expired.
  std::this_thread::sleep_for(110ms);
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { second.complete(); }));
  const DeadLetter letter = queue.dead_letters(9).at(0);
  ACTIVO_DETAIL_EXPECT(letter.reason == reason_max_deliveries && letter.delivery_count == 2);
  ACTIVO_DETAIL_EXPECT(!letter.last_error.empty() && tally(queue) == "0/0/0/1");
  // The lock is also lost if the message is back in the queue and nobody has taken it yet.
  const Queue brief = fresh_queue(broker, 1ms);
  Message mortal;
  mortal.time_to_live = 1h;
  brief.send(mortal);
  Delivery late = next(brief);
  ACTIVO_DETAIL_EXPECT(reaches(brief, "1/0/0/0") && throws<LockLost>([&] { late.complete(); }));
}

inline void failures(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 3);
  const std::string checkpoint{"half\0way", 8};
  queue.send(Message{"a"});
  next(queue).save_checkpoint(checkpoint);
  for (int count = 2; count <= 3; ++count) {
    Delivery again = next(broker.open(queue.name()));
    ACTIVO_DETAIL_EXPECT(again.delivery_count() == count && again.checkpoint() == checkpoint);
    again.renew();
    again.abandon();
  }
  ACTIVO_DETAIL_EXPECT(tally(queue) == "0/0/0/1" && queue.requeue_dead_letters() == 1);
  Delivery requeued = next(queue);
  ACTIVO_DETAIL_EXPECT(requeued.delivery_count() == 1 && requeued.checkpoint() == checkpoint);
  requeued.dead_letter("it's \xff");
  const std::vector<DeadLetter> letters = queue.dead_letters(9);
  ACTIVO_DETAIL_EXPECT(letters.size() == 1 && letters[0].message.body == "a" &&
                       letters[0].reason == "it's \xff");
}

inline void duplicates(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.send({Message{"a", "id"}, Message{"b", "id"}});
  ACTIVO_DETAIL_EXPECT(drain(queue) == "a");
  queue.send(Message{"c", "id"});
  ACTIVO_DETAIL_EXPECT(drain(queue).empty());
  for (const Millis window : {0ms, 20ms}) {
    const Queue brief = fresh_queue(broker, QueueOptions{60s, 10, 0, 10, window});
    ACTIVO_DETAIL_EXPECT(eventually([&] {
      brief.send(Message{"a", "id"});
      return brief.counts().ready >= 2;
    }));
  }
}

// Four receivers take all the messages, and give the bodies of those that they completed.
template <class Settle>
std::multiset<std::string> compete(Broker& broker, const Queue& queue, Settle settle) {
  std::vector<std::future<std::vector<std::string>>> receivers(4);
  for (auto& receiver : receivers) {
    receiver = std::async(std::launch::async, [&, own = broker.open(queue.name())] {
      std::vector<std::string> completed;
      for (Counts left{1}; left.ready + left.locked > 0; left = own.counts()) {
        for (Delivery& delivery : own.receive(5, 1ms)) {
          if (settle(delivery)) completed.push_back(delivery.message().body);
        }
      }
      return completed;
    });
  }
  std::multiset<std::string> all;
  for (auto& receiver : receivers) {
    for (std::string& body : receiver.get()) all.insert(std::move(body));
  }
  return all;
}

inline void competition(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  for (int i = 0; i < 2; ++i) queue.send(numbered(100));
  const auto completed = compete(broker, queue, [](Delivery& delivery) {
    delivery.complete();
    return delivery.delivery_count() == 1;
  });
  ACTIVO_DETAIL_EXPECT(completed.size() == 200 && completed.count("99") == 2);
}

inline void expiry_races_completion(Broker& broker) {
  const Queue queue = fresh_queue(broker, 10ms, 4);
  queue.send(numbered(60));
  auto ended = compete(broker, queue, [](Delivery& delivery) {
    std::this_thread::sleep_for(3ms);
    return !throws<LockLost>([&] { delivery.complete(); });
  });
  for (const DeadLetter& letter : queue.dead_letters(99)) ended.insert(letter.message.body);
  ACTIVO_DETAIL_EXPECT(ended.size() == 60 &&
                       std::adjacent_find(ended.begin(), ended.end()) == ended.end());
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
