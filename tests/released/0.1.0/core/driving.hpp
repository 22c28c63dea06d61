// Manual and simulated schedulers, statistics and traces.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <type_traits>

#include <activo/trace.hpp>

#include "log.hpp"

namespace released {

static_assert(std::is_same_v<decltype(activo::manual), const activo::Manual>);
static_assert(std::is_same_v<decltype(activo::simulated), const activo::Simulated>);

inline void check_manual() {
  int wakes = 0;
  activo::Scheduler scheduler{activo::manual};
  scheduler.on_wake([&] { ++wakes; });
  const auto log = activo::make_active<Log>(scheduler);
  EXPECT(!scheduler.run_one() && !scheduler.next_timer());

  const int wakes_when_idle = wakes;
  const auto first = log.call(&Log::read);
  for (int i = 0; i < 3; ++i) log.post(&Log::add, 'a');
  EXPECT(wakes > wakes_when_idle && !first.ready());
  EXPECT_THROWS(activo::Deadlock, first.wait());
  EXPECT(scheduler.run_one() && first.ready());
  EXPECT(scheduler.run_for(0s) == 1);
  EXPECT(scheduler.run_for(1h) == 2);
  EXPECT(scheduler.run_for(1h) == 0);

  const activo::Clock::time_point before = scheduler.now();
  log.post(activo::with(activo::after(1h)), &Log::read);
  EXPECT(!scheduler.run_one());
  const std::optional<activo::Clock::time_point> due = scheduler.next_timer();
  EXPECT(due >= before + 1h && due <= scheduler.now() + 1h);
  EXPECT_THROWS(std::logic_error, scheduler.advance(1h));
}

inline void check_that_threads_are_not_driven() {
  activo::Scheduler scheduler;
  EXPECT_THROWS(std::logic_error, scheduler.run_one());
  EXPECT_THROWS(std::logic_error, scheduler.run_for(1ms));
  EXPECT_THROWS(std::logic_error, scheduler.on_wake([] {}));
  EXPECT_THROWS(std::logic_error, scheduler.next_timer());
  EXPECT_THROWS(std::logic_error, scheduler.advance(1ms));
}

inline void check_simulated() {
  activo::Scheduler scheduler{activo::simulated};
  const activo::Clock::time_point start = scheduler.now();
  const auto tomorrow = activo::make_active<Log>(scheduler).call(
      activo::with(activo::after(24h)), [&](Log&) { return scheduler.now(); });
  scheduler.advance(22h);
  EXPECT(scheduler.now() == start + 22h && !tomorrow.ready());
  EXPECT(!tomorrow.wait_for(1h) && scheduler.now() == start + 23h);
  EXPECT(tomorrow.get() == start + 24h);
}

inline std::string order_with_seed(std::uint64_t seed) {
  std::string order;
  activo::Scheduler scheduler{activo::simulated, seed};
  for (const char* const letters : {"ab", "cd", "ef"}) {
    const auto object = activo::make_active<int>(scheduler);
    for (int i = 0; i < 2; ++i) object.post([&order, c = letters[i]](int&) { order += c; });
  }
  scheduler.wait_idle();
  return order;
}

inline void check_seeds() {
  EXPECT(order_with_seed(0) == "abcdef");
  std::set<std::string> orders;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const std::string order = order_with_seed(seed);
    EXPECT(order == order_with_seed(seed) && order.size() == 6);
    EXPECT(order.find('a') < order.find('b') && order.find('e') < order.find('f'));
    orders.insert(order);
  }
  EXPECT(orders.size() > 1);
}

inline void check_stats() {
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  EXPECT(log.call([&](Log&) { return scheduler.stats().running; }).get() == 1);
  for (int i = 0; i < 2; ++i) log.post(activo::with(activo::when(&Log::is_open)), &Log::read);
  for (int i = 0; i < 3; ++i) log.post(activo::with(activo::after(1h)), &Log::read);
  scheduler.wait_idle();
  const auto other = activo::make_active<Log>(scheduler);
  for (int i = 0; i < 4; ++i) other.post(&Log::read);

  const activo::SchedulerStats stats = scheduler.stats();
  EXPECT(stats.accepted == 10 && stats.ran == 1 && stats.running == 0);
  EXPECT(stats.held == 2 && stats.sleeping == 3 && stats.queued == 4);
}

inline std::string json_of(const activo::Trace& trace) {
  std::ostringstream json;
  trace.write(json);
  return json.str();
}

inline void check_trace() {
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler, activo::ObjectOptions{}.name("diary"));
  const auto succeed_and_fail = [&] {
    log.call(activo::with(activo::Priority{77}), &Log::read).wait();
    log.call(&Log::fail).wait();
    scheduler.wait_idle();
  };
  {
    const activo::Trace trace{scheduler};
    EXPECT_THROWS(std::logic_error, activo::Trace{scheduler});
    succeed_and_fail();
    const std::string json = json_of(trace);
    for (const char* const part :
         {R"("traceEvents":[)", R"("name":"diary")", R"("cat":"wait")", R"("cat":"run")",
          R"("ph":"X")", R"("priority":77)", R"("outcome":"succeeded")", R"("outcome":"failed")"}) {
      EXPECT(contains(json, part));
    }
  }
  EXPECT_THROWS(std::invalid_argument, activo::Trace(scheduler, 0));
  const activo::Trace newest{scheduler, 1};
  succeed_and_fail();
  EXPECT(contains(json_of(newest), "failed") && !contains(json_of(newest), "succeeded"));
}

inline void check_driving() {
  check_manual();
  check_that_threads_are_not_driven();
  check_simulated();
  check_seeds();
  check_stats();
  check_trace();
}

}  // namespace released
