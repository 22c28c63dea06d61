// Two intrusive lists. Neither owns its nodes, allocates, or is safe between threads.
#pragma once

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A first-in, first-out list, linked through each node's `next`.
template <class Node>
class Chain {
 public:
  bool empty() const noexcept { return front_ == nullptr; }

  void push(Node& node) noexcept {
    node.next = nullptr;
    (front_ ? back_->next : front_) = &node;
    back_ = &node;
  }

  void append(const Chain& more) noexcept {
    if (more.empty()) return;
    (front_ ? back_->next : front_) = more.front_;
    back_ = more.back_;
  }

  // front() and pop() return null if the list is empty.
  Node* front() const noexcept { return front_; }
  Node* pop() noexcept {
    Node* node = front_;
    if (node) front_ = node->next;
    return node;
  }

 private:
  Node* front_ = nullptr;
  Node* back_ = nullptr;
};

// A doubly linked list in order of insertion, from which any node can be erased. It is linked
// through each node's `next` and `previous`. The list itself is one word, because the first node's
// `previous` points to the last node.
template <class Node>
class List {
 public:
  Node* front() const noexcept { return front_; }
  Node* back() const noexcept { return front_ ? front_->previous : nullptr; }
  // Null for the first node.
  Node* before(const Node& node) const noexcept {
    return &node == front_ ? nullptr : node.previous;
  }

  void push(Node& node) noexcept {
    node.next = nullptr;
    if (front_) {
      node.previous = front_->previous;
      node.previous->next = &node;
    } else {
      front_ = &node;
    }
    front_->previous = &node;
  }

  void erase(Node& node) noexcept {
    (node.next ? node.next : front_)->previous = node.previous;
    (&node == front_ ? front_ : node.previous->next) = node.next;
  }

 private:
  Node* front_ = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
