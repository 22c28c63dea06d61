// What a scheduler does for the work that waits: it lists the calls in flight, answers the
// questions of any shutdown's Inquiry, and makes the inquiries of its own. Any thread may call
// these functions, and holds no lock when it does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <new>
#include <set>
#include <string>
#include <utility>

#include "activo/detail/scheduler/driver.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

class ShutdownService : public Driver {
 protected:
  using Driver::Driver;

  // Something that kept the object alive is gone. If nothing else keeps the object, this function
  // has it destroyed. It unlocks the queue.
  ACTIVO_DETAIL_NOINLINE void reconsider(WorkQueue& queue, Object& object) noexcept {
    if (!shutdown_.has_stopped()) {
      if (!queue.lifetimes.reconsider(object)) return queue.mutex.unlock();
      // The object may hold the last reference to this driver. A worker can destroy the object as
      // soon as the mutex is free, but unlock() goes on using the driver.
      const Ref<Object> kept = Ref<Object>::share(&object);
      return unlock(queue);
    }
    const bool is_finished =
        object.is_ending && !object.dead && !(object.extras() && object.extras()->pins > 0);
    if (is_finished) queue.lifetimes.retire(object);
    queue.mutex.unlock();
    if (is_finished) tear_down<Lifetimes::destroy>(object);
  }

  // Says what keeps the scheduler's shutdown going, once that has lasted long. Returns when to call
  // this again. The caller holds the first queue's lock, which is released meanwhile.
  Clock::time_point tell_if_long() noexcept {
    if (long_from_ == never || clock_now() < long_from_) return long_from_;
    long_from_ = never;
    queues_[0].mutex.unlock();
    tell_what_keeps(nullptr);
    queues_[0].mutex.lock();
    return at_once;
  }

 private:
  // Holds the locks that a shutdown's findings are under: an object's home's, or with null all.
  class Locked {
   public:
    Locked(ShutdownService& service, Object* object) noexcept
        : service_(service), home_(object ? &service.queues_.lock_home(*object) : nullptr) {
      home_ ? home_->collect() : service.queues_.lock_all();
    }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked() { home_ ? service_.unlock(*home_) : service_.unlock_all(); }

    WorkQueue& home() const noexcept { return *home_; }

   private:
    ShutdownService& service_;
    WorkQueue* home_;
  };

  // Flights

  void begin_flight(Flight& flight) noexcept final {
    auto& object = static_cast<Object&>(*flight.object);
    if (!object.extras()) {
      // Without memory, no shutdown will wait for this call.
      std::unique_ptr<ObjectExtras> extras{new (std::nothrow) ObjectExtras{object}};
      if (!extras) return;
      add_extras(std::move(extras));
    }
    const std::lock_guard lock{queues_.lock_home(object).mutex, std::adopt_lock};
    if (object.phase() == Phase::cancelling) return;
    flight.is_listed = true;
    flight.is_awaited = false;
    object.extras()->flights.push(flight);
    if (flight.keyed) object.extras()->members->keep_key(*flight.keyed, *flight.state);
  }

  void end_flight(Flight& flight) noexcept final {
    const Ref<Object> object = Ref<Object>::share(static_cast<Object*>(flight.object.get()));
    WorkQueue& queue = queues_.lock_home(*object);
    const bool is_awaited = flight.is_listed && flight.is_awaited;
    if (flight.is_listed) queue.unlist(flight);
    flight.object = {};
    if (is_awaited) object->extras()->findings.doubt();
    const bool has_work = queue.lifetimes.reconsider(*object) || flight.keyed || is_awaited;
    has_work ? unlock(queue) : queue.mutex.unlock();
    if (is_awaited && is_stopping()) doubt(nullptr);
  }

  ACTIVO_DETAIL_RARE void check_key(MessageOptions& keyed, State& call) noexcept final {
    try {
      Holds holds;
      State* later = nullptr;
      const auto needs_own_key = [&](State& state, KeyLine line) {
        return line.holder == &call && (later = &holds.add(state)) != nullptr;
      };
      if (!needs(call, needs_own_key)) return;
      const auto error =
          std::make_exception_ptr(Deadlock{"activo: deadlock: a call on '" + keyed.target.name() +
                                           "' waits for a later call with its own key"});
      if (later->withdraw()) later->end(later->store_error(error));
    } catch (const std::bad_alloc&) {
      report_unseen(std::current_exception());
    }
  }

  // What work waits for

  ACTIVO_DETAIL_RARE void note_follower(MessageOptions& options) noexcept final {
    const Locked locked{*this, &object_of(options)};
    if (options.asleep && options.is_put_off) locked.home().wake(options);
  }

  // The search for deadlocks calls these two under its own lock, so they must run no callback.

  ACTIVO_DETAIL_RARE void find_key_lines(MessageOptions& keyed, KeyLines& found,
                                         Watch* watch) final {
    ObjectExtras& extras = *object_of(keyed).extras();
    const std::lock_guard lock{queues_.lock_home(extras.object).mutex, std::adopt_lock};
    if (watch) extras.idle.add_to(*watch);
    const KeyLine line = extras.members->line_of(keyed);
    if (line.identity) found.add(line.identity, line.holder);
  }

  // The wait needs a key if every slot is taken by a call that does.
  ACTIVO_DETAIL_RARE void find_lines_before(Room& room, KeyLines& found, Watch* watch) final {
    ObjectExtras& extras = *room.object().extras();
    const std::lock_guard lock{queues_.lock_home(extras.object).mutex, std::adopt_lock};
    if (watch) extras.idle.add_to(*watch);
    if (room.outcome != Room::Outcome::waiting) return;
    extras.members->find_lines_with(room.call->rare()->lane->used, found);
  }

  ACTIVO_DETAIL_RARE State* hold_hidden_input(State& state, Watch& watch) final {
    Obstacle obstacle;
    state.describe(obstacle, watch);
    return obstacle.behind;
  }

  ACTIVO_DETAIL_RARE void describe(MessageOptions& options, Obstacle& obstacle,
                                   Watch& watch) final {
    using Kind = MessageOptions::Kind;
    Object& object = object_of(options);
    const Locked locked{*this, &object};
    if (options.guard || options.keyed) object.extras()->idle.add_to(watch);
    if (options.asleep && options.is_put_off) locked.home().wake(options);
    const bool is_held = options.guard && options.guard->held_in && object.load() == 0;
    const bool waits_for_nudge =
        options.asleep && options.kind == Kind::step && options.due == never;
    obstacle.kind = Obstacle::Kind::turn;
    if (waits_for_nudge && options.message->original().state()) {
      obstacle.behind = options.message->original().state();
    } else if (is_held || waits_for_nudge) {
      obstacle = {Obstacle::Kind::guard, Ref<Target>::share(&object)};
    } else if (options.asleep && options.kind != Kind::step) {
      obstacle.kind = options.kind == Kind::limit ? Obstacle::Kind::limit : Obstacle::Kind::time;
    } else if (options.keyed) {
      obstacle.behind = object.extras()->members->line_of(options).holder;
    }
    if (obstacle.behind) obstacle.behind->hold();
  }

  ACTIVO_DETAIL_RARE void describe_wait(Room& room, Obstacle& obstacle, Watch& watch) final {
    Object& object = room.object();
    const Locked locked{*this, &object};
    ObjectExtras& extras = *object.extras();
    extras.idle.add_to(watch);
    obstacle.kind = Obstacle::Kind::turn;
    const bool is_held =
        extras.guarded.size() > 0 || (extras.members && extras.members->has_backlog());
    if (room.outcome == Room::Outcome::waiting && object.load() == 0 && is_held) {
      obstacle = {Obstacle::Kind::room, Ref<Target>::share(&object)};
    }
  }

  // Inquiries

  Findings& findings_of(Object* closing) noexcept {
    return closing ? closing->extras()->findings : shutdown_.findings;
  }

  ACTIVO_DETAIL_RARE void survey(Object* closing, Survey& survey, bool is_for_other) final {
    const Locked locked{*this, closing};
    survey.phase = closing ? closing->phase() : phase();
    closing ? Closing::survey_alone(*closing->extras(), survey) : shutdown_.survey(queues_, survey);
    // The other shutdown will now wait for this one, which must therefore look for a cycle itself.
    if (is_for_other && survey.is_busy) findings_of(closing).doubt();
  }

  void note_cycle(Object* closing) noexcept final { revise(closing, &Findings::note_cycle); }
  void doubt(Object* closing) noexcept { revise(closing, &Findings::doubt); }

  ACTIVO_DETAIL_RARE void revise(Object* closing, void (Findings::*change)() noexcept) noexcept {
    const Locked locked{*this, closing};
    (findings_of(closing).*change)();
    if (closing && !shutdown_.has_stopped()) locked.home().lifetimes.reconsider(*closing);
  }

  ACTIVO_DETAIL_RARE void inquire(Object* closing) noexcept final {
    std::unique_ptr<Watch> watch;
    std::uint64_t turns = 0;
    Findings::Answer answer = Findings::Answer::stuck;
    try {
      watch = std::make_unique<Watch>(
          [service = Ref<ShutdownService>::share(this), object = Ref<Object>::share(closing)] {
            service->doubt(object.get());
          });
      answer = Inquiry{{this, closing}, *watch}.run(turns);
    } catch (const std::bad_alloc&) {
      // It is better to ask again than to cancel work that could go on.
      answer = Findings::Answer::unknown;
      sleep_for(spin_time);
    }
    const Locked locked{*this, closing};
    Findings& findings = findings_of(closing);
    findings.finish_asking(watch && !watch->has_rung() ? answer : Findings::Answer::unknown, turns);
    findings.watch.swap(watch);
    if (closing) locked.home().lifetimes.reconsider(*closing);
  }

  ACTIVO_DETAIL_RARE void tell_what_keeps(Object* closing) noexcept final {
    try {
      const std::string names = closing ? "'" + closing->name() + "'" : names_of_busy_objects();
      std::fprintf(stderr, "activo: a shutdown has lasted for %d seconds, and is waiting for %s\n",
                   static_cast<int>(long_shutdown.count()), names.c_str());
    } catch (const std::bad_alloc&) {  // The shutdown does not depend on it.
    }
  }

  // The objects that are running, are next to run, or have work that waits.
  std::string names_of_busy_objects() {
    constexpr std::size_t most = 10;
    std::set<std::string> names;
    const Locked locked{*this, nullptr};
    const auto add = [&](const Target* object) {
      if (object && names.size() < most) names.insert(object->name());
    };
    for (WorkQueue& queue : queues_) {
      add(queue.ready.latest());
      if (const Message* const next = queue.ready.front()) add(&next->target());
      for (const ObjectExtras* at = queue.lifetimes.with_extras.front(); at; at = at->next) {
        // A timer has an object of its own, which is nothing that the user knows by name.
        const MessageOptions* const timed = at->timed.front();
        const bool is_timer = timed && timed->kind >= MessageOptions::Kind::timer;
        if (!is_timer &&
            (at->object.load() > 0 || at->pins > 0 || Closing::has_waiting_work(*at))) {
          add(&at->object);
        }
      }
    }
    std::string text;
    for (const std::string& name : names) text += (text.empty() ? "'" : ", '") + name + "'";
    return text.empty() ? "a destructor or a continuation" : text;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
