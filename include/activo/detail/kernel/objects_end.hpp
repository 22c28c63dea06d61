// The future of an object's shutdown. It ends after the destructor, and cannot be cancelled.
#pragma once

#include <atomic>

#include "activo/detail/future/value.hpp"
#include "activo/detail/kernel/findings.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class ObjectsEnd final : public Value<void>, public Pooled<ObjectsEnd<Unused>> {
 public:
  // The object owns this state, so there is no reference in the other direction.
  explicit ObjectsEnd(Object& object) noexcept : object_(object), place_(object.place()) {
    claim_to_run();
  }

  Place place() const noexcept override { return place_; }

  void describe(Obstacle& obstacle, Watch& /*watch*/) override {
    obstacle.object = object();
    if (obstacle.object) obstacle.kind = Obstacle::Kind::end;
  }

  // Relaxed: the time publishes nothing.
  Clock::time_point alarm() const noexcept override {
    return long_from_.load(std::memory_order_relaxed);
  }

  void on_alarm() noexcept override {
    if (long_from_.exchange(never, std::memory_order_relaxed) == never) return;
    if (const Ref<Object> closing = object()) closing->port().tell_what_keeps(closing.get());
  }

 private:
  // Null once the state has ended.
  Ref<Object> object() noexcept {
    Ref<Object> alive;
    while_placed([&] { alive = Ref<Object>::share(&object_); });
    return alive;
  }

  Object& object_;
  const Place place_;
  Atomic<Clock::time_point> long_from_{clock_now() + long_shutdown};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
