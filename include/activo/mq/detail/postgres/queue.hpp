// One queue on a PostgreSQL server: its identity, its options, and a way to call the server's
// functions for it. Any thread may use it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "activo/mq/detail/postgres/pool.hpp"
#include "activo/mq/detail/stores/current_options.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class PostgresQueue {
 public:
  // Calls a server function on the assumption that the queue's options have a certain edition. If
  // they have another, the call throws OptionsChanged.
  class Call {
   public:
    Call(const PostgresQueue& queue, std::int64_t edition, const QueueOptions& known) noexcept
        : options(known), queue_(queue), edition_(edition) {}

    // $1 to $3 are the arguments of activo_enter(), and `values` follow.
    template <class... Values>
    Rows operator()(const char* sql, Values... values) const {
      // A wait for a lock must end before the connection's time-out does, because a time-out leaves
      // the outcome unknown.
      const Millis patience = queue_.pool_->timeout() * 3 / 4 + Millis{1};
      std::vector<std::string> all{wire::of(queue_.identity), wire::of(edition_),
                                   wire::of(std::int64_t{patience.count()})};
      (all.push_back(std::move(values)), ...);
      // The server gives up on a user's transaction quickly. The long wait is in this loop, which
      // holds neither a lock nor a connection while it sleeps.
      for (const Clock::time_point limit = Clock::now() + patience;;
           std::this_thread::sleep_for(Millis{100})) {
        try {
          return queue_.pool_->run(sql, all);
        } catch (const LockTimeout&) {
          if (Clock::now() >= limit) throw;
        }
      }
    }

    const QueueOptions& options;

   private:
    const PostgresQueue& queue_;
    std::int64_t edition_;
  };

  // Returns the row that the constructor needs, or no row if there is no such queue.
  static Rows row_named(PostgresPool& pool, const std::string& name) {
    return pool.run(R"(SELECT id, identity, edition, lock_duration, max_deliveries, max_length,
                       max_body_size, duplicate_window, max_locked, rate_limit, rate_period,
                       keep_completed, label FROM activo_queues WHERE name = $1)",
                    {name});
  }

  PostgresQueue(std::shared_ptr<PostgresPool> pool, std::string name, const Rows& row)
      : number(row.number(0, 0)),
        identity(row.number(0, 1)),
        pool_(std::move(pool)),
        name_(std::move(name)),
        edition_(row.number(0, 2)),
        options_(options_in(row)) {}

  const QueueOptions& options() const noexcept { return options_.get(); }

  void refresh() {
    const Rows row = row_named(*pool_, name_);
    if (row.size() == 0 || row.number(0, 1) != identity) fail_as_gone();
    const std::lock_guard lock{mutex_};
    if (edition_ != row.number(0, 2)) options_.set(options_in(row));
    edition_ = row.number(0, 2);
  }

  // Returns `work(call)`, and tries again if the options have changed.
  template <class Work>
  auto with_options(Work work) {
    for (;; refresh()) {
      std::unique_lock lock{mutex_};
      const Call call{*this, edition_, options()};
      lock.unlock();
      try {
        return work(call);
      } catch (const OptionsChanged&) {  // If the queue has been removed, refresh() throws.
      }
    }
  }

  template <class... Values>
  Rows run(const char* sql, const Values&... values) {
    return with_options([&](const Call& call) { return call(sql, values...); });
  }

  enum class DueWork { none, done, not_allowed };

  // Does all the work that is due by now, in calls that each do a bounded amount. A role that only
  // sends or only reads is not allowed to.
  DueWork catch_up() {
    bool has_moved = false;
    Clock::time_point last_progress = Clock::now();
    for (std::int64_t asked = 0;;) {
      const Rows rows = run("SELECT * FROM activo_catch_up($1, $2, $3, $4)", wire::of(asked));
      const bool moved = rows.number(0, 1) > 0;
      asked = rows.number(0, 0);
      has_moved = has_moved || moved || asked != 0;
      if (asked < 0) return DueWork::not_allowed;
      if (asked == 0) return has_moved ? DueWork::done : DueWork::none;
      if (moved) {
        last_progress = Clock::now();
      } else if (Clock::now() - last_progress < pool_->timeout()) {
        std::this_thread::sleep_for(Millis{2});  // Another call is handling the same rows.
      } else {
        throw LockTimeout{describe("another transaction keeps rows locked that are due")};
      }
    }
  }

  // For a queue that is full, as messages that have expired leave room. Returns whether to try
  // again.
  bool make_room() {
    try {
      return catch_up() == DueWork::done;
    } catch (const BrokerError&) {  // The caller has sent nothing, and reports a full queue.
      return false;
    }
  }

  [[noreturn]] void fail_as_gone() const {
    throw QueueGone{postgres_prefix + ("the queue '" + name_) +
                    "' has been removed or replaced since it was opened"};
  }

  const std::int64_t number;
  const std::int64_t identity;

 private:
  static QueueOptions options_in(const Rows& row) {
    return options_from([&](int index) { return row.number(0, 3 + index); }, row.text(0, 12));
  }

  const std::shared_ptr<PostgresPool> pool_;
  const std::string name_;
  std::mutex mutex_;  // Keeps the next two in step.
  std::int64_t edition_;
  CurrentOptions options_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
