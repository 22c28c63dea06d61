// The one seam between the core and real threads: atomics, locks, sleeping and the clock. A test
// names a header of its own in ACTIVO_DETAIL_SYNC, and so decides each switch between threads.
#pragma once

#ifdef ACTIVO_DETAIL_SYNC
#include ACTIVO_DETAIL_SYNC
#else

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>

#include "activo/detail/base/platform.hpp"
#include "activo/message.hpp"

namespace activo::detail {

template <class T>
using Atomic = std::atomic<T>;
using Mutex = std::mutex;
using Condition = std::condition_variable;
using Thread = std::thread;

// How many conditions all futures share.
inline constexpr std::size_t wait_queue_count = 61;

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

}  // namespace activo::detail

#endif
