// A queue in the order of a strategy, so that a strategy can be tested without threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "activo/detail/base/sorted.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// A queue of values in the order of a strategy. Ties go to the lower `sequence`, and then to the
/// earlier push. A strategy that ranks is told of each pop through its `started`. Only one thread
/// at a time may use a MessageQueue.
template <class T>
class MessageQueue {
 public:
  explicit MessageQueue(SortStrategy strategy = PriorityAndFIFO{}) {
    set_strategy(std::move(strategy));
  }
  MessageQueue(const MessageQueue&) = delete;
  MessageQueue& operator=(const MessageQueue&) = delete;

  ~MessageQueue() {
    detail::Ring<Node> all;
    queue_.take_all(all);
    while (const Node* node = all.pop()) delete node;
  }

  void push(const MessageInfo& info, T value) {
    rank_and_push(*new Node{{}, info, pushes_++, 0, std::move(value)});
    ++size_;
  }

  /// Removes the first value, if there is one.
  std::optional<T> pop() {
    if (empty()) return std::nullopt;
    // The value is moved before the node is removed, so a move that throws leaves it in the queue.
    Node& first = *queue_.first(less());
    std::optional<T> value{std::in_place, std::move(first.value)};
    const std::unique_ptr<Node> node{&first};
    queue_.erase(first, less());
    if (ranker_) ranker_->started(node->info, node->rank);
    --size_;
    return value;
  }

  /// Removes the first value for which `accepts(const T&)` is true. The others keep their places.
  template <class Predicate>
  std::optional<T> pop_first(Predicate accepts) {
    struct Passed {
      MessageQueue& owner;
      detail::Ring<Node> nodes;
      ~Passed() {
        while (Node* const node = nodes.pop()) owner.queue_.push(*node, owner.less());
      }
    } passed{*this, {}};
    while (Node* const node = queue_.first(less())) {
      if (accepts(std::as_const(node->value))) return pop();
      queue_.erase(*node, less());
      passed.nodes.push_back(*node);
    }
    return std::nullopt;
  }

  /// Changes the strategy, and sorts the values in the queue again.
  void set_strategy(SortStrategy strategy) {
    ranker_ =
        strategy.ranker_for_queue_ ? strategy.ranker_for_queue_(strategy.impl_.strategy) : nullptr;
    strategy_ = std::move(strategy);
    const auto by_push = [](const Node& a, const Node& b) { return a.pushed < b.pushed; };
    detail::Ring<Node> all;
    detail::Sorted<Node> as_pushed;
    for (queue_.take_all(all); Node* const node = all.pop();) as_pushed.push(*node, by_push);
    while (Node* const node = as_pushed.first(by_push))
      as_pushed.erase(*node, by_push), rank_and_push(*node);
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

 private:
  struct Node : detail::Links<Node> {
    MessageInfo info;
    std::uint64_t pushed;
    std::int64_t rank;
    T value;
  };

  auto less() const noexcept {
    return [this](const Node& a, const Node& b) {
      if (a.rank != b.rank && a.info.priority == b.info.priority) return a.rank < b.rank;
      return detail::runs_before(
          strategy_, a.info, b.info,
          std::pair{a.info.sequence, a.pushed} < std::pair{b.info.sequence, b.pushed});
    };
  }

  void rank_and_push(Node& node) noexcept {
    node.rank = ranker_ ? ranker_->rank(node.info) : 0;
    queue_.push(node, less());
  }

  SortStrategy strategy_;
  std::shared_ptr<detail::Ranker> ranker_;
  detail::Sorted<Node> queue_;
  std::size_t size_ = 0;
  std::uint64_t pushes_ = 0;
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
