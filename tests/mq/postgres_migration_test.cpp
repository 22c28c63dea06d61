// Databases of format 1.
#include "released/0.1.0/stored_queues.hpp"
#include "support/postgres.hpp"
#include "user_connection.hpp"

namespace {

struct OldDatabase {
  OldDatabase() {
    UserConnection{server.address()}.run(read_file(ACTIVO_RELEASED "/0.1.0/stored/postgres.sql"));
  }

  void await_waiters(const char* count) const {
    REQUIRE(eventually(
        [&] { return server.ask("SELECT count(*) FROM pg_locks WHERE NOT granted") == count; }));
  }

  Postgres server;
  mq::PostgresBroker broker{server.address()};
};

// Calls of the server's functions, as release 0.1.0 makes them.
const char* const old_send =
    "SELECT activo_send(1, true, '{0}', '{\"\"}', '{\"\"}', '{0}', '{0}', '{1:01:01:00:0:0:0:}', "
    "'{old}')";
const char* const old_claim = "SELECT * FROM activo_claim(1, 7, 7, 10, 1000)";

}  // namespace

TEST_CASE_METHOD(OldDatabase,
                 "postgres: many can migrate at once, to the tables that a new database gets") {
  server.ask(
      "UPDATE activo_messages SET head = '99' WHERE id = (SELECT max(id) FROM activo_messages)",
      "app");
  std::atomic<int> opened{0};
  on_threads(6, [&](int) {
    thrown_by([&] { opened += mq::PostgresBroker{server.address()}.queues().size() == 2 ? 1 : 0; });
  });
  CHECK(opened == 6);
  CHECK(broker.open("lasting").find(released::Samples{}.locked.id).value().state ==
        mq::State::locked);
  server.ask("CREATE SCHEMA fresh AUTHORIZATION app", "app");
  mq::PostgresBroker{server.address() + "?options=-csearch_path%3Dfresh"}.open("q");
  const auto shape_of = [&](const std::string& schema) {
    return server.ask(
        "SET search_path = " + schema + R"(; SELECT string_agg(line, E'\n' ORDER BY line) FROM (
      SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default,
                       is_identity)
        FROM information_schema.columns WHERE table_schema = current_schema()
      UNION SELECT tablename || split_part(indexdef, 'USING', 2) FROM pg_indexes
        WHERE schemaname = current_schema()
      UNION SELECT proname || md5(prosrc) || coalesce(cardinality(proconfig), 0) FROM pg_proc
        WHERE pronamespace = current_schema()::regnamespace
          AND prosrc NOT LIKE '%newer release%') lines(line))",
        "app");
  };
  CHECK(shape_of("public") == shape_of("fresh"));
}

TEST_CASE_METHOD(OldDatabase,
                 "postgres: a migration that is killed half-way leaves the tables as they were") {
  // The migration's last step, which comes after all the tables have been changed, has to wait for
  // this transaction.
  const UserConnection obstacle{server.address()};
  obstacle.run(
      "BEGIN; CREATE FUNCTION activo_enqueue_version() RETURNS int LANGUAGE sql AS 'SELECT 0'");
  {
    const Process worker{{ACTIVO_MQ_WORKER, server.address()}};
    await_waiters("1");
  }
  obstacle.run("ROLLBACK");
  CHECK(obstacle.run("SELECT version FROM activo_format") == "1");
  released::check_stored_queues(broker);
}

TEST_CASE_METHOD(
    OldDatabase,
    "postgres: the calls of a 0.1.0 worker fail after a migration, also those under way") {
  const UserConnection obstacle{server.address()};
  obstacle.run(
      "BEGIN; CREATE FUNCTION activo_enqueue_version() RETURNS int LANGUAGE sql AS 'SELECT 0'");
  std::thread migration{[&] { thrown_by([&] { broker.queues(); }); }};
  await_waiters("1");
  std::array<std::string, 2> errors;
  std::thread old{[&] {
    on_threads(2, [&](int i) {
      errors.at(static_cast<std::size_t>(i)) =
          thrown_by([&] { UserConnection{server.address()}.run(i == 0 ? old_send : old_claim); });
    });
  }};
  await_waiters("3");
  obstacle.run("ROLLBACK");
  migration.join();
  old.join();
  for (const std::string& error : errors) CHECK(contains(error, "ERROR"));
  for (const char* call : {old_send, old_claim, "SELECT activo_catch_up(1)"})
    CHECK(contains(thrown_by([&] { obstacle.run(call); }), "need a newer release of activo"));
  released::check_stored_queues(broker);
}

TEST_CASE_METHOD(OldDatabase,
                 "postgres: a migration keeps the owner and the grants, and needs the owner") {
  server.ask(
      "CREATE ROLE worker LOGIN PASSWORD 'secret'; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL "
      "TABLES IN SCHEMA public TO worker",
      "app");
  server.ask(R"(CREATE ROLE reader LOGIN PASSWORD 'secret';
    GRANT SELECT, UPDATE, DELETE ON activo_format, activo_queues, activo_messages TO reader)",
             "app");
  mq::PostgresBroker worker{"postgresql://worker:secret@" + server.host() + "/app"};
  CHECK(contains(thrown_by([&] { worker.open("lasting"); }), "only their owner app can migrate"));
  mq::PostgresBroker{"postgresql://admin@" + server.host() + "/app"}.queues();
  CHECK(
      server.ask(
          "SELECT string_agg(DISTINCT tableowner, ',') FROM pg_tables WHERE schemaname = 'public'",
          "app") == "app");
  released::check_stored_queues(worker);

  // This role never sends.
  const mq::Queue queue =
      mq::PostgresBroker{"postgresql://reader:secret@" + server.host() + "/app"}.open("lapsed");
  broker.open("lapsed").send(released::sample("new", 0, "session"));
  queue.receive(0s).value().complete();
  for (int claims = 0; claims < 64; ++claims) CHECK(!queue.receive(0s));
}
