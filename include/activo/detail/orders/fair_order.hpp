// The order for FairShare. The algorithm is self-clocked fair queueing: a rank is a point in
// virtual time, and each message lies 1/weight of a round after its tag's previous message, or
// after the message that started last if that is later.
//
// Each tag has a lane for each priority. A lane's messages arrive in the order of their ranks, so
// only the lanes are sorted.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <unordered_map>
#include <utility>
#include <vector>

#include "activo/detail/orders/ranks.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

using Weights = std::vector<std::pair<std::int64_t, int>>;  // Sorted by tag.

template <class Given>
int weight_of(std::int64_t tag, const Given& weights) noexcept {
  const auto given = std::lower_bound(weights.begin(), weights.end(), std::pair{tag, 0});
  return given != weights.end() && given->first == tag ? given->second : 1;
}

// The ranks of one tag at one priority, for as long as it has work.
ACTIVO_DETAIL_ON_USE
class Share {
 public:
  explicit Share(int weight) noexcept
      : weight_(weight), step_(one_round / weight), spill_(one_round % weight) {}

  bool is_idle() const noexcept { return messages_ == 0; }

  // Whether add() need not allocate.
  bool has_room() const noexcept { return used_ != size_; }

  ACTIVO_DETAIL_RARE void make_room(std::int64_t now) {
    Slot* const end = slots_.data() + used_;
    Slot* at =
        std::partition_point(slots_.data(), end, [&](const Slot& one) { return one.rank <= now; });
    for (used_ = 0; at != end; ++at) {
      if (at->messages > 0) slots_[used_++] = *at;
    }
    if (size_ >= 2 * used_ + 128 && size_ <= 8 * used_ + 256) return;
    std::vector<Slot> resized(2 * used_ + (size_ < 128 ? 2 * size_ + 2 : 128));
    std::copy_n(slots_.data(), used_, resized.data());
    slots_.swap(resized);
    size_ = slots_.size();
  }

  // Returns the new message's rank. `now` is the rank of the message that started last.
  ACTIVO_DETAIL_INLINE std::int64_t add(std::int64_t now) noexcept {
    ++messages_;
    if (last_ <= now) last_ = now, unused_ = 0;
    if (unused_ > 0) return --unused_, ++slots_[used_ - 1].messages, last_;
    last_ += step_;
    if ((remainder_ += spill_) >= weight_) remainder_ -= weight_, ++last_;
    slots_[used_++] = {last_, 1};
    return last_;
  }

  // The message has started, so the time has reached its rank.
  void remove_started() noexcept { --messages_; }

  ACTIVO_DETAIL_NOINLINE void remove_cancelled(std::int64_t rank, std::int64_t now) noexcept {
    if (--messages_ == 0) return void(last_ = now);
    ++unused_;
    Slot* const end = slots_.data() + used_;
    Slot* const slot =
        std::partition_point(slots_.data(), end, [&](const Slot& one) { return one.rank < rank; });
    Slot* const own = std::find_if(
        slot, end, [&](const Slot& one) { return one.rank != rank || one.messages > 0; });
    if (rank <= now || own == end || own->rank != rank || --own->messages > 0 || own != end - 1)
      return;
    // The next message moves up instead.
    while (used_ > 0 && slots_[used_ - 1].messages == 0) --used_;
    last_ = used_ > 0 ? slots_[used_ - 1].rank : now;
    unused_ = 0;
  }

  // Call this once the share is idle. It then keeps no more memory than steady work needs.
  void rest() noexcept {
    used_ = unused_ = 0;
    remainder_ = 0;
    if (size_ > 256) std::vector<Slot>{}.swap(slots_), size_ = 0;
  }

 private:
  static constexpr std::int64_t one_round = 65536;

  // The messages that have one rank.
  struct Slot {
    std::int64_t rank;
    std::size_t messages;
  };

  std::int64_t weight_;
  std::int64_t step_;
  std::int64_t spill_;          // What the division by the weight leaves over.
  std::int64_t remainder_ = 0;  // The sum of that so far.
  std::int64_t last_ = 0;       // The highest rank that a message has.
  // The first `used_` are the ranks, sorted, for finding `last_` after a cancel. Those that the
  // time has reached no longer matter.
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
  std::size_t size_ = 0;
  std::size_t messages_ = 0;
  // How many messages were cancelled without using their rank. That many new ones share the tag's
  // last rank. Otherwise a flood of calls that are dropped would push the tag ever further back.
  std::size_t unused_ = 0;
};

// The shares of all tags and priorities. `Lane` derives from Share.
template <class Lane>
class Shares {
 public:
  // Null if the tag has had no work at that priority lately.
  Lane* find(Priority priority, std::int64_t tag) noexcept {
    Lane* const lane = find_recent(priority, tag);
    return lane ? lane : search(priority, tag);
  }

  // The same, but it may miss a lane that exists.
  ACTIVO_DETAIL_INLINE Lane* find_recent(Priority priority, std::int64_t tag) noexcept {
    Lane* const lane = recent_[static_cast<std::size_t>(tag) % recent_.size()];
    return lane && lane->tag == tag && lane->priority == priority ? lane : nullptr;
  }

  ACTIVO_DETAIL_RARE Lane& add(Priority priority, std::int64_t tag,
                               const Later<Weights, Lane>& weights) {
    Time& time = times_[priority];
    const int weight = weight_of(tag, weights);
    Lane& lane = lanes_.try_emplace({priority, tag}, weight, priority, tag, time.now).first->second;
    ++time.lanes;
    return lane;
  }

  // The lane's last message has left. Each time that half as many lanes as there are have become
  // idle, the idle ones are destroyed.
  ACTIVO_DETAIL_NOINLINE void rest(Lane& lane) noexcept {
    lane.rest();
    if (lanes_.size() > 2 * recent_.size() && ++rests_ > lanes_.size() / 2) forget_idle();
  }

 private:
  // Each priority has its own virtual time, so that an urgent message does not move that of the
  // others.
  struct Time {
    std::int64_t now = 0;
    std::size_t lanes = 0;
  };
  using Key = std::pair<Priority, std::int64_t>;
  struct Hash {
    std::size_t operator()(Key key) const noexcept {
      return static_cast<std::size_t>(key.second) * 31 + static_cast<std::size_t>(key.first);
    }
  };

  ACTIVO_DETAIL_NOINLINE Lane* search(Priority priority, std::int64_t tag) noexcept {
    const auto found = lanes_.find({priority, tag});
    return found == lanes_.end()
               ? nullptr
               : recent_[static_cast<std::size_t>(tag) % recent_.size()] = &found->second;
  }

  ACTIVO_DETAIL_RARE void forget_idle() noexcept {
    recent_ = {};
    for (auto at = lanes_.begin(); at != lanes_.end();) {
      const auto time = times_.find(at->first.first);
      const bool is_idle = at->second.is_idle() && at->second.waiting.empty();
      at = is_idle ? lanes_.erase(at) : std::next(at);
      if (is_idle && --time->second.lanes == 0) times_.erase(time);
    }
    rests_ = 0;
    try {
      if (lanes_.bucket_count() > 4 * lanes_.size() + 128) lanes_.rehash(0);
      if (times_.bucket_count() > 4 * times_.size() + 128) times_.rehash(0);
    } catch (const std::bad_alloc&) {  // They only stay larger than need be.
    }
  }

  std::array<Lane*, 16> recent_{};
  std::unordered_map<Key, Lane, Hash> lanes_;
  std::unordered_map<Priority, Time> times_;
  std::size_t rests_ = 0;
};

ACTIVO_DETAIL_ON_USE
class FairOrder final : public Order {
  struct Lane : Share<Unused>, Links<Lane> {
    Lane(int weight, Priority level, std::int64_t name, std::int64_t& time) noexcept
        : Share<Unused>(weight), priority(level), tag(name), now(time) {}

    const Priority priority;
    const std::int64_t tag;
    std::int64_t& now;  // The rank of the message of this priority that started last.
    Ring<Message> waiting;
    std::int64_t rank = 0;  // Those of the first that waits.
    std::uint64_t sequence = 0;
  };

 public:
  FairOrder(Later<Weights, Unused> weights, Level level) noexcept
      : Order(Feature::hears_start),
        ranks_(level, Ranks<Unused>::next_serial()),
        weights_(std::move(weights)) {}

 private:
  struct ByFirst {
    ACTIVO_DETAIL_INLINE bool operator()(const Lane& a, const Lane& b) const noexcept {
      if (a.priority != b.priority) return a.priority > b.priority;
      return a.rank != b.rank ? a.rank < b.rank : a.sequence < b.sequence;
    }
  };

  auto less() const noexcept {
    return [this](const Message& a, const Message& b) { return before(a, b); };
  }

  bool before(const Message& a, const Message& b) const noexcept override {
    return ranks_before(a, ranks_.of(a), b, ranks_.of(b));
  }

  // Null if that takes a search, or if the message has no room for its rank.
  ACTIVO_DETAIL_INLINE Lane* lane_at_hand(const Message& message) noexcept {
    return message.is(Message::detailed) ? lanes_.find_recent(message.priority, message.info().tag)
                                         : nullptr;
  }

  Lane* lane_of(const Message& message) noexcept {
    return lanes_.find(message.priority, message.info().tag);
  }

  // Gives a message that has no rank one, and returns its lane. Null if memory is short.
  Lane* give_rank(Message& message) noexcept try {
    Lane* lane = lane_of(message);
    if (!lane) lane = &lanes_.add(message.priority, message.info().tag, weights_);
    if (!lane->has_room()) lane->make_room(lane->now);
    ranks_.set(message, lane->add(lane->now));
    return lane;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  ACTIVO_DETAIL_NOINLINE void on_due(Message& message) noexcept override {
    if (!ranks_.find(message)) give_rank(message);
  }

  Message* push(Message& message) noexcept override {
    Lane* const lane = lane_at_hand(message);
    if (!lane || !lane->has_room() || ranks_.find(message)) return push_slowly(message);
    ranks_.set(message, lane->add(lane->now));
    return append(message, *lane);
  }

  ACTIVO_DETAIL_NOINLINE Message* push_slowly(Message& message) noexcept {
    Lane* const lane = ranks_.find(message) ? nullptr : give_rank(message);
    return lane ? append(message, *lane) : push_elsewhere(message);
  }

  ACTIVO_DETAIL_INLINE Message* append(Message& message, Lane& lane) noexcept {
    if (lane.waiting.empty()) return lane.waiting.push_back(message), line_up(lane);
    // Messages that share a rank go by age, and a delayed one may be the older.
    if (lane.waiting.back().sequence > message.sequence) return push_elsewhere(message);
    lane.waiting.push_back(message);
    return first();
  }

  ACTIVO_DETAIL_NOINLINE Message* push_elsewhere(Message& message) noexcept {
    returned_.push(message, less());
    has_returned_ = true;
    return first();
  }

  Message* erase(Message& message) noexcept override {
    if (!first_lane_ || &first_lane_->waiting.front() != &message || !turns_.is_one_run())
      return erase_slowly(message);
    Lane& lane = *first_lane_;
    message.unlink();
    lane.unlink();
    first_lane_ = turns_.run().first();
    return lane.waiting.empty() ? first() : line_up(lane);
  }

  ACTIVO_DETAIL_NOINLINE Message* erase_slowly(Message& message) noexcept {
    Lane* const lane =
        first_lane_ && &first_lane_->waiting.front() == &message ? first_lane_ : lane_of(message);
    if (!lane || lane->waiting.first() != &message) return erase_elsewhere(message);
    message.unlink();
    turns_.erase(*lane, ByFirst{});
    first_lane_ = turns_.first(ByFirst{});
    return lane->waiting.empty() ? first() : line_up(*lane);
  }

  // The message has returned, or is further back in its lane.
  ACTIVO_DETAIL_NOINLINE Message* erase_elsewhere(Message& message) noexcept {
    returned_.erase(message, less());
    has_returned_ = !returned_.empty();
    return first();
  }

  // Sorts a lane in by its first message. Returns the first of all messages.
  ACTIVO_DETAIL_NOINLINE Message* line_up(Lane& lane) noexcept {
    const Message& head = lane.waiting.front();
    lane.sequence = head.sequence;
    if (!head.is(Message::detailed)) return sort_in(lane, head);
    lane.rank = ranks_.of(head);
    if (turns_.run().empty() || ByFirst{}(lane, turns_.run().back())) return sort_in(lane, head);
    turns_.run().push_back(lane);
    return first();
  }

  ACTIVO_DETAIL_NOINLINE Message* sort_in(Lane& lane, const Message& head) noexcept {
    lane.rank = ranks_.of(head);
    if (turns_.push(lane, ByFirst{})) first_lane_ = turns_.first(ByFirst{});
    return first();
  }

  ACTIVO_DETAIL_INLINE Message* first() const noexcept {
    Message* const in_lane = first_lane_ ? &first_lane_->waiting.front() : nullptr;
    return has_returned_ ? first_with_returned(in_lane) : in_lane;
  }

  ACTIVO_DETAIL_NOINLINE Message* first_with_returned(Message* in_lane) const noexcept {
    Message* const returned = returned_.first(less());
    return in_lane && before(*in_lane, *returned) ? in_lane : returned;
  }

  void on_leave(Message& message, bool starts) noexcept override {
    Lane* const lane = starts ? lane_at_hand(message) : nullptr;
    lane ? leave(message, lane, true) : leave_slowly(message, starts);
  }

  ACTIVO_DETAIL_NOINLINE void leave_slowly(Message& message, bool starts) noexcept {
    leave(message, lane_of(message), starts);
  }

  ACTIVO_DETAIL_INLINE void leave(Message& message, Lane* lane, bool starts) noexcept {
    const std::int64_t* const found = ranks_.find(message);
    if (!found) return;
    const std::int64_t rank = *found;
    ranks_.erase(message);
    if (!lane || lane->is_idle()) return;
    if (starts && rank > lane->now) lane->now = rank;
    starts ? lane->remove_started() : lane->remove_cancelled(rank, lane->now);
    if (lane->is_idle()) lanes_.rest(*lane);
  }

  void on_new_priority(Message& message) noexcept override { on_leave(message, false); }

  Lane* first_lane_ = nullptr;
  bool has_returned_ = false;
  Sorted<Lane> turns_;        // The lanes in which messages wait.
  Sorted<Message> returned_;  // The messages that have come back with a rank.
  Ranks<Unused> ranks_;
  Shares<Lane> lanes_;
  const Later<Weights, Unused> weights_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
