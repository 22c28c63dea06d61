// Scheduler::timer(): a message that sleeps until its deadline, and whose future then succeeds. It
// therefore ends as promptly as a time-out does, whatever the strategy and the backlog.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>

#include "activo/detail/base/fixed_array.hpp"
#include "activo/detail/call/call.hpp"
#include "activo/detail/call/make_object.hpp"
#include "activo/detail/seams/controls.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The objects that a scheduler's timers are sent to. Any number of their messages can run at once,
// so one timer's continuations do not hold up another's.
ACTIVO_DETAIL_ON_USE
class TimerObjects final : public Attachment {
 public:
  explicit TimerObjects(Port& port) : objects_((std::min)(port.workers(), std::size_t{64})) {
    for (Handle& handle : objects_) {
      handle = EmptyObject<Clock>::make(port, Object::unlimited);
      handle.object().need_extras();
    }
  }

  // Returns the calling worker's object, or else the first. The acq_rel that sets `slot` pairs with
  // the acquire load.
  ACTIVO_DETAIL_INLINE static Object& pick(Atomic<Attachment*>& slot, Port& port) {
    Attachment* const made = slot.load(std::memory_order_acquire);
    const FixedArray<Handle>& all =
        static_cast<TimerObjects*>(made ? made : make(slot, port))->objects_;
    const bool is_own = all.size() > 1 && context().place.host == &port;
    return all[is_own ? context().worker % all.size() : 0].object();
  }

 private:
  ACTIVO_DETAIL_RARE static Attachment* make(Atomic<Attachment*>& slot, Port& port) {
    auto made = std::make_unique<TimerObjects>(port);
    Attachment* other = nullptr;
    return slot.compare_exchange_strong(other, made.get(), std::memory_order_acq_rel)
               ? made.release()
               : other;
  }

  FixedArray<Handle> objects_;
};

ACTIVO_DETAIL_ON_USE
class Timer final : public Timed, public Value<void>, public Pooled<Timer<Unused>> {
 public:
  explicit Timer(Object& to) noexcept
      : Timed(&to, Priority::normal), Value<void>(Pin::one), kept_(Ref<Object>::share(&to)) {
    be_attentive();
  }

  static Ref<Value<void>> start(Object& to, Clock::duration span) {
    Ref<Timer> timer = make_ref<Timer>(to);
    timer->awaits = Awaits::deadline;
    // A timer of zero length waits for its turn as a call does. Otherwise a loop of such timers
    // would starve all other work.
    if (span > Clock::duration::zero()) {
      timer->due = never;
      timer->facts.deadline = later(to.port().now(), span);
      timer->expires = timer->facts.deadline != never;
      timer->is_pause_ = true;
    }
    if (!to.port().send(*timer, Route::is_internal)) {
      fail(*timer, to.stopped_error());
      timer->unpin();
    }
    return timer;
  }

 private:
  Place place() const noexcept override { return object->place(); }
  State* state() noexcept override { return this; }
  Message* message() noexcept override { return this; }
  bool is_pause() const noexcept override { return is_pause_; }
  void describe(Obstacle& obstacle, Watch& watch) override {
    Locked { *object } -> describe(*this, obstacle, watch);
  }

  bool on_followed() noexcept override { return false; }
  // Nobody could see the timer end, so it need not wait for its time.
  void on_forgotten() noexcept override {
    if (withdraw()) end(FutureState::cancelled);
  }

  bool withdraw() noexcept override { return claim_to_end() && (withdraw_from_home(*this), true); }

  void expire(const Named& /*own*/) noexcept override {
    if (claim_to_end()) end(FutureState::succeeded);
    dispose();
  }
  Ran run(Object& /*runner*/, Turn* /*turn*/) noexcept override {
    return expire(*object), Ran{FutureState::succeeded};
  }
  void abort(std::exception_ptr&& /*error*/) noexcept override {
    if (claim_to_end()) end(FutureState::cancelled);
  }
  void dispose() noexcept override { unpin(); }

  const Ref<Object> kept_;
  bool is_pause_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
