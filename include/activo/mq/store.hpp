// One queue as a back end keeps it. Only those who write a Broker need this.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "activo/mq/message.hpp"

namespace activo::mq {

/// Any thread may call any member. Each is one transaction, on the store's own clock, and has
/// lasted once it returns. Arguments have been checked. Receivers and tokens are random, positive
/// and unique. Later releases add only virtuals that have defaults.
class Store {
 public:
  struct Lock {
    std::int64_t message = 0;  ///< The store's own number for it, from 0 to below 2^55.
    std::int64_t token = 0;
  };

  struct Claim {
    Lock lock{};
    Message message{};
    int delivery_count = 0;
    std::string checkpoint{};
  };

  struct Claims {
    std::vector<Claim> claims{};
    /// If there are none: how long until there may be one that notify() will not tell of.
    std::chrono::milliseconds look_again{1000};
  };

  /// The PostgreSQL functions rely on these numbers.
  enum class Action {
    complete,
    abandon,  ///< Back after `delay`, or dead if out of deliveries. `text` is the error, if any.
    release,  ///< Back at once, with the delivery not counted.
    dead_letter,  ///< `text` is the reason.
    renew,
    checkpoint,  ///< `text` is the checkpoint.
  };

  struct Change {
    Lock lock{};
    Action action = Action::complete;
    std::string text{};
    std::chrono::milliseconds delay{0};
    bool applied = false;        ///< The store sets it, if the lock was still held.
    std::exception_ptr error{};  ///< For a store that fails some changes and not others.
  };

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  /// As stored when the queue was created.
  virtual const QueueOptions& options() const = 0;
  /// All or nothing. Drops duplicates, and throws QueueFull past the length limit.
  virtual void send(const std::vector<Message>& messages) = 0;
  /// Locks up to `max` messages with `token`, and counts a delivery for each.
  virtual Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) = 0;
  virtual void change(std::vector<Change>& changes) = 0;
  /// A session's next message is kept for its receiver for one lock duration. This starts that time
  /// anew for all of the receiver's sessions, or ends it.
  virtual void hold_sessions(std::int64_t receiver, bool keep) = 0;
  virtual Counts counts() = 0;
  /// Oldest first.
  virtual std::vector<DeadLetter> dead_letters(std::size_t max) = 0;
  /// Returns how many.
  virtual std::size_t requeue_dead_letters() = 0;

  /// Wakes this process's receivers. The library calls it for what they do themselves, so a store
  /// needs it only for what other processes do.
  void notify() noexcept {
    const std::lock_guard lock{mutex_};
    for (const std::function<void()>& listener : listeners_) listener();
  }

  /// While it lives, `listener` runs inside each notify(). It must be quick, and must not throw.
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

}  // namespace activo::mq
