// Replaces activo/detail/base/sync.hpp for a program with one thread whose work is counted. The
// clock stands still until the thread sleeps, and then jumps, so no count depends on real time.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>

#include "activo/message.hpp"
#include "stress/expect.hpp"

// Slabs would hide what is freed from the count of memory.
#define ACTIVO_DETAIL_NO_SLABS 1

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
using Atomic = std::atomic<T>;
using Thread = std::thread;

inline Clock::time_point still_time{std::chrono::hours{1}};

inline Clock::time_point clock_now() noexcept { return still_time; }
inline void sleep_for(Clock::duration span) noexcept { still_time += span; }
inline void yield() noexcept { sleep_for(std::chrono::microseconds{10}); }
inline void relax() noexcept { yield(); }
inline bool has_several_cores() noexcept { return false; }

struct Mutex {
  void lock() noexcept {}
  bool try_lock() noexcept { return true; }
  void unlock() noexcept {}
};

struct Condition {
  void notify_one() noexcept {}
  void notify_all() noexcept {}

  void wait_until(std::unique_lock<Mutex>& /*lock*/, Clock::time_point limit) noexcept {
    stress::expect(limit != Clock::time_point::max(), "the only thread never waits for another");
    if (limit > still_time) still_time = limit;
  }

  template <class Holds>
  bool wait_until(std::unique_lock<Mutex>& lock, Clock::time_point limit, Holds holds) {
    if (!holds()) wait_until(lock, limit);
    return holds();
  }

  void wait(std::unique_lock<Mutex>& lock) noexcept { wait_until(lock, Clock::time_point::max()); }

  template <class Holds>
  void wait(std::unique_lock<Mutex>& lock, Holds holds) {
    wait_until(lock, Clock::time_point::max(), holds);
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
