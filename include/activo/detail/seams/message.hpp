// A message as the kernel sees it, and the hooks by which a message brings behaviour of its own.
//
// A message's options are chosen at compile time, and lie in its own block. A plain one is only a
// Message, one with a tag is Detailed, and one that can sleep or time out is
// Timed.
//
// A message has one owner at a time. While it waits, that is the holder of its home's lock. The
// thread that unlinks it under that lock owns it from then on, and must run it, link it again or
// discard it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>

#include "activo/detail/base/access.hpp"
#include "activo/detail/base/ring.hpp"
#include "activo/detail/future/context.hpp"
#include "activo/detail/seams/queue_lock.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class Home;
class Message;
struct View;

// Tells the features of an object apart. They are called in the order of their numbers.
using FeatureId = std::uint8_t;

// What Message::run() returns.
class Ran {
 public:
  enum class Then : unsigned {
    gone,      // The message has run, and has disposed of itself.
    unrun,     // It has disposed of itself without running.
    again,     // It is to be sent once more. If the outcome is pending, no user code has run.
    sleeps,    // The same, for a Timed message that is to sleep until it is nudged.
    declined,  // It has not started, and is to get on_declined().
  };

  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Ran(FutureState outcome, Then then = Then::gone) noexcept
      : bits_(static_cast<unsigned>(outcome) | static_cast<unsigned>(then) << 3U) {}

  FutureState outcome() const noexcept { return static_cast<FutureState>(bits_ & 7U); }
  Then then() const noexcept { return static_cast<Then>(bits_ >> 3U); }

 private:
  unsigned bits_;  // One word is returned in a register.
};

// The terms of one message's turn, which features may change before the message runs. A turn has
// them only if a feature has asked to hear of it. They belong to the worker.
struct Turn {
  Message* message;  // Null if a feature has kept the message, so that nothing runs.
  Object* runner;    // The object whose instance the message runs on.
  // The worker's. A feature that changes it must restore it in after_turn().
  Context* context;
  const View* view = nullptr;                 // What Message::view stands for.
  const std::exception_ptr* error = nullptr;  // What a message that is off fails with, if anything.
  bool is_off = false;                        // The message is discarded instead of run.
  // The message is `tentative`, and must call Port::confirm() before it starts or fails.
  bool must_confirm = false;
  bool is_heard = false;   // The object's features have had on_turn().
  bool is_exempt = false;  // The message has got by without a permit, for Message::is_exempt().
};

class Message : public Links<Message> {
 public:
  enum class Stage : std::uint8_t {
    unsent,  // With its sender, or in an inbox.
    taken,   // With the thread that has unlinked it.
    asleep,  // Among its object's sleepers.
    held,    // With one of its object's features.
    ready,   // In the ready queue.
    aside,   // With its object, which was running when the message came first.
  };

  // The bits of `traits`.
  static constexpr std::uint8_t detailed = 1U << 0U;
  static constexpr std::uint8_t timed = 1U << 1U;
  static constexpr std::uint8_t tentative = 1U << 2U;  // It may decline its turn.

  // The bits of `marks`.
  static constexpr std::uint8_t armed = 1U << 0U;   // Its timer is set.
  static constexpr std::uint8_t doomed = 1U << 1U;  // Its next turn discards it.
  static constexpr std::uint8_t nudged = 1U << 2U;  // It must not sleep before its next turn.
  static constexpr std::uint8_t has_declined = 1U << 3U;
  static constexpr std::uint8_t counted = 1U << 4U;  // The feature that admitted it counts it.

  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // The owner calls the first three hooks, with no lock held.

  // `runner` is the object whose instance the message runs on. `turn` may be null.
  virtual Ran run(Object& runner, Turn* turn) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  // Ends the message without running it: as failed, or as cancelled if `error` is null. This does
  // nothing to a future that has ended already. The caller must keep no copy of the error: see
  // future/state.hpp.
  virtual void abort(std::exception_ptr&& error) noexcept = 0;

  // Gives up the memory of a message that has been aborted.
  virtual void dispose() noexcept = 0;

  ACTIVO_DETAIL_RARE void discard(std::exception_ptr error = nullptr) noexcept
      ACTIVO_DETAIL_NO_LOCK {
    abort(std::move(error));
    dispose();
  }

  // The other hooks are called under the lock of the object's home.

  // The message has declined its turn, and must link itself somewhere.
  virtual void on_declined(Home& /*home*/) noexcept {}

  // The future of a call, or what a sleeper is waiting with. Null for a post.
  virtual State* state() noexcept { return nullptr; }

  // Writes the option that belongs to a feature to `out`, if the message has one. The feature says
  // which type that has.
  virtual void read_option(FeatureId /*feature*/, void* /*out*/) noexcept {}

  // Whether it may run however many of its object's calls are in flight. That is so if it goes on
  // with work that has begun, or if its sender has asked for it.
  virtual bool is_exempt() const noexcept { return false; }

  bool is(std::uint8_t trait) const noexcept { return (traits & trait) != 0; }

  bool has(std::uint8_t mark) const noexcept { return (marks_ & mark) != 0; }
  void mark(std::uint8_t mark) noexcept { marks_ |= mark; }
  void unmark(std::uint8_t mark) noexcept { marks_ &= static_cast<std::uint8_t>(~mark); }

  Stage stage() const noexcept { return stage_; }
  bool is_waiting() const noexcept { return stage_ >= Stage::asleep; }
  void move_to(Stage stage) noexcept {
    const bool is_swap = stage_ >= Stage::ready && stage >= Stage::ready && stage != stage_;
    ACTIVO_DETAIL_ASSERT(
        is_swap ||
        (is_waiting() ? stage == Stage::taken : stage >= Stage::asleep && stage != Stage::aside));
    stage_ = stage;
  }

  // The feature that has a `held` message. Only features with the lowest numbers can hold one.
  FeatureId holder() const noexcept { return static_cast<FeatureId>(marks_ >> holder_shift); }
  void set_holder(FeatureId feature) noexcept {
    ACTIVO_DETAIL_ASSERT(feature < 1U << (8U - holder_shift));
    marks_ = static_cast<std::uint8_t>((marks_ & ((1U << holder_shift) - 1)) | unsigned{feature}
                                                                                   << holder_shift);
  }

  inline MessageInfo info() const noexcept;
  // Call this after a change of `sequence` or `priority`.
  ACTIVO_DETAIL_INLINE void update_info() noexcept;

  Object* object;
  // The number that the object's home gives the message on admitting it. While the message is in an
  // inbox, this identifies the sending thread instead.
  std::uint64_t sequence;
  Priority priority;
  std::uint8_t traits;    // Fixed before sending, as is `view`.
  std::uint8_t view = 0;  // The number of the View through which it is sent, or zero.

 protected:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the queues set the other fields.
  Message(Object* to, Priority level, std::uint8_t kinds = 0) noexcept
      : object(to), priority(level), traits(kinds) {}
  ~Message() = default;

 private:
  static constexpr unsigned holder_shift = 5;

  Stage stage_ = Stage::unsent;
  std::uint8_t marks_ = 0;
};

class Detailed : public Message {
 public:
  // It has copies of the priority and the sequence, so that a strategy can be handed it as it is.
  MessageInfo facts;

  // Room for a rank from the scheduler's order and one from the object's, and for which order has
  // given each. The home's lock guards them.
  std::array<std::int64_t, 2> ranks;
  std::array<std::uint16_t, 2> ranked_by{};

 protected:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `ranked_by` says that `ranks` is unset.
  Detailed(Object* to, Priority level, std::uint8_t kinds = 0) noexcept
      : Message(to, level, kinds | detailed) {}
  ~Detailed() = default;
};

MessageInfo Message::info() const noexcept {
  if (!is(detailed)) return {priority, sequence, never, 0};
  const MessageInfo& facts = static_cast<const Detailed&>(*this).facts;
  return {priority, sequence, facts.deadline, facts.tag};
}

void Message::update_info() noexcept {
  if (!is(detailed)) return;
  static_cast<Detailed&>(*this).facts.priority = priority;
  static_cast<Detailed&>(*this).facts.sequence = sequence;
}

// What a message fails with whose deadline has passed.
ACTIVO_DETAIL_RARE inline std::exception_ptr timeout_error(const Named& object) noexcept try {
  return std::make_exception_ptr(Timeout{
      "activo: the deadline passed before the work could start on '" + object.name() + "'"});
} catch (...) {
  return std::current_exception();
}

struct TimerNode : Links<TimerNode> {
  // The message sleeps until this time, and with `never` until it is nudged. While the node is
  // armed, this is when it goes off.
  Clock::time_point due = at_once;
};

// A message with a timer node. Its object must have Extras. The owner may set the public fields
// before each sending.
class Timed : public Detailed, public TimerNode {
 public:
  // What a sleeper waits for, which decides what a shutdown makes of it.
  enum class Awaits : std::uint8_t {
    delay,     // Its time. A finish runs it only if something waits for its future.
    deadline,  // Nothing: it exists in order to expire.

    progress,  // Its time, or else its state(), or else a nudge from outside.
  };

  // Called with no lock held, on a message that has been unlinked because its deadline has passed.
  virtual void expire(const Named& own) noexcept ACTIVO_DETAIL_NO_LOCK {
    discard(timeout_error(own));
  }

  // Called under the lock in place of expire(), if the message was armed without being sent.
  virtual void expire_unsent(Home& /*home*/) noexcept {}

  Awaits awaits = Awaits::delay;
  // The strictest phase in which it may sleep. With `open`, it does not keep its object alive.
  Phase lasts_through = Phase::finishing;
  // Whether it is discarded if a phase ends its sleep. Otherwise it runs.
  bool is_lost_if_woken = true;
  bool expires = false;        // Whether the kernel enforces the deadline.
  bool is_in_the_way = false;  // Its object's own shutdown has found it stuck, and has woken it.
  bool is_sorted = false;      // For TimerQueue.

 protected:
  Timed(Object* to, Priority level) noexcept : Detailed(to, level, timed) {}
  ~Timed() = default;
};

// A timer node that belongs to no object or message. See Port::set_alarm().
class Alarm : public TimerNode {
 public:
  enum class Stage : std::uint8_t { unset, set, over };

  // A worker calls this with no lock held, if the time is up, or else if the scheduler stops first.
  virtual void go_off(bool is_time_up) noexcept ACTIVO_DETAIL_NO_LOCK = 0;

  WorkQueue& queue;  // From Port::queue_for_alarm(). Its lock guards the stage.
  Stage alarm_stage = Stage::unset;

 protected:
  Alarm(Clock::time_point time, WorkQueue& chosen) noexcept : queue(chosen) { due = time; }
  ~Alarm() = default;
};

inline Timed& as_timed(Message& message) noexcept {
  ACTIVO_DETAIL_ASSERT(message.is(Message::timed));
  return static_cast<Timed&>(message);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
