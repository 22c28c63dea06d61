// Memory for messages and futures, which one thread allocates and another frees.
//
// A slab is 64 KiB that is cut into blocks of one size. A strip is 64 consecutive blocks, and one
// 64-bit word marks which of them are free. Each thread has a BlockCache, which takes strips from a
// shared Depot and returns them, so a lock is taken about once in 64 blocks. There are several
// depots, so that threads which do not send to each other seldom share a lock. A slab belongs to
// one depot until all its blocks are free.
//
// Freeing writes nothing into a block. Allocation walks upwards through memory whatever the order
// of the frees, which keeps the processor's prefetcher useful.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/platform.hpp"
#include "activo/message.hpp"

namespace activo::detail {

inline constexpr std::size_t slab_size = std::size_t{64} * 1024;
inline constexpr std::size_t strip_blocks = 64;
inline constexpr std::uint64_t whole_strip = ~std::uint64_t{0};

struct Strip {
  char* start = nullptr;
  std::uint64_t free = 0;
};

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

inline std::size_t offset_in(const void* address, std::size_t alignment) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) % alignment;
}

// A store of slabs of one block size. Any thread may use a depot. It has no destructor, because
// static objects may free blocks while the program exits.
template <std::size_t Size>
class ACTIVO_DETAIL_SHARED Depot {
 public:
  // Returns the calling thread's depot. `index` remembers the choice, and is zero at first.
  // Relaxed: the counter only spreads the threads over the depots.
  static Depot& of_thread(std::size_t& index) noexcept {
    if (index == 0) index = shared().threads.fetch_add(1, std::memory_order_relaxed) + 1;
    return shared().depots[index % depot_count];
  }

  ACTIVO_DETAIL_RARE Strip take() {
    std::unique_lock lock{mutex_};
    if (!in_use_.front()) {
      lock.unlock();  // Fresh memory is slow, and other threads may need the lock meanwhile.
      Slab& fresh = spare_slab();
      lock.lock();
      in_use_.push(fresh);
    }
    Slab& slab = *in_use_.front();
    const unsigned index = lowest_bit(slab.strips_with_free);
    slab.strips_with_free &= slab.strips_with_free - 1;
    if (slab.strips_with_free == 0) in_use_.erase(slab);
    return {reinterpret_cast<char*>(&slab) + index * strip_size,
            std::exchange(slab.free[index], 0)};
  }

  ACTIVO_DETAIL_RARE static void give(Strip strip) noexcept {
    if (strip.free == 0) return;
    const std::size_t offset = offset_in(strip.start, slab_size);
    Slab& slab = *reinterpret_cast<Slab*>(strip.start - offset);
    std::unique_lock lock{slab.depot->mutex_};
    List<Slab>& in_use = slab.depot->in_use_;
    if (slab.strips_with_free == 0) in_use.push(slab);
    slab.strips_with_free |= std::uint64_t{1} << offset / strip_size;
    slab.free[offset / strip_size] |= strip.free;
    if (slab.free != all_free()) return;
    in_use.erase(slab);
    lock.unlock();
    retire(slab);
  }

 private:
  static constexpr std::size_t strip_size = Size * strip_blocks;
  static constexpr std::size_t strips = slab_size / strip_size;
  static constexpr std::size_t depot_count = 32;
  static constexpr std::size_t max_spares = 32;  // 2 MiB. Further free slabs go to the heap.

  using Masks = std::array<std::uint64_t, strips>;

  // The header of a slab. It occupies the slab's first blocks.
  struct Slab {
    Slab* next = nullptr;
    Slab* previous = nullptr;
    Depot* depot = nullptr;
    std::uint64_t strips_with_free = (std::uint64_t{1} << strips) - 1;
    Masks free = all_free();
  };

  static constexpr Masks all_free() noexcept {
    Masks masks{};
    for (std::uint64_t& mask : masks) mask = whole_strip;
    masks[0] <<= (sizeof(Slab) + Size - 1) / Size;
    return masks;
  }

  struct Shared {
    std::array<Depot, depot_count> depots;
    Atomic<std::size_t> threads{0};
    BriefMutex mutex;       // Guards the spares.
    Slab* spare = nullptr;  // Wholly free slabs.
    std::size_t spares = 0;
  };

  static Shared& shared() noexcept {
    static Shared all;
    return all;
  }

  ACTIVO_DETAIL_RARE Slab& spare_slab() {
    std::unique_lock lock{shared().mutex};
    Slab* slab = shared().spare;
    if (slab) shared().spare = slab->next, --shared().spares;
    lock.unlock();
    if (!slab) {
      void* const memory = ::operator new (slab_size, std::align_val_t{slab_size});
      prefault(memory, slab_size);
      slab = new (memory) Slab;
    }
    slab->depot = this;
    return *slab;
  }

  ACTIVO_DETAIL_RARE static void retire(Slab& slab) noexcept {
    std::unique_lock lock{shared().mutex};
    if (shared().spares < max_spares) {
      ++shared().spares;
      slab.next = std::exchange(shared().spare, &slab);
    } else {
      lock.unlock();
      ::operator delete (&slab, std::align_val_t{slab_size});
    }
  }

  // Guards `in_use_`, and the header of each slab that belongs to this depot.
  alignas(2 * cache_line) BriefMutex mutex_;
  List<Slab> in_use_;  // The slabs that have free blocks. They are used before any spare.
};

// One thread's free blocks of one size. The cache has no destructor, so it stays usable while the
// thread's other thread_local objects are destroyed.
template <std::size_t Size>
class ACTIVO_DETAIL_SHARED BlockCache {
 public:
  static BlockCache& instance() noexcept {
    static thread_local BlockCache cache;
    return cache;
  }

  ACTIVO_DETAIL_INLINE void* allocate(Track track) {
    Strip& strip = current_[track.index];
    return strip.free == 0 ? refill(strip) : next_block(strip);
  }

  ACTIVO_DETAIL_INLINE void deallocate(void* block) noexcept {
    const std::size_t offset = offset_in(block, strip_size);
    const Strip freed{static_cast<char*>(block) - offset, std::uint64_t{1} << offset / Size};
    if (freed.start == current_[0].start) {
      current_[0].free |= freed.free;
    } else {
      gather(freed);
    }
  }

 private:
  static constexpr std::size_t strip_size = Size * strip_blocks;
  static constexpr std::size_t gathered_strips = 8;

  static void* next_block(Strip& strip) noexcept {
    char* const block = strip.start + std::size_t{lowest_bit(strip.free)} * Size;
    strip.free &= strip.free - 1;
    return block;
  }

  ACTIVO_DETAIL_NOINLINE void* refill(Strip& empty) {
    for (Strip& strip : freed_) {
      if (strip.free == 0) continue;
      empty = std::exchange(strip, {});
      break;
    }
    if (empty.free == 0) empty = Depot<Size>::of_thread(depot_index_).take();
    void* const block = next_block(empty);
    flush_at_exit();
    return block;
  }

  ACTIVO_DETAIL_NOINLINE void gather(Strip freed) noexcept {
    Strip& gathered = freed_[offset_in(freed.start, strip_size * gathered_strips) / strip_size];
    if (freed.start != gathered.start) return replace(gathered, freed);
    gathered.free |= freed.free;
  }

  ACTIVO_DETAIL_NOINLINE void replace(Strip& gathered, Strip freed) noexcept {
    Depot<Size>::give(std::exchange(gathered, freed));
    flush_at_exit();
  }

  void flush_at_exit() noexcept {
    struct AtExit {
      ~AtExit() {
        instance().exited_ = true;
        instance().flush();
      }
    };
    if (exited_) {
      flush();
    } else {
      static thread_local const AtExit at_exit;
    }
  }

  ACTIVO_DETAIL_RARE void flush() noexcept {
    for (Strip& strip : current_) Depot<Size>::give(std::exchange(strip, {}));
    for (Strip& strip : freed_) Depot<Size>::give(std::exchange(strip, {}));
  }

  std::array<Strip, Track::count> current_{};  // The strip in use for each track.
  // Freed blocks, collected by strip. A strip goes to the depot when another strip needs its entry.
  std::array<Strip, gathered_strips> freed_{};
  std::size_t depot_index_ = 0;  // Zero until the first use.
  bool exited_ = false;          // The thread is ending, so cache nothing.
};

// A base class that makes `new` and `delete` of the final class `Self` use the pool. Types larger
// than `largest_block` use the heap.
template <class Self>
struct Pooled {
  static void* operator new(std::size_t size) { return operator new (size, Track{}); }

  ACTIVO_DETAIL_INLINE static void* operator new(std::size_t size, [[maybe_unused]] Track track) {
    if constexpr (block_size() <= largest_block) {
      return BlockCache<block_size()>::instance().allocate(track);
    } else {
      return allocate_large(size);
    }
  }

  static void operator delete(void* block) noexcept {
    if constexpr (block_size() <= largest_block) {
      BlockCache<block_size()>::instance().deallocate(block);
    } else {
      free_large(block);
    }
  }

  static void operator delete(void* block, Track /*track*/) noexcept { operator delete(block); }

 private:
#ifdef ACTIVO_DETAIL_NO_SLABS
  static constexpr std::size_t largest_block = 0;
#else
  static constexpr std::size_t largest_block = 512;
#endif

  // These two functions are out of line. Otherwise g++ would pair the global operator in one of
  // them with the operator of this class, and warn of a mismatch.
  ACTIVO_DETAIL_NOINLINE static void* allocate_large(std::size_t size) {
    return ::operator new (size, std::align_val_t{alignof(Self)});
  }
  ACTIVO_DETAIL_NOINLINE static void free_large(void* block) noexcept {
    ::operator delete (block, std::align_val_t{alignof(Self)});
  }

  // A block is aligned to its size, and no type's alignment exceeds its size.
  static constexpr std::size_t block_size() noexcept {
    std::size_t size = cache_line;
    while (size < sizeof(Self)) size *= 2;
    return size;
  }
};

}  // namespace activo::detail
