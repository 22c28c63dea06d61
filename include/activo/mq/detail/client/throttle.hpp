// Holds a processor back while the work that its handlers hand on does not get to start. It belongs
// to the Dispatcher.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "activo/mq/detail/client/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Throttle {
 public:
  explicit Throttle(std::size_t most) noexcept : most_(most), limit_(most) {}

  // How many messages the processor may hold, and when it may next claim.
  std::size_t limit() const noexcept { return limit_; }
  Clock::time_point paused_until() const noexcept { return paused_until_; }

  // The work of a message that was claimed at `claimed` has ended without starting, while the
  // processor held `busy` messages. Returns how long that message should stay away, so that work
  // which can never start does not keep the rest of the queue waiting.
  Millis note_refusal(Clock::time_point claimed, std::size_t busy, Clock::time_point now) noexcept {
    // The messages of one claim are refused together, which must count only once.
    if (claimed > last_cut_) {
      last_cut_ = now;
      limit_ = std::max<std::size_t>((std::min)(limit_, busy) / 2, 1);
      starts_ = 0;
      if (++cuts_ == 1) first_cut_ = now;
      paused_until_ = now + (std::min)(backoff(Millis{20}, cuts_), longest_pause);
    }
    return cuts_ < 2 ? Millis{0} : (std::min)(bounded(now - first_cut_), longest_delay);
  }

  // The work of a message has started and ended. The limit grows by an eighth with each round.
  void note_start() noexcept {
    cuts_ = 0;
    paused_until_ = {};
    if (limit_ < most_ && ++starts_ % 8 == 0) ++limit_;
  }

 private:
  static constexpr Millis longest_pause{1000};
  static constexpr Millis longest_delay{60'000};

  std::size_t most_;
  std::size_t limit_;
  std::size_t starts_ = 0;  // Since the last cut.
  int cuts_ = 0;            // Since work last started.
  Clock::time_point first_cut_{};
  Clock::time_point last_cut_{};
  Clock::time_point paused_until_{};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
