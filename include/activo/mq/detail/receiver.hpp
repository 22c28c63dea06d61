// What the copies of one Queue and their deliveries share: all that is written once above a Store.
// Any thread may use it.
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
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/mq/detail/limits.hpp"
#include "activo/mq/store.hpp"

namespace activo::mq::detail {

using Action = Store::Action;
using Change = Store::Change;

inline bool settles(Action action) noexcept {
  return action != Action::renew && action != Action::checkpoint;
}

// Positive, and with room to count up.
inline std::int64_t random_number() {
  std::random_device source;
  return static_cast<std::int64_t>((std::uint64_t{source()} << 32U | source()) >> 2U) + 1;
}

class Receiver {
 public:
  Receiver(std::string name, std::shared_ptr<Store> store)
      : name_(std::move(name)), store_(std::move(store)) {}
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;

  ~Receiver() {
    try {
      leave_sessions();
    } catch (...) {  // They come free by themselves after one lock duration.
    }
  }

  const std::string& name() const { return name_; }
  Store& store() const { return *store_; }

  Store::Claims claim(std::size_t max) {
    keep_sessions();
    Store::Claims found = store_->claim(id_, ++token_, (std::min)(max, largest_batch));
    for (const Store::Claim& claim : found.claims) note_session_of(claim.message);
    return found;
  }

  void note_session_of(const Message& message) noexcept {
    if (!message.session.empty()) has_sessions_ = true;
  }

  // Fills in each change's outcome. Changes that threads make meanwhile share the next commit.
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

  void leave_sessions() {
    if (!has_sessions_.exchange(false)) return;
    store_->hold_sessions(id_, false);
    store_->notify();
  }

 private:
  struct Batch {
    std::vector<Change> changes;
    bool done = false;
  };

  void commit(std::vector<Change>& changes) noexcept {
    try {
      keep_sessions();
      store_->change(changes);
    } catch (...) {
      for (Change& failed : changes) failed.error = std::current_exception();
    }
    const auto frees_a_message = [&](const Change& c) {
      if (!c.applied || c.error || !settles(c.action)) return false;
      return has_sessions_ || c.action == Action::abandon || c.action == Action::release;
    };
    if (std::any_of(changes.begin(), changes.end(), frees_a_message)) store_->notify();
  }

  // Whatever a receiver does shows that it lives. The store is told a few times in a lock duration.
  void keep_sessions() {
    if (!has_sessions_) return;
    const Clock::time_point now = Clock::now();
    if (now < next_sign_of_life_.load()) return;
    next_sign_of_life_ = now + store_->options().lock_duration / 4;
    store_->hold_sessions(id_, true);
  }

  const std::string name_;
  const std::shared_ptr<Store> store_;
  const std::int64_t id_ = random_number();
  std::atomic<std::int64_t> token_{random_number()};
  std::atomic<bool> has_sessions_{false};
  std::atomic<Clock::time_point> next_sign_of_life_{Clock::time_point{}};

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable committed_;
  std::shared_ptr<Batch> gathering_;
  bool committing_ = false;
};

// One delivery. It is abandoned with its last owner, unless it has been settled.
class Held {
 public:
  Held(std::shared_ptr<Receiver> from, Store::Claim claimed) noexcept
      : receiver(std::move(from)), claim(std::move(claimed)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

  ~Held() {
    try {
      if (!settled) apply(Action::abandon);
    } catch (...) {  // The message returns when its lock expires.
    }
  }

  void apply(Action action, std::string_view text = {}, Millis delay = {}) {
    apply_to({this}, *receiver, action, text, delay);
  }

  // Changes all that it can, in one transaction. Then it throws the broker's error, after which it
  // may be tried again, or else LockLost.
  static void apply_to(const std::vector<Held*>& all, Receiver& through, Action action,
                       std::string_view text = {}, Millis delay = {}) {
    std::vector<Held*> unsettled;
    std::vector<Change> changes;
    for (Held* const held : all) {
      if (settles(action) ? held->settled.exchange(true) : held->settled.load()) continue;
      // A locked message keeps its session, even if the receiver has left the others since.
      held->receiver->note_session_of(held->claim.message);
      unsettled.push_back(held);
      changes.push_back({held->claim.lock, action, std::string{text}, delay});
    }
    through.change(changes);
    std::exception_ptr error;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      if (!changes[i].error) continue;
      error = changes[i].error;
      if (settles(action)) unsettled[i]->settled = false;
    }
    if (error) std::rethrow_exception(error);
    const auto applied =
        std::count_if(changes.begin(), changes.end(), std::mem_fn(&Change::applied));
    if (static_cast<std::size_t>(applied) < all.size()) throw LockLost{};
  }

  const std::shared_ptr<Receiver> receiver;
  Store::Claim claim;
  // Set before the store is told, so that a renewal which then fails is not taken for a loss.
  std::atomic<bool> settled{false};
};

}  // namespace activo::mq::detail
