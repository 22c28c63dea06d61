// How a Processor works.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <optional>

#include "activo/mq/delivery.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// What became of one delivery. It may gain fields at its end.
struct Settlement {
  enum class Outcome {
    completed,
    abandoned,      ///< The message will be tried again.
    dead_lettered,  ///< Also when its last delivery was abandoned.
    given_back,     ///< The message is back in the queue, with this delivery not counted.
    lock_lost,      ///< The lock ran out, the message was released, or it was removed.
  };

  Message message{};
  Outcome outcome = Outcome::completed;
  /// The work's error, if the work failed, was cancelled or timed out.
  std::exception_ptr error{};
  int delivery_count = 0;
  std::chrono::milliseconds took{0};  ///< From the claim to the end of the work.
};

struct ProcessorOptions {
  /// The most messages in flight, from 1 to 100,000. A processor that is given no scheduler has a
  /// thread for each, and so allows 4,000.
  std::size_t max_concurrent_calls = 1;
  /// Whether a message is completed when its handler succeeds. If false, a message that the handler
  /// leaves unsettled is abandoned.
  bool auto_complete = true;
  /// Gets what handlers throw, lost locks and the broker's errors, one at a time. It must be quick,
  /// as no lock is renewed meanwhile. The default prints a line to stderr.
  std::function<void(std::exception_ptr)> on_error{};
  /// Unless this is zero, the number of concurrent calls follows the backlog, between this and
  /// max_concurrent_calls.
  std::size_t min_concurrent_calls = 0;
  /// How long the number of concurrent calls must be higher than needed before it falls.
  std::chrono::milliseconds scale_down_after{30'000};
  /// The delay after a first failure. It doubles with each delivery, up to a minute, with jitter.
  std::chrono::milliseconds retry_delay{100};
  /// Replaces retry_delay. It returns the delay before the next try, or std::nullopt to dead-letter
  /// the message. The queue's max_deliveries still holds. It must be quick, as no lock is renewed
  /// meanwhile.
  std::function<std::optional<std::chrono::milliseconds>(const Delivery&, std::exception_ptr)>
      retry_policy{};
  /// This long after the claim, the work is cancelled, its lock is no longer renewed, and on_error
  /// gets Timeout. Zero means no limit.
  std::chrono::milliseconds handler_timeout{0};
  /// Is called once for each delivery, unless the handler has taken the Delivery with std::move. It
  /// must be quick, as no lock is renewed meanwhile.
  std::function<void(const Settlement&)> on_settled{};
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
