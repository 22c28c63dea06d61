// ObjectOptions::inherit_priority: the work that a message starts takes that message's priority.
#pragma once

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Inheritance final : public Feature {
 public:
  Inheritance() noexcept : Feature(inherit_id, hears_turn | hears_end) {}

 private:
  void on_turn(Home& /*home*/, Turn& turn) noexcept override {
    turn.context->inherited = turn.message->priority;
  }
  void after_turn(Home& /*home*/, const Turn* turn, Ran /*ran*/) noexcept override {
    turn->context->inherited = Priority::normal;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
