// Something that one call has from its start until its future ends, and that other calls wait for.
// A pool's key is one. Waits and shutdowns follow a permit as they would follow a link.
#pragma once

#include "activo/detail/future/link.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Home;

// The lock of its object's home guards it.
class Permit {
 public:
  // The call in flight that had the permit has ended, and `holder` is null again.
  virtual void release(Home& home) noexcept = 0;

  const char* const name;   // For error messages, as in "a later call with its own key".
  State* holder = nullptr;  // The call that has the permit, once that is in flight.

 protected:
  explicit Permit(const char* called) noexcept : name(called) {}
  ~Permit() = default;
};

// Collects what State::find_permits() finds.
class Permits {
 public:
  virtual void add(const Permit& permit) = 0;

 protected:
  ~Permits() = default;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
