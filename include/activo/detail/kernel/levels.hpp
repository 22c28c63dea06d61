// The container for the default strategy: a list for each of a few priorities. A Sorted takes the
// messages of any further priority, and old messages that belong in the middle of a list.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "activo/detail/seams/order.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Levels {
 public:
  // Whether a new message of `priority` can simply be appended to recent_list().
  bool is_recent(Priority priority) const noexcept {
    return static_cast<int>(priority) == recent_priority_;
  }
  Ring<Message>& recent_list() const noexcept { return recent_->list; }

  // Makes is_recent() true if the priority has a level. Returns whether it has.
  ACTIVO_DETAIL_INLINE bool make_recent(Priority priority) noexcept {
    Level* const level = search(priority);
    return level && (recent_ = level, recent_priority_ = static_cast<int>(priority), true);
  }

  // While another container has the messages, is_recent() and has_only_lists() are false.
  void set_in_use(bool is_in_use) noexcept {
    recent_priority_ = (std::numeric_limits<std::int64_t>::max)();
    has_rest_ = !is_in_use;
  }

  ACTIVO_DETAIL_INLINE void push(Message& message) noexcept {
    if (!is_recent(message.priority) && !make_recent(message.priority))
      return push_to_new_level(message);
    Ring<Message>& list = recent_list();
    if (list.empty() || list.back().sequence <= message.sequence) return list.push_back(message);
    if (message.sequence < list.front().sequence) return list.push_front(message);
    // A message that a feature has held for a moment belongs near the end.
    Links<Message>* later = &list.back();
    for (int steps = 0; steps < 2; ++steps, later = later->previous) {
      if (later->previous->node().sequence <= message.sequence)
        return message.link(*later->previous, *later);
    }
    push_to_rest(message);
  }

  ACTIVO_DETAIL_INLINE void erase(Message& message) noexcept {
    rest_.erase(message, ByPriorityAndAge{});
  }

  // Whether the first message is always the front of a list.
  bool has_only_lists() const noexcept { return !has_rest_; }

  ACTIVO_DETAIL_INLINE Message* first() noexcept {
    const Level* level = highest_;
    while (level && level->list.empty()) level = level->lower;
    Message* const listed = level ? &level->list.front() : nullptr;
    return has_rest_ ? first_with_rest(listed) : listed;
  }

 private:
  struct Level {
    Ring<Message> list;
    Priority priority = Priority::normal;
    Level* lower = nullptr;
  };

  ACTIVO_DETAIL_INLINE Level* search(Priority priority) const noexcept {
    Level* level = highest_;
    while (level && level->priority != priority) level = level->lower;
    return level;
  }

  // Adds a level and makes it the recent one, unless all levels have messages of other priorities.
  bool add(Priority priority) noexcept {
    if (unused_ == nullptr && used_ == levels_.size()) {
      for (Level** at = &highest_; Level* const level = *at;) {
        if (level->list.empty()) {
          *at = std::exchange(level->lower, unused_);
          unused_ = level;
        } else {
          at = &level->lower;
        }
      }
      if (unused_ == nullptr) return false;
    }
    Level* const added = unused_ ? std::exchange(unused_, unused_->lower) : &levels_[used_++];
    Level** at = &highest_;
    while (*at && (*at)->priority > priority) at = &(*at)->lower;
    added->priority = priority;
    added->lower = std::exchange(*at, added);
    return make_recent(priority);
  }

  ACTIVO_DETAIL_NOINLINE void push_to_new_level(Message& message) noexcept {
    add(message.priority) ? recent_list().push_back(message) : push_to_rest(message);
  }

  ACTIVO_DETAIL_NOINLINE void push_to_rest(Message& message) noexcept {
    rest_.push(message, ByPriorityAndAge{});
    has_rest_ = true;
  }

  ACTIVO_DETAIL_NOINLINE Message* first_with_rest(Message* listed) noexcept {
    Message* const other = rest_.first(ByPriorityAndAge{});
    has_rest_ = other != nullptr;
    return other && (!listed || ByPriorityAndAge{}(*other, *listed)) ? other : listed;
  }

  std::array<Level, 8> levels_;
  std::size_t used_ = 1;  // How many of `levels_` have ever had a priority.
  Level* highest_ = levels_.data();
  Level* recent_ = highest_;
  std::int64_t recent_priority_ = 0;
  Level* unused_ = nullptr;
  Sorted<Message> rest_;
  bool has_rest_ = false;  // It may still be true for a moment after `rest_` has become empty.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
