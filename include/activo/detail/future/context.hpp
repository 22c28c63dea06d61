// What the current thread is doing for a scheduler. This is all that futures know of schedulers.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>

#include "activo/detail/base/failure.hpp"
#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/sync.hpp"
#include "activo/message.hpp"

namespace activo::detail {

class State;
struct Link;

struct Stall {
  State& awaited;
  Stall* next = nullptr;
  Stall* previous = nullptr;
};

// A scheduler, as its own workers see it.
class Host {
 public:
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  // The Scheduler, each worker thread and each object have a reference.
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // acq_rel, with itself: the last to let go sees what the others did.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  // Relaxed: a simulated clock is moved by the one thread that drives it.
  Clock::time_point now() const noexcept {
    return simulated_ ? virtual_now_.load(std::memory_order_relaxed) : clock_now();
  }
  bool is_simulated() const noexcept { return simulated_; }

  virtual std::size_t workers() const noexcept = 0;
  virtual bool is_cancelling() const noexcept = 0;
  virtual bool has_error_handler() noexcept = 0;
  virtual void report(const std::exception_ptr& error) noexcept = 0;
  // The calling worker is about to wait, so another should take over what it has sent.
  virtual void hand_over() noexcept = 0;
  // The calling worker starts or stops waiting for this scheduler's own work.
  virtual void set_stalled(Stall& stall, bool stalled) noexcept = 0;

 protected:
  explicit Host(bool simulated) noexcept : simulated_(simulated) {}
  virtual ~Host() = default;

  void set_now(Clock::time_point time) noexcept {
    virtual_now_.store(time, std::memory_order_relaxed);
  }

 private:
  const bool simulated_;
  Atomic<Clock::time_point> virtual_now_{clock_now()};
  Atomic<std::size_t> references_{1};
};

// An active object, as error messages see it.
class Named {
 public:
  virtual std::string name() const = 0;
  // How many of its calls can run at once.
  virtual std::size_t width() const noexcept { return 1; }

 protected:
  ~Named() = default;
};

// Where a call runs.
struct Place {
  Host* host = nullptr;
  const Named* object = nullptr;
};

// It lives on the stack while the continuation runs.
struct RunningContinuation {
  Chain<Link>& queue;          // The continuations that are to run after it.
  RunningContinuation* outer;  // The one inside whose wait it runs, if any.
  int depth = outer ? outer->depth + 1 : 1;
  Clock::duration waited{};  // How long its own waits have held up the queued ones.
};

struct Context {
  Place place;  // Null outside a worker.
  RunningContinuation* continuation = nullptr;
  const State* call = nullptr;  // The future of the running call or step.
  Chain<Link> deferred{};       // Continuations that the running one has set off.
  bool deferring = false;
  // The running code only borrows the thread, as a continuation does. It keeps `place.object` busy,
  // but is no call on it.
  bool is_guest = false;
  const Context* outer = nullptr;  // Where this thread was, if it drives a scheduler from there.
};

ACTIVO_DETAIL_SHARED inline Context& context() noexcept {
  static thread_local Context current;
  return current;
}

// Unlike a thread's id, it is never used again. It is not zero.
ACTIVO_DETAIL_SHARED inline std::uint64_t thread_serial() noexcept {
  static std::atomic<std::uint64_t> last{0};
  static thread_local const std::uint64_t serial = ++last;
  return serial;
}

// The object whose own code is running on this thread, if any.
inline const Named* calling_object() noexcept {
  return context().is_guest ? nullptr : context().place.object;
}

// For a failure that no future can show.
inline void report_unseen(const std::exception_ptr& error) noexcept {
  if (is_cancellation(error)) return;
  if (Host* const host = context().place.host) {
    host->report(error);
  } else {
    print_failure(error);
  }
}

}  // namespace activo::detail
