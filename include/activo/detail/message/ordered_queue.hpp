// The priority queue for messages: intrusive, single-threaded, and quick on sorted input.
//
// Messages mostly arrive as a few interleaved sorted runs, one for each priority. Each run is a
// list through `next`. As in patience sorting, a new node joins the run with the latest tail that
// it may follow, which keeps the tails sorted and the runs as few as can be. A binary heap of the
// heads yields the first node. Both ends cost O(log runs) comparisons, whatever the length.
//
// An order that contradicts itself may spoil the sorting, but never the memory safety.
#pragma once

#include <cstdint>
#include <cstring>
#include <new>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/platform.hpp"
#include "activo/detail/message/order.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Node>
class OrderedQueue {
 public:
  OrderedQueue() = default;
  OrderedQueue(const OrderedQueue&) = delete;
  OrderedQueue& operator=(const OrderedQueue&) = delete;
  ~OrderedQueue() {
    if (table_) ::operator delete(table_);
  }

  bool empty() const noexcept { return head_ == nullptr; }

  // The queue must not be empty.
  Node& front() const noexcept { return *head_; }

  ACTIVO_DETAIL_INLINE void push(Node& node, const Order& before) noexcept {
    if (head_ && !(tail_ && !before(node, *tail_))) return place(node, before);
    append(node);
  }

  // The last node if the queue is a single run, and otherwise null. The queue must not be empty.
  const Node* back() const noexcept { return tail_; }

  // The queue must be empty, or have a back() that the node does not precede.
  ACTIVO_DETAIL_INLINE void append(Node& node) noexcept {
    node.next = nullptr;
    (head_ ? tail_->next : head_) = &node;
    tail_ = &node;
  }

  // The queue must not be empty.
  ACTIVO_DETAIL_INLINE Node& pop(const Order& before) noexcept {
    Node& node = *head_;
    head_ = node.next;
    if (!tail_) restore_after(node, before);
    return node;
  }

  // Empties the queue without a comparison. Only a single run keeps its order.
  ACTIVO_DETAIL_NOINLINE Chain<Node> take_all() noexcept {
    Chain<Node> all;
    if (head_ && tail_) all = {*head_, *tail_};
    while (table_ && table_->runs > 0) {
      Node* next = ends()[--table_->runs].head;
      while (next) all.push(*std::exchange(next, next->next));
    }
    head_ = nullptr;
    return all;
  }

  void push_all(Chain<Node> nodes, const Order& before) noexcept {
    while (Node* node = nodes.pop()) push(*node, before);
  }

 private:
  // The table interleaves two arrays. The heads of the runs form a heap, and their tails are sorted
  // with the latest first. So a head and the tail beside it need not belong to the same run.
  struct Ends {
    Node* head;
    Node* tail;
  };

  // An array of Ends follows the Table in memory.
  struct alignas(Ends) Table {
    std::uint32_t runs;  // Zero while there are fewer than two runs.
    std::uint32_t capacity;
  };

  // A table of this size is kept when it is not in use, so that mixed priorities allocate only
  // once.
  static constexpr std::uint32_t kept_capacity = 16;

  Ends* ends() const noexcept { return reinterpret_cast<Ends*>(table_ + 1); }

  ACTIVO_DETAIL_NOINLINE void place(Node& node, const Order& before) noexcept {
    node.next = nullptr;
    const std::uint32_t runs = tail_ ? 0 : table_->runs;
    std::uint32_t low = 0;
    for (std::uint32_t high = runs; low < high;) {
      const std::uint32_t middle = low + (high - low) / 2;
      if (before(node, *ends()[middle].tail)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low < runs) {
      ends()[low].tail = ends()[low].tail->next = &node;
    } else {
      place_before_tails(node, before);
    }
  }

  ACTIVO_DETAIL_NOINLINE void place_before_tails(Node& node, const Order& before) noexcept {
    if (before(node, *head_)) {
      node.next = std::exchange(head_, &node);
      if (!tail_) ends()->head = head_;
    } else if ((table_ && table_->runs < table_->capacity) || grow()) {
      if (tail_) ends()[table_->runs++] = {head_, std::exchange(tail_, nullptr)};
      Ends* const all = ends();
      std::uint32_t hole = table_->runs++;
      all[hole].tail = &node;
      for (; hole > 2 && before(node, *all[(hole - 1) / 2].head); hole = (hole - 1) / 2) {
        all[hole].head = all[(hole - 1) / 2].head;
      }
      all[hole].head = &node;
    } else {
      // There is no memory for another run. The node precedes every tail and follows the first
      // head, so it fits inside the first run.
      Node** link = &head_;
      while ((*link)->next && !before(node, **link)) link = &(*link)->next;
      node.next = std::exchange(*link, &node);
      if (!tail_) ends()->head = head_;
    }
  }

  ACTIVO_DETAIL_NOINLINE void restore_after(const Node& popped, const Order& before) noexcept {
    Ends* const all = ends();
    std::uint32_t runs = table_->runs;
    Node* sinking = popped.next;
    if (!sinking) {
      // The popped node was the tail of its run. Under a consistent order, it is the last tail in
      // the table.
      std::uint32_t run = table_->runs = --runs;
      while (all[run].tail != &popped) --run;
      all[run].tail = all[runs].tail;
      sinking = all[runs].head;
    }
    // With many runs, the processor cannot predict which node is read next.
    if (runs > kept_capacity && sinking->next) sinking->next->prefetch_rest();
    std::uint32_t hole = 0;
    for (std::uint32_t child = 1; child < runs; child = 2 * hole + 1) {
      if (child + 1 < runs && before(*all[child + 1].head, *all[child].head)) ++child;
      if (!before(*all[child].head, *sinking)) break;
      all[hole].head = all[child].head;
      hole = child;
    }
    all[hole].head = sinking;
    head_ = all->head;
    if (runs > 1) return;
    tail_ = all->tail;
    table_->runs = 0;
    if (table_->capacity > kept_capacity) ::operator delete(std::exchange(table_, nullptr));
  }

  ACTIVO_DETAIL_RARE bool grow() noexcept {
    const std::uint32_t runs = table_ ? table_->runs : 0;
    const std::uint32_t capacity = table_ ? runs * 4 : 4;
    const std::size_t size = sizeof(Table) + capacity * sizeof(Ends);
    void* const memory = runs < (1U << 24U) ? ::operator new(size, std::nothrow) : nullptr;
    if (!memory) return false;
    auto* const larger = new (memory) Table{runs, capacity};
    if (table_) std::memcpy(static_cast<void*>(larger + 1), ends(), runs * sizeof(Ends));
    ::operator delete(std::exchange(table_, larger));
    return true;
  }

  Table* table_ = nullptr;
  Node* tail_ = nullptr;  // Null while there are several runs, whose ends are in the table.
  Node* head_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
