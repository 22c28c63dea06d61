// A strategy under which tags take turns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <unordered_map>

#include "activo/strategies.hpp"

namespace activo {

/// Highest priority first. Within a priority, the tags that have work take turns in proportion to
/// their weights, and each tag's messages run oldest first. An idle tag saves up no credit, and
/// costs no memory.
class FairShare {
 public:
  /// A weight is at least 1, which is the default.
  FairShare& weight(std::int64_t tag, int weight) {
    if (weight < 1) throw std::invalid_argument("activo::FairShare: a weight must be at least 1");
    weights_[tag] = weight;
    return *this;
  }

  // This is self-clocked fair queueing. A rank is a point in virtual time. Each message lies
  // 1/weight of a round after its tag's last, or after the message that started last if that is
  // later.

  std::int64_t rank(const MessageInfo& info) {
    Level& level = levels_[info.priority];
    const auto [found, is_new] = level.busy.try_emplace(info.tag);
    Busy& tag = found->second;
    if (const auto given = is_new ? weights_.find(info.tag) : weights_.end();
        given != weights_.end()) {
      tag.weight = given->second;
    }
    ++tag.waiting;
    if (tag.unused > 0 && tag.last > level.now) {
      --tag.unused;
      return tag.last;
    }
    const std::int64_t owed = one_round + tag.remainder;
    tag.unused = 0;
    tag.remainder = owed % tag.weight;
    return tag.last = (std::max)(tag.last, level.now) + owed / tag.weight;
  }

  void started(const MessageInfo& info, std::int64_t rank) { leave(info, &rank); }

  void discarded(const MessageInfo& info, detail::Internal /*only*/) { leave(info, nullptr); }

 private:
  static constexpr std::int64_t one_round = 65536;

  // A tag that has work.
  struct Busy {
    std::int64_t weight = 1;
    std::int64_t last = 0;       // The rank of its newest message.
    std::int64_t remainder = 0;  // What the last division by the weight left over.
    std::size_t waiting = 0;
    std::size_t unused = 0;  // Turns whose messages were cancelled. Its next messages get those.
  };

  // Each priority has a time of its own, so that an urgent message does not move the others'.
  struct Level {
    std::int64_t now = 0;
    std::unordered_map<std::int64_t, Busy> busy;
  };

  // `rank` is null if the message never started.
  void leave(const MessageInfo& info, const std::int64_t* rank) {
    const auto found = levels_.find(info.priority);
    if (found == levels_.end()) return;
    Level& level = found->second;
    if (rank) level.now = (std::max)(level.now, *rank);
    if (const auto tag = level.busy.find(info.tag); tag != level.busy.end()) {
      if (!rank) ++tag->second.unused;
      if (--tag->second.waiting == 0) level.busy.erase(tag);
    }
    if (level.busy.empty()) levels_.erase(found);
  }

  std::unordered_map<std::int64_t, int> weights_;
  std::map<Priority, Level> levels_;
};

template <>
inline constexpr bool detail::is_built_in_ranker<FairShare> = true;

}  // namespace activo
