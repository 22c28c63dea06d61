// The life of a task, without its types.
//
// A task is one message, sent again for each step. The scheduler keeps the message until the last
// handle is gone and nothing is left to run, or until a shutdown. While the task waits, is
// suspended or has ended, the message sleeps until Port::nudge() wakes it. So the task's object
// stays alive, and a shutdown finds the task.
//
// A handle never runs the task's code. To suspend, resume or cancel, it records the request under
// the mutex, raises the flag `attention`, and nudges the message. The task then reads all requests
// afresh on its turn, so a needless nudge does no harm. A step with no request pending takes no
// lock: it swaps in the flag `stepping`, which fails if `attention` is raised. The mutex orders the
// requests, so the flags are relaxed, except where they publish the writes of a step.
//
// A run is the span from start() or resume() to the end of the future that it returned. After
// cancel() and resume(), several runs may not have ended yet. All but the last are then cancelled,
// and end on the task's next turn.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "activo/detail/object/handle.hpp"
#include "activo/detail/task/task_alarms.hpp"
#include "activo/detail/task/task_meter.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class TaskCore : public Message, public std::enable_shared_from_this<TaskCore> {
 public:
  // The public functions are for the handles. Any thread may call them.

  void begin(Object& object, const OptionValues& given, bool starts_suspended) {
    auto steps = std::make_unique<StepOptions>(object, *this);
    apply(given, nullptr, *steps);
    retry_ = given.retry;
    meter_.note_priority(given.priority);
    not_before_ = steps->due;
    waiting_ = not_before_ != at_once;
    // The deadline is for the first step only, though strategies go on seeing it.
    may_expire_ = std::exchange(steps->expires, false);
    address(std::move(steps), given.priority);
    if (may_expire_) watchdog_ = std::make_unique<Watchdog<TaskCore>>(object, options()->deadline);
    add_run();
    if (starts_suspended) suspend();
    self_ = shared_from_this();
    if (watchdog_) watchdog_->start(self_);
    if (host().send(*this)) return;
    drop_handlers();
    Lock lock{mutex_};
    retired_ = true;
    self_ = nullptr;
    if (!runs_.empty()) end_run(take_oldest_run(), object.stopped_error());
  }

  Ref<State> current() const {
    const Lock lock{mutex_};
    return current_;
  }

  TaskMeter& meter() noexcept { return meter_; }

  void suspend() noexcept {
    Lock lock{mutex_};
    if (!is_live()) return;
    suspended_ = true;
    if ((raise_attention() & stepping) == 0) runs_.back()->show(FutureState::suspended);
    // Otherwise a shutdown would not notice the suspension, and would wait for the task.
    if (phase() == Phase::finishing || runs_.back()->is_watched()) wake(lock);
  }

  // If `run` is given, this does nothing unless that is the current run.
  bool set_priority(Priority level, const State* run = nullptr, bool only_if_higher = false) {
    Lock lock{mutex_};
    if (only_if_higher && level <= meter_.priority()) return false;
    if (succeeded_ || retired_ || (run && (!is_live() || run != runs_.back().get()))) return false;
    meter_.note_priority(level);
    lock.unlock();
    const bool changes = host().set_priority(*this, target(), level, false);
    // Another thread may have noted a later priority, and reached the scheduler first. The queue's
    // lock then makes that note visible here.
    while (meter_.priority() != level) {
      level = meter_.priority();
      host().set_priority(*this, target(), level, false);
    }
    return changes;
  }

  // If `run` is given, this does nothing unless that is the current run.
  void cancel(const State* run = nullptr) noexcept {
    Lock lock{mutex_};
    if (!is_live() || (run && run != runs_.back().get())) return;
    cancel_current();
    wake(lock);
  }

  Ref<State> resume() {
    // This reference makes sure that the earlier run's outcome is destroyed outside the lock.
    const Ref<State> earlier = current();
    Lock lock{mutex_};
    if (succeeded_) return current_;
    if (retired_ || phase() > (is_live() ? Phase::finishing : Phase::open)) {
      Ref<State> refused = make_run();
      const bool was_never_built = build_error_ && phase() == Phase::open;
      State& state = *refused;
      state.end(
          state.store_error(was_never_built ? build_error_ : object_of(*this).stopped_error()));
      return refused;
    }
    if (!is_live()) {
      add_run();
    } else if (std::exchange(suspended_, false)) {
      current_->show(FutureState::running);
    } else {
      return current_;
    }
    Ref<State> run = current_;
    wake(lock);
    return run;
  }

  void nudge() const noexcept { host().nudge(*options()); }
  void describe(Obstacle& obstacle, Watch& watch) { host().describe(*options(), obstacle, watch); }

  // Called when the last handle is gone.
  void abandon() noexcept {
    const Ref<State> last = current();
    Lock lock{mutex_};
    abandoned_ = true;
    current_ = {};
    if (suspended_) cancel_current();
    if (!is_live()) wake(lock);
  }

  // Called when the deadline has passed. Fails the first run, unless a step has begun.
  void expire() noexcept {
    Lock lock{mutex_};
    if (!std::exchange(may_expire_, false) || (raise_attention() & stepping) != 0) return;
    Ref<State> run = take_oldest_run();
    wake(lock);
    end_run(std::move(run), make_error<Timeout>());
  }

 protected:
  using Lock = std::unique_lock<Mutex>;
  using Runs = std::list<Ref<State>>;

  TaskCore() = default;
  ~TaskCore() = default;

  // TypedTask and GuardedTask implement these. All but make_run() and guard_key() are called
  // without the mutex, and on the object's turn unless the scheduler has refused the task.
  virtual Ref<State> make_run() = 0;
  virtual GuardKey guard_key() const noexcept = 0;
  virtual bool allow_invoke() = 0;
  virtual Verdict invoke() = 0;
  virtual void failed(const std::exception_ptr& error) noexcept = 0;
  virtual void cancelled() noexcept = 0;
  virtual void drop_servant() noexcept = 0;
  // Called when no step will run again. The handlers must go, because they may hold a handle to the
  // task, which would keep it alive for ever.
  virtual void drop_handlers() noexcept = 0;
  // Ends each run with the result of the last invoke().
  virtual void succeed(Runs runs) noexcept = 0;

  Lock locked() const { return Lock{mutex_}; }

  // The task's own handle is dropped before the run ends. If that was the last handle, a failure
  // then goes to the error handler.
  static void end_run(Ref<State> run, FutureState phase) noexcept {
    State& state = *run;
    state.hold();
    run = {};
    state.end(phase, State::Hold::one);
  }

 private:
  static constexpr std::uint8_t stepping = 1;
  static constexpr std::uint8_t attention = 2;

  class StepOptions final : public MessageOptions, public Pooled<StepOptions> {
   public:
    StepOptions(Target& object, TaskCore& task) noexcept : MessageOptions(object), asked_(task) {
      guard = &asked_;
      kind = Kind::step;
    }

   private:
    // Tasks that share a `when` guard wait as one group. A nudge gets a task out of its group.
    struct Asked final : MessageGuard {
      explicit Asked(TaskCore& about) noexcept : task(about) {
        is_shared = task.guard_key().shared;
      }

      GuardKey key() const noexcept override { return task.guard_key(); }
      bool allows() noexcept override { return task.wants_turn(); }

      TaskCore& task;
    };

    Asked asked_;
  };

  ObjectHost& host() const noexcept { return object_of(*this).host(); }

  Phase phase() const noexcept { return object_of(*this).phase(); }

  // What the task waits for, or null. The scheduler asks only while the message sleeps.
  State* state() noexcept final { return is_paused_ ? nullptr : waker_.get(); }

  void keep(bool kept) noexcept final {
    std::shared_ptr<TaskCore> last;
    const Lock lock{mutex_};
    if (kept && stale_messages_++ == 0) kept_ = shared_from_this();
    if (!kept && --stale_messages_ == 0) last.swap(kept_);
  }

  // A null error cancels.
  static void end_run(Ref<State> run, std::exception_ptr error) noexcept {
    const FutureState phase =
        error ? run->store_error(std::exchange(error, nullptr)) : FutureState::cancelled;
    end_run(std::move(run), phase);
  }

  // The caller of the functions below holds the mutex.

  // Whether there is a run that has neither ended nor been cancelled.
  bool is_live() const noexcept { return runs_.size() > cancelled_; }

  // Returns the earlier flags. The acquire pairs with the release that ends a step in run(), so a
  // thread that sees the state `suspended` also sees the last step's writes.
  std::uint8_t raise_attention() noexcept {
    return flags_.fetch_or(attention, std::memory_order_acquire);
  }

  void add_run() {
    Runs added(1);
    added.front() = make_run();
    current_ = added.front();
    runs_.splice(runs_.end(), added);
  }

  void cancel_current() noexcept {
    runs_.back()->request_cancel();
    cancelled_ = runs_.size();
    suspended_ = may_expire_ = false;
  }

  void wake(Lock& lock) noexcept {
    raise_attention();
    lock.unlock();
    nudge();
  }

  Ref<State> take_oldest_run() noexcept {
    Ref<State> run = std::move(runs_.front());
    runs_.pop_front();
    if (cancelled_ > 0) --cancelled_;
    if (runs_.empty()) suspended_ = false;
    may_expire_ = false;
    raise_attention();
    return run;
  }

  // The functions below run on the object's turn.

  // The message's guard. It also says yes when the turn is needed for something other than a step,
  // such as ending a cancelled run. `may_step_` tells the two cases apart.
  bool wants_turn() noexcept {
    may_step_ = false;
    is_stopping_ = phase() >= Phase::draining;
    if (is_stopping_) return true;
    if (watchdog_ && !running_ && options()->deadline <= host().now()) expire();
    if ((waiting_ || flags_.load(std::memory_order_relaxed) != 0) && !attend()) return true;
    try {
      return may_step_ = allow_invoke();
    } catch (...) {
      guard_error_ = std::current_exception();
      return true;
    }
  }

  Ran run(Target& /*object*/) noexcept final {
    std::uint8_t quiet = 0;
    FutureState outcome = FutureState::pending;
    if (is_stopping_) {
      abort(nullptr);
      finished_ = true;
    } else if (guard_error_) {
      finish_oldest_run(std::exchange(guard_error_, nullptr));
    } else if (may_step_ &&
               flags_.compare_exchange_strong(quiet, stepping, std::memory_order_relaxed)) {
      outcome = step();
      // The release pairs with the acquire in raise_attention().
      if (flags_.fetch_and(attention, std::memory_order_release) != stepping) attend();
    }
    if (!finished_) return {outcome, true};
    dispose();
    return {outcome};
  }

  // There is an error only if the object's constructor has thrown.
  void abort(std::exception_ptr error) noexcept final {
    Lock lock{mutex_};
    retired_ = true;
    build_error_ = error;
    lock.unlock();
    drop_handlers();
    while (finish_oldest_run(error)) {
    }
  }

  // If no handle is left, the servant is destroyed here: on the turn, and before its object.
  void dispose() noexcept final {
    const auto last = std::move(self_);
    Lock lock{mutex_};
    if (!abandoned_) return;
    lock.unlock();
    drop_servant();
  }

  // Acts on the handles' requests, and sets when the message is next due. Returns whether a step
  // may run now.
  bool attend() noexcept {
    Lock lock{mutex_};
    for (; cancelled_ > 0; lock.lock()) {
      lock.unlock();
      finish_oldest_run(nullptr);
    }
    options()->due = never;
    is_paused_ = suspended_;
    if (runs_.empty() || suspended_) {
      if (suspended_) runs_.back()->show(FutureState::suspended);
      finished_ = runs_.empty() && abandoned_;
      lock.unlock();
      if (waker_) waker_->announce_change();  // A finish no longer has to wait for it.
      return false;
    }
    flags_.store(0, std::memory_order_relaxed);
    lock.unlock();
    if (waker_ && waker_->is_waiting()) return false;
    options()->due = not_before_;
    if (not_before_ != at_once && not_before_ > host().now()) return false;
    stop_waiting();
    return true;
  }

  FutureState step() noexcept {
    if (!running_) start_run();
    Verdict verdict;
    context().call = running_;
    try {
      verdict = invoke();
      if (verdict.awaited)
        waker_ = Waker<TaskCore>::make(std::move(verdict.awaited), self_, object_of(*this));
      meter_.count_good_step();
    } catch (...) {
      verdict.error = std::current_exception();
      const auto delay = meter_.count_failure(retry_, host().is_simulated());
      if (delay && !is_cancellation(verdict.error)) verdict = {false, *delay};
    }
    context().call = nullptr;
    if (verdict.done) {
      finish_with_result();
      return FutureState::succeeded;
    }
    if (verdict.error) {
      finish_oldest_run(std::exchange(verdict.error, nullptr));
      return FutureState::failed;
    }
    if (waker_ || verdict.delay > Clock::duration::zero()) {
      if (!waker_) not_before_ = later(host().now(), verdict.delay);
      options()->due = waker_ ? never : not_before_;
      waiting_ = true;
    }
    return FutureState::running;
  }

  void start_run() noexcept {
    if (watchdog_) watchdog_->stop();
    const Lock lock{mutex_};
    may_expire_ = false;
    running_ = runs_.front().get();
    running_->show(FutureState::running);
  }

  void stop_waiting() noexcept {
    if (waker_) std::exchange(waker_, {})->stop();
    options()->due = not_before_ = at_once;
    waiting_ = false;
  }

  // A null error cancels. Returns false if there is no run.
  bool finish_oldest_run(std::exception_ptr error) noexcept {
    Lock lock{mutex_};
    if (runs_.empty()) return false;
    Ref<State> run = take_oldest_run();
    lock.unlock();
    if (watchdog_) watchdog_->stop();
    stop_waiting();
    running_ = nullptr;
    meter_.forget_failures();
    if (error && !is_cancellation(error)) {
      failed(error);
    } else {
      cancelled();
    }
    end_run(std::move(run), std::exchange(error, nullptr));
    return true;
  }

  // A step in flight always counts, so this overrules any cancel.
  void finish_with_result() noexcept {
    Lock lock{mutex_};
    succeeded_ = true;
    cancelled_ = 0;
    suspended_ = false;
    raise_attention();
    Runs runs = std::exchange(runs_, {});
    lock.unlock();
    drop_handlers();
    succeed(std::move(runs));
  }

  Atomic<std::uint8_t> flags_{0};
  TaskMeter meter_;

  // Fixed by begin().
  Retry retry_;
  std::unique_ptr<Watchdog<TaskCore>> watchdog_;

  // Used only on the object's turn.
  std::shared_ptr<TaskCore> self_;  // Keeps the task alive while the scheduler has the message.
  State* running_ = nullptr;        // The oldest run, once it has had a step.
  Ref<Waker<TaskCore>> waker_;
  Clock::time_point not_before_ = at_once;
  std::exception_ptr guard_error_;
  bool waiting_ = false;    // Whether the task waits for `waker_` or `not_before_`.
  bool is_paused_ = false;  // Whether attend() last found the task suspended.
  bool is_stopping_ = false;
  bool may_step_ = false;
  bool finished_ = false;

  mutable Mutex mutex_;        // Guards the rest.
  Runs runs_;                  // The runs that have not ended, oldest first.
  std::size_t cancelled_ = 0;  // How many of those runs are cancelled.
  Ref<State> current_;         // The newest run, ended or not, while there are handles.
  bool suspended_ = false;
  bool may_expire_ = false;
  bool succeeded_ = false;
  bool abandoned_ = false;
  bool retired_ = false;  // The scheduler has given the message up, or refused it.
  // What the object's constructor threw, if that is why the task is retired.
  std::exception_ptr build_error_;
  std::size_t stale_messages_ = 0;
  std::shared_ptr<TaskCore> kept_;  // Keeps the task alive while a queue has stale entries for it.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
