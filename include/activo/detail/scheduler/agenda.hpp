// What a scheduler has to do, and in which order. Single-threaded: all of it is under the
// scheduler's lock, and the only user code that it calls is the strategy.
//
// A message is in exactly one of: the inbox, the timers (asleep), its object's queue, the arrivals
// of the worker that runs its object, its object's held messages, or a worker's hands. A message
// with a deadline is in the timers as well.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "activo/detail/base/pairing_heap.hpp"
#include "activo/detail/object/object.hpp"

namespace activo::detail {

// One message's wait and run.
struct Span {
  const Named& object;
  std::size_t worker;
  Priority priority;
  Clock::time_point sent;
  Clock::time_point started;
  Clock::time_point ended{};
  FutureState outcome = FutureState::pending;
};

class Tracer {
 public:
  // On any worker, with no lock held.
  virtual void record(const Span& span) noexcept = 0;

 protected:
  ~Tracer() = default;
};

class Agenda {
 public:
  // What can be asked of an object from outside its turn.
  static constexpr std::uint8_t ask_guards = 1U << 0U;
  static constexpr std::uint8_t release_held = 1U << 1U;
  static constexpr std::uint8_t cancel_held = 1U << 2U;

  Agenda(std::size_t workers, Order order) : order_(std::move(order)), arrivals_(workers) {}

  const Order& order() const noexcept { return order_; }
  std::uint64_t admitted() const noexcept { return sequence_; }
  Object* first_ready() const noexcept { return ready_.top(); }
  bool has_reviews() const noexcept { return !reviews_.empty(); }
  Clock::time_point next_timer() const noexcept {
    return timers_.top() ? timers_.top()->alarm : never;
  }

  // Those that are asleep, and those that are held by objects that are not running.
  std::pair<std::size_t, std::size_t> count_waiting() const noexcept {
    std::pair<std::size_t, std::size_t> counts;
    for (const ObjectExtras* extras = annexes_.front(); extras; extras = extras->next) {
      counts.first += extras->sleepers;
      if (extras->object.worker == Object::no_worker) counts.second += extras->held.size();
    }
    return counts;
  }

  std::shared_ptr<Tracer> tracer;
  std::uint64_t dice = 0;  // Unless zero, it varies the order among objects of one priority.

  // Messages

  void admit(Message& message) noexcept {
    message.sequence = sequence_++;
    if (message.options()) return admit_on_terms(*message.options());
    enqueue(message);
  }

  // Hands the first ready object, and its queue, to a worker.
  Object& lend(std::size_t worker) noexcept {
    Object* object = dice == 0 ? ready_.top() : draw_lots();
    ready_.erase(*object, ByFront{order_});
    if (object->crew()) object = &lend_member(*object, worker);
    object->worker = static_cast<std::uint16_t>(worker);
    return *object;
  }

  // `order` is the one that the worker used.
  void take_back(Object& object, const Order& order) noexcept {
    const std::size_t worker = std::exchange(object.worker, Object::no_worker);
    if (object.crew()) return take_back_member(object, worker);
    if (order != order_) sort_again(object);
    object.queue.push_all(std::exchange(arrivals_[worker], {}), order_);
    if (!object.queue.empty()) ready_.push(object, ByFront{order_});
    if (object.notes != 0 || object.orphan) note(object, 0);
  }

  // Returns the old order. Objects that are running are sorted again as they come back.
  ACTIVO_DETAIL_RARE Order set_order(Order order) noexcept {
    std::swap(order_, order);
    PairingHeap<Object> was_ready = std::exchange(ready_, {});
    was_ready.take_all([&](Object& object) {
      sort_again(object);
      ready_.push(object, ByFront{order_});
    });
    for (ObjectExtras* extras = annexes_.front(); extras; extras = extras->next) {
      if (extras->crew && !extras->crew->has_idle()) sort_again(extras->object);
    }
    note_all(release_held);
    return order;
  }

  // Timers

  // Queues the messages that are due. Stops at the first whose deadline has passed, and returns
  // it with a user's share, to be discarded outside the lock.
  Message* fire_timers(Clock::time_point now) noexcept {
    while (next_timer() <= now) {
      MessageOptions& terms = *timers_.top();
      const bool late = terms.expires && terms.deadline <= now;
      if (late) {
        terms.expired = true;
        // Relaxed: the other user takes the scheduler's lock before it leaves.
        terms.users.fetch_add(1, std::memory_order_relaxed);
        abandon(terms);
        return terms.message;
      }
      wake(terms);
      if (terms.expires) arm(terms, terms.deadline);
    }
    return nullptr;
  }

  ACTIVO_DETAIL_NOINLINE void disarm(MessageOptions& terms) noexcept {
    if (timers_.contains(terms)) timers_.erase(terms, ByAlarm{});
  }

  // The message has ended from outside. Gets it to a worker soon, which throws it away.
  void abandon(MessageOptions& terms) noexcept {
    terms.over.store(true, std::memory_order_relaxed);
    if (terms.asleep) return wake(terms);
    disarm(terms);
    ++terms.object.extras()->dead;
    note(terms.object, 0);
  }

  // Cuts a message's sleep short, or its next one. Returns true if it must now be sent again.
  bool nudge(MessageOptions& terms) noexcept {
    terms.nudged = true;
    note(terms.object, ask_guards);
    if (!terms.asleep) return false;
    end_sleep(terms);
    return true;
  }

  // From now on no message sleeps, and no sender waits for room.
  ACTIVO_DETAIL_RARE void stop(Clock::time_point now) noexcept {
    stopping_ = true;
    std::exchange(timers_, {}).take_all([&](MessageOptions& terms) {
      if (terms.asleep) {
        terms.doomed = terms.due > now;
        wake(terms);
      }
      if (terms.expires) arm(terms, terms.deadline);
    });
    for (ObjectExtras* extras = annexes_.front(); extras; extras = extras->next) {
      if (extras->capacity) extras->capacity->close();
    }
    note_all(release_held);
  }

  // Objects

  void add(ObjectExtras& extras) noexcept { annexes_.push(extras); }

  // Has `object` reviewed before the next choice, or as soon as its worker lets go of it.
  void note(Object& object, std::uint8_t notes) noexcept {
    object.notes |= notes | look;
    if (object.dead || object.worker != Object::no_worker) return;
    if (!std::exchange(object.listed, true)) reviews_.push(object);
  }

  // Asks every object that is not running to cancel what it holds. Returns whether any holds some.
  ACTIVO_DETAIL_RARE bool cancel_all_held() noexcept {
    for (ObjectExtras* extras = annexes_.front(); extras; extras = extras->next) {
      if (extras->object.worker == Object::no_worker && extras->held.size() > 0) {
        note(extras->object, cancel_held);
      }
    }
    return has_reviews();
  }

  // Acts on the notes. Stops at the first object that is finished, and returns it to be destroyed.
  // The inbox must have been emptied since the last note, so that no message is overlooked.
  Object* review() noexcept {
    while (Object* const object = reviews_.pop()) {
      object->listed = false;
      if (object->worker != Object::no_worker) continue;
      const std::uint8_t notes = std::exchange(object->notes, std::uint8_t{0});
      ObjectExtras* const extras = object->extras();
      const bool silent =
          object->orphan && object->queue.empty() && !(extras && is_awaited(*extras));
      if (extras) review_held(*extras, silent ? notes | cancel_held : notes);
      if (silent && object->queue.empty()) return &retire(*object);
    }
    return nullptr;
  }

  Object& retire(Object& object) noexcept {
    object.dead = true;
    if (object.extras()) annexes_.erase(*object.extras());
    return object;
  }

 private:
  static constexpr std::uint8_t look = 1U << 3U;

  struct ByFront {
    const Order& order;
    bool operator()(const Object& a, const Object& b) const noexcept {
      return order(a.queue.front(), b.queue.front());
    }
  };

  struct ByAlarm {
    bool operator()(const MessageOptions& a, const MessageOptions& b) const noexcept {
      return a.alarm < b.alarm;
    }
  };

  void enqueue(Message& message) noexcept {
    Object& object = message.object();
    if (object.worker != Object::no_worker) return arrivals_[object.worker].push(message);
    object.queue.push(message, order_);
    if (&object.queue.front() == &message) rank(object);
  }

  // Puts an object in its place among the ready ones, after its first message has changed.
  void rank(Object& object) noexcept {
    if (ready_.contains(object)) ready_.erase(object, ByFront{order_});
    if (!object.crew() || object.crew()->has_idle()) ready_.push(object, ByFront{order_});
  }

  ACTIVO_DETAIL_RARE Object* draw_lots() noexcept {
    std::array<Object*, 16> firsts{};
    std::size_t count = 0;
    const Priority best = ready_.top()->queue.front().priority;
    while (count < firsts.size() && ready_.top() && ready_.top()->queue.front().priority == best) {
      ready_.erase(*(firsts[count++] = ready_.top()), ByFront{order_});
    }
    for (std::size_t i = 0; i < count; ++i) ready_.push(*firsts[i], ByFront{order_});
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return firsts[(dice >> 33U) % count];
  }

  static bool is_awaited(const ObjectExtras& extras) noexcept {
    return extras.sleepers > 0 || extras.pins > 0 || (extras.crew && !extras.crew->all_idle());
  }

  ACTIVO_DETAIL_NOINLINE Object& lend_member(Object& pool, std::size_t worker) noexcept {
    Message& message = pool.queue.pop(order_);
    Object& member = pool.crew()->lend(message, worker);
    member.queue.push(message, order_);
    if (!pool.queue.empty()) rank(pool);
    return member;
  }

  ACTIVO_DETAIL_NOINLINE void take_back_member(Object& member, std::size_t worker) noexcept {
    Object& pool = member.crew()->pool();
    if (Message* const next = member.crew()->take_back(member, worker)) enqueue(*next);
    if (!pool.queue.empty() && !ready_.contains(pool)) rank(pool);
    if (pool.orphan && pool.queue.empty()) note(pool, 0);
  }

  ACTIVO_DETAIL_NOINLINE void admit_on_terms(MessageOptions& terms) noexcept {
    if (terms.keyed) terms.object.crew()->line_up(terms);
    if (!falls_asleep(terms)) enqueue_on_terms(terms);
  }

  void enqueue_on_terms(MessageOptions& terms) noexcept {
    if (!terms.keyed || !terms.object.crew()->holds_back(terms)) enqueue(*terms.message);
  }

  bool falls_asleep(MessageOptions& terms) noexcept {
    if (terms.over.load(std::memory_order_relaxed)) return false;
    const bool nudged = std::exchange(terms.nudged, false);
    const bool early = !nudged && terms.due != at_once && terms.due > terms.object.host().now();
    terms.doomed = early && stopping_;
    terms.asleep = early && !stopping_;
    if (terms.asleep) {
      ++terms.object.extras()->sleepers;
      arm(terms, terms.expires ? (std::min)(terms.due, terms.deadline) : terms.due);
    } else if (terms.expires) {
      arm(terms, terms.deadline);
    }
    return terms.asleep;
  }

  ACTIVO_DETAIL_NOINLINE void arm(MessageOptions& terms, Clock::time_point alarm) noexcept {
    terms.alarm = alarm;
    timers_.push(terms, ByAlarm{});
  }

  void end_sleep(MessageOptions& terms) noexcept {
    disarm(terms);
    terms.asleep = false;
    --terms.object.extras()->sleepers;
  }

  ACTIVO_DETAIL_NOINLINE void wake(MessageOptions& terms) noexcept {
    end_sleep(terms);
    enqueue_on_terms(terms);
  }

  ACTIVO_DETAIL_RARE void note_all(std::uint8_t notes) noexcept {
    for (ObjectExtras* extras = annexes_.front(); extras; extras = extras->next)
      note(extras->object, notes);
  }

  ACTIVO_DETAIL_RARE void sort_again(Object& object) noexcept {
    object.queue.push_all(object.queue.take_all(), order_);
    if (ObjectExtras* const extras = object.extras())
      extras->held.release_all(object.queue, order_);
  }

  ACTIVO_DETAIL_NOINLINE void review_held(ObjectExtras& extras, unsigned notes) noexcept {
    Queue& queue = extras.object.queue;
    if ((notes & cancel_held) != 0) extras.closing = extras.held.size() > 0;
    // Ended messages are swept out once they may be half of all, which costs O(1) for each.
    const bool sweep = extras.dead > extras.held.size() / 2;
    if (sweep) extras.dead = 0;
    if (sweep || (notes & (release_held | cancel_held)) != 0) {
      extras.held.release_all(queue, order_);
    } else if ((notes & ask_guards) != 0) {
      extras.held.reopen(queue, order_);
    }
    if (!queue.empty()) rank(extras.object);
  }

  Order order_;
  std::uint64_t sequence_ = 0;
  PairingHeap<Object> ready_;             // Objects with a queue and no worker, by first message.
  std::vector<Chain<Message>> arrivals_;  // For each worker, new messages for its object.
  PairingHeap<MessageOptions> timers_;
  Chain<Object> reviews_;
  List<ObjectExtras> annexes_;
  bool stopping_ = false;
};

}  // namespace activo::detail
