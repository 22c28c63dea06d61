// The life of a task, without its types.
//
// A task is one message, sent again for each step. The scheduler keeps the message until the last
// handle is gone and nothing is left to run, or until a shutdown. While the task waits, is
// suspended or has ended, the message sleeps until Home::nudge() wakes it. So the task's object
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

#include "activo/detail/features/guard.hpp"
#include "activo/detail/features/task/task_alarms.hpp"
#include "activo/detail/features/task/task_meter.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class TaskCore : public Timed, public std::enable_shared_from_this<TaskCore<Unused>> {
 public:
  // The public functions are for the handles. Any thread may call them.

  void begin(const OptionValues& given, unsigned kinds) {
    object->need_extras();
    apply(given, object->port(), *this);
    priority = given.priority;
    retry_ = given.retry;
    interleaves_ = (kinds & has_interleave) != 0;
    meter_.note_priority(given.priority);
    not_before_ = due;
    waiting_ = not_before_ != at_once;
    // The deadline is for the first step only, though strategies go on seeing it.
    may_expire_ = std::exchange(expires, false);
    if (may_expire_) watchdog_ = std::make_unique<Watchdog<TaskCore>>(*object, facts.deadline);
    add_run();
    if ((kinds & has_suspended) != 0) suspend();
    self_ = this->shared_from_this();
    if (watchdog_) watchdog_->start(self_);
    if (object->route().send(*this, Route::is_internal)) return;
    drop_handlers();
    Lock lock{mutex_};
    retired_ = true;
    self_ = nullptr;
    if (!runs_.empty()) end_run(take_oldest_run(), object->stopped_error());
  }

  Ref<State> current() const {
    const Lock lock{mutex_};
    return current_;
  }

  TaskMeter<Unused>& meter() noexcept { return meter_; }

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
    // Another thread may have noted a later priority meanwhile. The last to get the home's lock
    // sees the last note.
    return Locked { *object } -> set_priority(*this, meter_.priority(), false);
  }

  // If `run` is given, this does nothing unless that is the current run. With an `error`, the
  // run fails instead.
  void cancel(const State* run = nullptr, const std::exception_ptr& error = nullptr) noexcept {
    Lock lock{mutex_};
    if (!is_live() || (run && run != runs_.back().get())) return;
    if (cancelled_ == 0) cancel_error_ = error;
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
      state.end(state.store_error(was_never_built ? build_error_ : object->stopped_error()));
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

  void nudge() noexcept {
    const Locked home{*object};
    home->nudge(*this);
    home->recheck(*object);
  }

  void describe(Obstacle& obstacle, Watch& watch) {
    Locked { *object } -> describe(*this, obstacle, watch);
  }

  bool interleaves() const noexcept { return interleaves_; }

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
  void expire_first_run() noexcept {
    Lock lock{mutex_};
    if (!std::exchange(may_expire_, false) || (raise_attention() & stepping) != 0) return;
    Ref<State> run = take_oldest_run();
    wake(lock);
    end_run(std::move(run), timeout_error(*object));
  }

 protected:
  using Lock = std::unique_lock<Later<Mutex, Unused>>;
  using Runs = std::list<Ref<Later<State, Unused>>>;

  explicit TaskCore(Object& to) noexcept
      : Timed(&to, Priority::normal), kept_(Ref<Object>::share(&to)) {
    traits |= tentative;
    awaits = Awaits::progress;
  }
  ~TaskCore() = default;

  // TypedTask and GuardedTask implement these. All but make_run() and guard_key() are called
  // without the mutex, and on the object's turn unless the scheduler has refused the task.
  virtual Ref<State> make_run() = 0;
  virtual GuardKey guard_key() const noexcept = 0;
  virtual bool allow_invoke() = 0;
  // Returns false if the step has only asked for the next, and otherwise sets `end`.
  virtual bool invoke(StepEnd& end) = 0;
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
  static void end_run(Ref<State> run, FutureState status) noexcept {
    State& state = *run;
    state.pin();
    run = {};
    state.end(status, State::Pin::one);
  }

 private:
  static constexpr std::uint8_t stepping = 1;
  static constexpr std::uint8_t attention = 2;

  const Host& host() const noexcept { return object->port(); }
  Phase phase() const noexcept { return object->phase(); }

  // What the task waits for, or null. The scheduler asks only while the message sleeps.
  State* state() noexcept final { return is_paused_ ? nullptr : waker_.get(); }

  // Tasks that share a `when` guard wait as one group. A nudge gets a task out of its group.
  void read_option(FeatureId feature, void* out) noexcept final {
    if (feature == guards_id) *static_cast<GuardKey*>(out) = guard_key();
  }
  // A turn in which the task only stops needs no permit, so that a cancel is prompt. Relaxed: a
  // request that this misses is followed by a nudge.
  bool is_exempt() const noexcept final {
    const bool stops =
        is_stopping_.load(std::memory_order_relaxed) && flags_.load(std::memory_order_relaxed) != 0;
    return interleaves_ || stops || phase() >= Phase::draining;
  }

  void on_declined(Home& home) noexcept final { can_wait_ = hold_for_guard<Unused>(home, *this); }

  // A null error cancels.
  static void end_run(Ref<State> run, std::exception_ptr error) noexcept {
    const FutureState status =
        error ? run->store_error(std::exchange(error, nullptr)) : FutureState::cancelled;
    end_run(std::move(run), status);
  }

  // The caller of the functions below holds the mutex.

  // Whether there is a run that has neither ended nor been cancelled.
  bool is_live() const noexcept { return runs_.size() > cancelled_; }

  // Returns the earlier flags. The acquire pairs with the release that ends a step in run(), so a
  // thread that sees the state `suspended` also sees the last step's writes.
  std::uint8_t raise_attention() noexcept {
    is_stopping_.store(cancelled_ > 0 || suspended_ || succeeded_ || runs_.empty(),
                       std::memory_order_relaxed);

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

  // A turn with no request pending and no wait to end only asks the guard and runs a step. Any
  // other may be needed for something else, such as ending a cancelled run.
  Ran run(Object& /*runner*/, Turn* turn) noexcept final {
    const bool is_usual = running_ && !waiting_ && flags_.load(std::memory_order_relaxed) == 0 &&
                          phase() < Phase::draining;
    if (!is_usual && !prepare_step(turn))
      return confirm(turn, *this, true), end_turn(FutureState::pending);
    bool has_thrown = false;
    try {
      if (!allow_invoke()) return decline();
    } catch (...) {
      end_.error = std::current_exception();
      has_thrown = true;
    }
    if (has_thrown) return fail_by_guard(turn);
    confirm(turn, *this, true);
    std::uint8_t flags = 0;
    if (!flags_.compare_exchange_strong(flags, stepping, std::memory_order_relaxed))
      return end_turn(FutureState::pending);
    const FutureState outcome = step();
    // The release pairs with the acquire in raise_attention().
    if (flags = stepping; flags_.compare_exchange_strong(flags, 0, std::memory_order_release))
      return {outcome, Ran::Then::again};
    flags_.fetch_and(attention, std::memory_order_release);
    attend();
    return end_turn(outcome);
  }

  // Returns whether a step may run now.
  ACTIVO_DETAIL_NOINLINE bool prepare_step(const Turn* turn) noexcept {
    if (phase() >= Phase::draining) {
      abort(nullptr);
      finished_ = true;
      return false;
    }
    if (watchdog_ && !running_ && facts.deadline <= host().now()) expire_first_run();
    const bool is_due = (!waiting_ && flags_.load(std::memory_order_relaxed) == 0) || attend();
    return is_due && (!turn || !turn->is_exempt || interleaves_);
  }

  ACTIVO_DETAIL_NOINLINE Ran decline() {
    if (!std::exchange(can_wait_, true)) throw std::bad_alloc{};
    return {FutureState::pending, Ran::Then::declined};
  }

  ACTIVO_DETAIL_RARE Ran fail_by_guard(const Turn* turn) noexcept {
    confirm(turn, *this, true);
    finish_oldest_run(std::exchange(end_.error, nullptr));
    return end_turn(FutureState::pending);
  }

  ACTIVO_DETAIL_NOINLINE Ran end_turn(FutureState outcome) noexcept {
    if (!finished_) return {outcome, Ran::Then::again};
    dispose();
    return {outcome, outcome == FutureState::pending ? Ran::Then::unrun : Ran::Then::gone};
  }

  // There is an error only if the object's constructor has thrown.
  void abort(std::exception_ptr&& error) noexcept final {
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
  ACTIVO_DETAIL_NOINLINE bool attend() noexcept {
    Lock lock{mutex_};
    for (; cancelled_ > 0; lock.lock()) {
      std::exception_ptr error = std::exchange(cancel_error_, nullptr);
      lock.unlock();
      finish_oldest_run(std::exchange(error, nullptr));
    }
    due = never;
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
    due = not_before_;
    if (not_before_ != at_once && not_before_ > host().now()) return false;
    stop_waiting();
    return true;
  }

  ACTIVO_DETAIL_INLINE FutureState step() noexcept {
    if (!running_) start_run();
    context().call = running_;
    bool has_thrown = true;
    try {
      if (!invoke(end_)) {
        meter_.count_good_step();
        context().call = nullptr;
        return FutureState::running;
      }
      note_awaited();
      has_thrown = false;
    } catch (...) {
      end_ = {false, {}, {}, std::current_exception()};
    }
    return follow_up(has_thrown);
  }

  ACTIVO_DETAIL_NOINLINE void note_awaited() {
    if (end_.awaited) waker_ = Waker<TaskCore>::make(std::move(end_.awaited), self_, *object);
    meter_.count_good_step();
  }

  ACTIVO_DETAIL_NOINLINE FutureState follow_up(bool has_thrown) noexcept {
    StepEnd end = std::exchange(end_, {});
    const auto delay =
        has_thrown ? meter_.count_failure(retry_, host().is_simulated()) : std::nullopt;
    if (delay && !is_cancellation(end.error)) end = {false, *delay};
    return end_step(end);
  }

  FutureState end_step(StepEnd& end) noexcept {
    context().call = nullptr;
    if (end.done) {
      finish_with_result();
      return FutureState::succeeded;
    }
    if (end.error) {
      finish_oldest_run(std::exchange(end.error, nullptr));
      return FutureState::failed;
    }
    if (waker_ || end.delay > Clock::duration::zero()) {
      if (!waker_) not_before_ = later(host().now(), end.delay);
      due = waker_ ? never : not_before_;
      waiting_ = true;
    }
    return FutureState::running;
  }

  ACTIVO_DETAIL_NOINLINE void start_run() noexcept {
    if (watchdog_) watchdog_->stop();
    const Lock lock{mutex_};
    may_expire_ = false;
    running_ = runs_.front().get();
    running_->show(FutureState::running);
  }

  void stop_waiting() noexcept {
    if (waker_) std::exchange(waker_, {})->stop();
    due = not_before_ = at_once;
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

  const Ref<Object> kept_;  // A handle may be used after the object has been destroyed.
  Atomic<std::uint8_t> flags_{0};
  Atomic<bool> is_stopping_{false};  // What the latest request was. It is written under the mutex.
  TaskMeter<Unused> meter_;

  // Fixed by begin().
  Retry retry_;
  bool interleaves_ = false;
  std::unique_ptr<Watchdog<TaskCore>> watchdog_;

  // Used only on the object's turn.
  std::shared_ptr<TaskCore> self_;  // Keeps the task alive while the scheduler has the message.
  State* running_ = nullptr;        // The oldest run, once it has had a step.
  Ref<Waker<TaskCore>> waker_;
  Clock::time_point not_before_ = at_once;
  StepEnd end_;             // Empty between steps.
  bool waiting_ = false;    // Whether the task waits for `waker_` or `not_before_`.
  bool is_paused_ = false;  // Whether attend() last found the task suspended.

  bool finished_ = false;
  bool can_wait_ = true;  // What hold_for_guard() has last returned.

  mutable Mutex mutex_;              // Guards the rest.
  Runs runs_;                        // The runs that have not ended, oldest first.
  std::size_t cancelled_ = 0;        // How many of those runs are cancelled.
  std::exception_ptr cancel_error_;  // What the oldest of those fails with, if anything.
  Ref<State> current_;               // The newest run, ended or not, while there are handles.
  bool suspended_ = false;
  bool may_expire_ = false;
  bool succeeded_ = false;
  bool abandoned_ = false;
  bool retired_ = false;  // The scheduler has given the message up, or refused it.
  // What the object's constructor threw, if that is why the task is retired.
  std::exception_ptr build_error_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
