// Sends `new` and `delete` to the allocate() and deallocate() of the one file that includes this.
#pragma once

#include <cstddef>
#include <new>

// NOLINTBEGIN(misc-definitions-in-headers): replacements may not be inline.
void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
// A sanitizer's own forms of these would not come here.
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  try {
    return operator new(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}
void* operator new(std::size_t size, const std::nothrow_t& tag) noexcept {
  return operator new[](size, tag);
}
void* operator new[](std::size_t size) { return operator new(size); }
void operator delete[](void* block) noexcept { deallocate(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { deallocate(block); }
void operator delete(void* block) noexcept { deallocate(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { deallocate(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { deallocate(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  deallocate(block);
}
// NOLINTEND(misc-definitions-in-headers)
