// What a coroutine finds if <activo/coroutine.hpp> has not been included: just enough for the
// compiler to give one error, which is ours.
#pragma once

#include "activo/detail/future/temporaries.hpp"

#if defined(__cpp_impl_coroutine) && __has_include(<coroutine>)
#define ACTIVO_DETAIL_COROUTINES 1

#include <coroutine>
#include <type_traits>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Void>
struct WithoutHeader : std::suspend_never {
  static_assert(!std::is_void_v<Void>, "activo: a coroutine needs #include <activo/coroutine.hpp>");
};

// Every T leads to one WithoutHeader, so that its assertion fails only once.
template <class T>
using NoHeader = WithoutHeader<std::remove_const_t<std::conditional_t<true, void, T>>>;

template <class T>
struct AwaiterWithoutHeader : NoHeader<T> {
  T await_resume();
};

template <class T>
struct ReturnsWithoutHeader {
  void return_value(T value);
};
template <>
struct ReturnsWithoutHeader<void> {
  void return_void();
};

template <class T>
struct PromiseWithoutHeader : NoHeader<T>, ReturnsWithoutHeader<T> {
  Future<T> get_return_object();
  std::suspend_never initial_suspend();
  std::suspend_never final_suspend() noexcept;
  void unhandled_exception();
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#endif
