// An object with the user's instance inside it, and how a message finds that instance.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// type_name() cuts a class's name out of the compiler's description of this function, so that it
// needs no RTTI.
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

// Not const, so that no linker merges two markers.
template <class T>
inline ClassMarker class_marker_of{&this_library, sizeof(T)};

template <class T, class... Args>
constexpr bool takes_in_braces(decltype(T{std::declval<Args>()...}) * /*preferred*/) {
  return true;
}
template <class T, class... Args>
constexpr bool takes_in_braces(...) {
  return false;
}

template <class T, class... Args>
inline constexpr bool can_build = std::is_constructible_v<T, Args...> ||
                                  takes_in_braces<T, Args...>(nullptr);

// Finds a base class in the user's instance, for a proxy that was converted to that base. `find`
// must be called on the object's turn, since only a living instance knows where its virtual bases
// are.
struct View {
  void* (*find)(Object& object, const View* derived) noexcept;
  const View* derived;  // The view that the proxy had before it was converted, if any.
};

// Where a T lies in its object. A proxy to a base class that lies at the same place needs no View.
template <class T>
struct InstanceOf {
  static constexpr std::size_t offset = (sizeof(Object) + alignof(T) - 1) / alignof(T) * alignof(T);

  static void* address(Object& object) noexcept {
    return reinterpret_cast<char*>(&object) + offset;
  }

  // These three functions are only for the object's turn.

  static T& in(Object& object, const View* view) noexcept {
    if (view) return *static_cast<T*>(view->find(object, view->derived));
    return *std::launder(static_cast<T*>(address(object)));
  }

  ACTIVO_DETAIL_INLINE static T& in(Object& runner, const Turn* turn,
                                    const Message& message) noexcept {
    return message.view != 0 ? in_view(runner, *turn) : in(runner, nullptr);
  }
  ACTIVO_DETAIL_RARE static T& in_view(Object& runner, const Turn& turn) noexcept {
    return in(runner, turn.view);
  }

  template <class... Args>
  static void build(Object& object, Args&&... args) {
    static_assert(can_build<T, Args...>,
                  "activo: the class has no constructor that takes these arguments");
    if constexpr (std::is_constructible_v<T, Args...>) {
      ::new (address(object)) T(std::forward<Args>(args)...);
    } else if constexpr (can_build<T, Args...>) {
      ::new (address(object)) T{std::forward<Args>(args)...};
    }
  }
};

// Selects the constructor of Instance that leaves the user's instance to be built later.
struct WithoutInstance {};

template <class T>
class Instance final : public Object {
 public:
  Instance(WithoutInstance /*kind*/, Port& scheduler) noexcept : Object(scheduler) {
    static_assert(sizeof(Instance) >= InstanceOf<T>::offset + sizeof(T));
  }

  template <class... Args>
  explicit Instance(Port& scheduler, Args&&... args) : Instance(WithoutInstance{}, scheduler) {
    InstanceOf<T>::build(*this, std::forward<Args>(args)...);
  }

 private:
  ~Instance() override = default;
  void destroy_instance() noexcept override { InstanceOf<T>::in(*this, nullptr).~T(); }
  std::string_view class_name() const noexcept override { return type_name<T>(); }
  const ClassMarker* class_marker() const noexcept override {
    return &class_marker_of<std::remove_cv_t<T>>;
  }

  // The alignment of Object keeps the compiler from putting this into the padding at the end of
  // Object, which 32-bit targets have. InstanceOf expects the instance after that padding.
  alignas((std::max)(alignof(T), alignof(Object))) std::array<unsigned char, sizeof(T)> memory_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
