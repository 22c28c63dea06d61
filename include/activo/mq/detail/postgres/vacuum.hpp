// Vacuums the messages after so many have gone through. Each claim has to pass the index entries of
// those that have not been vacuumed, and autovacuum looks only once a minute by default.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "activo/mq/detail/postgres/pool.hpp"
#include "activo/proxy.hpp"

namespace activo::mq::detail {

class PostgresVacuum {
 public:
  explicit PostgresVacuum(std::shared_ptr<PostgresPool> pool)
      : sweeper_(make_active<Sweeper>(thread_, ObjectOptions{}.capacity(1), std::move(pool))) {}

  // Any thread.
  void count(std::size_t claims) {
    constexpr std::size_t interval = 20'000;
    const std::size_t before = claimed_.fetch_add(claims, std::memory_order_relaxed);
    if ((before + claims) / interval != before / interval) sweeper_.post(&Sweeper::sweep);
  }

 private:
  struct Sweeper {
    // It takes a tenth of the time at most, however large the table is.
    void sweep() {
      const Clock::time_point start = Clock::now();
      if (start < rests_until) return;
      try {
        pool->use([](PostgresConnection& c) { c.script("VACUUM (SKIP_LOCKED) activo_messages"); });
      } catch (const BrokerError&) {  // Autovacuum will see to it.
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

}  // namespace activo::mq::detail
