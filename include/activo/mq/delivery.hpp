// A message that has been received.
#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "activo/mq/detail/client/access.hpp"
#include "activo/mq/detail/client/locked_message.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

/// A message that is locked to this receiver for the queue's lock duration. A Delivery is
/// move-only, and for one thread at a time. Destroying a Delivery that has not been settled
/// abandons its message.
///
/// Once the lock has expired or the message has been settled, every member that would change the
/// message throws LockLost.
class Delivery {
 public:
  Delivery(Delivery&&) noexcept = default;
  Delivery& operator=(Delivery&&) noexcept = default;

  const Message& message() const { return held().claim.message; }
  /// How often the message has been delivered. The first delivery counts as 1.
  int delivery_count() const { return held().claim.delivery_count; }
  /// What this or an earlier holder last saved. Empty if none did.
  const std::string& checkpoint() const { return held().claim.checkpoint; }

  void complete() { held().apply(detail::Action::complete); }
  /// The result stays with the message for the queue's `keep_completed`, which is zero by default.
  void complete(const std::string& result) {
    held().receiver->require_limits_and_results();
    detail::check_body_size("the result", result.size(), held().receiver->store());
    held().apply(detail::Action::complete, result);
  }

  /// Gives the message back, or dead-letters it if this was its last delivery.
  void abandon() { held().apply(detail::Action::abandon); }
  template <class Rep, class Period>
  void abandon(std::chrono::duration<Rep, Period> delay) {
    held().apply(detail::Action::abandon, {}, detail::bounded(delay));
  }

  /// Gives the message back after `delay`, with this delivery not counted.
  template <class Rep, class Period>
  void defer(std::chrono::duration<Rep, Period> delay) {
    // Throws for a plain Store, which would ignore the delay.
    detail::managed(held().receiver->store());
    held().apply(detail::Action::release, {}, detail::bounded(delay));
  }

  /// The first 4 KiB of `reason` are kept.
  void dead_letter(const std::string& reason) {
    held().apply(detail::Action::dead_letter, detail::shortened(reason));
  }

  /// The lock lasts one lock duration from now.
  void renew() { held().apply(detail::Action::renew); }

  void save_checkpoint(std::string bytes) {
    detail::check_body_size("the checkpoint", bytes.size(), held().receiver->store());
    held().apply(detail::Action::checkpoint, bytes);
    held().claim.checkpoint = std::move(bytes);
  }

 private:
  friend struct detail::Access;

  explicit Delivery(std::shared_ptr<detail::LockedMessage> held) noexcept
      : impl_(std::move(held)) {}

  void check() const {
    if (!impl_) throw std::logic_error{"activo::mq::Delivery: it has been moved from"};
  }

  detail::LockedMessage& held() const { return *detail::Access::inside(*this); }

  std::shared_ptr<detail::LockedMessage> impl_;
};

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
