// Notices when the calls that wait at a full Gate are what its calls in flight wait for.
//
// A gate is in no cycle while one of its holders waits for nothing that needs a permit. Mostly that
// is plain at a glance. If not, a Watch is kept on what the holders wait for, and each change has
// it looked at again. The watch ends at another gate, since that has a watch of its own. So
// whichever gate has the change that closes a cycle is the one that finds it.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include "activo/detail/features/cycles.hpp"
#include "activo/detail/features/ids.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Whether `state` is work that has yet to start, and may need a permit for that.
inline bool may_wait_for_permit(State& state) noexcept {
  if (state.is_claimed()) return false;
  bool may_wait = false;
  state.while_placed([&] {
    const auto* const object = static_cast<const Object*>(state.place().object);
    if (!object || !object->has_permits()) return;
    const Message* const message = state.message();
    may_wait = !message || object->lends_turns() || !message->is_exempt();
  });
  return may_wait;
}

template <class Gate>
class GateWatch final : public Notice {
 public:
  GateWatch(Gate& gate, Object& object) noexcept : gate_(gate), object_(object) {}

  // These two are called under the home's lock, while messages wait at the full gate.

  // The holders, of which `holder` is one, may have changed, or what they wait for.
  void check(Home& home, State& holder) noexcept {
    if (stage_ == Stage::looking) return void(must_look_again_ = true);
    int budget = 8;
    if (stage_ == Stage::idle && !is_plainly_free(holder, budget)) begin(home);
  }

  // More work may have come to need the gate's permits than the last look could see.
  void doubt(Home& home) noexcept {
    if (stage_ == Stage::looking) must_look_again_ = true;
    if (stage_ == Stage::watching_all) begin(home);
  }

 private:
  enum class Stage {
    idle,
    looking,
    watching_one,  // The holders up to one that needs no permit, so there is no cycle.
    watching_all,  // Each holder may need a permit.
  };

  // Has a look made after a while.
  class Pause final : public Alarm, public Pooled<Pause> {
   public:
    Pause(GateWatch& owner, Port& port, Clock::duration span) noexcept
        : Alarm(later(port.now(), span), port.queue_for_alarm()), owner_(owner) {}

   private:
    void go_off(bool /*is_time_up*/) noexcept override {
      GateWatch& owner = owner_;
      delete this;
      owner.tell();
    }

    GateWatch& owner_;
  };

  // Whether `state` needs no permit, and can come to need one only in a turn of this object.
  bool is_plainly_free(State& state, int& budget) const noexcept {
    if (state.ended()) return true;
    if (--budget < 0 || may_wait_for_permit(state)) return false;
    if (state.may_change_inputs() && state.place().object != &object_) return false;
    for (std::size_t i = 0; Link* const link = state.input(i); ++i) {
      State* const source = state.pin_source_of(*link);
      const bool is_free = source ? is_plainly_free(*source, budget) : --budget >= 0;
      if (source) source->unpin();
      if (!is_free) return false;
    }
    return true;
  }

  // The one thread that is `looking` has a reference to the object.
  void begin(Home& home) noexcept {
    stage_ = Stage::looking;
    object_.retain();
    home.tell(*this);
  }

  void on_change() noexcept {
    {
      const Locked home{object_};
      if (std::exchange(stage_, Stage::looking) == Stage::looking)
        return void(must_look_again_ = true);
    }
    object_.retain();
    if (!pause()) tell();
  }

  ACTIVO_DETAIL_RARE bool tell() noexcept override {
    do {
      const Stage found = look();
      if (found == Stage::idle) watch_.reset();
      const bool has_rung = watch_ && watch_->has_rung();
      const Locked home{object_};
      if (std::exchange(must_look_again_, false) || has_rung) continue;
      stage_ = found;
      object_.release();  // `home` still has a reference.
      return true;
    } while (!pause());
    return true;
  }

  // A look at many futures is followed by a pause that is much longer, so that looking at each
  // change does not take time in the square of their number.
  bool pause() noexcept {
    constexpr std::size_t many = 64;
    constexpr std::chrono::microseconds for_each{10};
    if (seen_ < many) return false;
    Pause* made = nullptr;
    try {
      made = new Pause{*this, object_.port(), for_each * static_cast<std::int64_t>(seen_)};
    } catch (const std::bad_alloc&) {
      return false;
    }
    return object_.port().set_alarm(*made) || (delete made, false);
  }

  Stage look() noexcept try {
    watch_.emplace([this, kept = Ref<Object>::share(&object_)] { on_change(); });
    seen_ = 0;
    bool meets_key = false;
    Pins pins;
    for (std::size_t done = 0, most = 1;; most *= 8) {
      Stack<State*> holders;
      if (!pin_holders(most, pins, holders)) return Stage::idle;
      for (; done < holders.size(); ++done) {
        if (!watch_waits(*holders[done], meets_key)) return Stage::watching_one;
      }
      if (holders.size() == most) continue;
      // A key has no GateWatch that would take over, so this one has to see past it.
      break_cycles<Later<void, Gate>>(*holders[0], meets_key ? &*watch_ : nullptr);
      if (State* const other = meets_key ? pin_holder_of_limit(pins) : nullptr)
        break_cycles<Later<void, Gate>>(*other, &*watch_);
      return Stage::watching_all;
    }
  } catch (const std::bad_alloc&) {
    report_unseen(std::current_exception(), object_.place());
    return Stage::idle;
  }

  // Returns false if nothing waits, or a slot is free, running or about to be freed. Only a turn
  // can change that, and check() follows it.
  bool pin_holders(std::size_t most, Pins& pins, Stack<State*>& holders) {
    const Locked home{object_};
    if (!gate_.has_backlog()) return false;
    for (const auto* slot = gate_.oldest(); slot && holders.size() < most; slot = slot->next) {
      if (!slot->holder || slot->holder->ended()) return false;
      holders.push(&pins.add(*slot->holder));
    }
    return true;
  }

  // A key's first call may wait at this gate, and need a full limit too. The calls behind that key
  // never reach the limit, whose own watch then sees no backlog.
  State* pin_holder_of_limit(Pins& pins) {
    const Locked home{object_};
    Feature* const limit = gate_.id == limit_id ? nullptr : object_.extras()->find(limit_id);
    AwaitedPermits used{pins};
    return limit && limit->find_permits(nullptr, used) ? used.all[0].holder : nullptr;
  }

  // Watches all that `holder` waits for. Returns whether any of that may wait for a permit.
  bool watch_waits(State& holder, bool& meets_key) {
    bool may_wait = false;
    for (Walk walk{holder}; State* const state = walk.next(); ++seen_) {
      if (state->ended() && state != &holder) continue;
      if (state->may_change_inputs() || state->trigger()) watch_->add(*state);
      if (state->time_limit()) continue;
      if (may_wait_for_permit(*state))
        may_wait = true, meets_key = meets_key || state->is_attentive();
      walk.enter();
    }
    return may_wait;
  }

  Gate& gate_;
  Object& object_;

  // Under the home's lock.
  Stage stage_ = Stage::idle;
  bool must_look_again_ = false;

  // For the thread that is looking. The watch keeps the object's memory, and goes off at the latest
  // when a holder ends.
  std::optional<Later<Watch, Gate>> watch_;
  std::size_t seen_ = 0;  // How many futures the last look has met.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
