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

/// Values in the order of a strategy. Ties go to the lower `sequence`, then to the earlier push.
/// For one thread at a time.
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
    queue_.push(*new Node{nullptr, info, pushes_++, std::move(value)}, order_);
    ++size_;
  }

  /// Removes the first value, if there is one.
  std::optional<T> pop() {
    if (empty()) return std::nullopt;
    // Declared first, so that a move that throws leaves the value in the queue.
    std::optional<T> value{std::in_place, std::move(queue_.front().value)};
    delete &queue_.pop(order_);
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

  /// Sorts what waits again.
  void set_strategy(SortStrategy strategy) {
    order_ = detail::Order{std::move(strategy)};
    queue_.push_all(queue_.take_all(), order_);
  }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }

 private:
  struct Node {
    Node* next;
    MessageInfo info;
    std::uint64_t pushed;
    T value;

    bool precedes(const Node& other, const detail::Order& order) const noexcept {
      return order.before(
          info, other.info,
          std::pair{info.sequence, pushed} < std::pair{other.info.sequence, other.pushed});
    }
  };

  detail::Order order_;
  detail::OrderedQueue<Node> queue_;
  std::size_t size_ = 0;
  std::uint64_t pushes_ = 0;
};

}  // namespace activo
