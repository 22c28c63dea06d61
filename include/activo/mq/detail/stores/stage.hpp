// Where a stored message is, and how that is shown to users.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/time.hpp"
#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The databases store these numbers. Only one message of a session is ready, locked or scheduled,
// and is then said to be "in play". The session's other messages are `behind` it. PostgreSQL has
// two more stages of its own.
enum class Stage { ready = 0, locked = 1, scheduled = 2, behind = 3, dead = 4, completed = 7 };

constexpr State state_of(Stage stage) noexcept {
  return stage == Stage::locked      ? State::locked
         : stage == Stage::scheduled ? State::scheduled
         : stage == Stage::dead      ? State::dead
         : stage == Stage::completed ? State::completed
                                     : State::ready;
}

constexpr Stage stage_of(State state) noexcept {
  return state == State::locked      ? Stage::locked
         : state == State::scheduled ? Stage::scheduled
         : state == State::dead      ? Stage::dead
         : state == State::completed ? Stage::completed
                                     : Stage::ready;
}

// Fills in the times and the holder from what is stored. `start` is the end of the last delay.
inline void set_history(Entry& entry, std::int64_t sent, std::int64_t start, std::int64_t locked,
                        std::string holder) {
  entry.sent_at = wall_time(sent);
  entry.due_at = wall_time((std::max)(sent, start));
  if (entry.state != State::locked) return;
  entry.locked_at = wall_time(locked);
  entry.holder = std::move(holder);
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
