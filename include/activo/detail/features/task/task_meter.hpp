// How far a task has got, and how often in a row it has failed to get further.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "activo/detail/base/backoff.hpp"
#include "activo/detail/call/call_options.hpp"
#include "activo/servant.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class TaskMeter final : public StepContext {
 public:
  using Handler = std::function<void(Later<Progress, Unused>)>;

  // Any thread may call the functions from here to close().

  Progress progress() const {
    const std::lock_guard lock{mutex_};
    return progress_;
  }

  // A copy of the message's priority, which may be read only under its queue's lock. The copy
  // publishes nothing, so the accesses are relaxed.
  Priority priority() const noexcept override { return priority_.load(std::memory_order_relaxed); }
  void note_priority(Priority level) noexcept { priority_.store(level, std::memory_order_relaxed); }

  void on_progress(Handler handler) {
    auto shared = handler ? std::make_shared<Handler>(std::move(handler)) : nullptr;
    const std::lock_guard lock{mutex_};
    if (!closed_) handler_.swap(shared);
  }

  // Drops the handler, and makes on_progress() drop any later handler.
  void close() noexcept {
    std::shared_ptr<Handler> last;
    const std::lock_guard lock{mutex_};
    closed_ = true;
    last.swap(handler_);
  }

  // The remaining functions run on the object's turn.

  void report(std::uint64_t done, std::uint64_t total) override {
    has_reported_ = true;
    if (done > highest_done_) failures_ = 0;
    highest_done_ = (std::max)(highest_done_, done);
    std::unique_lock lock{mutex_};
    progress_ = {done, total};
    const std::shared_ptr<Handler> handler = handler_;
    lock.unlock();
    try {
      if (handler) (*handler)({done, total});
    } catch (...) {
      report_unseen(std::current_exception());
    }
  }

  void count_good_step() noexcept {
    if (!has_reported_) failures_ = 0;
  }

  // Returns the wait before the next attempt, or nothing if no attempt is left. With `repeatable`,
  // the jitter does not depend on the clock, so that a simulation gives the same result each time.
  std::optional<Later<Clock::duration, Unused>> count_failure(const Retry& retry,
                                                              bool repeatable) noexcept {
    if (++failures_ >= retry.attempts) return std::nullopt;
    return repeatable ? backoff(retry.first_delay, failures_, failures_)
                      : backoff(retry.first_delay, failures_);
  }

  void forget_failures() noexcept { failures_ = 0; }

 private:
  Atomic<Priority> priority_{Priority::normal};

  std::uint64_t highest_done_ = 0;
  int failures_ = 0;
  bool has_reported_ = false;

  mutable Mutex mutex_;  // Guards the rest.
  Progress progress_;
  std::shared_ptr<Handler> handler_;
  bool closed_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
