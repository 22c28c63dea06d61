// Vacuums the table of messages after every 20,000 claimed or expired messages. Each claim has to
// skip the index entries of the dead rows that have not been vacuumed, and by default autovacuum
// looks only once a minute.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "activo/mq/detail/postgres/pool.hpp"
#include "activo/proxy.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class PostgresVacuum {
 public:
  explicit PostgresVacuum(std::shared_ptr<PostgresPool> pool)
      : sweeper_(make_active<Sweeper>(thread_, ObjectOptions{}.capacity(1), std::move(pool))) {}

  // Counts messages that a claim has changed. Any thread may call this.
  void count(std::size_t claims) {
    constexpr std::size_t interval = 20'000;
    const std::size_t before = claimed_.fetch_add(claims, std::memory_order_relaxed);
    if ((before + claims) / interval != before / interval) sweeper_.post(&Sweeper::sweep);
  }

 private:
  struct Sweeper {
    // Vacuuming takes at most a tenth of the time, however large the table is.
    void sweep() {
      const Clock::time_point start = Clock::now();
      if (start < rests_until) return;
      try {
        pool->use([](PostgresConnection& c) { c.script("VACUUM (SKIP_LOCKED) activo_messages"); });
      } catch (const BrokerError&) {  // Autovacuum will do the work later.
      }
      rests_until = start + 10 * (Clock::now() - start);
    }

    std::shared_ptr<PostgresPool> pool;
    Clock::time_point rests_until{};
  };

  std::atomic<std::size_t> claimed_{0};
  Scheduler thread_;
  Proxy<Sweeper> sweeper_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
