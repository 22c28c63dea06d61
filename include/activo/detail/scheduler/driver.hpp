// The implementation of a Scheduler: its work queues, and the operations on them that do not depend
// on which threads run them. ObjectService derives from Driver, and adds the operations on single
// objects. From that derive ThreadDriver, which has worker threads, and ManualDriver, which borrows
// the caller's thread.
//
// Objects keep their driver alive, so a driver can outlast both the Scheduler and the threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "activo/detail/scheduler/hooks.hpp"
#include "activo/detail/scheduler/shutdown.hpp"
#include "activo/detail/scheduler/turn.hpp"
#include "activo/stats.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Driver : public ObjectHost {
 public:
  // Any thread may call the public functions.

  std::size_t workers() const noexcept final { return queues_.size(); }
  bool is_own_worker() const noexcept { return is_worker_of(*this); }

  ACTIVO_DETAIL_RARE void set_suspended(bool suspended) noexcept {
    queues_.lock_all();
    for (WorkQueue& queue : queues_) queue.paused = suspended && !is_stopping();
    is_suspended_.store(suspended, std::memory_order_relaxed);
    queues_.choose_one_or_many();
    unlock_all();
    if (suspended) BlockedThread::announce();
  }

  // Relaxed: BlockedThread::announce() orders a suspension for those who watch for one.
  bool runs_by_itself() const noexcept override {
    return !is_suspended_.load(std::memory_order_relaxed) || is_stopping();
  }

  ACTIVO_DETAIL_RARE virtual void set_order(const Order& order) noexcept {
    queues_.lock_all();
    // The old strategy's destructor is user code, so this copy delays it until the locks are
    // released.
    const Order old = queues_[0].ready.order();
    for (WorkQueue& queue : queues_) queue.set_order(order);
    queues_.choose_one_or_many();
    unlock_all();
  }

  void set_error_handler(ErrorHandler handler) {
    on_error_.exchange(handler ? std::make_shared<ErrorHandler>(std::move(handler)) : nullptr);
  }

  // Returns false if there is a tracer already. Relaxed: `traced_` only tells senders to record the
  // time of sending. The tracer itself is published by the lock in Hook.
  bool start_tracing(std::shared_ptr<Tracer> tracer) noexcept {
    if (!tracer_.set_unless_taken(std::move(tracer))) return false;
    traced_.store(true, std::memory_order_relaxed);
    return true;
  }

  void stop_tracing() noexcept {
    traced_.store(false, std::memory_order_relaxed);
    tracer_.exchange(nullptr);
  }

  // Steps 1 and 2 of shutdown.hpp. A later call can only make the phase stricter.
  ACTIVO_DETAIL_RARE void stop(Phase next) noexcept {
    queues_.lock_all();
    drops_handler_ = drops_handler_ || is_own_worker();
    if (!is_stopping()) long_from_ = clock_now() + long_shutdown;
    if (next > phase() && !shutdown_.has_stopped()) begin(next);
    // A sender that is blocked on a full object must be released at once, even if every worker is
    // in a long call.
    Chain<Room> rooms;
    for (WorkQueue& queue : queues_) rooms.append(std::exchange(queue.rooms_to_tell, {}));
    unlock_all();
    tell_all(rooms);
  }

  // Returns once the scheduler has stopped. It must not be called on one of the workers.
  virtual void finish() noexcept = 0;

  ACTIVO_DETAIL_RARE virtual void wait_idle() noexcept {
    queues_.lock_all();
    const std::uint64_t seen = times_idle_;
    idle_wanted_ = true;
    unlock_all();
    std::unique_lock lock{queues_[0].mutex};
    while (times_idle_ == seen) changed_.wait_until(lock, never);
  }

  ACTIVO_DETAIL_RARE SchedulerStats stats() noexcept {
    SchedulerStats counts;
    std::uint64_t left = 0;  // Messages that have left for good, not counting stale ones.
    queues_.lock_all();
    for (const WorkQueue& queue : queues_) {
      counts.accepted += queue.accepted();
      counts.ran += queue.ran;
      counts.running += queue.running;
      left += queue.turns - queue.refusals + queue.swept - queue.stand_ins;
      counts.refused += queue.refused;
      counts.dropped += queue.dropped;
      for (const ObjectExtras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        counts.sleeping += at->sleepers;
        if (at->object.running == 0) counts.held += at->guarded.size();
      }
    }
    unlock_all();
    counts.queued =
        static_cast<std::size_t>(counts.accepted - left) - counts.held - counts.sleeping;
    return counts;
  }

 protected:
  ACTIVO_DETAIL_RARE Driver(std::size_t count, const Order& order, bool simulated)
      : ObjectHost(simulated), queues_(count), counts_(count) {
    for (std::size_t i = 0; i < count; ++i) {
      queues_[i].ready.set_order(order);
      counts_[i].host = this;
      counts_[i].home = i;
    }
    queues_.choose_one_or_many();
  }

  ACTIVO_DETAIL_RARE ~Driver() override = default;

  // Unlocks a queue, and makes sure that some thread will come for the work in it.
  virtual void unlock(WorkQueue& queue) noexcept = 0;

  // Calls unlock(), and then does the work that must not be done under the lock because it runs
  // user code. That is to end the waits for room that have been decided, and to throw away the
  // messages in `ended` and those that a sweep finds.
  ACTIVO_DETAIL_NOINLINE void unlock_and_tell(WorkQueue& queue,
                                              Chain<Message> ended = {}) noexcept {
    ended.append(queue.sweep());
    const Chain<Room> rooms = std::exchange(queue.rooms_to_tell, {});
    Chain<Event::Signal> happened = std::exchange(queue.happened, {});
    unlock(queue);
    while (Event::Signal* const signal = happened.pop()) signal->fire();
    tell_all(rooms);
    while (Message* const message = ended.pop()) {
      message->throw_away(message->mark == Message::Mark::stale);
    }
  }

  // Calls settle(), and then unlock() for each queue.
  ACTIVO_DETAIL_RARE void unlock_all() noexcept {
    settle();
    for (WorkQueue& queue : queues_) unlock(queue);
  }

  // Takes the next steps of a shutdown, and releases wait_idle() if the scheduler is idle. The
  // caller holds all locks.
  ACTIVO_DETAIL_RARE void settle() noexcept {
    while (is_stopping() && shutdown_.advance(queues_, *this)) begin(Phase::draining);
    if (shutdown_.has_stopped()) changed_.notify_all();
    if (!idle_wanted_ || !queues_.are_idle(now())) return;
    idle_wanted_ = false;
    ++times_idle_;
    changed_.notify_all();
  }

  // Whether a worker that runs out of work must call settle(). The caller holds at least one lock.
  bool needs_settling() const noexcept { return idle_wanted_ || is_stopping(); }

  // Whether the shutdown refuses a message from the calling thread.
  bool refuses() const noexcept {
    if (!is_stopping()) return false;
    return is_cancelling() || !(is_own_worker() || context().acts_for.host == this);
  }

  // The scheduler has stopped, and the caller holds no lock. If one of its own calls has shut it
  // down, the error handler may own the Scheduler, and nothing else would then destroy either.
  void let_go() noexcept {
    queues_[0].mutex.lock();
    const std::unique_ptr<Watch> watch = std::move(shutdown_.findings.watch);
    const bool drops_handler = drops_handler_;
    queues_[0].mutex.unlock();
    if (drops_handler) on_error_.exchange(nullptr);
  }

  // Records the time of sending, if a tracer needs it.
  void stamp(const Message& message) const noexcept {
    if (message.options() && is_traced()) message.options()->sent = now();
  }

  // Work other than a message, which a worker does outside the lock before it chooses the next
  // message.
  struct Chore {
    Message* late = nullptr;  // A message to fail with Timeout.
    Closing::Due due{};
    bool has_inquiry = false;  // One for the scheduler's own shutdown.
    bool has_news = false;

    explicit operator bool() const noexcept {
      return late || due.finished || due.in_doubt || has_inquiry || has_news;
    }
  };

  // The three functions below are called with the queue locked, and return with it locked.

  Chore next_chore(WorkQueue& queue) noexcept {
    if (Message* const late = queue.timers.first() ? queue.fire_timers(now()) : nullptr) {
      return {late};
    }
    if (!queue.has_chores()) return {};
    queue.collect();
    return {nullptr, Closing::take_due(queue), std::exchange(queue.has_inquiry, false),
            queue.has_news()};
  }

  ACTIVO_DETAIL_NOINLINE void run(WorkQueue& queue, Chore chore) noexcept {
    ++queue.running, ++queue.chores;
    {
      // Another worker may destroy the object as soon as its inquiry is over.
      const Ref<Object> in_doubt = Ref<Object>::share(chore.due.in_doubt);
      unlock_and_tell(queue);
      context().place.object = chore.due.finished;
      if (chore.due.finished) Lifetimes::destroy(*chore.due.finished);
      context().place.object = nullptr;
      if (chore.late) chore.late->discard(make_error<Timeout>());
      if (in_doubt) inquire(in_doubt.get());
      if (chore.has_inquiry) inquire(nullptr);
    }
    queue.mutex.lock();
    --queue.running, --queue.chores;
  }

  // Gives a turn to `message`, which queue.ready.take_first() has returned. `is_quiet` says that no
  // other thread needs to be told of the work that is left in the queue.
  ACTIVO_DETAIL_NOINLINE void take_turn(WorkQueue& queue, Message& message,
                                        bool is_quiet) noexcept {
    Object& object = object_of(message);
    if (object.extras() && object.extras()->is_unbuilt && object.phase() != Phase::cancelling) {
      return build(queue, message);
    }
    const Priority priority = message.priority;
    const Clock::time_point sent = message.options() ? message.options()->sent : at_once;
    Turn turn{queue, message, context().worker, is_cancelling()};
    ++queue.running;
    Context& here = context();
    here.place.object = &object;
    if (queue.has_news()) {
      unlock_and_tell(queue);
    } else {
      is_quiet ? queue.mutex.unlock() : unlock(queue);
    }
    here.inherited = turn.inherited();
    here.key_line = turn.key_line();
    const Clock::time_point started = sent == at_once ? at_once : now();
    const FutureState outcome = turn.run([&] { unlock_and_tell(queue); });
    if (sent != at_once) trace({object, here.worker, priority, sent, started, now(), outcome});
    here.inherited = Priority::normal;
    here.key_line = nullptr;
    here.place.object = nullptr;
    queue.mutex.lock();
    --queue.running;
    if (turn.goes_again()) stamp(message);
    turn.finish();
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

  // Makes an Inquiry for the shutdown of `closing`, or with null for the scheduler's own.
  virtual void inquire(Object* closing) noexcept = 0;

  WorkQueues queues_;
  ShutdownSteps shutdown_;
  Hook<ErrorHandler> on_error_;
  BriefCondition changed_;  // Its waiters hold the first queue's lock.
  // When to say what keeps the shutdown going. It is used under the first queue's lock.
  Clock::time_point long_from_ = never;

 private:
  // An object that a worker makes has that worker's queue as its first home. Other objects are
  // spread over the queues in rotation. Relaxed: `dealt_` affects only that choice.
  ObjectCount& count_for_new_object() noexcept final {
    if (workers() == 1 || queues_.use_one()) return counts_[0];
    if (Context& here = context(); here.place.host == this) {
      here.depth_first_sends = (std::min)(here.depth_first_sends + 2, 256U);
      return counts_[here.worker];
    }
    return counts_[dealt_.fetch_add(1, std::memory_order_relaxed) % workers()];
  }

  ACTIVO_DETAIL_RARE void begin(Phase next) noexcept {
    set_phase(next);
    shutdown_.begin(queues_, next);
  }

  const Context& context_of_caller() const noexcept final { return context(); }
  bool wait_here(Wait& wait) final { return wait.run(); }
  void note_long_wait() noexcept override {}

  ACTIVO_DETAIL_RARE void set_stalled(Stall& stall, bool stalled) noexcept final {
    queues_.lock_all();
    shutdown_.set_stalled(stall, stalled);
    if (stalled && shutdown_.findings.answer != Findings::Answer::goes_on)
      shutdown_.findings.doubt();
    unlock_all();
  }

  // Runs the object's constructor, in a turn of its own. `first` is the object's first message,
  // which goes back to the ready queue meanwhile.
  ACTIVO_DETAIL_RARE void build(WorkQueue& queue, Message& first) noexcept {
    Object& object = object_of(first);
    ObjectExtras& extras = *object.extras();
    queue.ready.put_back(first);
    queue.ready.occupy(object);
    ++queue.running;
    context().place.object = &object;
    unlock(queue);
    try {
      std::exchange(extras.builder, nullptr)->build(object);
    } catch (...) {
      extras.failure = std::current_exception();
    }
    context().place.object = nullptr;
    queue.mutex.lock();
    --queue.running;
    extras.is_unbuilt = false;
    extras.is_plain = extras.has_plain_settings() && !extras.failure && !object.is_closed();
    queue.ready.finish(object);
    if (extras.own_order) queue.ready.offer_first(object);
    queue.announce_if_idle(extras);
    queue.lifetimes.reconsider(object);
  }

  ACTIVO_DETAIL_RARE void trace(const Span& span) noexcept {
    const std::shared_ptr<Tracer> tracer = tracer_.get();
    if (tracer && span.outcome != FutureState::pending) tracer->record(span);
  }

  ACTIVO_DETAIL_RARE static void print(const std::exception_ptr& error) noexcept {
    try {
      const Named* const object = context().failed_object;
      print_failure(error, object ? object->name().c_str() : nullptr);
    } catch (const std::bad_alloc&) {
      print_failure(error);
    }
  }

  static void tell_all(Chain<Room> rooms) noexcept {
    if (!rooms.empty()) Room::tell_all(rooms);
  }

  FixedArray<ObjectCount> counts_;
  Hook<Tracer> tracer_;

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
