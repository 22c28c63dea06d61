// Conformance: looking into a queue, and changing or deleting it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "activo/mq/detail/conformance/support.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

// Pages through the messages in a state, and returns their bodies joined together. The bodies are
// sorted, because partitions do not number messages in the order of sending.
inline std::string bodies_in(const Queue& queue, State state) {
  std::string bodies;
  std::int64_t last = 0;
  for (auto page = queue.peek(state, 2); !page.empty(); page = queue.peek(state, 2, last)) {
    ACTIVO_DETAIL_EXPECT(page.size() <= 2);
    for (const Entry& entry : page) {
      ACTIVO_DETAIL_EXPECT(entry.state == state && entry.number > last);
      last = entry.number;
      bodies += entry.message.body;
    }
  }
  std::sort(bodies.begin(), bodies.end());
  return bodies;
}

// Each body is also its id. "d" is dead, "l" is locked and returned, "s" is scheduled, and "a" to
// "c" and "e" are ready, with "e" behind "l".
inline Delivery fill_every_state(const Queue& queue) {
  queue.send(Message{"d", "d"});
  next(queue).dead_letter("unwanted");
  queue.send({Message{"l", "l", {}, {}, "session"}, Message{"e", "e", {}, {}, "session"}});
  Delivery held = next(queue);
  queue.send(
      {Message{"a", "a"}, Message{"b", "b", {{"k", "v"}}, Priority::low}, Message{"c", "c"}});
  queue.send(Message{"s", "s", {}, {}, {}, {}, {}, 1h});
  return held;
}

inline void peeking(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  Delivery held = fill_every_state(queue);
  held.save_checkpoint("half");
  ACTIVO_DETAIL_EXPECT(bodies_in(queue, State::ready) == "abce" &&
                       bodies_in(queue, State::dead) == "d");
  ACTIVO_DETAIL_EXPECT(bodies_in(queue, State::locked) == "l" &&
                       bodies_in(queue, State::scheduled) == "s");
  ACTIVO_DETAIL_EXPECT(queue.peek(State::ready, 0).empty() && tally(queue) == "4/1/1/1");
  const Queue other = broker.open(queue.name());
  const Entry running = other.find("l").value();
  ACTIVO_DETAIL_EXPECT(running.state == State::locked && running.checkpoint == "half" &&
                       running.delivery_count == 1 && running.message.session == "session");
  ACTIVO_DETAIL_EXPECT(running.number == queue.peek(State::locked, 9).at(0).number);
  ACTIVO_DETAIL_EXPECT(other.find("d")->reason == "unwanted" &&
                       other.find("e")->state == State::ready);
  ACTIVO_DETAIL_EXPECT(other.find("b")->message.properties.at("k") == "v");
  held.complete();
  queue.send(Message{"no id"});
  ACTIVO_DETAIL_EXPECT(!other.find("l") && !other.find("") && !fresh_queue(broker).find("a"));
  ACTIVO_DETAIL_EXPECT(bodies_in(queue, State::ready).find('e') != std::string::npos);
  // find() sees that a delay has ended, although nobody has received since.
  const Queue repeats = fresh_queue(broker, QueueOptions{60s, 10, 0, 10, 0s});
  repeats.send({Message{"old", "id"}, Message{"new", "id", {}, {}, {}, {}, {}, 10ms}});
  ACTIVO_DETAIL_EXPECT(eventually([&] { return repeats.find("id")->state == State::ready; }));
  ACTIVO_DETAIL_EXPECT(repeats.find("id")->message.body == "new");
}

inline void removing(Broker& broker) {
  const Queue queue = fresh_queue(broker, QueueOptions{60s, 10, 6});
  Delivery held = fill_every_state(queue);
  const Queue stranger = fresh_queue(broker);
  for (const char* const id : {"a", "s", "d", "l"}) {
    const std::int64_t number = queue.find(id).value().number;
    ACTIVO_DETAIL_EXPECT(!stranger.remove(number) && !stranger.requeue(number));
    ACTIVO_DETAIL_EXPECT(queue.remove(number) && !queue.remove(number) && !queue.find(id));
  }
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { held.complete(); }) && tally(queue) == "3/0/0/0");
  ACTIVO_DETAIL_EXPECT(!queue.remove(0) && !queue.remove(-1) && !queue.remove(INT64_MAX));
  ACTIVO_DETAIL_EXPECT(drain(queue).size() == 3);
  // A number is never used again, even after the queue has been empty.
  queue.send(Message{"first", "1", {}, {}, "session"});
  const std::int64_t first = queue.find("1").value().number;
  next(queue).complete();
  queue.send(std::vector<Message>(6, in_session("session", "x")));
  ACTIVO_DETAIL_EXPECT(!queue.remove(first) && tally(queue) == "6/0/0/0");
  ACTIVO_DETAIL_EXPECT(throws<QueueFull>([&] { queue.send(in_session("session", "y")); }));
}

inline void forgetting_ids(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Delivery held = fill_every_state(queue);
  for (const char* const id : {"a", "s", "d"}) {
    queue.remove(queue.find(id).value().number);
    queue.send({Message{"again", id}, Message{"a duplicate", id}});
    ACTIVO_DETAIL_EXPECT(queue.find(id).value().message.body == "again");
  }
  ACTIVO_DETAIL_EXPECT(queue.purge(State::ready) == 6 && queue.purge(State::locked) == 1);
  queue.send({Message{"b", "b"}, Message{"l", "l", {}, {}, "session"}});
  ACTIVO_DETAIL_EXPECT(drain(queue).size() == 2);
  queue.send(Message{"completed, so still a duplicate", "b"});
  ACTIVO_DETAIL_EXPECT(tally(queue) == "0/0/0/0");

  // The id stays for a newer message that has it too.
  const Queue twice = fresh_queue(broker, QueueOptions{60s, 10, 0, 99, 0s});
  twice.send(Message{"old", "id"});
  const std::int64_t old = twice.find("id").value().number;
  twice.set_options({});
  twice.send(Message{"new", "id"});
  ACTIVO_DETAIL_EXPECT(twice.remove(old));
  twice.send(Message{"a duplicate", "id"});
  ACTIVO_DETAIL_EXPECT(drain(twice) == "new");
}

inline void requeuing_and_purging(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.send(Message{std::string(100'000, 'x'), "large"});
  Delivery large = next(queue);
  large.save_checkpoint("half");
  large.dead_letter("later");
  Delivery held = fill_every_state(queue);
  const std::int64_t number = queue.find("large").value().number;
  ACTIVO_DETAIL_EXPECT(!queue.requeue(queue.find("a")->number) && !queue.requeue(-1));
  ACTIVO_DETAIL_EXPECT(queue.requeue(number) && !queue.requeue(number));
  const Entry again = queue.find("large").value();
  ACTIVO_DETAIL_EXPECT(again.state == State::ready && again.number > number &&
                       again.reason.empty());
  ACTIVO_DETAIL_EXPECT(again.delivery_count == 0 && again.checkpoint == "half" &&
                       again.message.body.size() == 100'000);
  // A delayed message that is second in its session counts as ready. It becomes scheduled only once
  // the first has gone.
  Message delayed = in_session("delays", "x");
  delayed.delay = 1h;
  queue.send({delayed, delayed, in_session("more", "y"), delayed});
  ACTIVO_DETAIL_EXPECT(queue.purge(State::scheduled) == 2 && tally(queue) == "7/1/1/1");
  ACTIVO_DETAIL_EXPECT(queue.purge(State::ready) == 7 && tally(queue) == "0/1/1/1");
  ACTIVO_DETAIL_EXPECT(queue.purge(State::dead) == 1 && queue.purge(State::dead) == 0);
  ACTIVO_DETAIL_EXPECT(queue.purge(State::locked) == 1 && tally(queue) == "0/0/1/0");
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { held.renew(); }));
}

inline void changing_options(Broker& broker) {
  const Queue queue = fresh_queue(broker, QueueOptions{60s, 10, 0, 4});
  const QueueOptions& before = queue.options();
  const auto send = [&](const char* body) { queue.send(in_session("one partition", body)); };
  send("a");
  send("b");
  broker.open(queue.name()).set_options({50s, 1, 3, 8, 0s, "new\nlabel"});
  const QueueOptions now = queue.options();
  ACTIVO_DETAIL_EXPECT(now.lock_duration == 50s && now.max_deliveries == 1 && now.max_length == 3);
  ACTIVO_DETAIL_EXPECT(now.duplicate_window == 0s && now.label == "new\nlabel" &&
                       before.max_body_size == 4);
  send("8 bytes.");
  // Messages that were sent before the limit was set count towards it.
  ACTIVO_DETAIL_EXPECT(throws<QueueFull>([&] { send("c"); }));
  next(queue).abandon();
  send("c");
  ACTIVO_DETAIL_EXPECT(tally(queue) == "3/0/0/1");
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { queue.set_options({0s}); }));
  queue.set_options({20ms, 9, 0, 1});
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { send("two"); }));
  send("d");
  const Delivery brief = next(queue);
  ACTIVO_DETAIL_EXPECT(next(queue).delivery_count() == 2);
}

inline void listing_and_deleting(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 3);
  const std::string name = queue.name();
  const auto listed = [&](const std::string& wanted) {
    const std::vector<std::string> names = broker.queues();
    ACTIVO_DETAIL_EXPECT(std::is_sorted(names.begin(), names.end()));
    for (const std::string& each : names) check_name(each);
    return std::count(names.begin(), names.end(), wanted);
  };
  ACTIVO_DETAIL_EXPECT(!broker.open_existing(name + "x") && !broker.remove(name + "x"));
  ACTIVO_DETAIL_EXPECT(listed(name) == 1 && listed(name + "x") == 0);
  Delivery held = fill_every_state(broker.open_existing(name).value());
  queue.send_every("often", 1ms, Message{"tick"});
  const Queue idle = fresh_queue(broker);
  auto waiting = std::async(std::launch::async, [&] { return idle.receive(patience); });
  ACTIVO_DETAIL_EXPECT(broker.remove(idle.name()) &&
                       waiting.wait_for(patience / 2) == std::future_status::ready);
  ACTIVO_DETAIL_EXPECT(throws<QueueGone>([&] { return waiting.get(); }));
  ACTIVO_DETAIL_EXPECT(broker.remove(name) && listed(name) == 0 && !broker.open_existing(name));
  // A queue that is created under the same name has no messages or ids of the removed queue, whose
  // handles keep failing.
  const Queue reborn = broker.open(name);
  reborn.send(Message{"again", "a"});
  ACTIVO_DETAIL_EXPECT(throws<QueueGone>([&] { queue.send(Message{}); }));
  ACTIVO_DETAIL_EXPECT(throws<QueueGone>([&] { queue.receive(0s); }));
  ACTIVO_DETAIL_EXPECT(throws<QueueGone>([&] { held.complete(); }));
  ACTIVO_DETAIL_EXPECT(reborn.options().max_deliveries == 10 && drain(reborn) == "again");
}

inline void deferring(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 1);
  queue.send({in_session("s", "a"), in_session("s", "b")});
  const auto start = Clock::now();
  next(queue).defer(100ms);
  Delivery again = next(queue);
  ACTIVO_DETAIL_EXPECT(again.message().body == "a" && again.delivery_count() == 1);
  ACTIVO_DETAIL_EXPECT(Clock::now() - start >= 99ms);
  again.defer(1h);
  ACTIVO_DETAIL_EXPECT(tally(queue) == "1/0/1/0" && throws<LockLost>([&] { again.defer(0s); }));
}

inline void age_after_a_delay(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  // A store without administration need not keep this promise. Its Unsupported ends the check here.
  queue.peek(State::ready, 1);
  Message delayed;
  delayed.delay = 300ms;
  const auto start = Clock::now();
  queue.send(delayed);
  next(queue).abandon();
  ACTIVO_DETAIL_EXPECT(eventually([&] { return queue.counts().oldest_age > 0ms; }));
  const Millis age = queue.counts().oldest_age;
  ACTIVO_DETAIL_EXPECT(age <= Clock::now() - start - 298ms);
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
