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
#include "activo/mq/detail/sqlite/guest.hpp"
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
    read([](const SqliteTable&) {});
  }

  template <class Work>
  void read(Work work) {
    database_->read([&](SqliteConnection& connection) { use(connection, work); });
  }

  template <class Work>
  void transact(Work work, Purpose purpose = Purpose::other,
                Millis patience = SqliteDatabase::usual_patience) {
    database_->transact([&](SqliteConnection& connection) { use(connection, work); }, purpose,
                        patience);
  }

  // Calls `work(table)` inside the transaction that is open on the user's connection.
  template <class Work>
  void transact_in(sqlite3* handle, Work work) {
    SqliteGuest{handle}.transact([&](SqliteConnection& connection) { use(connection, work); });
  }

  // This also brings the options up to date.
  SqliteTable table_on(SqliteConnection& connection) {
    SqliteConnection::Query row{connection, R"(
      SELECT edition, length, lock_duration, max_deliveries, max_length, max_body_size,
             duplicate_window, label FROM activo_queues WHERE number = ? AND identity = ?)",
                                number_, identity_};
    if (!row.next()) connection.fail_as_gone("the queue '" + name_ + "'");
    const std::lock_guard lock{mutex_};
    if (edition_ != row.number(0)) {
      options_.set({Millis{row.number(2)}, static_cast<int>(row.number(3)),
                    static_cast<std::size_t>(row.number(4)),
                    static_cast<std::size_t>(row.number(5)), Millis{row.number(6)}, row.text(7)});
      edition_ = row.number(0);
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
  std::optional<std::int64_t> edition_;
  CurrentOptions options_{{}};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
