// Work that has had its turn on an object and has not ended, and why work does not go on. Both are
// what a shutdown needs to know: see kernel/inquiry.hpp.
#pragma once

#include "activo/detail/future/permit.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Work such as a call that waits for the future that it has returned. It is listed in the object
// that it came from, whose instance it does not keep alive.
struct Flight {
  // Takes over the permits that last. `turn` may be null.
  void keep_permits(const Turn* turn) noexcept {
    permit = turn ? turn->context->permit : nullptr;
    if (permit && !permit->lasts) permit = permit->also;
  }

  State* state = nullptr;
  Ref<Object> object;        // Null unless the flight has begun.
  Permit* permit = nullptr;  // The first that the work keeps until it ends, if any.
  // The work is a message that the object is still handing to another. Only the object's own
  // shutdown waits for that, and it never cancels the wait.
  bool is_handover = false;

  // Under the lock of the object's home.
  bool is_listed = false;
  bool is_awaited = false;  // A shutdown has found the state ended, and waits for its unlisting.
  Flight* next = nullptr;
  Flight* previous = nullptr;
};

// Why a state that waits for no other has not ended.
struct Obstacle {
  enum class Kind {
    none,     // Its work is running, or its outcome is on the way.
    turn,     // It needs only a worker.
    time,     // It waits for a time.
    change,   // It needs its object to change, and that has nothing else to run.
    backlog,  // It waits behind other messages that need such a change.
    end,      // It is the future of an object's shutdown.
    errand,   // Something outside activo is to bring it back.
    outside,  // It is a promise, or has no end of its own.
  };

  Kind kind = Kind::none;
  Ref<Object> object{};  // Set for `change`, `backlog` and `end`.
  // What the work waits for without a link, such as the call that has a permit. The receiver must
  // take over the pin on it. If any of several permits would do, this is the holder of one.
  State* behind = nullptr;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
