// The ranks that one order has given to messages. A Detailed message has room for its rank. Those
// of plain messages are in a table.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <unordered_map>
#include <utility>

#include "activo/detail/seams/order.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Ranks {
 public:
  // Ranks from an order with another `serial` do not count.
  Ranks(Order::Level level, std::uint16_t serial) noexcept
      : level_(static_cast<std::size_t>(level)), serial_(serial) {}

  // A number other than zero that few other orders have.
  static std::uint16_t next_serial() noexcept {
    static std::atomic<unsigned> count{0};
    return static_cast<std::uint16_t>(count++ % 0xffffU + 1);
  }

  // Null if the message has no rank.
  ACTIVO_DETAIL_INLINE const std::int64_t* find(const Message& message) const noexcept {
    if (!message.is(Message::detailed)) return find_plain(message);
    const auto& details = static_cast<const Detailed&>(message);
    return details.ranked_by[level_] == serial_ ? &details.ranks[level_] : nullptr;
  }

  // Zero if the message has no rank.
  ACTIVO_DETAIL_INLINE std::int64_t of(const Message& message) const noexcept {
    const std::int64_t* const rank = find(message);
    return rank ? *rank : 0;
  }

  ACTIVO_DETAIL_INLINE void set(Message& message, std::int64_t rank) noexcept {
    if (!message.is(Message::detailed)) return set_plain(message, rank);
    auto& details = static_cast<Detailed&>(message);
    details.ranked_by[level_] = serial_;
    details.ranks[level_] = rank;
  }

  ACTIVO_DETAIL_INLINE void erase(Message& message) noexcept {
    if (!message.is(Message::detailed)) return erase_plain(message);
    static_cast<Detailed&>(message).ranked_by[level_] = 0;
  }

 private:
  // A message that moves to another queue leaves its entry behind, and its address is used again.
  using Key = std::uint64_t;
  static Key key_of(const Message& message) noexcept {
    return reinterpret_cast<std::uintptr_t>(&message) * Key{0x9e3779b97f4a7c15} + message.sequence;
  }

  ACTIVO_DETAIL_NOINLINE const std::int64_t* find_plain(const Message& message) const noexcept {
    if (newest_ && newest_->first == key_of(message)) return &newest_->second;
    const auto found = table_.find(key_of(message));
    return found == table_.end() ? nullptr : &found->second;
  }

  ACTIVO_DETAIL_NOINLINE void set_plain(const Message& message, std::int64_t rank) noexcept {
    try {
      if (newest_) table_.insert(*newest_);
    } catch (
        const std::bad_alloc&) {  // That message loses its rank, which can only spoil the order.
    }
    newest_ = {key_of(message), rank};
  }

  ACTIVO_DETAIL_NOINLINE void erase_plain(const Message& message) noexcept {
    if (newest_ && newest_->first == key_of(message)) return newest_.reset();
    table_.erase(key_of(message));
    // A hash table never shrinks, so a burst would leave its buckets behind.
    if (table_.empty() && table_.bucket_count() > 1024) table_ = decltype(table_){};
  }

  const std::size_t level_;
  const std::uint16_t serial_;
  // A message often leaves before the next gets its rank, and then needs no entry in the table.
  std::optional<std::pair<Key, Later<std::int64_t, Unused>>> newest_;
  std::unordered_map<Key, Later<std::int64_t, Unused>> table_;
};

// Highest priority, then lowest rank, then oldest.
ACTIVO_DETAIL_INLINE bool ranks_before(const Message& a, std::int64_t a_rank, const Message& b,
                                       std::int64_t b_rank) noexcept {
  return a.priority != b.priority || a_rank == b_rank ? ByPriorityAndAge{}(a, b) : a_rank < b_rank;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
