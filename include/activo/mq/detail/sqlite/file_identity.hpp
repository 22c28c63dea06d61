// Noticing that a database's files have been removed or replaced.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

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
