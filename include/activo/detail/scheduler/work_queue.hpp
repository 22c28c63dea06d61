// One worker's share of a scheduler: the messages, timers and lifetimes of the objects whose home
// it is, under one lock. Any worker may take that lock and serve the queue.
//
// A message is in exactly one of these places: the inbox, the timer queue (asleep), the ready queue
// (which includes set aside and parked), its object's guarded calls, a pool's line for its key, the
// wait for room, or a worker's turn. A message with a deadline is in the timer queue as well. The
// only user code that runs under the lock is the strategy.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "activo/detail/object/room.hpp"
#include "activo/detail/scheduler/inbox.hpp"
#include "activo/detail/scheduler/lifetimes.hpp"
#include "activo/detail/scheduler/ready_queue.hpp"
#include "activo/detail/scheduler/timer_queue.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

inline bool may_sleep_in(Phase phase, const MessageOptions& options) noexcept {
  using Kind = MessageOptions::Kind;
  if (phase == Phase::open || options.kind == Kind::limit) return true;
  if (phase == Phase::finishing) return options.kind != Kind::periodic;
  return phase == Phase::draining && options.kind == Kind::stretch;
}

// Whether a message that may not sleep is cancelled. A coroutine goes on, and loses only its wait.
inline bool is_lost_if_woken(const MessageOptions& options) noexcept {
  return options.kind != MessageOptions::Kind::pause;
}

class WorkQueue {
 public:
  // Any thread may use the first three fields. The inbox has two cache lines to itself, because
  // processors fetch lines in pairs.
  alignas(2 * cache_line) Inbox inbox;
  // Set by a sender whose message has a delay or a deadline, and so must not wait in the inbox
  // behind a backlog. seq_cst, paired with the inbox: the sender pushes and then reads or sets the
  // flag, while a worker clears the flag and then reads the inbox.
  alignas(2 * cache_line) Atomic<bool> has_timed_mail{false};
  std::size_t index = 0;

  alignas(2 * cache_line) BriefMutex mutex;  // Guards the rest.
  bool paused = false;                       // The scheduler is suspended.
  bool stopping = false;                     // The scheduler is draining or cancelling.
  // True if is_plain() was true when last asked, and only plain messages have come and gone since.
  bool was_plain = false;
  ReadyQueue ready;
  TimerQueue timers;
  Lifetimes lifetimes;
  // The waits for room that have been decided, and whose futures have yet to be ended outside
  // the lock. The queue has a hold on each.
  Chain<Room> rooms_to_tell;
  Chain<Event::Signal> happened;    // Signals to be fired outside the lock.
  bool has_inquiry = false;         // The scheduler's shutdown has an inquiry for a worker to make.
  bool has_dropped_flight = false;  // That shutdown may have been waiting for it.
  // Messages that reached the inbox after their object was closed. Each sender takes its own
  // message back, in ThreadDriver::send_again_if_late().
  Chain<Message> late_mail;

  unsigned batches_in_a_row = 0;  // How often in a row the inbox has held several messages.

  std::size_t running = 0;  // Workers that are in user code for this queue.
  std::size_t chores = 0;   // Those of them that are doing a chore.
  std::uint64_t turns = 0;  // Messages that were handed to a worker.
  std::uint64_t ran = 0;    // Those turns in which the message really ran.

  std::uint64_t appended = 0;   // Messages that were sent by admit_last().
  std::uint64_t refusals = 0;   // Turns that ended with a no from a guard.
  std::uint64_t swept = 0;      // Messages that were thrown away without a turn.
  std::uint64_t stand_ins = 0;  // Messages that were replaced by a StandIn.
  std::uint64_t refused = 0;    // `refused` and `dropped` are for SchedulerStats.
  std::uint64_t dropped = 0;

  std::uint64_t accepted() const noexcept { return sequence_ - skipped_; }

  // Whether the ready queue's front is all that a worker has to look at.
  bool is_plain() const noexcept {
    return !paused && !stopping && ready.order().is_default() && !timers.first() && !has_chores() &&
           !has_timed_mail.load();
  }

  // Timers that are due are chores too, but this function does not look at them.
  bool has_chores() const noexcept {
    return lifetimes.has_candidates() || has_news() || has_inquiry;
  }
  bool has_news() const noexcept { return !rooms_to_tell.empty() || !happened.empty(); }

  void announce(Event& event) noexcept {
    if (Event::Signal* const signal = event.take()) happened.push(*signal), was_plain = false;
  }

  // Call this when a message has left the load of an object that has extras.
  void announce_if_idle(ObjectExtras& extras) noexcept {
    if (extras.object.load() == 0) announce(extras.idle);
  }

  // Takes a flight out of its object's list, and so releases its key.
  ACTIVO_DETAIL_NOINLINE void unlist(Flight& flight) noexcept {
    ObjectExtras& extras = *static_cast<Object&>(*flight.object).extras();
    flight.is_listed = false;
    extras.flights.erase(flight);
    if (flight.keyed) ready.push_if_any(extras.members->release_key(*flight.keyed));
    lifetimes.unlist_if_over(extras);
  }

  // The message that is to run next, or null.
  ACTIVO_DETAIL_INLINE Message* first() noexcept { return paused ? nullptr : ready.first(); }

  // Like first(), but quick to return null if all that waits is for the object that is running.
  ACTIVO_DETAIL_NOINLINE Message* first_spare() noexcept {
    return ready.spare_load() > 0 ? first() : nullptr;
  }

  bool has_spare_work() noexcept { return has_chores() || first_spare(); }

  // Admits the messages in the inbox. Call this before each admit(), so that older messages get
  // lower sequence numbers.
  ACTIVO_DETAIL_INLINE void collect() noexcept {
    if (inbox.has_mail()) admit_mail();
  }

  // Gives the message its sequence number, and puts it where it has to wait.
  ACTIVO_DETAIL_NOINLINE void admit(Message& message) noexcept {
    number(message);
    if (message.options()) return admit_with(*message.options());
    ready.order().ranker() ? ready.push_if_any(&message) : ready.push(message, object_of(message));
  }

  // Like admit(), for a message that has no options and goes last in the ready queue.
  ACTIVO_DETAIL_INLINE void admit_last(Message& message, Object& object) noexcept {
    number(message);
    ++appended;
    ready.append(message, object);
  }

  // Like admit(), for a message that has no options and is to count as older than `other`.
  void admit_before(Message& message, const Message& other) noexcept {
    number(message);
    message.sequence = other.sequence - 1;
    ready.push(message, object_of(message));
  }

  // Starts the sequence numbers well above zero, so that admit_before() can go below the first.
  void skip_numbers() noexcept { skipped_ = sequence_ = std::uint64_t{1} << 20U; }

  // Both collect() and admit().
  ACTIVO_DETAIL_NOINLINE void collect_and_admit(Message& message) noexcept {
    collect();
    admit(message);
  }

  // Wakes the messages that are due. Stops at the first whose deadline has passed, and returns it
  // with a second share, for the caller to discard outside the lock.
  ACTIVO_DETAIL_NOINLINE Message* fire_timers(Clock::time_point now) noexcept {
    while (timers.next() <= now) {
      MessageOptions& options = *timers.first();
      if (options.rare && options.rare->room) {
        ++refused;
        decide(take_from_wait(*options.rare->room), Room::Outcome::timed_out);
      } else if (options.expires && options.deadline <= now) {
        return &end_elsewhere(options);
      } else if (options.kind == MessageOptions::Kind::call &&
                 object_of(options).phase() == Phase::finishing) {
        wake_if_awaited(options);
      } else {
        wake(options);
      }
    }
    return nullptr;
  }

  // Returns the message with a second share, for the caller to discard outside the lock.
  ACTIVO_DETAIL_RARE Message& end_elsewhere(MessageOptions& options) noexcept {
    options.ended_elsewhere = true;
    // Relaxed: the holder of the other share takes this lock before it drops that.
    options.shares.fetch_add(1, std::memory_order_relaxed);
    abandon(options);
    return options.message->original();
  }

  // The call starts or ends, so a call that waits for room may get its slot. Calling this again for
  // the same call does nothing.
  ACTIVO_DETAIL_NOINLINE void leave_admission(MessageOptions& options) noexcept {
    if (!options.rare || !options.rare->is_entered) return;
    if (AdmissionEntry* const next = object_of(options).extras()->admission->leave(*options.rare)) {
      let_in(*next);
    }
  }

  // The call has waited for room, and has been given a slot.
  ACTIVO_DETAIL_NOINLINE void let_in(AdmissionEntry& entry) noexcept {
    entry.room->object().extras()->rooms.erase(*entry.room);
    decide(*std::exchange(entry.room, nullptr), Room::Outcome::accepted);
    timers.remove(options_of(entry));
    collect_and_admit(*options_of(entry).message);
  }

  // Gives a call that waits for room a slot beyond the capacity.
  void overrun(Room& room) noexcept {
    room.object().extras()->admission->admit_waiter(*room.call->rare());
    let_in(*room.call->rare());
  }

  // Ends a call's wait for room without giving the call a slot.
  ACTIVO_DETAIL_RARE Room& take_from_wait(Room& room) noexcept {
    MessageOptions& options = *room.call->options();
    leave_admission(options);
    options.rare->room = nullptr;
    room.object().extras()->rooms.erase(room);
    timers.remove(options);
    return room;
  }

  ACTIVO_DETAIL_NOINLINE void decide(Room& room, Room::Outcome outcome) noexcept {
    room.outcome = outcome;
    room.claim_to_end();
    rooms_to_tell.push(room);
  }

  // Moves a sleeping message to the ready queue, where it keeps its age.
  ACTIVO_DETAIL_NOINLINE void wake(MessageOptions& options) noexcept {
    timers.remove(options);
    make_ready(options);
  }

  // The message has been cancelled, dropped or timed out. It stays queued until a worker comes to
  // it or sweep() takes it out.
  ACTIVO_DETAIL_RARE void abandon(MessageOptions& options) noexcept {
    options.has_ended = true;
    ++ended_;
    ready.unrank(*options.message, false);
    leave_admission(options);
    ready.leave_own_order(*options.message);
    if (options.asleep) return wake(options);
    timers.remove(options);
    release_if_guarded(options);
  }

  // `message` is the original or its StandIn. It must have been admitted, and must not have ended.
  // If a StandIn is needed, this function takes `spare`.
  ACTIVO_DETAIL_RARE void set_priority(Message& message, Priority priority,
                                       std::unique_ptr<StandIn>& spare) noexcept {
    using Where = MessageOptions::Where;
    MessageOptions* const options = message.options();
    ObjectExtras* const extras = object_of(message).extras();
    if (options) release_if_guarded(*options);
    if (options && (options->where == Where::waiting || options->where == Where::taken)) {
      ready.change_priority(message, priority);
    } else {
      Message& moved = ready.take_out(message, spare);
      if (!spare) ++stand_ins, ++ended_;
      ready.change_priority(moved, priority);
      ready.push_if_any(&moved);
      if (options) send_next_of_group(*options);
    }
    if (!options) return;
    timers.note_priority(*options);
    if (options->rare && options->rare->is_entered) extras->admission->reorder(*options->rare);
  }

  // Wakes the message, or makes it skip its next sleep. Returns whether the message was asleep, in
  // which case it gets a new sequence number as if it had just been sent.
  ACTIVO_DETAIL_NOINLINE bool nudge(MessageOptions& options) noexcept {
    collect();
    options.asks_anew = true;
    release_if_guarded(options);
    recheck(object_of(options));
    options.nudged = !options.asleep;
    if (!options.asleep) return false;
    number(*options.message);
    ++skipped_;
    wake(options);
    return true;
  }

  // The object may have changed, so its guards are to be asked again.
  ACTIVO_DETAIL_INLINE void recheck(Object& object) noexcept {
    ObjectExtras* const extras = object.extras();
    if (!extras) return;
    if (extras->is_asking) extras->is_asking = false;
    if (extras->guarded.size() > 0 || extras->guarded.has_groups()) {
      ready.push_all(extras->guarded.reopen(ready.order_of(*extras)));
    }
  }

  // A message has run on an object that has extras.
  ACTIVO_DETAIL_NOINLINE void note_change(Object& object) noexcept {
    object.extras()->guards_are_final = false;
    recheck(object);
    announce_if_idle(*object.extras());
  }

  // Takes out the messages that are stale or have ended, which would otherwise pile up behind a
  // long call. It acts only once they may be half of all messages, so the cost is O(1) for each.
  // The caller must throw the returned messages away, outside the lock.
  Chain<Message> sweep() noexcept { return ended_ > sweep_at_ ? take_ended() : Chain<Message>{}; }

  // Like sweep(), for the first ready message alone. In a flood it is mostly the oldest message
  // that ends, so this avoids most sweeps, and the doubling of memory that precedes each.
  ACTIVO_DETAIL_NOINLINE Chain<Message> sweep_first() noexcept {
    Chain<Message> ended;
    if (ended_ > 0 && ready.front() && is_over(*ready.front())) {
      take_away(ready.take_first(), ended);
      --ended_;
      ++swept;
    }
    return ended;
  }

  // Makes `other` the object's home, unless something ties the object to this queue. Without
  // `at_any_cost`, having many timers counts as a tie. The caller holds the locks of both queues,
  // and must move the object's ready messages afterwards.
  ACTIVO_DETAIL_NOINLINE bool try_pass(Object& object, WorkQueue& other,
                                       bool at_any_cost) noexcept {
    ObjectExtras* const extras = object.extras();
    if (object.running > 0 || object.listed || object.dead) return false;
    if (extras && !at_any_cost && !TimerQueue::can_pass(*extras)) return false;
    if (!object.try_set_home(other.index, object.mail_admitted)) return false;
    if (sequence_ > other.sequence_) {  // Its later messages must get higher numbers.
      other.skipped_ += sequence_ - other.sequence_;
      other.sequence_ = sequence_;
    }
    ready.pass_load(object, other.ready);
    if (extras) {
      timers.pass(*extras, other.timers);
      lifetimes.with_extras.erase(*extras);
      other.lifetimes.with_extras.push(*extras);
    }
    return true;
  }

  // Changes the strategy, and sorts the waiting messages again.
  ACTIVO_DETAIL_RARE void set_order(const Order& order) noexcept {
    for (ObjectExtras* extras = lifetimes.with_extras.front(); extras; extras = extras->next) {
      ready.push_all(extras->guarded.take_all());
    }
    ready.set_order(order);
  }

 private:
  static constexpr std::size_t smallest_sweep = 64;

  void number(Message& message) noexcept { message.sequence = sequence_++; }

  ACTIVO_DETAIL_NOINLINE void admit_mail() noexcept {
    Message* next = inbox.take_all();
    batches_in_a_row = next && next->next ? batches_in_a_row + 1 : 0;
    while (next) {
      Message& message = *std::exchange(next, next->next);
      Object& object = object_of(message);
      ++object.mail_admitted;
      object.refuses_mail ? late_mail.push(message) : admit(message);
    }
  }

  ACTIVO_DETAIL_NOINLINE void admit_with(MessageOptions& options) noexcept {
    Object& object = object_of(options);
    if (options.keyed) {
      ready.rank_early(*options.message);
      object.extras()->members->line_up(options);
    }
    options.where = MessageOptions::Where::waiting;
    options.asks_anew = options.nudged;
    options.nudged = options.cut_short = false;
    if (options.due != at_once && !options.asks_anew && !options.has_ended &&
        options.due > object.host().now()) {
      const bool may_sleep = may_sleep_in(object.phase(), options);
      options.cut_short = !may_sleep && is_lost_if_woken(options);
      // A message that sleeps until it is nudged counts as sent only then.
      if (options.due != never) ready.rank_early(*options.message);
      if (may_sleep) return timers.add(options, true);
    }
    make_ready(options);
  }

  // During Shutdown::finish, a delayed call that is due runs only if something waits for its
  // future. A task or a coroutine may still begin to wait for it, so the call sleeps until then.
  // Closing cancels it in the end.
  ACTIVO_DETAIL_RARE void wake_if_awaited(MessageOptions& options) noexcept {
    State* const future = options.message->original().state();
    options.cut_short = !future;
    if (future) future->be_attentive();  // This comes first, so that no follower is missed.
    if (!future || future->has_links()) return wake(options);
    timers.remove(options);
    options.due = never;
    options.is_put_off = true;
    timers.add(options, true);
  }

  // The message is leaving its group of held calls. The next call of the group was waiting behind
  // it, and so must go to the ready queue.
  void send_next_of_group(const MessageOptions& options) noexcept {
    if (!options.guard || !options.guard->is_shared) return;
    ObjectExtras& extras = *object_of(options).extras();
    GuardedCalls::Group* const group = extras.guarded.group_for(options.guard->key());
    if (group) ready.push_if_any(extras.guarded.take_next(*group, ready.order_of(extras)));
  }

  void make_ready(MessageOptions& options) noexcept {
    if (options.expires && !options.has_ended) timers.add(options, false);
    if (options.keyed && object_of(options).extras()->members->holds_back(options)) return;
    ready.push_if_any(options.message);
  }

  void release_if_guarded(MessageOptions& options) noexcept {
    if (!options.guard || !options.guard->held_in) return;
    ObjectExtras& extras = *object_of(options).extras();
    ready.push_if_any(&extras.guarded.take(*options.guard, ready.order_of(extras)));
  }

  static bool is_over(const Message& message) noexcept {
    return message.mark == Message::Mark::stale ||
           (message.options() && message.options()->has_ended);
  }

  // The message has been taken out of the ready queue, and is to get no turn.
  ACTIVO_DETAIL_NOINLINE void take_away(Message& message, Chain<Message>& ended) noexcept {
    Object& object = object_of(message);
    ready.forget(message);
    ended.push(message);
    // This message may have been the object's only one in the ready queue.
    if (!object.set_aside.empty()) ready.bring_back_first(object);
    if (message.mark != Message::Mark::stale) {
      MessageOptions& options = *message.options();
      if (options.keyed) ready.push_if_any(object.extras()->members->pass_over(options));
      send_next_of_group(options);
    }
    if (object.extras()) announce_if_idle(*object.extras());
    lifetimes.reconsider(object);
  }

  ACTIVO_DETAIL_RARE Chain<Message> take_ended() noexcept {
    Chain<Message> ended;
    std::size_t others = 0;
    for (ObjectExtras* extras = lifetimes.with_extras.front(); extras; extras = extras->next) {
      ready.bring_back_all(extras->object);
      others += 1 + (extras->members ? extras->members->take_ended(ended) : 0);
    }
    for (Chain<Message> all = ready.take_all(); Message* const message = all.pop();) {
      is_over(*message) ? take_away(*message, ended) : ready.put_back(*message);
    }
    for (Chain<Message> counted = ended; counted.pop();) ++swept;
    ended_ = 0;
    sweep_at_ = smallest_sweep + others + ready.load();
    return ended;
  }

  std::uint64_t sequence_ = 0;
  std::uint64_t skipped_ = 0;  // Numbers that were not given to a new message.
  std::size_t ended_ = 0;      // Messages that were abandoned since the last sweep.
  std::size_t sweep_at_ = smallest_sweep;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
