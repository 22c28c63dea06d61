// The heart of a processor: an active object with a task whose every step settles what has ended,
// renews locks and claims for the free workers, each in one transaction. Handlers are calls on
// objects of their own, and the scheduler has one more worker than they can fill.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "activo/combinators.hpp"
#include "activo/mq/detail/scaler.hpp"
#include "activo/mq/processor_options.hpp"
#include "activo/mq/queue.hpp"
#include "activo/task.hpp"

namespace activo::mq::detail {

using activo::detail::Access;
using activo::detail::never;

using Handler = std::function<Future<void>(Delivery&)>;

// What the Processor, the pump and the handlers share.
struct Controls {
  bool may_start() const noexcept { return !paused && !stopping; }

  Handler handler;
  std::atomic<bool> paused{false};
  std::atomic<bool> stopping{false};
  std::atomic<std::size_t> concurrency{0};
};

class Pump {
 public:
  Pump(std::shared_ptr<Receiver> receiver, std::shared_ptr<Controls> controls,
       ProcessorOptions options)
      : receiver_(std::move(receiver)),
        controls_(std::move(controls)),
        options_(std::move(options)),
        scaler_(controls_->concurrency, options_.max_concurrent_calls,
                bounded(options_.scale_down_after), Clock::now()) {}

  // Any thread, while the pump lives.
  void wake() noexcept {
    try {
      const auto self = self_.lock();
      if (self && !woken_.exchange(true)) self->post(with(Priority::highest), &Pump::ring);
    } catch (const std::bad_alloc&) {
      woken_ = false;
    }
  }

  Step<void> step(const WeakProxy<Pump>& weak, activo::detail::ObjectHost& host) {
    const std::optional<Proxy<Pump>> self = weak.lock();
    if (!self) return finish();
    if (!subscription_) {
      self_ = weak;
      host_ = &host;
      subscription_.emplace(receiver_->store(), [this] { wake(); });
    }
    woken_ = false;
    const bool stopping = controls_->stopping;  // Read first, so that the last step claims nothing.
    Clock::time_point next = never;
    try {
      next = (std::min)(next, settle_and_renew());
      if (controls_->may_start()) {
        next = (std::min)(next, claim());
      } else if (jobs_.empty()) {
        receiver_->leave_sessions();
      }
      failed_steps_ = 0;
    } catch (...) {
      report(std::current_exception());
      next = (std::min)(next, retry_time(++failed_steps_));
    }
    if (stopping && jobs_.empty()) return finish();
    scaler_.observe(busy(), Clock::now());
    controls_->concurrency = scaler_.limit();
    next = (std::min)(next, scaler_.next_change(busy(), Clock::now()));
    alarm_ = self->call(with(Priority::highest, after(next - Clock::now())), [](Pump&) {});
    return more_when(*alarm_);
  }

 private:
  static constexpr Clock::duration longest_retry = std::chrono::seconds{2};

  struct Job {
    explicit Job(const std::shared_ptr<Held>& claimed)
        : held(claimed), delivery(Access::wrap<Delivery>(claimed)) {}

    std::shared_ptr<Held> held;
    Delivery delivery;  // The handler's, until its outcome has ended.
    Future<void> outcome;
    Clock::time_point renewed;  // Just before the store was asked, so the lock lasts longer.
    std::optional<Change> verdict;
    int failures = 0;      // Of the store, in a row.
    bool started = false;  // Also the handler's, until then.
    bool ended = false;
    bool lost = false;
  };

  struct Slot {};

  Clock::duration lock_duration() const { return receiver_->store().options().lock_duration; }
  Clock::duration renewal_interval() const { return lock_duration() / 3; }

  Step<void> finish() {
    subscription_.reset();
    return done();
  }

  void ring() const {
    if (alarm_) alarm_->cancel();
  }

  Clock::time_point retry_time(int failures) const {
    const auto delay = activo::detail::backoff(Millis{50}, failures);
    return Clock::now() + (std::min)({delay, renewal_interval(), longest_retry});
  }

  // A job that cannot be settled frees its worker, as its partition may be the only one down. Only
  // so many do, or a store that claims but never settles would have its whole queue run twice.
  std::size_t busy() const {
    return jobs_.size() - (std::min)(unsettled_, options_.max_concurrent_calls);
  }

  // This and claim() return when they must run again at the latest.
  Clock::time_point settle_and_renew() {
    const Clock::time_point now = Clock::now();
    std::vector<Change> changes;
    std::vector<Job*> changed;
    for (Job& job : jobs_) {
      if (!job.ended && job.outcome.ready()) judge(job);
      // Those that are half due go along, so that renewals share commits.
      const bool renews = needs_lock(job) && now - job.renewed >= renewal_interval() / 2;
      if ((!job.verdict && !renews) || (job.failures > 0 && now < retry_at_)) continue;
      changes.push_back(job.verdict.value_or(Change{job.held->claim.lock, Action::renew}));
      changed.push_back(&job);
    }
    receiver_->change(changes);
    std::exception_ptr error;
    int failures = 0;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      record(*changed[i], changes[i], now);
      if (changes[i].error) error = changes[i].error;
      failures = (std::max)(failures, changed[i]->failures);
    }
    if (error) {
      // A newcomer does not put off those who wait already.
      if (now >= retry_at_) retry_at_ = retry_time(failures);
      report(error);
    }
    jobs_.remove_if([](const Job& job) { return job.ended && !job.verdict; });
    unsettled_ = 0;
    Clock::time_point next = never;
    for (const Job& job : jobs_) {
      if (job.verdict) ++unsettled_;
      next = (std::min)(next, next_look_at(job, now));
    }
    return next;
  }

  void record(Job& job, const Change& change, Clock::time_point asked) {
    // After a failure, another worker may have it as soon as its time is up.
    const bool lost =
        change.error ? Clock::now() - job.renewed >= lock_duration() : !change.applied;
    if (lost && (job.verdict || needs_lock(job))) lose(job);
    job.failures = change.error ? job.failures + 1 : 0;
    if (change.error) return;
    job.verdict.reset();
    job.renewed = asked;
  }

  Clock::time_point next_look_at(const Job& job, Clock::time_point now) const {
    if (job.lost) return never;
    // Its handler is settling it, which may yet fail.
    if (!job.verdict && job.held->settled) return now + renewal_interval() / 2;
    return job.failures > 0 ? retry_at_ : job.renewed + renewal_interval();
  }

  static bool needs_lock(const Job& job) { return !job.ended && !job.lost && !job.held->settled; }

  void judge(Job& job) {
    job.ended = true;
    FutureState state = job.outcome.state();
    const std::exception_ptr error = job.outcome.error();
    // A shutdown that cancels the others' work refuses that of a handler which had only just begun.
    if (error && !controls_->may_start() && activo::detail::is_error<Stopped>(error)) {
      state = FutureState::cancelled;
    }
    if (state == FutureState::failed) report(error);
    const bool moved_away = Access::is_empty(job.delivery);
    if (moved_away || job.held->settled.exchange(true) || job.lost) return;
    Change& verdict = job.verdict.emplace(Change{job.held->claim.lock, Action::complete});
    if (state == FutureState::cancelled && (!job.started || !controls_->may_start())) {
      verdict.action = Action::release;
    } else if (error || !options_.auto_complete) {
      verdict.action = Action::abandon;
      const auto keep = [&](const char* text) { verdict.text = shortened(text); };
      if (error) activo::detail::with_text_of(error, keep);
      verdict.delay = bounded(
          activo::detail::backoff(bounded(options_.retry_delay), job.held->claim.delivery_count));
    }
  }

  void lose(Job& job) {
    job.lost = true;
    job.verdict.reset();
    job.outcome.cancel();
    report(std::make_exception_ptr(LockLost{}));
  }

  Clock::time_point claim() {
    const Clock::time_point now = Clock::now();
    const std::size_t reach = scaler_.reach(now);
    if (busy() >= reach) return never;
    Store::Claims found = receiver_->claim(reach - busy());
    if (found.claims.empty()) return now + bounded(found.look_again);
    for (Store::Claim& claim : found.claims) {
      start(std::make_shared<Held>(receiver_, std::move(claim)), now);
    }
    return busy() < reach ? now : now + renewal_interval();
  }

  void start(const std::shared_ptr<Held>& held, Clock::time_point claimed) {
    std::list<Job> added;
    Job& job = added.emplace_back(held);
    job.renewed = claimed;
    const auto slot = Access::wrap<Proxy<Slot>>(activo::detail::make_object<Slot>(*host_));
    job.outcome = slot.call([controls = controls_, &job](Slot&) {
      if (!controls->may_start()) throw Cancelled{};
      job.started = true;
      return controls->handler(job.delivery);
    });
    jobs_.splice(jobs_.end(), added);
    when_any(job.outcome).then([self = *self_.lock()](std::size_t) {
      self.post(with(Priority::highest), &Pump::ring);
    });
  }

  void report(const std::exception_ptr& error) const noexcept {
    try {
      if (options_.on_error) return options_.on_error(error);
      activo::detail::print_failure(error);
    } catch (...) {
      activo::detail::print_failure(std::current_exception());
    }
  }

  const std::shared_ptr<Receiver> receiver_;
  const std::shared_ptr<Controls> controls_;
  const ProcessorOptions options_;
  WeakProxy<Pump> self_;
  activo::detail::ObjectHost* host_ = nullptr;
  Scaler scaler_;
  std::list<Job> jobs_;
  std::optional<Future<void>> alarm_;  // What the task waits for. Cancelling it wakes the task.
  std::size_t unsettled_ = 0;          // Jobs whose verdict the store has not taken.
  Clock::time_point retry_at_{};       // Of the jobs with failures.
  int failed_steps_ = 0;
  std::atomic<bool> woken_{false};  // A ring() is on its way.
  std::optional<Store::Subscription> subscription_;
};

}  // namespace activo::mq::detail
