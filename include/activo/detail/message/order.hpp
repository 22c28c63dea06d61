// A strategy made total and safe: ties go to the older message, and it never throws.
#pragma once

#include <utility>

#include "activo/strategies.hpp"

namespace activo::detail {

class Order {
 public:
  Order() = default;
  explicit Order(SortStrategy strategy) noexcept : strategy_(std::move(strategy)) {}

  // Under the default, a new message comes first only if its priority is higher.
  bool is_default() const noexcept { return !callable_of(strategy_, Internal{}); }

  // One question is enough: the older message goes first unless the newer one beats it.
  bool before(const MessageInfo& a, const MessageInfo& b, bool a_is_older) const noexcept {
    try {
      return strategy_(a_is_older ? b : a, a_is_older ? a : b) != a_is_older;
    } catch (...) {
      return a_is_older;
    }
  }

  // Lets the ordering containers compare any node that has `precedes`.
  template <class Node>
  ACTIVO_DETAIL_INLINE bool operator()(const Node& a, const Node& b) const noexcept {
    return a.precedes(b, *this);
  }

 private:
  SortStrategy strategy_;
};

}  // namespace activo::detail
