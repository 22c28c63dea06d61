// The ways in which a future can end, as bits, so that a set of allowed outcomes is one number.
#pragma once

#include <exception>
#include <stdexcept>

#include <activo/activo.hpp>

#include "stress/crossing/ledger.hpp"

namespace crossing {

using namespace activo;
using stress::Count;
using stress::expect;
using stress::Planned;

using Outcomes = unsigned;

namespace outcome {
inline constexpr Outcomes succeeded = 1U << 0U;
inline constexpr Outcomes planned = 1U << 1U;
inline constexpr Outcomes cancelled = 1U << 2U;
inline constexpr Outcomes timed_out = 1U << 3U;
inline constexpr Outcomes full = 1U << 4U;
inline constexpr Outcomes stopped = 1U << 5U;
inline constexpr Outcomes deadlocked = 1U << 6U;
inline constexpr Outcomes misused = 1U << 7U;
inline constexpr Outcomes never_ran = 1U << 8U;
}  // namespace outcome

// A post has no future to say why it did not run, so the test's own future fails with this.
struct NeverRan : std::exception {};

// Any other exception escapes, and so ends the program.
inline Outcomes outcome_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Planned&) {
    return outcome::planned;
  } catch (const Cancelled&) {
    return outcome::cancelled;
  } catch (const Timeout&) {
    return outcome::timed_out;
  } catch (const QueueFull&) {
    return outcome::full;
  } catch (const Stopped&) {
    return outcome::stopped;
  } catch (const Deadlock&) {
    return outcome::deadlocked;
  } catch (const std::logic_error&) {
    return outcome::misused;
  } catch (const NeverRan&) {
    return outcome::never_ran;
  }
}

inline Outcomes outcome_of(const Future<long>& future) {
  expect(future.ready(), "every future ends");
  if (future.state() == FutureState::succeeded) return outcome::succeeded;
  if (future.state() == FutureState::cancelled) return outcome::cancelled;
  ledger.note_read(future.error());
  return outcome_of(future.error());
}

// For work that has read a failure and passes it on, which makes another failure of the same kind.
[[noreturn]] inline void read_and_throw_again(const std::exception_ptr& error) {
  const Outcomes kind = outcome_of(error);
  if (kind == outcome::cancelled) throw Cancelled{};
  ledger.note_read(error);
  if (kind == outcome::planned) throw Planned{};
  if (kind == outcome::timed_out) throw Timeout{};
  if (kind == outcome::full) throw QueueFull{};
  if (kind == outcome::stopped) throw Stopped{};
  if (kind == outcome::deadlocked) throw Deadlock{};
  if (kind == outcome::misused) throw std::logic_error{"misused"};
  throw NeverRan{};
}

}  // namespace crossing
