// A call's wait for room in its object's capacity, and the future that tells of its end.
//
// The wait is decided under the lock of the object's home queue. The thread that decides it must
// call tell_all() afterwards, with no lock held, because that runs continuations.
//
// If another object has sent the call, the wait is a Flight of that sender. So the
// sender's own drain lasts until the wait is over, and still takes the continuations of the wait.
// That is how a pipeline can be shut down stage by stage.
#pragma once

#include <atomic>
#include <exception>
#include <utility>

#include "activo/detail/future/value.hpp"
#include "activo/detail/object/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Room final : public Value<void>, public Pooled<Room> {
 public:
  enum class Outcome { waiting, accepted, cancelled, timed_out, stopped };

  // `call_has_future` says whether the call has a future that can show why it got no room. `sender`
  // may be null. If it is not, it must have extras.
  Room(Object& object, bool call_has_future, bool blocks, Object* sender) noexcept
      : blocks_sender(blocks),
        object_(Ref<Object>::share(&object)),
        sender_(Ref<Object>::share(sender)),
        call_has_future_(call_has_future) {
    if (object.extras()->members)
      be_attentive();  // What waits for it may hold a key that it needs.
  }

  Place place() const noexcept override { return object_->place(); }

  bool withdraw() noexcept override {
    Message* const waiting = object_->host().stop_waiting(*this, false);
    if (!waiting) return false;
    waiting->discard();
    end_flight_if_second();
    return true;
  }

  bool set_priority(Priority priority, bool only_if_higher) override {
    return object_->host().set_waiting_priority(*this, priority, only_if_higher);
  }

  void find_key_lines(KeyLines& found, Watch* watch) override {
    if (object_->extras()->members) object_->host().find_lines_before(*this, found, watch);
  }

  bool is_pause() const noexcept override { return true; }
  void describe(Obstacle& obstacle, Watch& watch) override {
    object_->host().describe_wait(*this, obstacle, watch);
  }

  // Lists the wait as the sender's unfinished work. The sending thread calls this once the call
  // has started to wait.
  void hold_up_sender() noexcept {
    if (!sender_) return;
    flight_.state = this;
    flight_.object = sender_;
    flight_.is_for_room = true;
    sender_->host().begin_flight(flight_);
    end_flight_if_second();
  }

  // Ends the future of a call that was accepted or refused without having to wait.
  void end_at_once(Message& offered, Outcome result) noexcept {
    outcome = result;
    call = &offered;
    claim_to_end();
    publish();
  }

  // Ends the futures of waits that have been decided, and gives up the work queue's holds. All the
  // futures end before any continuation runs, since a continuation may wait for another of them.
  ACTIVO_DETAIL_RARE static void tell_all(Chain<Room> rooms) noexcept {
    const Deferral deferral;
    Chain<Room> with_senders;
    while (Room* const room = rooms.pop()) {
      room->publish();
      room->sender_ ? with_senders.push(*room) : room->unhold();
    }
    if (with_senders.empty()) return;
    // A sender's drain must not end before the continuations have reached the sender.
    Deferral::run_deferred();
    while (Room* const room = with_senders.pop()) {
      room->end_flight_if_second();
      room->unhold();
    }
  }

  Object& object() const noexcept { return *object_; }

  const bool blocks_sender;
  // The sender may be gone, so these addresses are only compared.
  const Place sent_from{context().place.host, calling_object()};
  const Place sent_for = context().acts_for;

  // Under the lock of the object's home queue.
  Outcome outcome = Outcome::waiting;
  // Unless the call is accepted, the thread that ends the wait must discard it.
  Message* call = nullptr;
  Room* next = nullptr;
  Room* previous = nullptr;

 private:
  // Two threads call this: the sender after it has begun the flight, and the thread that ends the
  // wait. The acq_rel pairs with itself, so the flight ends only after it has begun.
  void end_flight_if_second() noexcept {
    if (first_has_come_.exchange(true, std::memory_order_acq_rel)) {
      sender_->host().end_flight(flight_);
    }
  }

  ACTIVO_DETAIL_RARE void publish() noexcept {
    if (outcome == Outcome::accepted) return end(FutureState::succeeded);
    std::exception_ptr error = outcome == Outcome::timed_out ? make_error<Timeout>()
                               : outcome == Outcome::stopped ? object_->stopped_error()
                                                             : nullptr;
    call->discard(call_has_future_ ? error : nullptr);
    const auto phase = error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled;
    if (phase == FutureState::failed && blocks_sender) failure().read();  // The send itself tells.
    end(phase);
  }

  const Ref<Object> object_;
  const Ref<Object> sender_;
  Flight flight_;
  const bool call_has_future_;
  Atomic<bool> first_has_come_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
