// Long tasks: servants, steps, steering and retries.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "log.hpp"

namespace released {

// What a Counter shares with the check that runs it.
struct Script {
  int last = 3;
  int failures = 0;  // So many steps throw.
  bool allowed = true;
  std::string events{};
};

// Counts to the script's last number, with each one before it as an intermediate result.
class Counter final : public activo::Servant<int, int> {
 public:
  explicit Counter(Script& script) : script_(script) {}

  activo::Step<int, int> invoke(activo::StepContext& step) override {
    if (script_.failures > 0) {
      --script_.failures;
      throw Mishap{};
    }
    ++count_;
    step.report(static_cast<std::uint64_t>(count_), static_cast<std::uint64_t>(script_.last));
    if (count_ < script_.last) return activo::more(count_);
    return activo::done(count_);
  }

  bool allow_invoke() const override { return script_.allowed; }
  void failed(std::exception_ptr error) noexcept override { script_.events += what(error); }
  void cancelled() noexcept override { script_.events += "cancelled"; }
  bool is_below_two() const { return count_ < 2; }

 private:
  Script& script_;
  int count_ = 0;
};

// Overrides only what it must.
class Steps final : public activo::Servant<void> {
 public:
  using Function = std::function<activo::Step<void>(activo::StepContext&)>;
  explicit Steps(Function function) : function_(std::move(function)) {}
  activo::Step<void> invoke(activo::StepContext& step) override { return function_(step); }

 private:
  Function function_;
};

inline void check_progress_and_partials() {
  Script script;
  std::string reports;
  activo::Scheduler scheduler{activo::simulated};
  const activo::Task<int, int> task = activo::start(scheduler, std::make_unique<Counter>(script));
  task.on_progress([&](activo::Progress) { reports += "replaced"; });
  task.on_progress([&](activo::Progress p) { reports += std::to_string(p.done * 10 + p.total); });
  const activo::Future<int> outcome = task.future();
  EXPECT(outcome.get() == 3 && reports == "132333" && script.events.empty());
  EXPECT(task.progress().done == 3 && task.progress().total == 3);
  EXPECT(task.take_partials() == std::vector{1, 2});
  EXPECT(task.take_partials().empty() && task.resume().get() == 3);

  EXPECT_THROWS(std::logic_error, activo::Task<int>{}.future());
  EXPECT_THROWS(std::invalid_argument, activo::start(scheduler, std::unique_ptr<Counter>{}));
}

inline void check_steering() {
  Script script{9};
  activo::Scheduler scheduler{activo::simulated};
  const auto task = activo::start(scheduler, std::make_unique<Counter>(script));
  const activo::Future<int> first_run = task.future();
  scheduler.run_one();
  task.suspend();
  scheduler.wait_idle();
  EXPECT(first_run.state() == activo::FutureState::suspended && task.progress().done == 1);

  task.resume();
  EXPECT(eventually([&] { return scheduler.run_one() && task.progress().done == 2; }));
  task.cancel();
  EXPECT_THROWS(activo::Cancelled, first_run.get());
  EXPECT(script.events == "cancelled" && task.progress().done == 2);

  const activo::Future<int> second_run = task.resume();
  EXPECT(!second_run.cancel());
  EXPECT_THROWS(activo::Cancelled, second_run.get());

  script = {9, 1};
  EXPECT_THROWS(Mishap, task.resume().get());
  EXPECT(script.events == "mishap");
  EXPECT(task.resume().get() == 9 && task.future().get() == 9 && task.take_partials().size() == 8);
  EXPECT(first_run.state() == activo::FutureState::cancelled);
}

inline void check_task_guards() {
  Script script{3, 0, false};
  activo::Scheduler scheduler{activo::simulated};
  auto task = activo::start(scheduler, activo::with(activo::when(&Counter::is_below_two)),
                            std::make_unique<Counter>(script));
  scheduler.wait_idle();
  EXPECT(task.progress().done == 0);
  script.allowed = true;
  task.recheck();
  scheduler.wait_idle();
  EXPECT(task.progress().done == 2);

  // With its last handle gone, nothing could open the guard.
  const activo::Future<int> outcome = std::exchange(task, {}).future();
  scheduler.wait_idle();
  EXPECT(outcome.state() == activo::FutureState::cancelled);
}

inline void check_waiting_steps() {
  const activo::Promise<int> awaited;
  int steps = 0;
  activo::Scheduler scheduler{activo::simulated};
  const auto step = [&](activo::StepContext&) -> activo::Step<void> {
    if (++steps == 1) return activo::more();
    if (steps == 2) return activo::more_after(1h);
    if (steps == 3) return activo::more_when(awaited.future());
    return activo::done();
  };
  // The delay and the time-out are for the first step only.
  const auto options = activo::with(activo::after(10min), activo::timeout(20min));
  const auto outcome = activo::start(scheduler, options, std::make_unique<Steps>(step)).future();
  scheduler.advance(9min);
  EXPECT(steps == 0);
  scheduler.advance(60min);
  EXPECT(steps == 2);
  scheduler.advance(24h);
  EXPECT(steps == 3);
  awaited.set_error(mishap());
  outcome.get();
  EXPECT(steps == 4);
}

inline void check_that_a_step_in_flight_counts() {
  activo::Scheduler scheduler{activo::simulated};
  activo::Task<void> task;
  task = activo::start(scheduler, std::make_unique<Steps>([&](activo::StepContext& step) {
                         EXPECT(!step.cancellation_requested());
                         task.cancel();
                         EXPECT(step.cancellation_requested());
                         return activo::done();
                       }));
  task.future().wait();
  EXPECT(task.future().state() == activo::FutureState::succeeded);
}

inline void check_retry() {
  std::vector<activo::Clock::time_point> tries;
  activo::Scheduler scheduler{activo::simulated};
  const auto thrice = activo::with(activo::retry(3, 10s));
  const auto throwing = [&](activo::StepContext&) -> activo::Step<void> {
    tries.push_back(scheduler.now());
    throw Mishap{};
  };
  const auto failing = [&](activo::StepContext&) -> activo::Step<void> {
    tries.push_back(scheduler.now());
    return activo::fail(mishap());
  };
  EXPECT_THROWS(Mishap,
                activo::start(scheduler, thrice, std::make_unique<Steps>(throwing)).future().get());
  EXPECT(tries.size() == 3);
  EXPECT(tries[1] - tries[0] >= 10s && tries[1] - tries[0] <= 15s);
  EXPECT(tries[2] - tries[1] >= 20s && tries[2] - tries[1] <= 30s);
  EXPECT_THROWS(Mishap,
                activo::start(scheduler, thrice, std::make_unique<Steps>(failing)).future().get());
  EXPECT(tries.size() == 4);

  // Progress resets the count.
  Script script{3, 2};
  const auto task = activo::start(scheduler, thrice, std::make_unique<Counter>(script));
  task.on_progress([&](activo::Progress) { script.failures = 2; });
  EXPECT(task.future().get() == 3 && script.events.empty());

  EXPECT_THROWS(std::invalid_argument, activo::retry(0, 1s));
  EXPECT_THROWS(std::invalid_argument, activo::fail(nullptr));
}

inline void check_tasks_on_objects() {
  activo::Scheduler scheduler{activo::simulated};
  const auto log = activo::make_active<Log>(scheduler);
  const auto fill = [](Log& self, activo::StepContext&) -> activo::Step<std::string> {
    self.add('.');
    if (self.text.size() < 4) return activo::more();
    return activo::done(self.text);
  };
  const activo::Task<std::string> task = log.start(fill);
  log.post(&Log::add, 'a');
  EXPECT(task.future().get() == ".a..");

  const auto guarded = log.start(activo::with(activo::when(&Log::is_open)), fill);
  scheduler.wait_idle();
  EXPECT(!guarded.future().ready());
  log.post(&Log::open);
  EXPECT(guarded.future().get() == ".a...");
}

inline void check_tasks() {
  check_progress_and_partials();
  check_steering();
  check_task_guards();
  check_waiting_steps();
  check_that_a_step_in_flight_counts();
  check_retry();
  check_tasks_on_objects();
}

}  // namespace released
