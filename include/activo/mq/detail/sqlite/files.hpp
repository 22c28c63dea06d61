// Two uses of the file system by an SQLite broker: lock files, through which processes take turns,
// and noticing that the database's files have been replaced.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// A lock between processes, which the system frees if its holder dies.
class FileLock {
 public:
  explicit FileLock(const std::string& path)
      : path_(path), file_(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666)) {
    if (file_ < 0) fail();
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { ::close(file_); }

  void lock() const {
    while (::flock(file_, LOCK_EX) != 0) {
      if (errno != EINTR) fail();
    }
  }
  void unlock() const noexcept { ::flock(file_, LOCK_UN); }

 private:
  [[noreturn]] void fail() const {
    const std::string cause = std::generic_category().message(errno);
    throw BrokerError{"activo::mq::SqliteBroker: cannot lock " + path_ + ": " + cause};
  }

  std::string path_;
  int file_;
};

// A fair lock through which the brokers of all processes take turns to write. SQLite's own busy
// handler polls, which can starve a lock renewal. Also, up to SQLite 3.51.2, a write that meets
// another connection's checkpoint can corrupt the file.
//
// A waiter holds `gate_` while it waits for `turn_`, so the last holder of `turn_` cannot take it
// again ahead of the waiter.
class Turnstile {
 public:
  explicit Turnstile(const std::string& path) : gate_(path + "-gate"), turn_(path + "-turn") {}

  void lock() {
    const std::lock_guard in_line{line_};
    std::unique_lock in_process{mutex_};
    const std::lock_guard at_gate{gate_};
    turn_.lock();
    in_process.release();
  }

  void unlock() noexcept {
    turn_.unlock();
    mutex_.unlock();
  }

 private:
  std::mutex line_;  // Does for this process's threads what `gate_` does for processes.
  std::mutex mutex_;
  FileLock gate_;
  FileLock turn_;
};

// Remembers which file a path named when this object was made. The caller must keep the file open,
// so that the system does not give its inode number to another file.
class FileIdentity {
 public:
  FileIdentity(std::string path, bool may_be_empty)
      : path_(std::move(path)), may_be_empty_(may_be_empty), first_(look()) {}

  const std::string& path() const noexcept { return path_; }

  // Only a missing or different file counts as gone. Other errors prove nothing: the process may
  // have given up its privileges, for example.
  bool is_gone() const noexcept {
    if (!first_) return false;
    const std::optional<Facts> now = look();
    if (!now) return errno == ENOENT || errno == ENOTDIR;
    return now->device != first_->device || now->inode != first_->inode ||
           (now->is_empty && !may_be_empty_);
  }

 private:
  struct Facts {
    std::uint64_t device;
    std::uint64_t inode;
    bool is_empty;
  };

  std::optional<Facts> look() const noexcept {
#ifdef STATX_INO
    // Once a file's times have been asked for, Linux records the time of its next write exactly.
    // That would give each sync more to do, and slow a commit by a third.
    struct statx file {};
    if (::statx(AT_FDCWD, path_.c_str(), 0, STATX_INO | STATX_SIZE, &file) != 0) return {};
    return Facts{std::uint64_t{file.stx_dev_major} << 32U | file.stx_dev_minor, file.stx_ino,
                 file.stx_size == 0};
#else
    struct stat file {};
    if (::stat(path_.c_str(), &file) != 0) return {};
    return Facts{static_cast<std::uint64_t>(file.st_dev), file.st_ino, file.st_size == 0};
#endif
  }

  std::string path_;
  bool may_be_empty_;
  std::optional<Facts> first_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
