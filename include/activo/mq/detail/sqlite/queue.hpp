// One queue in an SQLite database. It gives out the queue's table for a transaction, which may be
// the broker's own or the user's. Any thread may use it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "activo/mq/detail/client/current_options.hpp"
#include "activo/mq/detail/sqlite/database.hpp"
#include "activo/mq/detail/sqlite/table.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteQueue {
 public:
  using Table = SqliteTable;
  static constexpr Millis poll_interval{50};

  // The queue's options are the defaults until the first call of table_on().
  SqliteQueue(std::shared_ptr<SqliteDatabase> database, std::string name, std::int64_t number,
              std::int64_t identity)
      : database_(std::move(database)),
        name_(std::move(name)),
        number_(number),
        identity_(identity) {}

  const QueueOptions& options() const noexcept { return options_.get(); }

  void refresh() {
    database_->read([&](SqliteConnection& connection) { table_on(connection); });
  }

  template <class Work>
  void transact(Work work, Millis patience = SqliteDatabase::usual_patience) {
    database_->transact([&](SqliteConnection& connection) { use(connection, work); }, patience);
  }

  // Calls `work(table)` in a savepoint of the transaction that is open on the user's connection, so
  // that a failure changes nothing.
  template <class Work>
  void transact_in(sqlite3* handle, Work work) {
    require(handle != nullptr, "the connection is null");
    // Prepared statements are not kept after this call, as they would stop the user from closing
    // the connection.
    const char* const file = sqlite3_db_filename(handle, "main");
    SqliteConnection connection{handle,
                                "your connection to '" + std::string{file ? file : ""} + "'"};
    const sqlite3_int64 users_row = sqlite3_last_insert_rowid(handle);
    connection.script("SAVEPOINT activo");
    try {
      // A write comes first: SQLite waits for the write lock only in a transaction that has not
      // read.
      connection.script("DELETE FROM activo_format WHERE 0");
      use(connection, work);
      connection.script("RELEASE activo");
    } catch (...) {
      connection.try_script("ROLLBACK TO activo; RELEASE activo");
      sqlite3_set_last_insert_rowid(handle, users_row);
      throw;
    }
    sqlite3_set_last_insert_rowid(handle, users_row);
  }

  // This also brings the options up to date.
  SqliteTable table_on(SqliteConnection& connection) {
    SqliteConnection::Query row{connection, R"(
      SELECT revision, length, lock_duration, max_deliveries, max_length, max_body_size,
             duplicate_window, label FROM activo_queues WHERE number = ? AND identity = ?)",
                                number_, identity_};
    if (!row.next()) connection.fail_as_gone("the queue '" + name_ + "'");
    const std::lock_guard lock{mutex_};
    if (revision_ != row.number(0)) {
      options_.set({Millis{row.number(2)}, static_cast<int>(row.number(3)),
                    static_cast<std::size_t>(row.number(4)),
                    static_cast<std::size_t>(row.number(5)), Millis{row.number(6)}, row.text(7)});
      revision_ = row.number(0);
    }
    return {connection, number_, options(), row.number(1)};
  }

 private:
  template <class Work>
  void use(SqliteConnection& connection, Work& work) {
    SqliteTable table = table_on(connection);
    work(table);
    table.finish();
  }

  const std::shared_ptr<SqliteDatabase> database_;
  const std::string name_;
  const std::int64_t number_;
  const std::int64_t identity_;
  std::mutex mutex_;  // Keeps the next two in step.
  std::optional<std::int64_t> revision_;
  CurrentOptions options_{{}};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
