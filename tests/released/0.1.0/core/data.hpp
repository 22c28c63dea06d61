// The version, the plain structs, the exceptions, and what each handle can be copied or moved as.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <type_traits>

#include <activo/activo.hpp>

#include "../check.hpp"

#if !defined(ACTIVO_VERSION_MAJOR) || !defined(ACTIVO_VERSION_MINOR) || \
    !defined(ACTIVO_VERSION_PATCH)
#error "a version macro is missing"
#elif ACTIVO_VERSION_MAJOR * 1000000 + ACTIVO_VERSION_MINOR * 1000 + ACTIVO_VERSION_PATCH < 1000
#error "the version is below 0.1.0"
#endif

namespace released {

static_assert(std::is_same_v<activo::Clock, std::chrono::steady_clock>);

static_assert(std::is_same_v<std::underlying_type_t<activo::Priority>, int>);
static_assert(activo::Priority::lowest == activo::Priority{-200});
static_assert(activo::Priority::low == activo::Priority{-100});
static_assert(activo::Priority::normal == activo::Priority{0});
static_assert(activo::Priority::high == activo::Priority{100});
static_assert(activo::Priority::highest == activo::Priority{200});

template <class T>
constexpr bool is_handle =
    std::conjunction_v<std::is_default_constructible<T>, std::is_copy_constructible<T>,
                       std::is_copy_assignable<T>>;
static_assert(is_handle<activo::Proxy<int>> && is_handle<activo::WeakProxy<int>>);
static_assert(is_handle<activo::Pool<int>> && is_handle<activo::Future<int>>);
static_assert(is_handle<activo::Task<int>> && is_handle<activo::SortStrategy>);
static_assert(is_handle<activo::ObjectOptions>);
static_assert(std::is_same_v<activo::Task<int>, activo::Task<int, void>>);
static_assert(std::is_same_v<activo::Step<int>, activo::Step<int, void>>);
static_assert(std::is_same_v<activo::Servant<int>, activo::Servant<int, void>>);
static_assert(std::has_virtual_destructor_v<activo::Servant<int>>);
static_assert(std::is_nothrow_move_constructible_v<activo::Promise<int>>);
static_assert(!std::is_copy_constructible_v<activo::Promise<int>>);

static_assert(std::is_convertible_v<activo::Error*, std::runtime_error*>);

template <class Exception>
void check_exception() {
  static_assert(std::is_convertible_v<Exception*, activo::Error*>);
  EXPECT(std::string{Exception{"why"}.what()} == "why");
  EXPECT(std::string{Exception{std::string{"why"}}.what()} == "why");
  EXPECT(!std::string{Exception{}.what()}.empty());
}

inline void check_message_info() {
  const activo::MessageInfo plain;
  EXPECT(plain.priority == activo::Priority::normal && plain.sequence == 0 && plain.tag == 0);
  EXPECT(plain.deadline == activo::Clock::time_point::max());

  const activo::Clock::time_point time{3s};
  const activo::MessageInfo info{activo::Priority{1}, 2, time, -4};
  EXPECT(info.priority == activo::Priority{1} && info.sequence == 2);
  EXPECT(info.deadline == time && info.tag == -4);
  static_assert(std::is_same_v<decltype(info.sequence), std::uint64_t>);
  static_assert(std::is_same_v<decltype(info.tag), std::int64_t>);
}

inline void check_progress_and_stats() {
  EXPECT(activo::Progress{}.done == 0 && activo::Progress{}.total == 0);
  const activo::Progress progress{1, 2};
  EXPECT(progress.done == 1 && progress.total == 2);
  static_assert(std::is_same_v<decltype(progress.done), std::uint64_t>);
  static_assert(std::is_same_v<decltype(progress.total), std::uint64_t>);

  const activo::SchedulerStats none;
  EXPECT(none.accepted == 0 && none.ran == 0 && none.running == 0);
  EXPECT(none.queued == 0 && none.held == 0 && none.sleeping == 0);
  const activo::SchedulerStats stats{1, 2, 3, 4, 5, 6};
  EXPECT(stats.accepted == 1 && stats.ran == 2 && stats.running == 3);
  EXPECT(stats.queued == 4 && stats.held == 5 && stats.sleeping == 6);
}

inline void check_data() {
  EXPECT(std::string{activo::Error{"why"}.what()} == "why");
  check_exception<activo::Cancelled>();
  check_exception<activo::Timeout>();
  check_exception<activo::Deadlock>();
  check_exception<activo::QueueFull>();
  check_exception<activo::Stopped>();
  check_exception<activo::BrokenPromise>();
  check_message_info();
  check_progress_and_stats();
}

}  // namespace released
