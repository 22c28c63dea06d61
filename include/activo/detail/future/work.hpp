// What the work behind a future is, as waits, cancels and shutdowns see it. Each kind of future
// overrides what applies to it. Any thread may call these functions.
#pragma once

#include <cstddef>

#include "activo/detail/future/link.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Message;
class Permits;
struct Obstacle;

// It is a template so that, under separate compilation, one file compiles its many small functions.
ACTIVO_DETAIL_ON_USE
class Work {
 public:
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  // What the work waits for

  // The links that this state owns, by index, and null past the last.
  virtual Link* input(std::size_t /*index*/) noexcept { return nullptr; }
  // Whether the state can end as soon as any one input has ended.
  virtual bool needs_any_input() const noexcept { return false; }
  // Whether the state may later wait for a future that is not yet among its inputs.
  virtual bool may_change_inputs() const noexcept { return false; }
  // Where the state's own work runs. Null if it has no work that needs a scheduler.
  virtual Place place() const noexcept { return {}; }
  // The scheduler on whose clock the state ends by itself, whatever becomes of its input.
  virtual Host* time_limit() const noexcept { return nullptr; }
  // The message that is to end this state, if there is one.
  virtual Message* message() noexcept { return nullptr; }
  // For a shutdown: says why a state that waits for no input has not ended.
  virtual void describe(Obstacle& /*obstacle*/, Watch& /*watch*/) {}
  // Adds the permits of which one must be released before the state can end, if there are such.
  // `watch`, if any, goes off when they may have changed.
  virtual void find_permits(Permits& /*found*/, Watch* /*watch*/) {}
  // Whether the state stands only for a wait, as for a time or for room, which a drain cuts short.
  virtual bool is_pause() const noexcept { return false; }
  // True for a coroutine, which refers to the arguments of the call that started it.
  virtual bool borrows_arguments() const noexcept { return false; }

  // Changing the work

  // For cancel(): claims the state and destroys its work, unless that work has started. If this
  // returns true, the caller must end the state.
  virtual bool withdraw() noexcept = 0;
  // For work that withdraw() only asks to cancel: has it fail with `error` instead. Returns false
  // for any other work.
  virtual bool cancel_with(const std::exception_ptr& /*error*/) noexcept { return false; }

  // For work outside activo that may use its waiter's memory until it ends: asks it to end soon,
  // and with `drops_result` to end as cancelled in any case. Returns false for any other work.
  // Such work must also be a pause.
  virtual bool interrupt(bool /*drops_result*/) noexcept { return false; }

  // Destroys the callable and its arguments, for the thread that has claimed the state.
  virtual void destroy_arguments() noexcept {}
  // Whether the state waits for its first input even after a cancel(), and then ends as that input
  // did. A cancel() passes to no other input of such a state.
  virtual bool mirrors_input() const noexcept { return false; }
  // For a continuation, the link that sets it off. It ends unrun if a cancel is requested by then.
  virtual Link* trigger() noexcept { return nullptr; }
  // Whether a cancel() of the state passes on to its inputs at present.
  virtual bool passes_cancel_on() const noexcept { return true; }
  // Gives the state's own work another priority, and returns whether that changed anything.
  virtual bool set_priority(Priority /*priority*/, bool /*only_if_higher*/) { return false; }
  // Makes claimed work go on as if `source`, for which it waits through `link`, had been cancelled.
  // Returns false if the state cannot do that.
  virtual bool stop_waiting_for(Link& /*link*/, State& /*source*/) noexcept { return false; }

  // For forwarding.hpp: the link to a future whose outcome this state merely passes on.
  virtual Link* forwarding_link() noexcept { return nullptr; }
  // The state has ended after it waited through such a link.
  virtual void after_forwarding() noexcept {}

  // What the work is told

  // A thread that waits for this state, or for a future that is chained to it, calls on_alarm()
  // once this time has come. After that call, the time must be `never`.
  virtual Clock::time_point alarm() const noexcept { return never; }
  virtual void on_alarm() noexcept {}
  // A thread starts (`step` is 1) or stops (-1) waiting for this very state.
  virtual void count_waiter(int /*step*/) noexcept {}

  // The source of `link` is about to end in `status`, or follow() has found that it has. The link
  // may fire much later, behind other continuations, so a state that cares when or in what order
  // its inputs end notes that here. This may run under the source's lock, so it must be brief.
  virtual void on_input_ending(const Link& /*link*/, FutureState /*status*/) noexcept {}

  // These two are called only after be_attentive(), on a state that has not ended. Another state
  // has begun to wait for it, and becomes attentive too if this returns true.
  virtual bool on_followed() noexcept { return true; }
  // Its last handle is about to go.
  virtual void on_forgotten() noexcept {}
  // The state has come to depend on an attentive one, directly or through others.
  virtual void on_attentive_input() noexcept {}

 protected:
  Work() = default;
  virtual ~Work() = default;
};

#ifdef ACTIVO_SEPARATE_COMPILATION
extern template class Work<>;
#endif

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
