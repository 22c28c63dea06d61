// Notices a write that leaves a file's times as they were. It keeps a checksum of each block as it
// was first read, and checks every later read against that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "file.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Its functions throw if a block has changed.
class BlockSums {
 public:
  // `file` must outlive this.
  BlockSums(const File& file, std::uint64_t size) : file_(file), size_(size) {}

  void read(std::uint64_t offset, char* bytes, std::size_t count);

  // Reads one block in each call, and returns true once it is done. First come the unread blocks
  // from `offset` on, and then all that have been read, once more. If none differs, the checksums
  // are those of one version: the file as it was between those two rounds.
  bool recheck_next(std::uint64_t offset);

 private:
  std::string_view block(std::size_t index);
  bool was_read(std::size_t index) const { return index < sums_.size() && sums_[index] != 0; }

  const File& file_;
  const std::uint64_t size_;
  std::string buffer_;
  std::vector<std::size_t> sums_;  // Zero for a block that has not been read.
  std::size_t next_unread_ = 0;
  std::size_t next_again_ = 0;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
