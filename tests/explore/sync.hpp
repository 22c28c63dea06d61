// Stands in for activo/detail/base/sync.hpp, and puts each operation under the explorer's control.
//
// Atomics are as weak as a processor may make them: a load can return any of the last few stores
// that coherence, happens-before and the order of seq_cst operations allow.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "explore/explorer.hpp"

// Slabs outlive a run, so they would make one seed's course depend on the seeds before it.
#define ACTIVO_DETAIL_NO_SLABS 1

namespace explorer {

// What is known of the stores to one atomic, less their values. Each has a slot in a ring.
class History {
 public:
  static constexpr std::size_t depth = 4;

  std::size_t newest() noexcept {
    if (std::exchange(epoch_, epoch()) != epoch()) {
      oldest_ = newest_;
      slot(newest_) = {};
    }
    return newest_ % depth;
  }

  std::size_t load(std::memory_order order) noexcept {
    newest();
    std::size_t read = newest_;
    while (read > oldest_ && !is_binding(slot(read), order) && random(2) == 0) --read;
    return see(read, order);
  }

  std::size_t load_newest(std::memory_order order) noexcept {
    return newest(), see(newest_, order);
  }

  // A read-modify-write goes on with the release sequence of what it read.
  std::size_t store(std::memory_order order, bool has_read) noexcept {
    newest();
    Store made{
        has_read ? slot(newest_).released : Knowledge{}, {}, order == std::memory_order_seq_cst};
    if (order != std::memory_order_relaxed && order != std::memory_order_acquire) {
      made.released.learn(knowledge());
    }
    slot(++newest_) = made;
    if (newest_ - oldest_ == depth) ++oldest_;
    return see(newest_, std::memory_order_relaxed);
  }

 private:
  struct Store {
    Knowledge released;
    Knowledge first_seen;  // By each thread, or zero.
    bool seq_cst = false;
  };

  Store& slot(std::size_t number) noexcept { return ring_[number % depth]; }

  // Whether this thread can no longer read an older store.
  static bool is_binding(const Store& store, std::memory_order order) noexcept {
    bool binding = store.seq_cst && order == std::memory_order_seq_cst;
    for (std::size_t i = 0; i < most_threads && !binding; ++i) {
      binding = store.first_seen.of[i] != 0 && store.first_seen.of[i] <= knowledge().of[i];
    }
    return binding;
  }

  std::size_t see(std::size_t number, std::memory_order order) noexcept {
    Store& store = slot(number);
    if (store.first_seen.of[self()] == 0) store.first_seen.of[self()] = knowledge().of[self()];
    if (order != std::memory_order_relaxed && order != std::memory_order_release) {
      knowledge().learn(store.released);
    }
    return number % depth;
  }

  std::array<Store, depth> ring_{};
  std::size_t oldest_ = 0;
  std::size_t newest_ = 0;
  std::uint64_t epoch_ = 0;
};

}  // namespace explorer

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  static constexpr Order seq_cst = std::memory_order_seq_cst;

  explicit Atomic(T value) noexcept : values_{value} {}
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  T load(Order order = seq_cst) const noexcept {
    explorer::step();
    return values_[history_.load(order)];
  }

  void store(T value, Order order = seq_cst) noexcept {
    explorer::step();
    values_[history_.store(order, false)] = value;
  }

  T exchange(T value, Order order = seq_cst) noexcept {
    return modify(order, [&](T) { return value; });
  }
  T fetch_add(T value, Order order = seq_cst) noexcept {
    return modify(order, [&](T old) { return old + value; });
  }
  T fetch_sub(T value, Order order = seq_cst) noexcept {
    return modify(order, [&](T old) { return old - value; });
  }
  T fetch_or(T value, Order order = seq_cst) noexcept {
    return modify(order, [&](T old) { return old | value; });
  }
  T fetch_and(T value, Order order = seq_cst) noexcept {
    return modify(order, [&](T old) { return old & value; });
  }

  bool compare_exchange_strong(T& seen, T wanted, Order order = seq_cst) noexcept {
    return compare(seen, wanted, order, order, false);
  }
  bool compare_exchange_weak(T& seen, T wanted, Order order = seq_cst) noexcept {
    return compare(seen, wanted, order, order, true);
  }
  bool compare_exchange_weak(T& seen, T wanted, Order order, Order on_failure) noexcept {
    return compare(seen, wanted, order, on_failure, true);
  }

 private:
  template <class Change>
  T modify(Order order, Change change) noexcept {
    explorer::step();
    const T old = values_[history_.load_newest(order)];
    values_[history_.store(order, true)] = static_cast<T>(change(old));
    return old;
  }

  bool compare(T& seen, T wanted, Order order, Order on_failure, bool weak) noexcept {
    explorer::step();
    const bool swaps = values_[history_.newest()] == seen && !(weak && explorer::random(16) == 0);
    seen = values_[history_.load_newest(swaps ? order : on_failure)];
    if (swaps) values_[history_.store(order, true)] = wanted;
    return swaps;
  }

  std::array<T, explorer::History::depth> values_;
  mutable explorer::History history_;
};

class Mutex {
 public:
  void lock() noexcept {
    for (explorer::step(); held_;) explorer::block(this);
    held_ = true;
    if (epoch_ == explorer::epoch()) explorer::knowledge().learn(released_);
  }

  void unlock() noexcept {
    explorer::step();
    release();
  }

  // With no switch before it.
  void release() noexcept {
    held_ = false;
    released_ = explorer::knowledge();
    epoch_ = explorer::epoch();
    explorer::wake(this, true);
  }

 private:
  bool held_ = false;
  explorer::Knowledge released_;
  std::uint64_t epoch_ = 0;
};

class Condition {
 public:
  using Lock = std::unique_lock<Mutex>;

  bool wait_until(Lock& lock, Clock::time_point limit) noexcept {
    explorer::step();
    lock.mutex()->release();
    const bool woken = explorer::random(32) == 0 || explorer::block(this, limit);
    lock.mutex()->lock();
    return woken;
  }

  template <class Done>
  bool wait_until(Lock& lock, Clock::time_point limit, Done done) {
    while (!done()) {
      if (!wait_until(lock, limit)) return done();
    }
    return true;
  }

  template <class... Done>
  void wait(Lock& lock, Done... done) {
    wait_until(lock, Clock::time_point::max(), done...);
  }

  void notify_one() noexcept { explorer::step(), explorer::wake(this, false); }
  void notify_all() noexcept { explorer::step(), explorer::wake(this, true); }
};

class Thread {
 public:
  explicit Thread(std::function<void()> body) : index_(explorer::spawn(std::move(body))) {}
  void join() const noexcept { explorer::join(index_); }
  void detach() const noexcept {}

 private:
  std::size_t index_;
};

inline Clock::time_point clock_now() noexcept { return explorer::now(); }
inline void yield() noexcept { explorer::give_way(); }
inline void relax() noexcept { explorer::give_way(); }
inline bool has_several_cores() noexcept { return explorer::has_several_cores(); }
inline void sleep_for(Clock::duration span) noexcept { explorer::block(&span, clock_now() + span); }

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
