// The server's functions for sending, claiming and settling. They are part of the stored format.
//
// Each operation is one call, so it takes one round trip and no client holds a transaction open.
// Its first three arguments are those of activo_enter().
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_deliveries = R"(
-- Returns the queue with the identity `who`. `known` is the edition of the options that the client
-- has read and relies on, so this fails if the edition is another. `patience` bounds each wait for
-- a lock, in milliseconds.
--
-- The planner must use each query's one index (see tables.hpp), and plan it only once. A connection
-- of the broker's own has the settings for that, but a pooler keeps no session's settings.
CREATE FUNCTION activo_enter(who int8, known int8, patience int8) RETURNS activo_queues
LANGUAGE plpgsql AS $$
DECLARE c activo_queues; unused text := set_config('lock_timeout', patience::text, true);
BEGIN
  unused := pg_advisory_xact_lock_shared(who + 65)::text;
  IF current_setting('activo.has_settings', true) IS NULL THEN
    PERFORM set_config('jit', 'off', true), set_config('enable_seqscan', 'off', true),
      set_config('enable_bitmapscan', 'off', true), set_config('enable_hashjoin', 'off', true),
      set_config('enable_mergejoin', 'off', true),
      set_config('plan_cache_mode', 'force_generic_plan', true);
  END IF;
  SELECT * INTO c FROM activo_queues WHERE identity = who;
  IF c.edition IS DISTINCT FROM known THEN
    RAISE 'the queue has been changed or removed' USING ERRCODE = 'AQ002';
  END IF;
  RETURN c;
END $$;

CREATE FUNCTION activo_send_some(who int8, known int8, patience int8, priorities int8[],
  sessions bytea[], ids bytea[], delays int8[], lives int8[], heads bytea[], bodies bytea[])
RETURNS int8 LANGUAGE plpgsql AS $$
BEGIN
  RETURN activo_add(activo_enter(who, known, patience), true, priorities, sessions, ids, delays,
                    lives, heads, bodies);
END $$;

-- If there is nothing to claim, this returns one row whose o_number is 0, whose o_count is the time
-- until something is due, and whose o_excused is how much due work the call has done.
CREATE FUNCTION activo_claim(who int8, known int8, patience int8, taker int8, new_token int8,
  most int8, is_together bool, process bytea)
RETURNS TABLE (o_number int8, o_count int8, o_excused int8, o_head bytea, o_body bytea,
               o_checkpoint bytea) LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  q int8 := c.id; is_due bool; is_kept bool; ticks bool; moved int8 := 0; chosen int8[];
  grows_at int8; taken int8;
BEGIN
  SELECT EXISTS (SELECT FROM activo_messages WHERE queue = q AND stage = 1 AND due <= t)
      OR EXISTS (SELECT FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due <= t),
    EXISTS (SELECT FROM activo_schedules WHERE queue = q),
    EXISTS (SELECT FROM activo_receivers WHERE queue = q) INTO is_due, ticks, is_kept;
  IF is_kept AND NOT is_due THEN
    is_due := EXISTS (SELECT FROM activo_receivers WHERE queue = q AND until <= t);
  END IF;
  IF ticks AND NOT is_due THEN
    is_due := EXISTS (SELECT FROM activo_schedules WHERE queue = q AND next <= t) OR EXISTS (
      SELECT FROM activo_schedules WHERE queue + 0 = q AND period > 0 AND next - period > t);
  END IF;
  IF is_due THEN
    moved := activo_do_due(c);
    t := activo_now();
  END IF;
  -- Now and then it tidies up after users' transactions. Tokens count up by one.
  IF new_token % 64 = 0 THEN
    PERFORM activo_forget_ids(c, least(128 * most, 20000)), activo_join_lengths(c);
  END IF;
  IF c.paused OR c.max_locked > 0 OR c.rate_limit > 0 THEN
    SELECT a.most, a.grows_at, a.t INTO most, grows_at, t FROM activo_allowance(c, most) a;
    is_due := true;  -- Time has passed in the wait for the turn.
  END IF;
  -- What was due may be done only in part, and leave some that have expired. A claim looks past
  -- only so many of those.
  IF is_kept OR is_due THEN
    WITH free AS MATERIALIZED (
        SELECT number, priority FROM (
          SELECT number, priority, expires FROM activo_messages
          WHERE queue = q AND stage = 0 AND owner = 0
          ORDER BY priority DESC, number + 0 LIMIT most + 1000 FOR UPDATE SKIP LOCKED) front
        WHERE (expires <= t) IS NOT TRUE LIMIT most),
      own AS MATERIALIZED (
        SELECT number, priority FROM (
          SELECT number, priority, expires FROM activo_messages
          WHERE queue = q AND stage = 0 AND owner = taker
          ORDER BY priority DESC, number + 0 LIMIT most + 1000 FOR UPDATE SKIP LOCKED) front
        WHERE (expires <= t) IS NOT TRUE LIMIT most)
    SELECT ARRAY(SELECT number FROM (TABLE free UNION ALL TABLE own) candidates
                 ORDER BY priority DESC, number LIMIT most) INTO chosen;
  END IF;
  RETURN QUERY UPDATE activo_messages SET stage = 1, token = new_token, deliveries = deliveries + 1,
      due = t + c.lock_duration, owner = CASE WHEN session IS NULL THEN 0 ELSE taker END,
      together = is_together, locked = t, holder = process
    WHERE number = ANY (coalesce(chosen, ARRAY(
      SELECT number FROM activo_messages WHERE queue = q AND stage = 0 AND owner = 0
      ORDER BY priority DESC, number + 0 LIMIT most FOR UPDATE SKIP LOCKED)))
    RETURNING number, deliveries::int8, excused::int8, head, body, checkpoint;
  IF FOUND THEN
    GET DIAGNOSTICS taken = ROW_COUNT;
    IF c.rate_limit > 0 THEN PERFORM activo_use_allowance(c, taken, t); END IF;
    RETURN;
  END IF;
  o_number := 0;
  o_excused := moved;
  o_count := least(grows_at,
    (SELECT due FROM activo_messages WHERE queue = q AND stage = 1 ORDER BY due LIMIT 1),
    (SELECT due FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due IS NOT NULL
     ORDER BY due LIMIT 1),
    (SELECT next FROM activo_schedules WHERE queue = q ORDER BY next LIMIT 1),
    (SELECT until FROM activo_receivers WHERE queue = q ORDER BY until LIMIT 1)) - t;
  -- What is overdue and could not be moved is locked, perhaps by a long transaction of a user's.
  IF o_count <= 0 AND moved = 0 THEN o_count := 50; END IF;
  RETURN NEXT;
END $$;

CREATE FUNCTION activo_is_held(who int8, known int8, patience int8, n int8, its_token int8)
RETURNS bool LANGUAGE plpgsql AS $$
DECLARE m activo_messages := activo_lock_row(activo_enter(who, known, patience), n, true);
BEGIN
  RETURN (m.stage = 1 AND m.token = its_token AND m.due > activo_now()) IS TRUE;
END $$;

CREATE FUNCTION activo_single_out(who int8, known int8, patience int8, n int8, its_token int8)
RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
  IF NOT activo_is_held(who, known, patience, n, its_token) THEN RETURN false; END IF;
  UPDATE activo_messages SET together = false WHERE number = n;
  RETURN true;
END $$;

-- Deletes the messages from `first` to `last` if they are all in no session and still have this
-- lock, and otherwise none. Returns whether it did. Reporting on each row would cost a third more.
CREATE FUNCTION activo_delete_run(who int8, known int8, patience int8, first int8, last int8,
  its_token int8) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now(); count int8;
BEGIN
  IF first = last THEN  -- One row needs no savepoint.
    DELETE FROM activo_messages WHERE number = first AND token = its_token AND stage + 0 = 1
      AND due + 0 > t AND session IS NULL;
    IF NOT FOUND THEN RETURN false; END IF;
  ELSE
    BEGIN
      DELETE FROM activo_messages WHERE number BETWEEN first AND last AND token = its_token
        AND stage + 0 = 1 AND due + 0 > t AND session IS NULL;
      GET DIAGNOSTICS count = ROW_COUNT;
      IF count <= last - first THEN RAISE SQLSTATE 'AQ003'; END IF;
    EXCEPTION WHEN SQLSTATE 'AQ003' THEN RETURN false;
    END;
  END IF;
  IF c.max_length > 0 THEN PERFORM activo_add_length(c, first - last - 1); END IF;
  RETURN true;
END $$;

-- Returns the positions of the changes that were made. It also returns the negative of a position
-- if the holder has completed the message in a transaction that is still open, and the position
-- plus the number of changes if the message has been removed or released.
--
-- The actions are the numbers of Store::Action. If all changes are completions with no result, the
-- four arrays from `actions` on may be empty. `firsts` and `lasts` give the positions of the
-- runs of completions that have one token and consecutive numbers.
CREATE FUNCTION activo_change(who int8, known int8, patience int8, numbers int8[], tokens int8[],
  firsts int8[], lasts int8[], actions int8[], delays int8[], texts bytea[], errors bytea[])
RETURNS SETOF int8 LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  m activo_messages; d record; change int8; kept int8 := 0;
BEGIN
  -- Those of the runs that are in no session, all at once.
  RETURN QUERY DELETE FROM activo_messages USING unnest(firsts, lasts) run(a, z)
    WHERE number BETWEEN numbers[a] AND numbers[z] AND token = tokens[a] AND stage + 0 = 1
      AND due + 0 > t AND session IS NULL AND c.keep_completed = 0
    RETURNING a + number - numbers[a];
  GET DIAGNOSTICS change = ROW_COUNT;
  change := -change;
  IF -change < cardinality(numbers) THEN
    PERFORM activo_lock_sessions(c, ARRAY(
      SELECT session FROM activo_messages WHERE number = ANY (numbers)));
    FOR d IN SELECT * FROM unnest(numbers, tokens, actions, delays, texts, errors)
             WITH ORDINALITY u(number, token, action, delay, text, error, n)
             WHERE (SELECT true FROM activo_messages x WHERE x.number = u.number)
    LOOP
      m := activo_lock_row(c, d.number, d.action >= 4);
      t := activo_now();
      IF m.number IS NULL THEN
        PERFORM FROM activo_messages WHERE number = d.number AND token = d.token AND stage + 0 = 1;
        IF FOUND THEN RETURN NEXT -d.n; END IF;
      ELSIF m.stage = 6 THEN
        RETURN NEXT d.n + cardinality(numbers);
      END IF;
      CONTINUE WHEN (m.stage = 1 AND m.token = d.token AND m.due > t) IS NOT TRUE;
      RETURN NEXT d.n;
      IF m.owner NOT IN (0, kept) THEN
        kept := m.owner;
        PERFORM activo_keep(c, kept, t);
      END IF;
      IF d.delay > 0 THEN m.start := t + d.delay; END IF;
      -- The holder is alive, so this message is not what killed its earlier holders.
      IF m.deliveries >= c.max_deliveries AND (d.action = 1 OR d.action = 2 AND NOT m.together) THEN
        m.deliveries := m.deliveries - m.excused;
        m.excused := 0;
      END IF;
      CASE coalesce(d.action, 0)
        WHEN 0 THEN
          m.result := d.text;
          change := change + activo_finish(c, m, t, t);
        WHEN 1 THEN
          m.error := coalesce(nullif(d.text, ''), m.error);
          change := change + activo_fail(c, m, t);
        WHEN 2 THEN
          m.deliveries := m.deliveries - 1;
          PERFORM activo_offer(c, m, t);
        WHEN 3 THEN
          m.error := coalesce(nullif(d.error, ''), m.error);
          change := change + activo_take_out(c, m, d.text, t);
        WHEN 4 THEN UPDATE activo_messages SET due = t + c.lock_duration WHERE number = m.number;
        WHEN 5 THEN UPDATE activo_messages SET checkpoint = d.text WHERE number = m.number;
      END CASE;
    END LOOP;
    IF EXISTS (SELECT FROM activo_receivers WHERE receiver < 0) THEN
      RETURN QUERY SELECT n + cardinality(numbers)
        FROM unnest(numbers, tokens) WITH ORDINALITY u(number, token, n)
        WHERE (SELECT true FROM activo_receivers
               WHERE receiver = activo_marker(number, token) AND queue + 0 = c.id);
    END IF;
  END IF;
  IF c.max_length > 0 THEN PERFORM activo_add_length(c, change); END IF;
END $$;

CREATE FUNCTION activo_hold_sessions(who int8, known int8, patience int8, holder int8, keep bool)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  IF keep THEN
    PERFORM activo_keep(c, holder, activo_now());
    RETURN;
  END IF;
  PERFORM FROM activo_receivers WHERE receiver = holder AND queue = c.id FOR UPDATE;
  PERFORM activo_drop_receiver(c, holder);
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
