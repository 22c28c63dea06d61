// Conformance: a message is dead-lettered only for its own failures.
#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "activo/mq/detail/conformance/processor_limits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

// Does to the queue's `count` messages what a process does that dies with all of them in its hands.
inline void die_with(const Queue& queue, std::size_t count) {
  ManagedStore& store = managed(Access::inside(queue)->store());
  store.single_out({});  // A store that cannot excuse a message ends the check here.
  const QueueOptions& usual = queue.options();
  queue.set_options({1ms, usual.max_deliveries});
  ACTIVO_DETAIL_EXPECT(store.claim_together(1, random_number(), count).claims.size() == count);
  queue.set_options(usual);
  ACTIVO_DETAIL_EXPECT(reaches(queue, std::to_string(count) + "/0/0/0"));
}

inline void dying_together(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 2);
  queue.send(numbered(4));
  die_with(queue, 4);
  die_with(queue, 4);
  Reports reports;
  std::atomic<int> running{0};
  std::atomic<bool> overlapped{false};
  const auto handler = [&](Delivery& d) {
    if (++running > 1) overlapped = true;
    const bool is_alone = eventually([&] { return queue.counts().locked == 1; });
    if (--running > 0 || !is_alone) overlapped = true;
    if (d.message().body == "3" && d.delivery_count() == 3) d.abandon(1h);
  };
  Processor processor{queue, handler, reports.options(4)};
  ACTIVO_DETAIL_EXPECT(reaches(queue, "0/0/1/0"));
  processor.stop();
  ACTIVO_DETAIL_EXPECT(!overlapped && reports.of("0") == "c3" && reports.of("3") == "a3");
  // It has survived by itself, so only that delivery counts.
  ACTIVO_DETAIL_EXPECT(queue.peek(State::scheduled, 1).at(0).delivery_count == 1);
}

inline void dying_alone(Broker& broker) {
  const Queue queue = fresh_queue(broker, 300ms, 1);
  queue.send(numbered(3));
  die_with(queue, 3);
  // A batch has only one such message. On a slow machine the lock may expire before it is singled
  // out, and the message then comes once more.
  std::vector<std::vector<Delivery>> dropped;
  ACTIVO_DETAIL_EXPECT(eventually([&] {
    ACTIVO_DETAIL_EXPECT(dropped.emplace_back(queue.receive(9, 10ms)).size() <= 1);
    return queue.counts().dead == 3;
  }));
  for (const DeadLetter& letter : queue.dead_letters(9))
    ACTIVO_DETAIL_EXPECT(letter.reason == reason_max_deliveries && letter.delivery_count >= 2);
}

inline void never_starting(Broker& broker) {
  struct Worker {};
  const Queue queue = fresh_queue(broker, 60s, 1);
  queue.send(numbered(8));
  Scheduler scheduler{1};
  const auto worker = make_active<Worker>(scheduler);
  const Promise<void> release;
  worker.post([released = release.future()](Worker&) { released.wait_for(2 * patience); });
  Reports reports;
  ProcessorOptions options = reports.options(8);
  options.handler_timeout = 50ms;
  const auto handler = [&](Delivery&) { return worker.call([](Worker&) {}); };
  Processor processor{queue, handler, options};
  const bool claims_less = eventually([&] { return processor.concurrency() < 8; });
  release.set_value();
  ACTIVO_DETAIL_EXPECT(claims_less && reaches(queue, "0/0/0/0"));

  scheduler.shutdown();
  queue.send(Message{"refused"});
  ACTIVO_DETAIL_EXPECT(eventually([&] { return reports.of("refused").find("g1!g1!") == 0; }));
  processor.stop();
  ACTIVO_DETAIL_EXPECT(next(queue).delivery_count() == 1);
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
