// Compares what has happened in a play with what the documentation allows.
#include <cstdint>
#include <cstdio>

#include "stress/crossing/play.hpp"

namespace crossing {
namespace {

void expect_among(Outcomes got, Outcomes allowed, const Job& job, const char* what) {
  if ((got & allowed) != 0) return;
  std::fprintf(stderr, "Job %ld: the outcome is %#x, and %#x is allowed (see outcome.hpp)\n",
               job.number, got, allowed);
  expect(false, what);
}

void audit(const Job& job) {
  const Outcomes got = outcome_of(job.future);
  Outcomes losses = job.may | job.may_be_turned_away;
  if (losses != 0) losses |= outcome::never_ran;
  expect_among(got, losses | (job.throws ? outcome::planned : outcome::succeeded), job,
               "a job ends in a documented way");
  if (got == outcome::succeeded) {
    expect(job.runs.get() == job.turns, "a job that succeeds has run");
    expect(job.future.get() == job.number, "a future has its job's result");
  }
  const bool was_refused = got == outcome::full;
  expect(job.runs.get() == 0 || !(job.must_not_run || was_refused),
         "a call that was refused or withdrawn does not run");
}

void audit(const Link& link) {
  using Runs = Link::Runs;
  const Outcomes source = outcome_of(link.source);
  const Outcomes got = outcome_of(link.result);
  const bool has_failed = source != outcome::succeeded && source != outcome::cancelled;
  const bool is_due = link.when == Runs::always ||
                      (link.when == Runs::on_success && source == outcome::succeeded) ||
                      (link.when == Runs::on_failure && has_failed);
  const Outcomes usual = is_due && link.when != Runs::always ? outcome::succeeded : source;
  const Outcomes losses = link.may | link.job->links_may;
  expect_among(got, usual | losses, *link.job, "an outcome passes down a chain");
  expect(is_due || link.runs.get() == 0, "a continuation runs only on its own kind of outcome");
  // A `finally` that could not reach its object leaves a failure as it is.
  const bool may_miss = (got & losses) != 0 || (link.may != 0 && got != outcome::succeeded);
  expect(!is_due || link.runs.get() == 1 || may_miss, "a continuation is not lost");
  expect(got != outcome::succeeded || link.result.get() == link.job->number,
         "a value passes down a chain");
}

}  // namespace

void Play::audit_work() const {
  // Only a cancel may stop a call half-way. A task's step is over before its wait begins.
  const bool may_tear = is_cancelling || has(trait::cancels | trait::task);
  for (const Job& job : jobs) {
    expect(may_tear || job.halves.get() % 2 == 0, "no drain cuts short a call that could end");
    expect(is_cancelling || has(trait::task) || job.clean_ups.get() == 0,
           "a shielded clean-up runs to its end");
    if (!job.is_unread) audit(job);
  }
  for (const Link& link : links_) {
    if (!link.job->is_unread) audit(link);
  }
}

void Play::audit_stats() const {
  std::uint64_t runs = 0;
  std::uint64_t surely_turned_away = 0;
  std::uint64_t perhaps_turned_away =
      has(trait::capacity) ? static_cast<std::uint64_t>(inner_calls.get()) : 0;
  for (const Job& job : jobs) {
    runs += static_cast<std::uint64_t>(job.runs.get());
    if (job.runs.get() > 0 || job.may_be_turned_away == 0) continue;
    ++perhaps_turned_away;
    if (job.may == 0) ++surely_turned_away;
  }
  const SchedulerStats stats = scheduler->stats();
  expect(runs <= stats.ran && stats.ran <= stats.accepted, "stats count each message that ran");
  const std::uint64_t turned_away = stats.refused + stats.dropped;
  expect(surely_turned_away <= turned_away && turned_away <= perhaps_turned_away,
         "stats count each call that was refused or dropped, once");
}

}  // namespace crossing
