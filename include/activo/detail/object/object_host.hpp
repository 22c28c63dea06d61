// The scheduler as an object sees it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>

#include "activo/detail/future/value.hpp"
#include "activo/detail/message/port.hpp"
#include "activo/detail/object/admission.hpp"

namespace activo::detail {

class Object;
struct ObjectExtras;

// What an object needs of its scheduler, besides sending. Any thread may use it.
class ObjectHost : public Port {
 public:
  // Objects keep their scheduler alive through one of these for each worker, so that workers which
  // make objects do not all write to one count. While it has references, it has one to the host.
  class alignas(2 * cache_line) ObjectCount {
   public:
    // Relaxed: whoever makes an object has a reference to the host.
    void retain() noexcept {
      if (references_.fetch_add(1, std::memory_order_relaxed) == 0) host->retain();
    }
    // acq_rel, with itself: the last to let go sees what the others did.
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

  // Returns the extras that the object has, which are others if another thread was first.
  virtual ObjectExtras& add_extras(std::unique_ptr<ObjectExtras> extras) noexcept = 0;

  // Has the guards asked again.
  virtual void recheck(Object& object) noexcept = 0;

  // The last proxy is gone.
  virtual void orphan(Object& object) noexcept = 0;
  // On the object's turn: it had no proxy left, and has one again.
  virtual void revive(Object& object) noexcept = 0;

  // Begins the shutdown of an object that has extras, or makes it stricter. Returns the future that
  // ends after the destructor, which is `destroyed` unless there is one already.
  virtual Ref<Value<void>> close(Object& object, Phase phase,
                                 Ref<Value<void>> destroyed) noexcept = 0;

  // Like send(), for a call that needs admission. Returns nothing once shutdown refuses it. Unless
  // the call is accepted or waits for `room`, it stays with the caller. A caller who `blocks`
  // offers it again with a room, if the object is full.
  virtual std::optional<Admission::Answer> offer(Message& call, Room* room, bool blocks,
                                                 Admission::Make make) = 0;
  // Takes back a call that still waits for room, and claims the room's state. Null if it is too
  // late.
  virtual Message* stop_waiting(Room& room, bool counts_as_refused) noexcept = 0;
  virtual bool set_waiting_priority(Room& room, Priority priority) noexcept = 0;
  // A call that the object has sent starts or stops waiting for room elsewhere.
  virtual void count_wait_for_room(Object& sender, int step) noexcept = 0;

  // Keeps the object alive, through shutdown too, for work that waits outside the scheduler. The
  // object must have extras, and pin() must be called on its turn.
  virtual void pin(Object& object) noexcept = 0;
  virtual void unpin(Object& object) noexcept = 0;

  // Like send(), for a pinned object. The message is refused only once no worker is left.
  virtual bool send_until_stopped(Message& message) noexcept = 0;

 protected:
  using Port::Port;
};

}  // namespace activo::detail
