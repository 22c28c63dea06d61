// The work that every contender does, written once.
//
// A contender is a counter that lives on another thread. `sender()` gives one thread's way to it,
// with `post(n)`, which adds, and `call(n)`, which adds and returns a future of the new total.
#pragma once

#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "harness.hpp"

namespace bench {

template <class Contender>
Figures post(int senders) {
  const long each = scaled(1'000'000) / senders;
  Contender counter;
  return per_operation(each * senders, [&] {
    std::vector<std::thread> threads(static_cast<std::size_t>(senders));
    for (std::thread& thread : threads) {
      thread = std::thread{[&] {
        auto sender = counter.sender();
        for (long i = 0; i < each; ++i) sender.post(1);
        sender.call(0).get();
      }};
    }
    for (std::thread& thread : threads) thread.join();
    check(counter.sender().call(0).get() == each * senders);
  });
}

template <class Contender>
Figures pipelined_calls() {
  constexpr long window = 1000;
  const long windows = scaled(300);
  Contender counter;
  auto sender = counter.sender();
  std::vector<decltype(sender.call(1))> futures;
  futures.reserve(window);
  return per_operation(windows * window, [&] {
    for (long total = 0; total < windows * window; futures.clear()) {
      for (long i = 0; i < window; ++i) futures.push_back(sender.call(1));
      for (auto& future : futures) check(future.get() == ++total);
    }
  });
}

template <class Contender>
Figures round_trips() {
  Contender counter;
  auto sender = counter.sender();
  std::vector<double> times(static_cast<std::size_t>(scaled(5000)));
  const double cpu = cpu_nanoseconds();
  long total = 0;
  for (double& time : times)
    time = nanoseconds_for([&] { check(sender.call(1).get() == ++total); });
  const double cpu_each = (cpu_nanoseconds() - cpu) / static_cast<double>(total);
  return {{"value", percentile(times, 50)}, {"p99", percentile(times, 99)}, {"cpu", cpu_each}};
}

template <class Contender>
bool add_contender(const std::string& name) {
  add("post/" + name, [] { return post<Contender>(1); });
  add("post4/" + name, [] { return post<Contender>(4); });
  add("call/" + name, pipelined_calls<Contender>);
  return add("round_trip/" + name, round_trips<Contender>);
}

// One sender deals its posts out among eight counters, which have eight workers between them.
template <class Contender, class... Args>
Figures post_to_eight(Args&... args) {
  const long each = scaled(125'000);
  std::deque<Contender> counters;
  for (int i = 0; i < 8; ++i) counters.emplace_back(args...);
  return per_operation(each * 8, [&] {
    for (long i = 0; i < each; ++i) {
      for (Contender& counter : counters) counter.sender().post(1);
    }
    for (Contender& counter : counters) check(counter.sender().call(0).get() == each);
  });
}

inline long hops() { return scaled(500'000); }

inline long pool_jobs() { return scaled(1'000'000); }

// The same scattered priorities, 0 to 7, for every contender.
inline int priority_of(long index) {
  auto bits = static_cast<unsigned long long>(index) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 32U) * 0xd6e8feb86659fd93U;
  return static_cast<int>(bits >> 61U);
}

// Checks that messages come highest priority first, then oldest first.
struct OrderChecker {
  void see(long index) {
    const int priority = priority_of(index);
    check(priority < last_priority || (priority == last_priority && index > last_index));
    last_priority = priority;
    last_index = index;
    ++seen;
  }
  int last_priority = 8;
  long last_index = 0;
  long seen = 0;
};

}  // namespace bench
