// activo, through its public API and with its default settings.
#include <atomic>

#include <activo/activo.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using activo::make_active;
using activo::Priority;
using activo::Proxy;
using activo::Scheduler;
using activo::with;

struct Counter {
  long add(long amount) { return total += amount; }
  bool is_positive() const { return total > 0; }
  long total = 0;
};

class Guest {
 public:
  explicit Guest(Scheduler& scheduler) : counter_(make_active<Counter>(scheduler)) {}

  struct Sender {
    void post(long amount) const { counter.post(&Counter::add, amount); }
    auto call(long amount) const { return counter.call(&Counter::add, amount); }
    const Proxy<Counter>& counter;
  };
  Sender sender() const { return {counter_}; }

 private:
  Proxy<Counter> counter_;
};

template <std::size_t Workers>
class Activo {
 public:
  auto sender() const { return guest_.sender(); }

 private:
  Scheduler scheduler_{Workers};
  Guest guest_{scheduler_};
};

struct Player {
  void hit(long left) const {
    if (left == 0) {
      finished->set_value();
    } else {
      other->post(&Player::hit, left - 1);
    }
  }
  const Proxy<Player>* other;
  const activo::Promise<void>* finished;
};

Figures ping_pong() {
  Proxy<Player> first;
  Proxy<Player> second;
  const activo::Promise<void> finished;
  Scheduler scheduler{2};
  first = make_active<Player>(scheduler, &second, &finished);
  second = make_active<Player>(scheduler, &first, &finished);
  return per_operation(hops(), [&] {
    first.post(&Player::hit, hops());
    finished.future().get();
  });
}

Figures pooled() {
  struct alignas(128) Consumer {
    explicit Consumer(std::atomic<long>& total) : sum(total) {}
    Consumer(const Consumer&) = delete;
    Consumer& operator=(const Consumer&) = delete;
    ~Consumer() { sum += own; }
    std::atomic<long>& sum;
    long own = 0;
  };
  std::atomic<long> sum{0};
  Scheduler scheduler{2};
  return per_operation(pool_jobs(), [&] {
    auto pool = activo::make_pool<Consumer>(scheduler, 2, sum);
    for (long i = pool_jobs(); i > 0; --i) pool.post([](Consumer& consumer) { ++consumer.own; });
    pool = {};
    scheduler.wait_idle();
    check(sum == pool_jobs());
  });
}

Figures priorities(const activo::SortStrategy& strategy, long count) {
  Scheduler scheduler{1, strategy};
  const auto checker = make_active<OrderChecker>(scheduler);
  return per_operation(count, [&] {
    scheduler.suspend();
    for (long i = 0; i < count; ++i) {
      checker.post(with(Priority{priority_of(i)}), &OrderChecker::see, i);
    }
    scheduler.resume();
    check(checker.call(with(Priority::lowest), &OrderChecker::seen).get() == count);
  });
}

bool by_hand(const activo::MessageInfo& a, const activo::MessageInfo& b) {
  return a.priority > b.priority;
}

std::vector<Proxy<Counter>> make_counters(Scheduler& scheduler, long count) {
  std::vector<Proxy<Counter>> counters(static_cast<std::size_t>(count));
  for (auto& counter : counters) counter = make_active<Counter>(scheduler);
  return counters;
}

Figures idle_objects() {
  Scheduler scheduler;
  const double before = resident_bytes();
  const auto counters = make_counters(scheduler, scaled(1'000'000));
  return {{"value", (resident_bytes() - before) / static_cast<double>(counters.size())}};
}

Figures many_objects(long objects) {
  Scheduler scheduler;
  const auto counters = make_counters(scheduler, objects);
  const long rounds = scaled(2'000'000) / objects;
  Figures figures = per_operation(rounds * objects, [&] {
    for (long round = 0; round < rounds; ++round) {
      for (const auto& counter : counters) counter.post(&Counter::add, 1);
    }
    scheduler.wait_idle();
  });
  check(counters.back().call(&Counter::total).get() == rounds);
  return figures;
}

Figures guarded_releases(long held) {
  Scheduler scheduler;
  const auto counter = make_active<Counter>(scheduler);
  return per_operation(held, [&] {
    for (long i = 0; i < held; ++i) {
      counter.post(with(activo::when(&Counter::is_positive)), &Counter::add, -1);
    }
    for (long i = 0; i < held; ++i) counter.post(&Counter::add, 1);
    check(counter.call(&Counter::total).get() == 0);
  });
}

// Each low call works for a microsecond.
Figures urgent_behind_backlog() {
  Scheduler scheduler;
  const auto counter = make_active<Counter>(scheduler);
  const auto work = [](Counter& c) {
    for (const auto until = Clock::now() + 1us; Clock::now() < until;) {
    }
    c.add(1);
  };
  const long backlog = scaled(1'000'000);
  scheduler.suspend();
  for (long i = 0; i < backlog; ++i) counter.post(with(Priority::low), work);
  scheduler.resume();
  std::vector<double> waits;
  for (long served = 0; served < backlog / 2; std::this_thread::sleep_for(100us)) {
    waits.push_back(nanoseconds_for(
        [&] { served = counter.call(with(Priority::high), &Counter::total).get(); }));
  }
  scheduler.shutdown(activo::Shutdown::cancel);
  return {{"value", percentile(waits, 99)}};
}

Figures steady_allocations() {
  const Activo<1> counter;
  const auto traffic = [sender = counter.sender()](long rounds) {
    for (long round = 0; round < rounds; ++round) {
      for (int i = 0; i < 100; ++i) sender.post(1);
      check(sender.call(0).get() > round);
    }
  };
  traffic(1000);
  return {{"value", static_cast<double>(allocations_in([&] { traffic(scaled(10'000)); }))}};
}

const bool added = [] {
  add_contender<Activo<1>>("activo");
  add_contender<Activo<8>>("activo8");
  add("post_to_eight/activo8", [] {
    Scheduler scheduler{8};
    return post_to_eight<Guest>(scheduler);
  });
  add("ping_pong/activo", ping_pong);
  add("pool/activo", pooled);
  add("priority/activo", [] { return priorities({}, scaled(1'000'000)); });
  add("priority/custom", [] {
    const auto custom = [](const auto& a, const auto& b) { return by_hand(a, b); };
    return priorities(custom, scaled(1'000'000));
  });
  add("idle_object/activo", idle_objects);
  add("urgent/activo", urgent_behind_backlog);
  add("allocations/activo", steady_allocations);
  for (const long n : {100'000L, 10'000'000L}) {
    add("queued/" + std::to_string(n), [n] { return priorities({}, scaled(n)); });
  }
  for (const long n : {1000L, 1'000'000L}) {
    add("objects/" + std::to_string(n), [n] { return many_objects(scaled(n)); });
  }
  for (const long n : {20'000L, 200'000L}) {
    add("guarded/" + std::to_string(n), [n] { return guarded_releases(scaled(n)); });
  }
  return true;
}();

}  // namespace
}  // namespace bench
