// Finds waits that can never end, among the blocked threads of the whole process.
//
// A blocked thread occupies some sites: its scheduler and its object, the call that it is running,
// that call's permits, and the manual schedulers that it drives. A site is full when stuck threads
// take all its workers or instances. A thread is stuck when its wait needs a full site.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "activo/detail/base/stack.hpp"
#include "activo/detail/future/needs.hpp"
#include "activo/detail/future/wait.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// A thread that is about to sleep. It is in a process-wide list for as long as this object lives.
// No thread can leave the list during a search, so the sites that it occupies stay alive.
ACTIVO_DETAIL_ON_USE
class ACTIVO_DETAIL_SHARED BlockedThread {
 public:
  struct Seat {
    const void* site;
    // For a scheduler with no threads, the serial of the thread that drives it. The seat counts
    // only while that is the blocked thread.
    const Atomic<std::uint64_t>* driver = nullptr;
  };
  using Seats = Stack<Seat>;

  // The thread waits either for a future, or for all the workers of `scheduler`. `seats` are the
  // schedulers that it drives.
  ACTIVO_DETAIL_RARE BlockedThread(Wait* wait, const Host* scheduler, Seats seats)
      : wait_(wait), scheduler_(scheduler), seats_(std::move(seats)) {
    const Context& here = context();
    for (const void* site : std::array<const void*, 3>{at_.host, at_.object, here.call}) {
      if (site) seats_.push({site});
    }
    for (const Permit* at = permit_; at; at = at->also) seats_.push({at});
    if (at_.object && static_cast<const Object*>(at_.object)->lends_turns())
      seats_.push({here.runner});
    if (wait && wait->watch()) bell_ = wait->watch()->bell();
  }
  BlockedThread(const BlockedThread&) = delete;
  BlockedThread& operator=(const BlockedThread&) = delete;
  ~BlockedThread() { leave(); }

  // Joins the list, and breaks any cycle that this closes. Throws Deadlock if this is the wait to
  // give up.
  ACTIVO_DETAIL_RARE void join() {
    if (seats_.empty()) return;
    std::unique_lock lock{registry().mutex};
    is_listed_ = true;
    for (const Seat& seat : seats_) registry().occupants[seat.site].push({this, seat.driver});
    while (reason_.empty() && choose_victim()) {
    }
    if (!reason_.empty()) throw Deadlock{reason_};
    unlock_and_announce(lock);
  }

  // Leaves the list. Throws Deadlock if another thread has chosen this wait to give up.
  void wake_up() {
    leave();
    if (!reason_.empty() && !wait_->awaited.ended()) throw Deadlock{reason_};
  }

  // Whether `work` needs a thread that is blocked until the shutdown of `scope` has gone on. With
  // `timers_run`, a wait for a time in that scope ends by itself. `permit` is one that `work` waits
  // for.
  ACTIVO_DETAIL_RARE static bool is_held_up(State& work, Place scope, bool timers_run,
                                            AwaitedPermit permit = {}) {
    const std::lock_guard lock{registry().mutex};
    Search search{scope, timers_run};
    if (!search.needs_full_site(work, permit)) return false;
    search.run(nullptr);
    return search.needs_full_site(work, permit);
  }

  // Has `watch` go off when a thread blocks, or announce() is called.
  static void watch_all(Watch& watch) {
    const std::lock_guard lock{registry().mutex};
    watch.add(registry().changed);
  }

  // Some work may have stopped running by itself. The caller holds no lock.
  static void announce() noexcept {
    std::unique_lock lock{registry().mutex};
    unlock_and_announce(lock);
  }

  // Hold this lock while changing which thread drives a scheduler.
  static std::unique_lock<Mutex> freeze() noexcept { return std::unique_lock{registry().mutex}; }

 private:
  struct Occupant {
    BlockedThread* thread;
    const Atomic<std::uint64_t>* driver;
  };

  struct Registry {
    Mutex mutex;  // Guards the rest, and `reason_` of each listed thread.
    std::map<const void*, Stack<Occupant>> occupants;
    Event changed;
  };

  // Supposes that each thread which it comes upon is stuck, and clears those whose waits need no
  // full site. With a scope, it also supposes that nothing in that scope goes on.
  class Search {
   public:
    struct Site {
      std::size_t stuck = 0;
      Stack<BlockedThread*> dependents;  // The threads that are stuck because it is full.
    };

    struct Suspect {
      bool is_stuck = true;
      Stack<Site*> counted_in;
      const void* needs = nullptr;  // The full site that keeps it stuck.
      Place needed_at;              // Where the work is that needs that site.
    };

    explicit Search(Place scope = {}, bool timers_run = false) noexcept
        : scope_(scope), timers_run_(timers_run) {}

    Suspect& suspect(BlockedThread& thread) {
      const auto [entry, is_new] = suspects_.try_emplace(&thread);
      if (is_new) todo.push(&thread);
      return entry->second;
    }

    // With an `asker`, this stops as soon as that thread is cleared.
    ACTIVO_DETAIL_RARE void run(BlockedThread* asker) {
      for (std::size_t i = 0; (!asker || suspect(*asker).is_stuck) && i < todo.size(); ++i) {
        BlockedThread& thread = *(examined_ = todo[i]);
        Suspect& entry = suspect(thread);
        if (!entry.is_stuck || is_stuck(thread, &thread == asker)) continue;
        entry.is_stuck = false;
        for (Site* const site : entry.counted_in) {
          --site->stuck;
          for (BlockedThread* const dependent : site->dependents.take_all()) todo.push(dependent);
        }
      }
      examined_ = nullptr;
    }

    // The scheduler or the object may have been destroyed, so its address is only compared until a
    // thread in it proves that it is alive.
    bool needs_full_site(State& state, AwaitedPermit awaited) {
      Host* const clock = state.time_limit();
      const Place place = clock ? Place{clock, nullptr} : state.place();
      const auto one = [] { return std::size_t{1}; };
      if (examined_) suspect(*examined_).needed_at = place;
      // The thread that waits for a state with a time limit ends that itself, unless its clock is
      // simulated.
      if (clock) return clock->is_simulated() && is_full(clock, one);
      if (is_full(&state, one) || is_full(awaited.permit, one) || is_full(awaited.runner, one))
        return true;
      if (!place.host || !state.needs_turn()) return false;
      return is_full(place.object, [&] { return place.object->width(); }) ||
             is_full(place.host, [&] { return place.host->workers(); });
    }

    Stack<BlockedThread*> todo;  // It has every thread that has been suspected.

   private:
    bool is_stuck(BlockedThread& thread, bool is_asker) {
      if (!thread.wait_) {
        const bool is_for_scope = scope_.contains({const_cast<Host*>(thread.scheduler_), nullptr});
        return is_for_scope || is_full(thread.scheduler_, [] { return std::size_t{1}; });
      }
      const auto is_dead = [&](State& state, AwaitedPermit awaited) {
        return is_held_by_scope(state) || needs_full_site(state, awaited);
      };
      return needs(thread.wait_->awaited, is_dead, is_asker ? thread.wait_->watch() : nullptr);
    }

    bool is_held_by_scope(State& state) const noexcept {
      if (!scope_.host || !scope_.contains(state.place())) return false;
      const Message* const message = state.message();
      const bool needs_only_time =
          message && message->is(Message::timed) && !message->is(Message::tentative);
      return !(timers_run_ && needs_only_time && state.needs_turn());
    }

    template <class Width>
    bool is_full(const void* address, Width width) {
      const auto found = registry().occupants.find(address);
      if (found == registry().occupants.end() || found->second.size() < width()) return false;
      const auto [entry, is_new] = sites_.try_emplace(address);
      Site& site = entry->second;
      for (std::size_t i = 0; is_new && i < found->second.size(); ++i) {
        const auto [thread, driver] = found->second[i];
        if (!thread->reason_.empty() || (driver && driver->load() != thread->serial_)) continue;
        if (!suspect(*thread).is_stuck) continue;
        suspect(*thread).counted_in.push(&site);
        ++site.stuck;
      }
      if (site.stuck < width()) return false;
      if (examined_) site.dependents.push(examined_), suspect(*examined_).needs = address;
      return true;
    }

    Place scope_;
    bool timers_run_;
    std::map<const BlockedThread*, Suspect> suspects_;
    std::map<const void*, Site> sites_;
    BlockedThread* examined_ = nullptr;
  };

  using Suspect = typename Search::Suspect;

  ACTIVO_DETAIL_RARE static Registry& registry() noexcept {
    alignas(Registry) static std::array<char, sizeof(Registry)> memory;
    // It is never destroyed, because the destructors of static objects may wait too.
    static Registry& all = *new (memory.data()) Registry;
    return all;
  }

  static void unlock_and_announce(std::unique_lock<Mutex>& lock) noexcept {
    Notice* const notice = registry().changed.take();
    lock.unlock();
    if (notice) notice->tell();
  }

  ACTIVO_DETAIL_RARE void leave() noexcept {
    if (!std::exchange(is_listed_, false)) return;
    const std::lock_guard lock{registry().mutex};
    for (const Seat& seat : seats_) {
      const auto found = registry().occupants.find(seat.site);
      if (found == registry().occupants.end()) continue;
      Stack<Occupant>& all = found->second;
      std::size_t kept = 0;
      for (const Occupant& occupant : all) {
        if (occupant.thread != this) all[kept++] = occupant;
      }
      while (all.size() > kept) all.pop();
      if (all.empty()) registry().occupants.erase(found);
    }
  }

  // If this thread is stuck, has one wait give up, and returns true. That is one that gives way
  // if there is one, because nothing is lost by it. A wait for a scheduler cannot give up.
  bool choose_victim() {
    Search search;
    search.run(this);
    if (!search.suspect(*this).is_stuck) return false;
    BlockedThread* victim = nullptr;
    for (BlockedThread* const thread : search.todo) {
      if (!thread->wait_ || !search.suspect(*thread).is_stuck) continue;
      if (!victim || (thread->wait_->gives_way && !victim->wait_->gives_way)) victim = thread;
    }
    if (!victim) return false;
    victim->reason_ = victim->describe(search);
    if (victim->bell_) victim->bell_->ring();
    return true;
  }

  ACTIVO_DETAIL_RARE std::string describe(Search& search) {
    std::string text = "activo: deadlock: ";
    text += at_.object           ? "a call on '" + at_.object->name() + "'"
            : at_.host || !call_ ? "the thread that drives a scheduler"
                                 : "a continuation";
    const Suspect& own = search.suspect(*this);
    for (const Permit* at = permit_; at; at = at->also) {
      if (own.needs == at) return text + " waits for " + at->awaited_in_vain;
    }
    if (own.needs == call_) return text + " waits for its own outcome";
    if (own.needs == at_.object) return text + " waits for a call on its own object";
    Addresses told;
    for (BlockedThread* thread = this; told.insert(thread).second;) {
      text += thread == this ? " waits for " : ", which waits for ";
      const Suspect& entry = search.suspect(*thread);
      if (!thread->wait_) return text + "the workers of another scheduler";
      const bool needs_worker = entry.needs == entry.needed_at.host;
      for (const Occupant& occupant : registry().occupants[entry.needs]) {
        if (search.suspect(*occupant.thread).is_stuck) thread = occupant.thread;
      }
      const Named* const object = needs_worker ? entry.needed_at.object : thread->at_.object;
      text += object ? "'" + object->name() + "'" : "a continuation";
      if (!needs_worker) continue;
      const std::string& label = static_cast<const Port*>(entry.needed_at.host)->label;
      return text + ", but every worker of " +
             (label.empty() ? "its scheduler" : "'" + label + "'") + " is waiting";
    }
    return text;
  }

  Wait* const wait_;
  const Host* const scheduler_;
  const Place at_ = context().place;
  const State* const call_ = context().call;
  const Permit* const permit_ = context().permit;
  const std::uint64_t serial_ = thread_serial();
  Seats seats_;
  std::shared_ptr<Watch::Bell> bell_;
  std::string reason_;  // The text of the Deadlock that this wait is to throw.
  bool is_listed_ = false;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
