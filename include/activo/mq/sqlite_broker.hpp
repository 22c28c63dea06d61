// Durable queues for the processes of one machine, with no server. Link activo::sqlite.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>

#include <sqlite3.h>

#include "activo/mq/mq.hpp"

// Has <activo/src.hpp> compile this broker too.
#define ACTIVO_DETAIL_WITH_SQLITE

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

namespace detail {
class SqliteDatabase;
}  // namespace detail

struct SqliteOptions {
  /// The file may be the application's own database. The tables are all named activo_*, and its
  /// user_version, application_id and journal mode are left alone.
  bool shared = false;
  /// If true, the constructor throws BrokerError, and creates nothing, unless the file holds
  /// activo's tables already.
  bool must_exist = false;
};

/// A change is on disk once its call has returned. The file must be on a local file system. Do not
/// carry a broker or its queues across fork(). If the file is removed or replaced, its queues throw
/// QueueGone.
class SqliteBroker final : public Broker {
 public:
  /// Creates the file if it is missing, and migrates one from an earlier release. Throws
  /// BrokerError, and changes nothing, if it is not a queue file or is from a newer release.
  explicit ACTIVO_DETAIL_COMPILED SqliteBroker(const std::filesystem::path& file,
                                               const SqliteOptions& options = {});

  /// Sends inside the transaction that is open on `connection`, which is the caller's own
  /// connection to this file. It throws as Queue::send does, and the transaction can then go on,
  /// unless the error is TransactionLost.
  ACTIVO_DETAIL_COMPILED void send_in(sqlite3* connection, const Queue& queue, Message message);

  /// Completes the delivery inside the transaction that is open on `connection`. If this throws
  /// LockLost, the caller must roll back. After a rollback, the delivery still holds its message.
  /// `result` is as for Delivery::complete.
  ACTIVO_DETAIL_COMPILED void complete_in(sqlite3* connection, Delivery& delivery,
                                          const std::string& result = {});

 private:
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_store(const std::string& name,
                                                           const QueueOptions& options) override;
  ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> open_stored_queue(const std::string& name) override;
  ACTIVO_DETAIL_COMPILED std::set<std::string> stored_queue_names() override;
  ACTIVO_DETAIL_COMPILED bool remove_stored_queue(const std::string& name) override;
  bool has_limits_and_results() const noexcept override { return true; }

  std::shared_ptr<detail::SqliteDatabase> database_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/mq/detail/src/sqlite.hpp"
#endif
