// Work that has had its turn on an object and has not ended, and why work does not go on. Both are
// what a shutdown needs to know: see scheduler/inquiry.hpp.
#pragma once

#include <vector>

#include "activo/detail/future/walk.hpp"
#include "activo/detail/message/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A call or a tick that waits for the future that it has returned, or a post_when_room() that waits
// for room. It is listed in the object that it came from, whose instance it does not keep alive.
struct Flight {
  State* state = nullptr;
  Ref<Target> object;               // Null unless the flight has begun.
  MessageOptions* keyed = nullptr;  // Set if the call holds a pool's key.
  bool is_for_room = false;

  // Under the lock of the object's home queue.
  bool is_listed = false;
  bool is_awaited =
      false;  // A shutdown has found the state ended, and waits for it to be unlisted.
  Flight* next = nullptr;
  Flight* previous = nullptr;
};

// Why a state that waits for no other has not ended.
struct Obstacle {
  enum class Kind {
    none,     // Its work is running, or its outcome is on the way.
    turn,     // It needs only a worker.
    time,     // It is a timer or a delayed call.
    limit,    // It is the timer of within().
    guard,    // Its guard is closed and its object has nothing else to run, or it is suspended.
    room,     // It needs room that is taken by calls that wait for such a guard, or for a key.
    end,      // It is the future of an object's shutdown.
    library,  // It is a coroutine that another library is to resume.
    outside,  // It is a promise, or has no end of its own.
  };

  Kind kind = Kind::none;
  Ref<Target> object{};  // Set for `guard`, `room` and `end`.
  // What the work waits for without a link: a task's future of more_when(), or the call that has a
  // pool's key. The receiver must take over the hold on it.
  State* behind = nullptr;
};

// The calls of a pool that have one key, as seen by work that must wait for the first of them.
struct KeyLine {
  const void* identity = nullptr;
  State* holder = nullptr;  // The call that has the key, if it is in flight.
};

struct KeyLines {
  void add(const void* identity, State* holder) {
    all.push_back({identity, holder ? &holds.add(*holder) : nullptr});
  }

  Holds& holds;
  std::vector<KeyLine> all{};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
