// One message's turn on its object, with everything that may be involved: a guard, a deadline, a
// slot in the object's capacity, a rank, or a member of a pool. ThreadDriver::run_plain_messages()
// is the shorter way for messages that involve none of these.
//
// The constructor and finish() are called under the queue's lock, and run() without it.
#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <utility>

#include "activo/detail/scheduler/work_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Turn {
 public:
  // `queued` is what queue.ready.take_first() has returned.
  ACTIVO_DETAIL_INLINE Turn(WorkQueue& queue, Message& queued, std::size_t worker,
                            bool cancelling) noexcept
      : queue_(queue),
        queued_(queued),
        message_(queued.original()),
        object_(object_of(queued)),
        extras_(object_.extras()),
        is_stale_(queued.mark == Message::Mark::stale),
        may_run_(!cancelling) {
    queue.ready.start(object_);
    ++queue.turns;
    if (is_stale_) return;
    if (extras_ && !extras_->is_plain) read_object(worker);
    queued.options() ? read(*queued.options()) : read_plain();
  }

  // The value for Context::inherited while the message runs.
  Priority inherited() const noexcept { return inherited_; }

  // The same for Context::key_line.
  const void* key_line() const noexcept { return key_line_; }

  // Runs the message, ends it without running, or finds that its guard is closed. Returns
  // `pending` if the guard said no, or there was nothing to run. If it has to lock the queue again,
  // it calls `unlock()`.
  template <class Unlock>
  ACTIVO_DETAIL_INLINE FutureState run(Unlock unlock) noexcept {
    if (is_stale_) return queued_.throw_away(true), FutureState::pending;
    MessageOptions* const options = message_.options();
    std::exception_ptr error = fails_ && may_run_ ? extras_->failure : nullptr;
    if (may_run_ && !error && guard_) {
      try {
        may_run_ = !known_closed_ && guard_->allows();
        is_held_ = !may_run_ && !no_is_final_;
        if (is_held_) return FutureState::pending;
      } catch (...) {
        error = std::current_exception();
      }
    }
    if (options && options->expires && options->deadline <= object_.host().now()) {
      error = make_error<Timeout>();
    }
    if (commits_later_) {
      queue_.mutex.lock();
      commit(*options, may_run_ && !error);
      unlock();
    }
    if (ended_elsewhere_) {
      message_.drop_share();
      return error ? FutureState::failed : FutureState::cancelled;
    }
    if (!may_run_ || error) {
      const FutureState outcome = error ? FutureState::failed : FutureState::cancelled;
      message_.discard(std::exchange(error, nullptr));
      return outcome;
    }
    if (guard_ && options->kind == MessageOptions::Kind::call) guard_->drop();
    has_run_ = true;
    ran_ = message_.run(*runner_);
    return ran_.outcome;
  }

  // Whether the message is a task's step or a periodic call, with another to follow.
  bool goes_again() const noexcept { return ran_.again; }

  ACTIVO_DETAIL_INLINE void finish() noexcept {
    ReadyQueue& ready = queue_.ready;
    if (ran_.outcome != FutureState::pending) ++queue_.ran;
    if (runner_ != &object_) {
      if (Message* const next = extras_->members->take_back(member_)) ready.push_if_any(next);
    }
    if (is_held_) {
      hold();
    } else if (group_) {
      ready.push_if_any(extras_->guarded.take_next(*group_, ready.order_of(*extras_)));
    }
    if (has_run_ || (is_held_ && !extras_->is_asking)) queue_.recheck(object_);
    if (ran_.again) queue_.collect_and_admit(queued_);
    ready.finish(object_);
    if (extras_ && extras_->own_order) ready.offer_first(object_);
    if (extras_ && extras_->guards_are_final && (has_run_ || object_.load() == 0)) {
      extras_->guards_are_final = false;
    }
    if (ObjectExtras* const extras = object_.extras()) {
      ++extras->turns;
      queue_.announce_if_idle(*extras);
    }
    queue_.lifetimes.reconsider(object_);
  }

 private:
  // The read functions copy what run() needs from the fields that the lock guards. The object's
  // phase is loaded relaxed, because it is written under the same lock.

  ACTIVO_DETAIL_INLINE void read_object(std::size_t worker) noexcept {
    may_run_ = may_run_ && extras_->phase.load(std::memory_order_relaxed) != Phase::cancelling;
    if (extras_->settings.inherits_priority) inherited_ = queued_.priority;
    if (extras_->members) {
      const PoolMembers::Member lent = extras_->members->lend(queued_, worker);
      runner_ = lent.object;
      member_ = lent.index;
      key_line_ = lent.line;
    } else if (extras_->failure) {
      read_failure();
    }
  }

  ACTIVO_DETAIL_RARE void read_failure() noexcept {
    fails_ = true;
    const bool has_ended = message_.options() ? message_.options()->has_ended : is_cancelled();
    if (&message_ == extras_->build_message) {
      extras_->build_message = nullptr;
    } else if (may_run_ && !has_ended) {
      ++extras_->failures_told;
    }
  }

  ACTIVO_DETAIL_INLINE void read_plain() noexcept {
    if (queued_.is_stand_in()) return read_stand_in();
    message_.mark = Message::Mark::stale;  // Tells set_priority() that it is too late.
  }

  ACTIVO_DETAIL_NOINLINE void read_stand_in() noexcept {
    queue_.ready.unrank(queued_, may_run_ && !fails_ && !is_cancelled());
    if (Message** const noted = message_.stand_in()) *noted = nullptr;
    delete &static_cast<StandIn&>(queued_);
  }

  ACTIVO_DETAIL_INLINE void read(MessageOptions& options) noexcept {
    options.where = MessageOptions::Where::taken;
    if (options.expires) queue_.timers.remove(options);
    if (options.has_ended || options.cut_short ||
        (options.kind == MessageOptions::Kind::periodic && object_.is_ending)) {
      may_run_ = false;
      ended_elsewhere_ = options.ended_elsewhere;
    }
    // A periodic call that has been nudged only works out its next time.
    const bool is_tick_over =
        options.kind == MessageOptions::Kind::periodic && options.due == never;
    guard_ = is_tick_over ? nullptr : options.guard;
    if (options.rare || options.ranked_by != 0) {
      queue_.ready.leave_own_order(queued_);
      commits_later_ = guard_ != nullptr;
      if (!commits_later_) commit(options, may_run_ && !fails_);
    }
    if (!guard_) return;
    if (options.guard->is_shared) group_ = extras_->guarded.group_for(options.guard->key());
    known_closed_ = !options.asks_anew && group_ && group_->closed;
    options.asks_anew = false;
    no_is_final_ = extras_->guards_are_final;
    extras_->is_asking = true;
  }

  // Whether the message's future has been cancelled. The message must have no options.
  bool is_cancelled() const noexcept { return message_.state() && message_.state()->is_claimed(); }

  // Marks the message as no longer waiting, so that it cannot be dropped or replaced. The caller
  // holds the lock.
  ACTIVO_DETAIL_NOINLINE void commit(MessageOptions& options, bool starts) noexcept {
    ended_elsewhere_ = options.ended_elsewhere;
    queue_.ready.unrank(queued_, starts);
    queue_.leave_admission(options);
  }

  // The guard has said no, so the message goes to its object's guarded calls.
  ACTIVO_DETAIL_NOINLINE void hold() noexcept {
    MessageOptions& options = *message_.options();
    ++queue_.refusals;
    if (options.expires && !options.has_ended) queue_.timers.add(options, false);
    // A cancel or a nudge that came while the guard was being asked did not find the message.
    if (options.has_ended || options.asks_anew) return queue_.ready.push_if_any(&queued_);
    extras_->guarded.hold(queue_.ready.rank(queued_), group_, queue_.ready.order_of(*extras_));
  }

  WorkQueue& queue_;
  Message& queued_;  // The message, or its StandIn.
  Message& message_;
  Object& object_;
  ObjectExtras* extras_;
  Object* runner_ = &object_;  // The object that runs the message: a member, for a pool.
  std::size_t member_ = 0;
  const void* key_line_ = nullptr;
  MessageGuard* guard_ = nullptr;
  GuardedCalls::Group* group_ = nullptr;
  Priority inherited_ = Priority::normal;
  bool is_stale_;
  bool may_run_;
  bool fails_ = false;  // The object's constructor has thrown.
  bool ended_elsewhere_ = false;
  bool commits_later_ = false;  // commit() is called only after the guard has answered.
  bool known_closed_ = false;   // The same guard has said no since the object last changed.
  bool no_is_final_ = false;    // The guard can no longer open, so a no cancels the call.

  // What run() has found.
  bool is_held_ = false;
  bool has_run_ = false;
  Ran ran_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
