// All that differs between compilers, processors and systems.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

#if __has_include(<pthread.h>) && !defined(_MSC_VER)
#include <pthread.h>
#define ACTIVO_DETAIL_PTHREADS 1
#endif
#if defined(__linux__)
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

// These enclose the code that passes stored arguments to a user's callable. The compiler no longer
// knows there that an argument was a constant, so it would warn of `call(&T::resize, 1)`.
// clang-format off
#if defined(__GNUC__) || defined(__clang__)
#define ACTIVO_DETAIL_BEGIN_USER_CALLS                             \
  _Pragma("GCC diagnostic push")                                   \
  _Pragma("GCC diagnostic ignored \"-Wconversion\"")               \
  _Pragma("GCC diagnostic ignored \"-Wsign-conversion\"")          \
  _Pragma("GCC diagnostic ignored \"-Wfloat-conversion\"")         \
  _Pragma("GCC diagnostic ignored \"-Wdouble-promotion\"")         \
  _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"")
#define ACTIVO_DETAIL_END_USER_CALLS _Pragma("GCC diagnostic pop")
#else
#define ACTIVO_DETAIL_BEGIN_USER_CALLS \
  __pragma(warning(push)) __pragma(warning(disable : 4244 4245 4267 4305 4365 4996))
#define ACTIVO_DETAIL_END_USER_CALLS __pragma(warning(pop))
#endif
// clang-format on

// An attribute for clang's analysis of thread safety. It is on only for the test that runs that
// analysis.
#if defined(__clang__) && defined(ACTIVO_DETAIL_CHECK_LOCKS)
#define ACTIVO_DETAIL_CLANG(attribute) __attribute__((attribute))
#else
#define ACTIVO_DETAIL_CLANG(attribute)
#endif

// Checks the library's own rules: in a debug build, and where ACTIVO_DETAIL_CHECKS is defined.
#if defined(ACTIVO_DETAIL_CHECKS) || (!defined(NDEBUG) && !defined(__OPTIMIZE__))
#define ACTIVO_DETAIL_ASSERT(rule) \
  ((rule) ? void() : (std::fputs("activo: broken rule: " #rule "\n", stderr), std::abort()))
#else
#define ACTIVO_DETAIL_ASSERT(rule) static_cast<void>(sizeof(!(rule)))
#endif

#if defined(__ELF__)
// Null unless AddressSanitizer's runtime is in the process.
// NOLINTNEXTLINE(readability-redundant-declaration): the sanitizer's header may be included too.
extern "C" ACTIVO_DETAIL_SHARED __attribute__((weak)) int __asan_address_is_poisoned(
    void const volatile* addr);
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline constexpr std::size_t cache_line = 64;

// Whether any part of the program was built with AddressSanitizer. All files must get one answer,
// however each was compiled, so this is out of line and asks the linker where it can.
ACTIVO_DETAIL_NOINLINE inline bool has_address_sanitizer() noexcept {
#if defined(__ELF__)
  return &__asan_address_is_poisoned != nullptr;
#elif defined(__SANITIZE_ADDRESS__)
  return true;
#elif defined(__has_feature)
  return __has_feature(address_sanitizer);
#else
  return false;
#endif
}

// Has `Run(value)` called when a thread that has called arm(value) ends. Destroying the hook calls
// that off. A thread_local with a destructor would keep a plugin from being unloaded, and MinGW
// frees a thread's variables before it runs their destructors.
template <void (*Run)(void*)>
class ThreadExitHook {
 public:
#ifdef ACTIVO_DETAIL_PTHREADS
  ThreadExitHook() noexcept : has_key_(pthread_key_create(&key_, Run) == 0) {}
  ThreadExitHook(const ThreadExitHook&) = delete;
  ThreadExitHook& operator=(const ThreadExitHook&) = delete;
  ~ThreadExitHook() {
    if (has_key_) pthread_key_delete(key_);
  }

  // Returns false if `Run` will not be called.
  bool arm(void* value) const noexcept { return has_key_ && pthread_setspecific(key_, value) == 0; }

 private:
  pthread_key_t key_{};
  bool has_key_;
#else
  bool arm(void* value) const noexcept {
    static thread_local bool has_run = false;
    struct Armed {
      ~Armed() { has_run = true, Run(value); }
      void* value;
    };
    if (has_run) return false;
    static thread_local const Armed armed{value};
    return true;
  }
#endif
};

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
inline void name_this_thread([[maybe_unused]] const char* scheduler,
                             [[maybe_unused]] std::size_t worker) noexcept {
#if defined(__linux__)
  std::array<char, 16> name{};
  const auto number = static_cast<unsigned>(worker % 10000);
  const int room = static_cast<int>(name.size()) - 1 - std::snprintf(nullptr, 0, "-%u", number);
  if (std::snprintf(name.data(), name.size(), "%.*s-%u", room, scheduler, number) < 0) return;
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

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
