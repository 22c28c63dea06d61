// An active object as the scheduler sees it.
//
// The user's instance is destroyed on its scheduler once no proxy and no message is left. Plain
// messages hold no reference for that. Instead, the last proxy tells the scheduler, which by then
// has been sent every message that there will be. An object's own shutdown destroys the instance in
// the same way, but without waiting for the proxies.
//
// Each object has a home: the work queue that all its messages go through. The lock of that queue
// guards the object's scheduling fields. Changing the home takes the locks of both queues.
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
#include "activo/detail/object/findings.hpp"
#include "activo/detail/object/guarded_calls.hpp"
#include "activo/detail/object/object_host.hpp"
#include "activo/detail/object/own_order.hpp"
#include "activo/detail/object/spacing.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// Takes the release's namespace out of a class's name, where the compiler has shown it.
inline std::string without_release(std::string name) {
  const std::string_view release = ACTIVO_DETAIL_TEXT(ACTIVO_DETAIL_RELEASE) "::";
  for (std::size_t at = 0; (at = name.find(release, at)) != std::string::npos;) {
    name.erase(at, release.size());
  }
  return name;
}

// What the scheduler knows of a pool. A pool is an object that receives the messages but never runs
// them itself: each of its turns goes to one of its members. The caller holds the lock of the
// pool's home queue.
class PoolMembers {
 public:
  struct Member {
    Object* object;
    std::size_t index;
    const void* line;  // KeyLine::identity of the message's key, if it has one.
  };

  // Any thread may call this function, without the lock.
  virtual std::unique_ptr<MessageOptions> make_keyed(std::size_t key) = 0;
  // Puts a message with a key, which has just been admitted, at the end of that key's line.
  virtual void line_up(MessageOptions& options) noexcept = 0;
  // Whether a message with a key must wait for an earlier one. If so, the pool keeps the message.
  virtual bool holds_back(MessageOptions& options) noexcept = 0;
  // Returns an idle member to run the message on.
  virtual Member lend(Message& message, std::size_t worker) noexcept = 0;
  // Makes a member idle again. Returns the message that was kept waiting behind the one that the
  // member ran, if any.
  virtual Message* take_back(std::size_t index) noexcept = 0;
  // Returns the message that was kept waiting behind one that is thrown away without a turn, if
  // any.
  virtual Message* pass_over(MessageOptions& options) noexcept = 0;
  // Has the running call keep its key after its turn, until release_key(). That returns the message
  // that was kept waiting behind the call, if any.
  virtual void keep_key(MessageOptions& options, State& call) noexcept = 0;
  virtual Message* release_key(MessageOptions& options) noexcept = 0;
  // The line in which the message waits for an earlier one. Its identity is null if there is none.
  virtual KeyLine line_of(MessageOptions& options) noexcept = 0;
  // Adds the lines in which messages wait, if at least `count` messages do.
  virtual void find_lines_with(std::size_t count, KeyLines& found) = 0;
  // Whether any message waits for an earlier one with its key.
  virtual bool has_backlog() const noexcept = 0;
  // Moves the kept messages that have ended to `ended`, and returns how many others still wait.
  virtual std::size_t take_ended(Chain<Message>& ended) noexcept = 0;

 protected:
  ~PoolMembers() = default;
};

// Stands for one class. A shared library that hides its symbols has markers of its own.
struct ClassMarker {
  const void* library;
  std::size_t size;
};
ACTIVO_DETAIL_UNSHARED inline char this_library = 0;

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

  // Used on the object's turn, and then by the thread that destroys the object.
  std::unique_ptr<Builder> builder;  // Null once the constructor has started.
  std::exception_ptr failure;        // What the constructor threw.
  // How many calls have failed with `failure`. If none has, the error handler hears of it.
  std::size_t failures_told = 0;
  // The EmptyMessage of make_unbuilt(), which does not count as such a call.
  const Message* build_message = nullptr;

  // Written under the lock of the object's home queue. The accesses to `phase` are relaxed, because
  // a reader without that lock only uses it as advice to a running call.
  Atomic<Phase> phase{Phase::open};
  // The future of Proxy::shutdown(). It is set as the phase leaves `open`.
  Ref<Value<void>> destroyed;

  // Under the lock of the object's home queue.
  bool is_plain = true;  // The object's plain messages may run without a Turn.
  bool is_unbuilt = false;
  std::unique_ptr<Admission> admission;
  List<Room> rooms;  // The waits for room in this object.
  List<Flight> flights;
  Event idle;               // The object has no message left that is ready or running.
  std::uint64_t turns = 0;  // It leaves out the plain messages of an open object.
  GuardedCalls guarded;
  bool guards_are_final = false;  // Nothing is left that could open a guard, so a no cancels.
  bool is_asking = false;         // A guard is being asked, and no recheck has come since.
  List<MessageOptions> timed;     // Messages that are asleep or have a deadline.
  std::size_t sleepers = 0;       // How many of those are asleep.
  std::size_t periodic = 0;       // How many of the sleepers are periodic calls.
  // How many coroutines wait for another library: see ObjectHost::pin().
  std::size_t pins = 0;
  Findings findings;  // For the object's own shutdown.
  ObjectExtras* next = nullptr;
  ObjectExtras* previous = nullptr;
};

class Object : public Target, public Spaced {
 public:
  // Call this only on the object's turn, during which the object is alive even with no proxy. The
  // three functions that add a proxy are relaxed, because adding one publishes nothing.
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
  // Returns true for the last proxy. The acq_rel pairs with itself, so that the sends through all
  // other proxies happen before the last proxy's call of ObjectHost::orphan().
  bool drop_proxy() noexcept { return proxies_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  virtual void destroy_instance() noexcept = 0;
  virtual std::string_view class_name() const noexcept = 0;
  // One address for each class of instance. Null if the object has no instance of its own.
  virtual const ClassMarker* class_marker() const noexcept { return nullptr; }

  ObjectHost& host() const noexcept { return *count_->host; }
  Host& scheduler() const noexcept final { return host(); }
  Place place() const noexcept { return {&host(), this}; }

  // The acquire pairs with the release in set_extras().
  ObjectExtras* extras() const noexcept { return extras_.load(std::memory_order_acquire); }
  void set_extras(std::unique_ptr<ObjectExtras> added) noexcept {
    extras_.store(added.release(), std::memory_order_release);
  }

  std::string name() const final {
    const bool is_named = extras() && !extras()->settings.name.empty();
    return is_named ? extras()->settings.name : without_release(std::string{class_name()});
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

  // How many of the object's messages are ready or running. The accesses are relaxed: the count
  // changes under the home's lock, and a reader without that lock only uses it as advice.
  std::uint32_t load() const noexcept { return load_.load(std::memory_order_relaxed); }
  void set_load(std::uint32_t count) noexcept { load_.store(count, std::memory_order_relaxed); }

  bool can_start() const noexcept { return running < width_; }

  // The order of the fields matters. A worker uses those from the end of `set_aside` on for each
  // message, so they must not share a cache line with Target's home, which senders write.
 private:
  Atomic<std::uint32_t> proxies_{1};
  Ref<ObjectHost::ObjectCount> count_;

 public:
  // Under the lock of the home queue.
  Object* next = nullptr;           // In the list of objects that may be finished.
  bool listed = false;              // Whether `next` is in use.
  bool dead = false;                // The instance is destroyed, or about to be.
  std::uint16_t sorted_by = 0;      // The version of the strategy that `set_aside` is sorted by.
  OrderedQueue<Message> set_aside;  // Messages whose turn came while the object was running.
  std::uint32_t mail_admitted = 0;  // Messages that were admitted from an inbox.
  std::uint16_t running = 0;
  // The object has no proxy, or is closed. It is destroyed once it has no work.
  bool is_ending = false;
  // The object is closed, so messages that arrive from an inbox are too late.
  bool refuses_mail = false;
  // How many calls of ObjectHost::orphan() are still to come. The last proxy makes one call, and so
  // does the last proxy after each revive(). The calls can arrive late, and in any order.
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

// calling_object(), as an Object. The casts are safe, because only objects derive from Named, and a
// running object is not const.
inline Object* running_object() noexcept {
  return static_cast<Object*>(const_cast<Named*>(calling_object()));
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
