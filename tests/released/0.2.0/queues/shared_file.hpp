// Queues in an application's own SQLite database, and jobs in its transactions.
#pragma once

#include <filesystem>

#include <activo/mq/sqlite_broker.hpp>

#include "../../0.1.0/queues/shortcuts.hpp"
#include "../application.hpp"
#include "../temporary_folder.hpp"

namespace released::v0_2 {

inline void check_transactions(mq::SqliteBroker& broker, const Application& application) {
  sqlite3* const connection = application.connection();
  const mq::Queue queue = broker.open("jobs", {1h, 10, 1});
  application.run("BEGIN IMMEDIATE");
  broker.send_in(connection, queue, mq::Message{"undone", "id"});
  application.run("ROLLBACK; BEGIN IMMEDIATE");
  broker.send_in(connection, queue, mq::Message{"kept", "id"});
  EXPECT_THROWS(activo::QueueFull, broker.send_in(connection, queue, mq::Message{}));
  application.run("INSERT INTO orders VALUES (17); COMMIT");
  EXPECT(application.run("SELECT * FROM orders") == "17");

  mq::Delivery job = take(queue);
  EXPECT(job.message().body == "kept");
  application.run("BEGIN IMMEDIATE");
  broker.complete_in(connection, job);
  application.run("ROLLBACK");
  EXPECT(holds(queue, {0, 1, 0, 0}));
  application.run("BEGIN IMMEDIATE");
  broker.complete_in(connection, job);
  application.run("COMMIT");
  EXPECT(holds(queue, {}));

  // With no transaction open, it commits at once.
  broker.send_in(connection, queue, mq::Message{"lost"});
  mq::Delivery lost = take(queue);
  queue.purge(mq::State::locked);
  EXPECT_THROWS(mq::LockLost, broker.complete_in(connection, lost));
}

inline void check_sqlite_files() {
  const mq::SqliteOptions shared{true};
  const mq::SqliteOptions existing{false, true};
  EXPECT(shared.shared && !shared.must_exist && existing.must_exist && !mq::SqliteOptions{}.shared);
  const TemporaryFolder folder;
  const std::string file = folder / "application.db";
  EXPECT_THROWS(mq::BrokerError, mq::SqliteBroker{file, existing});
  EXPECT(!std::filesystem::exists(file));

  const Application application{file};
  application.run("CREATE TABLE orders (id); PRAGMA user_version = 7; PRAGMA application_id = 8");
  EXPECT_THROWS(mq::BrokerError, mq::SqliteBroker{file});
  EXPECT_THROWS(mq::BrokerError, mq::SqliteBroker{file, {true, true}});
  mq::SqliteBroker broker{file, shared};
  check_transactions(broker, application);
  EXPECT(mq::SqliteBroker{file, existing}.open_existing("jobs"));
  EXPECT(application.run("PRAGMA user_version; PRAGMA application_id; PRAGMA journal_mode") ==
         "78delete");
  EXPECT(application.run("SELECT name FROM sqlite_master WHERE tbl_name NOT GLOB 'activo_*' "
                         "AND name NOT GLOB 'sqlite_*'") == "orders");

  const mq::Queue orphan = mq::SqliteBroker{folder / "removed.db"}.open("q");
  std::filesystem::remove(folder / "removed.db");
  EXPECT_THROWS(mq::QueueGone, orphan.send(mq::Message{}));
}

}  // namespace released::v0_2
