// How a Processor works.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>

#include "activo/mq/delivery.hpp"

namespace activo::mq {

/// What became of one delivery. It may gain fields at its end.
struct Settlement {
  enum class Outcome {
    completed,
    abandoned,      ///< It will be tried again.
    dead_lettered,  ///< Also when its last delivery was abandoned.
    given_back,     ///< With the delivery not counted.
    lock_lost,      ///< Its lock ran out, or it was removed.
  };

  Message message{};
  Outcome outcome = Outcome::completed;
  std::exception_ptr error{};  ///< Of its work, if that failed, was cancelled or timed out.
  int delivery_count = 0;
  std::chrono::milliseconds took{0};  ///< From the claim to the end of its work.
};

struct ProcessorOptions {
  /// From 1 to 4,000. It claims no more messages than it can start.
  std::size_t max_concurrent_calls = 1;
  /// Whether a message is completed when its handler succeeds. If not, one that the handler leaves
  /// unsettled is abandoned.
  bool auto_complete = true;
  /// Gets what handlers throw, lost locks and the broker's errors, one at a time. It must be quick,
  /// as no lock is renewed meanwhile. The default prints a line to stderr.
  std::function<void(std::exception_ptr)> on_error{};
  /// Unless zero, the number of calls at once follows the backlog from this up to the maximum.
  std::size_t min_concurrent_calls = 0;
  /// How long that number must be higher than needed before it falls.
  std::chrono::milliseconds scale_down_after{30'000};
  /// The delay after a first failure. It doubles with each delivery, up to a minute, with jitter.
  std::chrono::milliseconds retry_delay{100};
  /// In place of that: the delay after this failure, or none for a dead letter. The queue's
  /// max_deliveries still holds. It must be quick, as on_error must.
  std::function<std::optional<std::chrono::milliseconds>(const Delivery&, std::exception_ptr)>
      retry_policy{};
  /// After this long the work is cancelled, its lock is no longer renewed, and on_error gets
  /// Timeout. Zero is never.
  std::chrono::milliseconds handler_timeout{0};
  /// Hears of each delivery once, unless its handler has moved it away. It must be quick too.
  std::function<void(const Settlement&)> on_settled{};
};

}  // namespace activo::mq
