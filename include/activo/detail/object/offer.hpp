// The sender's side of a call that needs admission. Such a call may be refused, or may have to
// wait.
#pragma once

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "activo/detail/future/wait.hpp"
#include "activo/detail/object/make_options.hpp"
#include "activo/detail/object/room.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Ends a message that was not accepted, and returns false. A call's future fails with `reason`, or
// is cancelled if that is null. The sender of a post learns of the refusal from the returned value,
// so the error handler is not told.
ACTIVO_DETAIL_RARE inline bool refuse(Message& message, bool has_future,
                                      std::exception_ptr reason) noexcept {
  message.discard(has_future ? std::exchange(reason, nullptr) : nullptr);
  return false;
}

ACTIVO_DETAIL_RARE inline bool refuse_as_stopped(Message& message, bool has_future) noexcept {
  return refuse(message, has_future, has_future ? object_of(message).stopped_error() : nullptr);
}

// Only ObjectOptions, replace() and post_when_room() refer to this class, so a file that uses none
// of them does not compile it.
class Offer {
  using Answer = Admission::Answer;

 public:
  // Returns whether the call was accepted.
  ACTIVO_DETAIL_NOINLINE static bool send(Message& call, bool has_future) noexcept {
    Object& object = object_of(call);
    const bool blocks = object.extras()->settings.overflow == Overflow::block;
    std::exception_ptr reason;
    try {
      std::optional<Answer> answer =
          object.host().offer(call, nullptr, blocks, &CountedAdmission::make);
      if (answer == Answer::full && blocks) {
        const Clock::time_point deadline = call.options()->deadline;
        const Ref<Room> room = wait_for_room(call, has_future, true);
        return block(*room, deadline, has_future);
      }
      if (answer == Answer::accepted) return true;
      if (!answer) reason = object.stopped_error();
      if (answer == Answer::full && has_future) reason = full(object);
    } catch (...) {
      reason = std::current_exception();
    }
    return refuse(call, has_future, std::exchange(reason, nullptr));
  }

  // Sends a post without blocking. The future ends once the post has been accepted.
  ACTIVO_DETAIL_NOINLINE static Future<void> send_when_room(Message& call) {
    try {
      return future_of<void>(wait_for_room(call, false, false));
    } catch (...) {
      call.discard();
      throw;
    }
  }

 private:
  // Sends the call at once, or as soon as there is room. If this function throws, the caller still
  // owns the call.
  static Ref<Room> wait_for_room(Message& call, bool has_future, bool blocks) {
    Object& object = object_of(call);
    Object* const sender =
        blocks || !running_object() || running_object()->dead ? nullptr : running_object();
    if (sender && !sender->extras()) add_extras(*sender);
    Ref<Room> room = make_ref<Room>(object, has_future, blocks, sender);
    std::optional<Answer> answer;
    try {
      answer = object.host().offer(call, room.get(), blocks, &CountedAdmission::make);
    } catch (...) {
      room->end(FutureState::cancelled);  // A state that has not ended is never freed.
      throw;
    }
    if (answer == Answer::waits) return room->hold_up_sender(), room;
    room->end_at_once(call, answer ? Room::Outcome::accepted : Room::Outcome::stopped);
    return room;
  }

  // Blocks the sender until the wait is over, and returns whether the call was accepted.
  static bool block(Room& room, Clock::time_point deadline, bool has_future) noexcept {
    ObjectHost& host = room.object().host();
    const auto span = deadline == never ? until_ended : saturate(deadline - host.now());
    std::exception_ptr reason;
    try {
      if (!wait_for(room, span, true)) reason = make_error<Timeout>();
    } catch (const Deadlock&) {
      context().has_overrun = true;
      host.overrun(room);
    } catch (...) {
      reason = std::current_exception();
    }
    if (Message* const call = reason ? host.stop_waiting(room, true) : nullptr) {
      room.end(FutureState::cancelled);
      return refuse(*call, has_future, std::exchange(reason, nullptr));
    }
    // Another thread may have decided the wait, and be about to end it.
    for (Yielder give_way; !room.ended();) give_way();
    return room.phase() == FutureState::succeeded;
  }

  static std::exception_ptr full(const Object& object) {
    return std::make_exception_ptr(
        QueueFull{"activo: the queue of '" + object.name() + "' is full (capacity " +
                  std::to_string(object.extras()->settings.capacity) + ")"});
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
