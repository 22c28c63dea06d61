// The rules of QueueRules (see table/queue_rules.hpp) as functions on the server, which the
// server's other functions call. They are part of the stored format. Throughout, `c` is the queue's
// row, `m` a message's row and `t` the time. A stage is a number of enum Stage, and a message is
// "in play" if it is ready, locked or scheduled.
//
// Many calls run at once. They take turns through advisory locks. A lock's key is the queue's
// identity plus one of these offsets:
//
//   0 to 63  Sessions. Whoever puts a session's message in play or takes it away holds its lock, so
//            exactly one is in play. They are taken in order, and are few, so that no batch can
//            fill the server's lock table.
//   64       Shared by users' transactions, and
//   65       shared by the broker's own calls. Deleting the queue, or turning its length limit on
//            or off, takes both. A pause or any other change of the options takes 65.
//   66       The broker's own sends to a queue with a length limit.
//   67       Claims on a queue with max_locked or a rate limit.
//   68 on    One for each message number, held by a user's transaction that has completed it.
//
// A user's transaction may stay open for long, so it takes no lock that a consumer waits for, and
// cannot put a session in order itself. A message that it sends to a session is stored as `behind`
// and due at once. A session's message that it completes gets stage 5. After the commit,
// activo_do_due() finds either kind and puts the session's oldest message in play.
//
// Whatever ends a message's lock takes its row FOR UPDATE, and whatever leaves the lock held takes
// it FOR NO KEY UPDATE. That is how a transaction with an old snapshot tells the two apart.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_rules = R"(
CREATE FUNCTION activo_session_key(identity int8, s bytea) RETURNS int8 LANGUAGE sql IMMUTABLE AS
  $$ SELECT identity + (get_byte(sha256(s), 0) & 63) $$;

CREATE FUNCTION activo_lock_sessions(c activo_queues, sessions bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE k int8;
BEGIN
  FOR k IN SELECT DISTINCT activo_session_key(c.identity, s) FROM unnest(sessions) s
           WHERE s <> '' ORDER BY 1
  LOOP
    PERFORM pg_advisory_xact_lock(k);
  END LOOP;
END $$;

-- Shortens lock_timeout before a wait for a user's transaction, and returns the value to restore. A
-- long wait would hold up other calls, so the wait fails soon, and the client calls again after a
-- pause.
CREATE FUNCTION activo_be_brief() RETURNS text LANGUAGE plpgsql AS $$
DECLARE usual text := current_setting('lock_timeout');
BEGIN
  PERFORM set_config('lock_timeout', '50', true);
  RETURN usual;
END $$;

-- The `receiver` that marks a lock as released. See QueueRules::marker_of.
CREATE FUNCTION activo_marker(n int8, token int8) RETURNS int8 LANGUAGE sql IMMUTABLE AS
  $$ SELECT -1 - ((token # (n << 24)) & ((1::int8 << 62) - 1)) $$;

CREATE FUNCTION activo_has_receipt(n int8) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM activo_messages WHERE number = -n;
  RETURN FOUND;
END $$;

-- Locks a message's row. Null if it is gone, or if a user's open transaction has completed it.
-- `stays_held` says that the caller will not end the message's lock.
CREATE FUNCTION activo_lock_row(c activo_queues, n int8, stays_held bool) RETURNS activo_messages
LANGUAGE plpgsql AS $$
DECLARE m activo_messages;
BEGIN
  IF stays_held THEN
    SELECT * INTO m FROM activo_messages WHERE number = n AND queue + 0 = c.id
      FOR NO KEY UPDATE SKIP LOCKED;
  ELSE
    SELECT * INTO m FROM activo_messages WHERE number = n AND queue + 0 = c.id
      FOR UPDATE SKIP LOCKED;
  END IF;
  IF NOT FOUND THEN
    PERFORM FROM activo_messages WHERE number = n AND queue + 0 = c.id;
    IF NOT FOUND OR NOT pg_try_advisory_xact_lock_shared(c.identity + 67 + n) THEN
      RETURN m;
    ELSIF stays_held THEN
      SELECT * INTO m FROM activo_messages WHERE number = n FOR NO KEY UPDATE;
    ELSE
      SELECT * INTO m FROM activo_messages WHERE number = n FOR UPDATE;
    END IF;
  END IF;
  IF m.stage = 1 AND activo_has_receipt(n) THEN m.stage := 5; END IF;
  RETURN m;
END $$;

-- Changes the queue's length, in any row of activo_lengths that is not locked. In a transaction
-- with an old snapshot that update could fail, so such a transaction inserts a row instead.
CREATE FUNCTION activo_add_length(c activo_queues, change int8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF c.max_length = 0 OR change = 0 THEN RETURN; END IF;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    UPDATE activo_lengths SET part = part + change WHERE queue = c.id AND number = (
      SELECT number FROM activo_lengths WHERE queue = c.id LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF FOUND THEN RETURN; END IF;
  END IF;
  INSERT INTO activo_lengths (queue, part) VALUES (c.id, change);
END $$;

CREATE FUNCTION activo_join_lengths(c activo_queues) RETURNS void LANGUAGE plpgsql AS $$
DECLARE total int8;
BEGIN
  WITH taken AS (
    DELETE FROM activo_lengths WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM activo_lengths WHERE queue = c.id OFFSET 1 FOR UPDATE SKIP LOCKED))
    RETURNING part)
  SELECT coalesce(sum(part), 0) INTO total FROM taken;
  PERFORM activo_add_length(c, total);
END $$;

CREATE FUNCTION activo_has_room(c activo_queues, more int8) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT coalesce(sum(part), 0) FROM activo_lengths WHERE queue = c.id) + more
         <= c.max_length;
END $$;

CREATE FUNCTION activo_keep(c activo_queues, who int8, t int8) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO activo_receivers AS r VALUES (c.id, who, t + c.lock_duration)
    ON CONFLICT (receiver, queue) DO UPDATE SET until = greatest(r.until, excluded.until);
END $$;

-- Stores a message as ready or scheduled. The lock on the receiver's row keeps the message's owner
-- from being dropped meanwhile.
CREATE FUNCTION activo_offer(c activo_queues, m activo_messages, t int8) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF m.owner <> 0 THEN
    PERFORM FROM activo_receivers WHERE receiver = m.owner AND queue = c.id
      FOR KEY SHARE SKIP LOCKED;
    IF NOT FOUND THEN m.owner := 0; END IF;
  END IF;
  UPDATE activo_messages SET stage = CASE WHEN m.start > t THEN 2 ELSE 0 END, owner = m.owner,
    start = m.start, deliveries = m.deliveries, excused = m.excused, error = m.error,
    due = least(m.expires, CASE WHEN m.start > t THEN m.start END)
  WHERE number = m.number;
END $$;

-- Puts the oldest message of a session in play, unless the session has a message in play already.
CREATE FUNCTION activo_promote(c activo_queues, s bytea, heir int8, t int8) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE m activo_messages;
BEGIN
  SELECT * INTO m FROM activo_messages WHERE queue = c.id AND session = s
    ORDER BY stage = 3, number LIMIT 1;
  IF m.stage = 3 THEN
    m.owner := heir;
    PERFORM activo_offer(c, m, t);
  END IF;
END $$;

-- Dead-letters a message with the reason `why`, or deletes it if `why` is null. This function and
-- the next two return the change in the queue's length, which their callers add up.
CREATE FUNCTION activo_take_out(c activo_queues, m activo_messages, why bytea, t int8) RETURNS int8
LANGUAGE plpgsql AS $$
BEGIN
  IF why IS NULL THEN
    DELETE FROM activo_messages WHERE number = m.number;
  ELSE
    UPDATE activo_messages SET stage = 4, session = NULL, owner = 0, due = NULL, reason = why,
      deliveries = m.deliveries, error = m.error WHERE number = m.number;
  END IF;
  IF m.session IS NOT NULL THEN PERFORM activo_promote(c, m.session, m.owner, t); END IF;
  RETURN CASE WHEN m.stage < 4 THEN -1 ELSE 0 END;
END $$;

-- Completes a message, as of the time `done`. Its result is in `m`.
CREATE FUNCTION activo_finish(c activo_queues, m activo_messages, done int8, t int8) RETURNS int8
LANGUAGE plpgsql AS $$
BEGIN
  IF c.keep_completed = 0 THEN RETURN activo_take_out(c, m, NULL, t); END IF;
  UPDATE activo_messages SET stage = 7, session = NULL, owner = 0, due = done + c.keep_completed,
    result = m.result WHERE number = m.number;
  IF m.session IS NOT NULL THEN PERFORM activo_promote(c, m.session, m.owner, t); END IF;
  RETURN CASE WHEN m.stage < 4 THEN -1 ELSE 0 END;
END $$;

CREATE FUNCTION activo_fail(c activo_queues, m activo_messages, t int8) RETURNS int8
LANGUAGE plpgsql AS $$
BEGIN
  IF m.deliveries >= c.max_deliveries THEN
    RETURN activo_take_out(c, m, 'max_deliveries', t);
  END IF;
  PERFORM activo_offer(c, m, t);
  RETURN 0;
END $$;

CREATE FUNCTION activo_forget_ids(c activo_queues, most int8) RETURNS void LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now();
BEGIN
  IF NOT has_table_privilege('activo_seen', 'DELETE') THEN RETURN; END IF;
  DELETE FROM activo_seen WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM activo_seen WHERE queue = c.id AND until <= t ORDER BY until
    LIMIT most FOR UPDATE SKIP LOCKED));
END $$;

-- Stores messages, and returns how many were not duplicates, or -1 if those would exceed the length
-- limit. `alone` says that the transaction ends with this call. Only then, and only if the role may
-- update messages, does this function put the first message of each session in play.
CREATE FUNCTION activo_add(c activo_queues, alone bool, priorities int8[], sessions bytea[],
  ids bytea[], delays int8[], lives int8[], heads bytea[], bodies bytea[]) RETURNS int8
LANGUAGE plpgsql AS $$
DECLARE t int8 := activo_now(); added int8 := cardinality(heads); noted tid[]; place tid; d record;
  fresh bool[] := array_fill(true, ARRAY[cardinality(heads)]); patience text;
  tidies bool := alone AND has_table_privilege('activo_messages', 'UPDATE');
BEGIN
  -- This may wait for a user's transaction with the same id, so it comes before any other lock.
  IF alone THEN patience := activo_be_brief(); END IF;
  FOR d IN SELECT * FROM unnest(ids) WITH ORDINALITY u(id, n)
           WHERE id <> '' AND c.duplicate_window > 0 ORDER BY id, n
  LOOP
    INSERT INTO activo_seen AS s VALUES (c.id, d.id, t + c.duplicate_window)
      ON CONFLICT (queue, id) DO UPDATE SET until = excluded.until WHERE s.until <= t
      RETURNING ctid INTO place;
    fresh[d.n] := FOUND;
    IF FOUND THEN noted := array_append(noted, place); ELSE added := added - 1; END IF;
  END LOOP;
  IF alone THEN patience := set_config('lock_timeout', patience, true); END IF;
  IF added = 0 THEN RETURN 0; END IF;
  IF tidies AND noted IS NOT NULL THEN PERFORM activo_forget_ids(c, 2 * added); END IF;
  IF c.max_length > 0 THEN
    IF alone THEN PERFORM pg_advisory_xact_lock(c.identity + 66); END IF;
    IF NOT activo_has_room(c, added) THEN
      IF noted IS NOT NULL THEN UPDATE activo_seen SET until = 0 WHERE ctid = ANY (noted); END IF;
      RETURN -1;
    END IF;
    PERFORM activo_add_length(c, added);
  END IF;
  IF tidies THEN PERFORM activo_lock_sessions(c, sessions); END IF;
  INSERT INTO activo_messages (queue, priority, session, id, sent, start, expires, stage, due, head,
                               body)
    SELECT c.id, p, nullif(s, ''), i, t, t + nullif(delay, 0), t + nullif(life, 0),
      CASE WHEN s <> '' THEN 3 WHEN delay > 0 THEN 2 ELSE 0 END,
      t + least(nullif(life, 0), CASE WHEN s = '' THEN nullif(delay, 0) WHEN NOT tidies THEN 0 END),
      h, b
    FROM unnest(priorities, sessions, ids, delays, lives, heads, bodies, fresh)
      u(p, s, i, delay, life, h, b, is_fresh)
    WHERE is_fresh;
  FOR d IN SELECT DISTINCT s FROM unnest(sessions) s WHERE s <> '' AND tidies LOOP
    PERFORM activo_promote(c, d.s, 0, t);
  END LOOP;
  RETURN added;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
