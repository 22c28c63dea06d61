// The room that a database takes on its disk. For one thread at a time, which has the turn.
//
// Working off a backlog needs room too, for the log. So a send is refused before the disk is full:
// unless a spare file exists, which other transactions may delete, and the database file is already
// as long as it will be once the log has been written into it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>

#include "activo/mq/detail/sqlite/connection.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteSpace {
 public:
  explicit SqliteSpace(SqliteConnection& connection)
      : db_(connection), spare_(sqlite3_db_filename(db_.get(), "main") + std::string{"-spare"}) {}

  // Call this once the file is set up.
  void start(bool is_own) {
    page_size_ = db_.number("PRAGMA page_size");
    may_shrink_ = is_own && can_shrink();
    has_log_ = db_.text("PRAGMA journal_mode") == "wal";
    int chunk = 64 * 1024;  // Without this, SQLite ignores a hint of the size.
    if (has_log_) sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
  }

  // Rewrites a file that has tables. That could renumber the rows of tables that are not ours.
  void make_shrinkable() {
    if (can_shrink() || db_.number(others_tables) > 0) return;
    db_.try_script("PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  }

  // Call this before a send commits.
  void reserve() {
    const std::int64_t pages = db_.number("PRAGMA page_count");
    if (pages == reserved_for_) return;
    // The extra pages are for the indexes and notes that claims and failures add.
    sqlite3_int64 size = (pages + 32) * page_size_;
    if (!make_spare() ||
        (has_log_ &&
         sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK)) {
      throw DiskFull{db_.describe("disk is full, but for the room that receivers need")};
    }
    reserved_for_ = pages;
  }

  // The next transaction can use the spare file's room, and write the log from its start.
  void make_room() const noexcept {
    free_spare();
    db_.try_script("PRAGMA wal_checkpoint(RESTART)");
  }
  void free_spare() const noexcept { ::unlink(spare_.c_str()); }

  // A busy queue would soon need a few free pages again. The second limit is lower, so that the
  // file is not shrunk after every transaction.
  bool should_shrink() { return may_shrink_ && has_waste(3, 4 * mebibyte); }
  bool should_shrink_more() { return has_waste(2, 0); }

  void shrink_a_little() const {
    db_.script(
        ("PRAGMA incremental_vacuum(" + std::to_string(4 * mebibyte / page_size_) + ")").c_str());
  }
  void cut_files() const noexcept { db_.try_script("PRAGMA wal_checkpoint(TRUNCATE)"); }

 private:
  static constexpr std::int64_t mebibyte = std::int64_t{1024} * 1024;
  static constexpr const char* others_tables =
      R"(
      SELECT count(*) FROM sqlite_master
      WHERE tbl_name NOT GLOB 'activo_*' AND tbl_name NOT GLOB 'sqlite_*')";

  bool can_shrink() { return db_.number("PRAGMA auto_vacuum") == 2; }

  // Whether the free pages are `times` as many as those in use, and `slack` bytes more.
  bool has_waste(std::int64_t times, std::int64_t slack) {
    const std::int64_t free = db_.number("PRAGMA freelist_count");
    const std::int64_t beyond = free - slack / page_size_;
    return beyond > 0 && beyond > times * (db_.number("PRAGMA page_count") - free);
  }

  // Returns false if there is no room for it. Other errors must not stop a send.
  bool make_spare() const {
    struct stat found {};
    if (::stat(spare_.c_str(), &found) == 0 && found.st_size >= mebibyte) return true;
    const std::string zeros(static_cast<std::size_t>(mebibyte), '\0');
    const int file = ::open(spare_.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (file < 0) return errno != ENOSPC && errno != EDQUOT;
    const bool is_whole = ::write(file, zeros.data(), zeros.size()) == mebibyte;
    ::close(file);
    if (!is_whole) free_spare();
    return is_whole;
  }

  SqliteConnection& db_;
  const std::string spare_;
  std::int64_t page_size_ = 1;
  std::int64_t reserved_for_ = 0;  // The number of pages at the last reserve().
  bool has_log_ = false;
  bool may_shrink_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
