// The file that is being uploaded. It never yields bytes of two versions.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

#include "file.hpp"

namespace upload {

class Source {
 public:
  explicit Source(const fs::path& path);

  std::string name() const { return file_.path().filename().string(); }
  std::uint64_t size() const { return static_cast<std::uint64_t>(opened_.st_size); }
  mode_t permissions() const { return opened_.st_mode & 0777U; }

  // Differs after any edit, also one that restores the modification time.
  std::string version() const;

  // File times move in ticks, so an edit in the tick of the last one would not show. This is how
  // long to wait before the first read.
  std::chrono::nanoseconds time_to_settle() const;

  // A write through a memory mapping moves the file's times only if its page was clean. This writes
  // out those that are not, so that later writes show. Call it before the first read. It blocks.
  void flush() const { file_.try_sync_data(); }

  // These throw if the file has changed since it was opened.
  void read(std::uint64_t offset, char* bytes, std::size_t count) const;
  void copy(std::uint64_t offset, const File& to, std::size_t count) const;
  void check_unchanged() const;

 private:
  File file_;
  struct stat opened_;
};

}  // namespace upload
