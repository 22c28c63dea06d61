// How many rows the server reads and writes, which is counted instead of timed. Also slow and idle
// connections.
#include <activo/mq/conformance.hpp>

#include "brokers.hpp"
#include "conform.hpp"
#include "link.hpp"

namespace {

struct Counting {
  // Runs `work(queue)` on a separate broker, and returns what the query `sql` counts for that work.
  // A server process reports its statistics when its connection closes.
  template <class Work>
  long counted(const std::string& sql, Work work) const {
    const auto total = [&] {
      REQUIRE(eventually([&] {
        return server.ask("SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'") == "0";
      }));
      return std::stol("0" + server.ask(sql, "app"));
    };
    const long before = total();
    work(open());
    return total() - before;
  }

  mq::Queue open(const mq::QueueOptions& options = {}) const {
    return mq::PostgresBroker{server.address(), {4, 60s}}.open("q", options);
  }

  Postgres server{"fsync = off\nautovacuum = off\ntrack_functions = pl"};
};

const char* const rows_read =
    R"(SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i
                              WHERE i.relid = t.relid)
  FROM pg_stat_user_tables t WHERE relname = 'activo_messages')";

}  // namespace

TEST_CASE_METHOD(Counting, "postgres: no plan depends on the statistics") {
  // The statistics show an empty table, or else a table in which all messages are alike.
  const bool analyzed_when_empty = GENERATE(false, true);
  open();
  if (analyzed_when_empty) server.ask("VACUUM ANALYZE", "app");
  mq::Message many;
  SECTION("one session") { many.session = "big"; }
  SECTION("scheduled, with one id") { many.delay = 1h, many.id = "same"; }
  SECTION("ready") {}
  SECTION("ready, with a priority and a time to live") {
    many.priority = Priority::low, many.time_to_live = 1h;
  }
  open().set_options({60s, 10, 0, 100, 0s});
  open().send(std::vector<mq::Message>(20'000, many));
  if (!analyzed_when_empty) server.ask("ANALYZE", "app");
  CHECK(counted(rows_read, [](const mq::Queue& queue) {
          for (int round = 0; round < 7; ++round) {
            queue.send({{"a", "a", {}, Priority::high, "s"},
                        {"b", "b", {}, Priority::high, "s"},
                        {"c", "c", {}, Priority::high}});
            std::vector<mq::Delivery> two = queue.receive(2, 0s);
            two.at(0).renew();
            two.at(0).dead_letter("");
            for (const auto state :
                 {mq::State::ready, mq::State::scheduled, mq::State::locked, mq::State::dead})
              queue.peek(state, 2, 15'000);
            two.at(1).complete();
            queue.find("same");
            REQUIRE(queue.requeue(queue.find("a").value().number));
            REQUIRE(queue.remove(queue.find("a").value().number));
            queue.receive(0s)->complete();
          }
        }) < 2000);
}

TEST_CASE_METHOD(Counting, "postgres: a claim does bounded work, however many are due at once") {
  mq::Message many;
  SECTION("expired") { many.time_to_live = 1ms; }
  SECTION("their delay has ended") { many.delay = 1ms; }
  open().send(std::vector<mq::Message>(30'000, many));
  const char* const early = "SELECT count(*) FROM activo_messages WHERE due >= activo_now()";
  REQUIRE(eventually([&] { return server.ask(early, "app") == "0"; }));
  CHECK(counted(rows_read, [&](const mq::Queue& queue) {
          CHECK(queue.receive(0s).has_value() == (many.delay > 0ms));
        }) < 10'000);
}

TEST_CASE_METHOD(Counting, "postgres: a receiver leaves its sessions a bounded number at a time") {
  {
    std::vector<mq::Message> messages(2500);
    for (std::size_t i = 0; i < messages.size(); ++i) messages[i].session = std::to_string(i);
    open().send(messages);
  }
  server.ask("UPDATE activo_messages SET owner = 7", "app");
  CHECK(counted("SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'activo_messages'",
                [](const mq::Queue& queue) {
                  mq::detail::Access::inside(queue)->store().hold_sessions(7, false);
                }) == 1000);
  const mq::Queue queue = open();
  std::vector<mq::Delivery> first = queue.receive(9999, 0s);
  std::vector<mq::Delivery> rest = queue.receive(9999, 0s);
  CHECK(first.size() + rest.size() == 2500);
  queue.complete(first), queue.complete(rest);
}

TEST_CASE_METHOD(Counting, "postgres: a claim costs no more for many schedules") {
  open().send_every("first", 24h * 365 * 99, {});
  server.ask(R"(INSERT INTO activo_schedules SELECT queue, n::text::bytea, period, next, priority,
    delay, life, session, id, head, body FROM activo_schedules, generate_series(1, 5000) n)",
             "app");
  if (GENERATE(false, true)) server.ask("ANALYZE", "app");
  CHECK(counted(R"(SELECT sum(idx_blks_hit + idx_blks_read + heap_blks_hit + heap_blks_read)
                   FROM pg_statio_user_tables WHERE relname = 'activo_schedules')",
                [](const mq::Queue& queue) {
                  for (int i = 0; i < 10; ++i) queue.receive(0s), queue.counts();
                }) < 400);
}

TEST_CASE_METHOD(Counting,
                 "postgres: keeping sessions and a length takes one write for each call") {
  open({60s, 10, 9999});
  const char* const writes = R"(SELECT sum(n_tup_upd) FILTER (WHERE relname = 'activo_messages') +
    1000000 * sum(n_tup_ins + n_tup_upd) FILTER (WHERE relname <> 'activo_messages')
    FROM pg_stat_user_tables)";
  const long count = counted(writes, [](const mq::Queue& queue) {
    std::vector<mq::Message> messages(2000);
    for (std::size_t i = 0; i < messages.size(); ++i) messages[i].session = std::to_string(i / 2);
    queue.send(messages);
    std::vector<mq::Delivery> firsts = queue.receive(1000, 0s);
    queue.complete(firsts);
    REQUIRE(!queue.peek(mq::State::ready, 1).empty());
    for (int i = 0; i < 3; ++i) mq::detail::Access::inside(queue)->store().hold_sessions(1, true);
    firsts.clear();
  });
  // Each first message is offered and claimed, and each second one offered and set free.
  CHECK(count % 1'000'000 == 4000);
  CHECK(count / 1'000'000 < 10);
}

TEST_CASE_METHOD(Counting, "postgres: large dead letters are requeued in slices, with no copying") {
  {
    const mq::Queue queue = open({60s, 1});
    queue.send(std::vector<mq::Message>(30, {random_bytes(1'000'000)}));
    queue.receive(30, 0s);
  }
  const std::string log_start = server.ask("SELECT pg_current_wal_insert_lsn()");
  CHECK(counted("SELECT calls FROM pg_stat_user_functions WHERE funcname = 'activo_requeue_some'",
                [](const mq::Queue& queue) { CHECK(queue.requeue_dead_letters() == 30); }) == 4);
  CHECK(std::stol(server.ask("SELECT pg_current_wal_insert_lsn() - '" + log_start + "'")) <
        1'000'000);
}

TEST_CASE_METHOD(Counting,
                 "postgres: the time-out is for silence, so a slow link carries a large body") {
  const std::string body = random_bytes(std::size_t{32} << 20U);
  open({60s, 10, 0, body.size()}).send(mq::Message{body});
  const ShakyLink link{server.port(), 10ms};  // The body takes over 5 s.
  mq::Delivery delivery = mq::PostgresBroker{link.address(), {1, 3s}}.open("q").receive(0s).value();
  CHECK((delivery.message().body == body));
  delivery.complete();
}

TEST_CASE_METHOD(Counting, "postgres: a connection that died idle is replaced unseen") {
  open();
  ShakyLink link{server.port()};
  SECTION("closed by the server") {
    server.ask("ALTER ROLE app SET idle_session_timeout = '300ms'");
    const mq::Queue queue = open();
    const char* const senders =
        "SELECT count(*) FROM pg_stat_activity WHERE usename = 'app' AND query LIKE "
        "'INSERT%'";
    for (int i = 0; i < 3; ++i) {
      queue.send(mq::Message{});
      REQUIRE(eventually([&] { return server.ask(senders) == "0"; }));
    }
  }
  SECTION("dropped on the way, in silence") {
    const mq::Queue queue = broker_at(link.address())->open("q");
    link.stall();
    // Only a connection that has been idle this long is checked before use.
    std::this_thread::sleep_for(5100ms);
    queue.send(std::vector<mq::Message>(3));
  }
  CHECK(open().counts().ready == 3);
}
