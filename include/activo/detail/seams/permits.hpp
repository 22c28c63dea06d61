// Asks an object's features which permits a message waits for.
#pragma once

#include <cstddef>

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

// For Work::find_permits() of `work`, which needs a turn on `object`. `message` and `count` are for
// Feature::find_permits(). The search for deadlocks calls this under its own lock, so it runs no
// callback.
ACTIVO_DETAIL_RARE inline void ask_for_permits(Object& object, const State& work, Message* message,
                                               std::size_t count, Permits& found, Watch* watch) {
  Home& home = object.port().lock_to_look(object);
  const UnlockAtEnd looking{home.mutex};
  if (watch) home.watch_for_idle(object, *watch);
  if (work.is_claimed() || work.cancel_requested() || work.ended()) return;
  Feature* at = object.extras()->features;
  while (at && !at->find_permits(message, count, found)) at = at->next;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
