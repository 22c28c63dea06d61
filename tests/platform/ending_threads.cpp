// Threads that send and end must leave no memory behind. MinGW frees a thread's variables before it
// runs their destructors.
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#include <activo/activo.hpp>

namespace {

std::atomic<long> live_bytes{0};

// What lies just before each block. MinGW has no aligned allocation that free() takes.
struct Header {
  void* start;
  std::size_t size;
};

void* allocate(std::size_t size, std::size_t alignment) {
  std::size_t room = size + alignment;
  void* const start = std::malloc(room + sizeof(Header));
  if (!start) throw std::bad_alloc{};
  void* block = static_cast<Header*>(start) + 1;
  static_cast<Header*>(std::align(alignment, size, block, room))[-1] = {start, size};
  live_bytes += static_cast<long>(size);
  return block;
}

void deallocate(void* block) noexcept {
  if (!block) return;
  const Header header = static_cast<Header*>(block)[-1];
  live_bytes -= static_cast<long>(header.size);
  std::free(header.start);
}

}  // namespace

#include "support/replace_allocator.hpp"

int main() {
  activo::Scheduler scheduler;
  const auto counter = activo::make_active<int>(scheduler);
  const long before = live_bytes;
  for (int i = 0; i < 2000; ++i) {
    std::thread{[&] { counter.call([](int& count) { return ++count; }).get(); }}.join();
  }
  const long grown = live_bytes - before;
  std::printf("2000 threads have left %ld bytes\n", grown);
  return grown < 2L * 1024 * 1024 ? EXIT_SUCCESS : EXIT_FAILURE;
}
