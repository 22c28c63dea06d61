// The tables on a PostgreSQL server, and how format 1 becomes format 2. This is a stored format.
//
// The columns of activo_messages are the fields of Row (see table/row.hpp), with null for no time
// and no session. There is one more stage, 5, for a message that a user's transaction has completed
// and that has yet to make way for the next of its session.
#pragma once

#include <cstdint>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr std::int64_t postgres_format = 2;

// The functions that must exist before the tables are created.
inline constexpr const char* postgres_basics = R"(
CREATE OR REPLACE FUNCTION activo_now() RETURNS int8 LANGUAGE sql AS
  $$ SELECT (date_part('epoch', clock_timestamp()) * 1000)::int8 $$;

CREATE FUNCTION activo_random() RETURNS int8 LANGUAGE sql AS $$
  SELECT ('x' || encode(sha256(float8send(random()) || timestamptz_send(clock_timestamp())), 'hex'))
    ::bit(60)::int8 $$;
)";

// A queue's `identity` is random, and tells it from a queue that has the same number in another
// database, or in this database after it was made again. Its `revision` changes with its options.
inline constexpr const char* postgres_new_tables = R"(
CREATE TABLE activo_format (version int8 NOT NULL);
INSERT INTO activo_format VALUES (2);

CREATE TABLE activo_queues (
  id int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
  lock_duration int8 NOT NULL, max_deliveries int8 NOT NULL, max_length int8 NOT NULL,
  max_body_size int8 NOT NULL, duplicate_window int8 NOT NULL, label bytea NOT NULL,
  identity int8 NOT NULL UNIQUE DEFAULT activo_random(),
  revision int8 NOT NULL DEFAULT activo_random());

CREATE TABLE activo_messages (
  number int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue int8 NOT NULL,
  owner int8 NOT NULL DEFAULT 0, token int8 NOT NULL DEFAULT 0, sent int8 NOT NULL,
  start int8, expires int8, due int8, priority int4 NOT NULL, deliveries int4 NOT NULL DEFAULT 0,
  stage int2 NOT NULL, session bytea, reason bytea, error bytea, checkpoint bytea,
  head bytea NOT NULL, body bytea NOT NULL, id bytea NOT NULL)
  WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false, vacuum_index_cleanup = on);

CREATE TABLE activo_seen (
  queue int8 NOT NULL, id bytea NOT NULL, until int8 NOT NULL, PRIMARY KEY (queue, id));
CREATE INDEX activo_until ON activo_seen (queue, until);
)";

// The length of a queue with a length limit is the sum of its rows in activo_lengths. Each
// transaction changes a row that is not locked, so none waits to change the length.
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
  id bytea NOT NULL, head bytea NOT NULL, body bytea NOT NULL, PRIMARY KEY (name, queue));
CREATE INDEX activo_schedule_next ON activo_schedules (queue, next);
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

// A worker of 0.1.0 may still be running. The functions that it calls are replaced by functions
// that only raise an error. A call that was already waiting for the lock goes on with the old
// function's code, and fails on the added `id` column.
//
// The added tables get the same owner as activo_messages, and grants to match.
inline constexpr const char* postgres_from_format_1 = R"(
LOCK TABLE activo_messages, activo_seen, activo_queues;
UPDATE activo_format SET version = 2;
DROP INDEX activo_ready, activo_kept, activo_dead, activo_due, activo_session;
DROP FUNCTION activo_lock_key, activo_lock_sessions, activo_offer, activo_promote, activo_remove,
  activo_fail;

DO $$
DECLARE old record;
BEGIN
  FOR old IN SELECT p.oid, proname FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = current_schema() AND proname IN ('activo_send', 'activo_claim', 'activo_change',
      'activo_hold_sessions', 'activo_catch_up', 'activo_requeue')
  LOOP
    EXECUTE format('CREATE OR REPLACE FUNCTION %I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
      old.proname, pg_get_function_arguments(old.oid), pg_get_function_result(old.oid),
      'BEGIN RAISE ''the tables now have format 2, and need a newer release of activo''; END');
  END LOOP;
  FOR old IN SELECT privilege_type, grantee FROM pg_class, aclexplode(relacl)
    WHERE oid = 'activo_messages'::regclass
  LOOP
    EXECUTE format('GRANT %s ON activo_lengths, activo_receivers, activo_schedules TO %s',
      CASE WHEN old.privilege_type IN ('INSERT', 'UPDATE') THEN 'SELECT, INSERT, UPDATE, DELETE'
           ELSE old.privilege_type END,
      CASE old.grantee WHEN 0 THEN 'PUBLIC' ELSE old.grantee::regrole::text END);
  END LOOP;
END $$;

-- The fourth field of a head. A damaged head has no id.
CREATE FUNCTION activo_id_in(head bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE place int := 1; size int := 0; digits text;
BEGIN
  FOR field IN 1..4 LOOP
    place := place + size;
    digits := split_part(encode(substr(head, place, 5), 'escape'), ':', 1);
    IF digits = '' OR ltrim(digits, '0123456789') <> '' THEN RETURN ''; END IF;
    size := digits::int;
    place := place + length(digits) + 1;
  END LOOP;
  RETURN CASE WHEN size <= 1024 THEN substr(head, place, size) ELSE '' END;
END $$;

INSERT INTO activo_lengths (queue, part)
  SELECT id, length FROM activo_queues WHERE max_length > 0;
ALTER TABLE activo_queues DROP length, ADD identity int8 NOT NULL UNIQUE DEFAULT activo_random(),
  ADD revision int8 NOT NULL DEFAULT activo_random();

-- In format 1, a ready row was due when its owner lost it.
INSERT INTO activo_receivers SELECT queue, owner, coalesce(max(due), 0) FROM activo_messages
  WHERE stage = 0 AND owner <> 0 GROUP BY queue, owner;
ALTER TABLE activo_messages RENAME id TO number;
ALTER TABLE activo_messages ADD id bytea;
ALTER TABLE activo_messages ALTER id TYPE bytea USING activo_id_in(head), ALTER id SET NOT NULL,
  ALTER due TYPE int8 USING CASE stage WHEN 0 THEN expires ELSE due END;
DROP FUNCTION activo_id_in;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
