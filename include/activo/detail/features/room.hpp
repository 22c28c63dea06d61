// A call's wait for room in its object's capacity, and the future that tells of its end.
//
// The room owns the call meanwhile. The wait is decided under the lock of the object's home, and
// told outside it. The room is a message only so that it can be sorted and can time out: it is
// never sent.
//
// If another object has sent the call, the wait is a Flight of that sender. So the sender's own
// drain lasts until the wait is over, and still takes the continuations of the wait. That is how a
// pipeline can be shut down stage by stage.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <utility>

#include "activo/detail/future/value.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class Capacity>
class Room final : public Timed, public Value<void>, public Notice, public Pooled<Room<Capacity>> {
 public:
  enum class Outcome { waiting, accepted, cancelled, timed_out, stopped };

  // The caller holds the home's lock. The room starts with a pin for the capacity.
  Room(Capacity& capacity, Message& waiting, unsigned how, bool blocks) noexcept
      : Timed(waiting.object, waiting.priority),
        Value<void>(Pin::one),
        call(waiting),
        blocks_sender(blocks),
        capacity_(capacity),
        kept_(Ref<Object>::share(object)),
        call_has_future_((how & Route::has_future) != 0) {
    facts.deadline = waiting.info().deadline;
    expires = facts.deadline != never;
    if (object->lends_turns()) be_attentive();  // What waits for it may have a key that it needs.
  }

  // Lists the wait as the sender's unfinished work. The sending thread calls this, with no lock
  // held.
  void hold_up_sender() noexcept {
    if (!sender_) return;
    flight_.state = this;
    flight_.object = sender_;
    flight_.is_handover = true;
    sender_->port().begin_flight(flight_);
    end_flight_if_second();
  }

  // Takes the call back, and claims the room's state. Returns false if the wait has been decided.
  bool stop_waiting(bool counts_as_refused) noexcept {
    {
      const Locked home{*object};
      if (outcome != Outcome::waiting) return false;
      capacity_.remove(*home, *this);
      outcome = Outcome::cancelled;
      claim_to_end();
      home->refused += counts_as_refused ? 1 : 0;
    }
    unpin();
    return true;
  }

  // The caller holds the home's lock, and has taken the room out of its lane.
  void decide(Home& home, Outcome result) noexcept {
    outcome = result;
    claim_to_end();
    home.tell(*this);
  }

  Message& call;
  const bool blocks_sender;
  // The sender may be gone, so these addresses are only compared.
  const Place sent_from{context().place.host, calling_object()};
  const Place sent_for = context().acts_for;
  Outcome outcome = Outcome::waiting;  // Under the home's lock.

 private:
  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override { return FutureState::pending; }
  void abort(std::exception_ptr&& /*error*/) noexcept override {}
  void dispose() noexcept override {}

  void expire_unsent(Home& home) noexcept override {
    ++home.refused;
    capacity_.remove(home, *this);
    decide(home, Outcome::timed_out);
  }

  Place place() const noexcept override { return object->place(); }
  bool is_pause() const noexcept override { return true; }

  bool withdraw() noexcept override {
    if (!stop_waiting(false)) return false;
    call.discard();
    if (sender_) end_flight_if_second();
    return true;
  }

  bool set_priority(Priority level, bool only_if_higher) override {
    const Locked home{*object};
    const bool changes =
        outcome == Outcome::waiting && (only_if_higher ? level > priority : level != priority);
    if (changes) capacity_.reorder(*this, level);
    return changes;
  }

  // `call` may be gone, but the port uses it only if the wait has not been decided.
  void find_permits(Permits& found, Watch* watch) override {
    object->port().find_permits(*object, *this, &call, true, found, watch);
  }

  void describe(Obstacle& obstacle, Watch& watch) override {
    const Locked home{*object};
    home->watch_for_idle(*object, watch);
    const Feature* holding = object->extras()->features;
    while (holding && holding->held == 0) holding = holding->next;
    obstacle.kind = Obstacle::Kind::turn;
    // In a finish, a delayed call that nothing waits for keeps its slot until it is given up.
    const bool is_stuck = holding || object->phase() == Phase::finishing;
    if (outcome == Outcome::waiting && object->load() == 0 && is_stuck)
      obstacle = {Obstacle::Kind::backlog, kept_};
  }

  ACTIVO_DETAIL_RARE bool tell() noexcept override {
    FutureState status = FutureState::succeeded;
    if (outcome != Outcome::accepted) {
      std::exception_ptr error = outcome == Outcome::timed_out ? timeout_error(*object)
                                 : outcome == Outcome::stopped ? object->stopped_error()
                                                               : nullptr;
      call.discard(call_has_future_ ? error : nullptr);
      status = error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled;
      if (status == FutureState::failed && blocks_sender) read_failure();  // The send itself tells.
    }
    end(status);
    // A sender's drain must not end before the continuations have reached the sender.
    return !sender_ && (unpin(), true);
  }

  void finish() noexcept override {
    end_flight_if_second();
    unpin();
  }

  // Two threads call this: the sender after it has begun the flight, and the thread that ends the
  // wait. The acq_rel pairs with itself, so the flight ends only after it has begun.
  void end_flight_if_second() noexcept {
    if (first_has_come_.exchange(true, std::memory_order_acq_rel))
      sender_->port().end_flight(flight_);
  }

  Capacity& capacity_;
  const Ref<Object> kept_;
  const Ref<Object> sender_ = Ref<Object>::share(
      blocks_sender || !running_object() || running_object()->dead ? nullptr : running_object());
  Flight flight_;
  const bool call_has_future_;
  Atomic<bool> first_has_come_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
