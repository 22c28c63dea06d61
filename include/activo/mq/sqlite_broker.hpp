// Durable queues for the processes of one machine, with no server. Link activo::sqlite.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "activo/mq/detail/sqlite/queue.hpp"
#include "activo/mq/detail/table/table_store.hpp"
#include "activo/mq/mq.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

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
  explicit SqliteBroker(const std::filesystem::path& file, const SqliteOptions& options = {})
      : database_(std::make_shared<detail::SqliteDatabase>(file.string(), options.shared,
                                                           options.must_exist)) {}

  /// Sends inside the transaction that is open on `connection`, which is the caller's own
  /// connection to this file. It throws as Queue::send does, and the transaction can then go on,
  /// unless the error is TransactionLost.
  void send_in(sqlite3* connection, const Queue& queue, Message message) {
    detail::SqliteQueue& stored = source_of(*detail::Access::inside(queue));
    detail::check(message);
    std::vector<Message> one;
    one.push_back(std::move(message));
    bool fits = false;
    stored.transact_in(connection,
                       [&](auto& table) { fits = detail::QueueRules{table}.send(one); });
    if (!fits) detail::throw_full(stored.options());
  }

  /// Completes the delivery inside the transaction that is open on `connection`. If this throws
  /// LockLost, the caller must roll back. After a rollback, the delivery still holds its message.
  void complete_in(sqlite3* connection, Delivery& delivery) {
    detail::LockedMessage& held = *detail::Access::inside(delivery);
    detail::SqliteQueue& stored = source_of(*held.receiver);
    held.abandon_unless_busy = [&stored, lock = held.claim.lock] {
      constexpr detail::Millis patience{20};
      stored.transact([&](auto& table) { apply(table, lock, Store::Action::abandon); },
                      detail::Purpose::other, patience);
    };
    held.complete_in_transaction([&] {
      bool applied = false;
      stored.transact_in(connection, [&](auto& table) {
        applied = apply(table, held.claim.lock, Store::Action::complete);
      });
      return applied;
    });
  }

 private:
  using SqliteStore = detail::TableStore<detail::SqliteQueue>;
  static constexpr const char* kind = "an SqliteBroker";

  static detail::SqliteQueue& source_of(const detail::Receiver& receiver) {
    return detail::store_as<SqliteStore>(receiver.store(), kind).source();
  }

  static bool apply(detail::SqliteTable& table, Store::Lock lock, Store::Action action) {
    Store::Change one{lock, action};
    detail::QueueRules{table}.change({&one, &one + 1});
    return one.applied;
  }

  std::shared_ptr<Store> open_store(const std::string& name, const QueueOptions& options) override {
    for (;;) {  // Another process may remove the queue as soon as it has been created.
      if (std::shared_ptr<Store> found = stored(name)) return found;
      database_->transact([&](detail::SqliteConnection& connection) {
        connection.run("UPDATE activo_format SET last_number = last_number + 1");
        connection.run(R"(INSERT OR IGNORE INTO activo_queues
          SELECT last_number, random(), random(), 0, ?, ?, ?, ?, ?, ?, ? FROM activo_format)",
                       name, options.lock_duration.count(), options.max_deliveries,
                       options.max_length, options.max_body_size, options.duplicate_window.count(),
                       options.label);
      });
    }
  }

  std::shared_ptr<Store> open_stored_queue(const std::string& name) override {
    return stored(name);
  }

  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    database_->read([&](detail::SqliteConnection& connection) {
      detail::SqliteConnection::Query row{connection, "SELECT name FROM activo_queues"};
      while (row.next()) names.insert(row.text(0));
    });
    return names;
  }

  bool remove_stored_queue(const std::string& name) override {
    const std::shared_ptr<SqliteStore> store = stored(name);
    return store && detail::purge_and_delete(*store, [&] {
             store->source().transact([](detail::SqliteTable& table) { table.delete_queue(); });
           });
  }

  std::shared_ptr<SqliteStore> stored(const std::string& name) {
    std::shared_ptr<SqliteStore> store;
    database_->read([&](detail::SqliteConnection& connection) {
      detail::SqliteConnection::Query row{
          connection, "SELECT number, identity FROM activo_queues WHERE name = ?", name};
      if (!row.next()) return;
      store = detail::make_store<SqliteStore>(kind, database_, name, row.number(0), row.number(1));
      store->source().table_on(connection);
    });
    return store;
  }

  std::shared_ptr<detail::SqliteDatabase> database_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
