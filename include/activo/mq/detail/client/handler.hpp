// A processor's handler, and the work that it may hand its message on to, with their types erased.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "activo/combinators.hpp"
#include "activo/mq/delivery.hpp"
#include "activo/mq/detail/client/handed_on.hpp"
#include "activo/task.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The future or task that a handler has returned. All members are empty if it returned nothing.
struct Work {
  Future<Clock::time_point> end{};  // Succeeds once the work can no longer use the delivery.
  std::function<std::exception_ptr()> error{};
  std::function<void()> cancel{};
  std::shared_ptr<const HandedOn> calls{};
};

// A future that succeeds, with the time, when `future` ends in any way.
template <class T>
Future<Clock::time_point> end_of(const Future<T>& future) {
  return when_any(future).then([](std::size_t) { return Clock::now(); });
}

// The processor cancels a continuation of its own instead of `future`, because the cancel then
// passes up to `future` only if nobody else waits for it. A cancelled continuation ends at once,
// while the work may go on. So when the continuation has ended, the processor still waits for
// `future` itself.
template <class T>
Work work_of(const Future<T>& future) {
  const auto error = [future] { return future.error(); };
  const auto calls = std::make_shared<const HandedOn>(future);
  if (future.ready()) return {end_of(future), error, [] {}, calls};
  const Future<void> own = future.then([](const auto&... /*value*/) {});
  return {when_any(own).then([future](std::size_t) { return end_of(future); }), error,
          [own] { own.cancel(); }, calls};
}

// A task is cancelled even if someone else has a continuation on it.
template <class Result, class Partial>
Work work_of(const Task<Result, Partial>& task) {
  const Future<Result> run = task.future();
  return {end_of(run), [run] { return run.error(); }, [task] { task.cancel(); },
          std::make_shared<const HandedOn>(run)};
}

template <class R, class = void>
inline constexpr bool is_work = false;
template <class R>
inline constexpr bool is_work<R, std::void_t<decltype(work_of(std::declval<R>()))>> = true;

using Handler = std::function<Work(Delivery&)>;

template <class F>
Handler as_handler(F handler) {
  constexpr bool fits = std::is_invocable_v<F&, Delivery&>;
  static_assert(fits, "activo: a processor's handler must take an mq::Delivery&");
  if constexpr (fits) {
    return [shared = std::make_shared<F>(std::move(handler))](Delivery& delivery) {
      using Result = std::invoke_result_t<F&, Delivery&>;
      if constexpr (is_work<Result>) {
        return work_of((*shared)(delivery));
      } else {
        static_assert(std::is_void_v<Result>,
                      "activo: a processor's handler must return nothing, a Future or a Task");
        (*shared)(delivery);
        return Work{};
      }
    };
  } else {
    return {};
  }
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
