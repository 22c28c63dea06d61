// Calls a user's callable as std::invoke does. Without optimisation that is three frames with long
// names in each stack, and this is one.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Whether F points to a member function of `Object`, or of one of its bases.
template <class F, class Object>
inline constexpr bool is_method_of = false;
template <class Member, class Class, class Object>
inline constexpr bool is_method_of<Member Class::*, Object> = (std::is_function_v<Member> &&
                                                               std::is_base_of_v<Class, Object>);

ACTIVO_DETAIL_BEGIN_USER_CALLS
// NOLINTBEGIN(bugprone-narrowing-conversions)
struct DirectInvoker {
  template <class F>
  decltype(auto) operator()(F& fn) const {
    return fn();
  }

  template <class F, class First, class... Rest>
  decltype(auto) operator()(F& fn, First&& first, Rest&&... rest) const {
    if constexpr (!std::is_member_pointer_v<F>) {
      return fn(std::forward<First>(first), std::forward<Rest>(rest)...);
    } else if constexpr (is_method_of<F, std::remove_reference_t<First>>) {
      return (std::forward<First>(first).*fn)(std::forward<Rest>(rest)...);
    } else {  // A data member, or a member of what `first` points to.
      return std::invoke(fn, std::forward<First>(first), std::forward<Rest>(rest)...);
    }
  }
};
// NOLINTEND(bugprone-narrowing-conversions)
ACTIVO_DETAIL_END_USER_CALLS

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
