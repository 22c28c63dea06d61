// Several workers under the explorer: passing objects, waking, priority and shutdown. Only one
// thread runs at a time, so plain variables serve as a record of what really came first.
#include <array>
#include <mutex>
#include <vector>

#include "explore/scenario.hpp"

namespace {

// A wait that the scheduler knows nothing of, so to it the waiter is in a long call.
class Countdown {
 public:
  explicit Countdown(int count) : left_(count) {}

  void arrive() {
    const std::lock_guard lock{mutex_};
    if (--left_ == 0) reached_.notify_all();
  }

  void wait() {
    std::unique_lock lock{mutex_};
    reached_.wait(lock, [&] { return left_ <= 0; });
  }

 private:
  detail::Mutex mutex_;
  detail::Condition reached_;
  int left_;
};

// From no time at all to longer than a worker takes to notice a long call.
void linger() { detail::sleep_for(1us * (explorer::random(2) * explorer::random(1200))); }

std::vector<Proxy<int>> make_numbers(Scheduler& scheduler, std::size_t count) {
  std::vector<Proxy<int>> numbers(count);
  for (Proxy<int>& number : numbers) number = make_active<int>(scheduler);
  return numbers;
}

const Proxy<int>& any_of_them(const std::vector<Proxy<int>>& numbers) {
  return numbers[explorer::random(numbers.size())];
}

// Chains of calls that wander among a few objects. Each call checks that it is alone on its object,
// and that it is the next of those that were sent there.
class Wanderers {
 public:
  Wanderers(Scheduler& scheduler, std::size_t count)
      : objects_(make_numbers(scheduler, count)), sent_(count), busy_(count) {}

  // With `ordered`, a lock orders all sends, and each call checks its place in that order. Without
  // it, a call checks only that it is alone on its object.
  void send(int hops, bool ordered) {
    const std::size_t to = explorer::random(objects_.size());
    std::unique_lock lock{mutex_, std::defer_lock};
    if (ordered) lock.lock();
    const auto hop = [this, to, hops, ordered, number = sent_[to]++](int& count) {
      ++started;
      faultless = faultless && ++busy_[to] == 1 && (!ordered || count == number);
      ++count;
      if (hops > 1) send(hops - 1, ordered);
      if (explorer::random(8) == 0) linger();
      --busy_[to];
      ++finished;
    };
    Future<void> call = objects_[to].call(hop);
    calls_.push_back(std::move(call));
  }

  int count(FutureState state) const {
    int found = 0;
    for (const Future<void>& call : calls_) found += call.state() == state ? 1 : 0;
    return found;
  }

  int sent() const { return static_cast<int>(calls_.size()); }
  const std::vector<Proxy<int>>& objects() const { return objects_; }

  int started = 0;
  int finished = 0;
  bool faultless = true;

 private:
  std::vector<Proxy<int>> objects_;
  std::vector<int> sent_;
  std::vector<int> busy_;
  std::vector<Future<void>> calls_;
  detail::Mutex mutex_;
};

// Sends `job` as a plain call, a delayed one or a pool's, as `kind` says.
template <class Job>
void send_as(std::uint64_t kind, const Proxy<int>& object, const Pool<int>& pool, Job job) {
  if (kind % 3 == 0) object.post(job);
  if (kind % 3 == 1) object.post(with(after(1us * explorer::random(600))), job);
  if (kind % 3 == 2) pool.post(job);
}

}  // namespace

TEST_CASE("explored: an object that passes between workers runs one call at a time, in order") {
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    Wanderers chains{scheduler, 2 + seed % 3};
    const bool ordered = seed % 5 != 0;
    const detail::Thread outsider{[&] {
      for (int i = 0; i < 4; ++i) dawdle(), chains.send(1, ordered);
    }};
    for (int i = 0; i < 3; ++i) chains.send(4, ordered);
    outsider.join();
    scheduler.wait_idle();
    const bool all_ran = chains.finished == 16;
    scheduler.shutdown();
    return all_ran && chains.faultless;
  });
}

TEST_CASE("explored: an object's timers follow it between workers") {
  explore(400, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    Wanderers chains{scheduler, 3};
    Countdown timers{3};
    std::vector<Future<void>> distant;
    for (const Proxy<int>& object : chains.objects()) {
      object.post(with(after(1us * explorer::random(2000))), [&](int&) { timers.arrive(); });
      distant.push_back(object.call(with(after(1h)), [](int&) {}));
    }
    for (int i = 0; i < 2; ++i) chains.send(6, true);
    timers.wait();
    for (const Future<void>& call : distant) call.cancel();
    scheduler.wait_idle();
    const SchedulerStats left = scheduler.stats();
    scheduler.shutdown();
    return chains.finished == 12 && chains.faultless && left.sleeping == 0 && left.queued == 0;
  });
}

TEST_CASE("explored: a send stays ahead of those that it leads to on other workers") {
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    const auto relays = make_numbers(scheduler, 3);
    const auto target = make_active<int>(scheduler);
    constexpr int hops = 6;
    int in_order = 0;
    const std::function<void(int)> relay = [&](int hop) {
      target.post([&, hop](int& count) { in_order += count++ == hop ? 1 : 0, dawdle(); });
      if (hop + 1 < hops) any_of_them(relays).post([&, hop](int&) { relay(hop + 1), linger(); });
    };
    relay(0);
    scheduler.shutdown();
    return in_order == hops;
  });
}

TEST_CASE("explored: a send, a timer and a pool job each wake a worker that is falling asleep") {
  explore(1800, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    const auto objects = make_numbers(scheduler, 3);
    const auto pool = make_pool<int>(scheduler, 2);
    int ran = 0;
    std::array<Countdown, 3> rounds{Countdown{1}, Countdown{1}, Countdown{1}};
    for (Countdown& round : rounds) {
      seed % 5 < 3 ? dawdle() : linger();
      send_as(explorer::random(3), any_of_them(objects), pool,
              [&](int&) { ++ran, round.arrive(); });
      round.wait();
    }
    scheduler.shutdown();
    return ran == 3;
  });
}

TEST_CASE("explored: a send, a timer and a pool job get past workers that are blocked") {
  explore(1800, [](std::uint64_t seed) {
    const std::size_t workers = 2 + seed % 2;
    Scheduler scheduler{workers};
    const auto objects = make_numbers(scheduler, 3);
    const auto pool = make_pool<int>(scheduler, 2);
    // All workers but one are blocked until each of them, and this thread, has got a job through.
    Countdown jobs{static_cast<int>(workers)};
    std::size_t ran = 0;
    const auto send_and_wait = [&] {
      seed % 5 < 3 ? dawdle() : linger();
      send_as(seed, any_of_them(objects), pool, [&](int&) { ++ran, jobs.arrive(); });
      jobs.wait();
    };
    for (const Proxy<int>& blocker : make_numbers(scheduler, workers - 1)) {
      blocker.post([&](int&) { send_and_wait(); });
    }
    send_and_wait();
    scheduler.shutdown();
    return ran == workers;
  });
}

TEST_CASE("explored: a timer that was set while all were idle gets past a later long call") {
  explore(300, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    const auto objects = make_numbers(scheduler, 4);
    Countdown fired{1};
    // The earlier timer uses up a spare worker's alarm, so that none is set for the later one.
    objects[0].post(with(after(1us * explorer::random(1000))), [](int&) {});
    objects[0].post(with(after(3ms)), [&](int&) { fired.arrive(); });
    const auto blocker = objects[1 + explorer::random(3)].call(
        with(after(1us * explorer::random(3000))), [&](int&) { fired.wait(); });
    blocker.get();
    scheduler.shutdown();
    return true;
  });
}

TEST_CASE("explored: calls that wait for each other each get a worker") {
  explore(400, [](std::uint64_t seed) {
    const std::size_t workers = 3 + seed % 2;
    Scheduler scheduler{workers};
    const auto objects = make_numbers(scheduler, workers);
    Countdown all_here{static_cast<int>(workers)};
    std::size_t met = 0;
    const auto meet = [&](int&) { all_here.arrive(), all_here.wait(), ++met; };
    linger();
    // The calls all wait in one queue, so each worker that takes a call must wake the next worker.
    objects[0].post([&](int& first) {
      for (std::size_t i = 1; i < workers; ++i) objects[i].post(meet);
      meet(first);
    });
    all_here.wait();
    scheduler.shutdown();
    return met == workers;
  });
}

TEST_CASE("explored: a worker that is busy with short calls takes what a blocked one leaves") {
  explore(600, [](std::uint64_t seed) {
    Scheduler scheduler{2};
    const auto talkers = make_numbers(scheduler, 2);
    const auto target = make_active<int>(scheduler);
    const auto pool = make_pool<int>(scheduler, 2);
    // The limit is counted in calls and not in time, because the explorer may pause any thread.
    constexpr std::size_t patience = 3000;
    std::size_t hops = 0;
    bool ran = false;
    const std::function<void()> talk = [&] {
      if (!ran && ++hops < patience) talkers[hops % 2].post([&](int&) { talk(); });
    };
    Countdown job{1};
    talk();
    make_active<int>(scheduler).post([&](int&) {
      dawdle();
      send_as(seed, target, pool, [&](int&) { ran = true, job.arrive(); });
      job.wait();
    });
    job.wait();
    scheduler.shutdown();
    return hops < patience;
  });
}

TEST_CASE("explored: an urgent call passes a backlog, whichever worker it was sent from") {
  explore(1200, [](std::uint64_t seed) {
    const std::size_t workers = 2 + seed % 2;
    Scheduler scheduler{workers};
    const auto backlogs = make_numbers(scheduler, workers + 1);
    const auto target = make_active<int>(scheduler);
    const int base = seed % 5 < 2 ? 0 : -100;
    // The lock ensures that a call which sees `waiting` also sees the urgent send.
    detail::Mutex mutex;
    bool waiting = false;
    std::size_t passed_it = 0;
    Countdown urgent_ran{1};
    const auto send_urgent = [&] {
      dawdle();
      const std::lock_guard lock{mutex};
      waiting = true;
      target.post(with(Priority{base + 1}), [&](int&) {
        waiting = false;
        urgent_ran.arrive();
      });
    };
    // While one worker is starting the urgent call, the others may rightly run the backlog. So the
    // test blocks all workers but one, which may only finish the call that it has already chosen.
    Countdown blocked{static_cast<int>(workers) - 1};
    Countdown filled{1};
    bool from_inside = seed % 3 != 0;
    for (const Proxy<int>& blocker : make_numbers(scheduler, workers - 1)) {
      blocker.post([&, sends = std::exchange(from_inside, false)](int&) {
        blocked.arrive();
        filled.wait();
        if (sends) send_urgent();
        urgent_ran.wait();
      });
    }
    blocked.wait();
    scheduler.suspend();
    for (int i = 0; i < 12; ++i) {
      any_of_them(backlogs).post(with(Priority{base}), [&](int&) {
        const std::lock_guard lock{mutex};
        if (waiting) ++passed_it;
      });
    }
    scheduler.resume();
    filled.arrive();
    if (seed % 3 == 0) send_urgent();
    urgent_ran.wait();
    scheduler.shutdown();
    return passed_it <= 1;
  });
}

// Messages in different queues are numbered apart, so a strategy would see the wrong ages.
TEST_CASE("explored: a higher priority is not missed as it moves, or as the scheduler resumes") {
  explore(1200, [](std::uint64_t seed) {
    const std::size_t workers = 2 + seed % 2;
    Scheduler scheduler{workers};
    const auto numbers = make_numbers(scheduler, 12);
    // Calls that are sent before a suspension stay spread over the queues. Later ones gather in the
    // first, from which the other workers then steal.
    const int blockers = seed % 4 < 2 ? 0 : static_cast<int>(workers);
    Countdown blocked{blockers};
    Countdown filled{1};
    for (const Proxy<int>& blocker : make_numbers(scheduler, static_cast<std::size_t>(blockers)))
      blocker.post([&](int&) { blocked.arrive(), filled.wait(); });
    blocked.wait();
    if (blockers == 0) scheduler.suspend();
    std::size_t urgent_left = 0;
    bool in_order = true;
    for (const Proxy<int>& number : numbers) {
      const bool is_urgent = explorer::random(2) == 0;
      urgent_left += is_urgent ? 1 : 0;
      number.post(with(is_urgent ? Priority::high : Priority::normal), [&, is_urgent](int&) {
        // Each other worker may have taken an urgent call that has not counted itself yet.
        is_urgent ? void(--urgent_left) : void(in_order = in_order && urgent_left < workers);
        dawdle();
      });
    }
    scheduler.suspend();
    filled.arrive();
    linger();
    if (seed % 3 != 0) scheduler.resume(), scheduler.wait_idle();
    scheduler.shutdown();
    return in_order;
  });
}

TEST_CASE("explored: a call that became urgent in a suspension starts first after it") {
  explore(600, [](std::uint64_t seed) {
    Scheduler scheduler{3};
    const auto numbers = make_numbers(scheduler, 6);
    // Two workers stay blocked, so the third runs all the calls.
    Countdown blocked{3};
    Countdown sent{1};
    Countdown done{2};
    const std::size_t spared = explorer::random(3);
    for (std::size_t i = 0; i < 3; ++i)
      numbers[i].post([&, i](int&) { blocked.arrive(), (i == spared ? sent : done).wait(); });
    blocked.wait();
    std::vector<int> order;
    const auto note = [&](int&, int which) { order.push_back(which), done.arrive(); };
    const std::size_t first = explorer::random(3);
    numbers[3 + first].post(note, 1);
    const Future<void> urgent = numbers[3 + (first + 1 + explorer::random(2)) % 3].call(note, 0);
    scheduler.suspend();
    sent.arrive();
    urgent.set_priority(Priority::high);
    linger();
    if (seed % 3 != 0) scheduler.resume(), done.wait();
    scheduler.shutdown();
    return order == std::vector<int>{0, 1};
  });
}

TEST_CASE("explored: a suspension that comes and goes hides no urgent call from a worker") {
  explore(1200, [](std::uint64_t /*seed*/) {
    Scheduler scheduler{2};
    const auto numbers = make_numbers(scheduler, 4);
    Countdown blocked{2};
    Countdown sent{1};
    Countdown done{2};
    const std::size_t spared = explorer::random(2);
    for (std::size_t i = 0; i < 2; ++i)
      numbers[i].post([&, i](int&) { blocked.arrive(), (i == spared ? sent : done).wait(); });
    blocked.wait();
    std::vector<int> order;
    const auto note = [&](int&, int which) { order.push_back(which), done.arrive(); };
    numbers[2 + spared].post(note, 1);
    numbers[3 - spared].post(with(Priority::high), note, 0);
    sent.arrive();
    for (int i = 0; i < 3; ++i) dawdle(), scheduler.suspend(), scheduler.resume();
    done.wait();
    scheduler.shutdown();
    return order == std::vector<int>{0, 1};
  });
}

TEST_CASE("explored: a call does not pass an urgent one that was sent just before it") {
  explore(400, [](std::uint64_t /*seed*/) {
    Scheduler scheduler{2};
    // With one worker blocked, the other runs all the calls.
    Countdown blocked{1};
    Countdown sent{1};
    make_active<int>(scheduler).post([&](int&) { blocked.arrive(), sent.wait(); });
    blocked.wait();
    bool in_order = true;
    for (int round = 0; round < 8; ++round) {
      const auto numbers = make_numbers(scheduler, 4);
      // The worker has to look at all queues before it starts the second of these.
      const Proxy<int>& first = any_of_them(numbers);
      first.post(with(Priority::high), [](int&) {});
      first.post(with(Priority::low), [](int&) {});
      detail::sleep_for(100ns * explorer::random(40));
      const auto urgent = any_of_them(numbers).call(with(Priority::high), [](int&) {});
      in_order = any_of_them(numbers).call([&](int&) { return urgent.ready(); }).get() && in_order;
    }
    sent.arrive();
    scheduler.shutdown();
    return in_order;
  });
}

TEST_CASE("explored: no object leaves the first queue once all are to gather there") {
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    Wanderers chains{scheduler, 4};
    for (int i = 0; i < 4; ++i) chains.send(4, false);
    linger();
    // A worker may have decided to take an object, and get to it only after this.
    seed % 4 == 0 ? scheduler.set_strategy(PriorityAndLIFO{}) : scheduler.suspend();
    std::array<bool, 4> has_arrived{};
    bool all_stayed = true;
    for (int look = 0; look < 6; ++look, dawdle()) {
      for (std::size_t i = 0; i < has_arrived.size(); ++i) {
        const bool is_there = detail::Access::inside(chains.objects()[i]).object().home() == 0;
        all_stayed = all_stayed && (is_there || !has_arrived.at(i));
        has_arrived.at(i) = is_there;
      }
    }
    scheduler.shutdown();
    return all_stayed && chains.faultless;
  });
}

// An object that is running at the change stays behind, and so its calls are ranked in two queues.
TEST_CASE("explored: an object keeps its order as it follows a new strategy to the first queue") {
  struct Numbering {
    std::int64_t rank(const MessageInfo& /*info*/) { return ++count; }
    std::int64_t count = 0;
  };
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    const ObjectOptions options =
        seed % 3 == 0 ? ObjectOptions{} : ObjectOptions{}.max_in_flight(1);
    const std::array numbers{make_active<int>(scheduler, options),
                             make_active<int>(scheduler, options)};
    const SortStrategy strategy = seed % 4 < 2 ? FairShare{} : SortStrategy{Numbering{}};
    bool in_order = true;
    for (int sent = 0; sent < 8; ++sent) {
      if (sent == 2) scheduler.set_strategy(strategy);
      const auto work = [&, sent](int& count) {
        in_order = in_order && count++ == sent;
        linger();
        return scheduler.timer(1us * explorer::random(900));
      };
      for (const Proxy<int>& number : numbers)
        explorer::random(2) == 0 ? number.call(work) : number.call(with(tag(0)), work);
      dawdle(), dawdle();
      if (explorer::random(4) == 0) linger();
    }
    scheduler.shutdown(Shutdown::finish);
    return in_order;
  });
}

TEST_CASE("explored: a drain and wait_idle outlast conversations between workers") {
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    Wanderers chains{scheduler, 4};
    for (int i = 0; i < 3; ++i) chains.send(4, false);
    dawdle();
    seed % 3 == 0 ? scheduler.shutdown() : scheduler.wait_idle();
    const bool all_ran = chains.finished == 12 && chains.count(FutureState::succeeded) == 12;
    scheduler.shutdown();
    return all_ran && chains.faultless;
  });
}

TEST_CASE("explored: a cancelling shutdown ends conversations between workers, and each future") {
  explore(1200, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    Wanderers chains{scheduler, 4};
    for (int i = 0; i < 3; ++i) chains.send(1000000, false);
    const detail::Thread other{[&] {
      dawdle();
      seed % 3 == 0 ? scheduler.shutdown() : chains.send(1, false);
    }};
    linger();
    scheduler.shutdown(Shutdown::cancel);
    const int ran = chains.finished;
    other.join();
    const int never_ran = chains.count(FutureState::cancelled) + chains.count(FutureState::failed);
    return chains.faultless && chains.started == ran &&
           chains.count(FutureState::succeeded) == ran && ran + never_ran == chains.sent();
  });
}

TEST_CASE("explored: a free worker takes a call from behind a long one in about a millisecond") {
  explore(300, [](std::uint64_t seed) {
    Scheduler scheduler{2};
    const auto objects = make_numbers(scheduler, 2);
    Countdown entered{1};
    Countdown job{1};
    make_active<int>(scheduler).post([&](int&) { entered.arrive(), job.wait(); });
    entered.wait();
    // Mail that cannot run must not keep the free worker from looking.
    const auto distract = [&] {
      for (const auto& object : objects) object.post(with(after(1h)), [](int&) {});
      detail::sleep_for(50us);
    };
    linger();
    for (int i = 0; i < 20 && seed % 2 == 0; ++i) distract();
    bool ran = false;
    const Clock::time_point start = detail::clock_now();
    any_of_them(objects).post([&](int&) { ran = true; });
    // The explorer's clock advances with each operation, so the limit allows for a few hundred
    // operations.
    while (!ran && detail::clock_now() - start < 4ms) {
      seed % 2 == 0 ? distract() : detail::sleep_for(50us);
    }
    const bool in_time = ran;
    job.arrive();
    scheduler.shutdown();
    return in_time || seed >= explorer::first_pausing_seed;  // A pause may use the time up.
  });
}
