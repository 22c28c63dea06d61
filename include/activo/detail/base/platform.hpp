// All that differs between compilers, processors and systems.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <thread>

#if defined(__linux__)
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#endif
#if defined(_MSC_VER)
#include <intrin.h>
#endif

#include "activo/detail/export.hpp"

// INLINE is for the few functions that every message goes through, which a compiler would stop
// inlining in a large file. NOINLINE keeps a slow path out of the fast function that calls it. RARE
// does the same and also has the function optimised for size, which takes less time to compile.
#if defined(_MSC_VER)
#define ACTIVO_DETAIL_INLINE __forceinline
#define ACTIVO_DETAIL_NOINLINE __declspec(noinline)
#define ACTIVO_DETAIL_RARE __declspec(noinline)
#define ACTIVO_DETAIL_SIGNATURE __FUNCSIG__
#else
#define ACTIVO_DETAIL_INLINE __attribute__((always_inline)) inline
#define ACTIVO_DETAIL_NOINLINE __attribute__((noinline))
#define ACTIVO_DETAIL_RARE __attribute__((noinline, cold))
#define ACTIVO_DETAIL_SIGNATURE __PRETTY_FUNCTION__
#endif

// AddressSanitizer cannot check the blocks inside a slab of block_pool.hpp, so the pool is turned
// off under it. Tests that watch each allocation define this macro too.
#if defined(__SANITIZE_ADDRESS__)
#define ACTIVO_DETAIL_NO_SLABS 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ACTIVO_DETAIL_NO_SLABS 1
#endif
#endif

namespace activo::detail {

inline constexpr std::size_t cache_line = 64;

// Asks for a cache line that will be needed soon. The address need not be valid.
inline void prefetch([[maybe_unused]] const void* address) noexcept {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

// Tells the processor that this is one round of a spin loop.
inline void pause_processor() noexcept {
#if defined(_MSC_VER) && (defined(_M_ARM64) || defined(_M_ARM))
  __yield();
#elif defined(_MSC_VER)
  _mm_pause();
#elif defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ __volatile__("yield");
#endif
}

// The index of the lowest set bit. `bits` must not be zero.
inline unsigned lowest_bit(std::uint64_t bits) noexcept {
#if defined(_MSC_VER)
  // Each half is scanned by itself, because 32-bit targets have no 64-bit scan.
  unsigned long index = 0;
  if (_BitScanForward(&index, static_cast<std::uint32_t>(bits)))
    return static_cast<unsigned>(index);
  _BitScanForward(&index, static_cast<std::uint32_t>(bits >> 32U));
  return static_cast<unsigned>(index) + 32;
#else
  return static_cast<unsigned>(__builtin_ctzll(bits));
#endif
}

// Sets the name that debuggers and `top` show for a worker thread.
inline void name_this_thread([[maybe_unused]] std::size_t worker) noexcept {
#if defined(__linux__)
  std::array<char, 16> name{};
  std::snprintf(name.data(), name.size(), "activo-%u", static_cast<unsigned>(worker % 10000));
  pthread_setname_np(pthread_self(), name.data());
#endif
}

// Has the system map fresh memory in one step, which is cheaper than a fault for each page.
inline void prefault([[maybe_unused]] void* pages, [[maybe_unused]] std::size_t size) noexcept {
#if defined(MADV_POPULATE_WRITE)
  madvise(pages, size, MADV_POPULATE_WRITE);
#endif
}

// The number of cores that the calling thread may run on, or zero if that is not known.
inline unsigned usable_cores() noexcept {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return static_cast<unsigned>(CPU_COUNT(&allowed));
#endif
  return std::thread::hardware_concurrency();
}

}  // namespace activo::detail
