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
#include "activo/mq/detail/sqlite/file_identity.hpp"
#include "activo/mq/detail/sqlite/format.hpp"
#include "activo/mq/detail/sqlite/space.hpp"
#include "activo/mq/detail/sqlite/turnstile.hpp"
#include "activo/mq/detail/sqlite/watcher.hpp"
#include "activo/mq/detail/stores/holder.hpp"
#include "activo/mq/detail/table/row.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteDatabase {
 public:
  // How long the broker waits for its turn and for SQLite's own locks.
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
    space_.emplace(*connection_);
    try {
      set_up(may_share, must_exist);
    } catch (const DiskFull&) {
      space_->free_spare();
      set_up(may_share, must_exist);
    }
  }

  SqliteDatabase(const SqliteDatabase&) = delete;
  SqliteDatabase& operator=(const SqliteDatabase&) = delete;

  // Closing may write the log into the file, so it takes the Turnstile as any write does.
  ~SqliteDatabase() {
    watcher_.reset();
    connection_.reset();
    Turnstile::Turn turn;
    try {
      turn = turns_->enter(Clock::now() + brief_patience);
    } catch (const std::exception&) {  // The log stays for the next broker.
    }
    // If a file has been replaced, closing must neither write the stale log into the database nor
    // delete the log that has replaced it.
    if (!turn || lost_file())
      sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    handle_.reset();
  }

  SqliteWatcher& watcher() noexcept { return *watcher_; }
  const std::string& holder() const noexcept { return holder_; }

  // Calls `work(connection)`, which may only read, in a transaction that needs no turn.
  template <class Work>
  void read(Work work) {
    while_busy(usual_patience, [&](Millis wait) {
      const std::unique_lock lock = lock_connection();
      attempt("BEGIN", wait, work);
    });
  }

  // Calls `work(connection)` in a transaction, and again if the disk was full. `patience` is for a
  // connection that takes no turns, such as the user's.
  template <class Work>
  void transact(Work work, Purpose purpose = Purpose::other, Millis patience = usual_patience) {
    bool has_waste = false;
    const auto whole_work = [&](SqliteConnection& own) {
      work(own);
      if (purpose == Purpose::send) space_->reserve();
      if (purpose == Purpose::other) has_waste = space_->should_shrink();
    };
    write(purpose, patience, whole_work);
    if (const FileIdentity* const lost = lost_file()) {
      throw OutcomeUnknown{
          connection_->describe(lost->path() + " was removed or replaced during the call")};
    }
    if (has_waste) shrink();
  }

 private:
  static constexpr Millis brief_patience{5'000};
  // SQLite's own handler backs off to 100 ms, and would rarely find a gap between an application's
  // transactions.
  static constexpr Millis busy_pause{1};

  // Without a log, a commit must wait for readers. This finds them before any work is done.
  static constexpr const char* begin = "BEGIN EXCLUSIVE";

  static int on_busy(void* self, int tries) noexcept {
    if (tries * busy_pause >= static_cast<SqliteDatabase*>(self)->busy_wait_) return 0;
    std::this_thread::sleep_for(busy_pause);
    return 1;
  }

  void set_up(bool may_share, bool must_exist) {
    // The file is inspected first, so that no lock file or log is created beside a file that is
    // refused.
    busy_wait_ = usual_patience;
    const SqliteContents found = inspect(*connection_, may_share);
    if (must_exist && found.version == 0) connection_->fail("it holds none of activo's queues");
    const std::string file = sqlite3_db_filename(handle_.get(), "main");
    turns_.emplace(file);
    // EXTRA is FULL, and also syncs the folder where there is no log. On macOS, a plain fsync stops
    // at the drive's cache.
    connection_->script(
        "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864");
    const bool has_its_mode = found.is_shared || connection_->text("PRAGMA journal_mode") == "wal";
    if (!found.is_ready() || !has_its_mode) make_or_migrate(found, may_share);
    // A first read opens the log and its index.
    space_->start(!inspect(*connection_, may_share).is_shared);
    files_ = {{file, false}, {file + "-wal", true}, {file + "-shm", true}};
  }

  void make_or_migrate(const SqliteContents& found, bool may_share) {
    // Another process may be at it, and a migration takes as long as the file is large.
    const Turnstile::Turn turn =
        turns_->enter(Clock::now() + (found.version > 0 && !found.is_ready() ? std::chrono::hours{1}
                                                                             : usual_patience));
    const SqliteContents now = inspect(*connection_, may_share);
    const auto make = [&](SqliteConnection& own) { make_ready(own, inspect(own, may_share)); };
    if (!now.is_ready())
      while_busy(usual_patience, [&](Millis wait) { attempt(begin, wait, make); });
    busy_wait_ = usual_patience;
    // An application's own database keeps the mode that it has.
    if (!now.is_shared || found.is_empty) connection_->script("PRAGMA journal_mode = WAL");
  }

  // Calls `try_once(wait)` until it does not find the database locked. While SQLite itself waits
  // for readers, it keeps new ones out. So it mostly may not wait, and now and then for an eighth
  // of the time so far, which gets past readers that overlap.
  template <class TryOnce>
  static void while_busy(Millis patience, TryOnce try_once) {
    const Clock::time_point limit = Clock::now() + patience;
    for (unsigned tries = 1;; ++tries) {
      try {
        return try_once((tries & (tries - 1)) == 0 && tries >= 64 ? tries / 8 * busy_pause
                                                                  : Millis{0});
      } catch (const SqliteBusy&) {
        if (Clock::now() >= limit) throw;
      }
      std::this_thread::sleep_for(busy_pause);
    }
  }

  // The turn is given up between tries, so that the wait for an application holds up no other
  // process for long.
  template <class Work>
  void write(Purpose purpose, Millis patience, Work& work) {
    while_busy(patience, [&](Millis wait) {
      const Turnstile::Turn turn = turns_->enter(
          Clock::now() + (purpose == Purpose::claim ? brief_patience : usual_patience));
      const std::unique_lock lock = lock_connection();
      try {
        return attempt(begin, wait, work);
      } catch (const DiskFull&) {
        purpose == Purpose::send ? space_->cut_files() : space_->make_room();
      }
      attempt_in_little_room(work);
    });
  }

  // Wiping the pages that are freed would fill the log with them.
  template <class Work>
  void attempt_in_little_room(Work& work) {
    const bool wipes = connection_->number("PRAGMA secure_delete") == 1;
    const auto restore = [](SqliteConnection* own) {
      own->try_script("PRAGMA secure_delete = ON");
    };
    const std::unique_ptr<SqliteConnection, decltype(restore)> guard{
        wipes ? connection_.get() : nullptr, restore};
    if (wipes) connection_->script("PRAGMA secure_delete = FAST");
    attempt(begin, {}, work);
  }

  template <class Work>
  void attempt(const char* begin_with, Millis wait, Work& work) {
    check_files();
    busy_wait_ = wait;
    connection_->run(begin_with);
    try {
      work(*connection_);
      connection_->commit();
    } catch (...) {
      connection_->try_script("ROLLBACK");
      throw;
    }
  }

  // For the watcher, which must not wait for a lock of SQLite's. The receivers do that, so each
  // busy look counts as a change. So does the first failure, so that they hear of it.
  std::int64_t data_version() noexcept try {
    const std::unique_lock lock = lock_connection();
    check_files();
    busy_wait_ = {};
    return connection_->number("PRAGMA data_version");
  } catch (const SqliteBusy&) {
    return -Clock::now().time_since_epoch().count();
  } catch (const std::exception&) {
    return -1;
  }

  void shrink() noexcept {
    try {
      const Turnstile::Turn turn = turns_->enter(Clock::now() + brief_patience);
      const std::unique_lock lock = lock_connection();
      busy_wait_ = 20 * busy_pause;  // Idle receivers read only for a moment.
      if (!lost_file()) space_->shrink();
    } catch (const std::exception&) {  // The caller's own change has been made.
    }
  }

  // A waiter holds `line_`, so the last user of the connection cannot take it again first.
  std::unique_lock<std::mutex> lock_connection() {
    const std::lock_guard in_line{line_};
    return std::unique_lock{mutex_};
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

  const std::string holder_ = name_of_this_process();
  std::optional<SqliteWatcher> watcher_{std::in_place, [this] { return data_version(); }};
  std::optional<Turnstile> turns_;
  std::vector<FileIdentity> files_;
  std::mutex line_;
  std::mutex mutex_;     // Guards the rest.
  Millis busy_wait_{0};  // How long SQLite itself may wait for a lock.
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
  std::unique_ptr<SqliteConnection> connection_;
  std::optional<SqliteSpace> space_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
