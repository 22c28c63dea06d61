// A call's wait for room in its object's capacity, and the future that tells of its end.
//
// The wait is decided under the lock of the object's home queue. Whoever decides it owes a call of
// tell(), with no lock held, since that runs continuations.
#pragma once

#include <exception>
#include <utility>

#include "activo/detail/future/value.hpp"
#include "activo/detail/object/object.hpp"

namespace activo::detail {

class Room final : public Value<void>, public Pooled<Room> {
 public:
  enum class Outcome { waiting, accepted, cancelled, timed_out, stopped };

  // `call_has_future` says whether the call itself can show why it got no room.
  Room(Object& object, bool call_has_future) noexcept
      : object_(Ref<Object>::share(&object)), call_has_future_(call_has_future) {}

  Place place() const noexcept override { return object_->place(); }

  bool withdraw() noexcept override {
    Message* const waiting = object_->host().stop_waiting(*this, false);
    if (waiting) waiting->discard();
    return waiting != nullptr;
  }

  bool set_priority(Priority priority) override {
    return object_->host().set_waiting_priority(*this, priority);
  }

  // It gives up the hold that the work queue has taken.
  ACTIVO_DETAIL_RARE void tell() noexcept {
    std::exception_ptr error = outcome == Outcome::timed_out ? make_error<Timeout>()
                               : outcome == Outcome::stopped ? object_->stopped_error()
                                                             : nullptr;
    if (outcome == Outcome::accepted) return end(FutureState::succeeded, Hold::one);
    call->discard(call_has_future_ ? error : nullptr);
    end(error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled, Hold::one);
  }

  Object& object() const noexcept { return *object_; }

  // Under the lock of the object's home queue.
  Outcome outcome = Outcome::waiting;
  Message* call = nullptr;  // Unless it is accepted, whoever decides the wait must discard this.
  Room* next = nullptr;
  const Place sender{context().place.host, calling_object()};  // It may be gone: only compare it.

 private:
  Ref<Object> object_;
  bool call_has_future_;
};

}  // namespace activo::detail
