#include "block_sums.hpp"

#include <algorithm>
#include <functional>

#include "source.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {
namespace {

constexpr std::uint64_t block_size = largest_piece / 2;

std::size_t block_at(std::uint64_t offset) { return static_cast<std::size_t>(offset / block_size); }

}  // namespace

std::string_view BlockSums::block(std::size_t index) {
  const std::uint64_t start = index * block_size;
  buffer_.resize(static_cast<std::size_t>(std::min(size_ - start, block_size)));
  if (file_.read(start, buffer_.data(), buffer_.size()) != buffer_.size()) throw_changed();
  const std::size_t sum = std::max<std::size_t>(std::hash<std::string>{}(buffer_), 1);
  if (was_read(index) && sums_[index] != sum) throw_changed();
  if (!was_read(index)) next_again_ = 0;
  sums_.resize(std::max(sums_.size(), index + 1));
  sums_[index] = sum;
  return buffer_;
}

// The caller gets the very bytes that were summed, since a second read might yield others.
void BlockSums::read(std::uint64_t offset, char* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const std::uint64_t at = offset + done;
    done += block(block_at(at))
                .copy(bytes + done, count - done, static_cast<std::size_t>(at % block_size));
  }
}

bool BlockSums::recheck_next(std::uint64_t offset) {
  const std::size_t blocks = block_at(size_ + block_size - 1);
  next_unread_ = std::max(next_unread_, block_at(offset));
  while (was_read(next_unread_)) ++next_unread_;
  if (next_unread_ < blocks) {
    block(next_unread_);
    return false;
  }
  while (next_again_ < blocks && !was_read(next_again_)) ++next_again_;
  if (next_again_ < blocks) block(next_again_++);
  return next_again_ == blocks;
}

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
