// An active object as the kernel and the features see it.
//
// The user's instance is destroyed on its scheduler once no proxy and no message is left. Messages
// hold no reference for that. Instead, the last proxy tells the scheduler, which by then has been
// sent every message that there will be. An object's own shutdown destroys the instance in the same
// way, but without waiting for the proxies.
//
// The lock of the object's home guards its scheduling fields. Changing the home takes the locks of
// both queues.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "activo/detail/seams/home.hpp"
#include "activo/detail/seams/port.hpp"
#include "activo/detail/seams/spacing.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

struct Findings;

// Stands for one class. A shared library that hides its symbols has markers of its own.
struct ClassMarker {
  const void* library;
  std::size_t size;
};

ACTIVO_DETAIL_UNSHARED inline char this_library = 0;

// The armed timers of one object. Only this node is in the home's TimerQueue, so an object moves in
// constant time however many timers it has.
struct Timers : TimerNode {
  Sorted<TimerNode> nodes;
  std::size_t count = 0;
  Priority highest = Priority::normal;  // No timer has a higher priority.
};

struct Extras;

// An object's place among those that may have work which waits outside the ready queue.
struct Listing : Links<Listing> {
  explicit Listing(Extras& of) noexcept : Links{}, extras(of) {}
  bool is_listed() const noexcept { return next != nullptr; }

  Extras& extras;
};

// What only some objects need, kept apart so that an idle object is small.
struct Extras {
  Extras(Object& owner, Route& first) noexcept : object(owner), route(&first) {
    timers.due = never;
  }
  Extras(const Extras&) = delete;
  Extras& operator=(const Extras&) = delete;
  ~Extras() = default;

  // Null if the object has no such feature.
  Feature* find(FeatureId id) const noexcept {
    Feature* feature = features;
    while (feature && feature->id != id) feature = feature->next;
    return feature;
  }

  // Fixed before the first proxy is handed out.
  Object& object;
  void (*destroy)(Extras& extras) noexcept = nullptr;
  std::string name;
  Route* route;
  const Order* order = nullptr;  // The object's own, if it has one.
  bool has_permits = false;      // Any of its messages may have to wait for a permit.

  // Used on the object's turn, and then by the thread that destroys the object.
  bool has_instance = true;
  std::exception_ptr failure;  // What the constructor threw, if it ran on the scheduler.
  // How many calls have failed with `failure`. If none has, the error handler hears of it.
  std::size_t failures_told = 0;

  // Written under the home's lock. The accesses are relaxed, because a reader without that lock
  // only uses the phase as advice to a running call.
  Atomic<Phase> phase{Phase::open};

  // Under the home's lock.
  Feature* features = nullptr;  // By rising id. They last as long as the object's memory.
  Timers timers;
  Ring<Message> sleepers;
  std::size_t sleeping = 0;
  std::size_t sleeping_lightly = 0;  // Those of the sleepers that do not keep the object alive.
  List<Flight> flights;
  std::size_t errands = 0;
  Event idle;  // No message is left that waits only for a worker or a turn.
  Listing listing{*this};
  // For the object's own shutdown, which sets them as it begins.
  State* end = nullptr;  // Its future. This is a handle.
  Findings* findings = nullptr;
  std::uint64_t turns = 0;

  Extras* next = nullptr;
  Extras* previous = nullptr;
};

class Object : public Named, public Spaced {
 public:
  // The width of an object that has no instance, and so runs any number of messages at once.
  static constexpr std::size_t unlimited = 0xffff;

  // The bits of `hooks` besides those of Feature.
  static constexpr std::uint8_t has_aside = 1U << 5U;
  static constexpr std::uint8_t is_watched = 1U << 6U;  // Something waits for `Extras::idle`.
  // The object has no proxy, or is closed. It is destroyed once it has no work.
  static constexpr std::uint8_t ending = 1U << 7U;

  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // The reference count keeps only the memory of the object, and not the instance inside it. The
  // instance and each weak proxy have one reference. Once a shutdown has destroyed the instance,
  // the remaining proxies share one more. Adding one is relaxed, because the caller has one
  // already.
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // This acq_rel pairs with itself, so the thread that deletes sees the other threads' writes.
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  // Call this only on the object's turn, during which the object is alive even with no proxy. The
  // three functions that add a proxy are relaxed, because adding one publishes nothing.
  void add_proxy_to_self() noexcept {
    if (proxies_.fetch_add(1, std::memory_order_relaxed) == 0) port().revive(*this);
  }
  void add_proxy() noexcept { proxies_.fetch_add(1, std::memory_order_relaxed); }
  bool add_proxy_unless_none() noexcept {
    std::uint32_t count = proxies_.load(std::memory_order_relaxed);
    while (count != 0 &&
           !proxies_.compare_exchange_weak(count, count + 1, std::memory_order_relaxed)) {
    }
    return count != 0;
  }
  // Relaxed, so the answer is only advice.
  bool has_proxy() const noexcept { return proxies_.load(std::memory_order_relaxed) != 0; }
  // Returns true for the last proxy. The acq_rel pairs with itself, so that the sends through all
  // other proxies happen before the last proxy's call of Port::orphan().
  bool drop_proxy() noexcept { return proxies_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  virtual void destroy_instance() noexcept = 0;
  virtual std::string_view class_name() const noexcept = 0;
  // One address for each class of instance. Null if the object has no instance of its own.
  virtual const ClassMarker* class_marker() const noexcept { return nullptr; }
  // Whether each turn runs on another object, which a feature lends.
  virtual bool lends_turns() const noexcept { return false; }

  bool has_permits() const noexcept { return extras() && extras()->has_permits; }

  Port& port() const noexcept { return *count_->port; }
  Route& route() const noexcept { return extras() ? *extras()->route : port(); }
  Place place() const noexcept { return {&port(), this}; }

  // The acquire pairs with the release in set_extras().
  Extras* extras() const noexcept { return extras_.load(std::memory_order_acquire); }
  void set_extras(Extras& added) noexcept { extras_.store(&added, std::memory_order_release); }
  // The caller holds no lock.
  Extras& need_extras() { return extras() ? *extras() : add_extras(); }

  std::string name() const final { return port().name_of(*this); }

  ACTIVO_DETAIL_INLINE Phase phase() const noexcept final {
    const Extras* const own = extras();
    return (std::max)(own ? own->phase.load(std::memory_order_relaxed) : Phase::open,
                      port().phase());
  }

  std::exception_ptr stopped_error() const noexcept { return port().stopped_error(*this); }

  // The home is the index of a work queue. It shares a word with a count of the messages that were
  // sent to the object through an inbox. So in one atomic step a sender learns the home, and keeps
  // the object from moving until its message has been admitted.

  // The load is relaxed, so the result is a guess until it is read again under that queue's lock.
  std::size_t home() const noexcept { return address_.load(std::memory_order_relaxed) & home_mask; }

  // The home, or a number that is the index of no queue if the object is closed.
  std::size_t home_if_open() const noexcept {
    return address_.load(std::memory_order_relaxed) & (home_mask | closed);
  }

  // Whether the object's own shutdown has begun. Both accesses are relaxed: the flag is set under
  // the home's lock, and Driver::closings_ orders it for senders that take no lock.
  bool is_closed() const noexcept {
    return (address_.load(std::memory_order_relaxed) & closed) != 0;
  }
  void close() noexcept { address_.fetch_or(closed, std::memory_order_relaxed); }

  // Returns the home, to whose inbox the caller must then push one message. This is relaxed,
  // because the queues' locks order the admissions, and try_set_home() fails while any reserved
  // message has not been admitted.
  std::size_t reserve_home() noexcept {
    return address_.fetch_add(one_reservation, std::memory_order_relaxed) & home_mask;
  }

  // Moves the object's home. The caller holds the locks of both queues. This fails while a message
  // is on its way to the old home.
  bool try_set_home(std::size_t index) noexcept {
    std::uint64_t address = mail_admitted * one_reservation + home_if_open();
    return address_.compare_exchange_strong(address, address - home() + index,
                                            std::memory_order_relaxed);
  }

  std::size_t width() const noexcept final { return width_; }
  bool can_start() const noexcept { return free_turns > 0; }
  bool is_running() const noexcept { return free_turns < width_; }
  bool is_ending() const noexcept { return (hooks & ending) != 0; }
  void set(std::uint8_t hook, bool value) noexcept {
    hooks = static_cast<std::uint8_t>(value ? hooks | hook : hooks & ~hook);
  }

  // How many of the object's messages are ready, aside or running. The accesses are relaxed: the
  // count changes under the home's lock, and a reader without that lock only uses it as advice.
  std::uint32_t load() const noexcept { return load_.load(std::memory_order_relaxed); }
  void set_load(std::uint32_t count) noexcept { load_.store(count, std::memory_order_relaxed); }

 private:
  // The order of the fields matters. A worker uses those after `aside` for each message, so they
  // must not share a cache line with `address_`, which senders write.
  Atomic<std::uint64_t> address_;
  Atomic<std::uint32_t> references_{1};
  Atomic<std::uint32_t> proxies_{1};
  Ref<Port::ObjectCount> count_;

 public:
  // Under the home's lock.
  Object* next = nullptr;  // In the list of objects that may be finished.
  Sorted<Message> aside;
  std::uint32_t mail_admitted = 0;  // Messages that were admitted from an inbox.
  std::uint16_t free_turns;
  // How many calls of Port::orphan() are still to come. The last proxy makes one call, and so does
  // the last proxy after each revive(). The calls can arrive late, and in any order.
  std::uint16_t orphanings_due = 1;
  std::uint8_t hooks = 0;  // What the kernel has to attend to on a message's path.
  bool listed = false;     // Whether `next` is in use.
  bool dead = false;       // The instance is destroyed, or about to be.
  // The object is closed, so messages that arrive from an inbox are too late.
  bool refuses_mail = false;
  // Home::recheck() was called during a turn. The feature that has a use for this clears it.
  bool was_rechecked = false;

 protected:
  explicit Object(Port& scheduler, std::size_t turns = 1) noexcept
      : Object(scheduler.count_for_new_object(), turns) {}

  virtual ~Object() {
    if (Extras* const own = extras()) own->destroy(*own);
  }

 private:
  static constexpr std::uint64_t home_mask = 0x7fffffff;
  static constexpr std::uint64_t closed = home_mask + 1;
  static constexpr std::uint64_t one_reservation = closed * 2;

  Object(Port::ObjectCount& count, std::size_t turns) noexcept
      : address_(count.home),
        count_(Ref<Port::ObjectCount>::share(&count)),
        free_turns(static_cast<std::uint16_t>(turns)),
        width_(free_turns) {}

  ACTIVO_DETAIL_RARE void destroy() noexcept { delete this; }
  inline Extras& add_extras();

  std::uint16_t width_;
  Atomic<std::uint32_t> load_{0};
  Atomic<Extras*> extras_{nullptr};
};

// Holds the lock of an object's home, and keeps the object's memory meanwhile.
class ACTIVO_DETAIL_CLANG(scoped_lockable) Locked {
 public:
  explicit Locked(Object& object) noexcept ACTIVO_DETAIL_LOCKS ACTIVO_DETAIL_UNCHECKED
      : kept_(Ref<Object>::share(&object)),
        home_(object.port().lock(object)) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() ACTIVO_DETAIL_CLANG(release_capability()) ACTIVO_DETAIL_UNCHECKED {
    kept_->port().unlock(home_);
  }

  Home& operator*() const noexcept { return home_; }
  Home* operator->() const noexcept { return &home_; }

 private:
  const Ref<Object> kept_;
  Home& home_;
};

Extras& Object::add_extras() {
  return Locked { *this } -> extras_of(*this);
}

// calling_object(), as an Object. The casts are safe, because only objects run messages, and a
// running object is not const.
inline Object* running_object() noexcept {
  return static_cast<Object*>(const_cast<Named*>(calling_object()));
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
