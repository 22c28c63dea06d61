// One queue in an SQLite database. It gives out the queue's table for a transaction, which may be
// the broker's own or the user's. Any thread may use it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "activo/mq/detail/sqlite/database.hpp"
#include "activo/mq/detail/sqlite/guest.hpp"
#include "activo/mq/detail/sqlite/table.hpp"
#include "activo/mq/detail/stores/current_options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteQueue {
 public:
  using Table = SqliteTable;
  static constexpr Millis poll_interval = SqliteWatcher::span;

  // The queue's options are the defaults until the first call of table_on().
  SqliteQueue(std::shared_ptr<SqliteDatabase> database, std::string name, std::int64_t number,
              std::int64_t identity)
      : database_(std::move(database)),
        name_(std::move(name)),
        number_(number),
        identity_(identity) {}
  SqliteQueue(const SqliteQueue&) = delete;
  SqliteQueue& operator=(const SqliteQueue&) = delete;
  ~SqliteQueue() {
    if (watched_) database_->watcher().forget(*watched_);
  }

  // `store` is the one that owns this.
  void watch_for(Store& store) { database_->watcher().watch(*(watched_ = &store)); }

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
    SqliteConnection::Query row{
        connection,
        "SELECT edition, length, paused FROM activo_queues WHERE number = ? AND identity = ?",
        number_, identity_};
    if (!row.next()) connection.fail_as_gone("the queue '" + name_ + "'");
    const std::lock_guard lock{mutex_};
    if (edition_ != row.number(0)) {
      options_.set(stored_options(connection));
      edition_ = row.number(0);
    }
    return {connection, number_, options(), database_->holder(), row.number(1), row.number(2) != 0};
  }

 private:
  QueueOptions stored_options(SqliteConnection& connection) const {
    SqliteConnection::Query row{connection, R"(
      SELECT lock_duration, max_deliveries, max_length, max_body_size, duplicate_window, max_locked,
             rate_limit, rate_period, keep_completed, label FROM activo_queues WHERE number = ?)",
                                number_};
    row.next();
    return options_from([&](int column) { return row.number(column); }, row.text(9));
  }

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
  std::atomic<Store*> watched_{nullptr};
  std::mutex mutex_;  // Keeps the next two in step.
  std::optional<std::int64_t> edition_;
  CurrentOptions options_{{}};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
