// The slow paths of block_pool.hpp, by which a thread's cache trades strips with the depots. Under
// ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

#include "activo/detail/base/block_pool.hpp"
#include "activo/detail/base/depot.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_COMPILED std::atomic<BlockCache::Lifetime*>& BlockCache::lifetime() noexcept {
  static std::atomic<Lifetime*> current{nullptr};
  return current;
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED BlockCache::Lifetime::Lifetime() noexcept {
  lifetime().store(this);
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED BlockCache::Lifetime::~Lifetime() {
  lifetime().store(nullptr);
  if (of_thread() != &empty) destroy(of_thread());
  Depot::free_spares();
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void BlockCache::Lifetime::destroy(
    void* erased) noexcept {
  auto* const cache = static_cast<BlockCache*>(erased);
  of_thread() = &empty;
  for (std::size_t kind = 0; kind < size_count; ++kind) {
    for (const Strip& strip : cache->sizes_[kind].current) Depot::give(kind, strip);
    for (const Strip& strip : cache->sizes_[kind].freed) Depot::give(kind, strip);
  }
  delete cache;
}

// The calling thread's cache, which is made if need be. Null if the thread cannot have one.
ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED BlockCache* BlockCache::own() noexcept {
  if (of_thread() != &empty) return of_thread();
  Lifetime* const alive = lifetime().load();
  if (!alive || has_address_sanitizer()) return nullptr;
  auto* const cache = new (std::nothrow) BlockCache;
  if (!cache || !alive->hook_.arm(cache)) return delete cache, nullptr;
  cache->thread_ = ++alive->threads_;
  return of_thread() = cache;
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void* BlockCache::refill(std::size_t kind,
                                                                       Track track) {
  if (BlockCache* const cache = own()) {
    Strip& current = cache->sizes_[kind].current[track.index];
    for (Strip& strip : cache->sizes_[kind].freed) {
      if (strip.free != 0) return next_block(kind, current = std::exchange(strip, {}));
    }
    return next_block(kind, current = Depot::take(kind, cache->thread_));
  }
  if (has_address_sanitizer())
    return ::operator new (block_size(kind), std::align_val_t{block_alignment(kind)});
  Strip strip = Depot::take(kind, 0);
  void* const block = next_block(kind, strip);
  Depot::give(kind, strip);
  return block;
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void BlockCache::replace(Strip freed,
                                                                       std::size_t kind,
                                                                       std::size_t entry) noexcept {
  if (BlockCache* const cache = own()) {
    Depot::give(kind, std::exchange(cache->sizes_[kind].freed[entry], freed));
  } else if (has_address_sanitizer()) {
    ::operator delete (next_block(kind, freed), std::align_val_t{block_alignment(kind)});
  } else {
    Depot::give(kind, freed);
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
