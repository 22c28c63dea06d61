// The priority queue for timers and guarded calls, which must be removable from the middle. The
// heap is intrusive, never allocates, and is for one thread at a time. Nodes that are pushed in
// sorted order cost O(1) each.
#pragma once

#include <utility>

#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct HeapLinks {
  HeapLinks* child = nullptr;
  HeapLinks* sibling = nullptr;
  HeapLinks* back = nullptr;  // The sibling before this one, or else the parent.
};

// `Node` derives from HeapLinks. `before(a, b)` compares two nodes.
template <class Node>
class PairingHeap {
 public:
  // Null when empty.
  Node* top() const noexcept { return static_cast<Node*>(root_); }

  bool contains(const Node& node) const noexcept { return node.back || &node == root_; }

  template <class Before>
  void push(Node& node, const Before& before) noexcept {
    if (newest_ && !before(node, *newest_)) {
      adopt(*newest_, node);
    } else {
      root_ = meld(root_, &node, before);
    }
    newest_ = &node;
  }

  // `node` is not compared with any other, so its key may have changed since it was pushed.
  template <class Before>
  ACTIVO_DETAIL_NOINLINE void erase(Node& node, const Before& before) noexcept {
    if (&node == newest_) newest_ = nullptr;
    if (&node == root_) {
      root_ = nullptr;
    } else {
      (node.back->child == &node ? node.back->child : node.back->sibling) = node.sibling;
      if (node.sibling) node.sibling->back = node.back;
    }
    if (node.child) root_ = meld(root_, meld_siblings(node.child, before), before);
    static_cast<HeapLinks&>(node) = {};
  }

  // Empties the heap, and passes each node to `visit` without comparing any. `visit` may push the
  // node again.
  template <class Visit>
  void take_all(Visit visit) noexcept {
    newest_ = nullptr;
    for (HeapLinks* todo = std::exchange(root_, nullptr); todo;) {
      if (HeapLinks* const child = todo->child) {
        todo->child = std::exchange(child->sibling, todo);
        todo = child;
      } else {
        HeapLinks& leaf = *std::exchange(todo, todo->sibling);
        leaf = {};
        visit(static_cast<Node&>(leaf));
      }
    }
  }

 private:
  static void adopt(HeapLinks& parent, HeapLinks& node) noexcept {
    node.back = &parent;
    node.sibling = std::exchange(parent.child, &node);
    if (node.sibling) node.sibling->back = &node;
  }

  // Joins two trees, of which the first may be null, and returns the new root.
  template <class Before>
  ACTIVO_DETAIL_NOINLINE static HeapLinks* meld(HeapLinks* a, HeapLinks* b,
                                                const Before& before) noexcept {
    if (a) {
      if (before(static_cast<Node&>(*a), static_cast<Node&>(*b))) std::swap(a, b);
      adopt(*b, *a);
    }
    b->back = b->sibling = nullptr;
    return b;
  }

  // The usual two passes: pair up from the left, then fold from the right.
  template <class Before>
  static HeapLinks* meld_siblings(HeapLinks* next, const Before& before) noexcept {
    HeapLinks* pairs = nullptr;
    while (HeapLinks* const first = next) {
      HeapLinks* const second = first->sibling;
      next = second ? second->sibling : nullptr;
      HeapLinks* const pair = meld(second, first, before);
      pair->sibling = std::exchange(pairs, pair);
    }
    HeapLinks* root = nullptr;
    while (pairs) root = meld(root, std::exchange(pairs, pairs->sibling), before);
    return root;
  }

  HeapLinks* root_ = nullptr;
  // The node that was pushed last. If the next node sorts after it, that node becomes its child, so
  // sorted input forms a plain list.
  Node* newest_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
