// The order of the messages of an object that has a strategy of its own. The caller holds the lock
// of the object's home queue.
//
// Each message that is due is in this heap until a worker takes it. Only the first message may run,
// and ReadyQueue makes sure that the first is among the scheduler's ready messages.
#pragma once

#include <utility>

#include "activo/detail/message/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class OwnOrder {
 public:
  explicit OwnOrder(SortStrategy strategy) : order_(std::move(strategy), true) {}

  const Order& order() const noexcept { return order_; }

  // Null if no message is due.
  MessageOptions* first() const noexcept {
    return due_.top() ? &static_cast<RareOptions*>(due_.top())->options : nullptr;
  }

  bool contains(const OwnPlace& place) const noexcept { return due_.contains(place); }
  ACTIVO_DETAIL_NOINLINE void add(OwnPlace& place) noexcept { due_.push(place, ByMessage{order_}); }
  ACTIVO_DETAIL_NOINLINE void remove(OwnPlace& place) noexcept {
    if (contains(place)) due_.erase(place, ByMessage{order_});
  }

  // rank() and unrank() do nothing if the strategy does not rank, or if they are repeated.

  void rank(const Message& message) const noexcept {
    OwnPlace& place = *message.rare();
    if (!order_.ranker() || std::exchange(place.has_own_rank, true)) return;
    place.own_rank = order_.ranker()->rank(message.info());
  }

  void unrank(const Message& message, bool started) const noexcept {
    OwnPlace& place = *message.rare();
    if (!std::exchange(place.has_own_rank, false)) return;
    order_.ranker()->left(message.info(), place.own_rank, started);
  }

 private:
  struct ByMessage {
    const Order& order;
    bool operator()(const OwnPlace& a, const OwnPlace& b) const noexcept {
      return order(*static_cast<const RareOptions&>(a).options.message,
                   *static_cast<const RareOptions&>(b).options.message);
    }
  };

  Order order_;
  PairingHeap<OwnPlace> due_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
