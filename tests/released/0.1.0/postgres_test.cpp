// What 0.1.0 stored on a PostgreSQL server must keep its meaning.
#include "support/postgres.hpp"

#include <activo/mq/postgres_broker.hpp>

#include "stored_queues.hpp"

namespace released {

// As the role "app", which is no superuser.
inline void restore_dump(const Postgres& server) {
  const std::string dump = read_file(ACTIVO_RELEASED "/0.1.0/stored/postgres.sql");
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection{PQconnectdb(server.address().c_str()),
                                                              PQfinish};
  PQclear(PQexec(connection.get(), dump.c_str()));
  REQUIRE(std::string{PQerrorMessage(connection.get())}.empty());
}

TEST_CASE("released: postgres: a database keeps its meaning, and a newer one is refused") {
  const Postgres server;
  restore_dump(server);
  mq::PostgresBroker broker{server.address(), mq::PostgresOptions{2, 60s, 1s}};
  check_stored_queues(broker);

  server.ask("UPDATE activo_format SET version = 1000", "app");
  CHECK_THROWS_AS(mq::PostgresBroker{server.address()}.open("lasting"), mq::BrokerError);
}

#ifdef ACTIVO_JOBS
TEST_CASE("released: postgres: activo-jobs takes both forms of an address") {
  const Postgres server;
  restore_dump(server);
  const Scratch scratch;
  const std::string dest = scratch / "dest";
  fs::create_directory(dest);
  write_file(scratch / "file", "bytes");
  const Words add{ACTIVO_JOBS, "--broker", server.address(), "add", scratch / "file", dest};
  CHECK(Process{add}.wait().code == 0);

  const std::string keywords =
      "host=127.0.0.1 port=" + std::to_string(server.port()) + " dbname=app user=app";
  const Words work{ACTIVO_JOBS, "--broker", keywords, "work", "--until-empty"};
  const Outcome outcome = Process{Words{"env", "PGPASSWORD=secret"} + work}.wait();
  CHECK(outcome.code == 0);
  CHECK(outcome.out == dest + "/file\n");
  CHECK(read_file(dest + "/file") == "bytes");
}
#endif

}  // namespace released
