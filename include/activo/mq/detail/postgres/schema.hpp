// Finding, making and migrating the tables on a server.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "activo/mq/detail/postgres/administration.hpp"
#include "activo/mq/detail/postgres/connection.hpp"
#include "activo/mq/detail/postgres/deliveries.hpp"
#include "activo/mq/detail/postgres/rules.hpp"
#include "activo/mq/detail/postgres/tables.hpp"
#include "activo/mq/detail/postgres/transactions.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Attaches the planner's settings to the functions that clients call, since a pooler keeps no
// session's settings. The functions that run on users' connections also get a fixed search_path.
inline constexpr const char* postgres_settings = R"(
DO $$
DECLARE f record;
BEGIN
  FOR f IN SELECT p.oid::regprocedure AS signature, proargnames[2] <> 'known' AS is_for_users
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = current_schema() AND proname LIKE 'activo\_%' AND proname NOT LIKE '%\_enter%'
      AND (proargnames[1] = 'who' OR proname = 'activo_enqueue')
  LOOP
    EXECUTE format('ALTER FUNCTION %s SET jit = off SET enable_seqscan = off '
      'SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off '
      'SET plan_cache_mode = force_generic_plan', f.signature);
    CONTINUE WHEN NOT f.is_for_users;
    EXECUTE format('ALTER FUNCTION %s SET search_path = %I, pg_temp', f.signature,
                   current_schema());
  END LOOP;
END $$;
)";

struct PostgresSchema {
  std::string name;          // The first schema of the search_path, quoted.
  std::int64_t version = 0;  // Zero if it has no tables.
};

inline PostgresSchema first_schema(PostgresConnection& connection) {
  const Rows first = connection.run(R"(
    SELECT quote_ident(current_schema()), EXISTS (
      SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relname = 'activo_format' AND nspname = current_schema()))");
  if (first.number(0, 1) == 0) return {first.text(0, 0)};
  const std::int64_t version =
      connection.run("SELECT max(version) FROM activo_format").number(0, 0);
  if (version > postgres_format) {
    throw BrokerError{postgres_prefix +
                      ("the tables have format version " + std::to_string(version)) +
                      ", which needs a newer release of activo"};
  }
  return {first.text(0, 0), version};
}

// Tables in a later schema of the search_path may be another application's. They may also be this
// application's, from before the first schema existed. Neither using nor ignoring them is safe, so
// the user must choose.
inline void refuse_if_in_later_schema(PostgresConnection& connection, const std::string& queue) {
  const Rows schemas = connection.run(R"(
    SELECT quote_ident(nspname), quote_ident(current_schema())
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relname = 'activo_queues' AND pg_table_is_visible(c.oid) AND nspname <> current_schema()
      AND has_table_privilege(c.oid, 'SELECT'))");
  const char* const in_use = R"(
    SELECT EXISTS (SELECT FROM activo_queues WHERE name = $1) OR EXISTS (TABLE activo_messages))";
  if (schemas.size() == 0 || connection.run(in_use, {queue}).number(0, 0) == 0) return;
  const std::string later = schemas.text(0, 0);
  const std::string first = schemas.text(0, 1);
  throw BrokerError{postgres_prefix + ("the schema " + later) + " has activo's tables, but " +
                    first +
                    " comes first in the search_path. To go on with those queues, set the "
                    "search_path to " +
                    later + "; for new tables, set it to " + first +
                    " alone. In a connection string, that is options=-csearch_path=NAME"};
}

// Creates or migrates the tables in one transaction. The advisory lock makes processes that start
// together take turns.
inline void make_or_migrate(PostgresConnection& connection) {
  connection.script(R"(
    BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
    SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1 min';
    SELECT pg_advisory_xact_lock(1633907830, 0))");
  const std::int64_t version = first_schema(connection).version;
  if (version == 1) {
    // What the migration creates must belong to the owner of the existing tables, even if a
    // superuser runs it.
    const Rows owner = connection.run(R"(
      SELECT relowner::regrole::text, pg_has_role(relowner, 'MEMBER') FROM pg_class
      WHERE oid = 'activo_messages'::regclass)");
    if (owner.number(0, 1) == 0) {
      throw BrokerError{
          postgres_prefix +
          ("the tables have format version 1, and only their owner " + owner.text(0, 0)) +
          " can migrate them"};
    }
    connection.script("SET LOCAL ROLE " + owner.text(0, 0) +
                      "; SELECT set_config('search_path', relnamespace::regnamespace::text, true) "
                      "FROM pg_class WHERE oid = 'activo_messages'::regclass");
  }
  if (version < postgres_format) {
    connection.script(std::string{postgres_basics} + postgres_side_tables +
                      (version == 1 ? postgres_from_format_1 : postgres_new_tables) +
                      postgres_indexes + postgres_rules + postgres_deliveries +
                      postgres_administration + postgres_transactions + postgres_settings);
  }
  connection.script("COMMIT");
}

// Migrates the tables if they have an older format, or creates them if they are missing and
// `may_create` is true.
inline PostgresSchema prepare_schema(PostgresConnection& connection, const std::string& queue,
                                     bool may_create) {
  PostgresSchema schema = first_schema(connection);
  if (schema.version == 0) refuse_if_in_later_schema(connection, queue);
  if (schema.version == postgres_format || (schema.version == 0 && !may_create)) return schema;
  // The server sends nothing during a migration, so the usual time-out would end a long one.
  if (schema.version > 0) connection.use_once_with(std::chrono::hours{1});
  make_or_migrate(connection);
  schema.version = postgres_format;
  return schema;
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
