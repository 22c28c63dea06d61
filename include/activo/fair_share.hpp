// A strategy under which tags take turns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "activo/detail/orders/fair_order.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// Highest priority first. Within a priority, the tags that have work take turns in proportion to
/// their weights, and each tag's messages run oldest first. An idle tag saves up no credit, and
/// costs no memory.
///
/// A FairShare is for one thread at a time. Each scheduler, object or MessageQueue that is given
/// one works on its own copy, so set the weights first.
template <class Unused>
class BasicFairShare {
 public:
  /// Sets a tag's weight, which must be at least 1. The default is 1.
  BasicFairShare& weight(std::int64_t tag, int weight) {
    if (weight < 1) throw std::invalid_argument("activo::FairShare: a weight must be at least 1");
    auto at = std::lower_bound(weights_.begin(), weights_.end(), std::pair{tag, 0});
    if (at == weights_.end() || at->first != tag) at = weights_.emplace(at, tag, weight);
    at->second = weight;
    return *this;
  }

  /// These two make it a strategy that ranks, for a MessageQueue or inside a strategy of your own.
  std::int64_t rank(const MessageInfo& info) {
    Level& level = levels_[info.priority];
    auto& share =
        level.busy.try_emplace(info.tag, detail::weight_of(info.tag, weights_)).first->second;
    if (!share.has_room()) share.make_room(level.now);
    return share.add(level.now);
  }

  void started(const MessageInfo& info, std::int64_t given) {
    const auto level = levels_.find(info.priority);
    if (level == levels_.end()) return;
    auto& [now, busy] = level->second;
    now = (std::max)(now, given);
    if (const auto tag = busy.find(info.tag); tag != busy.end()) {
      tag->second.remove_started();
      if (tag->second.is_idle()) busy.erase(tag);
    }
    if (busy.empty()) levels_.erase(level);
  }

 private:
  friend struct detail::OrderFor<BasicFairShare>;

  struct Level {
    std::int64_t now = 0;
    std::map<std::int64_t, detail::Share<Unused>> busy;
  };

  detail::Later<detail::Weights, Unused> weights_;
  std::map<Priority, Level> levels_;
};

using FairShare = BasicFairShare<void>;  // As a template, it costs only the files that use it.

// A scheduler or an object needs only the weights, and a MessageQueue gets a copy of its own.
template <class Unused>
struct detail::OrderFor<BasicFairShare<Unused>> {
  using Given = RankerOf<BasicFairShare<Unused>>;

  static std::unique_ptr<Order> make(const std::shared_ptr<Given>& ranker, Order::Level level) {
    return std::make_unique<FairOrder<Unused>>(ranker->strategy.weights_, level);
  }
  static std::shared_ptr<Ranker> ranker_for_queue(const std::shared_ptr<Given>& ranker) {
    return std::make_shared<Given>(ranker->strategy);
  }
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
