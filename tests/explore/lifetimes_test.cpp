// The races of an object's shutdown, its own proxy, a new priority and the wait for room.
#include <functional>
#include <vector>

#include "explore/scenario.hpp"

namespace lifetimes {

using detail::Thread;

// Only one thread runs at a time, so the books need no atomics.
struct Books {
  int ran = 0;
  int destroyed = 0;
  bool ran_too_late = false;
};

struct Subject {
  explicit Subject(Books& kept) : books(kept) {}
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() { ++books.destroyed; }

  void run() const {
    ++books.ran;
    books.ran_too_late = books.ran_too_late || books.destroyed > 0;
  }

  Books& books;
};

void jostle() {
  for (auto turns = explorer::random(30); turns > 0; --turns) detail::yield();
}

}  // namespace lifetimes

TEST_CASE("explored: a post that races with its object's drain runs if it returned true") {
  using namespace lifetimes;
  explore(1500, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    const auto subject = make_active<Subject>(scheduler, books);
    int accepted = 0;
    const auto send = [&] {
      for (int i = 0; i < 2; ++i) {
        if (subject.post(&Subject::run)) ++accepted;
      }
    };
    const Thread outsider{send};
    const auto insider = make_active<int>(scheduler).call([&](int&) { send(); });
    jostle();
    subject.shutdown(seed % 3 == 0 ? Shutdown::finish : Shutdown::drain).get();
    const bool was_destroyed = books.destroyed == 1;
    outsider.join();
    insider.get();
    scheduler.shutdown();
    return was_destroyed && books.ran == accepted && !books.ran_too_late;
  });
}

TEST_CASE("explored: an object is destroyed once, whoever shuts it down or lets go of it") {
  using namespace lifetimes;
  explore(1000, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    auto subject = make_active_async<Subject>(scheduler, std::ref(books));
    const auto built = subject.call(&Subject::run);
    const auto ticking = subject.every(20us, &Subject::run);
    Future<void> gone;
    const Thread closer{[&, own = subject]() mutable {
      gone = std::exchange(own, {}).shutdown(static_cast<Shutdown>(seed % 3));
    }};
    const Thread dropper{[own = std::move(subject)]() mutable { jostle(), own = {}; }};
    jostle();
    scheduler.shutdown(static_cast<Shutdown>(seed / 3 % 3));
    closer.join();
    dropper.join();
    return gone.ready() && built.ready() && ticking.ready() && !books.ran_too_late &&
           books.destroyed <= 1 && (books.ran == 0 || books.destroyed == 1);
  });
}

TEST_CASE("explored: self() races with the last proxy, and its proxy keeps the object") {
  using namespace lifetimes;
  explore(1500, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    auto subject = make_active<Subject>(scheduler, books);
    const auto weak = subject.weak();
    Proxy<Subject> kept;
    const auto call = subject.call([&](Subject&) {
      this_call::self<Subject>();
      if (seed % 3 != 0) kept = this_call::self<Subject>();
    });
    const Thread locker{[&] { jostle(), weak.lock(); }};
    jostle();
    subject = {};
    call.get();
    locker.join();
    scheduler.wait_idle();
    if (books.destroyed != (kept ? 0 : 1)) return false;
    if (kept) std::exchange(kept, {}).call(&Subject::run).get();
    scheduler.shutdown();
    return books.destroyed == 1 && !books.ran_too_late;
  });
}

TEST_CASE("explored: a call runs once, while its priority changes and its object goes") {
  using namespace lifetimes;
  explore(2000, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2, seed % 7 == 0 ? SortStrategy{FairShare{}} : SortStrategy{}};
    auto subject = make_active<Subject>(scheduler, books);
    const Promise<void> source;
    const auto guard = [](const Subject&) { return detail::yield(), true; };
    const auto call = seed % 3 == 0   ? subject.call(&Subject::run)
                      : seed % 3 == 1 ? subject.call(with(when(guard)), &Subject::run)
                                      : source.future().then(subject, &Subject::run);
    subject = {};
    const Thread raiser{
        [&] { call.set_priority(Priority::high), call.set_priority(Priority::low); }};
    bool withdrawn = false;
    const Thread other{[&] {
      jostle();
      seed % 5 == 0 ? withdrawn = call.cancel() : call.set_priority(Priority::highest);
    }};
    source.set_value();
    call.wait();
    raiser.join();
    other.join();
    scheduler.shutdown();
    return books.ran == (withdrawn ? 0 : 1) && books.destroyed == 1 && !books.ran_too_late &&
           scheduler.stats().queued == 0;
  });
}

// set_priority() reaches for a call's object in this way, and a claim would let that object go.
TEST_CASE("explored: no state is claimed inside while_unclaimed") {
  explore(200, [](std::uint64_t) {
    const Promise<void> promise;
    detail::State& state = *detail::Access::inside(promise);
    const detail::Thread canceller{[&] { dawdle(), promise.future().cancel(); }};
    bool was_claimed = false;
    state.while_unclaimed([&] { dawdle(), was_claimed = state.is_claimed(); });
    canceller.join();
    return !was_claimed;
  });
}

TEST_CASE("explored: a call that waits for room runs exactly if it was accepted") {
  using namespace lifetimes;
  explore(2000, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    const auto subject = make_active<Subject>(scheduler, ObjectOptions{}.capacity(1), books);
    const auto first = subject.call([](Subject&) {});
    std::vector<Future<void>> rooms(3);
    const auto relay = make_active<int>(scheduler);
    rooms[0] = relay.call([&](int&) { return subject.post_when_room(&Subject::run); });
    const Thread sender{[&] { rooms[1] = subject.post_when_room(&Subject::run); }};
    rooms[2] = subject.post_when_room(&Subject::run);
    const Thread meddler{[&] {
      jostle();
      if (seed % 5 == 0) rooms[2].cancel();
      if (seed % 5 == 1) first.cancel();
      if (seed % 5 == 2) subject.shutdown();
      if (seed % 5 == 3) relay.shutdown().get();
      if (seed % 5 == 4) scheduler.shutdown();
    }};
    sender.join();
    meddler.join();
    int accepted = 0;
    for (const Future<void>& room : rooms) {
      room.wait();
      if (!room.error()) ++accepted;
    }
    scheduler.shutdown();
    return books.ran == accepted && !books.ran_too_late;
  });
}

TEST_CASE("explored: a call is dropped or runs, never both") {
  using namespace lifetimes;
  explore(1000, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    const auto subject =
        make_active<Subject>(scheduler, ObjectOptions{}.capacity(1, Overflow::drop_oldest), books);
    const auto guard = when([](const Subject&) { return detail::yield(), true; });
    const auto send = [&] {
      subject.post(with(guard), &Subject::run);
      subject.post(with(replace(1)), &Subject::run);
    };
    const Thread other{send};
    send();
    other.join();
    scheduler.shutdown();
    return books.ran + static_cast<int>(scheduler.stats().dropped) == 4;
  });
}

TEST_CASE("explored: a finish sees a chain turn to a call that will never run") {
  using namespace lifetimes;
  explore(1500, [](std::uint64_t /*seed*/) {
    Scheduler scheduler;
    const auto subject = make_active<int>(scheduler);
    const auto held = subject.call(with(when([](const int&) { return false; })), [](int&) {});
    const Promise<void> go;
    const auto chain = go.future().then([held] { return Future<void>{held}; });
    const auto task = subject.start([chain](int&, StepContext&) -> Step<void> {
      if (!chain.ready()) return more_when(chain);
      return done();
    });
    const Thread outsider{[&] { jostle(), jostle(), go.set_value(); }};
    scheduler.shutdown(Shutdown::finish);
    return task.future().state() == FutureState::succeeded;
  });
}

TEST_CASE("explored: a clean-up runs once after limited work, whoever cancels or shuts down") {
  using namespace lifetimes;
  explore(250, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    const auto subject = make_active<Subject>(scheduler, books);
    int clean_ups = 0;
    const auto work = subject.call([](Subject&) { dawdle(); });
    const auto cleaned = work.finally([&] { clean_ups += work.ready() ? 1 : 2; });
    const auto limited = cleaned.within(scheduler, 1us * explorer::random(100));
    const Thread meddler{[&] {
      jostle();
      if (seed % 5 == 0) limited.cancel();
      if (seed % 5 == 1) limited.set_priority(Priority::high);
      if (seed % 5 == 2) subject.shutdown(Shutdown::cancel);
    }};
    dawdle();
    scheduler.shutdown(static_cast<Shutdown>(seed % 3));
    meddler.join();
    return clean_ups == 1 && limited.ready() && cleaned.state() == work.state();
  });
}

TEST_CASE("explored: an object's drain ends with its scheduler, though news of its work is late") {
  using namespace lifetimes;
  explore(2000, [](std::uint64_t) {
    Scheduler elsewhere;
    Scheduler scheduler;
    const auto helper = make_active<int>(elsewhere);
    const auto subject = make_active<int>(scheduler);
    const auto work = [](int&) { dawdle(); };
    subject.call([&](int&) { return helper.call(work); });
    const Future<void> end = subject.shutdown();
    // A suspension has the drain ask again, from this thread.
    const Thread meddler{[&] { dawdle(), elsewhere.suspend(), elsewhere.resume(); }};
    scheduler.shutdown();
    meddler.join();
    return end.ready();
  });
}

TEST_CASE("explored: a periodic call whose ticks return futures ends, however it is stopped") {
  using namespace lifetimes;
  explore(250, [](std::uint64_t seed) {
    Books books;
    Scheduler scheduler{1 + seed % 2};
    auto subject = make_active<Subject>(scheduler, books);
    const auto helper = make_active<int>(scheduler);
    const auto ticking = subject.every(10us, [&](Subject& self) {
      self.run();
      return helper.call([](int&) {});
    });
    const Thread raiser{[&] { dawdle(), ticking.set_priority(Priority::high); }};
    dawdle(), jostle();
    if (seed % 3 == 0) ticking.cancel();
    if (seed % 3 == 1) subject.shutdown(static_cast<Shutdown>(seed / 3 % 3));
    if (seed % 3 == 2) subject = {};
    ticking.wait();
    raiser.join();
    subject = {};
    scheduler.shutdown();
    return ticking.state() == FutureState::cancelled && books.destroyed == 1 && !books.ran_too_late;
  });
}

TEST_CASE("explored: a step knows the priority that it ran with, when two threads have set it") {
  explore(300, [](std::uint64_t) {
    Scheduler scheduler;
    scheduler.suspend();
    const auto number = make_active<int>(scheduler);
    number.post([](int& n) { n = 1; });
    const auto task = number.start([](int& n, StepContext& step) -> Step<bool> {
      return done((n == 0) == (step.priority() == Priority::high));
    });
    const detail::Thread other{[&] { task.set_priority(Priority::high); }};
    task.set_priority(Priority::low);
    other.join();
    scheduler.resume();
    return task.future().get();
  });
}

TEST_CASE("explored: a drain runs a chain to its end, and keeps the promise that it sets") {
  using namespace lifetimes;
  explore(1500, [](std::uint64_t seed) {
    Scheduler elsewhere;
    Scheduler scheduler{1 + seed % 2};
    const auto ledger = make_active<int>(elsewhere);
    const auto bank = make_active<int>(scheduler);
    const Promise<void> settled;
    const auto waiting = bank.call([&](int&) { return settled.future(); });
    const auto transfer = bank.call([&](int&) {
      return ledger.call([](int&) { dawdle(); })
          .then(bank,
                [&](int&) { return ledger.call([&](int&) { dawdle(), settled.set_value(); }); })
          .then(bank, [](int&) { dawdle(); });
    });
    seed % 4 < 2 ? scheduler.shutdown() : bank.shutdown().get();
    return !waiting.error() && transfer.state() == FutureState::succeeded;
  });
}

TEST_CASE("explored: a drain sees a call elsewhere turn to a wait that never ends") {
  using namespace lifetimes;
  explore(1000, [](std::uint64_t seed) {
    Scheduler elsewhere;
    Scheduler scheduler{1 + seed % 2};
    const auto ledger = make_active<int>(elsewhere);
    const auto bank = make_active<int>(scheduler);
    const Promise<void> unset;
    const auto call = bank.call([&](int&) {
      const auto closed = when([](const int&) { return dawdle(), false; });
      if (seed % 3 == 0) return ledger.call(with(closed), [](int&) {});
      if (seed % 3 == 1) return ledger.call([&](int&) { return dawdle(), unset.future(); });
      return when_all(std::vector{ledger.call([](int&) { dawdle(); }), unset.future()});
    });
    seed % 4 < 2 ? scheduler.shutdown() : bank.shutdown().get();
    return call.state() == FutureState::cancelled;
  });
}

TEST_CASE("explored: a failure is seen once, whoever drops its last future") {
  using namespace lifetimes;
  explore(500, [](std::uint64_t seed) {
    int seen = 0;
    Scheduler scheduler;
    scheduler.on_error([&](const std::exception_ptr&) { ++seen; });
    auto failing = make_active<int>(scheduler).call([](int&) { throw Error{"planned"}; });
    const Thread other{[&, last = failing.then([] {})]() mutable {
      if (seed % 2 == 0 && (last.wait(), last.error())) ++seen;
      jostle(), last = {};
    }};
    jostle(), failing = {};
    other.join();
    scheduler.wait_idle();
    return seen == 1;
  });
}

TEST_CASE("explored: no work of a cancelled chain runs beside its finally, or after it") {
  using namespace lifetimes;
  explore(1000, [](std::uint64_t /*seed*/) {
    Scheduler scheduler{2};
    int steps = 0;
    int seen = -1;
    const auto step = [&](auto&&... /*object*/) { dawdle(), ++steps; };
    const auto last = make_active<int>(scheduler)
                          .call(step)
                          .then(make_active<int>(scheduler), step)
                          .then(step)
                          .finally([&] { seen = steps; });
    for (auto rounds = explorer::random(4); rounds > 0; --rounds) dawdle();
    last.cancel();
    last.wait();
    scheduler.shutdown();
    return seen == steps;
  });
}

TEST_CASE("explored: a cancel reaches an asynchronous loop while that shortens its line") {
  using namespace lifetimes;
  explore(1000, [](std::uint64_t seed) {
    Scheduler scheduler{1 + seed % 2};
    const auto number = make_active<int>(scheduler);
    const Promise<void> end;
    std::function<Future<void>(int)> loop = [&](int left) {
      if (left == 0) return end.future();
      return number.call([](int&) {}).then(number, [&, left](int&) { return loop(left - 1); });
    };
    const auto outcome = loop(6);
    for (auto rounds = explorer::random(8); rounds > 0; --rounds) dawdle();
    outcome.cancel();
    outcome.wait();
    scheduler.shutdown();
    return outcome.state() == FutureState::cancelled;
  });
}
