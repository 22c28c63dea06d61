// A message that is cancelled, held or given another priority leaves nothing in the way of others.
#include "support/any_scheduler.hpp"

TEST_CASE_METHOD(AnyScheduler, "new priorities and cancels leave the count of queued calls exact") {
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  const auto first = log.call(&Log::add, 1);
  const auto second = log.call(&Log::add, 2);
  for (int i = 1; i <= 20; ++i) CHECK(second.set_priority(Priority{i}));
  CHECK(scheduler.stats().queued == 2);
  CHECK(first.cancel());
  CHECK(scheduler.stats().queued == 1);
  scheduler.resume();
  CHECK(items_of(log) == Ints{2});
}

TEST_CASE("an object's later calls pass one that its own strategy puts first and a guard holds") {
  Scheduler scheduler{manual};
  const auto oldest_first = [](const MessageInfo& a, const MessageInfo& b) {
    return a.sequence < b.sequence;
  };
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.strategy(oldest_first));
  const auto held = log.call(with(Priority::low, when(&Log::is_open)), &Log::add, 0);
  scheduler.wait_idle();
  // From here on the scheduler is busy, so nothing of a low priority gets a turn.
  const auto busy =
      make_active<int>(scheduler).start([](int&, StepContext&) -> Step<void> { return more(); });
  for (int i = 1; i <= 3; ++i) {
    const auto urgent = log.call(with(Priority::highest), &Log::add, i);
    for (int turns = 0; turns < 10; ++turns) scheduler.run_one();
    CHECK(urgent.ready());
  }
  CHECK_FALSE(held.ready());
  scheduler.shutdown(Shutdown::cancel);
}

TEST_CASE_METHOD(AnyScheduler, "a call that has waited for room is dropped by when it came") {
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(2, Overflow::drop_oldest));
  scheduler.suspend();
  const auto first = log.call(&Log::add, 1);
  log.post(with(replace(0)), &Log::add, 2);
  const auto room = log.post_when_room(&Log::add, 3);
  log.post(with(replace(0)), &Log::add, 4);  // It is admitted before 3, but came later.
  first.cancel();
  CHECK(room.ready());
  log.post(&Log::add, 5);
  scheduler.resume();
  CHECK(items_of(log) == Ints{4, 5});
}

TEST_CASE_METHOD(AnyScheduler, "a pool with its own strategy goes on after a keyed call's cancel") {
  Ints ran;
  const auto pool = make_pool<int>(scheduler, 1, ObjectOptions{}.strategy(PriorityAndLIFO{}));
  scheduler.suspend();
  const auto first = pool.call(with(key(1)), [&](int&) { ran.push_back(1); });
  const auto second = pool.call(with(key(1)), [&](int&) { ran.push_back(2); });
  CHECK(first.cancel());
  scheduler.resume();
  result(second);
  CHECK(ran == Ints{2});
}

TEST_CASE("a held call with a time limit may take the turn of another under an own strategy") {
  Scheduler scheduler{simulated};
  const auto oldest_first = [](const MessageInfo& a, const MessageInfo& b) {
    return a.sequence < b.sequence;
  };
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.strategy(oldest_first));
  const auto first = log.call(with(when(&Log::is_open), timeout(1s)), &Log::add, 1);
  const auto second = log.call(with(when(&Log::is_open), timeout(1s)), &Log::add, 2);
  scheduler.wait_idle();
  second.set_priority(Priority::low);
  log.post(&Log::add, 3);
  scheduler.advance(2s);
  CHECK(failed_with<Timeout>(first));
  CHECK(failed_with<Timeout>(second));
  CHECK_FALSE(scheduler.next_timer());
}

TEST_CASE("each tick of a guarded periodic call gets a rank of its own") {
  struct Counting {
    std::int64_t rank(const MessageInfo& /*info*/) const { return ++*ranks; }
    int* ranks;
  };
  const auto ranks_with = [](auto options) {
    int ranks = 0;
    Scheduler scheduler{simulated, Counting{&ranks}};
    const auto log = make_active<Log>(scheduler);
    log.every(1s, options, [&](Log&) { return scheduler.timer(1ms); });
    scheduler.advance(3500ms);
    return ranks;
  };
  CHECK(ranks_with(with(when([](const Log&) { return true; }))) == ranks_with(with()));
}

namespace unlinking {

Future<void> tick_for_ever(Scheduler& scheduler) {
  const Future<void> timer = scheduler.timer(1ns);
  for (const auto start = Clock::now(); Clock::now() - start < 1us;) {  // The timer is overdue now.
  }
  return timer.then([&scheduler] { return tick_for_ever(scheduler); });
}

}  // namespace unlinking

TEST_CASE("a drain cancels a timer that is started in it, even if that is due before its turn") {
  Scheduler scheduler{manual};
  const auto log = make_active<Log>(scheduler);
  const auto ticking = log.call([&](Log&) { return unlinking::tick_for_ever(scheduler); });
  scheduler.shutdown();
  CHECK(is_cancelled(ticking));
}

TEST_CASE("a recheck that comes while a guard is saying no has that guard asked again") {
  std::atomic<bool> is_open{false};
  const Gate gate;
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto guard = [&](const Log&) {
    const bool answer = is_open;
    gate.pass();
    return answer;
  };
  const auto call = log.call(with(when(guard)), &Log::add, 1);
  gate.wait_entered();
  is_open = true;
  log.recheck();
  gate.open();
  scheduler.wait_idle();
  CHECK(call.ready());
}
