// Makes uploads of lower priority wait while an urgent one is sending. The scheduler's order is not
// enough for that: an upload spends most of its time waiting for its socket, and the others would
// send meanwhile.
#pragma once

#include <mutex>
#include <utility>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Any thread may use it. An upload renews its claim in each step, and a claim runs out by itself,
// so an upload that is paused holds up no other.
class Precedence {
 public:
  bool must_yield(Priority priority, Clock::time_point now) const {
    const std::lock_guard lock{mutex_};
    return is_outranked(priority, now);
  }

  // Holds back lower priorities for an upload that wants its next step at `next`, or once `wait`
  // has ended.
  void claim(Priority priority, Clock::time_point next, Future<void> wait = {}) {
    constexpr std::chrono::milliseconds lateness{20};  // How late that step may come.
    const std::lock_guard lock{mutex_};
    // An upload of higher priority may have made a claim on another worker meanwhile.
    if (is_outranked(priority, Clock::now())) return;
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

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
