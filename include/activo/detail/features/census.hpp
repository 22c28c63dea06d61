// Scheduler::objects(). Only the turns that the last snapshot saw are remembered, so messages pay
// nothing for `running_for`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "activo/detail/future/state.hpp"
#include "activo/detail/seams/controls.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

ACTIVO_DETAIL_ON_USE
class Census {
  using Stats = Later<ObjectStats, Unused>;
  // When each turn was first seen, by its worker and its number.
  using Turns = std::map<std::pair<Later<std::size_t, Unused>, std::uint64_t>, Clock::time_point>;

 public:
  // Any thread may call this.
  static std::vector<Stats> take(Controls& controls, Later<SeenTurns, Unused>& seen) {
    // The callback of on_wake may run in show_objects(), so the mutex is not held meanwhile.
    std::unique_lock lock{seen.mutex};
    Snapshot snapshot{turns_in(seen)};
    lock.unlock();
    controls.show_objects(snapshot);
    if (snapshot.is_incomplete) throw std::bad_alloc{};
    lock.lock();
    const Turns latest = turns_in(seen);
    seen.turns.reserve(snapshot.turns.size());
    seen.turns.clear();
    for (const auto& [turn, since] : snapshot.turns) {
      const auto known = latest.find(turn);
      seen.turns.push_back({turn.first, turn.second,
                            known == latest.end() ? since : (std::min)(since, known->second)});
    }
    lock.unlock();

    std::vector<Stats> all;
    all.reserve(snapshot.entries.size());
    for (auto& [address, entry] : snapshot.entries) {
      if (!entry.object) continue;
      entry.stats.name = entry.object->name();
      all.push_back(std::move(entry.stats));
    }
    std::sort(all.begin(), all.end(), [](const Stats& a, const Stats& b) {
      return a.queued != b.queued ? a.queued > b.queued : a.name < b.name;
    });
    return all;
  }

 private:
  struct Entry {
    Ref<Object> object;  // Null if the object is not to be shown.
    Stats stats;
  };

  struct Snapshot final : Onlooker {
    explicit Snapshot(Turns before) noexcept : earlier(std::move(before)) {}

    bool see(Object& object) noexcept override try {
      if (&object == std::exchange(last, &object)) return false;
      const auto [at, is_new] = entries.try_emplace(&object);
      // An object with no limit to its width is nothing that the user knows by name.
      if (is_new && object.width() != Object::unlimited && count(object, at->second.stats))
        at->second.object = Ref<Object>::share(&object);
      return is_new;
    } catch (const std::bad_alloc&) {
      return is_incomplete = true;
    }

    void see_turn(Object& object, std::size_t worker, std::uint64_t number) noexcept override try {
      see(object);
      const auto known = earlier.find({worker, number});
      const Clock::time_point since = turns[{worker, number}] =
          known == earlier.end() ? now : known->second;
      Clock::duration& longest = entries[&object].stats.running_for;
      longest = (std::max)(longest, now - since);
    } catch (const std::bad_alloc&) {
      is_incomplete = true;
    }

    const Turns earlier;
    Turns turns;
    std::map<const Object*, Entry> entries;
    const Object* last = nullptr;
    const Clock::time_point now = clock_now();
    bool is_incomplete = false;
  };

  // Returns whether the object has any work.
  static bool count(const Object& object, Stats& stats) noexcept {
    stats.running = object.width() - object.free_turns;
    SchedulerStats features;
    if (const Extras* const extras = object.extras()) {
      for (const Feature* at = extras->features; at; at = at->next) at->add_counts(features);
      count_waiting(*extras, stats);
    }
    stats.queued = object.load() - stats.running + features.queued;
    stats.held = features.held;
    return stats.running + stats.queued + stats.held + stats.sleeping + stats.in_flight > 0;
  }

  // A call that only awaits its own object's coroutine has no Flight, unless it has a permit.
  static void count_waiting(const Extras& extras, Stats& stats) noexcept {
    std::size_t with_permits = 0;
    for (const Flight* flight = extras.flights.front(); flight; flight = flight->next) {
      if (!flight->is_handover && !flight->state->ended()) ++stats.in_flight;
      if (flight->permit) ++with_permits;
    }
    const auto is_call = [&](const Link& link) {
      return link.owner->forwarding_link() == &link && link.owner->place().object == &extras.object;
    };
    for (Message* at = extras.sleepers.first(); at; at = extras.sleepers.after(*at)) {
      State* const state = at->state();
      if (state && state->borrows_arguments()) {
        if (state->has_link(is_call)) ++stats.in_flight;
      } else if (as_timed(*at).awaits != Timed::Awaits::deadline) {
        ++stats.sleeping;
      }
    }
    stats.in_flight += extras.errands - (std::min)(extras.errands, with_permits);
  }

  static Turns turns_in(const Later<SeenTurns, Unused>& seen) {
    Turns turns;
    for (const auto& one : seen.turns) turns[{one.worker, one.number}] = one.since;
    return turns;
  }
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
