// What a coroutine knows of a pool: it keeps the member that it has started on.
#pragma once

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// One coroutine's use of one member. A message's option for `members_id` is a pointer to this.
class MemberUse {
 public:
  // Whether the calling thread, which is in a turn of the pool, has that member.
  virtual bool is_current() const noexcept = 0;

  // Call this before the coroutine's future ends, with no lock held. It frees this object.
  virtual void end() noexcept = 0;

 protected:
  ~MemberUse() = default;
};

// The class of each object that lends_turns().
class Lending : public Object {
 public:
  // No call gets the member of the running turn until the result has been ended.
  virtual MemberUse& keep_member(State& coroutine) = 0;

  bool lends_turns() const noexcept final { return true; }

 protected:
  using Object::Object;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
