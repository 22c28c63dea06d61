// What a scheduler tells an Inquiry about the work that a shutdown waits for.
#pragma once

#include <cstdint>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A worker that waits for a future which needs that worker's own scheduler.
struct Stall {
  State& awaited;
  Stall* next = nullptr;
  Stall* previous = nullptr;
};

// The unfinished work of one shutdown, as its scheduler has listed it under its locks.
struct Survey {
  enum class Kind {
    work,      // A coroutine, a task, or a call in flight.
    handover,  // See Flight::is_handover.
    worker,    // A future for which a worker is blocked.
    timer,     // A timer or a delayed call.
  };

  struct Entry {
    State* state;
    Kind kind;
  };

  void add(State& state, Kind kind) { entries.push({&pins.add(state), kind}); }

  Pins pins;
  Stack<Entry> entries;
  Phase phase = Phase::open;
  std::uint64_t turns = 0;
  bool is_busy = false;  // A message is ready or running, or a finish is sure to go on.
  bool goes_on = false;  // The scheduler knows by itself that the shutdown has to wait.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
