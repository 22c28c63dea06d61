// What the current thread is doing for a scheduler. This is all that futures know of schedulers.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "activo/detail/base/failure.hpp"
#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/sync.hpp"
#include "activo/detail/base/time.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

enum class FutureState { pending, running, suspended, succeeded, failed, cancelled };

class Scheduler;

namespace detail {

class Object;
class Permit;
class State;
class Wait;
class Watch;
class WorkQueue;
struct Context;
struct FutureCode;
struct Link;
struct Stall;
struct Survey;

// How far the shutdown of a scheduler, or of one object, has got. A phase only ever moves to a
// later value, which is a stricter one.
enum class Phase : std::uint8_t { open, finishing, draining, cancelling };

// A scheduler, as futures and its own workers see it.
class Host {
 public:
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // The Scheduler, each worker thread and the scheduler's objects hold references. Adding one is
  // relaxed, because the caller holds one already.
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // This acq_rel pairs with itself, so the thread that deletes sees the other threads' writes.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // The load is relaxed, because the time publishes nothing else. Only the thread that drives a
  // simulated scheduler moves its clock.
  Clock::time_point now() const noexcept {
    return simulated_ ? virtual_now_.load(std::memory_order_relaxed) : clock_now();
  }
  bool is_simulated() const noexcept { return simulated_; }

  // The load is relaxed, because the phase changes only under the locks of all work queues. A
  // sender that holds no lock may still see `open`. Its message then either meets a closed inbox
  // and is refused, or reaches a worker.
  bool is_stopping() const noexcept {
    return phase_.load(std::memory_order_relaxed) != Phase::open;
  }
  // The acquire pairs with the release in set_phase().
  Phase phase() const noexcept { return phase_.load(std::memory_order_acquire); }
  bool is_cancelling() const noexcept { return phase() == Phase::cancelling; }

  virtual std::size_t workers() const noexcept = 0;
  virtual bool has_threads() const noexcept = 0;

  // Hands a failure that no future can show to the error handler, or prints it.
  virtual void report(const std::exception_ptr& error) noexcept = 0;
  // The calling worker is about to wait, so another worker should take over its queue.
  virtual void hand_over() noexcept = 0;
  // What `state` waits for without a link, if anything. The result has a pin.
  virtual State* pin_hidden_input(State& state, Watch& watch) = 0;
  // Some thread has waited for this scheduler's work for a second.
  virtual void note_long_wait() noexcept = 0;

  // False while the scheduler is suspended, or is manual and has never been driven.
  virtual bool runs_by_itself() const noexcept = 0;
  // The calling worker starts or stops waiting for this scheduler's own work.
  virtual void set_stalled(Stall& stall, bool stalled) noexcept = 0;

  // The three functions below are about the shutdown of `closing`, or with null of the scheduler.

  // Lists the unfinished work, for the inquiry of that shutdown or of another.
  virtual void survey(Object* closing, Survey& survey, bool is_for_other) = 0;
  // Another shutdown has found the two waiting for each other.
  virtual void note_cycle(Object* closing) noexcept = 0;
  // Says on stderr what keeps the shutdown going.
  virtual void tell_what_keeps(Object* closing) noexcept = 0;

  // A plugin may have a copy of activo of its own, with its own Context for each thread. These two
  // functions are run by the copy that made the scheduler, which knows what its threads are doing.
  virtual const Context& context_of_caller() const noexcept = 0;
  virtual bool wait_here(Wait& wait) = 0;

  // Null once the Scheduler has been destroyed. Relaxed: it is set before any message is sent.
  Atomic<Scheduler*> owner{nullptr};

 protected:
  explicit Host(bool simulated) noexcept : simulated_(simulated) {}
  virtual ~Host() = default;

  void set_phase(Phase phase) noexcept { phase_.store(phase, std::memory_order_release); }

  void set_now(Clock::time_point time) noexcept {
    virtual_now_.store(time, std::memory_order_relaxed);
  }

 private:
  const bool simulated_;
  Atomic<Phase> phase_{Phase::open};
  Atomic<Clock::time_point> virtual_now_{clock_now()};
  Atomic<std::size_t> references_{1};
};

// An active object, as error messages and the search for deadlocks see it.
class Named {
 public:
  virtual std::string name() const = 0;
  // How many of the object's calls can run at once. Only a pool can run more than one.
  virtual std::size_t width() const noexcept { return 1; }
  // The stricter of the object's own phase and its scheduler's.
  virtual Phase phase() const noexcept = 0;

 protected:
  ~Named() = default;
};

// Where a call runs: a scheduler, and one of its objects.
struct Place {
  // Whether `other` is this object, or is on this scheduler if `object` is null.
  bool contains(Place other) const noexcept {
    return other.host == host && (!object || other.object == object);
  }

  Host* host = nullptr;
  const Named* object = nullptr;
};

// A continuation that is running on this thread. The struct lives on the stack meanwhile.
struct RunningContinuation {
  Chain<Link>& queue;          // The continuations that are to run after this one.
  RunningContinuation* outer;  // The continuation inside whose wait this one runs, if any.
  int depth = outer ? outer->depth + 1 : 1;
  Clock::time_point waits_since = never;  // When it first waited with others queued behind it.
};

// Each thread has one Context, and only that thread touches it.
struct Context {
  Place place;                     // Null outside a worker.
  std::size_t worker = 0;          // The index of this thread among the workers of `place.host`.
  WorkQueue* own_queue = nullptr;  // That worker's queue.
  // How many of this worker's next sends may go ahead of older messages: see DepthFirst. Each
  // object that the worker makes adds two, for the first call to that object and for the answer.
  unsigned depth_first_sends = 0;
  // The running call's priority, if its object has inherit_priority().
  Priority inherited = Priority::normal;
  // The object whose failure is being reported, for this_call::object_name().
  const Named* failed_object = nullptr;
  // While a continuation runs, the call that attached it. The shutdown of that call's object or
  // scheduler accepts what the continuation sends. Both may be gone, so they are only compared.
  Place acts_for;
  // Whose error handler is to get the failures that arise here: this worker's scheduler, or else
  // the one whose future has set off the running continuation. It may be gone.
  const Host* reports_to = nullptr;
  Permit* permit = nullptr;  // The first that the running call has, if any.
  Object* runner = nullptr;  // Where a feature that lends turns notes Turn::runner.
  RunningContinuation* continuation = nullptr;
  const State* call = nullptr;  // The future of the running call or step.
  Chain<Link> deferred{};  // Continuations that are due, and wait for the running code to finish.
  // Whether a Deferral or a running continuation is further up the stack.
  bool deferring = false;
  // The running code only borrows the thread, as a continuation does. Such code keeps
  // `place.object` busy, but does not count as a call on that object.
  bool is_guest = false;
  bool is_in_coroutine = false;
  bool is_reporting = false;    // An error handler is further up the stack.
  bool has_warned = false;      // Of a continuation that holds up those which are queued now.
  bool has_given_way = false;   // Its last wait that gives way could never have ended.
  unsigned waits_in_a_row = 0;  // Since the thread last sent a message through an inbox.

  // While this thread drives a manual scheduler, the context that the thread had before.
  const Context* outer = nullptr;

  // How the thread waits, if it is a worker or has made or driven a scheduler with no threads.
  bool (*waiter)(Wait& wait) = nullptr;
  // The code of this copy of activo. It is set if `waiter` or `continuation` is, since a wait then
  // needs this Context, whichever copy has made the awaited state.
  const FutureCode* code = nullptr;
};

ACTIVO_DETAIL_SHARED inline Context& context() noexcept {
  static thread_local Context current;
  return current;
}

// A number for the calling thread, which is not zero. Unlike a std::thread::id, the number is never
// given to another thread.
ACTIVO_DETAIL_SHARED inline std::uint64_t thread_serial() noexcept {
  static std::atomic<std::uint64_t> last{0};
  static thread_local const std::uint64_t serial = ++last;
  return serial;
}

// Whether this thread is a worker of `host`, also if it drives another scheduler from there.
inline bool is_worker_of(const Host& host) noexcept {
  const Context* at = &context();
  while (at && at->place.host != &host) at = at->outer;
  return at != nullptr;
}

// The object whose own code is running on this thread, if any.
inline const Named* calling_object() noexcept {
  return context().is_guest ? nullptr : context().place.object;
}

// The call that the running code belongs to, or acts for.
inline Place calling_place() noexcept {
  return calling_object() ? context().place : context().acts_for;
}

// Sets Context::acts_for for as long as it lives, unless `call` is null.
class ActingFor {
 public:
  explicit ActingFor(Place call) noexcept {
    if (call.host) context().acts_for = call;
  }
  ActingFor(const ActingFor&) = delete;
  ActingFor& operator=(const ActingFor&) = delete;
  ~ActingFor() { context().acts_for = outer_; }

 private:
  Place outer_ = context().acts_for;
};

// In a plugin that has its own copy of activo, the worker has set another copy's Context. While
// this object lives, the plugin's own shows the turn too, so that a coroutine finds its object.
class OnTurnOf {
 public:
  explicit OnTurnOf(Place turn) noexcept {
    if (!outer_.object) context().place = turn;
  }
  OnTurnOf(const OnTurnOf&) = delete;
  OnTurnOf& operator=(const OnTurnOf&) = delete;
  ~OnTurnOf() { context().place = outer_; }

 private:
  Place outer_ = context().place;
};

// The priority of work that the running code sets going without naming one.
inline Priority default_priority() noexcept {
  return context().is_guest ? Priority::normal : context().inherited;
}

// Hands a failure to the error handler of `blamed`, or prints it. A failure that arises inside a
// handler is printed, or a handler whose own call is refused would be called for ever.
ACTIVO_DETAIL_RARE inline void report_to(Place blamed, const std::exception_ptr& error) noexcept {
  Context& here = context();
  if (!blamed.host || here.is_reporting) return print_failure(error);
  const Named* const outer = std::exchange(here.failed_object, blamed.object);
  here.is_reporting = true;
  blamed.host->report(error);
  here.is_reporting = false;
  here.failed_object = outer;
}

// Reports a failure of the running code that no future carries.
inline void report_unseen(const std::exception_ptr& error,
                          Place blamed = context().place) noexcept {
  if (!is_cancellation(error)) report_to(blamed, error);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
