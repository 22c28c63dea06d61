// The table through which a state reaches the code for ending, waiting, cancelling and failing.
//
// A call's state gets the table from its scheduler. So a file that only makes calls compiles none
// of that code. Other states refer to `future_code`, and so have it compiled where they are made.
#pragma once

#include <cstdint>
#include <exception>

#include "activo/detail/future/link.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct FutureCode {
  // Returns whether the state has ended within `span`, which may be `until_ended`.
  bool (*wait)(State& state, Clock::duration span, bool gives_way);
  bool (*cancel)(State& state);
  bool (*set_priority)(State& state, Priority priority);
  // What Future::error() returns.
  std::exception_ptr (*error)(State& state) noexcept;
  // The slow parts of State's functions of the same names.
  std::uint64_t (*lock)(State& state, std::uint64_t bits, std::uint64_t unless) noexcept;
  void (*release)(State& state) noexcept;
  void (*end)(State& state, FutureState status, std::uint64_t dropped) noexcept;
  FutureState (*store_error)(State& state, std::exception_ptr& error, Place blamed) noexcept;
};

// The span of a wait that has no limit, and may throw Deadlock.
inline constexpr Clock::duration until_ended{-1};

// This and the functions below are defined through definitions.hpp.
ACTIVO_DETAIL_UNSHARED extern const FutureCode future_code;

// Waits for the state to end, and throws its failure or Cancelled.
void await_success(State& state);

// Cancels `source`, unless it is null or has a continuation besides `link`. Cancellation says
// what `is_early` means.
void cancel_unless_shared(const Ref<State>& source, const Link& link,
                          bool is_early = false) noexcept;

// Call this after State::follow(). A cancel() that came before the link existed found no source to
// pass to, so this function passes that cancel on.
void pass_on_early_cancel(State& state, Link& link) noexcept;

// `last` is about to forward. The caller has claimed it, so it cannot end meanwhile.
void bypass_forwarders(State& last) noexcept;

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
