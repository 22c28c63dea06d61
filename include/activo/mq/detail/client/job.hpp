// One message in a processor's hands, from its claim until it is settled and its work has ended.
// Only the Dispatcher touches it, except where a member says otherwise.
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>

#include "activo/mq/detail/client/handler_run.hpp"

namespace activo::mq::detail {

// A lock is renewed after a third of its time. A renewal is also how a processor learns that a
// message has been removed, so it comes at least this often.
inline Clock::duration renewal_interval(Clock::duration lock_duration) {
  return std::min<Clock::duration>(lock_duration / 3, std::chrono::seconds{5});
}

struct Job {
  Job(const std::shared_ptr<LockedMessage>& message, Clock::time_point asked, Clock::duration lock)
      : held(message),
        delivery(Access::wrap<Delivery>(message)),
        claimed(Clock::now()),
        renewed(asked),
        lock_duration(lock) {}

  bool needs_renewal() const {
    return !is_judged && !is_over && !run.is_timed_out() && !held->settled;
  }
  Clock::time_point next_renewal() const { return renewed + renewal_interval(lock_duration); }
  Clock::time_point lock_end() const { return renewed + lock_duration; }

  std::shared_ptr<LockedMessage> held;
  Delivery delivery;     // The handler's, until its work has ended.
  bool started = false;  // Also the handler's, until its call has ended.
  HandlerRun run;

  const Clock::time_point claimed;
  Clock::time_point renewed;      // Just before the store was asked, so the lock lasts longer.
  Clock::duration lock_duration;  // Of this lock, as the queue's may have changed since.
  Clock::duration took{};
  std::exception_ptr error;
  std::optional<Change> verdict;  // What the store has yet to be told.
  int failures = 0;               // Of the store, in a row.

  bool is_judged = false;  // The Settler has seen the end of the work.
  bool is_over = false;    // The message is no longer ours: it is settled, or its lock is lost.
};

}  // namespace activo::mq::detail
