// The scheduler's ordering code on its own, so that a strategy can be tested without threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "activo/detail/message/ordered_queue.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// A queue of values in the order of a strategy. Ties go to the lower `sequence`, and then to the
/// earlier push. A strategy that ranks is told of each pop through its `started`. Only one thread
/// at a time may use a MessageQueue.
template <class T>
class MessageQueue {
 public:
  explicit MessageQueue(SortStrategy strategy = PriorityAndFIFO{}) : order_(std::move(strategy)) {}
  MessageQueue(const MessageQueue&) = delete;
  MessageQueue& operator=(const MessageQueue&) = delete;

  ~MessageQueue() {
    detail::Chain<Node> all = queue_.take_all();
    while (const Node* node = all.pop()) delete node;
  }

  void push(const MessageInfo& info, T value) {
    rank_and_push(*new Node{nullptr, info, pushes_++, 0, std::move(value)});
    ++size_;
  }

  /// Removes the first value, if there is one.
  std::optional<T> pop() {
    if (empty()) return std::nullopt;
    // The value is moved before the node is removed, so a move that throws leaves it in the queue.
    std::optional<T> value{std::in_place, std::move(queue_.front().value)};
    const std::unique_ptr<Node> node{&queue_.pop(order_)};
    if (order_.ranker()) order_.ranker()->left(node->info, node->rank, true);
    --size_;
    return value;
  }

  /// Removes the first value for which `accepts(const T&)` is true. The others keep their places.
  template <class Predicate>
  std::optional<T> pop_first(Predicate accepts) {
    struct Passed {
      MessageQueue& owner;
      detail::Chain<Node> nodes;
      ~Passed() { owner.queue_.push_all(nodes, owner.order_); }
    } passed{*this, {}};
    while (!queue_.empty()) {
      if (accepts(std::as_const(queue_.front().value))) return pop();
      passed.nodes.push(queue_.pop(order_));
    }
    return std::nullopt;
  }

  /// Changes the strategy, and sorts the values in the queue again.
  void set_strategy(SortStrategy strategy) {
    order_ = detail::Order{std::move(strategy)};
    detail::Chain<Node> all = detail::sorted(
        queue_.take_all(), [](const Node& a, const Node& b) { return a.pushed < b.pushed; });
    while (Node* const node = all.pop()) rank_and_push(*node);
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

 private:
  struct Node {
    Node* next;
    MessageInfo info;
    std::uint64_t pushed;
    std::int64_t rank;
    T value;

    void prefetch_rest() const noexcept { detail::prefetch(next); }

    bool precedes(const Node& other, const detail::Order& order) const noexcept {
      if (rank != other.rank && info.priority == other.info.priority) return rank < other.rank;
      return order.before(
          info, other.info,
          std::pair{info.sequence, pushed} < std::pair{other.info.sequence, other.pushed});
    }
  };

  void rank_and_push(Node& node) noexcept {
    node.rank = order_.ranker() ? order_.ranker()->rank(node.info) : 0;
    queue_.push(node, order_);
  }

  detail::Order order_;
  detail::OrderedQueue<Node> queue_;
  std::size_t size_ = 0;
  std::uint64_t pushes_ = 0;
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
