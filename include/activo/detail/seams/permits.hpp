// What the features that have permits share.
#pragma once

#include "activo/detail/future/state.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The object on which `work` needs a turn, if that has permits.
inline Ref<Object> object_with_permits(State& work) noexcept {
  Ref<Object> found;
  work.while_placed([&] {
    auto* const object = static_cast<Object*>(const_cast<Named*>(work.place().object));
    if (object && object->has_permits()) found = Ref<Object>::share(object);
  });
  return found;
}

// For Feature::give_up(): whether to cancel the messages that wait for a permit. A scheduler's
// drain does not wait for an errand, whose permit therefore never comes back. A sleeper may still
// free one.
inline bool is_left_to_errands(const Object& object) noexcept {
  const Extras& extras = *object.extras();
  return object.phase() == Phase::draining && extras.errands > 0 && extras.sleeping == 0;
}

// Fails the work by which `holder` waits for its own permit, if there is any. The caller holds no
// lock. `watch`, if any, hears of changes beyond a permit. Defined in features/cycles.hpp.
ACTIVO_DETAIL_ON_USE
void break_cycles(State& holder, Watch* watch = nullptr) noexcept;

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
