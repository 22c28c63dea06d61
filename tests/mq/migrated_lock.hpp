// The older formats store neither a lock's holder nor when it began.
#pragma once

#include "conform.hpp"

inline void check_a_migrated_lock(const mq::Queue& queue) {
  const mq::Entry old = queue.peek(mq::State::locked, 1).at(0);
  CHECK((old.holder.empty() && old.locked_at >= old.sent_at && old.locked_at < old.sent_at + 1h));
  CHECK(queue.counts().longest_held > 24h);
  CHECK(queue.release(old.number));
}
