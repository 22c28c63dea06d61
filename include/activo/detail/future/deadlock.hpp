// Finding waits that can never end. Only a worker that goes to sleep on a future comes here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "activo/detail/future/state.hpp"

namespace activo::detail {

using Matches = bool (*)(Place);

// Returns a place that satisfies `matches` and without which `state` cannot end, or a null one.
// Each when_any is a level of recursion, so the search gives up after `budget` of them.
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

// A worker that sleeps on a future, listed process-wide for as long as this object lives. None
// can leave the list while another examines it, so the objects that they occupy stand still.
class BlockedWorker {
 public:
  // `driver` is for a scheduler with no threads: this counts only while that names this thread.
  BlockedWorker(State& awaited, Place at, const Atomic<std::uint64_t>* driver = nullptr)
      : stall_{awaited}, at_(at), driver_(driver) {
    const std::lock_guard lock{registry().mutex};
    registry().blocked.push(*this);
  }
  BlockedWorker(const BlockedWorker&) = delete;
  BlockedWorker& operator=(const BlockedWorker&) = delete;
  ~BlockedWorker() {
    if (stalled_) at_.host->set_stalled(stall_, false);
    const std::lock_guard lock{registry().mutex};
    registry().blocked.erase(*this);
  }

  // To be held while a driver changes.
  static std::unique_lock<Mutex> freeze() noexcept { return std::unique_lock{registry().mutex}; }

  // Tells the scheduler whether this waits for its work, which a drain has to know.
  ACTIVO_DETAIL_RARE void update_stall() {
    const auto is_own = [](Place place) { return place.host == context().place.host; };
    const bool stalled = find_need(stall_.awaited, is_own).host != nullptr;
    if (std::exchange(stalled_, stalled) != stalled) at_.host->set_stalled(stall_, stalled);
  }

  ACTIVO_DETAIL_RARE void throw_if_deadlocked() {
    const std::lock_guard lock{registry().mutex};
    // Suppose that all are stuck, and strike out those who need nothing that the stuck occupy.
    for (BlockedWorker* worker = first(); worker; worker = worker->next) {
      worker->stuck_ =
          !worker->giving_up_ && (!worker->driver_ || worker->driver_->load() == worker->thread_);
    }
    for (bool changed = true; changed && stuck_;) {
      changed = false;
      for (BlockedWorker* worker = first(); worker; worker = worker->next) {
        if (!worker->stuck_) continue;
        worker->needs_ = find_need(worker->stall_.awaited, is_unreachable);
        worker->stuck_ = worker->needs_.host != nullptr;
        changed = changed || !worker->stuck_;
      }
    }
    if (!stuck_) return;
    giving_up_ = true;  // That frees the others, so only one wait in a cycle throws.
    throw Deadlock{describe()};
  }

  BlockedWorker* next = nullptr;
  BlockedWorker* previous = nullptr;

 private:
  struct Registry {
    Mutex mutex;  // Also guards the last three fields of each listed worker.
    List<BlockedWorker> blocked;
  };

  ACTIVO_DETAIL_SHARED static Registry& registry() noexcept {
    alignas(Registry) static std::array<char, sizeof(Registry)> memory;
    static Registry& all = *new (memory.data()) Registry;  // Never destroyed: statics wait too.
    return all;
  }

  static BlockedWorker* first() noexcept { return registry().blocked.front(); }

  static const BlockedWorker* stuck_inside(const Named* object) noexcept {
    const BlockedWorker* worker = first();
    while (worker && !(worker->stuck_ && worker->at_.object == object)) worker = worker->next;
    return worker;
  }

  // `place` may be gone already, so it is only compared until a stuck worker vouches for it.
  static bool is_unreachable(Place place) noexcept {
    std::size_t on_host = 0;
    std::size_t inside = 0;
    for (const BlockedWorker* worker = first(); worker; worker = worker->next) {
      if (worker->stuck_ && worker->at_.host == place.host) ++on_host;
      if (worker->stuck_ && worker->at_.object == place.object) ++inside;
    }
    return (on_host > 0 && on_host == place.host->workers()) ||
           (inside > 0 && inside == place.object->width());
  }

  ACTIVO_DETAIL_RARE std::string describe() const {
    std::string text = "activo: deadlock: ";
    text += at_.object ? "a call on '" + at_.object->name() + "'"
                       : "the thread that drives a scheduler";
    if (needs_.object == at_.object) return text + " waits for a call on its own object";
    std::set<const void*> told;
    for (const BlockedWorker* worker = this; told.insert(worker).second;) {
      text += worker == this ? " waits for '" : ", which waits for '";
      text += worker->needs_.object->name() + "'";
      worker = stuck_inside(worker->needs_.object);
      if (!worker) return text + ", but every worker of its scheduler is waiting";
    }
    return text;
  }

  Stall stall_;
  Place at_;
  const Atomic<std::uint64_t>* driver_;
  std::uint64_t thread_ = thread_serial();
  bool stalled_ = false;
  bool giving_up_ = false;
  bool stuck_ = false;
  Place needs_;
};

}  // namespace activo::detail
