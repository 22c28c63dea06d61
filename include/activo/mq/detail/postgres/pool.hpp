// The few connections that all of a broker's threads share. Any thread may use it.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/postgres/connection.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The wait before connecting again.
inline Clock::duration reconnect_delay(int failures) noexcept {
  return std::min<Clock::duration>(backoff(Millis{20}, failures), Millis{1000});
}

class PostgresPool {
 public:
  PostgresPool(std::string address, std::size_t size, Millis timeout)
      : address_(std::move(address)), timeout_(timeout), free_(size) {
    idle_.reserve(size);
  }

  Millis timeout() const noexcept { return timeout_; }
  // Whether the latest connection goes straight to the server, with no pooler.
  bool is_direct() const noexcept { return is_direct_; }

  // Returns `work(connection)`, which must be one transaction.
  template <class Work>
  auto use(Work work, int most_tries = 5) {
    Loan loan{*this};
    for (int tries = 1;; ++tries) {
      loan.connect();
      try {
        return work(*loan.connection);
      } catch (const TryAgain&) {
        if (tries == most_tries) throw;
      }
    }
  }

  Rows run(const char* sql, const std::vector<std::string>& values) {
    return use([&](PostgresConnection& connection) { return connection.run(sql, values); });
  }

 private:
  struct Loan {
    explicit Loan(PostgresPool& lender) : pool(lender) {
      std::unique_lock lock{pool.mutex_};
      if (!pool.returned_.wait_for(lock, pool.timeout_, [&] { return pool.free_ > 0; })) {
        throw BrokerError{std::string{postgres_prefix} +
                          "no connection came free within the time-out"};
      }
      if (!pool.idle_.empty()) {
        connection = std::move(pool.idle_.back());
        pool.idle_.pop_back();
      } else if (Clock::now() < pool.next_try_) {
        pool.returned_.notify_one();
        throw BrokerError{pool.last_failure_};
      }
      --pool.free_;
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    ~Loan() {
      const bool is_good = connection && connection->is_reusable();
      if (!is_good) pool.drop_idle();
      const std::lock_guard lock{pool.mutex_};
      if (is_good) pool.idle_.push_back(std::move(connection));
      ++pool.free_;
      pool.returned_.notify_one();
    }

    void connect() {
      if (connection && connection->is_reusable() && connection->is_alive()) return;
      if (connection) pool.drop_idle();
      connection.reset();
      try {
        connection = std::make_unique<PostgresConnection>(pool.address_, pool.timeout_);
        pool.is_direct_ = connection->is_direct();
        const std::lock_guard lock{pool.mutex_};
        pool.failures_ = 0;
      } catch (const BrokerError& error) {
        const std::lock_guard lock{pool.mutex_};
        pool.last_failure_ = error.what();
        pool.next_try_ = Clock::now() + reconnect_delay(++pool.failures_);
        throw BrokerError{error.what()};  // Never OutcomeUnknown, as the work has not begun.
      }
    }

    PostgresPool& pool;
    std::unique_ptr<PostgresConnection> connection;
  };

  // Closes the idle connections after one has failed. They are probably broken too, and each could
  // cost a time-out to find that out.
  void drop_idle() {
    const std::lock_guard lock{mutex_};
    idle_.clear();
  }

  const std::string address_;
  const Millis timeout_;
  std::atomic<bool> is_direct_{true};

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable returned_;
  std::size_t free_;
  std::vector<std::unique_ptr<PostgresConnection>> idle_;
  int failures_ = 0;
  Clock::time_point next_try_{};  // Until then, a call that has to connect fails at once.
  std::string last_failure_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
