// ObjectOptions::max_in_flight: a gate whose slots last until the call's future has ended.
//
// Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>
#include <new>

#include "activo/detail/call/make_object.hpp"
#include "activo/detail/features/gate.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class FlightLimit final : public Gate<Unused> {
  using Base = Gate<Unused>;
  using Slot = typename Base::Slot;

 public:
  FlightLimit(Object& object, std::size_t limit) : Base(limit_id, object), unmade_(limit) {
    add_slot();
  }

 private:
  struct Seat final : Slot {
    explicit Seat(Base& of) noexcept
        : Slot(of, true, "a call on its own object, which max_in_flight holds back") {}
  };

  bool concerns(Message& message) const noexcept override { return !message.is_exempt(); }

  void on_turn(Home& home, Turn& turn) noexcept override {
    turn.is_exempt = turn.message->is_exempt();
    if (turn.is_exempt) return this->pass(*turn.message);
    if (!this->enter(home, turn)) return;
    if (unmade_ > 0 && this->is_full()) try_to_add_slot();
    if (this->object().can_start()) this->offer(home);
  }

  void after_turn(Home& home, const Turn* turn, Ran /*ran*/) noexcept override {
    this->leave(home, *turn, static_cast<Slot*>(reclaim(*turn->context, limit_id)));
  }

  // Slots are made as they are needed, so that a high limit costs nothing.
  void add_slot() {
    this->add(slots_.emplace_front(*this));
    --unmade_;
  }

  // Without memory, the limit is lower for a while.
  ACTIVO_DETAIL_RARE void try_to_add_slot() noexcept try {
    add_slot();
  } catch (const std::bad_alloc&) {
  }

  std::forward_list<Seat> slots_;
  std::size_t unmade_;
};

template <class Unused>
void add_flight_limit(Home& home, Object& object, const ObjectSettings& settings) {
  home.add_feature(object, std::make_unique<FlightLimit<Unused>>(object, settings.max_in_flight));
  object.extras()->has_permits = true;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
