// The tables in an SQLite database, how they are recognised, and how older formats are migrated.
// This is a stored format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "activo/mq/detail/sqlite/connection.hpp"
#include "activo/mq/detail/stores/head.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::int64_t sqlite_format = 3;
inline constexpr std::int64_t sqlite_application_id = 0x61637476;  // "actv"

// SQLite writes a row whole when its size changes, so a larger body is kept in a row of its own.
inline constexpr std::size_t largest_inline_body = 2000;

// A row that is never due stores this time, and a row that has no token yet stores 1 << 62. Both
// take as many bytes as real values, so a claim does not change the row's size, and SQLite can
// update the row in place.
inline constexpr std::int64_t never_due = -(std::int64_t{1} << 40U);

// Times are milliseconds since 1970, where 0 is none. See Row for the columns of activo_messages.
//
// `last_number` numbers both messages and queues, because SQLite's own row ids can be used again.
// `identity` is random, and tells a queue from another that has the same number in a restored
// backup. `edition` is random too, and changes with the options. `large_body` is 0, or the number
// of the body's row in activo_bodies. A negative `receiver` marks a lock that was taken from its
// holder (see QueueRules::mark_as_taken). A new row has a `locked` and a `holder` that mean
// nothing, and only reserve their room. See Ticks for the columns of activo_schedules, and
// allowance.hpp for those of activo_rates.
inline constexpr const char* sqlite_queue_tables = R"(
  CREATE TABLE activo_queues (
    number INTEGER PRIMARY KEY, identity INTEGER NOT NULL, edition INTEGER NOT NULL,
    length INTEGER NOT NULL, name BLOB NOT NULL, lock_duration INTEGER NOT NULL,
    max_deliveries INTEGER NOT NULL, max_length INTEGER NOT NULL, max_body_size INTEGER NOT NULL,
    duplicate_window INTEGER NOT NULL, label BLOB NOT NULL, max_locked INTEGER NOT NULL,
    rate_limit INTEGER NOT NULL, rate_period INTEGER NOT NULL, keep_completed INTEGER NOT NULL,
    paused INTEGER NOT NULL);
  CREATE UNIQUE INDEX activo_queue_name ON activo_queues (name);
  CREATE TABLE activo_rates (
    queue INTEGER NOT NULL, slice INTEGER NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (queue, slice)) WITHOUT ROWID)";

inline constexpr const char* sqlite_tables = R"(
  CREATE TABLE activo_format (
    version INTEGER NOT NULL, shared INTEGER NOT NULL, last_number INTEGER NOT NULL);
  CREATE TABLE activo_messages (
    number INTEGER PRIMARY KEY, queue INTEGER, stage INTEGER, priority INTEGER, session BLOB,
    owner INTEGER, token INTEGER, deliveries INTEGER, sent INTEGER, start INTEGER, expires INTEGER,
    due INTEGER, large_body INTEGER, id BLOB, head BLOB, body BLOB, reason BLOB, error BLOB,
    checkpoint BLOB, excused INTEGER DEFAULT 0, together INTEGER DEFAULT 0, locked INTEGER,
    holder BLOB, result BLOB);
  CREATE TABLE activo_bodies (number INTEGER PRIMARY KEY, body BLOB NOT NULL);
  CREATE TABLE activo_seen (
    queue INTEGER NOT NULL, id BLOB NOT NULL, until INTEGER NOT NULL,
    PRIMARY KEY (queue, id)) WITHOUT ROWID;
  CREATE TABLE activo_receivers (
    queue INTEGER NOT NULL, receiver INTEGER NOT NULL, until INTEGER NOT NULL,
    PRIMARY KEY (queue, receiver)) WITHOUT ROWID;
  CREATE TABLE activo_schedules (
    queue INTEGER NOT NULL, name BLOB NOT NULL, period INTEGER NOT NULL, next INTEGER NOT NULL,
    head BLOB NOT NULL, body BLOB NOT NULL, last INTEGER DEFAULT 0, oldest INTEGER DEFAULT 0))";

// A message that has nothing but a body is only ever in activo_ready or activo_locked, which keeps
// it cheap. Every index ends with the row's number. So activo_ready lists by number the ready
// messages that have no priority or owner, and activo_listed lists all others that are not locked.
inline constexpr const char* sqlite_indexes = R"(
  CREATE INDEX activo_ready ON activo_messages (queue, owner, priority DESC) WHERE stage = 0;
  CREATE INDEX activo_locked ON activo_messages (queue, due) WHERE stage = 1;
  CREATE INDEX activo_listed ON activo_messages (queue, stage)
    WHERE stage > 1 OR (stage = 0 AND (priority <> 0 OR owner <> 0));
  CREATE INDEX activo_due ON activo_messages (queue, due) WHERE stage <> 1 AND due > 0;
  CREATE INDEX activo_session ON activo_messages (queue, session) WHERE session <> x'';
  CREATE INDEX activo_id ON activo_messages (queue, id) WHERE id <> x'';
  CREATE INDEX activo_seen_until ON activo_seen (queue, until);
  CREATE INDEX activo_receiver_until ON activo_receivers (queue, until);
  CREATE UNIQUE INDEX activo_schedule_name ON activo_schedules (queue, name);
  CREATE INDEX activo_schedule_next ON activo_schedules (queue, next);
  CREATE INDEX activo_schedule_since ON activo_schedules (queue, next - period))";

// Format 1 stored "no time" as the largest number, and a ready row's `due` was the time at which
// its owner lost the session.
inline constexpr const char* sqlite_from_format_1 = R"(
  INSERT INTO activo_queues SELECT id, random(), random(), length, name, lock_duration,
    max_deliveries, max_length, max_body_size, duplicate_window, label, 0, 0, 1000, 0, 0
    FROM queues;
  INSERT INTO activo_messages SELECT id, queue, stage, priority, session, owner,
    CASE token WHEN 0 THEN 1 << 62 ELSE token END, deliveries,
    sent, start, coalesce(nullif(expires, 9223372036854775807), 0),
    coalesce(nullif(CASE stage WHEN 0 THEN expires ELSE due END, 9223372036854775807), -1 << 40),
    CASE WHEN length(body) > 2000 THEN id ELSE 0 END, activo_id_in(head), head,
    CASE WHEN length(body) > 2000 THEN x'' ELSE body END, reason, error, checkpoint, 0, 0,
    NULL, NULL, NULL FROM messages;
  INSERT INTO activo_bodies SELECT id, body FROM messages WHERE length(body) > 2000;
  INSERT INTO activo_receivers SELECT queue, owner, max(due) FROM messages
    WHERE stage = 0 AND owner <> 0 GROUP BY queue, owner;
  INSERT INTO activo_seen SELECT * FROM seen;
  UPDATE activo_format SET last_number = max((SELECT coalesce(max(id), 0) FROM messages),
                                             (SELECT coalesce(max(id), 0) FROM queues));
  DROP TABLE queues;
  DROP TABLE messages;
  DROP TABLE seen)";

// Format 2 called `edition` "revision". A program of that format reads the column in each of its
// transactions, so under the new name it fails, and cannot break rules that it does not know. The
// table is made anew, since renaming a column would check the application's views too.
inline constexpr const char* sqlite_set_queues_aside = R"(
  CREATE TABLE activo_old_queues AS SELECT * FROM activo_queues;
  DROP TABLE activo_queues)";

inline constexpr const char* sqlite_from_format_2 = R"(
  INSERT INTO activo_queues SELECT *, 0, 0, 1000, 0, 0 FROM activo_old_queues;
  DROP TABLE activo_old_queues;
  ALTER TABLE activo_messages ADD excused INTEGER DEFAULT 0;
  ALTER TABLE activo_messages ADD together INTEGER DEFAULT 0;
  ALTER TABLE activo_messages ADD locked INTEGER;
  ALTER TABLE activo_messages ADD holder BLOB;
  ALTER TABLE activo_messages ADD result BLOB;
  ALTER TABLE activo_schedules ADD last INTEGER DEFAULT 0;
  ALTER TABLE activo_schedules ADD oldest INTEGER DEFAULT 0;
  CREATE INDEX activo_schedule_since ON activo_schedules (queue, next - period);
  UPDATE activo_format SET version = 3)";

// The older formats do not say when a lock began, so it counts from its last renewal.
inline constexpr const char* sqlite_from_any_format = R"(
  UPDATE activo_messages
    SET locked = due - (SELECT lock_duration FROM activo_queues q WHERE q.number = queue)
    WHERE stage = 1)";

// A file that came to format 2 from format 1 has three views that cannot be read. They stop every
// ALTER TABLE ... RENAME in the file.
inline void drop_broken_views(SqliteConnection& connection) {
  const char* const is_broken = R"(
    SELECT count(*) FROM sqlite_master WHERE type = 'view' AND name = CAST(?1 AS TEXT)
      AND (sql GLOB '*needs a newer release of activo*'
           OR sql = 'CREATE VIEW ' || name || ' AS SELECT * FROM queues'))";
  if (connection.number(is_broken, std::string{"queues"}) == 0) return;
  for (const std::string name : {"queues", "messages", "seen"}) {
    if (connection.number(is_broken, name) > 0) connection.script(("DROP VIEW " + name).c_str());
  }
}

// What a database holds. The tables decide, since .dump keeps no user_version or application_id.
struct SqliteContents {
  std::int64_t version = 0;  // Zero if it has no queues.
  bool is_empty = false;
  bool is_shared = false;
  bool is_marked = false;  // The file has activo's application_id.

  bool is_ready() const noexcept { return version == sqlite_format && (is_shared || is_marked); }
};

// Throws for a database that is too new, or that is another program's and may not be shared.
inline SqliteContents inspect(SqliteConnection& connection, bool may_share) {
  SqliteConnection::Query file{connection, R"(
    SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master),
      (SELECT count(*) FROM sqlite_master WHERE name = 'activo_format'),
      (SELECT count(*) FROM sqlite_master WHERE tbl_name || '.' || name IN ('queues.queues',
         'messages.by_stage', 'messages.by_due', 'messages.by_session', 'seen.by_until'))
    FROM pragma_application_id, pragma_user_version)"};
  file.next();
  SqliteContents found;
  const bool is_unmarked = file.number(0) == 0 && file.number(1) == 0;
  found.is_marked = file.number(0) == sqlite_application_id;
  found.is_empty = is_unmarked && file.number(2) == 0;
  if (file.number(3) > 0) {
    found.version = connection.number("SELECT version FROM activo_format");
    found.is_shared = found.version <= sqlite_format &&
                      connection.number("SELECT shared FROM activo_format") != 0;
  } else if (found.is_marked || (is_unmarked && file.number(4) == 5)) {
    found.version = 1;
  } else {
    found.is_shared = may_share;
  }
  if (found.is_marked) found.version = (std::max)(found.version, file.number(1));
  if (found.version > sqlite_format) {
    connection.fail("its format version is " + std::to_string(found.version) +
                    ", which needs a newer release of activo");
  }
  const bool is_ours = found.is_marked || found.is_empty || (is_unmarked && found.version > 0);
  if (may_share && !is_ours) found.is_shared = true;
  if (!is_ours && !found.is_shared)
    connection.fail("it is a database, but not one of activo's queues");
  return found;
}

// The SQL function activo_id_in(head). A damaged head has no id.
inline void id_in_head(sqlite3_context* call, int /*count*/, sqlite3_value** values) noexcept {
  try {
    const auto* const head = static_cast<const char*>(sqlite3_value_blob(values[0]));
    Message message;
    decode_head({head, static_cast<std::size_t>(sqlite3_value_bytes(values[0]))}, message);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own way to ask for a copy.
    sqlite3_result_blob64(call, message.id.data(), message.id.size(), SQLITE_TRANSIENT);
  } catch (const std::bad_alloc&) {
    sqlite3_result_error_nomem(call);
  }
}

// Makes or migrates the tables, inside the caller's transaction.
inline void make_ready(SqliteConnection& connection, const SqliteContents& found) {
  if (found.version == 2) {
    drop_broken_views(connection);
    connection.script(sqlite_set_queues_aside);
    connection.script(sqlite_queue_tables);
    connection.script(sqlite_from_format_2);
  } else if (found.version < 2) {
    connection.script(sqlite_queue_tables);
    connection.script(sqlite_tables);
    connection.run("INSERT INTO activo_format VALUES (?, ?, 0)", sqlite_format, found.is_shared);
    if (found.version == 1) {
      connection.check(sqlite3_create_function(connection.get(), "activo_id_in", 1, SQLITE_UTF8,
                                               nullptr, id_in_head, nullptr, nullptr));
      connection.script(sqlite_from_format_1);
    }
    connection.script(sqlite_indexes);
  }
  if (found.version == 1 || found.version == 2) connection.script(sqlite_from_any_format);
  if (!found.is_shared)
    connection.script("PRAGMA application_id = 0x61637476; PRAGMA user_version = 3");
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
