// An argument, result or base class whose instances are counted.
#pragma once

#include <atomic>

// Relaxed, so that counting hides no race from ThreadSanitizer.
struct Counted {
  Counted() noexcept { living.fetch_add(1, std::memory_order_relaxed); }
  Counted(const Counted& /*other*/) noexcept : Counted() {}
  Counted& operator=(const Counted&) = default;
  ~Counted() { living.fetch_sub(1, std::memory_order_relaxed); }

  static inline std::atomic<long> living{0};
};
