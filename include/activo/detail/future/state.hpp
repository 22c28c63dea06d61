// The shared state behind a future, without its type.
//
// One atomic word holds the phase, the flags and two counts.
//
//   Handles are those who may read the outcome: futures, promises, and links from this state.
//   The outcome is destroyed with the last handle. That is why a worker never holds the last copy
//   of an exception that a caller has caught, which ThreadSanitizer would take for a race.
//   Holds keep only the memory: the scheduler's queue has one, and so has each link to this state.
//
//   Whoever sets `claimed` is the only one who may touch the callable and write the outcome, and
//   must call end(). From then on the outcome belongs to the handles.
//
//   `locked` guards the list of links, and taking the source out of a link that this state owns.
//   A claim waits while it is set.
//
// Adding to a count is relaxed. Every other change to the word is acq_rel and every load is
// acquire, so end() publishes the outcome, and the last to let go sees all that the others did.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <utility>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/ref.hpp"
#include "activo/detail/base/teardown.hpp"
#include "activo/detail/future/context.hpp"

namespace activo {

enum class FutureState { pending, running, suspended, succeeded, failed, cancelled };

namespace detail {

class Message;

// Tells one state, its owner, that another, its source, has ended. It lives inside the owner.
struct Link {
  using Fire = void (*)(Link& link, Ref<State> source) noexcept;

  Fire fire = nullptr;
  State* owner = nullptr;
  Atomic<State*> source{nullptr};  // A handle. Whoever takes it out has fired or cut the link.
  Link* next = nullptr;
  Link* previous = nullptr;
};

// While one exists, continuations on this thread queue up. The outermost runs them as it ends.
class Deferral {
 public:
  Deferral() noexcept : outermost_(!std::exchange(context().deferring, true)) {}
  Deferral(const Deferral&) = delete;
  Deferral& operator=(const Deferral&) = delete;
  ~Deferral() {
    if (!outermost_) return;
    run_deferred();
    context().deferring = false;
  }

  // Runs the deferred continuations, and those that they set off.
  static void run_deferred() noexcept {
    Chain<Link> queue = std::exchange(context().deferred, {});
    while (!queue.empty()) run_first(queue);
  }

  // What it sets off joins the back of `queue`. Nothing else may be deferred.
  static void run_first(Chain<Link>& queue) noexcept;

 private:
  bool outermost_;
};

// Where threads sleep until a state ends. States share these, so that each needs only one bit.
struct WaitQueue {
  Mutex mutex;
  Condition woken;
};

ACTIVO_DETAIL_SHARED ACTIVO_DETAIL_RARE inline WaitQueue& wait_queue_for(
    const State* state) noexcept {
  using WaitQueues = std::array<WaitQueue, wait_queue_count>;
  alignas(WaitQueues) static std::array<char, sizeof(WaitQueues)> memory;
  static WaitQueues& queues =
      *new (memory.data()) WaitQueues;  // Never destroyed: statics wait too.
  return queues[reinterpret_cast<std::uintptr_t>(state) % wait_queue_count];
}

class State {
 public:
  // A hold that a state starts with, or that end() gives up in the same atomic step.
  enum class Hold : bool { none, one };

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  FutureState phase() const noexcept { return phase_of(load()); }
  bool ended() const noexcept { return has_ended(load()); }
  bool cancel_requested() const noexcept { return (load() & cancelling) != 0; }
  bool is_claimed() const noexcept { return (load() & claimed) != 0; }
  bool is_taken() const noexcept { return (load() & taken) != 0; }
  bool is_last_handle() const noexcept { return (load() & handle_mask) == one_handle; }

  // Whether it still needs a turn on the object that place() names.
  bool needs_turn() const noexcept {
    const Word word = load();
    return phase_of(word) <= FutureState::running && (word & unplaced) == 0;
  }

  // Handles. Only one who has a handle may make another.
  void retain() noexcept { word_.fetch_add(one_handle, std::memory_order_relaxed); }

  ACTIVO_DETAIL_NOINLINE void release() noexcept {
    // A state that has not ended has a hold or another handle, so this is never the last use.
    Word word = load();
    while (!has_ended(word) || (word & handle_mask) != one_handle) {
      if (exchange(word, word - one_handle)) return;
    }
    tear_down<release_last_handle>(*this);
  }

  void hold() noexcept { word_.fetch_add(one_hold, std::memory_order_relaxed); }
  void unhold() noexcept { drop(one_hold); }

  // Claims the state in order to run its work, or in order to end it without.
  bool claim_to_run() noexcept { return claim(claimed | static_cast<Word>(FutureState::running)); }
  bool claim_to_end() noexcept { return claim(claimed | unplaced); }

  // For work that runs again and again: gives the claim back, unless a cancel has been requested.
  bool unclaim() noexcept {
    for (Word word = load(); (word & cancelling) == 0;) {
      if (exchange(word, with_phase(word & ~claimed, FutureState::pending))) return true;
    }
    return false;
  }

  // Calls `act`, which must be brief, unless the state has been claimed. It stays so meanwhile.
  template <class Act>
  void while_unclaimed(Act act) noexcept {
    if ((lock() & claimed) == 0) act();
    unlock();
  }

  void request_cancel() noexcept { set(cancelling); }
  void leave_place() noexcept { set(unplaced); }
  bool mark_taken() noexcept { return (set(taken) & taken) == 0; }

  // Moves a task between running and suspended. It must not race with end().
  void show(FutureState phase) noexcept {
    for (Word word = load(); !exchange(word, with_phase(word, phase));) {
    }
  }

  // Publishes the outcome, wakes the waiters and runs the continuations.
  void end(FutureState phase, Hold drop_hold = Hold::none) noexcept {
    const Word dropped = drop_hold == Hold::one ? one_hold : 0;
    Word word = load();
    while ((word & handle_mask) != 0 && (word & (locked | linked | slept_on)) == 0) {
      if (exchange(word, with_phase(word, phase) - dropped)) return;
    }
    end_slowly(phase, dropped);
  }

  // Stores `error` and returns the phase to end in.
  FutureState store_error(std::exception_ptr error) noexcept {
    if (is_cancellation(error)) return FutureState::cancelled;
    error_ = std::move(error);
    return FutureState::failed;
  }

  // Likewise for the failure or cancellation of `source`.
  FutureState copy_error(const State& source) noexcept {
    error_ = source.error_;
    return source.phase();
  }

  // Only once it has failed.
  const std::exception_ptr& error() const noexcept { return error_; }

  // Has `link`, a part of this state, fire once `source` has ended. That may be at once.
  ACTIVO_DETAIL_NOINLINE void follow(Link& link, Ref<State> source, Link::Fire fire) noexcept {
    const Deferral deferral;
    const Ref<State> kept = source;  // The link may be cut before the source is unlocked.
    hold();
    follow_from_start(link, std::move(source), fire);
    // This orders the link against a cancel or an end of this state on another thread: either that
    // one finds the link, or the caller, looking after this returns, finds what it did.
    lock();
    unlock();
  }

  // The same for a state that no other thread knows yet, and that was made with a hold for the
  // link.
  ACTIVO_DETAIL_NOINLINE void follow_from_start(Link& link, Ref<State> source,
                                                Link::Fire fire) noexcept {
    const Deferral deferral;
    link.fire = fire;
    link.owner = this;
    State& from = *source;
    const bool waiting = !has_ended(from.lock(linked));
    // The release pairs with the acquires in source_of() and take_source().
    link.source.store(source.leak(), std::memory_order_release);
    waiting ? from.links_.push(link) : context().deferred.push(link);
    from.unlock();
  }

  // Stops one of this state's links from firing. Returns its source, unless it is too late.
  Ref<State> cut(Link& link) noexcept {
    Ref<State> source = take_source(link);
    if (!source) return source;
    const bool waiting = !has_ended(source->lock());
    if (waiting) source->links_.erase(link);
    source->unlock();
    if (waiting) unhold();
    return source;
  }

  // The source of one of this state's links, if it still waits for one.
  Ref<State> source_of(Link& link) noexcept {
    lock();
    Ref<State> source = Ref<State>::share(link.source.load(std::memory_order_acquire));
    unlock();
    return source;
  }

  // Likewise, with a hold in place of a handle. To drop a hold runs no destructor of the user's.
  State* hold_source_of(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) source->hold();
    unlock();
    return source;
  }

  // Whether `matches` is true of any state that waits for this one. It must be brief, and not
  // throw.
  template <class Matches>
  bool has_follower(Matches matches) noexcept {
    lock();
    const Link* link = links_.front();
    while (link && !matches(*link->owner)) link = link->next;
    unlock();
    return link != nullptr;
  }

  bool has_links_besides(const Link& link) noexcept {
    lock();
    const Link* const first = links_.front();
    const bool others = first && (first != &link || first->next);
    unlock();
    return others;
  }

  // Asks end() to notify this state's wait queue. Call it with that queue locked.
  bool ended_or_will_notify() noexcept { return has_ended(set(slept_on)); }

  // The links that this state owns, by index, and null past the last.
  virtual Link* input(std::size_t /*index*/) noexcept { return nullptr; }
  // Whether one input that ends is enough.
  virtual bool needs_any_input() const noexcept { return false; }
  // Whether it may yet come to wait for a future that it does not know now.
  virtual bool may_change_inputs() const noexcept { return false; }
  virtual Place place() const noexcept { return {}; }
  virtual bool borrows_arguments() const noexcept { return false; }
  // Claims a state that cancel() can end at once, and destroys the work it would have run.
  virtual bool withdraw() noexcept { return claim_to_end(); }
  // Whether it waits for its first input even after a cancel(), and then ends as that does. A
  // cancel() passes to no other input.
  virtual bool mirrors_input() const noexcept { return false; }
  // Gives its own work another priority, and returns whether that changed anything.
  virtual bool set_priority(Priority /*priority*/) { return false; }
  // The message that is to end this state, if there is one.
  virtual Message* message() noexcept { return nullptr; }

 protected:
  // There is one handle at first.
  explicit State(Hold hold = Hold::none) noexcept
      : word_(one_handle + (hold == Hold::one ? one_hold : 0)) {}
  virtual ~State() = default;
  virtual void destroy_value() noexcept = 0;

 private:
  friend class Deferral;
  using Word = std::uint64_t;

  static constexpr Word phase_mask = 7;
  static constexpr Word claimed = 1U << 3U;
  static constexpr Word cancelling = 1U << 4U;
  static constexpr Word taken = 1U << 5U;
  static constexpr Word unplaced = 1U << 6U;
  static constexpr Word locked = 1U << 7U;
  static constexpr Word linked = 1U << 8U;
  static constexpr Word slept_on = 1U << 9U;
  static constexpr Word one_hold = 1U << 10U;
  static constexpr Word one_handle = Word{1} << 37U;
  static constexpr Word hold_mask = one_handle - one_hold;
  static constexpr Word handle_mask = ~(one_handle - 1);

  static FutureState phase_of(Word word) noexcept {
    return static_cast<FutureState>(word & phase_mask);
  }
  static bool has_ended(Word word) noexcept { return phase_of(word) >= FutureState::succeeded; }
  static Word with_phase(Word word, FutureState phase) noexcept {
    return (word & ~phase_mask) | static_cast<Word>(phase);
  }

  Word load() const noexcept { return word_.load(std::memory_order_acquire); }
  Word set(Word bits) noexcept { return word_.fetch_or(bits, std::memory_order_acq_rel); }
  bool exchange(Word& seen, Word wanted) noexcept {
    return word_.compare_exchange_weak(seen, wanted, std::memory_order_acq_rel,
                                       std::memory_order_acquire);
  }

  bool claim(Word bits) noexcept {
    Word word = load();
    return ((word & (claimed | locked)) == 0 && exchange(word, word | bits)) || claim_slowly(bits);
  }

  ACTIVO_DETAIL_NOINLINE bool claim_slowly(Word bits) noexcept {
    for (Word word = load(); (word & claimed) == 0; word = load()) {
      if ((word & locked) == 0 && exchange(word, word | bits)) return true;
      if ((word & locked) != 0) yield();
    }
    return false;
  }

  ACTIVO_DETAIL_NOINLINE void drop(Word count) noexcept {
    const Word before = word_.fetch_sub(count, std::memory_order_acq_rel);
    if ((before & (hold_mask | handle_mask)) == count) delete this;
  }

  // Held for a few instructions, and never together with another lock of this kind.
  ACTIVO_DETAIL_NOINLINE Word lock(Word also = 0) noexcept {
    for (Word word = load();; word = load()) {
      if ((word & locked) == 0 && exchange(word, word | locked | also)) return word;
      if ((word & locked) != 0) yield();
    }
  }
  void unlock() noexcept { word_.fetch_sub(locked, std::memory_order_acq_rel); }

  Ref<State> take_source(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) link.source.store(nullptr, std::memory_order_relaxed);
    unlock();
    return Ref<State>::adopt(source);
  }

  void destroy_outcome() noexcept {
    if (phase() == FutureState::succeeded) destroy_value();
    error_ = nullptr;
  }

  static void release_last_handle(State& state) noexcept {
    state.destroy_outcome();
    if ((state.load() & hold_mask) == 0) {
      delete &state;
    } else {
      state.drop(one_handle);
    }
  }

  // No handle is left, and the caller's hold is the last, so no other thread can reach the state.
  void end_unseen(FutureState phase) noexcept {
    if (phase == FutureState::failed) report_unseen(error_);
    if (phase == FutureState::succeeded) destroy_value();
    delete this;
  }

  ACTIVO_DETAIL_NOINLINE void end_slowly(FutureState phase, Word dropped) noexcept {
    if (dropped != 0 && (load() & (handle_mask | hold_mask)) == dropped) return end_unseen(phase);
    const State* const address = this;
    Word word = lock() | locked;
    Link* next = std::exchange(links_, {}).front();
    // With a handle left, this is the last touch of the state: that handle may free it.
    const auto is_seen = [&] { return (word & handle_mask) != 0; };
    while (!exchange(word, with_phase(word & ~locked, phase) - (is_seen() ? dropped : 0))) {
    }
    if (!is_seen()) {
      if (phase == FutureState::failed) report_unseen(error_);
      destroy_outcome();
      if (dropped != 0) unhold();
    }
    if ((word & slept_on) != 0) {
      WaitQueue& waiters = wait_queue_for(address);
      { const std::lock_guard in_turn{waiters.mutex}; }  // The waiter is asleep by now, or gone.
      waiters.woken.notify_all();
    }
    const Deferral deferral;
    while (next) context().deferred.push(*std::exchange(next, next->next));
  }

  Atomic<Word> word_;
  List<Link> links_;
  std::exception_ptr error_;
};

ACTIVO_DETAIL_NOINLINE inline void Deferral::run_first(Chain<Link>& queue) noexcept {
  Context& here = context();
  Link& link = *queue.pop();
  State& owner = *link.owner;
  RunningContinuation running{queue, here.continuation};
  here.continuation = &running;
  const bool was_guest = std::exchange(here.is_guest, true);
  const bool was_deferring = std::exchange(here.deferring, true);
  if (Ref<State> source = owner.take_source(link)) link.fire(link, std::move(source));
  owner.unhold();
  here.deferring = was_deferring;
  here.is_guest = was_guest;
  here.continuation = running.outer;
  queue.append(std::exchange(here.deferred, {}));
}

}  // namespace detail
}  // namespace activo
