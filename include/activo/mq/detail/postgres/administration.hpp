// The server's functions for looking into a queue and changing it. They are part of the stored
// format, and are called as those in deliveries.hpp are. The client calls activo_catch_up() before
// it looks.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_administration = R"(
-- The numbers of the messages in one stage, rising. The function is STABLE so that it uses its
-- caller's snapshot.
CREATE FUNCTION activo_numbers(q int8, s int2, after int8, most int8) RETURNS SETOF int8
LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF s = 1 THEN
    RETURN QUERY SELECT number FROM activo_messages
      WHERE queue = q AND stage = 1 AND number + 0 > after ORDER BY number + 0 LIMIT most;
  ELSIF s = 0 THEN
    RETURN QUERY SELECT number FROM activo_messages
      WHERE queue = q AND stage = 0 AND owner = 0 AND priority = 0 AND number + 0 > after
      ORDER BY number + 0 LIMIT most;
  END IF;
  RETURN QUERY SELECT number FROM activo_messages
    WHERE queue = q AND stage = s AND number + 0 > after
      AND (stage + 0 > 1 OR (stage + 0 = 0 AND (priority <> 0 OR owner <> 0)))
    ORDER BY number + 0 LIMIT most;
END $$;

CREATE FUNCTION activo_peek(who int8, known int8, patience int8, stages int8[], after int8,
  most int8) RETURNS SETOF activo_messages LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  RETURN QUERY SELECT * FROM activo_messages WHERE number = ANY (ARRAY(
    SELECT n FROM unnest(stages) s, activo_numbers(c.id, s::int2, after, most) n
    ORDER BY n LIMIT most)) ORDER BY number;
END $$;

CREATE FUNCTION activo_find(who int8, known int8, patience int8, wanted bytea)
RETURNS SETOF activo_messages LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  RETURN QUERY SELECT * FROM activo_messages
    WHERE queue = c.id AND id = wanted AND id <> '' AND stage + 0 < 5
    ORDER BY number + 0 DESC LIMIT 1;
END $$;

CREATE FUNCTION activo_count(q int8, OUT ready int8, OUT locked int8, OUT scheduled int8,
  OUT dead int8, OUT age int8) LANGUAGE plpgsql AS $$
BEGIN
  SELECT a.n + b.behind, l.n, b.scheduled, b.dead, activo_now() - a.since
  INTO ready, locked, scheduled, dead, age FROM
    (SELECT count(*) AS n, min(greatest(sent, start)) AS since FROM activo_messages
     WHERE queue = q AND stage = 0) a,
    (SELECT count(*) AS n FROM activo_messages WHERE queue = q AND stage = 1) l,
    (SELECT count(*) FILTER (WHERE stage = 2) AS scheduled,
            count(*) FILTER (WHERE stage = 3) AS behind, count(*) FILTER (WHERE stage = 4) AS dead
     FROM activo_messages WHERE queue = q AND stage > 1 AND stage + 0 > 1) b;
END $$;

CREATE FUNCTION activo_counts(who int8, known int8, patience int8)
RETURNS TABLE (ready int8, locked int8, scheduled int8, dead int8, age int8) LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  RETURN QUERY SELECT * FROM activo_count(c.id);
END $$;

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
    CONTINUE WHEN (m.stage = ANY (stages)) IS NOT TRUE;
    IF m.id <> '' THEN
      DELETE FROM activo_seen WHERE queue = c.id AND id = m.id AND NOT EXISTS (
        SELECT FROM activo_messages
        WHERE queue = c.id AND id = m.id AND id <> '' AND number + 0 > n AND stage + 0 < 5);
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

-- As activo_enter(), once every other call and every user's transaction on the queue has ended.
CREATE FUNCTION activo_enter_alone(who int8, known int8, patience int8) RETURNS activo_queues
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM activo_be_brief();
  PERFORM pg_advisory_xact_lock(who + 64);
  PERFORM set_config('lock_timeout', patience::text, true);
  PERFORM pg_advisory_xact_lock(who + 65);
  RETURN activo_enter(who, known, patience);
END $$;

-- `v` holds the numeric options, in the order of their columns. `toggles` says that the length
-- limit goes on or off.
CREATE FUNCTION activo_set_options(who int8, known int8, patience int8, toggles bool, v int8[],
  new_label bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues;
BEGIN
  IF toggles THEN
    c := activo_enter_alone(who, known, patience);
    DELETE FROM activo_lengths WHERE queue = c.id;
    c.max_length := v[3];
    -- A message that has a receipt still looks locked, but has left the queue.
    PERFORM activo_add_length(c, ready + locked + scheduled - (
      SELECT count(*) FROM activo_messages WHERE number < 0 AND queue + 0 = c.id))
    FROM activo_count(c.id);
  ELSE
    c := activo_enter(who, known, patience);
  END IF;
  UPDATE activo_queues SET lock_duration = v[1], max_deliveries = v[2], max_length = v[3],
    max_body_size = v[4], duplicate_window = v[5], label = new_label, edition = activo_random()
  WHERE id = c.id;
END $$;

-- A rehearsal deletes nothing, but needs the same rights and waits for the same transactions.
CREATE FUNCTION activo_delete_queue(who int8, known int8, patience int8, is_rehearsal bool)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience);
BEGIN
  IF is_rehearsal THEN c.id := 0; END IF;
  DELETE FROM activo_messages WHERE number = ANY (ARRAY(
    SELECT activo_numbers(c.id, s::int2, -1::int8 << 62, NULL) FROM generate_series(0, 6) s));
  DELETE FROM activo_seen WHERE queue = c.id;
  DELETE FROM activo_lengths WHERE queue = c.id;
  DELETE FROM activo_receivers WHERE queue = c.id;
  DELETE FROM activo_schedules WHERE queue = c.id;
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
