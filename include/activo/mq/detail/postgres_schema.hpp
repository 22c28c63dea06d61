// The tables and functions on a PostgreSQL server. This is a stored format.
//
// The rules are the Ledger's, with its stages and times. Each operation is one call of a function,
// so it takes one round trip and no client ever holds a transaction open. Many run at once:
//
//   A claim never waits. It skips the rows and the sessions that others have locked.
//   Whoever adds to a session, or takes its first message away, holds an advisory lock on it. So
//   its ids are in the order of commit, and exactly one of its messages is in play. Sessions share
//   64 locks, which are taken in order, so that no batch can fill the server's lock table.
#pragma once

#include <cstdint>

namespace activo::mq::detail {

inline constexpr std::int64_t postgres_format = 1;

inline constexpr const char* postgres_tables = R"(
CREATE TABLE activo_format (version int8 NOT NULL);
INSERT INTO activo_format VALUES (1);

CREATE TABLE activo_queues (
  id int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
  lock_duration int8 NOT NULL, max_deliveries int8 NOT NULL, max_length int8 NOT NULL,
  max_body_size int8 NOT NULL, duplicate_window int8 NOT NULL, label bytea NOT NULL,
  length int8 NOT NULL DEFAULT 0);

CREATE TABLE activo_messages (
  id int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue int8 NOT NULL,
  owner int8 NOT NULL DEFAULT 0, token int8 NOT NULL DEFAULT 0, sent int8 NOT NULL,
  start int8, expires int8, due int8, priority int4 NOT NULL, deliveries int4 NOT NULL DEFAULT 0,
  stage int2 NOT NULL, session bytea, reason bytea, error bytea, checkpoint bytea,
  head bytea NOT NULL, body bytea NOT NULL)
  WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0,
        vacuum_truncate = false, vacuum_index_cleanup = on);
CREATE INDEX activo_ready ON activo_messages (queue, owner, priority DESC, id) WHERE stage = 0;
CREATE INDEX activo_kept ON activo_messages (queue, owner) WHERE stage = 2 AND owner <> 0;
CREATE INDEX activo_dead ON activo_messages (queue, id) WHERE stage = 4;
CREATE INDEX activo_due ON activo_messages (queue, due) WHERE due IS NOT NULL;
CREATE INDEX activo_session ON activo_messages (queue, session, id) WHERE session IS NOT NULL;

CREATE TABLE activo_seen (
  queue int8 NOT NULL, id bytea NOT NULL, until int8 NOT NULL, PRIMARY KEY (queue, id));
CREATE INDEX activo_until ON activo_seen (queue, until);
)";

inline constexpr const char* postgres_rules = R"(
CREATE FUNCTION activo_now() RETURNS int8 LANGUAGE sql AS
  $$ SELECT (date_part('epoch', clock_timestamp()) * 1000)::int8 $$;

CREATE FUNCTION activo_lock_key(q int8, s bytea) RETURNS int8 LANGUAGE sql IMMUTABLE AS
  $$ SELECT (1633907830::int8 << 32) + q * 64 + (get_byte(sha256(s), 0) & 63) $$;

CREATE FUNCTION activo_lock_sessions(q int8, sessions bytea[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE k int8;
BEGIN
  FOR k IN SELECT DISTINCT activo_lock_key(q, s) FROM unnest(sessions) s WHERE s <> '' ORDER BY 1
  LOOP
    PERFORM pg_advisory_xact_lock(k);
  END LOOP;
END $$;

-- Stores a message as ready or scheduled.
CREATE FUNCTION activo_offer(m activo_messages, c activo_queues, t int8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE activo_messages SET stage = CASE WHEN m.start > t THEN 2 ELSE 0 END, owner = m.owner,
    start = m.start, deliveries = m.deliveries, error = m.error,
    due = least(m.expires, CASE WHEN m.start > t THEN m.start
                                WHEN m.owner <> 0 THEN t + c.lock_duration END)
  WHERE id = m.id;
END $$;

-- Puts the first message of a session in play, unless it is.
CREATE FUNCTION activo_promote(s bytea, heir int8, c activo_queues, t int8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE m activo_messages;
BEGIN
  SELECT * INTO m FROM activo_messages WHERE queue = c.id AND session = s ORDER BY id LIMIT 1;
  IF m.stage = 3 THEN
    m.owner := heir;
    PERFORM activo_offer(m, c, t);
  END IF;
END $$;

-- Takes a message out of the queue: to the dead with a reason, or else for good.
CREATE FUNCTION activo_remove(m activo_messages, why bytea, c activo_queues, t int8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF why IS NULL THEN
    DELETE FROM activo_messages WHERE id = m.id;
  ELSE
    UPDATE activo_messages SET stage = 4, session = NULL, owner = 0, due = NULL, reason = why,
      error = m.error WHERE id = m.id;
  END IF;
  IF m.session IS NOT NULL THEN PERFORM activo_promote(m.session, m.owner, c, t); END IF;
  IF c.max_length > 0 THEN UPDATE activo_queues SET length = length - 1 WHERE id = c.id; END IF;
END $$;

CREATE FUNCTION activo_fail(m activo_messages, c activo_queues, t int8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF m.deliveries >= c.max_deliveries THEN
    PERFORM activo_remove(m, 'max_deliveries', c, t);
  ELSE
    PERFORM activo_offer(m, c, t);
  END IF;
END $$;

-- Does what is due, a bounded amount at a time.
CREATE FUNCTION activo_catch_up(q int8) RETURNS void LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now(); c activo_queues; m activo_messages; d record;
BEGIN
  FOR d IN SELECT id, session FROM activo_messages WHERE queue = q AND due <= t
           ORDER BY due LIMIT 1000
  LOOP
    CONTINUE WHEN NOT pg_try_advisory_xact_lock(activo_lock_key(q, d.session));
    SELECT * INTO m FROM activo_messages WHERE id = d.id FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN m.due IS NULL OR m.due > t;
    IF c.id IS NULL THEN SELECT * INTO c FROM activo_queues WHERE id = q; END IF;
    IF m.stage = 1 THEN
      m.owner := 0;
      m.error := 'the lock expired';
      PERFORM activo_fail(m, c, t);
    ELSIF m.expires <= t THEN
      PERFORM activo_remove(m, 'expired', c, t);
    ELSE
      IF m.stage = 0 THEN m.owner := 0; END IF;
      PERFORM activo_offer(m, c, t);
    END IF;
  END LOOP;
END $$;
)";

inline constexpr const char* postgres_operations = R"(
-- `plain` says that there is no session, no id to check and no length limit. `checkpoints` is for
-- dead letters that are sent again, and those pass the limit.
CREATE FUNCTION activo_send(q int8, plain bool, priorities int8[], sessions bytea[], ids bytea[],
  delays int8[], lives int8[], heads bytea[], bodies bytea[], checkpoints bytea[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now(); c activo_queues; fresh bool[]; d record; added int8;
BEGIN
  IF NOT plain THEN
    SELECT * INTO c FROM activo_queues WHERE id = q;
    PERFORM activo_lock_sessions(q, sessions);
    fresh := array_fill(true, ARRAY[cardinality(heads)]);
    FOR d IN SELECT * FROM unnest(ids) WITH ORDINALITY u(id, n)
             WHERE id <> '' AND c.duplicate_window > 0 ORDER BY id, n
    LOOP
      INSERT INTO activo_seen AS s VALUES (q, d.id, t + c.duplicate_window)
        ON CONFLICT (queue, id) DO UPDATE SET until = excluded.until WHERE s.until <= t;
      fresh[d.n] := FOUND;
    END LOOP;
    DELETE FROM activo_seen WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM activo_seen WHERE queue = q AND until <= t ORDER BY until
      LIMIT 2 * cardinality(heads) FOR UPDATE SKIP LOCKED));
  END IF;
  INSERT INTO activo_messages (queue, priority, session, sent, start, expires, stage, due, head,
                               body, checkpoint)
    SELECT q, p, nullif(s, ''), t, t + nullif(delay, 0), t + nullif(life, 0),
      CASE WHEN s <> '' THEN 3 WHEN delay > 0 THEN 2 ELSE 0 END,
      t + least(nullif(life, 0), CASE WHEN s = '' THEN nullif(delay, 0) END), h, b, k
    FROM unnest(priorities, sessions, delays, lives, heads, bodies, checkpoints, fresh)
      u(p, s, delay, life, h, b, k, is_fresh)
    WHERE is_fresh IS NOT FALSE;
  IF plain THEN RETURN; END IF;
  GET DIAGNOSTICS added = ROW_COUNT;
  FOR d IN SELECT DISTINCT s FROM unnest(sessions) s WHERE s <> '' LOOP
    PERFORM activo_promote(d.s, 0, c, t);
  END LOOP;
  IF c.max_length > 0 AND added > 0 THEN
    IF c.length + added > c.max_length THEN PERFORM activo_catch_up(q); END IF;
    UPDATE activo_queues SET length = length + added WHERE id = q RETURNING length INTO added;
    IF added > c.max_length AND checkpoints IS NULL THEN
      RAISE 'the queue is at its limit of % messages', c.max_length USING ERRCODE = 'AQ001';
    END IF;
  END IF;
END $$;

-- With nothing to claim, the one row has an id of 0 and then the time until something is due.
CREATE FUNCTION activo_claim(q int8, receiver int8, new_token int8, most int8, lock_duration int8)
RETURNS TABLE (o_id int8, o_count int8, o_head bytea, o_body bytea, o_checkpoint bytea)
LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now();
BEGIN
  PERFORM FROM activo_messages WHERE queue = q AND due <= t ORDER BY due LIMIT 1;
  IF FOUND THEN
    PERFORM activo_catch_up(q);
    t := activo_now();
  END IF;
  -- Catching up may have left some that have expired.
  RETURN QUERY WITH
    free AS MATERIALIZED (
      SELECT id, priority FROM activo_messages WHERE queue = q AND stage = 0 AND owner = 0
        AND (expires <= t) IS NOT TRUE
      ORDER BY priority DESC, id LIMIT most FOR UPDATE SKIP LOCKED),
    own AS MATERIALIZED (
      SELECT id, priority FROM activo_messages WHERE queue = q AND stage = 0 AND owner = receiver
        AND (expires <= t) IS NOT TRUE
      ORDER BY priority DESC, id LIMIT most FOR UPDATE SKIP LOCKED)
    UPDATE activo_messages SET stage = 1, token = new_token, deliveries = deliveries + 1,
      due = t + lock_duration, owner = CASE WHEN session IS NULL THEN 0 ELSE receiver END
    WHERE id = ANY (ARRAY(SELECT id FROM (TABLE free UNION ALL TABLE own) candidates
                          ORDER BY priority DESC, id LIMIT most))
    RETURNING id, deliveries::int8, head, body, checkpoint;
  IF FOUND THEN RETURN; END IF;
  RETURN QUERY SELECT 0::int8, due - t, NULL::bytea, NULL::bytea, NULL::bytea
    FROM activo_messages WHERE queue = q AND due IS NOT NULL ORDER BY due LIMIT 1;
END $$;

-- Returns the positions of the changes that were made. The actions are Store::Action's numbers.
CREATE FUNCTION activo_change(q int8, limited bool, ids int8[], tokens int8[], actions int8[],
  delays int8[], texts bytea[]) RETURNS SETOF int8 LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now(); c activo_queues; m activo_messages; d record; done int8 := 0;
BEGIN
  IF NOT limited THEN
    -- Plain completions, all at once. "+ 0" keeps the planner on the primary key.
    RETURN QUERY DELETE FROM activo_messages x
      USING unnest(ids, tokens, actions) WITH ORDINALITY u(id, token, action, n)
      WHERE x.id = u.id AND u.action = 0 AND x.token = u.token AND x.stage + 0 = 1
        AND x.due + 0 > t AND x.session IS NULL RETURNING u.n;
    GET DIAGNOSTICS done = ROW_COUNT;
  END IF;
  IF done = cardinality(ids) THEN RETURN; END IF;
  SELECT * INTO c FROM activo_queues WHERE id = q;
  PERFORM activo_lock_sessions(q, ARRAY(SELECT session FROM activo_messages WHERE id = ANY (ids)));
  FOR d IN SELECT * FROM unnest(ids, tokens, actions, delays, texts)
           WITH ORDINALITY u(id, token, action, delay, text, n)
  LOOP
    SELECT * INTO m FROM activo_messages WHERE id = d.id FOR UPDATE;
    t := activo_now();
    CONTINUE WHEN NOT FOUND OR m.stage <> 1 OR m.token <> d.token OR m.due <= t;
    CASE d.action
      WHEN 0 THEN PERFORM activo_remove(m, NULL, c, t);
      WHEN 1 THEN
        m.start := t + nullif(d.delay, 0);
        m.error := coalesce(nullif(d.text, ''), m.error);
        PERFORM activo_fail(m, c, t);
      WHEN 2 THEN
        m.deliveries := m.deliveries - 1;
        PERFORM activo_offer(m, c, t);
      WHEN 3 THEN PERFORM activo_remove(m, d.text, c, t);
      WHEN 4 THEN UPDATE activo_messages SET due = t + c.lock_duration WHERE id = m.id;
      WHEN 5 THEN UPDATE activo_messages SET checkpoint = d.text WHERE id = m.id;
    END CASE;
    RETURN NEXT d.n;
  END LOOP;
END $$;

CREATE FUNCTION activo_hold_sessions(q int8, receiver int8, keep bool, lock_duration int8)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  UPDATE activo_messages SET owner = CASE WHEN keep THEN owner ELSE 0 END,
    due = least(expires, CASE WHEN keep THEN activo_now() + lock_duration END)
  WHERE queue = q AND stage = 0 AND owner = receiver;
  UPDATE activo_messages SET owner = 0
  WHERE NOT keep AND queue = q AND stage = 2 AND owner <> 0 AND owner = receiver;
END $$;

-- Sends dead letters again. The client has read their priorities and sessions from their heads.
CREATE FUNCTION activo_requeue(q int8, ids int8[], priorities int8[], sessions bytea[])
RETURNS int8 LANGUAGE plpgsql AS $$
DECLARE m activo_messages; d record; count int8 := 0;
BEGIN
  PERFORM activo_lock_sessions(q, sessions);
  FOR d IN SELECT * FROM unnest(ids, priorities, sessions) u(id, priority, session) LOOP
    DELETE FROM activo_messages WHERE id = d.id RETURNING * INTO m;
    CONTINUE WHEN NOT FOUND;
    PERFORM activo_send(q, false, ARRAY[d.priority], ARRAY[d.session], NULL, '{0}', '{0}',
                        ARRAY[m.head], ARRAY[m.body], ARRAY[m.checkpoint]);
    count := count + 1;
  END LOOP;
  RETURN count;
END $$;
)";

}  // namespace activo::mq::detail
