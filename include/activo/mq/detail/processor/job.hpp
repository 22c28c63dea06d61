// One message in a processor's hands, from its claim until it is settled and its work has ended.
// Only the Dispatcher touches it, except where a member says otherwise.
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>

#include "activo/mq/detail/processor/handler_run.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// A lock is renewed after a third of its duration. A renewal is also how a processor learns that a
// message has been removed, so renewals are at most five seconds apart.
inline Clock::duration renewal_interval(Clock::duration lock_duration) {
  return std::min<Clock::duration>(lock_duration / 3, std::chrono::seconds{5});
}

struct Job {
  Job(const std::shared_ptr<LockedMessage>& message, Clock::time_point asked, Clock::time_point now,
      Clock::duration lock)
      : held(message),
        delivery(Access::wrap<Delivery>(message)),
        claimed(now),
        renewed(asked),
        lock_duration(lock) {}

  bool needs_renewal() const {
    return !is_judged && !is_over && !run.is_timed_out() && !held->settled;
  }
  Clock::time_point lock_end() const { return renewed + lock_duration; }

  // This is rounded down to a multiple of half the interval, so that renewals share commits.
  Clock::time_point next_renewal() const {
    const Clock::duration half = renewal_interval(lock_duration) / 2;
    return renewed - renewed.time_since_epoch() % half + 2 * half;
  }

  std::shared_ptr<LockedMessage> held;
  Delivery delivery;  // The handler may use this until its work has ended.
  HandlerRun run;
  Future<Clock::time_point> ended;  // When the run did. It is empty until the run has been sent.

  Clock::time_point claimed;  // For a job that runs alone, when its turn came.
  // Taken just before the store was asked for the lock, so the real lock ends no earlier than
  // lock_end().
  Clock::time_point renewed;
  // The duration of this lock. The queue's option may have changed since.
  Clock::duration lock_duration;
  Clock::duration took{};
  std::exception_ptr error;
  // The settlement that has been decided, until the store has accepted it.
  std::optional<Change> verdict;
  int failures = 0;  // How many changes of this job in a row the store has failed.

  bool runs_alone = false;
  bool waits_to_run_alone = false;
  bool awaits_news = false;  // The call that tells the dispatcher of the run's end has yet to come.
  bool is_judged = false;    // The Settler has seen the end of the work.
  // The message is settled, its lock is lost, or the handler has taken the Delivery.
  bool is_over = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
