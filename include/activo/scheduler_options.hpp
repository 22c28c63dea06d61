// Settings for a scheduler.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "activo/detail/base/access.hpp"
#include "activo/detail/seams/controls.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// Settings for one scheduler, given as the last argument of its constructor.
class SchedulerOptions {
 public:
  /// The name of the scheduler in errors and traces. On Linux it also names the threads, as in
  /// `name-0`, cut to 15 bytes. Their default is `activo`.
  SchedulerOptions& name(std::string text) {
    impl_.name = std::move(text);
    return *this;
  }

  /// Runs `fn(index)` on each worker thread before its first message, on several threads at once.
  /// The scheduler's constructor waits for that, and throws what `fn` throws.
  template <class F>
  SchedulerOptions& on_thread_start(F fn) {
    constexpr bool fits = std::is_invocable_v<F&, std::size_t>;
    static_assert(fits, "activo: on_thread_start needs a callable that takes the worker's index");
    if constexpr (fits) {
      if constexpr (std::is_assignable_v<F&, std::nullptr_t>) {
        if (!fn)
          throw std::invalid_argument(
              "activo::SchedulerOptions::on_thread_start: the callable is empty");
      }
      impl_.callable = std::make_shared<F>(std::move(fn));
      impl_.call = [](void* callable, std::size_t index) {
        static_cast<void>((*static_cast<F*>(callable))(index));
      };
    }
    return *this;
  }

 private:
  friend struct detail::Access;

  struct {
    std::string name;
    std::shared_ptr<void> callable;
    void (*call)(void* callable, std::size_t index) = nullptr;
  } impl_;
};

namespace detail {

// It keeps `{}` from being taken for options.
template <class Options>
using IfSchedulerOptions = std::enable_if_t<std::is_same_v<Options, SchedulerOptions>>;

// The calls of on_thread_start, for the constructor that waits for them.
template <class Options>
class ThreadStarts {
 public:
  explicit ThreadStarts(const Options& options) noexcept : options_(options) {}

  static std::string_view name_without_threads(const Options& options) {
    if (Access::peek(options).call)
      throw std::invalid_argument(
          "activo::Scheduler: a manual or simulated one has no thread for on_thread_start");
    return Access::peek(options).name;
  }

  Setup setup() noexcept {
    return {Access::peek(options_).name, Access::peek(options_).call ? &run : nullptr, this};
  }

  void wait_for(std::size_t workers) {
    std::unique_lock lock{mutex_};
    all_have_run_.wait(lock, [&] { return !Access::peek(options_).call || count_ == workers; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static void run(void* data, std::size_t index) noexcept {
    auto& self = *static_cast<ThreadStarts*>(data);
    const auto& given = Access::peek(self.options_);
    std::exception_ptr error;
    try {
      given.call(given.callable.get(), index);
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard lock{self.mutex_};
    if (!self.error_) std::swap(self.error_, error);
    ++self.count_;
    self.all_have_run_.notify_one();
  }

  const Options& options_;
  Mutex mutex_;  // Guards the rest.
  Condition all_have_run_;
  std::size_t count_ = 0;
  std::exception_ptr error_;
};

}  // namespace detail

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
