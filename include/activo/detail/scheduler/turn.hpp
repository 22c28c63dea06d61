// One worker's stay with one object: a batch of its messages, run without the scheduler's lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <mutex>
#include <optional>

#include "activo/detail/scheduler/agenda.hpp"
#include "activo/detail/scheduler/inbox.hpp"

namespace activo::detail {

// One worker's counts. Only it writes them, and stats() needs no order, so they are relaxed.
struct alignas(cache_line) Tally {
  static void add(Atomic<std::uint64_t>& count, int step) noexcept {
    count.store(count.load(std::memory_order_relaxed) + static_cast<std::uint64_t>(step),
                std::memory_order_relaxed);
  }

  Atomic<std::uint64_t> taken{0};  // Out of a queue, and not held.
  Atomic<std::uint64_t> ran{0};
};

class Turn {
 public:
  Turn(Object& object, const Order& order, bool cancelling, Inbox& inbox, BriefMutex& mutex,
       Agenda& agenda, Tally& tally) noexcept
      : object_(object),
        order_(order),
        inbox_(inbox),
        mutex_(mutex),
        agenda_(agenda),
        tally_(tally),
        cancelling_(cancelling) {}

  // Under the lock. Without this, the turn is one message. `watch` was read before the inbox was
  // last emptied.
  void plan_batch(Inbox::Watch watch, bool several_workers) noexcept {
    const bool by_priority = order_.is_default();
    const Priority first = object_.queue.front().priority;
    if (!inbox_.watch_above(by_priority ? Inbox::level_of(first) : Inbox::below_all, watch)) return;
    const Object* const rival = agenda_.first_ready();
    const bool may_lag = rival && by_priority && several_workers;
    allowance_ = may_lag ? contested_turn : longest_turn;
    watch_ = watch;
    floor_ = by_priority ? first : Priority{(std::numeric_limits<int>::min)()};
    next_timer_ = agenda_.next_timer();
    if (rival && !may_lag) rival_ = rival->queue.front().info();
  }

  // A task's next step, which has ended the turn, or null.
  Message* again() const noexcept { return again_; }

  void run() noexcept {
    do {
      Message& message = object_.queue.pop(order_);
      Tally::add(tally_.taken, 1);
      if (message.options()) {
        serve_on_terms(message, *message.options());
      } else if (cancelling_) {
        message.discard();
      } else {
        serve(message);
      }
    } while (--allowance_ > 0 && may_go_on());
    if (ObjectExtras* const extras = object_.extras(); extras && object_.queue.empty())
      extras->closing = false;
  }

 private:
  // A turn ends after this many messages, so that the inbox is emptied now and then.
  static constexpr std::size_t longest_turn = 1024;
  // With several workers, another object of the same priority waits this many messages at most.
  static constexpr std::size_t contested_turn = 32;

  bool may_go_on() const noexcept {
    if (again_ || object_.queue.empty() || inbox_.watch() != watch_) return false;
    const Message& next = object_.queue.front();
    if (next.priority < floor_) return false;
    if (rival_ && !order_.before(next.info(), *rival_, next.sequence < rival_->sequence))
      return false;
    return next_timer_ == never || object_.host().now() < next_timer_;
  }

  FutureState serve(Message& message) noexcept {
    const Ran ran = message.run(object_);
    if (ran.again) again_ = &message;
    if (ran.outcome != FutureState::pending) Tally::add(tally_.ran, 1);
    if (ObjectExtras* const extras = object_.extras()) {
      extras->closing = false;
      extras->held.reopen(object_.queue, order_);
    }
    return ran.outcome;
  }

  ACTIVO_DETAIL_NOINLINE void serve_on_terms(Message& message, MessageOptions& terms) noexcept {
    if (terms.sent == at_once) {
      decide(message, terms);
    } else {
      serve_traced(message, terms);
    }
  }

  ACTIVO_DETAIL_RARE void serve_traced(Message& message, MessageOptions& terms) noexcept {
    Span span{terms.object, object_.worker, message.priority, terms.sent, object_.host().now()};
    span.outcome = decide(message, terms);
    span.ended = object_.host().now();
    std::unique_lock lock{mutex_};
    const std::shared_ptr<Tracer> tracer = agenda_.tracer;
    lock.unlock();
    if (tracer && span.outcome != FutureState::pending) tracer->record(span);
  }

  // Runs, holds or discards the message. Returns `pending` if there is nothing to tell of it yet.
  FutureState decide(Message& message, MessageOptions& terms) noexcept {
    ObjectExtras& extras = *object_.extras();
    Held::Group* const group = terms.guarded ? extras.held.group_for(terms.guard_key()) : nullptr;
    bool runs = !cancelling_ && !terms.doomed && !terms.over.load(std::memory_order_relaxed);
    std::exception_ptr error;
    if (runs) {
      try {
        runs = !(group && group->closed) && terms.allows();
        if (!runs && !extras.closing) {
          extras.held.hold(message, group, order_);
          Tally::add(tally_.taken, -1);
          return FutureState::pending;
        }
      } catch (...) {
        runs = false;
        error = std::current_exception();
      }
    }
    if (group) extras.held.replace_scout(*group, object_.queue, order_);
    if (terms.expires && !take_from_timers(terms)) {
      message.leave();
      return FutureState::failed;
    }
    if (terms.expires && terms.deadline <= object_.host().now()) error = make_error<Timeout>();
    if (!runs || error) {
      const FutureState outcome = error ? FutureState::failed : FutureState::cancelled;
      message.discard(std::exchange(error, nullptr));
      return outcome;
    }
    terms.free_slot();
    if (terms.guarded) terms.drop_guard();
    return serve(message);
  }

  // Returns false if the timers were first, in which case another worker is failing the message.
  bool take_from_timers(MessageOptions& terms) noexcept {
    const std::lock_guard lock{mutex_};
    agenda_.disarm(terms);
    return !terms.expired;
  }

  Object& object_;
  const Order& order_;
  Inbox& inbox_;
  BriefMutex& mutex_;
  Agenda& agenda_;  // Only under `mutex_`.
  Tally& tally_;
  bool cancelling_;
  Message* again_ = nullptr;

  // Fixed under the lock, so that the worker can tell when it must choose afresh.
  std::size_t allowance_ = 1;          // Messages that it may still take.
  Inbox::Watch watch_ = 0;             // Ends the turn by changing.
  Priority floor_ = Priority::normal;  // What the watch covers.
  Clock::time_point next_timer_ = never;
  std::optional<MessageInfo> rival_;  // The first message of another object, if it must not lag.
};

}  // namespace activo::detail
