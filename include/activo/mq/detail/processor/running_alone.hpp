// Lets a message that may kill the process run with no other work beside it. It belongs to the
// Dispatcher. Other work includes the deliveries that handlers have taken with std::move, for as
// long as they are unsettled and their locks last.
#pragma once

#include <algorithm>
#include <list>
#include <memory>

#include "activo/mq/detail/processor/agenda.hpp"
#include "activo/mq/detail/processor/neighbours.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class RunningAlone {
 public:
  RunningAlone(Agenda& jobs, bool is_simulated) noexcept : jobs_(jobs), neighbours_(is_simulated) {}

  // The job that must run alone, until its message has gone. Nothing is claimed meanwhile.
  Agenda::Entry* lone = nullptr;

  void note_taken(const Job& job) { taken_.push_back({job.held, job.lock_end(), job.runs_alone}); }

  // If not, ask again after Neighbours::poll_interval.
  bool may_claim(Clock::time_point now) {
    return !is_taken_and_alone(now) && neighbours_.may_claim(now);
  }

  // Starts the lone job once all other work has ended. Either may be waiting for a later message of
  // the queue, so neither is waited for without limit. This and report() return when to call again.
  Clock::time_point advance(const SchedulerView& clock) {
    Agenda::Entry& job = *lone;
    const Clock::time_point now = clock.now();
    const Clock::time_point limit =
        job.claimed + 10 * std::min<Clock::duration>(job.lock_duration, century / 10);
    if (now < limit && (!job.waits_to_run_alone || has_company(now))) return limit;
    if (!job.waits_to_run_alone) {
      job.runs_alone = false;
      lone = nullptr;
    } else if (neighbours_.may_run_alone(now, job.lock_duration)) {
      job.held->receiver->single_out(job.held->claim.lock);
      job.waits_to_run_alone = false;
      job.claimed = clock.now();
    } else {
      return now + Neighbours::poll_interval;
    }
    jobs_.move(job, now);
    return now;
  }

  // Tells the other processors what goes on here.
  Clock::time_point report(Clock::time_point now) {
    neighbours_.report(has_company(now), lone || is_taken_and_alone(now));
    // Nothing tells the dispatcher when a delivery that was taken has been settled.
    if (!has_taken(now)) return never;
    return now + (lone ? Neighbours::poll_interval : Millis{1000});
  }

  void leave() noexcept { neighbours_.report(false, false); }

 private:
  struct Taken {
    bool is_going_on(Clock::time_point now) const {
      const std::shared_ptr<LockedMessage> message = held.lock();
      return message && !message->settled && now < lock_end;
    }

    std::weak_ptr<LockedMessage> held;
    Clock::time_point lock_end;
    bool runs_alone;
  };

  // They mostly end in order, so it is enough to look at the oldest.
  bool has_taken(Clock::time_point now) {
    while (!taken_.empty() && !taken_.front().is_going_on(now)) taken_.pop_front();
    return !taken_.empty();
  }

  // Nothing is claimed while one runs alone, so that one is the last.
  bool is_taken_and_alone(Clock::time_point now) const {
    return !taken_.empty() && taken_.back().runs_alone && taken_.back().is_going_on(now);
  }

  bool has_company(Clock::time_point now) { return has_taken(now) || jobs_.has_company(); }

  Agenda& jobs_;
  Neighbours neighbours_;
  std::list<Taken> taken_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
