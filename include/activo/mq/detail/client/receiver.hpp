// The state that the copies of one Queue and their deliveries share. It does what is the same for
// every Store: it batches changes, and keeps or frees the receiver's sessions. Any thread may use
// it.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/access.hpp"
#include "activo/mq/detail/client/core.hpp"
#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

using Action = Store::Action;
using Change = Store::Change;

// The error of a change that cannot be made until the transaction of a complete_in has ended.
class ACTIVO_DETAIL_SHARED InOpenTransaction : public BrokerError {
 public:
  InOpenTransaction()
      : BrokerError(
            "activo::mq: the delivery has been completed in a transaction that is still open") {}
};

// A store's answer to a change whose message has been removed or released, so that no complete_in
// has committed for it. LockedMessage::note_answer takes it away again, so no user sees it.
class ACTIVO_DETAIL_SHARED GoneWithoutCommit : public LockLost {};

// Another process has kept the store to itself for a while. A receive with time left tries again.
class ACTIVO_DETAIL_SHARED StoreBusy : public BrokerError {
 public:
  using BrokerError::BrokerError;
};

inline bool settles(Action action) noexcept {
  return action != Action::renew && action != Action::checkpoint;
}

// Whether another receiver may get a message because of this action, leaving sessions aside.
inline bool makes_way(Action action, const QueueOptions& options) noexcept {
  return action == Action::abandon || action == Action::release ||
         (options.max_locked > 0 && settles(action));
}

inline ManagedStore& managed(Store& store) {
  ManagedStore* const found = store.as_managed_store();
  if (!found) throw Unsupported{};
  return *found;
}

// The options as they are stored now, or as they were last seen if the store cannot be asked.
inline const QueueOptions& fresh_options(Store& store) {
  try {
    if (ManagedStore* const changeable = store.as_managed_store()) changeable->refresh();
  } catch (const BrokerError&) {  // The next operation on the queue reports the error.
  }
  return store.options();
}

// Another process may have raised the limit, so the options are read again before a body is
// refused.
inline void check_body_size(const char* what, std::size_t size, Store& store) {
  if (size > store.options().max_body_size)
    check_size(what, size, fresh_options(store).max_body_size);
}

inline void check(Message& message, Store& store) {
  check_body_size("the body", message.body.size(), store);
  check(message);
}

class Receiver {
 public:
  Receiver(std::string name, std::shared_ptr<Store> store, bool has_limits_and_results)
      : name_(std::move(name)),
        store_(std::move(store)),
        has_limits_and_results_(has_limits_and_results) {}
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  ~Receiver() {
    try {
      leave_sessions();
    } catch (...) {  // The sessions come free by themselves after one lock duration.
    }
  }

  const std::string& name() const { return name_; }
  Store& store() const { return *store_; }

  void require_limits_and_results() const {
    if (!has_limits_and_results_) throw_no_limits_or_results();
  }

  // How long to sleep for Claims::look_again. A simulated clock may get there at any moment.
  Millis in_real_time(Millis look_again) const noexcept {
    return (std::min)(bounded(look_again), simulation_ ? Millis{10} : century);
  }

  // Claims one message, which is taken to run by itself.
  Store::Claims claim() {
    keep_sessions();
    return noted(store_->claim(id_, ++token_, 1));
  }

  // Claims messages that may run beside others. A suspect comes only by itself.
  Store::Claims claim_together(std::size_t max) {
    keep_sessions();
    // Suspects come in crowds, and it is wasteful to claim all and give all but one back.
    max = has_seen_suspect_ ? 1 : (std::min)(max, largest_batch);
    ManagedStore* const able = store_->as_managed_store();
    Store::Claims found =
        noted(able ? able->claim_together(id_, ++token_, max) : store_->claim(id_, ++token_, max));
    const auto suspect = [this](const Store::Claim& claim) { return is_suspect(claim); };
    has_seen_suspect_ = std::any_of(found.claims.begin(), found.claims.end(), suspect);
    if (!has_seen_suspect_) return found;
    const auto rest =
        suspect(found.claims.front())
            ? found.claims.begin() + 1
            : std::stable_partition(found.claims.begin(), found.claims.end(), std::not_fn(suspect));
    std::vector<Change> back;
    for (auto it = rest; it != found.claims.end(); ++it)
      back.push_back({it->lock, Action::release});
    found.claims.erase(rest, found.claims.end());
    change(back);  // If this fails, they come back when their locks expire.
    return found;
  }

  bool is_last_delivery(const Store::Claim& claim) const {
    return claim.delivery_count >= store_->options().max_deliveries;
  }

  // A suspect has used up its deliveries, and some of them ended with a process that any message
  // may have killed. It must run alone to show whether it was the one.
  bool is_suspect(const Store::Claim& claim) const {
    return claim.excused > 0 && is_last_delivery(claim);
  }

  // From now on, the expiry of this lock counts against its message. If the store fails, the
  // message is merely excused once more.
  void single_out(Store::Lock lock) {
    try {
      managed(*store_).single_out(lock);
    } catch (const BrokerError&) {
    }
  }

  void note_session_of(const Message& message) noexcept {
    if (!message.session.empty()) has_sessions_ = true;
  }

  // Makes the changes, and fills in the outcome of each. While one thread commits, the changes of
  // other threads gather and share the next commit.
  void change(std::vector<Change>& changes) {
    if (changes.empty()) return;
    std::unique_lock lock{mutex_};
    if (!gathering_) gathering_ = std::make_shared<Batch>();
    const std::shared_ptr<Batch> batch = gathering_;
    const auto first = static_cast<std::ptrdiff_t>(batch->changes.size());
    batch->changes.insert(batch->changes.end(), std::make_move_iterator(changes.begin()),
                          std::make_move_iterator(changes.end()));
    committed_.wait(lock, [&] { return batch->done || !committing_; });
    if (!batch->done) {
      gathering_ = nullptr;
      committing_ = true;
      lock.unlock();
      commit(batch->changes);
      lock.lock();
      committing_ = false;
      batch->done = true;
      committed_.notify_all();
    }
    std::move(batch->changes.begin() + first,
              batch->changes.begin() + first + static_cast<std::ptrdiff_t>(changes.size()),
              changes.begin());
  }

  // Tells the store that this receiver is alive and keeps its sessions. Every claim and change
  // calls this, but the store is told at most four times in a lock duration.
  void keep_sessions() {
    if (!has_sessions_) return;
    const Clock::time_point now = simulation_ ? simulation_->now() : Clock::now();
    if (now < next_sign_of_life_.load()) return;
    next_sign_of_life_ = now + store_->options().lock_duration / 4;
    store_->hold_sessions(id_, true);
  }

  void leave_sessions() {
    if (!has_sessions_.exchange(false)) return;
    next_sign_of_life_ = Clock::time_point{};
    store_->hold_sessions(id_, false);
    store_->notify();
  }

 private:
  struct Batch {
    std::vector<Change> changes;
    bool done = false;
  };

  Store::Claims noted(Store::Claims found) noexcept {
    for (const Store::Claim& claim : found.claims) note_session_of(claim.message);
    return found;
  }

  void commit(std::vector<Change>& changes) noexcept {
    try {
      keep_sessions();
      store_->change(changes);
    } catch (...) {
      for (Change& failed : changes) failed.error = std::current_exception();
    }
    const auto frees_a_message = [&](const Change& c) {
      if (!c.applied || c.error || !settles(c.action)) return false;
      return has_sessions_ || makes_way(c.action, store_->options());
    };
    if (std::any_of(changes.begin(), changes.end(), frees_a_message)) store_->notify();
  }

  const std::string name_;
  const std::shared_ptr<Store> store_;
  const bool has_limits_and_results_;
  const std::shared_ptr<const SchedulerView> simulation_ = simulation_of(*store_);
  const std::int64_t id_ = random_number();
  std::atomic<std::int64_t> token_{random_number()};
  std::atomic<bool> has_sessions_{false};
  std::atomic<bool> has_seen_suspect_{false};  // In the last claim.
  std::atomic<Clock::time_point> next_sign_of_life_{Clock::time_point{}};

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable committed_;
  std::shared_ptr<Batch> gathering_;
  bool committing_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
