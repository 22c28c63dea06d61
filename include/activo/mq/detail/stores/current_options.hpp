// A queue's options as this process last saw them. Any thread may use it.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The options that are numbers, in the order in which the databases read and write them.
inline std::array<std::int64_t, 9> numbers_of(const QueueOptions& o) noexcept {
  const auto wide = [](std::size_t count) { return static_cast<std::int64_t>(count); };
  return {o.lock_duration.count(), o.max_deliveries,           wide(o.max_length),
          wide(o.max_body_size),   o.duplicate_window.count(), wide(o.max_locked),
          wide(o.rate_limit),      o.rate_period.count(),      o.keep_completed.count()};
}

// The reverse, where `number(index)` gives each.
template <class Number>
QueueOptions options_from(Number number, std::string label) {
  const auto span = [&](int index) { return std::chrono::milliseconds{number(index)}; };
  const auto count = [&](int index) { return static_cast<std::size_t>(number(index)); };
  return {span(0),  static_cast<int>(number(1)),
          count(2), count(3),
          span(4),  std::move(label),
          count(5), count(6),
          span(7),  span(8)};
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
      return numbers_of(old) == numbers_of(options) && old.label == options.label;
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
