// The built-in strategies, those of a user, and MessageQueue.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include "log.hpp"

namespace released {

inline bool lowest_tag_first(const activo::MessageInfo& a, const activo::MessageInfo& b) {
  return a.tag < b.tag;
}

// Sends the letters in the alphabet's order, each to an object of its own, and returns them as
// they ran. `change` is called once all wait.
inline std::string order_on(activo::Scheduler& scheduler,
                            const std::function<void()>& change = {}) {
  using activo::Priority, activo::tag, activo::timeout, activo::with;
  std::string order;
  const auto note = [&order](char& letter) { order += letter; };
  const auto object = [&](char letter) { return activo::make_active<char>(scheduler, letter); };
  scheduler.suspend();
  object('a').post(with(tag(3)), note);
  object('b').post(with(tag(-1), timeout(2h)), note);
  object('c').post(with(Priority::high, tag(3)), note);
  object('d').post(with(Priority::low, timeout(1h)), note);
  if (change) change();
  scheduler.resume();
  scheduler.wait_idle();
  return order;
}

inline std::string order_under(const activo::SortStrategy& strategy) {
  activo::Scheduler scheduler{1, strategy};
  return order_on(scheduler);
}

inline void check_orders() {
  EXPECT(order_under({}) == "cabd");
  EXPECT(order_under(activo::PriorityAndFIFO{}) == "cabd");
  EXPECT(order_under(activo::PriorityAndLIFO{}) == "cbad");
  EXPECT(order_under(activo::EarliestDeadline{}) == "dbca");
  EXPECT(order_under(activo::PriorityWithAging{}) == "cabd");
  EXPECT(order_under(&lowest_tag_first) == "bdac");
  EXPECT(order_under([](const activo::MessageInfo& a, const activo::MessageInfo& b) {
           return a.sequence > b.sequence;
         }) == "dcba");

  activo::Scheduler plain;
  EXPECT(order_on(plain) == "cabd");
  EXPECT(order_on(plain, [&] { plain.set_strategy(lowest_tag_first); }) == "bdac");

  activo::Scheduler manual{activo::manual, lowest_tag_first};
  activo::Scheduler simulated{activo::simulated, lowest_tag_first};
  activo::Scheduler with_seed{activo::simulated, 0, lowest_tag_first};
  EXPECT(order_on(manual) == "bdac" && order_on(simulated) == "bdac");
  EXPECT(order_on(with_seed) == "bdac");
}

inline void check_that_a_bad_strategy_loses_nothing() {
  using Info = const activo::MessageInfo&;
  EXPECT(order_under([](Info, Info) { return true; }).size() == 4);
  EXPECT(order_under([](Info, Info) -> bool { throw Mishap{}; }).size() == 4);
  EXPECT_THROWS(std::invalid_argument, activo::SortStrategy{std::function<bool(Info, Info)>{}});
}

inline void check_strategies_as_callables() {
  const activo::MessageInfo old{activo::Priority{0}, 10};
  const activo::MessageInfo recent{activo::Priority{0}, 11};
  const activo::MessageInfo urgent{activo::Priority{5}, 20};
  EXPECT(activo::PriorityAndFIFO{}(old, recent) && activo::PriorityAndFIFO{}(urgent, old));
  EXPECT(activo::PriorityAndLIFO{}(recent, old) && activo::PriorityAndLIFO{}(urgent, old));
  EXPECT(activo::EarliestDeadline{}(old, recent) && activo::EarliestDeadline{}(urgent, old));
  EXPECT(activo::SortStrategy{}(old, recent) && !activo::SortStrategy{}(recent, old));
  EXPECT(activo::SortStrategy{activo::PriorityAndLIFO{}}(recent, old));

  // Ten messages later, `old` has gained ten points, or else two and a half.
  EXPECT(activo::PriorityWithAging{}(old, urgent) && !activo::PriorityWithAging{}(urgent, old));
  EXPECT(activo::PriorityWithAging{4}(urgent, old) && !activo::PriorityWithAging{4}(old, urgent));
  EXPECT_THROWS(std::invalid_argument, activo::PriorityWithAging{0});
}

inline void check_message_queue() {
  activo::MessageQueue<char> queue;
  EXPECT(queue.empty() && !queue.pop());
  activo::MessageInfo info;
  for (const char letter : {'a', 'b', 'c', 'd', 'e'}) {
    info.priority = letter == 'b' ? activo::Priority::high : activo::Priority::normal;
    info.tag = -letter;
    queue.push(info, letter);
  }
  EXPECT(queue.size() == 5 && !queue.empty());
  const std::optional<char> first = queue.pop();
  EXPECT(first == 'b');
  EXPECT(queue.pop_first([](const char& letter) { return letter > 'a'; }) == 'c');
  EXPECT(!queue.pop_first([](const char&) { return false; }));
  EXPECT(queue.pop() == 'a');
  queue.set_strategy(lowest_tag_first);
  EXPECT(queue.pop() == 'e' && queue.size() == 1);

  activo::MessageQueue<std::unique_ptr<int>> newest_first{activo::PriorityAndLIFO{}};
  newest_first.push({activo::Priority::normal, 1}, std::make_unique<int>(1));
  newest_first.push({activo::Priority::normal, 2}, std::make_unique<int>(2));
  EXPECT(*newest_first.pop().value() == 2);
}

inline void check_strategies() {
  check_orders();
  check_that_a_bad_strategy_loses_nothing();
  check_strategies_as_callables();
  check_message_queue();
}

}  // namespace released
