// The user's error handler and the tracer. Any thread may use them. They are called and destroyed
// with no lock held.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"
#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// What a tracer records about one message: when it was sent, started and ended.
struct Span {
  const Named& object;
  std::size_t worker;
  Priority priority;
  Clock::time_point sent;
  Clock::time_point started;
  Clock::time_point ended{};
  FutureState outcome = FutureState::pending;
};

class Tracer {
 public:
  virtual void record(const Span& span) noexcept = 0;

 protected:
  ~Tracer() = default;
};

using ErrorHandler = std::function<void(std::exception_ptr)>;

// A callback that may be replaced while other threads are calling it.
template <class T>
class Hook {
 public:
  ACTIVO_DETAIL_RARE std::shared_ptr<T> get() noexcept {
    const std::lock_guard lock{mutex_};
    return current_;
  }

  // Returns the previous callback.
  ACTIVO_DETAIL_RARE std::shared_ptr<T> exchange(std::shared_ptr<T> next) noexcept {
    const std::lock_guard lock{mutex_};
    current_.swap(next);
    return next;
  }

  bool set_unless_taken(std::shared_ptr<T> next) noexcept {
    const std::lock_guard lock{mutex_};
    if (current_) return false;
    current_ = std::move(next);
    return true;
  }

 private:
  BriefMutex mutex_;
  std::shared_ptr<T> current_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
