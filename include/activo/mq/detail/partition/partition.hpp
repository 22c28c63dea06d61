// One partition of a queue. It is opened when it can first be reached, and is avoided for a while
// after each failure. Any thread may use it.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Partition {
 public:
  // The partition's notifications are passed on to `whole`. `follow` is called with the partition's
  // options whenever they change.
  Partition(std::function<std::shared_ptr<Store>()> open, Store& whole,
            std::function<void(const QueueOptions&)> follow)
      : open_(std::move(open)), whole_(whole), follow_(std::move(follow)) {}

  // Returns `work(store)`. If `avoidable` is true and the partition has just failed, the partition
  // is not tried. Its last error is thrown again instead, though never as OutcomeUnknown.
  template <class Work>
  auto use(bool avoidable, Work work) {
    const Clock::time_point start = Clock::now();
    if (avoidable) {
      const std::lock_guard lock{health_};
      if (start < rests_until_ && is_gone_) throw QueueGone{failure_};
      if (start < rests_until_) throw BrokerError{failure_};
    }
    try {
      Store& opened = store();
      auto result = work(opened);
      if (const QueueOptions* const now = &opened.options(); options_.exchange(now) != now)
        follow_(*now);
      return result;
    } catch (const Unsupported&) {
      throw;
    } catch (const QueueGone& error) {
      rest_after(error, start, true);
      throw;
    } catch (const BrokerError& error) {
      rest_after(error, start, false);
      throw;
    }
  }

  static constexpr Millis rest{500};

 private:
  // A stalled partition is slow to fail. The rest grows with that time, so that the partition
  // cannot take up most of a receiver's time.
  void rest_after(const BrokerError& error, Clock::time_point start, bool is_gone) {
    const std::lock_guard lock{health_};
    failure_ = error.what();
    is_gone_ = is_gone;
    rests_until_ = Clock::now() + std::max<Clock::duration>(rest, 4 * (Clock::now() - start));
  }

  Store& store() {
    const std::lock_guard lock{opening_};
    if (!store_) {
      try {
        store_ = open_();
      } catch (const OutcomeUnknown& error) {
        throw BrokerError{error.what()};  // No message can have been changed.
      }
      options_ = &store_->options();
      news_.emplace(*store_, [this] { whole_.notify(); });
    }
    return *store_;
  }

  const std::function<std::shared_ptr<Store>()> open_;
  Store& whole_;
  const std::function<void(const QueueOptions&)> follow_;
  std::atomic<const QueueOptions*> options_{nullptr};  // The options that the store last reported.

  std::mutex opening_;
  std::shared_ptr<Store> store_;
  std::optional<Store::Subscription> news_;

  std::mutex health_;
  Clock::time_point rests_until_{};
  std::string failure_;
  bool is_gone_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
