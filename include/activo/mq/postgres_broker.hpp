// Queues for many machines, on a PostgreSQL server. Link activo::postgres.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <set>
#include <string>

#include <libpq-fe.h>

#include "activo/mq/mq.hpp"

// Has <activo/src.hpp> compile this broker too.
#define ACTIVO_DETAIL_WITH_POSTGRES

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

namespace detail {
class PostgresPool;
struct PostgresSchema;
struct PostgresServer;
class PostgresStore;
}  // namespace detail

struct PostgresOptions {
  /// The connections are shared by all threads. One more connection listens for notifications.
  std::size_t max_connections = 4;
  /// The longest wait for a free connection, for each host to connect, and for the next byte of an
  /// answer. Up to an hour. Keep it below a third of the lock duration, so that a renewal can be
  /// tried again.
  std::chrono::milliseconds timeout{10'000};
  /// How often an idle receiver asks the server for messages, in case a notification was lost.
  std::chrono::milliseconds poll_interval{2000};
};

/// The broker connects on first use, and then migrates any tables of an earlier release. The first
/// open() creates the tables if they are missing. A call that loses its connection throws
/// OutcomeUnknown, and the next call connects again. A queue whose tables have been dropped or
/// replaced throws QueueGone.
class PostgresBroker final : public Broker {
 public:
  /// `address` is any libpq connection string or URI. No error repeats its password.
  explicit ACTIVO_DETAIL_COMPILED PostgresBroker(std::string address,
                                                 const PostgresOptions& options = {});

  /// Sends inside the transaction that is open on `connection`, which is the caller's own
  /// connection to this database. It throws as Queue::send does, and the transaction can then go
  /// on, unless the error is TransactionLost.
  ACTIVO_DETAIL_COMPILED void send_in(PGconn* connection, const Queue& queue, Message message);

  /// Completes the delivery inside the transaction that is open on `connection`. If this throws
  /// LockLost, the caller must roll back. After a rollback, the delivery still holds its message.
  /// `result` is as for Delivery::complete.
  ACTIVO_DETAIL_COMPILED void complete_in(PGconn* connection, Delivery& delivery,
                                          const std::string& result = {});

 private:
  static constexpr const char* kind = "a PostgresBroker";

  static ACTIVO_DETAIL_COMPILED detail::PostgresStore& store_of(const detail::Receiver& receiver);
  ACTIVO_DETAIL_COMPILED detail::PostgresSchema prepare(const std::string& queue, bool may_create);
  ACTIVO_DETAIL_COMPILED std::shared_ptr<detail::PostgresStore> stored(
      const detail::PostgresSchema& schema, const std::string& name);
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_store(const std::string& name,
                                                           const QueueOptions& options) override;
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_stored_queue(const std::string& name) override;
  ACTIVO_DETAIL_COMPILED std::set<std::string> stored_queue_names() override;
  ACTIVO_DETAIL_COMPILED bool remove_stored_queue(const std::string& name) override;
  bool has_limits_and_results() const noexcept override { return true; }

  const std::string address_;
  const PostgresOptions options_;
  std::shared_ptr<detail::PostgresPool> pool_;
  std::shared_ptr<detail::PostgresServer> server_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/mq/detail/src/postgres.hpp"
#endif
