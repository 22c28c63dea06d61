// The kinds of scheduler, their strategies, and what can be done to a scheduler while it works.
#include <algorithm>
#include <memory>
#include <optional>
#include <sstream>
#include <string>

#include <activo/trace.hpp>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

template <std::size_t Workers>
std::unique_ptr<Scheduler> with_workers(const SortStrategy& strategy) {
  return std::make_unique<Scheduler>(Workers, strategy);
}

void name_and_set_up(Recipe& recipe) {
  static thread_local bool is_set_up = false;
  recipe.make_scheduler = [](const SortStrategy& order) {
    const auto set_up = [](std::size_t) { is_set_up = true; };
    return std::make_unique<Scheduler>(2U, order,
                                       SchedulerOptions{}.name("named").on_thread_start(set_up));
  };
  recipe.on_start.add([](Play&, const Job&) { expect(is_set_up, "on_thread_start comes first"); });
}

void look_inside(Recipe& recipe) {
  recipe.on_start.add([](Play& play, const Job& job) {
    expect(&this_call::scheduler() == play.scheduler.get(), "a call knows its scheduler");
    if (job.number > 3) return;
    std::size_t running = 0;
    for (const ObjectStats& object : play.scheduler->objects()) running += object.running;
    expect(running > 0, "objects() has the object that is running");
  });
  recipe.midway.add([](Play& play) {
    std::size_t held = 0;
    std::size_t in_flight = 0;
    for (const ObjectStats& object : play.scheduler->objects()) {
      held += object.held;
      in_flight += object.in_flight + object.queued;  // A coroutine may be about to resume.
    }
    if (play.has(trait::threads)) return;
    expect(held == play.scheduler->stats().held, "objects() has each call that is held");
    const auto is_in_flight = [](const Job& job) {
      return job.runs.get() > 0 && !job.future.ready();
    };
    const auto calls = std::count_if(play.jobs.begin(), play.jobs.end(), is_in_flight);
    expect(play.recipe.way || static_cast<std::size_t>(calls) <= in_flight,
           "objects() has each call that is in flight");
  });
}

template <Shutdown How>
void stop_the_scheduler(Recipe& recipe) {
  recipe.ending.add([](Play& play) {
    play.allow_for(How);
    play.scheduler->shutdown(How);
    // A call's continuations run on the thread that ends it.
    if (play.far_scheduler) play.far_scheduler->wait_idle();
    for (const End& end : play.ends) expect(end.future.ready(), "shutdown ends every future");
    expect(outcome_of(play.helper.call([](Subject&) { return 0L; })) == outcome::stopped,
           "a call after shutdown fails with Stopped");
  });
}

void drive_inside_calls(Recipe& recipe) {
  // Only the outermost call drives, or the test itself would need stack for each object.
  recipe.on_turn.add([is_inside = false](Play& play, Job&, Subject&) mutable {
    if (std::exchange(is_inside, true)) return;
    play.helper.post(&Subject::touch);
    play.scheduler->run_for(ages, nested);
    is_inside = false;
  });
}

void suspend_midway(Recipe& recipe) {
  recipe.midway.add([](Play& play) {
    play.scheduler->suspend();
    const Future<long> held = play.helper.call([](Subject&) { return 0L; });
    if (!play.has(trait::threads)) play.scheduler->run_for(ages);
    expect(!held.ready(), "a suspended scheduler starts nothing");
    play.also_awaited.push_back(held);
    play.scheduler->resume();
  });
}

void send_while_suspended(Recipe& recipe) {
  recipe.before_sending.add([](Play& play) { play.scheduler->suspend(); });
  recipe.after_sending.add(
      [](Play&, Job& job) { expect(job.runs.get() == 0, "a suspended scheduler starts nothing"); });
  // A scheduler's shutdown has to lift the suspension by itself.
  recipe.after_ending.add([](Play& play) { play.scheduler->resume(); });
}

void record_a_trace(Recipe& recipe) {
  const auto trace = std::make_shared<std::optional<Trace>>();
  recipe.set_up.add([trace](Play& play) { trace->emplace(*play.scheduler, 8); });
  recipe.checks.add([trace](Play& play) {
    std::ostringstream json;
    (*trace)->write(json);
    trace->reset();
    const bool has_slices = json.str().find(R"("cat":"run")") != std::string::npos;
    for (const Job& job : play.jobs) expect(has_slices || job.runs.get() == 0, "a trace has runs");
  });
}

void share_among_tags(Recipe& recipe) {
  recipe.strategy = FairShare{}.weight(1, 3);
  recipe.prepare.add([](Play&, Job& job) { job.tag = job.number % 3; });
}

void change_the_strategy(Recipe& recipe) {
  recipe.midway.add([](Play& play) {
    play.scheduler->set_strategy(FairShare{});
    if (play.jobs.front().roll(2) == 0) play.scheduler->set_strategy(PriorityAndFIFO{});
  });
}

}  // namespace

Features scheduler_features() {
  using namespace trait;
  return {
      {"one worker", scheduler | threads | real_time, scheduler,
       [](Recipe& recipe) { recipe.make_scheduler = with_workers<1>; }},
      {"several workers", scheduler | threads | real_time, scheduler,
       [](Recipe& recipe) { recipe.make_scheduler = with_workers<3>; }},
      {"manual", scheduler | no_threads | real_time | manual_drive, scheduler,
       [](Recipe& recipe) {
         recipe.make_scheduler = [](const SortStrategy& order) {
           return std::make_unique<Scheduler>(manual, order);
         };
       }},
      {"simulated", scheduler | no_threads, scheduler,
       [](Recipe& recipe) {
         recipe.make_scheduler = [](const SortStrategy& order) {
           return std::make_unique<Scheduler>(simulated, order);
         };
       }},
      {"simulated with a seed", scheduler | no_threads, scheduler,
       [](Recipe& recipe) {
         recipe.make_scheduler = [](const SortStrategy& order) {
           return std::make_unique<Scheduler>(simulated, 7U, order);
         };
       }},
      {"SchedulerOptions", scheduler | threads | real_time, scheduler, name_and_set_up},
      {"objects() and this_call::scheduler", 0, 0, look_inside},
      {"nested", 0, threads, drive_inside_calls},
      {"comparing strategy", strategy | reorders, strategy,
       [](Recipe& recipe) { recipe.strategy = PriorityAndLIFO{}; }},
      {"EarliestDeadline", strategy | reorders | upsets_priority, strategy,
       [](Recipe& recipe) { recipe.strategy = EarliestDeadline{}; }},
      {"ranking strategy", strategy | reorders, strategy,
       [](Recipe& recipe) { recipe.strategy = stress::TakingTurns{}; }},
      {"FairShare", strategy | reorders, strategy, share_among_tags},
      {"set_strategy", reorders, 0, change_the_strategy},
      {"suspend and resume", 0, 0, suspend_midway},
      // A sender that waits for a suspended scheduler waits for ever, as documented.
      {"sending while suspended", holds_up, blocks_sender, send_while_suspended},
      {"trace", 0, 0, record_a_trace},
      {"scheduler drains", stops_scheduler, stops_scheduler, stop_the_scheduler<Shutdown::drain>},
      {"scheduler finishes", stops_scheduler, stops_scheduler,
       stop_the_scheduler<Shutdown::finish>},
      {"scheduler cancels", stops_scheduler, stops_scheduler, stop_the_scheduler<Shutdown::cancel>},
  };
}

}  // namespace crossing
