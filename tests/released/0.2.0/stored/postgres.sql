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
    revision bigint DEFAULT public.activo_random() NOT NULL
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
    IF tidies AND NOT activo_has_room(c, added) THEN PERFORM activo_do_due(c); END IF;
    IF NOT activo_has_room(c, added) THEN
      UPDATE activo_seen SET until = 0 WHERE ctid = ANY (noted);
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
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  DELETE FROM activo_schedules WHERE name = its_name AND queue + 0 = c.id;
  RETURN FOUND;
END $$;


--
-- Name: activo_change(bigint, bigint, bigint, bigint[], bigint[], bigint[], bigint[], bigint[], bigint[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_change(who bigint, known bigint, patience bigint, numbers bigint[], tokens bigint[], firsts bigint[], lasts bigint[], actions bigint[], delays bigint[], texts bytea[], errors bytea[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  m activo_messages; d record; change int8; kept int8 := 0;
BEGIN
  -- Those of the runs that are in no session, all at once.
  RETURN QUERY DELETE FROM activo_messages USING unnest(firsts, lasts) run(a, z)
    WHERE number BETWEEN numbers[a] AND numbers[z] AND token = tokens[a] AND stage + 0 = 1
      AND due + 0 > t AND session IS NULL RETURNING a + number - numbers[a];
  GET DIAGNOSTICS change = ROW_COUNT;
  change := -change;
  IF -change < cardinality(numbers) THEN
    PERFORM activo_lock_sessions(c, ARRAY(
      SELECT session FROM activo_messages WHERE number = ANY (numbers)));
    FOR d IN SELECT * FROM unnest(numbers, tokens, actions, delays, texts, errors)
             WITH ORDINALITY u(number, token, action, delay, text, error, n)
             WHERE (SELECT true FROM activo_messages x WHERE x.number = u.number)
    LOOP
      m := activo_lock_row(c, d.number);
      t := activo_now();
      IF m.number IS NULL THEN
        PERFORM FROM activo_messages WHERE number = d.number AND token = d.token AND stage + 0 = 1;
        IF FOUND THEN RETURN NEXT -d.n; END IF;
      END IF;
      CONTINUE WHEN (m.stage = 1 AND m.token = d.token AND m.due > t) IS NOT TRUE;
      RETURN NEXT d.n;
      IF m.owner NOT IN (0, kept) THEN
        kept := m.owner;
        PERFORM activo_keep(c, kept, t);
      END IF;
      IF d.delay > 0 THEN m.start := t + d.delay; END IF;
      CASE coalesce(d.action, 0)
        WHEN 0 THEN change := change + activo_take_out(c, m, NULL, t);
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
  END IF;
  IF c.max_length > 0 THEN PERFORM activo_add_length(c, change); END IF;
END $$;


--
-- Name: activo_claim(bigint, bigint, bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_claim(who bigint, known bigint, patience bigint, taker bigint, new_token bigint, most bigint) RETURNS TABLE(o_number bigint, o_count bigint, o_head bytea, o_body bytea, o_checkpoint bytea)
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  q int8 := c.id; is_due bool; is_kept bool; moved bool := false; chosen int8[];
BEGIN
  SELECT EXISTS (SELECT FROM activo_messages WHERE queue = q AND stage = 1 AND due <= t)
      OR EXISTS (SELECT FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due <= t)
      OR EXISTS (SELECT FROM activo_schedules WHERE queue = q AND next <= t),
    EXISTS (SELECT FROM activo_receivers WHERE queue = q) INTO is_due, is_kept;
  IF is_kept AND NOT is_due THEN
    is_due := EXISTS (SELECT FROM activo_receivers WHERE queue = q AND until <= t);
  END IF;
  IF is_due THEN
    moved := activo_do_due(c);
    t := activo_now();
  END IF;
  -- Now and then it tidies up after users' transactions. Tokens count up by one.
  IF new_token % 64 = 0 THEN
    PERFORM activo_forget_ids(c, least(128 * most, 20000)), activo_join_lengths(c);
  END IF;
  -- What was due may be done only in part, and leave some that have expired.
  IF is_kept OR is_due THEN
    WITH free AS MATERIALIZED (
        SELECT number, priority FROM activo_messages WHERE queue = q AND stage = 0 AND owner = 0
          AND (expires <= t) IS NOT TRUE
        ORDER BY priority DESC, number + 0 LIMIT most FOR UPDATE SKIP LOCKED),
      own AS MATERIALIZED (
        SELECT number, priority FROM activo_messages WHERE queue = q AND stage = 0 AND owner = taker
          AND (expires <= t) IS NOT TRUE
        ORDER BY priority DESC, number + 0 LIMIT most FOR UPDATE SKIP LOCKED)
    SELECT ARRAY(SELECT number FROM (TABLE free UNION ALL TABLE own) candidates
                 ORDER BY priority DESC, number LIMIT most) INTO chosen;
  END IF;
  RETURN QUERY UPDATE activo_messages SET stage = 1, token = new_token, deliveries = deliveries + 1,
      due = t + c.lock_duration, owner = CASE WHEN session IS NULL THEN 0 ELSE taker END
    WHERE number = ANY (coalesce(chosen, ARRAY(
      SELECT number FROM activo_messages WHERE queue = q AND stage = 0 AND owner = 0
      ORDER BY priority DESC, number + 0 LIMIT most FOR UPDATE SKIP LOCKED)))
    RETURNING number, deliveries::int8, head, body, checkpoint;
  IF FOUND THEN RETURN; END IF;
  o_number := 0;
  o_count := least(
    (SELECT due FROM activo_messages WHERE queue = q AND stage = 1 ORDER BY due LIMIT 1),
    (SELECT due FROM activo_messages WHERE queue = q AND stage - 1 <> 0 AND due IS NOT NULL
     ORDER BY due LIMIT 1),
    (SELECT next FROM activo_schedules WHERE queue = q ORDER BY next LIMIT 1),
    (SELECT until FROM activo_receivers WHERE queue = q ORDER BY until LIMIT 1)) - t;
  -- What is overdue and could not be moved is locked, perhaps by a long transaction of a user's.
  IF o_count <= 0 AND NOT moved THEN o_count := 50; END IF;
  RETURN NEXT;
END $$;


--
-- Name: activo_complete_in(bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_complete_in(who bigint, n bigint, its_token bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET search_path TO 'public', 'pg_temp'
    AS $$
DECLARE c activo_queues := activo_join(who); t int8 := activo_now(); in_session bool;
BEGIN
  IF c.id IS NULL THEN RETURN -3; END IF;
  -- A lock that was lost long ago must not get in the way of the message's new holder.
  PERFORM FROM activo_messages WHERE number = n AND token = its_token AND stage + 0 = 1
    AND due + 0 > t;
  IF NOT FOUND THEN
    -- An old snapshot may miss the claim or a renewal. This then raises a serialization failure.
    PERFORM FROM activo_messages WHERE number = n
      AND current_setting('transaction_isolation') <> 'read committed' FOR UPDATE SKIP LOCKED;
    RETURN 0;
  END IF;
  PERFORM pg_advisory_xact_lock(who + 67 + n);
  SELECT session IS NOT NULL INTO in_session FROM activo_messages
    WHERE number = n AND token = its_token AND stage + 0 = 1 FOR UPDATE;
  IF NOT FOUND THEN RETURN 0; END IF;
  IF in_session THEN
    UPDATE activo_messages SET stage = 5, due = t WHERE number = n;
    PERFORM pg_notify('activo', c.id::text);
  ELSE
    DELETE FROM activo_messages WHERE number = n;
  END IF;
  PERFORM activo_add_length(c, -1);
  RETURN 1;
END $$;


--
-- Name: activo_count(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_count(q bigint, OUT ready bigint, OUT locked bigint, OUT scheduled bigint, OUT dead bigint, OUT age bigint) RETURNS record
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_counts(bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_counts(who bigint, known bigint, patience bigint) RETURNS TABLE(ready bigint, locked bigint, scheduled bigint, dead bigint, age bigint)
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  PERFORM activo_do_due(c);
  RETURN QUERY SELECT * FROM activo_count(c.id);
END $$;


--
-- Name: activo_dead_heads(bigint, bigint, bigint, bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_dead_heads(who bigint, known bigint, patience bigint, numbers bigint[]) RETURNS TABLE(o_number bigint, o_head bytea)
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  PERFORM activo_do_due(c);
  RETURN QUERY SELECT number, head FROM activo_messages
    WHERE number = ANY (numbers) AND queue + 0 = c.id AND stage - 4 = 0 ORDER BY number;
END $$;


--
-- Name: activo_delete_queue(bigint, bigint, bigint, boolean); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_delete_queue(who bigint, known bigint, patience bigint, is_rehearsal boolean) RETURNS void
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter_alone(who, known, patience);
BEGIN
  IF is_rehearsal THEN c.id := 0; END IF;
  DELETE FROM activo_messages WHERE number = ANY (ARRAY(
    SELECT activo_numbers(c.id, s::int2, 0, NULL) FROM generate_series(0, 5) s));
  DELETE FROM activo_seen WHERE queue = c.id;
  DELETE FROM activo_lengths WHERE queue = c.id;
  DELETE FROM activo_receivers WHERE queue = c.id;
  DELETE FROM activo_schedules WHERE queue = c.id;
  DELETE FROM activo_queues WHERE id = c.id;
END $$;


--
-- Name: activo_do_due(public.activo_queues); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_do_due(c public.activo_queues) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE t int8 := activo_now(); m activo_messages; d record; change int8 := 0; moved bool := false;
BEGIN
  PERFORM activo_drop_silent(c, t), activo_tick(c, t);
  t := activo_now();
  FOR d IN SELECT * FROM (SELECT number, session FROM activo_messages
             WHERE queue = c.id AND stage = 1 AND due <= t
             ORDER BY due LIMIT 1000 FOR UPDATE SKIP LOCKED) lapsed
           UNION ALL
           (SELECT number, session FROM activo_messages
            WHERE queue = c.id AND stage - 1 <> 0 AND due <= t ORDER BY due LIMIT 1000)
  LOOP
    CONTINUE WHEN NOT pg_try_advisory_xact_lock(activo_session_key(c.identity, d.session));
    SELECT * INTO m FROM activo_messages WHERE number = d.number FOR UPDATE SKIP LOCKED;
    CONTINUE WHEN m.due IS NULL OR m.due > t;
    moved := true;
    IF m.stage = 1 THEN
      m.owner := 0;
      m.error := 'the lock expired';
      change := change + activo_fail(c, m, t);
    ELSIF m.stage = 5 THEN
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
-- Name: activo_drop_silent(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_drop_silent(c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE who int8;
BEGIN
  FOR who IN SELECT receiver FROM activo_receivers WHERE queue = c.id AND until <= t
             ORDER BY until LIMIT 10 FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE activo_messages SET owner = 0 WHERE number = ANY (ARRAY(
      SELECT number FROM activo_messages WHERE queue = c.id AND stage = 0 AND owner = who
      ORDER BY priority DESC, number + 0 LIMIT 1000 FOR UPDATE SKIP LOCKED));
    PERFORM FROM activo_messages WHERE queue = c.id AND stage = 0 AND owner = who LIMIT 1;
    IF NOT FOUND THEN DELETE FROM activo_receivers WHERE receiver = who AND queue = c.id; END IF;
  END LOOP;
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
  SELECT * INTO c FROM activo_queues WHERE identity = who;
  IF c.revision IS DISTINCT FROM known THEN
    RAISE 'the queue has been changed or removed' USING ERRCODE = 'AQ002';
  END IF;
  RETURN c;
END $$;


--
-- Name: activo_enter_alone(bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_enter_alone(who bigint, known bigint, patience bigint) RETURNS public.activo_queues
    LANGUAGE plpgsql
    AS $$
BEGIN
  PERFORM activo_be_brief();
  PERFORM pg_advisory_xact_lock(who + 64);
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
    start bigint,
    expires bigint,
    due bigint,
    priority integer NOT NULL,
    deliveries integer DEFAULT 0 NOT NULL,
    stage smallint NOT NULL,
    session bytea,
    reason bytea,
    error bytea,
    checkpoint bytea,
    head bytea NOT NULL,
    body bytea NOT NULL,
    id bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', vacuum_index_cleanup='on');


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
-- Name: activo_find(bigint, bigint, bigint, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_find(who bigint, known bigint, patience bigint, wanted bytea) RETURNS SETOF public.activo_messages
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  PERFORM activo_do_due(c);
  RETURN QUERY SELECT * FROM activo_messages
    WHERE queue = c.id AND id = wanted AND id <> '' AND stage + 0 < 5
    ORDER BY number + 0 DESC LIMIT 1;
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
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  IF keep THEN
    PERFORM activo_keep(c, holder, activo_now());
    RETURN;
  END IF;
  DELETE FROM activo_receivers WHERE receiver = holder AND queue = c.id;
  UPDATE activo_messages SET owner = 0 WHERE queue = c.id AND stage = 0 AND owner = holder;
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
  SELECT txid_current() - ((txid_current() - xmax::text::int8) << 32 >> 32) INTO changer
    FROM activo_queues WHERE identity = identity_of AND xmax::text <> '0';
  IF txid_status(changer) = 'committed' THEN
    RAISE serialization_failure USING MESSAGE = 'the queue has changed since the transaction began';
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
-- Name: activo_lock_row(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_lock_row(c public.activo_queues, n bigint) RETURNS public.activo_messages
    LANGUAGE plpgsql
    AS $$
DECLARE m activo_messages;
BEGIN
  SELECT * INTO m FROM activo_messages WHERE number = n AND queue + 0 = c.id FOR UPDATE SKIP LOCKED;
  IF FOUND THEN RETURN m; END IF;
  PERFORM FROM activo_messages WHERE number = n AND queue + 0 = c.id;
  IF FOUND AND pg_try_advisory_xact_lock_shared(c.identity + 67 + n) THEN
    SELECT * INTO m FROM activo_messages WHERE number = n FOR UPDATE;
  END IF;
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
    start = m.start, deliveries = m.deliveries, error = m.error,
    due = least(m.expires, CASE WHEN m.start > t THEN m.start END)
  WHERE number = m.number;
END $$;


--
-- Name: activo_peek(bigint, bigint, bigint, bigint[], bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_peek(who bigint, known bigint, patience bigint, stages bigint[], after bigint, most bigint) RETURNS SETOF public.activo_messages
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience);
BEGIN
  PERFORM activo_do_due(c);
  RETURN QUERY SELECT * FROM activo_messages WHERE number = ANY (ARRAY(
    SELECT n FROM unnest(stages) s, activo_numbers(c.id, s::int2, after, most) n
    ORDER BY n LIMIT most)) ORDER BY number;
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
-- Name: activo_remove_some(bigint, bigint, bigint, bigint[], bigint[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_remove_some(who bigint, known bigint, patience bigint, numbers bigint[], stages bigint[]) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now();
  m activo_messages; n int8; count int8 := 0; change int8 := 0;
BEGIN
  IF cardinality(numbers) = 1 THEN
    PERFORM activo_be_brief();
    PERFORM pg_advisory_xact_lock_shared(who + 67 + numbers[1]);
    PERFORM set_config('lock_timeout', patience::text, true);
  END IF;
  PERFORM activo_lock_sessions(c, ARRAY(
    SELECT session FROM activo_messages WHERE number = ANY (numbers)));
  FOREACH n IN ARRAY numbers LOOP
    m := activo_lock_row(c, n);
    CONTINUE WHEN (m.stage = ANY (stages)) IS NOT TRUE;
    change := change + activo_take_out(c, m, NULL, t);
    count := count + 1;
  END LOOP;
  PERFORM activo_add_length(c, change);
  RETURN count;
END $$;


--
-- Name: activo_requeue_some(bigint, bigint, bigint, bigint[], bigint[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_requeue_some(who bigint, known bigint, patience bigint, numbers bigint[], priorities bigint[], sessions bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues := activo_enter(who, known, patience); t int8 := activo_now(); d record;
  count int8 := 0;
BEGIN
  PERFORM activo_lock_sessions(c, sessions);
  FOR d IN SELECT * FROM unnest(numbers, priorities, sessions) u(number, priority, session) LOOP
    UPDATE activo_messages SET number = DEFAULT, priority = d.priority, deliveries = 0, sent = t,
      session = nullif(d.session, ''), stage = CASE d.session WHEN '' THEN 0 ELSE 3 END,
      start = NULL, expires = NULL, reason = NULL, error = NULL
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
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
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
-- Name: activo_send_in(bigint, bigint, bytea, bytea, bigint, bigint, bytea, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send_in(who bigint, priority bigint, session bytea, id bytea, delay bigint, life bigint, head bytea, body bytea) RETURNS bigint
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
  added := activo_add(c, false, ARRAY[priority], ARRAY[session], ARRAY[id], ARRAY[delay],
                      ARRAY[life], ARRAY[head], ARRAY[body]);
  IF added > 0 THEN PERFORM pg_notify('activo', c.id::text); END IF;
  RETURN added;
END $$;


--
-- Name: activo_send_some(bigint, bigint, bigint, bigint[], bytea[], bytea[], bigint[], bigint[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send_some(who bigint, known bigint, patience bigint, priorities bigint[], sessions bytea[], ids bytea[], delays bigint[], lives bigint[], heads bytea[], bodies bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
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
    SET jit TO 'off'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
DECLARE c activo_queues;
BEGIN
  IF toggles THEN
    c := activo_enter_alone(who, known, patience);
    DELETE FROM activo_lengths WHERE queue = c.id;
    c.max_length := v[3];
    PERFORM activo_add_length(c, ready + locked + scheduled) FROM activo_count(c.id);
  ELSE
    c := activo_enter(who, known, patience);
  END IF;
  UPDATE activo_queues SET lock_duration = v[1], max_deliveries = v[2], max_length = v[3],
    max_body_size = v[4], duplicate_window = v[5], label = new_label, revision = activo_random()
  WHERE id = c.id;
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
      error = m.error WHERE number = m.number;
  END IF;
  IF m.session IS NOT NULL THEN PERFORM activo_promote(c, m.session, m.owner, t); END IF;
  RETURN CASE WHEN m.stage < 4 THEN -1 ELSE 0 END;
END $$;


--
-- Name: activo_tick(public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_tick(c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE s activo_schedules;
BEGIN
  c.duplicate_window := 0;
  FOR s IN SELECT * FROM activo_schedules WHERE queue = c.id AND next <= t
           ORDER BY next LIMIT 1000 FOR UPDATE SKIP LOCKED
  LOOP
    -- A message that has expired leaves room, so the schedule waits until that has been done.
    CONTINUE WHEN c.max_length > 0 AND NOT activo_has_room(c, 1) AND EXISTS (
      SELECT FROM activo_messages WHERE queue = c.id AND stage - 1 <> 0 AND due <= t
        AND expires <= t);
    UPDATE activo_schedules SET next = (t / period + 1) * period
      WHERE name = s.name AND queue + 0 = c.id;
    PERFORM activo_add(c, false, ARRAY[s.priority], ARRAY[s.session], ARRAY[s.id], ARRAY[s.delay],
                       ARRAY[s.life], ARRAY[s.head], ARRAY[s.body]);
  END LOOP;
END $$;


--
-- Name: activo_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_format (
    version bigint NOT NULL
);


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
    START WITH 1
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
    START WITH 1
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
-- Name: activo_receivers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_receivers (
    queue bigint NOT NULL,
    receiver bigint NOT NULL,
    until bigint NOT NULL
);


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
    body bytea NOT NULL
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

INSERT INTO public.activo_format (version) VALUES (2);


--
-- Data for Name: activo_lengths; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_lengths (number, queue, part) OVERRIDING SYSTEM VALUE VALUES (1, 1, 13);
INSERT INTO public.activo_lengths (number, queue, part) OVERRIDING SYSTEM VALUE VALUES (2, 3, 2);


--
-- Data for Name: activo_messages; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (1, 1, 0, 3320826449578610890, 1577836800849, 1577836800850, 4731436800849, NULL, -5, 1, 4, NULL, '\x726561736f6e00ff275c313a', NULL, NULL, '\x323a2d35313a3131333a3331353336303030303030303031373a69642072656a656374656400ff275c313a31303a676f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c75652072656a656374656400ff275c313a', '\x72656a656374656400ff275c313a', '\x69642072656a656374656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (8, 1, 794229991765848704, 0, 1577836801015, NULL, NULL, NULL, 0, 0, 0, '\x6b65707400ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a', '\x6964206b65707420666f722069747320726563656976657200ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (2, 1, 0, 3320826449578610893, 1577836800899, 1577836800927, NULL, NULL, 6, 3, 4, NULL, '\x6d61785f64656c69766572696573', '\x6572726f7220ff2033', '\x636865636b706f696e74203300ff275c313a', '\x313a36313a30313a3031383a69642065786861757374656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c75652065786861757374656400ff275c313a', '\x65786861757374656400ff275c313a', '\x69642065786861757374656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (3, 1, 0, 0, 1577836800959, 1577854800959, 1577836800960, NULL, 0, 0, 4, NULL, '\x65787069726564', NULL, NULL, '\x313a30383a3138303030303030313a3131363a6964206578706972656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206578706972656400ff275c313a', '\x6578706972656400ff275c313a', '\x6964206578706972656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (5, 1, 0, 0, 1577836800971, NULL, NULL, NULL, 0, 0, 3, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3032323a696420626568696e64206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32353a76616c756520626568696e64206c6f636b656400ff275c313a', '\x626568696e64206c6f636b656400ff275c313a', '\x696420626568696e64206c6f636b656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (4, 1, 1717123147545171506, 3320826449578610894, 1577836800971, NULL, NULL, 4731436800979, 0, 1, 1, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3031353a6964206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565206c6f636b656400ff275c313a', '\x6c6f636b656400ff275c313a', '\x6964206c6f636b656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (6, 1, 0, 3320826449578610895, 1577836800991, 4731436801007, NULL, 4731436801007, 0, 1, 2, NULL, NULL, NULL, NULL, '\x313a30313a30313a3031383a696420706f7374706f6e656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c756520706f7374706f6e656400ff275c313a', '\x706f7374706f6e656400ff275c313a', '\x696420706f7374706f6e656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (9, 1, 0, 3254965087690659461, 1577836801044, 1577836801061, NULL, 1577836801061, -7, 1, 2, NULL, NULL, '\x6572726f7220ff2031', '\x636865636b706f696e74203100ff275c313a', '\x323a2d37313a30313a3032303a6964206661696c6564206f6e636500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206661696c6564206f6e636500ff275c313a', '\x6661696c6564206f6e636500ff275c313a', '\x6964206661696c6564206f6e636500ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (10, 1, 0, 0, 1577836801067, NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, '\x313a30313a30313a3031343a696420706c61696e00ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520706c61696e00ff275c313a', '\x706c61696e00ff275c313a', '\x696420706c61696e00ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (13, 1, 0, 0, 1577836801067, 1577847601067, NULL, NULL, 200, 0, 3, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x333a323030383a3130383030303030313a3031353a6964207365636f6e6400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565207365636f6e6400ff275c313a', '\x7365636f6e6400ff275c313a', '\x6964207365636f6e6400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (14, 1, 0, 0, 1577836801067, 4731436801067, NULL, NULL, 0, 0, 3, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x313a3031333a33313533363030303030303030313a3031343a696420746869726400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520746869726400ff275c313a', '\x746869726400ff275c313a', '\x696420746869726400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (15, 1, 0, 0, 1577836801067, 4731436801067, NULL, 4731436801067, 300, 0, 2, NULL, NULL, NULL, NULL, '\x333a33303031333a33313533363030303030303030313a3031383a6964207363686564756c656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c7565207363686564756c656400ff275c313a', '\x7363686564756c656400ff275c313a', '\x6964207363686564756c656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (16, 1, 0, 0, 1577836801067, NULL, 1577851201067, 1577851201067, 300, 0, 0, NULL, NULL, NULL, NULL, '\x333a333030313a30383a313434303030303031363a6964206f76657264756500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206f76657264756500ff275c313a', '\x6f76657264756500ff275c313a', '\x6964206f76657264756500ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (17, 1, 0, 0, 1577836801067, NULL, 1577851201067, 1577851201067, 0, 0, 3, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30383a313434303030303032333a6964206f76657264756520626568696e6400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32363a76616c7565206f76657264756520626568696e6400ff275c313a', '\x6f76657264756520626568696e6400ff275c313a', '\x6964206f76657264756520626568696e6400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (11, 1, 0, 0, 1577836801067, 1577847601067, 4605292801067, 1577847601067, 42, 0, 2, '\x616c6f6e6500ff275c313a', NULL, NULL, NULL, '\x323a3432383a313038303030303031333a3330323734353630303030303032303a6964207761732064656c6179656400ff275c313a31313a616c6f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565207761732064656c6179656400ff275c313a', '\x7761732064656c6179656400ff275c313a', '\x6964207761732064656c6179656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (12, 1, 0, 0, 1577836801067, NULL, NULL, NULL, 1, 0, 0, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x313a31313a30313a3031343a696420666972737400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520666972737400ff275c313a', '\x666972737400ff275c313a', '\x696420666972737400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (18, 2, 0, 1319915971729296820, 1577836801075, NULL, NULL, 1577840401077, 0, 1, 1, NULL, NULL, NULL, '\x6265666f726520746865206c6170736500ff275c313a', '\x313a30313a30313a3032303a6964206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206c6f636b206c617073656400ff275c313a', '\x6c6f636b206c617073656400ff275c313a', '\x6964206c6f636b206c617073656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (19, 2, 0, 1319915971729296822, 1577836801087, NULL, NULL, 1577840401095, 0, 2, 1, NULL, NULL, NULL, NULL, '\x313a30313a30313a3032353a6964206c617374206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32383a76616c7565206c617374206c6f636b206c617073656400ff275c313a', '\x6c617374206c6f636b206c617073656400ff275c313a', '\x6964206c617374206c6f636b206c617073656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (21, 2, 420712674773666773, 0, 1577836801098, NULL, NULL, NULL, 0, 0, 0, '\x6b65707400ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a', '\x6964206b65707420666f722069747320726563656976657200ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (22, 3, 0, 3576104994049064442, 1577836801187, NULL, NULL, NULL, 3, 1, 4, NULL, '\x6e6f745f72657472696564', '\x6c61737420ff206572726f72', NULL, '\x313a33313a30313a3032303a6964206e6f74207265747269656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206e6f74207265747269656400ff275c313a', '\x6e6f74207265747269656400ff275c313a', '\x6964206e6f74207265747269656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (24, 3, 0, 0, 1577836801248, NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, '\x313a30313a30313a3031343a6964206c6172676500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c7565206c6172676500ff275c313a', '\x6c6172676500ff275c313a42424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242424242', '\x6964206c6172676500ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (23, 3, 0, 3576104994049064444, 1577836801248, 4731436801271, NULL, 4731436801271, 0, 0, 2, NULL, NULL, NULL, '\x736f2066617200ff275c313a', '\x313a30313a30313a3031373a696420646566657272656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520646566657272656400ff275c313a', '\x646566657272656400ff275c313a', '\x696420646566657272656400ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (26, 6, 0, 0, 1577836801319, NULL, NULL, NULL, 0, 0, 3, '\x7061697200ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033303a69642073656e7420696e2061207472616e73616374696f6e00ff275c313a31303a7061697200ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c75652073656e7420696e2061207472616e73616374696f6e00ff275c313a', '\x73656e7420696e2061207472616e73616374696f6e00ff275c313a', '\x69642073656e7420696e2061207472616e73616374696f6e00ff275c313a');
INSERT INTO public.activo_messages (number, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body, id) OVERRIDING SYSTEM VALUE VALUES (25, 6, 2201151055815924261, 2128886015712511407, 1577836801308, NULL, NULL, 1577836801339, 0, 1, 5, '\x7061697200ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033353a696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a31303a7061697200ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33383a76616c756520636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', '\x636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', '\x696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a');


--
-- Data for Name: activo_queues; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (1, 'lasting', 3153600000000, 3, 50, 5000, 3122064000000, '\x6c617374696e67206c6162656c00ff275c313a', 940222390844862565, 9674397762665140);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (2, 'lapsed', 3600000, 2, 0, 6000, 7200000, '\x6c6170736564206c6162656c', 730132118454723798, 923750897073541745);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (3, 'changed', 2995920000000, 7, 20, 4000, 2964384000000, '\x6368616e6765640a6c6162656c00ff275c313a', 719799271970128183, 1141995554013376643);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (4, 'due', 60000, 10, 0, 1048576, 600000, '\x', 1124420359433608923, 615333226421465138);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (5, 'waiting', 60000, 10, 0, 1048576, 600000, '\x', 789099877991389855, 812348930580261697);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (6, 'transacted', 60000, 10, 0, 1048576, 600000, '\x', 151162979843882373, 122848792945617162);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, identity, revision) OVERRIDING SYSTEM VALUE VALUES (7, 'emptied', 60000, 10, 0, 1048576, 600000, '\x3237', 508025688806513743, 364465247698343096);


--
-- Data for Name: activo_receivers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (1, 1717123147545171506, 4731436800995);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (1, 794229991765848704, 4731436801036);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (2, 420712674773666773, 1577840401108);
INSERT INTO public.activo_receivers (queue, receiver, until) VALUES (6, 2201151055815924261, 1577836861335);


--
-- Data for Name: activo_schedules; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_schedules (queue, name, period, next, priority, delay, life, session, id, head, body) VALUES (4, '\x7363686564756c6500ff275c313a', 1608336000000, 1608336000000, 9, 0, 3153600000000, '\x74696d656400ff275c313a', '\x696420706572696f64696300ff275c313a', '\x313a39313a3031333a3331353336303030303030303031373a696420706572696f64696300ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520706572696f64696300ff275c313a', '\x706572696f64696300ff275c313a');
INSERT INTO public.activo_schedules (queue, name, period, next, priority, delay, life, session, id, head, body) VALUES (5, '\x7363686564756c65', 3153600000000, 3153600000000, 9, 0, 3153600000000, '\x74696d656400ff275c313a', '\x696420706572696f64696300ff275c313a', '\x313a39313a3031333a3331353336303030303030303031373a696420706572696f64696300ff275c313a31313a74696d656400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c756520706572696f64696300ff275c313a', '\x706572696f64696300ff275c313a');


--
-- Data for Name: activo_seen; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642072656a656374656400ff275c313a', 4699900800849);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642065786861757374656400ff275c313a', 4699900800899);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206578706972656400ff275c313a', 4699900800959);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420626568696e64206c6f636b656400ff275c313a', 4699900800971);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206c6f636b656400ff275c313a', 4699900800971);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706f7374706f6e656400ff275c313a', 4699900800991);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420636f6d706c6574656400ff275c313a', 4699900801015);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 4699900801015);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206661696c6564206f6e636500ff275c313a', 4699900801044);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420666972737400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756500ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756520626568696e6400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706c61696e00ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207363686564756c656400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207365636f6e6400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420746869726400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207761732064656c6179656400ff275c313a', 4699900801067);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c6f636b206c617073656400ff275c313a', 1577844001075);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c617374206c6f636b206c617073656400ff275c313a', 1577844001087);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x696420636f6d706c6574656400ff275c313a', 1577844001098);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 1577844001098);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x6964206e6f74207265747269656400ff275c313a', 4542220801187);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x696420646566657272656400ff275c313a', 4542220801248);
INSERT INTO public.activo_seen (queue, id, until) VALUES (3, '\x6964206c6172676500ff275c313a', 4542220801248);
INSERT INTO public.activo_seen (queue, id, until) VALUES (6, '\x696420636f6d706c6574656420696e2061207472616e73616374696f6e00ff275c313a', 1577837401308);
INSERT INTO public.activo_seen (queue, id, until) VALUES (6, '\x69642073656e7420696e2061207472616e73616374696f6e00ff275c313a', 1577837401319);
INSERT INTO public.activo_seen (queue, id, until) VALUES (7, '\x6c617374', 1577837401351);


--
-- Name: activo_lengths_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_lengths_number_seq', 2, true);


--
-- Name: activo_messages_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_messages_number_seq', 27, true);


--
-- Name: activo_queues_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_queues_id_seq', 7, true);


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
-- PostgreSQL database dump complete
--


