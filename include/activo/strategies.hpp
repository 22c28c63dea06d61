// Strategies: the order in which waiting messages run.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/base/access.hpp"
#include "activo/detail/orders/comparing.hpp"
#include "activo/detail/orders/ranking.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

namespace detail {

// A strategy that ranks gets the order Ranking, unless it specialises this.
template <class S>
struct OrderFor {
  static std::unique_ptr<Order> make(const std::shared_ptr<RankerOf<S>>& ranker,
                                     Order::Level level) {
    return std::make_unique<Ranking<Later<void, S>>>(ranker, ranker->serial, level);
  }
  // The ranker for one MessageQueue.
  static std::shared_ptr<Ranker> ranker_for_queue(std::shared_ptr<RankerOf<S>> ranker) {
    return ranker;
  }
};

}  // namespace detail

/// Highest priority first, then oldest. The default.
struct PriorityAndFIFO {
  bool operator()(const MessageInfo& a, const MessageInfo& b) const noexcept {
    return a.priority != b.priority ? a.priority > b.priority : a.sequence < b.sequence;
  }
};

/// Highest priority first, then newest. A busy task stays ahead of all else at its priority.
struct PriorityAndLIFO {
  bool operator()(const MessageInfo& a, const MessageInfo& b) const noexcept {
    return a.priority != b.priority ? a.priority > b.priority : a.sequence > b.sequence;
  }
};

/// Earliest deadline first, then as PriorityAndFIFO. Messages with no deadline come last.
struct EarliestDeadline {
  bool operator()(const MessageInfo& a, const MessageInfo& b) const noexcept {
    return a.deadline != b.deadline ? a.deadline < b.deadline : PriorityAndFIFO{}(a, b);
  }
};

/// Highest priority first, but a message gains one point of priority for every
/// `messages_per_point` that are sent after it, so nothing starves.
class PriorityWithAging {
 public:
  PriorityWithAging() = default;
  explicit PriorityWithAging(int messages_per_point) : rate_(messages_per_point) {
    if (rate_ < 1) {
      throw std::invalid_argument("activo::PriorityWithAging: messages_per_point must be positive");
    }
  }

  bool operator()(const MessageInfo& a, const MessageInfo& b) const noexcept {
    const auto lead = static_cast<std::int64_t>(a.priority) - static_cast<std::int64_t>(b.priority);
    return lead * rate_ > static_cast<std::int64_t>(a.sequence - b.sequence);
  }

 private:
  int rate_ = 1;
};

/// Holds a strategy of either kind: one that compares, or one that ranks. Copies of a SortStrategy
/// share the strategy, and any thread may copy one.
///
/// A strategy that compares is a callable `bool(const MessageInfo& a, const MessageInfo& b)` that
/// says whether `a` runs before `b`. Ties run oldest first. The callable may be called from several
/// threads at once, and its answer for a pair must not change.
///
/// A strategy that ranks has `std::int64_t rank(const MessageInfo&)`, and perhaps `void
/// started(const MessageInfo&, std::int64_t rank)`. Priority comes first, then the lowest rank,
/// then age. `rank` is asked once for a message, in the order of sending. The two functions are
/// never called at the same time, so the strategy may keep state with no lock.
///
/// Both kinds run under the scheduler's lock, and must not use the scheduler. A strategy that
/// throws or contradicts itself may spoil the order, but no message is lost.
class SortStrategy {
 public:
  SortStrategy(PriorityAndFIFO /*the default*/ = {}) noexcept {}

  template <class F, class = std::enable_if_t<!std::is_same_v<F, SortStrategy> &&
                                              (std::is_class_v<F> || std::is_pointer_v<F>)>>
  SortStrategy(F strategy) {
    constexpr bool compares =
        std::is_invocable_r_v<bool, F&, const MessageInfo&, const MessageInfo&>;
    static_assert(compares || detail::can_rank<F>,
                  "activo: a strategy must take two const MessageInfo& and return whether the "
                  "first runs before the second, or have std::int64_t rank(const MessageInfo&)");
    if constexpr (compares) {
      // Function pointers and std::function can be empty.
      if constexpr (std::is_assignable_v<F&, std::nullptr_t>) {
        if (!strategy) throw std::invalid_argument("activo::SortStrategy: the callable is empty");
      }
      impl_.strategy = std::make_shared<F>(std::move(strategy));
      compare_ = [](void* callable, const MessageInfo& a, const MessageInfo& b) -> bool {
        return (*static_cast<F*>(callable))(a, b);
      };
      impl_.make = [](const Held& held,
                      detail::Order::Level /*level*/) -> std::unique_ptr<detail::Order> {
        return std::make_unique<detail::Comparing<F>>(std::static_pointer_cast<F>(held));
      };
    } else if constexpr (detail::can_rank<F>) {
      using Ranker = detail::RankerOf<F>;
      impl_.strategy = std::make_shared<Ranker>(std::move(strategy));
      impl_.make = [](const Held& held, detail::Order::Level level) {
        return detail::OrderFor<F>::make(std::static_pointer_cast<Ranker>(held), level);
      };
      ranker_for_queue_ = [](const Held& held) {
        return detail::OrderFor<F>::ranker_for_queue(std::static_pointer_cast<Ranker>(held));
      };
    }
  }

  /// Ranks are not known here, so a strategy that ranks answers as PriorityAndFIFO does.
  bool operator()(const MessageInfo& a, const MessageInfo& b) const {
    return compare_ ? compare_(impl_.strategy.get(), a, b) : PriorityAndFIFO{}(a, b);
  }

 private:
  friend struct detail::Access;
  template <class T>
  friend class MessageQueue;

  using Held = std::shared_ptr<void>;

  // Its `strategy` is the callable, or else a RankerOf. All are null for the default strategy.
  detail::OrderMaker impl_;
  bool (*compare_)(void*, const MessageInfo&, const MessageInfo&) = nullptr;
  std::shared_ptr<detail::Ranker> (*ranker_for_queue_)(const Held&) = nullptr;
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
