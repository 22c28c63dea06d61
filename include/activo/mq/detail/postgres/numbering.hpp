// Keeps the numbers of rows growing in a copy of the database. This is part of the stored format.
//
// A dump without data does not carry a sequence's value, and neither does logical replication. So
// a value from 2^62 on, which no real number reaches, means that the true value was lost. A
// sequence gets there by starting again, or when a replicated row is ahead of it. The numbers then
// go on from the clock, at 100 for each millisecond since 2020, which is beyond all that were used.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The function has its owner's rights, because the first to send may be any role. It takes only an
// identity column, so nobody can make it run a domain's check. The trigger for a requeue is not for
// each row, which would slow every update of the table.
inline constexpr const char* postgres_numbering = R"(
CREATE FUNCTION activo_renumber() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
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

CREATE TRIGGER activo_requeued BEFORE UPDATE OF number ON activo_messages
  FOR EACH STATEMENT EXECUTE FUNCTION activo_renumber();

DO $$
DECLARE name text; is_behind bool;
BEGIN
  FOREACH name IN ARRAY '{activo_messages, activo_lengths}'::text[] LOOP
    EXECUTE format('
      CREATE TRIGGER activo_new BEFORE INSERT ON %1$s
        FOR EACH ROW WHEN (NEW.number >= %2$s) EXECUTE FUNCTION activo_renumber();
      CREATE TRIGGER activo_replicated BEFORE INSERT ON %1$s
        FOR EACH ROW EXECUTE FUNCTION activo_renumber();
      ALTER TABLE %1$s ALTER number SET START WITH %2$s, ENABLE REPLICA TRIGGER activo_replicated',
      name, 1::int8 << 62);
    -- Tables that are being migrated may be such a copy already.
    EXECUTE format('SELECT number >= nextval(pg_get_serial_sequence(%1$L, ''number''))
                    FROM (SELECT max(number) FROM %1$s) newest(number) WHERE number > 0', name)
      INTO is_behind;
    IF is_behind THEN EXECUTE format('ALTER TABLE %s ALTER number RESTART', name); END IF;
  END LOOP;
END $$;
)";

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
