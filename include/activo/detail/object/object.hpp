// An active object as the scheduler sees it.
//
// The user's instance is destroyed on its scheduler once no proxy and no message is left. Plain
// messages are not counted for that: the last proxy tells the scheduler, which by then has been
// sent all that there will be. Its own shutdown destroys the instance in the same way, without
// waiting for the proxies.
//
// Each object has a home: the work queue that all its messages go through. The lock of that queue
// guards the object's scheduling fields. To change homes takes the locks of both queues.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "activo/detail/future/value.hpp"
#include "activo/detail/object/admission.hpp"
#include "activo/detail/object/guarded_calls.hpp"
#include "activo/detail/object/object_host.hpp"
#include "activo/detail/object/own_order.hpp"
#include "activo/detail/object/spacing.hpp"

namespace activo::detail {

// The scheduler's hook for a pool. A pool is an object that has the messages and never runs: each
// of its turns goes to one of its members. For the holder of the lock of the pool's home queue.
class PoolMembers {
 public:
  struct Member {
    Object* object;
    std::size_t index;
  };

  // Any thread may call this one.
  virtual std::unique_ptr<MessageOptions> make_keyed(std::size_t key) = 0;
  // A message with a key has been admitted.
  virtual void line_up(MessageOptions& options) noexcept = 0;
  // Whether a message with a key must wait for an earlier one. If so, the pool keeps it.
  virtual bool holds_back(MessageOptions& options) noexcept = 0;
  // Returns an idle member to run the message on.
  virtual Member lend(Message& message, std::size_t worker) noexcept = 0;
  // Returns the message that was kept for the member's last one, if any.
  virtual Message* take_back(std::size_t index) noexcept = 0;
  // Likewise, for a message with a key that is thrown away without a turn.
  virtual Message* pass_over(MessageOptions& options) noexcept = 0;
  // Gives up the kept messages that have ended, and returns how many others it keeps.
  virtual std::size_t take_ended(Chain<Message>& ended) noexcept = 0;

 protected:
  ~PoolMembers() = default;
};

// Runs the constructor of an instance that is built on its scheduler.
class Builder {
 public:
  virtual ~Builder() = default;
  virtual void build(Object& object) = 0;
};

// What only some objects need, kept apart so that an idle object is small. An object has these
// before any message with options is sent to it.
struct ObjectExtras {
  explicit ObjectExtras(Object& owner) noexcept : object(owner) {}
  ObjectExtras(const ObjectExtras&) = delete;
  ObjectExtras& operator=(const ObjectExtras&) = delete;
  ACTIVO_DETAIL_RARE ~ObjectExtras() = default;

  // Fixed before the first proxy is handed out.
  Object& object;
  ObjectSettings settings;
  // Offer::send, if there is a capacity.
  bool (*send_within_capacity)(Message& call, bool has_future) noexcept = nullptr;
  std::unique_ptr<OwnOrder> own_order;
  PoolMembers* members = nullptr;

  bool has_plain_settings() const noexcept {
    return !members && !own_order && !settings.inherits_priority;
  }

  // For the object's turn, and then for whoever destroys it.
  std::unique_ptr<Builder> builder;  // Until the constructor has run.
  std::exception_ptr failure;        // What the constructor threw.
  bool failure_was_told = false;
  const Message* build_message = nullptr;  // It tells nobody of that failure.

  // Written under the lock of the object's home queue. Relaxed: without that lock it is only advice
  // to a running call.
  Atomic<Phase> phase{Phase::open};
  Ref<Value<void>> destroyed;  // Set as the phase leaves `open`.

  // Under the lock of the object's home queue.
  bool is_plain = true;  // Its plain messages may skip Turn.
  bool is_unbuilt = false;
  std::unique_ptr<Admission> admission;
  List<Room> rooms;                     // The waits for room in this object.
  std::size_t own_waits = 0;            // How many calls that it has sent wait for room.
  std::atomic<bool> has_warned{false};  // Any thread. It publishes nothing.
  GuardedCalls guarded;
  bool guards_are_final = false;  // Nothing is left that could open a guard, so a no cancels.
  bool is_asking = false;         // A guard is being asked, and no recheck has come since.
  List<MessageOptions> timed;     // Messages that are asleep or have a deadline.
  std::size_t sleepers = 0;       // How many of those are asleep.
  std::size_t periodic = 0;       // How many of the sleepers are periodic calls.
  std::size_t pins = 0;
  // These three pace what is looked at again and again under Shutdown::finish.
  Clock::time_point putting_off_since = never;
  Clock::time_point next_look = at_once;
  Clock::duration look_pause{};
  ObjectExtras* next = nullptr;
  ObjectExtras* previous = nullptr;
};

class Object : public Target, public Spaced {
 public:
  // On the object's turn, where it is alive even if it has no proxy.
  void add_proxy_to_self() noexcept {
    if (proxies_.fetch_add(1, std::memory_order_relaxed) == 0) host().revive(*this);
  }
  void add_proxy() noexcept { proxies_.fetch_add(1, std::memory_order_relaxed); }
  bool add_proxy_unless_none() noexcept {
    std::uint32_t count = proxies_.load(std::memory_order_relaxed);
    while (count != 0 &&
           !proxies_.compare_exchange_weak(count, count + 1, std::memory_order_relaxed)) {
    }
    return count != 0;
  }
  // Returns true for the last. acq_rel, with itself: that one follows every send of the others.
  bool drop_proxy() noexcept { return proxies_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  virtual void destroy_instance() noexcept = 0;
  virtual std::string_view class_name() const noexcept = 0;
  // One address for each class of instance. Null if the object has no instance of its own.
  virtual const void* class_marker() const noexcept { return nullptr; }

  ObjectHost& host() const noexcept { return *count_->host; }
  Place place() const noexcept { return {&host(), this}; }

  // The acquire pairs with the release in set_extras().
  ObjectExtras* extras() const noexcept { return extras_.load(std::memory_order_acquire); }
  void set_extras(std::unique_ptr<ObjectExtras> added) noexcept {
    extras_.store(added.release(), std::memory_order_release);
  }

  std::string name() const final {
    const bool is_named = extras() && !extras()->settings.name.empty();
    return is_named ? extras()->settings.name : std::string{class_name()};
  }
  Phase phase() const noexcept final {
    const Phase own = extras() ? extras()->phase.load(std::memory_order_relaxed) : Phase::open;
    return (std::max)(own, host().phase());
  }

  ACTIVO_DETAIL_RARE std::exception_ptr stopped_error() const noexcept {
    if (!is_closed()) return make_error<Stopped>();
    try {
      return std::make_exception_ptr(Stopped{"activo: '" + name() + "' has been shut down"});
    } catch (...) {
      return std::current_exception();
    }
  }
  std::size_t width() const noexcept final { return width_; }

  // How many messages are ready or running. Relaxed: without the home's lock it is only advice.
  std::uint32_t load() const noexcept { return load_.load(std::memory_order_relaxed); }
  void set_load(std::uint32_t count) noexcept { load_.store(count, std::memory_order_relaxed); }

  bool can_start() const noexcept { return running < width_; }

  // The fields are in this order so that those which a worker uses for each message, from the end
  // of `set_aside` on, are never on the cache line of the home, which senders write.
 private:
  Atomic<std::uint32_t> proxies_{1};
  Ref<ObjectHost::ObjectCount> count_;

 public:
  // Under the lock of the home queue.
  Object* next = nullptr;           // In the list of objects that may be finished.
  bool listed = false;              // Whether `next` is in use.
  bool dead = false;                // The instance is destroyed, or about to be.
  std::uint16_t sorted_by = 0;      // Which of the scheduler's strategies `set_aside` follows.
  OrderedQueue<Message> set_aside;  // Messages whose turn came while the object was running.
  std::uint32_t mail_admitted = 0;  // Messages that were admitted from an inbox.
  std::uint16_t running = 0;
  bool is_ending = false;     // It has no proxy, or is closed: it goes once it has no work.
  bool refuses_mail = false;  // It is closed, and has had the mail that was in time.
  // How many calls of orphan() are to come. The last proxy makes one, and so does the last after
  // each revive(). They can arrive late, and in any order.
  std::uint16_t orphanings_due = 1;

 protected:
  explicit Object(ObjectHost& scheduler, std::size_t members = 1) noexcept
      : Object(scheduler.count_for_new_object(), members) {}
  ~Object() override { delete extras(); }

 private:
  Object(ObjectHost::ObjectCount& count, std::size_t members) noexcept
      : Target(count.home),
        count_(Ref<ObjectHost::ObjectCount>::share(&count)),
        width_(static_cast<std::uint16_t>(members)) {}

  std::uint16_t width_;
  Atomic<std::uint32_t> load_{0};
  Atomic<ObjectExtras*> extras_{nullptr};
};

// Objects are the only targets.
inline Object& object_of(const Message& message) noexcept {
  return static_cast<Object&>(message.target());
}
inline Object& object_of(const MessageOptions& options) noexcept {
  return static_cast<Object&>(options.target);
}

// The same as calling_object(). Only objects have names, and a running one is not const.
inline Object* running_object() noexcept {
  return static_cast<Object*>(const_cast<Named*>(calling_object()));
}

}  // namespace activo::detail
