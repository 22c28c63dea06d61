// Memory for messages and futures, which one thread allocates and another frees.
//
// A slab is cut into blocks of one size, and 64 blocks in a row are a strip, whose free ones are
// the bits of one word. Threads trade whole strips with a depot, so a lock is taken about
// once in 64 blocks. There are several depots, so that threads which do not send to each other
// seldom share one. A slab belongs to one of them until it is wholly free. Freeing writes nothing
// into a block, and allocation walks upwards through memory however scrambled the frees were, which
// keeps the prefetcher useful.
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

// Blocks of one track come from the same strips. Messages get a track by their priority, so that a
// backlog lies in memory as it will run.
struct Track {
  static constexpr std::size_t count = 8;
  std::size_t index = 0;

  // Small priorities differ in their tracks, and so do the named ones.
  static constexpr Track of(Priority priority) noexcept {
    const int level = static_cast<int>(priority);
    return {static_cast<unsigned>(level % 100 + level / 100) % count};
  }
};

inline std::size_t offset_in(const void* address, std::size_t alignment) noexcept {
  return reinterpret_cast<std::uintptr_t>(address) % alignment;
}

// Some slabs of one block size. Any thread may use it. It has no destructor, since static objects
// free blocks late.
template <std::size_t Size>
class ACTIVO_DETAIL_SHARED Depot {
 public:
  // Gives `index` a value if it has none. Relaxed: that only spreads the threads.
  static Depot& of_thread(std::size_t& index) noexcept {
    if (index == 0) index = shared().threads.fetch_add(1, std::memory_order_relaxed) + 1;
    return shared().depots[index % depot_count];
  }

  ACTIVO_DETAIL_RARE Strip take() {
    std::unique_lock lock{mutex_};
    if (!in_use_.front()) {
      lock.unlock();  // Fresh memory takes long, and a worker may be waiting to give blocks back.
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
  static constexpr std::size_t max_spares = 32;  // 2 MiB. The rest of a burst goes back.

  using Masks = std::array<std::uint64_t, strips>;

  // Takes up the first blocks of its slab.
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

  // It guards the list, and the header of each slab that belongs to this depot.
  alignas(2 * cache_line) BriefMutex mutex_;
  List<Slab> in_use_;  // Slabs with both free and used blocks. Their holes are filled first.
};

// One thread's blocks of one size. It has no destructor, so it stays usable while the thread ends.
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

  std::array<Strip, Track::count> current_{};   // Where blocks come from.
  std::array<Strip, gathered_strips> freed_{};  // Frees, gathered by strip until displaced.
  std::size_t depot_index_ = 0;                 // Zero until the first use.
  bool exited_ = false;                         // From now on, keep nothing.
};

// A base for the final class `Self` that makes `new` and `delete` use the pool. Large types use
// the heap.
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

  // Both are out of line, or g++ would pair one of them with our operator and warn of a mismatch.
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
