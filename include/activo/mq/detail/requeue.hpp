// Requeuing dead letters where that takes several transactions.
#pragma once

#include <cstddef>
#include <string>

#include "activo/mq/message.hpp"

namespace activo::mq::detail {

// `requeue(count)` adds to `count` as it goes, and that is returned. A plain BrokerError says that
// nothing was changed, which is no longer so once a part is done.
template <class Requeue>
std::size_t requeue_in_parts(Requeue requeue) {
  std::size_t count = 0;
  try {
    requeue(count);
  } catch (const BrokerError& error) {
    if (count == 0) throw;
    throw OutcomeUnknown{"activo::mq: only part of the dead letters was requeued: " +
                         std::string{error.what()}};
  }
  return count;
}

}  // namespace activo::mq::detail
