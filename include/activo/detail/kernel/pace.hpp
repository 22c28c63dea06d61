// Measures how fast one work queue is being served, and decides whether another worker should take
// work from it. The caller holds that queue's lock.
//
// A message that crosses to another core costs as much as many short calls. So work is taken at
// once from a queue whose calls are long, but only after a delay from a queue whose calls are
// short. Each theft that follows soon after the last makes that delay, the patience, four times as
// long.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "activo/detail/kernel/changes.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Calls and sends that take less than this are slowed down by a second worker in their way.
inline constexpr std::chrono::nanoseconds short_call{300};
// A call that has run for this long holds up its queue.
inline constexpr std::chrono::microseconds long_call{200};

class alignas(2 * cache_line) Pace {
 public:
  struct Verdict {
    bool take = false;       // The worker that is looking should take work.
    bool is_quick = false;   // The queue's own worker uses its lock all the time.
    bool traffic = false;    // The queue has had messages since the last look, or some still wait.
    bool is_stuck = false;   // The queue's own worker is in a long call.
    bool is_stream = false;  // That call keeps sending to a few objects, which could run beside it.
  };

  // Decides whether the calling worker should take work from `queue`. Unless the caller `is_free`,
  // it takes only work that waits behind a long call.
  ACTIVO_DETAIL_RARE Verdict judge(WorkQueue& queue, Clock::time_point now,
                                   bool is_free) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const auto turns = static_cast<Clock::rep>(queue.turns - turns_);
    const Clock::rep steps = turns + static_cast<Clock::rep>(queue.accepted() - accepted_);
    const Clock::duration step_time = (now - looked_at_) / (steps + 1);
    const bool is_quick = step_time < short_call / 2;
    if (turns > 0) progress_at_ = now;

    const bool is_stream = is_quick && turns == 0 && feeds_few(queue);
    const bool is_stuck = now - progress_at_ >= long_call;
    // A quick worker will soon empty its own inbox, and doing that here would only stall it.
    if (!is_quick || is_stuck) queue.collect();
    const bool traffic = steps > 0 || queue.accepted() != accepted_ || queue.inbox.has_mail();
    note(queue, now);
    if (!queue.has_spare_work() && queue.timers.next() > now) return {false, is_quick, traffic};

    const bool is_patient = now < patient_until_ && step_time < long_call / 2;
    const bool has_enough = !is_quick || (turns > 0 && queue.ready.spare_load() > 1);
    const bool take = is_stuck || (is_free && !is_patient && has_enough);
    if (!take) return {false, is_quick, true};
    if (!is_stuck && is_quick) grow_patience(now, std::chrono::microseconds{5});
    return {true, is_quick, true, is_stuck, is_stream};
  }

  // An idle object has moved from this queue to `adopter`.
  void count_adoption(Pace& adopter) noexcept { ++adoptions_, ++adopter.adoptions_; }

  // The queue's own worker reports that it has spent `busy` on `turns` turns and on adoptions.
  // Returns whether its calls are long.
  bool measure_calls(Clock::duration busy, unsigned turns) noexcept {
    const Clock::duration in_calls = busy - adoption_time * std::exchange(adoptions_, 0U);
    // One long measurement may be due to a pause of the machine, so two in a row are needed.
    const bool seemed_long = std::exchange(calls_seem_long_, in_calls > short_call * turns);
    return seemed_long && calls_seem_long_;
  }

  // The queue's worker is about to block, so the next look should take from it.
  void mark_stuck(const WorkQueue& queue) noexcept { restart(queue, Clock::time_point{}); }

  // A worker has found that to help with this queue does more harm than good.
  void mark_better_alone(const WorkQueue& queue, Clock::time_point now) noexcept {
    restart(queue, now);
    grow_patience(now, std::chrono::milliseconds{1});
  }

  // A visitor cannot tell whether the queue's own worker is still quick, so it stays away for a
  // while in order to measure that worker alone.
  void measure_again(const WorkQueue& queue, Clock::time_point now) noexcept {
    restart(queue, now);
    patient_until_ = (std::max)(patient_until_, now + long_call / 2);
  }

  // Forgets the measurements, because the queue has been given other work.
  void restart(const WorkQueue& queue, Clock::time_point now) noexcept {
    adoptions_ = 0;
    note(queue, progress_at_ = now);
  }

  // No objects are moved from this queue before this time. A move reads every ready message, so
  // moves from a long queue are spaced out.
  Clock::time_point next_move{};

 private:
  // What it costs to take an object from a worker that is using its lock.
  static constexpr std::chrono::microseconds adoption_time{2};

  static bool feeds_few(WorkQueue& queue) noexcept {
    const Message* const first = queue.first_spare();
    return first && std::size_t{16} * first->object->load() >= queue.ready.spare_load();
  }

  void note(const WorkQueue& queue, Clock::time_point now) noexcept {
    turns_ = queue.turns;
    accepted_ = queue.accepted();
    looked_at_ = now;
  }

  void grow_patience(Clock::time_point now, Clock::duration shortest) noexcept {
    constexpr Clock::duration longest = std::chrono::milliseconds{8};
    const bool comes_soon = now < patient_until_ + longest / 4;
    patience_ = std::clamp(comes_soon ? patience_ * 4 : shortest, shortest, longest);
    patient_until_ = now + patience_;
  }

  // The queue's counts and the time, as of the last look.
  std::uint64_t turns_ = 0;
  std::uint64_t accepted_ = 0;
  Clock::time_point looked_at_{};
  Clock::time_point progress_at_{};  // The last look that found a new turn.

  bool calls_seem_long_ = false;
  unsigned adoptions_ = 0;  // Objects that it has gained or lost since measure_calls().

  Clock::duration patience_{};
  Clock::time_point patient_until_{};  // Only long calls are stolen before this.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
