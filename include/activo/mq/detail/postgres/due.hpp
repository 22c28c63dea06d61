// The server's functions for the work that comes due with time. They are part of the stored format,
// and use the names and locks of rules.hpp. One call does a bounded amount of that work, and skips
// the rows that others have locked.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

inline constexpr const char* postgres_due = R"(
-- Frees some of a receiver's sessions. The receiver stays due until none is left.
CREATE FUNCTION activo_drop_receiver(c activo_queues, who int8) RETURNS void LANGUAGE plpgsql AS $$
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

-- Handles the messages whose lock, delay, time to live or keeping has ended, and those that users'
-- transactions have left. Returns how many.
CREATE FUNCTION activo_move_on(c activo_queues, t int8) RETURNS int8 LANGUAGE plpgsql AS $$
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

-- Whether a schedule's message is 'scheduled', 'undone' or 'over', even if its row is overdue.
CREATE FUNCTION activo_progress(n int8, t int8) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN coalesce((
    SELECT CASE WHEN stage = 2 AND start > t THEN 'scheduled' ELSE 'undone' END
    FROM activo_messages
    WHERE number = n AND stage + 0 < 4 AND (stage + 0 = 1 OR (expires <= t) IS NOT TRUE)), 'over');
END $$;

-- Sends the message of a schedule that is due, unless an earlier one has yet to be done. Returns
-- false if the schedule stays due.
CREATE FUNCTION activo_tick(c activo_queues, s activo_schedules) RETURNS bool
LANGUAGE plpgsql AS $$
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

-- Returns how many messages and schedules it has handled. A schedule whose next time is more than a
-- period away is due too, because the clock has been set back.
CREATE FUNCTION activo_do_due(c activo_queues) RETURNS int8 LANGUAGE plpgsql AS $$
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

-- Does some of the work that is due. If any is left that was due at the time `asked`, it returns
-- that time for the next call, and otherwise 0. The first call passes 0, which means now. A lock
-- that has expired under a user's open transaction does not count. For a role that may not do
-- the work, it returns -1.
CREATE FUNCTION activo_catch_up(who int8, known int8, patience int8, INOUT asked int8,
  OUT moved int8) LANGUAGE plpgsql AS $$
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
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
