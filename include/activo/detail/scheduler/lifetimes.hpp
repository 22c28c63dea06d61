// Which objects of one work queue are finished. For the holder of that queue's lock.
//
// An object is finished when it has no proxy, no message and no pin. If only guarded calls are
// left, nothing can open their guards any more, so they are asked a last time and cancelled.
#pragma once

#include <utility>

#include "activo/detail/scheduler/ready_queue.hpp"

namespace activo::detail {

class Lifetimes {
 public:
  // The objects that have extras. Plain objects are in no list, so they cost nothing while idle.
  List<ObjectExtras> with_extras;

  bool has_candidates() const noexcept { return !candidates_.empty(); }

  // Something that kept the object alive is gone. Returns whether it may be finished now.
  ACTIVO_DETAIL_INLINE bool reconsider(Object& object) noexcept {
    if (!object.orphan || object.load() > 0 || object.dead) return false;
    if (!std::exchange(object.listed, true)) candidates_.push(object);
    return true;
  }

  // Returns an object for the caller to destroy, or null. The inbox must have been emptied since
  // the last reconsider(), so that no message is overlooked.
  Object* take_finished(ReadyQueue& ready) noexcept {
    while (Object* const object = candidates_.pop()) {
      object->listed = false;
      ObjectExtras* const extras = object->extras();
      if (object->load() > 0 || (extras && (extras->sleepers > 0 || extras->pins > 0))) continue;
      if (!extras || !ask_guards_finally(*extras, ready)) return &retire(*object);
    }
    return nullptr;
  }

  Object& retire(Object& object) noexcept {
    object.dead = true;
    if (object.extras()) with_extras.erase(*object.extras());
    return object;
  }

  // With no lock held, since it runs the user's destructor.
  static void destroy(Object& object) noexcept {
    object.destroy_instance();
    object.release();
  }

  // Returns false if the object has no guarded call.
  ACTIVO_DETAIL_NOINLINE static bool ask_guards_finally(ObjectExtras& extras,
                                                        ReadyQueue& ready) noexcept {
    if (extras.guarded.size() == 0) return false;
    ready.push_all(extras.guarded.take_all());
    return extras.guards_are_final = true;
  }

 private:
  Chain<Object> candidates_;
};

}  // namespace activo::detail
