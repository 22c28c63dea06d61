// The type-erased form of a strategy that gives each message a rank. Any thread may use a Ranker.
// Exceptions from the strategy are swallowed.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A tag parameter for public member functions that only the library is to call.
struct Internal {};

class Ranker {
 public:
  virtual std::int64_t rank(const MessageInfo& info) noexcept = 0;
  // Tells the strategy that a message which it has ranked has left the queue for good.
  virtual void left(const MessageInfo& info, std::int64_t rank, bool started) noexcept = 0;
  // A built-in strategy keeps state about the messages that it has ranked. So each scheduler,
  // object or MessageQueue that uses one gets its own copy, and a message whose priority changes is
  // ranked again. For a user's strategy this function returns null.
  virtual std::shared_ptr<Ranker> copy_for_one_queue() = 0;

  bool is_built_in = false;

 protected:
  ~Ranker() = default;
};

template <class S, class = void>
inline constexpr bool can_rank = false;
template <class S>
inline constexpr bool can_rank<
    S, std::enable_if_t<std::is_integral_v<
           std::decay_t<decltype(std::declval<S&>().rank(std::declval<const MessageInfo&>()))>>>> =
    true;

template <class S, class = void>
inline constexpr bool hears_starts = false;
template <class S>
inline constexpr bool hears_starts<S, std::void_t<decltype(std::declval<S&>().started(
                                          std::declval<const MessageInfo&>(), std::int64_t{}))>> =
    true;

template <class S, class = void>
inline constexpr bool has_method_started = false;
template <class S>
inline constexpr bool has_method_started<
    S, std::enable_if_t<std::is_member_function_pointer_v<decltype(&S::started)>>> = true;

template <class S>
inline constexpr bool is_built_in_ranker = false;

template <class S>
class RankerOf final : public Ranker {
 public:
  explicit RankerOf(S strategy) : strategy_(std::move(strategy)) {
    is_built_in = is_built_in_ranker<S>;
  }

  static std::shared_ptr<Ranker> make(S strategy) {
    static_assert(hears_starts<S> || !has_method_started<S>,
                  "activo: a strategy's started must take a const MessageInfo& and a std::int64_t");
    return std::make_shared<RankerOf>(std::move(strategy));
  }

  std::int64_t rank(const MessageInfo& info) noexcept override {
    const std::lock_guard lock{mutex_};
    try {
      return static_cast<std::int64_t>(strategy_.rank(info));
    } catch (...) {
      return 0;
    }
  }

  void left([[maybe_unused]] const MessageInfo& info, [[maybe_unused]] std::int64_t rank,
            [[maybe_unused]] bool started) noexcept override {
    if constexpr (hears_starts<S>) {
      const std::lock_guard lock{mutex_};
      try {
        if (started) {
          strategy_.started(info, rank);
        } else if constexpr (is_built_in_ranker<S>) {
          strategy_.discarded(info, rank, Internal{});
        }
      } catch (...) {  // A strategy that throws can only spoil its own order.
      }
    }
  }

  std::shared_ptr<Ranker> copy_for_one_queue() override {
    if constexpr (is_built_in_ranker<S>) {
      return make(strategy_);  // Only copies rank, so `strategy_` needs no lock here.
    } else {
      return nullptr;
    }
  }

 private:
  // Several work queues can share one strategy. This mutex need not come from base/sync.hpp: a
  // strategy does not call the library, so the tests that control thread switches never switch
  // while the mutex is held.
  std::mutex mutex_;
  S strategy_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
