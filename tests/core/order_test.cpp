// The order of MessageQueue and of the scheduler, against a model that scans a plain list.
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <random>

#include "support/support.hpp"

namespace {

using Rule = std::function<bool(const MessageInfo&, const MessageInfo&)>;

struct Strategy {
  SortStrategy real;
  Rule model;  // Written apart from the real one.
};

Strategy strategy(int index) {
  const auto by = [](auto key) -> Rule {
    return [key](const MessageInfo& a, const MessageInfo& b) { return key(a) < key(b); };
  };
  const auto level = [](const MessageInfo& m) { return static_cast<std::int64_t>(m.priority); };
  const auto age = [](const MessageInfo& m) { return static_cast<std::int64_t>(m.sequence); };
  switch (index) {
    case 0:
      return {PriorityAndFIFO{}, by([=](auto& m) { return -level(m); })};
    case 1:
      return {PriorityAndLIFO{}, by([=](auto& m) { return std::pair{-level(m), -age(m)}; })};
    case 2:
      return {EarliestDeadline{}, by([=](auto& m) { return std::pair{m.deadline, -level(m)}; })};
    case 3:
      return {PriorityWithAging{3}, by([=](auto& m) { return age(m) - 3 * level(m); })};
    default:
      return {[](const MessageInfo& a, const MessageInfo& b) { return a.tag < b.tag; },
              by([](auto& m) { return m.tag; })};
  }
}
constexpr int strategies = 5;

class Dice {
 public:
  explicit Dice(int seed) : engine_(static_cast<unsigned>(seed)) {}
  int below(int limit) { return static_cast<int>(engine_() % static_cast<unsigned>(limit)); }
  MessageInfo info(std::uint64_t sequence) {
    MessageInfo info{Priority{below(6) - 2}, sequence};
    if (below(2) == 0) info.deadline = start_ + std::chrono::hours{1 + below(8)};
    if (below(2) == 0) info.tag = below(50);
    return info;
  }

 private:
  std::mt19937 engine_;
  Clock::time_point start_ = Clock::now();
};

// The first that `may_run` accepts. `waiting` is oldest first, so ties go to the oldest.
template <class Item, class MayRun>
auto first_of(std::vector<Item>& waiting, const Rule& before, MayRun may_run) {
  auto best = waiting.end();
  for (auto it = waiting.begin(); it != waiting.end(); ++it) {
    if (may_run(*it) && (best == waiting.end() || before(it->info, best->info))) best = it;
  }
  return best;
}

struct Dial {
  bool is_even() const { return turns % 2 == 0; }
  bool is_odd() const { return turns % 2 != 0; }
  int turns = 0;
};

enum class GuardKind { none, even, odd, modulo };

struct Planned {
  MessageInfo info;
  int id = 0;
  std::size_t object = 0;
  GuardKind guard = GuardKind::none;
  int modulus = 1;

  bool allowed(const Dial& dial) const {
    if (guard == GuardKind::even) return dial.is_even();
    if (guard == GuardKind::odd) return dial.is_odd();
    return guard == GuardKind::none || dial.turns % modulus == 0;
  }
};

constexpr std::size_t objects = 3;

Future<void> send(const Proxy<Dial>& dial, const Planned& plan, std::function<void()> record) {
  const auto work = [record = std::move(record)](Dial& d) {
    ++d.turns;
    record();
  };
  const auto base = with(plan.info.priority, deadline(plan.info.deadline), tag(plan.info.tag));
  if (plan.guard == GuardKind::even) return dial.call(with(base, when(&Dial::is_even)), work);
  if (plan.guard == GuardKind::odd) return dial.call(with(base, when(&Dial::is_odd)), work);
  if (plan.guard == GuardKind::modulo) {
    return dial.call(with(base, when([plan](const Dial& d) { return plan.allowed(d); })), work);
  }
  const bool plain = plan.info.tag == 0 && plan.info.deadline == Clock::time_point::max();
  return plain ? dial.call(with(plan.info.priority), work) : dial.call(base, work);
}

}  // namespace

TEST_CASE("property: MessageQueue pops as the model does") {
  const int first_strategy = GENERATE(range(0, strategies));
  const int seed = GENERATE(range(0, 6));
  CAPTURE(first_strategy, seed);
  struct Item {
    MessageInfo info;
    int id;
  };
  Dice dice{seed};
  Strategy current = strategy(first_strategy);
  MessageQueue<int> queue{current.real};
  std::vector<Item> model;
  for (int id = 0; id < 2000; ++id) {
    const int action = dice.below(200);
    if (action == 0) {
      current = strategy(dice.below(strategies));
      queue.set_strategy(current.real);
    } else if (action < (id % 500 < 250 ? 150 : 50)) {
      model.push_back({dice.info(static_cast<std::uint64_t>(id)), id});
      queue.push(model.back().info, id);
    } else {
      const int modulus = 1 + dice.below(3);
      const auto accepts = [&](int value) { return value % modulus == 0; };
      const auto got = modulus == 1 ? queue.pop() : queue.pop_first(accepts);
      const auto want = first_of(model, current.model, [&](auto& i) { return accepts(i.id); });
      REQUIRE(got.value_or(-1) == (want == model.end() ? -1 : want->id));
      if (got) model.erase(want);
    }
    REQUIRE(queue.size() == model.size());
  }
}

TEST_CASE("property: the scheduler runs guarded and cancelled calls as the model does") {
  const int first_strategy = GENERATE(range(0, strategies));
  const std::size_t workers = GENERATE(1U, 3U);
  const int seed = GENERATE(range(0, 8));
  CAPTURE(first_strategy, workers, seed);
  Dice dice{seed};
  Strategy current = strategy(first_strategy);
  // One worker promises one order for all. Several promise one for each object.
  std::array<Ints, objects> ran;
  std::array<Ints, objects> expected;
  const auto track = [&](std::size_t object) { return workers == 1 ? 0 : object; };
  Scheduler scheduler{workers, current.real};
  std::array<Proxy<Dial>, objects> dials;
  for (auto& dial : dials) dial = make_active<Dial>(scheduler);
  std::array<Dial, objects> model_dials;
  std::vector<Planned> waiting;
  std::vector<Future<void>> futures;

  for (int round = 0; round < 12; ++round) {
    scheduler.suspend();
    for (int i = dice.below(60); i > 0; --i) {
      const Planned plan{dice.info(futures.size()), static_cast<int>(futures.size()),
                         static_cast<std::size_t>(dice.below(objects)), GuardKind{dice.below(4)},
                         2 + dice.below(30)};
      Ints& log = ran.at(track(plan.object));
      futures.push_back(
          send(dials.at(plan.object), plan, [&log, plan] { log.push_back(plan.id); }));
      waiting.push_back(plan);
      if (dice.below(6) != 0) continue;
      const auto victim = waiting.begin() + dice.below(static_cast<int>(waiting.size()));
      REQUIRE(futures.at(static_cast<std::size_t>(victim->id)).cancel());
      waiting.erase(victim);
    }
    if (dice.below(4) == 0) {
      current = strategy(dice.below(strategies));
      scheduler.set_strategy(current.real);
    }
    scheduler.resume();
    scheduler.wait_idle();

    const auto may_run = [&](const Planned& p) { return p.allowed(model_dials.at(p.object)); };
    for (auto next = waiting.end();
         (next = first_of(waiting, current.model, may_run)) != waiting.end(); waiting.erase(next)) {
      ++model_dials.at(next->object).turns;
      expected.at(track(next->object)).push_back(next->id);
    }
    REQUIRE(ran == expected);
  }
}

TEST_CASE("a strategy that throws or contradicts itself loses nothing") {
  const auto calls = std::make_shared<std::atomic<unsigned>>(0);
  const auto erratic = [calls](const MessageInfo&, const MessageInfo&) {
    const unsigned noise = ++*calls * 2654435761U >> 20U;
    if (noise % 97 == 0) throw std::runtime_error{"boom"};
    return noise % 2 == 0;
  };
  Scheduler scheduler{GENERATE(1U, 3U), erratic};
  std::vector<Proxy<Log>> logs(20);
  for (auto& log : logs) log = make_active<Log>(scheduler);
  scheduler.suspend();
  for (int i = 0; i < 500; ++i) {
    for (const auto& log : logs) log.post(&Log::add, i);
    if (i == 250) scheduler.resume();
  }
  scheduler.wait_idle();
  for (const auto& log : logs) CHECK(log.call(&Log::all).get().size() == 500);
}

TEST_CASE("MessageQueue keeps ties in order, and everything when a predicate throws") {
  MessageQueue<std::unique_ptr<int>> queue;
  for (int i = 0; i < 3; ++i) queue.push({}, std::make_unique<int>(i));
  CHECK_THROWS(queue.pop_first([](const auto& v) { return *v == 2 ? throw Error{"no"} : false; }));
  for (int i = 0; i < 3; ++i) CHECK(**queue.pop() == i);
  CHECK(queue.empty());
}

TEST_CASE("what is sent during a batch takes its place at once") {
  const bool lifo = GENERATE(false, true);
  const std::size_t workers = GENERATE(1U, 2U);
  Scheduler scheduler{workers, lifo ? SortStrategy{PriorityAndLIFO{}} : SortStrategy{}};
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  scheduler.suspend();
  if (lifo) log.post(&Log::add, 2);
  log.post([gate](Log&) { gate.pass(); });
  if (!lifo) log.post(&Log::add, 2);
  scheduler.resume();
  gate.wait_entered();
  log.post(with(lifo ? Priority::normal : Priority{1}), &Log::add, 1);
  gate.open();
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a timer that comes due during a batch takes its place at once") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  log.post(with(Priority::high, after(20ms)), &Log::add, 1);
  log.post([due = Clock::now() + 20ms](Log&) { eventually([&] { return Clock::now() > due; }); });
  log.post(&Log::add, 2);
  scheduler.resume();
  CHECK(log.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a new strategy sorts the queue of an object that is running") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  scheduler.suspend();
  log.post([gate](Log&) { gate.pass(); });
  for (int i = 0; i < 3; ++i) log.post(&Log::add, i);
  scheduler.resume();
  gate.wait_entered();
  scheduler.set_strategy(PriorityAndLIFO{});
  gate.open();
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{2, 1, 0});
}

namespace {

// Oldest first, provided that the messages get their ranks in the order of sending.
struct Numbering {
  std::int64_t rank(const MessageInfo& /*info*/) { return ++count; }
  std::int64_t count = 0;
};

}  // namespace

TEST_CASE("a new strategy ranks the calls that wait for a running object before later ones") {
  Scheduler scheduler{2, EarliestDeadline{}};
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  gate.occupy(log);
  for (int i = 0; i < 3; ++i) log.post(&Log::add, i);
  make_active<int>(scheduler).call([](int&) {}).get();  // The other worker has passed them.
  scheduler.set_strategy(GENERATE(as<SortStrategy>{}, FairShare{}, Numbering{}));
  log.post(&Log::add, 3);
  CHECK(scheduler.stats().queued == 4);
  gate.open();
  CHECK(log.call(&Log::all).get() == Ints{0, 1, 2, 3});
}

TEST_CASE("a ranking strategy that is set again ranks all waiting calls anew") {
  const SortStrategy strategy = Numbering{};
  Scheduler scheduler{simulated, strategy};
  const auto log = make_active<Log>(scheduler);
  log.post(&Log::add, 0);
  log.post(with(tag(7)), &Log::add, 1);  // Unlike a plain call, it has room for its rank.
  if (GENERATE(false, true)) scheduler.set_strategy(PriorityAndFIFO{});
  scheduler.set_strategy(strategy);
  CHECK(log.call(&Log::all).get() == Ints{0, 1});
}

TEST_CASE("a new strategy orders the calls that were held on different workers") {
  Scheduler scheduler{2};
  std::atomic<bool> is_open{false};
  const bool rises = GENERATE(false, true);
  Ints order;
  std::vector<Proxy<int>> numbers;
  for (int i = 0; i < 6; ++i) {
    const int place = rises ? i : 5 - i;
    numbers.push_back(make_active<int>(scheduler));
    numbers.back().post(with(tag(place), when([&](const int&) { return is_open.load(); })),
                        [&order, place](int&) { order.push_back(place); });
    scheduler.wait_idle();
  }
  const Gate gate;
  gate.occupy(make_active<int>(scheduler));
  is_open = true;
  scheduler.suspend();
  scheduler.set_strategy([](const MessageInfo& a, const MessageInfo& b) { return a.tag < b.tag; });
  for (const Proxy<int>& number : numbers) number.recheck();
  const Future<void> last = make_active<int>(scheduler).call(with(tag(6)), [](int&) {});
  scheduler.resume();
  last.wait();
  gate.open();
  scheduler.wait_idle();
  CHECK(order == Ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE("no worker stays with its object while a higher priority waits") {
  Scheduler scheduler{2};
  const auto busy = make_active<Log>(scheduler);
  const auto backlog = make_active<Log>(scheduler);
  const auto urgent = make_active<Log>(scheduler);
  const Gate other_worker;
  const Gate this_worker;
  other_worker.occupy(busy);
  std::atomic<int> done{0};
  scheduler.suspend();
  backlog.post([this_worker](Log&) { this_worker.pass(); });
  for (int i = 0; i < 10; ++i) backlog.post([&](Log&) { ++done; });
  scheduler.resume();
  this_worker.wait_entered();
  const auto seen = urgent.call(with(Priority::high), [&](Log&) { return done.load(); });
  this_worker.open();
  CHECK(seen.get() == 0);
  other_worker.open();
  scheduler.wait_idle();
}
