// Jobs that are tasks. Two of these features make one task that has both.
#include <memory>
#include <utility>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

void as_tasks(Recipe& recipe) {
  if (std::exchange(recipe.way, send_task)) return;
  // cancel() drops any wait, so a task that is then resumed does not wait for its `after`.
  recipe.prepare.add([](Play& play, Job& job) { job.may_start_early = play.has(trait::cancels); });
  recipe.after_sending.add([](Play&, Job& job) {
    job.may_be_turned_away = 0;  // Steps do not count towards a capacity.
    job.lose_in_drain();
  });
  recipe.checks.add([](Play& play) {
    for (const Job& job : play.jobs) {
      expect(job.partials.get() == job.runs.get(), "each partial arrives once");
    }
  });
}

// A task that was cancelled or has failed meanwhile goes on under another future.
void resume_all(Play& play) {
  for (Job& job : play.jobs) {
    play.also_awaited.push_back(std::exchange(job.future, job.task.resume()));
  }
}

void start_suspended(Recipe& recipe) {
  as_tasks(recipe);
  recipe.prepare.add([](Play&, Job& job) { job.starts_suspended = true; });
  recipe.midway.add(resume_all);
}

void handle_partials(Recipe& recipe) {
  as_tasks(recipe);
  recipe.after_sending.add([](Play&, Job& job) {
    job.task.on_partial([&job, held = Counted{}](long partial) {
      expect(partial == job.runs.get(), "a handler gets a partial on its task's turn");
      job.partials.add();
    });
    job.task.on_progress([&job](Progress progress) {
      expect(static_cast<long>(progress.done) == job.runs.get(), "a handler gets each report");
    });
  });
}

void retry_steps(Recipe& recipe) {
  as_tasks(recipe);
  recipe.prepare.add([](Play&, Job& job) { job.attempts = 2; });
  recipe.between_steps.emplace_back([](Play&) -> Step<long, long> { throw Planned{}; });
}

void wait_for_the_signal(Recipe& recipe) {
  as_tasks(recipe);
  recipe.between_steps.emplace_back([](Play& play) { return more_when(play.signal); });
}

void sleep_between_steps(Recipe& recipe) {
  as_tasks(recipe);
  recipe.between_steps.emplace_back([](Play&) { return more_after(moment); });
}

void suspend_and_resume(Recipe& recipe) {
  as_tasks(recipe);
  recipe.steer.add([](Play&, const End& end) { end.job->task.suspend(); });
  recipe.midway.add(resume_all);
}

void cancel_and_resume(Recipe& recipe) {
  as_tasks(recipe);
  recipe.after_sending.add([](Play& play, Job& job) {
    if (job.roll(2) == 0) return;
    job.task.cancel();
    play.also_awaited.push_back(std::exchange(job.future, job.task.resume()));
  });
}

}  // namespace

Features task_features() {
  using namespace trait;
  return {
      {"task", task, pool, as_tasks},
      {"task that starts suspended", task | reorders | upsets_priority, pool, start_suspended},
      {"on_partial", task, pool, handle_partials},
      {"retry", task, pool, retry_steps},
      {"more_when", task | holds_up, pool, wait_for_the_signal},
      {"more_after", task | holds_up, pool, sleep_between_steps},
      {"task suspended and resumed", task | holds_up | reorders | upsets_priority, pool,
       suspend_and_resume},
      {"task cancelled and resumed", task | reorders | upsets_priority | cancels, pool,
       cancel_and_resume},
  };
}

}  // namespace crossing
