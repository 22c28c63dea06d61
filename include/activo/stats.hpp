// What Scheduler::stats() returns.
#pragma once

#include <cstddef>
#include <cstdint>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// A snapshot of a scheduler's counts of messages. Each step of a task counts as one message. The
/// struct may gain fields at its end.
struct SchedulerStats {
  std::uint64_t accepted = 0;  ///< Messages accepted since the start.
  std::uint64_t ran = 0;       ///< Messages run since the start.
  std::size_t running = 0;
  /// Messages that wait for a worker. A cancelled message counts until it is thrown away.
  std::size_t queued = 0;
  /// Messages behind a closed guard. While their object runs, they count as queued instead.
  std::size_t held = 0;
  /// Delayed calls, and tasks with handles that have no step to run now.
  std::size_t sleeping = 0;
  std::uint64_t refused = 0;  ///< Calls turned away at a capacity, since the start.
  std::uint64_t dropped = 0;  ///< Calls dropped at a capacity or replaced, since the start.
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
