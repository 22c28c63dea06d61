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

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/ref.hpp"
#include "activo/detail/base/teardown.hpp"
#include "activo/detail/future/link.hpp"
#include "activo/detail/future/shared_failure.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

enum class FutureState { pending, running, suspended, succeeded, failed, cancelled };

namespace detail {

class Message;
struct KeyLines;
struct Obstacle;

// Makes `first` attentive, and every state that depends on it. This is defined in walk.hpp.
inline void spread_attention(State& first) noexcept;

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
  // Whether the state has ever been `running`. This still holds once it has ended.
  bool has_started() const noexcept { return (load() & started) != 0; }
  bool is_taken() const noexcept { return (load() & taken) != 0; }
  bool is_watched() const noexcept { return (load() & listened) != 0; }
  bool is_last_handle() const noexcept { return (load() & handle_mask) == one_handle; }

  // Whether the state's work still needs a turn on the object that place() names.
  bool needs_turn() const noexcept { return needs_turn(load()); }

  // These two count handles. Only the owner of a handle may make another.
  void retain() noexcept { word_.fetch_add(one_handle, std::memory_order_relaxed); }

  ACTIVO_DETAIL_NOINLINE void release() noexcept {
    // A state that has not ended always has a hold or another handle, so the loop never frees it.
    Word word = load();
    while ((word & handle_mask) != one_handle || (!has_ended(word) && (word & attentive) == 0)) {
      if (exchange(word, word - one_handle)) return;
    }
    has_ended(word) ? tear_down<release_last_handle>(*this) : release_attentively();
  }

  void hold() noexcept { word_.fetch_add(one_hold, std::memory_order_relaxed); }
  void unhold() noexcept { drop(one_hold); }

  // Claim the state in order to run its work, or in order to end it without running the work. Both
  // return false if the state has been claimed already.
  bool claim_to_run() noexcept {
    return claim(claimed | started | static_cast<Word>(FutureState::running));
  }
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

  // The same if the state needs_turn(). Its object and its scheduler are alive while `act` runs.
  template <class Act>
  void while_placed(Act act) noexcept {
    if (needs_turn(lock())) act();
    unlock();
  }

  // The scheduler on which the state needs a turn, if any.
  Ref<Host> scheduler() noexcept {
    Ref<Host> host;
    while_placed([&] { host = Ref<Host>::share(place().host); });
    return host;
  }

  void request_cancel() noexcept { set(cancelling); }
  // Has on_followed() and on_forgotten() called from here on.
  void be_attentive() noexcept { set(attentive); }
  // The work has had its turn, so needs_turn() is false from here on.
  void leave_place() noexcept { set(unplaced); }
  // Returns false if the value has been taken already.
  bool mark_taken() noexcept { return (set(taken) & taken) == 0; }

  // Sets a phase that is not an outcome, such as `suspended`. This must not race with end().
  void show(FutureState phase) noexcept {
    const Word also = phase == FutureState::running ? started : 0;
    for (Word word = load(); !exchange(word, with_phase(word, phase) | also);) {
    }
  }

  // Publishes the outcome, wakes the waiters and runs the continuations.
  void end(FutureState phase, Hold drop_hold = Hold::none) noexcept {
    const Word dropped = drop_hold == Hold::one ? one_hold : 0;
    if (phase != FutureState::failed) ended_for_ = context().reports_to;
    Word word = load();
    while ((word & handle_mask) != 0 && (word & (locked | linked)) == 0) {
      if (exchange(word, with_phase(word, phase) - dropped)) return;
    }
    end_slowly(phase, dropped);
  }

  // Stores `error`, and returns the phase to end in. If nobody reads the failure, it is reported to
  // the scheduler of `blamed`. By default that is where the state's own work belongs.
  ACTIVO_DETAIL_RARE FutureState store_error(std::exception_ptr error, Place blamed = {}) noexcept {
    if (is_cancellation(error)) return FutureState::cancelled;
    failure_ = &SharedFailure::make(std::move(error));
    blamed.host ? failure_->blame(blamed) : blame_own_place();
    return FutureState::failed;
  }

  // Makes this state carry the failure of `source`, if it has one. Returns the phase to end in.
  FutureState copy_error(const State& source) noexcept {
    return source.phase() == FutureState::failed ? share_failure(source.failure()) : source.phase();
  }

  ACTIVO_DETAIL_RARE FutureState share_failure(SharedFailure& shared) noexcept {
    failure_ = &shared.pass_on();
    blame_own_place();
    return FutureState::failed;
  }

  // The state must have failed, or the caller must have claimed it and stored an error.
  SharedFailure& failure() const noexcept { return *failure_; }

  // Makes `link`, a member of this state, fire once `source` has ended, which may be at once.
  ACTIVO_DETAIL_NOINLINE void follow(Link& link, Ref<State> source, Link::Fire fire) noexcept {
    const Deferral deferral;
    const Ref<State> kept = source;  // The link may be cut before the source is unlocked.
    hold();
    if (!follow_from_start(link, std::move(source), fire)) on_input_ending(link, kept->phase());
    // This takes the lock, which orders the link against a cancel or an end of this state on
    // another thread. Either that thread finds the link, or the caller sees the cancel or the end
    // after this function has returned.
    announce_change();
  }

  // Like follow(), for a state that no other thread knows yet, and that was made with a hold for
  // the link. Returns false if `source` has ended already.
  ACTIVO_DETAIL_NOINLINE bool follow_from_start(Link& link, Ref<State> source,
                                                Link::Fire fire) noexcept {
    const Deferral deferral;
    link.fire = fire;
    link.owner = this;
    State& from = *source;
    const Word word = from.lock(linked);
    const bool waiting = !has_ended(word);
    const bool tells = waiting && (word & attentive) != 0;
    if (tells) from.hold(), hold();  // Once `from` is unlocked, the link may fire at any time.
    // The release pairs with the acquires in source_of(), hold_source_of() and take_source().
    link.source.store(source.leak(), std::memory_order_release);
    waiting ? from.links_.push(link) : context().deferred.push(link);
    from.unlock();
    if (tells) from.on_followed(*this), from.unhold(), unhold();
    return waiting;
  }

  // Stops one of this state's links from firing. Returns the link's source, or null if the link has
  // fired or been cut already.
  Ref<State> cut(Link& link) noexcept {
    Ref<State> source = take_source(link);
    if (!source) return source;
    unlist(link, *source, nullptr);
    return source;
  }

  // Like cut(), but only if the link leads to `source`, and that has not ended. Such a link is in
  // no thread's queue, so it can be used again at once.
  Ref<State> cut_pending(Link& link, State& source) noexcept {
    return unlist(link, source, &source) ? take_source(link) : Ref<State>{};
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

  // Whether `matches` is true of any link by which another state waits for this one. `matches` runs
  // under the state's lock, so it must be brief, and must not throw.
  template <class Matches>
  bool has_link(Matches matches) noexcept {
    lock();
    const Link* link = links_.front();
    while (link && !(link->owner && matches(*link))) link = link->next;
    unlock();
    return link != nullptr;
  }

  bool has_links() noexcept {
    return (load() & linked) != 0 && has_link([](const Link&) { return true; });
  }
  bool has_links_besides(const Link& link) noexcept {
    return has_link([&](const Link& other) { return &other != &link; });
  }

  // Returns false if the state has ended. Otherwise the listener fires once, unless it is taken
  // back first. The caller must have a hold or a handle until then.
  bool listen(Listener& listener) noexcept {
    const bool waiting = !has_ended(lock(listener.hears_changes ? linked | listened : linked));
    listener.is_listed = waiting;
    if (waiting) links_.push(listener);
    unlock();
    return waiting;
  }

  // Returns false if it is too late, because the listener has fired or is about to.
  bool unlisten(Listener& listener) noexcept {
    const bool is_listed = !has_ended(lock()) && listener.is_listed;
    if (is_listed) links_.erase(listener);
    unlock();
    return is_listed;
  }

  // Fires the listeners that hear of changes. The caller must hold no lock.
  void announce_change() noexcept { (lock() & listened) != 0 ? unlock_and_announce() : unlock(); }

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
  // For a continuation, the link that sets it off. It ends unrun if a cancel is requested by then.
  virtual Link* trigger() noexcept { return nullptr; }
  // Whether a cancel() of the state passes on to its inputs at present.
  virtual bool passes_cancel_on() const noexcept { return true; }
  // Gives the state's own work another priority, and returns whether that changed anything.
  virtual bool set_priority(Priority /*priority*/, bool /*only_if_higher*/) { return false; }
  // The message that is to end this state, if there is one.
  virtual Message* message() noexcept { return nullptr; }

  // For forwarding.hpp: the link to a future whose outcome this state merely passes on.
  virtual Link* forwarding_link() noexcept { return nullptr; }
  // The state has ended after it waited through such a link.
  virtual void after_forwarding() noexcept {}

  // For a shutdown: says why a state that waits for no input has not ended.
  virtual void describe(Obstacle& /*obstacle*/, Watch& /*watch*/) {}
  // Adds the keys of a pool of which one must be released before the state can end, if there are
  // such. `watch`, if any, goes off when they may have changed.
  virtual void find_key_lines(KeyLines& /*found*/, Watch* /*watch*/) {}
  // Whether the state stands only for a wait for a time or for room, which a drain cuts short.
  virtual bool is_pause() const noexcept { return false; }
  // Makes claimed work go on as if `source`, for which it waits through `link`, had been cancelled.
  // Returns false if the state cannot do that.
  virtual bool stop_waiting_for(Link& /*link*/, State& /*source*/) noexcept { return false; }

  // A thread that waits for this state, or for a future that is chained to it, calls on_alarm()
  // once this time has come. After that call, the time must be `never`.
  virtual Clock::time_point alarm() const noexcept { return never; }
  virtual void on_alarm() noexcept {}
  // A thread starts (`step` is 1) or stops (-1) waiting for this very state.
  virtual void count_waiter(int /*step*/) noexcept {}
  // The source of `link` is about to end in `phase`, or follow() has found that it has. The link
  // may fire much later, behind other continuations, so a state that cares when or in what order
  // its inputs end notes that here. This may run under the source's lock, so it must be brief.
  virtual void on_input_ending(const Link& /*link*/, FutureState /*phase*/) noexcept {}

  // These two are called only after be_attentive(), on a state that has not ended: another state
  // has begun to wait for it, and its last handle is about to go.
  virtual void on_followed(State& follower) noexcept { spread_attention(follower); }
  virtual void on_forgotten() noexcept {}
  // The state has come to depend on an attentive one, directly or through others.
  virtual void on_attentive_input() noexcept {}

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
  static constexpr Word listened = 1U << 9U;  // A listener may hear of changes.
  static constexpr Word attentive = 1U << 10U;
  static constexpr Word started = 1U << 11U;
  static constexpr Word one_hold = 1U << 12U;
  static constexpr Word one_handle = Word{1} << 38U;
  static constexpr Word hold_mask = one_handle - one_hold;
  static constexpr Word handle_mask = ~(one_handle - 1);

  static FutureState phase_of(Word word) noexcept {
    return static_cast<FutureState>(word & phase_mask);
  }
  static bool has_ended(Word word) noexcept { return phase_of(word) >= FutureState::succeeded; }
  static bool needs_turn(Word word) noexcept {
    return phase_of(word) <= FutureState::running && (word & unplaced) == 0;
  }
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
    Yielder give_way;
    for (Word word = load(); (word & claimed) == 0; word = load()) {
      if ((word & locked) == 0 && exchange(word, word | bits)) return true;
      if ((word & locked) != 0) give_way();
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
    Word word = load();
    const bool is_taken = (word & locked) == 0 && exchange(word, word | locked | also);
    return is_taken ? word : lock_slowly(also);
  }
  ACTIVO_DETAIL_RARE Word lock_slowly(Word also) noexcept {
    Yielder give_way;
    for (Word word = load();; word = load()) {
      if ((word & locked) == 0 && exchange(word, word | locked | also)) return word;
      if ((word & locked) != 0) give_way();
    }
  }
  void unlock() noexcept { word_.fetch_sub(locked, std::memory_order_acq_rel); }

  // Takes the link out of the list of `source`, if it is there and its own source is `expected`.
  bool unlist(Link& link, State& source, const State* expected) noexcept {
    const bool is_listed = !has_ended(source.lock()) &&
                           link.source.load(std::memory_order_acquire) == expected && link.previous;
    if (is_listed) source.links_.erase(link), link.previous = nullptr;
    source.unlock();
    if (is_listed) unhold();
    return is_listed;
  }

  Ref<State> take_source(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) link.source.store(nullptr, std::memory_order_relaxed);
    unlock();
    return Ref<State>::adopt(source);
  }

  ACTIVO_DETAIL_RARE void unlock_and_announce() noexcept {
    Chain<Link> told;
    for (Link* next = links_.front(); next;) {
      Link& link = *std::exchange(next, next->next);
      if (link.owner || !static_cast<Listener&>(link).hears_changes) continue;
      static_cast<Listener&>(link).is_listed = false;
      links_.erase(link);
      told.push(link);
    }
    word_.fetch_sub(locked | listened, std::memory_order_acq_rel);
    while (Link* const link = told.pop()) link->fire(*link, {});
  }

  ACTIVO_DETAIL_RARE void release_attentively() noexcept {
    on_forgotten();
    Word word = load();
    while (!has_ended(word) || (word & handle_mask) != one_handle) {
      if (exchange(word, word - one_handle)) return;
    }
    tear_down<release_last_handle>(*this);
  }

  // Work that has had its turn may have outlived its object and its scheduler.
  void blame_own_place() noexcept {
    const Place own = place();
    const Word word = load();
    const bool has_left = phase_of(word) == FutureState::running && (word & unplaced) != 0;
    if (own.host && !has_left) return failure_->blame(own);
    if (!own.host && context().place.host) return failure_->blame(context().place);
    failure_->blame_if_alive(own.host ? own.host : context().reports_to);
  }

  // The scheduler that an ended state came from. It may be gone.
  const Host* origin() const noexcept {
    if (const Host* const own = place().host) return own;
    return phase() == FutureState::failed ? failure_->host() : ended_for_;
  }

  void destroy_outcome(FutureState phase) noexcept {
    if (phase == FutureState::succeeded) destroy_value();
    if (phase == FutureState::failed) failure_->release();
  }

  static void release_last_handle(State& state) noexcept {
    state.destroy_outcome(state.phase());
    if ((state.load() & hold_mask) == 0) {
      delete &state;
    } else {
      state.drop(one_handle);
    }
  }

  ACTIVO_DETAIL_NOINLINE void end_slowly(FutureState phase, Word dropped) noexcept {
    // If no handle is left and the caller's hold is the last, no other thread can reach the state.
    if (dropped != 0 && (load() & (handle_mask | hold_mask)) == dropped) {
      destroy_outcome(phase);
      delete this;
      return;
    }
    Word word = lock() | locked;
    Link* next = std::exchange(links_, {}).front();
    for (const Link* link = next; link; link = link->next) {
      if (link->owner) link->owner->on_input_ending(*link, phase);
    }
    // If a handle is left, the exchange is the last use of `this`, as that handle may free it.
    const auto is_seen = [&] { return (word & handle_mask) != 0; };
    while (!exchange(word, with_phase(word & ~locked, phase) - (is_seen() ? dropped : 0))) {
    }
    if (!is_seen()) {
      destroy_outcome(phase);
      if (dropped != 0) unhold();
    }
    const Deferral deferral;
    while (next) {
      Link& link = *std::exchange(next, next->next);
      link.owner ? context().deferred.push(link) : link.fire(link, {});
    }
  }

  Atomic<Word> word_;
  List<Link> links_;
  // The thread that has claimed the state writes one of these, before end() publishes it.
  union {
    SharedFailure* failure_;  // If the state has failed. It has one reference.
    const Host* ended_for_;   // Otherwise, the Context::reports_to of the thread that ended it.
  };
};

ACTIVO_DETAIL_NOINLINE inline void Deferral::run_first(Chain<Link>& queue) noexcept {
  Context& here = context();
  Link& link = *queue.pop();
  State& owner = *link.owner;
  RunningContinuation running{queue, here.continuation};
  here.continuation = &running;
  const bool was_guest = std::exchange(here.is_guest, true);
  const bool was_deferring = std::exchange(here.deferring, true);
  const Host* const reported_to = here.reports_to;
  if (Ref<State> source = owner.take_source(link)) {
    if (!reported_to) here.reports_to = source->origin();
    link.fire(link, std::move(source));
    // A listener that came before take_source() is seen here, and a later one finds the link fired.
    if (owner.is_watched()) owner.announce_change();
  }
  owner.unhold();
  here.reports_to = reported_to;
  here.deferring = was_deferring;
  here.is_guest = was_guest;
  here.continuation = running.outer;
  queue.append(std::exchange(here.deferred, {}));
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
