#include "harness.hpp"

#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <new>

#include <benchmark/benchmark.h>

namespace {

bool brief = false;
std::atomic<bool> counting{false};
std::atomic<long> allocations{0};

void* counted(void* block) {
  if (!block) throw std::bad_alloc{};
  if (counting.load(std::memory_order_relaxed)) ++allocations;
  return block;
}

}  // namespace

// Not inlined, or the compiler takes free() for a mismatch.
[[gnu::noinline]] void* operator new(std::size_t size) { return counted(std::malloc(size)); }
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return counted(memalign(static_cast<std::size_t>(alignment), size));
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::align_val_t) noexcept { std::free(block); }

namespace bench {

bool add(const std::string& name, std::function<Figures()> run) {
  const auto once = [run = std::move(run)](benchmark::State& state) {
    while (state.KeepRunning()) {
      for (const auto& [figure, value] : run()) state.counters[figure] = value;
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), once)->Iterations(1)->Unit(benchmark::kMillisecond);
  return true;
}

long scaled(long count) { return brief ? std::max(count / 100, 1L) : count; }

void fail() {
  std::cerr << "a benchmark got a wrong result\n";
  std::abort();
}

void tidy_heap() { malloc_trim(0); }

double resident_bytes() {
  tidy_heap();
  double total = 0;
  double resident = 0;
  std::ifstream{"/proc/self/statm"} >> total >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double cpu_nanoseconds() { return static_cast<double>(std::clock()) * 1e9 / CLOCKS_PER_SEC; }

long allocations_in(const std::function<void()>& work) {
  allocations = 0;
  counting = true;
  work();
  counting = false;
  return allocations;
}

}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  brief = argc == 2 && argv[1] == std::string{"--brief"};
  if (!brief && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
