// What only some messages have. A plain call has none of this, and so does not pay for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "activo/detail/base/block_pool.hpp"
#include "activo/detail/base/pairing_heap.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/detail/message/guard_key.hpp"
#include "activo/detail/message/target.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Message;
class MessageOptions;
class Room;
struct Lane;

// One message's guard. The heap links are for GuardedCalls, where the message waits after its guard
// has said no.
class MessageGuard : public HeapLinks {
 public:
  virtual GuardKey key() const noexcept = 0;
  // Runs the user's predicate, on the object's turn.
  virtual bool allows() = 0;
  // Destroys the user's predicate. Calling this again does nothing.
  virtual void drop() noexcept {}

  bool is_shared = false;  // A copy of key().shared, which is quicker to read.

  // Under the lock of the object's home queue.
  Message* message = nullptr;
  PairingHeap<MessageGuard>* held_in = nullptr;

 protected:
  ~MessageGuard() = default;
};

// A message's place in the order of an object that has a strategy of its own.
struct OwnPlace : HeapLinks {
  std::int64_t own_rank = 0;
  bool has_own_order = false;
  bool has_own_rank = false;
};

// A call's place in its object's Admission.
struct AdmissionEntry : HeapLinks {
  // Set before sending.
  std::uint64_t replace_key = 0;
  bool replaces = false;

  // Whether the call has a slot in `lane`, or waits for one.
  bool is_entered = false;
  Lane* lane = nullptr;
  std::uint64_t age = 0;
  Room* room = nullptr;  // Set while the call waits for room.
};

// The options that few messages need. They are apart so that MessageOptions fits in two cache
// lines. Once the message is sent, the lock of the object's home queue guards them.
struct RareOptions final : OwnPlace, AdmissionEntry, Pooled<RareOptions> {
  explicit RareOptions(MessageOptions& of) noexcept : options(of) {}

  MessageOptions& options;
  const View* view = nullptr;  // Set before sending, and never changed.
};

// The heap links and the list links are for the timer queue.
class MessageOptions : public HeapLinks {
 public:
  // Shutdown treats each kind in its own way.
  enum class Kind : std::uint8_t {
    call,
    step,      // A step of a task.
    stretch,   // The part of a coroutine between two waits.
    pause,     // The same, after a wait for a time or for room.
    periodic,  // A periodic call, which does not keep its object alive.
    timer,     // Scheduler::timer(), which succeeds when it reaches its deadline.
    limit,     // The timer of within(), which lasts through a drain as the work does.
  };

  enum class Where : std::uint8_t {
    unsent,
    waiting,  // Asleep, held by a guard, or in a pool's line, so Message::next is unused.
    parked,   // Due, but not the first in its object's own order. Message::next is unused.
    ready,    // In the ready queue, or set aside from it.
    taken,    // A worker has the message, or has finished with it.
  };

  // The options keep the target's memory, and with it the scheduler, because a cancel() may come
  // after the object has been destroyed.
  explicit MessageOptions(Target& to) noexcept
      : target(to),
        asleep(false),
        nudged(false),
        asks_anew(false),
        ended_elsewhere(false),
        has_ended(false),
        cut_short(false),
        is_put_off(false) {
    target.retain();
  }
  MessageOptions(const MessageOptions&) = delete;
  MessageOptions& operator=(const MessageOptions&) = delete;
  virtual ~MessageOptions() { target.release(); }

  RareOptions& need_rare() {
    if (!rare) rare = std::make_unique<RareOptions>(*this);
    return *rare;
  }

  Target& target;
  Message* message = nullptr;  // The message, or the StandIn that has taken its place.
  MessageOptions* next = nullptr;
  MessageOptions* previous = nullptr;

  // Set before sending.
  Clock::time_point due = at_once;  // With `never`, the message sleeps until it is nudged.
  Clock::time_point deadline = never;
  Clock::time_point sent = at_once;  // Set only while there is a Trace.
  std::int64_t tag = 0;
  MessageGuard* guard = nullptr;
  std::unique_ptr<RareOptions> rare;
  Kind kind = Kind::call;
  bool keyed = false;    // Whether these are a pool's KeyedOptions.
  bool expires = false;  // Whether the scheduler enforces the deadline.

  // How many threads still use the message. The scheduler has one share. A thread that ends the
  // message while it is queued, because it has timed out or been dropped, has a second.
  Atomic<std::uint8_t> shares{1};

  // Under the lock of the object's home queue.
  Where where = Where::unsent;
  // NOLINTBEGIN(modernize-use-default-member-init): C++17 allows none on a bit-field.
  bool asleep : 1;           // The message is in no queue but the timer queue.
  bool nudged : 1;           // The message skips its next sleep.
  bool asks_anew : 1;        // The guard is asked even if its group is known to be closed.
  bool ended_elsewhere : 1;  // It has timed out or been dropped. The second share ends it.
  bool has_ended : 1;        // It has ended elsewhere or been cancelled, so it must not run.
  bool cut_short : 1;        // Shutdown woke it before its time, so it is to be cancelled.
  bool is_put_off : 1;       // It came due in a finish, and sleeps until something waits for it.
  // NOLINTEND(modernize-use-default-member-init)
  // The version of the scheduler's strategy that gave `rank`. It is zero again once that strategy
  // has been told that the message has left.
  std::uint16_t ranked_by = 0;
  std::int64_t rank = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
