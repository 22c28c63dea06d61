// Tests that replace the allocator and the wall clock, so they have a program of their own.
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <limits>
#include <new>

#include "support/support.hpp"

namespace {

std::atomic<long> allocations{0};
std::atomic<long> live_bytes{0};
std::atomic<long> wall_clock_shift{0};

constexpr long mebibyte = 1024L * 1024;

void* allocate(std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc{};
  ++allocations;
  live_bytes += static_cast<long>(malloc_usable_size(block));
  return block;
}

void deallocate(void* block) noexcept {
  live_bytes -= static_cast<long>(malloc_usable_size(block));
  std::free(block);
}

std::atomic<int> short_waits{0};   // Under way now, and for less than 50 minutes.
std::atomic<long> timed_waits{0};  // All that have begun.

thread_local long yields = 0;
thread_local long clock_reads = 0;

struct Usage {
  long wake_ups;
  std::chrono::microseconds cpu;
};

// Of all threads but this one.
Usage usage_of_others() {
  rusage all{};
  rusage own{};
  getrusage(RUSAGE_THREAD, &own);
  getrusage(RUSAGE_SELF, &all);
  const auto cpu = [](const rusage& r) {
    return std::chrono::seconds{r.ru_utime.tv_sec + r.ru_stime.tv_sec} +
           std::chrono::microseconds{r.ru_utime.tv_usec + r.ru_stime.tv_usec};
  };
  return {all.ru_nvcsw - own.ru_nvcsw, cpu(all) - cpu(own)};
}

void stay_on_this_core() {
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_core);
  sched_setaffinity(0, sizeof one_core, &one_core);
}

}  // namespace

#include "support/replace_allocator.hpp"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  ++clock_reads;
  const long result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += wall_clock_shift;
  return static_cast<int>(result);
}

extern "C" int sched_yield() noexcept {
  ++yields;
  return static_cast<int>(syscall(SYS_sched_yield));
}

// A wake-up that is too rare to be watched for still shows here, as a wait with a time limit.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above.
extern "C" int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                      clockid_t clock, const timespec* limit) {
  static const auto real = reinterpret_cast<decltype(&pthread_cond_clockwait)>(
      dlsym(RTLD_NEXT, "pthread_cond_clockwait"));
  timespec now{};
  clock_gettime(clock, &now);
  const int is_short = limit->tv_sec - now.tv_sec < 3000 ? 1 : 0;
  ++timed_waits;
  short_waits += is_short;
  const int result = real(condition, mutex, clock, limit);
  short_waits -= is_short;
  return result;
}

TEST_CASE("steady posts and calls allocate nothing") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto traffic = [&](int rounds, int window) {
    for (int round = 0; round < rounds; ++round) {
      scheduler.suspend();
      for (int i = 0; i < window; ++i) {
        log.post(with(Priority{i % 3}), &Log::set_open, true);
        log.call(&Log::is_open);
      }
      scheduler.resume();
      scheduler.wait_idle();
    }
  };
  traffic(1, 10000);
  const long before = allocations;
  traffic(500, 100);
  const long after_traffic = allocations;
  CHECK(after_traffic == before);
}

TEST_CASE("memory goes back after a burst, and from threads that end") {
  const long before = live_bytes;
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  for (int i = 0; i < 1000000; ++i) log.post(&Log::set_open, true);
  CHECK(live_bytes - before > 50 * mebibyte);
  scheduler.resume();
  scheduler.wait_idle();
  for (int i = 0; i < 3000; ++i) std::thread{[&] { log.call(&Log::is_open).get(); }}.join();
  CHECK(live_bytes - before < 4 * mebibyte);
}

TEST_CASE("a thread uses the free blocks between the futures that other threads have kept") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  std::vector<Future<bool>> kept;
  const auto keep_a_few = [&] {
    std::vector<Future<bool>> all(100'000);
    for (Future<bool>& call : all) call = log.call(&Log::is_open);
    for (std::size_t i = 0; i < all.size(); i += 500) kept.push_back(all[i]);
    scheduler.wait_idle();
  };
  const long before = live_bytes;
  std::thread{keep_a_few}.join();
  const long for_one = live_bytes - before;
  for (int i = 1; i < 10; ++i) std::thread{keep_a_few}.join();
  CHECK(live_bytes - before < 2 * for_one);
}

TEST_CASE("memory stays flat") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(100));
  const auto task = log.start([](Log&, StepContext&) -> Step<void> { return more_after(1h); });
  const Promise<void> never_set;
  const Gate gate;
  std::function<void()> act;
  bool settles = true;
  SECTION("when senders outrun an object with a capacity") {
    gate.occupy(log);
    settles = false;
    act = [&] { log.post(&Log::add, 1); };
  }
  const auto dropping = make_active<Log>(
      scheduler, ObjectOptions{}.capacity(100, Overflow::drop_oldest).strategy(FairShare{}));
  Future<void> waiting;
  int count = 0;
  SECTION("when a flood of ever new tags is dropped, or one of keys is replaced") {
    gate.occupy(log);
    settles = false;
    act = [&] {
      dropping.post(with(tag(++count)), &Log::add, 1);
      log.post(with(replace(count % 50), after(1ms * (count % 2))), &Log::set_open, true);
    };
  }
  SECTION("when ever new tags come and go") {
    scheduler.set_strategy(FairShare{});
    act = [&] { log.call(with(tag(++count), replace(count)), &Log::is_open).get(); };
  }
  SECTION("when a waiting call's priority keeps changing") {
    gate.occupy(log);
    settles = false;
    waiting = make_active<Log>(scheduler).call(&Log::add, 1);
    act = [&] { waiting.set_priority(Priority{++count % 7}); };
  }
  SECTION("when periodic calls, limits and waits for room are cancelled") {
    for (int i = 0; i < 100; ++i) log.post(with(when(&Log::is_open)), &Log::add, 1);
    act = [&] {
      log.every(1h, &Log::add, 1).cancel();
      log.post_when_room(with(when(&Log::is_open)), &Log::add, 1).within(scheduler, 1h).cancel();
      if (++count % 100 == 0) scheduler.wait_idle();
    };
  }
  SECTION("when delayed calls are cancelled") {
    act = [&] { log.call(with(after(1h)), &Log::add, 1).cancel(); };
  }
  SECTION("when held calls are cancelled") {
    log.post(with(when(&Log::is_open)), &Log::add, 1);
    act = [&] {
      const auto held = log.call(with(when(&Log::is_open), timeout(1h)), &Log::add, 1);
      scheduler.wait_idle();
      held.cancel();
    };
  }
  SECTION("when a task is paused and cancelled and resumed") {
    act = [&] {
      task.suspend();
      task.resume();
      task.cancel();
      task.resume();
    };
  }
  SECTION("when a future that lives long is raced against others") {
    act = [&] { when_any(never_set.future(), log.call(&Log::is_open)).get(); };
  }
  SECTION("when a long timer is raced against a call") {
    act = [&] { when_any(log.call(&Log::is_open), scheduler.timer(1h)).get(); };
  }
  const long before = live_bytes;
  for (int i = 0; i < 30000; ++i) {
    act();
    if (settles && i % 1000 == 0) scheduler.wait_idle();
  }
  const long grown = live_bytes - before;
  gate.open();
  CHECK(grown < mebibyte);
}

TEST_CASE("an asynchronous loop needs constant memory") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  const std::array objects{make_active<int>(scheduler), make_active<int>(scheduler)};
  const int form = GENERATE(0, 1, 2);
  long rounds = 0;
  long before = 0;
  long grown = 0;
  std::function<Future<void>()> loop = [&]() -> Future<void> {
    if (++rounds == 1000) before = live_bytes;
    if (rounds == 100'000) return grown = live_bytes - before, ready_future();
    const auto call = objects[0].call([](int&) {});
    if (form == 0) return call.then(loop);
    return call.then(objects.at(form == 1 ? 0U : rounds % 2 == 0), [&](int&) { return loop(); });
  };
  objects[0].call([&](int&) { return loop(); }).get();
  CHECK(grown < mebibyte);
}

// A real-time thread that only yields keeps its core, so a thread that it has interrupted in a
// future's own lock could never let go of that.
TEST_CASE("a real-time thread that shares a core with the worker does not spin on a future") {
  cpu_set_t one_core;
  CPU_ZERO(&one_core);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_core);
  Scheduler scheduler;
  const Promise<void> shared;
  std::atomic<bool> stops{false};
  const auto chain_and_cancel = [&] { shared.future().then([] {}).cancel(); };
  make_active<int>(scheduler).post([&](int&) {
    sched_setaffinity(0, sizeof one_core, &one_core);
    while (!stops) chain_and_cancel();
  });
  long most_yields = 0;
  std::thread{[&] {
    const sched_param priority{1};
    sched_setaffinity(0, sizeof one_core, &one_core);
    if (sched_setscheduler(0, SCHED_FIFO, &priority) != 0) most_yields = -1;
    for (int i = 0; i < 300 && most_yields >= 0 && most_yields < 1000; ++i) {
      std::this_thread::sleep_for(100us);  // The worker runs, until this thread interrupts it.
      yields = 0;
      chain_and_cancel();
      most_yields = std::max(most_yields, yields);
    }
  }}.join();
  stops = true;
  if (most_yields < 0) WARN("Not tested: this user may not start a real-time thread");
  CHECK(most_yields < 1000);
  scheduler.shutdown();
}

TEST_CASE("a capacity bounds the memory of a blocked object or pool, however its calls end") {
  const std::size_t workers = GENERATE(1U, 2U);
  const bool pooled = GENERATE(false, true);
  const bool cancels = GENERATE(false, true);
  CAPTURE(workers, pooled, cancels);
  constexpr int capacity = 1000;
  Scheduler scheduler{workers};
  scheduler.on_error([](const std::exception_ptr&) {});
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.capacity(capacity));
  const auto pool = make_pool<Log>(scheduler, 1, ObjectOptions{}.capacity(capacity));
  const Gate gate;
  const auto block = [gate](Log&) { gate.pass(); };
  pooled ? pool.post(with(key(0)), block) : log.post(block);
  gate.wait_entered();
  // Half of a pool's calls line up behind the blocked one's key, and the rest have a key each.
  const auto send = [&](auto options, int number) {
    return pooled ? pool.call(with(options, key(number % 2 * number)), &Log::add, 1)
                  : log.call(options, &Log::add, 1);
  };

  constexpr int calls = 100 * capacity;
  const long before = live_bytes;
  long grown = 0;
  int ended_as_meant = 0;
  std::vector<Future<void>> batch(capacity / 2);
  for (int number = 0; number < calls;) {
    for (Future<void>& call : batch) {
      call = cancels ? send(with(), ++number) : send(with(timeout(1ms)), ++number);
      if (cancels && call.cancel()) ++ended_as_meant;
    }
    // Only a free worker makes calls time out. Without one, the queue may just stay full.
    if (!cancels && workers > 1) {
      for (const Future<void>& call : batch) {
        call.wait();
        if (call.state() == FutureState::failed) ++ended_as_meant;
      }
    }
    grown = std::max(grown, live_bytes - before);
  }
  gate.open();
  if (cancels || workers > 1) CHECK(ended_as_meant == calls);
  CHECK(grown < 2 * mebibyte);
}

TEST_CASE("new priorities leave nothing behind with an object that is blocked") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const auto grown = log.call([&](Log&) {
    const auto waiting = log.call(&Log::add, 1);
    const long before = live_bytes;
    for (int i = 1; i < 50000; ++i) {
      waiting.set_priority(Priority{-i});
      other.post(with(Priority{-i - 1}), &Log::is_open);
      scheduler.run_for(1h, nested);  // It sets the blocked object's messages aside.
    }
    return live_bytes - before;
  });
  CHECK(grown.get() < mebibyte);
}

TEST_CASE("an idle scheduler neither wakes nor spins") {
  Scheduler scheduler{GENERATE(1U, 4U)};
  const auto log = make_active<Log>(scheduler);
  log.post(with(after(1'000'000h)), &Log::add, 1);
  log.post(with(when(&Log::is_open), timeout(1'000'000h)), &Log::add, 1);
  for (int i = 0; i < 10000; ++i) log.every(1h, with(after(0s)), &Log::add, i);
  scheduler.wait_idle();
  // Workers take a moment to fall asleep. A poll would show in this time, or else as a short wait.
  CHECK(eventually([] {
    const Usage before = usage_of_others();
    std::this_thread::sleep_for(1100ms);
    const Usage later = usage_of_others();
    return later.wake_ups == before.wake_ups && later.cpu - before.cpu < 1ms && short_waits == 0;
  }));
}

TEST_CASE("a spare worker does not wait for the ticks of another worker's periodic call") {
  constexpr long ticks = 50;
  const bool shares_core = GENERATE(false, true);
  long waits = std::numeric_limits<long>::max();
  // Workers inherit the cores of the thread that starts them.
  std::thread{[&] {
    if (shares_core) stay_on_this_core();
    Scheduler scheduler{2};
    const Promise<long> counted;
    long tick = 0;
    long before = 0;
    const auto object = make_active<int>(scheduler);
    const auto ticking = object.every(10ms, [&](int&) {
      if (++tick == 5) before = timed_waits;
      if (tick == 5 + ticks) counted.set_value(timed_waits - before);
    });
    // This wait polls, so that it adds none to the count.
    if (eventually([&] { return counted.future().ready(); })) waits = counted.future().get();
    scheduler.shutdown();
  }}.join();
  CHECK(waits < ticks * 3 / 2);
}

// A spin shows as a run of clock reads. A worker that goes straight to sleep makes only a few.
TEST_CASE("a worker stops spinning when its messages come too far apart") {
  constexpr long posts = 2000;
  Scheduler scheduler{GENERATE(1U, 2U)};
  const auto object = make_active<int>(scheduler);
  std::atomic<long> ran{0};
  long spins = 0;
  for (long sent = 1; sent <= posts; ++sent) {
    object.post([&](int&) { spins += std::exchange(clock_reads, 0) > 20 ? 1 : 0, ++ran; });
    while (ran < sent) std::this_thread::yield();
    for (const auto until = Clock::now() + 120us; Clock::now() < until;) {
    }
  }
  CHECK(spins < posts / 4);
}

TEST_CASE("a jump of the wall clock changes nothing") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto distant = log.call(with(after(1h), timeout(2h)), &Log::add, 1);
  const auto before = std::chrono::system_clock::now();
  wall_clock_shift = GENERATE(-86400L, 86400L);
  const auto jump = std::chrono::abs(std::chrono::system_clock::now() - before);
  const bool fired = log.call(with(after(10ms)), &Log::add, 2).wait_for(60s);
  const bool early = distant.wait_for(10ms);
  wall_clock_shift = 0;
  CHECK(jump > 23h);
  CHECK((fired && !early));
}

TEST_CASE("withins that end while the only worker is in a long call are freed at once") {
  Scheduler scheduler;
  const Gate gate;
  gate.occupy(make_active<Log>(scheduler));
  const long before = live_bytes;
  for (int i = 0; i < 100000; ++i) {
    const Promise<void> promise;
    const Future<void> limited = promise.future().within(scheduler, 1h);
    promise.set_value();
  }
  CHECK(live_bytes - before < mebibyte);
  CHECK(scheduler.stats().sleeping == 0);
  gate.open();
}

TEST_CASE("FairShare keeps no memory for the bursts and the held ticks of tags that are idle") {
  Scheduler scheduler{simulated, FairShare{}};
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 100000; ++i) log.post(with(tag(-1)), &Log::is_open);
  scheduler.wait_idle();  // The block pool now has all the spare memory that it keeps.
  const long before = live_bytes;
  for (int i = 0; i < 100000; ++i) log.post(with(tag(i % 10)), &Log::is_open);
  for (int i = 0; i < 5000; ++i) {
    const auto other = make_active<Log>(scheduler);
    other.every(1ms, with(when(&Log::is_open), tag(i)), &Log::add, 1);
    scheduler.advance(2ms);
  }
  scheduler.wait_idle();
  CHECK(live_bytes - before < mebibyte / 2);
}
