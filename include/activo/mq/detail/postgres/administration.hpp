// The server's functions for changing a queue. They are part of the stored format, and are called
// as those in deliveries.hpp are.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_administration = R"(
-- Removes those of the messages that are in one of the stages, forgets their ids, and returns how
-- many. It first waits for any user's transaction that has sent one of the ids, or that has
-- completed the message if there is only one. Those waits come before any session is locked, so
-- that they hold up no consumer.
CREATE FUNCTION activo_remove_some(who int8, known int8, patience int8, numbers int8[],
  stages int8[]) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  m activo_messages; n int8; count int8 := 0; change int8 := 0; its_id bytea;
BEGIN
  PERFORM activo_be_brief();
  IF cardinality(numbers) = 1 THEN
    PERFORM pg_advisory_xact_lock_shared(who + 67 + numbers[1]);
  END IF;
  FOR its_id IN SELECT id FROM activo_messages WHERE number = ANY (numbers) AND length(id) > 0
                ORDER BY id
  LOOP
    PERFORM FROM activo_seen WHERE queue = c.id AND id = its_id FOR UPDATE;
  END LOOP;
  PERFORM set_config('lock_timeout', patience::text, true);
  PERFORM activo_lock_sessions(c, ARRAY(
    SELECT session FROM activo_messages WHERE number = ANY (numbers)));
  FOREACH n IN ARRAY numbers LOOP
    m := activo_lock_row(c, n, false);
    IF m.stage = 5 AND c.keep_completed > 0 AND 7 = ANY (stages) THEN
      DELETE FROM activo_messages WHERE number = -n;
      m.stage := 7;
    END IF;
    CONTINUE WHEN (m.stage = ANY (stages)) IS NOT TRUE;
    IF m.id <> '' THEN
      DELETE FROM activo_seen WHERE queue = c.id AND id = m.id AND NOT EXISTS (
        SELECT FROM activo_messages
        WHERE queue = c.id AND id = m.id AND id <> '' AND number + 0 > n);
    END IF;
    IF m.stage = 1 THEN
      UPDATE activo_messages SET stage = 6, session = NULL, id = '', head = '', body = '',
        checkpoint = NULL, error = NULL WHERE number = n;
      IF m.session IS NOT NULL THEN PERFORM activo_promote(c, m.session, m.owner, t); END IF;
      change := change - 1;
    ELSE
      change := change + activo_take_out(c, m, NULL, t);
    END IF;
    count := count + 1;
  END LOOP;
  PERFORM activo_add_length(c, change);
  RETURN count;
END $$;

-- The holder may hang, so it loses the message's session too. As a removal does, this first waits
-- for a user's transaction that has completed the message.
CREATE FUNCTION activo_release(who int8, known int8, patience int8, n int8) RETURNS bool
LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); m activo_messages; t int8;
BEGIN
  PERFORM activo_be_brief();
  PERFORM pg_advisory_xact_lock_shared(who + 67 + n);
  PERFORM set_config('lock_timeout', patience::text, true);
  PERFORM activo_lock_sessions(c, ARRAY(SELECT session FROM activo_messages WHERE number = n));
  m := activo_lock_row(c, n, false);
  t := activo_now();
  IF (m.stage = 1 AND m.due > t) IS NOT TRUE THEN RETURN false; END IF;
  INSERT INTO activo_receivers VALUES (c.id, activo_marker(n, m.token), m.due)
    ON CONFLICT DO NOTHING;
  m.deliveries := m.deliveries - 1;
  m.owner := 0;
  PERFORM activo_offer(c, m, t);
  RETURN true;
END $$;

CREATE FUNCTION activo_dead_heads(who int8, known int8, patience int8, numbers int8[])
RETURNS TABLE (o_number int8, o_head bytea) LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  RETURN QUERY SELECT number, head FROM activo_messages
    WHERE number = ANY (numbers) AND queue + 0 = c.id AND stage - 4 = 0 ORDER BY number;
END $$;

-- Sends dead letters again. The client has read their priorities and sessions from their heads.
CREATE FUNCTION activo_requeue_some(who int8, known int8, patience int8, numbers int8[],
  priorities int8[], sessions bytea[]) RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now(); d record;
  count int8 := 0;
BEGIN
  PERFORM activo_lock_sessions(c, sessions);
  FOR d IN SELECT * FROM unnest(numbers, priorities, sessions) u(number, priority, session) LOOP
    UPDATE activo_messages SET number = DEFAULT, priority = d.priority, deliveries = 0, sent = t,
      session = nullif(d.session, ''), stage = CASE d.session WHEN '' THEN 0 ELSE 3 END,
      excused = 0, start = NULL, expires = NULL, reason = NULL, error = NULL
    WHERE number = d.number AND stage - 4 = 0;
    CONTINUE WHEN NOT FOUND;
    IF d.session <> '' THEN PERFORM activo_promote(c, d.session, 0, t); END IF;
    count := count + 1;
  END LOOP;
  PERFORM activo_add_length(c, count);
  RETURN count;
END $$;

-- As activo_enter(), once every other call on the queue has ended, so that none goes on by the old
-- rules. With `or_users`, it waits for users' transactions too.
CREATE FUNCTION activo_enter_alone(who int8, known int8, patience int8, or_users bool)
RETURNS activo_queues LANGUAGE plpgsql AS $$
BEGIN
  PERFORM activo_be_brief();
  IF or_users THEN PERFORM pg_advisory_xact_lock(who + 64); END IF;
  PERFORM set_config('lock_timeout', patience::text, true);
  PERFORM pg_advisory_xact_lock(who + 65);
  RETURN activo_enter(who, known, patience);
END $$;

CREATE FUNCTION activo_set_paused(who int8, known int8, patience int8, wanted bool) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience, false);
BEGIN
  UPDATE activo_queues SET paused = wanted WHERE id = c.id AND paused <> wanted;
END $$;

-- `v` holds the numeric options, in the order of numbers_of(). `toggles` says that the length
-- limit goes on or off.
CREATE FUNCTION activo_set_options(who int8, known int8, patience int8, toggles bool, v int8[],
  new_label bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience, toggles);
BEGIN
  IF toggles THEN
    DELETE FROM activo_lengths WHERE queue = c.id;
    c.max_length := v[3];
    -- A message that has a receipt still looks locked, but has left the queue.
    PERFORM activo_add_length(c, ready + locked + scheduled - (
      SELECT count(*) FROM activo_messages WHERE number < 0 AND queue + 0 = c.id))
    FROM activo_count(c);
  END IF;
  UPDATE activo_queues SET lock_duration = v[1], max_deliveries = v[2], max_length = v[3],
    max_body_size = v[4], duplicate_window = v[5], max_locked = v[6], rate_limit = v[7],
    rate_period = v[8], keep_completed = v[9], label = new_label, edition = activo_random()
  WHERE id = c.id;
END $$;

-- A rehearsal deletes nothing, but needs the same rights and waits for the same transactions.
CREATE FUNCTION activo_delete_queue(who int8, known int8, patience int8, is_rehearsal bool)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience, true);
BEGIN
  IF is_rehearsal THEN c.id := 0; END IF;
  DELETE FROM activo_messages WHERE number = ANY (ARRAY(
    SELECT activo_numbers(c.id, s::int2, -1::int8 << 62, NULL) FROM generate_series(0, 7) s));
  DELETE FROM activo_seen WHERE queue = c.id;
  DELETE FROM activo_lengths WHERE queue = c.id;
  DELETE FROM activo_receivers WHERE queue = c.id;
  DELETE FROM activo_schedules WHERE queue = c.id;
  DELETE FROM activo_rates WHERE queue = c.id;
  DELETE FROM activo_queues WHERE id = c.id;
END $$;

-- A schedule that is set up again with the same period keeps its next time.
CREATE FUNCTION activo_send_every(who int8, known int8, patience int8, its_name bytea, span int8,
  priority int8, delay int8, life int8, session bytea, id bytea, head bytea, body bytea)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  INSERT INTO activo_schedules AS s VALUES (c.id, its_name, span, (activo_now() / span + 1) * span,
                                            priority, delay, life, session, id, head, body)
  ON CONFLICT (name, queue) DO UPDATE SET (period, next, priority, delay, life, session, id, head,
    body) = (span, CASE s.period WHEN span THEN s.next ELSE excluded.next END, excluded.priority,
    excluded.delay, excluded.life, excluded.session, excluded.id, excluded.head, excluded.body);
END $$;

CREATE FUNCTION activo_cancel_every(who int8, known int8, patience int8, its_name bytea)
RETURNS bool LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  DELETE FROM activo_schedules WHERE name = its_name AND queue + 0 = c.id;
  RETURN FOUND;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
