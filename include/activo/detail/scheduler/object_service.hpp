// The operations that proxies, futures and tasks ask of a scheduler for one object. Any thread may
// call them. Each takes the lock of the object's home queue.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "activo/detail/scheduler/shutdown_service.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ObjectService : public ShutdownService {
 protected:
  using ShutdownService::ShutdownService;

  // Locks and returns the object's home. It may first move the object nearer to the sender.
  virtual WorkQueue& lock_to_send(Object& object) noexcept = 0;

  // Like send(), but it admits the message under the lock and does not use the inbox.
  ACTIVO_DETAIL_NOINLINE bool send_locked(Message& message) noexcept {
    WorkQueue& queue = lock_to_send(object_of(message));
    const bool accepted = accepts(object_of(message));
    if (accepted) queue.collect_and_admit(message);
    unlock(queue);
    return accepted;
  }

  // How many objects have been closed. It is seq_cst, and pairs with the inboxes as
  // ThreadDriver::send_mail() describes.
  alignas(2 * cache_line) Atomic<std::uint64_t> closings_{0};

 private:
  using Answer = Admission::Answer;

  // Whether the calling thread may send to the object. An object that is shutting down still
  // accepts what its own calls and their continuations send. The caller holds the home's lock.
  bool accepts(const Object& object) const noexcept {
    if (refuses() || shutdown_.has_stopped()) return false;
    if (!object.is_closed()) return true;
    const bool is_own = calling_object() == &object || context().acts_for.object == &object;
    return is_own && !object.dead && object.phase() != Phase::cancelling;
  }

  // Sending

  ACTIVO_DETAIL_RARE bool send_until_stopped(Message& message) noexcept final {
    stamp(message);
    WorkQueue& queue = queues_.lock_home(object_of(message));
    const bool accepted = !shutdown_.has_stopped();
    if (accepted) queue.collect_and_admit(message);
    unlock(queue);
    return accepted;
  }

  std::optional<Answer> offer(Message& call, Room* room, bool blocks, Admission::Make make) final {
    Object& object = object_of(call);
    ObjectExtras& extras = *object.extras();
    stamp(call);
    WorkQueue& queue = lock_to_send(object);
    if (!accepts(object)) return unlock(queue), std::nullopt;
    queue.collect();
    // A drain must run the calls that it sends itself, and must not block a worker. So a call that
    // would block goes past the capacity instead.
    const bool drains = object.phase() >= Phase::draining;
    Admission::Verdict verdict{};
    try {
      if (!extras.admission) extras.admission = make(extras.settings);
      verdict = extras.admission->enter(*call.rare(), room, drains && blocks);
    } catch (...) {
      unlock(queue);
      throw;
    }
    Message* const replaced = drop(queue, verdict.replaced);
    Message* const dropped = drop(queue, verdict.dropped);
    if (verdict.answer == Answer::accepted) queue.admit(call);
    if (verdict.answer == Answer::waits) start_waiting(queue, call, *room);
    if (verdict.answer == Answer::full && !blocks) ++queue.refused;
    if (verdict.answer == Answer::dropped) ++queue.dropped;
    unlock_and_tell(queue, queue.sweep_first());
    if (replaced) replaced->discard();
    if (dropped) dropped->discard();
    if (verdict.answer == Answer::full && drains) return std::nullopt;
    return verdict.answer;
  }

  // Drops the call of `entry`, which may be null. Returns a message for the caller to discard
  // outside the lock, or null.
  ACTIVO_DETAIL_NOINLINE static Message* drop(WorkQueue& queue, AdmissionEntry* entry) noexcept {
    if (!entry) return nullptr;
    ++queue.dropped;
    if (!entry->room) return &queue.end_elsewhere(options_of(*entry));
    queue.decide(queue.take_from_wait(*entry->room), Room::Outcome::cancelled);
    return nullptr;
  }

  static void start_waiting(WorkQueue& queue, Message& call, Room& room) noexcept {
    room.call = &call;
    room.hold();
    room.object().extras()->rooms.push(room);
    if (call.options()->expires) queue.timers.add(*call.options(), false);
  }

  // Changing what has been sent

  ACTIVO_DETAIL_RARE Message* stop_waiting(Room& room, bool counts_as_refused) noexcept final {
    WorkQueue& queue = queues_.lock_home(room.object());
    const bool is_in_time = room.outcome == Room::Outcome::waiting;
    if (is_in_time) {
      queue.take_from_wait(room).outcome = Room::Outcome::cancelled;
      room.claim_to_end();
      room.unhold();
      queue.refused += counts_as_refused ? 1 : 0;
    }
    queue.mutex.unlock();
    return is_in_time ? room.call : nullptr;
  }

  ACTIVO_DETAIL_RARE void overrun(Room& room) noexcept final {
    WorkQueue& queue = queues_.lock_home(room.object());
    if (room.outcome == Room::Outcome::waiting) queue.overrun(room);
    unlock_and_tell(queue);
  }

  static bool changes_to(Priority priority, const Message& message, bool only_if_higher) noexcept {
    return only_if_higher ? priority > message.priority : priority != message.priority;
  }

  ACTIVO_DETAIL_RARE bool set_waiting_priority(Room& room, Priority priority,
                                               bool only_if_higher) noexcept final {
    WorkQueue& queue = queues_.lock_home(room.object());
    const bool changes =
        room.outcome == Room::Outcome::waiting && changes_to(priority, *room.call, only_if_higher);
    if (changes) {
      room.call->priority = priority;
      room.object().extras()->admission->reorder(*room.call->rare());
    }
    queue.mutex.unlock();
    return changes;
  }

  bool set_priority(Message& message, Target& target, Priority priority,
                    bool only_if_higher) final {
    auto& object = static_cast<Object&>(target);
    // A sweep finds stale messages that are set aside only if their object has extras.
    if (!object.extras()) add_extras(std::make_unique<ObjectExtras>(object));
    auto spare = std::make_unique<StandIn>();
    const MessageOptions* const options = message.options();
    const bool is_call = !options || options->kind == MessageOptions::Kind::call;
    for (Yielder give_way;; give_way()) {
      WorkQueue& queue = queues_.lock_home(object);
      queue.collect();
      const bool is_late =
          (is_call && message.state()->is_claimed()) || (options && options->has_ended);
      const bool is_unsent = options ? options->where == MessageOptions::Where::unsent
                                     : message.mark == Message::Mark::unsent;
      if (is_unsent && is_call && !is_late) {
        unlock(queue);  // The message is a continuation that another thread is just sending.
        continue;
      }
      Message* const queued = is_late || is_unsent ? nullptr : queued_for(message);
      const bool changes = queued && changes_to(priority, *queued, only_if_higher);
      if (changes) queue.set_priority(*queued, priority, spare);
      unlock_and_tell(queue, queue.sweep_first());
      return changes;
    }
  }

  // Returns the message or its StandIn, whichever is queued. Returns null if the message has no
  // options and a worker has taken it.
  static Message* queued_for(Message& message) noexcept {
    if (message.options()) return message.options()->message;
    return message.mark == Message::Mark::stale ? *message.stand_in() : &message;
  }

  ACTIVO_DETAIL_RARE void recheck(Object& object) noexcept final {
    WorkQueue& queue = queues_.lock_home(object);
    queue.recheck(object);
    unlock(queue);
  }

  ACTIVO_DETAIL_RARE void abandon(MessageOptions& options) noexcept final {
    WorkQueue& queue = queues_.lock_home(object_of(options));
    queue.collect();
    queue.abandon(options);
    unlock_and_tell(queue);
  }

  void nudge(MessageOptions& options) noexcept final {
    WorkQueue& queue = queues_.lock_home(object_of(options));
    if (queue.nudge(options)) stamp(*options.message);
    unlock(queue);
  }

  // Lifetimes

  ACTIVO_DETAIL_RARE ObjectExtras& add_extras(std::unique_ptr<ObjectExtras> extras) noexcept final {
    Object& object = extras->object;
    WorkQueue& queue = queues_.lock_home(object);
    if (!object.extras()) {
      // A weak proxy can still reach a dead object, which must not be listed again.
      if (!object.dead) queue.lifetimes.with_extras.push(*extras);
      object.set_extras(std::move(extras));
    }
    queue.mutex.unlock();
    return *object.extras();
  }

  void orphan(Object& object) noexcept final {
    WorkQueue& queue = queues_.lock_home(object);
    if (--object.orphanings_due > 0) return queue.mutex.unlock();
    if (object.dead) return queue.mutex.unlock(), object.release();
    object.is_ending = true;
    reconsider(queue, object);
  }

  ACTIVO_DETAIL_RARE void revive(Object& object) noexcept final {
    WorkQueue& queue = queues_.lock_home(object);
    ++object.orphanings_due;
    object.is_ending = object.is_closed();
    queue.mutex.unlock();
  }

  ACTIVO_DETAIL_RARE Ref<Value<void>> close(Object& object, Phase next,
                                            Ref<Value<void>> destroyed) noexcept final {
    ObjectExtras& extras = *object.extras();
    WorkQueue& queue = queues_.lock_home(object);
    if (!object.is_closed()) {
      extras.destroyed = std::exchange(destroyed, {});
      object.close();
      closings_.fetch_add(1);
      queue.collect();
      object.refuses_mail = object.is_ending = true;
      extras.is_plain = false;
    }
    Ref<Value<void>> future = extras.destroyed;
    // Relaxed: the phase is written only under this lock.
    const bool is_stricter = next > extras.phase.load(std::memory_order_relaxed) && !object.dead;
    if (is_stricter) extras.phase.store(next, std::memory_order_relaxed);
    if (shutdown_.has_stopped()) {
      reconsider(queue, object);
    } else {
      if (is_stricter) Closing::begin(queue, extras);
      queue.lifetimes.reconsider(object);
      // The caller's proxy may be a member of the instance, which a worker can destroy once the
      // queue is unlocked.
      const Ref<Object> kept = Ref<Object>::share(&object);
      unlock_and_tell(queue);
    }
    // A future that is not used must still end, or it would never be freed.
    if (destroyed) destroyed->end(FutureState::cancelled);
    return future;
  }

  ACTIVO_DETAIL_RARE void pin(Object& object) noexcept final {
    WorkQueue& queue = queues_.lock_home(object);
    ++object.extras()->pins;
    queue.mutex.unlock();
  }

  ACTIVO_DETAIL_RARE void unpin(Object& object) noexcept final {
    const Ref<Host> kept = Ref<Host>::share(this);
    WorkQueue& queue = queues_.lock_home(object);
    --object.extras()->pins;
    const bool was_waited_for = phase() == Phase::finishing;
    reconsider(queue, object);
    if (!was_waited_for) return;
    queues_.lock_all();
    unlock_all();
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
