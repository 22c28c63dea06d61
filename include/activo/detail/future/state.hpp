// The shared state behind a future, without its type.
//
// One atomic word holds the phase, the flags and two counts.
//
//   A handle may read the outcome. Futures and promises are handles, and so is each link that waits
//   for this state. The outcome is destroyed with the last handle. That is why a worker never holds
//   the last copy of an exception that a caller has caught, which ThreadSanitizer would take for a
//   race.
//
//   A hold keeps only the memory. The scheduler has a hold while the state's message is queued, and
//   each link that this state owns has one until the link has fired or been cut.
//
//   The thread that sets `claimed` is the only one that may touch the callable and write the
//   outcome, and it must call end(). From then on the outcome belongs to the handles.
//
//   `locked` guards the list of links that wait for this state, and taking the source out of a link
//   that this state owns. A thread that wants to claim the state waits while `locked` is set.
//
// Adding to a count is relaxed. Every other change to the word is acq_rel and every load is
// acquire, and they all pair with each other. So end() publishes the outcome, and the thread that
// frees the state sees every other thread's writes.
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
inline namespace ACTIVO_DETAIL_RELEASE {

enum class FutureState { pending, running, suspended, succeeded, failed, cancelled };

namespace detail {

class Message;

// A link tells one state, its owner, that another state, its source, has ended. The link is a
// member of its owner. It fires when `fire` is called, and is cut when it is removed without that.
struct Link {
  using Fire = void (*)(Link& link, Ref<State> source) noexcept;

  Fire fire = nullptr;
  State* owner = nullptr;
  // A handle to the source. The thread that takes the handle out fires or cuts the link.
  Atomic<State*> source{nullptr};
  Link* next = nullptr;
  Link* previous = nullptr;
};

// While a Deferral exists, the continuations that become due on this thread are queued. The
// outermost Deferral runs them in its destructor, so a chain of any length needs constant stack.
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

  // Runs the first continuation of `queue`, and appends those that it sets off. Context::deferred
  // must be empty.
  static void run_first(Chain<Link>& queue) noexcept;

 private:
  bool outermost_;
};

// Where threads sleep until a state ends. Many states share one WaitQueue, so that a state needs
// only one bit to record that it has a sleeper.
struct WaitQueue {
  Mutex mutex;
  Condition woken;
};

ACTIVO_DETAIL_SHARED ACTIVO_DETAIL_RARE inline WaitQueue& wait_queue_for(
    const State* state) noexcept {
  using WaitQueues = std::array<WaitQueue, 61>;
  alignas(WaitQueues) static std::array<char, sizeof(WaitQueues)> memory;
  // They are never destroyed, because the destructors of static objects may wait too.
  static WaitQueues& queues = *new (memory.data()) WaitQueues;
  return queues[reinterpret_cast<std::uintptr_t>(state) % 61];
}

class State {
 public:
  // Whether a state starts with a hold, or whether end() gives up a hold in the same atomic step.
  enum class Hold : bool { none, one };

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  FutureState phase() const noexcept { return phase_of(load()); }
  bool ended() const noexcept { return has_ended(load()); }
  bool cancel_requested() const noexcept { return (load() & cancelling) != 0; }
  bool is_claimed() const noexcept { return (load() & claimed) != 0; }
  bool is_taken() const noexcept { return (load() & taken) != 0; }
  bool is_last_handle() const noexcept { return (load() & handle_mask) == one_handle; }

  // Whether the state's work still needs a turn on the object that place() names.
  bool needs_turn() const noexcept {
    const Word word = load();
    return phase_of(word) <= FutureState::running && (word & unplaced) == 0;
  }

  // These two count handles. Only the owner of a handle may make another.
  void retain() noexcept { word_.fetch_add(one_handle, std::memory_order_relaxed); }

  ACTIVO_DETAIL_NOINLINE void release() noexcept {
    // A state that has not ended always has a hold or another handle, so the loop never frees it.
    Word word = load();
    while (!has_ended(word) || (word & handle_mask) != one_handle) {
      if (exchange(word, word - one_handle)) return;
    }
    tear_down<release_last_handle>(*this);
  }

  void hold() noexcept { word_.fetch_add(one_hold, std::memory_order_relaxed); }
  void unhold() noexcept { drop(one_hold); }

  // Claim the state in order to run its work, or in order to end it without running the work. Both
  // return false if the state has been claimed already.
  bool claim_to_run() noexcept { return claim(claimed | static_cast<Word>(FutureState::running)); }
  bool claim_to_end() noexcept { return claim(claimed | unplaced); }

  // Gives the claim back, for a periodic call. Fails if a cancel has been requested.
  bool unclaim() noexcept {
    for (Word word = load(); (word & cancelling) == 0;) {
      if (exchange(word, with_phase(word & ~claimed, FutureState::pending))) return true;
    }
    return false;
  }

  // Calls `act`, which must be brief, unless the state has been claimed. No thread can claim the
  // state while `act` runs.
  template <class Act>
  void while_unclaimed(Act act) noexcept {
    if ((lock() & claimed) == 0) act();
    unlock();
  }

  void request_cancel() noexcept { set(cancelling); }
  // The work has had its turn, so needs_turn() is false from here on.
  void leave_place() noexcept { set(unplaced); }
  // Returns false if the value has been taken already.
  bool mark_taken() noexcept { return (set(taken) & taken) == 0; }

  // Sets a phase that is not an outcome, such as `suspended`. This must not race with end().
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

  // Copies the failure or cancellation of `source`, and returns the phase to end in.
  FutureState copy_error(const State& source) noexcept {
    error_ = source.error_;
    return source.phase();
  }

  // Null unless the state has failed. Read it only after the state has ended.
  const std::exception_ptr& error() const noexcept { return error_; }

  // Makes `link`, a member of this state, fire once `source` has ended, which may be at once.
  ACTIVO_DETAIL_NOINLINE void follow(Link& link, Ref<State> source, Link::Fire fire) noexcept {
    const Deferral deferral;
    const Ref<State> kept = source;  // The link may be cut before the source is unlocked.
    hold();
    follow_from_start(link, std::move(source), fire);
    // Taking the lock orders the link against a cancel or an end of this state on another thread.
    // Either that thread finds the link, or the caller sees the cancel or the end after this
    // function has returned.
    lock();
    unlock();
  }

  // Like follow(), for a state that no other thread knows yet, and that was made with a hold for
  // the link.
  ACTIVO_DETAIL_NOINLINE void follow_from_start(Link& link, Ref<State> source,
                                                Link::Fire fire) noexcept {
    const Deferral deferral;
    link.fire = fire;
    link.owner = this;
    State& from = *source;
    const bool waiting = !has_ended(from.lock(linked));
    // The release pairs with the acquires in source_of(), hold_source_of() and take_source().
    link.source.store(source.leak(), std::memory_order_release);
    waiting ? from.links_.push(link) : context().deferred.push(link);
    from.unlock();
  }

  // Stops one of this state's links from firing. Returns the link's source, or null if the link has
  // fired or been cut already.
  Ref<State> cut(Link& link) noexcept {
    Ref<State> source = take_source(link);
    if (!source) return source;
    const bool waiting = !has_ended(source->lock());
    if (waiting) source->links_.erase(link);
    source->unlock();
    if (waiting) unhold();
    return source;
  }

  // The source of one of this state's links, or null if the link has fired or been cut.
  Ref<State> source_of(Link& link) noexcept {
    lock();
    Ref<State> source = Ref<State>::share(link.source.load(std::memory_order_acquire));
    unlock();
    return source;
  }

  // Like source_of(), but the caller gets a hold in place of a handle. Dropping a hold runs none of
  // the user's destructors, so the caller may do that under a lock.
  State* hold_source_of(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) source->hold();
    unlock();
    return source;
  }

  // Whether `matches` is true of any state that waits for this one. `matches` runs under the
  // state's lock, so it must be brief, and must not throw.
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

  // Returns whether the state has ended. If not, end() will notify the state's WaitQueue. The
  // caller must hold that queue's mutex.
  bool ended_or_will_notify() noexcept { return has_ended(set(slept_on)); }

  // The links that this state owns, by index, and null past the last.
  virtual Link* input(std::size_t /*index*/) noexcept { return nullptr; }
  // Whether the state can end as soon as any one input has ended.
  virtual bool needs_any_input() const noexcept { return false; }
  // Whether the state may later wait for a future that is not yet among its inputs.
  virtual bool may_change_inputs() const noexcept { return false; }
  // Where the state's own work runs. Null if it has no work that needs a scheduler.
  virtual Place place() const noexcept { return {}; }
  // True for a coroutine, which refers to the arguments of the call that started it.
  virtual bool borrows_arguments() const noexcept { return false; }
  // For cancel(): claims the state and destroys its work, unless that work has started. If this
  // returns true, the caller must end the state.
  virtual bool withdraw() noexcept { return claim_to_end(); }
  // Whether the state waits for its first input even after a cancel(), and then ends as that input
  // did. A cancel() passes to no other input of such a state.
  virtual bool mirrors_input() const noexcept { return false; }
  // Gives the state's own work another priority, and returns whether that changed anything.
  virtual bool set_priority(Priority /*priority*/) { return false; }
  // The message that is to end this state, if there is one.
  virtual Message* message() noexcept { return nullptr; }

 protected:
  // A state starts with one handle.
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

  // The lock is held for a few instructions, and never together with another state's lock. This
  // also sets the bits of `also`, and returns the word as it was before.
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
    // If a handle is left, the exchange is the last use of `this`, as that handle may free it.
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
      // Once the mutex has been free, each waiter is asleep or has seen the outcome.
      { const std::lock_guard in_turn{waiters.mutex}; }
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
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
