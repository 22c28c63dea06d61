// Options for one call, given through with(...), and settings for one object.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "activo/detail/call/make_object.hpp"
#include "activo/detail/features/guard.hpp"
#include "activo/detail/features/inherit.hpp"
#include "activo/detail/features/own_order.hpp"
#include "activo/detail/features/replace.hpp"
#include "activo/message.hpp"
#include "activo/strategies.hpp"

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/detail/features/flight_limit.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// The call runs only while `guard(const T&)` is true. The guard is asked on the object's turn, and
/// must have no side effects. If several waiting calls have the same member function or captureless
/// callable as their guard, one no holds them all.
template <class Guard>
detail::Options<detail::has_guard, Guard> when(Guard guard) {
  if constexpr (std::is_pointer_v<Guard> || std::is_member_pointer_v<Guard>) {
    if (!guard) throw std::invalid_argument("activo::when: the guard is null");
  }
  return {{}, std::move(guard)};
}

/// The call does not start before `delay` has passed.
template <class Rep, class Period>
detail::Options<detail::has_delay> after(std::chrono::duration<Rep, Period> delay) noexcept {
  detail::Options<detail::has_delay> option;
  option.values.delay = detail::saturate(delay);
  return option;
}

/// The call fails with Timeout unless it starts within `span` of being sent.
template <class Rep, class Period>
detail::Options<detail::has_deadline> timeout(std::chrono::duration<Rep, Period> span) noexcept {
  detail::Options<detail::has_deadline> option;
  option.values.timeout = detail::saturate(span);
  return option;
}

/// The call fails with Timeout unless it starts before `time`.
template <class Duration>
detail::Options<detail::has_deadline> deadline(
    std::chrono::time_point<Clock, Duration> time) noexcept {
  detail::Options<detail::has_deadline> option;
  option.values.deadline = Clock::time_point{detail::saturate(time.time_since_epoch())};
  return option;
}

/// A number for FairShare or a strategy of your own to read.
inline detail::Options<detail::has_tag> tag(std::int64_t number) noexcept {
  detail::Options<detail::has_tag> option;
  option.values.tag = number;
  return option;
}

/// For tasks: repeats a step that threw, up to `attempts` times in all. The wait starts at
/// `first_delay` and doubles up to a minute, and jitter adds up to half as much again. The count
/// resets when report() passes its highest `done` so far. In a task that never reports, the count
/// resets after each step that does not throw.
template <class Rep, class Period>
detail::Options<detail::has_retry> retry(int attempts,
                                         std::chrono::duration<Rep, Period> first_delay) {
  if (attempts < 1) throw std::invalid_argument("activo::retry: attempts must be at least 1");
  detail::Options<detail::has_retry> option;
  option.values.retry = {attempts, detail::saturate(first_delay)};
  return option;
}

/// For tasks: starts suspended, so that handlers can be attached before the first step.
inline constexpr detail::Options<detail::has_suspended> suspended{};

/// The call neither waits for its object's max_in_flight nor counts towards it.
inline constexpr detail::Options<detail::has_interleave> interleave{};

/// The latest call wins: an earlier call on this object with the same key is cancelled, unless it
/// has started. A key is text, or of any type that std::hash takes. Keys with the same hash count
/// as equal.
template <class Key>
detail::Options<detail::has_replace> replace(const Key& key) {
  detail::Options<detail::has_replace> option;
  option.values.replace_key = detail::wide_hash_of_key(key);
  return option;
}

/// Bundles a Priority and any of the options above, as the first argument of call, post or start.
/// If two options are of the same kind, the later one wins.
template <class... Given>
auto with(Given... given) {
  constexpr bool fits = ((std::is_same_v<Given, Priority> || detail::is_options<Given>)&&...);
  static_assert(fits,
                "activo: with(...) takes only a Priority, suspended, interleave, and the results "
                "of when, after, timeout, deadline, tag, key, replace and retry");
  if constexpr (fits) {
    return detail::combine(detail::Options<0>{}, detail::as_options(std::move(given))...);
  } else {
    return detail::Options<0>{};
  }
}

/// What happens to a call that finds its object's queue at capacity.
enum class Overflow {
  reject,  ///< The call fails with QueueFull.
  block,   ///< The sender waits for room, or gets Stopped or the call's own Timeout.
  /// The oldest waiting call of the lowest priority is cancelled. If all waiting calls have a
  /// higher priority than the new call, the new call is cancelled instead.
  drop_oldest,
};

/// How a scheduler or one object stops.
enum class Shutdown {
  drain,   ///< Runs all that can run, and the calls that those send. Cancels the rest.
  cancel,  ///< Cancels all that has not started, and cuts a drain short.
  finish,  ///< As drain, but tasks and coroutines also run to their end.
};

namespace detail {

inline Phase phase_for(Shutdown how) noexcept {
  return how == Shutdown::finish  ? Phase::finishing
         : how == Shutdown::drain ? Phase::draining
                                  : Phase::cancelling;
}

}  // namespace detail

/// Settings for one object, given to make_active after the scheduler. The object takes a copy.
/// Several threads may pass the same ObjectOptions at once, as long as none changes it.
class ObjectOptions {
 public:
  /// The name in error messages. The default is the name of the class.
  ObjectOptions& name(std::string text) {
    impl_.name = std::move(text);
    return *this;
  }

  /// Limits how many calls may wait. Unguarded calls and the calls of each guard are counted apart,
  /// so that calls held by a guard cannot lock out the call that would release them. The default is
  /// no limit.
  ACTIVO_DETAIL_ON_USE
  ObjectOptions& capacity(std::size_t calls, Overflow overflow = Overflow::reject) {
    if (calls == 0) {
      throw std::invalid_argument("activo::ObjectOptions::capacity: it must be at least 1");
    }
    impl_.capacity = calls;
    impl_.overflow = static_cast<int>(overflow);
    impl_.add_capacity = [](detail::Home& home, detail::Object& object,
                            const detail::ObjectSettings& settings) {
      detail::Capacity<Unused>::add_to(home, object, settings.capacity,
                                       detail::IfFull{settings.overflow});
    };
    return *this;
  }

  /// Limits how many of the object's calls, steps and ticks may have started and not ended. A call
  /// lasts through each co_await, and until a future that it has returned has ended. So with 1, no
  /// call sees the object half-way through another. The default is no limit.
  ACTIVO_DETAIL_ON_USE
  ObjectOptions& max_in_flight(std::size_t calls) {
    if (calls == 0) {
      throw std::invalid_argument("activo::ObjectOptions::max_in_flight: it must be at least 1");
    }
    impl_.max_in_flight = calls;
    impl_.add_limit = &detail::add_flight_limit<Unused>;
    return *this;
  }

  /// Orders this object's own messages. The scheduler's strategy then sees the first of them.
  ACTIVO_DETAIL_ON_USE
  ObjectOptions& strategy(SortStrategy order) {
    impl_.strategy = std::move(order);
    impl_.add_order = [](detail::Home& home, detail::Object& object,
                         const detail::ObjectSettings& settings) {
      detail::OwnOrder<Unused>::add_to(home, object, settings.strategy);
    };
    return *this;
  }

  /// Work that one of this object's calls starts without naming a priority takes that call's
  /// priority.
  ACTIVO_DETAIL_ON_USE
  ObjectOptions& inherit_priority() noexcept {
    impl_.add_inheritance = [](detail::Home& home, detail::Object& object,
                               const detail::ObjectSettings& /*settings*/) {
      home.add_feature(object, std::make_unique<detail::Inheritance<Unused>>());
    };
    return *this;
  }

 private:
  friend struct detail::Access;

  detail::ObjectSettings impl_;
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
