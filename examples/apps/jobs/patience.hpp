// Tracks how long each job has waited for a destination that cannot be reached. Any thread may use
// it.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "job.hpp"

namespace jobs {

class Patience {
 public:
  using Seconds = std::chrono::duration<double>;

  Patience(Seconds limit, Seconds longest_delay) : limit_(limit), longest_delay_(longest_delay) {}

  // Notes that the job could not be done. Returns the delay before its next try, or nothing if the
  // job has waited long enough. The delay is half of the time that the job has waited so far, so
  // the tries become rarer.
  std::optional<Seconds> delay_for(const mq::Message& job, bool without_limit) {
    const activo::Clock::time_point now = activo::Clock::now();
    const std::lock_guard lock{mutex_};
    forget_others(now);
    Wait& wait = waits_.try_emplace(key_of(job), Wait{now, now}).first->second;
    wait.last = now;
    const Seconds waited = now - wait.first;
    if (!without_limit && waited >= limit_) return std::nullopt;
    const Seconds delay = std::min(std::max(waited / 2, Seconds{1}), longest_delay_);
    return without_limit ? delay : std::min(delay, limit_ - waited);
  }

  void forget(const mq::Message& job) {
    const std::lock_guard lock{mutex_};
    waits_.erase(key_of(job));
  }

 private:
  using Key = std::pair<std::string, std::map<std::string, std::string>>;

  static Key key_of(const mq::Message& job) { return {job.body, job.properties}; }

  struct Wait {
    activo::Clock::time_point first;
    activo::Clock::time_point last;
  };

  // Forgets the jobs that this worker has not seen for a long time, since other workers have
  // presumably done them.
  void forget_others(activo::Clock::time_point now) {
    const Seconds stale = limit_ + 10 * longest_delay_;
    if (now - last_sweep_ < stale) return;
    last_sweep_ = now;
    for (auto it = waits_.begin(); it != waits_.end();)
      it = now - it->second.last > stale ? waits_.erase(it) : std::next(it);
  }

  const Seconds limit_;
  const Seconds longest_delay_;
  std::mutex mutex_;  // Guards the rest.
  std::map<Key, Wait> waits_;
  activo::Clock::time_point last_sweep_ = activo::Clock::now();
};

}  // namespace jobs
