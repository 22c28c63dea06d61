// One worker's share of a scheduler: the messages, timers and lifetimes of the objects whose home
// it is, under one lock. Any worker may take that lock and serve the queue. The only user code that
// runs under the lock is a strategy.
//
// This file has a message's way in: from its admission to the ready queue. turns.hpp has its turn,
// and changes.hpp what may befall it while it waits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>

#include "activo/detail/future/watch.hpp"
#include "activo/detail/kernel/findings.hpp"
#include "activo/detail/kernel/inbox.hpp"
#include "activo/detail/kernel/lifetimes.hpp"
#include "activo/detail/kernel/ready_queue.hpp"
#include "activo/detail/kernel/timer_queue.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class WorkQueue final : public Home {
  using Stage = Message::Stage;

 public:
  // The bits of `alerts`. The first three are chores.
  static constexpr std::uint8_t has_candidates = 1U << 0U;  // An object may be finished.
  static constexpr std::uint8_t has_notices = 1U << 1U;
  static constexpr std::uint8_t has_inquiry = 1U << 2U;  // For the scheduler's shutdown.
  static constexpr std::uint8_t is_paused = 1U << 3U;    // The scheduler is suspended.
  static constexpr std::uint8_t has_order = 1U << 4U;    // Any new message may come first.

  // Home::mutex guards all but the last group of fields.
  std::uint8_t alerts = 0;          // What a worker has to attend to before it takes a message.
  std::uint8_t hooks = 0;           // As in Object, for all objects.
  bool is_shared = false;           // The scheduler has several workers. It never changes.
  bool has_dropped_flight = false;  // The scheduler's shutdown may have been waiting for it.
  unsigned batches_in_a_row = 0;    // How often in a row the inbox has held several messages.

  // The same as `index`, until the scheduler drains or cancels. Then it is that of no queue.
  std::size_t index_if_open = 0;
  std::size_t running = 0;  // Workers that are in user code for this queue.
  std::size_t chores = 0;   // Those of them that are doing a chore.
  std::uint64_t turns = 0;
  std::uint64_t idle_turns = 0;  // Those in which no user code has run.
  std::uint64_t own_sends = 0;   // By its own worker, if the scheduler has several.

  ReadyQueue ready;
  TimerQueue timers;
  Lifetimes lifetimes;
  // Messages that reached the inbox after their object was closed. Each sender takes its own
  // message back, in ThreadDriver::send_again_if_late().
  Ring<Message> late_mail;

 private:
  std::uint64_t sequence_ = 0;
  std::uint64_t skipped_ = 0;  // Numbers that were not given to a new message.
  Feature* observer_ = nullptr;
  bool is_cancelling_ = false;
  Atomic<bool> is_idle_{false};
  Chain<Notice> notices_;

 public:
  // Any thread may use these. They come last, so that no field which changes with each message
  // shares their cache lines. Each has two lines, because processors fetch lines in pairs.
  alignas(2 * cache_line) Inbox inbox;
  // No mail has to be admitted before a message of this priority starts. A sender raises it to
  // `urgent` for a message that must not wait behind a backlog, and with one worker to the priority
  // of any message. seq_cst, paired with the inbox: the sender pushes and then reads or raises it,
  // while a worker lowers it and then reads the inbox.
  static constexpr std::int64_t urgent = (std::numeric_limits<std::int64_t>::max)();
  static constexpr std::int64_t not_urgent = (std::numeric_limits<std::int64_t>::min)();
  alignas(2 * cache_line) Atomic<std::int64_t> mail_priority{not_urgent};
  std::size_t index = 0;

  bool has(std::uint8_t alert) const noexcept { return (alerts & alert) != 0; }
  void set(std::uint8_t alert, bool value) noexcept {
    alerts = static_cast<std::uint8_t>(value ? alerts | alert : alerts & ~alert);
  }

  std::uint64_t accepted() const noexcept { return sequence_ - skipped_; }
  std::uint64_t ran() const noexcept { return turns - idle_turns - (running - chores); }

  // An idle queue has no load and a worker that rests, so a search for the highest priority need
  // not lock it. Any thread may ask. The flag is seq_cst. It is cleared before mail leaves the
  // inbox, which seems_idle() reads first, and before the PriorityFloor is raised for new work.
  bool seems_idle() const noexcept { return !inbox.has_mail() && is_idle_.load(); }
  void begin_idleness() noexcept {
    if (is_shared && ready.load() == 0) is_idle_.store(true);
  }
  void end_idleness() noexcept {
    if (is_idle_.load()) is_idle_.store(false);
  }

  // Timers that are due are chores too, but this function does not look at them.
  bool has_chores() const noexcept { return has(has_candidates | has_notices | has_inquiry); }

  // The message that is to run next, or null.
  ACTIVO_DETAIL_INLINE Message* first() noexcept {
    return has(is_paused) ? nullptr : ready.first();
  }

  Message* first_spare() noexcept { return has(is_paused) ? nullptr : ready.first_spare(); }

  bool has_spare_work() noexcept { return has_chores() || first_spare(); }

  // Admits the messages in the inbox. Call this before admit_newest(), so that older messages get
  // lower sequence numbers.
  ACTIVO_DETAIL_INLINE void collect() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    if (inbox.has_mail()) admit_mail();
  }

  // Gives the message its sequence number, and puts it where it has to wait.
  ACTIVO_DETAIL_INLINE void admit_newest(Message& message) noexcept {
    if (!try_to_append(message)) admit_slowly(message);
  }

  // The short way of admit_newest(), for a message that simply goes last. Returns false if it has
  // done nothing.
  ACTIVO_DETAIL_INLINE bool try_to_append(Message& message) noexcept {
    Object& object = *message.object;
    if (!goes_last(message, object)) return false;
    if (!message.is(Message::detailed)) {
      message.sequence = sequence_++;
    } else {
      if (message.is(Message::timed) && as_timed(message).due != at_once) return false;
      number(message);
      watch_deadline(message);
    }
    ready.append(message, object);
    return true;
  }

  // The general way of admit_newest().
  ACTIVO_DETAIL_INLINE void admit_any(Message& message) noexcept {
    number(message);
    if (message.is(Message::timed)) return admit_timed(as_timed(message));
    place_newest(message);
  }

  ACTIVO_DETAIL_NOINLINE void admit_slowly(Message& message) noexcept { admit_any(message); }

  // What nudge() does for most sleepers. Returns false if it has done nothing.
  ACTIVO_DETAIL_INLINE bool try_to_wake(Timed& message) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    Object& object = *message.object;
    if (message.stage() != Stage::asleep || message.has(Message::armed) ||
        message.is(Message::tentative) || !goes_last(message, object))
      return false;
    unlink_sleeper(message);
    number(message);
    ++skipped_;
    ready.append(message, object);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE void admit(Message& message) noexcept override {
    if (inbox.has_mail()) return admit_after_mail(message);
    admit_newest(message);
  }

  // Like admit_newest(), for a plain message that is to count as older than `other`.
  void admit_before(Message& message, const Message& other) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    ++sequence_;
    message.sequence = other.sequence - 1;
    message.update_info();
    ready.push(message);
  }

  // Starts the sequence numbers well above zero, so that admit_before() can go below the first.
  void skip_numbers() noexcept { skipped_ = sequence_ = std::uint64_t{1} << 20U; }

  ACTIVO_DETAIL_INLINE void make_ready(Message& message) noexcept override {
    if ((message.object->hooks & Feature::hears_due) != 0) {
      if (hooks != 0 && ready.order()) ready.order()->on_due(message);
      for (Feature* at = message.object->extras()->features; at; at = at->next) {
        if ((at->hears & Feature::hears_due) != 0 && at->takes(*this, message)) return;
      }
    }
    ready.push(message);
  }

  void push_ready(Message& message) noexcept override {
    watch_deadline(message);
    ready.push(message);
  }

  // A doomed message must be cancelled, and not expire first.
  ACTIVO_DETAIL_INLINE void watch_deadline(Message& message) noexcept override {
    if (!message.is(Message::timed) || !as_timed(message).expires ||
        message.has(Message::armed | Message::doomed))
      return;
    as_timed(message).due = as_timed(message).facts.deadline;
    timers.arm(as_timed(message));
  }

  ACTIVO_DETAIL_INLINE void disarm(Timed& message) noexcept override {
    if (message.has(Message::armed)) timers.disarm(message);
  }

  void tell(Notice& notice) noexcept override {
    notices_.push(notice);
    set(has_notices, true);
  }

  Chain<Notice> take_notices() noexcept ACTIVO_DETAIL_UNDER_LOCK {
    set(has_notices, false);
    return std::exchange(notices_, {});
  }

  ByOrder order_of(const Object& object) const noexcept override {
    const Extras* const extras = object.extras();
    return {extras && extras->order ? extras->order : ready.order()};
  }

  // Something that kept the object alive is gone. Returns whether the object may be finished.
  bool reconsider(Object& object) noexcept {
    return lifetimes.reconsider(object) && (set(has_candidates, true), true);
  }

  // In turns.hpp.
  ACTIVO_DETAIL_INLINE bool begin_turn(Message& message,
                                       Object& object) noexcept ACTIVO_DETAIL_UNDER_LOCK;
  ACTIVO_DETAIL_INLINE void prepare_turn(Turn& turn,
                                         Object& object) noexcept ACTIVO_DETAIL_UNDER_LOCK;
  ACTIVO_DETAIL_INLINE void end_turn(Message* message, Object& object, Ran ran,
                                     const Turn* turn) noexcept ACTIVO_DETAIL_UNDER_LOCK;
  bool confirm(Message& message, bool starts) noexcept ACTIVO_DETAIL_UNDER_LOCK;

  // In changes.hpp. Without `inline` here, each file would emit the class's table and all its code.
  ACTIVO_DETAIL_NOINLINE inline void unlink(Message& message) noexcept override;
  inline bool withdraw(Message& message) noexcept override;
  ACTIVO_DETAIL_RARE inline bool set_priority(Message& message, Priority priority,
                                              bool only_if_higher) noexcept override;
  ACTIVO_DETAIL_NOINLINE inline void nudge(Timed& message) noexcept override;
  ACTIVO_DETAIL_NOINLINE inline void wake(Timed& message) noexcept;
  ACTIVO_DETAIL_NOINLINE inline Timed* fire_timers(Clock::time_point now) noexcept
      ACTIVO_DETAIL_UNDER_LOCK;
  ACTIVO_DETAIL_RARE inline void note_follower(Message& message) noexcept override;
  inline void recheck(Object& object) noexcept override;
  inline void tell_features(Object& object, Feature::Change change) noexcept;
  ACTIVO_DETAIL_RARE inline Extras& extras_of(Object& object) override;
  ACTIVO_DETAIL_RARE inline void add_feature(Object& object,
                                             std::unique_ptr<Feature> feature) override;
  ACTIVO_DETAIL_RARE inline void watch_for_idle(Object& object, Watch& watch) override;
  ACTIVO_DETAIL_RARE inline void describe(Message& message, Obstacle& obstacle,
                                          Watch& watch) override;
  ACTIVO_DETAIL_NOINLINE inline void unlist(Flight& flight) noexcept;
  ACTIVO_DETAIL_NOINLINE inline bool try_pass(Object& object,
                                              WorkQueue& other) noexcept ACTIVO_DETAIL_UNDER_LOCK;
  ACTIVO_DETAIL_RARE inline void swap_order(std::unique_ptr<Order>& order) noexcept
      ACTIVO_DETAIL_UNDER_LOCK;

  Feature* observer() const noexcept { return observer_; }

  // Call this after a change of the order, the observer or the phase.
  void set_hooks(Feature* observer, bool is_cancelling) noexcept ACTIVO_DETAIL_UNDER_LOCK {
    observer_ = observer;
    is_cancelling_ = is_cancelling;
    hooks = static_cast<std::uint8_t>((observer ? observer->hears : 0) |
                                      (ready.order() ? ready.order()->hears : 0) |
                                      (is_cancelling ? Feature::hears_turn : 0));
  }

 private:
  bool hears(const Object& object, unsigned hook) const noexcept {
    return ((object.hooks | hooks) & hook) != 0;
  }

  // Calls `call` for the object's features that have asked for `hook`, and then for the observer.
  template <class Call>
  ACTIVO_DETAIL_INLINE void for_features(const Object& object, std::uint8_t hook,
                                         Call call) noexcept {
    if ((object.hooks & hook) != 0) {
      for (Feature* at = object.extras()->features; at; at = at->next) {
        if ((at->hears & hook) != 0) call(*at);
      }
    }
    if (observer_ && (observer_->hears & hook) != 0) call(*observer_);
  }

  ACTIVO_DETAIL_NOINLINE void admit_mail() noexcept {
    end_idleness();
    Message* next = inbox.take_all();
    batches_in_a_row = next && next->next ? batches_in_a_row + 1 : 0;
    while (next) {
      Message& message = *std::exchange(next, static_cast<Message*>(next->next));
      Object& object = *message.object;
      ++object.mail_admitted;
      object.refuses_mail ? late_mail.push_back(message) : admit_newest(message);
    }
  }

  ACTIVO_DETAIL_INLINE void number(Detailed& message) noexcept {
    message.facts.sequence = message.sequence = sequence_++;
    message.facts.priority = message.priority;
  }

  ACTIVO_DETAIL_INLINE void number(Message& message) noexcept {
    message.sequence = sequence_++;
    message.update_info();
  }

  ACTIVO_DETAIL_NOINLINE void admit_after_mail(Message& message) noexcept {
    admit_mail();
    admit_newest(message);
  }

  bool goes_last(const Message& message, const Object& object) const noexcept {
    return !hears(object, Feature::hears_sent | Feature::hears_due) && ready.can_append(message);
  }

  // For a message that is due, and has the highest sequence number so far.
  ACTIVO_DETAIL_INLINE void place_newest(Message& message) noexcept {
    Object& object = *message.object;
    if (hears(object, Feature::hears_sent | Feature::hears_due))
      return hears(object, Feature::hears_sent) ? tell_sent_and_make_ready(message)
                                                : make_ready(message);
    !ready.order() && ready.prepare_to_append(message) ? ready.append(message, object)
                                                       : ready.push(message);
  }

  ACTIVO_DETAIL_NOINLINE void admit_timed(Timed& message) noexcept {
    message.due == at_once ? make_due(message) : admit_early(message);
  }

  ACTIVO_DETAIL_NOINLINE void tell_sent_and_make_ready(Message& message) noexcept {
    tell_sent(message);
    make_ready(message);
  }

  ACTIVO_DETAIL_INLINE void make_due(Timed& message) noexcept {
    watch_deadline(message);
    place_newest(message);
  }

  void tell_sent(Message& message) noexcept {
    if (ready.order()) ready.order()->on_sent(message);
    for_features(*message.object, Feature::hears_sent,
                 [&](Feature& feature) { feature.on_sent(message); });
  }

  static bool may_sleep(const Timed& message) noexcept {
    return !message.has(Message::nudged | Message::doomed) &&
           message.object->phase() <= message.lasts_through;
  }

  // For a message whose time may not have come.
  ACTIVO_DETAIL_NOINLINE void admit_early(Timed& message) noexcept {
    const Clock::time_point due = std::exchange(message.due, at_once);
    if (due != never && due <= message.object->port().now()) return make_due(message);
    if (!may_sleep(message)) {
      if (message.is_lost_if_woken && !message.has(Message::nudged)) message.mark(Message::doomed);
      return make_due(message);
    }
    // A message that sleeps until it is nudged counts as sent only then.
    if (due != never || message.awaits == Timed::Awaits::delay) tell_sent(message);
    sleep(message, due);
  }

  void sleep(Timed& message, Clock::time_point due) noexcept {
    lifetimes.note_waiting(*message.object->extras());
    link_sleeper(message);
    message.due = message.expires ? (std::min)(due, message.facts.deadline) : due;
    if (message.due != never) timers.arm(message);
  }

  ACTIVO_DETAIL_INLINE static void link_sleeper(Timed& message) noexcept {
    Extras& extras = *message.object->extras();
    message.move_to(Stage::asleep);
    extras.sleepers.push_back(message);
    ++extras.sleeping;
    if (message.lasts_through == Phase::open) ++extras.sleeping_lightly;
  }

  // The caller must disarm the message.
  ACTIVO_DETAIL_INLINE static void unlink_sleeper(Timed& message) noexcept {
    Extras& extras = *message.object->extras();
    static_cast<Message&>(message).unlink();
    message.move_to(Stage::taken);
    --extras.sleeping;
    if (message.lasts_through == Phase::open) --extras.sleeping_lightly;
    message.due = at_once;
  }

  void end_sleep(Timed& message) noexcept { disarm(message), unlink_sleeper(message); }

  void leave(Message& message, bool starts) noexcept;
  bool tell_start(Message& message, Object& object) noexcept;
  void take_back(Message* message, Object& object, Ran ran) noexcept;
  void send_again(Timed& message) noexcept;
  void send_to_sleep(Timed& message) noexcept;
  void tidy_up(Object& object, Ran ran, const Turn* turn) noexcept;
  void settle_turn(Turn& turn, Message& message) noexcept;

  void note_less_work(Object& object) noexcept;
  void wake_if_awaited(Timed& call) noexcept;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
