// An open file. Every error names the file and the cause.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace upload {

namespace fs = std::filesystem;

// Throws for the current errno, as in "cannot <action> <path>: <cause>".
[[noreturn]] void throw_errno(const std::string& action, const fs::path& path);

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

  const fs::path& path() const { return path_; }
  // Whether its path still leads straight to this very file.
  bool has_its_name() const;
  struct stat status() const;
  std::uint64_t size() const { return static_cast<std::uint64_t>(status().st_size); }

  // Returns fewer than `count` only at the end of the file.
  std::size_t read(std::uint64_t offset, char* bytes, std::size_t count) const;
  void write(std::uint64_t offset, const char* bytes, std::size_t count) const;
  // Copies to the same offset in `to`, inside the kernel. Returns how much it copied, likewise.
  std::size_t copy(std::uint64_t offset, const File& to, std::size_t count) const;
  void truncate(std::uint64_t size) const;
  void sync() const;
  void try_sync_data() const noexcept;

 private:
  fs::path path_;
  int descriptor_;
};

}  // namespace upload
