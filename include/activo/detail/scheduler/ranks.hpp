// The strategy of one work queue, and the ranks that messages get from it and from their objects'
// own strategies. The caller holds that queue's lock.
//
// A strategy that ranks is asked once for a message, and is told once that the message has left.
#pragma once

#include <cstdint>
#include <new>

#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline bool has_own_order(const Message& message) noexcept {
  return message.rare() && message.rare()->has_own_order;
}

inline OwnOrder& own_order_of(const Message& message) noexcept {
  return *object_of(message).extras()->own_order;
}

class Ranks {
 public:
  const Order& order() const noexcept { return order_; }

  // The order among one object's messages.
  const Order& order_of(const ObjectExtras& extras) const noexcept {
    return extras.own_order ? extras.own_order->order() : order_;
  }

  // Has the message ranked by each strategy that ranks and has not ranked it yet. Returns what is
  // to be queued, which is a StandIn if the message has no field for a rank.
  ACTIVO_DETAIL_INLINE Message& rank(Message& message) noexcept {
    return order_.ranker() || message.rare() ? rank_slowly(message, false) : message;
  }

  // Like rank(), for a message with options that cannot join the ready queue yet. A user's strategy
  // is asked at once, so that it sees messages in the order of sending. A built-in strategy is
  // asked only once the message is due.
  void rank_early(Message& message) noexcept {
    if (order_.ranker() || message.rare()) rank_slowly(message, true);
  }

  // Tells the strategies that have ranked the message that it is leaving. A second call does
  // nothing.
  ACTIVO_DETAIL_NOINLINE void unrank(Message& message, bool started) noexcept {
    if (has_own_order(message)) own_order_of(message).unrank(message, started);
    unrank_for_scheduler(message, started);
  }

  // Sets the priority, and has built-in strategies rank the message again. The message must be in
  // no queue.
  ACTIVO_DETAIL_RARE void change_priority(Message& message, Priority priority) noexcept {
    const bool ranks_anew = is_built_in(order_) && is_ranked(message);
    const bool own_ranks_anew = has_own_order(message) && message.rare()->has_own_rank &&
                                is_built_in(own_order_of(message).order());
    if (ranks_anew) unrank_for_scheduler(message, false);
    if (own_ranks_anew) own_order_of(message).unrank(message, false);
    message.priority = priority;
    if (ranks_anew || own_ranks_anew) rank(message);
  }

 protected:
  // A number that changes with each change of strategy. It is never zero once a strategy is set.
  std::uint16_t order_version() const noexcept { return order_version_; }

  void replace_order(const Order& next) noexcept {
    order_ = next;
    if (++order_version_ == 0) ++order_version_;
  }

 private:
  static bool is_built_in(const Order& order) noexcept {
    return order.ranker() && order.ranker()->is_built_in;
  }

  // Points to the version of the strategy that ranked the message. Null if the message has no field
  // for a rank.
  static std::uint16_t* ranked_by(Message& message) noexcept {
    if (message.options()) return &message.options()->ranked_by;
    return message.is_stand_in() ? &static_cast<StandIn&>(message).ranked_by : nullptr;
  }

  bool is_ranked(Message& message) const noexcept {
    // The version wraps around, so an old one may match a strategy that does not rank.
    return order_.ranker() && ranked_by(message) && *ranked_by(message) == order_version_;
  }

  ACTIVO_DETAIL_NOINLINE Message& rank_slowly(Message& message, bool is_early) noexcept {
    MessageOptions* const options = message.options();
    if (message.mark == Message::Mark::stale) return message;
    if (options && (options->has_ended || options->cut_short)) return message;
    if (has_own_order(message) && !(is_early && is_built_in(own_order_of(message).order()))) {
      own_order_of(message).rank(message);
    }
    if (!order_.ranker() || is_ranked(message) || (is_early && is_built_in(order_))) return message;
    Message* queued = &message;
    if (!ranked_by(message)) {
      try {
        auto* const added = new StandIn;
        added->take_place_of(message);
        queued = added;
      } catch (const std::bad_alloc&) {
        return message;  // Its rank counts as zero.
      }
    }
    *ranked_by(*queued) = order_version_;
    const std::int64_t value = order_.ranker()->rank(queued->info());
    if (queued->is_stand_in()) {
      static_cast<StandIn*>(queued)->set_rank(value);
    } else {
      options->rank = value;
    }
    return *queued;
  }

  ACTIVO_DETAIL_NOINLINE void unrank_for_scheduler(Message& message, bool started) const noexcept {
    if (!is_ranked(message)) return;
    *ranked_by(message) = 0;
    order_.ranker()->left(message.info(), message.rank(), started);
  }

  Order order_;
  std::uint16_t order_version_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
