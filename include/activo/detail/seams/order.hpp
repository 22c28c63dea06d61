// An order: a strategy as a container of waiting messages. Its comparison is inlined, so it costs
// one indirect call for each operation. The lock of the messages' home guards it.
#pragma once

#include <cstdint>
#include <memory>

#include "activo/detail/base/access.hpp"
#include "activo/detail/base/sorted.hpp"
#include "activo/detail/seams/feature.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Order {
 public:
  // Which of a Detailed message's ranks is this order's.
  enum class Level : std::uint8_t { scheduler, object };

  Order(const Order&) = delete;
  Order& operator=(const Order&) = delete;
  virtual ~Order() = default;

  // These two return the message that is first afterwards, or null.
  virtual Message* push(Message& message) noexcept = 0;
  virtual Message* erase(Message& message) noexcept = 0;

  // Compares messages that have been first in this order, and that may wait elsewhere by now.
  virtual bool before(const Message& a, const Message& b) const noexcept = 0;

  // The kernel tells an order of these steps only if the order has asked for them in `hears`, and
  // may tell it of one step twice.

  // Feature::hears_sent: the message counts as sent.
  virtual void on_sent(Message& /*message*/) noexcept {}
  // The message is due, but a feature may take it before it is pushed.
  virtual void on_due(Message& /*message*/) noexcept {}
  // Feature::hears_start: the message has stopped waiting for good.
  virtual void on_leave(Message& /*message*/, bool /*starts*/) noexcept {}
  // The message, which is in no container, is about to get another priority.
  virtual void on_new_priority(Message& /*message*/) noexcept {}
  // The message, which is in no container, is about to be pushed to `other`. That is the same
  // strategy's order in another work queue.
  virtual void on_move(Message& message, Order& /*other*/) noexcept { on_leave(message, false); }

  const std::uint8_t hears;

 protected:
  explicit Order(unsigned hooks) noexcept : hears(static_cast<std::uint8_t>(hooks)) {}
};

// A strategy as the kernel gets it. Each queue that follows the strategy has an order of its own.
struct OrderMaker {
  std::shared_ptr<void> strategy;
  // Null for the default strategy.
  std::unique_ptr<Order> (*make)(const std::shared_ptr<void>& strategy,
                                 Order::Level level) = nullptr;

  ACTIVO_DETAIL_ON_USE
  std::unique_ptr<Later<Order, Unused>> operator()(Order::Level level) const {
    return make ? Later<decltype(make), Unused>{make}(strategy, level) : nullptr;
  }
};

// The default strategy.
struct ByPriorityAndAge {
  ACTIVO_DETAIL_INLINE bool operator()(const Message& a, const Message& b) const noexcept {
    return a.priority != b.priority ? a.priority > b.priority : a.sequence < b.sequence;
  }
};

// Compares by an order, or by the default strategy if that is null.
struct ByOrder {
  bool operator()(const Message& a, const Message& b) const noexcept {
    return order ? order->before(a, b) : ByPriorityAndAge{}(a, b);
  }

  const Order* order;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
