// What the class Scheduler asks of the kernel. The members mean what Scheduler's do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "activo/detail/seams/order.hpp"
#include "activo/detail/seams/port.hpp"
#include "activo/stats.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Only the thread that drives may call run() and advance().
class ManualControls {
 public:
  // Runs up to `most` messages, within `budget`. Returns how many ran. Once a shutdown has begun,
  // the outermost call ignores both limits and completes the shutdown.
  virtual std::size_t run(std::size_t most, Clock::duration budget, bool may_nest) noexcept = 0;
  // Runs what is ready and moves the clock on by `span`, from timer to timer. It stops early once
  // `state`, if there is one, has ended. An endless span leaves the clock at the last timer.
  // Returns whether any message ran.
  virtual bool advance(Clock::duration span, const State* state) noexcept = 0;
  virtual void on_wake(std::function<void()>&& callback) = 0;
  virtual std::optional<Clock::time_point> next_timer() noexcept = 0;

 protected:
  ~ManualControls() = default;
};

class Feature;

// What Controls::show_objects() calls, under the locks of all queues.
class Onlooker {
 public:
  // Returns false if it has seen the object before.
  virtual bool see(Object& object) noexcept = 0;

  // `worker` and `number` together tell one turn from all others.
  virtual void see_turn(Object& object, std::size_t worker, std::uint64_t number) noexcept = 0;

 protected:
  ~Onlooker() = default;
};

// Any thread may use it.
class Controls {
 public:
  virtual void set_strategy(const OrderMaker& strategy) = 0;
  virtual void set_suspended(bool suspended) noexcept = 0;
  virtual void set_error_handler(std::function<void(std::exception_ptr)>&& handler) = 0;
  virtual void wait_idle() = 0;
  virtual void shut_down(Phase phase) noexcept = 0;
  // What the Scheduler's destructor does.
  virtual void abandon() noexcept = 0;
  virtual SchedulerStats stats() noexcept = 0;

  // Shows each object that has work, and some that have just had some, and then each running turn.
  virtual void show_objects(Onlooker& onlooker) noexcept = 0;

  // Sets the feature that hears of all objects, or with null removes it. Returns false if there is
  // one already. It is called under several locks at once, and hears of each message as it is sent.
  virtual bool set_observer(Feature* observer) noexcept = 0;

 protected:
  ~Controls() = default;
};

// What a Scheduler owns for a feature.
struct Attachment {
  virtual ~Attachment() = default;
};

// What a Scheduler keeps between snapshots of its objects. It is plain data, because the plugin
// that takes one may be unloaded before the Scheduler is destroyed.
struct SeenTurns {
  struct Seen {
    std::size_t worker;
    std::uint64_t number;
    Clock::time_point since;
  };

  Mutex mutex;  // Guards the turns.
  std::vector<Seen> turns;
};

struct Kernel {
  Ref<Port> port;
  Controls* controls;
  ManualControls* manual;  // Null if the scheduler has threads.
};

// From SchedulerOptions.
struct Setup {
  std::string_view name;
  // Each worker thread calls this first, if it is set.
  void (*on_start)(void* data, std::size_t worker) noexcept = nullptr;
  void* data = nullptr;
};

// These are defined through kernel/definitions.hpp.
ACTIVO_DETAIL_ON_USE
Kernel start_threads(std::size_t workers, const OrderMaker& strategy, const Setup& setup);
ACTIVO_DETAIL_ON_USE
Kernel make_manual(const OrderMaker& strategy, bool simulated, std::uint64_t seed,
                   std::string_view name);

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
