#include <functional>

#include "support/any_scheduler.hpp"

namespace {

struct Record {
  std::atomic<int> steps{0};
  std::atomic<int> failed{0};
  std::atomic<int> cancelled{0};
  std::atomic<bool> allowed{true};
  Life servant;
};

using Counting = Step<int, int>;

// Runs `script(step number, context)`, and records what happens to it.
class Scripted final : public Servant<int, int> {
 public:
  using Script = std::function<Counting(int, StepContext&)>;
  Scripted(Record& record, Script script)
      : record_(record), script_(std::move(script)), token_(record.servant.token()) {}

  bool allow_invoke() const override { return record_.allowed; }
  Counting invoke(StepContext& step) override { return script_(++record_.steps, step); }
  void failed(std::exception_ptr /*error*/) noexcept override { ++record_.failed; }
  void cancelled() noexcept override { ++record_.cancelled; }

 private:
  Record& record_;
  Script script_;
  Life::Token token_;
};

struct Tasks {
  template <class... Options>
  Task<int, int> run(Scripted::Script script, Options... options) {
    return start(scheduler, with(options...),
                 std::make_unique<Scripted>(record, std::move(script)));
  }

  // Counts to `last`. Step number `gated` waits at the gate.
  Scripted::Script count_to(int last, int gated = 0) const {
    return [=, held = gate](int n, StepContext& step) -> Counting {
      if (n == gated) held.pass();
      step.report(static_cast<std::uint64_t>(n), static_cast<std::uint64_t>(last));
      if (n < last) return more(n);
      return done(n);
    };
  }

  Record record;
  Gate gate;
  Scheduler scheduler{2};
};

}  // namespace

TEST_CASE_METHOD(Tasks, "a task reports progress and partials, and succeeds once") {
  scheduler.suspend();
  const auto task = run(count_to(4));
  Ints heard;
  task.on_progress([&](Progress p) { heard.push_back(static_cast<int>(p.done)); });
  CHECK(task.future().state() == FutureState::pending);
  scheduler.resume();
  CHECK(task.future().get() == 4);
  CHECK(heard == Ints{1, 2, 3, 4});
  CHECK((task.progress().done == 4 && task.progress().total == 4));
  CHECK(task.take_partials() == Ints{1, 2, 3});
  CHECK(task.take_partials().empty());
  task.cancel();
  CHECK(task.resume().get() == 4);
  scheduler.wait_idle();
  CHECK((record.steps == 4 && record.cancelled == 0));
}

TEST_CASE_METHOD(Tasks, "suspend takes effect after the step in flight") {
  const auto task = run(count_to(4, 2));
  const auto future = task.future();
  gate.wait_entered();
  task.suspend();
  CHECK(future.state() == FutureState::running);
  gate.open();
  scheduler.wait_idle();
  CHECK(future.state() == FutureState::suspended);
  CHECK(record.steps == 2);
  SECTION("resume") {
    task.resume();
    CHECK(future.get() == 4);
  }
  SECTION("cancel") {
    task.cancel();
    CHECK_THROWS_AS(future.get(), Cancelled);
    CHECK(record.cancelled == 1);
  }
  SECTION("shutdown") {
    scheduler.shutdown();
    CHECK((future.state() == FutureState::cancelled && record.cancelled == 1));
    CHECK_THROWS_AS(task.resume().get(), Stopped);
  }
}

TEST_CASE_METHOD(Tasks, "a cancelled task resumes where it stopped, under a new future") {
  const auto task = run(count_to(4, 2));
  const auto first = task.future();
  gate.wait_entered();
  CHECK(!first.cancel());
  if (GENERATE(false, true)) {
    gate.open();
    first.wait();
  }
  const auto second = task.resume();
  CHECK(!first.cancel());
  gate.open();
  CHECK(second.get() == 4);
  CHECK(first.state() == FutureState::cancelled);
  CHECK(record.cancelled == 1);
  CHECK(task.take_partials() == Ints{1, 2, 3});
}

TEST_CASE_METHOD(Tasks, "a last step in flight counts, whatever was asked meanwhile") {
  const auto task = run(count_to(2, 2));
  const auto first = task.future();
  gate.wait_entered();
  task.cancel();
  const auto second = task.resume();
  task.cancel();
  const auto third = task.resume();
  task.suspend();
  gate.open();
  CHECK(Ints{first.get(), second.get(), third.get()} == Ints{2, 2, 2});
  scheduler.wait_idle();
  CHECK((record.steps == 2 && record.cancelled == 0));
}

TEST_CASE_METHOD(Tasks, "a step sees cancellation, and may give in") {
  const auto task = run(
      [&](int, StepContext& step) -> Counting {
        gate.pass();
        if (step.cancellation_requested()) throw Cancelled{};
        return done(0);
      },
      retry(5, 0ms));
  gate.wait_entered();
  task.cancel();
  gate.open();
  CHECK_THROWS_AS(task.future().get(), Cancelled);
  CHECK((record.cancelled == 1 && record.failed == 0));
  CHECK(task.resume().get() == 0);
}

TEST_CASE_METHOD(Tasks, "retry counts attempts, and resets on progress") {
  SECTION("they run out") {
    const auto started = Clock::now();
    const auto task =
        run([](int, StepContext&) -> Counting { throw Error{"boom"}; }, retry(3, 4ms));
    CHECK(thrown_by([&] { task.future().get(); }) == "boom");
    CHECK(Clock::now() - started >= 12ms);
    CHECK((record.steps == 3 && record.failed == 1));
    task.resume().wait();
    CHECK((record.steps == 6 && record.failed == 2));
  }
  SECTION("fail is final") {
    const auto task =
        run([](int, StepContext&) -> Counting { return fail(boom()); }, retry(3, 0ms));
    task.future().wait();
    CHECK((record.steps == 1 && record.failed == 1));
  }
  SECTION("every other step throws") {
    enum Reports { never, the_same, growing };
    const Reports reports = GENERATE(never, the_same, growing);
    const auto task = run(
        [=](int n, StepContext& step) -> Counting {
          if (n % 2 == 0) throw Error{"boom"};
          if (reports != never) step.report(reports == growing ? static_cast<unsigned>(n) : 1, 99);
          if (n < 20) return more();
          return done(n);
        },
        retry(2, 0ms));
    task.future().wait();
    CHECK(record.steps == (reports == the_same ? 4 : 21));
  }
}

TEST_CASE_METHOD(Tasks, "a waiting task holds no worker, and can be steered") {
  const Promise<void> awaited;
  const bool on_timer = GENERATE(false, true);
  const auto task = run([&](int n, StepContext&) -> Counting {
    if (n > 1) return done(n);
    return on_timer ? more_after(1h) : more_when(awaited.future());
  });
  scheduler.wait_idle();
  task.suspend();
  CHECK(task.future().state() == FutureState::suspended);
  task.resume();
  task.recheck();
  scheduler.wait_idle();
  CHECK(record.steps == 1);
  CHECK(task.future().state() == FutureState::running);
  SECTION("cancel drops the wait") {
    task.cancel();
    CHECK_THROWS_AS(task.future().get(), Cancelled);
    CHECK(!awaited.future().ready());
    CHECK(task.resume().get() == 2);
  }
  SECTION("shutdown cancels it") {
    scheduler.shutdown();
    CHECK((task.future().state() == FutureState::cancelled && record.cancelled == 1));
  }
  SECTION("the awaited future ends") {
    awaited.set_error(boom());
    scheduler.wait_idle();
    CHECK(task.future().ready() == !on_timer);
  }
}

TEST_CASE_METHOD(Tasks, "allow_invoke is asked before each step") {
  record.allowed = false;
  auto task = run(count_to(2));
  const auto future = task.future();
  scheduler.wait_idle();
  CHECK(record.steps == 0);
  SECTION("recheck") {
    record.allowed = true;
    task.recheck();
    CHECK(future.get() == 2);
  }
  SECTION("cancel") {
    task.cancel();
    CHECK_THROWS_AS(future.get(), Cancelled);
  }
  SECTION("nobody is left to open it") {
    task = {};
    CHECK_THROWS_AS(future.get(), Cancelled);
    CHECK(record.cancelled == 1);
  }
}

TEST_CASE_METHOD(Tasks, "a task's guard that throws fails it") {
  const auto task = run(count_to(2), when([](const Scripted&) -> bool { throw Error{"guard"}; }));
  CHECK(thrown_by([&] { task.future().get(); }) == "guard");
  CHECK((record.steps == 0 && record.failed == 1));
}

TEST_CASE_METHOD(Tasks, "a task's deadline is for its first step") {
  SECTION("missed") {
    record.allowed = false;
    const auto task = run(count_to(2), timeout(5ms));
    CHECK_THROWS_AS(task.future().get(), Timeout);
    record.allowed = true;
    CHECK(task.resume().get() == 2);
  }
  SECTION("met") {
    const auto future = run(count_to(2), timeout(1h), after(1ms)).future();
    CHECK(future.get() == 2);
    scheduler.wait_idle();
    CHECK(record.servant.over());
  }
}

TEST_CASE_METHOD(Tasks, "a handle keeps the servant alive, and a future does not") {
  const Errors errors{scheduler};
  auto task = run([&](int n, StepContext&) -> Counting {
    if (n == 1) gate.pass();
    if (n < 3) return more();
    return fail(boom());
  });
  auto future = task.future();
  gate.wait_entered();
  FutureState expected = FutureState::failed;
  SECTION("with a handle") {
    gate.open();
    scheduler.wait_idle();
    CHECK(!record.servant.over());
  }
  SECTION("without, it runs on") {}
  SECTION("without, a suspended one is cancelled") {
    task.suspend();
    expected = FutureState::cancelled;
  }
  task = {};
  gate.open();
  scheduler.wait_idle();
  CHECK(future.state() == expected);
  CHECK(record.servant.over());
  CHECK(errors.texts().empty());
}

TEST_CASE_METHOD(Tasks, "a failure of a forgotten task, or of a progress handler, is reported") {
  const Errors errors{scheduler};
  scheduler.suspend();
  run([](int, StepContext& step) -> Counting {
    step.report(1, 1);
    return fail(boom());
  }).on_progress([](Progress) { throw Error{"handler"}; });
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(errors.texts() == std::vector<std::string>{"handler", "boom"});
}

TEST_CASE_METHOD(Tasks, "shutdown ends an endless task, and refuses a new one") {
  const auto task = run([](int, StepContext&) -> Counting { return more(); });
  scheduler.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel));
  CHECK((task.future().state() == FutureState::cancelled && record.cancelled == 1));
  CHECK_THROWS_AS(run(count_to(1), timeout(1h)).future().get(), Stopped);
}

TEST_CASE_METHOD(Tasks, "steering from many threads loses no step and no future") {
  std::atomic<bool> finish{false};
  const auto task = run([&](int n, StepContext&) -> Counting {
    if (finish) return done(n);
    return more(n);
  });
  std::vector<std::vector<Future<int>>> futures(3);
  on_threads(3, [&](int thread) {
    for (int i = 0; i < 2000; ++i) {
      if ((i + thread) % 3 == 0) task.cancel();
      if ((i + thread) % 5 == 0) task.suspend();
      futures.at(static_cast<std::size_t>(thread)).push_back(task.resume());
    }
  });
  finish = true;
  const int last = task.resume().get();
  CHECK(last == record.steps);
  CHECK(task.take_partials().size() == static_cast<std::size_t>(last - 1));
  scheduler.wait_idle();
  for (const auto& some : futures) {
    CHECK(std::all_of(some.begin(), some.end(), [](const auto& f) { return f.ready(); }));
  }
}

TEST_CASE("calls run between the steps of a task on their object") {
  const bool lifo = GENERATE(false, true);
  Scheduler scheduler{1, lifo ? SortStrategy{PriorityAndLIFO{}} : SortStrategy{}};
  const auto log = make_active<Log>(scheduler);
  const auto task = log.start([&, n = 0](Log& l, StepContext&) mutable -> Step<void> {
    l.add(++n);
    log.post(&Log::add, -n);
    if (n < 3) return more();
    return done();
  });
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() ==
        (lifo ? Ints{1, 2, 3, -3, -2, -1} : Ints{1, -1, 2, -2, 3, -3}));
}

TEST_CASE("a repeating task that overruns its period lets other calls run") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const auto task = log.start([next = Clock::now() - 1h](Log&, StepContext&) mutable -> Step<void> {
    return more_after((next += 1ns) - Clock::now());
  });
  for (int i = 0; i < 100; ++i) REQUIRE(log.call(&Log::add, i).wait_for(60s));
}

TEST_CASE("a task keeps its object alive, and its guard follows the object") {
  Scheduler scheduler;
  Life life;
  auto log = make_active<Log>(scheduler, life.token());
  const Promise<void> awaited;
  const auto step = [&, first = true](Log&, StepContext&) mutable -> Step<std::unique_ptr<int>> {
    if (std::exchange(first, false)) return more_when(awaited.future());
    return done(std::make_unique<int>(1));
  };
  const auto future = log.start(with(when(&Log::is_open)), step).future();
  log.post(&Log::set_open, true);
  log = {};
  scheduler.wait_idle();
  CHECK(!life.over());
  awaited.set_value();
  CHECK(*future.take() == 1);
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE_METHOD(Tasks, "who sees a task suspended sees what its steps wrote") {
  int written = 0;
  const auto task = run([&](int n, StepContext&) -> Counting {
    written = n;
    return more();
  });
  for (int i = 0; i < 500; ++i) {
    task.suspend();
    while (task.future().state() != FutureState::suspended) std::this_thread::yield();
    REQUIRE(written == record.steps.load(std::memory_order_relaxed));
    task.resume();
    std::this_thread::yield();
  }
  scheduler.shutdown();
}

TEST_CASE_METHOD(Tasks, "a progress handler may hold its own task") {
  auto task = run(count_to(2, 1));
  task.on_progress([task](Progress) {});
  task = {};
  gate.open();
  scheduler.wait_idle();
  CHECK(record.servant.over());
}

TEST_CASE_METHOD(AnyScheduler, "a task that starts suspended gives each partial to its handler") {
  const Errors errors{scheduler};
  const auto counter = make_active<int>(scheduler);
  const auto task = counter.start(with(suspended),
                                  [](int& count, StepContext&) -> Step<void, std::unique_ptr<int>> {
                                    if (++count > 4) return done();
                                    return more(std::make_unique<int>(count));
                                  });
  scheduler.wait_idle();
  CHECK(task.future().state() == FutureState::suspended);
  CHECK(result(counter.call([](int count) { return count; })) == 0);
  Ints seen;
  Life handler;
  task.on_partial([&, token = handler.token()](std::unique_ptr<int> partial) {
    seen.push_back(*partial);
    if (*partial == 2) throw Error{"clumsy"};
    if (*partial == 3) task.on_partial(nullptr);
  });
  result(task.resume());
  CHECK(seen == Ints{1, 2, 3});
  CHECK(*task.take_partials().at(0) == 4);
  CHECK(errors.texts() == std::vector<std::string>{"clumsy"});
  CHECK(handler.over());
}

TEST_CASE_METHOD(AnyScheduler, "a task that starts suspended can time out, or be dropped") {
  const auto log = make_active<Log>(scheduler);
  const auto step = [](Log&, StepContext&) -> Step<void, int> { return done(); };
  const auto late = log.start(with(suspended, timeout(1ms)), step);
  CHECK(failed_with<Timeout>(ended(late.future())));
  const auto dropped = log.start(with(suspended), step).future();
  CHECK(is_cancelled(ended(dropped)));

  Life handler;
  late.on_partial([late, token = handler.token()](int) {});
  result(late.resume());
  CHECK(handler.over());
}
