// This file is compiled without -fsanitize-coverage, or the hook would call itself.
#include "stress/meter.hpp"

#include <cstdlib>
#include <cstring>
#include <new>

namespace {

std::int64_t blocks_run = 0;
std::uintptr_t stack_top = 0;
std::uintptr_t stack_bottom = 0;
std::int64_t heap_bytes = 0;

// It lies just before each block of memory.
struct Header {
  void* start;
  std::size_t size;
};

void* allocate(std::size_t size, std::size_t alignment) {
  void* const start = std::malloc(size + alignment + sizeof(Header));
  if (!start) throw std::bad_alloc{};
  char* block = static_cast<char*>(start) + sizeof(Header);
  block += -reinterpret_cast<std::uintptr_t>(block) & (alignment - 1);
  const Header header{start, size};
  std::memcpy(block - sizeof header, &header, sizeof header);
  heap_bytes += static_cast<std::int64_t>(size);
  return block;
}

void deallocate(void* block) noexcept {
  if (!block) return;
  Header header{};
  std::memcpy(&header, static_cast<char*>(block) - sizeof header, sizeof header);
  heap_bytes -= static_cast<std::int64_t>(header.size);
  std::free(header.start);
}

}  // namespace

#include "support/replace_allocator.hpp"

extern "C" void __sanitizer_cov_trace_pc() {
  ++blocks_run;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (here < stack_bottom) stack_bottom = here;
}

void meter::start() noexcept {
  blocks_run = 0;
  stack_top = stack_bottom = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

std::int64_t meter::blocks() noexcept { return blocks_run; }
std::int64_t meter::deepest_stack() noexcept {
  return static_cast<std::int64_t>(stack_top - stack_bottom);
}
std::int64_t meter::bytes_in_use() noexcept { return heap_bytes; }
