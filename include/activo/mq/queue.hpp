// A queue that workers compete for, and a message that is locked to one of them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "activo/future.hpp"
#include "activo/mq/detail/receiver.hpp"

namespace activo::mq {

/// A message that is locked to this receiver for the queue's lock duration. Move-only, and for one
/// thread at a time. Dropping it unsettled abandons it.
///
/// Once the lock has expired or it has been settled, all that would change it throws LockLost.
class Delivery {
 public:
  Delivery(Delivery&&) noexcept = default;
  Delivery& operator=(Delivery&&) noexcept = default;

  const Message& message() const { return held().claim.message; }
  /// 1 the first time.
  int delivery_count() const { return held().claim.delivery_count; }
  /// What this or an earlier holder last saved. Empty if none did.
  const std::string& checkpoint() const { return held().claim.checkpoint; }

  void complete() { held().apply(detail::Action::complete); }

  /// Gives it back, or dead-letters it if that was its last delivery.
  void abandon() { held().apply(detail::Action::abandon); }
  template <class Rep, class Period>
  void abandon(std::chrono::duration<Rep, Period> delay) {
    held().apply(detail::Action::abandon, {}, detail::bounded(delay));
  }

  /// The first 4 KiB of `reason` are kept.
  void dead_letter(const std::string& reason) {
    held().apply(detail::Action::dead_letter, detail::shortened(reason));
  }

  /// The lock lasts one lock duration from now.
  void renew() { held().apply(detail::Action::renew); }

  void save_checkpoint(std::string bytes) {
    const std::size_t limit = held().receiver->store().options().max_body_size;
    detail::check_size("the checkpoint", bytes.size(), limit);
    held().apply(detail::Action::checkpoint, bytes);
    held().claim.checkpoint = std::move(bytes);
  }

 private:
  friend struct activo::detail::Access;

  explicit Delivery(std::shared_ptr<detail::Held> held) noexcept : impl_(std::move(held)) {}

  void check() const {
    if (!impl_) throw std::logic_error{"activo::mq::Delivery: it has been moved from"};
  }

  detail::Held& held() const { return *activo::detail::Access::inside(*this); }

  std::shared_ptr<detail::Held> impl_;
};

/// A copyable handle that any thread may use, and that may outlive its broker. One result of
/// Broker::open, with its copies, is one receiver. Messages come highest priority first, then
/// oldest, and at least once. A broker that fails throws BrokerError.
class Queue {
 public:
  const std::string& name() const { return receiver().name(); }
  /// As stored when the queue was created.
  const QueueOptions& options() const { return store().options(); }

  /// Once it returns, the message is stored. Throws QueueFull at the length limit.
  void send(Message message) const {
    std::vector<Message> one;
    one.push_back(std::move(message));
    send(std::move(one));
  }

  /// All or nothing.
  void send(std::vector<Message> messages) const {
    if (messages.empty()) return;
    for (Message& message : messages) detail::check(message, options());
    store().send(messages);
    store().notify();
  }

  /// Waits up to `wait` for a message, in real time. It drives no manual or simulated scheduler.
  template <class Rep, class Period>
  std::optional<Delivery> receive(std::chrono::duration<Rep, Period> wait) const {
    std::vector<Delivery> found = receive(1, wait);
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }

  /// Returns as soon as there is one, with up to `max` (10,000 at most), and one of a session.
  template <class Rep, class Period>
  std::vector<Delivery> receive(std::size_t max, std::chrono::duration<Rep, Period> wait) const {
    detail::require(max > 0, "receive needs a max of at least 1");
    std::vector<Delivery> deliveries;
    for (Store::Claim& claim : claim_by(max, Clock::now() + detail::bounded(wait))) {
      deliveries.push_back(activo::detail::Access::wrap<Delivery>(
          std::make_shared<detail::Held>(impl_, std::move(claim))));
    }
    return deliveries;
  }

  /// Completes this queue's deliveries in one transaction. If some locks are lost, it completes
  /// the others and then throws LockLost.
  void complete(std::vector<Delivery>& deliveries) const {
    std::vector<detail::Held*> all;
    for (Delivery& delivery : deliveries) {
      detail::Held& held = *activo::detail::Access::inside(delivery);
      detail::require(&held.receiver->store() == &store(), "a delivery is from another queue");
      all.push_back(&held);
    }
    detail::Held::apply_to(all, receiver(), detail::Action::complete);
  }

  Counts counts() const { return store().counts(); }

  /// Up to `max` of them, oldest first. They stay where they are.
  std::vector<DeadLetter> dead_letters(std::size_t max) const {
    return store().dead_letters((std::min)(max, detail::any_count));
  }

  /// Sends them again, at the back and past any length limit, with their checkpoints but with no
  /// deliveries counted, no delay and no time to live. Returns how many. Damaged ones stay.
  std::size_t requeue_dead_letters() const {
    const std::size_t count = store().requeue_dead_letters();
    store().notify();
    return count;
  }

 private:
  friend struct activo::detail::Access;

  explicit Queue(std::shared_ptr<detail::Receiver> receiver) noexcept
      : impl_(std::move(receiver)) {}

  void check() const {
    if (!impl_) throw std::logic_error{"activo::mq::Queue: it has been moved from"};
  }

  detail::Receiver& receiver() const { return *activo::detail::Access::inside(*this); }
  Store& store() const { return receiver().store(); }

  std::vector<Store::Claim> claim_by(std::size_t max, Clock::time_point limit) const {
    std::mutex mutex;
    std::condition_variable woken;
    bool news = false;
    const auto wake = [&] {
      const std::lock_guard lock{mutex};
      news = true;
      woken.notify_one();
    };
    const Store::Subscription subscription{store(), wake};
    for (;;) {
      Store::Claims found = receiver().claim(max);
      const Clock::time_point now = Clock::now();
      if (!found.claims.empty() || now >= limit) return std::move(found.claims);
      std::unique_lock lock{mutex};
      woken.wait_until(lock, (std::min)(limit, now + detail::bounded(found.look_again)),
                       [&] { return std::exchange(news, false); });
    }
  }

  std::shared_ptr<detail::Receiver> impl_;
};

}  // namespace activo::mq
