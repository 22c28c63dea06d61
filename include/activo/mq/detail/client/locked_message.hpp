// The state behind a Delivery, which a processor's Job shares.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/receiver.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The destructor abandons the message, unless it has been settled.
class LockedMessage {
 public:
  LockedMessage(std::shared_ptr<Receiver> from, Store::Claim claimed) noexcept
      : receiver(std::move(from)), claim(std::move(claimed)) {}
  LockedMessage(const LockedMessage&) = delete;
  LockedMessage& operator=(const LockedMessage&) = delete;

  ~LockedMessage() {
    try {
      if (settled) return;
      abandon_unless_busy ? abandon_unless_busy() : apply(Action::abandon);
    } catch (...) {  // The message returns when its lock expires.
    }
  }

  void apply(Action action, std::string_view text = {}, Millis delay = {}) {
    apply_to({this}, *receiver, action, text, delay);
  }

  // `complete()` completes the message inside the user's transaction, and returns whether the lock
  // was held.
  template <class Complete>
  void complete_in_transaction(Complete complete) {
    if (settled) throw LockLost{};
    receiver->note_session_of(claim.message);
    // Set first, so that a renewal which finds the message gone is not taken for a loss.
    const bool before = in_transaction.exchange(true);
    try {
      if (!complete()) throw LockLost{};
    } catch (...) {
      in_transaction = before;
      throw;
    }
  }

  // Must see each change of this message that has been to the store. It turns GoneWithoutCommit
  // into an ordinary lost lock.
  void note_answer(Change& change) noexcept {
    if (!change.error || !is_error<GoneWithoutCommit>(change.error)) return;
    change.error = nullptr;
    in_transaction = false;
  }

  // Applies the action to every message whose lock is held, in one transaction. If the broker has
  // failed a change, this throws the broker's error, and the call may be made again. Otherwise it
  // throws LockLost if any lock was lost.
  static void apply_to(const std::vector<LockedMessage*>& all, Receiver& through, Action action,
                       std::string_view text = {}, Millis delay = {}) {
    std::vector<LockedMessage*> unsettled;
    std::vector<Change> changes;
    for (LockedMessage* const held : all) {
      if (settles(action) ? held->settled.exchange(true) : held->settled.load()) continue;
      // A locked message keeps its session, even if the receiver has left the others since.
      held->receiver->note_session_of(held->claim.message);
      unsettled.push_back(held);
      changes.push_back({held->claim.lock, action, std::string{text}, delay});
    }
    through.change(changes);
    std::exception_ptr error;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      unsettled[i]->note_answer(changes[i]);
      if (changes[i].applied && !changes[i].error) unsettled[i]->last_applied = action;
      if (!changes[i].error) continue;
      error = changes[i].error;
      if (settles(action)) unsettled[i]->settled = false;
    }
    if (error) std::rethrow_exception(error);
    const auto applied =
        std::count_if(changes.begin(), changes.end(), std::mem_fn(&Change::applied));
    if (static_cast<std::size_t>(applied) < all.size()) throw LockLost{};
  }

  const std::shared_ptr<Receiver> receiver;
  Store::Claim claim;
  // Set before the store is told, so that a renewal which then fails is not taken for a loss.
  std::atomic<bool> settled{false};
  std::atomic<Action> last_applied{Action::renew};
  // The message has been completed inside the user's transaction. activo is not told whether that
  // transaction commits, so the message stays unsettled. A later change that finds no lock shows
  // that it did commit, unless the store answers GoneWithoutCommit.
  std::atomic<bool> in_transaction{false};
  // If set, the destructor calls this instead of abandoning in the usual way. On SQLite the usual
  // way would wait for the user's transaction, which this very thread may have open.
  std::function<void()> abandon_unless_busy;
  // What a PostgreSQL store remembers of complete_in. `receiver` keeps that store alive.
  std::shared_ptr<void> record_in_store;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
