// Fuzzes all that the project parses by itself. The first byte of an input picks the target.
#include "fuzz/fuzz.hpp"

#include <array>
#include <cstdint>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // In this order, the characters from '0' on pick them.
  constexpr std::array targets{
      fuzz::size,        fuzz::headers,          fuzz::state,        fuzz::tus,     fuzz::message,
      fuzz::upload_name, fuzz::partition_labels, fuzz::peeked_entry, fuzz::cookies, fuzz::tree_list,
      fuzz::job};
  if (size > 0)
    targets.at(static_cast<std::uint8_t>(data[0] - '0') % targets.size())({data + 1, data + size});
  return 0;
}
