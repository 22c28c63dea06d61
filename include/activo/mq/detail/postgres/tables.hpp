// The tables on a PostgreSQL server. This is a stored format.
//
// The columns of activo_messages are the fields of Row (see table/row.hpp), with null for no time
// and no session. There are two more stages, which no user sees:
//
//   5  A user's transaction has completed the message, which has yet to make way for the next of
//      its session. A transaction that cannot write the message's row inserts a *receipt* instead:
//      a row in this stage with the negative of the message's number.
//   6  The message was removed while it was locked. The emptied row stays until the lock would have
//      ended, so that the holder does not take its absence for the commit of a complete_in.
//
// A row of activo_receivers with a negative `receiver` does the same for a lock that was released.
#pragma once

#include <cstdint>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::int64_t postgres_format = 3;

// The functions that must exist before the tables are created.
inline constexpr const char* postgres_basics = R"(
CREATE OR REPLACE FUNCTION activo_now() RETURNS int8 LANGUAGE sql AS
  $$ SELECT (date_part('epoch', clock_timestamp()) * 1000)::int8 $$;

CREATE OR REPLACE FUNCTION activo_random() RETURNS int8 LANGUAGE sql AS $$
  SELECT ('x' || encode(sha256(float8send(random()) || timestamptz_send(clock_timestamp())), 'hex'))
    ::bit(60)::int8 $$;
)";

// A queue's `identity` is random, and tells it from a queue that has the same number in another
// database, or in this database after it was made again. Its `edition` changes with its options.
//
// The indexed columns of a message come first, where the server finds them soonest. A migrated
// table has another order, so no statement may rely on it.
//
// The format is also the default of `version`, which a dump without data keeps. A table that has no
// key needs a replica identity, or it cannot be updated while a publication covers it.
inline constexpr const char* postgres_new_tables = R"(
CREATE TABLE activo_format (version int8 NOT NULL DEFAULT 3);
ALTER TABLE activo_format REPLICA IDENTITY FULL;
INSERT INTO activo_format DEFAULT VALUES;

CREATE TABLE activo_queues (
  id int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
  lock_duration int8 NOT NULL, max_deliveries int8 NOT NULL, max_length int8 NOT NULL,
  max_body_size int8 NOT NULL, duplicate_window int8 NOT NULL, label bytea NOT NULL,
  identity int8 NOT NULL UNIQUE DEFAULT activo_random(),
  edition int8 NOT NULL DEFAULT activo_random(), max_locked int8 NOT NULL DEFAULT 0,
  rate_limit int8 NOT NULL DEFAULT 0, rate_period int8 NOT NULL DEFAULT 1000,
  keep_completed int8 NOT NULL DEFAULT 0, paused bool NOT NULL DEFAULT false);

CREATE TABLE activo_messages (
  number int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue int8 NOT NULL,
  owner int8 NOT NULL DEFAULT 0, token int8 NOT NULL DEFAULT 0, sent int8 NOT NULL,
  priority int4 NOT NULL, stage int2 NOT NULL, together bool NOT NULL DEFAULT false,
  deliveries int4 NOT NULL DEFAULT 0, excused int4 NOT NULL DEFAULT 0, due int8, session bytea,
  id bytea NOT NULL, head bytea NOT NULL, body bytea NOT NULL, locked int8, holder bytea,
  start int8, expires int8, reason bytea, error bytea, checkpoint bytea, result bytea)
WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false, vacuum_index_cleanup = on);

CREATE TABLE activo_seen (
  queue int8 NOT NULL, id bytea NOT NULL, until int8 NOT NULL, PRIMARY KEY (queue, id));
CREATE INDEX activo_until ON activo_seen (queue, until);
)";

// The length of a queue with a length limit is the sum of its rows in activo_lengths. Each
// transaction changes a row that is not locked, so none waits to change the length.
//
// A schedule has the numbers of two of its messages, or zero: the `last`, and the `oldest` that was
// still waiting for its delay when the last was sent.
inline constexpr const char* postgres_side_tables = R"(
CREATE TABLE activo_lengths (
  number int8 GENERATED ALWAYS AS IDENTITY, queue int8 NOT NULL, part int8 NOT NULL,
  PRIMARY KEY (queue, number));

CREATE TABLE activo_receivers (
  queue int8 NOT NULL, receiver int8 NOT NULL, until int8 NOT NULL, PRIMARY KEY (receiver, queue));
CREATE INDEX activo_receiver_until ON activo_receivers (queue, until);

CREATE TABLE activo_schedules (
  queue int8 NOT NULL, name bytea NOT NULL, period int8 NOT NULL, next int8 NOT NULL,
  priority int8 NOT NULL, delay int8 NOT NULL, life int8 NOT NULL, session bytea NOT NULL,
  id bytea NOT NULL, head bytea NOT NULL, body bytea NOT NULL,
  last int8 NOT NULL DEFAULT 0, oldest int8 NOT NULL DEFAULT 0, PRIMARY KEY (name, queue));
CREATE INDEX activo_schedule_next ON activo_schedules (queue, next);
CREATE INDEX activo_schedule_last ON activo_schedules ((queue + 0), (next - period))
  WHERE period > 0;
)";

// The slices of a rate limit, as in table/allowance.hpp.
inline constexpr const char* postgres_rates_table = R"(
CREATE TABLE activo_rates (
  queue int8 NOT NULL, slice int8 NOT NULL, last int8 NOT NULL, count int8 NOT NULL,
  PRIMARY KEY (queue, slice));
)";

// A queue's size changes faster than the planner's statistics, so each query must have only one
// index that it can use. The indexes' conditions see to that. So does arithmetic such as "+ 0",
// because the planner uses an index only for an expression that is written exactly as in the index.
// A query by number uses "+ 0" on the other columns to avoid these indexes.
//
// activo_ready lists by number the ready messages that have no priority or owner, and activo_listed
// lists all others that are not locked.
inline constexpr const char* postgres_indexes = R"(
CREATE INDEX activo_ready ON activo_messages (queue, owner, priority DESC, (number + 0))
  WHERE stage = 0;
CREATE INDEX activo_locked ON activo_messages (queue, due) WHERE stage = 1;
CREATE INDEX activo_listed ON activo_messages (queue, stage, (number + 0))
  WHERE stage + 0 > 1 OR (stage + 0 = 0 AND (priority <> 0 OR owner <> 0));
CREATE INDEX activo_due ON activo_messages (queue, due) WHERE due IS NOT NULL AND stage - 1 <> 0;
CREATE INDEX activo_session ON activo_messages (queue, session, (stage = 3), number)
  WHERE session IS NOT NULL;
CREATE INDEX activo_id ON activo_messages (queue, id, (number + 0)) WHERE id <> '';
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
