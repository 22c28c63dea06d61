// What may befall a waiting message or its object, under the lock of the work queue. Whoever
// unlinks a message here owns it, so none of these changes leaves anything behind in a queue.
#pragma once

#include <memory>
#include <utility>

#include "activo/detail/kernel/turns.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Messages

void WorkQueue::unlink(Message& message) noexcept {
  ACTIVO_DETAIL_ASSERT(message.is_waiting());
  if (message.stage() == Stage::asleep) return end_sleep(as_timed(message));
  if (message.stage() != Stage::held) return ready.erase(message);
  message.object->extras()->find(message.holder())->unlink(*this, message);
}

bool WorkQueue::withdraw(Message& message) noexcept {
  const bool was_waiting = message.is_waiting();
  message.mark(Message::doomed);
  if (was_waiting) {
    unlink(message);
    if (message.has(Message::armed)) disarm(as_timed(message));
    leave(message, false);
    note_less_work(*message.object);
  } else if (message.stage() == Stage::taken && message.is(Message::tentative)) {
    leave(message, false);  // It may not have started, and then it still counts as waiting.
  }
  return was_waiting;
}

bool WorkQueue::set_priority(Message& message, Priority priority, bool only_if_higher) noexcept {
  const bool changes = only_if_higher ? priority > message.priority : priority != message.priority;
  if (!changes || message.stage() == Stage::unsent || message.has(Message::doomed)) return false;
  const bool is_due = message.stage() >= Stage::held;
  if (is_due) unlink(message);
  if (ready.order()) ready.order()->on_new_priority(message);
  Extras* const extras = message.object->extras();
  for (Feature* at = extras ? extras->features : nullptr; at; at = at->next)
    at->on_new_priority(*this, message, priority);
  message.priority = priority;
  message.update_info();
  if (message.has(Message::armed)) timers.note_priority(as_timed(message));
  if (is_due) make_ready(message);
  return true;
}

void WorkQueue::nudge(Timed& message) noexcept {
  message.mark(Message::nudged);
  if (message.stage() == Stage::asleep) {
    end_sleep(message);
    ++skipped_;
    admit_slowly(message);
  } else if (message.stage() == Stage::held) {
    unlink(message);
    make_ready(message);
  }
}

// Ends a message's sleep. It keeps its age.
void WorkQueue::wake(Timed& message) noexcept {
  end_sleep(message);
  watch_deadline(message);
  make_ready(message);
}

// Wakes the messages that are due. Stops at the first whose deadline has passed, and returns that
// for the caller to expire outside the lock.
Timed* WorkQueue::fire_timers(Clock::time_point now) noexcept {
  while (Timed* const due = timers.due_timer(now)) {
    Timed& message = *due;
    if (message.stage() == Stage::unsent) {
      disarm(message);
      message.expire_unsent(*this);
    } else if (message.expires && message.facts.deadline <= now) {
      withdraw(message);
      return &message;
    } else if (message.awaits == Timed::Awaits::delay &&
               message.object->phase() == Phase::finishing) {
      wake_if_awaited(message);
    } else {
      wake(message);
    }
  }
  return nullptr;
}

// In a finish, a delayed call that is due runs only if something waits for its future. Some work
// may still begin to wait for it, so the call is put off until then. Closing cancels it in the end.
ACTIVO_DETAIL_RARE inline void WorkQueue::wake_if_awaited(Timed& call) noexcept {
  State* const future = call.state();
  if (!future) call.mark(Message::doomed);
  if (future) future->be_attentive();  // This comes first, so that no follower is missed.
  if (!future || future->has_links()) return wake(call);
  end_sleep(call);
  call.mark(Message::nudged);  // On a sleeper, this says that it has been put off.
  sleep(call, never);
}

void WorkQueue::note_follower(Message& message) noexcept {
  if (message.stage() == Stage::asleep && message.has(Message::nudged)) wake(as_timed(message));
}

void WorkQueue::describe(Message& message, Obstacle& obstacle, Watch& watch) {
  Object& object = *message.object;
  obstacle.kind = Obstacle::Kind::turn;

  if (message.is(Message::tentative) || object.has_permits()) watch_for_idle(object, watch);
  note_follower(message);
  if (message.stage() != Stage::asleep) {
    const Extras* const extras = object.extras();
    for (Feature* at = extras ? extras->features : nullptr; at; at = at->next)
      at->describe(message, obstacle);
  } else if (as_timed(message).awaits != Timed::Awaits::progress) {
    obstacle.kind = Obstacle::Kind::time;
  } else if (as_timed(message).due == never) {
    obstacle.behind = message.state();
    if (!obstacle.behind) obstacle = {Obstacle::Kind::change, Ref<Object>::share(&object)};
  }
  if (obstacle.behind) obstacle.behind->pin();
}

// Objects

void WorkQueue::tell_features(Object& object, Feature::Change change) noexcept {
  const Extras* const extras = object.extras();
  for (Feature* at = extras ? extras->features : nullptr; at; at = at->next)
    at->on_change(*this, change);
}

void WorkQueue::recheck(Object& object) noexcept {
  if (object.is_running()) object.was_rechecked = true;
  tell_features(object, Feature::Change::recheck);
}

Extras& WorkQueue::extras_of(Object& object) {
  if (Extras* const extras = object.extras()) return *extras;
  Extras& added = *new Extras{object, object.port()};
  added.destroy = [](Extras& extras) noexcept {
    while (extras.features) delete std::exchange(extras.features, extras.features->next);
    if (extras.end) extras.end->release();
    delete extras.findings;
    delete &extras;
  };
  // A weak proxy can still reach a dead object, which must not be listed again.
  if (!object.dead) lifetimes.with_extras.push(added);
  object.set_extras(added);
  return added;
}

void WorkQueue::add_feature(Object& object, std::unique_ptr<Feature> feature) {
  Feature** at = &extras_of(object).features;
  while (*at && (*at)->id < feature->id) at = &(*at)->next;
  object.set(feature->hears, true);
  feature->next = *at;
  *at = feature.release();
}

void WorkQueue::watch_for_idle(Object& object, Watch& watch) {
  watch.add(extras_of(object).idle);
  object.set(Object::is_watched, true);
}

// Takes a flight out of its object's list, and so releases its permits.
void WorkQueue::unlist(Flight& flight) noexcept {
  Extras& extras = *flight.object->extras();
  flight.is_listed = false;
  extras.flights.erase(flight);
  for (Permit* next = flight.permit; next;) {
    Permit& permit = *std::exchange(next, next->also);
    permit.holder = nullptr;
    permit.release(*this);
  }
  lifetimes.unlist_if_over(extras);
}

// Makes `other` the object's home, unless something ties the object to this queue. The caller holds
// the locks of both queues, and must move the object's ready messages afterwards.
bool WorkQueue::try_pass(Object& object, WorkQueue& other) noexcept {
  if (object.is_running() || object.listed || object.dead || !object.try_set_home(other.index))
    return false;
  if (sequence_ > other.sequence_) {  // Its later messages must get higher numbers.
    other.skipped_ += sequence_ - other.sequence_;
    other.sequence_ = sequence_;
  }
  ready.pass_load(object, other.ready);
  if (Extras* const extras = object.extras()) {
    timers.pass(extras->timers, other.timers);
    lifetimes.pass(*extras, other.lifetimes);
  }
  return true;
}

// Swaps the order for `order`, and sorts the waiting messages again.
void WorkQueue::swap_order(std::unique_ptr<Order>& order) noexcept {
  for (Extras* at = lifetimes.with_extras.front(); at; at = at->next)
    tell_features(at->object, Feature::Change::new_order);
  ready.swap_order(order);
  set(has_order, ready.order() != nullptr);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
