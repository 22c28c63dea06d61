// Counts the basic blocks, the stack and the heap memory of a program with one thread.
#pragma once

#include <cstdint>

namespace meter {

// Sets the count of blocks to zero, and measures the stack from the caller on.
void start() noexcept;

std::int64_t blocks() noexcept;
std::int64_t deepest_stack() noexcept;
std::int64_t bytes_in_use() noexcept;

}  // namespace meter
