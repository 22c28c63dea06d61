// The order for a strategy that compares. The strategy is made total and safe: ties go to the older
// message, and it never throws.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "activo/detail/seams/order.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Whether `a` runs before `b`. The strategy is asked only once: the older message goes first unless
// the strategy prefers the newer one.
template <class Strategy>
ACTIVO_DETAIL_INLINE bool runs_before(Strategy& strategy, const MessageInfo& a,
                                      const MessageInfo& b, bool a_is_older) noexcept {
  try {
    return a_is_older ? !static_cast<bool>(strategy(b, a)) : static_cast<bool>(strategy(a, b));
  } catch (...) {
    return a_is_older;
  }
}

template <class Strategy>
class Comparing final : public Order {
 public:
  explicit Comparing(std::shared_ptr<Strategy> strategy) noexcept
      : Order(0), strategy_(std::move(strategy)) {}

 private:
  struct Less {
    ACTIVO_DETAIL_INLINE bool operator()(const Message& a, const Message& b) const noexcept {
      const bool a_is_older = a.sequence < b.sequence;
      // A strategy that is inlined reads only the fields that it needs. Any other needs them in
      // memory.
      if constexpr (std::is_empty_v<Strategy>) {
        return runs_before(*strategy, a.info(), b.info(), a_is_older);
      } else {
        if ((a.traits & b.traits & Message::detailed) == 0) return compare_copies(a, b);
        return runs_before(*strategy, static_cast<const Detailed&>(a).facts,
                           static_cast<const Detailed&>(b).facts, a_is_older);
      }
    }

    ACTIVO_DETAIL_NOINLINE bool compare_copies(const Message& a, const Message& b) const noexcept {
      return runs_before(*strategy, a.info(), b.info(), a.sequence < b.sequence);
    }

    Strategy* strategy;
  };

  Less less() const noexcept { return {strategy_.get()}; }

  Message* push(Message& message) noexcept override {
    if (!first_) return messages_.run().push_back(message), first_ = &message;
    return messages_.is_one_run() ? push_to_run(message) : push_among_runs(message);
  }

  ACTIVO_DETAIL_NOINLINE Message* push_to_run(Message& message) noexcept {
    Ring<Message>& run = messages_.run();
    if (!less()(message, run.back())) return run.push_back(message), first_;
    return less()(message, *first_) ? (run.push_front(message), first_ = &message)
                                    : push_among_runs(message);
  }

  ACTIVO_DETAIL_NOINLINE Message* push_among_runs(Message& message) noexcept {
    return messages_.push(message, less()) ? first_ = messages_.first(less()) : first_;
  }

  Message* erase(Message& message) noexcept override {
    if (!messages_.is_one_run()) return erase_among_runs(message);
    message.unlink();
    return first_ = messages_.run().first();
  }

  ACTIVO_DETAIL_NOINLINE Message* erase_among_runs(Message& message) noexcept {
    messages_.erase(message, less());
    return &message == first_ ? first_ = messages_.first(less()) : first_;
  }

  bool before(const Message& a, const Message& b) const noexcept override { return less()(a, b); }

  Sorted<Message> messages_;
  Message* first_ = nullptr;
  const std::shared_ptr<Strategy> strategy_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
