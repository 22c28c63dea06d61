// A strategy that ranks, with its type erased. Any thread may use it, and it never throws.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include "activo/message.hpp"

namespace activo::detail {

// The last parameter of a member that only the library is to call.
struct Internal {};

class Ranker {
 public:
  virtual std::int64_t rank(const MessageInfo& info) noexcept = 0;
  // A message that has been ranked leaves the queue for good.
  virtual void left(const MessageInfo& info, std::int64_t rank, bool started) noexcept = 0;
  // A built-in strategy keeps books on the messages of one queue. So each queue gets a copy, and a
  // message whose priority changes is ranked anew. For a user's strategy this returns null.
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
      } catch (...) {  // It may spoil the order, and no more.
      }
    }
  }

  std::shared_ptr<Ranker> copy_for_one_queue() override {
    if constexpr (is_built_in_ranker<S>) {
      return make(strategy_);  // This one is never asked, so it does not change.
    } else {
      return nullptr;
    }
  }

 private:
  // Several queues can share one strategy. Nothing inside it uses the library, so the explorer
  // never switches threads there, and it need not go through the sync seam.
  std::mutex mutex_;
  S strategy_;
};

}  // namespace activo::detail
