// The user's error handler. Any thread may use it. It is called and destroyed with no lock held.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "activo/detail/base/brief_mutex.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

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

 private:
  BriefMutex mutex_;
  std::shared_ptr<T> current_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
