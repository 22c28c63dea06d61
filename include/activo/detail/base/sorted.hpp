// The priority queue for messages and timers. It is intrusive, quick on sorted input, and lets any
// node be taken out. It is for one thread at a time.
//
// Nodes mostly arrive as a few interleaved sorted runs, and each run is kept as a list. One run is
// inside the queue, and the others are in a table. As in patience sorting, a node joins the run
// with the latest tail that it may follow, and a binary heap of the heads yields the first node.
// Each operation costs O(log runs) comparisons, and n nodes at random form about the root of n
// runs.
//
// `less(a, b)` says whether `a` comes before `b`. If it contradicts itself it may spoil the order,
// but never the memory safety.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "activo/detail/base/ring.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Node>
class Sorted {
  using Link = Links<Node>;

 public:
  Sorted() = default;
  Sorted(const Sorted&) = delete;
  Sorted& operator=(const Sorted&) = delete;
  ~Sorted() {
    if (table_) ::operator delete(table_);
  }

  bool empty() const noexcept { return run_.empty() && !has_runs(); }

  // Null if the queue is empty.
  template <class Less>
  ACTIVO_DETAIL_INLINE Node* first(Less less) const noexcept {
    return has_runs() ? first_of_all(less) : run_.first();
  }

  // If all nodes are in one run, the caller may unlink them itself, and add one at an end where it
  // belongs.
  bool is_one_run() const noexcept { return !has_runs(); }
  Ring<Node>& run() noexcept { return run_; }

  // Returns false if the node is sure not to be the first.
  template <class Less>
  ACTIVO_DETAIL_INLINE bool push(Node& node, Less less) noexcept {
    if (!run_.empty() && !less(node, run_.back())) return run_.push_back(node), false;
    if (run_.empty() || less(node, run_.front())) return run_.push_front(node), true;
    return push_to_table(node, less), false;
  }

  // `node` is not compared, so its key may have changed. It may also be in any Ring instead.
  template <class Less>
  ACTIVO_DETAIL_INLINE void erase(Link& node, Less less) noexcept {
    node.unlink();
    if (table_ && is_end(node.previous)) replace_head(node, less);
  }

  // Moves all nodes to `all` without a comparison. Only a single run keeps its order.
  ACTIVO_DETAIL_NOINLINE void take_all(Ring<Node>& all) noexcept {
    all.take_from(run_);
    while (has_runs()) {
      Link* const head = ends()[--table_->runs].next;
      Link* tail = head;
      while (!is_end(tail->next)) tail = tail->next;
      all.append(*head, *tail);
    }
  }

 private:
  // An array of Links follows the Table in memory. Their `next` are the heads of the runs, as a
  // heap. Their `previous` are the tails, with the latest first. So a head and the tail beside it
  // need not belong to one run. Heads and tails link back, so that unlinking one updates the table.
  struct alignas(Link) Table {
    std::uint32_t runs;
    std::uint32_t capacity;
  };

  // A table of this size is kept when it is not in use, so that steady work allocates only once.
  static constexpr std::uint32_t kept_capacity = 64;

  bool has_runs() const noexcept { return table_ && table_->runs > 0; }
  Link* ends() const noexcept { return reinterpret_cast<Link*>(table_ + 1); }
  bool is_end(const Link* link) const noexcept {
    return reinterpret_cast<std::uintptr_t>(link) - reinterpret_cast<std::uintptr_t>(ends()) <
           table_->capacity * sizeof(Link);
  }

  static void set_head(Link& end, Link& head) noexcept { end.next = &head, head.previous = &end; }
  static void set_tail(Link& end, Link& tail) noexcept { end.previous = &tail, tail.next = &end; }

  template <class Less>
  ACTIVO_DETAIL_NOINLINE Node* first_of_all(Less less) const noexcept {
    Node& top = ends()->next->node();
    return run_.empty() || less(top, run_.front()) ? &top : &run_.front();
  }

  template <class Less>
  ACTIVO_DETAIL_NOINLINE void push_to_table(Node& node, Less less) noexcept {
    Link& link = node;
    if (has_runs()) {
      Link* const all = ends();
      std::size_t low = 0;
      for (std::size_t high = table_->runs; low < high;) {
        const std::size_t middle = (low + high) / 2;
        less(node, all[middle].previous->node()) ? low = middle + 1 : high = middle;
      }
      if (low < table_->runs) return link.link(*all[low].previous, all[low]);
      if (less(node, all->next->node())) return link.link(*all, *all->next);
    }
    if ((table_ && table_->runs < table_->capacity) || grow()) {
      set_tail(ends()[table_->runs], link);
      return rise(link, table_->runs++, less);
    }
    // There is no memory for another run.
    Link* before = &run_.front();
    while (run_.after(*before) && !less(node, before->next->node())) before = before->next;
    link.link(*before, *before->next);
  }

  template <class Less>
  ACTIVO_DETAIL_INLINE void rise(Link& head, std::size_t hole, Less less) noexcept {
    Link* const all = ends();
    for (; hole > 0 && less(head.node(), all[(hole - 1) / 2].next->node()); hole = (hole - 1) / 2) {
      set_head(all[hole], *all[(hole - 1) / 2].next);
    }
    set_head(all[hole], head);
  }

  template <class Less>
  ACTIVO_DETAIL_NOINLINE void replace_head(const Link& erased, Less less) noexcept {
    Link* const all = ends();
    const auto start = static_cast<std::size_t>(erased.previous - all);
    std::size_t runs = table_->runs;
    Link* head = erased.next;
    const bool has_run_ended = is_end(head);
    if (has_run_ended) {
      runs = --table_->runs;
      if (head != all + runs) set_tail(*head, *all[runs].previous);
      if (runs == 0) return shrink();
      if (start == runs) return;
      head = all[runs].next;
    }
    prefetch(head->next);  // With many runs, the processor cannot predict which node is read next.
    std::size_t hole = start;
    for (std::size_t child = 2 * hole + 1; child < runs; child = 2 * hole + 1) {
      if (child + 1 < runs && less(all[child + 1].next->node(), all[child].next->node())) ++child;
      if (!less(all[child].next->node(), head->node())) break;
      set_head(all[hole], *all[child].next);
      hole = child;
    }
    has_run_ended&& hole == start ? rise(*head, hole, less) : set_head(all[hole], *head);
  }

  void shrink() noexcept {
    if (table_->capacity > kept_capacity) ::operator delete(std::exchange(table_, nullptr));
  }

  ACTIVO_DETAIL_RARE bool grow() noexcept {
    const std::uint32_t runs = table_ ? table_->runs : 0;
    const std::uint32_t capacity = table_ ? runs * 4 : 4;
    const std::size_t size = sizeof(Table) + capacity * sizeof(Link);
    void* const memory = runs < (1U << 24U) ? ::operator new(size, std::nothrow) : nullptr;
    if (!memory) return false;
    Link* const old = table_ ? ends() : nullptr;
    Table* const smaller = std::exchange(table_, new (memory) Table{runs, capacity});
    for (std::uint32_t i = 0; i < runs; ++i) {
      set_head(ends()[i], *old[i].next);
      set_tail(ends()[i], *old[i].previous);
    }
    ::operator delete(smaller);
    return true;
  }

  Ring<Node> run_;
  Table* table_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
