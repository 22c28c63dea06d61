// Tells a file's idle queues when another connection has written to it. SQLite has no
// notifications, so one thread asks, however many receivers wait. It starts when one first does.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "activo/mq/detail/client/own_threads.hpp"
#include "activo/mq/detail/client/time.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteWatcher {
 public:
  // How long one call of watch() lasts, at least.
  static constexpr Millis span{5000};

  // `version()` changes with each commit of another connection, and does not throw.
  explicit SqliteWatcher(std::function<std::int64_t()> version) : version_(std::move(version)) {}
  SqliteWatcher(const SqliteWatcher&) = delete;
  SqliteWatcher& operator=(const SqliteWatcher&) = delete;

  ~SqliteWatcher() {
    std::unique_lock lock{mutex_};
    is_stopping_ = true;
    lock.unlock();
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
  }

  // Any thread may call watch() and forget().
  void watch(Store& store) {
    const std::lock_guard lock{mutex_};
    if (!thread_.joinable())
      thread_ = without_signals([this] { return std::thread{[this] { run(); }}; });
    if (watched_.empty()) changed_.notify_one();
    watched_[&store].until = Clock::now() + span;
  }

  void forget(Store& store) noexcept {
    const std::lock_guard lock{mutex_};
    watched_.erase(&store);
  }

 private:
  static constexpr Millis interval{50};

  struct Watched {
    Clock::time_point until{};
    bool is_new = true;  // It may have missed a change between its own look and watch().
  };

  void run() noexcept {
    std::unique_lock lock{mutex_};
    for (std::int64_t seen = 0;;) {
      changed_.wait(lock, [&] { return is_stopping_ || !watched_.empty(); });
      if (changed_.wait_for(lock, interval, [&] { return is_stopping_; })) return;
      lock.unlock();
      const std::int64_t before = std::exchange(seen, version_());
      const Clock::time_point now = Clock::now();
      lock.lock();
      for (auto it = watched_.begin(); it != watched_.end();) {
        if (std::exchange(it->second.is_new, false) || seen != before) it->first->notify();
        it = it->second.until < now ? watched_.erase(it) : std::next(it);
      }
    }
  }

  const std::function<std::int64_t()> version_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::map<Store*, Watched> watched_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
