// Conformance: messages that a queue sends by itself.
#pragma once

#include <chrono>
#include <thread>

#include "activo/mq/detail/conformance/support.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

inline void schedules(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Message tick{"tick", "same id", {{"k", "v"}}, Priority::high};
  const auto start = Clock::now();
  queue.send_every("often", 50ms, tick);
  for (int i = 0; i < 4; ++i) {
    broker.open(queue.name()).send_every("often", 50ms, tick);
    Delivery delivery = next(queue);
    ACTIVO_DETAIL_EXPECT(delivery.message().id == tick.id &&
                         delivery.message().properties == tick.properties);
    delivery.complete();
  }
  ACTIVO_DETAIL_EXPECT(Clock::now() - start >= 149ms);
  ACTIVO_DETAIL_EXPECT(queue.cancel_every("often") && !queue.cancel_every("often"));
  drain(queue);
  queue.send_every("rarely", century, in_session("s", "not yet"));
  ACTIVO_DETAIL_EXPECT(!queue.receive(120ms));
  // Nobody looks for many periods.
  queue.send_every("rarely", 10ms, Message{"replaced"});
  std::this_thread::sleep_for(100ms);
  ACTIVO_DETAIL_EXPECT(queue.counts().ready == 1 && queue.cancel_every("rarely"));
  ACTIVO_DETAIL_EXPECT(drain(queue) == "replaced");
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { queue.send_every("x", 0s, tick); }));
  const Queue short_one = fresh_queue(broker, QueueOptions{60s, 10, 2});
  short_one.send(in_session("s", "x"));
  for (const char* const name : {"often", "too"})
    short_one.send_every(name, 1ms, in_session("s", "x"));
  ACTIVO_DETAIL_EXPECT(reaches(short_one, "2/0/0/0"));
  std::this_thread::sleep_for(5ms);
  ACTIVO_DETAIL_EXPECT(tally(short_one) == "2/0/0/0" && short_one.cancel_every("often") &&
                       short_one.cancel_every("too"));
}

// Whether `holds()` stays true while the queue is looked at for `span`.
template <class Condition>
bool stays(Millis span, Condition holds) {
  for (const auto end = Clock::now() + span; Clock::now() < end; std::this_thread::sleep_for(2ms)) {
    if (!holds()) return false;
  }
  return holds();
}

inline void skipping_ticks(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.send_every("often", 5ms, Message{"tick"});
  ACTIVO_DETAIL_EXPECT(eventually([&] { return queue.counts().ready > 0; }));
  queue.send_every("often", 4ms, Message{"tick"});
  ACTIVO_DETAIL_EXPECT(stays(50ms, [&] { return tally(queue) == "1/0/0/0"; }));
  Delivery running = next(queue);
  ACTIVO_DETAIL_EXPECT(stays(50ms, [&] { return tally(queue) == "0/1/0/0"; }));
  running.dead_letter("it does not hold the schedule up");
  ACTIVO_DETAIL_EXPECT(reaches(queue, "1/0/0/1") && queue.cancel_every("often"));

  // With a delay of several periods, the last message is never the one that is ready.
  const Queue delayed = fresh_queue(broker);
  Message late;
  late.delay = 40ms;
  delayed.send_every("often", 10ms, late);
  ACTIVO_DETAIL_EXPECT(eventually([&] { return delayed.counts().ready > 0; }));
  ACTIVO_DETAIL_EXPECT(stays(150ms, [&] { return delayed.counts().ready <= 6; }));
  ACTIVO_DETAIL_EXPECT(delayed.cancel_every("often"));
}

// Nobody looks until a tick has passed. A delay that counted from that look would always leave the
// message scheduled. The store's clock is unknown, so the look may also come within the delay of a
// tick, and the check then tries again.
inline void delay_from_the_tick(Broker& broker) {
  Message late;
  late.delay = 50ms;
  ACTIVO_DETAIL_EXPECT(eventually([&] {
    const Queue queue = fresh_queue(broker);
    queue.send_every("often", 100ms, late);
    std::this_thread::sleep_for(130ms);
    const bool is_ready = queue.counts().ready == 1;
    return queue.cancel_every("often") && is_ready;
  }));
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
