// An object with the user's instance inside it.
#pragma once

#include <memory>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/object/object.hpp"

namespace activo::detail {

// Cut out of the compiler's own description of this function, so that it needs no RTTI.
template <class T>
const char* signature_with() noexcept {
  return ACTIVO_DETAIL_SIGNATURE;
}

template <class T>
std::string_view type_name() noexcept {
  const std::string_view sample = signature_with<double>();
  const std::string_view known = "double";
  const std::string_view text = signature_with<T>();
  return text.substr(sample.rfind(known), text.size() - (sample.size() - known.size()));
}

template <class T, class... Args>
constexpr bool takes_in_braces(decltype(T{std::declval<Args>()...}) * /*preferred*/) {
  return true;
}
template <class T, class... Args>
constexpr bool takes_in_braces(...) {
  return false;
}

template <class T>
class Instance final : public Object {
 public:
  template <class... Args>
  explicit Instance(ObjectHost& scheduler, Args&&... args) : Object(scheduler) {
    void* const memory = std::addressof(value_);
    if constexpr (std::is_constructible_v<T, Args...>) {
      ::new (memory) T(std::forward<Args>(args)...);
    } else {
      constexpr bool fits = takes_in_braces<T, Args...>(nullptr);
      static_assert(fits, "activo: the class has no constructor that takes these arguments");
      if constexpr (fits) ::new (memory) T{std::forward<Args>(args)...};
    }
  }

  // Only on the object's turn.
  static T& in(Target& object) noexcept { return static_cast<Instance&>(object).value_; }

 private:
  ~Instance() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.
  void destroy_instance() noexcept override { value_.~T(); }
  std::string_view class_name() const noexcept override { return type_name<T>(); }

  union {
    T value_;
  };
};

}  // namespace activo::detail
