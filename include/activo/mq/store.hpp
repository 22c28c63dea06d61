// One queue as a back end keeps it. Only those who write a Broker need this.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "activo/mq/message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

class ManagedStore;

namespace detail {
struct Access;
class SchedulerView;
}  // namespace detail

/// Any thread may call any member. Each call is one transaction, uses the store's own clock, and is
/// durable once it returns. The library has checked the arguments. The numbers that identify
/// receivers and the tokens of locks are random, positive and unique. Later releases add only
/// virtuals that have defaults.
class Store {
 public:
  struct Lock {
    std::int64_t message = 0;  ///< The store's own number for the message, from 0 to below 2^55.
    std::int64_t token = 0;
  };

  struct Claim {
    Lock lock{};
    Message message{};
    int delivery_count = 0;
    std::string checkpoint{};
    /// How many of those deliveries were claimed together with others and lost their lock. See
    /// ManagedStore::claim_together.
    int excused = 0;
  };

  struct Claims {
    std::vector<Claim> claims{};
    /// If `claims` is empty: how long the receiver may sleep before a message could become ready
    /// without a call of notify().
    std::chrono::milliseconds look_again{1000};
  };

  /// The PostgreSQL functions rely on these numbers.
  enum class Action {
    complete,  ///< `text` is the result, if the broker has_limits_and_results().
    /// Gives the message back after `delay`, or dead-letters it if this was its last delivery.
    /// `text` is the error, if any.
    abandon,
    /// Gives the message back after `delay`, with this delivery not counted. Only a ManagedStore
    /// gets a delay other than zero.
    release,
    dead_letter,  ///< `text` is the reason.
    renew,
    checkpoint,  ///< `text` is the checkpoint.
  };

  struct Change {
    Lock lock{};
    Action action = Action::complete;
    std::string text{};
    std::chrono::milliseconds delay{0};
    bool applied = false;        ///< The store sets this if the lock was still held.
    std::exception_ptr error{};  ///< For a store that fails some changes and not others.
    /// The error that led to a dead_letter, if it is known. A store may ignore it.
    std::string last_error{};
  };

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// The options as last read from the store. This must be quick, and the reference must last as
  /// long as the store.
  virtual const QueueOptions& options() const = 0;
  /// Stores all of the messages, or none. Drops duplicates, and throws QueueFull past the length
  /// limit.
  virtual void send(const std::vector<Message>& messages) = 0;
  /// Locks up to `max` messages with `token`, and counts a delivery for each.
  virtual Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) = 0;
  virtual void change(std::vector<Change>& changes) = 0;
  /// A session's next message is reserved for the session's receiver for one lock duration. If
  /// `keep` is true, this restarts that time for all of the receiver's sessions. If false, it frees
  /// them.
  virtual void hold_sessions(std::int64_t receiver, bool keep) = 0;
  virtual Counts counts() = 0;
  /// Oldest first.
  virtual std::vector<DeadLetter> dead_letters(std::size_t max) = 0;
  /// Returns how many were sent again.
  virtual std::size_t requeue_dead_letters() = 0;

  /// Null unless this is a ManagedStore.
  virtual ManagedStore* as_managed_store() noexcept { return nullptr; }

  /// Wakes this process's receivers. The library calls this after this process's own changes, so a
  /// store needs to call it only for changes by other processes.
  void notify() noexcept {
    const std::lock_guard lock{mutex_};
    for (const std::function<void()>& listener : listeners_) listener();
  }

  /// While a Subscription lives, `listener` runs inside each notify(). The listener must be quick,
  /// and must not throw.
  class Subscription {
   public:
    Subscription(Store& store, std::function<void()> listener) : store_(store) {
      const std::lock_guard lock{store.mutex_};
      entry_ = store.listeners_.insert(store.listeners_.end(), std::move(listener));
    }
    Subscription(const Subscription&) = delete;
    Subscription& operator=(const Subscription&) = delete;
    ~Subscription() {
      const std::lock_guard lock{store_.mutex_};
      store_.listeners_.erase(entry_);
    }

   private:
    Store& store_;
    std::list<std::function<void()>>::iterator entry_;
  };

 private:
  std::mutex mutex_;
  std::list<std::function<void()>> listeners_;
};

/// A store that also supports administration, and a `release` with a delay. Each member does what
/// the member of Queue with the same name does. They are not members of Store, because there they
/// could clash with the names in a user's class that derives from Store.
class ManagedStore : public Store {
 public:
  ManagedStore* as_managed_store() noexcept final { return this; }

  /// Brings options() up to date. Throws QueueGone if the queue has been removed.
  virtual void refresh() {}
  virtual void set_options(const QueueOptions& /*options*/) { throw Unsupported{}; }
  /// An entry's number is the same as Lock::message.
  virtual std::vector<Entry> peek(State /*state*/, std::size_t /*max*/, std::int64_t /*after*/) {
    throw Unsupported{};
  }
  virtual std::optional<Entry> find(const std::string& /*id*/) { throw Unsupported{}; }
  virtual bool remove(std::int64_t /*number*/) { throw Unsupported{}; }
  virtual bool requeue(std::int64_t /*number*/) { throw Unsupported{}; }
  /// A purge may take several transactions.
  virtual std::size_t purge(State /*state*/) { throw Unsupported{}; }
  virtual void send_every(const std::string& /*name*/, std::chrono::milliseconds /*period*/,
                          const Message& /*message*/) {
    throw Unsupported{};
  }
  virtual bool cancel_every(const std::string& /*name*/) { throw Unsupported{}; }
  virtual bool send_if_new(const Message& /*message*/) { throw Unsupported{}; }

  /// These are for Queue's schedules(), pause() and resume(), paused(), and release().
  virtual std::vector<Schedule> list_schedules() { throw Unsupported{}; }
  virtual void set_paused(bool /*paused*/) { throw Unsupported{}; }
  virtual bool is_paused() { throw Unsupported{}; }
  virtual bool release_lock(std::int64_t /*number*/) { throw Unsupported{}; }

  /// As claim(), for messages that will run beside others, any of which may kill the process. When
  /// such a lock expires, the message is never dead-lettered, and its `excused` goes up by one.
  /// A message at its delivery limit has `excused` taken off its count before it is abandoned, and
  /// before it is released from a lock that counts against it.
  virtual Claims claim_together(std::int64_t receiver, std::int64_t token, std::size_t max) {
    return claim(receiver, token, max);
  }
  /// Makes a lock of claim_together() like one of claim(), so that its expiry counts against its
  /// message. Returns whether the lock is still held.
  virtual bool single_out(Lock /*lock*/) { throw Unsupported{}; }

 private:
  friend struct detail::Access;
  // Names the built-in broker that made this store, so that send_in and complete_in can check its
  // type without RTTI.
  const char* made_by_ = "";
  // The simulated scheduler whose clock the store goes by, if any. It is set before the store is
  // shared.
  std::shared_ptr<const detail::SchedulerView> simulation_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
