// Databases of formats 1 and 2.
#include "migrated_lock.hpp"
#include "postgres_fixture.hpp"
#include "released/0.1.0/stored_queues.hpp"

namespace {

struct Migrating : PostgresFixture {
  void load(const std::string& release) const {
    UserConnection{server.address()}.run(
        read_file(ACTIVO_RELEASED "/" + release + "/stored/postgres.sql"));
  }

  // What 0.2.0 left behind when it migrated format 1.
  void add_what_format_1_left() const {
    user.run(R"(
      CREATE FUNCTION activo_catch_up(q int8) RETURNS void LANGUAGE sql AS '';
      CREATE FUNCTION activo_requeue(int8, int8[], int8[], bytea[]) RETURNS void LANGUAGE sql AS '';
      CREATE FUNCTION activo_claim(int8, int8, int8, int8, int8) RETURNS void LANGUAGE sql AS '')");
  }

  // Makes the calls while a migration has the tables locked, and returns their errors.
  Words errors_during_a_migration(const Words& calls) {
    user.run(obstacle);
    std::thread migration{[&] { thrown_by([&] { broker.queues(); }); }};
    CHECK_NOTHROW(server.await_waiters(1));
    Words errors(calls.size());
    std::thread old{[&] {
      on_threads(static_cast<int>(calls.size()), [&](int i) {
        const auto place = static_cast<std::size_t>(i);
        errors[place] = thrown_by([&] { UserConnection{server.address()}.run(calls[place]); });
      });
    }};
    CHECK_NOTHROW(server.await_waiters(1 + static_cast<int>(calls.size())));
    user.run("ROLLBACK");
    migration.join();
    old.join();
    return errors;
  }

  // One of a migration's last steps, after all the tables have been changed, waits for this.
  static constexpr const char* obstacle =
      "BEGIN; CREATE FUNCTION activo_has_changed(int8) RETURNS int LANGUAGE sql AS 'SELECT 0'";
};

struct OldDatabase : Migrating {
  OldDatabase() { load("0.1.0"); }
};

// Calls of the server's functions, as release 0.1.0 makes them.
const char* const old_send =
    "SELECT activo_send(1, true, '{0}', '{\"\"}', '{\"\"}', '{0}', '{0}', '{1:01:01:00:0:0:0:}', "
    "'{old}')";
const char* const old_claim = "SELECT * FROM activo_claim(1, 7, 7, 10, 1000)";

}  // namespace

TEST_CASE_METHOD(OldDatabase, "postgres: many can migrate at once") {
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
}

TEST_CASE_METHOD(Migrating,
                 "postgres: a lock from before a migration has a time, and can be released") {
  load(GENERATE("0.1.0", "0.2.0"));
  check_a_migrated_lock(broker.open("lasting"));
}

TEST_CASE_METHOD(Migrating, "postgres: a migration leaves just what a new database gets") {
  SECTION("from format 1") { load("0.1.0"); }
  SECTION("from format 2") { load("0.2.0"); }
  SECTION("from format 1 by way of format 2") { load("0.2.0"), add_what_format_1_left(); }
  broker.queues();
  server.ask("CREATE SCHEMA fresh AUTHORIZATION app", "app");
  mq::PostgresBroker{server.address() + "?options=-csearch_path%3Dfresh"}.open("q");
  const auto shape_of = [&](const std::string& schema) {
    return server.ask(
        "SET search_path = " + schema + R"(; SELECT string_agg(line, E'\n' ORDER BY line) FROM (
      SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default,
                       is_identity, identity_start)
        FROM information_schema.columns WHERE table_schema = current_schema()
      UNION SELECT tablename || split_part(indexdef, 'USING', 2) FROM pg_indexes
        WHERE schemaname = current_schema()
      UNION SELECT concat_ws(' ', relname, relreplident, tgname, tgtype)
        FROM pg_class c LEFT JOIN pg_trigger ON tgrelid = c.oid
        WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
      UNION SELECT proname || md5(prosrc) || coalesce(cardinality(proconfig), 0) FROM pg_proc
        WHERE pronamespace = current_schema()::regnamespace) lines(line))",
        "app");
  };
  CHECK(shape_of("public") == shape_of("fresh"));
}

TEST_CASE_METHOD(OldDatabase,
                 "postgres: a migration that is killed half-way leaves the tables as they were") {
  user.run(obstacle);
  {
    const Process worker{{ACTIVO_MQ_WORKER, server.address()}};
    server.await_waiters(1);
  }
  user.run("ROLLBACK");
  CHECK(user.run("SELECT version FROM activo_format") == "1");
  released::check_stored_queues(broker);
}

TEST_CASE_METHOD(
    OldDatabase,
    "postgres: the calls of a 0.1.0 worker fail after a migration, also those under way") {
  for (const std::string& error : errors_during_a_migration({old_send, old_claim}))
    CHECK(contains(error, "ERROR"));
  for (const char* call : {old_send, old_claim, "SELECT activo_catch_up(1)"})
    CHECK(contains(thrown_by([&] { user.run(call); }), "does not exist"));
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
  mq::PostgresBroker worker{server.address_of("worker")};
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

TEST_CASE_METHOD(Migrating,
                 "postgres: the calls of a 0.2.0 worker fail after a migration, but not SQL's") {
  load("0.2.0");
  const std::string queue = user.run(
      "SELECT identity || ', ' || revision || ', 60000' FROM activo_queues WHERE name = 'emptied'");
  const Words old_calls{
      "INSERT INTO activo_messages (queue, sent, stage, id, priority, head, body) SELECT "
      "(activo_enter(" +
          queue + ")).id, 0, 0, '', 0, '', ''",
      "SELECT activo_claim(" + queue + ", 7, 7, 10)", "SELECT activo_counts(" + queue + ")",
      "SELECT revision FROM activo_queues"};
  const Words errors =
      errors_during_a_migration(old_calls + Words{"SELECT activo_enqueue('emptied', 'from SQL')"});
  for (std::size_t i = 0; i < old_calls.size(); ++i) {
    CHECK(contains(errors[i], "ERROR"));
    CHECK_THROWS(user.run(old_calls[i]));
  }
  CHECK_THROWS(user.run("SELECT activo_complete_in(1, 1, 1)"));
  CHECK_THROWS(user.run("SELECT activo_send_in(1, 0::int8, '', '', 0, 0, '', '')"));
  CHECK(drain(broker.open("emptied")) == "from SQL");
}

TEST_CASE_METHOD(Migrating, "postgres: a role that only sends gets no new right in a migration") {
  server.ask("CREATE ROLE sender LOGIN PASSWORD 'secret'");
  SECTION("from format 1") {
    load("0.1.0");
    user.run("GRANT UPDATE (length) ON activo_queues TO sender");
  }
  SECTION("and loses those that 0.2.0 gave it") {
    load("0.2.0"), add_what_format_1_left();
    user.run("GRANT ALL ON activo_lengths, activo_receivers, activo_schedules TO sender");
  }
  user.run(R"(GRANT SELECT ON activo_format, activo_queues TO sender;
              GRANT INSERT ON activo_messages TO sender)");
  const mq::Queue queue = broker.open("limited", {60s, 10, 1});
  CHECK(user.run(R"(SELECT count(*) FROM unnest('{activo_schedules, activo_receivers}'::text[]) t
    WHERE has_table_privilege('sender', t, 'SELECT, INSERT, UPDATE, DELETE'))") == "0");
  const mq::Queue sending = mq::PostgresBroker{server.address_of("sender")}.open("limited");
  sending.send(mq::Message{"sent"});
  CHECK_THROWS_AS(sending.send(mq::Message{}), QueueFull);
  CHECK(drain(queue) == "sent");
}

TEST_CASE_METHOD(Migrating,
                 "postgres: a migration keeps the grants on functions, and what depends on them") {
  load("0.2.0");
  server.ask("CREATE ROLE worker LOGIN PASSWORD 'secret'; CREATE ROLE stranger");
  user.run(R"(
    CREATE VIEW sending AS SELECT activo_enqueue('emptied', 'through a view');
    CREATE FUNCTION activo_of_my_own() RETURNS int LANGUAGE sql AS 'SELECT 7';
    REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO worker;
    GRANT EXECUTE ON FUNCTION activo_enqueue_version TO stranger;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO worker)");
  broker.queues();
  CHECK(user.run(R"(SELECT string_agg(proname, ',') FROM pg_proc WHERE proname LIKE 'activo%'
    AND has_function_privilege('stranger', oid, 'EXECUTE'))") == "activo_enqueue_version");
  const UserConnection worker{server.address_of("worker")};
  CHECK(worker.run("SELECT activo_of_my_own() FROM sending WHERE activo_enqueue") == "7");
  CHECK(drain(mq::PostgresBroker{server.address_of("worker")}.open("emptied")) == "through a view");
}
