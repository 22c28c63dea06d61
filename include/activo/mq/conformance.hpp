// The checks that every broker must pass. They need no test framework.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "activo/mq/broker.hpp"
#include "activo/mq/detail/conformance/administration.hpp"
#include "activo/mq/detail/conformance/blame.hpp"
#include "activo/mq/detail/conformance/delivery_limits.hpp"
#include "activo/mq/detail/conformance/on_call.hpp"
#include "activo/mq/detail/conformance/processor_limits.hpp"
#include "activo/mq/detail/conformance/processors.hpp"
#include "activo/mq/detail/conformance/queues.hpp"
#include "activo/mq/detail/conformance/schedules.hpp"
#include "activo/mq/detail/conformance/sessions.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq {

struct ConformanceCheck {
  std::string name;
  /// Whether a PartitionedBroker keeps this promise only within each partition.
  bool per_partition = false;
  /// Throws if the broker fails. It makes queues with names of their own, and leaves them there.
  std::function<void(Broker&)> run{};
};

namespace detail {

// The same checks as conformance_checks(), except that Unsupported makes a check fail.
inline std::vector<ConformanceCheck> strict_checks() {
  namespace c = detail::checks;
  return {
      {"a message arrives whole, and once", false, c::whole_messages},
      {"options are stored, and bad input changes nothing", false, c::options_and_bad_input},
      {"highest priority first, then oldest", true, c::order},
      {"a batch is all or nothing, up to the length limit", true, c::length_limit},
      {"delay and time to live", false, c::times},
      {"a waiting receiver wakes", false, c::waking},
      {"an expired lock changes nothing", false, c::expiry},
      {"abandoning, checkpoints and dead letters", false, c::failures},
      {"duplicates are dropped within the window", false, c::duplicates},
      {"competing receivers each get their own", false, c::competition},
      {"a completed message never comes back", false, c::expiry_races_completion},
      {"a session goes in order, one at a time", false, c::session_order},
      {"a session stays with its receiver", false, c::session_owner},
      {"a session outlives a dead receiver and an expired message", false, c::session_timers},
      {"a processor settles by the handler's outcome", false, c::settling},
      {"a processor renews locks while every handler blocks", false, c::renewal},
      {"a processor claims only for free workers, pauses and stops", false, c::pausing},
      {"work that is cancelled after a pause goes back uncounted", false, c::giving_back},
      {"a processor scales with the backlog", false, c::scaling},
      {"a processor hands messages to proxies, pools and tasks", false, c::handing_on},
      {"a processor scales down while some work goes on", false, c::scaling_down_at_work},
      {"a processor retries by its policy, and reports each end", false, c::retry_policies},
      {"a handler that runs too long loses its message", false, c::handler_timeouts},
      {"a processor that must stop in time gives its work back", false, c::stopping_in_time},
      {"a processor cancels the work of a removed message", false, c::removing_under_a_processor},
      {"a processor keeps its locks when the duration changes", false, c::lengthening_locks},
      {"messages that died together are excused, and then run alone", false, c::dying_together},
      {"a message that dies alone is dead-lettered", false, c::dying_alone},
      {"work that never started uses no delivery", false, c::never_starting},
      {"messages can be listed by state, and found by id", false, c::peeking},
      {"a message can be removed in any state", false, c::removing},
      {"a removed message's id can be sent again", false, c::forgetting_ids},
      {"one dead letter can be requeued, and a state purged", false, c::requeuing_and_purging},
      {"options can be changed", false, c::changing_options},
      {"queues can be listed and deleted", false, c::listing_and_deleting},
      {"a deferred delivery is not counted", false, c::deferring},
      {"a message's age does not include its delay", false, c::age_after_a_delay},
      {"a schedule sends one message in each period", false, c::schedules},
      {"a schedule skips a tick while its last message is not done", false, c::skipping_ticks},
      {"a schedule's delay counts from the tick", false, c::delay_from_the_tick},
      {"schedules can be listed", false, c::listing_schedules},
      {"a paused queue delivers nothing", false, c::pausing_a_queue},
      {"no more than max_locked messages are locked", false, c::limiting_locks},
      {"a rate limit holds, and uses no delivery", false, c::limiting_the_rate},
      {"a completed message is kept, with its result", false, c::keeping_results},
      {"an entry has its times and its holder", false, c::times_and_holders},
      {"a locked message can be released", false, c::releasing},
      {"a processor cancels the work of a released message", false, c::releasing_under_a_processor},
      {"a send can tell that it was a duplicate", false, c::telling_duplicates},
      {"a processor has many messages in flight on one worker", false, c::sharing_a_scheduler},
      {"a requester gets its replies", false, c::requests}};
}

}  // namespace detail

/// A check passes as soon as the broker throws Unsupported. Later releases may add checks, but only
/// of behaviour that is promised already.
inline std::vector<ConformanceCheck> conformance_checks() {
  std::vector<ConformanceCheck> checks = detail::strict_checks();
  for (ConformanceCheck& check : checks) {
    check.run = [strict = check.run](Broker& broker) {
      try {
        strict(broker);
      } catch (const Unsupported&) {
      }
    };
  }
  return checks;
}

}  // namespace mq
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
