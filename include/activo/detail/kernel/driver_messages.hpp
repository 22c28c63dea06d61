// What a Driver does for one waiting message or alarm. Any thread may call these functions, and
// holds no lock when it does.
#pragma once

#include "activo/detail/kernel/driver.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Unused>
bool Driver<Unused>::withdraw(Message& message) noexcept {
  WorkQueue& home = queues_.lock_home(*message.object);
  home.collect();
  const bool was_waiting = home.withdraw(message);
  release_queue(home);
  return was_waiting;
}

template <class Unused>
ACTIVO_DETAIL_RARE bool Driver<Unused>::set_priority(Message& call, const State& future,
                                                     Priority level, bool only_if_higher) noexcept {
  // A continuation is unsent for the moment in which another thread sends it.
  while (!future.is_claimed()) {
    const Locked home{*call.object};
    if (call.stage() == Message::Stage::unsent) continue;
    return (call.is_waiting() || call.is(Message::tentative)) && !future.is_claimed() &&
           home->set_priority(call, level, only_if_higher);
  }
  return false;
}

// A plain call can wait only for a worker, unless its object has permits.
template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::describe(Message& call, const State& future,
                                                 Obstacle& obstacle, Watch& watch) {
  if (call.traits == 0 && !call.object->has_permits()) return;
  const Locked home{*call.object};
  if (!future.is_claimed()) home->describe(call, obstacle, watch);
}

template <class Unused>
ACTIVO_DETAIL_RARE void Driver<Unused>::find_permits(Object& object, const State& work,
                                                     Message* message, bool to_admit,
                                                     Permits& found, Watch* watch) {
  if (!object.has_permits()) return;
  WorkQueue& home = queues_.lock_home(object);
  const UnlockAtEnd looking{home.mutex};
  if (watch) home.watch_for_idle(object, *watch);
  if (work.is_claimed() || work.cancel_requested() || work.ended()) return;
  for (Feature* at = object.extras()->features; at; at = at->next) {
    if (to_admit ? at->find_permits_to_admit(*message, found) : at->find_permits(message, found))
      return;
  }
}

template <class Unused>
bool Driver<Unused>::confirm(Message& message, bool starts) noexcept {
  WorkQueue& home = queues_.lock_home(*message.object);
  const bool is_wanted = home.confirm(message, starts);
  release_queue(home);
  return is_wanted;
}

template <class Unused>
ACTIVO_DETAIL_RARE bool Driver<Unused>::refuses_for_good() const noexcept {
  return refuses() || shutdown_.has_stopped();
}

template <class Unused>
bool Driver<Unused>::set_alarm(Alarm& alarm) noexcept {
  WorkQueue& queue = alarm.queue;
  queue.mutex.lock_at_once();
  const bool is_set =
      alarm.alarm_stage == Alarm::Stage::unset && !(is_stopping() && refuses_for_good());
  if (is_set) queue.timers.set(alarm);
  release_queue(queue);
  return is_set;
}

template <class Unused>
bool Driver<Unused>::clear_alarm(Alarm& alarm) noexcept {
  WorkQueue& queue = alarm.queue;
  queue.mutex.lock_at_once();
  const bool was_set = alarm.alarm_stage == Alarm::Stage::set;
  was_set ? queue.timers.clear(alarm) : void(alarm.alarm_stage = Alarm::Stage::over);
  // A shutdown may be waiting for the alarm to go off.
  if (!was_set || !is_stopping()) return queue.mutex.unlock(), was_set;
  queue.set(WorkQueue::has_candidates, true);
  unlock_and_wake(queue);
  return true;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
