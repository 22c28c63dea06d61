// Spreads the objects over the workers. Any worker may use this class.
//
//   - A worker that sends to an idle object adopts that object, so that a conversation stays on one
//     core. A worker whose calls are long seldom adopts, or an object that hands out jobs would
//     draw all their receivers into one queue.
//   - A free worker steals half of the work that waits in a busy worker's queue, when Pace says so.
//   - A busy worker now and then takes all the work that waits behind another worker's long call.
//   - If a long call sends a stream of messages to a few objects, a free worker takes those
//     objects, so that they run beside the call.
//
// Objects are moved only for speed. If no object can be moved, as with a pool that is running, the
// worker visits instead: it serves the other queue in place, for as long as its own queue is empty.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "activo/detail/kernel/pace.hpp"
#include "activo/detail/kernel/worker_set.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Balancer {
 public:
  explicit Balancer(WorkerSet& workers)
      : workers_(workers), queues_(workers.queues), paces_(queues_.size()) {}

  // Moves objects until at most `load_to_keep` messages are left in `from`, or none can be moved.
  // The caller holds both locks.
  //
  // Each queue's order has ranks of its own. So under a strategy, all that is due of an object goes
  // to the new order at once, with what was held or aside. Later messages would otherwise pass it.
  ACTIVO_DETAIL_RARE static void pass_objects(
      WorkQueue& from, WorkQueue& to, std::size_t load_to_keep) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const bool has_order = from.ready.order() != nullptr;
    if (has_order) {
      from.lifetimes.show_waiting([&](Object& object) {
        if (!object.is_running()) from.tell_features(object, Feature::Change::new_order);
      });
    }
    Ring<Message> messages;
    from.ready.take_all(messages);
    for (Message* at = messages.first(); at && from.ready.load() > load_to_keep;
         at = messages.after(*at)) {
      if (at->object->home() == from.index) from.try_pass(*at->object, to);
    }
    Ring<Message> moved;
    while (Message* const message = messages.pop()) {
      const bool stays = message->object->home() == from.index;
      if (stays || !has_order) {
        (stays ? from : to).ready.link(*message);
      } else {
        moved.push_back(*message);
        message->object->aside.take_all(moved);
      }
    }
    if (has_order) to.ready.take_over(moved, from.ready);
  }

  // The functions below are called with no lock held.

  // Makes `to` the home of an object that is idle. If that succeeds, `to` stays locked.
  ACTIVO_DETAIL_NOINLINE bool adopt(Object& object, WorkQueue& to) noexcept ACTIVO_DETAIL_MAY_LOCK
      ACTIVO_DETAIL_UNCHECKED {
    WorkQueue& from = queues_[object.home()];
    if (&from == &to || object.load() > 0) return false;
    WorkQueues::lock_both(from, to);
    const bool is_idle =
        object.home() == from.index && object.load() == 0 && queues_.may_move_to(to);
    if (is_idle && from.ready.order() && move_if_holding(object, from, to)) return false;
    const bool moved = is_idle && from.try_pass(object, to);
    if (moved) paces_[from.index].count_adoption(paces_[to.index]);
    from.mutex.unlock();
    if (!moved) to.mutex.unlock();
    return moved;
  }

  enum class Move { half, all };

  // Moves objects with their messages. Returns whether it moved any.
  ACTIVO_DETAIL_RARE bool move(WorkQueue& from, WorkQueue& to,
                               Move how) noexcept ACTIVO_DETAIL_NO_LOCK ACTIVO_DETAIL_UNCHECKED {
    WorkQueues::lock_both(from, to);
    from.collect();
    const Clock::time_point now = clock_now();
    const std::size_t before = from.ready.load();
    const bool is_time = now >= paces_[from.index].next_move || queues_.use_one();
    if (is_time && queues_.may_move_to(to) && from.ready.spare_load() > 0) {
      pass_objects(from, to, how == Move::half ? before - (from.ready.spare_load() + 1) / 2 : 0);
      workers_.note_move(to);
      // Moving reads the whole queue, so a long queue is then left alone for eight times as long as
      // the move took.
      if (before > longest_move / 16) paces_[from.index].next_move = now + 8 * (clock_now() - now);
      paces_[to.index].restart(to, now);
    }
    const bool moved = from.ready.load() < before;
    workers_.unlock(from);
    workers_.unlock(to);
    return moved;
  }

  struct Sighting {
    WorkQueue* found = nullptr;  // The queue to serve, which is the worker's own if it has stolen.
    bool traffic = false;
    Clock::time_point next_timer = never;
  };

  // Looks at the other workers' queues for work to take. Each search goes on from where the last
  // one stopped, so that a few workers serve many stuck queues in turn.
  ACTIVO_DETAIL_RARE Sighting look_around(Worker& me, bool is_free) noexcept ACTIVO_DETAIL_NO_LOCK {
    Sighting seen;
    const Clock::time_point now = clock_now();
    for (std::size_t left = queues_.size(); left > 0 && !seen.found; --left) {
      me.looked_last = (me.looked_last + 1) % queues_.size();
      if (me.looked_last == me.index) {
        // Relaxed: only this thread writes the flag.
        if (is_free || !me.is_visiting.load(std::memory_order_relaxed)) continue;
        // It is the turn of a visitor's own queue, to which prefer_own() now takes it back.
        me.stays_until = {};
        break;
      }
      WorkQueue& queue = queues_[me.looked_last];
      Worker& owner = workers_[queue.index];
      if (!owner.signal.is_busy()) {
        // The owner is not busy, so it will serve its own queue. If the owner is awake, more
        // messages are likely to come.
        seen.traffic = seen.traffic || (me.is_lookout && !owner.signal.is_asleep());
        // The owner wakes for its own timers, and WorkerSet::unlock() summons a lookout if it
        // starts a call while one is set. A worker that has been woken keeps that time too, or each
        // such call would summon it again. It does so only once, or it would wake for every tick of
        // a periodic call, and spin on an overdue alarm while the owner waits for a core.
        const Clock::time_point alarm = owner.alarm.load(std::memory_order_relaxed);
        if (me.was_woken) seen.next_timer = (std::min)(seen.next_timer, alarm);
        continue;
      }
      queue.mutex.lock();
      Pace::Verdict verdict = paces_[queue.index].judge(queue, now, is_free);
      // An owner that is neither in a call nor visiting is on its way to this work, and only waits
      // for a core or a lock. Relaxed: see Worker::is_visiting.
      if (queue.running == 0 && !owner.is_visiting.load(std::memory_order_relaxed)) {
        verdict.take = false;
      }
      const bool moves = verdict.take &&
                         (verdict.is_stream || queue.ready.spare_load() <= longest_move) &&
                         has_movable(queue);
      if (moves && verdict.is_stuck) owner.set_in_long_call(true);
      seen.traffic = seen.traffic || verdict.traffic;
      seen.next_timer = (std::min)(seen.next_timer, queue.timers.next());
      me.counted_steps = steps_in(queue);
      workers_.unlock(queue, false);
      if (!verdict.take) continue;
      WorkQueue& own = queues_[me.index];
      const Move share = is_free && !verdict.is_stream ? Move::half : Move::all;
      seen.found = moves && move(queue, own, share) ? &own : &queue;
      me.owner_was_quick = verdict.is_quick;
      me.checked_at = clock_now();
      me.tally = {me.checked_at};
      me.stays_until =
          me.checked_at + (is_free || verdict.is_quick ? Clock::duration{} : long_call);
      me.slow_for = {};
      me.turns_until_check = me.turns_between_checks = verdict.is_quick ? turns_of_quick_visit : 1;
    }
    return seen;
  }

  // Lets other workers take from `own` at once, because its worker is about to block. Returns
  // whether work waits in that queue.
  ACTIVO_DETAIL_RARE bool mark_stuck(WorkQueue& own) noexcept ACTIVO_DETAIL_NO_LOCK {
    own.mutex.lock();
    own.collect();
    const bool has_work = own.has_spare_work();
    paces_[own.index].mark_stuck(own);
    workers_.unlock(own);
    return has_work;
  }

  // The functions below are called with `queue` locked, and return with only the queue locked that
  // the worker is to serve next.

  // A busy worker calls this every few turns, to have the work rebalanced when that is due. The
  // shorter its turns are, the more of them pass between two calls.
  ACTIVO_DETAIL_NOINLINE WorkQueue& check_up(Worker& me,
                                             WorkQueue& queue) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    me.set_in_long_call(false);
    me.tally.turns += me.turns_between_checks;
    const Clock::time_point now = clock_now();
    const bool is_soon = now - std::exchange(me.checked_at, now) < long_call / 4;
    me.turns_until_check = me.turns_between_checks =
        is_soon ? (std::min)(me.turns_between_checks * 2, most_turns_between_checks) : 1;
    const bool is_visit = queue.index != me.index;
    if (now - me.tally.since < (is_visit && me.owner_was_quick ? long_call / 16 : long_call / 2)) {
      return is_visit ? prefer_own(me, queue) : queue;
    }
    return rebalance(me, queue, now);
  }

 private:
  static constexpr unsigned most_turns_between_checks = 128;
  static constexpr unsigned turns_of_quick_visit = 16;  // Before its first check.
  // A crossing is a send to another worker's queue, or a turn in it. A worker that crosses more
  // than once in this time spends most of its time waiting for cache lines.
  static constexpr std::chrono::nanoseconds crossing_time{400};
  // Moving a message costs as much as a short call. So a queue with more messages than this is
  // visited first, and is split only once its calls have been long for as much time as the split
  // will take.
  static constexpr std::size_t longest_move = 4096;
  static constexpr std::chrono::nanoseconds move_time{100};

  // Under a strategy, the messages that an idle object holds have to go through pass_objects(). The
  // caller holds both locks. If there are such messages, this unlocks both and returns true.
  ACTIVO_DETAIL_RARE bool move_if_holding(Object& object, WorkQueue& from,
                                          WorkQueue& to) noexcept ACTIVO_DETAIL_UNCHECKED {
    from.tell_features(object, Feature::Change::new_order);
    if (object.load() == 0) return false;
    pass_objects(from, to, 0);
    workers_.unlock(from);
    workers_.unlock(to);
    return true;
  }

  static std::uint64_t steps_in(const WorkQueue& queue) noexcept {
    return queue.turns + queue.own_sends;
  }

  ACTIVO_DETAIL_RARE WorkQueue& rebalance(Worker& me, WorkQueue& queue,
                                          Clock::time_point now) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    WorkQueue& own = queues_[me.index];
    const Tally tally = std::exchange(me.tally, {now});
    queue.collect();
    if (&queue == &own) {
      weigh_own_work(me, tally, now);
      // No lookout is needed yet: this function comes back to the queue before any call starts.
      workers_.unlock(own, false);
    } else if (!is_worth_visiting(me, queue, tally, now)) {
      return workers_.go_from(queue, own);
    } else {
      steal_if_it_pays(me, queue);
    }
    if (queues_.use_one() && me.index != 0) move(own, queues_[0], Move::all);

    // One busy worker at a time looks for a worker that is stuck in a long call. Relaxed: the
    // exchange only chooses which worker does so.
    Clock::time_point due = next_patrol_.load(std::memory_order_relaxed);
    const bool patrols = now >= due && next_patrol_.compare_exchange_strong(
                                           due, now + long_call, std::memory_order_relaxed);
    WorkQueue* const found = patrols ? look_around(me, false).found : nullptr;
    queue.mutex.lock();
    if (found) return workers_.go_from(queue, *found);
    return &queue == &own ? own : prefer_own(me, queue);
  }

  // Decides from the tally whether the worker goes on adopting objects.
  void weigh_own_work(Worker& me, const Tally& tally,
                      Clock::time_point now) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const Clock::duration busy =
        now - tally.since - tally.rested - crossing_time / 2 * tally.crossings;
    me.adoptions_left = paces_[me.index].measure_calls(busy, tally.turns) ? 1 : ~0U;
  }

  bool is_worth_visiting(Worker& me, WorkQueue& queue, const Tally& tally,
                         Clock::time_point now) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const bool calls_are_short = crossing_time * tally.crossings > now - tally.since;
    const std::uint64_t steps = steps_in(queue) - std::exchange(me.counted_steps, steps_in(queue));
    // Each of the visitor's turns is a crossing, so steps well beyond that count are another
    // worker's.
    const bool owner_runs_too = steps > tally.crossings + tally.crossings / 4;
    if (calls_are_short && (me.owner_was_quick || owner_runs_too)) {
      return paces_[queue.index].mark_better_alone(queue, now), false;
    }
    if (me.owner_was_quick && owner_runs_too && has_movable(queue)) {
      return paces_[queue.index].measure_again(queue, now), false;
    }
    // The span is capped, so that one pause of the whole machine does not count as many long calls.
    const auto span = std::min<Clock::duration>(now - tally.since, long_call);
    me.slow_for = calls_are_short ? Clock::duration{} : me.slow_for + span;
    return true;
  }

  void steal_if_it_pays(Worker& me, WorkQueue& queue) noexcept ACTIVO_DETAIL_UNLOCKS {
    const bool is_movable = has_movable(queue);
    const std::size_t load = queue.ready.spare_load();
    const bool pays =
        load <= longest_move || me.slow_for > move_time * static_cast<Clock::rep>(load);
    workers_.unlock(queue);
    if (is_movable && pays && !me.owner_was_quick) move(queue, queues_[me.index], Move::half);
  }

  ACTIVO_DETAIL_RARE WorkQueue& prefer_own(const Worker& me,
                                           WorkQueue& visited) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    if (me.checked_at < me.stays_until) return visited;
    WorkQueue& own = workers_.go_from(visited, queues_[me.index]);
    if (own.has_spare_work() || own.timers.next() <= me.checked_at) return own;
    return workers_.go_from(own, visited);
  }

  bool has_movable(WorkQueue& queue) const noexcept ACTIVO_DETAIL_UNDER_LOCK {
    const Message* const first = queue.first_spare();
    return first && !first->object->is_running() && !queues_.use_one();
  }

  WorkerSet& workers_;
  WorkQueues& queues_;
  FixedArray<Pace> paces_;
  alignas(2 * cache_line) Atomic<Clock::time_point> next_patrol_{at_once};
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
