// The rules that 0.3.0 changes. Those of coroutines are in coroutines.cpp.
#pragma once

#include <string>

#include "earlier.hpp"

namespace released::v0_3 {

inline void check_unread_failures() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log(ObjectOptions{}.capacity(1));
  {
    const Future<void> unread = log.call(&Log::fail);
    unread.wait();
    EXPECT(unread.ready() && sim.errors.empty());
  }
  EXPECT(sim.errors.size() == 1 && is<Mishap>(sim.errors[0]));

  EXPECT(log.post(&Log::open) && !log.post(&Log::open));
  EXPECT(is<activo::QueueFull>(log.call(&Log::open).error()) && sim.errors.size() == 1);
  log.call(&Log::open);
  EXPECT(sim.errors.size() == 2 && is<activo::QueueFull>(sim.errors[1]));

  sim.scheduler.shutdown();
  log.call(&Log::open);
  EXPECT(sim.errors.size() == 3 && is<activo::Stopped>(sim.errors[2]));
}

inline void check_draining() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log();
  const Proxy<Log> slow = sim.make_log();
  const Promise<void> never;
  const auto pause = [&](Log&) { return sim.scheduler.timer(1h); };
  const Future<std::string> chained = log.call([&](Log&) {
    return slow.call(pause).then(log, [](Log&) { return std::string{"to the end"}; });
  });
  const Future<void> promised = log.call([&](Log&) { return never.future(); });
  const Future<void> timed = log.call([&](Log&) { return sim.scheduler.timer(2h); });
  sim.settle();
  log.shutdown().get();
  EXPECT(chained.get() == "to the end" && is_cancelled(promised) && is_cancelled(timed));
}

inline void check_held_keys() {
  Simulation sim;
  const activo::Pool<Log> pool = activo::make_pool<Log>(sim.scheduler, 2);
  const Promise<void> work;
  pool.post(with(activo::key(1)), [&](Log&) { return work.future(); });
  const Future<void> same = pool.call(with(activo::key(1)), &Log::open);
  const Future<void> other = pool.call(with(activo::key(2)), &Log::open);
  sim.settle();
  EXPECT(!same.ready() && has_succeeded(other));
  work.set_value();
  sim.settle();
  EXPECT(has_succeeded(same));

  const auto follow_up = [&](Log&) { return pool.call(with(activo::key(1)), &Log::open); };
  EXPECT_THROWS(activo::Deadlock, pool.call(with(activo::key(1)), follow_up).get());
}

inline void check_waits_in_continuations() {
  const Promise<void> start;
  const Promise<void> own;
  std::string order;
  const Future<void> set_off = own.future().then([&] { order += 'b'; });
  start.future().then([&] {
    order += 'a';
    own.set_value();
    set_off.wait();
    order += 'c';
  });
  start.future().then([&] { order += 'd'; });
  start.set_value();
  EXPECT(order == "abcd");
}

// The only worker is held until the end, so it can neither end the wait nor see the time pass.
inline void check_within() {
  const Promise<void> entered;
  const Promise<void> go_on;
  activo::Scheduler scheduler;
  const Proxy<Log> log = activo::make_active<Log>(scheduler, ObjectOptions{}.name("orders"));
  log.post([&](Log&) {
    entered.set_value();
    go_on.future().wait();
  });
  entered.future().wait();
  const Future<void> awaited = log.call(&Log::open).within(scheduler, 1ms);
  awaited.wait();
  EXPECT(is<activo::Timeout>(awaited.error()) && contains(what(awaited.error()), "orders"));

  const Promise<void> tardy;
  const Future<void> late = tardy.future().within(scheduler, 1ms);
  const auto limit = scheduler.now() + 1ms;
  EXPECT(eventually([&] { return scheduler.now() > limit; }));
  tardy.set_value();
  EXPECT_THROWS(activo::Timeout, late.get());
  go_on.set_value();
}

inline void check_blocking_oneself() {
  activo::Scheduler scheduler;
  const Proxy<Log> log =
      activo::make_active<Log>(scheduler, ObjectOptions{}.capacity(1, activo::Overflow::block));
  const auto overfill = [&](Log&) {
    return log.post(&Log::add, 'a') && log.post(&Log::add, 'b') && log.post(&Log::add, 'c');
  };
  EXPECT(log.call(overfill).get() && text_of(log) == "abc");
}

inline void check_priorities_through_shared_futures() {
  Simulation sim;
  const Proxy<Log> log = sim.make_log();
  log.post(&Log::add, 'a');
  const Future<void> shared = log.call(&Log::add, 'b');
  shared.then([] {}).set_priority(Priority::high);
  const Future<void> first = shared.then([] {});
  first.set_priority(Priority{-500});
  EXPECT(text_of(log) == "ba");

  log.post(&Log::add, 'c');
  const Future<void> next = log.call(&Log::add, 'd');
  const Future<void> other = next.then([] {});
  next.then([] {}).set_priority(Priority::high);
  EXPECT(text_of(log) == "badc");
}

inline void check_changed_rules() {
  check_unread_failures();
  check_draining();
  check_held_keys();
  check_waits_in_continuations();
  check_within();
  check_blocking_oneself();
  check_priorities_through_shared_futures();
}

}  // namespace released::v0_3
