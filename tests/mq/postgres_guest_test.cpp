// What becomes of an application's connection and transaction when a call on them fails.
#include "postgres_fixture.hpp"

namespace {

// Between them, these calls reach every table that a user's transaction touches.
struct PostgresGuestCalls : PostgresFixture {
  PostgresGuestCalls() {
    queue.send({{"plain"}, {"in a session", {}, {}, {}, "s"}});
    held = queue.receive(2, 0s);
    server.ask("CREATE ROLE guest LOGIN PASSWORD 'secret'");
    user.run("CREATE TABLE own (n int); GRANT ALL ON ALL TABLES IN SCHEMA public TO guest");
    user.run("SET client_min_messages = error");
    guest = UserConnection{server.address_of("guest")};
  }

  // The kind of the error, and its text.
  std::string failure_of(const std::string& call, const UserConnection& on) {
    try {
      if (call == "send") on.send(broker, queue, {"new", "id"});
      if (call == "complete") on.complete(broker, held.at(0));
      if (call == "complete in a session") on.complete(broker, held.at(1));
      return "none";
    } catch (const mq::TransactionLost& error) {
      return std::string{"lost: "} + error.what();
    } catch (const mq::OutcomeUnknown& error) {
      return std::string{"unknown: "} + error.what();
    } catch (const std::exception& error) {
      return std::string{"refused: "} + error.what();
    }
  }

  static std::string settings_of(const UserConnection& connection) {
    return connection.run(R"(SELECT md5(string_agg(name || setting, ',')) || current_user
                             FROM pg_settings WHERE name NOT LIKE 'plpgsql.%')");
  }

  // Has `call` fail with `code`, at each isolation level, with and without a transaction.
  void check_failure(const std::string& call, const std::string& code) {
    for (const std::string level : {"read committed", "repeatable read", "serializable"}) {
      guest.run("SET default_transaction_isolation = '" + level + "'");
      const std::string settings = settings_of(guest);
      const std::string alone = failure_of(call, guest);
      CAPTURE(call, level, alone);
      CHECK((contains(alone, "refused: ") && contains(alone, "SQLSTATE " + code)));
      CHECK(PQtransactionStatus(guest.postgres.get()) == PQTRANS_IDLE);

      guest.run("BEGIN; INSERT INTO own VALUES (1); SAVEPOINT mine");
      const std::string inside = failure_of(call, guest);
      CAPTURE(inside);
      CHECK((contains(inside, "lost: ") && contains(inside, "SQLSTATE " + code)));
      CHECK(PQtransactionStatus(guest.postgres.get()) == PQTRANS_INERROR);
      guest.run("ROLLBACK TO mine");
      CHECK((guest.run("SELECT count(*) FROM own") == "1" && settings_of(guest) == settings));
      guest.run("DELETE FROM own; COMMIT");
    }
  }

  // Makes each statement of this kind on this table do that, for the guest alone.
  void on_each(const std::string& statement, const std::string& action) const {
    user.run(R"(DROP FUNCTION IF EXISTS fault CASCADE;
      CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN )" +
             action + "; RETURN NULL; END $$; CREATE TRIGGER fault AFTER " + statement +
             " WHEN (current_user = 'guest') EXECUTE FUNCTION fault()");
  }

  const Words calls{"send", "complete", "complete in a session"};
  const mq::Queue queue = broker.open("q", {1h, 10, 9});
  std::vector<mq::Delivery> held;
  UserConnection guest{server.address()};
};

}  // namespace

TEST_CASE_METHOD(PostgresGuestCalls, "postgres: a statement that fails says what it has cost") {
  for (const auto& [statement, call] :
       {std::pair{"INSERT ON activo_seen", "send"},
        {"INSERT ON activo_messages", "send"},
        {"INSERT OR UPDATE ON activo_lengths", "send"},
        {"INSERT OR DELETE ON activo_messages", "complete"},
        {"INSERT OR UPDATE ON activo_messages", "complete in a session"},
        {"INSERT OR UPDATE ON activo_lengths", "complete"}}) {
    INFO(statement);
    on_each(statement, "RAISE disk_full");
    check_failure(call, "53100");
  }
  on_each("INSERT OR DELETE ON activo_messages",
          "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)");
  for (const char* call : {"send", "complete"}) check_failure(call, "57014");
  user.run("DROP FUNCTION fault CASCADE");
  for (const std::string table : {"activo_queues", "activo_messages", "activo_lengths"}) {
    user.run("REVOKE ALL ON " + table + " FROM guest");
    for (const std::string& call : calls) check_failure(call, "42501");
    user.run("GRANT ALL ON " + table + " TO guest");
  }
  CHECK(tally(queue) == "0/2/0/0");
  for (const std::string& call : calls) CHECK(failure_of(call, guest) == "none");
  CHECK(tally(queue) == "1/0/0/0");
  CHECK(user.run("SELECT sum(part) FROM activo_lengths") == "1");
}

TEST_CASE_METHOD(PostgresGuestCalls,
                 "postgres: the user's own limits end a wait in a transaction") {
  user.run("BEGIN; LOCK activo_messages");
  for (const auto& [limit, code] :
       {std::pair{"statement_timeout", "57014"}, {"lock_timeout", "55P03"}}) {
    for (const std::string& call : calls) {
      guest.run(std::string{"BEGIN; SET LOCAL "} + limit + " = 20");
      const std::string failure = failure_of(call, guest);
      CHECK((contains(failure, "lost: ") && contains(failure, code)));
      CHECK(contains(failure_of(call, guest), "lost: "));  // It was aborted before this call.
      guest.run("ROLLBACK");
    }
  }
  user.run("ROLLBACK");
}

TEST_CASE_METHOD(PostgresGuestCalls, "postgres: a connection that ends in a call is reported") {
  on_each("INSERT OR DELETE ON activo_messages",
          "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60)");
  for (const char* call : {"send", "complete"}) {
    for (const bool is_open : {false, true}) {
      const UserConnection doomed{server.address_of("guest")};
      if (is_open) doomed.run("BEGIN");
      CHECK(contains(failure_of(call, doomed), is_open ? "lost: " : "unknown: "));
      CHECK(contains(failure_of(call, doomed), "lost: "));
    }
  }
  CHECK(tally(queue) == "0/2/0/0");
}

#ifdef LIBPQ_HAS_PIPELINING
TEST_CASE_METHOD(PostgresGuestCalls, "postgres: a connection in pipeline mode is refused") {
  REQUIRE(PQenterPipelineMode(guest.postgres.get()) == 1);
  for (const std::string& call : calls) {
    const std::string failure = failure_of(call, guest);
    CHECK((contains(failure, "refused: ") && contains(failure, "pipeline mode")));
  }
  REQUIRE(PQexitPipelineMode(guest.postgres.get()) == 1);
  for (const std::string& call : calls) CHECK(failure_of(call, guest) == "none");
}
#endif

TEST_CASE_METHOD(PostgresGuestCalls, "postgres: a busy connection is refused, and goes on") {
  PGconn* const connection = guest.postgres.get();
  const auto check_refusals = [&] {
    for (const std::string& call : calls) REQUIRE(contains(failure_of(call, guest), "is busy"));
  };
  const auto result = [&] { return mq::detail::Rows{PQgetResult(connection)}; };
  for (const char* const begin : {"", "BEGIN"}) {
    guest.run(begin);
    REQUIRE(PQsendQuery(connection, "SELECT 'unread'") == 1);
    check_refusals();
    CHECK((result().text(0, 0) == "unread" && !result().get()));

    guest.run("COPY own FROM STDIN");
    check_refusals();
    CHECK((PQputCopyData(connection, "7\n", 2) == 1 && PQputCopyEnd(connection, nullptr) == 1));
    CHECK((PQresultStatus(result().get()) == PGRES_COMMAND_OK && !result().get()));
  }
  guest.run("COMMIT");
  CHECK(user.run("SELECT sum(n) FROM own") == "14");
}

TEST_CASE_METHOD(PostgresGuestCalls, "postgres: a refusal or a success leaves the settings alone") {
  queue.set_options({1h, 10, 1, 5});
  held.at(0).complete();
  for (const std::string level : {"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"}) {
    guest.run("BEGIN ISOLATION LEVEL " + level +
              "; SET LOCAL search_path = ''; SET LOCAL lock_timeout = '77s'; SAVEPOINT mine");
    const std::string settings = settings_of(guest);
    CHECK_THROWS_AS(guest.send(broker, queue, {"full", "id"}), QueueFull);
    CHECK_THROWS_AS(guest.send(broker, queue, {"too long"}), std::invalid_argument);
    guest.complete(broker, held.at(1));
    CHECK_THROWS_AS(guest.complete(broker, held.at(1)), mq::LockLost);
    guest.run("SELECT public.activo_enqueue('q', 'fits')");
    CHECK(settings_of(guest) == settings);
    CHECK(
        contains(thrown_by([&] { guest.run("SELECT public.activo_enqueue('q', '')"); }), "limit"));
    guest.run("ROLLBACK TO mine");
    CHECK(settings_of(guest) == settings);
    guest.run("COMMIT");
  }
  CHECK(tally(queue) == "0/1/0/0");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: a rollback to a savepoint is not taken for a commit") {
  const mq::Queue queue = broker.open("q");
  queue.send(mq::Message{"job"});
  const auto handler = [&](mq::Delivery& job) {
    user.run("BEGIN; SAVEPOINT mine");
    user.complete(broker, job);
    user.run("ROLLBACK TO mine; COMMIT");
    queue.purge(mq::State::locked);
  };
  mq::detail::checks::Reports reports;
  mq::Processor processor{queue, handler, reports.options(1)};
  REQUIRE(eventually([&] { return !reports.of("job").empty(); }));
  processor.stop();
  CHECK(reports.of("job") == "l1");
  set_clock(24h * 365 * 300);
  CHECK(tally(queue) == "0/0/0/0");
  CHECK(user.run("SELECT count(*) FROM activo_messages") == "0");
}

TEST_CASE_METHOD(PostgresGuestCalls, "postgres: tables that have gone are named as the cause") {
  server.ask("SET client_min_messages = error; DROP SCHEMA public CASCADE", "app");
  CHECK_THROWS_AS(guest.send(broker, queue, {}), mq::QueueGone);
  guest.run("BEGIN");
  CHECK_THROWS_AS(guest.send(broker, queue, {}), mq::TransactionLost);
}

TEST_CASE("postgres: a transaction that has sent cannot be prepared, as the docs say") {
  CHECK(contains(read_file(ACTIVO_DOCS "/transactions.md"), "`PREPARE TRANSACTION`"));
  const Postgres server{"fsync = off\nshared_buffers = 16MB\nmax_prepared_transactions = 1"};
  mq::PostgresBroker broker{server.address()};
  const mq::Queue queue = broker.open("q");
  const UserConnection user{server.address()};
  user.run("BEGIN");
  user.send(broker, queue, {"never sent"});
  CHECK(contains(thrown_by([&] { user.run("PREPARE TRANSACTION 'mine'"); }), "NOTIFY"));
  queue.send(mq::Message{"job"});
  mq::Delivery job = queue.receive(0s).value();
  user.run("BEGIN");
  user.complete(broker, job);
  user.run("PREPARE TRANSACTION 'mine'");
  CHECK(contains(thrown_by([&] { job.abandon(); }), "still open"));
  user.run("COMMIT PREPARED 'mine'");
  CHECK(mq::detail::checks::tally(queue) == "0/0/0/0");
}
