// A call is in flight until its future ends. A drain lets it get there, and it keeps its pool's
// key.
#include <optional>

#include "support/any_scheduler.hpp"

namespace {

// Its transfers go through a ledger on another scheduler, which is held up until the drain is on.
struct Transfers : AnyScheduler {
  Transfers() { gate.occupy(ledger); }

  void drain() {
    std::thread opener{[&] {
      eventually([&] { return !bank.post(&Log::is_open); });
      gate.open();
    }};
    whole ? scheduler.shutdown(how) : result(bank.shutdown(how));
    opener.join();
  }

  const bool whole = GENERATE(true, false);
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::finish);
  const Gate gate;
  Scheduler elsewhere;
  const Proxy<Log> ledger = make_active<Log>(elsewhere);
  const Proxy<Log> bank = make_active<Log>(scheduler);
};

struct Draining : AnyScheduler {
  void drain() { whole ? scheduler.shutdown() : result(log.shutdown()); }

  const bool whole = GENERATE(true, false);
  const Proxy<Log> log = make_active<Log>(scheduler);
};

}  // namespace

TEST_CASE_METHOD(Transfers, "a shutdown runs a chain that a call has returned to its end") {
  const auto transfer = bank.call([&](Log&) {
    const auto self = this_call::self<Log>();
    return ledger.call(&Log::add, -1)
        .then(self, [&](Log&) { return ledger.call(&Log::add, 1); })
        .then([self] { return self.call(&Log::add, 2); })
        .then(self.weak(), &Log::all)
        .within(elsewhere, 1h);
  });
  drain();
  CHECK(transfer.get() == Ints{2});
  CHECK(ledger.call(&Log::all).get() == Ints{-1, 1});
}

TEST_CASE_METHOD(Transfers, "a shutdown waits for a call elsewhere that itself waits for a time") {
  const auto transfer = bank.call([&](Log&) {
    return ledger.call([&](Log&) { return elsewhere.timer(5ms); }).then(bank, &Log::is_open);
  });
  drain();
  CHECK(transfer.state() == FutureState::succeeded);
}

TEST_CASE_METHOD(Transfers, "a call in flight may still open a guard or set a promise in a drain") {
  const Promise<void> released;
  const auto held = bank.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto waiting = bank.call([&](Log&) { return released.future(); });
  bank.post([&](Log&) {
    return ledger.call(&Log::add, 1).then(bank, [&](Log& self) {
      self.open = true;
      released.set_value();
    });
  });
  drain();
  CHECK(held.state() == FutureState::succeeded);
  CHECK(waiting.state() == FutureState::succeeded);
}

TEST_CASE("a drain waits for a call in flight whose object has gone, and for a tick") {
  Scheduler elsewhere;
  const auto ledger = make_active<Log>(elsewhere);
  const Gate gate;
  gate.occupy(ledger);
  Scheduler scheduler{simulated};
  const auto journal = make_active<Log>(scheduler);
  const auto transfer = [&](Log&) {
    return ledger.call(&Log::is_open).then(journal, &Log::set_open);
  };
  const bool ticks = GENERATE(false, true);
  int finished = 0;
  const auto counted = [&](Log& self) { return transfer(self).then([&] { ++finished; }); };
  ticks ? journal.every(1s, counted) : make_active<Log>(scheduler).call(counted);
  scheduler.advance(1s);
  std::thread opener{[&] {
    eventually([&] { return !journal.post(&Log::is_open); });
    gate.open();
  }};
  scheduler.shutdown();
  opener.join();
  CHECK(finished == 1);
}

TEST_CASE_METHOD(Draining, "a drain cancels the waits that would not end by themselves") {
  Scheduler elsewhere;
  Scheduler paused;
  Scheduler never_driven{manual};
  paused.suspend();
  const auto other = make_active<Log>(elsewhere);
  const Promise<void> unset;
  const Promise<void> shared;
  const auto bystander = shared.future().then([] {});
  const int form = GENERATE(range(0, 9));
  bool cleaned_up = false;
  const auto call = log.call([&](Log&) {
    const Future<void> wait = form == 0   ? unset.future()
                              : form == 1 ? shared.future().then([] {})
                              : form == 2 ? elsewhere.timer(1h)
                              : form == 3 ? other.call(with(after(1h)), &Log::add, 1)
                              : form == 4 ? other.call(with(when(&Log::is_open)), &Log::add, 1)
                              : form == 5 ? other.call([&](Log&) { return unset.future(); })
                              : form == 6 ? make_active<Log>(paused).call(&Log::add, 1)
                              : form == 7
                                  ? make_active<Log>(never_driven).call(&Log::add, 1)
                                  : when_all(std::vector{other.call(&Log::add, 2), unset.future()});
    return wait.finally(this_call::self<Log>(), [&](Log&) { cleaned_up = true; });
  });
  drain();
  CAPTURE(form);
  CHECK((is_cancelled(call) && cleaned_up && !bystander.ready()));
  other.post(&Log::set_open, true);
  elsewhere.wait_idle();
  CHECK(other.call(&Log::all).get() == (form == 8 ? Ints{2} : Ints{}));
  shared.set_value();
}

TEST_CASE("a drain does not wait for a manual scheduler that the draining thread drives") {
  Scheduler ui{manual};
  ui.run_one();
  Scheduler background;
  const auto window = make_active<Log>(ui);
  const auto worker = make_active<Log>(background);
  const auto call = worker.call([&](Log&) { return window.call(&Log::add, 1); });
  GENERATE(false, true) ? background.shutdown() : worker.shutdown().get();
  CHECK(is_cancelled(call));
}

TEST_CASE_METHOD(AnyScheduler, "a call may return the future of its own object's shutdown") {
  const auto log = make_active<Log>(scheduler);
  CHECK(ended(log.call([&](Log&) { return log.shutdown(); })).state() == FutureState::succeeded);
}

TEST_CASE("a pool's calls with one key run one at a time, until their futures have ended") {
  Scheduler scheduler{simulated};
  std::optional pool = make_pool<Log>(scheduler, 3);
  const auto start = scheduler.now();
  Ints ends;
  for (const int seconds : {3, 2, 1}) {
    pool->post(with(key("a")), [&, seconds](Log&) {
      return scheduler.timer(1s * seconds).then([&] {
        ends.push_back(static_cast<int>((scheduler.now() - start) / 1s));
      });
    });
  }
  pool->call(with(key("b")), &Log::add, 1).get();
  CHECK(scheduler.now() == start);
  if (GENERATE(false, true)) pool.reset();
  scheduler.advance(1min);
  CHECK(ends == Ints{3, 5, 6});
}

TEST_CASE_METHOD(AnyScheduler, "a wait for a later call with one's own key is a Deadlock") {
  const auto pool = make_pool<Log>(scheduler, 3, ObjectOptions{}.name("files"));
  const auto relay = make_active<Log>(scheduler);
  const auto later = [&] { return pool.call(with(key(1)), &Log::add, 1); };
  const int form = GENERATE(range(0, 4));
  const auto call = pool.call(with(key(1)), [&](Log&) {
    if (form == 0) later().get();
    if (form == 1) return later();
    if (form == 2) return scheduler.timer(1ms).then(later).then([] {});
    return relay.call([&](Log&) { return later(); });
  });
  CAPTURE(form);
  CHECK(failed_with<Deadlock>(ended(call)));
  CHECK(text_of(call.error()) ==
        "activo: deadlock: a call on 'files' waits for a later call with its own key");
  result(later());
}

TEST_CASE("of two calls that each wait for the other's key, one gets Deadlock") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 2);
  const auto swap = [&](int own, int other) {
    return pool.call(with(key(own)), [&, other](Log&) {
      return scheduler.timer(1s).then(
          [&, other] { return pool.call(with(key(other)), &Log::all); });
    });
  };
  const auto first = swap(1, 2);
  const auto second = swap(2, 1);
  scheduler.advance(1s);
  CHECK((first.ready() && second.ready()));
  CHECK(failed_with<Deadlock>(first) != failed_with<Deadlock>(second));
}

TEST_CASE("workers that all wait for room lose no call") {
  Scheduler scheduler{GENERATE(1U, 4U)};
  const auto sink = make_active<int>(scheduler, ObjectOptions{}.capacity(100, Overflow::block));
  const Clock::duration limit = GENERATE(Clock::duration::max(), Clock::duration{1h});
  for (int sender = 0; sender < 16; ++sender) {
    make_active<int>(scheduler).post([&](int&) {
      for (int i = 0; i < 1000; ++i) sink.post(with(timeout(limit)), [](int& count) { ++count; });
    });
  }
  scheduler.wait_idle();
  CHECK(sink.call([](int& count) { return count; }).get() == 16'000);
}

TEST_CASE("in a cycle of waits, the one for room gives way") {
  Scheduler scheduler{2};
  const auto sink = make_active<Log>(scheduler, ObjectOptions{}.capacity(1, Overflow::block));
  const auto source = make_active<Log>(scheduler);
  const Gate sink_runs;
  const Gate source_runs;
  const auto asked = sink.call([&](Log&) {
    sink_runs.pass();
    return source.call(&Log::is_open).get();
  });
  sink_runs.wait_entered();
  source.post([&](Log&) {
    sink.post(&Log::add, 1);
    source_runs.pass();
    sink.post(&Log::add, 2);
  });
  source_runs.wait_entered();
  source_runs.open();
  sink_runs.open();
  CHECK(!asked.get());
  CHECK(sink.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a pool's call does not wait in vain for room that is behind its own key") {
  Scheduler scheduler{2};
  const auto pool = make_pool<Log>(scheduler, 2, ObjectOptions{}.capacity(1, Overflow::block));
  const bool blocks = GENERATE(false, true);
  std::atomic<int> runs{0};
  const auto count = [&](Log&) { ++runs; };
  const auto call = pool.call(with(key(1)), [&](Log&) {
    pool.post(with(key(1)), count);
    return blocks ? (pool.post(with(key(1)), count), ready_future())
                  : pool.post_when_room(with(key(1)), count);
  });
  call.wait();
  scheduler.wait_idle();
  CHECK(failed_with<Deadlock>(call) == !blocks);
  CHECK(runs == (blocks ? 2 : 1));
}

TEST_CASE_METHOD(AnyScheduler,
                 "a drain frees room that is behind the key of a call that is stuck") {
  const auto pool = make_pool<Log>(scheduler, 1, ObjectOptions{}.capacity(1));
  const Promise<void> unset;
  const auto stuck = pool.call(with(key(1)), [&](Log&) { return unset.future(); });
  scheduler.wait_idle();
  pool.post(with(key(1)), &Log::add, 1);
  const auto sent =
      make_active<int>(scheduler).call([&](int&) { return pool.post_when_room(&Log::add, 2); });
  scheduler.shutdown();
  CHECK(is_cancelled(stuck));
  CHECK(sent.state() == FutureState::succeeded);
}

TEST_CASE("a finish stops waiting for a call in flight whose object is cancelled") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Promise<void> unset;
  log.post([&](Log&) { return unset.future(); });
  std::thread other{[&] {
    eventually([&] { return !log.post(&Log::is_open); });
    scheduler.wait_idle();
    log.shutdown(Shutdown::cancel);
  }};
  scheduler.shutdown(Shutdown::finish);
  other.join();
  CHECK(log.shutdown().ready());
  unset.set_value();
}

TEST_CASE("a finally waits for running work that is further up a cancelled chain") {
  const bool is_call = GENERATE(false, true);
  const bool cancels_last = GENERATE(false, true);
  Scheduler scheduler{2};
  const auto from = make_active<Log>(scheduler);
  const auto to = make_active<Log>(scheduler);
  const Gate gate;
  const auto debit = from.call([&](Log&) { gate.pass(); });
  bool has_gone_on = false;
  const auto go_on = [&](auto&&... /*object*/) { has_gone_on = true; };
  const auto credit = is_call ? debit.then(to, go_on) : debit.then(go_on).then(go_on);
  bool has_seen_debit = false;
  const auto last = credit.finally([&] { has_seen_debit = debit.ready(); });
  gate.wait_entered();
  CHECK(!(cancels_last ? last : credit).cancel());
  CHECK(!last.ready());
  gate.open();
  CHECK_THROWS_AS(last.get(), Cancelled);
  CHECK(has_seen_debit);
  CHECK(!has_gone_on);
}

TEST_CASE("a cycle of two shutdowns is found, whichever of them closes it") {
  Scheduler scheduler{2};
  const auto first = make_active<Log>(scheduler);
  const auto second = make_active<Log>(scheduler);
  const auto held = second.call(with(when(&Log::is_open)), &Log::add, 1);
  const Gate gate;
  first.post([&](Log&) { return gate.pass(), held; });
  gate.wait_entered();
  const auto gone = first.shutdown();
  second.post([&](Log&) { return gone.then([] {}); });
  const auto also_gone = second.shutdown();
  scheduler.timer(5ms).get();
  gate.open();
  CHECK(when_all(gone, also_gone).wait_for(30s));
}

TEST_CASE_METHOD(AnyScheduler, "two drains that wait for each other, and for promises, both end") {
  const bool both_have_promise = GENERATE(true, false);
  const Promise<void> unset;
  const auto first = make_active<Log>(scheduler);
  const auto second = make_active<Log>(scheduler);
  std::vector<Future<void>> calls;
  for (const auto* log : {&first, &second}) {
    const Proxy<Log>& other = log == &first ? second : first;
    calls.push_back(
        log->call([&](Log&) { return other.call(with(when(&Log::is_open)), &Log::add, 1); }));
    if (log == &first || both_have_promise)
      calls.push_back(log->call([&](Log&) { return unset.future(); }));
  }
  scheduler.wait_idle();
  scheduler.suspend();
  if (GENERATE(false, true)) second.post(&Log::add, 0);  // The first drain finds it busy.
  const auto ends = when_all(first.shutdown(), second.shutdown());
  scheduler.resume();
  result(ends);
  for (const auto& call : calls) CHECK(is_cancelled(call));
}

TEST_CASE(
    "a drain cancels a wait that has one slot of a pool, while a blocked call has the other") {
  Scheduler scheduler{3};
  const Promise<void> unset;
  const auto pool = make_pool<Log>(scheduler, 3, ObjectOptions{}.max_in_flight(2));
  const auto waiting = pool.call([&](Log&) { return unset.future(); });
  scheduler.wait_idle();
  const auto blocked = pool.call([&](Log&) { return pool.call(&Log::is_open).get(); });
  scheduler.shutdown();
  CHECK(is_cancelled(waiting));
  CHECK(!blocked.get());
}
