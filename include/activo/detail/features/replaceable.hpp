// What a Capacity knows of the calls that may be replaced. replace.hpp implements it.
#pragma once

#include <cstdint>

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Replaceable : public Feature {
 public:
  // A message's option for `replace_id` is a pointer to this.
  struct Option {
    std::uint64_t key;
    Replaceable& (*feature_of)(Home& home, Object& object);
    Message* room = nullptr;  // Set while the call waits for room.
  };

  static Option* option_of(Message& message) noexcept {
    Option* option = nullptr;
    message.read_option(replace_id, &option);
    return option;
  }

  // The call with the key, or else null. The caller must set that, or call forget().
  virtual Message*& latest(std::uint64_t key) = 0;
  virtual void forget(std::uint64_t key) noexcept = 0;

 protected:
  Replaceable() noexcept : Feature(replace_id, hears_start) {}
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
