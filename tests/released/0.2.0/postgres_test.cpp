// What 0.2.0 stored on a PostgreSQL server must keep its meaning, and so must sending to it from
// SQL and from an application's own transaction.
#include "support/postgres.hpp"

#include <activo/mq/postgres_broker.hpp>

#include "stored_additions.hpp"
#include "stored_files.hpp"

namespace released::v0_2 {

// An application's own connection, as the role "app", which is no superuser.
class Client {
 public:
  explicit Client(const Postgres& server)
      : connection_(PQconnectdb(server.address().c_str()), PQfinish) {}

  PGconn* get() const { return connection_.get(); }

  // Returns the first value of the last answer, or the SQLSTATE of an error.
  std::string run(const std::string& sql) const {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> rows{PQexec(get(), sql.c_str()), PQclear};
    if (PQresultStatus(rows.get()) == PGRES_FATAL_ERROR) {
      const char* const code = PQresultErrorField(rows.get(), PG_DIAG_SQLSTATE);
      return code ? code : "no connection";
    }
    return PQntuples(rows.get()) > 0 ? PQgetvalue(rows.get(), 0, 0) : "";
  }

 private:
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
};

inline void check_enqueue(mq::Broker& broker, const Client& client) {
  const mq::Queue queue = broker.open("emails", {1h, 10, 3});
  CHECK(std::stoi(client.run("SELECT activo_enqueue_version()")) >= 1);
  const std::string by_name = R"(SELECT activo_enqueue(queue => 'emails', body => 'a\b', id => 'i',
    session => 's', priority => -3, delay_ms => 0, properties => '{"k": "v"}'))";
  CHECK(client.run("BEGIN; " + by_name) == "t");
  client.run("ROLLBACK");
  CHECK(counts_of(queue) == "0/0/0/0");
  CHECK(client.run(by_name) == "t");
  CHECK(client.run(by_name) == "f");
  CHECK(client.run(R"(SELECT activo_enqueue('emails', '\x00ff'::bytea))") == "t");
  CHECK(client.run("SELECT activo_enqueue('emails', 'later', 'j', 't', 5, 3600000, '{}')") == "t");

  CHECK(client.run("SELECT activo_enqueue('emails', 'one too many')") == "AQ001");
  CHECK(client.run("SELECT activo_enqueue('no-such-queue', '')") == "22023");
  expect_next(queue, {std::string{"\0\xff", 2}}).complete();
  expect_next(queue, {"a\\b", "i", {{"k", "v"}}, Priority{-3}, "s"}).complete();
  check_same(queue.peek(mq::State::scheduled, 9).at(0).message,
             {"later", "j", {}, Priority{5}, "t", "", "", 1h});
  CHECK(client.run("SELECT activo_enqueue('emails', '', properties => '[]')") == "22023");
}

inline void check_own_transactions(mq::PostgresBroker& broker, const Client& client) {
  const mq::Queue queue = broker.open("jobs", {1h, 10, 1});
  const mq::Message message = sample("job");
  client.run("BEGIN");
  broker.send_in(client.get(), queue, message);
  client.run("ROLLBACK; BEGIN");
  broker.send_in(client.get(), queue, message);
  CHECK_THROWS_AS(broker.send_in(client.get(), queue, mq::Message{}), QueueFull);
  CHECK(counts_of(queue) == "0/0/0/0");
  client.run("COMMIT");

  mq::Delivery job = expect_next(queue, message);
  client.run("BEGIN");
  broker.complete_in(client.get(), job);
  client.run("ROLLBACK");
  CHECK(counts_of(queue) == "0/1/0/0");
  client.run("BEGIN");
  broker.complete_in(client.get(), job);
  client.run("COMMIT");
  CHECK(counts_of(queue) == "0/0/0/0");

  broker.send_in(client.get(), queue, sample("lost"));
  mq::Delivery lost = expect_next(queue, sample("lost"));
  CHECK(queue.purge(mq::State::locked) == 1);
  CHECK_THROWS_AS(broker.complete_in(client.get(), lost), mq::LockLost);
}

TEST_CASE("released: postgres: format 2 keeps its meaning, and takes jobs from transactions") {
  const Postgres server;
  mq::PostgresBroker broker{server.address(), mq::PostgresOptions{2, 60s, 1s}};
  SECTION("in the stored database") {
    REQUIRE(Client{server}.run(stored_bytes("postgres.sql")).empty());
    check_stored_additions(broker);
  }
  SECTION("in a new one") { CHECK(broker.queues().empty()); }
  const Client client{server};
  check_enqueue(broker, client);
  check_own_transactions(broker, client);
  CHECK(Process{{ACTIVO_QUEUE, "--broker", server.address(), "delete", "jobs", "--yes"}}
            .wait()
            .code == 0);
  CHECK(!broker.open_existing("jobs"));
}

}  // namespace released::v0_2
