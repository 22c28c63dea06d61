// A coroutine is not torn: by a drain, by a cancel, or by losing an argument.
#include <activo/coroutine.hpp>

#include "support/any_scheduler.hpp"

namespace {

struct Bank : AnyScheduler {
  void drain() { whole ? scheduler.shutdown() : result(teller.shutdown()); }

  const bool whole = GENERATE(true, false);
  Scheduler elsewhere;
  const Proxy<Log> ledger = make_active<Log>(elsewhere);
  const Proxy<Log> teller = make_active<Log>(scheduler);
};

struct Big {
  Big(int number) : text(100, static_cast<char>('0' + number)) {}
  std::string text;
  Counted counted;
};

struct Reader {
  // Returns how many Bigs there are after a wait.
  Future<long> count(const Big& /*big*/, Future<void> wait) const {
    co_await wait;
    co_return Counted::living;
  }
  Future<long> count_later(const Big& big) const { return count(big, pause->timer(1s)); }
  Scheduler* pause;
};

struct ReaderProxy : Proxy<Reader> {
  ACTIVO_METHOD(count_later)
};

}  // namespace

TEST_CASE_METHOD(Bank, "a drain between a debit and a credit lets both happen") {
  const Gate gate;
  gate.occupy(ledger);
  const auto transfer = teller.call([&](Log&) -> Future<bool> {
    co_await ledger.call(&Log::add, -1);
    co_await this_call::self<Log>().call(&Log::add, 0);
    co_await ledger.call(&Log::add, 1);
    co_return this_call::cancellation_requested();
  });
  std::thread opener{[&] {
    eventually([&] { return !teller.post(&Log::is_open); });
    gate.open();
  }};
  drain();
  opener.join();
  CHECK(transfer.get());
  CHECK(ledger.call(&Log::all).get() == Ints{-1, 1});
}

TEST_CASE_METHOD(Bank, "after a drain has cancelled a wait, the coroutine can still clean up") {
  const Promise<void> unset;
  const int form = GENERATE(range(0, 4));
  const auto wait = [&]() -> Future<void> {
    if (form == 0) co_await scheduler.timer(1h);
    if (form == 1) co_await elsewhere.timer(1h);
    if (form == 2) co_await unset.future();
    if (form == 3) co_await ledger.call(with(when(&Log::is_open)), &Log::add, 9);
  };
  const auto transfer = teller.call([&](Log&) -> Future<void> {
    co_await ledger.call(&Log::add, -1);
    try {
      co_await wait();
      co_return;
    } catch (const Cancelled&) {
    }
    co_await ledger.call(&Log::add, 1);
    co_await ledger.call(&Log::set_open, true);
  });
  drain();
  transfer.get();
  elsewhere.wait_idle();
  CHECK(ledger.call(&Log::all).get() == Ints{-1, 1});
}

TEST_CASE_METHOD(Bank, "a coroutine sees a drain, and a plain call does not") {
  scheduler.suspend();
  const auto looping = teller.call([&](Log&) -> Future<int> {
    int rounds = 0;
    for (; !this_call::cancellation_requested(); ++rounds) co_await ledger.call(&Log::is_open);
    co_return rounds;
  });
  const auto plain = teller.call([](Log&) { return this_call::cancellation_requested(); });
  whole ? scheduler.shutdown() : (teller.shutdown(), scheduler.resume());
  CHECK(result(looping) == 0);
  CHECK(!result(plain));
}

TEST_CASE("a coroutine is cancelled once, so that it can await a refund") {
  Scheduler scheduler{simulated};
  const auto ledger = make_active<Log>(scheduler);
  const auto transfer = make_active<Log>(scheduler).call([&](Log&) -> Future<bool> {
    co_await ledger.call(&Log::add, -1);
    try {
      co_await ledger.call(with(after(1min)), &Log::add, 9);
      co_return false;
    } catch (const Cancelled&) {
    }
    co_await ledger.call(with(after(1min)), &Log::add, 1);
    co_return this_call::cancellation_requested();
  });
  CHECK_THROWS_AS(transfer.within(scheduler, 1s).get(), Timeout);
  scheduler.wait_idle();
  if (GENERATE(false, true)) transfer.cancel();
  CHECK(transfer.get());
  CHECK(ledger.call(&Log::all).get() == Ints{-1, 1});
}

TEST_CASE("a failure that a coroutine awaits counts as seen") {
  Scheduler scheduler{simulated};
  const Errors errors{scheduler};
  const auto log = make_active<Log>(scheduler);
  log.call([&](Log&) -> Future<void> { co_await log.call(&Log::fail); }).wait();
  scheduler.wait_idle();
  CHECK(errors.texts() == std::vector<std::string>{"boom"});
}

TEST_CASE("an argument that has been converted for a coroutine lives as long as that") {
  Scheduler scheduler{simulated};
  const ReaderProxy reader{make_active<Reader>(scheduler, &scheduler)};
  const auto lambda = [](Reader& self, const Big& big) { return self.count_later(big); };
  CHECK(reader.call(&Reader::count, 1, scheduler.timer(1s)).get() == 1);
  CHECK(reader.call(lambda, 2).get() == 1);
  CHECK(reader.count_later(3).get() == 1);
  CHECK(ready_future(4).then(reader, &Reader::count_later).get() == 1);
  const auto ticking = reader.every(1min, &Reader::count_later, 5);
  scheduler.advance(1min);
  CHECK(Counted::living == 1);
  scheduler.shutdown();
  CHECK(Counted::living == 0);
}

namespace later_waits {

struct Waiter {
  Future<int> ask_after_shutdown(Proxy<Log> log) {
    co_await log.call(&Log::is_open);
    this_call::self<Waiter>().shutdown(Shutdown::cancel);
    co_return co_await log.call([](Log&) { return 7; });
  }

  // Each timer is overdue by the time the coroutine's message could get a turn.
  Future<void> tick_in_drain(Scheduler* scheduler, Proxy<Log> log) {
    co_await log.call(&Log::is_open);
    this_call::self<Waiter>().shutdown();
    log.post([](Log&) { std::this_thread::sleep_for(2ms); });
    co_await scheduler->timer(1ms);
  }
};

}  // namespace later_waits

TEST_CASE("a shutdown cancels a coroutine's later waits too, even if their work ends first") {
  using later_waits::Waiter;
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  CHECK_THROWS_AS(make_active<Waiter>(scheduler).call(&Waiter::ask_after_shutdown, log).get(),
                  Cancelled);
  CHECK_THROWS_AS(
      make_active<Waiter>(scheduler).call(&Waiter::tick_in_drain, &scheduler, log).get(),
      Cancelled);
}
