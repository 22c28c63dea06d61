// The destinations on which an upload has just used up its retries. The next files do not each wait
// as long again. Any thread may use it.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

class Outages {
 public:
  void note_failure(const Job& job) {
    const std::lock_guard lock{mutex_};
    const auto now = Clock::now();
    for (auto it = outages_.begin(); it != outages_.end();)
      it = it->second.until < now ? outages_.erase(it) : std::next(it);
    outages_.try_emplace(job.destination, Outage{job.file, {}}).first->second.until = now + memory;
  }

  void note_progress(const Job& job) {
    const std::lock_guard lock{mutex_};
    outages_.erase(job.destination);
  }

  // Whether another file has done the waiting for this one. To start the same file again is to ask
  // for more tries.
  bool covers(const Job& job) const {
    const std::lock_guard lock{mutex_};
    const auto found = outages_.find(job.destination);
    return found != outages_.end() && found->second.first_file != job.file &&
           Clock::now() <= found->second.until;
  }

 private:
  // An older failure says nothing about the destination as it is now.
  static constexpr std::chrono::minutes memory{1};

  struct Outage {
    std::string first_file;
    Clock::time_point until;
  };

  mutable std::mutex mutex_;  // Guards `outages_`.
  std::map<std::string, Outage> outages_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
