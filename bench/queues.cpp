// The durable brokers, beside hand-written SQL at the same durability: 256-byte messages are sent,
// claimed and removed by one client.
#include <atomic>
#include <memory>

#include <activo/mq/mq.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "harness.hpp"
#include "support/postgres.hpp"

namespace bench {
namespace {

namespace mq = activo::mq;

const std::string body(256, 'x');

long count_for(std::size_t batch) { return batch == 1 ? scaled(500) : scaled(100) * 100; }

std::vector<mq::Message> messages(std::size_t count) {
  return std::vector<mq::Message>(count, {body});
}

// Runs `cycle()` until `count` messages have gone through. The first few, in which connections are
// made and statements planned, are not timed.
template <class Cycle>
Figures cycles(long count, std::size_t batch, Cycle cycle) {
  for (long i = 0; i < scaled(20); ++i) cycle();
  return per_operation(count, [&] {
    for (long done = 0; done < count; done += static_cast<long>(batch)) check(cycle() == batch);
  });
}

Figures through(const mq::Queue& queue, std::size_t batch, long count) {
  return cycles(count, batch, [&] {
    queue.send(messages(batch));
    std::vector<mq::Delivery> deliveries = queue.receive(batch, 0s);
    for (const mq::Delivery& delivery : deliveries) check(delivery.message().body == body);
    queue.complete(deliveries);
    return deliveries.size();
  });
}

class BareSqlite {
 public:
  explicit BareSqlite(const std::string& file) {
    check(sqlite3_open(file.c_str(), &connection_) == SQLITE_OK);
    execute(R"(PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
      CREATE TABLE q (id INTEGER PRIMARY KEY, priority INT, locked_until INT, tries INT, body BLOB);
      CREATE INDEX ready ON q (locked_until, priority DESC))");
    insert_ = prepare("INSERT INTO q VALUES (NULL, 0, 0, 0, ?)");
    claim_ = prepare(R"(UPDATE q SET locked_until = unixepoch() + 60, tries = tries + 1 WHERE id IN
      (SELECT id FROM q WHERE locked_until = 0 ORDER BY priority DESC, id LIMIT ?) RETURNING id, body)");
    remove_ = prepare("DELETE FROM q WHERE id = ? AND locked_until > unixepoch()");
  }
  BareSqlite(const BareSqlite&) = delete;
  BareSqlite& operator=(const BareSqlite&) = delete;
  ~BareSqlite() {
    for (sqlite3_stmt* statement : {insert_, claim_, remove_}) sqlite3_finalize(statement);
    sqlite3_close(connection_);
  }

  std::size_t cycle(std::size_t batch) {
    execute("BEGIN IMMEDIATE");
    sqlite3_bind_blob(insert_, 1, body.data(), static_cast<int>(body.size()), nullptr);
    for (std::size_t i = 0; i < batch; ++i) run(insert_);
    execute("COMMIT; BEGIN IMMEDIATE");
    std::vector<std::int64_t> ids;
    sqlite3_bind_int(claim_, 1, static_cast<int>(batch));
    while (sqlite3_step(claim_) == SQLITE_ROW) {
      ids.push_back(sqlite3_column_int64(claim_, 0));
      check(body == reinterpret_cast<const char*>(sqlite3_column_text(claim_, 1)));
    }
    sqlite3_reset(claim_);
    execute("COMMIT; BEGIN IMMEDIATE");
    for (const std::int64_t id : ids) {
      sqlite3_bind_int64(remove_, 1, id);
      run(remove_);
    }
    execute("COMMIT");
    return ids.size();
  }

 private:
  void execute(const char* sql) {
    check(sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  }

  sqlite3_stmt* prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_, sql, -1, &statement, nullptr) == SQLITE_OK);
    return statement;
  }

  void run(sqlite3_stmt* statement) {
    check(sqlite3_step(statement) == SQLITE_DONE && sqlite3_changes(connection_) == 1);
    sqlite3_reset(statement);
  }

  sqlite3* connection_ = nullptr;
  sqlite3_stmt* insert_ = nullptr;
  sqlite3_stmt* claim_ = nullptr;
  sqlite3_stmt* remove_ = nullptr;
};

Figures on_sqlite(std::size_t batch) {
  const Scratch scratch;
  return through(mq::SqliteBroker{scratch / "q.db"}.open("q"), batch, count_for(batch));
}

Figures on_bare_sqlite(std::size_t batch) {
  const Scratch scratch;
  BareSqlite bare{scratch / "q.db"};
  return cycles(count_for(batch), batch, [&] { return bare.cycle(batch); });
}

// The time to work off messages that are there already.
Figures processed(std::size_t concurrency) {
  const Scratch scratch;
  const mq::Queue queue = mq::SqliteBroker{scratch / "q.db"}.open("q");
  const long count = scaled(concurrency > 0 ? 4000 : 400);
  queue.send(messages(static_cast<std::size_t>(count)));
  Figures figures = per_operation(count, [&] {
    if (concurrency == 0) {
      while (auto delivery = queue.receive(0s)) delivery->complete();
      return;
    }
    std::atomic<long> left{count};
    const activo::Promise<void> all_seen;
    const auto handler = [&](mq::Delivery&) {
      static_cast<void>(--left == 0 && all_seen.set_value());
    };
    const mq::Processor processor{queue, handler, {concurrency}};
    all_seen.future().wait();
  });
  check(queue.counts().ready + queue.counts().locked == 0);
  return figures;
}

const Postgres& server() {
  static const Postgres durable{"fsync = on"};
  return durable;
}

mq::Queue postgres_queue() {
  mq::Queue queue = mq::PostgresBroker{server().address()}.open("q");
  server().ask("TRUNCATE activo_messages", "app");
  return queue;
}

Figures on_bare_postgres(std::size_t batch) {
  namespace wire = mq::detail::wire;
  mq::detail::PostgresConnection connection{server().address(), 60s};
  // The same planner's settings as ours, without which it scans the table.
  connection.script(R"(SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET plan_cache_mode = force_generic_plan; DROP TABLE IF EXISTS q;
    CREATE TABLE q (id int8 GENERATED ALWAYS AS IDENTITY PRIMARY KEY, priority int DEFAULT 0,
                    locked_until timestamptz, tries int DEFAULT 0, body bytea);
    CREATE INDEX ON q (priority DESC, id) WHERE locked_until IS NULL;
    CREATE INDEX ON q (locked_until) WHERE locked_until IS NOT NULL)");
  return cycles(count_for(batch), batch, [&] {
    connection.run("INSERT INTO q (body) SELECT unnest($1::bytea[])",
                   {wire::array(messages(batch), std::mem_fn(&mq::Message::body))});
    const mq::detail::Rows rows = connection.run(R"(
      WITH next AS MATERIALIZED (SELECT id FROM q WHERE locked_until IS NULL
                                 ORDER BY priority DESC, id LIMIT $1 FOR UPDATE SKIP LOCKED)
      UPDATE q SET locked_until = clock_timestamp() + '60 s', tries = tries + 1
      WHERE id = ANY (ARRAY(TABLE next)) RETURNING id, body)",
                                                 {wire::of(static_cast<std::int64_t>(batch))});
    std::vector<std::int64_t> ids;
    for (int i = 0; i < rows.size(); ++i) {
      ids.push_back(rows.number(i, 0));
      check(rows.bytes(i, 1) == body);
    }
    const char* const remove =
        "DELETE FROM q WHERE id = ANY ($1) AND locked_until > clock_timestamp() RETURNING id";
    return static_cast<std::size_t>(connection.run(remove, {wire::array(ids)}).size());
  });
}

// The last quarter of a million messages, and the first.
Figures sustained() {
  const mq::Queue queue = postgres_queue();
  std::vector<double> parts(4);
  for (double& part : parts) part = through(queue, 100, scaled(2500) * 100).at("value");
  return {{"value", parts.back()}, {"first", parts.front()}};
}

const bool added = [] {
  for (const std::size_t batch : {std::size_t{1}, std::size_t{100}}) {
    const std::string size = std::to_string(batch);
    add("sqlite" + size + "/activo", [batch] { return on_sqlite(batch); });
    add("sqlite" + size + "/bare", [batch] { return on_bare_sqlite(batch); });
    add("postgres" + size + "/activo",
        [batch] { return through(postgres_queue(), batch, count_for(batch)); });
    add("postgres" + size + "/bare", [batch] { return on_bare_postgres(batch); });
  }
  add("processor/activo", [] { return processed(16); });
  add("processor/singly", [] { return processed(0); });
  add("long_sustained/postgres", sustained);
  return true;
}();

}  // namespace
}  // namespace bench
