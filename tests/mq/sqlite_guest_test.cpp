// What a failing send_in or complete_in leaves of the application's connection.
#include "sqlite_fixture.hpp"
#include "user_connection.hpp"

namespace {

struct Guest : OnDisk {
  void open(const std::string& journal) {
    app.run("PRAGMA journal_mode = " + journal +
            "; PRAGMA synchronous = OFF; CREATE TABLE theirs (a)");
    broker = broker_at(file, true);
    queue = broker->open("q", {1h, 10, 1000});
  }

  bool is_in_transaction() const { return sqlite3_get_autocommit(app.sqlite.get()) == 0; }
  std::string rows() const { return UserConnection{file}.run("SELECT count(*) FROM theirs"); }

  const UserConnection app{file};
  std::shared_ptr<mq::Broker> broker;
  std::optional<mq::Queue> queue;
};

// Makes the n-th of some kind of step fail on a connection, or that one and all later ones.
class Saboteur {
 public:
  enum Way { deny_one, deny_all, interrupt_one, interrupt_all };

  Saboteur(sqlite3* handle, Way way, int n) : handle_(handle), way_(way), left_(n) {
    if (way <= deny_all) {
      sqlite3_set_authorizer(
          handle,
          [](void* self, int action, const char*, const char*, const char*, const char*) {
            const bool is_statement = action != SQLITE_READ && action != SQLITE_FUNCTION;
            return is_statement && static_cast<Saboteur*>(self)->strikes() ? SQLITE_DENY
                                                                           : SQLITE_OK;
          },
          this);
    } else {
      sqlite3_progress_handler(
          handle, 7, [](void* self) { return static_cast<Saboteur*>(self)->strikes() ? 1 : 0; },
          this);
    }
  }
  Saboteur(const Saboteur&) = delete;
  Saboteur& operator=(const Saboteur&) = delete;
  ~Saboteur() {
    sqlite3_set_authorizer(handle_, nullptr, nullptr);
    sqlite3_progress_handler(handle_, 0, nullptr, nullptr);
  }

  bool has_struck() const { return left_ < 0; }

 private:
  bool strikes() {
    return --left_ == -1 || (left_ < 0 && (way_ == deny_all || way_ == interrupt_all));
  }

  sqlite3* handle_;
  Way way_;
  int left_;
};

}  // namespace

TEST_CASE_METHOD(Guest, "sqlite: a send_in that meets a reader leaves no transaction open") {
  open("DELETE");
  sqlite3_busy_timeout(app.sqlite.get(), 0);
  const UserConnection reader{file};
  reader.run("BEGIN; SELECT count(*) FROM theirs");
  CHECK(contains(thrown_by([&] { app.send(*broker, *queue, {}); }), "locked"));
  REQUIRE(!is_in_transaction());
  reader.run("COMMIT");
  app.run("INSERT INTO theirs VALUES (1)");
  CHECK(rows() == "1");
  CHECK(queue->counts().ready == 0);
}

TEST_CASE_METHOD(Guest, "sqlite: a send_in that fills the disk says that the transaction is lost") {
  open(GENERATE("DELETE", "WAL"));
  app.run("PRAGMA max_page_count = 100; BEGIN; INSERT INTO theirs VALUES (1)");
  const auto send = [&] { app.send(*broker, *queue, {std::string(900'000, 'x')}); };
  CHECK_THROWS_AS(send(), mq::TransactionLost);
  CHECK(!is_in_transaction());
}

TEST_CASE_METHOD(Guest,
                 "sqlite: send_in names a statement that is still writing, and keeps its row") {
  open("WAL");
  sqlite3_stmt* insert = nullptr;
  sqlite3_prepare_v2(app.sqlite.get(), "INSERT INTO theirs VALUES (1) RETURNING a", -1, &insert,
                     nullptr);
  CHECK(sqlite3_step(insert) == SQLITE_ROW);
  CHECK(contains(thrown_by([&] { app.send(*broker, *queue, {}); }),
                 "sqlite3_reset on it first: INSERT INTO theirs"));
  sqlite3_finalize(insert);
  CHECK(rows() == "1");
}

TEST_CASE_METHOD(Guest, "sqlite: whichever statement fails, the error tells the truth") {
  const std::string journal = GENERATE("DELETE", "TRUNCATE", "PERSIST", "MEMORY", "WAL", "OFF");
  const bool completes = GENERATE(false, true);
  open(journal);
  std::optional<mq::Delivery> held;
  const auto stored = [&] {
    return app.run(
        "SELECT (SELECT count(*) FROM activo_messages) || ' ' || (SELECT count(*) FROM "
        "activo_bodies) || ' ' || length FROM activo_queues");
  };
  int failures = 0;
  int id = 0;
  const auto next_message = [&] {
    return mq::Message{std::string(3000, 'x'), std::to_string(++id)};
  };
  // Returns whether the call came as far as the n-th step.
  const auto try_with = [&](Saboteur::Way way, int n, bool in_transaction) {
    CAPTURE(journal, completes, way, n, in_transaction);
    if (completes && !held) app.send(*broker, *queue, next_message()), held = queue->receive(0s);
    const std::string before = stored();
    app.run("DELETE FROM theirs");
    if (in_transaction) app.run("SAVEPOINT mine; INSERT INTO theirs (rowid) VALUES (41)");
    const sqlite3_int64 row = sqlite3_last_insert_rowid(app.sqlite.get());
    std::exception_ptr error;
    bool has_struck = false;
    {
      const Saboteur saboteur{app.sqlite.get(), way, n};
      try {
        completes ? app.complete(*broker, *held) : app.send(*broker, *queue, next_message());
      } catch (...) {
        error = std::current_exception();
      }
      has_struck = saboteur.has_struck();
    }
    CAPTURE(text_of(error));
    failures += error ? 1 : 0;
    REQUIRE(sqlite3_last_insert_rowid(app.sqlite.get()) == row);
    REQUIRE(sqlite3_next_stmt(app.sqlite.get(), nullptr) == nullptr);
    const bool is_lost = error && mq::detail::is_error<mq::TransactionLost>(error);
    const bool is_unknown = error && mq::detail::is_error<mq::OutcomeUnknown>(error);
    if (is_lost) {
      REQUIRE(is_in_transaction() == contains(text_of(error), "still open"));
      if (is_in_transaction()) app.run("ROLLBACK");
    } else {
      REQUIRE(is_in_transaction() == in_transaction);
      if (in_transaction) app.run("RELEASE mine");
      REQUIRE(rows() == (in_transaction ? "1" : "0"));
    }
    // With no journal, SQLite itself does not say what a rollback leaves.
    if (!is_unknown && (!is_lost || journal != "OFF"))
      REQUIRE((stored() == before) == (error != nullptr));
    if (stored() != before) held.reset(), queue->purge(mq::State::ready);
    return has_struck;
  };
  for (const auto way :
       {Saboteur::deny_one, Saboteur::deny_all, Saboteur::interrupt_one, Saboteur::interrupt_all}) {
    for (const bool in_transaction : {false, true}) {
      for (int n = 0; try_with(way, n, in_transaction);) ++n;
    }
  }
  CHECK(failures > 40);
}

TEST_CASE_METHOD(Guest, "sqlite: a long reader stops neither an idle processor nor other readers") {
  open("DELETE");
  // The receiver has had a session, which it would keep alive four times in a lock duration.
  queue->send({"", "", {}, {}, "session"});
  std::optional<mq::Delivery> first = queue->receive(0s);
  queue->set_options({4ms});
  first->complete();
  queue->receive(0s);
  app.run("DELETE FROM activo_receivers");
  const UserConnection reader{file};
  reader.run("BEGIN; SELECT count(*) FROM theirs");
  sqlite3_busy_timeout(app.sqlite.get(), 0);
  std::atomic<int> polls{0};
  std::thread idle{[&] {
    thrown_by([&] {
      while (polls < 20 && !queue->receive(5ms) && queue->counts().ready == 0) ++polls;
    });
    polls += 100;
  }};
  std::string error = "(nothing thrown)";
  while (polls < 100 && error == "(nothing thrown)")
    error = thrown_by([&] { app.run("BEGIN IMMEDIATE; SELECT count(*) FROM theirs; ROLLBACK"); });
  reader.run("COMMIT");
  idle.join();
  CHECK(error == "(nothing thrown)");
  CHECK(polls == 120);
}

TEST_CASE_METHOD(Guest, "sqlite: a send that waits for a long reader lets other readers in") {
  open("DELETE");
  const UserConnection reader{file};
  reader.run("BEGIN; SELECT count(*) FROM theirs");
  sqlite3_busy_timeout(app.sqlite.get(), 10'000);
  std::thread sender{[&] { queue->send(mq::Message{}); }};
  const std::string error = thrown_by([&] {
    for (const auto end = Clock::now() + 200ms; Clock::now() < end;)
      app.run("SELECT count(*) FROM theirs");
  });
  reader.run("COMMIT");
  sender.join();
  CHECK(error == "(nothing thrown)");
  CHECK(queue->counts().ready == 1);
}
