// A queue that workers compete for.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/future.hpp"
#include "activo/mq/delivery.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// A copyable handle that any thread may use, and that may outlive its broker. One result of
/// Broker::open, with its copies, is one receiver. Messages come highest priority first, then
/// oldest, and at least once. A broker that fails throws BrokerError.
class Queue {
 public:
  const std::string& name() const { return receiver().name(); }

  /// Reads the options from the store, or gives those last seen if that fails. The referenced
  /// object never changes, so call this again to see later changes.
  const QueueOptions& options() const { return detail::fresh_options(store()); }

  /// Replaces the options. Every process uses them from its next call on. Messages and locks that
  /// exist already stay as they are.
  void set_options(const QueueOptions& options) const {
    if (detail::uses_limits_or_results(options)) receiver().require_limits_and_results();
    managed().set_options(detail::checked(options));
    store().notify();
  }

  /// Once this returns, the message is stored. Throws QueueFull at the length limit.
  void send(Message message) const {
    std::vector<Message> one;
    one.push_back(std::move(message));
    send(std::move(one));
  }

  /// As send(), but returns false if the message was dropped as a duplicate.
  bool send_if_new(Message message) const {
    detail::check(message, store());
    return with_news(managed().send_if_new(message));
  }

  /// Stores all of the messages, or none.
  void send(std::vector<Message> messages) const {
    if (messages.empty()) return;
    for (Message& message : messages) detail::check(message, store());
    store().send(messages);
    store().notify();
  }

  // Two pointers in braces could also be a range of iterators, so the compiler could not choose
  // between the functions above for send({"body", "id"}) or send({{"a", "1"}, {"b", "2"}}).
  template <std::size_t Count, class = std::enable_if_t<Count == 2>>
  void send(const char* const (&fields)[Count]) const {  // NOLINT(modernize-avoid-c-arrays)
    send(Message{fields[0], fields[1]});
  }
  void send(std::initializer_list<Message> messages) const { send(std::vector(messages)); }

  template <class Text, class = std::enable_if_t<std::is_convertible_v<Text, std::string>>>
  void send(const Text& /*body*/) const {
    static_assert(sizeof(Text) == 0, "activo: send takes a Message, as in send({body})");
  }

  /// Stores a schedule, or replaces the one of that name. It sends `message` at each multiple of
  /// `period` on the store's clock, and once for all the times that passed while nobody received or
  /// looked. Its messages are never duplicates. None is sent while one is ready or locked, or
  /// while the queue is full.
  template <class Rep, class Period>
  void send_every(const std::string& name, std::chrono::duration<Rep, Period> period,
                  Message message) const {
    detail::require(!name.empty(), "a schedule needs a name");
    detail::check_size("the schedule's name", name.size(), detail::longest_key);
    detail::require(detail::bounded(period).count() > 0, "a schedule's period must be positive");
    detail::check(message, store());
    managed().send_every(name, detail::bounded(period), message);
    store().notify();
  }

  /// Returns whether there was such a schedule. The messages that it has sent stay.
  bool cancel_every(const std::string& name) const { return managed().cancel_every(name); }

  /// The stored schedules, by name.
  std::vector<Schedule> schedules() const { return managed().list_schedules(); }

  /// Once this returns, no receiver in any process gets a message until resume(). Sending goes on,
  /// and so does the work on locked messages.
  void pause() const { managed().set_paused(true); }
  void resume() const {
    managed().set_paused(false);
    store().notify();
  }
  bool paused() const { return managed().is_paused(); }

  /// Waits up to `wait` for a message, in real time. It drives no manual or simulated scheduler.
  template <class Rep, class Period>
  std::optional<Delivery> receive(std::chrono::duration<Rep, Period> wait) const {
    std::vector<Delivery> found = receive(1, wait);
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }

  /// Returns as soon as there is a message, with up to `max` messages (10,000 at most). No two of
  /// them are of the same session.
  template <class Rep, class Period>
  std::vector<Delivery> receive(std::size_t max, std::chrono::duration<Rep, Period> wait) const {
    detail::require(max > 0, "receive needs a max of at least 1");
    std::vector<Delivery> deliveries;
    for (Store::Claim& claim : claim_by(max, Clock::now() + detail::bounded(wait))) {
      deliveries.push_back(detail::Access::wrap<Delivery>(
          std::make_shared<detail::LockedMessage>(impl_, std::move(claim))));
    }
    return deliveries;
  }

  /// Completes this queue's deliveries in one transaction. If some locks are lost, it completes
  /// the others and then throws LockLost.
  void complete(std::vector<Delivery>& deliveries) const {
    std::vector<detail::LockedMessage*> all;
    for (Delivery& delivery : deliveries) {
      detail::LockedMessage& held = *detail::Access::inside(delivery);
      detail::require(&held.receiver->store() == &store(), "a delivery is from another queue");
      all.push_back(&held);
    }
    detail::LockedMessage::apply_to(all, receiver(), detail::Action::complete);
  }

  Counts counts() const { return store().counts(); }

  /// Returns up to `max` dead letters, oldest first. They stay in the queue.
  std::vector<DeadLetter> dead_letters(std::size_t max) const {
    return store().dead_letters((std::min)(max, detail::any_count));
  }

  /// Sends the dead letters again, to the back of the queue and regardless of its length limit.
  /// They keep their checkpoints, but have no deliveries counted, no delay and no time to live.
  /// Damaged messages stay dead. Returns how many were sent.
  std::size_t requeue_dead_letters() const { return with_news(store().requeue_dead_letters()); }

  /// Returns up to `max` messages in `state` whose numbers are above `after`, by rising number. It
  /// locks no message.
  std::vector<Entry> peek(State state, std::size_t max, std::int64_t after = 0) const {
    return managed().peek(known(state), (std::min)(max, detail::any_count),
                          (std::max)(after, std::int64_t{0}));
  }

  /// The message with this id, in any state. If several have the id, the newest.
  std::optional<Entry> find(const std::string& id) const { return managed().find(id); }

  /// Removes the message, in any state, and returns whether it was there. Its id is forgotten, and
  /// a receiver that holds it gets LockLost.
  bool remove(std::int64_t number) const { return with_news(managed().remove(number)); }

  /// Gives a locked message back, with its delivery not counted, and returns whether it was locked.
  /// Its holder gets LockLost.
  bool release(std::int64_t number) const { return with_news(managed().release_lock(number)); }

  /// As requeue_dead_letters(), for one dead letter, which gets a new number. Returns false if
  /// there is no such dead letter, or if it is damaged.
  bool requeue(std::int64_t number) const { return with_news(managed().requeue(number)); }

  /// Removes the messages that are in that state now, forgets their ids, and returns how many.
  std::size_t purge(State state) const { return with_news(managed().purge(known(state))); }

 private:
  friend struct detail::Access;

  explicit Queue(std::shared_ptr<detail::Receiver> receiver) noexcept
      : impl_(std::move(receiver)) {}

  void check() const {
    if (!impl_) throw std::logic_error{"activo::mq::Queue: it has been moved from"};
  }

  detail::Receiver& receiver() const { return *detail::Access::inside(*this); }
  Store& store() const { return receiver().store(); }
  ManagedStore& managed() const { return detail::managed(store()); }

  State known(State state) const {
    detail::require(state >= State::ready && state <= State::completed, "there is no such state");
    if (state == State::completed) receiver().require_limits_and_results();
    return state;
  }

  // Wakes this process's receivers after a change that may have made a message ready, and passes
  // the change's result through.
  template <class Result>
  Result with_news(Result result) const {
    store().notify();
    return result;
  }

  Store::Claims claim_once(std::size_t max, Clock::time_point limit) const try {
    if (max == 1) return receiver().claim();
    Store::Claims found = receiver().claim_together(max);
    if (found.claims.size() == 1 && receiver().is_last_delivery(found.claims.front()))
      receiver().single_out(found.claims.front().lock);
    return found;
  } catch (const detail::StoreBusy&) {
    if (Clock::now() >= limit) throw;
    return {{}, detail::Millis{0}};
  }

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
      Store::Claims found = claim_once(max, limit);
      const Clock::time_point now = Clock::now();
      if (!found.claims.empty() || now >= limit) return std::move(found.claims);
      std::unique_lock lock{mutex};
      woken.wait_until(lock, (std::min)(limit, now + receiver().in_real_time(found.look_again)),
                       [&] { return std::exchange(news, false); });
    }
  }

  std::shared_ptr<detail::Receiver> impl_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
