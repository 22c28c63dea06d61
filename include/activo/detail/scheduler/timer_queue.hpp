// The messages of one work queue that are asleep or have a deadline. The caller holds that queue's
// lock.
//
// Each such message is listed in its object, so that a shutdown finds the message, and so that the
// message can follow the object to another home. Only messages that wait for a time are also in the
// heap. A message that sleeps until it is nudged is not.
#pragma once

#include <algorithm>
#include <cstddef>

#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class TimerQueue {
 public:
  // The message whose time comes first, or null.
  MessageOptions* first() const noexcept { return heap_.top(); }
  Clock::time_point next() const noexcept { return first() ? time_of(*first()) : never; }

  // No timer has a higher priority than this.
  Priority highest() const noexcept { return highest_; }

  // With `asleep`, the message waits here until it is due. Without, it is in another queue too, and
  // only its deadline is watched.
  ACTIVO_DETAIL_NOINLINE void add(MessageOptions& options, bool asleep) noexcept {
    ObjectExtras& extras = *object_of(options).extras();
    options.asleep = asleep;
    if (asleep) count_sleeper(options, extras, 1);
    extras.timed.push(options);
    if (time_of(options) != never) push(options);
  }

  // Does nothing if the message is not in this queue.
  ACTIVO_DETAIL_NOINLINE void remove(MessageOptions& options) noexcept {
    if (!options.previous) return;
    ObjectExtras& extras = *object_of(options).extras();
    if (heap_.contains(options)) heap_.erase(options, ByTime{});
    extras.timed.erase(options);
    options.previous = nullptr;
    if (options.asleep) count_sleeper(options, extras, -1);
    options.asleep = false;
  }

  // The message's priority has changed. It need not be here.
  void note_priority(const MessageOptions& options) noexcept {
    if (heap_.contains(options)) highest_ = (std::max)(highest_, options.message->priority);
  }

  // Whether the object has so few timers that moving them is cheap.
  static bool can_pass(const ObjectExtras& extras) noexcept {
    std::size_t left = 256;
    for (const MessageOptions* at = extras.timed.front(); at && left > 0; at = at->next) --left;
    return left > 0;
  }

  ACTIVO_DETAIL_RARE void pass(const ObjectExtras& extras, TimerQueue& other) noexcept {
    for (MessageOptions* at = extras.timed.front(); at; at = at->next) {
      if (!heap_.contains(*at)) continue;
      heap_.erase(*at, ByTime{});
      other.push(*at);
    }
  }

 private:
  static void count_sleeper(const MessageOptions& options, ObjectExtras& extras,
                            int step) noexcept {
    extras.sleepers += static_cast<std::size_t>(step);
    if (options.kind == MessageOptions::Kind::periodic)
      extras.periodic += static_cast<std::size_t>(step);
  }

  static Clock::time_point time_of(const MessageOptions& options) noexcept {
    return (std::min)(options.asleep ? options.due : never,
                      options.expires ? options.deadline : never);
  }

  struct ByTime {
    bool operator()(const MessageOptions& a, const MessageOptions& b) const noexcept {
      return time_of(a) < time_of(b);
    }
  };

  ACTIVO_DETAIL_NOINLINE void push(MessageOptions& options) noexcept {
    const Priority priority = options.message->priority;
    highest_ = first() ? (std::max)(highest_, priority) : priority;
    heap_.push(options, ByTime{});
  }

  PairingHeap<MessageOptions> heap_;
  Priority highest_ = Priority::normal;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
