// Holds a processor back while the work that its handlers hand on does not get to start. It belongs
// to the Dispatcher.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "activo/mq/detail/client/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Throttle {
 public:
  explicit Throttle(std::size_t most) : most_(most), limit_(most) {}

  // How many messages the processor may hold, and when it may next claim.
  std::size_t limit() const noexcept { return limit_; }
  Clock::time_point paused_until() const noexcept { return paused_until_; }

  // The work of a message that was claimed at `claimed` has ended without starting, while the
  // processor held `busy` messages. Returns how long that message should stay away.
  //
  // A message that has been refused before may be one whose work can never start. It says little
  // about the others, so it stays away for longer, and hardly slows the processor down.
  Millis note_refusal(std::int64_t message, Clock::time_point claimed, std::size_t busy,
                      Clock::time_point now) {
    if (refusals_.size() >= most_remembered) refusals_.clear();
    const Clock::rep noise = now.time_since_epoch().count();
    const int times = ++refusals_[message];
    if (times > 1) {
      paused_until_ = (std::max)(paused_until_, now + shortest_pause);
    } else if (claimed > last_cut_) {  // The messages of one claim count only once.
      last_cut_ = now;
      limit_ = std::max<std::size_t>((std::min)(limit_, busy) / 2, 1);
      starts_ = 0;
      paused_until_ =
          now + std::min<Clock::duration>(backoff(shortest_pause, ++cuts_, noise), longest_pause);
    }
    return bounded(backoff(Millis{100}, times, noise));
  }

  // The work of a message has started and ended. The limit grows by an eighth with each round.
  void note_start(std::int64_t message) noexcept {
    refusals_.erase(message);
    cuts_ = 0;
    paused_until_ = {};
    if (limit_ < most_ && ++starts_ % 8 == 0) ++limit_;
  }

 private:
  static constexpr Millis shortest_pause{10};
  static constexpr Millis longest_pause{1000};
  // Another processor may finish a message, which would stay in `refusals_` for ever.
  static constexpr std::size_t most_remembered = 100'000;

  std::size_t most_;
  std::size_t limit_;
  std::size_t starts_ = 0;  // Since the last cut.
  int cuts_ = 0;            // Since work last started.
  Clock::time_point last_cut_ = (Clock::time_point::min)();
  Clock::time_point paused_until_{};
  std::unordered_map<std::int64_t, int> refusals_;  // By the message's number.
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
