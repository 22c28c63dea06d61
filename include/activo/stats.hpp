// What Scheduler::stats() returns.
#pragma once

#include <cstddef>
#include <cstdint>

namespace activo {

/// A snapshot, in messages. Each step of a task is one. It may gain fields at its end.
struct SchedulerStats {
  std::uint64_t accepted = 0;  ///< Since the start.
  std::uint64_t ran = 0;       ///< Since the start.
  std::size_t running = 0;
  std::size_t queued =
      0;                 ///< Waiting for a worker. A cancelled one counts until a worker drops it.
  std::size_t held = 0;  ///< Behind a closed guard. While their object runs, they count as queued.
  std::size_t sleeping =
      0;  ///< Delayed calls, and tasks with handles that have no step to run now.
  std::uint64_t refused = 0;  ///< Calls turned away at a capacity, since the start.
  std::uint64_t dropped = 0;  ///< Calls dropped at a capacity or replaced, since the start.
};

}  // namespace activo
