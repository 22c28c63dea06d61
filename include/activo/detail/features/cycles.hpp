// Breaks a cycle of waits in which no thread is blocked: a call in flight has a permit, and waits
// for work that needs that permit. The work that has not started is the one that fails.
//
// Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <array>
#include <exception>
#include <mutex>
#include <new>
#include <string>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/needs.hpp"
#include "activo/detail/seams/permits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Two searches can find one cycle from its two ends. This lets only one choose a victim.
ACTIVO_DETAIL_SHARED inline Mutex& choosing_victim() noexcept {
  alignas(Mutex) static std::array<char, sizeof(Mutex)> memory;
  // It is never destroyed, because the schedulers of static objects may need it.
  static Mutex& mutex = *new (memory.data()) Mutex;
  return mutex;
}

ACTIVO_DETAIL_ON_USE
class CycleSearch {
 public:
  // Returns whether `holder` waits for work that needs its permit.
  bool run(State& holder, Watch* watch) {
    State* last = nullptr;  // The latest work that has been found to wait for a permit.
    const char* last_text = nullptr;
    const auto needs_own_permit = [&](State& state, AwaitedPermit awaited) {
      // A pool's coroutine has a member, while its call may have a permit that is asked for first.
      const bool is_back =
          &state == &holder && last && last->place().object == holder.place().object;
      if (!is_back && !awaited.permit) return false;
      if (!is_back) others_.push(last = &pins_.add(state)), last_text = awaited.awaited_in_vain;
      if (!is_back && awaited.holder != &holder) return false;
      victim = last;
      awaited_in_vain_ = last_text;
      return true;
    };
    return needs(holder, needs_own_permit, watch);
  }

  std::exception_ptr error() const {
    constexpr std::size_t longest = 1000;
    const std::string own = "'" + victim->object_name() + "'";
    std::string route;
    for (State* const other : others_) {
      const std::string name = "'" + other->object_name() + "'";
      if (name != own && route.size() < longest && route.find(name) == std::string::npos)
        route += (route.empty() ? ", by way of " : ", ") + name;
    }
    return std::make_exception_ptr(
        Deadlock{"activo: deadlock: a call on " + own + " waits for " + awaited_in_vain_ + route});
  }

  State* victim = nullptr;

 private:
  Pins pins_;
  Stack<Later<State*, Unused>> others_;  // They wait for other permits.
  const char* awaited_in_vain_ = "";
};

// Returns whether there was a cycle.
ACTIVO_DETAIL_ON_USE
ACTIVO_DETAIL_RARE bool break_one_cycle(State& holder, Watch* watch) {
  if (!CycleSearch<Unused>{}.run(holder, watch)) return false;
  std::unique_lock lock{choosing_victim()};
  CycleSearch<Unused> search;
  if (!search.run(holder, nullptr)) return true;
  std::exception_ptr error = search.error();
  State& victim = *search.victim;
  victim.request_cancel();  // From now on it waits for no permit.
  lock.unlock();
  if (victim.cancel_with(error) || !victim.withdraw()) return true;
  const FutureState status = victim.store_error(std::exchange(error, nullptr));
  victim.end(status);
  return true;
}

template <class Unused>
ACTIVO_DETAIL_RARE void break_cycles(State& holder, Watch* watch) noexcept try {
  while (break_one_cycle<Unused>(holder, watch)) {
  }
} catch (const std::bad_alloc&) {
  report_unseen(std::current_exception());
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
