// The functions of CallFuture. Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes
// this.
#pragma once

#include <exception>
#include <utility>

#include "activo/detail/call/call.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED Ref<Object> CallFuture::object_of(
    const Message& call, State& state) noexcept {
  Ref<Object> object;
  state.while_unclaimed([&] { object = Ref<Object>::share(call.object); });
  return object;
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED bool CallFuture::set_priority(
    Message& call, State& state, Priority level, bool only_if_higher) noexcept {
  const Ref<Object> object = object_of(call, state);
  return object && object->port().set_priority(call, state, level, only_if_higher);
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void CallFuture::describe(Message& call, State& state,
                                                                    Obstacle& obstacle,
                                                                    Watch& watch) {
  obstacle.kind = state.needs_turn() ? Obstacle::Kind::turn : Obstacle::Kind::none;
  const Ref<Object> object = object_of(call, state);
  if (object) object->port().describe(call, state, obstacle, watch);
}

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void CallFuture::find_permits(Message& call, State& state,
                                                                        Permits& found,
                                                                        Watch* watch) {
  const Ref<Object> object = object_of(call, state);
  if (object) object->port().find_permits(*object, state, &call, false, found, watch);
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED void CallFuture::abort(
    State& state, std::exception_ptr&& error) noexcept {
  if (!state.claim_to_end()) return;
  state.destroy_arguments();
  state.end(error ? state.store_error(std::exchange(error, nullptr)) : FutureState::cancelled);
}

ACTIVO_DETAIL_NOINLINE ACTIVO_DETAIL_COMPILED bool CallFuture::withdraw(Message& call,
                                                                        State& state) noexcept {
  const Ref<Object> kept = object_of(call, state);
  if (!state.claim_to_end()) return false;
  state.destroy_arguments();
  if (kept) withdraw_from_home(call);
  return true;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
