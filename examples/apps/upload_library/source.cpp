#include "source.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

using std::chrono::nanoseconds;

nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds{time.tv_sec} + nanoseconds{time.tv_nsec};
}

// The buffers are aligned to a page. Some processors copy several times as slowly to an address
// just past the start of a page, which is where malloc puts a block of this size.
struct alignas(4096) Buffers {
  std::array<char, largest_piece> ours;
  std::array<char, largest_piece> theirs;
};

// Each thread has one pair of buffers. A pair for each of a thousand uploads would take too much
// memory.
Buffers& buffers() {
  thread_local const auto made = std::make_unique<Buffers>();
  return *made;
}

}  // namespace

void throw_changed() {
  throw std::runtime_error{"the file changed during the upload; run again to send the new version"};
}

Source::Source(const std::string& path, bool is_sent_away)
    : file_(path, O_RDONLY), opened_(file_.status()) {
  if (S_ISDIR(opened_.st_mode)) throw std::runtime_error{"it is a folder, not a file"};
  if (!S_ISREG(opened_.st_mode)) throw std::runtime_error{"it is not a regular file"};
  // Files under /proc claim to be empty, and are not.
  if (char byte = 0; size() == 0 && file_.read(0, &byte, 1) != 0) {
    throw std::runtime_error{"its size is not known in advance"};
  }
  if (is_sent_away && !shows_every_write()) sums_ = std::make_unique<BlockSums>(file_, size());
}

bool Source::has_size_of(const std::string& version) const {
  const std::string wanted = ' ' + std::to_string(size()) + ' ';
  return version.compare(std::min(version.find(' '), version.size()), wanted.size(), wanted) == 0;
}

nanoseconds Source::time_to_settle() const {
  using namespace std::chrono_literals;
  const nanoseconds tick = opened_.st_ctim.tv_nsec == 0 ? 2s : 20ms;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - since_epoch(opened_.st_ctim);
  return age >= 0s && age < tick ? tick - age : 0s;
}

void Source::read(std::uint64_t offset, char* bytes, std::size_t count) const {
  if (sums_) {
    sums_->read(offset, bytes, count);
  } else if (file_.read(offset, bytes, count) != count) {
    throw_changed();
  }
  // This check comes after the read, because a write changes the file's times before its bytes.
  check_unchanged();
}

void Source::copy(std::uint64_t offset, const File& to, std::size_t count) const {
  constexpr std::uint64_t stat_block = 512;
  if (static_cast<std::uint64_t>(opened_.st_blocks) * stat_block < size()) {
    copy_around_holes(offset, to, offset + count);
  } else if (file_.copy(offset, to, count) != count) {
    throw_changed();
  }
  check_unchanged();
}

void Source::copy_around_holes(std::uint64_t offset, const File& to, std::uint64_t end) const {
  while (offset < end) {
    if (offset < data_start_ || offset >= data_end_) {
      offset = file_.next_data(offset);
      if (offset >= end) return to.truncate(end);
      data_start_ = offset;
      data_end_ = file_.next_hole(offset);
      if (data_end_ <= offset) throw_changed();
    }
    const auto count = static_cast<std::size_t>(std::min(data_end_, end) - offset);
    if (file_.copy(offset, to, count) != count) throw_changed();
    offset += count;
  }
}

std::uint64_t Source::data_from(std::uint64_t offset) const {
  std::uint64_t bytes = 0;
  while ((offset = file_.next_data(offset)) < size()) {
    const std::uint64_t end = file_.next_hole(offset);
    if (end <= offset) throw_changed();
    bytes += end - offset;
    offset = end;
  }
  return bytes;
}

std::string_view Source::piece(std::uint64_t offset, std::uint64_t count) const {
  char* const bytes = buffers().ours.data();
  read(offset, bytes, count);
  return {bytes, static_cast<std::size_t>(count)};
}

bool Source::pass_if_same(const File& other, std::uint64_t& position, std::uint64_t end) const {
  const std::string_view ours = piece(position, std::min(end - position, largest_piece));
  char* const bytes = buffers().theirs.data();
  const std::string_view theirs{bytes, other.read(position, bytes, ours.size())};
  if (theirs != ours) return false;
  position += ours.size();
  return true;
}

void Source::check_unchanged() const {
  const struct stat now = file_.status();
  if (now.st_size != opened_.st_size || !(now.st_mtim == opened_.st_mtim)) throw_changed();
  if (now.st_ctim == opened_.st_ctim) return;
  if (now.st_nlink != opened_.st_nlink && now.st_nlink > 0) throw Relinked{};
  throw_changed();
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
