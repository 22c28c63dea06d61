// Conformance: a queue's pause, and its limits over all receivers. A batch with no ids goes to one
// partition, so the checks hold there too.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <thread>
#include <vector>

#include "activo/mq/detail/conformance/support.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

// Whether a receiver that is waiting gets a message once `change()` has been made.
template <class Change>
bool wakes_after(const Queue& queue, Change change) {
  std::optional<Delivery> got;
  const Clock::time_point start = Clock::now();
  std::thread receiver{[&] { throws<Error>([&] { got = queue.receive(patience); }); }};
  std::this_thread::sleep_for(30ms);
  const bool has_failed = throws<Error>(change);
  receiver.join();
  return !has_failed && got && Clock::now() - start < patience;
}

inline void pausing_a_queue(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Queue other = broker.open(queue.name());
  ACTIVO_DETAIL_EXPECT(!queue.paused());
  queue.send(Message{"running"});
  Delivery running = next(queue);
  queue.pause();
  queue.pause();
  queue.send({Message{"plain"}, in_session("s", "in a session")});
  queue.set_options({30s});
  ACTIVO_DETAIL_EXPECT(other.paused() && !other.receive(20ms) && other.receive(9, 0s).empty());
  running.renew();
  running.complete();
  ACTIVO_DETAIL_EXPECT(tally(queue) == "2/0/0/0" &&
                       queue.peek(State::ready, 1).at(0).delivery_count == 0);
  ACTIVO_DETAIL_EXPECT(wakes_after(other, [&] { queue.resume(); }) && !other.paused());
}

inline void limiting_locks(Broker& broker) {
  QueueOptions options;
  options.max_locked = 3;
  const Queue queue = fresh_queue(broker, options);
  const Queue other = broker.open(queue.name());
  queue.send(numbered(9));
  std::vector<Delivery> held = queue.receive(2, 0s);
  std::vector<Delivery> rest = other.receive(9, 0s);
  ACTIVO_DETAIL_EXPECT(held.size() == 2 && rest.size() == 1 && !other.receive(20ms));
  ACTIVO_DETAIL_EXPECT(wakes_after(other, [&] { held[0].complete(); }));
  held[0] = next(queue);
  ACTIVO_DETAIL_EXPECT(wakes_after(other, [&] { held[1].dead_letter("no"); }));
  options.max_locked = 1;
  queue.set_options(options);
  ACTIVO_DETAIL_EXPECT(!other.receive(0s) && tally(queue) == "5/2/0/1");
  options.max_locked = 0;
  ACTIVO_DETAIL_EXPECT(wakes_after(other, [&] { queue.set_options(options); }));
  // A holder that has died keeps its place only until its lock expires.
  options = {50ms};
  options.max_locked = 1;
  const Queue brief = fresh_queue(broker, options);
  brief.send(numbered(2));
  const Delivery dead = next(brief);
  ACTIVO_DETAIL_EXPECT(next(brief).delivery_count() == 2);
}

inline void limiting_the_rate(Broker& broker) {
  QueueOptions options;
  options.rate_limit = 4;
  options.rate_period = 1h;
  const Queue queue = fresh_queue(broker, options);
  const Queue other = broker.open(queue.name());
  queue.send(numbered(20));
  std::vector<Delivery> first = queue.receive(3, 0s);
  queue.complete(first);
  ACTIVO_DETAIL_EXPECT(first.size() == 3 && other.receive(9, 0s).size() == 1 &&
                       !other.receive(20ms));
  ACTIVO_DETAIL_EXPECT(tally(queue) == "17/0/0/0" &&
                       queue.peek(State::ready, 2).at(1).delivery_count == 0);
  options.rate_limit = 5;
  ACTIVO_DETAIL_EXPECT(wakes_after(other, [&] { queue.set_options(options); }) &&
                       !other.receive(0s));

  // However long it has been idle, 11 messages at 5 in a period take two periods.
  options.rate_period = 60ms;
  const Queue steady = fresh_queue(broker, options);
  steady.send(numbered(11));
  std::this_thread::sleep_for(200ms);
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < 11; ++i) {
    Delivery delivery = next(steady);
    ACTIVO_DETAIL_EXPECT(delivery.delivery_count() == 1);
    delivery.complete();
  }
  ACTIVO_DETAIL_EXPECT(Clock::now() - start >= 119ms && Clock::now() - start < patience);
  options.rate_period = {};
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { steady.set_options(options); }));
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
