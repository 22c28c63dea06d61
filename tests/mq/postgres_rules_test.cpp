// The server's functions for time and ids, on a clock that the test sets.
#include "postgres_fixture.hpp"

TEST_CASE_METHOD(PostgresFixture, "postgres: a schedule's delay counts from its tick") {
  const mq::Queue queue = broker.open("q");
  mq::Message daily{"daily"};
  daily.delay = 9h;
  daily.time_to_live = 2h;
  set_clock(1h);
  queue.send_every("daily", 24h, daily);
  set_clock(24h + 8h);
  CHECK(tally(queue) == "0/0/1/0");
  set_clock(24h + 9h);
  CHECK(tally(queue) == "1/0/0/0");
  // The message expires before the schedule is looked at, so it holds up no tick.
  set_clock(48h + 10h);
  CHECK(tally(queue) == "1/0/0/1");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: a schedule's messages do not pile up") {
  const mq::Queue queue = broker.open("q", {1000h});
  mq::Message tick{"tick"};
  tick.delay = GENERATE(0h, 3h);
  tick.session = GENERATE("", "s");
  set_clock(0h);
  queue.send_every("hourly", 1h, tick);
  for (auto time = 1h; time < 10h; ++time) set_clock(time), queue.counts();
  const std::size_t most = tick.delay == 0h ? 1 : tick.session.empty() ? 3 : 2;
  CHECK(queue.counts().ready == most);
  queue.purge(mq::State::ready);
  set_clock(10h);
  queue.counts();
  set_clock(13h);
  const mq::Delivery running = queue.receive(0s).value();
  set_clock(20h);
  CHECK(tally(queue) == "0/1/0/0");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: a schedule goes on after the clock was a year ahead") {
  const mq::Queue queue = broker.open("q");
  set_clock(0h);
  queue.send_every("hourly", 1h, {"tick"});
  set_clock(24h * 365);
  CHECK(drain(queue) == "tick");
  set_clock(90min);
  SECTION("a claim notices") { CHECK(!queue.receive(0s)); }
  SECTION("a count notices") { CHECK(tally(queue) == "0/0/0/0"); }
  set_clock(2h);
  CHECK(drain(queue) == "tick");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: a removal leaves an id that a transaction has sent") {
  const mq::Queue queue = broker.open("q");
  set_clock(0h);
  queue.send(mq::Message{"old", "id"});
  const std::int64_t old = queue.find("id").value().number;
  set_clock(1h);
  user.run("BEGIN");
  user.send(broker, queue, {"new", "id"});
  auto removal = std::async(std::launch::async, [&] { return queue.remove(old); });
  server.await_waiters(1);
  user.run("COMMIT");
  CHECK(removal.get());
  queue.send(mq::Message{"a duplicate", "id"});
  CHECK(queue.purge(mq::State::ready) == 1);
  queue.send(mq::Message{"again", "id"});
  CHECK(drain(queue) == "again");
}

TEST_CASE_METHOD(PostgresFixture, "postgres: counts and room do not lag behind what has come due") {
  const mq::Queue queue = broker.open("q", {60s, 10, 2500});
  mq::Message brief;
  brief.time_to_live = 1s;
  set_clock(0h);
  queue.send(std::vector<mq::Message>(2500, brief));
  set_clock(1h);
  SECTION("counting") { CHECK(tally(queue) == "0/0/0/2500"); }
  SECTION("purging") { CHECK(queue.purge(mq::State::dead) == 2500); }
  SECTION("sending") { CHECK_NOTHROW(queue.send(std::vector<mq::Message>(2500))); }
  SECTION("sending in a transaction") { CHECK_NOTHROW(user.send(broker, queue, {})); }
}

TEST_CASE_METHOD(PostgresFixture,
                 "postgres: a count does not wait for ever for a row that is due") {
  const mq::Queue queue = mq::PostgresBroker{server.address(), {1, 2s}}.open("q");
  set_clock(0h);
  queue.send_every("hourly", 1h, {});
  user.run("BEGIN; SELECT 1 FROM activo_schedules FOR UPDATE");
  set_clock(1h);
  CHECK(contains(thrown_by([&] { queue.counts(); }), "keeps rows locked"));
}
