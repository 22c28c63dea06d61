// Lets one worker finish the branches of a growing tree of objects before it starts others.
//
// If the oldest message always runs first, a tree of objects grows level by level, and all its
// objects are alive at once. With several workers, no order is promised across objects. So once a
// queue is long, a worker that is making objects puts its messages to idle objects ahead of the
// other messages of the same priority. To prevent starvation, at most `most_passes` messages may
// pass any one message.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "activo/detail/kernel/changes.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class DepthFirst {
 public:
  // Admits the message ahead of the others and returns true, or else does nothing. The caller holds
  // the lock of the worker's own queue, and has emptied its inbox.
  bool try_admit(WorkQueue& own, Message& message,
                 const Object& object) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const Message* const front = own.ready.front();
    if (own.ready.load() < long_queue || own.ready.order() || own.hooks != 0) return false;
    // The object must have no other message anywhere, or this message would overtake that one.
    if (object.load() > 0 || object.extras()) return false;
    if (!front || front->priority != message.priority || front->sequence == 0) return false;
    // The count starts anew once the front is a message that has not been passed yet.
    if (front->sequence > passed_sequence_ || front->sequence < lowest_sequence_) {
      lowest_sequence_ = passed_sequence_ = front->sequence;
      passes_ = 0;
    }
    if (passes_ == most_passes) return false;
    ++passes_;
    own.admit_before(message, *front);
    lowest_sequence_ = (std::min)(lowest_sequence_, message.sequence);
    return true;
  }

 private:
  static constexpr std::size_t long_queue = 256;
  static constexpr unsigned most_passes = 4096;

  std::uint64_t passed_sequence_ = 0;  // The number of the oldest message that is being passed.
  std::uint64_t lowest_sequence_ = 0;  // The lowest number among those that have passed it.
  unsigned passes_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
