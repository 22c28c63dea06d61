// Time arithmetic that saturates, and spinning for a bounded time.
#pragma once

#include <chrono>

#include "activo/detail/base/sync.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline constexpr Clock::time_point never = (Clock::time_point::max)();
inline constexpr Clock::time_point at_once = (Clock::time_point::min)();
inline constexpr Clock::duration endless = (Clock::duration::max)();

// Converts any duration to the clock's unit, rounding up. A negative value or NaN becomes zero, and
// a huge value becomes `endless`.
template <class Rep, class Period>
constexpr Clock::duration saturate(std::chrono::duration<Rep, Period> span) noexcept {
  const std::chrono::duration<double, Clock::period> wide = span;
  if (!(wide.count() > 0)) return Clock::duration::zero();
  if (wide >= endless / 2) return endless;
  return std::chrono::ceil<Clock::duration>(span);
}

template <class T>
inline constexpr bool is_duration = false;
template <class Rep, class Period>
inline constexpr bool is_duration<std::chrono::duration<Rep, Period>> = true;

// The same as saturate(), with a readable compile error if `span` is not a duration.
template <class Span>
constexpr Clock::duration checked_span([[maybe_unused]] const Span& span) noexcept {
  static_assert(is_duration<Span>, "activo: a time must be a std::chrono::duration, such as 100ms");
  if constexpr (is_duration<Span>) {
    return saturate(span);
  } else {
    return {};
  }
}

// Returns `start + span`, or `never` if that would overflow. `span` must not be negative.
constexpr Clock::time_point later(Clock::time_point start, Clock::duration span) noexcept {
  return span == endless || start > never - span ? never : start + span;
}

// This is about the cost of sleeping and being woken, so spinning first at most doubles the cost of
// a wait.
inline constexpr std::chrono::microseconds spin_time{50};

// Paces a loop that waits for another thread to leave a brief section. It soon sleeps, because a
// real-time thread that only yields never lets a thread of lower priority have its core.
class Yielder {
 public:
  void operator()() noexcept { ++rounds_ <= yields ? yield() : sleep_for(spin_time); }

 private:
  static constexpr unsigned yields = 16;
  unsigned rounds_ = 0;
};

// Returns whether `done()` came true within `span`. On a single core it gives up at once.
template <class Done>
bool spin_until(Done done, Clock::duration span = spin_time) noexcept {
  if (!has_several_cores()) return done();
  constexpr int rounds_per_clock_read = 16;
  for (Clock::time_point limit = never;;) {
    for (int i = 0; i < rounds_per_clock_read; ++i) {
      if (done()) return true;
      relax();
    }
    const Clock::time_point now = clock_now();
    if (now >= limit) return false;
    if (limit == never) limit = now + span;
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
