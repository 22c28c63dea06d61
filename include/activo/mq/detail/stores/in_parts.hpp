// Work that takes several transactions.
#pragma once

#include <cstddef>
#include <string>

#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Runs `work(count)`, which adds to `count` as it makes changes, and returns the count. A plain
// BrokerError promises that nothing was changed, so an error after the first change becomes
// OutcomeUnknown.
template <class Work>
std::size_t in_parts(const char* what, Work work) {
  std::size_t count = 0;
  try {
    work(count);
  } catch (const BrokerError& error) {
    if (count == 0) throw;
    throw OutcomeUnknown{std::string{"activo::mq: only part of the "} + what +
                         " was done: " + error.what()};
  }
  return count;
}

// Deletes a queue. The purges leave little for `delete_rest()`, which is one transaction. Returns
// false if another process has deleted the queue meanwhile.
template <class DeleteRest>
bool purge_and_delete(ManagedStore& store, DeleteRest delete_rest) {
  bool was_there = true;
  in_parts("removal", [&](std::size_t& count) {
    try {
      for (const State state :
           {State::completed, State::dead, State::ready, State::scheduled, State::locked})
        count += store.purge(state);
      delete_rest();
    } catch (const QueueGone&) {
      was_there = false;
    }
  });
  return was_there;
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
