// Where a stored message is, and how that is shown to users.
#pragma once

#include <utility>
#include <vector>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The databases store these numbers. Only one message of a session is ready, locked or scheduled,
// and is then said to be "in play". The session's other messages are `behind` it.
enum class Stage { ready = 0, locked = 1, scheduled = 2, behind = 3, dead = 4 };

constexpr State state_of(Stage stage) noexcept {
  return stage == Stage::locked      ? State::locked
         : stage == Stage::scheduled ? State::scheduled
         : stage == Stage::dead      ? State::dead
                                     : State::ready;
}

constexpr Stage stage_of(State state) noexcept {
  return state == State::locked      ? Stage::locked
         : state == State::scheduled ? Stage::scheduled
         : state == State::dead      ? Stage::dead
                                     : Stage::ready;
}

inline std::vector<DeadLetter> dead_letters_of(std::vector<Entry> entries) {
  std::vector<DeadLetter> letters;
  letters.reserve(entries.size());
  for (Entry& entry : entries) {
    letters.push_back({std::move(entry.message), std::move(entry.reason),
                       std::move(entry.last_error), entry.delivery_count});
  }
  return letters;
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
