#include <array>
#include <optional>

#include "support/support.hpp"

namespace {

struct LogPool : Pool<Log> {
  ACTIVO_METHOD(all)
};

}  // namespace

TEST_CASE("a pool runs as many calls at once as it has instances") {
  Scheduler scheduler{4};
  const auto pool = make_pool<Log>(scheduler, 3);
  const std::array<Gate, 4> gates;
  std::vector<Future<Log*>> used(gates.size());
  for (std::size_t i = 0; i < gates.size(); ++i) {
    used[i] = pool.call([gate = gates.at(i)](Log& log) { return gate.pass(), &log; });
  }
  for (std::size_t i = 0; i < 3; ++i) gates.at(i).wait_entered();
  CHECK(make_active<Log>(scheduler).call(&Log::all).get().empty());
  CHECK(used[3].state() == FutureState::pending);
  gates[1].open();
  gates[3].wait_entered();
  for (const Gate& gate : gates) gate.open();
  CHECK(used[3].get() == used[1].get());
  CHECK(used[0].get() != used[2].get());
}

TEST_CASE("a pool keeps the strategy's order, and takes the proxy's options") {
  Scheduler scheduler{2};
  const LogPool pool{make_pool<Log>(scheduler, 1, ObjectOptions{}.capacity(5))};
  const Gate gate;
  pool.post([gate](Log&) { gate.pass(); });
  gate.wait_entered();
  pool.post(&Log::add, 3);
  pool.post(&Log::add, 2);
  pool.post(with(Priority::high), &Log::add, 1);
  CHECK_THROWS_AS(pool.call(with(timeout(1ms)), &Log::add, 0).get(), Timeout);
  CHECK(pool.call(&Log::add, 0).cancel());
  const auto all = pool.all(with(Priority::low, after(1ms)));
  pool.post(with(after(1h)), &Log::add, 0);
  CHECK(!pool.post(&Log::add, 0));
  scheduler.set_strategy(PriorityAndLIFO{});
  gate.open();
  CHECK(all.get() == Ints{1, 2, 3});
}

TEST_CASE("calls with one key run one at a time, in the order sent") {
  std::array<Ints, 7> seen;
  std::array<Ints, 7> expected;
  Scheduler scheduler{4, GENERATE(SortStrategy{}, SortStrategy{PriorityAndLIFO{}})};
  auto pool = make_pool<Log>(scheduler, 3);
  for (int i = 0; i < 5000; ++i) {
    const auto k = static_cast<std::size_t>(i % 7);
    const auto options =
        with(key(std::to_string(k)), Priority{i % 5}, after(i % 500 == 0 ? 1ms : 0ms));
    const auto call = pool.call(options, [&seen, k, i](Log&) { seen.at(k).push_back(i); });
    if (i % 11 != 0 || !call.cancel()) expected.at(k).push_back(i);
  }
  for (std::size_t k = 0; k < 7; ++k)
    pool.call(with(key(std::to_string(k).c_str())), &Log::all).get();
  CHECK(seen == expected);
}

TEST_CASE("one key that is stuck holds up no other, and a drain runs its line") {
  Scheduler scheduler{2};
  Life life;
  auto pool = make_pool<Log>(scheduler, 2, life.token());
  const Gate gate;
  pool.post(with(key(1)), [gate](Log&) { gate.pass(); });
  const auto behind = pool.call(with(key(1), Priority::highest), &Log::add, 1);
  const auto late = pool.call(with(key(1), timeout(1ms)), &Log::add, 1);
  pool.call(with(key(2)), &Log::add, 2).get();
  CHECK_THROWS_AS(late.get(), Timeout);
  CHECK(behind.state() == FutureState::pending);
  pool = {};
  CHECK(!life.over());
  gate.open();
  scheduler.shutdown();
  CHECK(behind.state() == FutureState::succeeded);
  CHECK(life.over());
}

TEST_CASE("a pool may wait on itself only while an instance is free") {
  const std::size_t instances = GENERATE(1U, 2U);
  Scheduler scheduler{3};
  const auto pool = make_pool<Log>(scheduler, instances);
  const auto outcome = pool.call([&](Log&) { pool.call(with(after(1ms)), &Log::add, 1).get(); });
  outcome.wait();
  CHECK(contains(text_of(outcome.error()), instances == 1 ? "deadlock" : "no error"));
}

TEST_CASE("a pool that cannot be built destroys what it has") {
  struct Fussy {
    Fussy(int& made, Life::Token life) : token(std::move(life)) {
      if (++made == 3) throw Error{"no more"};
    }
    Life::Token token;
  };
  Scheduler scheduler;
  Life life;
  int made = 0;
  CHECK_THROWS_AS(make_pool<Fussy>(scheduler, 4, made, life.token()), Error);
  CHECK_THROWS_AS(make_pool<Log>(scheduler, 0), std::invalid_argument);
  scheduler.wait_idle();
  CHECK(life.over());
}
