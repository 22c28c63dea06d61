// A strategy made total and safe: ties go to the older message, and it never throws.
#pragma once

#include <memory>
#include <utility>

#include "activo/detail/base/platform.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Order {
 public:
  Order() = default;
  // `of_one_object` is true for ObjectOptions::strategy. A message stores the rank from that
  // strategy apart from the rank that the scheduler's strategy gives.
  explicit Order(SortStrategy strategy, bool of_one_object = false)
      : strategy_(std::move(strategy)), of_one_object_(of_one_object) {
    if (strategy_.compare_ || !strategy_.held_) return;
    ranker_ = static_cast<Ranker*>(strategy_.held_.get());
    if (std::shared_ptr<Ranker> own = ranker_->copy_for_one_queue()) {
      ranker_ = own.get();
      strategy_.held_ = std::move(own);
    }
  }

  // Under the default strategy, a new message comes first only if its priority is higher.
  bool is_default() const noexcept { return !strategy_.held_; }
  // Null unless the strategy ranks.
  Ranker* ranker() const noexcept { return ranker_; }
  bool is_of_one_object() const noexcept { return of_one_object_; }

  // Whether `a` runs before `b`. The strategy is asked only once: the older message goes first
  // unless the strategy prefers the newer one.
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
  Ranker* ranker_ = nullptr;
  bool of_one_object_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
