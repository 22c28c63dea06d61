// The real core under the schedule explorer. A lost wake-up shows as "All threads wait".
#include <array>
#include <set>

#include <activo/activo.hpp>

#include "explore/scenario.hpp"
#include "stress/round.hpp"

// AddressSanitizer must abort after a report, so that Catch prints the seed then too.
extern "C" const char* __asan_default_options() { return "abort_on_error=1"; }

namespace {

using detail::Atomic;
using detail::Thread;

int increment(int& number) { return ++number; }

}  // namespace

TEST_CASE("the explorer shows what weak orders allow, and no more") {
  const auto outcomes = [](std::memory_order storing, std::memory_order loading) {
    std::set<int> seen;
    explore(300, [&](std::uint64_t) {
      Atomic<int> x{0};
      Atomic<int> y{0};
      int other = 0;
      const Thread thread{[&] { x.store(1, storing), other = y.load(loading); }};
      y.store(1, storing);
      const int own = x.load(loading);
      thread.join();
      seen.insert(other * 2 + own);
      return x.load(std::memory_order_relaxed) == 1;
    });
    return seen;
  };
  CHECK(outcomes(std::memory_order_seq_cst, std::memory_order_seq_cst) == std::set{1, 2, 3});
  CHECK(outcomes(std::memory_order_release, std::memory_order_acquire) == std::set{0, 1, 2, 3});
}

TEST_CASE("the explorer replays a seed exactly") {
  const auto course = [](std::uint64_t seed) {
    return explorer::run(seed, [&] { play_round(seed, {2, 8}); });
  };
  explore(0, [](std::uint64_t) { return true; });
  std::vector<std::uint64_t> courses;
  for (std::uint64_t seed = 1; seed <= 20; ++seed) courses.push_back(course(seed));
  for (std::uint64_t seed = 20; seed >= 1; --seed) CHECK(course(seed) == courses[seed - 1]);
  CHECK(std::set(courses.begin(), courses.end()).size() == courses.size());
}

TEST_CASE("explored: a call wakes a worker, and its end wakes the caller") {
  explore(1000, [](std::uint64_t seed) {
    Scheduler scheduler{1 + seed % 2};
    const auto number = make_active<int>(scheduler);
    const auto ask = [&] { return dawdle(), number.call(increment).get(); };
    const Thread other{ask};
    ask();
    other.join();
    return ask() == 3;
  });
}

TEST_CASE("explored: a free worker takes what a busy one has sent or left") {
  explore(1000, [](std::uint64_t seed) {
    Scheduler scheduler{2 + seed % 2};
    // With `closely`, all workers are asleep at first, so that the second send can come just as the
    // first has woken a worker.
    const bool closely = seed % 7 > 2;
    if (closely) detail::sleep_for(1ms);
    const auto other = make_active<int>(scheduler);
    detail::Mutex mutex;
    detail::Condition changed;
    bool arrived = false;
    const auto arrive = [&](int&) {
      const std::lock_guard lock{mutex};
      arrived = true;
      changed.notify_all();
    };
    const auto options = with(after(seed % 3 == 0 ? 200us : 0us));
    // This call blocks on a condition variable, so the scheduler cannot tell that it waits.
    const auto busy = make_active<int>(scheduler).call([&](int&) {
      if (seed % 5 < 2) other.post(options, arrive);
      std::unique_lock lock{mutex};
      changed.wait(lock, [&] { return arrived; });
    });
    if (!closely) dawdle();
    for (auto turns = closely ? explorer::random(12) : 0; turns > 0; --turns) detail::yield();
    if (seed % 5 >= 2) other.post(options, arrive);
    busy.get();
    scheduler.shutdown();
    return arrived;
  });
}

TEST_CASE("explored: an urgent call passes all that has not been chosen") {
  explore(1000, [](std::uint64_t seed) {
    Scheduler scheduler;
    const auto backlog = make_active<int>(scheduler);
    const auto target = seed % 2 == 0 ? backlog : make_active<int>(scheduler);
    int started = 0;  // Only one thread runs at a time.
    scheduler.suspend();
    for (int i = 0; i < 12; ++i) backlog.post([&](int&) { ++started; });
    scheduler.resume();
    dawdle();
    const auto urgent = target.call(with(Priority::high), [&](int&) { return started; });
    const int at_the_send = started;
    const bool in_time = urgent.get() <= at_the_send + 1;
    scheduler.shutdown();
    return in_time;
  });
}

TEST_CASE("explored: a call that sees a cancelling shutdown is the last to start") {
  explore(300, [](std::uint64_t) {
    Scheduler scheduler;
    const auto number = make_active<int>(scheduler);
    const Promise<void> started;
    scheduler.suspend();
    number.post([&](int&) {
      started.set_value();
      while (!this_call::cancellation_requested()) detail::yield();
    });
    const Future<int> next = number.call(increment);
    scheduler.resume();
    started.future().wait();
    scheduler.shutdown(Shutdown::cancel);
    return next.state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: a cancel passes into a future that is just being returned") {
  explore(1000, [](std::uint64_t) {
    Scheduler scheduler;
    const Promise<int> inner;
    const auto outer = make_active<int>(scheduler).call([&](int&) { return inner.future(); });
    dawdle();
    outer.cancel();
    outer.wait();
    return outer.state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: continuations, a cancel and the end race for one future") {
  explore(1000, [](std::uint64_t) {
    const Promise<int> promise;
    const Promise<int> lasting;
    bool was_set = false;
    const Thread setter{[&] { was_set = promise.set_value(7); }};
    int ran = 0;
    const auto next = promise.future().then([&](int value) { return ++ran, value; });
    const Thread canceller{[&] { next.cancel(); }};
    when_any(next, lasting.future()).wait();
    setter.join();
    canceller.join();
    // This cancel reaches `lasting` only if when_any has stopped following that future.
    lasting.future().then([](int) {}).cancel();
    return (next.state() == FutureState::succeeded ? ran == 1 && was_set : ran == 0) &&
           was_set == (promise.future().state() == FutureState::succeeded) &&
           lasting.future().state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: of two inputs that end in turn, the first decides") {
  explore(1000, [](std::uint64_t seed) {
    const std::array<Promise<void>, 2> inputs;
    const auto fail_second = [&] {
      inputs[0].future().wait();
      inputs[1].set_error(std::make_exception_ptr(7));
      inputs[1].future().error();
    };
    const Thread first{[&] {
      dawdle();
      inputs[0].future().cancel();
      if (seed % 2 == 0) fail_second();
    }};
    const Thread second{[&] {
      if (seed % 2 != 0) fail_second();
    }};
    dawdle();
    const auto any = when_any(inputs[0].future(), inputs[1].future());
    const auto all = when_all(inputs[0].future(), inputs[1].future());
    first.join();
    second.join();
    return any.get() == 0 && all.state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: of two inputs that end at once, when_any names one that has ended") {
  explore(1000, [](std::uint64_t) {
    const std::array<Promise<void>, 2> inputs;
    const auto any = when_any(inputs[0].future(), inputs[1].future());
    const Thread first{[&] { inputs[0].set_value(); }};
    const Thread second{[&] { inputs[1].set_value(); }};
    while (!any.ready()) detail::yield();
    const bool has_ended = inputs.at(any.get()).future().ready();
    first.join();
    second.join();
    return has_ended;
  });
}

TEST_CASE("explored: of two inputs that are cancelled at once, when_all takes an outcome") {
  explore(1000, [](std::uint64_t) {
    const std::array<Promise<void>, 2> inputs;
    const auto all = when_all(inputs[0].future(), inputs[1].future());
    const Thread other{[&] { inputs[0].future().cancel(); }};
    inputs[1].future().cancel();
    other.join();
    return all.state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: work that ends while its within is being made is in time") {
  explore(1000, [](std::uint64_t) {
    Scheduler scheduler;
    const Promise<int> work;
    const Thread other{[&] { work.set_value(7); }};
    const auto in_a_long_continuation = ready_future().then([&] {
      auto limited = work.future().within(scheduler, 1min);
      other.join();
      detail::sleep_for(2min);
      return limited;
    });
    in_a_long_continuation.wait();
    return in_a_long_continuation.state() == FutureState::succeeded;
  });
}

TEST_CASE("explored: a cancel and a deadline race with the start") {
  explore(700, [](std::uint64_t seed) {
    Scheduler scheduler{1 + seed % 2};
    int ran = 0;
    const auto options = with(after(1us * (seed % 40)), timeout(1us * (seed % 97)));
    const auto call = make_active<int>(scheduler).call(options, [&](int&) { ++ran; });
    dawdle();
    const bool withdrawn = call.cancel();
    call.wait();
    scheduler.shutdown();
    return withdrawn == (call.state() == FutureState::cancelled) &&
           ran == (call.state() == FutureState::succeeded ? 1 : 0);
  });
}

TEST_CASE("explored: no step starts after suspend or cancel, and resume goes on") {
  explore(500, [](std::uint64_t seed) {
    Scheduler scheduler;
    int steps = 0;
    bool may_end = false;
    const auto task = make_active<int>(scheduler).start([&](int&, StepContext&) -> Step<void> {
      ++steps;
      return may_end ? Step<void>{done()} : more();
    });
    dawdle();
    seed % 2 == 0 ? task.suspend() : task.cancel();
    const int at_the_stop = steps;
    if (seed % 3 != 0) scheduler.wait_idle();
    const bool stopped = steps <= at_the_stop + 1;
    const auto resumed = task.resume();
    may_end = true;
    resumed.get();
    return stopped;
  });
}

TEST_CASE("explored: a send races with the last proxy and the scheduler's end") {
  explore(700, [](std::uint64_t seed) {
    auto scheduler = std::make_unique<Scheduler>(1 + seed % 2);
    auto life = std::make_shared<int>();
    const std::weak_ptr<int> watch = life;
    auto proxy = make_active<std::shared_ptr<int>>(*scheduler, std::move(life));
    const auto weak = proxy.weak();
    Future<void> call = ready_future();
    const Thread sender{[&] {
      if (const auto again = weak.lock()) call = again->call([](auto& number) { ++*number; });
    }};
    dawdle();
    proxy = {};
    scheduler.reset();
    sender.join();
    return call.ready() && watch.expired();
  });
}

TEST_CASE("explored: a manual scheduler's callback does not outlast its removal") {
  explore(500, [](std::uint64_t seed) {
    Scheduler ui{manual};
    const auto number = make_active<int>(ui);
    bool removed = false;
    bool late = false;
    ui.suspend();
    ui.on_wake([&] { dawdle(), late = late || removed; });
    const Thread sender{[&] { number.post(with(after(1h)), increment), number.post(increment); }};
    const Thread idler{[&] { ui.wait_idle(); }};
    if (seed % 3 == 0) idler.join();
    dawdle();
    seed % 2 == 0 ? ui.on_wake(nullptr) : ui.shutdown();
    removed = true;
    sender.join();
    idler.join();
    return !late;
  });
}

TEST_CASE("explored: small rounds over the whole API") {
  const std::uint64_t part = GENERATE(0U, 1U);
  explore(500, [&](std::uint64_t seed) {
    play_round(seed, {static_cast<int>(1 + part), static_cast<int>(2 + seed % 9)});
    return true;
  });
}

namespace {

// To a shutdown, this looks like a coroutine that belongs to no object and awaits `awaited`.
class FreeCoroutine final : public detail::Value<void> {
 public:
  template <class T>
  static Future<void> awaiting(const Future<T>& awaited) {
    auto made = detail::make_ref<FreeCoroutine>();
    made->follow(made->link_, detail::Access::peek(awaited), &on_end);
    return detail::future_of<void>(std::move(made));
  }

  bool borrows_arguments() const noexcept override { return true; }
  detail::Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }

 private:
  static void on_end(detail::Link& link, detail::Ref<detail::State> awaited) noexcept {
    awaited = {};
    if (link.owner->claim_to_end()) link.owner->end(FutureState::succeeded);
  }

  detail::Link link_;
};

}  // namespace

TEST_CASE("explored: a finish stops waiting for a timer that its coroutine has left") {
  explore(10, [](std::uint64_t seed) {
    Scheduler scheduler{1 + seed % 2};
    const Promise<void> answer;
    const auto coroutine = FreeCoroutine::awaiting(when_any(answer.future(), scheduler.timer(1h)));
    const Thread outsider{[&] { detail::sleep_for(5ms), answer.set_value(); }};
    scheduler.shutdown(Shutdown::finish);
    outsider.join();
    return coroutine.ready();
  });
}

TEST_CASE("explored: a finish stops waiting for a delayed call that is cancelled and swept out") {
  // One of these counts of earlier cancels makes the last cancel sweep the queue.
  explore(80, [](std::uint64_t seed) {
    Scheduler scheduler;
    const auto number = make_active<int>(scheduler);
    for (std::uint64_t i = 0; i < seed % 100; ++i) number.call(with(after(1h)), increment).cancel();
    const auto delayed = number.call(with(after(1h)), increment);
    const auto coroutine = FreeCoroutine::awaiting(delayed);
    const Thread outsider{[&] { detail::sleep_for(5ms), delayed.cancel(); }};
    scheduler.shutdown(Shutdown::finish);
    outsider.join();
    return coroutine.ready();
  });
}

TEST_CASE("explored: a finish goes on looking at a task after it has given up another wait") {
  explore(10, [](std::uint64_t) {
    Scheduler scheduler;
    const auto number = make_active<int>(scheduler);
    std::array<Promise<void>, 2> signals;
    std::size_t waits = 0;
    // Each wait is first for a signal, and then for a call whose guard never opens.
    const auto task = number.start([&](int&, StepContext&) -> Step<void> {
      if (waits == signals.size()) return done();
      const auto held = number.call(with(when([](const int&) { return false; })), [](int&) {});
      return more_when(signals[waits++].future().then([held] { return Future<void>{held}; }));
    });
    scheduler.wait_idle();
    const Thread outsider{[&] {
      detail::sleep_for(2ms);
      signals[0].set_value();
      scheduler.wait_idle();  // This makes the shutdown look before its next look is due.
      detail::sleep_for(2ms);
      signals[1].set_value();
    }};
    scheduler.shutdown(Shutdown::finish);
    outsider.join();
    return task.future().state() == FutureState::succeeded;
  });
}

TEST_CASE("explored: a finish stops waiting for a timer that a task's when_any has left") {
  explore(10, [](std::uint64_t) {
    Scheduler scheduler;
    const auto number = make_active<int>(scheduler);
    const auto held = number.call(with(when([](const int&) { return false; })), [](int&) {});
    const Promise<void> answer;
    const auto both = when_all(held, when_any(answer.future(), scheduler.timer(1h)));
    const auto task = number.start([&](int&, StepContext&) -> Step<void> {
      if (!both.ready()) return more_when(both);
      return done();
    });
    const Thread outsider{[&] { detail::sleep_for(5ms), answer.set_value(); }};
    scheduler.shutdown(Shutdown::finish);
    outsider.join();
    return task.future().state() == FutureState::succeeded;
  });
}
