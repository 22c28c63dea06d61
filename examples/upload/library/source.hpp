// The file that is being uploaded. It never yields bytes of two versions.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "file.hpp"

namespace activo::upload::detail {

[[noreturn]] void throw_changed();

// The source has gained or lost a hard link. That moves its change time, and so may hide an edit.
class Relinked : public std::runtime_error {
 public:
  Relinked() : std::runtime_error("the file's number of hard links has changed") {}
};

class Source {
 public:
  explicit Source(const std::string& path);

  std::uint64_t size() const { return static_cast<std::uint64_t>(opened_.st_size); }
  mode_t permissions() const { return opened_.st_mode & 0777U; }
  const timespec& modified() const { return opened_.st_mtim; }

  std::string version() const { return version_of(opened_); }
  // Whether another version of the file had the same size.
  bool has_size_of(const std::string& version) const;

  // File times move in ticks, so an edit in the tick of the last one would not show. This is how
  // long to wait before the first read.
  std::chrono::nanoseconds time_to_settle() const;

  // A write through a memory mapping moves the file's times only if its page was clean. This writes
  // out those that are not, so that later writes show. Call it before the first read. It blocks.
  void flush() const { file_.try_sync_data(); }

  // These throw if the file has changed since it was opened.
  void read(std::uint64_t offset, char* bytes, std::size_t count) const;
  void copy(std::uint64_t offset, const File& to, std::size_t count) const;
  // Up to `largest_piece` bytes. What this returns lasts until the thread's next call of it.
  std::string_view piece(std::uint64_t offset, std::uint64_t count) const;
  // Moves `position` on if `other` has the source's next piece there, which ends by `end`.
  bool pass_if_same(const File& other, std::uint64_t& position, std::uint64_t end) const;
  void check_unchanged() const;

 private:
  File file_;
  struct stat opened_;
};

}  // namespace activo::upload::detail
