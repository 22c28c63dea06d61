// The broker behind a pooler that gives each transaction another server session.
#include "support/pgbouncer.hpp"

#include "load.hpp"
#include "model.hpp"
#include "transactions.hpp"

TEST_CASE("postgres: it conforms through PgBouncer in transaction mode") {
  const Postgres server;
  const PgBouncer pooler{server, 3};
  mq::PostgresBroker broker{pooler.address()};
  conform(broker);
  Transactions{pooler.address()}.check_all();
}

TEST_CASE("postgres: it does what a model does through PgBouncer") {
  const Postgres server;
  const PgBouncer pooler{server, 3};
  mq::PostgresBroker broker{pooler.address()};
  check_against_the_model(broker, 2);
}

TEST_CASE(
    "postgres: it leaves nothing behind in a pooler's session, and hears of news all the same") {
  const Postgres server;
  const PgBouncer pooler{server, 1};
  const char* const state =
      R"(SELECT (SELECT string_agg(name || setting, ',') FROM pg_settings
      WHERE name <> 'application_name'
      AND name NOT LIKE 'plpgsql.%') || (SELECT count(*) FROM pg_prepared_statements) ||
    (SELECT count(*) FROM pg_listening_channels()) ||
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'))";
  const UserConnection other{pooler.address()};
  const std::string before = other.run(state);
  const mq::Queue queue = mq::PostgresBroker{pooler.address(), {4, 10s, 1h}}.open("q");
  std::atomic<int> handled{0};
  mq::Processor processor{queue, [&](mq::Delivery&) { ++handled; }};
  for (int round = 1; round <= 3; ++round) {
    other.run("SELECT activo_enqueue('q', 'x', session => 's')");
    REQUIRE(eventually([&] { return handled == round; }));
  }
  processor.stop();
  CHECK((other.run(state) == before));
}

TEST_CASE(
    "postgres: nothing is lost or reordered through PgBouncer, whatever the default isolation") {
  const Postgres server;
  server.ask("ALTER ROLE app SET default_transaction_isolation = 'serializable'");
  const PgBouncer pooler{server, 6};
  Load load{pooler.address()};
  load.run(2000, 4, [&](int) { load.kill_a_worker(); });
  CHECK(!load.a_worker_heard_of("serialize"));
}
