// What the current thread is doing for a scheduler. This is all that futures know of schedulers.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>

#include "activo/detail/base/failure.hpp"
#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/sync.hpp"
#include "activo/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class State;
struct Link;

// A worker that waits for a future which needs that worker's own scheduler.
struct Stall {
  State& awaited;
  Stall* next = nullptr;
  Stall* previous = nullptr;
};

// How far the shutdown of a scheduler, or of one object, has got. A phase only ever moves to a
// later value, which is a stricter one.
enum class Phase { open, finishing, draining, cancelling };

// A scheduler, as its own workers see it.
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

  virtual bool has_error_handler() noexcept = 0;
  // Hands a failure that no future can show to the error handler, or prints it.
  virtual void report(const std::exception_ptr& error) noexcept = 0;
  // The calling worker is about to wait, so another worker should take over its queue.
  virtual void hand_over() noexcept = 0;
  // The calling worker sleeps until `state` has ended, or throws Deadlock. The scheduler implements
  // this, so that a file which only waits does not compile the search for deadlocks.
  virtual void sleep_on(State& state) = 0;
  // The calling worker starts or stops waiting for this scheduler's own work.
  virtual void set_stalled(Stall& stall, bool stalled) noexcept = 0;

 protected:
  explicit Host(bool simulated) noexcept : simulated_(simulated) {}
  virtual ~Host() = default;

  void set_phase(Phase next) noexcept { phase_.store(next, std::memory_order_release); }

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
  Host* host = nullptr;
  const Named* object = nullptr;
};

// A continuation that is running on this thread. The struct lives on the stack meanwhile.
struct RunningContinuation {
  Chain<Link>& queue;          // The continuations that are to run after this one.
  RunningContinuation* outer;  // The continuation inside whose wait this one runs, if any.
  int depth = outer ? outer->depth + 1 : 1;
  Clock::duration waited{};  // How long its waits have held up the queued continuations.
};

// How a thread waits when it may have to drive a scheduler meanwhile.
class Waiter {
 public:
  // Does the whole wait and returns whether `state` has ended, or returns nothing if the calling
  // thread has no scheduler to drive.
  virtual std::optional<bool> wait(State& state, Clock::duration span) = 0;

 protected:
  ~Waiter() = default;
};

// Each thread has one Context, and only that thread touches it.
struct Context {
  Place place;             // Null outside a worker.
  std::size_t worker = 0;  // The index of this thread among the workers of `place.host`.
  // How many of this worker's next sends may go ahead of older messages: see DepthFirst. Each
  // object that the worker makes adds two, for the first call to that object and for the answer.
  unsigned depth_first_sends = 0;
  // The running call's priority, if its object has inherit_priority().
  Priority inherited = Priority::normal;
  // The object whose failure is being reported, for this_call::object_name().
  const Named* failed_object = nullptr;
  // While continuations run on behalf of an object, this is that object. An object that is draining
  // accepts what they send as its own calls.
  const Named* acts_for = nullptr;
  RunningContinuation* continuation = nullptr;
  const State* call = nullptr;  // The future of the running call or step.
  Chain<Link> deferred{};  // Continuations that are due, and wait for the running code to finish.
  // Whether a Deferral or a running continuation is further up the stack.
  bool deferring = false;
  // The running code only borrows the thread, as a continuation does. Such code keeps
  // `place.object` busy, but does not count as a call on that object.
  bool is_guest = false;
  // While this thread drives a manual scheduler, the context that the thread had before.
  const Context* outer = nullptr;

  // Set on a thread that has made or driven a scheduler with no threads.
  Waiter* waiter = nullptr;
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

// The priority of work that the running code sets going without naming one.
inline Priority default_priority() noexcept {
  return context().is_guest ? Priority::normal : context().inherited;
}

// Reports a failure that no future can show: to the error handler on a worker, and otherwise to
// stderr.
ACTIVO_DETAIL_RARE inline void report_unseen(const std::exception_ptr& error) noexcept {
  if (is_cancellation(error)) return;
  Context& here = context();
  if (!here.place.host) return print_failure(error);
  const Named* const outer = here.failed_object;
  if (!outer) here.failed_object = here.place.object;
  here.place.host->report(error);
  here.failed_object = outer;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
