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
-- Name: activo_catch_up(bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_catch_up(q bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_change(bigint, boolean, bigint[], bigint[], bigint[], bigint[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_change(q bigint, limited boolean, ids bigint[], tokens bigint[], actions bigint[], delays bigint[], texts bytea[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_claim(bigint, bigint, bigint, bigint, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_claim(q bigint, receiver bigint, new_token bigint, most bigint, lock_duration bigint) RETURNS TABLE(o_id bigint, o_count bigint, o_head bytea, o_body bytea, o_checkpoint bytea)
    LANGUAGE plpgsql
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: activo_messages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_messages (
    id bigint NOT NULL,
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
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', vacuum_index_cleanup='on');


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
    length bigint DEFAULT 0 NOT NULL
);


--
-- Name: activo_fail(public.activo_messages, public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_fail(m public.activo_messages, c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  IF m.deliveries >= c.max_deliveries THEN
    PERFORM activo_remove(m, 'max_deliveries', c, t);
  ELSE
    PERFORM activo_offer(m, c, t);
  END IF;
END $$;


--
-- Name: activo_hold_sessions(bigint, bigint, boolean, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_hold_sessions(q bigint, receiver bigint, keep boolean, lock_duration bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE activo_messages SET owner = CASE WHEN keep THEN owner ELSE 0 END,
    due = least(expires, CASE WHEN keep THEN activo_now() + lock_duration END)
  WHERE queue = q AND stage = 0 AND owner = receiver;
  UPDATE activo_messages SET owner = 0
  WHERE NOT keep AND queue = q AND stage = 2 AND owner <> 0 AND owner = receiver;
END $$;


--
-- Name: activo_lock_key(bigint, bytea); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_lock_key(q bigint, s bytea) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$ SELECT (1633907830::int8 << 32) + q * 64 + (get_byte(sha256(s), 0) & 63) $$;


--
-- Name: activo_lock_sessions(bigint, bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_lock_sessions(q bigint, sessions bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE k int8;
BEGIN
  FOR k IN SELECT DISTINCT activo_lock_key(q, s) FROM unnest(sessions) s WHERE s <> '' ORDER BY 1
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
-- Name: activo_offer(public.activo_messages, public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_offer(m public.activo_messages, c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  UPDATE activo_messages SET stage = CASE WHEN m.start > t THEN 2 ELSE 0 END, owner = m.owner,
    start = m.start, deliveries = m.deliveries, error = m.error,
    due = least(m.expires, CASE WHEN m.start > t THEN m.start
                                WHEN m.owner <> 0 THEN t + c.lock_duration END)
  WHERE id = m.id;
END $$;


--
-- Name: activo_promote(bytea, bigint, public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_promote(s bytea, heir bigint, c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE m activo_messages;
BEGIN
  SELECT * INTO m FROM activo_messages WHERE queue = c.id AND session = s ORDER BY id LIMIT 1;
  IF m.stage = 3 THEN
    m.owner := heir;
    PERFORM activo_offer(m, c, t);
  END IF;
END $$;


--
-- Name: activo_remove(public.activo_messages, bytea, public.activo_queues, bigint); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_remove(m public.activo_messages, why bytea, c public.activo_queues, t bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_requeue(bigint, bigint[], bigint[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_requeue(q bigint, ids bigint[], priorities bigint[], sessions bytea[]) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_send(bigint, boolean, bigint[], bytea[], bytea[], bigint[], bigint[], bytea[], bytea[], bytea[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.activo_send(q bigint, plain boolean, priorities bigint[], sessions bytea[], ids bytea[], delays bigint[], lives bigint[], heads bytea[], bodies bytea[], checkpoints bytea[] DEFAULT NULL::bytea[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: activo_format; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.activo_format (
    version bigint NOT NULL
);


--
-- Name: activo_messages_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.activo_messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.activo_messages_id_seq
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

INSERT INTO public.activo_format (version) VALUES (1);


--
-- Data for Name: activo_messages; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (1, 1, 0, 4490996818881906279, 1577836801064, 1577836801065, 4731436801064, NULL, -5, 1, 4, NULL, '\x726561736f6e00ff275c313a', NULL, NULL, '\x323a2d35313a3131333a3331353336303030303030303031373a69642072656a656374656400ff275c313a31303a676f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32303a76616c75652072656a656374656400ff275c313a', '\x72656a656374656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (8, 1, 3455243099747851862, 0, 1577836801090, NULL, NULL, 4731436801091, 0, 0, 0, '\x6b65707400ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (2, 1, 0, 4490996818881906286, 1577836801072, 1577836801081, NULL, NULL, 6, 3, 4, NULL, '\x6d61785f64656c69766572696573', '\x6572726f7220ff2033', '\x636865636b706f696e74203300ff275c313a', '\x313a36313a30313a3031383a69642065786861757374656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c75652065786861757374656400ff275c313a', '\x65786861757374656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (3, 1, 0, 0, 1577836801084, 1577854801084, 1577836801085, NULL, 0, 0, 4, NULL, '\x65787069726564', NULL, NULL, '\x313a30383a3138303030303030313a3131363a6964206578706972656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206578706972656400ff275c313a', '\x6578706972656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (5, 1, 0, 0, 1577836801087, NULL, NULL, NULL, 0, 0, 3, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3032323a696420626568696e64206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32353a76616c756520626568696e64206c6f636b656400ff275c313a', '\x626568696e64206c6f636b656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (4, 1, 3600326440654730329, 4490996818881906287, 1577836801087, NULL, NULL, 4731436801088, 0, 1, 1, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3031353a6964206c6f636b656400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565206c6f636b656400ff275c313a', '\x6c6f636b656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (6, 1, 0, 4490996818881906288, 1577836801088, 4731436801089, NULL, 4731436801089, 0, 1, 2, NULL, NULL, NULL, NULL, '\x313a30313a30313a3031383a696420706f7374706f6e656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c756520706f7374706f6e656400ff275c313a', '\x706f7374706f6e656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (9, 1, 0, 2072711184778646278, 1577836801092, 1577836801096, NULL, 1577836801096, -7, 1, 2, NULL, NULL, '\x6572726f7220ff2031', '\x636865636b706f696e74203100ff275c313a', '\x323a2d37313a30313a3032303a6964206661696c6564206f6e636500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206661696c6564206f6e636500ff275c313a', '\x6661696c6564206f6e636500ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (10, 1, 0, 0, 1577836801095, NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, '\x313a30313a30313a3031343a696420706c61696e00ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520706c61696e00ff275c313a', '\x706c61696e00ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (13, 1, 0, 0, 1577836801095, 1577847601095, NULL, NULL, 200, 0, 3, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x333a323030383a3130383030303030313a3031353a6964207365636f6e6400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31383a76616c7565207365636f6e6400ff275c313a', '\x7365636f6e6400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (14, 1, 0, 0, 1577836801095, 4731436801095, NULL, NULL, 0, 0, 3, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x313a3031333a33313533363030303030303030313a3031343a696420746869726400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520746869726400ff275c313a', '\x746869726400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (15, 1, 0, 0, 1577836801095, 4731436801095, NULL, 4731436801095, 300, 0, 2, NULL, NULL, NULL, NULL, '\x333a33303031333a33313533363030303030303030313a3031383a6964207363686564756c656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32313a76616c7565207363686564756c656400ff275c313a', '\x7363686564756c656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (16, 1, 0, 0, 1577836801095, NULL, 1577851201095, 1577851201095, 300, 0, 0, NULL, NULL, NULL, NULL, '\x333a333030313a30383a313434303030303031363a6964206f76657264756500ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31393a76616c7565206f76657264756500ff275c313a', '\x6f76657264756500ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (17, 1, 0, 0, 1577836801095, NULL, 1577851201095, 1577851201095, 0, 0, 3, '\x6275737900ff275c313a', NULL, NULL, NULL, '\x313a30313a30383a313434303030303032333a6964206f76657264756520626568696e6400ff275c313a31303a6275737900ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32363a76616c7565206f76657264756520626568696e6400ff275c313a', '\x6f76657264756520626568696e6400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (11, 1, 0, 0, 1577836801095, 1577847601095, 4605292801095, 1577847601095, 42, 0, 2, '\x616c6f6e6500ff275c313a', NULL, NULL, NULL, '\x323a3432383a313038303030303031333a3330323734353630303030303032303a6964207761732064656c6179656400ff275c313a31313a616c6f6e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565207761732064656c6179656400ff275c313a', '\x7761732064656c6179656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (12, 1, 0, 0, 1577836801095, NULL, NULL, NULL, 1, 0, 0, '\x6c696e6500ff275c313a', NULL, NULL, NULL, '\x313a31313a30313a3031343a696420666972737400ff275c313a31303a6c696e6500ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a31373a76616c756520666972737400ff275c313a', '\x666972737400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (18, 2, 0, 2920506293688507956, 1577836801096, NULL, NULL, 1577840401097, 0, 1, 1, NULL, NULL, NULL, '\x6265666f726520746865206c6170736500ff275c313a', '\x313a30313a30313a3032303a6964206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32333a76616c7565206c6f636b206c617073656400ff275c313a', '\x6c6f636b206c617073656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (19, 2, 0, 2920506293688507958, 1577836801098, NULL, NULL, 1577840401100, 0, 2, 1, NULL, NULL, NULL, NULL, '\x313a30313a30313a3032353a6964206c617374206c6f636b206c617073656400ff275c313a303a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a32383a76616c7565206c617374206c6f636b206c617073656400ff275c313a', '\x6c617374206c6f636b206c617073656400ff275c313a');
INSERT INTO public.activo_messages (id, queue, owner, token, sent, start, expires, due, priority, deliveries, stage, session, reason, error, checkpoint, head, body) OVERRIDING SYSTEM VALUE VALUES (21, 2, 1474206353553786886, 0, 1577836801100, NULL, NULL, 1577840401102, 0, 0, 0, '\x6b65707400ff275c313a', NULL, NULL, NULL, '\x313a30313a30313a3033303a6964206b65707420666f722069747320726563656976657200ff275c313a31303a6b65707400ff275c313a31313a7265706c7900ff275c313a31373a636f7272656c6174696f6e00ff275c313a353a656d707479303a393a6b657900ff275c313a33333a76616c7565206b65707420666f722069747320726563656976657200ff275c313a', '\x6b65707420666f722069747320726563656976657200ff275c313a');


--
-- Data for Name: activo_queues; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, length) OVERRIDING SYSTEM VALUE VALUES (1, 'lasting', 3153600000000, 3, 50, 5000, 3122064000000, '\x6c617374696e67206c6162656c00ff275c313a', 13);
INSERT INTO public.activo_queues (id, name, lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, label, length) OVERRIDING SYSTEM VALUE VALUES (2, 'lapsed', 3600000, 2, 0, 6000, 7200000, '\x6c6170736564206c6162656c', 0);


--
-- Data for Name: activo_seen; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642072656a656374656400ff275c313a', 4699900801064);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x69642065786861757374656400ff275c313a', 4699900801072);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206578706972656400ff275c313a', 4699900801084);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420626568696e64206c6f636b656400ff275c313a', 4699900801087);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206c6f636b656400ff275c313a', 4699900801087);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706f7374706f6e656400ff275c313a', 4699900801088);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420636f6d706c6574656400ff275c313a', 4699900801090);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 4699900801090);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206661696c6564206f6e636500ff275c313a', 4699900801092);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420666972737400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756500ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964206f76657264756520626568696e6400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420706c61696e00ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207363686564756c656400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207365636f6e6400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x696420746869726400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (1, '\x6964207761732064656c6179656400ff275c313a', 4699900801095);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c6f636b206c617073656400ff275c313a', 1577844001096);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206c617374206c6f636b206c617073656400ff275c313a', 1577844001098);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x696420636f6d706c6574656400ff275c313a', 1577844001100);
INSERT INTO public.activo_seen (queue, id, until) VALUES (2, '\x6964206b65707420666f722069747320726563656976657200ff275c313a', 1577844001100);


--
-- Name: activo_messages_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_messages_id_seq', 21, true);


--
-- Name: activo_queues_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.activo_queues_id_seq', 2, true);


--
-- Name: activo_messages activo_messages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_messages
    ADD CONSTRAINT activo_messages_pkey PRIMARY KEY (id);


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
-- Name: activo_seen activo_seen_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.activo_seen
    ADD CONSTRAINT activo_seen_pkey PRIMARY KEY (queue, id);


--
-- Name: activo_dead; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_dead ON public.activo_messages USING btree (queue, id) WHERE (stage = 4);


--
-- Name: activo_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_due ON public.activo_messages USING btree (queue, due) WHERE (due IS NOT NULL);


--
-- Name: activo_kept; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_kept ON public.activo_messages USING btree (queue, owner) WHERE ((stage = 2) AND (owner <> 0));


--
-- Name: activo_ready; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_ready ON public.activo_messages USING btree (queue, owner, priority DESC, id) WHERE (stage = 0);


--
-- Name: activo_session; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_session ON public.activo_messages USING btree (queue, session, id) WHERE (session IS NOT NULL);


--
-- Name: activo_until; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX activo_until ON public.activo_seen USING btree (queue, until);


--
-- PostgreSQL database dump complete
--


