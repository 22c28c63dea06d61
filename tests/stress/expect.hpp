// How the stress programs count events and report a broken invariant.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace stress {

// All books are kept with relaxed atomics, which hide no race from ThreadSanitizer.
class Count {
 public:
  long add(long step = 1) noexcept { return value_.fetch_add(step, std::memory_order_relaxed); }
  long get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<long> value_{0};
};

// Says what is being played, and how to play it again.
inline std::string replay;

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Broken: %s. %s\n", what, replay.c_str());
  std::abort();
}

// The failure that a test causes on purpose.
struct Planned : std::runtime_error {
  Planned() : runtime_error{"planned"} {}
};

}  // namespace stress
