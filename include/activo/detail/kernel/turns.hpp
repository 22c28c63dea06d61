// A message's turn, as far as it happens under the lock of the work queue. Driver::take_turn() runs
// the message between begin_turn() and end_turn().
#pragma once

#include <atomic>

#include "activo/detail/kernel/work_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// For a message that ReadyQueue::start() has unlinked. Returns whether the turn needs
// prepare_turn().
bool WorkQueue::begin_turn(Message& message, Object& object) noexcept {
  ++turns;
  ++running;

  if (message.has(Message::armed | Message::nudged | Message::doomed)) {
    if (message.has(Message::armed)) timers.disarm(as_timed(message));
    if (message.has(Message::doomed) || hears(object, Feature::hears_turn)) return true;
    message.unmark(Message::nudged);
  }
  if (!hears(object, Feature::hears_turn | Feature::hears_start)) return false;
  return hears(object, Feature::hears_turn) || message.is(Message::tentative) ||
         !tell_start(message, object);
}

// Returns false if that has given rise to notices.
ACTIVO_DETAIL_INLINE bool WorkQueue::tell_start(Message& message, Object& object) noexcept {
  if ((hooks & Feature::hears_start) != 0) ready.order()->on_leave(message, true);
  if ((object.hooks & Feature::hears_start) == 0) return true;
  for (Feature* at = object.extras()->features; at; at = at->next) {
    if ((at->hears & Feature::hears_start) != 0) at->on_leave(*this, message, true);
  }
  return !has(has_notices);
}

// Lets the features have their say, and decides whether the message runs. The object's phase is
// loaded relaxed, because it is written under the same lock.
void WorkQueue::prepare_turn(Turn& turn, Object& object) noexcept {
  turn.is_off = is_cancelling_;
  if ((object.hooks & Feature::hears_turn) != 0) {
    const Extras& extras = *object.extras();
    turn.is_heard = true;
    if (object.refuses_mail && extras.phase.load(std::memory_order_relaxed) == Phase::cancelling)
      turn.is_off = true;
    for (Feature* at = extras.features; at; at = at->next) {
      at->on_turn(*this, turn);
      if (!turn.message) return;
    }
  }
  Message& message = *turn.message;
  if ((hooks | (object.hooks & Feature::hears_start)) != 0 || turn.is_off ||
      message.has(Message::armed | Message::nudged | Message::doomed))
    settle_turn(turn, message);
}

// The features have had their say.
ACTIVO_DETAIL_NOINLINE inline void WorkQueue::settle_turn(Turn& turn, Message& message) noexcept {
  Object& object = *message.object;
  if (observer_) observer_->on_turn(*this, turn);
  if (message.has(Message::armed | Message::nudged | Message::doomed)) {
    if (message.has(Message::armed)) timers.disarm(as_timed(message));
    if (message.has(Message::doomed)) turn.is_off = true, turn.error = nullptr;
    message.unmark(Message::nudged);
  }
  if (turn.is_off) return leave(message, false);
  if (!hears(object, Feature::hears_start)) return;
  message.is(Message::tentative) ? void(turn.must_confirm = true)
                                 : void(tell_start(message, object));
}

inline bool WorkQueue::confirm(Message& message, bool starts) noexcept {
  const bool is_wanted = !message.has(Message::doomed);
  leave(message, starts && is_wanted);
  return is_wanted;
}

// Tells the order and all the features that the message has stopped waiting for good.
ACTIVO_DETAIL_NOINLINE inline void WorkQueue::leave(Message& message, bool starts) noexcept {
  if (ready.order()) ready.order()->on_leave(message, starts);
  const Extras* const extras = message.object->extras();
  for (Feature* at = extras ? extras->features : nullptr; at; at = at->next)
    at->on_leave(*this, message, starts);
  if (observer_) observer_->on_leave(*this, message, starts);
}

// `message` is gone unless `ran` says otherwise. `turn` is null unless prepare_turn() was called.
void WorkQueue::end_turn(Message* message, Object& object, Ran ran, const Turn* turn) noexcept {
  --running;
  if (ran.then() != Ran::Then::gone) take_back(message, object, ran);
  ready.finish(object);
  if (!hears(object, Feature::hears_end | Object::has_aside | Object::is_watched | Object::ending))
    return;
  if ((object.hooks & Feature::hears_end) != 0) {
    const Turn* const heard = turn && turn->is_heard ? turn : nullptr;
    Feature* at = object.extras()->features;
    do {
      at->after_turn(*this, heard, ran);
    } while ((at = at->next) != nullptr);
  }
  const bool is_busy_orphan =
      object.hooks == Object::ending && object.load() > 0 && !object.refuses_mail;
  if (observer_ ||
      ((object.hooks & (Object::has_aside | Object::is_watched | Object::ending)) != 0 &&
       !is_busy_orphan))
    tidy_up(object, ran, turn);
}

ACTIVO_DETAIL_NOINLINE inline void WorkQueue::tidy_up(Object& object, Ran ran,
                                                      const Turn* turn) noexcept {
  if (observer_) observer_->after_turn(*this, turn, ran);
  if ((object.hooks & Object::has_aside) != 0) ready.bring_back_first(object);
  if (object.refuses_mail) ++object.extras()->turns;
  note_less_work(object);
}

ACTIVO_DETAIL_INLINE void WorkQueue::take_back(Message* message, Object& object, Ran ran) noexcept {
  if (ran.outcome() == FutureState::pending || ran.then() == Ran::Then::unrun) ++idle_turns;
  if (ran.then() == Ran::Then::again) return send_again(as_timed(*message));
  if (ran.then() == Ran::Then::sleeps) return send_to_sleep(as_timed(*message));
  if (ran.then() == Ran::Then::declined) message->on_declined(*this);
  if (Extras* const extras = object.extras()) lifetimes.note_waiting(*extras);  // It may be held.
}

ACTIVO_DETAIL_NOINLINE inline void WorkQueue::send_again(Timed& message) noexcept {
  Object& object = *message.object;
  if (message.due != at_once || inbox.has_mail() || !goes_last(message, object))
    return admit(message);
  number(message);
  ready.append(message, object);
}

ACTIVO_DETAIL_NOINLINE inline void WorkQueue::send_to_sleep(Timed& message) noexcept {
  message.due = never;
  const bool is_open = message.object->home_if_open() == index_if_open;
  if (!is_open || message.has(Message::nudged | Message::doomed)) return admit(message);
  ++sequence_;  // It counts as accepted now, and gets its number when it is woken.
  // The object has had work ever since the message first slept, so it needs no note_waiting().
  link_sleeper(message);
}

// A message of the object has gone.
inline void WorkQueue::note_less_work(Object& object) noexcept {
  // The turns that are left may be those of a pool's calls that are blocked, and are the watchers.
  if (object.load() + object.free_turns > object.width()) return;
  if ((object.hooks & Object::is_watched) != 0) {
    object.set(Object::is_watched, false);
    if (Notice* const notice = object.extras()->idle.take()) tell(*notice);
  }
  if (object.load() == 0) reconsider(object);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
