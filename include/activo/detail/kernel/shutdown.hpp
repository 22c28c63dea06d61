// How a scheduler stops. Every step is taken under the locks of all its work queues.
//
//   1. The phase becomes `finishing`, `draining` or `cancelling`. After that, sends from other
//      threads are refused, except from the continuations that the scheduler's own calls attached.
//      In `cancelling`, all sends are refused, and no message starts.
//   2. begin() resumes a suspended scheduler, and takes step 1 of closing.hpp for each object.
//   3. The workers serve the queues as usual. Each worker that runs out of work calls advance(),
//      which goes on only if no message can run and no call is running. A call that only waits for
//      this scheduler does not count as running, because it may be waiting for something that the
//      steps below cancel.
//   4. advance() takes steps 2 to 5 of closing.hpp, each for all objects together. It goes back to
//      step 3 after any that has made work, and to step 1 once `finishing` is over.
//   5. Once no work is left, advance() closes the inboxes. If a sender that missed step 1 has
//      pushed a message meanwhile, advance() admits the message and goes back to step 3.
//   6. The scheduler has stopped, and the workers end. After that, an object is destroyed by the
//      thread that drops its last proxy or shuts it down.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "activo/detail/kernel/closing.hpp"
#include "activo/detail/kernel/work_queues.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ShutdownSteps {
 public:
  // The caller holds the lock of at least one queue.
  bool has_stopped() const noexcept { return stopped_; }

  // Step 2.
  ACTIVO_DETAIL_RARE void begin(WorkQueues& queues, Phase phase) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    for (WorkQueue& queue : queues) {
      if (phase >= Phase::draining) queue.index_if_open = ~std::size_t{0};
      queue.set(WorkQueue::is_paused, false);
      for (Extras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        Closing::begin(queue, *at);
      }
    }
    queues.choose_one_or_many();
    findings.doubt();
  }

  void set_stalled(Stall& stall, bool stalled) noexcept {
    stalled ? stalls_.push(stall) : stalls_.erase(stall);
  }

  // Lists the unfinished work for an Inquiry.
  ACTIVO_DETAIL_RARE void survey(WorkQueues& queues, Survey& survey) ACTIVO_DETAIL_UNDER_LOCK {
    std::size_t in_calls = 0;
    for (WorkQueue& queue : queues) {
      in_calls += queue.running - queue.chores;
      survey.is_busy = survey.is_busy || queue.first_spare();
    }
    survey.turns = count_turns(queues);
    survey.is_busy = survey.is_busy || in_calls > count_stalled() ||
                     (survey.phase == Phase::finishing && is_sure_to_go_on(queues));
    for (std::size_t i = 0; i < queues.size() && !survey.is_busy; ++i) {
      for (Extras* at = queues[i].lifetimes.with_extras.front(); at; at = at->next) {
        Closing::survey(*at, false, survey);
      }
    }
    if (survey.phase == Phase::cancelling) return;
    for (const Stall* stall = stalls_.front(); stall && !survey.is_busy; stall = stall->next) {
      survey.add(stall->awaited, Survey::Kind::worker);
    }
  }

  // Steps 3 to 5. Returns true if `finishing` is over, so that the caller must begin `draining`.
  ACTIVO_DETAIL_RARE bool advance(WorkQueues& queues,
                                  Host& host) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    std::size_t running = 0;
    for (WorkQueue& queue : queues) {
      if (queue.has_spare_work()) return false;
      running += queue.running;
    }
    if (stopped_ || running >= queues.size() || running > count_stalled()) return false;
    for (WorkQueue& queue : queues) {
      if (std::exchange(queue.has_dropped_flight, false)) findings.doubt();
    }
    const Phase phase = host.phase();
    const Answer answer = findings.answer_after(count_turns(queues));
    if (answer == Answer::goes_on) return false;
    if (phase == Phase::finishing && is_sure_to_go_on(queues)) return false;
    if (answer == Answer::unknown && has_waiting_work(queues, phase)) {
      findings.start_asking();
      queues[0].set(WorkQueue::has_inquiry, true);
      return false;
    }
    if (phase == Phase::finishing) {
      return !for_idle_objects(queues, Closing::give_up) && answer != Answer::cycle;
    }
    if (for_idle_objects(queues, Closing::give_up_held) || answer == Answer::cycle) return false;
    bool has_cut = for_idle_objects(queues, Closing::cut_all);
    for (WorkQueue& queue : queues) has_cut = queue.timers.cut_alarms() || has_cut;
    if (has_cut) return false;
    if (for_idle_objects(queues, Closing::drop_flights)) return advance(queues, host);
    if (running > 0) return false;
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

  Findings findings;

 private:
  using Answer = Findings::Answer;

  static std::uint64_t count_turns(WorkQueues& queues) noexcept {
    std::uint64_t turns = 0;
    for (const WorkQueue& queue : queues) turns += queue.turns;
    return turns;
  }

  bool has_waiting_work(WorkQueues& queues, Phase phase) const noexcept {
    for (WorkQueue& queue : queues) {
      for (Extras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        if (Closing::has_waiting_work(*at)) return true;
      }
    }
    return stalls_.front() != nullptr && phase != Phase::cancelling;
  }

  // Calls `step` for each object that has extras and is not running. Returns whether any of those
  // calls returned true.
  ACTIVO_DETAIL_RARE static bool for_idle_objects(WorkQueues& queues,
                                                  bool (*step)(WorkQueue&, Extras&)) noexcept {
    bool any = false;
    for (WorkQueue& queue : queues) {
      for (Extras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        if (!at->object.is_running()) any = step(queue, *at) || any;
      }
    }
    return any;
  }

  // The object that answers yes is asked first the next time, since it is likely to do so again.
  ACTIVO_DETAIL_RARE bool is_sure_to_go_on(WorkQueues& queues) noexcept {
    for (std::size_t i = 0; i < queues.size();
         ++i, asked_first_ = (asked_first_ + 1) % queues.size()) {
      List<Extras>& objects = queues[asked_first_].lifetimes.with_extras;
      for (Extras* at = objects.back(); at; at = objects.before(*at)) {
        if (!Closing::is_sure_to_go_on(*at)) continue;
        objects.erase(*at);
        objects.push(*at);
        return true;
      }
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
  std::size_t asked_first_ = 0;  // The queue that is_sure_to_go_on() looks at first.
  bool stopped_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
