// The scheduler behind the public handle: the inbox, the agenda under one lock, and the workers'
// loop. Objects keep it alive, so it can outlast both the Scheduler and the threads.
//
// Senders never take the lock, except to wake a sleeping worker. A worker takes it once for each
// turn: it empties the inbox into the agenda, picks the first ready object, and runs a batch of
// that object's messages with the lock released.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "activo/detail/scheduler/agenda.hpp"
#include "activo/detail/scheduler/inbox.hpp"
#include "activo/detail/scheduler/parking.hpp"
#include "activo/detail/scheduler/turn.hpp"
#include "activo/stats.hpp"

namespace activo::detail {

class Dispatcher : public Host {
 public:
  enum class Phase { open, draining, cancelling };
  using ErrorHandler = std::function<void(std::exception_ptr)>;

  Dispatcher(std::size_t workers, Order order, bool simulated = false)
      : Host(simulated), workers_(workers), agenda_(workers, std::move(order)), tallies_(workers) {}

  static Dispatcher& of(const Object& object) noexcept {
    return static_cast<Dispatcher&>(object.host());
  }

  // Sending. Any thread that has a proxy.

  // Returns false, and leaves the message with the caller, once shutdown refuses it.
  bool send(Message& message) noexcept {
    if (is_stopping() && (is_cancelling() || !is_own_worker())) return false;
    stamp(message);
    const bool timed =
        message.options() && (message.options()->expires || message.options()->due != at_once);
    const Inbox::Level level = timed ? Inbox::above_all : Inbox::level_of(message.priority);
    const Inbox::Pushed pushed = inbox_.push(message);
    inbox_.alert(level);
    if (pushed == Inbox::Pushed::first && parking_.wanted()) summon();
    return pushed != Inbox::Pushed::refused;
  }

  ObjectExtras& annex_of(Object& object) {
    if (ObjectExtras* const extras = object.extras()) return *extras;
    auto fresh = std::make_unique<ObjectExtras>(object);
    return add_annex(std::move(fresh));
  }

  // Keeps the extras that the object has, if another thread was first.
  ACTIVO_DETAIL_RARE ObjectExtras& add_annex(std::unique_ptr<ObjectExtras> extras) {
    Object& object = extras->object;
    const Lock lock = locked();
    if (!object.extras()) {
      agenda_.add(*extras);
      object.set_annex(std::move(extras));
    }
    return *object.extras();
  }

  // Changes from outside. Any thread.

  void recheck(Object& object) noexcept {
    change([&] { agenda_.note(object, Agenda::ask_guards); });
  }

  void abandon(MessageOptions& terms) noexcept {
    change([&] { agenda_.abandon(terms); });
  }

  // It goes through the inbox, so that it comes after all that was sent before.
  void nudge(MessageOptions& terms) noexcept {
    change([&] {
      if (!agenda_.nudge(terms)) return;
      ++resent_;
      stamp(*terms.message);
      inbox_.push(*terms.message);
    });
  }

  // The last proxy is gone. The caller must keep the object's shell alive.
  ACTIVO_DETAIL_NOINLINE void orphan(Object& object) noexcept {
    Lock lock = locked();
    object.orphan = true;
    reconsider(object, lock);
  }

  // Keeps the object alive, through shutdown too, for work that waits outside the scheduler. The
  // object must have an extras, and this must be its turn.
  void pin(Object& object) noexcept {
    const Lock lock = locked();
    ++object.extras()->pins;
  }

  // The caller must keep the object's shell alive.
  void unpin(Object& object) noexcept {
    Lock lock = locked();
    --object.extras()->pins;
    reconsider(object, lock);
  }

  // As send(), for a pinned object. It is refused only once no worker is left.
  bool send_until_stopped(Message& message) noexcept {
    bool accepted = false;
    change([&] {
      stamp(message);
      accepted = inbox_.push(message) != Inbox::Pushed::refused;
    });
    return accepted;
  }

  void set_suspended(bool suspended) noexcept {
    change([&] { suspended_ = suspended; });
  }

  void set_order(Order order) noexcept {
    change([&] { order = agenda_.set_order(std::move(order)); });
  }

  void set_error_handler(ErrorHandler handler) {
    auto shared = handler ? std::make_shared<ErrorHandler>(std::move(handler)) : nullptr;
    const Lock lock = locked();
    on_error_.swap(shared);
  }

  // A later call can only make the phase stricter.
  ACTIVO_DETAIL_RARE void stop(Phase phase) noexcept {
    change([&] {
      if (phase <= phase_.load(std::memory_order_relaxed)) return;
      inbox_.alert();  // First, so that a call which sees the new phase is the last of its turn.
      phase_.store(phase, std::memory_order_release);
      agenda_.stop(now());
    });
  }

  // Returns false if there is one already.
  bool set_tracer(std::shared_ptr<Tracer> tracer) noexcept {
    const Lock lock = locked();
    if (tracer && agenda_.tracer) return false;
    agenda_.tracer.swap(tracer);
    traced_.store(agenda_.tracer != nullptr, std::memory_order_relaxed);
    return true;
  }

  // Relaxed: it only tells senders to give their messages MessageOptions.
  bool is_traced() const noexcept { return traced_.load(std::memory_order_relaxed); }

  SchedulerStats stats() noexcept {
    Lock lock = locked();
    const bool had_mail = !stopped_ && inbox_.has_mail();
    if (had_mail) collect();
    const auto [asleep, held] = agenda_.count_waiting();
    SchedulerStats counts{agenda_.admitted() - resent_, 0, running_, 0, held, asleep};
    std::uint64_t taken = 0;
    for (const Tally& tally : tallies_) {
      taken += tally.taken.load(std::memory_order_relaxed);
      counts.ran += tally.ran.load(std::memory_order_relaxed);
    }
    counts.queued = static_cast<std::size_t>(counts.accepted - taken) - held - asleep;
    if (had_mail) unlock_and_alert(lock);
    return counts;
  }

  // Waits until the scheduler has stopped, where there are no threads to join.
  virtual void finish() noexcept {}

  virtual void wait_idle() {
    Lock lock = locked();
    if (stopped_ || is_idle()) return;
    if (parking_.summon()) parking_.notify_one();
    const std::uint64_t seen = times_idle_;
    idle_wanted_ = true;
    while (times_idle_ == seen) idle_.wait_until(lock, never);
  }

  // Relaxed: only advice. Under the lock it is exact, and a send that misses it meets a closed
  // inbox or a worker that has seen it.
  bool is_stopping() const noexcept {
    return phase_.load(std::memory_order_relaxed) != Phase::open;
  }
  // The acquire pairs with the release in stop().
  bool is_cancelling() const noexcept final {
    return phase_.load(std::memory_order_acquire) == Phase::cancelling;
  }

  bool is_own_worker() const noexcept {
    const Context* at = &context();
    while (at && at->place.host != this) at = at->outer;
    return at != nullptr;
  }
  std::size_t workers() const noexcept override { return workers_; }

  bool has_error_handler() noexcept override {
    const Lock lock = locked();
    return on_error_ != nullptr;
  }

  ACTIVO_DETAIL_RARE void report(const std::exception_ptr& error) noexcept override {
    Lock lock = locked();
    const std::shared_ptr<ErrorHandler> handler = on_error_;
    lock.unlock();
    if (!handler) return print_failure(error);
    try {
      (*handler)(error);
    } catch (...) {
      print_failure(std::current_exception());
    }
  }

  void hand_over() noexcept override {
    if (workers_ > 1 && inbox_.has_mail()) summon();
  }

  ACTIVO_DETAIL_RARE void set_stalled(Stall& stall, bool stalled) noexcept override {
    Lock lock = locked();
    stalled ? stalls_.push(stall) : stalls_.erase(stall);
    if (is_stopping()) unlock_and_alert(lock);
  }

  // The body of a worker thread. Returns once the scheduler has stopped.
  void work(std::size_t index) noexcept {
    name_this_thread(index);
    context().place.host = this;
    Worker worker{index};
    Lock lock = locked();
    for (bool was_busy = false; !stopped_;) {
      if (do_next(worker, lock)) {
        was_busy = true;
      } else if (!is_stopping() || !wind_down()) {
        if (running_ == 0) announce_idle();
        rest(worker, lock, std::exchange(was_busy, false));
      }
    }
    // The handler may hold a proxy, which would keep this scheduler alive for ever.
    std::shared_ptr<ErrorHandler> handler = std::move(on_error_);
    lock.unlock();
    // These may own the Scheduler, so they go while this still counts as its worker.
    handler = nullptr;
    worker.order = {};
    context().place = {};
  }

 protected:
  using Lock = Parking::Lock;

  struct Worker {
    std::size_t index;
    Order order{};               // Its own copy, for use outside the lock.
    std::uint64_t admitted = 0;  // As of its last rest.
    bool spinning_pays = true;   // Its last sleep was so short that a spin might have saved it.
  };

  Lock locked() noexcept { return Lock{mutex_}; }

  template <class Change>
  void change(Change apply) noexcept {
    Lock lock = locked();
    if (stopped_) return;
    apply();
    unlock_and_alert(lock);
  }

  // Makes every worker, busy or free, look at the agenda again.
  ACTIVO_DETAIL_NOINLINE void unlock_and_alert(Lock& lock) noexcept {
    inbox_.alert();
    rouse(lock);
  }

  // Gets a free worker to look. It may unlock.
  virtual void rouse(Lock& lock) noexcept {
    const bool notify = parking_.summon();
    lock.unlock();
    if (notify) parking_.notify_one();
  }

  void stamp(const Message& message) const noexcept {
    if (message.options() && is_traced()) message.options()->sent = now();
  }

  ACTIVO_DETAIL_NOINLINE void summon() noexcept {
    Lock lock = locked();
    rouse(lock);
  }

  static void destroy(Object& object) noexcept {
    object.destroy_instance();
    object.release();
  }

  // Something that kept the object alive is gone. With no worker left, the caller destroys it.
  void reconsider(Object& object, Lock& lock) noexcept {
    if (!stopped_) {
      agenda_.note(object, 0);
      unlock_and_alert(lock);
    } else if (object.orphan && !(object.extras() && object.extras()->pins > 0)) {
      agenda_.retire(object);
      lock.unlock();
      tear_down<destroy>(object);
    }
  }

  bool can_run() const noexcept { return agenda_.first_ready() && (!suspended_ || is_stopping()); }

  bool is_idle() const noexcept {
    return running_ == 0 && !inbox_.has_mail() && !agenda_.has_reviews() && !can_run() &&
           agenda_.next_timer() > now();
  }

  void announce_idle() noexcept {
    if (!std::exchange(idle_wanted_, false)) return;
    ++times_idle_;
    idle_.notify_all();
  }

  // `again` was sent last, by a step that has just ended.
  void collect(Message* again = nullptr) noexcept {
    const Clock::time_point timer = agenda_.next_timer();
    for (Message* next = inbox_.take_all(); next;) agenda_.admit(*std::exchange(next, next->next));
    if (again) {
      stamp(*again);
      agenda_.admit(*again);
    }
    if (agenda_.next_timer() < timer) inbox_.alert();  // Turns in progress know only the old one.
  }

  // Does the most urgent thing that there is, and returns false if there is none.
  bool do_next(Worker& worker, Lock& lock) noexcept {
    const Inbox::Watch watch = inbox_.watch();
    collect();
    if (agenda_.next_timer() != never) {
      if (Message* const late = agenda_.fire_timers(now())) {
        unlocked(lock, nullptr, [&] { late->discard(make_error<Timeout>()); });
        return true;
      }
    }
    if (Object* const finished = agenda_.review()) {
      unlocked(lock, finished, [&] { destroy(*finished); });
    } else if (!can_run()) {
      return false;
    } else if (worker.order != agenda_.order()) {
      // The old strategy's destructor is user code.
      Order old = std::exchange(worker.order, agenda_.order());
      unlocked(lock, nullptr, [&] { old = {}; });
    } else {
      take_turn(worker, lock, watch);
    }
    return true;
  }

  void take_turn(Worker& worker, Lock& lock, Inbox::Watch watch) noexcept {
    Object& object = agenda_.lend(worker.index);
    if (const Object* const rival = agenda_.first_ready(); rival && workers_ > 1) {
      inbox_.alert(Inbox::level_of(rival->queue.front().priority));
    }
    Turn turn{object, worker.order, is_cancelling(),       inbox_,
              mutex_, agenda_,      tallies_[worker.index]};
    if (object.queue.has_several() && has_threads_) turn.plan_batch(watch, workers_ > 1);
    unlocked(lock, object.crew() ? &object.crew()->pool() : &object, [&] { turn.run(); });
    agenda_.take_back(object, worker.order);
    if (turn.again()) collect(turn.again());
  }

  // Runs user code with the lock released, on the turn of `object` if that is not null.
  template <class Work>
  void unlocked(Lock& lock, const Object* object, Work work) noexcept {
    ++running_;
    if (has_threads_) parking_.delegate(can_run() || agenda_.has_reviews(), agenda_.next_timer());
    lock.unlock();
    context().place.object = object;
    work();
    context().place.object = nullptr;
    lock.lock();
    --running_;
  }

  ACTIVO_DETAIL_NOINLINE void rest(Worker& worker, Lock& lock, bool was_busy) noexcept {
    const bool traffic = std::exchange(worker.admitted, agenda_.admitted()) != agenda_.admitted();
    const bool spin = was_busy && worker.spinning_pays && !parking_.has_spinner();
    if (spin && has_several_cores()) return parking_.spin(lock);
    const bool others_busy = running_ > 0 || suspended_;
    const bool nap = traffic && (others_busy || parking_.has_spinner()) && !parking_.has_napper();
    const Clock::time_point start = clock_now();
    parking_.sleep(lock, nap, others_busy, agenda_.next_timer());
    worker.spinning_pays = nap || clock_now() - start < 4 * spin_time;
  }

  // For a worker that finds nothing to do during shutdown. Returns false if it should rest.
  ACTIVO_DETAIL_RARE bool wind_down() noexcept {
    std::size_t stalled = 0;
    for (const Stall* stall = stalls_.front(); stall; stall = stall->next) {
      if (!stall->awaited.ended()) ++stalled;
    }
    if (running_ > stalled) return false;  // A call that is running may yet open a guard.
    if (agenda_.cancel_all_held()) return true;
    if (running_ > 0) return false;
    if (inbox_.close()) {
      stopped_ = true;
      announce_idle();
      parking_.notify_all();
    }
    return true;
  }

  // Senders read these.
  Inbox inbox_;
  alignas(2 * cache_line) Atomic<Phase> phase_{Phase::open};
  Atomic<bool> traced_{false};
  const std::size_t workers_;
  bool has_threads_ = true;  // Fixed by the constructors.

  alignas(2 * cache_line) BriefMutex mutex_;  // Guards the rest.
  Agenda agenda_;
  std::vector<Tally> tallies_;
  std::uint64_t resent_ = 0;  // Messages that were admitted a second time without being taken.
  std::size_t running_ = 0;   // Workers that are in user code.
  List<Stall> stalls_;        // Those of them that wait for this scheduler.
  bool suspended_ = false;
  bool stopped_ = false;
  bool idle_wanted_ = false;
  std::uint64_t times_idle_ = 0;
  BriefCondition idle_;
  std::shared_ptr<ErrorHandler> on_error_;
  Parking parking_{inbox_};
};

}  // namespace activo::detail
