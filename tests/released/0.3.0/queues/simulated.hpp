// A broker and a processor on a simulated scheduler, and the changed rules that involve time.
#pragma once

#include <chrono>
#include <stdexcept>
#include <vector>

#include "../../0.1.0/queues/shortcuts.hpp"
#include "../core/earlier.hpp"

namespace released::v0_3 {

struct SimulatedQueue : Simulation {
  explicit SimulatedQueue(const mq::QueueOptions& options = {})
      : queue(mq::MemoryBroker{scheduler}.open("q", options)) {}

  mq::Queue queue;
};

inline constexpr std::chrono::system_clock::time_point year_2000{946'684'800s};

inline void check_times() {
  SimulatedQueue sim{{1000h, 9, 0, 9, 1h, "", 0, 1, 10h, 5h}};
  sim.queue.send({{"", "late", {}, Priority::high, "", "", "", 1h}, {"", "next"}});
  sim.scheduler.advance(2h);
  mq::Delivery delivery = take(sim.queue);
  sim.scheduler.advance(1h);
  delivery.renew();
  sim.scheduler.advance(2h);
  const mq::Entry held = sim.queue.find("late").value();
  EXPECT(held.sent_at == year_2000 && held.due_at == year_2000 + 1h);
  EXPECT(held.locked_at == year_2000 + 2h && sim.queue.counts().longest_held == 3h);

  delivery.complete("result");
  sim.scheduler.advance(4h);
  EXPECT(sim.queue.find("late") && !sim.queue.receive(0s));
  sim.scheduler.advance(4h);
  EXPECT(!sim.queue.find("late") && sim.queue.receive(0s));
}

inline void check_ticks() {
  SimulatedQueue sim{{1000h}};
  sim.queue.send_every("daily", 24h, {"tick", "", {}, Priority::normal, "", "", "", 9h});
  EXPECT(sim.queue.schedules().at(0).next == year_2000 + 24h);
  sim.scheduler.advance(30h);
  EXPECT(sim.queue.peek(mq::State::scheduled, 9).at(0).due_at == year_2000 + 33h);
  sim.scheduler.advance(24h);
  EXPECT(holds(sim.queue, {1}));
  mq::Delivery slow = take(sim.queue);
  sim.scheduler.advance(24h);
  EXPECT(holds(sim.queue, {0, 1}));
  slow.complete();
  sim.scheduler.advance(30h);
  EXPECT(drain(sim.queue) == "tick");
}

inline void check_many_in_flight() {
  SimulatedQueue sim{{1000h}};
  sim.queue.send(std::vector<mq::Message>(50));
  const auto wait = [&](mq::Delivery&) { return sim.scheduler.timer(1min); };
  EXPECT_THROWS(std::invalid_argument, mq::Processor(sim.scheduler, sim.queue, wait, {100'001}));
  const mq::Processor processor{sim.scheduler, sim.queue, wait, {100'000}};
  sim.scheduler.advance(30s);
  EXPECT(holds(sim.queue, {0, 50}));
  sim.scheduler.advance(1min);
  EXPECT(holds(sim.queue, {}));
}

inline void check_work_that_never_starts() {
  SimulatedQueue sim{{1h, 1}};
  const Proxy<Log> log = sim.make_log();
  log.shutdown().get();
  sim.queue.send({"", "id"});
  int refusals = 0;
  const auto count = [&](const std::exception_ptr& error) {
    refusals += is<activo::Stopped>(error);
  };
  const auto hand_on = [&](mq::Delivery&) { return log.call(&Log::open); };
  mq::Processor processor{sim.scheduler, sim.queue, hand_on, {1, true, count}};
  sim.scheduler.advance(10s);
  processor.stop();
  EXPECT(refusals > 1 && sim.queue.counts().dead == 0 && sim.queue.find("id")->delivery_count == 0);
}

inline void check_crashes() {
  SimulatedQueue sim{{1h, 1}};
  sim.queue.send({{"a", "1"}, {"b", "2"}});
  const std::vector<mq::Delivery> together = sim.queue.receive(9, 0s);
  sim.scheduler.advance(2h);
  EXPECT(together.size() == 2 && holds(sim.queue, {2}));
  const std::vector<mq::Delivery> alone = sim.queue.receive(9, 0s);
  EXPECT(alone.size() == 1 && alone[0].delivery_count() == 2);
  sim.scheduler.advance(2h);
  EXPECT(holds(sim.queue, {1, 0, 0, 1}));
}

inline void check_in_simulated_time() {
  check_times();
  check_ticks();
  check_many_in_flight();
  check_work_that_never_starts();
  check_crashes();
}

}  // namespace released::v0_3
