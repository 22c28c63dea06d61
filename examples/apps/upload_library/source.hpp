// The file that is being uploaded. It never yields bytes of two versions.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "block_sums.hpp"
#include "file.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

[[noreturn]] void throw_changed();

// Thrown when the source has gained or lost a hard link. That updates its change time, which may
// hide an edit, so the upload must check the bytes that it has sent.
class Relinked : public std::runtime_error {
 public:
  Relinked() : std::runtime_error("the file's number of hard links has changed") {}
};

class Source {
 public:
  // Set `is_sent_away` if the bytes cannot be compared with their copy afterwards. The source then
  // checks its own reads, unless the file's times show every write.
  explicit Source(const std::string& path, bool is_sent_away = false);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  std::uint64_t size() const { return static_cast<std::uint64_t>(opened_.st_size); }
  mode_t permissions() const { return opened_.st_mode & 0777U; }
  const timespec& modified() const { return opened_.st_mtim; }

  std::string version() const { return version_of(opened_); }
  // Whether the file had its present size in `version`, which is an earlier result of version().
  bool has_size_of(const std::string& version) const;

  // How long to wait before the first read. File times have a limited resolution, so a second edit
  // within the same tick as the last one would leave the times unchanged and go unnoticed.
  std::chrono::nanoseconds time_to_settle() const;

  // A write through a memory mapping updates the file's times only if its page was clean. This
  // function writes out the dirty pages, so that later writes show. Call it before the first read.
  // It blocks.
  void flush() const { file_.try_sync_data(); }

  // Whether the same version() means the same bytes.
  bool shows_every_write() const { return file_.times_show_every_write(); }

  // The bytes from `offset` on that are not in a hole.
  std::uint64_t data_from(std::uint64_t offset) const;

  // The functions below throw if the file has changed since it was opened.
  void read(std::uint64_t offset, char* bytes, std::size_t count) const;
  // Appends to `to`, whose length is `offset`, and keeps the holes.
  void copy(std::uint64_t offset, const File& to, std::size_t count) const;
  // Reads up to `largest_piece` bytes into the thread's buffer. The result is valid until the
  // thread calls piece() or pass_if_same() again.
  std::string_view piece(std::uint64_t offset, std::uint64_t count) const;
  // Compares one piece of the source with `other`, from `position` up to `end` at most. If they are
  // the same, it moves `position` past that piece and returns true.
  bool pass_if_same(const File& other, std::uint64_t& position, std::uint64_t end) const;
  void check_unchanged() const;
  // Call this until it returns true, before sending the last bytes, which begin at `offset`. After
  // that, all that has been read and will be read is of one version.
  bool recheck_next_piece(std::uint64_t offset) const {
    return !sums_ || sums_->recheck_next(offset);
  }

 private:
  void copy_around_holes(std::uint64_t offset, const File& to, std::uint64_t end) const;

  File file_;
  struct stat opened_;
  std::unique_ptr<BlockSums> sums_;
  // The last stretch of data that was found. Finding its end may take as long as it is.
  mutable std::uint64_t data_start_ = 0;
  mutable std::uint64_t data_end_ = 0;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
