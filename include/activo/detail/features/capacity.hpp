// Decides which calls may wait for one object: it rejects, drops, replaces, or has a call wait for
// room. A call that it admits skips the inbox, so that choosing the call to drop and admitting the
// new one are one step under the home's lock.
//
// A call has a slot, which is one unit of its lane's capacity, from its admission until it starts
// or ends. A lane that has a free slot has no waiter. An object with no capacity gets this feature,
// with no limit, when a call first needs it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "activo/detail/call/send.hpp"
#include "activo/detail/features/guard.hpp"
#include "activo/detail/features/replaceable.hpp"
#include "activo/detail/features/room.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// What happens to a call that finds its lane full. The first three are the values of Overflow.
enum class IfFull { reject, block, drop, wait };

ACTIVO_DETAIL_ON_USE
class Capacity final : public Feature, public Route {
  using Waiter = Room<Capacity>;
  using Outcome = typename Waiter::Outcome;

 public:
  Capacity(Extras& extras, std::size_t limit, IfFull if_full) noexcept
      : Feature(capacity_id, hears_start),
        Route(extras.route),
        next_(*extras.route),
        object_(extras.object),
        limit_(limit),
        if_full_(if_full) {}

  static void add_to(Home& home, Object& object, std::size_t limit, IfFull if_full) {
    Extras& extras = home.extras_of(object);
    auto added = std::make_unique<Capacity>(extras, limit, if_full);
    extras.route = added.get();
    home.add_feature(object, std::move(added));
  }

  bool send(Message& call, unsigned how) noexcept override {
    if ((how & is_internal) != 0) return next_.send(call, how);
    Home* const home = port.lock_to_send(call, how);
    if (!home) return port.refuse(call, how);
    if (!try_to_admit(*home, call)) return send_slowly(*home, call, how);
    port.unlock(*home);
    return true;
  }

  // Like send(), for an object that may have no capacity.
  static bool send_via(Route& route, Message& call, unsigned how) noexcept {
    call.view = route.view_number;
    Home* const home = route.port.lock_to_send(call, how);
    if (!home) return route.port.refuse(call, how);
    try {
      return of(*home, *call.object).send_slowly(*home, call, how);
    } catch (...) {
      route.port.unlock(*home);
      return turn_away(call, how, std::current_exception());
    }
  }

  // Sends a post without blocking. The future ends once the post has been accepted.
  ACTIVO_DETAIL_INLINE static Ref<Value<void>> send_when_room(Route& route, Message& call,
                                                              unsigned how, bool may_replace) {
    call.view = route.view_number;
    Home* const home = route.port.lock_to_send(call, how);
    if (!home) return stopped(call);
    const Extras* const extras = may_replace ? nullptr : call.object->extras();
    auto* const self = static_cast<Capacity*>(extras ? extras->find(capacity_id) : nullptr);
    if (!self || !self->accepted_ || !self->try_to_admit(*home, call))
      return wait_for_room(*home, call, how);
    route.port.unlock(*home);
    return self->accepted_;
  }

  // The functions below are for a Room, under the home's lock.

  // The call is not to get room.
  void remove(Home& home, Waiter& room) noexcept {
    take_out(home, room);
    late_.erase(&room.call);
    if (Replaceable::option_of(room.call))
      object_.extras()->find(replace_id)->on_leave(home, room.call, false);
  }

  void reorder(Waiter& room, Priority priority) noexcept {
    Sorted<Message>& waiters = lane_of(room.call)->waiters;
    waiters.erase(room, ByPriorityAndAge{});
    room.priority = room.call.priority = priority;
    waiters.push(room, ByPriorityAndAge{});
  }

 private:
  // Sorts the calls that may be dropped: by priority, and then by when they came. A call that found
  // room came at its sequence number. One that had to wait came just after the newest call of that
  // time, and the last number is its age among the waiters.
  using Arrival = std::tuple<Priority, std::uint64_t, std::uint64_t>;

  // The calls of one guard, or the calls with no guard. Each lane has the full capacity.
  struct Lane {
    explicit Lane(const GuardKey& of) noexcept : key(of) {}

    GuardKey key;
    std::size_t used = 0;
    std::size_t held_back = 0;  // Those of the calls with a slot that wait for a permit.
    Sorted<Message> waiters{};  // Their rooms.
    // Under IfFull::drop, the calls that have a slot. The first is the next to be dropped.
    std::map<Arrival, Later<Message*, Unused>> calls{};
  };

  // The future that all posts share which have found room at once.
  class Accepted final : public Value<void>, public Pooled<Accepted> {
   public:
    explicit Accepted(Place where) noexcept : place_(where) {
      never_take();
      claim_to_end();
      end(FutureState::succeeded);
    }
    Place place() const noexcept override { return place_; }

   private:
    const Place place_;
  };

  struct Decision {
    // Unlocks the home, and cancels the calls that have had to go.
    void carry_out(Port& scheduler, Home& home) const noexcept ACTIVO_DETAIL_UNLOCKS {
      scheduler.unlock(home);
      if (replaced) replaced->discard();
      if (dropped) dropped->discard();
    }

    bool is_accepted = false;
    Ref<Waiter> room;
    Message* replaced = nullptr;
    Message* dropped = nullptr;
  };

  static Capacity& of(Home& home, Object& object) {
    const Extras* const extras = object.extras();
    if (Feature* const known = extras ? extras->find(capacity_id) : nullptr)
      return static_cast<Capacity&>(*known);
    return add_unlimited(home, object);
  }

  ACTIVO_DETAIL_RARE static Capacity& add_unlimited(Home& home, Object& object) {
    auto added =
        std::make_unique<Capacity>(home.extras_of(object), ~std::size_t{0}, IfFull::reject);
    Capacity& self = *added;
    home.add_feature(object, std::move(added));
    return self;
  }

  ACTIVO_DETAIL_NOINLINE static Ref<Value<void>> wait_for_room(Home& home, Message& call,
                                                               unsigned how) ACTIVO_DETAIL_UNLOCKS {
    Object& object = *call.object;
    Ref<Value<void>> accepted;
    Decision decision;
    try {
      Capacity& self = of(home, object);
      if (!self.accepted_) self.accepted_ = make_ref<Accepted>(object.place());
      accepted = self.accepted_;
      decision = self.decide(home, call, how, IfFull::wait);
    } catch (...) {
      object.port().unlock(home);
      call.discard();
      throw;
    }
    decision.carry_out(object.port(), home);
    if (!decision.room) return accepted;
    decision.room->hold_up_sender();
    return std::move(decision.room);
  }

  ACTIVO_DETAIL_RARE static Ref<Value<void>> stopped(Message& call) {
    const Object& object = *call.object;
    call.discard();
    Ref<Value<void>> state = make_ref<PlainValue<void>>();
    fail(*state, object.stopped_error(), object.place());
    return state;
  }

  // The sender of a post learns of a refusal from the returned value, so the error handler is not
  // told.
  ACTIVO_DETAIL_RARE static bool turn_away(Message& call, unsigned how,
                                           const std::exception_ptr& reason) noexcept {
    call.discard((how & has_future) != 0 ? reason : nullptr);
    return false;
  }

  // Admits the call if there is room for it and no call need be listed. The call must replace none.
  ACTIVO_DETAIL_INLINE bool try_to_admit(Home& home, Message& call) noexcept {
    Lane* const lane = call.is(Message::tentative) ? guarded_lane(call) : &plain_;
    if (!lane || lane->used >= easy_limit_) return false;
    ++lane->used;
    call.mark(Message::counted);
    home.admit(call);
    return true;
  }

  ACTIVO_DETAIL_NOINLINE bool send_slowly(Home& home, Message& call,
                                          unsigned how) noexcept ACTIVO_DETAIL_UNLOCKS {
    const bool drains = object_.phase() >= Phase::draining;
    const Clock::time_point deadline = call.info().deadline;
    Decision decision;
    try {
      decision = decide(home, call, how, if_full_);
    } catch (...) {
      port.unlock(home);
      return turn_away(call, how, std::current_exception());
    }
    decision.carry_out(port, home);
    if (decision.is_accepted) return true;
    if (decision.room) return block(*decision.room, deadline, how);
    if (if_full_ == IfFull::drop || (how & has_future) == 0) return turn_away(call, how, nullptr);
    return turn_away(call, how, drains ? object_.stopped_error() : full_error());
  }

  // Admits the call, has it wait, or leaves it with the caller. If this throws, nothing has
  // changed.
  Decision decide(Home& home, Message& call, unsigned how, IfFull if_full) {
    Lane* const known = lane_of(call);
    Lane& lane = known ? *known : guarded_.emplace_front(key_of(call));
    Replaceable::Option* const option = Replaceable::option_of(call);
    Replaceable* const replaceable = option ? &option->feature_of(home, object_) : nullptr;
    if (if_full_ == IfFull::drop && spare_.empty()) spare_ = make_spare();
    Message** const latest = option ? &replaceable->latest(option->key) : nullptr;
    Message* const old = latest ? *latest : nullptr;
    const auto give_up = [&] {
      if (latest && !old) replaceable->forget(option->key);
    };

    // A drain must run the calls that it sends itself, and must not block a worker.
    const bool fits = lane.used < limit_ ||
                      (old && old->has(Message::counted) && lane_of(*old) == &lane) ||
                      (if_full == IfFull::block && object_.phase() >= Phase::draining);
    Decision decision;
    Message* const victim = !fits && if_full == IfFull::drop ? lane.calls.begin()->second : nullptr;
    if (!fits && (if_full == IfFull::reject || (victim && victim->priority > call.priority))) {
      ++(victim ? home.dropped : home.refused);
      return give_up(), decision;
    }
    decision.is_accepted = fits || victim;
    try {
      if (!decision.is_accepted && if_full_ == IfFull::drop)
        late_[&call] = {{}, newest_, waited_ + 1};
      if (!decision.is_accepted)
        decision.room = make_ref<Waiter>(*this, call, how, if_full == IfFull::block);
    } catch (...) {
      late_.erase(&call);
      give_up();
      throw;
    }

    // The call is counted first, so that no waiter gets the slot of one that makes way for it.
    if (latest) *latest = &call;
    auto node = std::move(spare_);
    decision.is_accepted ? void(++lane.used) : start_waiting(home, lane, *decision.room, option);
    if (old) decision.replaced = cancel(home, *old);
    if (victim) decision.dropped = cancel(home, *victim);
    if (decision.is_accepted) admit(home, lane, call, node);
    return decision;
  }

  // Returns the call if the caller must discard it.
  Message* cancel(Home& home, Message& call) noexcept {
    ++home.dropped;
    const Replaceable::Option* const option = Replaceable::option_of(call);
    if (!option || !option->room) return home.withdraw(call) ? &call : nullptr;
    auto& room = static_cast<Waiter&>(*option->room);
    remove(home, room);
    room.decide(home, Outcome::cancelled);
    return nullptr;
  }

  template <class Node>
  void admit(Home& home, Lane& lane, Message& call, Node& node) noexcept {
    call.mark(Message::counted);
    home.admit(call);
    if (if_full_ != IfFull::drop) return;
    newest_ = call.sequence;
    node.key() = arrival_of(call);
    node.mapped() = &call;
    lane.calls.insert(lane.calls.end(), std::move(node));
  }

  void start_waiting(Home& home, Lane& lane, Waiter& room, Replaceable::Option* option) noexcept {
    room.sequence = waited_++;
    lane.waiters.push(room, ByPriorityAndAge{});
    if (option) option->room = &room;
    home.watch_deadline(room);
  }

  void take_out(Home& home, Waiter& room) noexcept {
    lane_of(room.call)->waiters.erase(room, ByPriorityAndAge{});
    if (Replaceable::Option* const option = Replaceable::option_of(room.call))
      option->room = nullptr;
    home.disarm(room);
  }

  // Gives a waiter a slot, past the limit if need be. Under IfFull::drop a call has just left, and
  // `spare_` is its node.
  ACTIVO_DETAIL_NOINLINE void let_in(Home& home, Waiter& room) noexcept {
    Lane& lane = *lane_of(room.call);
    take_out(home, room);
    ++lane.used;
    admit(home, lane, room.call, spare_);
    room.decide(home, Outcome::accepted);
  }

  // Blocks the sender until the wait is over, and returns whether the call was accepted.
  ACTIVO_DETAIL_RARE bool block(Waiter& room, Clock::time_point deadline, unsigned how) noexcept {
    std::exception_ptr reason;
    try {
      if (!wait(room, deadline == never ? until_ended : saturate(deadline - host.now()), true))
        reason = timeout_error(object_);
    } catch (const Deadlock&) {
      context().has_given_way = true;
      const Locked home{object_};
      if (room.outcome == Outcome::waiting) let_in(*home, room);
    } catch (...) {
      reason = std::current_exception();
    }
    if (reason && room.stop_waiting(true)) {
      room.end(FutureState::cancelled);
      return turn_away(room.call, how, reason);
    }
    // Another thread may have decided the wait, and be about to end it.
    for (Yielder give_way; !room.ended();) give_way();
    return room.status() == FutureState::succeeded;
  }

  void on_leave(Home& home, Message& call, bool /*starts*/) noexcept override {
    if (!call.has(Message::counted)) return;
    call.unmark(Message::counted);
    if (call.is(Message::tentative) || if_full_ == IfFull::drop || !plain_.waiters.empty())
      return free_slot(home, call);
    --plain_.used;
  }

  ACTIVO_DETAIL_NOINLINE void free_slot(Home& home, Message& call) noexcept {
    const bool has_one_guard = call.is(Message::tentative) && guarded_.size() == 1;
    Lane& lane = has_one_guard ? guarded_.front() : *lane_of(call);
    if (if_full_ == IfFull::drop) {
      const auto first = lane.calls.begin();
      spare_ =
          first->second == &call ? lane.calls.extract(first) : lane.calls.extract(arrival_of(call));
      if (!late_.empty()) late_.erase(&call);
    }
    Message* const room = --lane.used < limit_ ? lane.waiters.first(ByPriorityAndAge{}) : nullptr;
    if (room) let_in(home, static_cast<Waiter&>(*room));
  }

  bool on_permit_wait(Message& call, bool waits) noexcept override {
    Lane& lane = *lane_of(call);
    waits ? ++lane.held_back : --lane.held_back;
    return lane.held_back >= limit_ && !lane.waiters.empty();
  }

  // The wait needs a permit if the calls that do are enough to fill the lane.
  bool find_permits_to_admit(Message& call, Permits& found) override {
    const Lane& lane = *lane_of(call);
    if (lane.held_back < limit_) return false;
    if (found.knows(&lane)) return true;
    for (Feature* at = object_.extras()->features; at; at = at->next)
      at->add_awaited_permits(found, lane.held_back == lane.used);
    return true;
  }

  void on_new_priority(Home& /*home*/, Message& call, Priority priority) noexcept override {
    if (if_full_ != IfFull::drop || !call.has(Message::counted)) return;
    auto& calls = lane_of(call)->calls;
    auto node = calls.extract(arrival_of(call));
    std::get<Priority>(node.key()) = priority;
    calls.insert(std::move(node));
  }

  // Ends the waits of senders outside a drain. A drain must run the calls that it sends itself, so
  // those go on waiting. But it must not block a worker, so the call of a sender that blocks goes
  // past the limit. Relaxed: the phase is written under the home's lock.
  ACTIVO_DETAIL_RARE void on_change(Home& home, Change change) noexcept override {
    if (change != Change::new_phase || object_.phase() < Phase::draining) return;
    const bool is_alone =
        object_.extras()->phase.load(std::memory_order_relaxed) >= Phase::draining;
    const Place scope{&host, is_alone ? &object_ : nullptr};
    const auto sift = [&](Sorted<Message>& waiters) {
      Ring<Message> staying;
      while (Message* const first = waiters.first(ByPriorityAndAge{})) {
        auto& room = static_cast<Waiter&>(*first);
        const bool is_inside = scope.contains(room.sent_from) || scope.contains(room.sent_for);
        if (!is_inside || object_.phase() == Phase::cancelling) {
          remove(home, room);
          room.decide(home, Outcome::stopped);
        } else if (room.blocks_sender) {
          let_in(home, room);
        } else {
          waiters.erase(room, ByPriorityAndAge{});
          staying.push_back(room);
        }
      }
      while (Message* const room = staying.pop()) waiters.push(*room, ByPriorityAndAge{});
    };
    sift(plain_.waiters);
    for (Lane& lane : guarded_) sift(lane.waiters);
  }

  Arrival arrival_of(Message& call) const noexcept {
    const auto late = late_.find(&call);
    Arrival arrival = late == late_.end() ? Arrival{{}, call.sequence, 0} : late->second;
    std::get<Priority>(arrival) = call.priority;
    return arrival;
  }

  static GuardKey key_of(Message& call) noexcept {
    GuardKey key = guard_key_of(call);
    key.view = 0;
    return key;
  }

  // Null for the first call of a guard. The search is linear, because a program has few guards.
  Lane* lane_of(Message& call) noexcept {
    return call.is(Message::tentative) ? guarded_lane(call) : &plain_;
  }
  ACTIVO_DETAIL_NOINLINE Lane* guarded_lane(Message& call) noexcept {
    const GuardKey key = key_of(call);
    for (Lane& lane : guarded_) {
      if (lane.key == key) return &lane;
    }
    return nullptr;
  }

  ACTIVO_DETAIL_RARE static auto make_spare() {
    decltype(Lane::calls) one{{{}, nullptr}};
    return one.extract(one.begin());
  }

  ACTIVO_DETAIL_RARE std::exception_ptr full_error() const noexcept try {
    return std::make_exception_ptr(QueueFull{"activo: the queue of '" + object_.name() +
                                             "' is full (capacity " + std::to_string(limit_) +
                                             ")"});
  } catch (...) {
    return std::current_exception();
  }

  Route& next_;
  Object& object_;
  const std::size_t limit_;
  const IfFull if_full_;
  const std::size_t easy_limit_ = if_full_ == IfFull::drop ? 0 : limit_;  // For try_to_admit().
  Lane plain_{GuardKey{}};
  std::list<Lane> guarded_;
  typename decltype(Lane::calls)::node_type spare_;  // So that admitting a call cannot fail.
  std::map<Later<Message*, Unused>, Arrival>
      late_;                   // Under IfFull::drop, the calls that have had to wait.
  std::uint64_t newest_ = 0;   // The sequence number of the call that was listed last.
  std::uint64_t waited_ = 0;   // Gives each room its age.
  Ref<Value<void>> accepted_;  // Set once, under the lock.
};

template <class T, unsigned Kinds, class Guard, class F, class... Args>
ACTIVO_DETAIL_INLINE Future<void> post_when_room(const Handle& handle,
                                                 Options<Kinds, Guard>&& options, F&& fn,
                                                 Args&&... args) {
  if constexpr (check_call<T, F, Args...>()) {
    using How = Posting<T, Head<Kinds, Guard>, typename BindingFor<T, F, Args...>::Bound>;
    const auto hand_over = [](typename How::Sent& message, Route& route, unsigned how) {
      How::drop_future(message);
      return future_of(Capacity<Later<void, T>>::send_when_room(route, message, how,
                                                                (Kinds & has_replace) != 0));
    };
    return send<typename How::Sent>(handle, options, hand_over, std::forward<F>(fn),
                                    std::forward<Args>(args)...);
  } else {
    return {};
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
