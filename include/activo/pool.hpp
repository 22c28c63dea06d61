// Several instances of a class that compete for one queue.
#pragma once

#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "activo/detail/features/keys.hpp"
#include "activo/proxy.hpp"

#ifndef ACTIVO_SEPARATE_COMPILATION
#include "activo/detail/features/kept_members.hpp"
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// For pools: calls with equal keys run one at a time, in the order sent, whatever their priority.
/// A key is text, or of any type that std::hash takes. Keys with the same hash count as equal.
template <class Key>
detail::Options<detail::has_key> key(const Key& value) {
  detail::Options<detail::has_key> option;
  option.values.key = detail::hash_of_key(value);
  return option;
}

/// A cheap, copyable handle to several instances of T. Each call runs on an instance that is free,
/// and each instance runs one call at a time. Calls and lifetime are as with a Proxy, except that a
/// pool takes no guards.
///
/// Any thread may call any member, also at the same time as other threads. A handle must not be
/// assigned, moved from or destroyed while another thread uses that same handle.
template <class T>
class Pool {
 public:
  Pool() = default;

  explicit operator bool() const noexcept { return static_cast<bool>(impl_); }

  template <class... Args>
  ACTIVO_DETAIL_INLINE auto call(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::call<T>(impl_, without_guard(options),
                                 std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  template <class... Args>
  ACTIVO_DETAIL_INLINE bool post(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::post<T>(impl_, without_guard(options),
                                 std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  template <class... Args>
  Future<void> post_when_room(Args&&... args) const {
    check();
    return detail::split_options(
        [this](auto options, auto&&... rest) {
          return detail::post_when_room<T>(impl_, without_guard(options),
                                           std::forward<decltype(rest)>(rest)...);
        },
        std::forward<Args>(args)...);
  }

  /// As Proxy::every. Each tick runs on one instance.
  template <class Period, class... Args>
  Future<void> every(const Period& period, Args&&... args) const {
    check();
    if constexpr (detail::check_period<Period>()) {
      return detail::split_options(
          [this, period](auto options, auto&&... rest) {
            return detail::every<T>(impl_, detail::saturate(period), without_guard(options),
                                    std::forward<decltype(rest)>(rest)...);
          },
          std::forward<Args>(args)...);
    } else {
      return {};
    }
  }

  /// As Proxy::shutdown. The future ends after all instances have been destroyed.
  Future<void> shutdown(Shutdown how = Shutdown::drain) const {
    check();
    return detail::shut_down(impl_, how);
  }

 private:
  friend struct detail::Access;

  explicit Pool(detail::Handle handle) noexcept : impl_(std::move(handle)) {}

  template <unsigned Kinds, class Guard>
  static detail::Options<Kinds & ~detail::has_guard> without_guard(
      const detail::Options<Kinds, Guard>& options) {
    static_assert((Kinds & detail::has_guard) == 0,
                  "activo: a pool takes no guard, as there is no one object to ask");
    return {options.values, {}};
  }

  void check() const {
    if (!impl_) throw std::logic_error("activo::Pool: the handle is empty");
  }

  detail::Handle impl_;
};

namespace detail {

template <class T>
const Pool<T>& base_of(const Pool<T>& pool) noexcept {
  return pool;
}

template <class T, class... Args>
void fill_pool(Handle& handle, const ObjectOptions& options, Args&... args) {
  auto& pool = static_cast<PoolObject<Later<void, T>>&>(handle.object());
  pool.add_members([&] { return new (pool.port()) Instance<T>(pool.port(), args...); });
  configure(handle, options);
}

}  // namespace detail

/// `make_pool<T>(scheduler, count, [ObjectOptions,] args...)` builds from 1 to 4,096 instances on
/// this thread, each from the same `args`. No more instances run at once than the scheduler has
/// workers.
template <class T, class... Args>
Pool<T> make_pool(Scheduler& scheduler, std::size_t count, Args&&... args) {
  constexpr std::size_t most = 4096;
  if (count < 1 || count > most) {
    throw std::invalid_argument("activo::make_pool: the count must be from 1 to 4096");
  }
  detail::Port& port = *detail::Access::inside(scheduler);
  detail::Handle handle{
      *new (port) detail::PoolObject<detail::Later<void, T>>(port, count, detail::type_name<T>()),
      port};
  if constexpr (detail::starts_with_settings<Args...>) {
    detail::fill_pool<T>(handle, args...);
  } else {
    detail::fill_pool<T>(handle, ObjectOptions{}, args...);
  }
  return detail::Access::wrap<Pool<T>>(std::move(handle));
}

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
