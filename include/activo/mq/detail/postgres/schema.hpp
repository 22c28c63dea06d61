// Finding, making and migrating the tables on a server.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "activo/mq/detail/postgres/administration.hpp"
#include "activo/mq/detail/postgres/allowance.hpp"
#include "activo/mq/detail/postgres/connection.hpp"
#include "activo/mq/detail/postgres/deliveries.hpp"
#include "activo/mq/detail/postgres/due.hpp"
#include "activo/mq/detail/postgres/looking.hpp"
#include "activo/mq/detail/postgres/migration.hpp"
#include "activo/mq/detail/postgres/numbering.hpp"
#include "activo/mq/detail/postgres/rules.hpp"
#include "activo/mq/detail/postgres/tables.hpp"
#include "activo/mq/detail/postgres/transactions.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The functions that run on users' connections carry the planner's settings, and a fixed
// search_path. The broker's own calls get the settings from activo_enter().
inline constexpr const char* postgres_settings = R"(
DO $$
DECLARE f regprocedure;
BEGIN
  FOR f IN SELECT p.oid FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname = current_schema()
      AND proname IN ('activo_send_in', 'activo_complete_in', 'activo_enqueue', 'activo_find')
  LOOP
    EXECUTE format('ALTER FUNCTION %s SET jit = off SET enable_seqscan = off '
      'SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off '
      'SET plan_cache_mode = force_generic_plan SET search_path = %I, pg_temp', f, current_schema());
  END LOOP;
END $$;
)";

struct PostgresSchema {
  std::string name;          // The first schema of the search_path, quoted.
  std::int64_t version = 0;  // Zero if it has no tables.
  bool is_renamed = false;   // Its functions still have another name in their search_path.

  bool is_ready() const noexcept { return version == postgres_format && !is_renamed; }
};

// The catalogue decides the format, because a restore or a replica can have the tables of one
// format with the row of another, or with no row.
inline PostgresSchema first_schema(PostgresConnection& connection) {
  const Rows first = connection.run(R"(
    WITH own AS (
      SELECT c.oid, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relname IN ('activo_format', 'activo_lengths') AND nspname = current_schema())
    SELECT quote_ident(current_schema()),
      (SELECT coalesce((SELECT pg_get_expr(adbin, adrelid)::int8 FROM pg_attrdef
                        WHERE adrelid = own.oid AND adnum = 1), (SELECT count(*) FROM own))
       FROM own WHERE relname = 'activo_format'),
      EXISTS (SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
              WHERE proname = 'activo_send_in' AND nspname = current_schema()
                AND format('search_path=%I, pg_temp', nspname) <> ALL (proconfig)))");
  PostgresSchema schema{first.text(0, 0), first.number(0, 1), first.number(0, 2) != 0};
  if (schema.version == 0) return schema;
  const std::int64_t newest = (std::max)(
      schema.version, connection.run("SELECT max(version) FROM activo_format").number(0, 0));
  if (newest > postgres_format) {
    throw BrokerError{postgres_prefix +
                      ("the tables have format version " + std::to_string(newest)) +
                      ", which needs a newer release of activo"};
  }
  return schema;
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

// What a migration creates must belong to the owner of the existing tables, even if a superuser
// runs it.
inline void become_owner(PostgresConnection& connection, const PostgresSchema& schema) {
  const Rows owner = connection.run(R"(
    SELECT relowner::regrole::text, pg_has_role(relowner, 'MEMBER') FROM pg_class
    WHERE oid = 'activo_messages'::regclass)");
  if (owner.number(0, 1) == 0) {
    const std::string cause =
        schema.version == postgres_format
            ? "the tables' schema has been renamed"
            : "the tables have format version " + std::to_string(schema.version);
    throw BrokerError{postgres_prefix + cause + ", and only their owner " + owner.text(0, 0) +
                      " can migrate them"};
  }
  connection.script("SET LOCAL ROLE " + owner.text(0, 0) +
                    "; SET LOCAL search_path = " + schema.name);
}

// The statements that bring the tables and functions from this format to the present one.
inline std::string script_from(std::int64_t version) {
  if (version == postgres_format) return postgres_settings;
  std::string sql = postgres_basics;
  if (version == 2) {
    sql += postgres_from_format_2;
  } else {
    sql = sql + postgres_side_tables +
          (version == 1 ? postgres_from_format_1 : postgres_new_tables) + postgres_indexes;
  }
  sql += postgres_rates_table;
  if (version > 0) sql += postgres_from_any_format;
  return sql + postgres_numbering + postgres_rules + postgres_due + postgres_allowance +
         postgres_deliveries + postgres_looking + postgres_administration + postgres_transactions +
         postgres_settings + (version > 0 ? postgres_function_grants : "");
}

// Creates or migrates the tables in one transaction. The advisory lock makes processes that start
// together take turns.
inline void make_or_migrate(PostgresConnection& connection) {
  connection.script(R"(
    BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0;
    SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1 min';
    SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on;
    SELECT pg_advisory_xact_lock(1633907830, 0))");
  if (const PostgresSchema schema = first_schema(connection); !schema.is_ready()) {
    if (schema.version > 0) become_owner(connection, schema);
    connection.script(script_from(schema.version));
  }
  connection.script("COMMIT");
}

// Migrates the tables if they have an older format or their schema a new name, or creates them if
// they are missing and `may_create` is true.
inline PostgresSchema prepare_schema(PostgresConnection& connection, const std::string& queue,
                                     bool may_create) {
  PostgresSchema schema = first_schema(connection);
  if (schema.version == 0) refuse_if_in_later_schema(connection, queue);
  if (schema.is_ready() || (schema.version == 0 && !may_create)) return schema;
  // The server sends nothing during a migration, so the usual time-out would end a long one.
  if (schema.version > 0) connection.use_once_with(std::chrono::hours{1});
  make_or_migrate(connection);
  return {schema.name, postgres_format};
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
