// Where the messages wait whose guard has said no. An object gets this feature at its first no.
//
// Messages with a shared guard (see GuardKey) wait in one group. When the object may have changed,
// only the first of a group is made ready, and when that has gone, the next. So releasing one of N
// messages does not cost N questions. Messages with any other guard are all made ready whenever the
// object may have changed.
//
// Under ACTIVO_SEPARATE_COMPILATION, only <activo/src.hpp> includes this.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "activo/detail/features/guard.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// The messages of one object whose guard has said no.
ACTIVO_DETAIL_ON_USE
class Guards final : public Feature {
 public:
  explicit Guards(Object& object) noexcept
      : Feature(guards_id, hears_turn | hears_end), object_(object) {}
  Guards(const Guards&) = delete;
  Guards& operator=(const Guards&) = delete;
  ~Guards() override {
    while (groups_) delete std::exchange(groups_, groups_->next);
  }

  // Returns false only if memory is short.
  ACTIVO_DETAIL_NOINLINE static bool take(Home& home, Message& message) noexcept {
    Object& object = *message.object;
    // If a recheck, a nudge or a cancel came while the guard ran, the message needs another turn.
    const bool is_outdated = std::exchange(object.was_rechecked, false) ||
                             message.has(Message::nudged | Message::doomed);
    Guards* const guards = is_outdated ? nullptr : of(home, object);
    if (guards) return guards->keep(home, message, guards->group_for(message)), true;
    home.watch_deadline(message);
    home.make_ready(message);
    return is_outdated;
  }

 private:
  struct Group {
    GuardKey key;
    Group* next;
    Sorted<Message> waiting{};
    const Message* asker =
        nullptr;             // The message that has been made ready in order to ask for all.
    bool is_closed = false;  // The guard said no, and the object has not changed since.
  };

  // Null if memory is short.
  static Guards* of(Home& home, Object& object) noexcept try {
    const Extras& extras = object.extras() ? *object.extras() : home.extras_of(object);
    if (!extras.find(guards_id)) home.add_feature(object, std::make_unique<Guards>(object));
    return static_cast<Guards*>(extras.find(guards_id));
  } catch (const std::bad_alloc&) {
    return nullptr;
  }

  Group* find_group(const GuardKey& key) const noexcept {
    Group* group = groups_;
    while (group && !(group->key == key)) group = group->next;
    return group;
  }

  // Null if the guard is not shared, or memory is short.
  Group* group_for(Message& message) noexcept {
    const GuardKey key = guard_key_of(message);
    if (!key.shared) return nullptr;
    if (Group* const known = find_group(key)) return known;
    auto* const added = new (std::nothrow) Group{key, groups_};
    return added ? groups_ = added : nullptr;
  }

  void keep(Home& home, Message& message, Group* group) noexcept {
    home.watch_deadline(message);
    if (group && !std::exchange(group->is_closed, true)) ++closed_;
    if (is_final_) return message.mark(Message::doomed), home.make_ready(message);
    message.mark(Message::has_declined);
    hold(message);
    group ? void(group->waiting.push(message, home.order_of(object_)))
          : unshared_.push_back(message);
  }

  void release(Home& home, Ring<Message>& messages) noexcept {
    while (Message* const message = messages.pop()) let_go(*message), home.make_ready(*message);
  }

  // Returns whether there were any.
  ACTIVO_DETAIL_RARE bool release_all(Home& home) noexcept {
    const bool has_any = held > 0;
    Ring<Message> all;
    for (Group* group = groups_; group; group = group->next) {
      group->is_closed = false;
      group->waiting.take_all(all);
    }
    closed_ = 0;
    all.take_from(unshared_);
    release(home, all);
    return has_any;
  }

  // Sees to it that each group whose guard may be true has a message that asks for it.
  ACTIVO_DETAIL_NOINLINE void release_firsts(Home& home, bool has_changed) noexcept {
    for (Group* group = groups_; group; group = group->next) {
      if (has_changed && std::exchange(group->is_closed, false)) group->asker = nullptr;
      if (group->is_closed || group->asker || group->waiting.empty()) continue;
      const ByOrder order = home.order_of(object_);
      Message& first = *group->waiting.first(order);
      group->waiting.erase(first, order);
      group->asker = &first;
      let_go(first);
      home.make_ready(first);
    }
    if (!has_changed) return;
    closed_ = 0;
    release(home, unshared_);
  }

  // Returns whether the message was asking for its group.
  bool dismiss(const Message& message) noexcept {
    Group* group = groups_;
    while (group && group->asker != &message) group = group->next;
    if (group) group->asker = nullptr;
    return group != nullptr;
  }

  // A guard that is known to be false is not asked.
  void on_turn(Home& home, Turn& turn) noexcept override {
    Message& message = *turn.message;
    if (!message.is(Message::tentative)) return;
    dismiss(message);
    if (closed_ > 0 && !turn.is_off && !message.has(Message::nudged | Message::doomed))
      keep_if_closed(home, turn);
  }

  ACTIVO_DETAIL_NOINLINE void keep_if_closed(Home& home, Turn& turn) noexcept {
    Message& message = *turn.message;
    Group* const group = find_group(guard_key_of(message));
    if (group && group->is_closed) keep(home, *std::exchange(turn.message, nullptr), group);
  }

  void after_turn(Home& home, const Turn* turn, Ran ran) noexcept override {
    const bool has_changed =
        (!turn || (turn->message && !turn->is_off)) && ran.then() != Ran::Then::declined;
    if (is_final_ && (has_changed || (held == 0 && object_.load() == 0))) is_final_ = false;
    if (held > 0 || closed_ > 0) release_firsts(home, has_changed);
  }

  void on_leave(Home& home, Message& message, bool /*starts*/) noexcept override {
    if (dismiss(message)) release_firsts(home, false);
  }

  void on_new_priority(Home& home, Message& message, Priority /*priority*/) noexcept override {
    on_leave(home, message, false);
  }

  void unlink(Home& home, Message& message) noexcept override {
    Group* const group = find_group(guard_key_of(message));
    group ? group->waiting.erase(message, home.order_of(object_)) : message.unlink();
    let_go(message);
  }

  void on_change(Home& home, Change change) noexcept override {
    change == Change::recheck ? release_firsts(home, true) : void(release_all(home));
  }

  // The guards are asked a last time, and the messages that they refuse are cancelled.
  bool give_up(Home& home) noexcept override { return held > 0 && (is_final_ = release_all(home)); }

  void describe(Message& message, Obstacle& obstacle) noexcept override {
    const bool is_here = message.stage() == Message::Stage::held && message.holder() == id;
    // Its guard is not even asked while it is behind a call in flight.
    if (is_here && object_.load() == 0 && !obstacle.behind)
      obstacle = {Obstacle::Kind::change, Ref<Object>::share(&object_)};
  }

  void add_counts(SchedulerStats& stats) const noexcept override {
    (object_.is_running() ? stats.queued : stats.held) += held;
  }

  Object& object_;
  Group* groups_ = nullptr;  // The search is linear, because a program has few distinct guards.
  std::size_t closed_ = 0;   // How many of the groups are closed.
  Ring<Message> unshared_;
  bool is_final_ = false;  // Nothing is left that could open a guard, so a no cancels.
};

template <class Unused>
bool hold_for_guard(Home& home, Message& message) noexcept {
  return Guards<Unused>::take(home, message);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
