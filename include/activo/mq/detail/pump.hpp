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

  void attach(WeakProxy<Pump> self, activo::detail::Host& host) {
    self_ = std::move(self);
    host_ = &host;
    subscription_.emplace(receiver_->store(), [this] { wake(); });
  }

  // Any thread, while the pump lives.
  void wake() noexcept {
    try {
      const auto self = self_.lock();
      if (self && !woken_.exchange(true)) self->post(with(Priority::highest), &Pump::ring);
    } catch (const std::bad_alloc&) {
      woken_ = false;
    }
  }

  Step<void> step() {
    const std::optional<Proxy<Pump>> self = self_.lock();
    if (!self) return finish();
    woken_ = false;
    Clock::time_point next = never;
    try {
      next = work();
      failures_ = 0;
    } catch (...) {
      report(std::current_exception());
      const auto delay = activo::detail::backoff(Millis{50}, ++failures_);
      next = Clock::now() + (std::min)({delay, renewal_interval(), longest_retry});
    }
    give_up_on_expired_locks();
    if (controls_->stopping && jobs_.empty()) return finish();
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

  // Returns when it must run again at the latest.
  Clock::time_point work() {
    Clock::time_point next = settle_and_renew();
    if (controls_->may_start()) {
      next = (std::min)(next, claim());
    } else if (jobs_.empty()) {
      receiver_->leave_sessions();
    }
    scaler_.observe(jobs_.size(), Clock::now());
    controls_->concurrency = scaler_.limit();
    return (std::min)(next, scaler_.next_change(jobs_.size(), Clock::now()));
  }

  Clock::time_point settle_and_renew() {
    const Clock::time_point now = Clock::now();
    std::vector<Change> changes;
    std::vector<Job*> changed;
    for (Job& job : jobs_) {
      if (!job.ended && job.outcome.ready()) judge(job);
      // Those that are half due go along, so that renewals share commits.
      const bool renews = needs_lock(job) && now - job.renewed >= renewal_interval() / 2;
      if (!job.verdict && !renews) continue;
      changes.push_back(job.verdict.value_or(Change{job.held->claim.lock, Action::renew}));
      changed.push_back(&job);
    }
    if (!changes.empty()) receiver_->change(changes);
    std::exception_ptr error;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      Job& job = *changed[i];
      if (changes[i].error) {
        error = changes[i].error;
        continue;
      }
      if (!changes[i].applied && (job.verdict || needs_lock(job))) lose(job);
      job.verdict.reset();
      job.renewed = now;
    }
    jobs_.remove_if([](const Job& job) { return job.ended && !job.verdict; });
    if (error) std::rethrow_exception(error);
    Clock::time_point next = never;
    for (const Job& job : jobs_) {
      if (needs_lock(job)) next = (std::min)(next, job.renewed + renewal_interval());
    }
    return next;
  }

  static bool needs_lock(const Job& job) { return !job.ended && !job.lost && !job.held->settled; }

  void judge(Job& job) {
    job.ended = true;
    const FutureState state = job.outcome.state();
    const std::exception_ptr error = job.outcome.error();
    if (state == FutureState::failed) report(error);
    const bool moved_away = Access::is_empty(job.delivery);
    if (moved_away || job.held->settled.exchange(true) || job.lost) return;
    Change& verdict = job.verdict.emplace(Change{job.held->claim.lock, Action::complete});
    if (state == FutureState::cancelled && (!job.started || !controls_->may_start())) {
      verdict.action = Action::release;
    } else if (error || !options_.auto_complete) {
      verdict.action = Action::abandon;
      const auto keep = [&](const char* text) {
        verdict.text = std::string_view{text}.substr(0, longest_text);
      };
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

  // The store could not be reached in time, so another worker may have these by now.
  void give_up_on_expired_locks() {
    if (failures_ == 0) return;
    for (Job& job : jobs_) {
      if ((job.verdict || needs_lock(job)) && Clock::now() - job.renewed >= lock_duration())
        lose(job);
    }
    jobs_.remove_if([](const Job& job) { return job.ended && !job.verdict; });
  }

  Clock::time_point claim() {
    const Clock::time_point now = Clock::now();
    const std::size_t reach = scaler_.reach(now);
    if (jobs_.size() >= reach) return never;
    Store::Claims found = receiver_->claim(reach - jobs_.size());
    if (found.claims.empty()) return now + bounded(found.look_again);
    for (Store::Claim& claim : found.claims) {
      start(std::make_shared<Held>(receiver_, std::move(claim)), now);
    }
    return jobs_.size() < reach ? now : now + renewal_interval();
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
  activo::detail::Host* host_ = nullptr;
  Scaler scaler_;
  std::list<Job> jobs_;
  std::optional<Future<void>> alarm_;  // What the task waits for. Cancelling it wakes the task.
  int failures_ = 0;
  std::atomic<bool> woken_{false};  // A ring() is on its way.
  std::optional<Store::Subscription> subscription_;
};

}  // namespace activo::mq::detail
