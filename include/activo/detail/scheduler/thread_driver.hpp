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

#include "activo/detail/scheduler/object_service.hpp"
#include "activo/detail/scheduler/owned_schedulers.hpp"
#include "activo/detail/scheduler/resting.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ThreadDriver final : public ObjectService {
 public:
  ACTIVO_DETAIL_RARE ThreadDriver(std::size_t count, const Order& order)
      : ObjectService(count, order, false), threads_(count) {}

  ACTIVO_DETAIL_RARE ~ThreadDriver() override {
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->detach();  // A worker has destroyed the Scheduler.
    }
  }

  // If this throws, the caller must still stop the scheduler.
  ACTIVO_DETAIL_RARE void start() {
    for (std::size_t i = 0; i < workers(); ++i) {
      threads_[i].emplace([kept = Ref<ThreadDriver>::share(this), i] { kept->work(i); });
    }
  }

  ACTIVO_DETAIL_RARE void finish() noexcept override {
    std::unique_lock waiting{queues_[0].mutex};
    while (!shutdown_.has_stopped()) changed_.wait_until(waiting, tell_if_long());
    waiting.unlock();
    const std::lock_guard lock{joining_};
    for (std::optional<Thread>& thread : threads_) {
      if (thread) thread->join();
      thread.reset();
    }
  }

  ACTIVO_DETAIL_RARE void set_order(const Order& order) noexcept override {
    Driver::set_order(order);
    for (std::size_t i = 1; i < workers() && queues_.use_one(); ++i) {
      balancer_.move(queues_[i], queues_[0], Balancer::Move::all);
    }
  }

 private:
  // Sending

  // This function is the short path, on which a worker appends a plain message to its own queue.
  // Every other send, including each from another thread, goes on to send_slowly().
  bool send(Message& message) noexcept override {
    const Context& here = context();
    const unsigned special = here.depth_first_sends | static_cast<unsigned>(here.inherited);
    if (here.place.host != this || special != 0 || message.options()) {
      return send_slowly(message);
    }
    Object& object = object_of(message);
    const Priority priority = message.priority;
    const std::size_t index = here.worker;
    WorkQueue& own = queues_[index];
    if (!own.mutex.try_lock()) return send_slowly(message);
    if (object.home_if_open() != index || own.stopping || own.inbox.has_mail() ||
        !own.ready.goes_last(priority)) {
      own.mutex.unlock();
      return send_slowly(message);
    }
    own.admit_last(message, object);
    if (!workers_.may_unlock_quietly(priority)) return unlock_and_accept(own);
    own.mutex.unlock();
    return true;
  }

  // This is a separate function so that every call in send() is a tail call, and send() needs no
  // stack frame.
  ACTIVO_DETAIL_NOINLINE bool unlock_and_accept(WorkQueue& own) noexcept {
    workers_.unlock(own);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool send_slowly(Message& message) noexcept {
    if (refuses()) return false;
    message.settle_priority();
    stamp(message);
    Object& object = object_of(message);
    const std::uint64_t closings = closings_.load();
    // Under an object's own strategy any new message may come first, so none may wait in an inbox.
    if ((closings != 0 && object.is_closed()) ||
        (message.rare() && message.rare()->has_own_order)) {
      return send_locked(message);
    }
    if (context().place.host == this && !is_stopping() && send_to_own_queue(message)) return true;
    if (gather(object)) workers_.unlock(queues_[0]);
    return send_mail(message, closings);
  }

  // The object may be closed between the sender's check and its push. The closing thread increments
  // `closings_` and then empties the inbox, while the sender pushes and then reads `closings_`. All
  // four operations are seq_cst. So a sender whose message came too late sees a changed count, and
  // finds its message in `late_mail`.
  ACTIVO_DETAIL_INLINE bool send_mail(Message& message, std::uint64_t closings) noexcept {
    message.sequence = name_of_sender();
    WorkQueue* const queue = workers_.push(message);
    return queue && (closings_.load() == closings || send_again_if_late(*queue));
  }

  // Identifies the calling thread, so that it can recognise its own message in `late_mail`.
  static std::uint64_t name_of_sender() noexcept {
    return reinterpret_cast<std::uintptr_t>(&context());
  }

  ACTIVO_DETAIL_RARE bool send_again_if_late(WorkQueue& queue) noexcept {
    queue.mutex.lock();
    queue.collect();
    Message* own = nullptr;
    for (Chain<Message> all = std::exchange(queue.late_mail, {});
         Message* const late = all.pop();) {
      late->sequence == name_of_sender() ? static_cast<void>(own = late)
                                         : queue.late_mail.push(*late);
    }
    workers_.unlock(queue);
    return !own || send_locked(*own);
  }

  // If gather() returns true, it leaves the first queue locked. If lock_own_queue() returns true,
  // it leaves the worker's own queue locked.

  // Moves an idle object to the first queue, if all objects are to be there.
  bool gather(Object& object) noexcept {
    return !workers_.is_single && queues_.use_one() && balancer_.adopt(object, queues_[0]);
  }

  // Returns whether the calling worker's queue is the object's home, or has been made so. The
  // object may have moved away before the lock was taken, so the caller must check the home again.
  ACTIVO_DETAIL_INLINE bool lock_own_queue(Worker& me, Object& object) noexcept {
    WorkQueue& own = queues_[me.index];
    const std::size_t home = object.home();
    if (home == me.index) return own.mutex.lock(), true;
    me.partner = home;
    const bool may_adopt = me.adoptions_left > 0 && !me.is_in_long_call() && !queues_.use_one();
    if (!may_adopt || !balancer_.adopt(object, own)) return ++me.tally.crossings, false;
    --me.adoptions_left;
    return true;
  }

  WorkQueue& lock_to_send(Object& object) noexcept override {
    if (context().place.host == this && lock_own_queue(workers_[context().worker], object)) {
      WorkQueue& own = queues_[context().worker];
      if (object.home() == own.index) return own;
      own.mutex.unlock();
    }
    return gather(object) ? queues_[0] : queues_.lock_home(object);
  }

  ACTIVO_DETAIL_NOINLINE bool send_to_own_queue(Message& message) noexcept {
    Worker& me = workers_[context().worker];
    WorkQueue& own = queues_[me.index];
    Object& object = object_of(message);
    if (!lock_own_queue(me, object)) return false;
    const bool is_home = object.home_if_open() == me.index;
    unsigned& credit = context().depth_first_sends;
    const bool may_go_first = credit > 0;
    credit -= may_go_first ? 1 : 0;
    if (is_home) {
      own.collect();
      if (!may_go_first || !me.depth_first.try_admit(own, message, object)) own.admit(message);
    }
    workers_.unlock(own);
    return is_home;
  }

  void unlock(WorkQueue& queue) noexcept override { workers_.unlock(queue); }

  void hand_over() noexcept override {
    if (workers_.is_single) return;
    if (balancer_.mark_stuck(queues_[context().worker])) workers_.parking.summon(true);
  }

  // Working

  // The body of a worker thread. Between the steps of its loop, the worker holds the lock of
  // `queue`.
  ACTIVO_DETAIL_RARE void work(std::size_t index) noexcept {
    name_this_thread(index);
    context().reports_to = context().place.host = this;
    context().waiter = &OwnedScheduler::wait;
    context().worker = index;
    Worker& me = workers_[index];
    WorkQueue& own = queues_[index];
    own.mutex.lock();
    for (WorkQueue* queue = &own; queue != &own || !shutdown_.has_stopped();) {
      if ((queue != &own) != me.is_visiting.load(std::memory_order_relaxed)) {
        me.is_visiting.store(queue != &own, std::memory_order_relaxed);
      }
      if (WorkQueue* const next = serve(me, *queue)) {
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
  }

  WorkQueue& rest(Worker& me, WorkQueue& own) noexcept {
    const bool settles = needs_settling();
    Resting::start(me, own);
    if (settles) {
      queues_.lock_all();
      unlock_all();
    }
    return resting_.pause(me, own);
  }

  // Runs what is in `queue`. Returns null if nothing is left, or else the queue to go on with,
  // which is then the one that is locked.
  ACTIVO_DETAIL_NOINLINE WorkQueue* serve(Worker& me, WorkQueue& queue) noexcept {
    // After a look at all queues, the next message may start if its priority is at least `highest`.
    Priority highest{};
    for (bool has_looked = false;;) {
      workers_.note_timers(queue);
      const bool is_own = queue.index == me.index;
      if (is_own && !me.is_watcher && plain_front(queue) && run_plain_messages(me, queue)) {
        has_looked = false;
      }
      if (me.turns_until_check == 0) return &balancer_.check_up(me, queue);
      if (!queue.is_plain() && do_chore(me, queue)) {
        has_looked = false;
        continue;
      }
      const Message* const message = queue.first();
      if (!message) {
        if (queue.batches_in_a_row >= 4) {
          let_mail_gather(queue);
          continue;
        }
        if (!queue.inbox.has_mail() || shutdown_.has_stopped()) return nullptr;
        queue.collect();
      } else if (!(has_looked && message->priority >= highest) &&
                 !workers_.floor.allows(message->priority) && queue.ready.order().is_default()) {
        highest = message->priority;
        WorkQueue& best = workers_.find_highest(me, queue, highest);
        if (&best != &queue) return &best;
        has_looked = true;
      } else {
        has_looked = false;
        start_working(me);
        if (!is_own) ++me.tally.crossings;
        workers_.note_timers(queue);
        take_turn(queue, queue.ready.take_first(),
                  is_own && workers_.may_unlock_quietly(message->priority));
        --me.turns_until_check;
      }
    }
  }

  // Pauses briefly while a sender is streaming messages, because each look at the inbox takes the
  // inbox's cache line away from that sender.
  ACTIVO_DETAIL_RARE static void let_mail_gather(WorkQueue& queue) noexcept {
    queue.batches_in_a_row = 3;
    queue.mutex.unlock();
    spin_until([&] { return queue.has_timed_mail.load(); }, std::chrono::microseconds{2});
    queue.mutex.lock();
  }

  // The first message, if it and its object are plain, and the object is idle.
  ACTIVO_DETAIL_INLINE static Message* plain_front(const WorkQueue& queue) noexcept {
    Message* const message = queue.ready.front();
    if (!message || message->mark != Message::Mark::plain) return nullptr;
    const Object& object = object_of(*message);
    return object.running > 0 || (object.extras() && !object.extras()->is_plain) ? nullptr
                                                                                 : message;
  }

  // Whether the worker may run the first ready message without attending to anything else. Unlike
  // WorkQueue::is_plain(), this allows timers that are not due, and a user's strategy while the
  // inbox is empty.
  ACTIVO_DETAIL_NOINLINE bool is_plain_now(WorkQueue& queue) const noexcept {
    queue.was_plain = queue.is_plain();
    if (queue.was_plain) return true;
    if (queue.paused || queue.stopping || queue.has_chores() || queue.has_timed_mail.load()) {
      return false;
    }
    if (!queue.ready.order().is_default() && queue.inbox.has_mail()) return false;
    return !queue.timers.first() || queue.timers.next() > now();
  }

  // The fast form of serve(), for plain messages in the worker's own queue. Returns whether it ran
  // any message.
  ACTIVO_DETAIL_NOINLINE bool run_plain_messages(Worker& me, WorkQueue& own) noexcept {
    Context& here = context();
    own.was_plain = false;
    unsigned left = me.turns_until_check;
    for (; left > 0; --left) {
      Message* const message = plain_front(own);
      if (!message || ((!own.was_plain || own.has_timed_mail.load()) && !is_plain_now(own))) break;
      Object& object = object_of(*message);
      const Priority priority = message->priority;
      if (!workers_.floor.allows(priority) && own.ready.order().is_default()) break;
      own.ready.take_first();
      own.ready.start(object);
      ++own.turns;
      ++own.running;
      workers_.may_unlock_quietly(priority) ? own.mutex.unlock() : workers_.unlock(own);
      here.place.object = &object;
      const Ran ran = message->run(object);
      own.mutex.lock();
      --own.running;
      own.ran += ran.outcome == FutureState::pending ? 0 : 1;
      own.ready.finish(object);
      if (object.extras()) own.note_change(object);
      if (own.lifetimes.reconsider(object)) own.was_plain = false;
    }
    here.place.object = nullptr;
    if (std::exchange(me.turns_until_check, left) == left) return false;
    me.pause = Worker::first_pause;
    return true;
  }

  // Does the queue's next chore. Returns false if there was none.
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

  void start_working(Worker& me) noexcept {
    me.pause = Worker::first_pause;
    if (me.is_watcher) workers_.parking.stop_watching(me);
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
