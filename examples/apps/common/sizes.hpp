// Sizes as people type them.
#pragma once

#include <cstdint>
#include <string>

namespace tool {

// Reads "8MiB", "8M", "512k" or "1.5 MB". K, M, G and T, alone or with "i" or "iB", are powers of
// 1024; with "B" they are powers of 1000. Throws std::invalid_argument unless it is 1 B to 1 EiB.
std::uint64_t parse_size(const std::string& text);

}  // namespace tool
