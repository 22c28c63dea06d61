// One partition of a queue: opened when it can first be reached, and given a rest when it fails.
// Any thread may use it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "activo/mq/detail/limits.hpp"
#include "activo/mq/store.hpp"

namespace activo::mq::detail {

// This decides where stored messages are, so it must never change: 64-bit FNV-1a, with its high
// half folded into the low one.
inline std::uint64_t stable_hash(std::string_view bytes) noexcept {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash ^ hash >> 32U;
}

class Partition {
 public:
  // `whole` is told of this partition's news.
  Partition(std::function<std::shared_ptr<Store>()> open, Store& whole)
      : open_(std::move(open)), whole_(whole) {}

  // Returns `work(store)`. If it is `avoidable`, a partition that has just failed is not tried, and
  // its last error is thrown as a plain BrokerError.
  template <class Work>
  auto use(bool avoidable, Work work) {
    const Clock::time_point start = Clock::now();
    if (avoidable) {
      const std::lock_guard lock{health_};
      if (start < rests_until_) throw BrokerError{failure_};
    }
    try {
      return work(store());
    } catch (const BrokerError& error) {
      // A stalled one is slow to fail, and must not take up most of a receiver's time.
      const std::lock_guard lock{health_};
      failure_ = error.what();
      rests_until_ = Clock::now() + std::max<Clock::duration>(rest, 4 * (Clock::now() - start));
      throw;
    }
  }

  static constexpr Millis rest{500};

 private:
  Store& store() {
    const std::lock_guard lock{opening_};
    if (!store_) {
      try {
        store_ = open_();
      } catch (const OutcomeUnknown& error) {
        throw BrokerError{error.what()};  // No message was involved.
      }
      news_.emplace(*store_, [this] { whole_.notify(); });
    }
    return *store_;
  }

  const std::function<std::shared_ptr<Store>()> open_;
  Store& whole_;

  std::mutex opening_;
  std::shared_ptr<Store> store_;
  std::optional<Store::Subscription> news_;

  std::mutex health_;
  Clock::time_point rests_until_{};
  std::string failure_;
};

}  // namespace activo::mq::detail
