// Files of format 1, and files that have been through .dump.
#include "migrated_lock.hpp"
#include "released/0.1.0/stored_queues.hpp"
#include "sqlite_fixture.hpp"
#include "user_connection.hpp"

namespace {

struct OldFile : OnDisk {
  OldFile() { fs::copy_file(ACTIVO_RELEASED "/0.1.0/stored/queues.db", file); }

  std::string dumped_and_restored() const {
    std::string copy = scratch / "restored.db";
    REQUIRE(Process{{"sh", "-c", R"(sqlite3 "$0" .dump | sqlite3 -bail "$1")", file, copy}}
                .wait()
                .code == 0);
    REQUIRE(UserConnection{copy}.run("PRAGMA application_id") == "0");
    return copy;
  }
};

}  // namespace

TEST_CASE_METHOD(OldFile, "sqlite: a file opens after .dump, in either format") {
  if (GENERATE(false, true)) broker_at(file);
  const std::string copy = dumped_and_restored();
  released::check_stored_queues(*broker_at(copy));
  const UserConnection look{copy};
  CHECK(look.run("PRAGMA user_version") + look.run("PRAGMA journal_mode") == "3wal");
}

TEST_CASE_METHOD(OldFile,
                 "sqlite: many can migrate a file at once, and old messages can be found") {
  execute("UPDATE messages SET head = 'damaged' WHERE id = (SELECT max(id) FROM messages)");
  execute("UPDATE messages SET body = zeroblob(3000) WHERE id = 1");
  std::atomic<int> opened{0};
  on_threads(
      6, [&](int) { thrown_by([&] { opened += broker_at(file)->queues().size() == 2 ? 1 : 0; }); });
  CHECK(opened == 6);
  const mq::Queue lasting = broker_at(file)->open("lasting");
  const released::Samples samples;
  CHECK(lasting.find(samples.locked.id).value().state == mq::State::locked);
  CHECK(lasting.find(samples.exhausted.id).value().checkpoint ==
        released::with_odd_bytes("checkpoint 3"));
  CHECK(lasting.peek(mq::State::dead, 1).at(0).message.body == std::string(3000, '\0'));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a lock from before a migration has a time, and can be released") {
  fs::copy_file(fs::path{ACTIVO_RELEASED} / GENERATE("0.1.0", "0.2.0") / "stored/queues.db", file);
  check_a_migrated_lock(broker_at(file)->open("lasting"));
}

TEST_CASE_METHOD(OldFile, "sqlite: a migration that is killed half-way leaves the file as it was") {
  execute(R"(INSERT INTO queues VALUES (9, CAST('many' AS BLOB), 1000, 1, 0, 1000, 0, x'', 0);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
    INSERT INTO messages SELECT NULL, 9, 0, 0, x'', 0, 0, 0, 1, 0, 9223372036854775807,
      9223372036854775807, NULL, NULL, NULL, CAST('1:01:01:00:0:0:0:' AS BLOB), zeroblob(50)
    FROM n)");
  // The kernel kills the migrating process when its log has reached a few megabytes.
  const auto cramped = [] {
    const rlimit size{3'000'000, 3'000'000};
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_FSIZE, &size);
    setrlimit(RLIMIT_CORE, &no_core);
    signal(SIGXFSZ, SIG_DFL);
  };
  REQUIRE(Process({ACTIVO_MQ_WORKER, file, scratch / "log"}, cramped).wait().code == -SIGXFSZ);
  CHECK(fs::file_size(file + "-wal") == 3'000'000);
  CHECK(UserConnection{file}.run("PRAGMA user_version") == "1");
  CHECK(broker_at(file)->open("many").counts().ready == 100'000);
  released::check_stored_queues(*broker_at(file));
}

TEST_CASE_METHOD(OldFile, "sqlite: a migration leaves no view that stops a table's renaming") {
  if (GENERATE(false, true)) {
    fs::copy_file(ACTIVO_RELEASED "/0.2.0/stored/queues.db", file,
                  fs::copy_options::overwrite_existing);
    // What 0.2.0 left in a file that it had migrated.
    execute(R"(CREATE VIEW queues AS
        SELECT * FROM "this file now has format 2, and needs a newer release of activo";
      CREATE VIEW messages AS SELECT * FROM queues; CREATE VIEW seen AS SELECT * FROM queues)");
  }
  const UserConnection old{file};
  broker_at(file);
  old.run("CREATE TABLE theirs (a); ALTER TABLE theirs RENAME TO renamed");
  CHECK(old.run("SELECT count(*) FROM sqlite_master WHERE type = 'view'") == "0");
  // The programs of earlier releases begin each transaction with one of these.
  for (const char* sql : {"SELECT length FROM queues", "INSERT INTO messages (queue) VALUES (1)",
                          "SELECT revision FROM activo_queues"}) {
    CHECK(contains(thrown_by([&] { old.run(sql); }), "no such"));
  }
  CHECK(old.run("PRAGMA integrity_check") == "ok");
  released::check_stored_queues(*broker_at(file));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a migration keeps the application's own views") {
  fs::copy_file(ACTIVO_RELEASED "/0.2.0/stored/shared.db", file);
  execute("CREATE TABLE IF NOT EXISTS queues (a); CREATE VIEW seen AS SELECT * FROM queues");
  broker_at(file);
  const UserConnection app{file};
  CHECK(app.run("SELECT count(*) FROM seen") + app.run("SELECT version FROM activo_format") ==
        "03");
}
