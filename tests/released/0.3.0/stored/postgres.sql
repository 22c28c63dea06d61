--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'SQL_ASCII';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: activo_random(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_random() RETURNS bigint
    LANGUAGE sql
    AS $$
  SELECT ('x' || encode(sha256(float8send(random()) || timestamptz_send(clock_timestamp())), 'hex'))
    ::bit(60)::int8 $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: activo_queues; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_queues (
    id bigint NOT NULL,
    name text NOT NULL,
    lock_duration bigint NOT NULL,
    max_deliveries bigint NOT NULL,
    max_length bigint NOT NULL,
    max_body_size bigint NOT NULL,
    duplicate_window bigint NOT NULL,
    label bytea NOT NULL,
    identity bigint DEFAULT public.activo_random() NOT NULL,
    edition bigint DEFAULT public.activo_random() NOT NULL,
    max_locked bigint DEFAULT 0 NOT NULL,
    rate_limit bigint DEFAULT 0 NOT NULL,
    rate_period bigint DEFAULT 1000 NOT NULL,
    keep_completed bigint DEFAULT 0 NOT NULL,
    paused boolean DEFAULT false NOT NULL
);


--
-- Name: activo_add(public.activo_queues, boolean, bigint[], bytea[], bytea[], bigint[], bigint[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_add(c public.activo_queues, alone boolean, priorities bigint[], sessions bytea[], ids bytea[], delays bigint[], lives bigint[], heads bytea[], bodies bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_add_length(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_add_length(c public.activo_queues, change bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF c.max_length = 0 OR change = 0 THEN RETURN; END IF;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    UPDATE activo_lengths SET part = part + change WHERE queue = c.id AND number = (
      SELECT number FROM activo_lengths WHERE queue = c.id LIMIT 1 FOR UPDATE SKIP LOCKED);
    IF FOUND THEN RETURN; END IF;
  END IF;
  INSERT INTO activo_lengths (queue, part) VALUES (c.id, change);
END $$;


--
-- Name: activo_allowance(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_allowance(c public.activo_queues, INOUT most bigint, OUT grows_at bigint, OUT t bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE used int8; first int8;
BEGIN
  IF c.paused THEN most := 0; ELSE PERFORM pg_advisory_xact_lock(c.identity + 67); END IF;
  t := activo_now();
  IF c.max_locked > 0 AND most > 0 THEN
    SELECT count(*) INTO used FROM activo_messages WHERE queue = c.id AND stage = 1;
    most := least(most, greatest(c.max_locked - used, 0));
  END IF;
  IF c.rate_limit > 0 AND most > 0 THEN
    SELECT coalesce(sum(count), 0), min(last) INTO used, first FROM activo_rates
      WHERE queue = c.id AND last > t - c.rate_period AND last <= t + c.rate_period;
    most := least(most, greatest(c.rate_limit - used, 0));
    IF most = 0 THEN grows_at := first + c.rate_period; END IF;
  END IF;
END $$;


--
-- Name: activo_be_brief(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_be_brief() RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE usual text := current_setting('lock_timeout');
BEGIN
  PERFORM set_config('lock_timeout', '50', true);
  RETURN usual;
END $$;


--
-- Name: activo_cancel_every(bigint, bigint, bigint, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_cancel_every(who bigint, known bigint, patience bigint, its_name bytea) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  DELETE FROM activo_schedules WHERE name = its_name AND queue + 0 = c.id;
  RETURN FOUND;
END $$;


--
-- Name: activo_catch_up(bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_catch_up(who bigint, known bigint, patience bigint, INOUT asked bigint, OUT moved bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
  t int8 := least(nullif(asked, 0), activo_now());
BEGIN
  IF current_setting('transaction_read_only')::bool
      OR NOT has_table_privilege('activo_messages', 'UPDATE') THEN
    asked := -1;
    RETURN;
  END IF;
  moved := activo_do_due(c);
  asked := CASE WHEN
    EXISTS (SELECT FROM activo_messages WHERE queue = c.id AND stage - 1 <> 0 AND due <= t)
    OR EXISTS (SELECT FROM activo_schedules WHERE queue = c.id AND next <= t)
    OR EXISTS (SELECT FROM activo_messages WHERE queue = c.id AND stage = 1 AND due <= t
               FOR UPDATE SKIP LOCKED) THEN t ELSE 0 END;
END $$;


--
-- Name: activo_change(bigint, bigint, bigint, bigint[], bigint[], bigint[], bigint[], bigint[], bigint[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_change(who bigint, known bigint, patience bigint, numbers bigint[], tokens bigint[], firsts bigint[], lasts bigint[], actions bigint[], delays bigint[], texts bytea[], errors bytea[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_claim(bigint, bigint, bigint, bigint, bigint, bigint, boolean, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_claim(who bigint, known bigint, patience bigint, taker bigint, new_token bigint, most bigint, is_together boolean, process bytea) RETURNS TABLE(o_number bigint, o_count bigint, o_excused bigint, o_head bytea, o_body bytea, o_checkpoint bytea)
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_complete_in(bigint, bigint, bigint, boolean, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_complete_in(who bigint, n bigint, its_token bigint, is_repeat boolean, its_result bytea) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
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


--
-- Name: activo_complete_row(public.activo_queues, bigint, bigint, bytea, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_complete_row(c public.activo_queues, n bigint, its_token bigint, its_result bytea, t bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_count(public.activo_queues); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_count(c public.activo_queues, OUT ready bigint, OUT locked bigint, OUT scheduled bigint, OUT dead bigint, OUT waiting bigint, OUT completed bigint, OUT held bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_count_moved_on(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_count_moved_on(c public.activo_queues, t bigint, OUT ready bigint, OUT locked bigint, OUT scheduled bigint, OUT dead bigint, OUT waiting bigint, OUT completed bigint, OUT held bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_counts(bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_counts(who bigint, known bigint, patience bigint, is_stale boolean) RETURNS TABLE(ready bigint, locked bigint, scheduled bigint, dead bigint, age bigint, completed bigint, held_for bigint)
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_dead_heads(bigint, bigint, bigint, bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_dead_heads(who bigint, known bigint, patience bigint, numbers bigint[]) RETURNS TABLE(o_number bigint, o_head bytea)
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  RETURN QUERY SELECT number, head FROM activo_messages
    WHERE number = ANY (numbers) AND queue + 0 = c.id AND stage - 4 = 0 ORDER BY number;
END $$;


--
-- Name: activo_delete_queue(bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_delete_queue(who bigint, known bigint, patience bigint, is_rehearsal boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_delete_run(bigint, bigint, bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_delete_run(who bigint, known bigint, patience bigint, first bigint, last bigint, its_token bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_do_due(public.activo_queues); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_do_due(c public.activo_queues) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE t int8 := activo_now(); who int8; s activo_schedules; moved int8;
BEGIN
  FOR who IN SELECT receiver FROM activo_receivers WHERE queue = c.id AND until <= t
             ORDER BY until LIMIT 10 FOR UPDATE SKIP LOCKED
  LOOP
    PERFORM activo_drop_receiver(c, who);
  END LOOP;
  moved := activo_move_on(c, t);
  FOR s IN SELECT * FROM (SELECT * FROM activo_schedules WHERE queue = c.id AND next <= t
             ORDER BY next LIMIT 1000 FOR UPDATE SKIP LOCKED) late
           UNION ALL
           SELECT * FROM (SELECT * FROM activo_schedules
             WHERE queue + 0 = c.id AND period > 0 AND next - period > t
             ORDER BY next - period LIMIT 1000 FOR UPDATE SKIP LOCKED) far
  LOOP
    moved := moved + activo_tick(c, s)::int;
  END LOOP;
  RETURN moved;
END $$;


--
-- Name: activo_drop_receiver(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_drop_receiver(c public.activo_queues, who bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE activo_messages SET owner = 0 WHERE number = ANY (ARRAY(
    SELECT number FROM activo_messages WHERE queue = c.id AND stage = 0 AND owner = who
    ORDER BY priority DESC, number + 0 LIMIT 1000 FOR UPDATE SKIP LOCKED));
  PERFORM FROM activo_messages WHERE queue = c.id AND stage = 0 AND owner = who LIMIT 1;
  IF FOUND THEN
    INSERT INTO activo_receivers VALUES (c.id, who, 0)
      ON CONFLICT (receiver, queue) DO UPDATE SET until = 0;
  ELSE
    DELETE FROM activo_receivers WHERE receiver = who AND queue = c.id;
  END IF;
END $$;


--
-- Name: activo_enqueue(text, bytea, text, text, integer, bigint, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enqueue(queue text, body bytea, id text DEFAULT NULL::text, session text DEFAULT NULL::text, priority integer DEFAULT 0, delay_ms bigint DEFAULT 0, properties jsonb DEFAULT NULL::jsonb) RETURNS boolean
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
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


--
-- Name: activo_enqueue(text, text, text, text, integer, bigint, jsonb); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enqueue(queue text, body text, id text DEFAULT NULL::text, session text DEFAULT NULL::text, priority integer DEFAULT 0, delay_ms bigint DEFAULT 0, properties jsonb DEFAULT NULL::jsonb) RETURNS boolean
    LANGUAGE sql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
  SELECT activo_enqueue(queue, convert_to(body, 'UTF8'), id, session, priority, delay_ms,
                        properties)
$$;


--
-- Name: activo_enqueue_version(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enqueue_version() RETURNS integer
    LANGUAGE sql
    AS $$SELECT 1$$;


--
-- Name: activo_enter(bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enter(who bigint, known bigint, patience bigint) RETURNS public.activo_queues
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_enter_alone(bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enter_alone(who bigint, known bigint, patience bigint, or_users boolean) RETURNS public.activo_queues
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM activo_be_brief();
  IF or_users THEN PERFORM pg_advisory_xact_lock(who + 64); END IF;
  PERFORM set_config('lock_timeout', patience::text, true);
  PERFORM pg_advisory_xact_lock(who + 65);
  RETURN activo_enter(who, known, patience);
END $$;


--
-- Name: activo_messages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_messages (
    number bigint NOT NULL,
    queue bigint NOT NULL,
    owner bigint DEFAULT 0 NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    sent bigint NOT NULL,
    priority integer NOT NULL,
    stage smallint NOT NULL,
    together boolean DEFAULT false NOT NULL,
    deliveries integer DEFAULT 0 NOT NULL,
    excused integer DEFAULT 0 NOT NULL,
    due bigint,
    session bytea,
    id bytea NOT NULL,
    head bytea NOT NULL,
    body bytea NOT NULL,
    locked bigint,
    holder bytea,
    start bigint,
    expires bigint,
    reason bytea,
    error bytea,
    checkpoint bytea,
    result bytea
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', vacuum_index_cleanup='on');


--
-- Name: activo_entry(bigint, bigint, bigint, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_entry(who bigint, known bigint, patience bigint, wanted bytea) RETURNS SETOF public.activo_messages
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
BEGIN
  RETURN QUERY SELECT * FROM activo_with_id(c, wanted, t);
END $$;


--
-- Name: activo_fail(public.activo_queues, public.activo_messages, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_fail(c public.activo_queues, m public.activo_messages, t bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF m.deliveries >= c.max_deliveries THEN
    RETURN activo_take_out(c, m, 'max_deliveries', t);
  END IF;
  PERFORM activo_offer(c, m, t);
  RETURN 0;
END $$;


--
-- Name: activo_field(bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_field(bytes bytea) RETURNS bytea
    LANGUAGE sql STABLE
    AS $$ SELECT convert_to(length(bytes)::text || ':', 'UTF8') || bytes $$;


--
-- Name: activo_find(text, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_find(queue text, id text) RETURNS TABLE(state text, checkpoint bytea, result bytea, last_error text)
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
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


--
-- Name: activo_finish(public.activo_queues, public.activo_messages, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_finish(c public.activo_queues, m public.activo_messages, done bigint, t bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF c.keep_completed = 0 THEN RETURN activo_take_out(c, m, NULL, t); END IF;
  UPDATE activo_messages SET stage = 7, session = NULL, owner = 0, due = done + c.keep_completed,
    result = m.result WHERE number = m.number;
  IF m.session IS NOT NULL THEN PERFORM activo_promote(c, m.session, m.owner, t); END IF;
  RETURN CASE WHEN m.stage < 4 THEN -1 ELSE 0 END;
END $$;


--
-- Name: activo_forget_ids(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_forget_ids(c public.activo_queues, most bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE t int8 := activo_now();
BEGIN
  IF NOT has_table_privilege('activo_seen', 'DELETE') THEN RETURN; END IF;
  DELETE FROM activo_seen WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM activo_seen WHERE queue = c.id AND until <= t ORDER BY until
    LIMIT most FOR UPDATE SKIP LOCKED));
END $$;


--
-- Name: activo_has_changed(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_has_changed(n bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM FROM activo_messages WHERE number = n FOR NO KEY UPDATE SKIP LOCKED;
  RAISE SQLSTATE 'AQ003';  -- Releases the row.
EXCEPTION
  WHEN SQLSTATE 'AQ003' THEN RETURN false;
  WHEN serialization_failure THEN RETURN true;
END $$;


--
-- Name: activo_has_receipt(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_has_receipt(n bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM FROM activo_messages WHERE number = -n;
  RETURN FOUND;
END $$;


--
-- Name: activo_has_room(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_has_room(c public.activo_queues, more bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN (SELECT coalesce(sum(part), 0) FROM activo_lengths WHERE queue = c.id) + more
         <= c.max_length;
END $$;


--
-- Name: activo_hold_sessions(bigint, bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_hold_sessions(who bigint, known bigint, patience bigint, holder bigint, keep boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  IF keep THEN
    PERFORM activo_keep(c, holder, activo_now());
    RETURN;
  END IF;
  PERFORM FROM activo_receivers WHERE receiver = holder AND queue = c.id FOR UPDATE;
  PERFORM activo_drop_receiver(c, holder);
END $$;


--
-- Name: activo_is_completing(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_is_completing(c public.activo_queues, n bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock_shared(c.identity + 67 + n) THEN RETURN true; END IF;
  RAISE SQLSTATE 'AQ003';  -- Releases the lock.
EXCEPTION WHEN SQLSTATE 'AQ003' THEN RETURN false;
END $$;


--
-- Name: activo_is_held(bigint, bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_is_held(who bigint, known bigint, patience bigint, n bigint, its_token bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE m activo_messages := activo_lock_row(activo_enter(who, known, patience), n, true);
BEGIN
  RETURN (m.stage = 1 AND m.token = its_token AND m.due > activo_now()) IS TRUE;
END $$;


--
-- Name: activo_join(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_join(identity_of bigint) RETURNS public.activo_queues
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_join_lengths(public.activo_queues); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_join_lengths(c public.activo_queues) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE total int8;
BEGIN
  WITH taken AS (
    DELETE FROM activo_lengths WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM activo_lengths WHERE queue = c.id OFFSET 1 FOR UPDATE SKIP LOCKED))
    RETURNING part)
  SELECT coalesce(sum(part), 0) INTO total FROM taken;
  PERFORM activo_add_length(c, total);
END $$;


--
-- Name: activo_keep(public.activo_queues, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_keep(c public.activo_queues, who bigint, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  INSERT INTO activo_receivers AS r VALUES (c.id, who, t + c.lock_duration)
    ON CONFLICT (receiver, queue) DO UPDATE SET until = greatest(r.until, excluded.until);
END $$;


--
-- Name: activo_lock_row(public.activo_queues, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_lock_row(c public.activo_queues, n bigint, stays_held boolean) RETURNS public.activo_messages
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_lock_sessions(public.activo_queues, bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_lock_sessions(c public.activo_queues, sessions bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE k int8;
BEGIN
  FOR k IN SELECT DISTINCT activo_session_key(c.identity, s) FROM unnest(sessions) s
           WHERE s <> '' ORDER BY 1
  LOOP
    PERFORM pg_advisory_xact_lock(k);
  END LOOP;
END $$;


--
-- Name: activo_marker(bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_marker(n bigint, token bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT -1 - ((token # (n << 24)) & ((1::int8 << 62) - 1)) $$;


--
-- Name: activo_move_on(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_move_on(c public.activo_queues, t bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE m activo_messages; d record; change int8 := 0; moved int8 := 0;
BEGIN
  FOR d IN SELECT * FROM (SELECT number, session FROM activo_messages
             WHERE queue = c.id AND stage = 1 AND due <= t
             ORDER BY due LIMIT 1000 FOR UPDATE SKIP LOCKED) lapsed
           UNION ALL
           (SELECT number, session FROM activo_messages
            WHERE queue = c.id AND stage - 1 <> 0 AND due <= t ORDER BY due LIMIT 1000)
  LOOP
    CONTINUE WHEN NOT pg_try_advisory_xact_lock(activo_session_key(c.identity, d.session));
    SELECT * INTO m FROM activo_messages WHERE number = abs(d.number) FOR UPDATE SKIP LOCKED;
    IF d.number < 0 AND NOT FOUND THEN  -- A receipt whose row was deleted by hand must go too.
      DELETE FROM activo_messages WHERE number = d.number
        AND NOT EXISTS (SELECT FROM activo_messages WHERE number = -d.number);
      CONTINUE;
    END IF;
    -- Another call may have handled the row, or its receipt, since they were listed.
    CONTINUE WHEN ((m.due <= t) OR (m.stage = 1 AND activo_has_receipt(m.number))) IS NOT TRUE;
    moved := moved + 1;
    IF m.stage = 1 AND activo_has_receipt(m.number) THEN
      DELETE FROM activo_messages WHERE number = -m.number
        RETURNING result, due INTO m.result, m.due;
      m.stage := 5;
    END IF;
    IF m.stage = 1 THEN
      m.owner := 0;
      m.error := 'the lock expired';
      IF m.together THEN
        m.excused := m.excused + 1;
        PERFORM activo_offer(c, m, t);
      ELSE
        change := change + activo_fail(c, m, t);
      END IF;
    ELSIF m.stage = 5 THEN
      PERFORM activo_finish(c, m, m.due, t);
    ELSIF m.stage > 5 THEN
      PERFORM activo_take_out(c, m, NULL, t);
    ELSIF m.expires <= t THEN
      change := change + activo_take_out(c, m, 'expired', t);
    ELSIF m.stage = 3 THEN
      UPDATE activo_messages SET due = expires WHERE number = m.number;
      PERFORM activo_promote(c, m.session, 0, t);
    ELSE
      PERFORM activo_offer(c, m, t);
    END IF;
  END LOOP;
  PERFORM activo_add_length(c, change);
  RETURN moved;
END $$;


--
-- Name: activo_moved_on(public.activo_queues, public.activo_messages, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_moved_on(c public.activo_queues, m public.activo_messages, t bigint) RETURNS public.activo_messages
    LANGUAGE plpgsql STABLE
    AS $$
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


--
-- Name: activo_now(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_now() RETURNS bigint
    LANGUAGE sql
    AS $$ SELECT (date_part('epoch', clock_timestamp()) * 1000)::int8 $$;


--
-- Name: activo_numbers(bigint, smallint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_numbers(q bigint, s smallint, after bigint, most bigint) RETURNS SETOF bigint
    LANGUAGE plpgsql STABLE
    AS $$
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


--
-- Name: activo_offer(public.activo_queues, public.activo_messages, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_offer(c public.activo_queues, m public.activo_messages, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_overdue(bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_overdue(q bigint, t bigint) RETURNS bigint[]
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  RETURN ARRAY(SELECT number FROM activo_messages WHERE queue = q AND stage = 1 AND due <= t
    UNION SELECT abs(number) FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due <= t);
END $$;


--
-- Name: activo_peek(bigint, bigint, bigint, boolean, bigint[], bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_peek(who bigint, known bigint, patience bigint, is_stale boolean, stages bigint[], after bigint, most bigint) RETURNS SETOF public.activo_messages
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_progress(bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_progress(n bigint, t bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN coalesce((
    SELECT CASE WHEN stage = 2 AND start > t THEN 'scheduled' ELSE 'undone' END
    FROM activo_messages
    WHERE number = n AND stage + 0 < 4 AND (stage + 0 = 1 OR (expires <= t) IS NOT TRUE)), 'over');
END $$;


--
-- Name: activo_promote(public.activo_queues, bytea, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_promote(c public.activo_queues, s bytea, heir bigint, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE m activo_messages;
BEGIN
  SELECT * INTO m FROM activo_messages WHERE queue = c.id AND session = s
    ORDER BY stage = 3, number LIMIT 1;
  IF m.stage = 3 THEN
    m.owner := heir;
    PERFORM activo_offer(c, m, t);
  END IF;
END $$;


--
-- Name: activo_release(bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_release(who bigint, known bigint, patience bigint, n bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_remove_some(bigint, bigint, bigint, bigint[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_remove_some(who bigint, known bigint, patience bigint, numbers bigint[], stages bigint[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_renumber(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_renumber() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE numbers regclass; lost int8 := 1::int8 << 62;
BEGIN
  SELECT pg_get_serial_sequence(TG_RELID::regclass::text, 'number') INTO STRICT numbers
    FROM pg_attribute WHERE attrelid = TG_RELID AND attname = 'number' AND attidentity = 'a';
  IF TG_NAME = 'activo_replicated' THEN
    IF NEW.number >= nextval(numbers) THEN PERFORM setval(numbers, lost); END IF;
    RETURN NEW;
  END IF;
  IF nextval(numbers) >= lost THEN
    BEGIN
      PERFORM pg_advisory_xact_lock(1633907830, 1);
      IF nextval(numbers) >= lost THEN
        PERFORM setval(numbers, ((date_part('epoch', clock_timestamp()) - 1577836800) * 1e5)::int8);
      END IF;
      RAISE SQLSTATE 'AQ003';  -- Releases the lock. Nothing undoes a setval.
    EXCEPTION WHEN SQLSTATE 'AQ003' THEN NULL;
    END;
  END IF;
  IF TG_LEVEL = 'ROW' THEN NEW.number := nextval(numbers); END IF;
  RETURN NEW;
END $$;


--
-- Name: activo_requeue_some(bigint, bigint, bigint, bigint[], bigint[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_requeue_some(who bigint, known bigint, patience bigint, numbers bigint[], priorities bigint[], sessions bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_require(boolean, text); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_require(holds boolean, rule text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF holds IS NOT TRUE THEN
    RAISE invalid_parameter_value USING MESSAGE = 'activo_enqueue: ' || rule;
  END IF;
END $$;


--
-- Name: activo_send_every(bigint, bigint, bigint, bytea, bigint, bigint, bigint, bigint, bytea, bytea, bytea, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send_every(who bigint, known bigint, patience bigint, its_name bytea, span bigint, priority bigint, delay bigint, life bigint, session bytea, id bytea, head bytea, body bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  INSERT INTO activo_schedules AS s VALUES (c.id, its_name, span, (activo_now() / span + 1) * span,
                                            priority, delay, life, session, id, head, body)
  ON CONFLICT (name, queue) DO UPDATE SET (period, next, priority, delay, life, session, id, head,
    body) = (span, CASE s.period WHEN span THEN s.next ELSE excluded.next END, excluded.priority,
    excluded.delay, excluded.life, excluded.session, excluded.id, excluded.head, excluded.body);
END $$;


--
-- Name: activo_send_in(bigint, integer, bytea, bytea, bigint, bigint, bytea, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send_in(who bigint, priority integer, session bytea, id bytea, delay bigint, life bigint, head bytea, body bytea) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE c activo_queues := activo_join(who); added int8;
BEGIN
  IF c.id IS NULL THEN RETURN -3; END IF;
  IF length(body) > c.max_body_size THEN RETURN -2; END IF;
  added := activo_add(c, false, ARRAY[priority::int8], ARRAY[session], ARRAY[id], ARRAY[delay],
                      ARRAY[life], ARRAY[head], ARRAY[body]);
  IF added > 0 THEN PERFORM pg_notify('activo', c.id::text); END IF;
  RETURN added;
END $$;


--
-- Name: activo_send_some(bigint, bigint, bigint, bigint[], bytea[], bytea[], bigint[], bigint[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send_some(who bigint, known bigint, patience bigint, priorities bigint[], sessions bytea[], ids bytea[], delays bigint[], lives bigint[], heads bytea[], bodies bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
  RETURN activo_add(activo_enter(who, known, patience), true, priorities, sessions, ids, delays,
                    lives, heads, bodies);
END $$;


--
-- Name: activo_session_key(bigint, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_session_key(identity bigint, s bytea) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT identity + (get_byte(sha256(s), 0) & 63) $$;


--
-- Name: activo_set_options(bigint, bigint, bigint, boolean, bigint[], bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_set_options(who bigint, known bigint, patience bigint, toggles boolean, v bigint[], new_label bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_set_paused(bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_set_paused(who bigint, known bigint, patience bigint, wanted boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience, false);
BEGIN
  UPDATE activo_queues SET paused = wanted WHERE id = c.id AND paused <> wanted;
END $$;


--
-- Name: activo_single_out(bigint, bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_single_out(who bigint, known bigint, patience bigint, n bigint, its_token bigint) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF NOT activo_is_held(who, known, patience, n, its_token) THEN RETURN false; END IF;
  UPDATE activo_messages SET together = false WHERE number = n;
  RETURN true;
END $$;


--
-- Name: activo_take_out(public.activo_queues, public.activo_messages, bytea, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_take_out(c public.activo_queues, m public.activo_messages, why bytea, t bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_text(bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_text(bytes bytea) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
  RETURN convert_from(bytes, 'UTF8');
EXCEPTION WHEN character_not_in_repertoire OR untranslatable_character THEN
  RETURN encode(bytes, 'escape');
END $$;


--
-- Name: activo_schedules; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_schedules (
    queue bigint NOT NULL,
    name bytea NOT NULL,
    period bigint NOT NULL,
    next bigint NOT NULL,
    priority bigint NOT NULL,
    delay bigint NOT NULL,
    life bigint NOT NULL,
    session bytea NOT NULL,
    id bytea NOT NULL,
    head bytea NOT NULL,
    body bytea NOT NULL,
    last bigint DEFAULT 0 NOT NULL,
    oldest bigint DEFAULT 0 NOT NULL
);


--
-- Name: activo_tick(public.activo_queues, public.activo_schedules); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_tick(c public.activo_queues, s public.activo_schedules) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
  -- Read under the row's lock. By an earlier time, another's tick would look like a clock set back.
  t int8 := activo_now();
  tick int8 := t / s.period * s.period; starts int8 := tick + nullif(s.delay, 0);
  ends int8 := t + nullif(s.life, 0); of_last text := activo_progress(s.last, t);
  of_oldest text := activo_progress(s.oldest, t);
BEGIN
  IF s.next > t OR 'undone' IN (of_last, of_oldest) THEN
    NULL;
  ELSIF c.max_length > 0 AND NOT activo_has_room(c, 1) THEN
    -- The messages that are due may have expired, and would then leave room.
    PERFORM FROM activo_messages WHERE queue = c.id AND stage - 1 <> 0 AND due <= t LIMIT 1;
    IF FOUND THEN RETURN false; END IF;
  ELSE
    IF of_oldest <> 'scheduled' THEN
      s.oldest := CASE of_last WHEN 'scheduled' THEN s.last ELSE 0 END;
    END IF;
    INSERT INTO activo_messages (queue, priority, session, id, sent, start, expires, stage, due,
                                 head, body)
    VALUES (c.id, s.priority, nullif(s.session, ''), s.id, t, starts, ends,
      CASE WHEN s.session <> '' THEN 3 WHEN starts > t THEN 2 ELSE 0 END,
      least(ends, CASE WHEN s.session <> '' THEN t WHEN starts > t THEN starts END), s.head, s.body)
    RETURNING number INTO s.last;
    PERFORM activo_add_length(c, 1);
    IF s.session <> '' AND pg_try_advisory_xact_lock(activo_session_key(c.identity, s.session)) THEN
      PERFORM activo_promote(c, s.session, 0, t);
    END IF;
  END IF;
  UPDATE activo_schedules SET next = tick + s.period, last = s.last, oldest = s.oldest
    WHERE name = s.name AND queue + 0 = c.id;
  RETURN true;
END $$;


--
-- Name: activo_use_allowance(public.activo_queues, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_use_allowance(c public.activo_queues, used bigint, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE span int8 := greatest(c.rate_period / 64, 1);
BEGIN
  DELETE FROM activo_rates
    WHERE queue = c.id AND (last <= t - c.rate_period OR last > t + c.rate_period);
  INSERT INTO activo_rates AS r VALUES (c.id, t / span * span, t, used)
    ON CONFLICT (queue, slice) DO UPDATE SET last = t, count = r.count + used;
END $$;


--
-- Name: activo_with_id(public.activo_queues, bytea, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_with_id(c public.activo_queues, wanted bytea, t bigint) RETURNS SETOF public.activo_messages
    LANGUAGE plpgsql STABLE
    AS $$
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


--
-- Name: activo_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_format (
    version bigint DEFAULT 3 NOT NULL
);

ALTER TABLE ONLY public.activo_format REPLICA IDENTITY FULL;


--
-- Name: activo_lengths; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_lengths (
    number bigint NOT NULL,
    queue bigint NOT NULL,
    part bigint NOT NULL
);


--
-- Name: activo_lengths_number_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.activo_lengths ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.activo_lengths_number_seq
    START WITH 4611686018427387904
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: activo_messages_number_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.activo_messages ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.activo_messages_number_seq
    START WITH 4611686018427387904
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: activo_queues_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.activo_queues ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.activo_queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: activo_rates; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_rates (
    queue bigint NOT NULL,
    slice bigint NOT NULL,
    last bigint NOT NULL,
    count bigint NOT NULL
);


--
-- Name: activo_receivers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_receivers (
    queue bigint NOT NULL,
    receiver bigint NOT NULL,
    until bigint NOT NULL
);


--
-- Name: activo_seen; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_seen (
    queue bigint NOT NULL,
    id bytea NOT NULL,
    until bigint NOT NULL
);


--
-- Data for Name: activo_format; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_format (version) VALUES (3);


--
-- Data for Name: activo_lengths; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_lengths (number, queue, part) OVERRIDING SYSTEM VALUE VALUES (1, 1, 13);
INSERT INTO public.activo_lengths (number, queue, part) OVERRIDING SYSTEM VALUE VALUES (2, 3, 2);
INSERT INTO public.activo_lengths (number, queue, part) OVERRIDING SYSTEM VALUE VALUES (3, 8, 3);


--
-- Data for Name: activo_messages; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (1, 1, 0, 4040930277273911879, 1577836800490, -5, 4, false, 1, 0, NULL, NULL, '\x69642072656a656374656400ff275c313a', '\x323a2d35313a3131333a3331353336303030303030303031373a69642072656a656374656400ff275c313a31303a676f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c75652072656a656374656400ff275c313a', '\x72656a656374656400ff275c313a', 1577836800496, '\x7772697465723a3332313332', 1577836800491, 4731436800490, '\x726561736f6e00ff275c313a', NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (36, 11, 0, 2086424283278163955, 1577836801002, 0, 1, true, 1, 0, 1577840401002, NULL, '\x6964206372617368656420746f6f00ff275c313a', '\x313a30313a30313a3032303a6964206372617368656420746f6f00ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206372617368656420746f6f00ff275c313a', '\x6372617368656420746f6f00ff275c313a', 1577836801002, '\x7772697465723a3332353732', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (2, 1, 0, 4040930277273911886, 1577836800502, 6, 4, true, 3, 0, NULL, NULL, '\x69642065786861757374656400ff275c313a', '\x313a36313a30313a3031383a69642065786861757374656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c75652065786861757374656400ff275c313a', '\x65786861757374656400ff275c313a', 1577836800512, '\x7772697465723a3332313332', 1577836800512, NULL, '\x6d61785f64656c69766572696573', '\x6572726f7220ff2033', '\x636865636b706f696e74203300ff275c313a', NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (3, 1, 0, 0, 1577836800516, 0, 4, false, 0, 0, NULL, NULL, '\x6964206578706972656400ff275c313a', '\x313a30383a3138303030303030313a3131363a6964206578706972656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206578706972656400ff275c313a', '\x6578706972656400ff275c313a', NULL, NULL, 1577854800516, 1577836800517, '\x65787069726564', NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (5, 1, 0, 0, 1577836800519, 0, 3, false, 0, 0, NULL, '\x6275737900ff275c313a', '\x696420626568696e64206c6f636b656400ff275c313a', '\x313a30313a30313a3032323a696420626568696e64206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32353a76616c756520626568696e64206c6f636b656400ff275c313a', '\x626568696e64206c6f636b656400ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (4, 1, 3881274423168081649, 4040930277273911887, 1577836800519, 0, 1, false, 1, 0, 4731436800520, '\x6275737900ff275c313a', '\x6964206c6f636b656400ff275c313a', '\x313a30313a30313a3031353a6964206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565206c6f636b656400ff275c313a', '\x6c6f636b656400ff275c313a', 1577836800520, '\x7772697465723a3332313332', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (6, 1, 0, 4040930277273911888, 1577836800520, 0, 2, false, 1, 0, 4731436800521, NULL, '\x696420706f7374706f6e656400ff275c313a', '\x313a30313a30313a3031383a696420706f7374706f6e656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c756520706f7374706f6e656400ff275c313a', '\x706f7374706f6e656400ff275c313a', 1577836800521, '\x7772697465723a3332313332', 4731436800521, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (8, 1, 1722682106784439014, 0, 1577836800522, 0, 0, false, 0, 0, NULL, '\x6b65707400ff275c313a', '\x6964206b65707420666f722069747320726563656976657200ff275c313a', '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (9, 1, 0, 3138713528280641199, 1577836800524, -7, 2, true, 1, 0, 1577836800528, NULL, '\x6964206661696c6564206f6e636500ff275c313a', '\x323a2d37313a30313a3032303a6964206661696c6564206f6e636500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206661696c6564206f6e636500ff275c313a', '\x6661696c6564206f6e636500ff275c313a', 1577836800525, '\x7772697465723a3332313332', 1577836800528, NULL, NULL, '\x6572726f7220ff2031', '\x636865636b706f696e74203100ff275c313a', NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (10, 1, 0, 0, 1577836800527, 0, 0, false, 0, 0, NULL, NULL, '\x696420706c61696e00ff275c313a', '\x313a30313a30313a3031343a696420706c61696e00ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520706c61696e00ff275c313a', '\x706c61696e00ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (13, 1, 0, 0, 1577836800527, 200, 3, false, 0, 0, NULL, '\x6c696e6500ff275c313a', '\x6964207365636f6e6400ff275c313a', '\x333a323030383a3130383030303030313a3031353a6964207365636f6e6400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565207365636f6e6400ff275c313a', '\x7365636f6e6400ff275c313a', NULL, NULL, 1577847600527, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (14, 1, 0, 0, 1577836800527, 0, 3, false, 0, 0, NULL, '\x6c696e6500ff275c313a', '\x696420746869726400ff275c313a', '\x313a3031333a33313533363030303030303030313a3031343a696420746869726400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520746869726400ff275c313a', '\x746869726400ff275c313a', NULL, NULL, 4731436800527, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (15, 1, 0, 0, 1577836800527, 300, 2, false, 0, 0, 4731436800527, NULL, '\x6964207363686564756c656400ff275c313a', '\x333a33303031333a33313533363030303030303030313a3031383a6964207363686564756c656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c7565207363686564756c656400ff275c313a', '\x7363686564756c656400ff275c313a', NULL, NULL, 4731436800527, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (16, 1, 0, 0, 1577836800527, 300, 0, false, 0, 0, 1577851200527, NULL, '\x6964206f76657264756500ff275c313a', '\x333a333030313a30383a313434303030303031363a6964206f76657264756500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206f76657264756500ff275c313a', '\x6f76657264756500ff275c313a', NULL, NULL, NULL, 1577851200527, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (17, 1, 0, 0, 1577836800527, 0, 3, false, 0, 0, 1577851200527, '\x6275737900ff275c313a', '\x6964206f76657264756520626568696e6400ff275c313a', '\x313a30313a30383a313434303030303032333a6964206f76657264756520626568696e6400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32363a76616c7565206f76657264756520626568696e6400ff275c313a', '\x6f76657264756520626568696e6400ff275c313a', NULL, NULL, NULL, 1577851200527, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (11, 1, 0, 0, 1577836800527, 42, 2, false, 0, 0, 1577847600527, '\x616c6f6e6500ff275c313a', '\x6964207761732064656c6179656400ff275c313a', '\x323a3432383a313038303030303031333a3330323734353630303030303032303a6964207761732064656c6179656400ff275c313a31313a616c6f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565207761732064656c6179656400ff275c313a', '\x7761732064656c6179656400ff275c313a', NULL, NULL, 1577847600527, 4605292800527, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (12, 1, 0, 0, 1577836800527, 1, 0, false, 0, 0, NULL, '\x6c696e6500ff275c313a', '\x696420666972737400ff275c313a', '\x313a31313a30313a3031343a696420666972737400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520666972737400ff275c313a', '\x666972737400ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (18, 2, 0, 1117436058739496696, 1577836800529, 0, 1, false, 1, 0, 1577840400529, NULL, '\x6964206c6f636b206c617073656400ff275c313a', '\x313a30313a30313a3032303a6964206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206c6f636b206c617073656400ff275c313a', '\x6c6f636b206c617073656400ff275c313a', 1577836800529, '\x7772697465723a3332313332', NULL, NULL, NULL, NULL, '\x6265666f726520746865206c6170736500ff275c313a', NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (19, 2, 0, 1117436058739496698, 1577836800530, 0, 1, false, 2, 0, 1577840400531, NULL, '\x6964206c617374206c6f636b206c617073656400ff275c313a', '\x313a30313a30313a3032353a6964206c617374206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32383a76616c7565206c617374206c6f636b206c617073656400ff275c313a', '\x6c617374206c6f636b206c617073656400ff275c313a', 1577836800531, '\x7772697465723a3332313332', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (21, 2, 253287575354044112, 0, 1577836800531, 0, 0, false, 0, 0, NULL, '\x6b65707400ff275c313a', '\x6964206b65707420666f722069747320726563656976657200ff275c313a', '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (22, 3, 0, 2149472449016507631, 1577836800559, 3, 4, true, 1, 0, NULL, NULL, '\x6964206e6f74207265747269656400ff275c313a', '\x313a33313a30313a3032303a6964206e6f74207265747269656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206e6f74207265747269656400ff275c313a', '\x6e6f74207265747269656400ff275c313a', 1577836800572, '\x7772697465723a3332333836', NULL, NULL, '\x6e6f745f72657472696564', '\x6c61737420ff206572726f72', NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (24, 3, 0, 0, 1577836800580, 0, 0, false, 0, 0, NULL, NULL, '\x6964206c6172676500ff275c313a', '\x313a30313a30313a3031343a6964206c6172676500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c7565206c6172676500ff275c313a', '\x6c6172676500ff275c313a42424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (23, 3, 0, 2149472449016507633, 1577836800580, 0, 2, false, 0, 0, 4731436800583, NULL, '\x696420646566657272656400ff275c313a', '\x313a30313a30313a3031373a696420646566657272656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520646566657272656400ff275c313a', '\x646566657272656400ff275c313a', 1577836800582, '\x7772697465723a3332333836', 4731436800583, NULL, NULL, NULL, '\x736f2066617200ff275c313a', NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (26, 6, 0, 0, 1577836800593, 0, 3, false, 0, 0, NULL, '\x7061697200ff275c313a', '\x69642073656e7420696e2061207472616e73616374696f6e00ff275c313a', '\x313a30313a30313a3033303a69642073656e7420696e2061207472616e73616374696f6e00ff275c313a31303a7061697200ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c75652073656e7420696e2061207472616e73616374696f6e00ff275c313a', '\x73656e7420696e2061207472616e73616374696f6e00ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (25, 6, 2310552452350982532, 1502434866811894328, 1577836800591, 0, 5, false, 1, 0, 1577836800596, '\x7061697200ff275c313a', '\x696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', '\x313a30313a30313a3033353a696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a31303a7061697200ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33383a76616c756520636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', '\x636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', 1577836800595, '\x7772697465723a3332333836', NULL, NULL, NULL, NULL, NULL, '\x');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (28, 8, 0, 850870386673946221, 1577836800624, 0, 7, false, 1, 0, 1577840400632, NULL, '\x6964206b65707420666f7220616e20686f757200ff275c313a', '\x313a30313a30313a3032353a6964206b65707420666f7220616e20686f757200ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32383a76616c7565206b65707420666f7220616e20686f757200ff275c313a', '\x6b65707420666f7220616e20686f757200ff275c313a', 1577836800629, '\x7772697465723a3332353732', NULL, NULL, NULL, NULL, NULL, '\x676f6e65206279206e6f77');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (31, 8, 0, 0, 1577836800633, 0, 0, false, 0, 0, NULL, NULL, '\x6964206e65787400ff275c313a', '\x313a30313a30313a3031333a6964206e65787400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31363a76616c7565206e65787400ff275c313a', '\x6e65787400ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (32, 8, 0, 0, 1577836800633, 0, 0, false, 0, 0, NULL, NULL, '\x6964206265796f6e6420746865207261746500ff275c313a', '\x313a30313a30313a3032343a6964206265796f6e6420746865207261746500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32373a76616c7565206265796f6e6420746865207261746500ff275c313a', '\x6265796f6e6420746865207261746500ff275c313a', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (29, 8, 0, 850870386673946222, 1577836800633, 2, 7, false, 1, 0, 4605292800636, NULL, '\x6964206b65707400ff275c313a', '\x313a32313a30313a3031333a6964206b65707400ff275c313a31303a646f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31363a76616c7565206b65707400ff275c313a', '\x6b65707400ff275c313a', 1577836800635, '\x7772697465723a3332353732', NULL, NULL, NULL, NULL, NULL, '\x726573756c7400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (30, 8, 0, 850870386673946223, 1577836800633, 0, 1, false, 1, 0, 4731436800637, NULL, '\x69642068656c6400ff275c313a', '\x313a30313a30313a3031333a69642068656c6400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31363a76616c75652068656c6400ff275c313a', '\x68656c6400ff275c313a', 1577836800637, '\x7772697465723a3332353732', NULL, NULL, NULL, NULL, '\x736f2066617200ff275c313a', NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (33, 9, 0, 0, 1577836800638, 0, 2, false, 0, 0, 1577854800638, NULL, '\x69642070617573656400ff275c313a', '\x313a30383a3138303030303030313a3031353a69642070617573656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c75652070617573656400ff275c313a', '\x70617573656400ff275c313a', NULL, NULL, 1577854800638, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (34, 10, 0, 0, 1577836801000, 9, 0, false, 0, 0, 4731436801000, '\x74696d656400ff275c313a', '\x6964207469636b656400ff275c313a', '\x313a39313a3031333a3331353336303030303030303031353a6964207469636b656400ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565207469636b656400ff275c313a', '\x7469636b656400ff275c313a', NULL, NULL, NULL, 4731436801000, NULL, NULL, NULL, NULL);
INSERT INTO public.activo_messages (number, queue, owner, token, sent, priority, stage, together, deliveries, excused, due, session, id, head, body, locked, holder, start, expires, reason, error, checkpoint, result) OVERRIDING SYSTEM VALUE VALUES (35, 11, 0, 2086424283278163955, 1577836801002, 0, 1, true, 1, 0, 1577840401002, NULL, '\x6964206372617368656400ff275c313a', '\x313a30313a30313a3031363a6964206372617368656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206372617368656400ff275c313a', '\x6372617368656400ff275c313a', 1577836801002, '\x7772697465723a3332353732', NULL, NULL, NULL, NULL, NULL, NULL);


--
-- Data for Name: activo_queues; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (1, 'lasting', 3153600000000, 3, 50, 5000, 3122064000000, '\x6c617374696e67206c6162656c00ff275c313a', 934205388026108914, 1006112923974354179, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (2, 'lapsed', 3600000, 2, 0, 6000, 7200000, '\x6c6170736564206c6162656c', 721604772008498199, 196841112341001299, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (3, 'changed', 2995920000000, 7, 20, 4000, 2964384000000, '\x6368616e6765640a6c6162656c00ff275c313a', 166953800969509668, 788755388856469581, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (4, 'due', 60000, 10, 0, 1048576, 600000, '\x', 546221632574126100, 730589487126277235, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (5, 'waiting', 60000, 10, 0, 1048576, 600000, '\x', 318916587185040055, 897046246043360700, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (6, 'transacted', 60000, 10, 0, 1048576, 600000, '\x', 254177843236829029, 20544443761673130, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (7, 'emptied', 60000, 10, 0, 1048576, 600000, '\x3237', 453482941457810638, 225924526439195616, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (8, 'limited', 3153600000000, 4, 30, 3000, 2932848000000, '\x6c696d69746564', 239747352466710738, 1062468584085566365, 1, 4, 3058992000000, 3027456000000, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (9, 'paused', 60000, 10, 0, 1048576, 600000, '\x', 950461410766940135, 596930640308106199, 0, 0, 1000, 0, true);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (10, 'ticking', 60000, 10, 0, 1048576, 600000, '\x', 145095778054434382, 810291957474927551, 0, 0, 1000, 0, false);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, edition, max_locked, rate_limit, rate_period, keep_completed, paused) OVERRIDING SYSTEM VALUE VALUES (11, 'together', 3600000, 1, 0, 1048576, 600000, '\x', 1071420764986060900, 456787482025045081, 0, 0, 1000, 0, false);


--
-- Data for Name: activo_rates; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_rates (queue, slice, last, count) VALUES (8, 1577292750000, 1577836800637, 3);


--
-- Data for Name: activo_receivers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (1, 3881274423168081649, 4731436800520);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (1, 1722682106784439014, 4731436800524);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (2, 253287575354044112, 1577840400533);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (6, 2310552452350982532, 1577836860596);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (8, 1165087666125691595, 4731436800636);


--
-- Data for Name: activo_schedules; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_schedules (queue, name, period, next, priority, delay, life, session, id, head, body, last, oldest) VALUES (4, '\x7363686564756c6500ff275c313a', 1608336000000, 1608336000000, 9, 0, 3153600000000, '\x74696d656400ff275c313a', '\x696420706572696f64696300ff275c313a', '\x313a39313a3031333a3331353336303030303030303031373a696420706572696f64696300ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520706572696f64696300ff275c313a', '\x706572696f64696300ff275c313a', 0, 0);
INSERT INTO public.activo_schedules (queue, name, period, next, priority, delay, life, session, id, head, body, last, oldest) VALUES (5, '\x7363686564756c65', 3153600000000, 3153600000000, 9, 0, 3153600000000, '\x74696d656400ff275c313a', '\x696420706572696f64696300ff275c313a', '\x313a39313a3031333a3331353336303030303030303031373a696420706572696f64696300ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520706572696f64696300ff275c313a', '\x706572696f64696300ff275c313a', 0, 0);
INSERT INTO public.activo_schedules (queue, name, period, next, priority, delay, life, session, id, head, body, last, oldest) VALUES (10, '\x6f6674656e00ff275c313a', 1000, 1577836802000, 9, 0, 3153600000000, '\x74696d656400ff275c313a', '\x6964207469636b656400ff275c313a', '\x313a39313a3031333a3331353336303030303030303031353a6964207469636b656400ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565207469636b656400ff275c313a', '\x7469636b656400ff275c313a', 34, 0);


--
-- Data for Name: activo_seen; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642072656a656374656400ff275c313a', 4699900800490);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642065786861757374656400ff275c313a', 4699900800502);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206578706972656400ff275c313a', 4699900800516);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420626568696e64206c6f636b656400ff275c313a', 4699900800519);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206c6f636b656400ff275c313a', 4699900800519);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706f7374706f6e656400ff275c313a', 4699900800520);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420636f6d706c6574656400ff275c313a', 4699900800522);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 4699900800522);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206661696c6564206f6e636500ff275c313a', 4699900800524);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420666972737400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756500ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756520626568696e6400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706c61696e00ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207363686564756c656400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207365636f6e6400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420746869726400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207761732064656c6179656400ff275c313a', 4699900800527);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c6f636b206c617073656400ff275c313a', 1577844000529);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c617374206c6f636b206c617073656400ff275c313a', 1577844000530);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x696420636f6d706c6574656400ff275c313a', 1577844000531);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 1577844000531);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x6964206e6f74207265747269656400ff275c313a', 4542220800559);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x696420646566657272656400ff275c313a', 4542220800580);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x6964206c6172676500ff275c313a', 4542220800580);
INSERT INTO public.activo_seen (queue, id, until) VALUES (6, '\x696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', 1577837400591);
INSERT INTO public.activo_seen (queue, id, until) VALUES (6, '\x69642073656e7420696e2061207472616e73616374696f6e00ff275c313a', 1577837400593);
INSERT INTO public.activo_seen (queue, id, until) VALUES (8, '\x6964206b65707420666f7220616e20686f757200ff275c313a', 4510684800624);
INSERT INTO public.activo_seen (queue, id, until) VALUES (8, '\x6964206265796f6e6420746865207261746500ff275c313a', 4510684800633);
INSERT INTO public.activo_seen (queue, id, until) VALUES (8, '\x69642068656c6400ff275c313a', 4510684800633);
INSERT INTO public.activo_seen (queue, id, until) VALUES (8, '\x6964206b65707400ff275c313a', 4510684800633);
INSERT INTO public.activo_seen (queue, id, until) VALUES (8, '\x6964206e65787400ff275c313a', 4510684800633);
INSERT INTO public.activo_seen (queue, id, until) VALUES (9, '\x69642070617573656400ff275c313a', 1577837400638);
INSERT INTO public.activo_seen (queue, id, until) VALUES (11, '\x6964206372617368656400ff275c313a', 1577837401002);
INSERT INTO public.activo_seen (queue, id, until) VALUES (11, '\x6964206372617368656420746f6f00ff275c313a', 1577837401002);


--
-- Name: activo_lengths_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_lengths_number_seq', 3, true);


--
-- Name: activo_messages_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_messages_number_seq', 36, true);


--
-- Name: activo_queues_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_queues_id_seq', 11, true);


--
-- Name: activo_lengths activo_lengths_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_lengths
    ADD CONSTRAINT activo_lengths_pkey PRIMARY KEY (queue, number);


--
-- Name: activo_messages activo_messages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_messages
    ADD CONSTRAINT activo_messages_pkey PRIMARY KEY (number);


--
-- Name: activo_queues activo_queues_identity_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_queues
    ADD CONSTRAINT activo_queues_identity_key UNIQUE (identity);


--
-- Name: activo_queues activo_queues_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_queues
    ADD CONSTRAINT activo_queues_name_key UNIQUE (name);


--
-- Name: activo_queues activo_queues_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_queues
    ADD CONSTRAINT activo_queues_pkey PRIMARY KEY (id);


--
-- Name: activo_rates activo_rates_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_rates
    ADD CONSTRAINT activo_rates_pkey PRIMARY KEY (queue, slice);


--
-- Name: activo_receivers activo_receivers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_receivers
    ADD CONSTRAINT activo_receivers_pkey PRIMARY KEY (receiver, queue);


--
-- Name: activo_schedules activo_schedules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_schedules
    ADD CONSTRAINT activo_schedules_pkey PRIMARY KEY (name, queue);


--
-- Name: activo_seen activo_seen_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_seen
    ADD CONSTRAINT activo_seen_pkey PRIMARY KEY (queue, id);


--
-- Name: activo_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_due ON public.activo_messages USING btree (queue, due) WHERE ((due IS NOT NULL) AND ((stage - 1) <> 0));


--
-- Name: activo_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_id ON public.activo_messages USING btree (queue, id, ((number + 0))) WHERE (id <> '\x'::bytea);


--
-- Name: activo_listed; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_listed ON public.activo_messages USING btree (queue, stage, ((number + 0))) WHERE (((stage + 0) > 1) OR (((stage + 0) = 0) AND ((priority <> 0) OR (owner <> 0))));


--
-- Name: activo_locked; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_locked ON public.activo_messages USING btree (queue, due) WHERE (stage = 1);


--
-- Name: activo_ready; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_ready ON public.activo_messages USING btree (queue, owner, priority DESC, ((number + 0))) WHERE (stage = 0);


--
-- Name: activo_receiver_until; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_receiver_until ON public.activo_receivers USING btree (queue, until);


--
-- Name: activo_schedule_last; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_schedule_last ON public.activo_schedules USING btree (((queue + 0)), ((next - period))) WHERE (period > 0);


--
-- Name: activo_schedule_next; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_schedule_next ON public.activo_schedules USING btree (queue, next);


--
-- Name: activo_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_session ON public.activo_messages USING btree (queue, session, ((stage = 3)), number) WHERE (session IS NOT NULL);


--
-- Name: activo_until; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_until ON public.activo_seen USING btree (queue, until);


--
-- Name: activo_lengths activo_new; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER activo_new BEFORE INSERT ON public.activo_lengths FOR EACH ROW WHEN ((new.number >= '4611686018427387904'::bigint)) EXECUTE FUNCTION public.activo_renumber();


--
-- Name: activo_messages activo_new; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER activo_new BEFORE INSERT ON public.activo_messages FOR EACH ROW WHEN ((new.number >= '4611686018427387904'::bigint)) EXECUTE FUNCTION public.activo_renumber();


--
-- Name: activo_lengths activo_replicated; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER activo_replicated BEFORE INSERT ON public.activo_lengths FOR EACH ROW EXECUTE FUNCTION public.activo_renumber();

ALTER TABLE public.activo_lengths ENABLE REPLICA TRIGGER activo_replicated;


--
-- Name: activo_messages activo_replicated; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER activo_replicated BEFORE INSERT ON public.activo_messages FOR EACH ROW EXECUTE FUNCTION public.activo_renumber();

ALTER TABLE public.activo_messages ENABLE REPLICA TRIGGER activo_replicated;


--
-- Name: activo_messages activo_requeued; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER activo_requeued BEFORE UPDATE OF number ON public.activo_messages FOR EACH STATEMENT EXECUTE FUNCTION public.activo_renumber();


--
-- PostgreSQL database dump complete
--


