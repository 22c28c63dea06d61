// Keeps the objects of different workers off each other's cache lines.
//
// The heap puts objects that are made together side by side, and they may then run on different
// cores. So where there are several workers, a gap follows each object. With one worker an object
// takes no extra room. A gap is used in place of alignment, because operator delete then need not
// know which of the two cases it has.
#pragma once

#include <cstddef>
#include <new>

#include "activo/detail/future/context.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A base for classes that are made with `new (host) Class(...)`. The functions are out of line as a
// precaution: if g++ inlines only one of a pair, it can warn of a mismatched new and delete.
struct Spaced {
  ACTIVO_DETAIL_NOINLINE static void* operator new(std::size_t size, const Host& host) {
    return ::operator new(size + gap(host));
  }
  // NOLINTNEXTLINE(misc-new-delete-overloads): it frees what the function above allocates.
  ACTIVO_DETAIL_NOINLINE static void operator delete(void* memory) noexcept {
    ::operator delete(memory);
  }

  // For a class that needs more than the heap's usual alignment.
  ACTIVO_DETAIL_NOINLINE static void* operator new(std::size_t size, std::align_val_t alignment,
                                                   const Host& host) {
    return ::operator new(size + gap(host), alignment);
  }
  ACTIVO_DETAIL_NOINLINE static void operator delete(void* memory,
                                                     std::align_val_t alignment) noexcept {
    ::operator delete(memory, alignment);
  }

  // The compiler calls these two if a constructor throws.
  static void operator delete(void* memory, const Host& /*host*/) noexcept {
    operator delete(memory);
  }
  static void operator delete(void* memory, std::align_val_t alignment,
                              const Host& /*host*/) noexcept {
    operator delete(memory, alignment);
  }

 private:
  static std::size_t gap(const Host& host) noexcept { return host.workers() > 1 ? cache_line : 0; }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
