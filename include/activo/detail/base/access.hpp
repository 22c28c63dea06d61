// Gives the library access to the private `impl_` of its public classes, such as Proxy and Future.
// Each of those classes declares Access as a friend.
#pragma once

#include <utility>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// T, as a type that depends on `Unused`. In a template of ACTIVO_DETAIL_ON_USE, the compiler then
// instantiates nothing with it until the template is used.
template <class T, class Unused>
struct Depending {
  using Type = T;
};
template <class T, class Unused>
using Later = typename Depending<T, Unused>::Type;

struct Access {
  template <class Handle, class Impl>
  static Handle wrap(Impl impl) noexcept {
    return Handle{std::move(impl)};
  }

  template <class Handle>
  static const auto& peek(const Handle& handle) noexcept {
    return handle.impl_;
  }

  // Throws std::logic_error if the handle is empty.
  template <class Handle>
  static auto& inside(Handle& handle) {
    handle.check();
    return handle.impl_;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
