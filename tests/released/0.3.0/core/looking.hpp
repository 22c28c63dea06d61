// Seeing what is stuck: SchedulerOptions, Scheduler::objects and ObjectStats.
#pragma once

#include <atomic>
#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <vector>

#include <activo/trace.hpp>

#include "earlier.hpp"

namespace released::v0_3 {

inline void check_scheduler_options() {
  using activo::Scheduler, activo::SchedulerOptions;
  std::atomic<unsigned> started{0};
  const auto note = [&](std::size_t index) { started += 1U << index; };
  const Scheduler three{3, SchedulerOptions{}.name("shop").on_thread_start(note)};
  EXPECT(started == 7);

  const SchedulerOptions failing =
      SchedulerOptions{}.on_thread_start([](std::size_t) { throw Mishap{}; });
  EXPECT_THROWS(Mishap, Scheduler(1, activo::PriorityAndFIFO{}, failing));
  EXPECT_THROWS(std::invalid_argument, Scheduler(activo::manual, failing));
  EXPECT_THROWS(std::invalid_argument,
                Scheduler(activo::manual, activo::PriorityAndFIFO{}, failing));
  EXPECT_THROWS(std::invalid_argument, Scheduler(activo::simulated, failing));
  EXPECT_THROWS(std::invalid_argument,
                Scheduler(activo::simulated, 1, activo::PriorityAndFIFO{}, failing));

  // A trace has the scheduler's name, and the calls that still wait.
  Scheduler named{activo::simulated, 1, SchedulerOptions{}.name("shop")};
  const activo::Trace trace{named};
  const Proxy<Log> log = activo::make_active<Log>(named, ObjectOptions{}.name("orders"));
  log.post(&Log::open);
  std::ostringstream text;
  trace.write(text);
  EXPECT(contains(text.str(), "shop") && contains(text.str(), "orders"));
}

inline void check_objects_with_work() {
  Simulation sim;
  const Promise<void> backend;
  const Proxy<Log> idle = sim.make_log();
  const Proxy<Log> waiting = sim.make_log(ObjectOptions{}.name("waiting"));
  const Proxy<Log> orders = sim.make_log(ObjectOptions{}.name("orders").max_in_flight(2));
  waiting.post(with(activo::when(&Log::is_open)), &Log::add, 'g');
  for (int i = 0; i < 3; ++i) waiting.post(with(activo::after(1h)), &Log::add, 'd');
  for (int i = 0; i < 7; ++i) orders.post([&](Log&) { return backend.future(); });
  sim.settle();

  const std::vector<activo::ObjectStats> found = sim.scheduler.objects();
  EXPECT(found.size() == 2 && found[0].name == "orders" && found[1].name == "waiting");
  EXPECT(found[0].queued == 5 && found[0].in_flight == 2 && found[0].running == 0);
  EXPECT(found[1].queued == 0 && found[1].held == 1 && found[1].sleeping == 3);
  backend.set_value();
}

inline void check_a_stuck_object() {
  const Promise<void> entered;
  const Promise<void> go_on;
  activo::Scheduler scheduler;
  const Proxy<Log> log = activo::make_active<Log>(scheduler);
  log.post([&](Log&) {
    entered.set_value();
    go_on.future().wait();
  });
  entered.future().wait();
  EXPECT(scheduler.objects().at(0).running == 1);
  EXPECT(eventually([&] { return scheduler.objects().at(0).running_for > 0s; }));
  go_on.set_value();
}

inline void check_looking() {
  const activo::ObjectStats in_order{"name", 1, 2, 3, 4, 5, 6s};
  EXPECT(in_order.queued == 1 && in_order.held == 2 && in_order.sleeping == 3);
  EXPECT(in_order.running == 4 && in_order.in_flight == 5 && in_order.running_for == 6s);
  check_scheduler_options();
  check_objects_with_work();
  check_a_stuck_object();
}

}  // namespace released::v0_3
