// Lets one processor run a message while the other processors of the process stand still, since a
// crash would end their work too. Each Dispatcher has one of these objects.
//
// That message's work may itself wait for another processor. So nobody waits for the others for
// longer than a `patience`, and then goes on beside them.
#pragma once

#include <cstddef>
#include <mutex>

#include "activo/mq/detail/client/time.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class ACTIVO_DETAIL_SHARED Neighbours {
 public:
  // Nobody is woken, so a processor that waits asks again this often.
  static constexpr Millis poll_interval{10};

  // A simulated processor has another clock, and so has no neighbours.
  explicit Neighbours(bool is_simulated) noexcept : all_(is_simulated ? none_ : of_process()) {}
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() { report(false, false); }

  // If this returns true, the processor counts as busy until it reports otherwise.
  bool may_claim(Clock::time_point now) noexcept {
    const std::lock_guard lock{all_.mutex};
    if (is_held_off(now)) return false;
    set_busy(true);
    return true;
  }

  // Asks the others to stand still. Returns whether the message may run now.
  bool may_run_alone(Clock::time_point now, Clock::duration patience) noexcept {
    const std::lock_guard lock{all_.mutex};
    if (is_held_off(now)) return false;
    if (all_.alone != this || all_.until != never) {
      all_.alone = this;
      all_.until = never;
      asked_ = now;
    }
    set_busy(false);
    if (all_.busy > 0 && now < asked_ + patience) return false;
    all_.until = now + patience;
    return true;
  }

  // `is_busy` is about the work that shares the processor, and `is_alone` about a message that does
  // not, whether it waits or runs.
  void report(bool is_busy, bool is_alone) noexcept {
    const std::lock_guard lock{all_.mutex};
    set_busy(is_busy);
    if (!is_alone && all_.alone == this) all_.alone = nullptr;
  }

 private:
  struct All {
    std::mutex mutex;  // Guards the rest.
    std::size_t busy = 0;
    const Neighbours* alone = nullptr;
    Clock::time_point until{};  // When the others may go on. It is `never` until the message runs.
  };

  static All& of_process() noexcept {
    static All shared;
    return shared;
  }

  bool is_held_off(Clock::time_point now) const noexcept {
    return all_.alone && all_.alone != this && now < all_.until;
  }

  void set_busy(bool is_busy) noexcept {
    if (is_busy != is_busy_) is_busy ? ++all_.busy : --all_.busy;
    is_busy_ = is_busy;
  }

  All none_;
  All& all_;
  bool is_busy_ = false;
  Clock::time_point asked_{};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
