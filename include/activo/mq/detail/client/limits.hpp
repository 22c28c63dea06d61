// The limits on names, options and messages, checked once for every broker.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

#include "activo/errors.hpp"
#include "activo/mq/detail/client/time.hpp"
#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::size_t longest_name = 128;
inline constexpr std::size_t longest_key = 1024;
inline constexpr std::size_t longest_text = 4096;
inline constexpr std::size_t largest_head = std::size_t{64} * 1024;
inline constexpr std::size_t largest_body = std::size_t{256} * 1024 * 1024;
inline constexpr std::size_t largest_batch = 10'000;  // The most messages in one claim.
// Stands for "no limit", and fits a signed number.
inline constexpr std::size_t any_count = ~std::size_t{0} / 4;
// The label of a queue that is a partition begins with this.
inline constexpr std::string_view partition_label = "activo partition ";
// Each partition of the queue NAME has an empty queue beside it, named NAME and then this.
inline constexpr const char* seal_suffix = "#partitions";

// The number is positive, and so far below the maximum that it can be counted up from.
inline std::int64_t random_number() {
  std::random_device source;
  return static_cast<std::int64_t>((std::uint64_t{source()} << 32U | source()) >> 2U) + 1;
}

// As much of a reason or an error as is stored.
inline std::string_view shortened(std::string_view text) { return text.substr(0, longest_text); }

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::invalid_argument{std::string{"activo::mq: "} + rule};
}

inline void check_size(const char* what, std::size_t size, std::size_t limit) {
  if (size <= limit) return;
  throw std::invalid_argument{std::string{"activo::mq: "} + what + " has " + std::to_string(size) +
                              " bytes, and the limit is " + std::to_string(limit)};
}

inline void check_name(const std::string& name) {
  const auto fits = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  require(
      !name.empty() && name.size() <= longest_name && std::all_of(name.begin(), name.end(), fits),
      "a queue's name is 1 to 128 letters, digits, dots, dashes and underscores");
}

inline bool is_partition(const QueueOptions& options) {
  return options.label.rfind(partition_label, 0) == 0;
}

inline QueueOptions checked(QueueOptions options) {
  require(options.lock_duration.count() > 0, "lock_duration must be positive");
  require(options.max_deliveries > 0, "max_deliveries must be at least 1");
  require(options.duplicate_window.count() >= 0, "duplicate_window must not be negative");
  require(options.rate_period.count() > 0, "rate_period must be positive");
  require(options.keep_completed.count() >= 0, "keep_completed must not be negative");
  check_size("max_body_size", options.max_body_size, largest_body);
  check_size("the label", options.label.size(), longest_text);
  require(!is_partition(options), "that label is reserved");
  for (Millis* span : {&options.lock_duration, &options.duplicate_window, &options.rate_period,
                       &options.keep_completed})
    *span = bounded(*span);
  for (std::size_t* count : {&options.max_length, &options.max_locked, &options.rate_limit})
    *count = (std::min)(*count, any_count);
  return options;
}

inline bool uses_limits_or_results(const QueueOptions& options) noexcept {
  return options.max_locked > 0 || options.rate_limit > 0 || options.keep_completed.count() > 0;
}

[[noreturn]] inline void throw_no_limits_or_results() {
  throw Unsupported{
      "activo::mq: this broker has no max_locked, rate_limit, keep_completed or results"};
}

[[noreturn]] inline void throw_full(const QueueOptions& options) {
  throw QueueFull{"activo::mq: the queue is at its limit of " + std::to_string(options.max_length) +
                  " messages"};
}

inline void check_body(const Message& message, const QueueOptions& options) {
  check_size("the body", message.body.size(), options.max_body_size);
}

// Checks everything but the size of the body, whose limit depends on the queue. It also clamps the
// durations.
inline void check(Message& message) {
  check_size("the id", message.id.size(), longest_key);
  check_size("the session", message.session.size(), longest_key);
  std::size_t head = message.reply_to.size() + message.correlation_id.size();
  for (const auto& [key, value] : message.properties) head += key.size() + value.size();
  check_size("the text of properties, reply_to and correlation_id", head, largest_head);
  require(message.time_to_live.count() >= 0, "time_to_live must not be negative");
  message.delay = bounded(message.delay);
  message.time_to_live = bounded(message.time_to_live);
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
