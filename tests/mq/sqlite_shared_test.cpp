// Queues inside an application's own database, and its transactions.
#include "sqlite_fixture.hpp"
#include "transactions.hpp"

TEST_CASE_METHOD(OnDisk, "sqlite: a shared database keeps what is the application's") {
  const UserConnection app{file};
  app.run(
      "PRAGMA user_version = 77; PRAGMA application_id = 5; CREATE TABLE messages (a); CREATE "
      "TABLE queues (a)");
  CHECK_THROWS_AS(mq::SqliteBroker{file}, mq::BrokerError);
  mq::SqliteBroker broker{file, mq::SqliteOptions{true}};
  const mq::Queue queue = broker.open("q");
  app.run("BEGIN; INSERT INTO messages (rowid) VALUES (41)");
  app.send(broker, queue, {"job"});
  CHECK(app.run("SELECT last_insert_rowid()") == "41");
  app.run("COMMIT");
  CHECK(sqlite3_next_stmt(app.sqlite.get(), nullptr) == nullptr);
  CHECK(mq::SqliteBroker{file}.open("q").receive(0s).value().message().body == "job");
  CHECK(app.run("PRAGMA user_version") + app.run("PRAGMA application_id") +
            app.run("PRAGMA journal_mode") ==
        "775delete");
  CHECK(app.run("SELECT group_concat(name) FROM sqlite_master WHERE name NOT GLOB 'activo_*'") ==
        "messages,queues");
  app.run("UPDATE activo_format SET version = 4");
  CHECK(contains(thrown_by([&] { mq::SqliteBroker(file, {true}); }), "needs a newer release"));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a transaction holds a job and its effect") {
  execute(
      GENERATE("CREATE TABLE theirs (a)", "PRAGMA journal_mode = WAL; CREATE TABLE theirs (a)"));
  Transactions{file}.check_all();
}

TEST_CASE_METHOD(OnDisk, "sqlite: a connection to another file sends nothing") {
  mq::SqliteBroker broker{file};
  const mq::Queue queue = broker.open("q");
  const mq::Queue other = broker_at(scratch / "other.db")->open("q");
  CHECK_THROWS_AS(UserConnection{scratch / "other.db"}.send(broker, queue, {}), mq::QueueGone);
  CHECK(contains(thrown_by([&] { UserConnection{":memory:"}.send(broker, queue, {}); }),
                 "no such table"));
  CHECK_THROWS_AS(broker.send_in(nullptr, queue, {}), std::invalid_argument);
  CHECK(queue.counts().ready + other.counts().ready == 0);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a balance is exact when its workers are killed at random") {
  Transactions{file}.check_that_a_balance_is_exact();
}
