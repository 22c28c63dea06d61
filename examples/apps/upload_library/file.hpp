// An open file. Every error names the file and the cause.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Throws for the current errno, as in "cannot <action> <path>: <cause>".
[[noreturn]] void throw_errno(const std::string& action, const std::string& path);

// Returns the absolute path, with the links resolved in the part of it that exists.
std::string real_folder(const std::string& path);
std::string real_folder(const std::string& path, const struct stat& status);

// A file's version: its inode, size, modification time and change time. The version differs after
// any edit, even one that restores the modification time.
std::string version_of(const struct stat& status);

inline bool operator==(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

class File {
 public:
  // `flags` and `mode` are those of open(2).
  File(std::string path, int flags, mode_t mode = 0600);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Opens or creates the file, and locks it against other runs. Throws a `busy` Failure if another
  // run has the lock. The holder of the lock may remove or rename the file.
  static File locked(const std::string& path, mode_t mode);
  // Like locked(), but it removes any old file first, so that the file is sure to have this mode.
  static File locked_anew(const std::string& path, mode_t mode);
  void unlock() const noexcept;

  const std::string& path() const { return path_; }
  // For a locked file: its status when it was locked, and whether its path still names this very
  // file and not a link or a replacement.
  const struct stat& locked_as() const { return locked_as_; }
  bool has_its_name() const;
  struct stat status() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }

  // Returns how many bytes it read, which is fewer than `count` only at the end of the file.
  std::size_t read(std::uint64_t offset, char* bytes, std::size_t count) const;
  void write(std::uint64_t offset, const char* bytes, std::size_t count) const;
  // Copies to the same offset in `to`. Returns how many bytes it copied, as read() does.
  std::size_t copy(std::uint64_t offset, const File& to, std::size_t count) const;
  // Where the next data or the next hole begins, from `offset` on, or else the end of the file. A
  // file system that cannot tell has only data.
  std::uint64_t next_data(std::uint64_t offset) const;
  std::uint64_t next_hole(std::uint64_t offset) const;
  // Whether a write to a clean page updates the file's times at once, even through a memory
  // mapping. On tmpfs it does not, and over a network the times may come late.
  bool times_show_every_write() const;
  // The most bytes that the file system can still take. Returns nothing if more may fit than it
  // reports, as with compression.
  std::optional<std::uint64_t> free_room() const;
  void truncate(std::uint64_t size) const;
  // Returns false, with errno set, if the file system refuses.
  bool set_modified(const timespec& time) const noexcept;
  void sync() const;
  // Syncs every file on the file system that this file is on.
  void sync_file_system() const;
  // Throws if the disk has refused any of this file's bytes. sync_file_system() may not report
  // that.
  void check_written() const;
  void try_sync_data() const noexcept;

 private:
  File(int descriptor, std::string path) : path_(std::move(path)), descriptor_(descriptor) {}
  // Returns false if the last holder removed or renamed it between our open and our lock.
  bool lock();

  std::string path_;
  int descriptor_;
  struct stat locked_as_ {};
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
