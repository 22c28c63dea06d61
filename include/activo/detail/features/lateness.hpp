// The text of the Timeout that within() fails with. It names the object that the work is on, and
// the last that it waits for.
//
// Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "activo/detail/features/within.hpp"
#include "activo/detail/future/walk.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Unused>
ACTIVO_DETAIL_RARE std::exception_ptr lateness_of(State& work) noexcept try {
  // Work that has ended late was mostly running on this thread just now.
  const Named* const here = context().place.object;
  std::string first = here && work.ended() && work.place().object == here ? here->name() : "";
  std::string last;
  constexpr int most = 32;
  Walk walk{work};
  for (int i = 0; State* const state = i < most ? walk.next() : nullptr; ++i) {
    std::string name =
        state->is_pause() && state->message() ? "" : state->object_name();  // Not a timer's.
    if (!name.empty()) (first.empty() ? first : last) = std::move(name);
    walk.enter(0, true);
  }
  std::string text = "activo: the work did not end within its time";
  if (!first.empty()) text += ", on '" + first + "'";
  if (!last.empty() && last != first) text += ", which was waiting for '" + last + "'";
  return std::make_exception_ptr(Timeout{text});
} catch (...) {
  return std::current_exception();
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
