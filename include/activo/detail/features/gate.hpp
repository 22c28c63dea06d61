// A number of slots, of which a message needs one in order to start. The limit of max_in_flight is
// a gate, and so are a pool's members once a coroutine keeps one. The caller holds the home's lock.
//
// A message that finds no free slot on its turn is held. While a slot is free, only the first of
// those is made ready, and when that has had its turn, the next. It keeps its age, so it still
// comes before the messages that were sent later.
#pragma once

#include <cstddef>
#include <utility>

#include "activo/detail/features/gate_watch.hpp"
#include "activo/detail/features/ids.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Gate : public Feature {
 public:
  // It is in use during a turn, and for as long as it has a holder.
  struct Slot : Permit {
    Slot(Gate& of, bool is_lasting, const char* text) noexcept
        : Permit(of.id, is_lasting, text), gate(of) {}

    void release(Home& home) noexcept final {
      if (!is_in_turn) gate.put_back(home, *this), gate.offer(home);
    }

    Gate& gate;
    bool is_in_turn = false;
    Slot* next = nullptr;
    Slot* previous = nullptr;

   protected:
    ~Slot() = default;
  };

  bool has_backlog() const noexcept final { return is_full() && !waiting_.empty(); }

  // The first of the slots that are in use.
  const Slot* oldest() const noexcept { return used_.front(); }

 protected:
  Gate(FeatureId number, Object& object) noexcept
      : Feature(number, hears_turn | hears_end), object_(object), watch_(*this, object) {}

  // Whether the message needs a free slot.
  virtual bool concerns(Message& message) const noexcept = 0;

  bool is_full() const noexcept { return !free_.front(); }
  Object& object() const noexcept { return object_; }

  void add(Slot& slot) noexcept { free_.push(slot); }

  void use(Slot& slot) noexcept {
    free_.erase(slot);
    used_.push(slot);
    slot.is_in_turn = true;
  }

  // For on_turn(), if the message needs no slot.
  void pass(const Message& message) noexcept {
    if (&message == offered_) offered_ = nullptr;
  }

  // For on_turn(). Returns the turn's slot, or null if the message is off or has been held. The
  // slot that was used last is used next, while its cache is warm.
  ACTIVO_DETAIL_INLINE Slot* enter(Home& home, Turn& turn) noexcept {
    Message& message = *turn.message;
    pass(message);
    if (turn.is_off || message.has(Message::doomed)) return nullptr;
    Slot* const slot = free_.back();
    if (!slot) return keep(home, *std::exchange(turn.message, nullptr)), nullptr;
    use(*slot);
    grant(*turn.context, *slot);
    return slot;
  }

  // For after_turn(). `slot` is the turn's, if it had one.
  ACTIVO_DETAIL_INLINE void leave(Home& home, const Turn& turn, Slot* slot) noexcept {
    if (slot) slot->is_in_turn = false;
    if (slot && !slot->holder) put_back(home, *slot);
    if (turn.message) is_checked_ = false;
    if (waiting_.empty()) return;
    if (!is_full()) return offer(home);
    State* const holder = used_.back()->holder;
    if (holder && !std::exchange(is_checked_, true)) watch_.check(home, *holder);
  }

  void offer(Home& home) noexcept {
    if (waiting_.empty() || is_full()) return;
    // One offer is enough, unless max_in_flight holds that message on its way back to this gate.
    if (offered_ && (offered_->stage() != Message::Stage::held || offered_->holder() != limit_id))
      return;
    Message& first = *(offered_ = waiting_.first(home.order_of(object_)));
    Gate::unlink(home, first);
    home.make_ready(first);
  }

  void unlink(Home& home, Message& message) noexcept override {
    waiting_.erase(message, home.order_of(object_));
    note_permit_wait(message, false);
    if (message.has(Message::counted)) --counted_;
    let_go(message);
  }

 private:
  void put_back(Home& home, Slot& slot) noexcept {
    // A search follows only the first gate that is full, so it may have missed a later one's cycle.
    for (Feature* at = is_full() ? next : nullptr; at; at = at->next) {
      if (at->id != members_id) continue;
      static_cast<Gate*>(at)->watch_.doubt(home);
      if (Notice* const blocked = object_.extras()->idle.take()) home.tell(*blocked);
    }
    used_.erase(slot);
    free_.push(slot);
  }

  ACTIVO_DETAIL_NOINLINE void keep(Home& home, Message& message) noexcept {
    offered_ = nullptr;  // It may no longer be the first.
    if (waiting_.empty()) is_checked_ = false;
    home.watch_deadline(message);
    hold(message);
    waiting_.push(message, home.order_of(object_));
    note_permit_wait(message, true);
    if (message.has(Message::counted)) ++counted_;
    if (message.has(Message::counted) || object_.width() > 1) watch_.doubt(home);
  }

  // Returns whether there were any. With `marks` of Message::doomed, their turns cancel them.
  ACTIVO_DETAIL_RARE bool release_all(Home& home, std::uint8_t marks) noexcept {
    Ring<Message> all;
    waiting_.take_all(all);
    counted_ = 0;
    const bool has_any = !all.empty();
    while (Message* const message = all.pop()) {
      note_permit_wait(*message, false);
      let_go(*message);
      message->mark(marks);
      home.make_ready(*message);
    }
    return has_any;
  }

  void on_leave(Home& home, Message& message, bool /*starts*/) noexcept final {
    if (&message == offered_) offered_ = nullptr, offer(home);
  }

  void on_new_priority(Home& home, Message& message, Priority /*priority*/) noexcept final {
    on_leave(home, message, false);
  }

  void on_change(Home& home, Change change) noexcept final {
    if (change != Change::recheck) release_all(home, 0);
  }

  bool give_up(Home& home) noexcept final {
    return is_left_to_errands(object_) && release_all(home, Message::doomed);
  }

  void describe(Message& message, Obstacle& obstacle) noexcept final {
    if (!obstacle.behind && is_full() && !object_.is_running() && concerns(message))
      obstacle.behind = oldest()->holder;
  }

  bool find_permits(Message* message, Permits& found) final {
    if (!is_full() || (message && !concerns(*message))) return false;
    if (!found.knows(this)) add_used(found);
    return true;
  }

  // A slot that is free has no holder, so it shows that the calls are about to go on.
  void add_awaited_permits(Permits& found, bool /*is_all*/) final {
    if (counted_ > 0) is_full() ? add_used(found) : found.add(*free_.front());
  }

  void add_used(Permits& found) const {
    for (const Slot* slot = oldest(); slot; slot = slot->next) found.add(*slot);
  }

  Object& object_;
  List<Slot> free_;
  List<Slot> used_;
  Sorted<Message> waiting_;
  std::size_t counted_ = 0;     // Those of them that count towards a capacity.
  Message* offered_ = nullptr;  // It has been made ready, and has not had its turn.
  bool is_checked_ = false;     // The watch has seen the holders as they are now.
  GateWatch<Gate> watch_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
