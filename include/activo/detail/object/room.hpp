// A call's wait for room in its object's capacity, and the future that tells of its end.
//
// The wait is decided under the lock of the object's home queue. The thread that decides it must
// call tell_all() afterwards, with no lock held, because that runs continuations.
//
// If another object has sent the call, the wait counts as unfinished work of that sender. So the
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
        call_has_future_(call_has_future) {}

  Place place() const noexcept override { return object_->place(); }

  bool withdraw() noexcept override {
    Message* const waiting = object_->host().stop_waiting(*this, false);
    if (!waiting) return false;
    waiting->discard();
    if (const Ref<Object> sender = take_sender()) sender->host().count_wait_for_room(*sender, -1);
    return true;
  }

  bool set_priority(Priority priority) override {
    return object_->host().set_waiting_priority(*this, priority);
  }

  // Counts the wait as the sender's unfinished work. The sending thread calls this once the call
  // has started to wait.
  void hold_up_sender() noexcept {
    if (!sender_) return;
    sender_->host().count_wait_for_room(*sender_, 1);
    if (const Ref<Object> sender = take_sender()) sender->host().count_wait_for_room(*sender, -1);
  }

  // These two add the wait to its object's list, and take it out. The caller holds the lock of that
  // object's home queue.
  void join_waits() noexcept {
    object_->extras()->rooms.push(*this);
    if (sender_.get() == object_.get()) ++object_->extras()->waits_on_itself;
  }
  void leave_waits() noexcept {
    object_->extras()->rooms.erase(*this);
    if (sender_.get() == object_.get()) --object_->extras()->waits_on_itself;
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
      if (room->sender_) {
        room->publish_for_sender();
        with_senders.push(*room);
      } else {
        room->publish();
        room->unhold();
      }
    }
    while (Room* const room = with_senders.pop()) room->release_sender();
  }

  Object& object() const noexcept { return *object_; }

  const bool blocks_sender;
  // The sender may be gone, so these addresses are only compared.
  const Place sent_from{context().place.host, calling_object()};

  // Under the lock of the object's home queue.
  Outcome outcome = Outcome::waiting;
  // Unless the call is accepted, the thread that ends the wait must discard it.
  Message* call = nullptr;
  Room* next = nullptr;
  Room* previous = nullptr;

 private:
  // Two threads call this: the sender after it has counted the wait, and the thread that ends the
  // wait. The second of them gets the sending object, and must take the count back. The acq_rel
  // pairs with itself, so the count is taken back only after it has been added.
  Ref<Object> take_sender() noexcept {
    return first_has_come_.exchange(true, std::memory_order_acq_rel) ? sender_ : Ref<Object>{};
  }

  ACTIVO_DETAIL_RARE void publish() noexcept {
    if (outcome == Outcome::accepted) return end(FutureState::succeeded);
    std::exception_ptr error = outcome == Outcome::timed_out ? make_error<Timeout>()
                               : outcome == Outcome::stopped ? object_->stopped_error()
                                                             : nullptr;
    call->discard(call_has_future_ ? error : nullptr);
    end(error ? store_error(std::exchange(error, nullptr)) : FutureState::cancelled);
  }

  // Ends the future, and keeps its continuations for release_sender(). A Deferral must exist.
  void publish_for_sender() noexcept {
    const Chain<Link> others = std::exchange(context().deferred, {});
    publish();
    continuations_ = std::exchange(context().deferred, others);
  }

  // Runs the continuations as the sender's own work. The sender's count goes down only after that.
  // Otherwise the sender's drain could finish before those continuations reach the sender.
  void release_sender() noexcept {
    Deferral::run_deferred();
    const Named* const outer = std::exchange(context().acts_for, sender_.get());
    while (!continuations_.empty()) Deferral::run_first(continuations_);
    context().acts_for = outer;
    if (const Ref<Object> sender = take_sender()) sender->host().count_wait_for_room(*sender, -1);
    unhold();
  }

  const Ref<Object> object_;
  const Ref<Object> sender_;
  Chain<Link> continuations_;
  const bool call_has_future_;
  Atomic<bool> first_has_come_{false};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
