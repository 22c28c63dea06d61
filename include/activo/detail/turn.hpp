// One worker's stay with one object: a batch of its messages, run without the scheduler's lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>

#include "activo/detail/agenda.hpp"
#include "activo/detail/inbox.hpp"

namespace activo::detail {

// All that is fixed under the lock, so that the worker can tell when it must choose afresh.
struct Turn {
  Object& object;
  const Order& order;
  const Inbox& inbox;
  std::mutex& mutex;
  Agenda& agenda;  // Only under `mutex`.

  bool cancelling = false;
  std::size_t allowance = 1;          // Messages that it may still take.
  Inbox::Watch watch = 0;             // Ends the turn by changing.
  Priority floor = Priority::normal;  // What the watch covers under the default order.
  Clock::time_point next_timer = never;
  std::optional<MessageInfo> rival{};  // The first message of another object, if it must not lag.

  Envelope* again = nullptr;  // A task's next step, which ends the turn.

  void run() noexcept {
    do {
      Envelope& message = object.queue.pop(order);
      if (message.terms()) {
        serve_on_terms(message, *message.terms());
      } else if (cancelling) {
        message.discard();
      } else {
        serve(message);
      }
    } while (--allowance > 0 && may_go_on());
    if (Annex* const annex = object.annex(); annex && object.queue.empty()) annex->closing = false;
  }

 private:
  bool may_go_on() const noexcept {
    if (again || object.queue.empty() || inbox.watch() != watch) return false;
    const Envelope& next = object.queue.front();
    if (next.priority < floor) return false;
    if (rival && !order.before(next.info(), *rival, next.sequence < rival->sequence)) return false;
    return next_timer == never || Clock::now() < next_timer;
  }

  void serve(Envelope& message) noexcept {
    if (message.run(object)) again = &message;
    if (Annex* const annex = object.annex()) {
      annex->closing = false;
      annex->held.reopen(object.queue, order);
    }
  }

  ACTIVO_DETAIL_NOINLINE void serve_on_terms(Envelope& message, Terms& terms) noexcept {
    Annex& annex = *object.annex();
    Held::Group* const group = annex.held.group_for(terms.guard_key());
    bool runs = !cancelling && !terms.doomed && !terms.over.load(std::memory_order_relaxed);
    std::exception_ptr error;
    if (runs) {
      try {
        runs = !(group && group->closed) && terms.allows();
        if (!runs && !annex.closing) return annex.held.hold(message, group, order);
      } catch (...) {
        runs = false;
        error = std::current_exception();
      }
    }
    if (group) annex.held.replace_scout(*group, object.queue, order);
    if (terms.expires) {
      if (!take_from_timers(terms)) return message.leave();
      if (terms.deadline <= Clock::now()) return message.discard(make_error<Timeout>());
    }
    if (!runs) return message.discard(std::exchange(error, nullptr));
    terms.free_slot();
    terms.drop_guard();
    serve(message);
  }

  // Returns false if the timers were first, in which case another worker is failing the message.
  bool take_from_timers(Terms& terms) noexcept {
    const std::lock_guard lock{mutex};
    agenda.disarm(terms);
    return !terms.expired;
  }
};

}  // namespace activo::detail
