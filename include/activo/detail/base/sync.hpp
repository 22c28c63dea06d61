// The core reaches atomics, locks, threads, sleeping and the clock through this header. A test can
// name a replacement in ACTIVO_DETAIL_SYNC, and so control each switch between threads.
#pragma once

#ifdef ACTIVO_DETAIL_SYNC
#include ACTIVO_DETAIL_SYNC
#else

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>

#include "activo/detail/base/platform.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
using Atomic = std::atomic<T>;
using Mutex = std::mutex;
using Thread = std::thread;

// A std::condition_variable that is never given a far time. One that is decades away overflows a
// 32-bit time_t, and the standard wait then spins. With MinGW, one that is long past overflows too,
// and the wait then hangs.
class Condition : private std::condition_variable {
 public:
  using std::condition_variable::notify_all;
  using std::condition_variable::notify_one;
  using std::condition_variable::wait;

  // May return early.
  void wait_until(std::unique_lock<Mutex>& lock, Clock::time_point limit) {
    const Clock::time_point now = Clock::now();
    std::condition_variable::wait_until(lock, std::clamp(limit, now, now + std::chrono::hours{24}));
  }

  // Returns whether `done()` came true before `limit`.
  template <class Done>
  bool wait_until(std::unique_lock<Mutex>& lock, Clock::time_point limit, Done done) {
    while (!done()) {
      if (Clock::now() >= limit) return false;
      wait_until(lock, limit);
    }
    return true;
  }
};

inline Clock::time_point clock_now() noexcept { return Clock::now(); }
inline void yield() noexcept { std::this_thread::yield(); }
inline void sleep_for(Clock::duration span) noexcept { std::this_thread::sleep_for(span); }

// One round of a spin loop.
inline void relax() noexcept { pause_processor(); }

// Whether another thread of this process can make progress while this one spins.
inline bool has_several_cores() noexcept {
  static const bool several = usable_cores() > 1;
  return several;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#endif
