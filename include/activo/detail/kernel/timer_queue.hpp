// The armed timers and the alarms of one work queue. The caller holds that queue's lock.
//
// Most timers are disarmed long before their time. So a timer first waits in an unsorted list, and
// is sorted only when the exact next time is asked for. It then joins its object's Timers, and this
// queue sorts the objects. Disarming leaves the object where it is, with a time that is too early.
#pragma once

#include <algorithm>
#include <cstddef>

#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class TimerQueue {
 public:
  bool is_empty() const noexcept { return count_ == 0; }

  // Nothing is due before this.
  Clock::time_point soonest() const noexcept { return soonest_; }

  // When the first timer or alarm is due.
  Clock::time_point next() noexcept { return soonest_ == never ? never : find_next(); }

  // These two return null if nothing is due at `now`. The alarm is taken out.
  Timed* due_timer(Clock::time_point now) noexcept {
    Timed* const timer = next() <= now ? first_timer() : nullptr;
    return timer && timer->due <= now ? timer : nullptr;
  }
  Alarm* take_due_alarm(Clock::time_point now) noexcept {
    auto* const alarm = static_cast<Alarm*>(alarms_.first(ByTime{}));
    return alarm && (alarm->due <= now || cuts_alarms_) ? (clear(*alarm), alarm) : nullptr;
  }

  // No timer has a higher priority than this.
  Priority highest() const noexcept { return highest_; }

  std::size_t alarms() const noexcept { return alarm_count_; }

  // `message.due` must be set, and not to `never`.
  ACTIVO_DETAIL_INLINE void arm(Timed& message) noexcept {
    ACTIVO_DETAIL_ASSERT(!message.has(Message::armed) && message.due != never);
    message.mark(Message::armed);
    unsorted_.push_back(message);
    add(message.due, message.priority);
  }

  ACTIVO_DETAIL_INLINE void disarm(Timed& message) noexcept {
    ACTIVO_DETAIL_ASSERT(message.has(Message::armed));
    message.unmark(Message::armed);
    remove();
    message.is_sorted ? unsort(message) : static_cast<TimerNode&>(message).unlink();
  }

  ACTIVO_DETAIL_INLINE void set(Alarm& alarm) noexcept {
    alarm.alarm_stage = Alarm::Stage::set;
    ++alarm_count_;
    add(alarm.due, Priority::normal);
    alarms_.push(alarm, ByTime{});
  }

  ACTIVO_DETAIL_INLINE void clear(Alarm& alarm) noexcept {
    ACTIVO_DETAIL_ASSERT(alarm.alarm_stage == Alarm::Stage::set);
    alarm.alarm_stage = Alarm::Stage::over;
    if (--alarm_count_ == 0) cuts_alarms_ = false;
    remove();
    alarms_.erase(alarm, ByTime{});
  }

  // Makes all alarms due at once. Returns false if there are none.
  bool cut_alarms() noexcept {
    return alarm_count_ > 0 && (soonest_ = at_once, cuts_alarms_ = true);
  }

  // An armed message has got another priority.
  void note_priority(const Timed& message) noexcept {
    Timers& timers = message.object->extras()->timers;
    timers.highest = (std::max)(timers.highest, message.priority);
    highest_ = (std::max)(highest_, message.priority);
  }

  // The object has no timer, and will have none.
  void forget(Timers& timers) noexcept { move(timers, never); }

  void pass(Timers& timers, TimerQueue& other) noexcept {
    sort();
    if (timers.due != never) move(timers, never);
    if (timers.count == 0) return;
    other.move(timers, timers.nodes.first(ByTime{})->due);
    other.add(timers.due, timers.highest);
    other.count_ += timers.count - 1;
    count_ -= timers.count - 1;
    remove();
  }

 private:
  struct ByTime {
    bool operator()(const TimerNode& a, const TimerNode& b) const noexcept { return a.due < b.due; }
  };

  void add(Clock::time_point time, Priority priority) noexcept {
    if (count_++ == 0 || priority > highest_) highest_ = priority;
    if (time < soonest_) soonest_ = time;
  }

  void remove() noexcept {
    if (--count_ == 0) soonest_ = never;
  }

  void sort() noexcept {
    while (auto* const message = static_cast<Timed*>(unsorted_.pop())) {
      Timers& timers = message->object->extras()->timers;
      message->is_sorted = true;
      timers.nodes.push(*message, ByTime{});
      if (timers.count++ == 0 || message->priority > timers.highest)
        timers.highest = message->priority;
      if (message->due < timers.due) move(timers, message->due);
    }
  }

  ACTIVO_DETAIL_NOINLINE static void unsort(Timed& message) noexcept {
    Timers& timers = message.object->extras()->timers;
    message.is_sorted = false;
    timers.nodes.erase(message, ByTime{});
    --timers.count;
  }

  ACTIVO_DETAIL_NOINLINE Timed* first_timer() noexcept {
    sort();
    while (auto* const timers = static_cast<Timers*>(objects_.first(ByTime{}))) {
      TimerNode* const node = timers->nodes.first(ByTime{});
      if (node && node->due == timers->due) return static_cast<Timed*>(node);
      move(*timers, node ? node->due : never);
    }
    return nullptr;
  }

  ACTIVO_DETAIL_NOINLINE Clock::time_point find_next() noexcept {
    const Timed* const timer = first_timer();
    const TimerNode* const alarm = alarms_.first(ByTime{});
    return soonest_ = cuts_alarms_
                          ? at_once
                          : (std::min)(timer ? timer->due : never, alarm ? alarm->due : never);
  }

  // An object is in `objects_` unless its time is `never`.
  ACTIVO_DETAIL_NOINLINE void move(Timers& timers, Clock::time_point time) noexcept {
    if (timers.due != never) objects_.erase(timers, ByTime{});
    timers.due = time;
    if (time != never) objects_.push(timers, ByTime{});
  }

  Clock::time_point soonest_ = never;
  std::size_t count_ = 0;  // Of timers and alarms.
  Priority highest_ = Priority::normal;
  bool cuts_alarms_ = false;
  Ring<TimerNode> unsorted_;
  Sorted<TimerNode> objects_;
  Sorted<TimerNode> alarms_;
  std::size_t alarm_count_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
