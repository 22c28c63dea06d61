// The scheduler as an object sees it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>

#include "activo/detail/future/value.hpp"
#include "activo/detail/message/port.hpp"
#include "activo/detail/object/admission.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Object;
struct ObjectExtras;
struct Survey;

// A worker that waits for a future which needs that worker's own scheduler.
struct Stall {
  State& awaited;
  Stall* next = nullptr;
  Stall* previous = nullptr;
};

// What an object needs of its scheduler, besides sending. Any thread may use it.
class ObjectHost : public Port {
 public:
  // Objects keep their scheduler alive through an ObjectCount. There is one for each worker, so
  // that workers which make objects do not all write to the same count. While an ObjectCount has
  // references, it holds one reference to the scheduler.
  class alignas(2 * cache_line) ObjectCount {
   public:
    // Relaxed, because the thread that makes an object has a reference to the scheduler already.
    void retain() noexcept {
      if (references_.fetch_add(1, std::memory_order_relaxed) == 0) host->retain();
    }
    // This acq_rel pairs with itself, so the last thread to let go sees the other threads' writes.
    void release() noexcept {
      if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) host->release();
    }

    ObjectHost* host = nullptr;
    std::size_t home = 0;

   private:
    Atomic<std::size_t> references_{0};
  };

  // Chooses the first home of a new object.
  virtual ObjectCount& count_for_new_object() noexcept = 0;

  // Gives `extras` to their object, unless another thread has given it extras first. Returns the
  // extras that the object then has.
  virtual ObjectExtras& add_extras(std::unique_ptr<ObjectExtras> extras) noexcept = 0;

  // Has the object's guards asked again.
  virtual void recheck(Object& object) noexcept = 0;

  // Tells the scheduler that the object's last proxy is gone.
  virtual void orphan(Object& object) noexcept = 0;
  // Tells the scheduler, on the object's turn, that an object with no proxy has one again.
  virtual void revive(Object& object) noexcept = 0;

  // Begins the shutdown of an object that has extras, or makes that shutdown stricter. Returns the
  // future that ends after the destructor. That is `destroyed`, unless an earlier call gave one.
  virtual Ref<Value<void>> close(Object& object, Phase phase,
                                 Ref<Value<void>> destroyed) noexcept = 0;

  // Lists the unfinished work of `closing`, or with null of the whole scheduler, for the inquiry of
  // that shutdown or of another.
  virtual void survey(Object* closing, Survey& survey, bool is_for_other) = 0;
  // Tells that shutdown that another has found the two waiting for each other.
  virtual void note_cycle(Object* closing) noexcept = 0;
  // False while the scheduler is suspended, or is manual and has never been driven.
  virtual bool runs_by_itself() const noexcept = 0;
  // The calling worker starts or stops waiting for this scheduler's own work.
  virtual void set_stalled(Stall& stall, bool stalled) noexcept = 0;
  // Says on stderr what keeps the shutdown of `closing` going, or with null the scheduler's own.
  virtual void tell_what_keeps(Object* closing) noexcept = 0;

  // Like send(), for a call that needs admission. Returns nothing if a shutdown refuses the call.
  // Unless the call is accepted or waits for `room`, the caller still owns it. `blocks` says that
  // the caller uses Overflow::block, and so offers the call again with a room if the object is
  // full.
  virtual std::optional<Admission::Answer> offer(Message& call, Room* room, bool blocks,
                                                 Admission::Make make) = 0;
  // Takes back a call that still waits for room, claims the room's state, and returns the call.
  // Returns null if the wait has been decided already.
  virtual Message* stop_waiting(Room& room, bool counts_as_refused) noexcept = 0;
  // Accepts a call that still waits for room, beyond the capacity.
  virtual void overrun(Room& room) noexcept = 0;
  virtual bool set_waiting_priority(Room& room, Priority priority,
                                    bool only_if_higher) noexcept = 0;
  // Like describe() and find_key_lines(), for a wait for room.
  virtual void find_lines_before(Room& room, KeyLines& found, Watch* watch) = 0;
  virtual void describe_wait(Room& room, Obstacle& obstacle, Watch& watch) = 0;

  // A pin keeps the object alive, even through a shutdown, for a coroutine that waits for another
  // library. The object must have extras, and pin() must be called on the object's turn.
  virtual void pin(Object& object) noexcept = 0;
  virtual void unpin(Object& object) noexcept = 0;

  // Like send(), for a pinned object. The message is refused only once no worker is left.
  virtual bool send_until_stopped(Message& message) noexcept = 0;

 protected:
  using Port::Port;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
