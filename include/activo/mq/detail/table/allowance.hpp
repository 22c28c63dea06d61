// How many messages a claim may take under a queue's pause, `max_locked` and `rate_limit`.
//
// For the rate, a table counts the deliveries in each 64th of the period, which is called a slice.
// They all count until a period after the last of them. So no period has more than the limit, the
// rate falls short by a 64th at most, and a queue keeps few counts whatever its limit.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/detail/table/row.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

struct Allowance {
  std::size_t count = any_count;
  std::int64_t grows_at = no_time;  // When time alone allows more.
};

// The slices that count now. One that is further ahead is from before the clock was set back.
template <class Table>
Window rate_window(const Table& table) {
  const std::int64_t period = table.options().rate_period.count();
  return {table.now() - period, table.now() + period};
}

template <class Table>
Allowance allowance_of(Table& table) {
  const QueueOptions& options = table.options();
  if (table.is_paused()) return {0};
  const auto left = [](std::size_t limit, std::size_t used) {
    return limit - (std::min)(limit, used);
  };
  Allowance allowed;
  if (options.max_locked > 0) allowed.count = left(options.max_locked, table.count(Stage::locked));
  if (options.rate_limit == 0 || allowed.count == 0) return allowed;
  const Deliveries recent = table.deliveries_in(rate_window(table));
  allowed.count = (std::min)(allowed.count, left(options.rate_limit, recent.count));
  if (allowed.count == 0) allowed.grows_at = recent.time + options.rate_period.count();
  return allowed;
}

template <class Table>
void use_allowance(Table& table, std::size_t count) {
  if (table.options().rate_limit == 0 || count == 0) return;
  const std::int64_t length = std::max<std::int64_t>(table.options().rate_period.count() / 64, 1);
  table.add_deliveries(table.now() / length * length, count, rate_window(table));
}

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
