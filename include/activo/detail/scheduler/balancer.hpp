// Decides where objects live, and moves them. Any worker may use it, with no lock held.
//
// Moving is only for speed. What cannot be moved, such as a pool, is served in its own queue by a
// visiting worker. A message that crosses to another core costs several short calls, so:
//
//   - A worker that sends to an idle object adopts it. A conversation then stays on one core.
//   - A free worker steals half of what waits in a busy one's queue. If the calls there are short,
//     each theft that follows soon after the last doubles the wait for the next.
//   - A worker whose short calls mostly cross to another's queue gives all its objects to that one.
//   - A busy worker takes all that waits behind another's long call.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "activo/detail/scheduler/work_queues.hpp"

namespace activo::detail {

class Balancer {
 public:
  // Calls that take longer than this are worth moving to another core at any time.
  static constexpr std::chrono::nanoseconds short_call{500};
  // A call that has run for this long holds up its queue.
  static constexpr std::chrono::microseconds long_call{200};

  explicit Balancer(WorkQueues& queues) : queues_(queues), records_(queues.size()) {}

  // What a look at one queue has found.
  struct Sight {
    bool take = false;     // The worker should take work from it.
    bool traffic = false;  // It has had messages since the last look, or some still wait.
  };

  // Under the lock of `queue`, for a worker that is free or not.
  ACTIVO_DETAIL_RARE Sight examine(WorkQueue& queue, Clock::time_point now, bool is_free) noexcept {
    Record& record = records_[queue.index];
    const auto turns = static_cast<Clock::rep>(queue.turns - record.turns);
    const Clock::duration span = now - record.seen_at;
    const bool is_stuck = turns == 0 && span >= long_call;
    const bool is_slow = span > short_call * (turns + 1);
    if (turns > 0) restart_record(queue, now);
    // A worker that is quick empties its own inbox soon, and to do that here would only stall it.
    if (is_slow) queue.collect();
    const bool waits = queue.has_spare_work() || queue.timers.next() <= now;
    const bool traffic = std::exchange(record.accepted, queue.accepted) != queue.accepted;
    const bool is_worth_it = is_slow ? now >= record.given_back_at + long_call
                                     : now >= record.calm_until && queue.ready.spare_load() > 1;
    const bool take = waits && (is_stuck || (is_free && is_worth_it));
    if (take && !is_slow) grow_calm(record, now);
    return {take, traffic || turns > 0 || waits || queue.inbox.has_mail()};
  }

  // Under the lock of `queue`, whose worker is about to block: the next look should take from it.
  void mark_stuck(const WorkQueue& queue) noexcept { restart_record(queue, Clock::time_point{}); }

  // Under the lock of `queue`: a worker has found that to help with it does more harm than good.
  void note_given_back(const WorkQueue& queue, Clock::time_point now) noexcept {
    Record& record = records_[queue.index];
    restart_record(queue, record.given_back_at = now);
    grow_calm(record, now);
  }

  // Under both locks: moves objects that hold half of what waits in `from`, or all of it, with
  // their messages. Returns whether it moved any.
  ACTIVO_DETAIL_RARE bool move(WorkQueue& from, WorkQueue& to, bool all,
                               Clock::time_point now) noexcept {
    Record& record = records_[from.index];
    if (now < record.next_move || !from.first_spare()) return false;
    // This reads every message, so a long queue of objects that cannot move is read only seldom.
    record.next_move = now + short_call / 8 * static_cast<Clock::rep>(from.ready.load());
    const std::size_t before = from.ready.load();
    const std::size_t to_keep = all ? 0 : before - (from.ready.spare_load() + 1) / 2;
    const Chain<Message> messages = from.ready.take_all();
    for (Chain<Message> left = messages; from.ready.load() > to_keep && !left.empty();) {
      Object& object = object_of(*left.pop());
      if (object.home() == from.index) from.try_pass(object, to);
    }
    for (Chain<Message> left = messages; Message* const message = left.pop();) {
      queues_[object_of(*message).home()].ready.put_back(*message);
    }
    restart_record(to, now);
    return from.ready.load() < before;
  }

  // Makes `to` the home of an object that is idle. If that succeeds, `to` stays locked.
  bool adopt(Object& object, WorkQueue& to) noexcept {
    WorkQueue& from = queues_[object.home()];
    if (&from == &to || object.load() > 0) return false;
    WorkQueues::lock_both(from, to);
    const bool moved =
        object.home() == from.index && object.load() == 0 && from.try_pass(object, to);
    from.mutex.unlock();
    if (!moved) to.mutex.unlock();
    return moved;
  }

 private:
  // What other workers have seen of one queue. Under its lock.
  struct alignas(2 * cache_line) Record {
    std::uint64_t turns = 0;
    Clock::time_point seen_at{};  // When `turns` was first seen.
    std::uint64_t accepted = 0;
    Clock::duration calm{};
    Clock::time_point calm_until{};  // Short calls are not stolen before this.
    Clock::time_point given_back_at{};
    Clock::time_point next_move{};
  };

  void restart_record(const WorkQueue& queue, Clock::time_point now) noexcept {
    records_[queue.index].turns = queue.turns;
    records_[queue.index].seen_at = now;
  }

  static void grow_calm(Record& record, Clock::time_point now) noexcept {
    constexpr Clock::duration shortest = std::chrono::microseconds{5};
    constexpr Clock::duration longest = std::chrono::milliseconds{4};
    const bool comes_soon = now < record.calm_until + longest / 2;
    record.calm = comes_soon ? (std::min)(record.calm * 2, longest) : shortest;
    record.calm_until = now + record.calm;
  }

  WorkQueues& queues_;
  FixedArray<Record> records_;
};

}  // namespace activo::detail
