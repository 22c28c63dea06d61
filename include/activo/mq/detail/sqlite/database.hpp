// A broker's own connection to its file, and the transactions on it. Any thread may use it.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/time.hpp"
#include "activo/mq/detail/sqlite/files.hpp"
#include "activo/mq/detail/sqlite/format.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteDatabase {
 public:
  // How long the broker waits for SQLite's write lock. Only a connection that does not use the
  // Turnstile, such as the user's, can make it wait.
  static constexpr Millis usual_patience{30'000};

  SqliteDatabase(const std::string& path, bool may_share, bool must_exist) {
    if (path.empty() || path.find('\0') != std::string::npos)
      SqliteConnection{nullptr, path}.fail("the path is not valid");
    // With a folder in front, SQLite cannot take the path for ":memory:" or a URI.
    const std::string plain = path.front() == '/' ? path : "./" + path;
    sqlite3* opened = nullptr;
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (must_exist ? 0 : SQLITE_OPEN_CREATE);
    const int result = sqlite3_open_v2(plain.c_str(), &opened, flags, nullptr);
    handle_.reset(opened);
    connection_ = std::make_unique<SqliteConnection>(opened, path);
    connection_->check(result);
    // Without this setting, SQLite would prepare a query on a partial index again for each value
    // that is bound.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
    sqlite3_busy_handler(opened, on_busy, this);
    // The file is inspected first, so that no lock file or log is created beside a file that is
    // refused.
    const SqliteContents found = inspect(*connection_, may_share);
    if (must_exist && found.version == 0) connection_->fail("it holds none of activo's queues");
    set_up(found, may_share);
  }

  SqliteDatabase(const SqliteDatabase&) = delete;
  SqliteDatabase& operator=(const SqliteDatabase&) = delete;

  // Closing may write the log into the file, so it takes the Turnstile as any write does.
  ~SqliteDatabase() {
    connection_.reset();
    try {
      const std::lock_guard turn{*turns_};
      // If a file has been replaced, closing must neither write the stale log into the database nor
      // delete the log that has replaced it.
      if (lost_file())
        sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
      handle_.reset();
    } catch (const BrokerError&) {  // The handle's destructor closes the connection anyway.
    }
  }

  // Calls `work(connection)`, which may only read. It does not wait for a user's transaction.
  template <class Work>
  void read(Work work) {
    const std::lock_guard turn{*turns_};
    check_files();
    work(*connection_);
  }

  // Calls `work(connection)` in a transaction.
  template <class Work>
  void transact(Work work, Millis patience = usual_patience) {
    const std::unique_lock turn = begin(patience);
    try {
      work(*connection_);
      commit();
    } catch (...) {
      connection_->try_script("ROLLBACK");
      throw;
    }
    if (const FileIdentity* const lost = lost_file()) {
      throw OutcomeUnknown{
          connection_->describe(lost->path() + " was removed or replaced during the call")};
    }
  }

 private:
  // SQLite's own handler backs off to 100 ms, and would rarely find a gap between an application's
  // transactions.
  static constexpr Millis busy_pause{1};

  static int on_busy(void* self, int tries) noexcept {
    if (!static_cast<SqliteDatabase*>(self)->may_wait_ || tries * busy_pause >= usual_patience)
      return 0;
    std::this_thread::sleep_for(busy_pause);
    return 1;
  }

  void set_up(const SqliteContents& found, bool may_share) {
    const std::string file = sqlite3_db_filename(handle_.get(), "main");
    turns_.emplace(file);
    // EXTRA is FULL, and also syncs the folder where there is no log. On macOS, a plain fsync stops
    // at the drive's cache.
    connection_->script(
        "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864");
    if (!found.is_ready()) {
      // The file is inspected again, as another process may have set it up while this one waited
      // for its turn.
      transact([&](SqliteConnection& own) { make_ready(own, inspect(own, may_share)); });
    }
    const std::lock_guard turn{*turns_};
    // An application's own database keeps the mode that it has.
    if (!found.is_shared || found.is_empty) connection_->script("PRAGMA journal_mode = WAL");
    inspect(*connection_, may_share);  // A first read opens the log and its index.
    files_ = {{file, false}, {file + "-wal", true}, {file + "-shm", true}};
  }

  // Begins a transaction. The Turnstile is released between tries while an application has the
  // write lock, because that application may need to read through this broker before it commits.
  std::unique_lock<Turnstile> begin(Millis patience) {
    for (const Clock::time_point limit = Clock::now() + patience;;) {
      std::unique_lock turn{*turns_};
      check_files();
      sqlite3_stmt* const statement = connection_->prepared("BEGIN IMMEDIATE");
      may_wait_ = false;
      sqlite3_step(statement);
      may_wait_ = true;
      const int result = sqlite3_reset(statement);
      if (result != SQLITE_BUSY || Clock::now() >= limit) {
        connection_->check(result);
        return turn;
      }
      turn.unlock();
      std::this_thread::sleep_for(busy_pause);
    }
  }

  // The last write to the log is what commits a transaction. If anything fails after that write,
  // such as the sync, the next process to recover the log may find the transaction, so the outcome
  // is unknown.
  void commit() {
    try {
      connection_->run("COMMIT");
    } catch (const BrokerError& error) {
      const int code = sqlite3_extended_errcode(handle_.get());
      if (code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_BUSY) throw;
      throw OutcomeUnknown{error.what()};
    }
  }

  // Returns a file that has been removed or replaced, or null. SQLite would go on writing to such a
  // file, where no other process will ever look. Another process also deletes the log if this
  // process has lost its locks, which happens when it closes any other descriptor for the database.
  const FileIdentity* lost_file() const noexcept {
    for (const FileIdentity& file : files_) {
      if (file.is_gone()) return &file;
    }
    return nullptr;
  }

  void check_files() const {
    if (const FileIdentity* const lost = lost_file()) connection_->fail_as_gone(lost->path());
  }

  std::optional<Turnstile> turns_;  // Guards the connection and `may_wait_`.
  std::vector<FileIdentity> files_;
  bool may_wait_ = true;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
  std::unique_ptr<SqliteConnection> connection_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
