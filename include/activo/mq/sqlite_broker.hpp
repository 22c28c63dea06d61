// Durable queues for the processes of one machine, with no server. Link activo::sqlite.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/sqlite_table.hpp"

namespace activo::mq {

/// Whatever has returned is on disk. The file must be on a local file system. Do not carry a broker
/// or its queues across fork(). If the file is removed or replaced, its queues throw QueueGone.
class SqliteBroker final : public Broker {
 public:
  /// Creates the file if it is missing. Throws BrokerError, and changes nothing, if it is not a
  /// queue file or is from a newer release.
  explicit SqliteBroker(const std::filesystem::path& file)
      : database_(std::make_shared<detail::SqliteDatabase>(file.string())) {}

 private:
  std::shared_ptr<Store> open_store(const std::string& name, const QueueOptions& options) override {
    std::shared_ptr<Store> opened;
    database_->transact([&] {
      database_->run("INSERT OR IGNORE INTO queues VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)", name,
                     options.lock_duration.count(), options.max_deliveries, options.max_length,
                     options.max_body_size, options.duplicate_window.count(), options.label);
      detail::SqliteDatabase::Query row{*database_, "SELECT * FROM queues WHERE name = ?", name};
      row.next();
      const QueueOptions stored{
          detail::Millis{row.number(2)},           static_cast<int>(row.number(3)),
          static_cast<std::size_t>(row.number(4)), static_cast<std::size_t>(row.number(5)),
          detail::Millis{row.number(6)},           std::string{row.bytes(7)}};
      opened = std::make_shared<detail::Ledger<detail::SqliteTable>>(
          stored, database_, row.number(0), name, stored.label);
    });
    return opened;
  }

  std::shared_ptr<detail::SqliteDatabase> database_;
};

}  // namespace activo::mq
