// An open file. Every error names the file and the cause.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "base.hpp"

namespace activo::upload::detail {

// Throws for the current errno, as in "cannot <action> <path>: <cause>".
[[noreturn]] void throw_errno(const std::string& action, const fs::path& path);

// Differs after any edit, also one that restores the modification time.
std::string version_of(const struct stat& status);

inline bool operator==(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

class File {
 public:
  // `flags` and `mode` are those of open(2).
  File(fs::path path, int flags, mode_t mode = 0600);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  // Opens or creates it, and holds it against other processes. Throws if one has it. The holder
  // may remove or rename it.
  static File locked(const fs::path& path, mode_t mode);
  // The same for a file that is new, and so has this mode. An old one is removed.
  static File locked_anew(const fs::path& path, mode_t mode);
  void unlock() const noexcept;

  const fs::path& path() const { return path_; }
  // Whether its path still leads straight to this very file.
  bool has_its_name() const;
  struct stat status() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }

  // Returns fewer than `count` only at the end of the file.
  std::size_t read(std::uint64_t offset, char* bytes, std::size_t count) const;
  void write(std::uint64_t offset, const char* bytes, std::size_t count) const;
  // Copies to the same offset in `to`. Returns how much it copied, likewise.
  std::size_t copy(std::uint64_t offset, const File& to, std::size_t count) const;
  void truncate(std::uint64_t size) const;
  // Returns false, with errno set, if the file system refuses.
  bool set_modified(const timespec& time) const noexcept;
  void sync() const;
  // Syncs every file on its file system.
  void sync_file_system() const;
  // Throws if the disk has refused any of its bytes, which that sync may not have reported.
  void check_written() const;
  void try_sync_data() const noexcept;

 private:
  File(int descriptor, fs::path path) : path_(std::move(path)), descriptor_(descriptor) {}
  // Returns false if the last holder removed or renamed it between our open and our lock.
  bool lock() const;

  fs::path path_;
  int descriptor_;
};

}  // namespace activo::upload::detail
