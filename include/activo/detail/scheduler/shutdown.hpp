// How a scheduler stops. Every step is taken under the locks of all its work queues.
//
//   1. The phase becomes `finishing`, `draining` or `cancelling`. After that, sends from other
//      threads are refused. In `cancelling`, the workers' own sends are refused too, and no message
//      starts.
//   2. begin() resumes a suspended scheduler, and takes step 1 of closing.hpp for each object.
//   3. The workers serve the queues as usual. Each worker that runs out of work calls advance(),
//      which goes on only if no message can run and no call is running. A call that only waits for
//      this scheduler does not count as running, because it may be waiting for something that the
//      steps below cancel.
//   4. In `finishing`, go back to step 3 if a task or a coroutine can still make progress, or if
//      Closing::give_up() has cancelled something. Otherwise go back to step 1, with `draining`.
//   5. Nothing can open a guard any more. So the guards of the held calls are asked a last time,
//      and the calls that they refuse are cancelled. If no call is held, the timers of within() are
//      cancelled. If there are none, an object's own shutdown stops waiting for room on another
//      scheduler. In each case, go back to step 3.
//   6. Once those are gone too, advance() closes the inboxes. If a sender that missed step 1 has
//      pushed a message meanwhile, advance() admits the message and goes back to step 3.
//   7. The scheduler has stopped. The workers drop the error handler and end. After that, an object
//      is destroyed by the thread that drops its last proxy or shuts it down.
#pragma once

#include <cstddef>

#include "activo/detail/scheduler/closing.hpp"
#include "activo/detail/scheduler/work_queues.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ShutdownSteps {
 public:
  // The caller holds the lock of at least one queue.
  bool has_stopped() const noexcept { return stopped_; }

  // Step 2.
  ACTIVO_DETAIL_RARE static void begin(WorkQueues& queues, Phase phase) noexcept {
    for (WorkQueue& queue : queues) {
      queue.stopping = phase >= Phase::draining;
      queue.paused = false;
      for (ObjectExtras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        Closing::begin(queue, *at);
      }
    }
    queues.choose_one_or_many();
  }

  void set_stalled(Stall& stall, bool stalled) noexcept {
    stalled ? stalls_.push(stall) : stalls_.erase(stall);
  }

  // Steps 3 to 6. Returns true if `finishing` is over, so that the caller must begin `draining`.
  ACTIVO_DETAIL_RARE bool advance(WorkQueues& queues, Host& host) noexcept {
    std::size_t running = 0;
    for (WorkQueue& queue : queues) {
      if (queue.has_spare_work()) return false;
      running += queue.running;
    }
    if (stopped_ || running >= queues.size() || running > count_stalled()) return false;
    if (host.phase() == Phase::finishing) {
      return !goes_on(queues, host) && !for_idle_objects(queues, Closing::give_up);
    }
    if (for_idle_objects(queues, Closing::ask_guards_finally) ||
        for_idle_objects(queues, Closing::cut_all) ||
        for_idle_objects(queues, Closing::leave_own_waits) || running > 0) {
      return false;
    }
    stopped_ = true;
    for (WorkQueue& queue : queues) stopped_ = stopped_ && queue.inbox.close();
    if (stopped_) return false;
    for (WorkQueue& queue : queues) {
      queue.inbox.reopen();
      queue.collect();
    }
    // The mail may bring no work, as when its object is closed. No worker would then call this
    // function again. The recursion ends, because only senders that missed step 1 can cause it.
    return advance(queues, host);
  }

 private:
  // Calls `step` for each object that has extras and is not running. Returns whether any of those
  // calls returned true.
  ACTIVO_DETAIL_RARE static bool for_idle_objects(WorkQueues& queues,
                                                  bool (*step)(WorkQueue&,
                                                               ObjectExtras&)) noexcept {
    bool any = false;
    for (WorkQueue& queue : queues) {
      for (ObjectExtras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        if (at->object.running == 0) any = step(queue, *at) || any;
      }
    }
    return any;
  }

  // Whether a task or a coroutine can still make progress, or a blocked worker waits only for a
  // time. The object that answers yes is asked first the next time, since it is likely to answer
  // yes again.
  ACTIVO_DETAIL_RARE bool goes_on(WorkQueues& queues, Host& host) noexcept {
    for (std::size_t i = 0; i < queues.size();
         ++i, asked_first_ = (asked_first_ + 1) % queues.size()) {
      List<ObjectExtras>& objects = queues[asked_first_].lifetimes.with_extras;
      for (ObjectExtras* at = objects.back(); at; at = objects.before(*at)) {
        if (!Closing::goes_on(queues[asked_first_], *at, {&host, nullptr})) continue;
        objects.erase(*at);
        objects.push(*at);
        return true;
      }
    }
    const Finishing finishing{{&host, nullptr}};
    for (const Stall* stall = stalls_.front(); stall; stall = stall->next) {
      if (finishing.is_timed(stall->awaited)) return true;
    }
    return false;
  }

  std::size_t count_stalled() const noexcept {
    std::size_t count = 0;
    for (const Stall* stall = stalls_.front(); stall; stall = stall->next) {
      if (!stall->awaited.ended()) ++count;
    }
    return count;
  }

  List<Stall> stalls_;
  std::size_t asked_first_ = 0;  // The queue that goes_on() looks at first.
  bool stopped_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
