// Lets one worker finish the branches of a growing tree of objects before it starts others.
//
// Oldest first, a tree grows level by level, so all its objects are alive at once. With several
// workers the order across objects is free. So once a queue is long, a worker that is making
// objects sends to idle objects ahead of the other messages of that priority. To starve none of
// those, only so many messages may pass each of them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "activo/detail/scheduler/work_queue.hpp"

namespace activo::detail {

class DepthFirst {
 public:
  // Under the lock of the worker's own queue, whose inbox is empty. Admits the message ahead of the
  // others and returns true, or else does nothing.
  bool try_admit(WorkQueue& own, Message& message, const Object& object) noexcept {
    const Message* const front = own.ready.front();
    if (own.ready.load() < long_queue || !own.ready.order().is_default()) return false;
    // The object must have no other message anywhere, or this one would pass it.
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

  std::uint64_t passed_sequence_ = 0;  // Of the oldest message that is being passed.
  std::uint64_t lowest_sequence_ = 0;  // Of those that have passed it.
  unsigned passes_ = 0;
};

}  // namespace activo::detail
