// How a scheduler stops. Every step is taken under the locks of all its work queues.
//
//   1. The phase becomes `finishing`, `draining` or `cancelling`. From now on, sends from other
//      threads are refused. While it is `cancelling`, so are the workers' own, and no message
//      starts.
//   2. begin() lifts a suspension, and takes the first step of closing.hpp for each object.
//   3. The workers serve the queues as usual. Each that runs out of work calls advance(), which
//      goes on only if no message can run and no call is running. A call that only waits for this
//      scheduler does not count as running, since it may be waiting for what is cancelled below.
//   4. While it is `finishing`: back to 3 if a task or a coroutine is on its way, or if there is
//      something to give up. Otherwise back to 1, to drain.
//   5. Nothing can open a guard any more. So the guarded calls are asked a last time, and cancelled
//      on a no. If there are none, the timers of within() are cancelled. Back to 3.
//   6. Once those are gone too, advance() closes the inboxes. If a sender that had missed step 1
//      was quicker, it is back to 3.
//   7. The scheduler has stopped. The workers drop the handlers and end. From now on, whoever drops
//      the last proxy to an object, or shuts the object down, destroys it.
#pragma once

#include <cstddef>

#include "activo/detail/scheduler/closing.hpp"
#include "activo/detail/scheduler/work_queues.hpp"

namespace activo::detail {

class ShutdownSteps {
 public:
  // Under any one lock.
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

  // Steps 3 to 6. Returns true if it has finished, and is to drain now.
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
        for_idle_objects(queues, Closing::cut_all) || running > 0) {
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
  // Returns whether `step` has returned true for any.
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

  // The object that says yes is asked first the next time.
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
  std::size_t asked_first_ = 0;  // The index of a queue.
  bool stopped_ = false;
};

}  // namespace activo::detail
