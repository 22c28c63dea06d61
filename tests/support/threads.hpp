#pragma once

#include "support/process.hpp"

// How many threads of this process do not block `signal`.
inline std::size_t threads_that_take(int signal) {
  std::size_t count = 0;
  for (const fs::path& thread : entries_of("/proc/self/task")) {
    const std::string status = read_file(thread / "status");
    const std::string label = "SigBlk:";
    const std::size_t at = status.find(label);
    if (at == std::string::npos) continue;  // It has just ended.
    const auto blocked = std::stoull(status.substr(at + label.size()), nullptr, 16);
    if ((blocked >> (signal - 1) & 1U) == 0) ++count;
  }
  return count;
}
