// Databases that are published, restored, replicated or renamed.
#include "postgres_fixture.hpp"

namespace {

struct Copying {
  Copying() { source.ask("CREATE PUBLICATION everything FOR ALL TABLES", "app"); }

  void load(const std::string& release) const {
    UserConnection{source.address()}.run(
        read_file(ACTIVO_RELEASED "/" + release + "/stored/postgres.sql"));
  }

  void copy_schema_to(const std::string& address) const {
    source.run(
        {"pg_dump", "--schema-only", "--no-publications", "-f", "schema.sql", source.address()});
    source.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "schema.sql", address});
  }

  // Updates and deletes in every table but that of the format.
  static void use_every_table(mq::Broker& broker) {
    const mq::Queue queue = broker.open("daily", {60s, 10, 9});
    queue.send({{"a", "a", {}, {}, "s"}, {"b", "b", {}, {}, "s"}});
    queue.send_every("rarely", 24h * 365 * 99, {});
    queue.receive(0s).value().dead_letter("");
    CHECK(queue.requeue_dead_letters() == 1);
    queue.set_options({});
    CHECK(mq::detail::checks::drain(queue) == "ba");
    CHECK(broker.remove("daily"));
  }

  Postgres source{"fsync = off\nshared_buffers = 16MB\nwal_level = logical"};
};

}  // namespace

TEST_CASE_METHOD(Copying, "postgres: it works under a publication of all tables") {
  SECTION("a new database") {}
  SECTION("format 1") { load("0.1.0"); }
  SECTION("format 2") { load("0.2.0"); }
  mq::PostgresBroker broker{source.address()};
  use_every_table(broker);
  CHECK(source.ask("UPDATE activo_format SET version = version RETURNING version", "app") == "3");
}

TEST_CASE_METHOD(Copying, "postgres: it works on a restore of the schema alone") {
  SECTION("this format") { mq::PostgresBroker{source.address()}.open("q"); }
  SECTION("format 1") { load("0.1.0"); }
  SECTION("format 2") { load("0.2.0"); }
  source.ask("CREATE DATABASE copy OWNER app");
  const std::string copy = source.address() + "?dbname=copy";
  copy_schema_to(copy);
  mq::PostgresBroker broker{copy};
  CHECK(broker.queues().empty());
  use_every_table(broker);

  source.ask("ALTER TABLE activo_format ALTER version SET DEFAULT 4", "copy");
  CHECK(contains(thrown_by([&] { broker.queues(); }), "newer release"));
}

TEST_CASE_METHOD(Copying, "postgres: numbers go on growing after a cut-over to a logical replica") {
  const Postgres replica;
  const mq::Queue before = mq::PostgresBroker{source.address()}.open("q", {60s, 10, 99});
  const bool sends_first = GENERATE(true, false);
  if (sends_first) {
    copy_schema_to(replica.address());
  } else {
    mq::PostgresBroker maker{replica.address()};
    maker.open("unused"), maker.remove("unused");
  }
  replica.ask(R"(CREATE ROLE producer LOGIN PASSWORD 'secret';
    GRANT SELECT ON activo_format, activo_queues TO producer;
    GRANT INSERT ON activo_messages TO producer; GRANT ALL ON activo_lengths TO producer)",
              "app");
  before.send({{"dead"}, {"a"}, {"completed", "last", {}, Priority::high}});
  const std::int64_t last = before.find("last").value().number;
  before.receive(0s).value().complete();
  before.receive(0s).value().dead_letter("");
  replica.ask("ALTER ROLE admin SET client_min_messages = warning");
  replica.ask("CREATE SUBSCRIPTION everything CONNECTION 'postgresql://admin@" + source.host() +
                  "/app' PUBLICATION everything",
              "app");
  REQUIRE(eventually([&] {
    return replica.ask("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel",
                       "app") == "t";
  }));
  replica.ask("DROP SUBSCRIPTION everything", "app");

  std::atomic<int> sent{0};
  const auto send = [&] {
    on_threads(3, [&](int) {
      thrown_by([&] {
        UserConnection{replica.address_of("producer")}.run(
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT activo_enqueue('q', 'b'); COMMIT");
        ++sent;
      });
    });
  };
  if (sends_first) send();
  mq::PostgresBroker broker{replica.address()};
  const mq::Queue after = broker.open("q");
  CHECK(after.requeue_dead_letters() == 1);
  if (!sends_first) send();
  CHECK(sent == 3);
  CHECK(after.peek(mq::State::ready, 9, last).size() == 4);
  use_every_table(broker);
  CHECK(mq::detail::checks::drain(after) == (sends_first ? "abbbdead" : "adeadbbb"));
}

TEST_CASE_METHOD(Copying, "postgres: a migration mends numbers that have started again") {
  load("0.2.0");
  source.ask("ALTER TABLE activo_messages ALTER number RESTART", "app");
  const std::int64_t last =
      std::stoll(source.ask("SELECT max(number) FROM activo_messages", "app"));
  const mq::Queue queue = mq::PostgresBroker{source.address()}.open("q");
  queue.send(mq::Message{"", "id"});
  CHECK(queue.find("id").value().number > last);
}

TEST_CASE_METHOD(PostgresFixture, "postgres: a renamed schema does not send to its old name") {
  const auto broker_in = [&](const std::string& schema, const std::string& role = "app") {
    return mq::PostgresBroker{server.address_of(role) + "?options=-csearch_path%3D" + schema};
  };
  server.ask("CREATE ROLE worker LOGIN PASSWORD 'secret'");
  user.run("CREATE SCHEMA old");
  broker_in("old").open("q");
  user.run(R"(ALTER SCHEMA old RENAME TO "New"; CREATE SCHEMA old;
    GRANT USAGE ON SCHEMA "New" TO worker; GRANT ALL ON ALL TABLES IN SCHEMA "New" TO worker)");
  const mq::Queue other = broker_in("old").open("q");
  CHECK(contains(thrown_by([&] { broker_in("%22New%22", "worker").open("q"); }), "renamed"));
  const mq::Queue queue = broker_in("%22New%22").open("q");
  user.run(R"(SELECT "New".activo_enqueue('q', 'a'))");
  user.send(broker, broker_in("%22New%22", "worker").open("q"), {"b"});
  CHECK((drain(queue) == "ab" && drain(other).empty()));
}
