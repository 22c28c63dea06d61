// The number of each feature of an object. The kernel calls an object's features in this order.
#pragma once

#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// It swaps a turn's message, so it comes before those that look at the message.
inline constexpr FeatureId construction_id = 0;

// Only the numbers up to 7 can hold messages.
inline constexpr FeatureId keys_id = 1;
inline constexpr FeatureId own_order_id = 2;
// It comes before the guards, so that none is asked about an object that is half-way through a
// call.
inline constexpr FeatureId limit_id = 3;
inline constexpr FeatureId guards_id = 4;
inline constexpr FeatureId members_id = 5;

inline constexpr FeatureId capacity_id = 8;
inline constexpr FeatureId replace_id = 9;
inline constexpr FeatureId lender_id = 10;
inline constexpr FeatureId inherit_id = 11;
inline constexpr FeatureId views_id = 12;
inline constexpr FeatureId trace_id = 13;

// Tells the capacity that a message starts or stops waiting for a permit, if the message counts
// towards that. Returns whether a wait for room now needs a permit.
inline bool note_permit_wait(Message& message, bool waits) noexcept {
  return message.has(Message::counted) &&
         message.object->extras()->find(capacity_id)->on_permit_wait(message, waits);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
