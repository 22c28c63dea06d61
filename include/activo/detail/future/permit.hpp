// Something that one call has while it is in flight, and that other calls wait for. A pool's key is
// one. Waits and shutdowns follow a permit as they would follow a link.
#pragma once

#include <cstdint>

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

  const std::uint8_t feature;  // The id of the one that gives it out.
  // Whether a call keeps it until its future ends. Otherwise the feature sets `holder` itself.
  const bool lasts;
  // What its holder would wait for in vain, as in "a later call with its own key".
  const char* const awaited_in_vain;
  State* holder = nullptr;  // The work that has the permit between turns.
  // The Context::runner that it stands for, if any. A turn that began before the permit was made
  // has only that.
  const void* runner = nullptr;
  // The next permit of the same call. They are linked by falling `feature`.
  Permit* also = nullptr;

 protected:
  Permit(std::uint8_t giver, bool is_lasting, const char* text) noexcept
      : feature(giver), lasts(is_lasting), awaited_in_vain(text) {}
  ~Permit() = default;
};

// Adds `permit` to those of the turn that `worker` is about to take.
inline void grant(Context& worker, Permit& permit) noexcept {
  Permit** at = &worker.permit;
  while (*at && (*at)->feature > permit.feature) at = &(*at)->also;
  permit.also = std::exchange(*at, &permit);
}

// For Feature::after_turn(): returns the feature's permit, if the turn had one. Features are called
// by rising id, so that is the last of the list that still matters. It is cut off, unless a call in
// flight has it and reaches it through an earlier one.
inline Permit* reclaim(Context& worker, std::uint8_t feature) noexcept {
  Permit** at = &worker.permit;
  while (*at && (*at)->feature != feature) at = &(*at)->also;
  Permit* const found = *at;
  if (found && (at == &worker.permit || !found->holder)) *at = nullptr;
  return found;
}

// Collects what State::find_permits() finds.
class Permits {
 public:
  // A feature calls this before it adds several, of which any one would do. If the answer is yes,
  // it need not add them.
  virtual bool knows(const void* group) noexcept = 0;

  virtual void add(const Permit& permit) = 0;

 protected:
  ~Permits() = default;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
