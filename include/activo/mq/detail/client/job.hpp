// One message in a processor's hands, from its claim until it is settled and its work has ended.
// Only the Dispatcher touches it, except where a member says otherwise.
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "activo/mq/detail/client/handler.hpp"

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
        claimed(asked),
        renewed(asked),
        lock_duration(lock) {}

  // Whether the handler and what it has returned have ended. `on_end` is attached to the latter.
  template <class OnEnd>
  bool has_finished(OnEnd on_end) {
    if (!call.ready()) return false;  // First, as the state may change until then.
    if (call.state() != FutureState::succeeded) return true;
    const Work& work = call.get();
    if (!work.ended) return true;
    if (!is_watched) {
      work.ended.then(on_end);
      is_watched = true;
      if (is_cancelled) work.cancel();  // The handler was still running at the time.
    }
    return work.ended.ready();
  }

  std::exception_ptr error_of_work() const {
    if (call.state() != FutureState::succeeded) return call.error();
    return call.get().ended ? call.get().error() : nullptr;
  }

  void cancel() {
    if (std::exchange(is_cancelled, true)) return;
    call.cancel();
    if (call.state() == FutureState::succeeded && call.get().ended) call.get().cancel();
  }

  bool needs_renewal() const { return !ended && !is_over && !is_timed_out && !held->settled; }
  Clock::time_point next_renewal() const { return renewed + renewal_interval(lock_duration); }
  Clock::time_point lock_end() const { return renewed + lock_duration; }

  std::shared_ptr<LockedMessage> held;
  Delivery delivery;     // The handler's, until its work has ended.
  bool started = false;  // Also the handler's, until its call has ended.
  Future<Work> call;

  const Clock::time_point claimed;
  Clock::time_point renewed;      // Just before the store was asked, so the lock lasts longer.
  Clock::duration lock_duration;  // Of this lock, as the queue's may have changed since.
  Clock::duration took{};
  std::exception_ptr error;
  std::optional<Change> verdict;  // What the store has yet to be told.
  int failures = 0;               // Of the store, in a row.

  bool is_watched = false;
  bool is_cancelled = false;
  bool is_timed_out = false;
  bool ended = false;    // Its work has ended, and been judged.
  bool is_over = false;  // The message is no longer ours: it is settled, or its lock is lost.
};

}  // namespace activo::mq::detail
