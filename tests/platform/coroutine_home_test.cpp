// Where a coroutine resumes must not depend on the thread that happens to run it.
#include <activo/coroutine.hpp>

#include "support/support.hpp"

namespace {

// Another library's awaitable. It hands the waiter to the test, which resumes it where it likes.
struct Foreign {
  struct Awaiter {
    explicit Awaiter(const Foreign& from) : source(from) {}
    Awaiter(const Awaiter&) = delete;
    Awaiter& operator=(const Awaiter&) = delete;
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> frame) const { source.handed.set_value(frame); }
    int await_resume() const { return 7; }
    const Foreign& source;
  };
  Awaiter operator co_await() const { return Awaiter{*this}; }

  std::coroutine_handle<> waiter() const { return handed.future().get(); }

  Promise<std::coroutine_handle<>> handed;
};

// One that turns out not to need the wait, in the way that `suspend` says.
template <class Suspend>
struct Hesitant : std::suspend_always {
  explicit Hesitant(Suspend how) : suspend(how) {}
  auto await_suspend(std::coroutine_handle<> frame) const { return suspend(frame); }
  Suspend suspend;
};

struct Wrapped {
  explicit Wrapped(const Future<int>& future) : inner(operator co_await(future)) {}
  bool await_ready() const { return inner.await_ready(); }
  void await_suspend(auto frame) { inner.await_suspend(frame); }
  int await_resume() { return inner.await_resume(); }
  decltype(operator co_await(Future<int>{})) inner;
};

Future<int> relay(Future<int> awaited) { co_return co_await awaited; }

Future<int> ask_pool(const Pool<Log>& pool) {
  co_return co_await pool.call([](Log&) { return 1; });
}

struct Homes {
  Future<int> add_foreign() {
    return log.call([&](Log& self) -> Future<int> {
      const int value = co_await foreign;
      self.add(value);
      co_return value;
    });
  }

  Life life;
  Foreign foreign;
  Scheduler scheduler;
  Proxy<Log> log = make_active<Log>(scheduler, life.token());
};

}  // namespace

TEST_CASE_METHOD(Homes, "a free coroutine may await a helper that awaits a pool, again and again") {
  const auto pool = make_pool<Log>(scheduler, 1);
  const auto twice = [&]() -> Future<int> {
    const int first = co_await ask_pool(pool);
    co_return first + co_await ask_pool(pool);
  };
  scheduler.suspend();
  const Future<int> sum = twice();
  scheduler.resume();
  CHECK(sum.get() == 2);
}

TEST_CASE_METHOD(Homes, "a coroutine that a continuation starts has no home") {
  const Promise<int> later;
  const Promise<void> inside;
  scheduler.suspend();
  const bool at_the_end = GENERATE(true, false);
  const Future<void> call = log.call([&](Log&) { inside.set_value(); });
  const auto relayed =
      (at_the_end ? call : inside.future()).then([&] { return relay(later.future()); });
  scheduler.shutdown();
  log = {};
  CHECK(life.over());
  later.set_value(3);
  CHECK(relayed.get() == 3);
}

TEST_CASE_METHOD(Homes, "a free coroutine gains no home from a call that resumes it") {
  const Promise<int> later;
  const auto body = [&]() -> Future<int> {
    co_await foreign;
    co_return co_await relay(later.future());
  };
  const Future<int> relayed = body();
  make_pool<Log>(scheduler, 1).call([&](Log&) { foreign.waiter().resume(); }).get();
  later.set_value(3);
  CHECK(relayed.get() == 3);
}

TEST_CASE_METHOD(Homes, "a method comes back to its object from another library's thread") {
  const Future<int> added = add_foreign();
  const Gate gate;
  gate.occupy(log);
  foreign.waiter().resume();
  CHECK(!added.ready());
  gate.open();
  CHECK(added.get() == 7);
  CHECK(log.call(&Log::all).get() == Ints{7});
}

TEST_CASE_METHOD(Homes, "a method that waits for another library keeps its object, and ends") {
  const Future<int> added = add_foreign();
  const std::coroutine_handle<> waiter = foreign.waiter();
  const bool drops_proxy_first = GENERATE(true, false);
  if (drops_proxy_first) log = {};
  const auto check_it_waits = [&] {
    log = {};
    scheduler.wait_idle();
    CHECK((!life.over() && !added.ready()));
  };
  SECTION("with its value") {
    added.cancel();  // Only the other library can end the wait.
    check_it_waits();
    waiter.resume();
    CHECK(added.get() == 7);
  }
  SECTION("as cancelled, if it is resumed after shutdown") {
    scheduler.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel));
    check_it_waits();
    waiter.resume();
    CHECK_THROWS_AS(added.get(), Cancelled);
  }
  SECTION("with an error, if the library destroys the handle") {
    check_it_waits();
    waiter.destroy();
    CHECK_THROWS_AS(added.get(), BrokenPromise);
  }
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE_METHOD(Homes, "a drain that leaves a coroutine waiting gives its key to no other call") {
  const auto pool = make_pool<Log>(scheduler, 2);
  const auto first = pool.call(with(key(1)), [&](Log&) -> Future<void> { co_await foreign; });
  const auto same_key = pool.call(with(key(1)), &Log::all);
  const auto other_key = pool.call(with(key(2)), &Log::all);
  scheduler.shutdown();
  CHECK(!first.ready());
  CHECK(same_key.state() == FutureState::cancelled);
  CHECK(other_key.state() == FutureState::succeeded);
  foreign.waiter().resume();
  CHECK(first.state() == FutureState::cancelled);
}

TEST_CASE("another library may resume a method just as its scheduler stops") {
  for (int round = 0; round < 300; ++round) {
    Homes homes;
    const Future<int> added = homes.add_foreign();
    std::thread other{[waiter = homes.foreign.waiter()] { waiter.resume(); }};
    homes.log = {};
    homes.scheduler.shutdown(round % 2 == 0 ? Shutdown::drain : Shutdown::cancel);
    other.join();
    REQUIRE((added.ready() && homes.life.over()));
  }
}

TEST_CASE_METHOD(Homes, "an awaitable that ends at once keeps the object's turn") {
  using Frame = std::coroutine_handle<>;
  const auto body = [](Log& self) -> Future<void> {
    co_await std::suspend_never{};
    co_await Hesitant{[](Frame) { return false; }};
    co_await Hesitant{[](Frame frame) { return frame; }};
    co_await Hesitant{[](Frame frame) { frame.resume(); }};
    try {
      co_await Hesitant{[](Frame) { throw Error{"refused"}; }};
    } catch (const Error&) {
      self.add(1);
    }
  };
  const auto ended_at_once = [&](Log& self) { return body(self).ready() && self.all() == Ints{1}; };
  CHECK(log.call(ended_at_once).get());
  log = {};
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE_METHOD(Homes,
                 "a pool's coroutine keeps its instance while it waits for another library") {
  const auto pool = make_pool<Log>(scheduler, 1);
  const auto waits = [&](Log& own) -> Future<void> {
    co_await foreign;
    own.add(1);
  };
  pool.post(waits);
  const Future<Ints> later = pool.call(&Log::all);
  scheduler.wait_idle();
  CHECK(!later.ready());
  foreign.waiter().resume();
  CHECK(later.get() == Ints{1});

  const auto needs_no_wait = [](Log&) -> Future<int> {
    co_await Hesitant{[](std::coroutine_handle<>) { return false; }};
    co_await Hesitant{[](std::coroutine_handle<> frame) { return frame; }};
    co_return 7;
  };
  CHECK(pool.call(needs_no_wait).get() == 7);
}

TEST_CASE_METHOD(Homes, "an object's own continuation, on its own turn, starts a coroutine there") {
  const Promise<int> later;
  const auto where = [&]() -> Future<std::thread::id> {
    co_await later.future();
    co_return std::this_thread::get_id();
  };
  const auto resumed_on =
      log.call([&](Log&) { return ready_future().then([&] { return where(); }); });
  scheduler.wait_idle();
  later.set_value(1);
  CHECK(resumed_on.get() != std::this_thread::get_id());
}

TEST_CASE_METHOD(Homes, "a wrapper around a future's awaiter waits as the future would") {
  const Promise<int> later;
  const auto body = [&](Log&) -> Future<int> { co_return co_await Wrapped{later.future()}; };
  const Future<int> wrapped = log.call(body);
  scheduler.wait_idle();
  FutureState expected = FutureState::cancelled;
  SECTION("for its value") { later.set_value(1), expected = FutureState::succeeded; }
  SECTION("until a cancel") { wrapped.cancel(); }
  SECTION("until shutdown") { scheduler.shutdown(); }
  scheduler.wait_idle();
  CHECK(wrapped.state() == expected);
}
