// A scheduler with worker threads. Each worker has a work queue of its own, and one worker is
// simply the case of one queue.
//
// A worker's send to an object on its own queue takes that queue's lock, which no other thread is
// likely to want. Any other send goes through the inbox of the object's home.
//
// Two rules keep work from waiting unseen. Whoever unlocks a queue with work in it raises the
// PriorityFloor to that work. And it wakes the queue's worker or, if that one is busy, makes sure
// that a free worker is watching.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <optional>
#include <utility>

#include "activo/detail/scheduler/balancer.hpp"
#include "activo/detail/scheduler/driver.hpp"
#include "activo/detail/scheduler/parking.hpp"
#include "activo/detail/scheduler/priority_floor.hpp"

namespace activo::detail {

class ThreadDriver final : public Driver {
 public:
  ACTIVO_DETAIL_RARE ThreadDriver(std::size_t count, const Order& order)
      : Driver(count, order, false), is_alone_(count == 1), workers_(count), threads_(count) {
    for (std::size_t i = 0; i < count; ++i) workers_[i].index = i;
  }

  // If this throws, the caller must still stop the scheduler.
  ACTIVO_DETAIL_RARE void start() {
    for (Worker& worker : workers_) {
      threads_[worker.index].emplace(
          [kept = Ref<ThreadDriver>::share(this), &worker] { kept->work(worker); });
    }
  }

  ACTIVO_DETAIL_RARE void finish() noexcept override {
    const std::lock_guard lock{joining_};
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->join();
      thread.reset();
    }
  }

  ACTIVO_DETAIL_RARE void set_order(const Order& order) noexcept override {
    Driver::set_order(order);
    for (std::size_t i = 1; i < workers() && shares_one_queue(); ++i) {
      move(queues_[i], queues_[0], Move::all, clock_now());
    }
  }

  ACTIVO_DETAIL_RARE ~ThreadDriver() override {
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->detach();  // A worker has destroyed the Scheduler.
    }
  }

 private:
  // The longest that the watcher sleeps between two looks.
  static constexpr std::chrono::microseconds longest_nap{400};

  // Sending

  bool send(Message& message) noexcept override {
    const Context& here = context();
    if (here.place.host != this || message.options() || is_stopping()) return send_slowly(message);
    const Object& object = object_of(message);
    if (object.home() != here.worker) return send_slowly(message);
    WorkQueue& own = queues_[here.worker];
    own.mutex.lock();
    if (object.home() != here.worker) return own.mutex.unlock(), send_slowly(message);
    own.collect();
    own.admit_plain(message);
    unlock_own(own, message.priority);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool send_slowly(Message& message) noexcept {
    if (refuses()) return false;
    stamp(message);
    Object& object = object_of(message);
    const bool from_worker = context().place.host == this && !is_stopping();
    if (from_worker && send_locked(message, workers_[context().worker])) return true;
    if (!is_alone_ && shares_one_queue() && balancer_.adopt(object, queues_[0])) unlock(queues_[0]);

    const MessageOptions* const options = message.options();
    const bool timed = options && (options->expires || options->due != at_once);
    const Priority priority = message.priority;
    const std::size_t home = is_alone_ ? 0 : object.reserve_home();
    const Inbox::Pushed pushed = queues_[home].inbox.push(message);
    if (timed && !queues_[home].has_timed_mail.load()) queues_[home].has_timed_mail.store(true);
    floor_.raise_to(priority);
    if (pushed == Inbox::Pushed::first && !workers_[home].signal.wake_for_mail() &&
        parking_.wants_watcher()) {
      parking_.summon();
    }
    return pushed != Inbox::Pushed::refused;
  }

  // Admits the message to the worker's own queue, if that is its object's home or can be made so.
  ACTIVO_DETAIL_NOINLINE bool send_locked(Message& message, Worker& me) noexcept {
    Object& object = object_of(message);
    WorkQueue& own = queues_[me.index];
    if (const std::size_t home = object.home(); home == me.index) {
      own.mutex.lock();
    } else {
      if (!workers_[home].signal.is_asleep()) count_crossing(me, home);
      if (shares_one_queue() || !balancer_.adopt(object, own)) return false;
    }
    const bool is_home = object.home() == me.index;
    if (is_home) own.collect_and_admit(message);
    unlock(own);
    return is_home;
  }

  static void count_crossing(Worker& me, std::size_t partner) noexcept {
    ++me.crossings;
    me.partner = partner;
  }

  // Unlocking

  // A quicker unlock() for a busy worker's own queue, where `priority` is the highest that can be
  // new to the floor.
  void unlock_own(WorkQueue& own, Priority priority) noexcept {
    if (!is_alone_ && (floor_.is_below(priority) || parking_.wants_watcher())) return unlock(own);
    own.mutex.unlock();
  }

  ACTIVO_DETAIL_NOINLINE void unlock(WorkQueue& queue) noexcept override {
    Worker& owner = workers_[queue.index];
    const Message* const spare = is_alone_ && queue.running > 0 ? nullptr : queue.first_spare();
    if (spare && !is_alone_) floor_.raise_to(spare->priority);
    const bool has_work = spare || queue.lifetimes.has_candidates();
    const Clock::time_point timer = queue.timers.next();
    const bool is_news =
        has_work || shutdown_.has_stopped() || timer < owner.alarm.load(std::memory_order_relaxed);
    queue.mutex.unlock();
    if (is_news && owner.signal.wake()) return;
    if (!parking_.wants_watcher()) return;
    if (has_work || (parking_.would_miss(timer) && owner.signal.is_busy())) parking_.summon();
  }

  ACTIVO_DETAIL_RARE void hand_over() noexcept override {
    if (is_alone_) return;
    WorkQueue& own = queues_[context().worker];
    own.mutex.lock();
    own.collect();
    const bool has_work = own.has_spare_work();
    balancer_.mark_stuck(own);
    unlock(own);
    if (has_work) parking_.summon(true);
  }

  // Working

  // The body of a worker thread. It returns once the scheduler has stopped.
  ACTIVO_DETAIL_RARE void work(Worker& me) noexcept {
    name_this_thread(me.index);
    context().place.host = this;
    context().worker = me.index;
    WorkQueue& own = queues_[me.index];
    own.mutex.lock();
    for (WorkQueue* queue = &own; !shutdown_.has_stopped();) {
      if (WorkQueue* const next = serve(me, *queue)) {
        queue = next;
      } else if (queue != &own) {
        queue = &switch_queue(*queue, own);
      } else {
        queue = &rest(me, own);
      }
      if (shutdown_.has_stopped() && queue != &own) queue = &switch_queue(*queue, own);
    }
    own.mutex.unlock();
    // The handler may hold a proxy, which would keep this scheduler alive for ever. It may also own
    // the Scheduler, so it goes while this thread still counts as a worker.
    on_error_.exchange(nullptr);
    context().place = {};
  }

  // The functions below that return a queue are called with one queue locked, and return with only
  // the returned one locked.

  // Runs what is in `queue`. Returns the queue to go on with, or null if this one has nothing left.
  ACTIVO_DETAIL_NOINLINE WorkQueue* serve(Worker& me, WorkQueue& queue) noexcept {
    for (bool has_surveyed = false;;) {
      if (needs_more_than_a_look(queue) && do_chore(me, queue)) continue;
      Message* const message = queue.first();
      if (!message) {
        if (!queue.inbox.has_mail() || shutdown_.has_stopped()) return nullptr;
        queue.collect();
        continue;
      }
      if (!floor_.allows(message->priority) && !has_surveyed && queue.ready.order().is_default()) {
        WorkQueue& highest = survey(me, queue, message->priority);
        if (&highest != &queue) return &highest;
        has_surveyed = true;
        continue;
      }
      has_surveyed = false;
      run_message(me, queue, queue.ready.take_first());
      if (--me.turns_until_check == 0) return &check_up(me, queue);
    }
  }

  static bool needs_more_than_a_look(const WorkQueue& queue) noexcept {
    return queue.timers.first() || queue.lifetimes.has_candidates() ||
           !queue.ready.order().is_default() || queue.has_timed_mail.load();
  }

  // Returns whether there was one.
  ACTIVO_DETAIL_NOINLINE bool do_chore(Worker& me, WorkQueue& queue) noexcept {
    // Under a strategy of the user's, any new message may come first.
    const bool timed_mail = queue.has_timed_mail.load() && queue.has_timed_mail.exchange(false);
    if (timed_mail || !queue.ready.order().is_default()) queue.collect();
    const Chore chore = next_chore(queue);
    if (!chore) return false;
    start_working(me);
    run(queue, chore);
    return true;
  }

  void run_message(Worker& me, WorkQueue& queue, Message& message) noexcept {
    start_working(me);
    Object& object = object_of(message);
    if (queue.index != me.index) {
      count_crossing(me, queue.index);
    } else if (!object.extras() && !is_cancelling()) {
      return run_plain(queue, message, object);
    }
    take_turn(queue, message);
  }

  // What take_turn() comes down to for an object with no extras.
  void run_plain(WorkQueue& own, Message& message, Object& object) noexcept {
    own.ready.start(object);
    ++own.turns;
    ++own.running;
    if (own.timers.first()) {
      unlock(own);
    } else {
      unlock_own(own, message.priority);
    }
    Context& here = context();
    here.place.object = &object;
    const Ran ran = message.run(object);
    here.place.object = nullptr;
    own.mutex.lock();
    --own.running;
    own.ran += ran.outcome == FutureState::pending ? 0 : 1;
    own.ready.finish(object);
    own.lifetimes.reconsider(object);
  }

  void start_working(Worker& me) noexcept {
    me.pause = Worker::first_pause;
    if (me.is_watcher) parking_.stop_watching(me);
  }

  ACTIVO_DETAIL_RARE WorkQueue& switch_queue(WorkQueue& from, WorkQueue& to) noexcept {
    unlock(from);
    to.mutex.lock();
    to.collect();
    return to;
  }

  // Returns the queue that has the highest priority, if that is above `priority`.
  ACTIVO_DETAIL_RARE WorkQueue& survey(const Worker& me, WorkQueue& current,
                                       Priority priority) noexcept {
    const PriorityFloor::Word lowered = floor_.lower_to(priority);
    WorkQueue* highest = &current;
    current.mutex.unlock();
    for (WorkQueue& queue : queues_) {
      // A worker says that it is busy before it empties its inbox, so they are read in this order.
      const bool is_empty = !queue.inbox.has_mail() && !workers_[queue.index].signal.is_busy();
      if (is_empty && &queue != &current) continue;
      queue.mutex.lock();
      queue.collect();
      const Message* const first = queue.first_spare();
      if (first && (first->priority > priority ||
                    (first->priority == priority && queue.index == me.index))) {
        priority = first->priority;
        highest = &queue;
      }
      &queue == &current ? queue.mutex.unlock() : unlock(queue);
    }
    floor_.confirm(lowered, priority);
    if (highest != &current) {
      current.mutex.lock();
      unlock(current);
    }
    highest->mutex.lock();
    return *highest;
  }

  // What a busy worker does for the others every few turns.
  ACTIVO_DETAIL_NOINLINE WorkQueue& check_up(Worker& me, WorkQueue& queue) noexcept {
    if (is_alone_) return me.turns_until_check = ~0U, queue;
    const Clock::time_point now = clock_now();
    const bool is_quick = now - std::exchange(me.checked_at, now) < Balancer::long_call / 4;
    me.turns_until_check = me.turns_between_checks =
        is_quick ? (std::min)(me.turns_between_checks * 2, 32U) : 1;
    if (now - me.counting_since >= Balancer::long_call / 2) return rebalance(me, queue, now);
    return queue.index == me.index ? queue : prefer_own(me, queue);
  }

  ACTIVO_DETAIL_RARE WorkQueue& rebalance(Worker& me, WorkQueue& queue,
                                          Clock::time_point now) noexcept {
    WorkQueue& own = queues_[me.index];
    const Clock::duration span = now - std::exchange(me.counting_since, now);
    const bool mostly_crosses =
        Balancer::short_call * std::exchange(me.crossings, 0U) > span * 3 / 2;
    queue.collect();
    if (&queue != &own && mostly_crosses) {
      balancer_.note_given_back(queue, now);
      return switch_queue(queue, own);
    }
    unlock(queue);
    // Of two workers that cross to each other, only one may give way.
    if (mostly_crosses && me.partner < me.index) {
      move(own, queues_[me.partner], Move::give_back, now);
    } else if (shares_one_queue() && me.index != 0) {
      move(own, queues_[0], Move::all, now);
    }
    // Relaxed: it only chooses which of the busy workers takes the trouble.
    Clock::time_point due = next_patrol_.load(std::memory_order_relaxed);
    const bool patrols =
        now >= due && next_patrol_.compare_exchange_strong(due, now + Balancer::long_call,
                                                           std::memory_order_relaxed);
    WorkQueue* const found = patrols ? look_around(me, false).found : nullptr;
    (found ? *found : queue).mutex.lock();
    if (found) me.turns_until_check = 32;
    return found ? *found : &queue == &own ? own : prefer_own(me, queue);
  }

  // A visit goes on only while the worker's own queue is empty.
  ACTIVO_DETAIL_RARE WorkQueue& prefer_own(const Worker& me, WorkQueue& visited) noexcept {
    WorkQueue& own = switch_queue(visited, queues_[me.index]);
    if (own.has_spare_work() || own.timers.next() <= me.checked_at) return own;
    return switch_queue(own, visited);
  }

  // Looking for work. These are called with no lock held.

  enum class Move { half, all, give_back };

  ACTIVO_DETAIL_RARE bool move(WorkQueue& from, WorkQueue& to, Move how,
                               Clock::time_point now) noexcept {
    WorkQueues::lock_both(from, to);
    from.collect();
    const bool moved = balancer_.move(from, to, how != Move::half, now);
    if (how == Move::give_back) balancer_.note_given_back(to, now);
    unlock(from);
    // A thief is about to serve its own queue, and calls for a watcher then if it must.
    how == Move::half ? to.mutex.unlock() : unlock(to);
    return moved;
  }

  struct Survey {
    WorkQueue* found = nullptr;  // The queue to serve: the worker's own, if it has stolen.
    bool traffic = false;
    Clock::time_point next_timer = never;
  };

  ACTIVO_DETAIL_RARE Survey look_around(const Worker& me, bool is_free) noexcept {
    Survey seen;
    const Clock::time_point now = clock_now();
    for (std::size_t step = 1; step < workers() && !seen.found; ++step) {
      WorkQueue& queue = queues_[(me.index + step) % workers()];
      const Worker& owner = workers_[queue.index];
      if (!owner.signal.is_busy()) {
        seen.traffic = seen.traffic || (me.is_watcher && !owner.signal.is_asleep());
        seen.next_timer = (std::min)(seen.next_timer, owner.alarm.load(std::memory_order_relaxed));
        continue;
      }
      queue.mutex.lock();
      const Balancer::Sight sight = balancer_.examine(queue, now, is_free);
      seen.traffic = seen.traffic || sight.traffic;
      seen.next_timer = (std::min)(seen.next_timer, queue.timers.next());
      unlock_after_look(queue);
      if (!sight.take) continue;
      WorkQueue& own = queues_[me.index];
      const bool stolen =
          !shares_one_queue() && move(queue, own, is_free ? Move::half : Move::all, now);
      seen.found = stolen ? &own : &queue;
    }
    return seen;
  }

  // Like unlock(), but it calls for no watcher: the caller has just been one.
  void unlock_after_look(WorkQueue& queue) noexcept {
    Worker& owner = workers_[queue.index];
    const bool is_news =
        queue.has_spare_work() || queue.timers.next() < owner.alarm.load(std::memory_order_relaxed);
    queue.mutex.unlock();
    if (is_news) owner.signal.wake();
  }

  // Waits a little, or until there is work. The worker's own queue is locked, and has none.
  ACTIVO_DETAIL_NOINLINE WorkQueue& rest(Worker& me, WorkQueue& own) noexcept {
    const Clock::time_point timer = own.timers.next();
    me.alarm.store(timer, std::memory_order_relaxed);
    me.signal.start();
    const bool settles = needs_settling();
    own.mutex.unlock();
    if (settles) {
      queues_.lock_all();
      unlock_all();
    }

    const Clock::duration pause = me.pause;
    me.pause = std::min<Clock::duration>(pause * 2, longest_nap);
    const bool has_own_core = workers() - parking_.sleepers() <= cores_;
    const bool spins = pause < spin_time && me.spinning_pays && has_own_core;
    WorkQueue* found = nullptr;
    const bool woken = spins ? me.signal.spin(own.inbox, pause) : sleep(me, pause, timer, found);
    me.signal.end();

    const bool looks = !found && !is_alone_ && !own.inbox.has_mail();
    if (looks && (woken ? me.is_watcher : parking_.try_to_watch(me))) {
      const Survey seen = look_around(me, true);
      found = seen.found;
      me.saw_traffic = seen.traffic;
    }
    if (found) parking_.stop_watching(me);
    WorkQueue& next = found ? *found : own;
    next.mutex.lock();
    next.collect();
    return next;
  }

  // Returns whether the worker was woken. Its last look before the sleep may set `found`.
  ACTIVO_DETAIL_RARE bool sleep(Worker& me, Clock::duration pause, Clock::time_point limit,
                                WorkQueue*& found) noexcept {
    if (!is_alone_ && parking_.go_to_sleep(me, me.saw_traffic)) {
      const Survey seen = look_around(me, true);
      found = seen.found;
      if (!found && seen.traffic) parking_.try_to_watch(me);
      if (!found && !seen.traffic && parking_.keep_time(me, seen.next_timer)) {
        limit = (std::min)(limit, seen.next_timer);
      }
    }
    const Clock::time_point start = clock_now();
    if (me.is_watcher) limit = (std::min)(limit, start + pause);
    const bool woken = found || me.signal.sleep(queues_[me.index].inbox, limit);
    me.spinning_pays = me.is_watcher || clock_now() - start < 4 * spin_time;
    if (!is_alone_) parking_.get_up(me);
    return woken;
  }

  const bool is_alone_;
  // Zero on a single core, where no worker may spin.
  const std::size_t cores_ = has_several_cores() ? (std::max)(usable_cores(), 2U) : 0;
  FixedArray<Worker> workers_;
  Balancer balancer_{queues_};
  PriorityFloor floor_;
  Parking parking_;
  alignas(2 * cache_line) Atomic<Clock::time_point> next_patrol_{at_once};

  Mutex joining_;  // Guards the threads.
  FixedArray<std::optional<Thread>> threads_;
};

}  // namespace activo::detail
