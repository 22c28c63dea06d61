#include <sys/resource.h>

#include "deadly.hpp"
#include "limited_load.hpp"
#include "link.hpp"
#include "load.hpp"
#include "model.hpp"

TEST_CASE("postgres: it conforms") {
  const Postgres server;
  mq::PostgresBroker broker{server.address()};
  conform(broker);
}

TEST_CASE("postgres: partitions on two servers conform") {
  const Postgres first;
  const Postgres second;
  mq::PartitionedBroker broker{{std::make_shared<mq::PostgresBroker>(first.address()),
                                std::make_shared<mq::PostgresBroker>(second.address())}};
  conform(broker, true);
}

TEST_CASE("postgres: it does what a model does") {
  const Postgres server;
  mq::PostgresBroker broker{server.address()};
  check_against_the_model(broker, 5);
}

TEST_CASE("postgres: other processes follow a queue's changes") {
  const Postgres server;
  check_that_others_follow_changes(server.address());
}

TEST_CASE("postgres: a worker whose clock is wrong renews its locks by the server's") {
  const Postgres server;
  const Scratch scratch;
  const mq::Queue queue = mq::PostgresBroker{server.address()}.open("q", {2s});
  queue.send(mq::Message{"endless"});
  Process worker{{ACTIVO_MQ_WORKER, server.address(), scratch / "log", GENERATE("-3600", "3600")}};
  REQUIRE(eventually([&] { return !read_file(scratch / "log").empty(); }));
  CHECK(!queue.receive(3s));
  CHECK(read_file(scratch / "log") == "endless 1\n");
  worker.kill(SIGKILL);
  CHECK(queue.receive(30s).has_value());
}

TEST_CASE("postgres: many can make the tables at once, and newer ones are refused") {
  const Postgres server;
  check_that_all_can_open_at_once(server.address());
  server.ask("UPDATE activo_format SET version = 4", "app");
  CHECK(contains(thrown_by([&] { mq::PostgresBroker{server.address()}.open("q"); }),
                 "newer release"));
}

TEST_CASE("postgres: no error shows a password") {
  const Postgres server;
  const std::string host = server.host();
  for (const std::string& address :
       {"postgresql://app:hidden@" + host + "/app", "postgresql://app:hid%zzden@" + host,
        "postgresql://app:hidden/x@" + host, "postgresql://app:x@hidden@" + host,
        "postgresql://app:12/hidden@" + host, std::string{"host=127.0.0.1 password=a hidden"},
        "postgresql://" + host + "?user=app?password=hidden&password=x",
        "host=127.0.0.1 port=" + std::to_string(server.port()) + " sslmode= Password=hidden"}) {
    const std::string error = thrown_by([&] { mq::PostgresBroker{address}.open("q"); });
    CHECK(contains(error, "PostgresBroker: "));
    CHECK(!contains(error, "hid"));
  }
}

TEST_CASE("postgres: many that expire at once are not delivered, and their rows are vacuumed") {
  const Postgres server;
  const mq::Queue queue = mq::PostgresBroker{server.address()}.open("q");
  std::vector<mq::Message> messages(1100);
  for (mq::Message& message : messages) message.time_to_live = 1ms;
  messages.push_back({"alive"});
  queue.send(messages);
  const char* const alive = "SELECT count(*) FROM activo_messages WHERE expires >= activo_now()";
  REQUIRE(eventually([&] { return server.ask(alive, "app") == "0"; }));
  CHECK(queue.receive(0s).value().message().body == "alive");

  const auto pool = std::make_shared<mq::detail::PostgresPool>(server.address(), 1, 10s);
  mq::detail::PostgresVacuum{pool}.count(20'000);
  const char* const vacuums = "SELECT sum(vacuum_count) FROM pg_stat_user_tables";
  CHECK(eventually([&] { return server.ask(vacuums, "app") == "1"; }));
}

TEST_CASE("postgres: a deadlock is tried again, and a server that takes no writes is left") {
  Postgres server;
  const auto pool = std::make_shared<mq::detail::PostgresPool>(server.address(), 1, 10s);
  int tries = 0;
  const auto fail_with = [&](const std::string& code) {
    pool->use([&](mq::detail::PostgresConnection& connection) {
      ++tries;
      connection.script("DO $$ BEGIN RAISE WARNING 'unseen'; RAISE SQLSTATE '" + code +
                        "'; END $$");
    });
  };
  const auto backend = [&] { return pool->run("SELECT pg_backend_pid()", {}).number(0, 0); };
  const std::int64_t first = backend();
  CHECK_THROWS_AS(fail_with("40P01"), mq::BrokerError);
  CHECK((tries == 5 && backend() == first));
  CHECK_THROWS_AS(fail_with("25006"), mq::BrokerError);
  CHECK(backend() != first);

  mq::detail::PostgresPool exhausted{server.address(), 0, 1ms};
  CHECK(contains(thrown_by([&] { exhausted.run("SELECT", {}); }), "no connection came free"));
  server.stop(SIGQUIT);
  mq::detail::PostgresVacuum{pool}.count(20'000);
  CHECK_THROWS_AS(backend(), mq::BrokerError);
}

// The sanitizers need descriptors of their own.
#ifndef ACTIVO_SANITIZED
TEST_CASE("postgres: a lack of file descriptors is an error that passes") {
  const Postgres server;
  mq::PostgresBroker broker{server.address()};
  const int lowest_free = dup(STDIN_FILENO);
  close(lowest_free);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit one_more{static_cast<rlim_t>(lowest_free) + 1, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &one_more);
  const std::string thrown = thrown_by([&] { broker.open("q"); });
  setrlimit(RLIMIT_NOFILE, &usual);
  CAPTURE(thrown);
  CHECK(contains(thrown, "cannot make a pipe"));
  CHECK(broker.open("q").counts().ready == 0);
}
#endif

TEST_CASE("postgres: it works over TLS") {
  Postgres server;
  const std::string address = server.address() + "?sslmode=require";
  CHECK_THROWS_AS(mq::PostgresBroker{address}.open("q"), mq::BrokerError);
  server.run({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
              "-keyout", "data/server.key", "-out", "data/server.crt"});
  server.configure("ssl = on");
  server.stop(SIGINT);
  server.start();
  const mq::Queue queue = mq::PostgresBroker{address}.open("q");
  const std::string body(1'000'000, 'x');
  queue.send(std::vector<mq::Message>(16, {body}));  // More than the socket takes at once.
  CHECK((queue.receive(0s)->message().body == body));
}

TEST_CASE("postgres: a hundred idle workers share a few connections, and wake through LISTEN") {
  const Postgres server;
  const mq::Queue queue = mq::PostgresBroker{server.address(), {4, 10s, 1h}}.open("q");
  std::atomic<int> handled{0};
  const mq::Processor processor{queue, [&](mq::Delivery& d) { d.complete(), ++handled; }, {100}};
  for (int round = 1; round <= 3; ++round) {
    const char* const all_idle =
        "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND state <> 'idle'";
    REQUIRE(eventually([&] { return server.ask(all_idle) == "0"; }));
    const mq::Queue elsewhere = mq::PostgresBroker{server.address()}.open("q");
    elsewhere.send(std::vector<mq::Message>(300));
    REQUIRE(eventually([&] { return handled == 300 * round; }));
  }
  const char* const connections = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'";
  CHECK(eventually([&] { return std::stoi(server.ask(connections)) <= 5; }));
}

TEST_CASE("postgres: a send on a dead link ends, and says that its outcome is unknown") {
  const Postgres server;
  ShakyLink link{server.port()};
  const mq::Queue queue = broker_at(link.address())->open("q");
  link.stall();
  CHECK_THROWS_AS(queue.send(mq::Message{"a", "id"}), mq::OutcomeUnknown);
  queue.send(mq::Message{"a", "id"});
  CHECK(queue.counts().ready == 1);
}

TEST_CASE("postgres: a message that kills its workers ends dead") {
  const Postgres server;
  check_that_a_deadly_message_ends_dead(server.address());
}

TEST_CASE("postgres: two deadly jobs among 500 are the only dead letters") {
  const Postgres server;
  check_that_only_deadly_jobs_die(server.address());
}

TEST_CASE("postgres: a deadly job takes none of the 50 beside it along") {
  const Postgres server;
  check_that_a_crowd_survives(server.address());
}

TEST_CASE("postgres: nothing is lost or reordered when workers are killed") {
  const Postgres server;
  Load load{server.address()};
  load.run(4000, 10, [&](int) { load.kill_a_worker(); });
}

TEST_CASE("postgres: nothing is lost or reordered when the server is killed") {
  Postgres server;
  Load load{server.address()};
  load.run(3000, 3, [&](int) {
    server.stop(SIGKILL);
    server.start();
  });
  CHECK(load.a_worker_heard_of("PostgresBroker"));
}

TEST_CASE("postgres: nothing is lost or reordered when connections are cut or stall") {
  const Postgres server;
  ShakyLink link{server.port()};
  Load load{link.address()};
  load.run(4000, 4, [&](int round) { round % 2 == 0 ? link.cut() : link.stall(); });
  CHECK(load.a_worker_heard_of("has not answered"));
}

TEST_CASE("postgres: nothing is lost or reordered when the standby takes over") {
  Postgres primary;
  const Postgres standby{&primary};
  Load load{Postgres::address_at(primary.host() + ',' + standby.host())};
  load.run(4000, 4, [&](int round) {
    if (round != 1) return;
    primary.stop(SIGKILL);
    REQUIRE(standby.ask("SELECT pg_promote()") == "t");
  });
}

#ifdef ACTIVO_JOBS
TEST_CASE("postgres: activo-jobs takes a server, also as one of several partitions") {
  const Postgres server;
  const Scratch scratch;
  Words jobs{ACTIVO_JOBS, "--broker", server.address()};
  if (GENERATE(false, true)) jobs = jobs + Words{"--broker", scratch / "jobs.db"};
  fs::create_directory(scratch / "to");
  for (const char* name : {"a", "b"}) write_file(scratch / name, name);
  CHECK(Process{jobs + Words{"add", scratch / "a", scratch / "b", scratch / "to"}}.wait().code ==
        0);
  CHECK(contains(Process{jobs + Words{"status", "--json"}}.wait().out, R"("backlog":2,)"));
  CHECK(lines_of(Process{jobs + Words{"work", "--until-empty"}}.wait().out).size() == 2);
  CHECK(read_file(scratch / "to/a") + read_file(scratch / "to/b") == "ab");
}
#endif

TEST_CASE("postgres: limits, pauses and results hold while workers are killed at random") {
  const Postgres server;
  LimitedLoad{server.address()}.run();
}
