// What SqliteBroker compiles separately. It is included after sqlite_broker.hpp.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/sqlite/queue.hpp"
#include "activo/mq/detail/table/table_store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

namespace detail {

using SqliteStore = TableStore<SqliteQueue>;
inline constexpr const char* sqlite_kind = "an SqliteBroker";

inline SqliteQueue& sqlite_queue_of(const Receiver& receiver) {
  return store_as<SqliteStore>(receiver.store(), sqlite_kind).source();
}

inline bool apply_change(SqliteTable& table, Store::Lock lock, Store::Action action,
                         const std::string& text = {}) {
  Store::Change one{lock, action, text};
  QueueRules{table}.change({&one, &one + 1});
  return one.applied;
}

inline std::shared_ptr<SqliteStore> find_sqlite_store(
    const std::shared_ptr<SqliteDatabase>& database, const std::string& name) {
  std::shared_ptr<SqliteStore> store;
  database->read([&](SqliteConnection& connection) {
    SqliteConnection::Query row{connection,
                                "SELECT number, identity FROM activo_queues WHERE name = ?", name};
    if (!row.next()) return;
    store = make_store<SqliteStore>(sqlite_kind, database, name, row.number(0), row.number(1));
    store->source().table_on(connection);
  });
  return store;
}

}  // namespace detail

ACTIVO_DETAIL_COMPILED SqliteBroker::SqliteBroker(const std::filesystem::path& file,
                                                  const SqliteOptions& options)
    : database_(std::make_shared<detail::SqliteDatabase>(file.string(), options.shared,
                                                         options.must_exist)) {}

ACTIVO_DETAIL_COMPILED void SqliteBroker::send_in(sqlite3* connection, const Queue& queue,
                                                  Message message) {
  detail::SqliteQueue& stored = detail::sqlite_queue_of(*detail::Access::inside(queue));
  detail::check(message);
  std::vector<Message> one;
  one.push_back(std::move(message));
  bool fits = false;
  stored.transact_in(connection,
                     [&](auto& table) { fits = detail::QueueRules{table}.send(one).has_value(); });
  if (!fits) detail::throw_full(stored.options());
}

ACTIVO_DETAIL_COMPILED void SqliteBroker::complete_in(sqlite3* connection, Delivery& delivery,
                                                      const std::string& result) {
  detail::LockedMessage& held = *detail::Access::inside(delivery);
  detail::SqliteQueue& stored = detail::sqlite_queue_of(*held.receiver);
  held.abandon_unless_busy = [&stored, &store = held.receiver->store(), lock = held.claim.lock] {
    constexpr detail::Millis patience{20};
    stored.transact([&](auto& table) { detail::apply_change(table, lock, Store::Action::abandon); },
                    detail::Purpose::other, patience);
    store.notify();
  };
  held.complete_in_transaction([&] {
    bool applied = false;
    stored.transact_in(connection, [&](auto& table) {
      detail::check_size("the result", result.size(), table.options().max_body_size);
      applied = detail::apply_change(table, held.claim.lock, Store::Action::complete, result);
    });
    return applied;
  });
}

ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> SqliteBroker::open_store(
    const std::string& name, const QueueOptions& options) {
  for (;;) {  // Another process may remove the queue as soon as it has been created.
    if (std::shared_ptr<Store> found = detail::find_sqlite_store(database_, name)) return found;
    database_->transact([&](detail::SqliteConnection& connection) {
      connection.run("UPDATE activo_format SET last_number = last_number + 1");
      connection.run(R"(INSERT OR IGNORE INTO activo_queues
          SELECT last_number, random(), random(), 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0
          FROM activo_format)",
                     name, options.lock_duration.count(), options.max_deliveries,
                     options.max_length, options.max_body_size, options.duplicate_window.count(),
                     options.label, options.max_locked, options.rate_limit,
                     options.rate_period.count(), options.keep_completed.count());
    });
  }
}

ACTIVO_DETAIL_COMPILED std::shared_ptr<Store> SqliteBroker::open_stored_queue(
    const std::string& name) {
  return detail::find_sqlite_store(database_, name);
}

ACTIVO_DETAIL_COMPILED std::set<std::string> SqliteBroker::stored_queue_names() {
  std::set<std::string> names;
  database_->read([&](detail::SqliteConnection& connection) {
    detail::SqliteConnection::Query row{connection, "SELECT name FROM activo_queues"};
    while (row.next()) names.insert(row.text(0));
  });
  return names;
}

ACTIVO_DETAIL_COMPILED bool SqliteBroker::remove_stored_queue(const std::string& name) {
  const std::shared_ptr<detail::SqliteStore> store = detail::find_sqlite_store(database_, name);
  return store && detail::purge_and_delete(*store, [&] {
           store->source().transact([](detail::SqliteTable& table) { table.delete_queue(); });
         });
}

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
