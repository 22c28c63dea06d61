// A Ledger's rows in SQLite. MemoryTable says what each member does. Each query names its index,
// and repeats that index's condition word for word, which a partial index needs.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/head.hpp"
#include "activo/mq/detail/ledger.hpp"
#include "activo/mq/detail/sqlite_database.hpp"

namespace activo::mq::detail {

class SqliteTable {
 public:
  static constexpr Millis poll_interval{50};

  SqliteTable(std::shared_ptr<SqliteDatabase> database, std::int64_t queue, std::string name,
              std::string label) noexcept
      : database_(std::move(database)),
        queue_(queue),
        name_(std::move(name)),
        label_(std::move(label)) {}

  // The wall clock, since times must outlast a reboot. All who share the file share the machine.
  template <class Work>
  void transact(Work work) {
    database_->transact([&] {
      // Once a backup has been restored into the file, the number may be another queue's.
      if (database_->number("SELECT 1 FROM queues WHERE id = ? AND name = ? AND label = ?", queue_,
                            name_, label_) == 0) {
        database_->fail_as_gone("the queue '" + name_ + "'");
      }
      work(std::chrono::floor<Millis>(std::chrono::system_clock::now().time_since_epoch()).count());
    });
  }

  std::int64_t insert(const Row& row, const Message& message) {
    database_->run(R"(
      INSERT INTO messages (queue, stage, priority, session, owner, token, deliveries, sent, start,
                            expires, due, head, body) VALUES (?, ?, ?, ?, 0, 0, 0, ?, ?, ?, ?, ?, ?))",
                   queue_, row.stage, row.priority, row.session, row.sent, row.start, row.expires,
                   row.due, encode_head(message), message.body);
    return database_->last_id();
  }

  void update(const Row& row) {
    database_->run(R"(
      UPDATE messages SET stage = ?, priority = ?, session = ?, owner = ?, token = ?, deliveries = ?,
                          start = ?, due = ? WHERE id = ?)",
                   row.stage, row.priority, row.session, row.owner, row.token, row.deliveries,
                   row.start, row.due, row.id);
  }

  void erase(std::int64_t id) { database_->run("DELETE FROM messages WHERE id = ?", id); }

  Content content(std::int64_t id) {
    Query query{*database_,
                "SELECT head, body, checkpoint, reason, error FROM messages WHERE id = ?", id};
    query.next();
    const auto text = [&](int column) { return std::string{query.bytes(column)}; };
    Content content{Message{text(1)}, text(2), text(3), text(4)};
    content.is_damaged = !decode_head(query.bytes(0), content.message);
    return content;
  }

  void set(std::int64_t id, Note note, const std::string& text) {
    database_->run(note == Note::checkpoint ? "UPDATE messages SET checkpoint = ? WHERE id = ?"
                   : note == Note::reason   ? "UPDATE messages SET reason = ? WHERE id = ?"
                                            : "UPDATE messages SET error = ? WHERE id = ?",
                   text, id);
  }

#define ACTIVO_DETAIL_ROWS                                                                    \
  "SELECT id, stage, priority, session, owner, token, deliveries, sent, start, expires, due " \
  "FROM messages "

  std::optional<Row> find(std::int64_t id) { return row(ACTIVO_DETAIL_ROWS "WHERE id = ?", id); }

  std::vector<Row> first(Stage stage, std::int64_t owner, std::size_t max) {
    Query query{*database_, ACTIVO_DETAIL_ROWS R"(INDEXED BY by_stage
      WHERE queue = ? AND stage = ? AND stage <> 1 AND owner = ? ORDER BY priority DESC, id)",
                queue_, stage, owner};
    std::vector<Row> rows;
    while (rows.size() < max && query.next()) rows.push_back(row_in(query));
    return rows;
  }

  std::optional<Row> first_due() {
    return row(ACTIVO_DETAIL_ROWS
               "INDEXED BY by_due WHERE queue = ? AND due < 9223372036854775807 ORDER BY due",
               queue_);
  }

  std::optional<Row> session_head(const std::string& session) {
    return row(
        ACTIVO_DETAIL_ROWS
        "INDEXED BY by_session WHERE queue = ? AND session = ? AND session <> x'' ORDER BY id",
        queue_, session);
  }

#undef ACTIVO_DETAIL_ROWS

  std::optional<Row> oldest_ready() {
    return find(
        database_->number("SELECT min(id) FROM messages INDEXED BY by_stage WHERE queue = ? AND "
                          "stage = 0 AND stage <> 1",
                          queue_));
  }

  // Locked rows are not in the index by stage, which saves two changes to it for each message.
  std::size_t count(Stage stage) {
    return static_cast<std::size_t>(database_->number(
        stage == Stage::locked ? R"(SELECT count(*) FROM messages INDEXED BY by_due
                                    WHERE queue = ? AND stage = ? AND due < 9223372036854775807)"
                               : R"(SELECT count(*) FROM messages INDEXED BY by_stage
                                    WHERE queue = ? AND stage = ? AND stage <> 1)",
        queue_, stage));
  }

  std::size_t length() {
    return static_cast<std::size_t>(
        database_->number("SELECT length FROM queues WHERE id = ?", queue_));
  }

  void add_length(std::int64_t change) {
    database_->run("UPDATE queues SET length = length + ? WHERE id = ?", change, queue_);
  }

  bool has_seen(const std::string& id, std::int64_t now) {
    return database_->number("SELECT until FROM seen WHERE queue = ? AND id = ?", queue_, id) > now;
  }

  void remember(const std::string& id, std::int64_t until) {
    database_->run("INSERT INTO seen VALUES (?, ?, ?)", queue_, id, until);
  }

  void forget_ids(std::int64_t now) {
    database_->run("DELETE FROM seen INDEXED BY by_until WHERE queue = ? AND until <= ?", queue_,
                   now);
  }

 private:
  using Query = SqliteDatabase::Query;

  static Row row_in(const Query& query) {
    const auto narrow = [&](int column) { return static_cast<int>(query.number(column)); };
    return {query.number(0), Stage{narrow(1)}, narrow(2),       std::string{query.bytes(3)},
            query.number(4), query.number(5),  narrow(6),       query.number(7),
            query.number(8), query.number(9),  query.number(10)};
  }

  template <class... Values>
  std::optional<Row> row(const char* sql, const Values&... values) {
    Query query{*database_, sql, values...};
    return query.next() ? std::optional{row_in(query)} : std::nullopt;
  }

  std::shared_ptr<SqliteDatabase> database_;
  std::int64_t queue_;
  std::string name_;
  std::string label_;  // It tells a partition from its successor.
};

}  // namespace activo::mq::detail
