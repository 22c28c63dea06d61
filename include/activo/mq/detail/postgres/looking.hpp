// The server's functions for looking into a queue. They only read, and are part of the stored
// format.
//
// The client first has activo_catch_up() do the work that is due. If its role may not, it passes
// `is_stale`, and the rows that are due are shown as that work would leave them.
//
// activo_find is a public interface. A later format may add columns to its result, and must change
// nothing else about it.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_looking = R"(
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

-- The numbers of the messages that are due, or that have a receipt.
CREATE FUNCTION activo_overdue(q int8, t int8) RETURNS int8[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(SELECT number FROM activo_messages WHERE queue = q AND stage = 1 AND due <= t
    UNION SELECT abs(number) FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due <= t);
END $$;

-- Whether another's open transaction has completed the message.
CREATE FUNCTION activo_is_completing(c activo_queues, n int8) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock_shared(c.identity + 67 + n) THEN RETURN true; END IF;
  RAISE SQLSTATE 'AQ003';  -- Releases the lock.
EXCEPTION WHEN SQLSTATE 'AQ003' THEN RETURN false;
END $$;

-- The row as activo_move_on() would leave it. One that it would delete is in stage 6.
CREATE FUNCTION activo_moved_on(c activo_queues, m activo_messages, t int8) RETURNS activo_messages
LANGUAGE plpgsql STABLE AS $$
DECLARE receipt record;
BEGIN
  IF m.stage = 1 THEN
    SELECT result, due INTO receipt FROM activo_messages WHERE number = -m.number;
    IF FOUND THEN m.stage := 5; m.result := receipt.result; m.due := receipt.due; END IF;
  END IF;
  IF m.stage = 5 THEN
    m.stage := CASE c.keep_completed WHEN 0 THEN 6 ELSE 7 END;
    m.due := m.due + c.keep_completed;
  END IF;
  IF (m.due <= t) IS NOT TRUE THEN RETURN m; END IF;
  IF m.stage = 1 THEN
    IF activo_is_completing(c, m.number) THEN RETURN m; END IF;
    m.error := 'the lock expired';
  END IF;
  IF m.stage > 5 THEN
    m.stage := 6;
  ELSIF m.stage = 1 AND NOT m.together AND m.deliveries >= c.max_deliveries THEN
    m.stage := 4;
    m.reason := 'max_deliveries';
  ELSIF m.expires <= t THEN
    m.stage := 4;
    m.reason := 'expired';
  ELSIF m.stage <> 3 THEN
    m.stage := 0;
  ELSIF m.start > t AND m.number = (SELECT number FROM activo_messages
      WHERE queue = c.id AND session = m.session ORDER BY stage = 3, number LIMIT 1) THEN
    m.stage := 2;
  END IF;
  RETURN m;
END $$;

CREATE FUNCTION activo_peek(who int8, known int8, patience int8, is_stale bool, stages int8[],
  after int8, most int8) RETURNS SETOF activo_messages LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now(); late int8[];
BEGIN
  IF NOT is_stale THEN
    RETURN QUERY SELECT * FROM activo_messages WHERE number = ANY (ARRAY(
      SELECT n FROM unnest(stages) s, activo_numbers(c.id, s::int2, after, most) n
      ORDER BY n LIMIT most)) ORDER BY number;
    RETURN;
  END IF;
  late := activo_overdue(c.id, t);
  RETURN QUERY SELECT seen.* FROM activo_messages m, activo_moved_on(c, m, t) seen
    WHERE m.number = ANY (late || ARRAY(
      SELECT activo_numbers(c.id, s::int2, after, most + cardinality(late)) FROM unnest(stages) s))
      AND m.number + 0 > after AND seen.stage = ANY (stages) ORDER BY m.number LIMIT most;
END $$;

-- The newest message with this id, or no row. Even just after activo_catch_up(), a user's commit
-- may have left it due. The function is STABLE so that one snapshot shows the row and its receipt.
CREATE FUNCTION activo_with_id(c activo_queues, wanted bytea, t int8)
RETURNS SETOF activo_messages LANGUAGE plpgsql STABLE AS $$
DECLARE m activo_messages;
BEGIN
  FOR m IN SELECT * FROM activo_messages WHERE queue = c.id AND id = wanted AND id <> ''
           ORDER BY number + 0 DESC
  LOOP
    m := activo_moved_on(c, m, t);
    CONTINUE WHEN m.stage = 6;
    RETURN NEXT m;
    RETURN;
  END LOOP;
END $$;

CREATE FUNCTION activo_entry(who int8, known int8, patience int8, wanted bytea)
RETURNS SETOF activo_messages LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
BEGIN
  RETURN QUERY SELECT * FROM activo_with_id(c, wanted, t);
END $$;

-- Bytes as text. If they are not valid as that, those outside ASCII are escaped.
CREATE FUNCTION activo_text(bytes bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN convert_from(bytes, 'UTF8');
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
  RETURN encode(bytes, 'escape');
END $$;

CREATE FUNCTION activo_find(queue text, id text)
RETURNS TABLE (state text, checkpoint bytea, result bytea, last_error text) LANGUAGE plpgsql AS $$
DECLARE c activo_queues; t int8 := activo_now();
BEGIN
  SELECT * INTO c FROM activo_queues WHERE name = queue AND name NOT LIKE '%#%';
  IF NOT FOUND THEN
    RAISE invalid_parameter_value USING MESSAGE = format('activo_find: there is no queue %L', queue);
  ELSIF position('activo partition ' IN c.label) = 1 THEN
    RAISE invalid_parameter_value USING MESSAGE =
      'activo_find: the queue is one partition of several, so ask through a PartitionedBroker';
  END IF;
  -- An old snapshot shows no later claim or renewal, so time must stand still for it too.
  IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    t := least(t, (date_part('epoch', transaction_timestamp()) * 1000)::int8);
  END IF;
  RETURN QUERY SELECT CASE m.stage WHEN 1 THEN 'locked' WHEN 2 THEN 'scheduled' WHEN 4 THEN 'dead'
                                   WHEN 7 THEN 'completed' ELSE 'ready' END,
      nullif(m.checkpoint, ''), nullif(m.result, ''), activo_text(m.error)
    FROM activo_with_id(c, convert_to(activo_find.id, 'UTF8'), t) m;
END $$;

-- `waiting` is the time since which a ready message has waited, and `held` the same for a lock.
CREATE FUNCTION activo_count(c activo_queues, OUT ready int8, OUT locked int8, OUT scheduled int8,
  OUT dead int8, OUT waiting int8, OUT completed int8, OUT held int8) LANGUAGE plpgsql AS $$
DECLARE q int8 := c.id;
BEGIN
  SELECT a.n + b.behind, l.n, b.scheduled, b.dead, a.since, b.completed, l.since
  INTO ready, locked, scheduled, dead, waiting, completed, held FROM
    (SELECT count(*) AS n, min(greatest(sent, start)) AS since FROM activo_messages
     WHERE queue = q AND stage = 0) a,
    (SELECT count(*) AS n, min(m.locked) AS since FROM activo_messages m
     WHERE queue = q AND stage = 1) l,
    (SELECT count(*) FILTER (WHERE stage = 2) AS scheduled,
            count(*) FILTER (WHERE stage = 3) AS behind, count(*) FILTER (WHERE stage = 4) AS dead,
            count(*) FILTER (WHERE stage = 7 OR stage = 5 AND number > 0 AND c.keep_completed > 0)
              AS completed
     FROM activo_messages WHERE queue = q AND stage > 1 AND stage + 0 > 1) b;
END $$;

-- The same from each row as activo_move_on() would leave it, which is slower.
CREATE FUNCTION activo_count_moved_on(c activo_queues, t int8, OUT ready int8, OUT locked int8,
  OUT scheduled int8, OUT dead int8, OUT waiting int8, OUT completed int8, OUT held int8)
LANGUAGE plpgsql AS $$
BEGIN
  SELECT count(*) FILTER (WHERE stage IN (0, 3)), count(*) FILTER (WHERE stage = 1),
    count(*) FILTER (WHERE stage = 2), count(*) FILTER (WHERE stage = 4),
    min(greatest(sent, start)) FILTER (WHERE stage = 0), count(*) FILTER (WHERE stage = 7),
    min(since) FILTER (WHERE stage = 1)
  INTO ready, locked, scheduled, dead, waiting, completed, held FROM (
    SELECT CASE WHEN stage = 1 OR due <= t THEN (activo_moved_on(c, m, t)).stage ELSE stage END
      AS stage, sent, start, m.locked AS since
    FROM (SELECT * FROM activo_messages WHERE queue = c.id AND stage = 0
          UNION ALL SELECT * FROM activo_messages WHERE queue = c.id AND stage = 1
          UNION ALL SELECT * FROM activo_messages
            WHERE queue = c.id AND stage > 1 AND stage + 0 > 1 AND number + 0 > 0) m
    OFFSET 0) seen;
END $$;

CREATE FUNCTION activo_counts(who int8, known int8, patience int8, is_stale bool)
RETURNS TABLE (ready int8, locked int8, scheduled int8, dead int8, age int8, completed int8,
               held_for int8) LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); n record;
BEGIN
  IF is_stale THEN
    SELECT * INTO n FROM activo_count_moved_on(c, activo_now());
  ELSE
    SELECT * INTO n FROM activo_count(c);
  END IF;
  RETURN QUERY SELECT n.ready, n.locked, n.scheduled, n.dead, activo_now() - n.waiting, n.completed,
    activo_now() - n.held;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
