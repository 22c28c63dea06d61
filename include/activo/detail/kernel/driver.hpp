// The implementation of a Scheduler: its work queues, and all that does not depend on which threads
// run them. From it derive ThreadDriver, which has worker threads, and ManualDriver, which borrows
// the caller's thread. Some of its functions are in driver_messages.hpp, driver_objects.hpp and
// driver_inquiries.hpp.
//
// Objects keep their driver alive, so a driver can outlast both the Scheduler and the threads.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <utility>

#include "activo/detail/future/nested_wait.hpp"
#include "activo/detail/future/shared_failure.hpp"
#include "activo/detail/kernel/hooks.hpp"
#include "activo/detail/kernel/owned_schedulers.hpp"
#include "activo/detail/kernel/shutdown.hpp"
#include "activo/detail/seams/controls.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Driver : public Port, public Controls {
 public:
  // Any thread may call the public functions.

  std::size_t workers() const noexcept final { return queues_.size(); }

  // Relaxed: BlockedThread::announce() orders a suspension for those who watch for one.
  bool runs_by_itself() const noexcept override {
    return !is_suspended_.load(std::memory_order_relaxed) || is_stopping();
  }

  ACTIVO_DETAIL_RARE void set_suspended(bool suspended) noexcept final {
    queues_.lock_all();
    for (WorkQueue& queue : queues_) queue.set(WorkQueue::is_paused, suspended && !is_stopping());
    is_suspended_.store(suspended, std::memory_order_relaxed);
    queues_.choose_one_or_many();
    unlock_all();
    if (suspended) BlockedThread<Unused>::announce();
  }

  ACTIVO_DETAIL_RARE void set_strategy(const OrderMaker& strategy) final {
    // The old strategy's destructor is user code, so it runs once the locks are released.
    const FixedArray<std::unique_ptr<Order>> orders{workers()};
    for (auto& order : orders) order = strategy(Order::Level::scheduler);
    queues_.lock_all();
    bring_back_asides();
    if (orders[0]) gather_objects();
    for (WorkQueue& queue : queues_) queue.swap_order(orders[queue.index]);
    set_hooks(queues_[0].observer());
    queues_.choose_one_or_many();
    unlock_all();
  }

  ACTIVO_DETAIL_RARE void set_error_handler(ErrorHandler&& handler) final {
    on_error_.exchange(handler ? std::make_shared<ErrorHandler>(std::move(handler)) : nullptr);
  }

  ACTIVO_DETAIL_RARE bool set_observer(Feature* observer) noexcept final {
    queues_.lock_all();
    const bool is_free = !observer || !queues_[0].observer();
    if (is_free) {
      set_hooks(observer);
      has_observer_.store(observer != nullptr, std::memory_order_relaxed);
    }
    unlock_all();
    return is_free;
  }

  ACTIVO_DETAIL_RARE void wait_idle() final {
    if (is_own_worker()) {
      const Named* const object = context().place.object;
      throw Deadlock{"activo::Scheduler::wait_idle: deadlock: " +
                     (object ? "a call on '" + object->name() + "'" : "a worker") +
                     " waits for its own scheduler"};
    }
    NestedWait::run_for(*this);
    OwnedScheduler<Unused>::wait_for_workers(*this, [&] { await_idle(); });
  }

  ACTIVO_DETAIL_RARE void shut_down(Phase next) noexcept final {
    if (!is_own_worker()) NestedWait::run_for(*this);
    stop(next);
    if (!is_own_worker()) OwnedScheduler<Unused>::wait_for_workers(*this, [&] { await_stop(); });
  }

  ACTIVO_DETAIL_RARE void abandon() noexcept final {
    shut_down(is_stopping() ? Phase::finishing : Phase::draining);
    BlockedThread<Unused>::announce();  // So that no watch of this scheduler's leaves memory
                                        // behind.
    if (!is_own_worker()) on_error_.exchange(nullptr);
    live_.reset();
  }

  ACTIVO_DETAIL_RARE SchedulerStats stats() noexcept final {
    SchedulerStats counts;
    queues_.lock_all();
    for (const WorkQueue& queue : queues_) {
      counts.accepted += queue.accepted();
      counts.ran += queue.ran();
      counts.running += queue.running;
      counts.queued += queue.ready.load() - (queue.running - queue.chores);
      counts.sleeping += queue.timers.alarms();
      counts.refused += queue.refused;
      counts.dropped += queue.dropped;
      for (const Extras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        counts.sleeping += at->sleeping;
        for (const Feature* feature = at->features; feature; feature = feature->next)
          feature->add_counts(counts);
      }
    }
    unlock_all();
    return counts;
  }

 protected:
  ACTIVO_DETAIL_RARE Driver(std::size_t count, const OrderMaker& strategy, bool simulated)
      : Port(simulated, future_code), queues_(count), counts_(count) {
    for (std::size_t i = 0; i < count; ++i) {
      std::unique_ptr<Order> order = strategy(Order::Level::scheduler);
      queues_[i].swap_order(order);
      counts_[i].port = this;
      counts_[i].home = i;
    }
    set_hooks(nullptr);
    queues_.choose_one_or_many();
  }
  ACTIVO_DETAIL_RARE ~Driver() override = default;

  bool is_own_worker() const noexcept { return is_worker_of(*this); }

  // Unlocks a queue, and makes sure that some thread will come for the work in it.
  virtual void unlock_and_wake(WorkQueue& queue) noexcept ACTIVO_DETAIL_UNLOCKS = 0;
  virtual void unlock_all_and_wake() noexcept ACTIVO_DETAIL_UNLOCKS = 0;

  // Moves all the objects that have work and can move to the first queue, under all locks.
  virtual void gather_objects() noexcept ACTIVO_DETAIL_UNDER_LOCK {}

  // Calls Onlooker::see_turn(), under all locks.
  virtual void show_turns(Onlooker& onlooker) noexcept ACTIVO_DETAIL_UNDER_LOCK = 0;

  // These two are not called on a worker.
  virtual void await_stop() noexcept = 0;
  ACTIVO_DETAIL_RARE virtual void await_idle() noexcept {
    queues_.lock_all();
    const std::uint64_t seen = times_idle_;
    idle_wanted_ = true;
    unlock_all();
    queues_[0].mutex.lock();
    while (times_idle_ == seen) queues_[0].mutex.wait_until(changed_, never);
    queues_[0].mutex.unlock();
  }

  // The only worker of a scheduler has nobody to wake.
  ACTIVO_DETAIL_INLINE void release_queue(WorkQueue& queue) noexcept ACTIVO_DETAIL_UNLOCKS {
    const bool is_quiet =
        context().own_queue == &queue && !queue.is_shared && !queue.has(WorkQueue::has_notices);
    is_quiet ? queue.mutex.unlock() : unlock_and_tell(queue);
  }

  ACTIVO_DETAIL_NOINLINE void unlock_and_tell(WorkQueue& queue) noexcept ACTIVO_DETAIL_UNLOCKS {
    if (!queue.has(WorkQueue::has_notices)) return unlock_and_wake(queue);
    const Chain<Notice> notices = queue.take_notices();
    unlock_and_wake(queue);
    Notice::tell_all(notices);
  }

  // Calls settle(), and then unlocks each queue.
  ACTIVO_DETAIL_RARE void unlock_all() noexcept ACTIVO_DETAIL_UNLOCKS ACTIVO_DETAIL_UNCHECKED {
    settle();
    unlock_all_and_wake();
  }

  // Takes the next steps of a shutdown, and releases wait_idle() if the scheduler is idle. The
  // caller holds all locks.
  ACTIVO_DETAIL_RARE void settle() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    while (is_stopping() && shutdown_.advance(queues_, *this)) begin(Phase::draining);
    if (shutdown_.has_stopped()) changed_.notify_all();
    // A coroutine that ends after the stop may leave chores, which no worker will do.
    if (!idle_wanted_ || !(shutdown_.has_stopped() || queues_.are_idle(now()))) return;
    idle_wanted_ = false;
    ++times_idle_;
    changed_.notify_all();
  }

  // Whether a worker that runs out of work must call settle(). The caller holds at least one lock.
  bool needs_settling() const noexcept { return idle_wanted_ || is_stopping(); }

  // The scheduler has stopped, and the caller holds no lock. If one of its own calls has shut it
  // down, the error handler may own the Scheduler, and nothing else would then destroy either.
  ACTIVO_DETAIL_RARE void let_go() noexcept ACTIVO_DETAIL_NO_LOCK {
    queues_[0].mutex.lock();
    const std::unique_ptr<Watch> watch = std::move(shutdown_.findings.watch);
    const bool drops_handler = drops_handler_;
    queues_[0].mutex.unlock();
    if (drops_handler) on_error_.exchange(nullptr);
  }

  // Sending

  // Whether the scheduler's shutdown refuses a message from the calling thread.
  bool refuses() const noexcept {
    return is_stopping() &&
           (is_cancelling() || !(is_own_worker() || context().acts_for.host == this));
  }

  static void settle_priority(Message& message, unsigned how) noexcept {
    if ((how & inherits) != 0) message.priority = default_priority();
  }

  // For lock_to_send(): whether a message may be admitted to `home`, whose mail then has been. An
  // object that is shutting down still accepts what its own calls and their continuations send.
  ACTIVO_DETAIL_NOINLINE bool accepts(WorkQueue& home,
                                      const Object& object) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const bool is_own = calling_object() == &object || context().acts_for.object == &object;
    const bool is_open =
        !object.is_closed() || (is_own && !object.dead && object.phase() != Phase::cancelling);
    if (!is_open || refuses() || shutdown_.has_stopped()) return false;
    home.collect();
    return true;
  }

  ACTIVO_DETAIL_NOINLINE void nudge(Timed& message) noexcept override {
    WorkQueue& home = queues_.lock_home(*message.object);
    home.collect();
    home.nudge(message);
    release_queue(home);
  }

  // Sends without the inbox.
  ACTIVO_DETAIL_NOINLINE bool send_locked(Message& message, unsigned how) noexcept {
    Home* const home = lock_to_send(message, how);
    if (!home) return refuse(message, how);
    home->admit(message);
    unlock(*home);
    return true;
  }

  ACTIVO_DETAIL_RARE bool refuse(Message& message, unsigned how) noexcept final {
    if ((how & is_internal) == 0)
      message.discard((how & has_future) != 0 ? message.object->stopped_error() : nullptr);
    return false;
  }

  // Working. The functions below are called with the queue locked, and return with it locked.

  // Does the next piece of work that is not a message: it expires a message, destroys an object,
  // makes an inquiry, or tells notices. `before()` is called first. Returns false if there was
  // none.
  template <class Before>
  bool do_chore(WorkQueue& queue, Before before) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const Clock::time_point time = queue.timers.soonest() != never ? now() : at_once;
    Timed* const late = queue.fire_timers(time);
    Alarm* const alarm = late ? nullptr : queue.timers.take_due_alarm(time);
    Closing::Due due;
    bool has_inquiry = false;
    if (!late && !alarm) {
      if (!queue.has_chores()) return false;
      queue.collect();
      due = Closing::take_due(queue);
      has_inquiry = queue.has(WorkQueue::has_inquiry);
      // The mail may have brought timers that are due, so the caller has to look again.
      if (!due.finished && !due.in_doubt && !queue.has_chores()) return true;
      queue.set(WorkQueue::has_inquiry, false);
    }
    before();
    ++queue.running, ++queue.chores;
    {
      // Another worker may destroy the object at any time once the queue is unlocked.
      const Ref<Object> kept = Ref<Object>::share(late ? late->object : due.in_doubt);
      unlock_and_tell(queue);
      context().place.object = due.finished;
      if (due.finished) Lifetimes::destroy(*due.finished);
      context().place.object = nullptr;
      if (late) late->expire(*late->object);
      if (alarm) alarm->go_off(alarm->due <= time);
      if (due.in_doubt) inquire(due.in_doubt);
      if (has_inquiry) inquire(nullptr);
    }
    queue.mutex.lock();
    --queue.running, --queue.chores;
    return true;
  }

  // Gives a turn to a message that ReadyQueue::start() has unlinked. `is_quiet` says that no other
  // thread needs to be told of the work that is left in the queue.
  ACTIVO_DETAIL_INLINE void take_turn(WorkQueue& queue, Message& message, Object& object,
                                      bool is_quiet) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    context().place.object = &object;
    if (queue.begin_turn(message, object))
      return take_turn_with_terms(queue, message, object, is_quiet);
    is_quiet ? queue.mutex.unlock() : unlock_and_wake(queue);
    const Ran ran = message.run(object, nullptr);
    context().place.object = nullptr;
    queue.mutex.lock_at_once();
    queue.end_turn(&message, object, ran, nullptr);
  }

  // Says what keeps the scheduler's shutdown going, once that has lasted long. Returns when to call
  // this again. The caller holds the first queue's lock, which is released meanwhile.
  Clock::time_point tell_if_long() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    if (long_from_ == never || clock_now() < long_from_) return long_from_;
    long_from_ = never;
    queues_[0].mutex.unlock();
    tell_what_keeps(nullptr);
    queues_[0].mutex.lock();
    return at_once;
  }

  ACTIVO_DETAIL_RARE void report(const std::exception_ptr& error) noexcept final {
    const std::shared_ptr<ErrorHandler> handler = on_error_.get();
    try {
      if (handler) return (*handler)(error);
    } catch (...) {
      return print(std::current_exception());
    }
    print(error);
  }

  WorkQueues queues_;
  ShutdownSteps shutdown_;
  BriefCondition changed_;  // Its waiters hold the first queue's lock.
  // When to say what keeps the shutdown going. It is used under the first queue's lock.
  Clock::time_point long_from_ = never;

  // How many objects have been closed. It is seq_cst, and pairs with the inboxes as
  // ThreadDriver::send_mail() describes.
  alignas(2 * cache_line) Atomic<std::uint64_t> closings_{0};
  // Relaxed: a sender that misses a change only has the observer hear of its message later.
  Atomic<bool> has_observer_{false};

 private:
  ACTIVO_DETAIL_INLINE void take_turn_with_terms(WorkQueue& queue, Message& first, Object& object,
                                                 bool is_quiet) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    Context& here = context();
    Turn turn{&first, &object, &here};

    queue.prepare_turn(turn, object);
    is_quiet && !queue.has(WorkQueue::has_notices) ? queue.mutex.unlock()
                                                   : unlock_for_turn(queue, turn);

    const Ran ran =
        turn.message && !turn.is_off ? turn.message->run(*turn.runner, &turn) : call_off(turn);

    here.place.object = nullptr;
    queue.mutex.lock_at_once();
    queue.end_turn(turn.message, object, ran, &turn);
  }

  ACTIVO_DETAIL_NOINLINE void unlock_for_turn(WorkQueue& queue,
                                              Turn& turn) noexcept ACTIVO_DETAIL_UNLOCKS {
    const bool has_notices = queue.has(WorkQueue::has_notices);
    unlock_and_tell(queue);
    // The continuations of the notices may have taken long.
    Message* const message = has_notices && !turn.is_off ? turn.message : nullptr;
    if (!message || !message->is(Message::timed) || message->is(Message::tentative)) return;
    if (as_timed(*message).expires && as_timed(*message).facts.deadline <= now())
      as_timed(*std::exchange(turn.message, nullptr)).expire(*message->object);
  }

  ACTIVO_DETAIL_NOINLINE static Ran call_off(const Turn& turn) noexcept ACTIVO_DETAIL_NO_LOCK {
    if (!turn.message) return {FutureState::pending, Ran::Then::unrun};

    turn.message->discard(turn.error ? *turn.error : nullptr);
    return {turn.error ? FutureState::failed : FutureState::cancelled, Ran::Then::unrun};
  }

  // Has the running objects give back the messages that they have aside. A new order must get those
  // with all the others, or it would rank them after messages that are sent later.
  ACTIVO_DETAIL_RARE void bring_back_asides() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    struct Collector final : Onlooker {
      explicit Collector(WorkQueues& all) noexcept : queues(all) {}
      bool see(Object& /*object*/) noexcept override { return false; }
      void see_turn(Object& object, std::size_t /*worker*/,
                    std::uint64_t /*number*/) noexcept override {
        queues[object.home()].ready.bring_back_all(object);
      }
      WorkQueues& queues;
    } collector{queues_};
    show_turns(collector);
  }

  // Steps 1 and 2 of shutdown.hpp. A later call can only make the phase stricter.
  ACTIVO_DETAIL_RARE void stop(Phase next) noexcept {
    queues_.lock_all();
    drops_handler_ = drops_handler_ || is_own_worker();
    if (!is_stopping()) long_from_ = clock_now() + long_shutdown;
    if (next > phase() && !shutdown_.has_stopped()) begin(next);
    // A sender that is blocked must be released at once, even if every worker is in a long call.
    Chain<Notice> notices;
    for (WorkQueue& queue : queues_) notices.append(queue.take_notices());
    unlock_all();
    Notice::tell_all(notices);
  }

  ACTIVO_DETAIL_RARE void begin(Phase next) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    set_phase(next);
    set_hooks(queues_[0].observer());
    shutdown_.begin(queues_, next);
  }

  void set_hooks(Feature* observer) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    for (WorkQueue& queue : queues_) queue.set_hooks(observer, is_cancelling());
  }

  Home& lock(const Object& object) noexcept final ACTIVO_DETAIL_LOCKS {
    WorkQueue& home = queues_.lock_home(object);
    home.collect();
    return home;
  }
  void unlock(Home& home) noexcept final ACTIVO_DETAIL_UNLOCKS {
    release_queue(static_cast<WorkQueue&>(home));
  }

  WorkQueue& first_queue() noexcept final { return queues_[0]; }

  const Context& context_of_caller() const noexcept final { return context(); }
  bool wait_here(Wait& wait) final { return wait.run(); }
  void note_long_wait() noexcept override {}

  ACTIVO_DETAIL_RARE void report_unseen(const std::exception_ptr& error,
                                        const Object& object) noexcept final {
    detail::report_unseen(error, object.place());
  }

  ACTIVO_DETAIL_RARE void print(const std::exception_ptr& error) const noexcept {
    try {
      const Named* const object = context().failed_object;
      print_failure(error, object ? object->name().c_str() : nullptr, label.c_str());
    } catch (const std::bad_alloc&) {
      print_failure(error);
    }
  }

  // In driver_messages.hpp.
  bool withdraw(Message& message) noexcept final;
  bool set_priority(Message& call, const State& future, Priority level,
                    bool only_if_higher) noexcept final;
  void describe(Message& call, const State& future, Obstacle& obstacle, Watch& watch) final;
  void find_permits(Object& object, const State& work, Message* message, bool to_admit,
                    Permits& found, Watch* watch) final;
  bool confirm(Message& message, bool starts) noexcept final;
  bool refuses_for_good() const noexcept;
  bool set_alarm(Alarm& alarm) noexcept final;
  bool clear_alarm(Alarm& alarm) noexcept final;

  // In driver_objects.hpp.
  std::string name_of(const Object& object) const final;
  std::exception_ptr stopped_error(const Object& object) const noexcept final;
  void show_objects(Onlooker& onlooker) noexcept final;
  ObjectCount& count_for_new_object() noexcept final;
  void orphan(Object& object) noexcept final;
  void revive(Object& object) noexcept final;
  Ref<Value<void>> close(Object& object, Phase next) final;
  void begin_flight(Flight& flight) noexcept final;
  void end_flight(Flight& flight) noexcept final;
  void begin_errand(Object& object) noexcept final;
  void end_errand(Object& object) noexcept final;
  bool send_until_stopped(Message& message) noexcept final;
  void reconsider(WorkQueue& queue, Object& object) noexcept ACTIVO_DETAIL_UNLOCKS;

  // In driver_inquiries.hpp.
  class FindingsLock;
  State* pin_hidden_input(State& state, Watch& watch) final;
  void set_stalled(Stall& stall, bool stalled) noexcept final;
  void survey(Object* closing, Survey& survey, bool is_for_other) final;
  void note_cycle(Object* closing) noexcept final;
  void tell_what_keeps(Object* closing) noexcept final;
  void revise(Object* closing, void (Findings::*change)() noexcept) noexcept;
  void inquire(Object* closing) noexcept ACTIVO_DETAIL_NO_LOCK;
  std::string names_of_busy_objects();

  FixedArray<ObjectCount> counts_;
  Hook<ErrorHandler> on_error_;
  std::optional<LiveHost> live_{*this};  // For as long as the Scheduler lives.

  // Written under all locks.
  Atomic<bool> is_suspended_{false};
  bool drops_handler_ = false;
  bool idle_wanted_ = false;
  std::uint64_t times_idle_ = 0;

  alignas(2 * cache_line) Atomic<std::size_t> dealt_{0};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
