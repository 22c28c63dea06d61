// ObjectOptions::strategy: an object that orders its messages by itself.
//
// The object holds its messages that are due, and offers only the first to the scheduler. A message
// that has declined a turn before is likely to do so again, and must not keep the later ones from
// being offered. So the first of those is offered beside the first of the others, if it is the
// earlier of the two. It then also takes the turn if that comes for the later one.
#pragma once

#include <memory>
#include <utility>

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"
#include "activo/strategies.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class OwnOrder final : public Feature, public Route {
  using Owned = std::unique_ptr<Later<Order, Unused>>;

 public:
  OwnOrder(Extras& extras, Owned order) noexcept
      : Feature(own_order_id, hears_due | hears_end | (extras.object.width() > 1 ? hears_turn : 0) |
                                  order->hears),
        Route(extras.route),
        next_(*extras.route),
        object_(extras.object),
        order_(std::move(order)) {}

  static void add_to(Home& home, Object& object, const SortStrategy& strategy) {
    Owned order = Access::peek(strategy).template operator()<Unused>(Order::Level::object);
    if (!order) return add_to(home, object, ComparesAs<Later<PriorityAndFIFO, Unused>>{});
    Extras& extras = home.extras_of(object);
    auto added = std::make_unique<OwnOrder>(extras, std::move(order));
    extras.route = added.get();
    extras.order = added->order_.get();
    home.add_feature(object, std::move(added));
  }

 private:
  // The default strategy, under a type that SortStrategy does not know.
  template <class Strategy>
  struct ComparesAs : Strategy {};

  bool send(Message& message, unsigned how) noexcept override {
    return next_.send(message, how | is_urgent);
  }

  bool takes(Home& home, Message& message) noexcept override {
    if (!is_simple_ || message.has(Message::has_declined)) return put_in_and_offer(home, message);
    if (object_.can_start()) {
      if (!offered_ && !first_) return offered_ = &message, false;
      if (!offered_ || order_->before(message, *offered_)) return put_in_and_offer(home, message);
    }
    hold(message);
    first_ = order_->push(message);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool put_in_and_offer(Home& home, Message& message) noexcept {
    // A feature that hears of a withdrawal before this one may make another message ready.
    if (object_.can_start() && offered_ && !offered_->is_waiting()) offered_ = nullptr;
    if (object_.can_start() && retry_ && !retry_->is_waiting()) retry_ = nullptr;
    if (offered_ && is_simple_ && !message.has(Message::has_declined)) {
      Message& beaten = *std::exchange(offered_, &message);
      return home.unlink(beaten), put_in(beaten), false;
    }
    put_in(message);
    offer(home);
    return true;
  }

  void on_turn(Home& home, Turn& turn) noexcept override {
    if (retry_ && turn.message == offered_) {
      home.push_ready(*offered_);
      home.unlink(*(turn.message = retry_));
    }
    forget(*turn.message);
    turn.message->unmark(Message::has_declined);
    if (first_ && object_.can_start()) offer(home);
  }

  void after_turn(Home& home, const Turn* turn, Ran /*ran*/) noexcept override {
    // Without on_turn(), the object has had no other turn, and so has not used `offered_`
    // meanwhile.
    if (!turn) offered_ = nullptr;
    if (has_retries_ || offered_) return offer(home);
    if (!first_) return;
    Message& message = *(offered_ = first_);
    let_go(message);
    first_ = order_->erase(message);
    home.push_ready(message);
  }

  void on_sent(Message& message) noexcept override { order_->on_sent(message); }

  void on_leave(Home& home, Message& message, bool starts) noexcept override {
    order_->on_leave(message, starts);
    if (forget(message)) offer(home);
  }

  void on_new_priority(Home& /*home*/, Message& message, Priority /*priority*/) noexcept override {
    order_->on_new_priority(message);
    forget(message);
  }

  void unlink(Home& /*home*/, Message& message) noexcept override { take_out(message); }

  // Returns whether the message was offered.
  bool forget(const Message& message) noexcept {
    if (&message == offered_) return offered_ = nullptr, true;
    return &message == retry_ && (retry_ = nullptr, true);
  }

  ACTIVO_DETAIL_INLINE void put_in(Message& message) noexcept {
    hold(message);
    if (!message.has(Message::has_declined)) return void(first_ = order_->push(message));
    order_->on_due(message);
    retries_.push(message, ByOrder{order_.get()});
    has_retries_ = true;
    is_simple_ = false;
  }

  ACTIVO_DETAIL_INLINE void take_out(Message& message) noexcept {
    message.has(Message::has_declined) ? retries_.erase(message, ByOrder{order_.get()})
                                       : void(first_ = order_->erase(message));
    let_go(message);
  }

  // Offers `better` in place of the message in `slot`. Both may be null.
  ACTIVO_DETAIL_INLINE void swap(Home& home, Message*& slot, Message* better) noexcept {
    if (better) take_out(*better);
    if (slot) home.unlink(*slot), put_in(*slot);
    slot = better;
    if (better) home.push_ready(*better);
  }

  ACTIVO_DETAIL_NOINLINE void offer(Home& home) noexcept {
    if (!object_.can_start()) return;
    if (first_ && (!offered_ || order_->before(*first_, *offered_))) swap(home, offered_, first_);
    if (has_retries_) offer_retry(home);
  }

  ACTIVO_DETAIL_NOINLINE void offer_retry(Home& home) noexcept {
    Message* best = retries_.first(ByOrder{order_.get()});
    has_retries_ = best || retry_;
    is_simple_ = !has_retries_ && order_->hears == 0;
    if (retry_ && !(best && order_->before(*best, *retry_))) best = retry_;
    if (best && offered_ && !order_->before(*best, *offered_)) best = nullptr;
    if (best != retry_) swap(home, retry_, best);
  }

  Route& next_;
  Object& object_;
  const Owned order_;         // It has the messages that have never declined.
  Message* first_ = nullptr;  // The first of those.
  Message* offered_ = nullptr;
  Sorted<Message> retries_;   // The others.
  Message* retry_ = nullptr;  // The one of them that is offered.
  bool has_retries_ = false;  // It is true if there are any, and may stay so for a moment.
  bool is_simple_ = order_->hears == 0;  // There are no retries, and the order only compares.
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
