// The active object that runs a Processor. Each step starts new jobs, settles the work that has
// ended and renews locks, and then claims messages for the free places. It blocks on the store, so
// it never runs on a user's scheduler, except in a simulation. Each handler runs as a call on an
// object of its own.
#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "activo/mq/detail/processor/agenda.hpp"
#include "activo/mq/detail/processor/controls.hpp"
#include "activo/mq/detail/processor/running_alone.hpp"
#include "activo/mq/detail/processor/scaler.hpp"
#include "activo/mq/detail/processor/settler.hpp"
#include "activo/mq/detail/processor/throttle.hpp"
#include "activo/scheduler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Dispatcher {
 public:
  // Has the dispatcher take a step. Returns false once it has ended.
  template <class AnyProxy>
  static bool wake(const AnyProxy& dispatcher) {
    return dispatcher.post(with(replace("now")), &Dispatcher::step);
  }

  Dispatcher(Scheduler* handlers, std::shared_ptr<Receiver> receiver,
             std::shared_ptr<Controls> controls, ProcessorOptions options)
      : handlers_(*handlers),
        receiver_(std::move(receiver)),
        controls_(std::move(controls)),
        options_(std::move(options)),
        scaler_(controls_->concurrency, options_.max_concurrent_calls,
                bounded(options_.scale_down_after), now()) {}

  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  // Jobs are left only if a simulation has been shut down, which is no fault of theirs.
  ~Dispatcher() {
    try {
      for (const Job* job : jobs_.due(never)) {
        const bool has_succeeded = job->run.has_ended() && !job->run.error();
        if (job->held->settled || Access::is_empty(job->delivery)) continue;
        job->held->apply(has_succeeded && options_.auto_complete ? Action::complete
                                                                 : Action::release);
      }
    } catch (...) {  // The rest are abandoned.
    }
  }

  // Ends with the work of all the jobs that are here now.
  Future<void> all_work() {
    std::vector<Future<Clock::time_point>> ends;
    for (const Job* job : jobs_.due(never)) {
      if (job->ended) ends.push_back(job->ended);
    }
    return when_all(std::move(ends)).then([](const auto& /*times*/) {});
  }

 private:
  using Entry = Agenda::Entry;

  // What becomes of the jobs, as the Controls have it. Each goes further than the one before.
  enum class Course { run, start_none, cancel, give_back };

  static constexpr Clock::duration longest_retry = std::chrono::seconds{2};
  // How long work that stop_for() has cancelled has to save its checkpoint and end.
  static constexpr Clock::duration grace = std::chrono::milliseconds{200};
  static constexpr std::size_t most_changes = 2000;  // In one transaction.

  static Proxy<Dispatcher> self() { return this_call::self<Dispatcher>(); }
  Clock::time_point now() const noexcept { return controls_->clock.now(); }
  Clock::duration lock_duration() const { return receiver_->store().options().lock_duration; }

  // The functions that a step calls each return the latest time for the next step.
  Future<void> step() {
    if (alarm_) alarm_.cancel();
    const bool must_stop = controls_->must_stop();  // Read first, so the last step claims nothing.
    Clock::time_point next = never;
    try {
      subscribe();
      next = tend_jobs();
      if (controls_->may_start()) {
        next = (std::min)(next, alone_.lone ? alone_.advance(controls_->clock) : claim());
      } else if (jobs_.size() == 0 || course_ == Course::give_back) {
        receiver_->leave_sessions();
      }
      failed_steps_ = 0;
    } catch (...) {
      settler_.report(std::current_exception());
      next = (std::min)(next, retry_time(++failed_steps_));
    }
    next = (std::min)(next, alone_.report(now()));
    const bool is_done = must_stop && jobs_.size() == 0;
    if (is_done || course_ == Course::give_back)
      controls_->given_back.set_value(!has_cancelled_ && jobs_.unsettled() == 0);
    if (is_done) return end(), ready_future();
    scaler_.observe(busy(), now());
    controls_->concurrency = (std::min)(scaler_.limit(), throttle_.limit());
    return step_at((std::min)(next, scaler_.next_change(busy(), now())));
  }

  // Without its next step, the processor would stand still, so this waits for memory if it must.
  // While there are jobs, a step stays in flight for its alarm, so that their locks are still
  // renewed under Shutdown::finish.
  Future<void> step_at(Clock::time_point time) {
    for (;; std::this_thread::yield()) {
      try {
        if (time == never) return ready_future();
        if (time <= now()) return wake(self()), ready_future();
        const Future<void> timer = this_call::scheduler().timer(time - now());
        if (timer.error()) return ready_future();  // A simulation has been shut down in this step.
        alarm_ = timer.then([weak = self().weak()] { wake(weak); });
        return jobs_.size() > 0 ? alarm_ : ready_future();
      } catch (const std::bad_alloc&) {
      }
    }
  }

  void subscribe() {
    if (subscription_) return;
    subscription_.emplace(receiver_->store(), [weak = self().weak()] {
      try {
        wake(weak);
      } catch (const std::bad_alloc&) {  // The message waits for the next step.
      }
    });
  }

  void end() {
    subscription_.reset();
    alone_.leave();
    controls_->stopped.set_value();
    self().shutdown(Shutdown::cancel);
  }

  Clock::time_point retry_time(int failures) const {
    const Clock::time_point time = now();
    return time + (std::min)({backoff(Millis{50}, failures, time.time_since_epoch().count()),
                              renewal_interval(lock_duration()), longest_retry});
  }

  // How many jobs count against the limit on concurrent calls. A job that cannot be settled does
  // not count, because its partition may be the only one that is down. At most max_concurrent_calls
  // jobs are left out in this way. Otherwise a store that can claim but not settle would have its
  // whole queue run twice.
  std::size_t busy() const {
    return jobs_.size() - (std::min)(jobs_.unsettled(), options_.max_concurrent_calls);
  }

  Clock::time_point tend_jobs() {
    const Clock::time_point time = now();
    const Clock::time_point cancel_at = controls_->cancel_at;
    const Course course = time < cancel_at
                              ? (controls_->may_start() ? Course::run : Course::start_none)
                          : time < cancel_at + grace ? Course::cancel
                                                     : Course::give_back;
    const std::vector<Entry*> due = jobs_.due(course == course_ ? time : never);
    const bool may_retry = time >= retry_at_;
    std::vector<Job*> changed;
    for (Entry* job : due) {
      if (!job->is_judged) watch(*job, course, time);
      const bool renews = job->needs_renewal() && time >= job->next_renewal();
      if ((job->verdict || renews) && (job->failures == 0 || may_retry)) changed.push_back(job);
      if (changed.size() == most_changes) tell_store(std::exchange(changed, {}));
    }
    tell_store(changed);
    for (Entry* job : due) {
      const bool is_finished = job->is_judged && !job->verdict && !job->awaits_news;
      if (job == alone_.lone && (job->is_over || is_finished)) alone_.lone = nullptr;
      is_finished ? jobs_.erase(*job) : jobs_.move(*job, next_look_at(*job));
    }
    course_ = course;
    if (course == Course::give_back) return jobs_.next();
    return (std::min)(jobs_.next(), course == Course::cancel ? cancel_at + grace : cancel_at);
  }

  // Starts the job, or cancels work that has run too long, or decides what becomes of its message.
  void watch(Entry& job, Course course, Clock::time_point time) {
    if (course != Course::run) job.run.withdraw();
    if (!job.run.has_ended() && !job.waits_to_run_alone && !job.ended) start(job);
    if (job.run.has_ended()) return judge(job, time);
    if (time >= time_limit_of(job)) settler_.time_out(job);
    if (job.run.is_timed_out() && !job.is_over && !job.held->settled && time >= job.lock_end())
      settler_.lose(job);
    if (course < Course::cancel) return;
    has_cancelled_ = true;
    job.run.cancel();
    if (course == Course::give_back) settler_.give_back(job);
  }

  Clock::time_point time_limit_of(const Job& job) const {
    const bool has_none = options_.handler_timeout.count() == 0 || job.run.is_cancelled() ||
                          job.waits_to_run_alone || job.is_judged;
    return has_none ? never : job.claimed + bounded(options_.handler_timeout);
  }

  // If memory runs out half-way, this is called again.
  void start(Entry& job) {
    if (!job.run.is_sent()) {
      job.run.send(make_active<Slot>(handlers_, ObjectOptions{}.name(controls_->name)),
                   [&controls = *controls_, &job](HandlerRun& run) {
                     if (!controls.may_start() || !run.begin()) throw Cancelled{};
                     return controls.handler(job.delivery, run);
                   });
    }
    const Future<Clock::time_point> ended =
        job.run.end().then([clock = controls_->clock](std::size_t) { return clock.now(); });
    // `alive` keeps the job while the work goes on. With a weak proxy as the target, the end of a
    // simulation is no failure. In a plugin, self() is sure to work only in a call that returns a
    // future.
    ended.then(self().weak(), [&job, alive = self()](Dispatcher& own, Clock::time_point time) {
      job.awaits_news = false;
      own.jobs_.move(job, time);
      return own.step_at(time);
    });
    job.ended = ended;
    job.awaits_news = true;
  }

  void judge(Job& job, Clock::time_point time) {
    if (Access::is_empty(job.delivery)) alone_.note_taken(job);
    std::optional<Millis> refused_for;
    if (Settler::was_refused(job) && !job.is_over) {
      refused_for = throttle_.note_refusal(job.held->claim.lock.message, job.claimed, busy(), time);
    } else if (job.run.has_started()) {
      throttle_.note_start(job.held->claim.lock.message);
    }
    settler_.judge(job, !controls_->may_start(), refused_for);
  }

  // Gives the store each job's verdict, or else renews its lock.
  void tell_store(const std::vector<Job*>& jobs) {
    std::vector<Change> changes;
    changes.reserve(jobs.size());
    for (const Job* job : jobs)
      changes.push_back(job->verdict.value_or(Change{job->held->claim.lock, Action::renew}));
    const Clock::time_point asked = now();
    const Clock::duration before = lock_duration();
    receiver_->change(changes);
    std::exception_ptr error;
    int failures = 0;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      jobs[i]->held->note_answer(changes[i]);
      settler_.record(*jobs[i], changes[i], asked, (std::min)(before, lock_duration()));
      if (changes[i].error && !is_error<InOpenTransaction>(changes[i].error))
        error = changes[i].error;
      failures = (std::max)(failures, jobs[i]->failures);
    }
    // A job's first failure must not postpone the retry of the jobs that are waiting already.
    if (failures > 0 && asked >= retry_at_) retry_at_ = retry_time(failures);
    if (error) settler_.report(error);
  }

  Clock::time_point next_look_at(const Job& job) const {
    if (!job.is_judged && job.run.has_ended()) return now();
    const Clock::time_point limit = time_limit_of(job);
    if (job.is_over) return limit;
    if (job.verdict) return retry_at_;
    // The handler has begun to settle the message. If that fails, the lock must be renewed again.
    if (job.held->settled)
      return (std::min)(limit, now() + renewal_interval(job.lock_duration) / 2);
    if (job.run.is_timed_out()) return job.lock_end();
    return (std::min)(limit, job.failures > 0 ? retry_at_ : job.next_renewal());
  }

  Clock::time_point claim() {
    const Clock::time_point asked = now();
    const std::size_t reach = (std::min)(scaler_.reach(asked), throttle_.limit());
    if (busy() >= reach) return never;
    if (asked < throttle_.paused_until()) return throttle_.paused_until();
    if (!alone_.may_claim(asked)) return asked + Neighbours::poll_interval;
    const Clock::duration before = lock_duration();
    Store::Claims found = receiver_->claim_together(reach - busy());
    if (found.claims.empty()) {
      const Millis wait = controls_->clock.is_simulated()
                              ? bounded(found.look_again)
                              : receiver_->in_real_time(found.look_again);
      return wait == century ? never : asked + wait;
    }
    // The queue's lock duration may have changed during the claim, so the shorter one is assumed.
    const Clock::duration lock = (std::min)(before, lock_duration());
    const Clock::time_point time = now();
    for (Store::Claim& claim : found.claims) {
      Entry& job = jobs_.add(std::make_shared<LockedMessage>(receiver_, std::move(claim)), asked,
                             time, lock);
      job.runs_alone = job.waits_to_run_alone =
          found.claims.size() == 1 && receiver_->is_suspect(job.held->claim);
      if (job.runs_alone) alone_.lone = &job;
      jobs_.move(job, time);
    }
    return time;
  }

  Scheduler& handlers_;
  const std::shared_ptr<Receiver> receiver_;
  const std::shared_ptr<Controls> controls_;
  const ProcessorOptions options_;
  const Settler settler_{receiver_->name(), options_, controls_->clock};
  Scaler scaler_;
  Throttle throttle_{options_.max_concurrent_calls};
  Agenda jobs_;
  RunningAlone alone_{jobs_, controls_->clock.is_simulated()};
  Future<void> alarm_;
  Course course_ = Course::run;   // As all jobs have been told.
  Clock::time_point retry_at_{};  // When the changes that the store has failed are tried again.
  int failed_steps_ = 0;
  bool has_cancelled_ = false;  // Some work had not finished in the time that stop_for() gave.
  std::optional<Store::Subscription> subscription_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
