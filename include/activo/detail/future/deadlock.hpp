// Finds waits that can never end. The search runs only when a worker, or a thread that drives a
// manual scheduler, goes to sleep on a future.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

using Matches = bool (*)(Place);

// Returns a place that satisfies `matches`, and where a call must run before `state` can end.
// Returns a null place if there is none. Each state that needs only one of its inputs, as in
// when_any, costs a level of recursion, so the search gives up after `budget` such states.
ACTIVO_DETAIL_RARE inline Place find_need(State& state, Matches matches, int& budget) {
  std::vector<Ref<State>> todo{Ref<State>::share(&state)};
  std::set<const void*> seen;  // Chains can fork and join.
  while (!todo.empty()) {
    const Ref<State> next = std::move(todo.back());
    todo.pop_back();
    if (next->ended() || !seen.insert(next.get()).second) continue;
    if (const Place place = next->place(); place.host && next->needs_turn() && matches(place)) {
      return place;
    }
    if (next->needs_any_input() && --budget < 0) return {};
    Place needed_by_all;
    for (std::size_t i = 0; Link* const link = next->input(i); ++i) {
      Ref<State> source = next->source_of(*link);
      if (next->needs_any_input()) {
        needed_by_all = source ? find_need(*source, matches, budget) : Place{};
        if (!needed_by_all.host) break;
      } else if (source) {
        todo.push_back(std::move(source));
      }
    }
    if (needed_by_all.host) return needed_by_all;
  }
  return {};
}

inline Place find_need(State& state, Matches matches) {
  int budget = 256;
  return find_need(state, matches, budget);
}

// A worker that sleeps on a future. It is in a process-wide list for as long as this object lives.
// No worker can leave the list during a search, so the objects whose calls are waiting stay alive.
class BlockedWorker {
 public:
  // For a scheduler with no threads, `driver` holds the serial of the thread that drives it. The
  // entry then counts only while that thread is the calling one.
  BlockedWorker(State& awaited, Place at, const Atomic<std::uint64_t>* driver = nullptr)
      : stall_{awaited}, at_(at), driver_(driver) {
    const std::lock_guard lock{registry().mutex};
    registry().blocked.push(*this);
    ++registry().count;
  }
  BlockedWorker(const BlockedWorker&) = delete;
  BlockedWorker& operator=(const BlockedWorker&) = delete;
  ACTIVO_DETAIL_RARE ~BlockedWorker() {
    if (stalled_) at_.host->set_stalled(stall_, false);
    const std::lock_guard lock{registry().mutex};
    registry().blocked.erase(*this);
    --registry().count;
  }

  // Hold this lock while changing which thread drives a scheduler.
  static std::unique_lock<Mutex> freeze() noexcept { return std::unique_lock{registry().mutex}; }

  // Tells the worker's scheduler whether the wait needs that scheduler's own work. A drain has to
  // know, because such a worker does not count as running.
  ACTIVO_DETAIL_RARE void update_stall() {
    const auto is_own = [](Place place) { return place.host == context().place.host; };
    const bool stalled = find_need(stall_.awaited, is_own).host != nullptr;
    if (std::exchange(stalled_, stalled) != stalled) at_.host->set_stalled(stall_, stalled);
  }

  ACTIVO_DETAIL_RARE void throw_if_deadlocked() {
    const std::lock_guard lock{registry().mutex};
    // Every waiter searches again and again, so with many waiters the searches would take all the
    // time. In such a crowd, one search marks every stuck worker as suspected. The unmarked workers
    // then skip their searches for 16 times as long as that search took.
    const bool is_crowded = registry().count > crowd;
    const Clock::time_point start = is_crowded ? clock_now() : Clock::time_point{};
    if (is_crowded && !suspected_ && start < registry().rest_until) return;
    Search search;
    strike_out(search, is_crowded ? nullptr : this);
    if (is_crowded) {
      const Clock::time_point end = clock_now();
      registry().rest_until = end + (std::min)((end - start) * 16, longest_rest);
      for (BlockedWorker* worker = first(); worker; worker = worker->next) {
        worker->suspected_ = false;
      }
      for (BlockedWorker* worker = first(); worker; worker = worker->next) {
        if (worker->stuck_ && worker != this) worker->suspected_ = true;
      }
    }
    if (!stuck_) return;
    giving_up_ = true;  // This wait ends and frees the others, so only one wait in a cycle throws.
    throw Deadlock{describe(search)};
  }

  BlockedWorker* next = nullptr;
  BlockedWorker* previous = nullptr;

 private:
  static constexpr std::size_t crowd = 16;
  static constexpr Clock::duration longest_rest = std::chrono::seconds{1};

  // A scheduler or an object. It is full when stuck workers occupy all its workers or instances.
  struct Site {
    std::size_t stuck = 0;                   // How many stuck workers occupy the site.
    std::vector<BlockedWorker*> dependents;  // The workers that are stuck because the site is full.
    const BlockedWorker* witness = nullptr;  // One of the stuck workers, for the error's text.
  };
  using Sites = std::map<const void*, Site>;

  struct Search {
    Sites hosts;
    Sites objects;
    BlockedWorker* examined = nullptr;
  };

  struct Registry {
    Mutex mutex;  // Guards the fields below, and the last four fields of each listed worker.
    List<BlockedWorker> blocked;
    std::size_t count = 0;
    Clock::time_point rest_until;
    Search* search = nullptr;  // Valid only during strike_out().
  };

  ACTIVO_DETAIL_SHARED ACTIVO_DETAIL_RARE static Registry& registry() noexcept {
    alignas(Registry) static std::array<char, sizeof(Registry)> memory;
    // It is never destroyed, because the destructors of static objects may wait too.
    static Registry& all = *new (memory.data()) Registry;
    return all;
  }

  static BlockedWorker* first() noexcept { return registry().blocked.front(); }

  // Whether the last search of a crowd found this thread stuck, in which case the thread must not
  // skip its own search. The flag belongs to the thread, because a thread that drives schedulers
  // makes new BlockedWorker objects for each search.
  ACTIVO_DETAIL_SHARED static bool& thread_is_suspected() noexcept {
    static thread_local bool suspected = false;
    return suspected;
  }

  // Starts by supposing that every listed worker is stuck, and then clears each worker whose wait
  // needs no full site. With an `asker`, the search stops as soon as that worker is cleared.
  ACTIVO_DETAIL_RARE static void strike_out(Search& search, const BlockedWorker* asker) {
    registry().search = &search;
    std::vector<BlockedWorker*> todo;
    for (BlockedWorker* worker = first(); worker; worker = worker->next) {
      worker->stuck_ =
          !worker->giving_up_ && (!worker->driver_ || worker->driver_->load() == worker->thread_);
      if (!worker->stuck_) continue;
      ++search.hosts[worker->at_.host].stuck;
      ++search.objects[worker->at_.object].stuck;
      todo.push_back(worker);
    }
    for (std::size_t i = 0; i < todo.size() && (!asker || asker->stuck_); ++i) {
      BlockedWorker& worker = *todo[i];
      if (!worker.stuck_) continue;
      search.examined = &worker;
      worker.needs_ = find_need(worker.stall_.awaited, is_unreachable);
      if (worker.needs_.host) continue;
      worker.stuck_ = false;
      // A site stops being full only once, so its dependents are examined again only once for it.
      for (Site* site : {&search.hosts[worker.at_.host], &search.objects[worker.at_.object]}) {
        --site->stuck;
        for (BlockedWorker* const dependent : site->dependents) todo.push_back(dependent);
        site->dependents.clear();
      }
    }
    registry().search = nullptr;
  }

  // Whether `place` is full. The scheduler or object may have been destroyed, so its address is
  // only compared until a stuck worker in it proves that it is alive.
  ACTIVO_DETAIL_RARE static bool is_unreachable(Place place) {
    Search& search = *registry().search;
    Site* site = &search.hosts[place.host];
    if (site->stuck == 0 || site->stuck != place.host->workers()) {
      site = &search.objects[place.object];
      if (site->stuck == 0 || site->stuck != place.object->width()) return false;
    }
    site->dependents.push_back(search.examined);
    return true;
  }

  ACTIVO_DETAIL_RARE std::string describe(Search& search) const {
    std::string text = "activo: deadlock: ";
    text += at_.object ? "a call on '" + at_.object->name() + "'"
                       : "the thread that drives a scheduler";
    if (needs_.object == at_.object) return text + " waits for a call on its own object";
    for (const BlockedWorker* worker = first(); worker; worker = worker->next) {
      Site& site = search.objects[worker->at_.object];
      if (worker->stuck_ && !site.witness) site.witness = worker;
    }
    std::set<const void*> told;
    for (const BlockedWorker* worker = this; told.insert(worker).second;) {
      text += worker == this ? " waits for '" : ", which waits for '";
      text += worker->needs_.object->name() + "'";
      worker = search.objects[worker->needs_.object].witness;
      if (!worker) return text + ", but every worker of its scheduler is waiting";
    }
    return text;
  }

  Stall stall_;
  Place at_;
  const Atomic<std::uint64_t>* driver_;
  std::uint64_t thread_ = thread_serial();
  bool stalled_ = false;
  bool& suspected_ = thread_is_suspected();
  bool giving_up_ = false;
  bool stuck_ = false;
  // The full place that keeps this worker stuck.
  Place needs_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
