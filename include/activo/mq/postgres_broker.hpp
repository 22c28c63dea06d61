// Queues for many machines, on a PostgreSQL server. Link activo::postgres.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/own_threads.hpp"
#include "activo/mq/detail/postgres_schema.hpp"
#include "activo/mq/detail/postgres_store.hpp"

namespace activo::mq {

struct PostgresOptions {
  /// Shared by all threads. One more listens for news.
  std::size_t max_connections = 4;
  /// The longest wait for a free connection, for each host to connect, and for an answer. Up to an
  /// hour. Keep it below a third of the lock duration, so that a renewal can be tried again.
  std::chrono::milliseconds timeout{10'000};
  /// How often an idle receiver looks for itself, in case a notification was lost.
  std::chrono::milliseconds poll_interval{2000};
};

/// It connects, and creates its tables, on the first open(). A lost connection is made again by the
/// next call. The call that lost it throws OutcomeUnknown. A queue whose tables have been dropped
/// or replaced throws QueueGone.
class PostgresBroker final : public Broker {
 public:
  /// `address` is any libpq connection string or URI. No error repeats its password.
  explicit PostgresBroker(std::string address, const PostgresOptions& options = {})
      : address_(std::move(address)), options_(options) {
    detail::check_address(address_);
    detail::require(options.max_connections >= 1 && options.max_connections <= 1000,
                    "max_connections must be from 1 to 1000");
    detail::require(options.timeout.count() > 0 && options.timeout <= std::chrono::hours{1},
                    "timeout must be positive, and an hour at most");
    detail::require(options.poll_interval.count() > 0, "poll_interval must be positive");
    pool_ =
        std::make_shared<detail::PostgresPool>(address_, options.max_connections, options.timeout);
  }

 private:
  // Tables in a later schema of the search_path may be another application's, or this one's from
  // before the first schema was there. Neither sharing nor hiding them is safe without being told.
  static void refuse_if_in_later_schema(detail::PostgresConnection& connection,
                                        const std::string& queue) {
    const detail::Rows schemas = connection.run(R"(
      SELECT quote_ident(nspname), quote_ident(current_schema())
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE relname = 'activo_queues' AND pg_table_is_visible(c.oid)
        AND has_table_privilege(c.oid, 'SELECT'))");
    const char* const in_use = R"(
      SELECT EXISTS (SELECT FROM activo_queues WHERE name = $1) OR EXISTS (TABLE activo_messages))";
    if (schemas.size() == 0 || connection.run(in_use, {queue}).number(0, 0) == 0) return;
    const std::string later = schemas.text(0, 0);
    const std::string first = schemas.text(0, 1);
    connection.script("ROLLBACK");
    throw BrokerError{detail::postgres_prefix + ("the schema " + later) +
                      " has activo's tables, but " + first +
                      " comes first in the search_path. To go on with those queues, set the "
                      "search_path to " +
                      later + "; for new tables, set it to " + first +
                      " alone. In a connection string, that is options=-csearch_path=NAME"};
  }

  // Returns the table of queues, with its schema. The lock makes those who start at once take
  // turns.
  static std::string prepare_schema(detail::PostgresConnection& connection,
                                    const std::string& queue) {
    connection.script("BEGIN; SELECT pg_advisory_xact_lock(1633907830, 0)");
    const detail::Rows first = connection.run(R"(
      SELECT quote_ident(current_schema()), EXISTS (
        SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relname = 'activo_format' AND nspname = current_schema()))");
    if (first.number(0, 1) == 0) {
      refuse_if_in_later_schema(connection, queue);
      connection.script(std::string{detail::postgres_tables} + detail::postgres_rules +
                        detail::postgres_operations);
    }
    connection.script("COMMIT");
    const std::int64_t version =
        connection.run("SELECT max(version) FROM activo_format").number(0, 0);
    if (version > detail::postgres_format) {
      throw BrokerError{detail::postgres_prefix +
                        ("the tables have format version " + std::to_string(version)) +
                        ", which needs a newer release of activo"};
    }
    return first.text(0, 0) + ".activo_queues";
  }

  std::shared_ptr<Store> open_store(const std::string& name, const QueueOptions& options) override {
    if (!server_) {
      const std::string table = pool_->use(
          [&](detail::PostgresConnection& connection) { return prepare_schema(connection, name); });
      server_ = detail::without_signals([&] {
        return std::make_shared<detail::PostgresServer>(pool_, table, address_, options_.timeout);
      });
    }
    const auto number = [](auto value) {
      return detail::wire::of(static_cast<std::int64_t>(value));
    };
    pool_->run(R"(
      INSERT INTO activo_queues (name, lock_duration, max_deliveries, max_length, max_body_size,
                                 duplicate_window, label)
      SELECT $1, $2, $3, $4, $5, $6, $7 WHERE NOT EXISTS (SELECT FROM activo_queues WHERE name = $1)
      ON CONFLICT DO NOTHING)",
               {name, number(options.lock_duration.count()), number(options.max_deliveries),
                number(options.max_length), number(options.max_body_size),
                number(options.duplicate_window.count()), options.label});
    const detail::Rows row = pool_->run("SELECT * FROM activo_queues WHERE name = $1", {name});
    const QueueOptions stored{
        detail::Millis{row.number(0, 2)},           static_cast<int>(row.number(0, 3)),
        static_cast<std::size_t>(row.number(0, 4)), static_cast<std::size_t>(row.number(0, 5)),
        detail::Millis{row.number(0, 6)},           row.text(0, 7)};
    return std::make_shared<detail::PostgresStore>(server_, row.number(0, 0), name, stored,
                                                   options_.poll_interval);
  }

  const std::string address_;
  const PostgresOptions options_;
  std::shared_ptr<detail::PostgresPool> pool_;
  std::shared_ptr<detail::PostgresServer> server_;
};

}  // namespace activo::mq
