// The plain data of queues: messages, options, counts and errors. Each struct may gain fields at
// its end.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "activo/errors.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// Every string may hold any bytes. An empty id or session is none.
struct Message {
  std::string body{};
  std::string id{};  ///< A second message with this id, within the queue's window, is dropped.
  std::map<std::string, std::string> properties{};
  Priority priority = Priority::normal;
  /// The messages of one session go to one receiver, in order and one at a time.
  std::string session{};
  std::string reply_to{};
  std::string correlation_id{};
  std::chrono::milliseconds delay{0};
  /// Counts from the send. A message that is still waiting at that time is dead-lettered. Zero
  /// means no limit.
  std::chrono::milliseconds time_to_live{0};
};

/// The options are stored when the queue is created. A later open gets the stored options, whatever
/// it asks for, and only Queue::set_options changes them.
struct QueueOptions {
  std::chrono::milliseconds lock_duration{60'000};
  int max_deliveries = 10;
  /// The most messages, not counting dead and completed ones. Zero means no limit.
  std::size_t max_length = 0;
  std::size_t max_body_size = std::size_t{1024} * 1024;  ///< Also of a checkpoint or a result.
  std::chrono::milliseconds duplicate_window{600'000};   ///< Zero turns detection off.
  std::string label{};                                   ///< Any text, kept with the queue.
  /// The most messages that are locked at once, over all receivers. Zero means no limit.
  std::size_t max_locked = 0;
  /// The most deliveries in any `rate_period`, over all receivers. Zero means no limit.
  std::size_t rate_limit = 0;
  std::chrono::milliseconds rate_period{1000};
  /// How long a completed message stays, with its result.
  std::chrono::milliseconds keep_completed{0};
};

struct Counts {
  std::size_t ready = 0;  ///< Includes the messages that wait behind another of their session.
  std::size_t locked = 0;
  std::size_t scheduled = 0;
  std::size_t dead = 0;
  /// The longest that a message which could be delivered now has waited, not counting its delay.
  std::chrono::milliseconds oldest_age{0};
  std::size_t completed = 0;
  /// The longest that a locked message has been with its holder, through all renewals.
  std::chrono::milliseconds longest_held{0};
};

struct DeadLetter {
  Message message{};
  /// What dead_letter() was given, or else one of the reasons below.
  std::string reason{};
  std::string last_error{};  ///< Why its last delivery failed, if that is known.
  int delivery_count = 0;
};

/// As in Counts, `ready` includes the messages that wait behind another of their session.
enum class State { ready, scheduled, locked, dead, completed };

/// A stored message, as it was when it was looked at.
struct Entry {
  std::int64_t number = 0;  ///< Positive. It grows with each send, and is never used again.
  State state = State::ready;
  Message message{};
  int delivery_count = 0;
  std::string checkpoint{};
  /// Why the message is dead. A damaged message has `damaged` here in any state.
  std::string reason{};
  std::string last_error{};
  std::string result{};  ///< What a completed message was completed with.
  std::chrono::system_clock::time_point sent_at{};
  /// When its last delay ends or has ended. If it has had none, this is `sent_at`.
  std::chrono::system_clock::time_point due_at{};
  /// While it is locked: since when, and by which process, as "host:pid".
  std::chrono::system_clock::time_point locked_at{};
  std::string holder{};
};

/// What Queue::send_every has stored, and when its next tick is.
struct Schedule {
  std::string name{};
  std::chrono::milliseconds period{0};
  std::chrono::system_clock::time_point next{};
  Message message{};
};

inline constexpr const char* reason_max_deliveries = "max_deliveries";
inline constexpr const char* reason_expired = "expired";
/// A processor's `retry_policy` gave no delay.
inline constexpr const char* reason_not_retried = "not_retried";
/// What is stored of the message cannot be decoded. Of its fields, only `body` is filled in.
inline constexpr const char* reason_damaged = "damaged";

/// The lock has expired, or the message has been settled, released or removed. Nothing was changed.
class ACTIVO_DETAIL_SHARED LockLost : public Error {
 public:
  using Error::Error;
  LockLost()
      : Error(
            "activo::mq: the lock has expired, or the message has been settled, released or "
            "removed") {}
};

/// The broker could not do the operation, and nothing was changed.
class ACTIVO_DETAIL_SHARED BrokerError : public Error {
 public:
  using Error::Error;
};

/// The connection or the disk failed on the way, so the operation may or may not have been done. A
/// message with an id can be sent again without a duplicate.
class ACTIVO_DETAIL_SHARED OutcomeUnknown : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

/// The queue, its file or its tables were removed or replaced after it was opened. Trying again
/// does not help, but a new broker opens what is there now.
class ACTIVO_DETAIL_SHARED QueueGone : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

/// A `send_in` or `complete_in` has failed, and the database has rolled back or aborted the
/// caller's whole transaction. Nothing of that transaction can be committed.
class ACTIVO_DETAIL_SHARED TransactionLost : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

/// This kind of broker does not have the operation.
class ACTIVO_DETAIL_SHARED Unsupported : public BrokerError {
 public:
  using BrokerError::BrokerError;
  Unsupported() : BrokerError("activo::mq: this broker does not support that") {}
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
