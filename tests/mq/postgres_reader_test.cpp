// What a role that may only read sees, from C++ and from SQL.
#include "postgres_fixture.hpp"

namespace {

struct Reading : PostgresFixture {
  Reading() {
    server.ask("CREATE ROLE reader LOGIN PASSWORD 'secret'");
    const std::string page = read_file(ACTIVO_DOCS "/postgres.md");
    const std::size_t end = page.find(" TO reader;");
    const std::size_t start = page.rfind("GRANT", end);
    user.run(page.substr(start, end - start) + " TO reader");
    set_clock(1h);
  }

  static std::string all_of(const mq::Queue& seen) {
    const mq::Counts c = seen.counts();
    std::string text = tally(seen) + '/' + std::to_string(c.completed) + ' ' +
                       std::to_string(c.oldest_age.count()) + ' ' +
                       std::to_string(c.longest_held.count());
    for (int state = 0; state < 5; ++state) {
      for (auto page = seen.peek(mq::State{state}, 2); !page.empty();
           page = seen.peek(mq::State{state}, 2, page.back().number)) {
        for (const mq::Entry& e : page) {
          CHECK(seen.find(e.message.id).value().state == e.state);
          text += '\n' + std::to_string(state) + e.message.id + e.reason + e.last_error + e.result +
                  e.holder;
        }
      }
    }
    return text;
  }

  std::string found(const std::string& id) const {
    return UserConnection{server.address_of("reader")}.run(
        "SELECT concat_ws('|', state, encode(checkpoint, 'escape'), encode(result, 'escape'), "
        "last_error) FROM activo_find('q', '" +
        id + "')");
  }

  const mq::Queue queue = broker.open("q", {60s, 2, 0, 1000, 0s, "", 0, 0, 1s, 100s});
};

}  // namespace

TEST_CASE_METHOD(Reading, "postgres: a reader sees what the work that is due will leave") {
  const unsigned seed = GENERATE(1U, 2U, 3U);
  const mq::Queue seen = mq::PostgresBroker{server.address_of("reader")}.open("q");
  std::mt19937 dice{seed};
  std::vector<mq::Delivery> held;
  std::chrono::seconds now = 1h;
  for (int round = 0; round < 25; ++round) {
    CAPTURE(seed, round);
    for (int i = 0; i < 3; ++i) {
      mq::Message message{"", std::to_string(3 * round + i)};
      message.delay = dice() % 2 * 50s;
      message.time_to_live = dice() % 3 / 2 * 70s;
      dice() % 2 == 0 ? queue.send(message) : user.send(broker, queue, message);
    }
    for (std::size_t max = 1; max <= 2; ++max) {
      for (mq::Delivery& got : queue.receive(max, 0s)) {
        if (dice() % 3 == 0) got.complete("result");
        held.push_back(std::move(got));
      }
    }
    set_clock(now += dice() % 80 * 1s);
    const std::string stale = all_of(seen);
    REQUIRE(stale == all_of(queue));
  }
  CHECK_THROWS_AS(seen.pause(), mq::BrokerError);
  queue.send_every("daily", 24h, {});
  CHECK((!seen.paused() && seen.schedules().size() == 1));
}

TEST_CASE_METHOD(Reading, "postgres: activo_find shows a job in each state") {
  queue.send(mq::Message{"", "job", {}, {}, "", "", "", 10s});
  CHECK((found("job") == "scheduled" && found("other").empty()));
  set_clock(1h + 10s);
  CHECK(found("job") == "ready");
  mq::Delivery first = queue.receive(0s).value();
  first.save_checkpoint("half");
  CHECK(found("job") == "locked|half");
  set_clock(1h + 70s);
  CHECK(found("job") == "ready|half|the lock expired");
  queue.receive(0s).value().complete("whole");
  CHECK(found("job") == "completed|half|whole|the lock expired");
  set_clock(1h + 170s);
  CHECK(found("job").empty());
  queue.send(mq::Message{"", "job"});
  queue.receive(0s).value().dead_letter("no");
  user.run(R"(UPDATE activo_messages SET error = '\xff')");
  CHECK(found("job") == R"(dead|\377)");
  CHECK(contains(thrown_by([&] { user.run("SELECT activo_find('none', 'job')"); }),
                 "no queue 'none'"));
}

TEST_CASE_METHOD(Reading, "postgres: a result shows as soon as the user's transaction commits") {
  const std::string session = GENERATE("", "s");
  queue.send(mq::Message{"", "job", {}, {}, session});
  mq::Delivery job = queue.receive(0s).value();
  user.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM activo_queues");
  if (GENERATE(false, true)) job.renew();  // The transaction must then leave a receipt.
  user.complete(broker, job, "result");
  CHECK(found("job") == "locked");
  user.run("COMMIT");
  CHECK(found("job") == "completed|result");
  const std::string stale = all_of(mq::PostgresBroker{server.address_of("reader")}.open("q"));
  CHECK(stale == all_of(queue));
  CHECK(queue.find("job").value().result == "result");
}

// The commit comes between the two statements of a look, after the work that was due.
TEST_CASE_METHOD(Reading,
                 "postgres: a job is not missing while its completion is being committed") {
  queue.send(mq::Message{"", "job", {}, {}, "s"});
  mq::Delivery job = queue.receive(0s).value();
  user.run(R"(ALTER FUNCTION activo_catch_up RENAME TO catch_up;
    CREATE FUNCTION activo_catch_up(int8, int8, int8, INOUT asked int8, OUT moved int8)
    LANGUAGE plpgsql AS 'BEGIN
      SELECT * INTO asked, moved FROM catch_up($1, $2, $3, $4);
      PERFORM pg_advisory_xact_lock_shared(7);
    END')");
  user.run("BEGIN; SELECT pg_advisory_xact_lock(7)");
  user.complete(broker, job, "result");
  auto entry = std::async(std::launch::async, [&] { return queue.find("job"); });
  auto counts = std::async(std::launch::async, [&] { return queue.counts(); });
  server.await_waiters(2);
  user.run("COMMIT");
  CHECK(entry.get().value_or(mq::Entry{}).result == "result");
  CHECK(counts.get().completed == 1);
}

TEST_CASE_METHOD(Reading, "postgres: a job that an open transaction has completed is not dead") {
  const mq::Queue seen = mq::PostgresBroker{server.address_of("reader")}.open("q");
  queue.send(mq::Message{"", "job"});
  queue.receive(0s).value().abandon();
  mq::Delivery last = queue.receive(0s).value();
  user.run("BEGIN");
  user.complete(broker, last, "result");
  set_clock(1h + 70s);
  CHECK(found("job") == "locked");
  CHECK(all_of(seen) == all_of(queue));
  user.run("ROLLBACK");
  CHECK(found("job") == "dead|the lock expired");
  user.run("BEGIN; SELECT activo_find('q', 'job')");
  CHECK(user.run("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND "
                 "pid = pg_backend_pid()") == "0");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: activo_find does not age what an old snapshot shows") {
  const mq::Queue queue = broker.open("q", {50ms, 1});
  queue.send(mq::Message{"", "job"});
  user.run("BEGIN ISOLATION LEVEL REPEATABLE READ");
  const mq::Delivery job = queue.receive(0s).value();
  // Whether the lock is renewed from here on, the snapshot cannot show.
  REQUIRE(eventually(
      [&] { return user.run("SELECT due < activo_now() FROM activo_messages") == "t"; }));
  CHECK(user.run("SELECT state FROM activo_find('q', 'job')") == "locked");
}

TEST_CASE_METHOD(Reading, "postgres: a role whose transactions are read-only can look too") {
  server.ask("ALTER ROLE reader SET default_transaction_read_only = on");
  queue.send(mq::Message{"", "job"});
  CHECK(contains(thrown_by([&] { mq::PostgresBroker{server.address_of("reader")}.open("q"); }),
                 "add target_session_attrs=any"));
  const std::string address = server.address_of("reader") + "?target_session_attrs=any";
  CHECK(all_of(mq::PostgresBroker{address}.open("q")) == all_of(queue));
}

// The trigger holds the first call between its listing of the receipts and its work on the second.
TEST_CASE_METHOD(Reading, "postgres: two calls that list the same receipt keep its result") {
  queue.send({mq::Message{"", "first"}, mq::Message{"", "second"}});
  std::vector<mq::Delivery> jobs = queue.receive(2, 0s);
  for (mq::Delivery& job : jobs) {
    set_clock(1h + (&job - jobs.data()) * 1s);
    user.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM activo_queues");
    job.renew();
    user.complete(broker, job, "result");
    user.run("COMMIT");
  }
  user.run(R"(SELECT pg_advisory_lock(7);
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END';
    CREATE TRIGGER hold BEFORE UPDATE ON activo_messages
      FOR EACH ROW WHEN (NEW.id = 'first') EXECUTE FUNCTION hold())");
  std::thread first{[&] { thrown_by([&] { queue.receive(0s); }); }};
  CHECK_NOTHROW(server.await_waiters(1));
  CHECK(!queue.receive(0s));
  user.run("SELECT pg_advisory_unlock(7)");
  first.join();
  CHECK(queue.counts().completed == 2);
}
