// Ranking strategies, an object's own strategy, and priorities that change or are inherited.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "shortcuts.hpp"

namespace released::v0_2 {

struct LowestTag {
  std::int64_t rank(const activo::MessageInfo& info) const { return info.tag; }
};

// The same order. It writes down each rank that it gives, and the rank of each message that starts.
struct WatchedLowestTag {
  std::int64_t rank(const activo::MessageInfo& info) {
    ++waiting;
    *ranked += static_cast<char>('0' + info.tag);
    return info.tag;
  }
  void started(const activo::MessageInfo& /*info*/, std::int64_t given) {
    EXPECT(waiting-- > 0);
    *begun += static_cast<char>('0' + given);
  }

  std::string* ranked;
  std::string* begun;
  int waiting = 0;
};

inline void check_ranking() {
  std::string ranked;
  std::string begun;
  activo::Scheduler scheduler{activo::simulated, 0, WatchedLowestTag{&ranked, &begun}};
  const auto log = activo::make_active<Log>(scheduler);
  log.post(with(activo::tag(2)), &Log::add, 'c');
  log.post(with(activo::tag(1)), &Log::add, 'b');
  log.post(with(activo::tag(2)), &Log::add, 'd');
  log.post(with(activo::tag(3), Priority::high), &Log::add, 'a');
  log.call(with(activo::tag(4)), &Log::add, '?').cancel();
  EXPECT(text_of(log) == "abcd");
  EXPECT(ranked.substr(0, 4) == "2123" && begun == "31220");

  activo::MessageQueue<char> queue{activo::SortStrategy{LowestTag{}}};
  activo::MessageInfo info;
  for (const char letter : {'b', 'a'}) {
    info.tag = letter == 'a' ? 1 : 2;
    queue.push(info, letter);
  }
  EXPECT(queue.pop() == 'a');
}

inline void check_fair_share() {
  static_assert(std::is_same_v<decltype(activo::FairShare{}.weight(1, 1)), activo::FairShare&>);
  EXPECT_THROWS(std::invalid_argument, activo::FairShare{}.weight(1, 0));
  activo::FairShare alone;
  const std::int64_t rank = alone.rank(activo::MessageInfo{});
  alone.started(activo::MessageInfo{}, rank);

  Simulation run;
  run.scheduler.set_strategy(activo::FairShare{}.weight(1, 3));
  const Proxy<Log> log = run.make_log();
  for (int i = 0; i < 60; ++i) log.post(with(activo::tag(1)), &Log::add, 'a');
  for (int i = 0; i < 60; ++i) log.post(with(activo::tag(2)), &Log::add, 'b');
  log.post(with(activo::tag(2), Priority::high), &Log::add, '!');
  // The proportion is promised, but not which tag begins a round.
  const std::string text = text_of(log);
  const auto share = std::count(text.begin() + 1, text.begin() + 41, 'b');
  EXPECT(text.front() == '!' && share >= 9 && share <= 11);
}

inline void check_an_objects_strategy() {
  static_assert(std::is_same_v<decltype(ObjectOptions{}.strategy(LowestTag{})), ObjectOptions&>);
  Simulation run;
  const Proxy<Log> newest = run.make_log(ObjectOptions{}.strategy(activo::PriorityAndLIFO{}));
  const Proxy<Log> ranking = run.make_log(ObjectOptions{}.strategy(LowestTag{}));
  const Proxy<Log> plain = run.make_log();
  for (const Proxy<Log>& log : {newest, ranking, plain}) {
    log.post(with(activo::tag(2)), &Log::add, 'a');
    log.post(with(activo::tag(1)), &Log::add, 'b');
    log.post(with(activo::tag(3)), &Log::add, 'c');
  }
  EXPECT(text_of(newest) == "cba" && text_of(ranking) == "bac" && text_of(plain) == "abc");
}

inline activo::Step<Priority> tell_priority(Log& /*log*/, activo::StepContext& step) {
  return activo::done(step.priority());
}

inline void check_changing_priorities() {
  Simulation run;
  const Proxy<Log> log = run.make_log();
  log.post(&Log::add, 'c');
  const Future<void> older = log.call(with(Priority::low), &Log::add, 'a');
  log.post(with(Priority::high), &Log::add, 'b');
  EXPECT(older.then([] {}).set_priority(Priority::high));
  EXPECT(text_of(log) == "abc" && !older.set_priority(Priority::low));

  const activo::Task<Priority> task = log.start(with(Priority::low), &tell_priority);
  const Future<void> passed = log.call(&Log::open);
  EXPECT(task.set_priority(Priority{7}) && !task.set_priority(Priority{7}));
  EXPECT(run.scheduler.run_one() && !passed.ready() && task.future().get() == Priority{7});
}

inline void check_inheriting() {
  static_assert(std::is_same_v<decltype(ObjectOptions{}.inherit_priority()), ObjectOptions&>);
  for (const bool inherits : {true, false}) {
    Simulation run;
    const Proxy<Log> caller =
        run.make_log(inherits ? ObjectOptions{}.inherit_priority() : ObjectOptions{});
    const Proxy<Log> log = run.make_log();
    log.post(&Log::add, 'o');
    const Future<Priority> of_task = caller.call(with(Priority::high), [&](Log&) {
      log.post(with(Priority::normal), &Log::add, 'n');
      log.post(&Log::add, 'i');
      return log.start(&tell_priority).future();
    });
    EXPECT(of_task.get() == (inherits ? Priority::high : Priority::normal));
    EXPECT(text_of(log) == (inherits ? "ion" : "oni"));
  }
}

inline void check_order() {
  check_ranking();
  check_fair_share();
  check_an_objects_strategy();
  check_changing_priorities();
  check_inheriting();
}

}  // namespace released::v0_2
