// The priority queue for messages: intrusive, single-threaded, and quick on sorted input.
//
// Messages mostly arrive as a few interleaved sorted runs, one for each priority. Each run is a
// list through `next`. As in patience sorting, a new node joins the run with the latest tail that
// it may follow, which keeps the tails sorted and the runs as few as can be. A binary heap of the
// heads yields the first node. Both ends cost O(log runs) comparisons, whatever the length.
//
// No step depends on the order being consistent for its memory safety.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/platform.hpp"
#include "activo/detail/message/order.hpp"

namespace activo::detail {

template <class Node>
class OrderedQueue {
 public:
  OrderedQueue() = default;
  OrderedQueue(const OrderedQueue&) = delete;
  OrderedQueue& operator=(const OrderedQueue&) = delete;
  ~OrderedQueue() { shrink(); }

  bool empty() const noexcept { return runs_ == 0; }
  bool has_several() const noexcept { return runs_ > 1 || (runs_ == 1 && front().next); }

  // The queue must not be empty.
  Node& front() const noexcept { return *(capacity_ == 1 ? one_ : *many_).head; }

  void push(Node& node, const Order& before) noexcept {
    node.next = nullptr;
    Ends* const ends = all_ends();
    if (runs_ == 0) {
      ends[runs_++] = {&node, &node};
    } else if (runs_ == 1 && !before(node, *ends->tail)) {
      ends->tail = ends->tail->next = &node;
    } else {
      place(node, before);
    }
  }

  // The queue must not be empty.
  Node& pop(const Order& before) noexcept {
    Ends* const ends = all_ends();
    Node& node = *ends->head;
    ends->head = node.next;
    if (runs_ > 1) {
      restore_after(node, before);
    } else if (!node.next) {
      runs_ = 0;
      if (capacity_ > kept_capacity) shrink();
    }
    return node;
  }

  // Empties the queue, in no useful order and without a comparison.
  Chain<Node> take_all() noexcept {
    Chain<Node> all;
    for (const Ends* const ends = all_ends(); runs_ > 0;) {
      for (Node* next = ends[--runs_].head; next;) all.push(*std::exchange(next, next->next));
    }
    return all;
  }

  void push_all(Chain<Node> nodes, const Order& before) noexcept {
    while (Node* node = nodes.pop()) push(*node, before);
  }

 private:
  // Two arrays in one: the heads are a heap, and the tails are sorted latest first. A head and
  // the tail beside it need not belong to the same run.
  struct Ends {
    Node* head;
    Node* tail;
  };

  // An empty queue keeps a table this small, so that mixed priorities allocate only once.
  static constexpr std::uint32_t kept_capacity = 16;

  Ends* all_ends() noexcept { return capacity_ == 1 ? &one_ : many_; }

  ACTIVO_DETAIL_NOINLINE void place(Node& node, const Order& before) noexcept {
    Ends* const ends = all_ends();
    std::uint32_t low = 0;
    for (std::uint32_t high = runs_; low < high;) {
      const std::uint32_t middle = low + (high - low) / 2;
      if (before(node, *ends[middle].tail)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low < runs_) {
      ends[low].tail = ends[low].tail->next = &node;
    } else if (before(node, *ends->head)) {
      node.next = std::exchange(ends->head, &node);
    } else if (runs_ < capacity_ || grow()) {
      start_run(node, before);
    } else {
      insert_without_memory(node, before);
    }
  }

  void start_run(Node& node, const Order& before) noexcept {
    Ends* const ends = all_ends();
    std::uint32_t hole = runs_++;
    ends[hole].tail = &node;
    for (; hole > 0 && before(node, *ends[(hole - 1) / 2].head); hole = (hole - 1) / 2) {
      ends[hole].head = ends[(hole - 1) / 2].head;
    }
    ends[hole].head = &node;
  }

  // The node precedes every tail and follows the first head, so it fits inside the first run.
  void insert_without_memory(Node& node, const Order& before) noexcept {
    Node** link = &all_ends()->head;
    while ((*link)->next && !before(node, **link)) link = &(*link)->next;
    node.next = std::exchange(*link, &node);
  }

  ACTIVO_DETAIL_NOINLINE void restore_after(const Node& popped, const Order& before) noexcept {
    Ends* const ends = all_ends();
    if (!popped.next) {
      // Its run is over. Under a consistent order, that tail was the last in the table.
      std::uint32_t run = --runs_;
      while (ends[run].tail != &popped) --run;
      ends[run].tail = ends[runs_].tail;
      ends->head = ends[runs_].head;
    }
    Node* const sinking = ends->head;
    std::uint32_t hole = 0;
    for (std::uint32_t child = 1; child < runs_; child = 2 * hole + 1) {
      if (child + 1 < runs_ && before(*ends[child + 1].head, *ends[child].head)) ++child;
      if (!before(*ends[child].head, *sinking)) break;
      ends[hole].head = ends[child].head;
      hole = child;
    }
    ends[hole].head = sinking;
  }

  bool grow() noexcept {
    const std::uint32_t capacity = capacity_ * 4;
    Ends* const larger = capacity > capacity_ ? new (std::nothrow) Ends[capacity] : nullptr;
    if (!larger) return false;
    std::memcpy(larger, all_ends(), runs_ * sizeof(Ends));
    shrink();
    many_ = larger;
    capacity_ = capacity;
    return true;
  }

  void shrink() noexcept {
    if (capacity_ > 1) delete[] many_;
    capacity_ = 1;
  }

  union {
    Ends one_{};
    Ends* many_;
  };
  std::uint32_t runs_ = 0;
  std::uint32_t capacity_ = 1;
};

}  // namespace activo::detail
