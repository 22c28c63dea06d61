// Stands in for activo/detail/base/sync.hpp. The threads are real, and each counts its atomic
// writes and its locks by cache line.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "activo/detail/base/platform.hpp"
#include "activo/message.hpp"

namespace sharing {

using Line = std::uintptr_t;

inline Line line_of(const void* address) { return reinterpret_cast<Line>(address) / 64; }

// What one thread did while `counting` was set.
struct Ledger {
  std::unordered_map<Line, long> writes;
  std::unordered_set<Line> built;  // Where it constructed an atomic, as in each new message.
  bool is_outsider = false;        // The test started this thread, and no scheduler.
};

inline std::atomic<bool> counting{false};
inline std::mutex ledgers_mutex;
inline std::list<Ledger> ledgers;  // To be read and cleared only when their threads have ended.

inline Ledger& own_ledger() {
  static thread_local Ledger* const own = [] {
    const std::lock_guard lock{ledgers_mutex};
    return &ledgers.emplace_back();
  }();
  return *own;
}

// The main thread outlives the ledgers of each test, so it has none.
inline const std::thread::id main_thread = std::this_thread::get_id();

inline bool is_counted() noexcept {
  return counting.load(std::memory_order_relaxed) && std::this_thread::get_id() != main_thread;
}

inline void note_write(const void* address) noexcept {
  if (is_counted()) ++own_ledger().writes[line_of(address)];
}

}  // namespace sharing

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// It has the size of the real one, so all that contains it keeps its layout.
template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  static constexpr Order seq_cst = std::memory_order_seq_cst;

  explicit Atomic(T value) noexcept : real_(value) {
    if (sharing::is_counted()) sharing::own_ledger().built.insert(sharing::line_of(this));
  }

  T load(Order order = seq_cst) const noexcept { return real_.load(order); }
  void store(T value, Order order = seq_cst) noexcept { written().store(value, order); }
  T exchange(T value, Order order = seq_cst) noexcept { return written().exchange(value, order); }
  T fetch_add(T value, Order order = seq_cst) noexcept { return written().fetch_add(value, order); }
  T fetch_sub(T value, Order order = seq_cst) noexcept { return written().fetch_sub(value, order); }
  T fetch_or(T value, Order order = seq_cst) noexcept { return written().fetch_or(value, order); }
  T fetch_and(T value, Order order = seq_cst) noexcept { return written().fetch_and(value, order); }

  // One that fails takes the line away from the other cores too.
  template <class... Orders>
  bool compare_exchange_strong(T& seen, T wanted, Orders... orders) noexcept {
    return written().compare_exchange_strong(seen, wanted, orders...);
  }
  template <class... Orders>
  bool compare_exchange_weak(T& seen, T wanted, Orders... orders) noexcept {
    return written().compare_exchange_weak(seen, wanted, orders...);
  }

 private:
  std::atomic<T>& written() noexcept { return sharing::note_write(this), real_; }

  std::atomic<T> real_;
};

class Mutex {
 public:
  void lock() { sharing::note_write(this), real_.lock(); }
  bool try_lock() { return sharing::note_write(this), real_.try_lock(); }
  void unlock() { real_.unlock(); }

 private:
  std::mutex real_;
};

using Condition = std::condition_variable_any;
using Thread = std::thread;

inline Clock::time_point clock_now() noexcept { return Clock::now(); }
inline void yield() noexcept { std::this_thread::yield(); }
inline void sleep_for(Clock::duration span) noexcept { std::this_thread::sleep_for(span); }
inline void relax() noexcept { pause_processor(); }

inline bool has_several_cores() noexcept {
  static const bool several = usable_cores() > 1;
  return several;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
