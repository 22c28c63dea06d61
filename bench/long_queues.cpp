// What one operation costs behind many messages, and what it costs to migrate them.
#include <activo/mq/mq.hpp>

#include "harness.hpp"
#include "mq/user_connection.hpp"
#include "support/postgres.hpp"

namespace bench {
namespace {

namespace mq = activo::mq;

// A third of what waits is ready, a third is delayed, and a third is in a session whose first
// message is locked. Each has its position as its id.
mq::Queue filled(mq::Broker& broker, long waiting) {
  mq::QueueOptions options;
  options.lock_duration = 1h;
  options.duplicate_window = 0s;
  mq::Queue queue = broker.open("long", options);
  std::vector<mq::Message> batch(1000);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (i % 3 == 0) batch[i].session = "stuck";
    if (i % 3 == 1) batch[i].delay = 1h;
    if (i % 3 != 2) batch[i].priority = activo::Priority::high;
  }
  for (long sent = 0; sent < waiting;) {
    for (mq::Message& message : batch) message.id = std::to_string(sent++);
    queue.send(batch);
  }
  return queue;
}

// The median of each operation, on messages from all over the queue. A page has 100 entries.
Figures behind(mq::Broker& broker, long waiting) {
  const mq::Queue queue = filled(broker, waiting);
  std::vector<mq::Delivery> held = queue.receive(1, 0s);
  std::map<std::string, std::vector<double>> times;
  const long rounds = scaled(300);
  for (long round = 0; round < rounds; ++round) {
    const std::string id = std::to_string(10 + round * (waiting / 2 / rounds));
    const mq::State state = round % 2 == 0 ? mq::State::ready : mq::State::scheduled;
    std::int64_t number = 0;
    times["find"].push_back(nanoseconds_for([&] { number = queue.find(id).value().number; }));
    times["peek"].push_back(
        nanoseconds_for([&] { check(queue.peek(state, 100, number).size() == 100); }));
    times["remove"].push_back(nanoseconds_for([&] { check(queue.remove(number)); }));
  }
  for (long round = 0; round < rounds; ++round)
    times["value"].push_back(nanoseconds_for([&] { held.push_back(queue.receive(0s).value()); }));
  queue.complete(held);
  Figures medians;
  for (const auto& [name, samples] : times) medians[name] = percentile(samples, 50);
  return medians;
}

// The median of the first claims after `count` messages have expired together.
Figures while_expiring(const std::string& place, long count) {
  const auto broker =
      is_server(place) ? std::make_shared<mq::PostgresBroker>(place) : broker_at(place);
  const mq::Queue queue = broker->open("due");
  mq::Message mortal;
  mortal.time_to_live = 1ms;
  for (long sent = 0; sent < count; sent += 1000) queue.send(std::vector(1000, mortal));
  std::this_thread::sleep_for(2ms);
  std::vector<double> times(9);
  for (double& time : times) time = nanoseconds_for([&] { check(!queue.receive(0s)); });
  return {{"value", percentile(times, 50)}};
}

// The stored queues of 0.1.0 get `count` more messages of 256 bytes, each with an id.
Figures migration(const std::string& place, const std::string& insert, long count) {
  UserConnection{place}.run(
      "WITH RECURSIVE n(i) AS (SELECT 1000001 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000 + " +
      std::to_string(count) + ") " + insert);
  std::optional<mq::Queue> queue;
  const double time = nanoseconds_for([&] { queue = broker_at(place)->open("lasting"); });
  check(queue->find(std::to_string(1'000'000 + count)).has_value());
  return {{"value", time}};
}

Figures sqlite_migration() {
  const Scratch scratch;
  const std::string file = scratch / "q.db";
  fs::copy_file(ACTIVO_STORED "/queues.db", file);
  UserConnection{file}.run(
      "PRAGMA journal_mode = DELETE; PRAGMA page_size = 4096; VACUUM; PRAGMA journal_mode = WAL");
  return migration(file, R"(INSERT INTO messages SELECT NULL, 1, 0, 0, x'', 0, 0, 0, 1, 0,
    9223372036854775807, 9223372036854775807, NULL, NULL, NULL,
    CAST('1:01:01:07:' || i || '0:0:0:' AS BLOB), randomblob(256) FROM n)",
                   scaled(1'000'000));
}

Figures postgres_migration() {
  const Postgres server{"fsync = on"};
  UserConnection{server.address()}.run(read_file(ACTIVO_STORED "/postgres.sql"));
  return migration(server.address(),
                   R"(INSERT INTO activo_messages (queue, sent, priority, stage, head, body)
    SELECT 1, 1, 0, 0, ('1:01:01:07:' || i || '0:0:0:')::bytea, repeat('x', 256)::bytea FROM n)",
                   scaled(1'000'000));
}

const bool added = [] {
  for (const long n : {10'000L, 1'000'000L}) {
    const auto waiting = [n] { return std::max(scaled(n), 1000L); };
    add("long_memory/" + std::to_string(n), [=] {
      mq::MemoryBroker broker;
      return behind(broker, waiting());
    });
    add("long_sqlite/" + std::to_string(n), [=] {
      const Scratch scratch;
      mq::SqliteBroker broker{scratch / "q.db"};
      return behind(broker, waiting());
    });
    add("long_postgres/" + std::to_string(n), [=] {
      const Postgres server{"fsync = on"};
      mq::PostgresBroker broker{server.address()};
      return behind(broker, waiting());
    });
  }
  for (const long n : {100'000L, 1'000'000L}) {
    add("long_due_sqlite/" + std::to_string(n), [n] {
      const Scratch scratch;
      return while_expiring(scratch / "q.db", scaled(n));
    });
    add("long_due_postgres/" + std::to_string(n), [n] {
      const Postgres server{"fsync = on"};
      return while_expiring(server.address(), scaled(n));
    });
  }
  add("long_migration/sqlite", sqlite_migration);
  add("long_migration/postgres", postgres_migration);
  return true;
}();

}  // namespace
}  // namespace bench
