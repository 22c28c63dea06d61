// Tells guards apart: by value for a member or function pointer, and by type for the rest.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct ACTIVO_DETAIL_SHARED GuardKey {
  const void* type = nullptr;    // Null stands for no guard.
  std::array<char, 24> value{};  // Room for the widest pointer to a member.
  // Message::view. An instance can have one base class twice, and the same guard
  // may then give different answers for the two.
  std::uint8_t view = 0;
  // Compares two values. Their bytes may differ in padding, as they do under Microsoft's ABI.
  bool (*are_equal)(const GuardKey& a, const GuardKey& b) noexcept = nullptr;
  bool shared = false;  // Whether guards with this key always give the same answer.

  bool operator==(const GuardKey& other) const noexcept {
    return type == other.type && view == other.view && (!are_equal || are_equal(*this, other));
  }

  template <class Guard>
  static GuardKey of([[maybe_unused]] const Guard& guard, std::uint8_t seen_by) noexcept {
    static char type_marker = 0;  // Not const, so that no linker merges two markers.
    GuardKey key{&type_marker, {}, seen_by, nullptr, std::is_empty_v<Guard>};
    if constexpr (std::is_pointer_v<Guard> || std::is_member_pointer_v<Guard>) {
      static_assert(sizeof(Guard) <= sizeof key.value);
      std::memcpy(key.value.data(), &guard, sizeof(Guard));
      key.are_equal = [](const GuardKey& a, const GuardKey& b) noexcept {
        return a.value_as<Guard>() == b.value_as<Guard>();
      };
      key.shared = true;
    }
    return key;
  }

  template <class Guard>
  Guard value_as() const noexcept {
    Guard guard{};
    std::memcpy(&guard, value.data(), sizeof(Guard));
    return guard;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
