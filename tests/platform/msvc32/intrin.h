// Stands in for the intrinsics that MSVC has on a 32-bit target.
#pragma once

// NOLINTBEGIN
inline unsigned char _BitScanForward(unsigned long* index, std::uint32_t bits) {
  if (bits != 0) *index = static_cast<unsigned long>(__builtin_ctz(bits));
  return bits != 0;
}

#ifdef _M_ARM
#define __yield() static_cast<void>(0)
#else
#define _mm_pause() static_cast<void>(0)
#endif
// NOLINTEND
