// What the queues of one broker share.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "activo/mq/detail/postgres/listener.hpp"
#include "activo/mq/detail/postgres/pool.hpp"
#include "activo/mq/detail/postgres/vacuum.hpp"
#include "activo/mq/detail/stores/holder.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

struct PostgresServer {
  PostgresServer(std::shared_ptr<PostgresPool> connections, const std::string& address, Millis poll)
      : pool(std::move(connections)),
        poll_interval(poll),
        listener(address, pool->timeout()),
        vacuum(pool) {}

  // How long an idle receiver may sleep. No notification comes through a pooler, so the receiver
  // polls more often there.
  Millis look_again() const {
    return pool->is_direct() ? poll_interval : (std::min)(poll_interval, Millis{100});
  }

  const std::shared_ptr<PostgresPool> pool;
  const Millis poll_interval;
  const std::string holder = name_of_this_process();
  PostgresListener listener;
  PostgresVacuum vacuum;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
