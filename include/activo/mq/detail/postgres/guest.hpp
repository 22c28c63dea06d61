// send_in and complete_in, which run on a user's own connection. After a failure, the connection
// and its transaction are as they were, unless the error is TransactionLost or OutcomeUnknown.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/postgres/completions.hpp"
#include "activo/mq/detail/postgres/queue.hpp"
#include "activo/mq/detail/stores/head.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// libpq would throw away the results that the user has yet to read, and end a COPY.
inline void check_is_free(PGconn* connection) {
  require(connection != nullptr, "the connection is null");
  if (PQstatus(connection) != CONNECTION_OK) {
    throw TransactionLost{
        describe("the connection is closed, and any transaction on it has been rolled back")};
  }
#ifdef LIBPQ_HAS_PIPELINING
  if (PQpipelineStatus(connection) != PQ_PIPELINE_OFF)
    throw BrokerError{describe("the connection is in pipeline mode, so nothing was done")};
#endif
  if (PQtransactionStatus(connection) == PQTRANS_ACTIVE) {
    throw BrokerError{
        describe("the connection is busy with a COPY or with unread results, so nothing was done")};
  }
}

// Runs `sql` with no time-out but that of the user's own statements.
inline Rows call_on(PGconn* connection, const std::string& sql,
                    const std::vector<std::string>& values) {
  check_is_free(connection);
  const bool commits = PQtransactionStatus(connection) == PQTRANS_IDLE;
  const wire::Parameters given{values};
  Rows rows{PQexecParams(connection, sql.c_str(), given.count(), nullptr, given.starts.data(),
                         given.sizes.data(), given.formats.data(), 1)};
  if (PQresultStatus(rows.get()) == PGRES_TUPLES_OK) return rows;
  const char* const code = PQresultErrorField(rows.get(), PG_DIAG_SQLSTATE);
  const std::string cause =
      code ? describe(PQresultErrorField(rows.get(), PG_DIAG_MESSAGE_PRIMARY)) + " (SQLSTATE " +
                 code + ")"
           : describe(PQerrorMessage(connection));
  if (PQstatus(connection) != CONNECTION_OK) {
    if (commits) throw OutcomeUnknown{cause + "; the connection is closed"};
    throw TransactionLost{cause + "; the connection is closed, and the transaction rolled back"};
  }
  if (PQtransactionStatus(connection) == PQTRANS_INERROR)
    throw TransactionLost{cause + "; the transaction is aborted"};
  if (!code) throw OutcomeUnknown{cause};  // The failure is libpq's, such as a lack of memory.
  throw BrokerError{cause};
}

// Runs `work` on the broker's own connections. Whatever becomes of it, nothing has been done on the
// user's.
template <class Work>
void on_the_side(Work work) {
  try {
    work();
  } catch (const OutcomeUnknown& error) {
    throw BrokerError{error.what()};
  }
}

class PostgresGuest {
 public:
  // `schema` is quoted as an SQL identifier.
  PostgresGuest(PostgresQueue& queue, std::string schema) noexcept
      : queue_(queue), schema_(std::move(schema)) {}

  TransactionalCompletions& completions() noexcept { return completions_; }

  void send(PGconn* connection, const Message& m) {
    const auto add = [&] {
      return call(connection, "activo_send_in($1, $2::int8::int4, $3, $4, $5, $6, $7, $8)",
                  wire::of(std::int64_t{static_cast<int>(m.priority)}), m.session, m.id,
                  wire::of(std::int64_t{m.delay.count()}),
                  wire::of(std::int64_t{m.time_to_live.count()}), encode_head(m), m.body);
    };
    std::int64_t result = add();
    if (result == full && queue_.make_room()) result = add();
    if (result >= 0) return;
    refresh();
    if (result == full) throw_full(queue_.options());
    check_body(m, queue_.options());
    require(false, "the body is larger than the queue's max_body_size");
  }

  // Returns whether the lock was still held. `bytes` are the result. The delivery keeps `record`
  // for as long as it lives.
  bool complete(PGconn* connection, Store::Lock lock, const std::string& bytes,
                std::shared_ptr<void>& record) {
    const bool is_repeat = record != nullptr;
    if (!record) record = std::make_shared<TransactionalCompletions::Record>(completions_, lock);
    const std::int64_t result =
        call(connection, "activo_complete_in($1, $2, $3, $4, $5)", wire::of(lock.message),
             wire::of(lock.token), wire::of(is_repeat), bytes);
    if (result == not_in_snapshot && is_held(lock)) {
      call_on(connection, R"(DO $$ BEGIN RAISE serialization_failure
        USING MESSAGE = 'the transaction began before the message was received'; END $$)",
              {});
    }
    return result > 0;
  }

 private:
  // Some results of the functions in transactions.hpp.
  static constexpr std::int64_t full = -1;
  static constexpr std::int64_t no_queue = -3;
  static constexpr std::int64_t not_in_snapshot = -4;

  // The name is qualified, because the user's search_path may differ from the broker's.
  template <class... Values>
  std::int64_t call(PGconn* connection, const char* function, const Values&... values) {
    Rows rows;
    try {
      rows = call_on(connection, "SELECT " + schema_ + '.' + function,
                     {wire::of(queue_.identity), values...});
    } catch (const BrokerError&) {
      if (PQtransactionStatus(connection) == PQTRANS_IDLE) refresh();
      throw;
    }
    if (rows.number(0, 0) != no_queue) return rows.number(0, 0);
    refresh();
    throw BrokerError{describe(
        "the connection is to another database, or its transaction is older than the queue")};
  }

  // After a failure: throws QueueGone if that is the cause, and brings the options up to date.
  void refresh() {
    try {
      queue_.refresh();
    } catch (const QueueGone&) {
      throw;
    } catch (const BrokerError&) {  // The first failure is the one to report.
    }
  }

  bool is_held(Store::Lock lock) {
    Rows rows;
    on_the_side([&] {
      rows = queue_.run("SELECT activo_is_held($1, $2, $3, $4, $5)", wire::of(lock.message),
                        wire::of(lock.token));
    });
    return rows.number(0, 0) != 0;
  }

  PostgresQueue& queue_;
  const std::string schema_;
  TransactionalCompletions completions_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
