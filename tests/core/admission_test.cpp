// Replacing, dropping, and waiting for room.
#include "support/any_scheduler.hpp"

namespace {

struct Limited : AnyScheduler {
  Proxy<Log> limited(std::size_t calls, Overflow overflow = Overflow::reject) {
    scheduler.suspend();
    return make_active<Log>(scheduler, ObjectOptions{}.capacity(calls, overflow));
  }

  Ints run_all(const Proxy<Log>& log) {
    scheduler.resume();
    return items_of(log);
  }
};

}  // namespace

TEST_CASE_METHOD(Limited, "replace cancels the waiting call with its key, wherever that waits") {
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const std::vector replaced{log.call(with(replace("a"), after(1h)), &Log::add, 0),
                             log.call(with(replace(1), when(&Log::is_open)), &Log::add, 0)};
  scheduler.wait_idle();
  scheduler.suspend();
  Life argument;
  log.post(with(replace(std::string{"a"})), [token = argument.token()](Log& self) { self.add(0); });
  log.post(with(replace(1)), &Log::add, 1);
  other.post(with(replace("a")), &Log::add, 9);
  log.post(with(replace("a")), &Log::add, 2);
  CHECK((argument.over() && is_cancelled(replaced[0]) && is_cancelled(replaced[1])));
  CHECK(run_all(log) == Ints{1, 2});
  CHECK(items_of(other) == Ints{9});
  CHECK(scheduler.stats().dropped == 3);
  CHECK(errors.texts().empty());
}

TEST_CASE("replace leaves a running call alone, and with a delay it is a debounce") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 1);
  const auto running = pool.call(with(replace(1), key(1)), [&](Log&) {
    pool.post(with(replace(1), key(1)), &Log::add, 0);
    return this_call::cancellation_requested();
  });
  CHECK(!running.get());
  for (int i = 1; i <= 5; ++i) {
    scheduler.advance(i == 4 ? 1s : 100ms);
    pool.post(with(replace(1), after(300ms)), &Log::add, i);
  }
  scheduler.advance(1s);
  CHECK(pool.call(&Log::all).get() == Ints{0, 3, 5});
}

TEST_CASE_METHOD(Limited, "a call that replaces another takes its room, or leaves it if refused") {
  const auto log = limited(2);
  log.post(with(replace(1)), &Log::add, 0);
  log.post(&Log::add, 1);
  const auto waiter = log.post_when_room(&Log::add, 3);
  CHECK(log.post(with(replace(1)), &Log::add, 2));
  CHECK(!waiter.ready());
  log.post(with(replace(2), when(&Log::is_open)), &Log::add, 4);
  CHECK(failed_with<QueueFull>(log.call(with(replace(2)), &Log::add, 0)));
  log.post_when_room(&Log::set_open, true);
  CHECK(run_all(log) == Ints{1, 2, 3, 4});
  CHECK((scheduler.stats().refused == 1 && scheduler.stats().dropped == 1));
}

TEST_CASE_METHOD(Limited,
                 "drop_oldest cancels the oldest of the lowest priority, or the new call") {
  const auto log = limited(3, Overflow::drop_oldest);
  const auto promoted = log.call(with(Priority::lowest), &Log::add, 1);
  const auto oldest = log.call(&Log::add, 0);
  const auto lowest = log.call(with(Priority::low), &Log::add, 0);
  CHECK(promoted.set_priority(Priority::high));
  CHECK(log.post(&Log::add, 2));
  CHECK((is_cancelled(lowest) && !oldest.ready()));
  CHECK(log.post(&Log::add, 3));
  CHECK(is_cancelled(oldest));
  CHECK(!log.post(with(Priority::low), &Log::add, 0));
  CHECK(is_cancelled(log.call(with(Priority::low), &Log::add, 0)));
  CHECK(run_all(log) == Ints{1, 2, 3});
  CHECK((scheduler.stats().dropped == 4 && scheduler.stats().refused == 0));
}

TEST_CASE_METHOD(Limited, "waiters get room by priority and then age, whatever the overflow") {
  const auto log = limited(1, GENERATE(Overflow::reject, Overflow::block, Overflow::drop_oldest));
  CHECK(log.post_when_room(&Log::add, 1).state() == FutureState::succeeded);
  const std::vector waiters{log.post_when_room(&Log::add, 4), log.post_when_room(&Log::add, 2),
                            log.post_when_room(with(Priority::high), &Log::add, 3),
                            log.post_when_room(&Log::add, 5)};
  CHECK(waiters[1].set_priority(Priority::high));
  CHECK(!when_any(waiters).ready());
  CHECK(scheduler.stats().accepted == 1);
  CHECK(run_all(log) == Ints{1, 2, 3, 4, 5});
  CHECK(when_all(waiters).state() == FutureState::succeeded);
  CHECK((!waiters[0].cancel() && !waiters[0].set_priority(Priority::high)));
}

TEST_CASE_METHOD(Limited, "a wait for room can be cancelled, replaced or time out") {
  const auto log = limited(1);
  const auto first = log.call(&Log::add, 0);
  const auto add = [held = Counted{}](Log& self, int item) { self.add(item); };
  CHECK(log.post_when_room(add, 0).cancel());
  CHECK(failed_with<Timeout>(ended(log.post_when_room(with(timeout(1ms)), add, 0))));
  const auto replaced = log.post_when_room(with(replace(1)), add, 0);
  const auto last = log.post_when_room(with(replace(1)), &Log::add, 1);
  CHECK((is_cancelled(replaced) && Counted::living == 1));
  first.cancel();
  CHECK(last.state() == FutureState::succeeded);
  CHECK(run_all(log) == Ints{1});
  CHECK(scheduler.stats().refused == 1);
}

TEST_CASE_METHOD(Limited, "a drain turns away the waiters from outside, and runs its own") {
  const bool whole = GENERATE(true, false);
  const auto log = limited(1);
  Ints ran;
  const auto note = [&](Log&, int item) { ran.push_back(item); };
  const auto held = with(when(&Log::is_open));
  const auto own = log.call([&](Log&) {
    log.post(held, note, 1);
    return log.post_when_room(held, note, 2);
  });
  scheduler.resume();
  scheduler.wait_idle();
  const auto outside = log.post_when_room(held, note, 0);
  scheduler.suspend();
  log.post(&Log::set_open, true);
  if (!whole) log.shutdown();
  scheduler.shutdown();
  CHECK(failed_with<Stopped>(outside));
  CHECK(own.state() == FutureState::succeeded);
  CHECK(ran == Ints{1, 2});
}

TEST_CASE_METHOD(Limited, "waiters keep their object alive, and need no capacity") {
  Ints ran;
  {
    const auto log = limited(1);
    for (int i = 0; i < 3; ++i) log.post_when_room([&, i](Log&) { ran.push_back(i); });
  }
  CHECK(make_active<Log>(scheduler).post_when_room(&Log::add, 1).ready());
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(ran == Ints{0, 1, 2});
}

TEST_CASE_METHOD(AnyScheduler, "a chain of waits for room feeds a pool, with constant stack") {
  std::atomic<int> ran{0};
  const auto pool = make_pool<int>(scheduler, 2, ObjectOptions{}.capacity(3));
  const Promise<void> all_sent;
  std::function<void(int)> feed = [&](int left) {
    if (left == 0) return static_cast<void>(all_sent.set_value());
    pool.post_when_room([&](int&) { ++ran; }).then([&, left] { feed(left - 1); });
  };
  feed(20000);
  result(all_sent.future());
  scheduler.wait_idle();
  CHECK(ran == 20000);
}

TEST_CASE("a blocked sender hears at once of its object's shutdown") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
  const Gate gate;
  gate.occupy(log);
  log.post(&Log::add, 1);
  Future<void> blocked;
  std::thread sender{[&] { blocked = log.call(&Log::add, 2); }};
  log.shutdown();
  sender.join();
  CHECK(failed_with<Stopped>(blocked));
  gate.open();
}

namespace {

// The middle of a pipeline. It takes no call while its last output waits for room.
struct Relay {
  bool is_free() const { return free; }
  void take(int item) {
    free = false;
    next.post_when_room(&Log::add, item).finally(this_call::self<Relay>(), [](Relay& self) {
      self.free = true;
    });
  }
  Proxy<Log> next;
  bool free = true;
};

}  // namespace

TEST_CASE("a pipeline that is backed up loses nothing, however it is drained") {
  const bool by_stages = GENERATE(false, true);
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::finish);
  Scheduler scheduler{2};
  const Errors errors{scheduler};
  struct Keeper : Log {
    explicit Keeper(Ints& to) : kept(to) {}
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
    ~Keeper() { kept = items; }
    Ints& kept;
  };
  Ints arrived;
  const Proxy<Log> sink = make_active<Keeper>(scheduler, ObjectOptions{}.capacity(2), arrived);
  const auto relay = make_active<Relay>(scheduler, sink);
  const Gate gate;
  gate.occupy(sink);
  for (int i = 0; i < 8; ++i) relay.post(with(when(&Relay::is_free)), &Relay::take, i);
  REQUIRE(eventually([&] { return scheduler.stats().held == 5; }));
  std::thread stopper{[&] { by_stages ? relay.shutdown(how).get() : scheduler.shutdown(how); }};
  REQUIRE(eventually([&] { return !relay.post(&Relay::is_free); }));
  gate.open();
  stopper.join();
  sink.shutdown().get();
  CHECK(arrived == Ints{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(errors.texts().empty());
}

TEST_CASE("an object's drain does not outlast its wait for room, and a cancel does not wait") {
  Scheduler scheduler{simulated};
  const auto sink = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  const auto held = with(when(&Log::is_open));
  sink.post(held, &Log::add, 1);
  const auto sender = make_active<int>(scheduler);
  const auto wait = sender.call([&](int&) { return sink.post_when_room(held, &Log::add, 2); });
  const auto gone = sender.shutdown();
  scheduler.wait_idle();
  CHECK(!gone.ready());
  GENERATE(false, true) ? wait.cancel() : sender.shutdown(Shutdown::cancel).ready();
  scheduler.wait_idle();
  CHECK(gone.ready());
}

TEST_CASE("a drain takes the continuation of a wait for room that is decided as it begins") {
  // The destructor of an argument holds each of the two threads at the point that matters.
  const auto stops_at = [](const Gate& gate) {
    return std::shared_ptr<void>{nullptr, [gate](void*) { gate.pass(); }};
  };
  const auto ignore = [](Log&, const std::shared_ptr<void>&) {};
  const Gate queued;
  const Gate decided;
  Scheduler scheduler;
  Scheduler elsewhere;
  elsewhere.suspend();
  const auto sink = make_active<Log>(elsewhere, ObjectOptions{}.capacity(1));
  sink.post(&Log::add, 1);
  sink.post(with(replace(1), when(&Log::is_open)), ignore, stops_at(queued));
  const auto sender = make_active<int>(scheduler);
  bool has_resumed = false;
  sender.call([&](int&) {
    return sink.post_when_room(with(replace(1)), ignore, stops_at(decided))
        .recover(this_call::self<int>(), [&](int&, const auto&) { has_resumed = true; });
  });
  const auto gone = sender.shutdown();
  queued.wait_entered();
  std::thread stopper{[&] { sink.shutdown(); }};
  decided.wait_entered();
  queued.open();
  scheduler.wait_idle();
  decided.open();
  stopper.join();
  gone.get();
  CHECK(has_resumed);
}

// It can fail only where std::size_t has 32 bits.
TEST_CASE_METHOD(Limited, "replace tells keys apart by all their 64 bits") {
  const auto log = limited(8);
  constexpr std::int64_t high_bit = std::int64_t{1} << 32U;
  log.post(with(replace(std::int64_t{1})), &Log::add, 1);
  log.post(with(replace(1 + high_bit)), &Log::add, 2);
  // These two have the same std::hash in the 32-bit libstdc++.
  log.post(with(replace("user58845")), &Log::add, 3);
  log.post(with(replace("user139200")), &Log::add, 4);
  CHECK(run_all(log) == Ints{1, 2, 3, 4});
}

TEST_CASE("a continuation of one wait for room may wait for another that ends with it") {
  const bool objects_send = GENERATE(false, true);
  Scheduler scheduler;
  Scheduler elsewhere;
  elsewhere.suspend();
  const auto sink = make_active<Log>(elsewhere, ObjectOptions{}.capacity(1));
  sink.post(&Log::add, 1);
  const auto send = [&] {
    Future<void> room;
    const auto post = [&](int&) { room = sink.post_when_room(&Log::add, 2); };
    if (!objects_send) return sink.post_when_room(&Log::add, 2);
    make_active<int>(scheduler).call(post).get();
    return room;
  };
  const Future<void> first = send();
  const Future<void> second = send();
  bool second_has_ended = false;
  const auto seen = first.finally([&] { second_has_ended = second.ready(); });
  sink.shutdown();
  CHECK(seen.ready());
  CHECK(second_has_ended);
}

TEST_CASE("a scheduler's shutdown ends an object's drain that waits for room elsewhere") {
  const Shutdown how = GENERATE(Shutdown::finish, Shutdown::drain, Shutdown::cancel);
  Scheduler scheduler;
  Scheduler elsewhere;
  elsewhere.suspend();
  const auto sink = make_active<Log>(elsewhere, ObjectOptions{}.capacity(1));
  sink.post(&Log::add, 1);
  const auto sender = make_active<int>(scheduler);
  sender.post([&](int&) { sink.post_when_room(&Log::add, 2); });
  const auto gone = sender.shutdown();
  scheduler.wait_idle();
  scheduler.shutdown(how);
  CHECK(gone.ready());
}

TEST_CASE("an object's shutdown does not wait for room behind its own closed guard") {
  const Shutdown how = GENERATE(Shutdown::finish, Shutdown::drain);
  const bool gets_opened = GENERATE(false, true);
  Scheduler scheduler{simulated};
  const auto held = with(when(&Log::is_open));
  const auto sink = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  const auto blocker = sink.call(held, &Log::add, 0);
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(1));
  Ints ran;
  log.post([&](Log&) {
    const auto self = this_call::self<Log>();
    for (int i = 1; i <= 3; ++i) self.post_when_room(held, [&ran, i](Log&) { ran.push_back(i); });
    // The continuation of a wait on another object may still open the guard.
    sink.post_when_room(held, &Log::add, 0).then(self, [&](Log& it) { it.set_open(gets_opened); });
  });
  const auto gone = log.shutdown(how);
  scheduler.wait_idle();
  CHECK(!gone.ready());
  blocker.cancel();
  scheduler.wait_idle();
  CHECK(gone.ready());
  CHECK(ran == (gets_opened ? Ints{1, 2, 3} : Ints{}));
}
