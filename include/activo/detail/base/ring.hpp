// A doubly linked list from which a node can unlink itself. It does not own its nodes, and is for
// one thread at a time.
#pragma once

#include <utility>

#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A base of `Node`, for its place in one Ring or one Sorted at a time.
template <class Node>
struct Links {
  void link(Links& before, Links& after) noexcept {
    previous = &before;
    before.next = this;
    next = &after;
    after.previous = this;
  }
  void unlink() const noexcept {
    Links* const before = previous;
    Links* const after = next;
    before->next = after;
    after->previous = before;
  }
  Node& node() noexcept { return static_cast<Node&>(*this); }

  Links* next;
  Links* previous;
};

template <class Node>
class Ring {
 public:
  Ring() noexcept : end_{&end_, &end_} {}
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() = default;

  bool empty() const noexcept { return end_.next == &end_; }
  // The ring must not be empty.
  Node& front() const noexcept { return end_.next->node(); }
  Node& back() const noexcept { return end_.previous->node(); }

  // These return null at the ring's ends.
  Node* first() const noexcept { return after(end_); }
  Node* last() const noexcept { return before(end_); }
  Node* after(const Links<Node>& at) const noexcept {
    return at.next == &end_ ? nullptr : &at.next->node();
  }
  Node* before(const Links<Node>& at) const noexcept {
    return at.previous == &end_ ? nullptr : &at.previous->node();
  }

  void push_back(Links<Node>& node) noexcept { node.link(*end_.previous, end_); }
  void push_front(Links<Node>& node) noexcept { node.link(end_, *end_.next); }

  // Null if the ring is empty.
  Node* pop() noexcept {
    if (empty()) return nullptr;
    Links<Node>& node = *end_.next;
    node.unlink();
    return &node.node();
  }

  // Appends the nodes from `head` to `tail`, which are linked to each other.
  void append(Links<Node>& head, Links<Node>& tail) noexcept {
    head.previous = std::exchange(end_.previous, &tail);
    head.previous->next = &head;
    tail.next = &end_;
  }

  void take_from(Ring& other) noexcept {
    if (!other.empty()) append(*other.end_.next, *other.end_.previous);
    other.end_ = {&other.end_, &other.end_};
  }

 private:
  Links<Node> end_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
