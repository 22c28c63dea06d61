// A strategy under which tags take turns.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <unordered_map>
#include <utility>
#include <vector>

#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// Highest priority first. Within a priority, the tags that have work take turns in proportion to
/// their weights, and each tag's messages run oldest first. An idle tag saves up no credit, and
/// costs no memory.
///
/// A FairShare is for one thread at a time. Each scheduler, object or MessageQueue that is given
/// one works on its own copy, so set the weights first.
class FairShare {
 public:
  /// Sets a tag's weight, which must be at least 1. The default is 1.
  FairShare& weight(std::int64_t tag, int weight) {
    if (weight < 1) throw std::invalid_argument("activo::FairShare: a weight must be at least 1");
    weights_[tag] = weight;
    return *this;
  }

  // The functions below are the strategy's interface, which the scheduler calls. The algorithm is
  // self-clocked fair queueing, and a rank is a point in virtual time. Each message lies 1/weight
  // of a round after its tag's previous message, or after the message that started last if that is
  // later.

  std::int64_t rank(const MessageInfo& info) {
    Level& level = levels_[info.priority];
    auto found = level.busy.find(info.tag);
    if (found == level.busy.end()) {
      const auto given = weights_.find(info.tag);
      Busy added{given == weights_.end() ? 1 : given->second};
      const std::int64_t first = added.add(level.now);
      level.busy.emplace(info.tag, std::move(added));
      return first;
    }
    return found->second.add(level.now);
  }

  void started(const MessageInfo& info, std::int64_t given) { leave(info, given, true); }

  void discarded(const MessageInfo& info, std::int64_t given, detail::Internal /*only*/) {
    leave(info, given, false);
  }

 private:
  // A tag that has work.
  class Busy {
   public:
    explicit Busy(int tag_weight) noexcept : weight_(tag_weight) {}

    bool is_idle() const noexcept { return turns_.empty(); }

    // Returns the new message's rank.
    std::int64_t add(std::int64_t now) {
      constexpr std::int64_t one_round = 65536;
      const std::int64_t last = turns_.empty() ? now : (std::max)(turns_.back().rank, now);
      if (last == now) unused_ = 0;
      const std::int64_t owed = unused_ > 0 ? remainder_ : one_round + remainder_;
      const std::int64_t next = last + owed / weight_;
      if (turns_.empty() || turns_.back().rank != next) turns_.push_back({next, 0});
      ++turns_.back().messages;
      ++messages_;
      remainder_ = owed % weight_;
      unused_ -= unused_ > 0 ? 1 : 0;
      return next;
    }

    void remove(std::int64_t given, bool has_started) noexcept {
      auto turn = turns_.begin() + static_cast<std::ptrdiff_t>(first_);
      if (turn->rank != given) {
        turn =
            std::partition_point(turn, turns_.end(), [&](const Turn& t) { return t.rank < given; });
      }
      if (turn == turns_.end() || turn->messages == 0) return;
      --turn->messages;
      --messages_;
      unused_ += has_started ? 0 : 1;
      if (turns_.back().messages == 0) unused_ = 0;  // The next message moves up instead.
      while (!turns_.empty() && turns_.back().messages == 0) turns_.pop_back();
      while (first_ < turns_.size() && turns_[first_].messages == 0) ++first_;
      if (turns_.size() <= 2 * messages_) return;
      const auto is_over = [](const Turn& t) { return t.messages == 0; };
      turns_.erase(std::remove_if(turns_.begin(), turns_.end(), is_over), turns_.end());
      first_ = 0;
    }

   private:
    struct Turn {
      std::int64_t rank;
      std::size_t messages;
    };

    std::int64_t weight_;
    std::int64_t remainder_ = 0;  // What the last division by the weight left over.
    std::vector<Turn> turns_;     // Sorted by rank. The last turn always has a message.
    std::size_t first_ = 0;       // The index of the first turn that has a message.
    std::size_t messages_ = 0;
    // How many earlier messages were cancelled without using their turn. That many new messages
    // share the tag's last turn. Otherwise a flood of calls that are dropped would push the tag
    // ever further back.
    std::size_t unused_ = 0;
  };

  // Each priority has its own virtual time, so that an urgent message does not move the time of the
  // other priorities.
  struct Level {
    std::int64_t now = 0;
    std::unordered_map<std::int64_t, Busy> busy;
  };

  void leave(const MessageInfo& info, std::int64_t given, bool has_started) {
    const auto found = levels_.find(info.priority);
    if (found == levels_.end()) return;
    Level& level = found->second;
    if (has_started) level.now = (std::max)(level.now, given);
    if (const auto tag = level.busy.find(info.tag); tag != level.busy.end()) {
      tag->second.remove(given, has_started);
      if (tag->second.is_idle()) level.busy.erase(tag);
    }
    if (level.busy.empty()) levels_.erase(found);
  }

  std::unordered_map<std::int64_t, int> weights_;
  std::map<Priority, Level> levels_;
};

template <>
inline constexpr bool detail::is_built_in_ranker<FairShare> = true;

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
