// A strategy that gives each message a rank, and the order for it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "activo/detail/orders/ranks.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class S, class = void>
inline constexpr bool can_rank = false;
template <class S>
inline constexpr bool can_rank<
    S, std::enable_if_t<std::is_integral_v<
           std::decay_t<decltype(std::declval<S&>().rank(std::declval<const MessageInfo&>()))>>>> =
    true;

template <class S, class = void>
inline constexpr bool hears_starts = false;
template <class S>
inline constexpr bool hears_starts<S, std::void_t<decltype(std::declval<S&>().started(
                                          std::declval<const MessageInfo&>(), std::int64_t{}))>> =
    true;

template <class S, class = void>
inline constexpr bool has_method_started = false;
template <class S>
inline constexpr bool has_method_started<
    S, std::enable_if_t<std::is_member_function_pointer_v<decltype(&S::started)>>> = true;

// Such a strategy without its type. Any thread may use a Ranker. Exceptions from the strategy are
// swallowed, so they can only spoil its own order.
class Ranker {
 public:
  virtual std::int64_t rank(const MessageInfo& info) noexcept = 0;
  virtual void started(const MessageInfo& info, std::int64_t rank) noexcept = 0;

 protected:
  ~Ranker() = default;
};

template <class S>
class RankerOf final : public Ranker {
 public:
  explicit RankerOf(S given) : strategy(std::move(given)) {
    // Not at class scope, where clang would follow this error with others.
    static_assert(hears_starts<S> || !has_method_started<S>,
                  "activo: a strategy's started must take a const MessageInfo& and a std::int64_t");
  }

  std::int64_t rank(const MessageInfo& info) noexcept override {
    const std::lock_guard lock{mutex_};
    try {
      return static_cast<std::int64_t>(strategy.rank(info));
    } catch (...) {
      return 0;
    }
  }

  void started([[maybe_unused]] const MessageInfo& info,
               [[maybe_unused]] std::int64_t rank) noexcept override {
    if constexpr (hears_starts<S>) {
      const std::lock_guard lock{mutex_};
      try {
        strategy.started(info, rank);
      } catch (...) {  // See Ranker.
      }
    }
  }

  S strategy;
  const std::uint16_t serial = Ranks<Later<void, S>>::next_serial();

 private:
  // Several work queues can share one strategy. This mutex need not come from base/sync.hpp: a
  // strategy does not call the library, so the tests that control thread switches never switch
  // while the mutex is held.
  std::mutex mutex_;
};

// The strategy is asked once for a message, and is told if the message starts.
ACTIVO_DETAIL_ON_USE
class Ranking final : public Order {
 public:
  Ranking(std::shared_ptr<Ranker> ranker, std::uint16_t serial, Level level) noexcept
      : Order(Feature::hears_sent | Feature::hears_start),
        ranker_(std::move(ranker)),
        ranks_(level, serial) {}

 private:
  auto less() const noexcept {
    return [this](const Message& a, const Message& b) { return before(a, b); };
  }

  Message* push(Message& message) noexcept override {
    on_sent(message);
    messages_.push(message, less());
    return messages_.first(less());
  }

  Message* erase(Message& message) noexcept override {
    messages_.erase(message, less());
    return messages_.first(less());
  }

  bool before(const Message& a, const Message& b) const noexcept override {
    return ranks_before(a, ranks_.of(a), b, ranks_.of(b));
  }

  void on_sent(Message& message) noexcept override {
    if (!message.has(Message::doomed) && !ranks_.find(message))
      ranks_.set(message, ranker_->rank(message.info()));
  }

  void on_leave(Message& message, bool starts) noexcept override {
    const std::int64_t* const rank = ranks_.find(message);
    if (rank && starts) ranker_->started(message.info(), *rank);
    if (rank) ranks_.erase(message);
  }

  void on_move(Message& message, Order& other) noexcept override {
    const std::int64_t* const found = ranks_.find(message);
    if (!found) return;
    const std::int64_t rank = *found;
    ranks_.erase(message);
    static_cast<Ranking&>(other).ranks_.set(message, rank);
  }

  const std::shared_ptr<Ranker> ranker_;
  Ranks<Unused> ranks_;
  Sorted<Message> messages_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
