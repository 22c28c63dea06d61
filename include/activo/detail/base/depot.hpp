// The process's store of memory for block_pool.hpp. Any thread may use it.
//
// A slab is 64 KiB that is cut into strips of blocks of one size. Threads take strips from a Depot
// and return them, so a lock is taken about once in 64 blocks. There are several depots for each
// size, so that threads which do not send to each other seldom share a lock. A slab belongs to one
// depot until all its blocks are free, and a few blocks that live long can prevent that. So a
// thread whose depot is empty uses up what the other depots have in excess, before it takes a new
// slab.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <utility>

#include "activo/detail/base/block_pool.hpp"
#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// It has no destructor, because static objects may free blocks while the program exits.
class ACTIVO_DETAIL_SHARED Depot {
 public:
  // Takes a strip with blocks of the size `kind`. `thread` is any number that tells threads apart.
  ACTIVO_DETAIL_RARE static Strip take(std::size_t kind, std::size_t thread) {
    Depot& depot = choose(kind, thread);
    std::unique_lock lock{depot.mutex_};
    if (!depot.in_use_.front()) {
      lock.unlock();  // Fresh memory is slow, and other threads may need the lock meanwhile.
      Slab& fresh = spare_slab(kind);
      fresh.depot = &depot;
      lock.lock();
      depot.list(fresh);
    }
    Slab& slab = *depot.in_use_.front();
    const unsigned index = lowest_bit(slab.strips_with_free);
    slab.strips_with_free &= slab.strips_with_free - 1;
    if (slab.strips_with_free == 0) depot.unlist(slab);
    slab.whole_strips &= slab.strips_with_free;
    return {reinterpret_cast<char*>(&slab) + index * strip_size(kind),
            std::exchange(slab.free[index], 0)};
  }

  ACTIVO_DETAIL_RARE static void give(std::size_t kind, Strip strip) noexcept {
    if (strip.free == 0) return;
    const std::size_t offset = offset_in(strip.start, slab_size);
    const std::size_t index = offset / strip_size(kind);
    Slab& slab = *reinterpret_cast<Slab*>(strip.start - offset);
    Depot& depot = *slab.depot;
    std::unique_lock lock{depot.mutex_};
    if (slab.strips_with_free == 0) depot.list(slab);
    slab.strips_with_free |= std::uint64_t{1} << index;
    slab.free[index] |= strip.free;
    if (slab.free[index] == all_blocks(kind, index)) slab.whole_strips |= std::uint64_t{1} << index;
    if (slab.whole_strips != all_strips(kind)) return;
    depot.unlist(slab);
    lock.unlock();
    retire(kind, slab);
  }

  // Frees the spare slabs, and has no more kept.
  ACTIVO_DETAIL_RARE static void free_spares() noexcept {
    for (std::size_t kind = 0; kind < size_count; ++kind) {
      const std::lock_guard lock{store(kind).mutex};
      store(kind).is_closed = true;
      for (Slab*& spare = store(kind).spare; spare;) free_slab(*std::exchange(spare, spare->next));
    }
  }

 private:
  static constexpr std::size_t depot_count = 32;
  static constexpr std::size_t max_spares = 32;  // 2 MiB. Further free slabs go to the heap.
  // A stream of messages fills one slab while it empties another, so two are no excess.
  static constexpr std::size_t own_slabs = 2;

  // The header of a slab. It occupies the slab's first blocks.
  struct Slab {
    explicit Slab(std::size_t kind) noexcept
        : strips_with_free(all_strips(kind)), whole_strips(all_strips(kind)) {
      for (std::size_t i = 0; i < free.size(); ++i) free[i] = all_blocks(kind, i);
    }

    Slab* next = nullptr;
    Slab* previous = nullptr;
    Depot* depot = nullptr;
    std::uint64_t strips_with_free;
    std::uint64_t whole_strips;  // The strips of which no block is in use.
    std::array<std::uint64_t, slab_size / strip_size(0)> free{};
  };

  static std::uint64_t all_strips(std::size_t kind) noexcept {
    return (std::uint64_t{1} << slab_size / strip_size(kind)) - 1;
  }

  static std::uint64_t all_blocks(std::size_t kind, std::size_t strip) noexcept {
    return ~std::uint64_t{0} << (strip > 0 ? 0 : (sizeof(Slab) - 1) / block_size(kind) + 1);
  }

  // All that there is for one size.
  template <class Self = Depot>
  struct Store {
    std::array<Self, depot_count> depots;
    BriefMutex mutex;       // Guards the rest.
    Slab* spare = nullptr;  // Wholly free slabs.
    std::size_t spares = 0;
    bool is_closed = false;
  };

  static Store<>& store(std::size_t kind) noexcept {
    static std::array<Store<>, size_count> stores;
    return stores[kind];
  }

  // The thread's own depot, unless that is empty and another has an excess.
  static Depot& choose(std::size_t kind, std::size_t thread) noexcept {
    Depot& own = store(kind).depots[thread % depot_count];
    if (own.listed() > 0) return own;
    for (std::size_t step = 1; step < depot_count; ++step) {
      Depot& other = store(kind).depots[(thread + step) % depot_count];
      if (other.listed() > own_slabs) return other;
    }
    return own;
  }

  static Slab& spare_slab(std::size_t kind) {
    std::unique_lock lock{store(kind).mutex};
    if (Slab* const slab = store(kind).spare) {
      store(kind).spare = slab->next;
      --store(kind).spares;
      return *slab;
    }
    lock.unlock();
    void* const memory = ::operator new (slab_size, std::align_val_t{slab_size});
    prefault(memory, slab_size);
    return *new (memory) Slab{kind};
  }

  static void retire(std::size_t kind, Slab& slab) noexcept {
    std::unique_lock lock{store(kind).mutex};
    if (store(kind).spares < max_spares && !store(kind).is_closed) {
      ++store(kind).spares;
      slab.next = std::exchange(store(kind).spare, &slab);
    } else {
      lock.unlock();
      free_slab(slab);
    }
  }

  static void free_slab(Slab& slab) noexcept {
    ::operator delete (&slab, std::align_val_t{slab_size});
  }

  // Relaxed: the count is exact under `mutex_`. Without the lock it only guides choose().
  std::size_t listed() const noexcept { return listed_.load(std::memory_order_relaxed); }

  void list(Slab& slab) noexcept {
    in_use_.push(slab);
    listed_.store(listed() + 1, std::memory_order_relaxed);
  }

  void unlist(Slab& slab) noexcept {
    in_use_.erase(slab);
    listed_.store(listed() - 1, std::memory_order_relaxed);
  }

  // Guards the list and its count, and the header of each slab that belongs to this depot.
  alignas(2 * cache_line) BriefMutex mutex_;
  List<Slab> in_use_;  // The slabs that have free blocks. They are used before any spare.
  Atomic<std::size_t> listed_{0};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
