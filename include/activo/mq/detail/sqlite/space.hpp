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
    may_shrink_ = is_own;
    has_log_ = db_.text("PRAGMA journal_mode") == "wal";
    int chunk = 64 * 1024;  // Without this, SQLite ignores a hint of the size.
    if (has_log_) sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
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

  // Shrinking rewrites what is in use while all others wait, so that must be little. A busy queue
  // would soon need a few free pages again.
  bool should_shrink() {
    if (!may_shrink_) return false;
    const std::int64_t free = db_.number("PRAGMA freelist_count") * page_size_;
    if (free <= 4 * mebibyte) return false;
    used_ = db_.number("PRAGMA page_count") * page_size_ - free;
    return used_ <= most_rewritten_ && free > 3 * used_ + 4 * mebibyte;
  }

  // VACUUM could renumber the rows of a table that is not ours. It fails on a disk that is too
  // full, and is then tried again once there is less to rewrite.
  void shrink() {
    may_shrink_ = db_.number(others_tables) == 0;
    if (!should_shrink()) return;
    most_rewritten_ = db_.try_script("VACUUM") ? usually_rewritten : used_ / 2;
    reserved_for_ = 0;
    cut_files();
  }

  void cut_files() const noexcept { db_.try_script("PRAGMA wal_checkpoint(TRUNCATE)"); }

 private:
  static constexpr std::int64_t mebibyte = std::int64_t{1024} * 1024;
  static constexpr std::int64_t usually_rewritten = 32 * mebibyte;
  static constexpr const char* others_tables =
      R"(
      SELECT count(*) FROM sqlite_master
      WHERE tbl_name NOT GLOB 'activo_*' AND tbl_name NOT GLOB 'sqlite_*')";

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
  std::int64_t used_ = 0;          // In bytes, as should_shrink() last saw it.
  std::int64_t most_rewritten_ = usually_rewritten;
  bool has_log_ = false;
  bool may_shrink_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
