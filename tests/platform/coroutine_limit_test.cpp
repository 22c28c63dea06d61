// Coroutines under max_in_flight, in pools and behind shields.
#include <atomic>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include <activo/coroutine.hpp>

#include "support/any_scheduler.hpp"

namespace coroutine_limit {

struct Connection {
  // Fails unless it has this instance to itself throughout.
  Future<const Connection*> query(Future<void> answer) {
    if (std::exchange(is_busy, true)) throw Error{"two queries on one connection"};
    co_await answer;
    co_await when_all(count(), count(), count());
    is_busy = false;
    co_return this;
  }

  Future<void> count() {
    for (int i = 0; i < 3; ++i) {
      co_await this_call::scheduler().timer(0s);
      if (++inside != 1) throw Error{"two turns on one connection"};
      std::this_thread::yield();
      --inside;
    }
  }

  bool is_free() const { return !is_busy; }

  bool is_busy = false;
  std::atomic<int> inside{0};
};

TEST_CASE_METHOD(AnyScheduler, "max_in_flight(1) keeps other calls out during a co_await") {
  const auto one =
      make_active<Connection>(scheduler, ObjectOptions{}.max_in_flight(1).capacity(10));
  const Promise<void> answer;
  std::vector<Future<const Connection*>> queries;
  for (int i = 0; i < 11; ++i) {
    queries.push_back(one.call(&Connection::query, answer.future()));
    scheduler.wait_idle();
  }
  CHECK(failed_with<QueueFull>(one.call(&Connection::is_free)));
  const ObjectStats seen = scheduler.objects().at(0);
  CHECK(std::vector{seen.queued, seen.sleeping, seen.in_flight} ==
        std::vector<std::size_t>{10, 0, 1});
  answer.set_value();
  result(when_all(queries));
}

TEST_CASE_METHOD(AnyScheduler, "objects() counts each call that waits in a co_await once") {
  const auto log = make_active<Log>(scheduler);
  const Promise<void> go;
  const auto inner = [&]() -> Future<void> { co_await go.future(); };
  for (int i = 0; i < 3; ++i) log.post([&](Log&) -> Future<void> { co_await inner(); });
  scheduler.wait_idle();
  CHECK(scheduler.objects().at(0).in_flight == 3);
  go.set_value();
  scheduler.wait_idle();
  CHECK(scheduler.objects().empty());
}

TEST_CASE_METHOD(AnyScheduler,
                 "of two exclusive coroutines that await each other, one gets Deadlock") {
  const auto a = make_active<Log>(scheduler, ObjectOptions{}.name("a").max_in_flight(1));
  const auto b = make_active<Log>(scheduler, ObjectOptions{}.name("b").max_in_flight(1));
  const Promise<void> go;
  const auto cross = [&](Log&, Proxy<Log> other) -> Future<void> {
    co_await go.future();
    co_await other.call(&Log::add, 1);
  };
  const auto first = a.call(cross, b);
  const auto second = b.call(cross, a);
  scheduler.wait_idle();
  go.set_value();
  CHECK(failed_with<Deadlock>(ended(first)) != failed_with<Deadlock>(ended(second)));
}

TEST_CASE_METHOD(AnyScheduler, "a pool's coroutine keeps its instance until it ends") {
  const std::size_t size = GENERATE(1U, 2U, 5U);
  const bool has_own_order = GENERATE(false, true);
  const auto pool = make_pool<Connection>(
      scheduler, size, has_own_order ? ObjectOptions{}.strategy(FairShare{}) : ObjectOptions{});
  const Promise<void> answer;
  std::vector<Future<const Connection*>> queries;
  std::vector<Future<bool>> looks;
  for (int i = 0; i < 20; ++i) {
    looks.push_back(pool.call(&Connection::is_free));
    queries.push_back(pool.call(&Connection::query, answer.future()));
  }
  scheduler.wait_idle();
  CHECK(scheduler.objects().at(0).in_flight == size);
  CHECK(queries.back().cancel());
  queries.pop_back();
  answer.set_value();
  const auto used = result(when_all(queries));
  CHECK(std::set(used.begin(), used.end()).size() == size);
  CHECK(result(when_all(looks)) == std::vector<bool>(20, true));
}

TEST_CASE("a pool's first coroutine leaves a running call its instance, and no more") {
  Scheduler scheduler{GENERATE(3U, 4U)};
  const auto pool = make_pool<Connection>(scheduler, 3);
  const Gate gate;
  const Promise<void> answer;
  const auto blocked = pool.call([&](Connection& own) { return gate.pass(), &own; });
  gate.wait_entered();
  const auto kept = pool.call(&Connection::query, answer.future());
  eventually([&] { return scheduler.objects().at(0).in_flight == 1; });
  std::set<const Connection*> used;
  for (int i = 0; i < 50; ++i) used.insert(pool.call(&Connection::query, ready_future()).get());
  const auto others = when_all(pool.call(&Connection::query, answer.future()),
                               pool.call(&Connection::query, answer.future()));
  const auto has_one_waiting = [&] {
    const ObjectStats seen = scheduler.objects().at(0);
    return seen.running == 1 && seen.in_flight == 2 && seen.queued == 1;
  };
  CHECK(eventually(has_one_waiting));
  gate.open();
  answer.set_value();
  others.get();
  used.insert({blocked.get(), kept.get()});
  CHECK(used.size() == 3);
  CHECK(blocked.get() != kept.get());
}

TEST_CASE_METHOD(AnyScheduler,
                 "a pool's coroutines that all await their own pool get one Deadlock") {
  const std::size_t size = GENERATE(1U, 3U);
  const auto pool = make_pool<Log>(scheduler, size, ObjectOptions{}.name("db"));
  const Promise<void> go;
  std::vector<Future<void>> calls;
  for (std::size_t i = 0; i < size; ++i) {
    calls.push_back(pool.call([&](Log&) -> Future<void> {
      co_await go.future();
      co_await pool.call(&Log::add, 1);
    }));
  }
  scheduler.wait_idle();
  go.set_value();
  std::vector<std::string> errors;
  for (const auto& call : calls) {
    if (ended(call).error()) errors.push_back(text_of(call.error()));
  }
  REQUIRE(errors.size() == 1);
  CHECK(contains(errors[0], "'db' waits for a call on its own pool"));
}

TEST_CASE("a cycle is found if a call waits for an instance while the pool's limit is full too") {
  Scheduler scheduler{simulated};
  const auto pool = make_pool<Log>(scheduler, 1, ObjectOptions{}.max_in_flight(1));
  const Promise<void> go;
  const auto keep_instance = [&]() -> Future<void> { co_await go.future(); };
  Future<void> later;
  pool.post([&](Log&) { keep_instance(); });
  const auto call = pool.call([&](Log&) -> Future<void> { co_await later; });
  later = pool.call(&Log::add, 1);
  scheduler.wait_idle();
  go.set_value();
  scheduler.wait_idle();
  CHECK(failed_with<Deadlock>(call));
}

TEST_CASE_METHOD(AnyScheduler,
                 "a shutdown unwinds a pool's coroutines before it destroys the pool") {
  const bool whole = GENERATE(true, false);
  const Shutdown how = GENERATE(Shutdown::drain, Shutdown::cancel);
  const Promise<void> unset;
  Life life;
  const auto pool = make_pool<Log>(scheduler, 2, life.token());
  std::atomic<int> unwound{0};
  std::vector<Future<void>> calls;
  calls.reserve(5);
  for (int i = 0; i < 5; ++i) {
    calls.push_back(pool.call([&](Log& own) -> Future<void> {
      try {
        co_await unset.future();
      } catch (const Cancelled&) {
        unwound += own.token ? 1 : 100;
      }
    }));
  }
  scheduler.wait_idle();
  whole ? scheduler.shutdown(how) : result(pool.shutdown(how));
  for (const auto& call : calls) CHECK(call.ready());
  CHECK(unwound == (how == Shutdown::drain ? 5 : 2));
  CHECK((whole || life.over()));
}

TEST_CASE_METHOD(AnyScheduler, "a cancelled coroutine outwaits a shielded future") {
  const auto log = make_active<Log>(scheduler);
  const Promise<int> credit;
  const Promise<void> next;
  const bool is_early = GENERATE(true, false);
  const auto call = log.call([&](Log& own) -> Future<void> {
    if (is_early) co_await next.future().shielded();
    own.add(co_await credit.future().shielded());
    co_await Promise<void>{}.future().recover([](const auto&) {});
    co_await this_call::scheduler().timer(1h);
    own.add(2);
  });
  scheduler.wait_idle();
  call.cancel();
  next.set_value();
  scheduler.wait_idle();
  CHECK(credit.set_value(1));
  CHECK(is_cancelled(ended(call)));
  CHECK(items_of(log) == Ints{1});
}

TEST_CASE_METHOD(AnyScheduler, "a coroutine behind a shield keeps the arguments of its call") {
  const Promise<void> go;
  const auto body = [&](const Life::Token& token) -> Future<bool> {
    co_await go.future();
    co_return token != nullptr;
  };
  Life life;
  const auto call = make_active<Log>(scheduler).call(
      [&](Log&, const Life::Token& token) { return body(token).shielded(); }, life.token());
  scheduler.wait_idle();
  call.cancel();
  CHECK(!life.over());
  go.set_value();
  CHECK(result(call));
}

// Limited objects and pools whose coroutines call each other at random.
class Web {
 public:
  Web(Scheduler& scheduler, unsigned seed)
      : dice_(seed), has_cycles_(seed % 3 != 0), nodes_(1 + seed % 4) {
    for (Node& node : nodes_) {
      const auto options = ObjectOptions{}.max_in_flight(1 + dice_() % 2);
      const auto kind = dice_() % 3;
      if (kind == 0) node.proxy = make_active<Connection>(scheduler, options);
      if (kind != 0)
        node.pool = make_pool<Connection>(scheduler, 1 + dice_() % 3,
                                          kind == 1 ? options : ObjectOptions{});
    }
  }

  Future<void> start() { return send(dice_() % nodes_.size(), std::minstd_rand{dice_()}, 3); }
  bool has_false_deadlock() const { return !has_cycles_ && deadlocks_ > 0; }

 private:
  struct Node {
    Proxy<Connection> proxy;
    Pool<Connection> pool;
  };

  Future<void> send(std::size_t to, std::minstd_rand dice, int depth) {
    dice.discard(2);
    const auto way = dice() % 3;
    const auto work = [this, to, dice, depth](Connection&) { return visit(to, dice, depth); };
    const Node& node = nodes_[to];
    if (node.pool)
      return way == 0 ? node.pool.call(with(key(depth % 2)), work) : node.pool.call(work);
    return way == 0 ? node.proxy.call(with(after(10us)), work) : node.proxy.call(work);
  }

  Future<void> visit(std::size_t at, std::minstd_rand dice, int depth) {
    const std::size_t first = has_cycles_ ? 0 : at + 1;
    const auto call = [&] {
      if (depth == 0 || first == nodes_.size()) return this_call::scheduler().timer(10us);
      const std::size_t to = first + dice() % (nodes_.size() - first);
      return send(to, std::minstd_rand{dice()}, depth - 1);
    };
    for (auto waits = dice() % 3; waits > 0; --waits) {
      const auto way = dice() % 5;
      const Future<void> one = call();
      if (way == 0) one.cancel();
      const Future<void> all = way == 1   ? when_all(std::vector{one, call()})
                               : way == 2 ? when_any(one, call()).then([](std::size_t) {})
                               : way == 3 ? one.shielded()
                                          : one;
      try {
        co_await all;
      } catch (const Deadlock&) {
        ++deadlocks_;
      } catch (const Cancelled&) {  // It goes on.
      }
    }
  }

  std::minstd_rand dice_;
  const bool has_cycles_;
  std::vector<Node> nodes_;
  std::atomic<int> deadlocks_{0};
};

TEST_CASE("property: calls that wait for each other all end, and only a cycle gives Deadlock") {
  const std::size_t workers = GENERATE(0U, 3U);
  for (unsigned seed = 1; seed <= (workers == 0 ? 3000U : 300U); ++seed) {
    CAPTURE(workers, seed);
    std::optional<Scheduler> scheduler;
    workers == 0 ? scheduler.emplace(simulated, seed) : scheduler.emplace(workers);
    scheduler->on_error([](const std::exception_ptr&) {});
    Web web{*scheduler, seed};
    std::vector<Future<void>> calls;
    for (unsigned i = 0; i <= seed % 6; ++i) calls.push_back(web.start());
    const bool have_ended = when_all(calls).wait_for(60s);
    scheduler->shutdown();
    REQUIRE(have_ended);
    REQUIRE(!web.has_false_deadlock());
  }
}

}  // namespace coroutine_limit
