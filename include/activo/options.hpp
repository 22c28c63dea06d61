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

#include "activo/detail/base/access.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/detail/message/call_options.hpp"
#include "activo/message.hpp"
#include "activo/strategies.hpp"

namespace activo {

/// Runs only while `guard(const T&)` is true. It is asked on the object's turn, and must have no
/// side effects. Calls that share a member function or a captureless callable cost one question.
template <class Guard>
detail::Options<detail::has_guard, Guard> when(Guard guard) {
  if constexpr (std::is_pointer_v<Guard> || std::is_member_pointer_v<Guard>) {
    if (!guard) throw std::invalid_argument("activo::when: the guard is null");
  }
  return {{}, std::move(guard)};
}

/// Does not start before `delay` has passed.
template <class Rep, class Period>
detail::Options<detail::has_delay> after(std::chrono::duration<Rep, Period> delay) noexcept {
  detail::Options<detail::has_delay> option;
  option.values.delay = detail::saturate(delay);
  return option;
}

/// Fails with Timeout unless it starts within `span` of being sent.
template <class Rep, class Period>
detail::Options<detail::has_deadline> timeout(std::chrono::duration<Rep, Period> span) noexcept {
  detail::Options<detail::has_deadline> option;
  option.values.timeout = detail::saturate(span);
  return option;
}

/// Fails with Timeout unless it starts before `time`.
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

/// For tasks: repeats a step that threw, `attempts` times in all. The wait starts at `first_delay`
/// and doubles up to a minute, with up to half as much again of jitter. The count resets when
/// report() passes its highest `done` so far or, in a task that never reports, on a good step.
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

/// The latest wins: a call on this object with the same key that has not started is cancelled. A
/// key is text, or of any type that std::hash takes. Keys with one hash count as equal.
template <class Key>
detail::Options<detail::has_replace> replace(const Key& key) {
  detail::Options<detail::has_replace> option;
  option.values.replace_key = detail::wide_hash_of_key(key);
  return option;
}

/// Bundles a Priority and any of the options above, as the first argument of call, post or start.
/// Of two of one kind, the later wins.
template <class... Given>
auto with(Given... given) {
  constexpr bool fits = ((std::is_same_v<Given, Priority> || detail::is_options<Given>)&&...);
  static_assert(fits,
                "activo: with(...) takes only a Priority, suspended, and the results of when, "
                "after, timeout, deadline, tag, key, replace and retry");
  if constexpr (fits) {
    return detail::combine(detail::Options<0>{}, detail::as_options(std::move(given))...);
  } else {
    return detail::Options<0>{};
  }
}

/// What happens to a call that finds its object's queue at capacity.
enum class Overflow {
  reject,  ///< It fails with QueueFull.
  block,   ///< The sender waits for room, or gets Stopped, Deadlock or the call's own Timeout.
  /// The oldest waiting call of the lowest priority is cancelled. If all that wait have a higher
  /// priority than the new call, that one is.
  drop_oldest,
};

/// How a scheduler or one object stops.
enum class Shutdown {
  drain,   ///< Runs all that can run, and the calls that those send. Cancels the rest.
  cancel,  ///< Cancels all that has not started, and cuts a drain short.
  finish,  ///< As drain, but tasks and coroutines also run to their end.
};

namespace detail {
struct ObjectSettings {
  std::string name;
  std::size_t capacity = 0;
  Overflow overflow = Overflow::reject;
  std::optional<SortStrategy> strategy;
  bool inherits_priority = false;
};
}  // namespace detail

/// Settings for one object, given to make_active after the scheduler.
class ObjectOptions {
 public:
  /// Shown in error messages. The default is the name of the class.
  ObjectOptions& name(std::string text) {
    impl_.name = std::move(text);
    return *this;
  }

  /// Limits the calls that wait. Unguarded calls and those of each guard are counted apart, so
  /// that held calls cannot lock out the one that would release them. The default is no limit.
  ObjectOptions& capacity(std::size_t calls, Overflow overflow = Overflow::reject) {
    if (calls == 0) {
      throw std::invalid_argument("activo::ObjectOptions::capacity: it must be at least 1");
    }
    impl_.capacity = calls;
    impl_.overflow = overflow;
    return *this;
  }

  /// Orders this object's own messages. The scheduler's strategy then sees the first of them.
  ObjectOptions& strategy(SortStrategy order) {
    impl_.strategy = std::move(order);
    return *this;
  }

  /// What this object's calls set going without naming a priority takes the running call's.
  ObjectOptions& inherit_priority() noexcept {
    impl_.inherits_priority = true;
    return *this;
  }

 private:
  friend struct detail::Access;

  void check() const noexcept {}

  detail::ObjectSettings impl_;
};

}  // namespace activo
