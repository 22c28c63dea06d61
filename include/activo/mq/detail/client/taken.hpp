// The deliveries that a processor's handlers have taken with std::move. Their work may still be
// going on, for as long as they are unsettled and their locks last. It belongs to the Dispatcher.
#pragma once

#include <list>
#include <memory>

#include "activo/mq/detail/client/job.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class TakenDeliveries {
 public:
  void add(const Job& job) { all_.push_back({job.held, job.lock_end(), job.runs_alone}); }

  // They mostly end in order, so it is enough to look at the oldest.
  bool any(Clock::time_point now) {
    while (!all_.empty() && !is_going_on(all_.front(), now)) all_.pop_front();
    return !all_.empty();
  }

  // Nothing is claimed while one runs alone, so that one is the last.
  bool one_runs_alone(Clock::time_point now) const {
    return !all_.empty() && all_.back().runs_alone && is_going_on(all_.back(), now);
  }

 private:
  struct Taken {
    std::weak_ptr<LockedMessage> held;
    Clock::time_point lock_end;
    bool runs_alone;
  };

  static bool is_going_on(const Taken& taken, Clock::time_point now) {
    const std::shared_ptr<LockedMessage> held = taken.held.lock();
    return held && !held->settled && now < taken.lock_end;
  }

  std::list<Taken> all_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
