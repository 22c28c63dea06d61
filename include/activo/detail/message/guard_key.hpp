// Tells guards apart: by value for a member or function pointer, and by type for the rest.
#pragma once

#include <array>
#include <cstring>
#include <type_traits>

#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct ACTIVO_DETAIL_SHARED GuardKey {
  const void* type = nullptr;    // Null stands for no guard.
  std::array<char, 24> value{};  // Room for the widest pointer to a member.
  // The View of the proxy, if any. An instance can have one base class twice, and the same guard
  // may then give different answers for the two.
  const void* view = nullptr;
  bool shared = false;  // Whether guards with this key always give the same answer.

  bool operator==(const GuardKey& other) const noexcept {
    return type == other.type && value == other.value && view == other.view;
  }

  template <class Guard>
  static GuardKey of([[maybe_unused]] const Guard& guard, const void* seen_by) noexcept {
    static char type_marker = 0;  // Not const, so that no linker merges two markers.
    GuardKey key{&type_marker, {}, seen_by, std::is_empty_v<Guard>};
    if constexpr (std::is_pointer_v<Guard> || std::is_member_pointer_v<Guard>) {
      static_assert(sizeof(Guard) <= sizeof key.value);
      std::memcpy(key.value.data(), &guard, sizeof(Guard));
      key.shared = true;
    }
    return key;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
