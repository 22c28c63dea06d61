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

#include "activo/detail/object/object.hpp"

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

// Where a T lies in its object. A proxy to a base class that lies at the same place needs no View.
template <class T>
struct InstanceOf {
  static constexpr std::size_t offset = (sizeof(Object) + alignof(T) - 1) / alignof(T) * alignof(T);

  static void* address(Target& object) noexcept {
    return reinterpret_cast<char*>(&static_cast<Object&>(object)) + offset;
  }

  // The two overloads of in() are only for the object's turn.

  static T& in(Target& object, const View* view) noexcept {
    if (view) return *static_cast<T*>(view->find(object, view->derived));
    return *std::launder(static_cast<T*>(address(object)));
  }

  ACTIVO_DETAIL_INLINE static T& in(Target& object, const Message& message) noexcept {
    if (message.options()) return in_by_options(object, *message.options());
    return *std::launder(static_cast<T*>(address(object)));
  }

  template <class... Args>
  static void build(Target& object, Args&&... args) {
    static_assert(can_build<T, Args...>,
                  "activo: the class has no constructor that takes these arguments");
    if constexpr (std::is_constructible_v<T, Args...>) {
      ::new (address(object)) T(std::forward<Args>(args)...);
    } else if constexpr (can_build<T, Args...>) {
      ::new (address(object)) T{std::forward<Args>(args)...};
    }
  }

  ACTIVO_DETAIL_NOINLINE static T& in_by_options(Target& object,
                                                 const MessageOptions& options) noexcept {
    return in(object, options.rare ? options.rare->view : nullptr);
  }
};

// Selects the constructor of Instance that leaves the user's instance to be built later.
struct Unbuilt {};

template <class T>
class Instance final : public Object {
 public:
  Instance(Unbuilt /*kind*/, ObjectHost& scheduler) noexcept : Object(scheduler) {
    static_assert(sizeof(Instance) >= InstanceOf<T>::offset + sizeof(T));
  }

  template <class... Args>
  explicit Instance(ObjectHost& scheduler, Args&&... args) : Instance(Unbuilt{}, scheduler) {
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

template <class Derived, class Base, class = void>
inline constexpr bool is_virtual_base = true;
template <class Derived, class Base>
inline constexpr bool is_virtual_base<
    Derived, Base,
    std::void_t<decltype(static_cast<const volatile Derived*>(std::declval<Base*>()))>> = false;

// Returns the View for a proxy to Base that is made from a proxy to Derived, whose own view is
// `derived`. Returns null if no view is needed. This function does not read the instance, which may
// not be built yet, or may have been destroyed.
template <class Base, class Derived>
const View* view_as(Target& object, const View* derived) {
  if constexpr (!is_virtual_base<Derived, Base>) {
    const volatile Base* const base = static_cast<Derived*>(InstanceOf<Derived>::address(object));
    if (!derived && base == InstanceOf<Base>::address(object)) return nullptr;
  }
  constexpr auto find = [](Target& target, const View* outer) noexcept -> void* {
    const Base* const base = std::addressof(InstanceOf<Derived>::in(target, outer));
    return const_cast<std::remove_cv_t<Base>*>(base);
  };
  static const View first{find, nullptr, nullptr};
  if (!derived) return &first;
  // This list has one view for each series of conversions in the program. The acq_rel exchange that
  // adds a view pairs with the acquire load, and with itself.
  static std::atomic<const View*> others{nullptr};
  const View* newest = others.load(std::memory_order_acquire);
  for (const View* at = newest; at; at = at->next) {
    if (at->derived == derived) return at;
  }
  auto* const added = new View{find, derived, newest};
  while (!others.compare_exchange_weak(added->next, added, std::memory_order_acq_rel)) {
  }
  return added;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
