// What PostgresBroker compiles separately. It is included after postgres_broker.hpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "activo/mq/detail/client/own_threads.hpp"
#include "activo/mq/detail/postgres/schema.hpp"
#include "activo/mq/detail/postgres/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

ACTIVO_DETAIL_COMPILED PostgresBroker::PostgresBroker(std::string address,
                                                      const PostgresOptions& options)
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

ACTIVO_DETAIL_COMPILED void PostgresBroker::send_in(PGconn* connection, const Queue& queue,
                                                    Message message) {
  detail::check(message);
  store_of(*detail::Access::inside(queue)).guest().send(connection, message);
}

ACTIVO_DETAIL_COMPILED void PostgresBroker::complete_in(PGconn* connection, Delivery& delivery,
                                                        const std::string& result) {
  detail::LockedMessage& held = *detail::Access::inside(delivery);
  detail::PostgresStore& store = store_of(*held.receiver);
  detail::check_body_size("the result", result.size(), store);
  held.complete_in_transaction([&] {
    // The user's transaction must not lock the row that says the receiver keeps its sessions.
    detail::on_the_side([&] { held.receiver->keep_sessions(); });
    return store.guest().complete(connection, held.claim.lock, result, held.record_in_store);
  });
}

ACTIVO_DETAIL_COMPILED detail::PostgresStore& PostgresBroker::store_of(
    const detail::Receiver& receiver) {
  return detail::store_as<detail::PostgresStore>(receiver.store(), kind);
}

ACTIVO_DETAIL_COMPILED detail::PostgresSchema PostgresBroker::prepare(const std::string& queue,
                                                                      bool may_create) {
  // Workers lock the tables in any order, so a migration may lose many a deadlock.
  constexpr int most_tries = 30;
  return pool_->use(
      [&](detail::PostgresConnection& connection) {
        return detail::prepare_schema(connection, queue, may_create);
      },
      most_tries);
}

ACTIVO_DETAIL_COMPILED std::shared_ptr<detail::PostgresStore> PostgresBroker::stored(
    const detail::PostgresSchema& schema, const std::string& name) {
  if (schema.version == 0) return nullptr;
  const detail::Rows row = detail::PostgresQueue::row_named(*pool_, name);
  if (row.size() == 0) return nullptr;
  if (!server_) {
    server_ = detail::without_signals([&] {
      return std::make_shared<detail::PostgresServer>(pool_, address_, options_.poll_interval);
    });
  }
  return detail::make_store<detail::PostgresStore>(kind, server_, schema.name, name, row);
}

// This looks for the queue before inserting it, since a role that only uses the queue may lack
// the right to insert.
ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> PostgresBroker::open_store(
    const std::string& name, const QueueOptions& options) {
  for (const detail::PostgresSchema schema = prepare(name, true);;) {
    if (std::shared_ptr<Store> found = stored(schema, name)) return found;
    pool_->run(R"(
        INSERT INTO activo_queues (name, lock_duration, max_deliveries, max_length, max_body_size,
                                   duplicate_window, max_locked, rate_limit, rate_period,
                                   keep_completed, label)
        SELECT $1::text, v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], $3::bytea
        FROM (SELECT $2::int8[]) options(v) ON CONFLICT DO NOTHING)",
               {name, detail::wire::array(detail::numbers_of(options)), options.label});
  }
}

ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> PostgresBroker::open_stored_queue(
    const std::string& name) {
  return stored(prepare(name, false), name);
}

ACTIVO_DETAIL_COMPILED std::set<std::string> PostgresBroker::stored_queue_names() {
  std::set<std::string> names;
  if (prepare("", false).version == 0) return names;
  const detail::Rows rows = pool_->run("SELECT name FROM activo_queues", {});
  for (int i = 0; i < rows.size(); ++i) names.insert(rows.text(i, 0));
  return names;
}

ACTIVO_DETAIL_COMPILED bool PostgresBroker::remove_stored_queue(const std::string& name) {
  const auto store = stored(prepare(name, false), name);
  return store && store->delete_queue();
}

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
