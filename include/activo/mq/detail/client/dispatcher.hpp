// The active object that runs a Processor. Each step of its task settles the work that has ended
// and renews locks, in one transaction, and then claims messages for the free workers. Each handler
// runs as a call on an object of its own. The scheduler has one more worker than the handlers can
// fill, so the dispatcher can always run.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/controls.hpp"
#include "activo/mq/detail/client/neighbours.hpp"
#include "activo/mq/detail/client/scaler.hpp"
#include "activo/mq/detail/client/settler.hpp"
#include "activo/mq/detail/client/taken.hpp"
#include "activo/mq/detail/client/throttle.hpp"
#include "activo/scheduler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Dispatcher {
 public:
  Dispatcher(Scheduler* scheduler, std::shared_ptr<Receiver> receiver,
             std::shared_ptr<Controls> controls, ProcessorOptions options)
      : scheduler_(*scheduler),
        receiver_(std::move(receiver)),
        controls_(std::move(controls)),
        options_(std::move(options)),
        scaler_(controls_->concurrency, options_.max_concurrent_calls,
                bounded(options_.scale_down_after), Clock::now()) {}

  // Wakes the task, so that it takes its next step.
  void ring() const {
    if (alarm_) alarm_.cancel();
  }

  // Ends with the work of all the jobs that are here now.
  Future<void> all_work() const {
    std::vector<Future<Clock::time_point>> ends;
    for (const Job& job : jobs_) ends.push_back(job.run.end());
    return when_all(std::move(ends)).then([](const auto& /*times*/) {});
  }

  Step<void> step(StepContext& /*context*/) {
    controls_->note_own_thread();
    const Proxy<Dispatcher> self = this_call::self<Dispatcher>();
    if (!subscription_) subscription_.emplace(receiver_->store(), waker(self.weak()));
    woken_ = false;
    const bool stopping = controls_->stopping;  // Read first, so that the last step claims nothing.
    Clock::time_point next = never;
    try {
      next = (std::min)(next, watch(self));
      next = (std::min)(next, settle_and_renew());
      if (controls_->may_start()) {
        next = (std::min)(next, lone_job() ? run_alone(self) : claim(self));
      } else if (jobs_.empty() || has_given_back_) {
        receiver_->leave_sessions();
      }
      failed_steps_ = 0;
    } catch (...) {
      settler_.report(std::current_exception());
      next = (std::min)(next, retry_time(++failed_steps_));
    }
    next = (std::min)(next, tell_neighbours());
    const bool is_done = stopping && jobs_.empty();
    if (is_done || has_given_back_) controls_->stopped.set_value(!has_cancelled_);
    if (is_done) {
      subscription_.reset();
      neighbours_.report(false, false);
      return done();
    }
    scaler_.observe(busy(), Clock::now());
    controls_->concurrency = (std::min)(scaler_.limit(), throttle_.limit());
    next = (std::min)(next, scaler_.next_change(busy(), Clock::now()));
    alarm_ = self.call(with(Priority::highest, after(next - Clock::now())), [](Dispatcher&) {});
    return more_when(alarm_);
  }

 private:
  static constexpr Clock::duration longest_retry = std::chrono::seconds{2};
  // How long work that stop_for() has cancelled has to save its checkpoint and end.
  static constexpr Clock::duration grace = std::chrono::milliseconds{200};

  // The object that one handler runs on. It has no state.
  struct Slot {};

  // Returns the listener for the store's notifications. The listener runs on any thread, while the
  // subscription lives.
  std::function<void()> waker(WeakProxy<Dispatcher> self) {
    return [this, self = std::move(self)] {
      try {
        if (!woken_.exchange(true)) self.post(with(Priority::highest), &Dispatcher::ring);
      } catch (const std::bad_alloc&) {
        woken_ = false;
      }
    };
  }

  // Returns a function that wakes the task from any thread.
  static auto ringer(const Proxy<Dispatcher>& self) {
    return [self] { self.post(with(Priority::highest), &Dispatcher::ring); };
  }

  Clock::duration lock_duration() const { return receiver_->store().options().lock_duration; }

  Clock::time_point retry_time(int failures) const {
    return Clock::now() +
           std::min<Clock::duration>(
               {backoff(Millis{50}, failures), renewal_interval(lock_duration()), longest_retry});
  }

  // How many jobs count against the limit on concurrent calls. A job that cannot be settled does
  // not count, because its partition may be the only one that is down. At most max_concurrent_calls
  // jobs are left out in this way. Otherwise a store that can claim but not settle would have its
  // whole queue run twice.
  std::size_t busy() const {
    return jobs_.size() - (std::min)(unsettled_, options_.max_concurrent_calls);
  }

  // The job that must run alone, if there is one. Nothing is claimed meanwhile, so it is the last.
  // Work that hangs on after its message has gone is not waited for, here or below.
  Job* lone_job() {
    return !jobs_.empty() && jobs_.back().runs_alone && !jobs_.back().is_over ? &jobs_.back()
                                                                              : nullptr;
  }

  bool has_company() {
    return taken_.any(Clock::now()) || std::any_of(jobs_.begin(), jobs_.end(), [](const Job& job) {
             return !job.runs_alone && !job.is_over;
           });
  }

  Clock::time_point tell_neighbours() {
    const Clock::time_point now = Clock::now();
    const bool has_taken = taken_.any(now);
    neighbours_.report(has_company(), lone_job() || taken_.one_runs_alone(now));
    // Nothing tells the dispatcher when a delivery that was taken has been settled.
    if (!has_taken) return never;
    return now + (lone_job() ? Neighbours::poll_interval : Millis{1000});
  }

  void judge(Job& job, Clock::time_point now) {
    if (Access::is_empty(job.delivery)) taken_.add(job);
    std::optional<Millis> refused_for;
    if (Settler::was_refused(job) && !job.is_over) {
      refused_for = throttle_.note_refusal(job.held->claim.lock.message, job.claimed, busy(), now);
    } else if (job.started) {
      throttle_.note_start(job.held->claim.lock.message);
    }
    settler_.judge(job, !controls_->may_start(), refused_for);
  }

  // Decides what becomes of the messages whose work has ended, and cancels work that has run too
  // long. This function, settle_and_renew() and claim() each return the latest time at which they
  // must run again.
  Clock::time_point watch(const Proxy<Dispatcher>& self) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point cancel_at = controls_->cancel_at;
    const Millis limit = bounded(options_.handler_timeout);
    Clock::time_point next = never;
    const auto on_end = ringer(self);
    for (Job& job : jobs_) {
      if (job.is_judged) continue;
      job.run.watch(on_end);  // In case claim() has run out of memory before it could.
      if (job.turn && !controls_->may_start()) job.run.cancel();
      if (job.run.has_ended()) {
        judge(job, now);
        continue;
      }
      if (limit.count() > 0 && !job.run.is_cancelled() && !job.turn) {
        if (now >= job.claimed + limit) settler_.time_out(job);
        next = (std::min)(next, job.claimed + limit);
      }
      if (job.run.is_timed_out() && !job.is_over && !job.held->settled && now >= job.lock_end())
        settler_.lose(job);
      if (now < cancel_at) continue;
      has_cancelled_ = true;
      job.run.cancel();
      if (now >= cancel_at + grace) settler_.give_back(job);
    }
    if (now < cancel_at) return (std::min)(next, cancel_at);
    if (now < cancel_at + grace) return (std::min)(next, cancel_at + grace);
    has_given_back_ = true;
    return next;
  }

  Clock::time_point settle_and_renew() {
    const Clock::time_point now = Clock::now();
    std::vector<Change> changes;
    std::vector<Job*> changed;
    for (Job& job : jobs_) {
      // A lock is renewed early if half of its interval has passed, so that renewals share commits.
      const bool renews = job.needs_renewal() && now - job.renewed >= job.next_renewal() - now;
      if ((!job.verdict && !renews) || (job.failures > 0 && now < retry_at_)) continue;
      changes.push_back(job.verdict.value_or(Change{job.held->claim.lock, Action::renew}));
      changed.push_back(&job);
    }
    const Clock::duration before = lock_duration();
    receiver_->change(changes);
    std::exception_ptr error;
    int failures = 0;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      changed[i]->held->note_answer(changes[i]);
      settler_.record(*changed[i], changes[i], now, (std::min)(before, lock_duration()));
      if (changes[i].error && !is_error<InOpenTransaction>(changes[i].error))
        error = changes[i].error;
      failures = (std::max)(failures, changed[i]->failures);
    }
    if (failures > 0) {
      // A job's first failure must not postpone the retry of the jobs that are waiting already.
      if (now >= retry_at_) retry_at_ = retry_time(failures);
      if (has_given_back_) has_cancelled_ = true;
    }
    if (error) settler_.report(error);
    jobs_.remove_if([](const Job& job) { return job.is_judged && !job.verdict; });
    unsettled_ = 0;
    Clock::time_point next = never;
    for (const Job& job : jobs_) {
      if (job.verdict) ++unsettled_;
      next = (std::min)(next, next_look_at(job, now));
    }
    return next;
  }

  Clock::time_point next_look_at(const Job& job, Clock::time_point now) const {
    if (job.is_over) return never;
    if (job.verdict) return retry_at_;
    // The handler has begun to settle the message. If that fails, the lock must be renewed again.
    if (job.held->settled) return now + renewal_interval(job.lock_duration) / 2;
    if (job.run.is_timed_out()) return job.lock_end();
    return job.failures > 0 ? retry_at_ : job.next_renewal();
  }

  Clock::time_point claim(const Proxy<Dispatcher>& self) {
    const Clock::time_point now = Clock::now();
    const std::size_t reach = (std::min)(scaler_.reach(now), throttle_.limit());
    if (busy() >= reach) return never;
    if (now < throttle_.paused_until()) return throttle_.paused_until();
    if (taken_.one_runs_alone(now) || !neighbours_.may_claim(now))
      return now + Neighbours::poll_interval;
    const Clock::duration before = lock_duration();
    Store::Claims found = receiver_->claim_together(reach - busy());
    if (found.claims.empty()) return now + bounded(found.look_again);
    // The queue's lock duration may have changed during the claim, so the shorter one is assumed.
    const Clock::duration lock = (std::min)(before, lock_duration());
    for (Store::Claim& claim : found.claims) {
      std::list<Job> added;
      Job& job = added.emplace_back(std::make_shared<LockedMessage>(receiver_, std::move(claim)),
                                    now, lock);
      job.runs_alone = found.claims.size() == 1 && receiver_->is_suspect(job.held->claim);
      job.runs_alone ? void(job.run = HandlerRun{job.turn.emplace().future()}) : start(job);
      jobs_.splice(jobs_.end(), added);
      job.run.watch(ringer(self));
    }
    if (busy() < reach || lone_job()) return now;
    const Clock::duration limit = bounded(options_.handler_timeout);
    return now + (std::min)(renewal_interval(lock), limit.count() > 0 ? limit : lock);
  }

  // Starts the lone job once all other work has ended. Either may be waiting for a later message of
  // the queue, so neither is waited for without limit.
  Clock::time_point run_alone(const Proxy<Dispatcher>& self) {
    Job& job = *lone_job();
    const Clock::time_point limit =
        job.claimed + 10 * std::min<Clock::duration>(job.lock_duration, century / 10);
    if (Clock::now() < limit && (!job.turn || has_company())) return limit;
    if (!job.turn) {
      job.runs_alone = false;
      return limit;
    }
    if (job.run.is_cancelled()) return never;
    if (!neighbours_.may_run_alone(Clock::now(), job.lock_duration))
      return Clock::now() + Neighbours::poll_interval;
    receiver_->single_out(job.held->claim.lock);
    start(job);
    job.claimed = Clock::now();
    std::exchange(job.turn, std::nullopt)->future().cancel();
    job.run.watch(ringer(self));
    return job.claimed;
  }

  void start(Job& job) {
    const auto slot = make_active<Slot>(scheduler_, ObjectOptions{}.name(controls_->name));
    job.run = HandlerRun{slot.call([controls = controls_, &job](Slot&) {
      if (!controls->may_start()) throw Cancelled{};
      controls->note_own_thread();
      job.started = true;
      return controls->handler(job.delivery);
    })};
  }

  Scheduler& scheduler_;
  const std::shared_ptr<Receiver> receiver_;
  const std::shared_ptr<Controls> controls_;
  const ProcessorOptions options_;
  const Settler settler_{receiver_->name(), options_};
  Scaler scaler_;
  Throttle throttle_{options_.max_concurrent_calls};
  Neighbours neighbours_;
  TakenDeliveries taken_;
  std::list<Job> jobs_;
  Future<void> alarm_;            // What the task waits for. Cancelling it wakes the task.
  std::size_t unsettled_ = 0;     // Jobs whose verdict the store has not taken.
  Clock::time_point retry_at_{};  // When the changes that the store has failed are tried again.
  int failed_steps_ = 0;
  bool has_cancelled_ = false;      // Some work had not finished in the time that stop_for() gave.
  bool has_given_back_ = false;     // That time and `grace` have both passed.
  std::atomic<bool> woken_{false};  // A call of ring() has been posted.
  std::optional<Store::Subscription> subscription_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
