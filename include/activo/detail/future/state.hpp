// The shared state behind a future, without its type.
//
// One atomic word holds the status, the flags and two counts.
//
//   A handle may read the outcome. Futures and promises are handles, and so is each link that waits
//   for this state. The outcome is destroyed with the last handle. That is why a worker never holds
//   the last copy of an exception that a caller has caught, which ThreadSanitizer would take for a
//   race.
//
//   A pin keeps only the memory. The scheduler has a pin while the state's message is queued, and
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
#include <string>
#include <utility>

#include "activo/detail/base/lists.hpp"
#include "activo/detail/base/ref.hpp"
#include "activo/detail/future/future_code.hpp"
#include "activo/detail/future/work.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

namespace detail {

class SharedFailure;

class State : public Work<> {
 public:
  // How many pins a state starts with, or end() gives up in the same atomic step.
  enum class Pin { none, one, two };

  // For what is too long to be in this file.
  const FutureCode& code() const noexcept { return code_; }

  FutureState status() const noexcept { return status_of(load()); }
  bool ended() const noexcept { return has_ended(load()); }
  bool cancel_requested() const noexcept { return (load() & cancelling) != 0; }
  bool is_claimed() const noexcept { return (load() & claimed) != 0; }
  // Whether the state has ever been `running`. This still holds once it has ended.
  bool has_started() const noexcept { return (load() & started) != 0; }
  bool is_taken() const noexcept { return (load() & taken) != 0; }
  bool is_attentive() const noexcept { return (load() & attentive) != 0; }
  bool is_watched() const noexcept { return (load() & listened) != 0; }
  bool is_last_handle() const noexcept { return (load() & handle_mask) == one_handle; }

  // Whether the state's work still needs a turn on the object that place() names.
  bool needs_turn() const noexcept { return needs_turn(load()); }

  // These two count handles. Only the owner of a handle may make another.
  void retain() noexcept { word_.fetch_add(one_handle, std::memory_order_relaxed); }

  ACTIVO_DETAIL_NOINLINE void release() noexcept {
    // A state that has not ended always has a pin or another handle, so the loop never frees it.
    Word word = load();
    // The count of handles is in the highest bits.
    while (word >= 2 * one_handle || (!has_ended(word) && (word & attentive) == 0)) {
      if (exchange(word, word - one_handle)) return;
    }
    constexpr Word freed_at_once = trivial | static_cast<Word>(FutureState::succeeded);
    (word & (pin_mask | trivial | status_mask)) == freed_at_once ? delete this
                                                                 : code_.release(*this);
  }

  void pin() noexcept { word_.fetch_add(one_pin, std::memory_order_relaxed); }
  // Ends what follow_from_start() has begun, for a state that other threads know, and that has a
  // pin besides the link's. The acq_rel does what announce_change() does in follow().
  ACTIVO_DETAIL_INLINE void pin_for(Link& link) noexcept {
    const Word word = word_.fetch_add(one_pin, std::memory_order_acq_rel);
    if ((word & listened) != 0) announce_change();
    if ((word & cancelling) != 0) pass_on_early_cancel(*this, link);
  }
  void unpin() noexcept { drop(one_pin); }

  // Claim the state in order to run its work, or in order to end it without running the work. Both
  // return false if the state has been claimed already.
  ACTIVO_DETAIL_INLINE bool claim_to_run() noexcept {
    return claim(claimed | started | static_cast<Word>(FutureState::running));
  }
  ACTIVO_DETAIL_INLINE bool claim_to_end() noexcept { return claim(claimed | unplaced); }

  // Gives the claim back, for a periodic call. Fails if a cancel has been requested.
  bool unclaim() noexcept {
    for (Word word = load(); (word & cancelling) == 0;) {
      if (exchange(word, with_status(word & ~claimed, FutureState::pending))) return true;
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

  // The name of the object on which the state needs a turn, if any.
  std::string object_name() {
    std::string name;
    std::exception_ptr error;
    while_placed([&] {
      try {
        if (place().object) name = place().object->name();
      } catch (...) {
        error = std::current_exception();
      }
    });
    if (error) std::rethrow_exception(error);
    return name;
  }

  bool withdraw() noexcept override { return claim_to_end(); }
  void request_cancel() noexcept { set(cancelling); }
  // Has on_followed() and on_forgotten() called from here on.
  void be_attentive() noexcept { set(attentive); }
  // The work has had its turn, so needs_turn() is false from here on.
  void leave_place() noexcept { set(unplaced); }
  // Returns false if the value has been taken already.
  bool mark_taken() noexcept { return (load() & endless_value) != 0 || (set(taken) & taken) == 0; }
  // Has mark_taken() do nothing, for a state with no value that unrelated futures share.
  void never_take() noexcept { set(endless_value); }

  // Sets a status that is not an outcome, such as `suspended`. This must not race with end().
  void show(FutureState status) noexcept {
    const Word also = status == FutureState::running ? started : 0;
    for (Word word = load(); !exchange(word, with_status(word, status) | also);) {
    }
  }

  // Publishes the outcome, wakes the waiters and runs the continuations.
  ACTIVO_DETAIL_INLINE void end(FutureState status, Pin drop_pin = Pin::none) noexcept {
    const Word dropped = static_cast<Word>(drop_pin) * one_pin;
    if (status != FutureState::failed) ended_for_ = context().reports_to;
    if (Word word = load(); (word & (locked | linked)) == 0) {
      if (word >= one_handle && exchange(word, with_status(word, status) - dropped)) return;
      // If the caller's pins are all that is left, no other thread can reach the state.
      const bool is_alone = (word & (handle_mask | pin_mask | trivial)) == (dropped | trivial);
      if (is_alone && dropped != 0 && status == FutureState::succeeded) return delete this;
    }
    code_.end(*this, status, dropped);
  }

  // Stores `error`, and returns the status to end in. If nobody reads the failure, it is reported
  // to the scheduler of `blamed`. By default that is where the state's own work belongs.
  FutureState store_error(std::exception_ptr error, Place blamed = {}) noexcept {
    return code_.store_error(*this, error, blamed);
  }

  // The same for the exception that is being handled.
  ACTIVO_DETAIL_RARE FutureState store_caught() noexcept {
    return store_error(std::current_exception());
  }

  // Makes this state carry the failure of `source`, if it has one. Returns the status to end in.
  FutureState copy_error(const State& source) noexcept {
    return source.status() == FutureState::failed ? share_failure(source.failure())
                                                  : source.status();
  }

  FutureState share_failure(SharedFailure& shared) noexcept;

  // For the functions below, the state must have failed, or the caller must have claimed it and
  // stored an error. They are those of SharedFailure.
  SharedFailure& failure() const noexcept { return *failure_; }
  const std::exception_ptr& read_failure() const noexcept;
  void report_failure() const noexcept;
  void keep_failure_quiet() const noexcept;

  // Makes `link`, a member of this state, fire once `source` has ended, which may be at once.
  ACTIVO_DETAIL_NOINLINE void follow(Link& link, Ref<State> source, Link::Fire fire) noexcept {
    const Deferral deferral;
    const Ref<State> kept = source;  // The link may be cut before the source is unlocked.
    pin();
    if (!follow_from_start(link, *source.leak(), fire)) on_input_ending(link, kept->status());
    // This takes the lock, which orders the link against a cancel or an end of this state on
    // another thread. Either that thread finds the link, or the caller sees the cancel or the end
    // after this function has returned.
    announce_change();
  }

  // Like follow(), for a state that no other thread knows yet, and that was made with a pin for
  // the link. It takes over a handle to `from`, and returns false if that has ended already.
  ACTIVO_DETAIL_INLINE bool follow_from_start(Link& link, State& from, Link::Fire fire) noexcept {
    link.fire = fire;
    link.owner = this;
    const Word word = from.lock(linked);
    // The release pairs with the acquires in source_of(), pin_source_of() and take_source().
    link.source.store(&from, std::memory_order_release);
    if (has_ended(word) || (word & attentive) != 0) return finish_following(link, from, word);
    from.links_.push(link);
    from.unlock();
    return true;
  }

  // For Link::fire_directly: completes the end of `source`. If this returns true, the caller has
  // the link's handle and its pin, and with `claims` it has also claimed this state in order to end
  // it. Otherwise something has come between, and the caller must call Deferral::fire().
  ACTIVO_DETAIL_INLINE bool take_directly(Link& link, State& source, std::uint64_t change,
                                          bool claims = false) noexcept {
    source.word_.fetch_add(change, std::memory_order_acq_rel);
    Word word = load();
    const Word obstacles = locked | cancelling | listened | (claims ? claimed : 0);
    if ((word & obstacles) != 0 || !exchange(word, word | locked)) return false;
    if (!link.source.load(std::memory_order_acquire)) return unlock(), false;
    link.source.store(nullptr, std::memory_order_relaxed);
    word_.fetch_sub(locked - (claims ? claimed | unplaced : 0), std::memory_order_acq_rel);
    return true;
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

  // Like source_of(), but the caller gets a pin in place of a handle. Dropping a pin runs none of
  // the user's destructors, so the caller may do that under a lock.
  State* pin_source_of(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) source->pin();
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
  // back first. The caller must have a pin or a handle until then.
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

 protected:
  // A state starts with one handle. `is_trivial` says that destroy_value() does nothing.
  State(Pin pin, const FutureCode& table, bool is_trivial) noexcept
      : word_(one_handle + static_cast<Word>(pin) * one_pin + (is_trivial ? trivial : 0)),
        code_(table) {}
  ~State() override = default;

  virtual void destroy_value() noexcept = 0;

 private:
  friend struct Ending;
  using Word = std::uint64_t;

  static constexpr Word status_mask = 7;
  static constexpr Word claimed = 1U << 3U;
  static constexpr Word cancelling = 1U << 4U;
  static constexpr Word taken = 1U << 5U;
  static constexpr Word unplaced = 1U << 6U;
  static constexpr Word locked = 1U << 7U;
  static constexpr Word linked = 1U << 8U;
  static constexpr Word listened = 1U << 9U;  // A listener may hear of changes.
  static constexpr Word attentive = 1U << 10U;
  static constexpr Word started = 1U << 11U;
  static constexpr Word trivial = 1U << 12U;
  static constexpr Word endless_value = 1U << 13U;
  static constexpr Word one_pin = 1U << 14U;
  static constexpr Word one_handle = Word{1} << 38U;
  static constexpr Word pin_mask = one_handle - one_pin;
  static constexpr Word handle_mask = ~(one_handle - 1);

  static FutureState status_of(Word word) noexcept {
    return static_cast<FutureState>(word & status_mask);
  }
  static bool has_ended(Word word) noexcept { return status_of(word) >= FutureState::succeeded; }
  static bool needs_turn(Word word) noexcept {
    return status_of(word) <= FutureState::running && (word & unplaced) == 0;
  }
  static Word with_status(Word word, FutureState status) noexcept {
    return (word & ~status_mask) | static_cast<Word>(status);
  }

  Word load() const noexcept { return word_.load(std::memory_order_acquire); }
  Word set(Word bits) noexcept { return word_.fetch_or(bits, std::memory_order_acq_rel); }
  bool exchange(Word& seen, Word wanted) noexcept {
    return word_.compare_exchange_weak(seen, wanted, std::memory_order_acq_rel,
                                       std::memory_order_acquire);
  }

  ACTIVO_DETAIL_INLINE bool claim(Word bits) noexcept {
    Word word = load();
    return ((word & (claimed | locked)) == 0 && exchange(word, word | bits)) ||
           (code_.lock(*this, bits, claimed) & claimed) == 0;
  }

  ACTIVO_DETAIL_INLINE void drop(Word count) noexcept {
    const Word before = word_.fetch_sub(count, std::memory_order_acq_rel);
    if ((before & (pin_mask | handle_mask)) == count) delete this;
  }

  // The lock is held for a few instructions, and never together with another state's lock. This
  // also sets the bits of `also`, and returns the word as it was before.
  ACTIVO_DETAIL_INLINE Word lock(Word also = 0) noexcept {
    Word word = load();
    const bool is_taken = (word & locked) == 0 && exchange(word, word | locked | also);
    return is_taken ? word : code_.lock(*this, locked | also, 0);
  }

  void unlock() noexcept { word_.fetch_sub(locked, std::memory_order_acq_rel); }

  // Takes the link out of the list of `source`, if it is there and its own source is `expected`.
  bool unlist(Link& link, State& source, const State* expected) noexcept {
    const bool is_listed = !has_ended(source.lock()) &&
                           link.source.load(std::memory_order_acquire) == expected && link.previous;
    if (is_listed) source.links_.erase(link), link.previous = nullptr;
    source.unlock();
    if (is_listed) unpin();
    return is_listed;
  }

  ACTIVO_DETAIL_INLINE Ref<State> take_source(Link& link) noexcept {
    lock();
    State* const source = link.source.load(std::memory_order_acquire);
    if (source) link.source.store(nullptr, std::memory_order_relaxed);
    unlock();
    return Ref<State>::adopt(source);
  }

  void unlock_and_announce() noexcept;
  // The rest of follow_from_start(), for a source that has ended or is attentive. It is locked.
  bool finish_following(Link& link, State& from, Word word) noexcept;

  Atomic<Word> word_;
  const FutureCode& code_;
  List<Link> links_;
  // The thread that has claimed the state writes one of these, before end() publishes it.
  union {
    SharedFailure* failure_;  // If the state has failed. It has one reference.
    const Host* ended_for_;   // Otherwise, the Context::reports_to of the thread that ended it.
  };
};

// Returns whether the state has ended within `span`, which may be `until_ended`. A wait that
// `gives_way` is described in wait.hpp.
inline bool wait(State& state, Clock::duration span, bool gives_way = false) {
  const Context& here = context();
  return (here.waiter || here.continuation ? *here.code : state.code())
      .wait(state, span, gives_way);
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
