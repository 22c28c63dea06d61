// What 0.3.0 stored on a PostgreSQL server must keep its meaning, and so must activo_find.
#include "support/postgres.hpp"

#include <activo/mq/postgres_broker.hpp>

#include "stored_controls.hpp"
#include "stored_files.hpp"

namespace released::v0_3 {

// Returns the first value of the last answer, or the SQLSTATE of an error.
inline std::string answer_to(PGconn* connection, const std::string& sql) {
  const std::unique_ptr<PGresult, void (*)(PGresult*)> rows{PQexec(connection, sql.c_str()),
                                                            PQclear};
  if (const char* const code = PQresultErrorField(rows.get(), PG_DIAG_SQLSTATE)) return code;
  return PQntuples(rows.get()) > 0 ? PQgetvalue(rows.get(), 0, 0) : "";
}

inline void check_finding(mq::PostgresBroker& broker, PGconn* connection) {
  const auto find = [&](const std::string& queue) {
    const std::string columns = "state, encode(checkpoint, 'escape'), encode(result, 'escape')";
    return answer_to(connection, "SELECT (" + columns + ", last_error)::text FROM activo_find('" +
                                     queue + "', 'order-17')");
  };
  const mq::Queue queue = broker.open("emails", {1h, 9, 0, 99, 0s, "", 0, 0, 1s, 1h});
  CHECK(find("no-such-queue") == "22023");
  CHECK(find("emails").empty());
  queue.send({"", "order-17"});
  CHECK(find("emails") == "(ready,,,)");
  mq::Delivery job = queue.receive(0s).value();
  job.save_checkpoint("half");
  CHECK(find("emails") == "(locked,half,,)");
  broker.complete_in(connection, job, "sent");
  CHECK(find("emails") == "(completed,half,sent,)");

  queue.send({"", "order-17"});
  queue.receive(0s).value().dead_letter("unwanted");
  CHECK(find("emails") == "(dead,,,)");
  queue.send({"", "order-17", {}, Priority::normal, "", "", "", 1h});
  CHECK(find("emails") == "(scheduled,,,)");

  answer_to(connection, "BEGIN READ ONLY");
  CHECK_THROWS_AS(broker.send_in(connection, queue, mq::Message{}), mq::TransactionLost);
}

TEST_CASE("released: postgres: format 3 keeps its meaning, and activo_find tells of a job") {
  const Postgres server;
  const auto connect = [&] {
    return std::unique_ptr<PGconn, void (*)(PGconn*)>{PQconnectdb(server.address().c_str()),
                                                      PQfinish};
  };
  mq::PostgresBroker broker{server.address(), mq::PostgresOptions{2, 60s, 1s}};
  SECTION("in the stored database") {
    REQUIRE(answer_to(connect().get(), stored_bytes("postgres.sql")).empty());
    check_stored_controls(broker);
  }
  SECTION("in a new one") { CHECK(broker.queues().empty()); }
  check_finding(broker, connect().get());
}

}  // namespace released::v0_3
