// What a strategy can see of a message.
#pragma once

#include <chrono>
#include <cstdint>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// The clock of every delay and deadline. Changes to the wall clock do not move it.
using Clock = std::chrono::steady_clock;

/// Higher runs first. Values between and beyond the named ones are fine: `Priority{7}`.
enum class Priority : int { lowest = -200, low = -100, normal = 0, high = 100, highest = 200 };

/// The facts about one message that a strategy may order it by.
struct MessageInfo {
  Priority priority = Priority::normal;
  std::uint64_t sequence = 0;                               ///< Grows in the order of sending.
  Clock::time_point deadline = (Clock::time_point::max)();  ///< The maximum if none was given.
  std::int64_t tag = 0;                                     ///< From the `tag` option.
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
