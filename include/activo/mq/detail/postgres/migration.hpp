// How the tables of an older format become those of tables.hpp.
//
// Programs of the older release may still be running. Their calls fail, also those that were
// waiting for the migration's locks, since each needs a function or a column that has gone.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Each role gets on the added tables what it needs to go on with its work, and no more.
inline constexpr const char* postgres_from_format_1 = R"(
LOCK TABLE activo_messages, activo_seen, activo_queues;
DROP INDEX activo_ready, activo_kept, activo_dead, activo_due, activo_session;

DO $$
DECLARE r record;
BEGIN
  FOR r IN SELECT DISTINCT name, privilege_type AS privilege,
      has_table_privilege(role, oid, 'INSERT') AND NOT has_table_privilege(role, oid, 'DELETE')
        AS only_sends,
      has_column_privilege(role, 'activo_queues', 'length', 'UPDATE') AS keeps_length
    FROM pg_class, aclexplode(relacl), LATERAL (
      SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END,
             CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) who(role, name)
    WHERE oid = 'activo_messages'::regclass
  LOOP
    IF NOT r.only_sends THEN
      EXECUTE format('GRANT %s ON activo_lengths, activo_receivers, activo_schedules TO %s',
                     r.privilege, r.name);
      CONTINUE WHEN r.privilege <> 'UPDATE';
      EXECUTE 'GRANT INSERT, DELETE ON activo_lengths, activo_receivers TO ' || r.name;
    ELSIF r.keeps_length THEN
      EXECUTE 'GRANT SELECT, INSERT, UPDATE ON activo_lengths TO ' || r.name;
    END IF;
  END LOOP;
END $$;

-- The fourth field of a head. A damaged head has no id.
CREATE FUNCTION activo_id_in(head bytea) RETURNS bytea LANGUAGE plpgsql AS $$
DECLARE place int := 1; size int := 0; digits text;
BEGIN
  FOR field IN 1..4 LOOP
    place := place + size;
    digits := split_part(encode(substr(head, place, 5), 'escape'), ':', 1);
    IF digits = '' OR ltrim(digits, '0123456789') <> '' THEN RETURN ''; END IF;
    size := digits::int;
    place := place + length(digits) + 1;
  END LOOP;
  RETURN CASE WHEN size <= 1024 THEN substr(head, place, size) ELSE '' END;
END $$;

INSERT INTO activo_lengths (queue, part)
  SELECT id, length FROM activo_queues WHERE max_length > 0;
ALTER TABLE activo_queues DROP length, ADD identity int8 NOT NULL UNIQUE DEFAULT activo_random(),
  ADD edition int8 NOT NULL DEFAULT activo_random();

-- In format 1, a ready row was due when its owner lost it.
INSERT INTO activo_receivers SELECT queue, owner, coalesce(max(due), 0) FROM activo_messages
  WHERE stage = 0 AND owner <> 0 GROUP BY queue, owner;
ALTER TABLE activo_messages RENAME id TO number;
ALTER TABLE activo_messages ADD id bytea;
ALTER TABLE activo_messages ALTER id TYPE bytea USING activo_id_in(head), ALTER id SET NOT NULL,
  ALTER due TYPE int8 USING CASE stage WHEN 0 THEN expires ELSE due END;
DROP FUNCTION activo_id_in;
)";

// A user's transaction locks activo_queues first. The same order here keeps it out of a deadlock.
inline constexpr const char* postgres_from_format_2 = R"(
LOCK TABLE activo_queues, activo_messages, activo_seen, activo_lengths, activo_receivers,
  activo_schedules;
ALTER TABLE activo_queues RENAME revision TO edition;
UPDATE activo_queues SET edition = activo_random();
ALTER TABLE activo_schedules ADD last int8 NOT NULL DEFAULT 0, ADD oldest int8 NOT NULL DEFAULT 0;
CREATE INDEX activo_schedule_last ON activo_schedules ((queue + 0), (next - period))
  WHERE period > 0;

-- Tables that have this function came from format 1, by a migration that gave too much to the roles
-- that only send.
DO $$
DECLARE sender text;
BEGIN
  FOR sender IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, aclexplode(relacl)
    WHERE oid = 'activo_messages'::regclass AND privilege_type = 'INSERT'
      AND to_regproc('activo_requeue') IS NOT NULL AND NOT has_table_privilege(
        CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END, oid, 'DELETE')
  LOOP
    EXECUTE 'REVOKE ALL ON activo_receivers, activo_schedules FROM ' || sender;
  END LOOP;
END $$;
)";

// Follows either of the above. The functions that it does not drop are replaced in place, so they
// keep their grants and whatever depends on them. It lists them in the setting activo.kept.
inline constexpr const char* postgres_from_any_format = R"(
ALTER TABLE activo_format REPLICA IDENTITY FULL, ALTER version SET DEFAULT 3;
UPDATE activo_format SET version = DEFAULT;
ALTER TABLE activo_messages ADD together bool NOT NULL DEFAULT false,
  ADD excused int4 NOT NULL DEFAULT 0, ADD locked int8, ADD holder bytea, ADD result bytea;
ALTER TABLE activo_queues ADD max_locked int8 NOT NULL DEFAULT 0,
  ADD rate_limit int8 NOT NULL DEFAULT 0, ADD rate_period int8 NOT NULL DEFAULT 1000,
  ADD keep_completed int8 NOT NULL DEFAULT 0, ADD paused bool NOT NULL DEFAULT false;

-- The older formats do not say when a lock began, so it counts from its last renewal.
UPDATE activo_messages SET locked = due - lock_duration FROM activo_queues q
  WHERE q.id = queue AND stage = 1;

DO $$
DECLARE r record;
BEGIN
  FOR r IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS name,
      privilege_type FROM pg_class, aclexplode(relacl) WHERE oid = 'activo_receivers'::regclass
  LOOP
    EXECUTE format('GRANT %s ON activo_rates TO %s', r.privilege_type, r.name);
  END LOOP;
END $$;

DO $$
DECLARE old text;
BEGIN
  FOR old IN SELECT p.oid::regprocedure FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = current_schema() AND proname ~ ('^activo_(add|add_length|be_brief|cancel_every|'
      'catch_up|change|claim|complete_in|count|counts|dead_heads|delete_queue|do_due|drop_silent|'
      'enter|enter_alone|fail|field|find|forget_ids|has_room|hold_sessions|join|join_lengths|keep|'
      'lock_key|lock_row|lock_sessions|numbers|offer|peek|promote|remove|remove_some|requeue|'
      'requeue_some|require|send|send_every|send_in|send_some|session_key|set_options|take_out|'
      'tick)$')
  LOOP
    EXECUTE 'DROP FUNCTION ' || old;
  END LOOP;
  PERFORM set_config('activo.kept', array_agg(oid)::text, true) FROM pg_proc
    WHERE proname LIKE 'activo\_%';
END $$;
)";

// Comes last. Every role needs activo_now(), so whoever may call that may call the new functions.
inline constexpr const char* postgres_function_grants = R"(
DO $$
DECLARE f record; grants aclitem[]; name text;
BEGIN
  SELECT coalesce(proacl, acldefault('f', proowner)) INTO grants FROM pg_proc
    WHERE oid = 'activo_now()'::regprocedure;
  FOR f IN SELECT oid::regprocedure AS signature, coalesce(proacl, acldefault('f', proowner)) AS acl
    FROM pg_proc WHERE proname LIKE 'activo\_%' AND pg_function_is_visible(oid)
      AND oid <> ALL (current_setting('activo.kept')::oid[])
  LOOP
    CONTINUE WHEN f.acl = grants;
    FOR name IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                FROM aclexplode(f.acl)
    LOOP
      EXECUTE format('REVOKE ALL ON FUNCTION %s FROM %s', f.signature, name);
    END LOOP;
    FOR name IN SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                FROM aclexplode(grants)
    LOOP
      EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', f.signature, name);
    END LOOP;
  END LOOP;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
