// Decides what becomes of each job's message, and tells the user. It belongs to the Dispatcher.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "activo/mq/detail/client/core.hpp"
#include "activo/mq/detail/processor/job.hpp"
#include "activo/mq/detail/processor/report.hpp"
#include "activo/mq/processor_options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Settler {
 public:
  Settler(const std::string& queue, const ProcessorOptions& options,
          const SchedulerView& clock) noexcept
      : queue_(queue), options_(options), clock_(clock) {}

  // Whether the job's work has failed through no fault of its message: it was refused, or it ran
  // out of time or was dropped before it started, or a shutdown has ended it.
  static bool was_refused(const Job& job) {
    const std::exception_ptr error = job.run.error();
    if (!error || is_error<Stopped>(error)) return error != nullptr;
    const bool is_cancelled = is_error<Cancelled>(error);
    if (!job.run.has_started()) return job.run.is_timed_out();
    const HandedOn* const work = job.run.handed_on();
    if (!work) return false;
    if (work->has_started()) return is_cancelled && work->is_shut_down();
    return is_error<QueueFull>(error) ||
           (work->has_calls() && (is_cancelled || is_error<Timeout>(error)));
  }

  // Decides the job's verdict, which is how its message will be settled. The job's work has ended.
  // If it was refused, `refused_for` is how long the message should stay away.
  void judge(Job& job, bool is_paused, std::optional<Millis> refused_for) const {
    job.is_judged = true;
    const std::exception_ptr error = job.run.error();
    // A user may pause the processor and then shut down the scheduler that does the work. A handler
    // that had only just begun then gets Stopped, which counts as cancelled too.
    const bool is_cancelled =
        error && (is_error<Cancelled>(error) || (is_paused && is_error<Stopped>(error)));
    if (error && !is_cancelled) report(error, &job);
    // Otherwise the message's destructor would call the store to abandon it, once for each job.
    if (job.is_over && !Access::is_empty(job.delivery)) job.held->settled = true;
    if (job.is_over || job.verdict) return;
    job.took = (job.ended && job.ended.ready() ? job.ended.get() : clock_.now()) - job.claimed;
    if (!job.run.is_timed_out() || !is_cancelled) job.error = error;
    if (Access::is_empty(job.delivery)) {
      job.is_over = true;  // The handler has taken the Delivery, to settle it later.
    } else if (job.held->settled.exchange(true)) {
      end_as_handler_did(job);
    } else if (is_cancelled && !job.run.is_timed_out() && (!job.run.has_started() || is_paused)) {
      job.verdict = Change{job.held->claim.lock, Action::release};
    } else if (refused_for) {
      const bool may_wait = !is_paused && job.held->receiver->store().as_managed_store();
      job.verdict =
          Change{job.held->claim.lock, Action::release, {}, may_wait ? *refused_for : Millis{0}};
    } else if (error || !options_.auto_complete || job.held->in_transaction) {
      // After complete_in, the abandon finds no lock if the transaction has committed.
      job.verdict = retry(job);
    } else {
      job.verdict = Change{job.held->claim.lock, Action::complete};
    }
  }

  void time_out(Job& job) const {
    job.error = std::make_exception_ptr(
        Timeout{"activo::mq::Processor: a handler has run past the handler_timeout"});
    job.run.cancel(HandlerRun::CancelReason::timeout);
    // If the work hangs, its lock will expire, and no other message is to blame for that.
    const HandedOn* const work = job.run.handed_on();
    if (!work || !work->has_calls() || work->has_started())
      job.held->receiver->single_out(job.held->claim.lock);
    report(job.error, &job);
  }

  // Gives the message back while its work still runs, because stop_for() waits no longer.
  void give_back(Job& job) const {
    if (job.is_judged || job.is_over || job.held->settled.exchange(true)) return;
    job.took = clock_.now() - job.claimed;
    job.verdict = job.run.is_timed_out()
                      ? Change{job.held->claim.lock, Action::abandon, error_text(job)}
                      : Change{job.held->claim.lock, Action::release};
  }

  // Acts on the store's answer to the job's verdict or renewal. The store was asked at `asked`.
  void record(Job& job, const Change& change, Clock::time_point asked,
              Clock::duration lock_duration) const {
    job.failures = change.error ? job.failures + 1 : 0;
    if (change.applied && !change.error) {
      job.renewed = asked;
      job.lock_duration = lock_duration;
      if (!job.verdict) return;
      if (change.action == Action::abandon && job.held->in_transaction && !job.error)
        report(job.error = std::make_exception_ptr(Error{not_committed}), &job);
      end(job, outcome_of(job, change.action));
    } else if (job.verdict && job.verdict->delay.count() > 0 && change.error &&
               is_error<Unsupported>(change.error)) {
      job.verdict->delay = {};  // The message's partition cannot defer it.
    } else if (!job.verdict && !job.needs_renewal()) {
      return;  // The handler has settled the message meanwhile.
    } else if (!change.error && job.held->in_transaction) {
      end(job, outcome_of_transaction(job));
    } else if (change.error && is_error<InOpenTransaction>(change.error)) {
      // Running work may still commit, however late. Once the work has ended, the processor waits
      // for the open transaction only until the lock runs out.
      if (job.verdict && clock_.now() >= job.lock_end()) end(job, Outcome::lock_lost);
    } else if (!change.error || is_error<QueueGone>(change.error) ||
               clock_.now() >= job.lock_end()) {
      lose(job);
    }
  }

  void lose(Job& job) const {
    job.run.cancel();
    if (!job.run.is_timed_out()) report(std::make_exception_ptr(LockLost{}), &job);
    end(job, Outcome::lock_lost);
  }

  void report(const std::exception_ptr& error, const Job* job = nullptr) const noexcept {
    const Store::Claim* const claim = job ? &job->held->claim : nullptr;
    try {
      options_.on_error ? options_.on_error(error) : print_failure(queue_, claim, error);
    } catch (...) {
      print_failure(queue_, claim, std::current_exception());
    }
  }

 private:
  using Outcome = Settlement::Outcome;

  static constexpr const char* not_committed =
      "activo::mq::Processor: the transaction of a complete_in was not committed";

  // The outcome for a message that complete_in was called for, and that has then been found gone.
  // If the lock has run out, another worker may have taken the message instead.
  Outcome outcome_of_transaction(const Job& job) const {
    return clock_.now() < job.lock_end() ? Outcome::completed : Outcome::lock_lost;
  }

  // What is stored as the message's last error.
  static std::string error_text(const Job& job) {
    std::string cause = job.held->in_transaction ? not_committed : "";
    if (job.error) with_text_of(job.error, [&](const char* text) { cause = shortened(text); });
    return cause;
  }

  Change retry(const Job& job) const {
    // The number keeps apart the messages that fail at one simulated time.
    const Clock::rep noise = clock_.now().time_since_epoch().count() + job.held->claim.lock.message;
    std::optional<Millis> delay =
        bounded(backoff(bounded(options_.retry_delay), job.held->claim.delivery_count, noise));
    std::string cause = error_text(job);
    try {
      if (job.error && options_.retry_policy)
        delay = options_.retry_policy(job.delivery, job.error);
    } catch (...) {
      report(std::current_exception(), &job);
    }
    if (delay) return {job.held->claim.lock, Action::abandon, std::move(cause), bounded(*delay)};
    Change letter{job.held->claim.lock, Action::dead_letter, reason_not_retried};
    letter.last_error = std::move(cause);
    return letter;
  }

  static Outcome outcome_of(const Job& job, Action action) {
    if (action == Action::complete) return Outcome::completed;
    if (action == Action::release) return Outcome::given_back;
    const Store::Claim& claim = job.held->claim;
    const bool was_last = claim.delivery_count - claim.excused >=
                          job.held->receiver->store().options().max_deliveries;
    return action == Action::dead_letter || was_last ? Outcome::dead_lettered : Outcome::abandoned;
  }

  void end_as_handler_did(Job& job) const {
    const Action action = job.held->last_applied;
    if (settles(action)) return end(job, outcome_of(job, action));
    end(job, job.held->in_transaction ? outcome_of_transaction(job) : Outcome::lock_lost);
  }

  void end(Job& job, Outcome outcome) const {
    if (!job.is_judged) job.took = clock_.now() - job.claimed;
    job.is_over = true;
    job.verdict.reset();
    if (!options_.on_settled) return;
    try {
      options_.on_settled({job.held->claim.message, outcome, job.error,
                           job.held->claim.delivery_count, std::chrono::round<Millis>(job.took)});
    } catch (...) {
      report(std::current_exception(), &job);
    }
  }

  const std::string& queue_;  // Its name.
  const ProcessorOptions& options_;
  const SchedulerView& clock_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
