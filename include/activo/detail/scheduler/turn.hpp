// One message's turn, with all that it may involve: a guard, a deadline, a member of a pool.
// ThreadDriver has a shorter way for messages that involve none of that.
//
// The constructor and finish() are called under the queue's lock, and run() without it.
#pragma once

#include <cstddef>
#include <exception>
#include <utility>

#include "activo/detail/scheduler/work_queue.hpp"

namespace activo::detail {

class Turn {
 public:
  // `message` is what queue.ready.take_first() has returned.
  Turn(WorkQueue& queue, Message& message, std::size_t worker, bool cancelling) noexcept
      : queue_(queue),
        message_(message),
        object_(object_of(message)),
        extras_(object_.extras()),
        worker_(worker),
        may_run_(!cancelling) {
    queue.ready.start(object_);
    ++queue.turns;
    if (extras_ && extras_->members) runner_ = &extras_->members->lend(message, worker);
    if (MessageOptions* const options = message.options()) read(*options);
  }

  // Runs the message, ends it without running, or finds that its guard is closed. Returns
  // `pending` if the guard said no, or there was nothing to run.
  FutureState run() noexcept {
    MessageOptions* const options = message_.options();
    std::exception_ptr error;
    if (may_run_ && options && options->guard) {
      try {
        may_run_ = !known_closed_ && options->guard->allows();
        is_held_ = !may_run_ && !no_is_final_;
        if (is_held_) return FutureState::pending;
      } catch (...) {
        error = std::current_exception();
      }
    }
    if (expired_) {
      message_.drop_share();  // Another worker fails it.
      return FutureState::failed;
    }
    if (options && options->expires && options->deadline <= object_.host().now()) {
      error = make_error<Timeout>();
    }
    if (!may_run_ || error) {
      const FutureState outcome = error ? FutureState::failed : FutureState::cancelled;
      message_.discard(std::exchange(error, nullptr));
      return outcome;
    }
    if (options) options->free_slot();
    if (options && options->guard) options->guard->drop();
    has_run_ = true;
    ran_ = message_.run(*runner_);
    return ran_.outcome;
  }

  // Whether the message is a task's step, with another to follow.
  bool goes_again() const noexcept { return ran_.again; }

  ACTIVO_DETAIL_INLINE void finish() noexcept {
    ReadyQueue& ready = queue_.ready;
    if (ran_.outcome != FutureState::pending) ++queue_.ran;
    if (runner_ != &object_) {
      if (Message* const next = extras_->members->take_back(*runner_, worker_))
        ready.push_if_any(next);
    }
    if (is_held_) {
      hold();
    } else if (group_) {
      ready.push_if_any(extras_->guarded.take_next(*group_, ready.order()));
    }
    if (has_run_ || (is_held_ && !extras_->is_asking)) queue_.recheck(object_);
    if (ran_.again) queue_.collect_and_admit(message_);
    ready.finish(object_);
    if (extras_ && extras_->guards_are_final && (has_run_ || object_.load() == 0)) {
      extras_->guards_are_final = false;
    }
    queue_.lifetimes.reconsider(object_);
  }

 private:
  // Copies what run() needs of the fields that the lock guards.
  void read(MessageOptions& options) noexcept {
    if (options.expires) queue_.timers.remove(options);
    expired_ = options.expired;
    may_run_ = may_run_ && !options.has_ended && !options.cut_short;
    if (!options.guard) return;
    if (options.guard->is_shared) group_ = extras_->guarded.group_for(options.guard->key());
    known_closed_ = !std::exchange(options.asks_anew, false) && group_ && group_->closed;
    no_is_final_ = extras_->guards_are_final;
    extras_->is_asking = true;
  }

  ACTIVO_DETAIL_NOINLINE void hold() noexcept {
    MessageOptions& options = *message_.options();
    ++queue_.refusals;
    if (options.expires && !options.has_ended) queue_.timers.add(options, false);
    // A cancel or a nudge that came while the guard was being asked did not find the message.
    if (options.has_ended || options.asks_anew) return queue_.ready.push_if_any(&message_);
    extras_->guarded.hold(message_, group_, queue_.ready.order());
  }

  WorkQueue& queue_;
  Message& message_;
  Object& object_;
  ObjectExtras* extras_;
  Object* runner_ = &object_;  // For a pool, the member.
  std::size_t worker_;
  GuardedCalls::Group* group_ = nullptr;
  bool may_run_;
  bool expired_ = false;
  bool known_closed_ = false;  // The same guard has said no since the object last changed.
  bool no_is_final_ = false;   // The guard can no longer open, so a no cancels the call.

  // What run() has found.
  bool is_held_ = false;
  bool has_run_ = false;
  Ran ran_;
};

}  // namespace activo::detail
