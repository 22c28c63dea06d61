// How much SQLite has to write, which is counted and not timed.
#include "sqlite_fixture.hpp"
#include "user_connection.hpp"

namespace {

struct LogGrowth : OnDisk {
  // How many bytes `work()` adds to an empty log.
  template <class Work>
  std::uintmax_t written_by(Work work) const {
    REQUIRE(UserConnection{file}.run("PRAGMA wal_checkpoint(TRUNCATE)") == "0");
    work();
    return fs::file_size(file + "-wal");
  }
};

}  // namespace

TEST_CASE_METHOD(LogGrowth, "sqlite: a change of state does not write a large body again") {
  const std::string body = random_bytes(std::size_t{16} << 20U);
  const mq::Queue queue = broker_at(file)->open("q", {60s, 10, 0, body.size()});
  queue.send({body, "id"});
  CHECK(written_by([&] {
          mq::Delivery delivery = queue.receive(0s).value();
          delivery.save_checkpoint("half");
          delivery.dead_letter("later");
          queue.requeue_dead_letters();
        }) < 200'000);
  CHECK((queue.find("id").value().message.body == body));
  queue.receive(0s)->complete();
  CHECK(UserConnection{file}.run("SELECT count(*) FROM activo_bodies") == "0");
}

TEST_CASE_METHOD(LogGrowth, "sqlite: keeping many sessions takes one write") {
  const mq::Queue queue = broker_at(file)->open("q");
  std::vector<mq::Message> messages(10'000);
  for (std::size_t i = 0; i < messages.size(); ++i) messages[i].session = std::to_string(i / 2);
  queue.send(messages);
  std::vector<mq::Delivery> firsts = queue.receive(5000, 0s);
  queue.complete(firsts);
  const UserConnection look{file};
  const std::int64_t receiver = std::stoll(look.run("SELECT receiver FROM activo_receivers"));
  mq::Store& store = mq::detail::Access::inside(queue)->store();
  CHECK(written_by([&] { store.hold_sessions(receiver, true); }) < 20'000);
  CHECK(!broker_at(file)->open("q").receive(0s));
}

TEST_CASE_METHOD(LogGrowth, "sqlite: a full queue catches up once, and counts its length once") {
  const mq::Queue queue = broker_at(file)->open("q", {60s, 10, 2000});
  queue.send(std::vector<mq::Message>(2000, {{}, {}, {}, {}, {}, {}, {}, 1ms}));
  const UserConnection look{file};
  CHECK(eventually([&] {
    CHECK_THROWS_AS(queue.send(mq::Message{}), QueueFull);
    return look.run("SELECT count(*) FROM activo_messages WHERE stage = 2") == "0";
  }));
  look.run(R"(CREATE TABLE changes (a);
    CREATE TRIGGER note AFTER UPDATE ON activo_queues BEGIN INSERT INTO changes VALUES (1); END)");
  std::vector<mq::Delivery> all = queue.receive(2000, 0s);
  queue.complete(all);
  CHECK(look.run("SELECT count(*) FROM changes") == "1");
}
