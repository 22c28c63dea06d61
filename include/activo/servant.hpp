// What a long task is written with: the servant, and what each of its steps returns.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

struct Progress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

/// What a step can ask of its task. A StepContext is valid only during that step, for one thread at
/// a time. cancellation_requested() works only on the thread that runs the step.
class StepContext {
 public:
  StepContext(const StepContext&) = delete;
  StepContext& operator=(const StepContext&) = delete;

  /// Sets the task's progress, and runs its progress handler.
  virtual void report(std::uint64_t done, std::uint64_t total) = 0;

  /// The task's priority, as it was started with or as set_priority() has changed it.
  virtual Priority priority() const noexcept { return Priority::normal; }

  /// Whether the task has been asked to cancel. A long step may check this, and throw Cancelled.
  bool cancellation_requested() const noexcept { return this_call::cancellation_requested(); }

 protected:
  StepContext() = default;
  ~StepContext() = default;
};

namespace detail {

// What a step returns, without the result and the intermediate result.
struct StepEnd {
  bool done = false;
  Clock::duration delay{};
  Ref<State> awaited{};
  std::exception_ptr error{};
};

template <class Partial>
struct MoreWith {
  Partial partial;
};

template <class Result>
struct DoneWith {
  Result result;
};

template <class Result, class Partial>
class TypedTask;

}  // namespace detail

/// What a step returns. Make one with more, more_after, more_when, done or fail.
template <class Result, class Partial = void>
class Step {
 public:
  Step(detail::StepEnd end) noexcept : end_(std::move(end)) {}

  template <class P>
  Step(detail::MoreWith<P> more) {
    constexpr bool fits = std::is_convertible_v<P, Partial>;
    static_assert(fits, "activo: more(partial) needs a Step<Result, Partial> of that type");
    if constexpr (fits) partial_.emplace(std::move(more.partial));
  }

  template <class R>
  Step(detail::DoneWith<R> done) {
    constexpr bool fits = std::is_convertible_v<R, detail::Stored<Result>>;
    static_assert(fits, "activo: done(...) needs the task's result, or nothing if that is void");
    if constexpr (fits) result_.emplace(std::move(done.result));
    end_.done = true;
  }

 private:
  friend class detail::TypedTask<Result, Partial>;

  detail::StepEnd end_;
  std::optional<detail::Stored<Partial>> partial_;
  std::optional<detail::Stored<Result>> result_;
};

/// Another step is to follow, as a new message.
inline detail::StepEnd more() noexcept { return {}; }

/// Another step is to follow, and `partial` goes to Task::take_partials() or Task::on_partial().
template <class Partial>
detail::MoreWith<Partial> more(Partial partial) {
  return {std::move(partial)};
}

/// The next step comes after `delay`. No thread waits.
template <class Rep, class Period>
detail::StepEnd more_after(std::chrono::duration<Rep, Period> delay) noexcept {
  return {false, detail::saturate(delay)};
}

/// The next step comes once `future` has ended, in whichever way. No thread waits.
template <class T>
detail::StepEnd more_when(const Future<T>& future) {
  return {false, {}, detail::Access::inside(future)};
}

/// The task succeeds with `result`.
template <class Result>
detail::DoneWith<Result> done(Result result) {
  return {std::move(result)};
}

inline detail::DoneWith<std::monostate> done() noexcept { return {}; }

/// Fails the task at once. Unlike an exception from a step, this failure is not retried.
inline detail::StepEnd fail(std::exception_ptr error) {
  if (!error) throw std::invalid_argument("activo::fail: the error is null");
  return {false, {}, {}, std::move(error)};
}

/// A long piece of work, cut into steps. A servant keeps its state through a cancel or a failure,
/// so that Task::resume() can go on from there.
///
/// The scheduler calls a servant's methods one at a time, though not always on the same thread.
/// Each call sees all that the call before it wrote, so the servant needs no lock of its own.
template <class Result, class Partial = void>
class Servant {
 public:
  virtual ~Servant() = default;

  /// The guard, which is asked before each step. After a no, Task::recheck() has it asked again.
  virtual bool allow_invoke() const { return true; }

  /// One short piece of the work. It may throw.
  virtual Step<Result, Partial> invoke(StepContext& step) = 0;

  /// Called when a step or the guard has failed and no retry is left, before the future ends.
  virtual void failed(std::exception_ptr) noexcept {}  // NOLINT(performance-*): theirs to keep.

  /// Called when the task has been cancelled, before the future ends.
  virtual void cancelled() noexcept {}
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
