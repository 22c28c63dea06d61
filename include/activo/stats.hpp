// What Scheduler::stats() and Scheduler::objects() return.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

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

/// A snapshot of one object that has work. The struct may gain fields at its end.
struct ObjectStats {
  std::string name;
  std::size_t queued = 0;  ///< Messages that wait for a worker, a key or max_in_flight.
  std::size_t held = 0;    ///< Messages behind a closed guard.
  std::size_t sleeping =
      0;                    ///< Delayed and periodic calls, and tasks that have no step to run now.
  std::size_t running = 0;  ///< Above 1 only for a pool.
  std::size_t in_flight = 0;  ///< Calls that have started, and wait in a co_await or for a future.
  /// How long its longest running turn has lasted, since the first snapshot that saw that turn.
  std::chrono::steady_clock::duration running_for{};
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
