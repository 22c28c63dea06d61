// Users' transactions, producers in plain SQL, and the least that a producer must be granted.
#include "postgres_fixture.hpp"
#include "transactions.hpp"

namespace {

struct WithUser : PostgresFixture {
  // The SQL block in docs/postgres.md that begins with these words.
  static std::string documented(const std::string& words) {
    const std::string page = read_file(ACTIVO_DOCS "/postgres.md");
    const std::size_t start = page.find("```sql\n" + words);
    REQUIRE(start != std::string::npos);
    return page.substr(start + 7, page.find("```", start + 7) - start - 7);
  }

  std::string refusal_of(const std::string& arguments) const {
    return thrown_by([&] { user.run("SELECT activo_enqueue(" + arguments + ")"); });
  }
};

}  // namespace

TEST_CASE("postgres: a transaction holds a job and its effect") {
  const Postgres server;
  Transactions{server.address()}.check_all();
}

TEST_CASE("postgres: a balance is exact when its workers are killed at random") {
  const Postgres server;
  Transactions{server.address()}.check_that_a_balance_is_exact();
}

// If any call waited for the transaction, it would end in a BrokerError.
TEST_CASE_METHOD(WithUser, "postgres: an open transaction holds up no consumer of other messages") {
  using mq::detail::checks::in_session;
  const mq::Queue queue = broker.open("q", {60s, 10, 1000});
  queue.send({in_session("held", "1"), in_session("held", "2"), in_session("s", "a"),
              in_session("s", "b")});
  mq::Delivery held = queue.receive(0s).value();
  user.run(GENERATE("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ"));
  user.complete(broker, held);
  for (int i = 0; i < 300; ++i) user.send(broker, queue, in_session(std::to_string(i), "."));
  user.send(broker, queue, in_session("s", "d"));
  queue.send({in_session("s", "c"), in_session("held", "3"), {"x"}});
  CHECK(contains(thrown_by([&] { held.complete(); }), "still open"));
  CHECK(mq::detail::checks::drain(queue) == "abcx");
  queue.send(in_session("s", "e"));
  mq::Delivery front = queue.receive(0s).value();
  queue.set_options({60s, 9, 1000});
  user.run("COMMIT");
  // "d" has the lower number, but came too late to be first.
  std::vector<mq::Delivery> others = queue.receive(999, 0s);
  CHECK((others.size() == 301 && others[0].message().body == "2"));
  queue.complete(others);
  front.complete();
  CHECK(mq::detail::checks::drain(queue) == "d3");
  CHECK(user.run("SELECT sum(part) FROM activo_lengths") == "0");
}

TEST_CASE_METHOD(WithUser,
                 "postgres: a queue is not deleted under a transaction, nor sent to after") {
  const mq::Queue queue = broker.open("q");
  queue.send(mq::Message{"kept"});
  user.run("BEGIN");
  user.send(broker, queue, {"a"});
  mq::PostgresBroker impatient{server.address(), {1, 2s}};
  CHECK(contains(thrown_by([&] { impatient.remove("q"); }), "lock timeout"));
  user.run("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  CHECK(queue.counts().ready == 2);
  CHECK(broker.remove("q"));
  CHECK(contains(thrown_by([&] { user.send(broker, queue, {"lost"}); }), "SQLSTATE 40001"));
  user.run("ROLLBACK");
  CHECK(user.run("SELECT count(*) FROM activo_messages") == "0");
}

TEST_CASE_METHOD(WithUser, "postgres: psql sends as the docs show, and wakes a consumer") {
  const mq::Queue queue = broker.open("emails");
  const Promise<mq::Message> got;
  const mq::Processor processor{queue, [&](mq::Delivery& d) { got.set_value(d.message()); }};
  user.run("CREATE TABLE orders (id int, customer text)");
  const char* const asleep = R"(SELECT count(*) FROM pg_stat_activity WHERE state = 'idle'
    AND (query LIKE 'LISTEN%' OR query LIKE '%activo_claim%') AND now() - state_change > '200 ms')";
  REQUIRE(eventually([&] { return std::stoi(server.ask(asleep)) >= 2; }));
  server.run({"psql", "-X", "-v", "ON_ERROR_STOP=1", "-c", documented("BEGIN"), server.address()});
  REQUIRE(got.future().wait_for(60s));
  const mq::Message message = got.future().get();
  CHECK((message.body == R"({"order": 17})" && message.id == "order-17" &&
         message.properties.at("template") == "receipt"));
}

TEST_CASE_METHOD(WithUser, "postgres: activo_enqueue keeps its arguments whole, and checks them") {
  const mq::Queue queue = broker.open("q", {60s, 10, 3, 20});
  user.run("SET search_path = ''");
  const std::string all =
      R"(SELECT public.activo_enqueue(queue => 'q', body => 'a\x41''é', id => 'ü',
    session => '1:s', priority => -7, delay_ms => 3600000, properties => '{"é": "2:x", "": ""}'))";
  CHECK(user.run(all) == "t");
  CHECK(user.run(all) == "f");
  user.run("RESET search_path");
  const mq::Entry entry = queue.find("ü").value();
  const mq::Message& m = entry.message;
  CHECK((entry.state == mq::State::scheduled && m.body == "a\\x41'é" && m.session == "1:s"));
  CHECK((m.priority == Priority{-7} && m.delay == 1h && m.properties.at("é") == "2:x" &&
         m.properties.size() == 2));
  user.run(R"(SELECT activo_enqueue('q', '\x00ff'::bytea, NULL, NULL, NULL, NULL, NULL))");
  CHECK(queue.receive(0s).value().message().body == std::string{"\0\xff", 2});
  CHECK(user.run("SELECT activo_enqueue_version()") == "1");

  const auto partition = std::make_shared<mq::PostgresBroker>(server.address());
  mq::PartitionedBroker{{partition}}.open("spread");
  for (const auto& [arguments, words] :
       {std::pair{"'typo', 'x'", "there is no queue 'typo'"},
        {"NULL, 'x'", "there is no queue"},
        {"'spread', 'x'", "one partition"},
        {"'spread#partitions', 'x'", "there is no queue"},
        {"'q', NULL", "the body is null"},
        {"'q', repeat('x', 21)", "21 bytes, and the limit is 20"},
        {"'q', 'x', id => repeat('x', 1025)", "the id has more"},
        {"'q', 'x', session => repeat('x', 1025)", "the session has more"},
        {"'q', 'x', delay_ms => -1", "negative"},
        {"'q', 'x', properties => '[]'", "a JSON object"},
        {R"('q', 'x', properties => '{"a": 1}')", "must be a string"},
        {R"('q', 'x', properties => '{"a": null}')", "must be a string"},
        {"'q', 'x', properties => jsonb_build_object('a', repeat('x', 65536))", "65536 bytes"},
        {"'q', 'x', delay_ms => 9223372036854775807", "nothing thrown"},
        {"'q', 'x'", "limit of 3 messages"}}) {
    CAPTURE(arguments, refusal_of("'none', ''"));
    CHECK(contains(refusal_of(arguments), words));
  }
  CHECK(mq::detail::checks::tally(queue) == "1/0/2/0");
}

TEST_CASE_METHOD(WithUser, "postgres: a producer needs only the grants in the docs") {
  const mq::Queue queue = broker.open("q", {60s, 10, 4});
  server.ask("CREATE ROLE producer LOGIN PASSWORD 'secret'");
  user.run(documented("GRANT SELECT ON activo_format"));
  const std::string address = "postgresql://producer:secret@" + server.host() + "/app";
  mq::PostgresBroker theirs{address};
  const mq::Queue sending = theirs.open("q");
  const UserConnection producer{address};
  sending.send({{"a", "1", {}, {}, "s"}, {"duplicate", "1"}, {"b", "2", {}, {}, "s"}});
  producer.send(theirs, sending, {"c", "3", {}, {}, "s"});
  producer.run("SELECT activo_enqueue('q', 'd', session => 's')");
  CHECK_THROWS_AS(sending.send(mq::Message{"e", "5"}), QueueFull);
  CHECK(contains(thrown_by([&] { sending.receive(0s); }), "permission denied"));
  CHECK(contains(thrown_by([&] { producer.run("TABLE activo_messages"); }), "permission denied"));
  CHECK(contains(thrown_by([&] { theirs.open("another"); }), "permission denied"));
  CHECK(mq::detail::checks::drain(queue) == "abcd");
  queue.set_options({});
  sending.send(mq::Message{"plain"});
  CHECK(mq::detail::checks::drain(queue) == "plain");

  server.ask("CREATE ROLE worker LOGIN PASSWORD 'secret'");
  user.run(documented("GRANT SELECT ON activo_format, activo_queues TO worker"));
  queue.send_every("often", 1ms, mq::detail::checks::in_session("s", "tick"));
  mq::PostgresBroker worker{"postgresql://worker:secret@" + server.host() + "/app"};
  worker.open("q").receive(60s).value().complete();
  queue.send(mq::Message{"kept", "kept"});
  CHECK(contains(thrown_by([&] { worker.remove("q"); }), "permission denied"));
  CHECK(queue.find("kept"));
}

// The broker has one connection, so a waiter that kept it would make the other calls fail.
TEST_CASE_METHOD(WithUser, "postgres: those who wait for an open transaction hold up nobody") {
  mq::PostgresBroker narrow{server.address(), {1, 100s}};
  const mq::Queue queue = narrow.open("q");
  queue.send(std::vector<mq::Message>(3));
  std::vector<mq::Delivery> held = queue.receive(3, 0s);
  const std::int64_t number = queue.peek(mq::State::locked, 1).at(0).number;
  user.run("BEGIN");
  user.complete(narrow, held.at(0));
  user.send(narrow, queue, {"first", "id"});
  std::array<std::future<void>, 3> waiters{
      std::async(std::launch::async,
                 [&] {
                   queue.send(mq::Message{"second", "id"});
                 }),
      std::async(std::launch::async, [&] { queue.remove(number); }),
      std::async(std::launch::async, [&] {
        queue.set_options({60s, 10, 9});
      })};
  CHECK(eventually(
      [&] { return server.ask("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"; }));
  held.at(1).complete();
  UserConnection{server.address()}.complete(narrow, held.at(2));
  for (const auto& waiter : waiters) CHECK(waiter.wait_for(0s) == std::future_status::timeout);
  user.run("COMMIT");
  for (auto& waiter : waiters) waiter.get();
  CHECK(mq::detail::checks::drain(queue) == "first");
}

TEST_CASE_METHOD(WithUser,
                 "postgres: many completions that outlast their locks hide no lapsed one") {
  const mq::Queue queue = broker.open("q");
  queue.send(std::vector<mq::Message>(1001));
  std::vector<mq::Delivery> held = queue.receive(1001, 0s);
  user.run("UPDATE activo_messages SET due = due + number");
  user.run("BEGIN");
  for (std::size_t i = 0; i < 1000; ++i) user.complete(broker, held.at(i));
  // The server's clock jumps past all the locks.
  set_clock(24h * 365 * 300);
  CHECK(queue.receive(0s).value().delivery_count() == 2);
  user.run("COMMIT");
}

TEST_CASE_METHOD(WithUser, "postgres: a receiver that goes before its commit leaves its session") {
  const mq::Queue other = broker.open("q");
  other.send({mq::detail::checks::in_session("s", "a"), mq::detail::checks::in_session("s", "b")});
  user.run("BEGIN");
  {
    mq::Delivery first = broker.open("q").receive(0s).value();
    user.complete(broker, first);
  }
  user.run("COMMIT");
  CHECK(mq::detail::checks::drain(other) == "b");
}

TEST_CASE_METHOD(WithUser, "postgres: a processor takes no open transaction for a commit") {
  const mq::Queue queue = broker.open("q");
  queue.send(mq::Message{"job"});
  const Gate gate;
  const auto handler = [&](mq::Delivery& job) {
    user.run("BEGIN");
    user.complete(broker, job);
    gate.pass();
    user.run("ROLLBACK");
  };
  mq::detail::checks::Reports reports;
  mq::Processor processor{queue, handler, reports.options(1)};
  gate.wait_entered();
  CHECK(!processor.stop_for(0s));
  CHECK(reports.of("job").empty());
  gate.open();
  processor.stop();
  CHECK((reports.of("job") == "g1" && reports.failures + reports.lost_locks == 0));
  CHECK(queue.receive(0s).value().delivery_count() == 1);
}

TEST_CASE_METHOD(WithUser,
                 "postgres: an old snapshot is told to try again, and its lengths are tidied") {
  const mq::Queue queue = broker.open("q", {60s, 10, 999});
  user.run("SET default_transaction_isolation = 'serializable'");
  for (int i = 0; i < 200; ++i) user.send(broker, queue, {});
  user.run("BEGIN; SELECT 1");
  CHECK(contains(thrown_by([&] { user.send(broker, broker.open("newer"), {}); }),
                 "older than the queue"));
  mq::Delivery late = queue.receive(0s).value();
  CHECK(contains(thrown_by([&] { user.complete(broker, late); }), "SQLSTATE 40001"));
  user.run("ROLLBACK");
  user.complete(broker, late);
  while (auto delivery = queue.receive(0s)) user.complete(broker, *delivery);
  CHECK(user.run("SELECT count(*) <= 65 AND sum(part) = 0 FROM activo_lengths") == "t");
}

TEST_CASE_METHOD(WithUser, "postgres: complete_in slows the completion of no other message") {
  const mq::Queue queue = broker.open("q");
  queue.send(std::vector<mq::Message>(6));
  std::vector<mq::Delivery> first = queue.receive(5, 0s);
  user.run("BEGIN");
  user.complete(broker, first.at(2));
  CHECK(contains(thrown_by([&] { queue.complete(first); }), "still open"));
  user.run("COMMIT");
  CHECK(mq::detail::checks::tally(queue) == "1/0/0/0");
  user.run("DROP FUNCTION activo_lock_row");  // Only the way that goes row by row calls it.
  CHECK_NOTHROW(queue.receive(0s).value().complete());
}

TEST_CASE_METHOD(WithUser, "postgres: a message that has expired leaves room for a schedule's") {
  const mq::Queue queue = broker.open("q", {60s, 10, 1});
  set_clock(1ms);
  queue.send({"stale", {}, {}, {}, {}, {}, {}, 0s, 1s});
  queue.send_every("hourly", 1h, {"tick"});
  set_clock(1h);
  queue.counts();
  CHECK(mq::detail::checks::drain(queue) == "tick");
}
