// What a scheduler promises about order, priority and progress, whichever worker has an object.
#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <set>
#include <stdexcept>

#include "support/support.hpp"

namespace {

using Logs = std::vector<Proxy<Log>>;

Logs make_logs(Scheduler& scheduler, std::size_t count) {
  Logs logs(count);
  for (Proxy<Log>& log : logs) log = make_active<Log>(scheduler);
  return logs;
}

bool counts_up_to(const Ints& items, int count) {
  Ints expected(static_cast<std::size_t>(count));
  std::iota(expected.begin(), expected.end(), 0);
  return items == expected;
}

// Calls `act(0)` to `act(hops - 1)`, each on the next object of `ring` and sent by the one before.
void go_round(const Logs& ring, const std::function<void(int)>& act, int hops, int hop = 0) {
  if (hop == hops) return;
  ring[static_cast<std::size_t>(hop) % ring.size()].post([&ring, &act, hops, hop](Log&) {
    act(hop);
    go_round(ring, act, hops, hop + 1);
  });
}

// A scheduler with work that never ends. The counts are relaxed, so that they hide no race.
class EndlessWork {
 public:
  explicit EndlessWork(std::size_t workers) : scheduler{workers} {}
  ~EndlessWork() { scheduler.shutdown(Shutdown::cancel); }

  // Starts two objects that answer each other.
  void converse(std::size_t pair) {
    answer(make_active<Log>(scheduler), make_active<Log>(scheduler), pair);
  }

  // Whether that pair is still talking.
  bool goes_on(std::size_t pair) const {
    const long before = hops_[pair].load(std::memory_order_relaxed);
    return eventually([&] { return hops_[pair].load(std::memory_order_relaxed) > before + 100; });
  }

  // Each node is a new object with one child, or with two until the tree is wide enough.
  void grow_tree() {
    const long number = born_.fetch_add(1, std::memory_order_relaxed);
    make_active<Log>(scheduler).post([this, number](Log&) {
      if (number < elders) elders_run_.fetch_add(1, std::memory_order_relaxed);
      if (number < elders / 10) grow_tree();
      grow_tree();
    });
  }

  // Whether no early node was left behind by the later ones.
  bool tree_runs_its_elders() const {
    return eventually([&] { return elders_run_.load(std::memory_order_relaxed) == elders; });
  }

  static constexpr std::size_t most_pairs = 7;
  Scheduler scheduler;

 private:
  static constexpr long elders = 2000;

  void answer(const Proxy<Log>& to, const Proxy<Log>& from, std::size_t pair) {
    to.post([this, to, from, pair](Log&) {
      hops_[pair].fetch_add(1, std::memory_order_relaxed);
      answer(from, to, pair);
    });
  }

  std::array<std::atomic<long>, most_pairs> hops_{};
  std::atomic<long> born_{0};
  std::atomic<long> elders_run_{0};
};

// Sends a plain call and a delayed one to each object, and as many jobs to the pool.
std::vector<Future<void>> send_each_kind(const Logs& logs, const Pool<Log>& pool) {
  std::vector<Future<void>> sent;
  for (const Proxy<Log>& log : logs) {
    sent.push_back(log.call(&Log::add, 1));
    sent.push_back(log.call(with(after(1ms)), &Log::add, 1));
    sent.push_back(pool.call(&Log::add, 1));
  }
  return sent;
}

// This wait polls, so the scheduler cannot tell that the caller is waiting.
bool all_succeed(const std::vector<Future<void>>& futures) {
  const auto succeeded = [](const Future<void>& f) { return f.state() == FutureState::succeeded; };
  return eventually([&] { return std::all_of(futures.begin(), futures.end(), succeeded); });
}

struct Turnstile {
  bool has_coin() const { return ++*questions, coins > 0; }

  long* questions;
  int coins = 0;
};

// Tasks of one step each, which all wait behind one guard.
struct HeldTasks {
  static constexpr std::size_t count = 10000;
  static constexpr long most_questions = 10 * count;

  HeldTasks() {
    const auto step = [](Turnstile& t, StepContext&) -> Step<void> { return --t.coins, done(); };
    for (Task<void>& task : tasks) task = turnstile.start(with(when(&Turnstile::has_coin)), step);
    scheduler.run_for(1h);
  }

  // Returns how many tasks ended as `expected`, each right after its `act`. A quadratic cost
  // stops it early.
  template <class Act>
  std::size_t end_one_by_one(FutureState expected, Act act) {
    std::size_t ended = 0;
    for (const Task<void>& task : tasks) {
      act(task);
      scheduler.run_for(1h);
      if (task.future().state() != expected || questions > most_questions) break;
      ++ended;
    }
    return ended;
  }

  long questions = 0;
  Scheduler scheduler{manual};
  Proxy<Turnstile> turnstile = make_active<Turnstile>(scheduler, Turnstile{&questions});
  std::vector<Task<void>> tasks{count};
};

}  // namespace

TEST_CASE("an object runs its calls in the order that chains of calls and locks gave them") {
  constexpr int hops = 1500;
  constexpr int chains = 4;
  constexpr int outsiders = 2;
  Scheduler scheduler{GENERATE(2U, 4U)};
  bool switches = false;
  SECTION("under the default strategy") { switches = false; }
  SECTION("while the strategy changes to a custom one and back") { switches = true; }
  const auto stir = [&](int hop) {
    // A worker that gives up its core invites the others to take its objects.
    if (hop % 128 == 0) std::this_thread::yield();
    if (!switches || hop % 50 != 0) return;
    const auto oldest = [](const auto& a, const auto& b) { return a.sequence < b.sequence; };
    scheduler.set_strategy(hop % 100 == 0 ? SortStrategy{oldest} : SortStrategy{});
  };

  // Only its own chain orders the calls on each of these.
  const Logs chained = make_logs(scheduler, chains);
  const Logs relays = make_logs(scheduler, 7);
  std::vector<std::function<void(int)>> steps;
  for (const Proxy<Log>& log : chained) {
    steps.emplace_back([&](int hop) { log.post(&Log::add, hop), stir(hop); });
  }
  // Only the lock orders the calls on these, which come from workers and from other threads.
  const Logs locked = make_logs(scheduler, 2);
  const Logs other_relays = make_logs(scheduler, 5);
  std::mutex mutex;
  int next = 0;
  const std::function<void(int)> send_locked = [&](int hop) {
    stir(hop);
    const std::lock_guard lock{mutex};
    for (const Proxy<Log>& log : locked) log.post(&Log::add, next);
    ++next;
  };

  for (const auto& step : steps) {
    go_round(relays, step, hops);
    go_round(other_relays, send_locked, hops);
  }
  on_threads(outsiders, [&](int) {
    for (int hop = 0; hop < hops; ++hop) send_locked(hop);
  });
  scheduler.wait_idle();
  for (const Proxy<Log>& log : chained) CHECK(counts_up_to(log.call(&Log::all).get(), hops));
  for (const Proxy<Log>& log : locked) {
    CHECK(counts_up_to(log.call(&Log::all).get(), (chains + outsiders) * hops));
  }
}

TEST_CASE("a stream from one long call stays in order when another worker takes its receiver") {
  Scheduler scheduler{GENERATE(2U, 3U)};
  const auto receiver = make_active<Log>(scheduler);
  const auto sent = make_active<Log>(scheduler).call([&](Log&) {
    const auto first = receiver.call(&Log::add, 0);
    int count = 1;
    while (count < 100000) receiver.post(&Log::add, count++);
    return eventually([&] { return first.ready(); }) ? count : 0;
  });
  const int count = sent.get();
  CHECK(counts_up_to(receiver.call(&Log::all).get(), count));
}

TEST_CASE("no lower priority starts while a higher one waits for a worker") {
  const std::size_t workers = GENERATE(2U, 4U);
  Scheduler scheduler{workers};
  constexpr std::size_t each = 40;
  const Logs logs = make_logs(scheduler, 3 * each);
  for (int round = 0; round < 10; ++round) {
    std::array<std::atomic<std::size_t>, 3> started{};
    std::atomic<int> too_early{0};
    scheduler.suspend();
    for (std::size_t i = 0; i < logs.size(); ++i) {
      const std::size_t level = i / each;
      logs[i].post(with(Priority{static_cast<int>(level) - 1}), [&, level](Log&) {
        std::size_t waiting = 0;
        for (std::size_t above = level + 1; above < 3; ++above) waiting += each - started[above];
        // Each other worker may have taken a call that has not counted itself yet.
        if (waiting >= workers) ++too_early;
        ++started[level];
      });
    }
    scheduler.resume();
    scheduler.wait_idle();
    CHECK(too_early == 0);
    CHECK(started[0] == each);
  }
}

TEST_CASE("urgent work behind a blocked worker goes before another worker's backlog") {
  const bool from_inside = GENERATE(false, true);
  const int base = GENERATE(-100, 0);
  const std::size_t backlog_objects = GENERATE(1U, 5U);
  CAPTURE(from_inside, base, backlog_objects);
  Scheduler scheduler{2};
  const Logs targets = make_logs(scheduler, 4);
  const Logs backlog = make_logs(scheduler, backlog_objects);
  const auto pool = make_pool<Log>(scheduler, 2);
  std::mutex mutex;
  Ints levels;
  const auto record = [&](Log&, int level) {
    const std::lock_guard lock{mutex};
    levels.push_back(level);
  };
  std::atomic<bool> blocked{false};
  std::atomic<bool> in_backlog{false};
  std::atomic<bool> sent{false};
  std::atomic<bool> released{false};
  const auto send_urgent = [&] {
    eventually([&] { return in_backlog.load(); });
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const int level = i < 2 ? 1 : 3;
      targets[i].post(with(Priority{base + level}), record, level);
    }
    pool.post(with(Priority{base + 2}), record, 2);
    sent = true;
  };
  make_active<Log>(scheduler).post([&](Log&) {
    blocked = true;
    if (from_inside) send_urgent();
    eventually([&] { return released.load(); });
  });
  CHECK(eventually([&] { return blocked.load(); }));

  // The one free worker is held in the backlog's first call until the urgent ones have been sent.
  const auto first = [&](Log&) {
    for (std::size_t i = 0; i < 20; ++i) {
      backlog[i % backlog.size()].post(with(Priority{base}), record, 0);
    }
    in_backlog = true;
    eventually([&] { return sent.load(); });
  };
  backlog[0].post(with(Priority{base}), first);
  if (!from_inside) send_urgent();
  Ints expected{3, 3, 2, 1, 1};
  expected.resize(25);
  CHECK(eventually([&] {
    const std::lock_guard lock{mutex};
    return levels.size() == expected.size();
  }));
  released = true;
  scheduler.shutdown();
  CHECK(levels == expected);
}

TEST_CASE("no call, pool job or timer is stranded behind a long call") {
  const bool other_is_busy = GENERATE(false, true);
  const bool from_inside = GENERATE(false, true);
  CAPTURE(other_is_busy, from_inside);
  EndlessWork work{2};
  if (other_is_busy) work.converse(0);
  const Logs logs = make_logs(work.scheduler, 4);
  const auto pool = make_pool<Log>(work.scheduler, 2);
  // The long call moves from object to object, so that either worker gets it.
  for (const Proxy<Log>& slow : make_logs(work.scheduler, 4)) {
    const auto rest_runs = [&] {
      return (!other_is_busy || work.goes_on(0)) && all_succeed(send_each_kind(logs, pool));
    };
    const auto outcome = slow.call([&](Log&) {
      bool ran = from_inside && rest_runs();
      if (!from_inside) std::thread{[&] { ran = rest_runs(); }}.join();
      return ran;
    });
    REQUIRE(outcome.get());
  }
}

TEST_CASE("endless work starves no object, timer or outside sender") {
  EndlessWork work{GENERATE(1U, 2U, 3U)};
  const Logs logs = make_logs(work.scheduler, 4);
  const auto pool = make_pool<Log>(work.scheduler, 2);
  SECTION("when it is conversations") {
    for (std::size_t pair = 0; pair < EndlessWork::most_pairs; ++pair) work.converse(pair);
    for (std::size_t pair = 0; pair < EndlessWork::most_pairs; ++pair) REQUIRE(work.goes_on(pair));
  }
  SECTION("when it is a tree of new objects") {
    work.grow_tree();
    REQUIRE(work.tree_runs_its_elders());
  }
  REQUIRE(all_succeed(send_each_kind(logs, pool)));
  const auto from_inside = logs[0].call([=](Log&) { return send_each_kind(logs, pool); });
  REQUIRE(from_inside.wait_for(60s));
  CHECK(all_succeed(from_inside.get()));
}

TEST_CASE("one free worker serves its own queue and all the pools that have a blocked call") {
  constexpr std::size_t count = 20;
  struct Stream {
    void go_on() {
      pool.post([this](Log&) { ++calls, go_on(); });
    }
    Pool<Log> pool;
    Gate gate;
    std::atomic<long> calls{0};
  };
  std::array<Stream, count> streams;
  EndlessWork work{count + 1};
  Scheduler& scheduler = work.scheduler;
  for (Stream& stream : streams) {
    stream.pool = make_pool<Log>(scheduler, 2);
    stream.pool.post([&](Log&) { stream.gate.pass(); });
    stream.gate.wait_entered();
  }
  for (Stream& stream : streams) stream.go_on();
  work.converse(0);
  // Each stream must go on many times after all have begun, so a lucky start is not enough.
  bool all_go_on = true;
  for (int round = 0; round < 10; ++round) {
    for (const Stream& stream : streams) {
      const long before = stream.calls;
      all_go_on = all_go_on && eventually([&] { return stream.calls > before; });
    }
    all_go_on = all_go_on && work.goes_on(0);
  }
  for (const Stream& stream : streams) stream.gate.open();
  CHECK(all_go_on);
}

TEST_CASE("one worker keeps the exact order across objects, for senders inside and outside") {
  constexpr int hops = 3000;
  Scheduler scheduler;
  const Logs logs = make_logs(scheduler, 5);
  std::mutex mutex;
  int next = 0;
  Ints ran;
  const std::function<void(int)> send_next = [&](int hop) {
    const std::lock_guard lock{mutex};
    logs[static_cast<std::size_t>(hop) % logs.size()].post(
        [&ran, number = next++](Log&) { ran.push_back(number); });
  };
  go_round(logs, send_next, hops);
  on_threads(2, [&](int) {
    for (int hop = 0; hop < hops; ++hop) send_next(hop);
  });
  scheduler.wait_idle();
  CHECK(counts_up_to(ran, 3 * hops));
}

TEST_CASE("with one worker, a call waits for all older ones of another object, and for no more") {
  constexpr int older = 2500;
  Scheduler scheduler;
  const Logs logs = make_logs(scheduler, 2);
  Ints ran;
  const auto send_all = [&](Log&) {
    for (int i = 0; i <= 2 * older; ++i) {
      logs[i == older ? 1 : 0].post([&ran, i](Log&) { ran.push_back(i); });
    }
  };
  SECTION("sent from inside") { logs[0].post(send_all); }
  SECTION("sent from outside") {
    const Gate gate;
    gate.occupy(logs[0]);
    Log unused;
    send_all(unused);
    gate.open();
  }
  scheduler.wait_idle();
  CHECK(counts_up_to(ran, 2 * older + 1));
}

TEST_CASE_METHOD(HeldTasks, "releasing tasks one at a time asks their shared guard linearly") {
  const auto release = [&](const Task<void>&) { turnstile.post([](Turnstile& t) { ++t.coins; }); };
  CHECK(end_one_by_one(FutureState::succeeded, release) == count);
  CHECK(questions <= most_questions);
}

TEST_CASE_METHOD(HeldTasks, "cancelling tasks one at a time asks their shared guard linearly") {
  const auto cancel = [](const Task<void>& task) { task.cancel(); };
  CHECK(end_one_by_one(FutureState::cancelled, cancel) == count);
  CHECK(questions <= most_questions);
}

TEST_CASE("an urgent timer behind a blocked worker goes before another worker's next call") {
  Scheduler scheduler{2};
  const Logs logs = make_logs(scheduler, 3);
  // After many short calls, a worker seldom checks the other queues.
  const int short_calls = GENERATE(200, 210, 220);
  std::atomic<int> started{0};
  std::atomic<bool> warm{false};
  std::atomic<Clock::time_point> due{Clock::time_point::max()};
  const auto slow = [&](Log&) {
    warm = true;
    eventually([&] { return Clock::now() > due.load(); });
    ++started;
  };
  const std::function<void(int)> send_backlog = [&](int hop) {
    for (int i = 0; i < 40 && hop == short_calls; ++i) logs[0].post(with(Priority::low), slow);
  };
  const Logs ring{logs[0]};
  const auto seen = logs[1].call([&](Log&) {
    std::thread{[&] { go_round(ring, send_backlog, short_calls + 1); }}.join();
    eventually([&] { return warm.load(); });
    auto timer =
        logs[2].call(with(Priority::high, after(1ms)), [&](Log&) { return started.load(); });
    due = Clock::now() + 1ms;
    eventually([&] { return timer.ready(); });
    return timer;
  });
  CHECK(seen.get() == 1);
  scheduler.shutdown();
}

TEST_CASE("a strategy that is set later orders a pool against the objects, whatever their homes") {
  const bool set_first = GENERATE(false, true);
  Scheduler scheduler{2};
  const Logs logs = make_logs(scheduler, GENERATE(8U, 9U));
  const auto pool = make_pool<Log>(scheduler, 2);
  std::array<Gate, 2> gates;
  for (const Gate& gate : gates) gate.occupy(make_active<Log>(scheduler));
  if (set_first) scheduler.set_strategy(PriorityAndLIFO{});
  constexpr int count = 200;
  std::atomic<int> urgent{0};
  std::atomic<int> too_early{0};
  for (std::size_t i = 0; i < count; ++i) {
    logs[i % logs.size()].post(with(Priority::high), [&](Log&) { ++urgent; });
    pool.post(with(Priority::low), [&](Log&) { too_early += urgent < count ? 1 : 0; });
  }
  if (!set_first) scheduler.set_strategy(PriorityAndLIFO{});
  // Only one worker is released, so the calls start in an exact order.
  gates.at(GENERATE(0U, 1U)).open();
  CHECK(pool.call(with(Priority::lowest), [&](Log&) { return too_early.load(); }).get() == 0);
  for (const Gate& gate : gates) gate.open();
  scheduler.shutdown();
}

namespace {

// A node of a tree, which reports the leaves below it to its parent.
struct Branch {
  struct Census {
    Scheduler& scheduler;
    std::atomic<long> alive{0};
    std::atomic<long> peak{0};
    Promise<long> leaves{};
  };

  explicit Branch(Census* all) : census(all) {
    const long now = ++census->alive;
    if (now > census->peak) census->peak = now;
  }
  Branch(const Branch&) = delete;
  Branch& operator=(const Branch&) = delete;
  ~Branch() { --census->alive; }

  void grow(const Proxy<Branch>& self, std::optional<Proxy<Branch>> above, int depth) {
    parent = std::move(above);
    missing = depth == 0 ? 1 : 10;
    if (depth == 0) return add(1);
    for (int i = 0; i < 10; ++i) {
      const auto child = make_active<Branch>(census->scheduler, census);
      child.post(&Branch::grow, child, self, depth - 1);
    }
  }

  void add(long count) {
    leaves += count;
    if (--missing > 0) return;
    parent ? parent->post(&Branch::add, leaves) : census->leaves.set_value(leaves);
  }

  Census* census;
  std::optional<Proxy<Branch>> parent;
  long leaves = 0;
  int missing = 0;
};

}  // namespace

TEST_CASE("several workers keep only a small part of a growing tree of objects alive") {
  Scheduler scheduler{2};
  Branch::Census census{scheduler};
  // While the other worker is held, the peak does not depend on timing.
  const bool is_alone = GENERATE(false, true);
  const Gate gate;
  if (is_alone) gate.occupy(make_active<Log>(scheduler));
  {
    const auto root = make_active<Branch>(scheduler, &census);
    root.post(&Branch::grow, root, std::nullopt, 5);
  }
  CHECK(census.leaves.future().get() == 100'000);
  gate.open();
  scheduler.shutdown();
  if (is_alone) CHECK(census.peak < 2000);
  CHECK(census.alive == 0);
}

TEST_CASE("a worker that makes objects keeps the order of each object that has calls waiting") {
  Scheduler scheduler{2};
  const Logs logs = make_logs(scheduler, 300);
  const Gate gate;
  gate.occupy(make_active<Log>(scheduler));
  const auto sent = make_active<Log>(scheduler).call([&](Log&) {
    for (int round = 0; round < 3; ++round) {
      for (const Proxy<Log>& log : logs) make_active<Log>(scheduler), log.post(&Log::add, round);
    }
  });
  sent.get();
  for (const Proxy<Log>& log : logs) REQUIRE(counts_up_to(log.call(&Log::all).get(), 3));
  gate.open();
}

namespace {

template <std::size_t Alignment>
struct alignas(Alignment) Aligned {
  explicit Aligned(bool fails) {
    if (fails) throw std::runtime_error("not made");
  }
};

}  // namespace

TEMPLATE_TEST_CASE("objects that may run on different workers share no cache line", "", Aligned<1>,
                   Aligned<32>, Aligned<256>) {
  Scheduler scheduler{2};
  CHECK_THROWS_AS(make_active<TestType>(scheduler, true), std::runtime_error);
  std::vector<Proxy<TestType>> made(100);
  for (auto& object : made) object = make_active<TestType>(scheduler, false);

  std::set<std::uintptr_t> lines;
  for (const auto& object : made) {
    const auto start = reinterpret_cast<std::uintptr_t>(&detail::Access::inside(object).object());
    const auto instance =
        object.call([](TestType& own) { return reinterpret_cast<std::uintptr_t>(&own); }).get();
    REQUIRE(instance % alignof(TestType) == 0);
    const std::uintptr_t last = instance + sizeof(TestType) - 1;
    for (auto line = start / detail::cache_line; line <= last / detail::cache_line; ++line) {
      REQUIRE(lines.insert(line).second);
    }
  }
}
