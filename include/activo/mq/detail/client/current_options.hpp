// A queue's options as this process last saw them. Any thread may use it.
#pragma once

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <tuple>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline auto fields_of(const QueueOptions& o) {
  return std::tie(o.lock_duration, o.max_deliveries, o.max_length, o.max_body_size,
                  o.duplicate_window, o.label);
}

// Store::options() hands out references, so each distinct set of options is kept until the store is
// destroyed.
class CurrentOptions {
 public:
  explicit CurrentOptions(const QueueOptions& first) { set(first); }

  const QueueOptions& get() const noexcept { return *current_; }

  void set(const QueueOptions& options) {
    const std::lock_guard lock{mutex_};
    const auto known = std::find_if(all_.begin(), all_.end(), [&](const QueueOptions& old) {
      return fields_of(old) == fields_of(options);
    });
    current_ = known != all_.end() ? &*known : &all_.emplace_back(options);
  }

 private:
  std::mutex mutex_;  // Guards `all_`, whose elements never change.
  std::list<QueueOptions> all_;
  std::atomic<const QueueOptions*> current_{nullptr};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
