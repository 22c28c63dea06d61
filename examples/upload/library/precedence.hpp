// Lets an urgent upload have the link to itself. The scheduler's order is not enough for that: an
// upload spends most of its time waiting for its socket, and the others would send meanwhile.
#pragma once

#include <mutex>
#include <utility>

#include "base.hpp"

namespace activo::upload::detail {

// Any thread may use it. A claim runs out by itself, so an upload that is paused holds up nobody.
class Precedence {
 public:
  bool must_yield(Priority priority, Clock::time_point now) const {
    const std::lock_guard lock{mutex_};
    return is_outranked(priority, now);
  }

  // An upload will want its next step at `next`, or once `wait` has ended.
  void claim(Priority priority, Clock::time_point next, Future<void> wait = {}) {
    constexpr std::chrono::milliseconds lateness{20};  // Of that step.
    const std::lock_guard lock{mutex_};
    if (is_outranked(priority, Clock::now())) return;  // Another worker's step has claimed since.
    holder_ = priority;
    until_ = next + lateness;
    wait_ = std::move(wait);
  }

 private:
  bool is_outranked(Priority priority, Clock::time_point now) const {
    return priority < holder_ && (now < until_ || (wait_ && !wait_.ready()));
  }

  mutable std::mutex mutex_;  // Guards the rest.
  Priority holder_ = Priority::lowest;
  Clock::time_point until_ = Clock::time_point::min();
  Future<void> wait_;
};

}  // namespace activo::upload::detail
