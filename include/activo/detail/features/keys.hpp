// key(k): the calls of a pool that have one key are in flight one at a time, in the order of
// sending. Those that are due but behind another are held.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "activo/detail/call/head.hpp"
#include "activo/detail/features/pool_object.hpp"
#include "activo/detail/seams/flight.hpp"
#include "activo/detail/seams/permits.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Keys final : public Feature {
  struct Line;
  using Lines = std::map<std::size_t, Line>;

 public:
  // A call's place in the line of its key. A message's option for `keys_id` is a pointer to this.
  struct Ticket : Links<Ticket> {
    // The sender allocates the key's line, so that admitting the call cannot fail.
    Ticket(Message& owner, std::size_t hash) : call(owner), key(hash) {
      Lines one;
      spare = one.extract(one.try_emplace(key, key).first);
    }

    Message& call;
    const std::size_t key;
    // Under the home's lock.
    typename Lines::node_type spare;
    Line* line = nullptr;          // Set from the call's admission until its turn.
    Context* worker = nullptr;     // Whose turn the call is about to have.
    bool is_behind = false;        // An earlier call with its key has not ended.
    bool may_close_cycle = false;  // It has taken the last room, which the key's holder may await.
  };

  explicit Keys(const Object& pool) noexcept
      : Feature(keys_id, hears_sent | hears_due | hears_turn | hears_start | hears_end),
        pool_(pool) {}

  static void add_to(Object& object) {
    Atomic<bool>& has_keys = static_cast<PoolObject<Unused>&>(object).has_keys;
    if (has_keys.load(std::memory_order_acquire)) return;
    const Locked home{object};
    if (!object.extras()->find(keys_id)) home->add_feature(object, std::make_unique<Keys>(object));
    has_keys.store(true, std::memory_order_release);
  }

 private:
  // A key that has a call under way. That call has the key until its turn and its flight are over.
  struct Line final : Permit {
    explicit Line(std::size_t hash) noexcept
        : Permit(keys_id, true, "a later call with its own key"), key(hash) {}
    void release(Home& home) noexcept override {
      if (has_had_turn) keys->advance(home, *this);
    }

    const std::size_t key;
    Keys* keys = nullptr;
    Ring<Ticket> later;  // In the order sent.
    std::size_t length = 0;
    Message* first = nullptr;  // Valid until it has started.
    bool has_started = false;  // These two are about the first call.
    bool has_had_turn = false;
  };

  // Looks for a cycle that no new link has closed, once the home is unlocked.
  class Search final : public Notice {
   public:
    explicit Search(State& holder) noexcept : holder_(holder) { holder.pin(); }

   private:
    ACTIVO_DETAIL_RARE bool tell() noexcept override {
      break_cycles<Unused>(holder_);
      holder_.unpin();
      delete this;
      return true;
    }

    State& holder_;
  };

  // Returns false if no call in flight has the key.
  static bool search_from(Home& home, const Line& line) noexcept {
    auto* const search = line.holder ? new (std::nothrow) Search{*line.holder} : nullptr;
    return search && (home.tell(*search), true);
  }

  static Ticket* ticket_of(Message& message) noexcept {
    Ticket* ticket = nullptr;
    message.read_option(keys_id, &ticket);
    return ticket;
  }

  void on_sent(Message& message) noexcept override {
    Ticket* const ticket = ticket_of(message);
    if (!ticket) return;
    const auto added = lines_.insert(std::move(ticket->spare));
    Line& line = *(ticket->line = &added.position->second);
    line.keys = this;
    ticket->is_behind = !added.inserted;
    if (!ticket->is_behind) return void(line.first = &message);
    line.later.push_back(*ticket);
    ++line.length;
    ticket->may_close_cycle = note_permit_wait(message, true);
  }

  bool takes(Home& home, Message& message) noexcept override {
    Ticket* const ticket = ticket_of(message);
    if (!ticket || !ticket->is_behind) return false;
    hold(message);
    if (std::exchange(ticket->may_close_cycle, false)) search_from(home, *ticket->line);
    return true;
  }

  void unlink(Home& /*home*/, Message& message) noexcept override { let_go(message); }

  // A later feature may still hold the call back, so it gets its key only in on_leave().
  void on_turn(Home& /*home*/, Turn& turn) noexcept override {
    if (Ticket* const ticket = ticket_of(*turn.message)) ticket->worker = turn.context;
  }

  void after_turn(Home& home, const Turn* turn, Ran /*ran*/) noexcept override {
    Permit* const key = turn ? reclaim(*turn->context, id) : nullptr;
    if (!key) return;
    auto& line = static_cast<Line&>(*key);
    line.has_had_turn = true;
    if (!line.holder) advance(home, line);
  }

  void on_leave(Home& home, Message& message, bool starts) noexcept override {
    Ticket* const ticket = ticket_of(message);
    Line* const line = ticket ? std::exchange(ticket->line, nullptr) : nullptr;
    if (!line) return;
    if (!starts) return ticket->is_behind ? step_out(home, *ticket, *line) : advance(home, *line);
    line->has_started = true;
    grant(*ticket->worker, *line);
  }

  void step_out(Home& home, Ticket& ticket, Line& line) noexcept {
    ticket.unlink();
    ticket.is_behind = false;
    --line.length;
    if (!note_permit_wait(ticket.call, false) || line.length > 0) return;
    // The capacity is exceeded, so a wait for room goes on, and now depends on fewer keys.
    for (const auto& [key, other] : lines_) {
      if (other.length > 0 && search_from(home, other)) return;
    }
  }

  // The first call of the line has ended.
  void advance(Home& home, Line& line) noexcept {
    if (line.later.empty()) return void(lines_.erase(std::size_t{line.key}));
    Ticket& second = line.later.front();
    step_out(home, second, line);
    line.first = &second.call;
    line.has_started = line.has_had_turn = false;
    if (second.call.stage() == Message::Stage::held)
      let_go(second.call), home.make_ready(second.call);
  }

  bool give_up(Home& home) noexcept override {
    if (held == 0 || !is_left_to_errands(pool_)) return false;
    for (auto& [key, line] : lines_) {
      for (Ticket* at = line.later.first(); at; at = line.later.after(*at)) {
        if (at->call.stage() != Message::Stage::held) continue;
        let_go(at->call);
        at->call.mark(Message::doomed);
        home.push_ready(at->call);
      }
    }
    return true;
  }

  // The line in which the message waits for an earlier one, if any. A call that has not been
  // admitted yet will be behind any that has its key.
  const Line* line_before(Message& message) const noexcept {
    const Ticket* const ticket = ticket_of(message);
    if (!ticket || message.stage() != Message::Stage::unsent)
      return ticket && ticket->is_behind ? ticket->line : nullptr;
    const auto found = lines_.find(ticket->key);
    return found == lines_.end() ? nullptr : &found->second;
  }

  void describe(Message& message, Obstacle& obstacle) noexcept override {
    const Line* const line = line_before(message);
    if (line) obstacle.behind = line->holder;
    for (Feature* at = next; line && !line->has_started && at; at = at->next)
      at->describe(*line->first, obstacle);
  }

  // While the first of a line has not started, the others wait for whatever that waits for.
  bool find_permits(Message* message, Permits& found) override {
    const Line* const line = message ? line_before(*message) : nullptr;
    if (!line || line->has_started) return line && (found.add(*line), true);
    Feature* at = next;
    while (at && !at->find_permits(line->first, found)) at = at->next;
    return at != nullptr;
  }

  // With `is_all`, a first call that has not started waits at a gate, which adds its own permits.
  void add_awaited_permits(Permits& found, bool is_all) override {
    for (const auto& [key, line] : lines_) {
      if (line.length > 0 && (line.has_started || !is_all)) found.add(line);
    }
  }

  const Object& pool_;
  Lines lines_;
};

template <class Base>
class WithKey : public Base {
  using KeysOfPool = Keys<Later<void, Base>>;

 public:
  static constexpr bool watches_for_cycles = true;

  static void prepare(Object& to) { KeysOfPool::add_to(to); }

 protected:
  template <class Given>
  WithKey(Object* to, const Host* host, Given& options)
      : Base(to, host, options), ticket_(*this, options.values.key) {}
  ~WithKey() = default;

  static void on_possible_cycle(State& call) noexcept { break_cycles<Later<void, Base>>(call); }

 private:
  void read_option(FeatureId feature, void* out) noexcept final {
    if (feature != keys_id) return Base::read_option(feature, out);
    *static_cast<typename KeysOfPool::Ticket**>(out) = &ticket_;
  }

  typename KeysOfPool::Ticket ticket_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
