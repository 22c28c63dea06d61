// One connection to a queue file: its schema, its statements and its transactions.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <unordered_map>
#include <vector>

#include <sqlite3.h>

#include "activo/mq/detail/sqlite_files.hpp"
#include "activo/mq/message.hpp"

namespace activo::mq::detail {

class SqliteDatabase {
 public:
  // One run of a prepared statement. What is bound must outlive it.
  class Query {
   public:
    template <class... Values>
    Query(SqliteDatabase& database, const char* sql, const Values&... values)
        : database_(database), statement_(database.prepared(sql), sqlite3_reset) {
      [[maybe_unused]] int index = 0;
      (database_.check(bind(++index, values)), ...);
    }

    // Returns whether there is a row.
    bool next() { return database_.check(sqlite3_step(statement_.get())) == SQLITE_ROW; }

    std::int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }

    std::string_view bytes(int column) const {
      const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
      return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
    }

   private:
    template <class Number>
    int bind(int index, const Number& number) {
      return sqlite3_bind_int64(statement_.get(), index, static_cast<std::int64_t>(number));
    }
    int bind(int index, const std::string& bytes) {
      return sqlite3_bind_blob64(statement_.get(), index, bytes.data(), bytes.size(), nullptr);
    }

    SqliteDatabase& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  };

  explicit SqliteDatabase(std::string path) : path_(std::move(path)) {
    if (path_.empty() || path_.find('\0') != std::string::npos) fail("the path is not valid");
    // With a folder in front, SQLite takes no name for ":memory:" or a URI.
    const std::string plain = path_.front() == '/' ? path_ : "./" + path_;
    sqlite3* opened = nullptr;
    const int result =
        sqlite3_open_v2(plain.c_str(), &opened,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    check(result);
    // Else SQLite would prepare a query on a partial index again for each value that is bound.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
    sqlite3_busy_timeout(opened, 30'000);  // For programs that do not take turns with us.
    has_schema();  // Before anything is made beside a file that is not ours.
    const std::string file = sqlite3_db_filename(opened, "main");
    turns_.emplace(file);
    const std::lock_guard turn{*turns_};
    // On macOS, a plain fsync stops at the drive's cache.
    execute(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864");
    if (!has_schema()) execute(schema);
    execute("PRAGMA journal_mode = WAL");
    has_schema();  // A first read opens the log and its index.
    files_ = {{file, false}, {file + "-wal", true}, {file + "-shm", true}};
  }

  SqliteDatabase(const SqliteDatabase&) = delete;
  SqliteDatabase& operator=(const SqliteDatabase&) = delete;

  // Closing may checkpoint, so it takes a turn too.
  ~SqliteDatabase() {
    statements_.clear();
    try {
      const std::lock_guard turn{*turns_};
      // A stale log must not be written into the file, nor its successor be deleted.
      if (lost_file()) {
        sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
      }
      connection_.reset();
    } catch (const BrokerError&) {  // It closes all the same.
    }
  }

  // Any thread. The rest is only for `work`.
  template <class Work>
  void transact(Work work) {
    const std::lock_guard turn{*turns_};
    if (const FileIdentity* const lost = lost_file()) fail_as_gone(lost->path());
    run("BEGIN IMMEDIATE");
    try {
      work();
      commit();
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
    if (const FileIdentity* const lost = lost_file()) {
      throw OutcomeUnknown{describe(lost->path() + " was removed or replaced during the call")};
    }
  }

  [[noreturn]] void fail_as_gone(const std::string& what) const {
    throw QueueGone{describe(what + " has been removed or replaced since it was opened")};
  }

  // `sql` is a literal, which is prepared once.
  template <class... Values>
  void run(const char* sql, const Values&... values) {
    Query{*this, sql, values...}.next();
  }

  // The first column of the first row, or zero.
  template <class... Values>
  std::int64_t number(const char* sql, const Values&... values) {
    Query query{*this, sql, values...};
    return query.next() ? query.number(0) : 0;
  }

  std::int64_t last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

 private:
  static constexpr std::int64_t application_id = 0x61637476;  // "actv"
  static constexpr std::int64_t format_version = 1;

  // Times are milliseconds since 1970. See Row for the columns of `messages`.
  static constexpr const char* schema = R"(
    BEGIN IMMEDIATE;
    PRAGMA application_id = 0x61637476;
    PRAGMA user_version = 1;
    CREATE TABLE queues (
      id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE, lock_duration INTEGER NOT NULL,
      max_deliveries INTEGER NOT NULL, max_length INTEGER NOT NULL, max_body_size INTEGER NOT NULL,
      duplicate_window INTEGER NOT NULL, label BLOB NOT NULL, length INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE messages (
      id INTEGER PRIMARY KEY, queue INTEGER NOT NULL, stage INTEGER NOT NULL,
      priority INTEGER NOT NULL, session BLOB NOT NULL, owner INTEGER NOT NULL,
      token INTEGER NOT NULL, deliveries INTEGER NOT NULL, sent INTEGER NOT NULL,
      start INTEGER NOT NULL, expires INTEGER NOT NULL, due INTEGER NOT NULL,
      reason BLOB, error BLOB, checkpoint BLOB, head BLOB NOT NULL, body BLOB NOT NULL);
    CREATE INDEX by_stage ON messages (queue, stage, owner, priority DESC) WHERE stage <> 1;
    CREATE INDEX by_due ON messages (queue, due) WHERE due < 9223372036854775807;
    CREATE INDEX by_session ON messages (queue, session) WHERE session <> x'';
    CREATE TABLE seen (
      queue INTEGER NOT NULL, id BLOB NOT NULL, until INTEGER NOT NULL,
      PRIMARY KEY (queue, id)) WITHOUT ROWID;
    CREATE INDEX by_until ON seen (queue, until);
    COMMIT)";

  // False for a new file. Throws for one that is not ours, or is too new.
  bool has_schema() {
    Query file{*this, R"(SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
                         FROM pragma_application_id, pragma_user_version)"};
    file.next();
    if (file.number(0) == 0 && file.number(1) == 0 && file.number(2) == 0) return false;
    if (file.number(0) != application_id) fail("it is a database, but not one of activo's queues");
    if (file.number(1) > format_version) {
      fail("its format version is " + std::to_string(file.number(1)) +
           ", which needs a newer release of activo");
    }
    return true;
  }

  // SQLite would go on writing to such a file, where no other process will ever look. The log also
  // goes when this process has lost its locks, by closing a descriptor of its own for the database.
  const FileIdentity* lost_file() const noexcept {
    for (const FileIdentity& file : files_) {
      if (file.is_gone()) return &file;
    }
    return nullptr;
  }

  // The last write to the log is what commits. So after any later failure, as of the sync, the
  // transaction is in the log, and the next process to recover that may find it.
  void commit() {
    try {
      run("COMMIT");
    } catch (const BrokerError& error) {
      const int code = sqlite3_extended_errcode(connection_.get());
      if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_BUSY) throw;
      throw OutcomeUnknown{error.what()};
    }
  }

  void execute(const char* sql) {
    check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
  }

  sqlite3_stmt* prepared(const char* sql) {
    auto& statement = statements_[sql];
    if (!statement) {
      sqlite3_stmt* made = nullptr;
      check(sqlite3_prepare_v2(connection_.get(), sql, -1, &made, nullptr));
      statement.reset(made);
    }
    return statement.get();
  }

  int check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return result;
    std::string cause = sqlite3_errmsg(connection_.get());
    const int system = sqlite3_system_errno(connection_.get());
    if (system != 0 && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN)) {
      cause += " (" + std::generic_category().message(system) + ")";
    }
    fail(cause);
  }

  std::string describe(const std::string& cause) const {
    return "activo::mq::SqliteBroker: " + path_ + ": " + cause;
  }

  [[noreturn]] void fail(const std::string& cause) const { throw BrokerError{describe(cause)}; }

  struct Close {
    void operator()(sqlite3* connection) const noexcept { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
  };

  std::string path_;
  std::optional<Turnstile> turns_;
  std::vector<FileIdentity> files_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace activo::mq::detail
