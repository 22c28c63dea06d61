// Strategies that rank, FairShare, and an object's own strategy.
#include <algorithm>
#include <cstdint>

#include "support/any_scheduler.hpp"

namespace {

// Ranks by the tag, and notes what it is asked: a rank as the tag, and a start as minus the rank.
struct NotingRanker {
  std::int64_t rank(const MessageInfo& info) const {
    notes->push_back(static_cast<int>(info.tag));
    if (info.tag == 13) throw Error{"unlucky"};
    return info.tag;
  }
  void started(const MessageInfo& /*info*/, std::int64_t given) const {
    notes->push_back(-static_cast<int>(given));
  }
  Ints* notes;
};

struct Ranked : AnyScheduler {
  Proxy<Log> log_under(const SortStrategy& order, ObjectOptions options = {}) {
    scheduler.suspend();
    is_own ? static_cast<void>(options.strategy(order)) : scheduler.set_strategy(order);
    return make_active<Log>(scheduler, options);
  }

  Ints run_all(const Proxy<Log>& log) {
    scheduler.resume();
    return items_of(log);
  }

  const bool is_own = GENERATE(false, true);
};

std::string pop_tags(MessageQueue<char>& queue, int count) {
  std::string popped;
  while (count-- > 0) popped += queue.pop().value();
  return popped;
}

void push_tags(MessageQueue<char>& queue, const std::string& tags, Priority priority = {}) {
  for (const char name : tags) queue.push({priority, 0, Clock::time_point::max(), name}, name);
}

}  // namespace

TEST_CASE_METHOD(Ranked, "a rank is asked once, and a start is told only of what really starts") {
  Ints notes;
  const auto log = log_under(NotingRanker{&notes});
  log.post(with(tag(5)), &Log::add, 5);
  log.post(with(tag(9), Priority::high), &Log::add, 9);
  log.post(with(tag(1), when(&Log::is_open)), &Log::add, 1);
  log.call(with(tag(2)), &Log::add, 2).cancel();
  log.call(&Log::add, 2).cancel();
  log.post(with(tag(5)), &Log::set_open, true);
  log.post(with(tag(13)), &Log::add, 13);
  log.post(with(tag(7), after(1h)), &Log::add, 7);
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(notes == Ints{5, 9, 1, 2, 0, 5, 13, 7, -9, 0, -5, -5, -1});
  CHECK(items_of(log) == Ints{9, 13, 5, 1});
  scheduler.shutdown();
}

TEST_CASE_METHOD(AnyScheduler, "a new strategy ranks what waits, in the order of sending") {
  struct NewestFirst {
    std::int64_t rank(const MessageInfo& /*info*/) const { return --*next; }
    std::unique_ptr<int> next = std::make_unique<int>();
  };
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  for (int i = 0; i < 6; ++i) log.post(with(Priority{i % 2}), &Log::add, i);
  scheduler.set_strategy(NewestFirst{});
  log.post(&Log::add, 6);
  scheduler.resume();
  CHECK(items_of(log) == Ints{5, 3, 1, 6, 4, 2, 0});
}

TEST_CASE("one ranking strategy with no lock can serve several objects and schedulers") {
  struct Counting {
    std::int64_t rank(const MessageInfo& /*info*/) const { return ++*calls; }
    void started(const MessageInfo& /*info*/, std::int64_t /*rank*/) const { ++*calls; }
    long* calls;
  };
  long calls = 0;
  const SortStrategy shared = Counting{&calls};
  on_threads(2, [&](int) {
    Scheduler scheduler{2, shared};
    const auto log = make_active<Log>(scheduler, ObjectOptions{}.strategy(shared));
    for (int i = 0; i < 2000; ++i) log.post(&Log::is_open);
  });
  CHECK(calls == 2L * 2000 * 4);
}

TEST_CASE("FairShare gives turns by weight, and no credit for idle time") {
  MessageQueue<char> queue{FairShare{}.weight('b', 3)};
  push_tags(queue, std::string(3000, 'a') + std::string(3000, 'b'));
  const std::string first = pop_tags(queue, 2000);
  CHECK(first.substr(0, 8) == "bbabbbab");
  CHECK(std::count(first.begin(), first.end(), 'a') == 500);
  push_tags(queue, "cccc");
  CHECK(pop_tags(queue, 10) == "bbabcbbabc");
  CHECK_THROWS_AS(FairShare{}.weight(1, 0), std::invalid_argument);
}

TEST_CASE("under FairShare, an urgent message does not move the turns of other priorities") {
  MessageQueue<char> queue{FairShare{}};
  push_tags(queue, std::string(100, 'a'));
  push_tags(queue, "aab", Priority::high);
  CHECK(pop_tags(queue, 4) == "abaa");
  push_tags(queue, "bb");
  CHECK(pop_tags(queue, 4) == "abab");
}

TEST_CASE_METHOD(Ranked, "under FairShare, a tag does not pay for calls that never ran") {
  const auto log = log_under(FairShare{});
  for (int i = 0; i < 50; ++i) log.post(with(tag(1)), &Log::add, 1);
  for (int i = 0; i < 1000; ++i) log.post(with(tag(2), replace(0)), &Log::add, 2);
  CHECK(log.call(with(tag(2)), &Log::add, 3).set_priority(Priority::low));
  log.post(with(tag(2)), &Log::add, 2);
  const Ints ran = run_all(log);
  CHECK(std::count(ran.begin(), ran.begin() + 6, 2) == 2);
  CHECK(ran.back() == 3);
}

TEST_CASE_METHOD(Ranked, "under FairShare, a task's steps take turns with a backlog") {
  const auto log = log_under(FairShare{}.weight(2, 2));
  for (int i = 0; i < 30; ++i) log.post(with(tag(1)), &Log::add, 1);
  log.start(with(tag(2)), [](Log& self, StepContext&) -> Step<void> {
    self.add(2);
    if (self.items.size() < 90) return more();
    return done();
  });
  const Ints ran = run_all(log);
  CHECK(std::abs(std::count(ran.begin(), ran.begin() + 45, 2) - 30) <= 1);
}

TEST_CASE("the scheduler's strategy sees the first of an object's own order") {
  Scheduler scheduler{simulated};
  Ints order;
  const auto note = [&](int&, int number) { order.push_back(number); };
  const auto by_tag = [](const MessageInfo& a, const MessageInfo& b) { return a.tag < b.tag; };
  const auto own = make_active<int>(scheduler, ObjectOptions{}.strategy(by_tag));
  const auto plain = make_active<int>(scheduler);
  own.post(with(tag(2), Priority::high), note, 3);
  plain.post(note, 1);
  own.post(with(tag(1)), note, 2);
  plain.post(note, 4);
  scheduler.wait_idle();
  CHECK(order == Ints{1, 2, 3, 4});
}

TEST_CASE("an object's own order holds for what is sent while it runs, and in a pool") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto options = ObjectOptions{}.strategy(PriorityAndLIFO{});
  const auto log = make_active<Log>(scheduler, options);
  const Gate gate;
  gate.occupy(log);
  for (int i = 0; i < 4; ++i) log.post(&Log::add, i);
  gate.open();
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{3, 2, 1, 0});

  const auto pool = make_pool<Log>(scheduler, 1, options);
  scheduler.suspend();
  for (int i = 0; i < 4; ++i) pool.post(&Log::add, i);
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(pool.call(&Log::all).get() == Ints{3, 2, 1, 0});
}

TEST_CASE("a pool with its own strategy uses all its instances at once") {
  Scheduler scheduler{3};
  const auto pool = make_pool<int>(scheduler, 3, ObjectOptions{}.strategy(FairShare{}));
  const std::vector<Gate> gates(3);
  scheduler.suspend();
  for (const Gate& gate : gates) pool.post([gate](int&) { gate.pass(); });
  scheduler.resume();
  for (const Gate& gate : gates) gate.wait_entered();
  CHECK(scheduler.stats().running == 3);
  for (const Gate& gate : gates) gate.open();
}

TEST_CASE_METHOD(Ranked,
                 "under FairShare, cancelled, delayed and dropped calls do not set a tag back") {
  const auto log = log_under(FairShare{}, ObjectOptions{}.capacity(103, Overflow::drop_oldest));
  const auto always = when([](const Log&) { return true; });  // For a lane of their own.
  for (int i = 0; i < 100; ++i) log.post(with(tag(1), always), &Log::add, 1);
  log.post(with(tag(2)), &Log::add, 2);
  std::vector<Future<void>> others(100);
  const bool are_delayed = GENERATE(false, true);
  for (auto& call : others)
    call = log.call(with(tag(2), after(are_delayed ? 1h : 0h)), &Log::add, 0);
  for (const auto& call : others) static_cast<void>(are_delayed || call.cancel());
  log.post(with(tag(2)), &Log::add, 2);
  const Ints ran = run_all(log);
  CHECK(Ints(ran.begin(), ran.begin() + 4) == Ints{1, 2, 1, 2});

  scheduler.suspend();
  for (int i = 0; i < 2000; ++i) log.post(with(tag(3)), &Log::add, 3);
  for (int i = 0; i < 103; ++i) log.post(with(tag(1), always), &Log::add, 1);
  scheduler.resume();
  const Ints later = items_of(log);
  CHECK(std::count(later.end() - 206, later.end() - 4, 3) > 90);
}
