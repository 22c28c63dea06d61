// How a scheduler stops. Every step is taken under the locks of all its work queues.
//
//   1. The phase becomes `draining` or `cancelling`. From now on, sends from other threads are
//      refused. While it is `cancelling`, so are the workers' own, and no message starts.
//   2. begin() lifts a suspension, wakes each sleeping message (to be cancelled, unless it is due),
//      has each guard asked again, and turns away the senders that wait for room.
//   3. The workers serve the queues as usual. Each that runs out of work calls advance().
//   4. Once no message can run and no call is running, nothing can open a guard. So advance() has
//      the guarded calls asked a last time, and cancelled on a no. A call that only waits for this
//      scheduler does not count as running, since it may be waiting for one of those. Back to 3.
//   5. Once no guarded call is left either, advance() closes the inboxes. If a sender that had
//      missed step 1 was quicker, it is back to 3.
//   6. The scheduler has stopped. The workers drop the handlers and end. From now on, whoever drops
//      the last proxy to an object destroys it.
#pragma once

#include <cstddef>

#include "activo/detail/scheduler/work_queues.hpp"

namespace activo::detail {

class ShutdownSteps {
 public:
  // Under any one lock.
  bool has_stopped() const noexcept { return stopped_; }

  // Step 2.
  ACTIVO_DETAIL_RARE static void begin(WorkQueue& queue, Clock::time_point now) noexcept {
    queue.stopping = true;
    queue.paused = false;
    for (ObjectExtras* extras = queue.lifetimes.with_extras.front(); extras;
         extras = extras->next) {
      for (MessageOptions* next = extras->timed.front(); extras->sleepers > 0;) {
        MessageOptions& options = *std::exchange(next, next->next);
        if (!options.asleep) continue;
        options.cut_short = options.due > now;
        queue.wake(options);
      }
      queue.ready.push_all(extras->guarded.take_all());
      if (extras->capacity) extras->capacity->close();
    }
  }

  void set_stalled(Stall& stall, bool stalled) noexcept {
    stalled ? stalls_.push(stall) : stalls_.erase(stall);
  }

  // Steps 4 and 5.
  ACTIVO_DETAIL_RARE void advance(WorkQueues& queues) noexcept {
    std::size_t running = 0;
    for (WorkQueue& queue : queues) {
      if (queue.has_spare_work()) return;
      running += queue.running;
    }
    if (stopped_ || running == queues.size() || running > count_stalled()) return;
    bool guards_left = false;
    for (WorkQueue& queue : queues) {
      for (ObjectExtras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        if (at->object.running == 0) guards_left |= Lifetimes::ask_guards_finally(*at, queue.ready);
      }
    }
    if (guards_left || running > 0) return;
    stopped_ = true;
    for (WorkQueue& queue : queues) stopped_ = stopped_ && queue.inbox.close();
    if (stopped_) return;
    for (WorkQueue& queue : queues) queue.inbox.reopen();
  }

 private:
  std::size_t count_stalled() const noexcept {
    std::size_t count = 0;
    for (const Stall* stall = stalls_.front(); stall; stall = stall->next) {
      if (!stall->awaited.ended()) ++count;
    }
    return count;
  }

  List<Stall> stalls_;
  bool stopped_ = false;
};

}  // namespace activo::detail
