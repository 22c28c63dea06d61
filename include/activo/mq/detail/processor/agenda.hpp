// A processor's jobs, by the time at which each next needs the Dispatcher, which owns this. So a
// step costs the same however many jobs only wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "activo/mq/detail/processor/job.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Agenda {
  using Key =
      std::pair<Clock::time_point, std::uint64_t>;  // The number keeps equal times in order.

 public:
  // An entry keeps its address until it is erased.
  struct Entry : Job {
    using Job::Job;

    Key key{};
    bool counts_as_unsettled = false;
    bool counts_as_company = false;
  };

  std::size_t size() const noexcept { return entries_.size(); }
  Clock::time_point next() const noexcept {
    return size() == 0 ? never : entries_.begin()->first.first;
  }

  // These two count the jobs as they were when they were last moved.
  std::size_t unsettled() const noexcept { return unsettled_; }
  // Whether a job is under way that need not run alone.
  bool has_company() const noexcept { return company_ > 0; }

  // The new job is due at once.
  template <class... Args>
  Entry& add(const Args&... args) {
    const Key key{{}, ++moves_};
    Entry& added = entries_.try_emplace(key, args...).first->second;
    added.key = key;
    return added;
  }

  std::vector<Entry*> due(Clock::time_point time) {
    std::vector<Entry*> found;
    for (auto it = entries_.begin(); it != entries_.end() && it->first.first <= time; ++it)
      found.push_back(&it->second);
    return found;
  }

  void move(Entry& entry, Clock::time_point time) noexcept {
    count(entry, entry.verdict.has_value(), !entry.runs_alone && !entry.is_over);
    auto node = entries_.extract(entry.key);
    node.key() = entry.key = {time, ++moves_};
    entries_.insert(std::move(node));
  }

  void erase(Entry& entry) noexcept {
    count(entry, false, false);
    entries_.erase(entries_.find(entry.key));
  }

 private:
  void count(Entry& entry, bool is_unsettled, bool is_company) noexcept {
    if (std::exchange(entry.counts_as_unsettled, is_unsettled) != is_unsettled)
      is_unsettled ? ++unsettled_ : --unsettled_;
    if (std::exchange(entry.counts_as_company, is_company) != is_company)
      is_company ? ++company_ : --company_;
  }

  std::map<Key, Entry> entries_;
  std::uint64_t moves_ = 0;
  std::size_t unsettled_ = 0;
  std::size_t company_ = 0;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
