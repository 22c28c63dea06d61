// All the code that future_code.hpp declares. Under ACTIVO_SEPARATE_COMPILATION, only
// <activo/src.hpp> includes this.
#pragma once

#include "activo/detail/base/block_refill.hpp"
#include "activo/detail/future/cancel.hpp"
#include "activo/detail/future/ending.hpp"
#include "activo/detail/future/forwarding.hpp"
#include "activo/detail/future/needs.hpp"
#include "activo/detail/future/wait.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_RARE ACTIVO_DETAIL_COMPILED void fail_if_circular(State& call) noexcept {
  try {
    Pins pins;
    State* later = nullptr;
    const auto needs_own_permit = [&](State& state, AwaitedPermit awaited) {
      return awaited.holder == &call && (later = &pins.add(state)) != nullptr;
    };
    if (!needs(call, needs_own_permit)) return;
    const auto error =
        std::make_exception_ptr(Deadlock{"activo: deadlock: a call on '" + later->object_name() +
                                         "' waits for a later call with its own key"});
    if (later->withdraw()) later->end(later->store_error(error));
  } catch (const std::bad_alloc&) {
    report_unseen(std::current_exception());
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
