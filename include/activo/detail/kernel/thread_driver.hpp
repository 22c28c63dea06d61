// A scheduler with worker threads. Each worker has a work queue of its own, and one worker is
// simply the case of one queue.
//
// A worker's send to an object on its own queue takes that queue's lock, which no other thread is
// likely to want. Any other send goes through the inbox of the object's home.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "activo/detail/kernel/driver_inquiries.hpp"
#include "activo/detail/kernel/driver_messages.hpp"
#include "activo/detail/kernel/driver_objects.hpp"
#include "activo/detail/kernel/resting.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class ThreadDriver final : public Driver<> {
 public:
  ACTIVO_DETAIL_RARE ThreadDriver(std::size_t count, const OrderMaker& strategy)
      : Driver(count, strategy, false), threads_(count) {}

  ACTIVO_DETAIL_RARE ~ThreadDriver() override {
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->detach();  // A worker has destroyed the Scheduler.
    }
  }

  ACTIVO_DETAIL_RARE void start(const Setup& setup) {
    try {
      for (std::size_t i = 0; i < workers(); ++i) {
        threads_[i].emplace([kept = Ref<ThreadDriver>::share(this), setup, i] {
          name_this_thread(kept->label.empty() ? "activo" : kept->label.c_str(), i);
          if (setup.on_start) setup.on_start(setup.data, i);
          kept->work(i);
        });
      }
    } catch (...) {
      abandon();
      throw;
    }
  }

 private:
  ACTIVO_DETAIL_RARE void await_stop() noexcept override {
    queues_[0].mutex.lock();
    while (!shutdown_.has_stopped()) queues_[0].mutex.wait_until(changed_, tell_if_long());
    queues_[0].mutex.unlock();
    const std::lock_guard lock{joining_};
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->join();
      thread.reset();
    }
  }

  bool has_threads() const noexcept override { return true; }

  ACTIVO_DETAIL_RARE void show_turns(Onlooker& onlooker) noexcept override
      ACTIVO_DETAIL_UNDER_LOCK {
    if (workers_.is_single) {
      if (Object* const object = queues_[0].ready.latest())
        onlooker.see_turn(*object, 0, queues_[0].turns);
      return;
    }
    for (std::size_t i = 0; i < workers(); ++i) {
      if (Object* const object = workers_[i].object.load(std::memory_order_relaxed))
        onlooker.see_turn(*object, i, workers_[i].turn_number());
    }
  }

  bool has_turn(std::size_t worker, const Object& object) noexcept override {
    return workers_[worker].object.load(std::memory_order_relaxed) == &object;
  }

  ACTIVO_DETAIL_RARE void gather_objects() noexcept override ACTIVO_DETAIL_UNDER_LOCK {
    for (std::size_t i = 1; i < workers(); ++i) {
      WorkQueue& queue = queues_[i];
      Balancer::pass_objects(queue, queues_[0], 0);
      // A message that is held or asleep can become ready with no send that would gather it.
      queue.lifetimes.show_waiting([&](Object& object) ACTIVO_DETAIL_UNCHECKED {
        if (object.load() == 0) queue.try_pass(object, queues_[0]);
      });
    }
  }

  // Sending

  // A worker admits its message itself if its own queue is the object's home, or can be made so.
  bool send(Message& message, unsigned how) noexcept override {
    const Context& here = context();
    if (here.place.host != this) return send_from_afar(message, how);
    WorkQueue& own = *here.own_queue;
    const bool is_usual = (here.depth_first_sends | static_cast<unsigned>(here.inherited)) == 0;
    if (!is_usual || !own.mutex.try_lock_at_once()) return prepare_and_send(message, how);
    if (message.object->home_if_open() != own.index_if_open || own.inbox.has_mail()) {
      own.mutex.unlock();
      return prepare_and_send(message, how);
    }
    // Each call here is a tail call, so this function needs no stack frame.
    if (own.try_to_append(message)) return unlock_own(own, message);
    return own.is_shared ? admit_among_workers(own, message) : admit_alone(own, message);
  }

  ACTIVO_DETAIL_NOINLINE static bool admit_alone(WorkQueue& own,
                                                 Message& message) noexcept ACTIVO_DETAIL_UNLOCKS {
    own.admit_any(message);
    own.mutex.unlock();
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool admit_among_workers(WorkQueue& own,
                                                  Message& message) noexcept ACTIVO_DETAIL_UNLOCKS {
    own.admit_slowly(message);
    return unlock_after_sending(own, message);
  }

  void nudge(Timed& message) noexcept override {
    const Context& here = context();
    if (here.place.host != this) return Driver::nudge(message);
    WorkQueue& own = *here.own_queue;
    if (!own.mutex.try_lock_at_once()) return Driver::nudge(message);
    if (message.object->home() == own.index && !own.inbox.has_mail() && own.try_to_wake(message))
      return void(unlock_own(own, message));
    own.mutex.unlock();
    Driver::nudge(message);
  }

  ACTIVO_DETAIL_INLINE bool unlock_own(WorkQueue& own,
                                       const Message& message) noexcept ACTIVO_DETAIL_UNLOCKS {
    return own.is_shared ? unlock_after_sending(own, message) : (own.mutex.unlock(), true);
  }

  ACTIVO_DETAIL_NOINLINE bool unlock_after_sending(WorkQueue& own, const Message& message) noexcept
      ACTIVO_DETAIL_UNLOCKS {
    ++own.own_sends;
    const bool is_quiet =
        !message.has(Message::armed) && workers_.may_unlock_quietly(message.priority);
    is_quiet ? own.mutex.unlock() : workers_.unlock(own);
    return true;
  }

  // Does what a worker's send needs only now and then, before the message can be admitted.
  ACTIVO_DETAIL_NOINLINE bool prepare_and_send(Message& message, unsigned how) noexcept {
    Worker& me = workers_[context().worker];
    WorkQueue& own = queues_[me.index];
    Object& object = *message.object;
    if (is_stopping() || !lock_own_queue(me, object)) return send_from_afar(message, how);
    if (object.home_if_open() != own.index_if_open)
      return workers_.unlock(own), send_from_afar(message, how);
    settle_priority(message, how);
    own.collect();
    if (unsigned& credit = context().depth_first_sends; credit > 0) {
      --credit;
      if (me.depth_first.try_admit(own, message, object)) return workers_.unlock(own), true;
    }
    own.admit_newest(message);
    workers_.unlock(own);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool send_from_afar(Message& message, unsigned how) noexcept {
    if (refuses()) return refuse(message, how);
    Object& object = *message.object;
    const std::uint64_t closings = closings_.load();
    if ((closings != 0 && object.is_closed()) || has_observer_.load(std::memory_order_relaxed))
      return send_locked(message, how);
    settle_priority(message, how);
    if (gather(object)) workers_.unlock(queues_[0]);
    return send_mail(message, how, closings);
  }

  // The object may be closed between the sender's check and its push. The closing thread increments
  // `closings_` and then empties the inbox, while the sender pushes and then reads `closings_`. All
  // four operations are seq_cst. So a sender whose message came too late sees a changed count, and
  // finds its message in `late_mail`.
  ACTIVO_DETAIL_INLINE bool send_mail(Message& message, unsigned how,
                                      std::uint64_t closings) noexcept {
    message.sequence = name_of_sender();
    context().waits_in_a_row = 0;
    WorkQueue* const queue =
        workers_.push(message, (how & is_urgent) != 0 || message.is(Message::timed));
    if (!queue) return refuse(message, how);
    return closings_.load() == closings || send_again_if_late(*queue, how);
  }

  // Identifies the calling thread, so that it can recognise its own message in `late_mail`.
  static std::uint64_t name_of_sender() noexcept {
    return reinterpret_cast<std::uintptr_t>(&context());
  }

  ACTIVO_DETAIL_RARE bool send_again_if_late(WorkQueue& queue, unsigned how) noexcept {
    queue.mutex.lock();
    queue.collect();
    Message* own = queue.late_mail.first();
    while (own && own->sequence != name_of_sender()) own = queue.late_mail.after(*own);
    if (own) own->unlink();
    workers_.unlock(queue);
    return !own || send_locked(*own, how);
  }

  // If gather() returns true, it leaves the first queue locked. If lock_own_queue() returns true,
  // it leaves the worker's own queue locked.

  // Moves an idle object to the first queue, if all objects are to be there.
  bool gather(Object& object) noexcept ACTIVO_DETAIL_MAY_LOCK ACTIVO_DETAIL_UNCHECKED {
    return !workers_.is_single && queues_.use_one() && balancer_.adopt(object, queues_[0]);
  }

  // Returns whether the calling worker's queue is the object's home, or has been made so. The
  // object may have moved away before the lock was taken, so the caller must check the home again.
  ACTIVO_DETAIL_INLINE bool lock_own_queue(Worker& me, Object& object) noexcept
      ACTIVO_DETAIL_MAY_LOCK ACTIVO_DETAIL_UNCHECKED {
    WorkQueue& own = queues_[me.index];
    const std::size_t home = object.home();
    if (home == me.index) return own.mutex.lock(), true;

    // Each try reads a cache line that the object's worker writes, so a stream of sends gives up.
    constexpr unsigned most_tries = 1024;
    const bool may_adopt = me.adoptions_left > 0 && me.tally.crossings < most_tries &&
                           !me.is_in_long_call() && !queues_.use_one();
    if (!may_adopt || !balancer_.adopt(object, own)) return ++me.tally.crossings, false;
    --me.adoptions_left;
    return true;
  }

  Home* lock_to_send(Message& message, unsigned how) noexcept override ACTIVO_DETAIL_MAY_LOCK
      ACTIVO_DETAIL_UNCHECKED {
    const Context& here = context();
    if (here.place.host != this || here.inherited != Priority::normal)
      return prepare_and_lock(message, how);
    WorkQueue& own = *here.own_queue;
    if (!own.mutex.try_lock_at_once()) return prepare_and_lock(message, how);
    if (message.object->home_if_open() == own.index_if_open && !own.inbox.has_mail()) return &own;
    own.mutex.unlock();
    return prepare_and_lock(message, how);
  }

  ACTIVO_DETAIL_NOINLINE Home* prepare_and_lock(Message& message, unsigned how) noexcept
      ACTIVO_DETAIL_MAY_LOCK ACTIVO_DETAIL_UNCHECKED {
    settle_priority(message, how);
    WorkQueue& home = lock_nearest_home(*message.object);
    return accepts(home, *message.object) ? &home : (workers_.unlock(home), nullptr);
  }

  WorkQueue& lock_nearest_home(Object& object) noexcept ACTIVO_DETAIL_LOCKS {
    if (context().place.host == this && lock_own_queue(workers_[context().worker], object)) {
      WorkQueue& own = *context().own_queue;
      if (object.home() == own.index) return own;
      own.mutex.unlock();
    }
    if (gather(object)) return queues_[0];
    return queues_.lock_home(object);
  }

  void unlock_and_wake(WorkQueue& queue) noexcept override ACTIVO_DETAIL_UNLOCKS {
    workers_.unlock(queue);
  }

  void unlock_all_and_wake() noexcept override ACTIVO_DETAIL_UNLOCKS { workers_.unlock_all(); }

  void hand_over() noexcept override {
    if (workers_.is_single) return;
    if (balancer_.mark_stuck(queues_[context().worker])) workers_.parking.summon(true);
  }

  // Working

  // The body of a worker thread. Between the steps of its loop, the worker holds the lock of
  // `queue`.
  ACTIVO_DETAIL_RARE void work(std::size_t index) noexcept {
    context().reports_to = context().place.host = this;
    context().waiter = &OwnedScheduler<Unused>::wait;
    context().code = &future_code;
    context().worker = index;
    context().own_queue = &queues_[index];
    Worker& me = workers_[index];
    WorkQueue& own = queues_[index];
    own.mutex.lock();
    for (WorkQueue* queue = &own; queue != &own || !shutdown_.has_stopped();) {
      if ((queue != &own) != me.is_visiting.load(std::memory_order_relaxed)) {
        me.is_visiting.store(queue != &own, std::memory_order_relaxed);
      }
      const std::uint64_t turns = workers_.is_single ? own.turns : me.turns_until_check;
      WorkQueue* const next =
          workers_.is_single ? serve<false>(me, *queue) : serve<true>(me, *queue);
      if ((workers_.is_single ? own.turns : me.turns_until_check) != turns)
        me.pause = Worker::first_pause;
      if (next) {
        queue = next;
      } else if (queue != &own) {
        queue = &workers_.go_from(*queue, own);
      } else if (!shutdown_.has_stopped()) {
        queue = &rest(me, own);
      }
    }
    own.mutex.unlock();
    // The destructor of a Scheduler that the error handler owns must not join this thread. So this
    // is done while the thread still counts as a worker.
    let_go();
    context().place = {};
    context().reports_to = nullptr;
    context().own_queue = nullptr;
  }

  // Waits for a while or until there is work, and returns the queue to serve, with its mail
  // admitted.
  WorkQueue& rest(Worker& me, WorkQueue& own) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const bool settles = needs_settling();
    Resting::start(me, own);
    if (settles) {
      queues_.lock_all();
      unlock_all();
    }
    WorkQueue& next = resting_.pause(me, own);
    own.end_idleness();
    next.mutex.lock();
    next.collect();
    return next;
  }

  // A look at all queues. It counts only for the message that was next when it began, because a
  // later one may have been sent after a message that the look has missed.
  struct Look {
    const Message* message = nullptr;  // Only compared, since it may be gone.
    std::uint64_t sequence = 0;
    Priority highest{};  // What the look has found.
  };

  // Runs what is in `queue`. Returns null if nothing is left, or else the queue to go on with,
  // which is then the one that is locked.
  template <bool IsShared>
  ACTIVO_DETAIL_NOINLINE WorkQueue* serve(Worker& me,
                                          WorkQueue& queue) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    [[maybe_unused]] Look look;
    [[maybe_unused]] const bool is_own = queue.index == me.index;
    for (;;) {
      Message* message = queue.ready.front();
      if (!message || !is_all_clear(queue, *message)) {
        if (!attend(me, queue)) return nullptr;
        message = queue.first();
        if (!message || me.has_done_chore ||
            queue.mail_priority.load() > static_cast<int>(message->priority)) {
          look.message = nullptr;
          continue;
        }
      }
      // Usually no other queue has a higher priority, and no other worker needs to hear of this
      // turn.
      bool is_quiet = !IsShared || (is_own && queue.timers.is_empty() && !me.is_lookout &&
                                    workers_.is_calm(message->priority));
      if (!is_quiet) {
        if (WorkQueue* const best = look_for_higher(me, queue, *message, look)) {
          if (best != &queue) return best;
          continue;
        }
        is_quiet = is_own && workers_.may_unlock_quietly(message->priority);
      }
      if constexpr (IsShared) look.message = nullptr;
      Object& object = *message->object;
      queue.ready.start(*message, object);
      if constexpr (IsShared) me.object.store(&object, std::memory_order_relaxed);
      take_turn(queue, *message, object, is_quiet);
      if constexpr (IsShared) me.object.store(nullptr, std::memory_order_relaxed);
      if (IsShared && --me.turns_until_check == 0)
        return me.pause = Worker::first_pause, &balancer_.check_up(me, queue);
    }
  }

  // Returns null if the message may start. Otherwise it looks at all queues, and
  // returns the one to go on with.
  ACTIVO_DETAIL_NOINLINE WorkQueue* look_for_higher(Worker& me, WorkQueue& queue,
                                                    const Message& next,
                                                    Look& look) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    workers_.note_timers(queue);
    const bool has_looked =
        look.message == &next && look.sequence == next.sequence && next.priority >= look.highest;
    if (!has_looked && !workers_.floor.allows(next.priority) && !queue.ready.order()) {
      look = {&next, next.sequence, next.priority};
      return &workers_.find_highest(me, queue, look.highest);
    }
    if (me.is_lookout) workers_.parking.stop_being_lookout(me);
    if (queue.index != me.index) ++me.tally.crossings;
    return nullptr;
  }

  // Whether the queue's front can start with nothing else to be seen to.
  ACTIVO_DETAIL_INLINE static bool is_all_clear(const WorkQueue& queue,
                                                const Message& front) noexcept {
    if (queue.alerts != 0 && (queue.alerts != WorkQueue::has_order || queue.inbox.has_mail()))
      return false;
    if (!front.object->can_start() || queue.mail_priority.load() > static_cast<int>(front.priority))
      return false;
    return queue.timers.is_empty() || clock_now() < queue.timers.soonest();
  }

  // Admits the mail that may come first, and does the queue's next chore. Returns false if the
  // queue has nothing left to do.
  ACTIVO_DETAIL_NOINLINE bool attend(Worker& me,
                                     WorkQueue& queue) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    queue.mutex.give_way();
    const Message* const first = queue.first();
    if (!first && queue.batches_in_a_row >= 4) let_mail_gather(queue);
    const std::int64_t next =
        first && !queue.is_shared ? static_cast<int>(first->priority) : WorkQueue::not_urgent;
    const std::int64_t mail = queue.mail_priority.load();
    const bool is_passed = mail == WorkQueue::urgent || (first && mail > next);
    if (is_passed) queue.mail_priority.store(next);
    if (is_passed || !first || queue.ready.order()) queue.collect();
    me.has_done_chore = do_chore(queue, [&] {
      me.pause = Worker::first_pause;
      if (me.is_lookout) workers_.parking.stop_being_lookout(me);
    });
    return me.has_done_chore || queue.first();
  }

  // Pauses briefly while a sender is streaming messages, because each look at the inbox takes the
  // inbox's cache line away from that sender.
  ACTIVO_DETAIL_RARE static void let_mail_gather(WorkQueue& queue) noexcept
      ACTIVO_DETAIL_UNDER_LOCK {
    queue.batches_in_a_row = 3;
    queue.mutex.unlock();
    spin_until([&] { return queue.mail_priority.load() == WorkQueue::urgent; },
               std::chrono::microseconds{2});
    queue.mutex.lock();
  }

  WorkerSet workers_{queues_, shutdown_};
  Balancer balancer_{workers_};
  Resting resting_{workers_, balancer_};

  Mutex joining_;  // Guards the threads.
  FixedArray<std::optional<Thread>> threads_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
