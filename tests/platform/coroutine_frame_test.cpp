// A shutdown unwinds no frame that the awaited work may still use, and hangs on no such work.
#include <activo/coroutine.hpp>

#include "support/any_scheduler.hpp"

namespace frames {

// A coroutine on `lender` has a local, which the work that it awaits could refer to.
struct Lending : AnyScheduler {
  template <class Work>
  Future<void> lend(Work work) {
    Future<void> call = lender.call([this, work](Log&) -> Future<void> {
      const Life::Token local = frame.token();
      co_await work();
    });
    scheduler.wait_idle();
    return call;
  }

  void stop(Shutdown how = Shutdown::cancel) {
    whole ? scheduler.shutdown(how) : result(lender.shutdown(how));
  }

  const bool whole = GENERATE(true, false);
  Life frame;
  const Promise<void> unset;
  Scheduler elsewhere;
  const Proxy<Log> borrower = make_active<Log>(elsewhere);
  const Proxy<Log> lender = make_active<Log>(scheduler);
};

TEST_CASE_METHOD(Lending, "a cancelling shutdown waits for the running call of a co_await") {
  const int form = GENERATE(range(0, 8));
  const Promise<void> entered;
  std::atomic<bool> is_cancelling{false};
  std::atomic<bool> had_frame{false};
  const auto use = [&](Log&) {
    entered.set_value();
    eventually([&] { return is_cancelling.load(); });
    had_frame = !frame.over();
  };
  const auto call = lend([&]() -> Future<void> {
    Future<void> running = borrower.call(use);
    if (form == 1) return running.then([] {});
    if (form == 2) return running.finally([] {});
    if (form == 3) return running.within(scheduler, 1h);
    if (form == 4) return when_all(std::vector{running, borrower.call(&Log::add, 1)});
    if (form == 5) return when_any(running, unset.future()).then([](std::size_t) {});
    if (form == 6) return running.shielded();
    if (form == 7) running.then([] {});
    return running;
  });
  // This wait is the younger, so it is cancelled second.
  lender.post([&](Log&) -> Future<void> {
    try {
      co_await unset.future();
    } catch (const Cancelled&) {
      is_cancelling = true;
    }
  });
  scheduler.wait_idle();
  REQUIRE(eventually([&] { return entered.future().ready(); }));  // wait() would move the clock.
  const bool is_suspended = GENERATE(false, true);
  CAPTURE(kind, whole, form, is_suspended);
  if (is_suspended) elsewhere.suspend();
  stop();
  CHECK(is_cancelled(call));
  elsewhere.shutdown();
  CHECK(had_frame);
  CHECK(!unset.future().ready());
}

TEST_CASE("a cancelling shutdown waits for an awaited call on another worker") {
  Scheduler scheduler{2};
  Life frame;
  const Promise<void> entered;
  std::atomic<bool> had_frame{false};
  const auto pool = make_pool<Log>(scheduler, 1, ObjectOptions{}.max_in_flight(1));
  const auto call = pool.call([&](Log&) -> Future<void> {
    const Life::Token local = frame.token();
    co_await make_active<Log>(scheduler).call([&](Log&) {
      entered.set_value();
      eventually([] { return this_call::cancellation_requested(); });
      eventually([&] { return scheduler.stats().running + scheduler.stats().queued == 1; });
      had_frame = !frame.over();
    });
  });
  entered.future().wait();
  GENERATE(true, false) ? scheduler.shutdown(Shutdown::cancel)
                        : pool.shutdown(Shutdown::cancel).get();
  CHECK(is_cancelled(call));
  scheduler.shutdown();
  CHECK(had_frame);
}

TEST_CASE_METHOD(Lending, "a cancelling shutdown cancels an awaited call that has not started") {
  const Gate gate;
  gate.occupy(borrower);
  const auto call = lend([&] { return borrower.call(&Log::add, 1); });
  stop();
  gate.open();
  CHECK(is_cancelled(call));
  CHECK(borrower.call(&Log::all).get().empty());
}

TEST_CASE_METHOD(Lending, "a cancelling shutdown lets another object's coroutine clean up first") {
  const auto call = lend([&] {
    return borrower.call([&](Log& own) -> Future<void> {
      try {
        co_await unset.future();
      } catch (const Cancelled&) {  // The clean-up follows.
      }
      co_await elsewhere.timer(1ms).shielded();
      own.add(frame.over() ? 0 : 1);
    });
  });
  elsewhere.wait_idle();
  stop();
  CHECK(is_cancelled(call));
  CHECK(borrower.call(&Log::all).get() == Ints{1});
}

TEST_CASE_METHOD(Lending, "a shutdown unwinds an inner coroutine before the one that awaits it") {
  const Promise<void> first;
  std::atomic<bool> had_frame{false};
  const auto inner = [&]() -> Future<void> {
    co_await first.future();
    try {
      co_await lender.shutdown(Shutdown::finish);  // Only the last step of a drain ends this wait.
    } catch (const Cancelled&) {
      had_frame = !frame.over();
    }
  };
  const auto call = lend(inner);
  scheduler.suspend();
  first.set_value();
  const auto end = lender.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel));
  scheduler.resume();
  whole ? scheduler.shutdown() : result(end);
  CHECK(call.ready());
  CHECK(had_frame);
}

TEST_CASE_METHOD(Lending, "a drain ends although the clean-up awaits a coroutine that is stuck") {
  std::atomic<bool> had_frame{false};
  const auto stuck = [&]() -> Future<void> {
    try {
      co_await lender.shutdown();
    } catch (const Cancelled&) {
      had_frame = !frame.over();
    }
  };
  const auto call = lender.call([&](Log&) -> Future<void> {
    const Life::Token local = frame.token();
    try {
      co_await lender.shutdown();
    } catch (const Cancelled&) {  // The clean-up follows.
    }
    co_await stuck();
  });
  scheduler.wait_idle();
  stop(Shutdown::drain);
  CHECK(is_cancelled(call));
  CHECK(had_frame);
}

TEST_CASE_METHOD(Lending, "a cancelling shutdown waits for no work that may never end") {
  const int form = GENERATE(range(0, 7));
  Scheduler undriven{manual};
  const auto spared = [&]() -> Future<void> {
    if (form == 0) return unset.future();
    if (form == 1) return borrower.call(with(when(&Log::is_open)), &Log::add, 1);
    if (form == 2) return make_active<Log>(undriven).call(&Log::add, 1);
    if (form == 3) return borrower.call([&](Log&) { return unset.future(); });
    if (form == 4) return borrower.call([&](Log&) { return elsewhere.timer(1h); });
    if (form == 5) return unset.future().within(elsewhere, 1h);
    return borrower.start([](Log&, StepContext&) -> Step<void> { return more(); }).future();
  }();
  const bool is_shielded = GENERATE(true, false);
  if (!is_shielded) spared.then([] {});
  const auto call = lend([&] { return is_shielded ? spared.shielded() : spared; });
  stop();
  CHECK(is_cancelled(call));
  CHECK(!spared.ready());
  spared.cancel();
}

TEST_CASE_METHOD(Lending, "a shutdown ends although the awaited call is waiting for it") {
  if (kind != Kind::one_worker && kind != Kind::three_workers) return;
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::cancel);
  const Gate gate;
  const Promise<bool> had_frame;
  const auto call = lend([&] {
    return borrower.call([&](Log&) {
      gate.pass();
      stop(how);
      had_frame.set_value(!frame.over());
    });
  });
  gate.open();
  CHECK(had_frame.future().get() == whole);  // An object cannot end before its coroutine.
  CHECK(is_cancelled(ended(call)));
}

TEST_CASE("two shutdowns end whose coroutines await each other") {
  const bool whole = GENERATE(true, false);
  const bool awaits_end = GENERATE(true, false);
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::cancel);
  for (int round = 0; round < 50; ++round) {
    std::array<Scheduler, 2> schedulers;
    const std::array logs{make_active<Log>(schedulers[0]), make_active<Log>(schedulers[1])};
    const Promise<void> go;
    std::array<Future<void>, 2> calls;
    for (std::size_t i = 0; i < 2; ++i) {
      calls.at(i) = logs.at(i).call([&, i](Log&) -> Future<void> {
        co_await go.future();
        const Future<void> other = awaits_end ? logs.at(1 - i).shutdown(how) : calls.at(1 - i);
        co_await other.shielded();
      });
    }
    go.set_value();
    on_threads(2, [&](int thread) {
      const auto i = static_cast<std::size_t>(thread);
      whole ? schedulers.at(i).shutdown(how) : logs.at(i).shutdown(how).get();
    });
    for (const auto& call : calls) REQUIRE(eventually([&] { return call.ready(); }));
  }
}

}  // namespace frames
