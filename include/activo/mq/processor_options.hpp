// How a Processor works.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>

namespace activo::mq {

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
};

}  // namespace activo::mq
