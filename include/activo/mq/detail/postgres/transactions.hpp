// The server's functions that run inside a user's own transaction. They are part of the stored
// format.
//
// activo_enqueue is a public interface. A later format may add optional arguments to it, and must
// change nothing else about it.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_transactions = R"(
-- Returns the queue with this identity, or null. Until the transaction ends, the queue cannot be
-- deleted, and its length limit cannot be turned on or off.
CREATE FUNCTION activo_join(identity_of int8) RETURNS activo_queues LANGUAGE plpgsql AS $$
DECLARE c activo_queues; changer int8;
BEGIN
  PERFORM pg_advisory_xact_lock_shared(identity_of + 64);
  SELECT * INTO c FROM activo_queues WHERE identity = identity_of;
  IF current_setting('transaction_isolation') = 'read committed' THEN RETURN c; END IF;
  -- An older snapshot may show a queue that has gone. Locking the row would tell, but needs a right
  -- that producers lack. So ask about the transaction in its xmax, which has only the low 32 bits.
  -- If the snapshot shows both that transaction and the row, the transaction only locked the row.
  SELECT txid_current() - ((txid_current() - xmax::text::int8) << 32 >> 32) INTO changer
    FROM activo_queues WHERE identity = identity_of AND xmax::text <> '0';
  IF changer > 0 AND NOT txid_visible_in_snapshot(changer, txid_current_snapshot()) THEN
    BEGIN
      IF txid_status(changer) = 'committed' THEN
        RAISE serialization_failure
          USING MESSAGE = 'the queue has changed since the transaction began';
      END IF;
    EXCEPTION WHEN invalid_parameter_value THEN NULL;  -- The id of a group that shares a lock.
    END;
  END IF;
  RETURN c;
END $$;

-- Returns 1, or 0 for a duplicate. Without failing the transaction, it returns -1 if the queue is
-- full, -2 if the body is too large and -3 if the queue has gone.
CREATE FUNCTION activo_send_in(who int8, priority int, session bytea, id bytea, delay int8,
  life int8, head bytea, body bytea) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_join(who); added int8;
BEGIN
  IF c.id IS NULL THEN RETURN -3; END IF;
  IF length(body) > c.max_body_size THEN RETURN -2; END IF;
  added := activo_add(c, false, ARRAY[priority::int8], ARRAY[session], ARRAY[id], ARRAY[delay],
                      ARRAY[life], ARRAY[head], ARRAY[body]);
  IF added > 0 THEN PERFORM pg_notify('activo', c.id::text); END IF;
  RETURN added;
END $$;

-- Returns whether the lock was held.
CREATE FUNCTION activo_complete_row(c activo_queues, n int8, its_token int8, its_result bytea,
  t int8) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE in_session bool;
BEGIN
  SELECT session IS NOT NULL INTO in_session FROM activo_messages
    WHERE number = n AND token = its_token AND stage + 0 = 1 FOR UPDATE;
  IF in_session THEN
    UPDATE activo_messages SET stage = 5, due = t, result = its_result WHERE number = n;
  ELSIF FOUND AND c.keep_completed > 0 THEN
    UPDATE activo_messages SET stage = 7, due = t + c.keep_completed, result = its_result
      WHERE number = n;
  ELSIF FOUND THEN
    DELETE FROM activo_messages WHERE number = n;
  END IF;
  RETURN FOUND;
END $$;

-- Whether another transaction has written a message's row since this one's snapshot.
CREATE FUNCTION activo_has_changed(n int8) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM activo_messages WHERE number = n FOR NO KEY UPDATE SKIP LOCKED;
  RAISE SQLSTATE 'AQ003';  -- Releases the row.
EXCEPTION
  WHEN SQLSTATE 'AQ003' THEN RETURN false;
  WHEN serialization_failure THEN RETURN true;
END $$;

-- Returns 1, or 0 if the lock has been lost, -3 if the queue has gone, and -4 if an old snapshot
-- does not show the lock. `is_repeat` says that this is not the first call for the lock, so that
-- there may be a receipt.
--
-- With an old snapshot, a row that a renewal or a checkpoint has written can be neither read as it
-- is now nor changed. But FOR KEY SHARE still locks it, and fails only if the message's lock has
-- been ended. That keeps others from the message until the transaction ends, and a receipt then
-- tells them of the commit.
CREATE FUNCTION activo_complete_in(who int8, n int8, its_token int8, is_repeat bool,
  its_result bytea) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_join(who); t int8 := activo_now(); ends int8; its_session bytea;
  is_old bool := current_setting('transaction_isolation') IN ('repeatable read', 'serializable');
  is_done bool := false;
BEGIN
  IF c.id IS NULL THEN RETURN -3; END IF;
  -- A lock that was lost long ago must not get in the way of the message's new holder.
  SELECT due, session INTO ends, its_session FROM activo_messages
    WHERE number = n AND token = its_token AND stage + 0 = 1;
  IF NOT FOUND THEN RETURN CASE WHEN is_old THEN -4 ELSE 0 END; END IF;
  IF ends <= t AND NOT (is_old AND activo_has_changed(n)) THEN RETURN 0; END IF;
  PERFORM pg_advisory_xact_lock(who + 67 + n);
  IF is_repeat AND activo_has_receipt(n) THEN RETURN 0; END IF;
  IF NOT is_old THEN
    is_done := activo_complete_row(c, n, its_token, its_result, t);
    IF NOT is_done THEN RETURN 0; END IF;
  ELSIF NOT is_repeat THEN  -- Only inserting a receipt finds one that is newer than the snapshot.
    BEGIN
      is_done := activo_complete_row(c, n, its_token, its_result, t);
    EXCEPTION WHEN serialization_failure THEN NULL;
    END;
  END IF;
  IF NOT is_done THEN
    PERFORM FROM activo_messages WHERE number = n FOR KEY SHARE;
    INSERT INTO activo_messages (number, queue, session, stage, due, sent, priority, id, head, body,
                                 result)
      OVERRIDING SYSTEM VALUE VALUES (-n, c.id, its_session, 5, t, t, 0, '', '', '', its_result)
      ON CONFLICT DO NOTHING;
  END IF;
  IF its_session IS NOT NULL OR c.max_locked > 0 THEN
    PERFORM pg_notify('activo', c.id::text);
  END IF;
  IF c.max_length > 0 THEN PERFORM activo_add_length(c, -1); END IF;
  RETURN 1;
END $$;

CREATE FUNCTION activo_field(bytes bytea) RETURNS bytea LANGUAGE sql STABLE AS
  $$ SELECT convert_to(length(bytes)::text || ':', 'UTF8') || bytes $$;

CREATE FUNCTION activo_require(holds bool, rule text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF holds IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = 'activo_enqueue: ' || rule;
  END IF;
END $$;

CREATE OR REPLACE FUNCTION activo_enqueue_version() RETURNS int LANGUAGE sql AS 'SELECT 1';

-- Returns false if the message was dropped as a duplicate.
CREATE OR REPLACE FUNCTION activo_enqueue(queue text, body bytea, id text DEFAULT NULL,
  session text DEFAULT NULL, priority int DEFAULT 0, delay_ms int8 DEFAULT 0,
  properties jsonb DEFAULT NULL) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE c activo_queues; pairs bytea; size int8; all_text bool; result int8;
  its_id bytea := convert_to(coalesce(id, ''), 'UTF8');
  its_session bytea := convert_to(coalesce(session, ''), 'UTF8');
  its_priority int := coalesce(priority, 0);
  delay int8 := least(coalesce(delay_ms, 0), 3153600000000);
BEGIN
  SELECT * INTO c FROM activo_queues WHERE name = queue AND name NOT LIKE '%#%';
  PERFORM activo_require(FOUND, format('there is no queue %L', queue)),
    activo_require(position('activo partition ' IN c.label) <> 1,
                   'the queue is one partition of several, so send through a PartitionedBroker'),
    activo_require(body IS NOT NULL, 'the body is null'),
    activo_require(length(its_id) <= 1024, 'the id has more than 1024 bytes'),
    activo_require(length(its_session) <= 1024, 'the session has more than 1024 bytes'),
    activo_require(delay >= 0, 'delay_ms must not be negative'),
    activo_require(coalesce(jsonb_typeof(properties), 'object') = 'object',
                   'properties must be a JSON object');
  SELECT string_agg(activo_field(k) || activo_field(v), ''), sum(length(k) + length(v)),
         bool_and(jsonb_typeof(value) = 'string')
    INTO pairs, size, all_text
    FROM jsonb_each(properties), convert_to(key, 'UTF8') k, convert_to(value #>> '{}', 'UTF8') v;
  PERFORM activo_require(all_text IS NOT FALSE, 'the value of each property must be a string'),
    activo_require(coalesce(size, 0) <= 65536, 'the properties have more than 65536 bytes');
  result := activo_send_in(c.identity, its_priority, its_session, its_id, delay, 0,
    activo_field(its_priority::text::bytea) || activo_field(delay::text::bytea) || '1:0'::bytea ||
      activo_field(its_id) || activo_field(its_session) || '0:0:'::bytea || coalesce(pairs, ''),
    body);
  PERFORM activo_require(result <> -3, format('there is no queue %L', queue)),
    activo_require(result <> -2, format('the body has %s bytes, and the limit is %s', length(body),
                                        c.max_body_size));
  IF result = -1 THEN
    RAISE 'activo_enqueue: the queue is at its limit of % messages', c.max_length
      USING ERRCODE = 'AQ001';
  END IF;
  RETURN result > 0;
END $$;

-- A string literal resolves to this overload, so its backslashes are not read as bytea escapes.
CREATE OR REPLACE FUNCTION activo_enqueue(queue text, body text, id text DEFAULT NULL,
  session text DEFAULT NULL, priority int DEFAULT 0, delay_ms int8 DEFAULT 0,
  properties jsonb DEFAULT NULL) RETURNS bool LANGUAGE sql AS $$
  SELECT activo_enqueue(queue, convert_to(body, 'UTF8'), id, session, priority, delay_ms,
                        properties)
$$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
