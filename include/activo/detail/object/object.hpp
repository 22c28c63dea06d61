// An active object as the scheduler sees it: a queue, and a shell around the user's instance.
//
// The instance dies on its scheduler, once no proxy and no message is left. The shell stays for as
// long as weak proxies and MessageOptions refer to it. Plain messages count as neither: the last
// proxy tells the scheduler, which by then has been sent all that there will be.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "activo/detail/future/context.hpp"
#include "activo/detail/object/capacity.hpp"
#include "activo/detail/object/guarded_calls.hpp"

namespace activo::detail {

// The instances of a pool. The pool is an object that has the queue and never runs. Each turn goes
// to one of its members, with one message. Under the scheduler's lock.
class PoolMembers {
 public:
  virtual Object& pool() noexcept = 0;
  virtual bool has_idle() const noexcept = 0;
  virtual bool all_idle() const noexcept = 0;
  // A message with a key has been sent.
  virtual void line_up(MessageOptions& terms) noexcept = 0;
  // Whether a message with a key must stay out of the queue. If so, take_back() will return it.
  virtual bool holds_back(MessageOptions& terms) noexcept = 0;
  virtual Object& lend(Message& message, std::size_t worker) noexcept = 0;
  // Returns the message that waited for the member's last one, if any.
  virtual Message* take_back(Object& member, std::size_t worker) noexcept = 0;

 protected:
  ~PoolMembers() = default;
};

// What only some objects need, kept apart so that an idle object is small. An object has one
// before any message with MessageOptions is sent to it.
struct ObjectExtras {
  explicit ObjectExtras(Object& owner) noexcept : object(owner) {}

  // Fixed before the first proxy is handed out.
  Object& object;
  std::string name;
  std::unique_ptr<Capacity> capacity;
  PoolMembers* crew = nullptr;  // Of a pool and of its members.

  // Owned like the object's queue.
  Held held;
  bool closing = false;  // Nothing is left that could open a guard, so a no is final.

  // Under the scheduler's lock.
  std::size_t sleepers = 0;  // Messages that only the timers have.
  std::size_t pins = 0;      // Coroutines that wait for another library.
  std::size_t dead = 0;      // Messages that may have ended while held.
  ObjectExtras* next = nullptr;
  ObjectExtras* previous = nullptr;
};

// The heap links are for the scheduler's heap of objects that are ready to run.
class Object : public Named, public HeapLinks {
 public:
  static constexpr std::uint16_t no_worker = 0xffff;

  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // References to the shell. The instance has one.
  void retain() noexcept { shells_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // acq_rel, with itself: the last to let go sees what the others did.
    if (shells_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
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

  Host& host() const noexcept { return *host_; }
  Place place() const noexcept { return {host_.get(), this}; }

  // The acquire pairs with the release in set_annex().
  ObjectExtras* extras() const noexcept { return annex_.load(std::memory_order_acquire); }
  void set_annex(std::unique_ptr<ObjectExtras> extras) noexcept {
    annex_.store(extras.release(), std::memory_order_release);
  }

  PoolMembers* crew() const noexcept { return extras() ? extras()->crew : nullptr; }

  std::string name() const final {
    return extras() && !extras()->name.empty() ? extras()->name : std::string{class_name()};
  }

  // Owned by the worker that runs the object, and by the scheduler's lock while none does.
  Queue queue;

  // Under the scheduler's lock.
  Object* next = nullptr;            // In the list of objects to review.
  std::uint16_t worker = no_worker;  // The one that runs it.
  std::uint8_t notes = 0;            // What the review is to do.
  bool listed = false;
  bool orphan = false;  // No proxy is left.
  bool dead = false;    // The instance is destroyed, or about to be.

 protected:
  explicit Object(Host& host) noexcept : host_(Ref<Host>::share(&host)) {}
  virtual ~Object() { delete extras(); }
  virtual std::string_view class_name() const noexcept = 0;

 private:
  Atomic<std::uint32_t> proxies_{1};
  Atomic<std::uint32_t> shells_{1};
  Ref<Host> host_;
  Atomic<ObjectExtras*> annex_{nullptr};
};

// Cut out of the compiler's own description of this function, so that it needs no RTTI.
template <class T>
const char* signature_with() noexcept {
  return ACTIVO_DETAIL_SIGNATURE;
}

template <class T>
std::string_view type_name() noexcept {
  const std::string_view sample = signature_with<double>();
  const std::string_view known = "double";
  const std::string_view text = signature_with<T>();
  return text.substr(sample.rfind(known), text.size() - (sample.size() - known.size()));
}

template <class T, class... Args>
constexpr bool takes_in_braces(decltype(T{std::declval<Args>()...}) * /*preferred*/) {
  return true;
}
template <class T, class... Args>
constexpr bool takes_in_braces(...) {
  return false;
}

template <class T>
class Instance final : public Object {
 public:
  template <class... Args>
  explicit Instance(Host& scheduler, Args&&... args) : Object(scheduler) {
    void* const memory = std::addressof(value_);
    if constexpr (std::is_constructible_v<T, Args...>) {
      ::new (memory) T(std::forward<Args>(args)...);
    } else {
      constexpr bool fits = takes_in_braces<T, Args...>(nullptr);
      static_assert(fits, "activo: the class has no constructor that takes these arguments");
      if constexpr (fits) ::new (memory) T{std::forward<Args>(args)...};
    }
  }

  // Only on the object's turn.
  static T& in(Object& object) noexcept { return static_cast<Instance&>(object).value_; }

 private:
  ~Instance() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.
  void destroy_instance() noexcept override { value_.~T(); }
  std::string_view class_name() const noexcept override { return type_name<T>(); }

  union {
    T value_;
  };
};

inline MessageOptions::MessageOptions(Object& target) noexcept : object(target) { object.retain(); }

inline MessageOptions::~MessageOptions() { object.release(); }

inline void MessageOptions::free_slot() noexcept {
  // Relaxed: the lane was set before the message was shared, and has a mutex of its own.
  if (!lane.load(std::memory_order_relaxed)) return;
  if (Capacity::Lane* const taken = lane.exchange(nullptr, std::memory_order_relaxed)) {
    object.extras()->capacity->leave(*taken);
  }
}

}  // namespace activo::detail
