// Memory for messages and futures, which one thread allocates and another frees.
//
// Each thread has a BlockCache, with some strips from depot.hpp. Freeing writes nothing into a
// block. Allocation walks upwards through memory whatever the order of the frees, which keeps the
// processor's prefetcher useful.
//
// AddressSanitizer cannot check the blocks inside a slab. So in a program that has it, no thread
// gets a cache, and the slow paths use the heap.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "activo/detail/base/platform.hpp"
#include "activo/detail/base/sync.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline constexpr std::size_t slab_size = std::size_t{64} * 1024;  // A slab is aligned to this.
inline constexpr std::size_t strip_blocks = 64;

// The sizes of block are numbered from zero. A message that crosses to another core costs by the
// cache line, and the second size is that of a post of a method with one or two arguments. The
// fifth is that of a periodic call.
inline constexpr std::size_t size_count = 6;
constexpr std::size_t block_size(std::size_t kind) noexcept {
  return kind == 0   ? 64
         : kind == 1 ? 80
         : kind == 2 ? 128
         : kind == 3 ? 256
         : kind == 4 ? 336
                     : 512;
}
constexpr std::size_t block_alignment(std::size_t kind) noexcept {
  return block_size(kind) & ~(block_size(kind) - 1);
}
constexpr std::size_t strip_size(std::size_t kind) noexcept {
  return block_size(kind) * strip_blocks;
}

// 64 consecutive blocks, and a word that marks which of them are free.
struct Strip {
  char* start = nullptr;
  std::uint64_t free = 0;
};

inline std::size_t offset_in(const void* address, std::size_t alignment) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) % alignment;
}

// Selects which of a thread's current strips a block is taken from. Messages get a track by their
// priority, so that a backlog lies in memory in the order in which it will run.
struct Track {
  static constexpr std::size_t count = 8;
  std::size_t index = 0;

  // Small priorities such as 0 to 7 get different tracks, and so do the named priorities.
  static constexpr Track of(Priority priority) noexcept {
    const int level = static_cast<int>(priority);
    return {static_cast<unsigned>(level % 100 + level / 100) % count};
  }
};

// One thread's free blocks.
class ACTIVO_DETAIL_SHARED BlockCache {
 public:
  template <std::size_t Kind>
  ACTIVO_DETAIL_INLINE static void* allocate(Track track) {
    Strip& strip = of_thread()->sizes_[Kind].current[track.index];
    return strip.free == 0 ? refill(Kind, track) : next_block(Kind, strip);
  }

  template <std::size_t Kind>
  ACTIVO_DETAIL_INLINE static void deallocate(void* block) noexcept {
    const std::size_t offset = offset_in(block, slab_size) % strip_size(Kind);
    const std::size_t index = offset / block_size(Kind);
    // Under AddressSanitizer a block is from the heap, and need not lie at a multiple of its size.
    constexpr bool is_aligned = block_alignment(Kind) == block_size(Kind);
    char* const start =
        static_cast<char*>(block) - (is_aligned ? offset : index * block_size(Kind));
    BlockCache& cache = *of_thread();
    Strip& current = cache.sizes_[Kind].current[0];
    // A thread that frees a block for each that it allocates always takes the first branch. The
    // processor could not predict the second if those blocks lie in several strips.
    if (current.free == 0 && cache.thread_ != 0) {
      current.start = start;
    } else if (start != current.start) {
      return gather<Kind>(start, index);
    }
    current.free |= std::uint64_t{1} << index;
  }

  // Threads get caches only while this object exists. It is destroyed when the program exits or the
  // plugin is unloaded, and then frees all that no other thread may still be using.
  class Lifetime {
   public:
    Lifetime() noexcept;
    Lifetime(const Lifetime&) = delete;
    Lifetime& operator=(const Lifetime&) = delete;
    ~Lifetime();

   private:
    friend class BlockCache;

    static void destroy(void* erased) noexcept;

    ThreadExitHook<destroy> hook_;
    std::atomic<std::size_t> threads_{0};
  };

 private:
  static constexpr std::size_t gathered_strips = 8;

  struct OfOneSize {
    std::array<Strip, Track::count> current{};  // The strip in use for each track.
    // Freed blocks, collected by strip. A strip goes to its depot when another needs its entry.
    std::array<Strip, gathered_strips> freed{};
  };

  // The cache of every thread that has none. It stays empty, so it leads to the slow paths.
  static BlockCache empty;

  static BlockCache*& of_thread() noexcept {
    static thread_local BlockCache* cache = &empty;
    return cache;
  }

  ACTIVO_DETAIL_INLINE static void* next_block(std::size_t kind, Strip& strip) noexcept {
    char* const block = strip.start + std::size_t{lowest_bit(strip.free)} * block_size(kind);
    strip.free &= strip.free - 1;
    return block;
  }

  template <std::size_t Kind>
  // NOLINTNEXTLINE(readability-non-const-parameter): a Strip needs a mutable `start`.
  ACTIVO_DETAIL_NOINLINE static void gather(char* start, std::size_t index) noexcept {
    const Strip freed{start, std::uint64_t{1} << index};
    const std::size_t entry =
        reinterpret_cast<std::uintptr_t>(freed.start) / strip_size(Kind) % gathered_strips;
    Strip& gathered = of_thread()->sizes_[Kind].freed[entry];
    if (freed.start != gathered.start) return replace(freed, Kind, entry);
    gathered.free |= freed.free;
  }

  // These and the functions of Lifetime are in block_refill.hpp.
  static std::atomic<Lifetime*>& lifetime() noexcept;
  static BlockCache* own() noexcept;
  static void* refill(std::size_t kind, Track track);
  static void replace(Strip freed, std::size_t kind, std::size_t entry) noexcept;

  std::array<OfOneSize, size_count> sizes_{};
  std::size_t thread_ = 0;  // Zero only in `empty`.
};

inline BlockCache BlockCache::empty;

// Tests that watch each allocation define this macro, and so turn the pool off.
#ifdef ACTIVO_DETAIL_NO_SLABS
inline constexpr std::size_t largest_block = 0;
#else
inline constexpr std::size_t largest_block = block_size(size_count - 1);
// It is made before any static object of a file that includes this one, and so outlasts them.
ACTIVO_DETAIL_SHARED inline BlockCache::Lifetime block_caches;
#endif

// A base class that makes `new` and `delete` of the final class `Self` use the pool. Types larger
// than `largest_block` use the heap.
template <class Self>
struct Pooled {
  static void* operator new(std::size_t size) { return operator new (size, Track{}); }

  ACTIVO_DETAIL_INLINE static void* operator new(std::size_t size, [[maybe_unused]] Track track) {
    if constexpr (sizeof(Self) <= largest_block) {
      return BlockCache::allocate<size_kind()>(track);
    } else {
      return allocate_large(size);
    }
  }

  static void operator delete(void* block) noexcept {
    if constexpr (sizeof(Self) <= largest_block) {
      BlockCache::deallocate<size_kind()>(block);
    } else {
      free_large(block);
    }
  }

  static void operator delete(void* block, Track /*track*/) noexcept { operator delete(block); }

 private:
  // These two functions are out of line. Otherwise g++ would pair the global operator in one of
  // them with the operator of this class, and warn of a mismatch.
  ACTIVO_DETAIL_NOINLINE static void* allocate_large(std::size_t size) {
    return ::operator new (size, std::align_val_t{alignof(Self)});
  }
  ACTIVO_DETAIL_NOINLINE static void free_large(void* block) noexcept {
    ::operator delete (block, std::align_val_t{alignof(Self)});
  }

  // The last size is aligned to itself, and no type's alignment exceeds its size.
  static constexpr std::size_t size_kind() noexcept {
    std::size_t fitting = 0;
    while (block_size(fitting) < sizeof(Self) || block_alignment(fitting) < alignof(Self))
      ++fitting;
    return fitting;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
