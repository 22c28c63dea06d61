// What a table keeps of a queue. Times are milliseconds on the table's clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "activo/mq/detail/stores/stage.hpp"
#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::int64_t no_time = (std::numeric_limits<std::int64_t>::max)();

// The part of a message that the rules read and change.
struct Row {
  std::int64_t number = 0;  // Grows in the order of sending.
  Stage stage = Stage::ready;
  int priority = 0;
  std::string session;
  std::int64_t owner = 0;  // The receiver that keeps the message's session, or zero.
  std::int64_t token = 0;
  int deliveries = 0;
  std::int64_t sent = 0;
  std::int64_t start = 0;  // The end of the message's last delay, or zero.
  std::int64_t expires = no_time;
  std::int64_t due = no_time;  // When the row's lock, delay, time to live or keeping next ends.
  int excused = 0;             // See ManagedStore::claim_together.
  bool is_together = false;    // The lock is one of claim_together().
  std::int64_t locked = 0;     // When it was last claimed.
};

struct Content {
  Message message;
  std::string checkpoint{};
  std::string reason{};
  std::string error{};
  std::string result{};
  std::string holder{};     // Of the last lock.
  bool is_damaged = false;  // Only the body of `message` could be read.
};

// What a transaction is for. When the disk is nearly full, sends are refused first. A claim can be
// made again at no loss, so it does not wait long for other processes.
enum class Purpose { send, claim, other };

// The disk has had no room for a transaction. It may have room for a smaller one.
class DiskFull : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

enum class Note { checkpoint, reason, error, result };

struct WholeRow {
  Row row;
  Content content;
};

// What a claim needs of a ready row.
struct Candidate {
  std::int64_t number = 0;
  int priority = 0;
  int deliveries = 0;
  Message message;
  std::string checkpoint;
  bool is_damaged = false;
  int excused = 0;
  std::int64_t expires = no_time;
};

// What a claim writes into each row.
struct NewLock {
  std::int64_t receiver = 0;
  std::int64_t token = 0;
  bool is_together = false;
  std::int64_t until = 0;
};

// Rows with consecutive numbers.
struct Run {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

// The times after `after`, up to and including `until`.
struct Window {
  std::int64_t after = 0;
  std::int64_t until = 0;
};

// Deliveries that count towards a rate limit, and the time from which the first of them do.
struct Deliveries {
  std::size_t count = 0;
  std::int64_t time = no_time;
};

// What changes with each tick of a schedule. The numbers are of its messages, or zero.
struct Ticks {
  std::int64_t next = 0;
  std::int64_t last = 0;
  std::int64_t oldest = 0;  // The oldest that was still waiting for its delay at the last tick.
};

struct StoredSchedule {
  std::string name;
  std::int64_t period = 0;
  Ticks ticks;
  Content content;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
