// Splits a batch into runs of messages with consecutive numbers. A batch is usually a single run,
// and a database changes a range much faster than the same rows one by one.
#pragma once

#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// Calls `work(first, end)` for each run of items in which `follows(item, next)` holds throughout.
template <class Items, class Follows, class Work>
void for_each_run(Items& items, Follows follows, Work work) {
  for (auto first = items.begin(), end = first; first != items.end(); first = end) {
    for (++end; end != items.end() && follows(*(end - 1), *end);) ++end;
    work(first, end);
  }
}

inline bool continues_run(const Store::Change& a, const Store::Change& b) noexcept {
  return a.action == b.action && a.lock.token == b.lock.token &&
         a.lock.message + 1 == b.lock.message;
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
