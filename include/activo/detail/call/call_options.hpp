// What with(...) returns. The type tells which options are there, so a plain call pays for none.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/base/time.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline constexpr unsigned has_priority = 1U << 0U;
inline constexpr unsigned has_guard = 1U << 1U;
inline constexpr unsigned has_delay = 1U << 2U;
inline constexpr unsigned has_deadline = 1U << 3U;
inline constexpr unsigned has_tag = 1U << 4U;
inline constexpr unsigned has_retry = 1U << 5U;
inline constexpr unsigned has_key = 1U << 6U;
inline constexpr unsigned has_replace = 1U << 7U;
inline constexpr unsigned has_suspended = 1U << 8U;
inline constexpr unsigned has_interleave = 1U << 9U;

struct Retry {
  int attempts = 1;
  Clock::duration first_delay{};
};

struct OptionValues {
  Priority priority = Priority::normal;
  Clock::duration delay{};
  Clock::duration timeout = endless;
  Clock::time_point deadline = never;
  std::int64_t tag = 0;
  std::size_t key = 0;
  std::uint64_t replace_key = 0;
  Retry retry;
};

struct NoGuard {};

template <unsigned Kinds, class Guard = NoGuard>
struct Options {
  OptionValues values;
  Guard guard;
};

template <class T>
inline constexpr bool is_options = false;
template <unsigned Kinds, class Guard>
inline constexpr bool is_options<Options<Kinds, Guard>> = true;

inline Options<has_priority> as_options(Priority priority) noexcept {
  Options<has_priority> option;
  option.values.priority = priority;
  return option;
}

template <unsigned Kinds, class Guard>
Options<Kinds, Guard> as_options(Options<Kinds, Guard> options) {
  return options;
}

template <unsigned Kinds, class Guard>
Options<Kinds, Guard> combine(Options<Kinds, Guard> options) {
  return options;
}

// Only the hash of a key is kept, so keys with the same hash count as equal.
template <class Key>
std::size_t hash_of_key(const Key& value) {
  using Hashed = std::conditional_t<std::is_convertible_v<const Key&, std::string_view>,
                                    std::string_view, Key>;
  constexpr bool fits = std::is_default_constructible_v<std::hash<Hashed>>;
  static_assert(fits, "activo: a key must be text, or of a type that std::hash takes");
  if constexpr (fits) {
    return std::hash<Hashed>{}(value);
  } else {
    return 0;
  }
}

// The hash for replace(), where two keys with one hash would cancel each other's calls. It has 64
// bits for numbers and text even where std::hash has 32, with which a few thousand keys collide.
template <class Key>
std::uint64_t wide_hash_of_key(const Key& value) {
  constexpr bool is_narrow = sizeof(std::size_t) < sizeof(std::uint64_t);
  if constexpr (is_narrow && (std::is_integral_v<Key> || std::is_enum_v<Key>)) {
    return static_cast<std::uint64_t>(value);
  } else if constexpr (is_narrow && std::is_convertible_v<const Key&, std::string_view>) {
    const std::string_view text = value;
    std::uint64_t hash = 0xcbf29ce484222325U;  // This is FNV-1a.
    for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3U;
    return hash;
  } else {
    return hash_of_key(value);
  }
}

// Later options replace earlier ones of their kind. A time-out and a deadline are one kind.
template <unsigned Old, class OldGuard, unsigned New, class NewGuard, class... Rest>
auto combine(Options<Old, OldGuard> older, Options<New, NewGuard> newer, Rest... rest) {
  OptionValues values = older.values;
  if constexpr ((New & has_priority) != 0) values.priority = newer.values.priority;
  if constexpr ((New & has_delay) != 0) values.delay = newer.values.delay;
  if constexpr ((New & has_tag) != 0) values.tag = newer.values.tag;
  if constexpr ((New & has_key) != 0) values.key = newer.values.key;
  if constexpr ((New & has_replace) != 0) values.replace_key = newer.values.replace_key;
  if constexpr ((New & has_retry) != 0) values.retry = newer.values.retry;
  if constexpr ((New & has_deadline) != 0) {
    values.timeout = newer.values.timeout;
    values.deadline = newer.values.deadline;
  }
  if constexpr ((New & has_guard) != 0) {
    return combine(Options<Old | New, NewGuard>{values, std::move(newer.guard)},
                   std::move(rest)...);
  } else {
    return combine(Options<Old | New, OldGuard>{values, std::move(older.guard)},
                   std::move(rest)...);
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
