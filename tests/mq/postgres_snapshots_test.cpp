// Users' transactions above READ COMMITTED, which do not see what others have done meanwhile.
#include "postgres_fixture.hpp"

namespace {

struct OldSnapshot : PostgresFixture {
  static constexpr const char* begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";

  // In a new queue, with the clock at zero, receives "job" for a minute. "next" stays behind.
  mq::Delivery receive_job(const std::string& session = "") {
    queue = broker.open("q" + std::to_string(++queues), {60s, 10, 9});
    set_clock(0s);
    for (const char* body : {"job", "next"}) queue.send(mq::Message{body, body, {}, {}, session});
    return queue.receive(0s).value();
  }

  std::string length() const { return user.run("SELECT sum(part) FROM activo_lengths"); }

  int queues = 0;
  mq::Queue queue = broker.open("q");
};

}  // namespace

TEST_CASE_METHOD(OldSnapshot, "postgres: a lock on a queue's row is not taken for a change") {
  const UserConnection other{server.address()};
  SECTION("two set_options at once") {
    other.run("BEGIN; UPDATE activo_queues SET label = 'first'");
    auto second = std::async(std::launch::async, [&] { queue.set_options({60s, 3}); });
    server.await_waiters(1);
    other.run("COMMIT");
    second.get();
  }
  SECTION("the application has locked it") { other.run("SELECT 1 FROM activo_queues FOR SHARE"); }
  user.run(begin);
  user.send(broker, queue, {"sent"});
  user.run("COMMIT");
  CHECK(drain(queue) == "sent");
}

TEST_CASE_METHOD(OldSnapshot, "postgres: complete_in works after renewals and checkpoints") {
  for (const std::string level : {"REPEATABLE READ", "SERIALIZABLE"}) {
    for (const char* const session : {"", "s"}) {
      CAPTURE(level, session);
      mq::Delivery job = receive_job(session);
      user.run("BEGIN ISOLATION LEVEL " + level + "; SELECT 1");
      job.save_checkpoint("half");
      for (const auto time : {50s, 100s}) set_clock(time), job.renew();
      user.complete(broker, job);
      CHECK_THROWS_AS(user.complete(broker, job), mq::LockLost);
      CHECK(contains(thrown_by([&] { job.abandon(); }), "still open"));
      user.run("COMMIT");
      CHECK_THROWS_AS(job.renew(), mq::LockLost);
      CHECK_THROWS_AS(user.complete(broker, job), mq::LockLost);
      CHECK_THROWS_AS(job.complete(), mq::LockLost);
      CHECK(drain(queue) == "next");
      CHECK(length() == "0");
    }
  }
  CHECK(user.run("SELECT count(*) FROM activo_messages") == "0");
}

TEST_CASE_METHOD(OldSnapshot, "postgres: a renewed message has one holder until the commit") {
  for (const std::string end : {"COMMIT", "ROLLBACK"}) {
    mq::Delivery job = receive_job("s");
    user.run(begin);
    job.renew();
    user.complete(broker, job);
    set_clock(1h);
    CHECK((!queue.receive(0s) && tally(queue) == "1/1/0/0"));
    user.run(end);
    CHECK(drain(queue) == (end == "COMMIT" ? "next" : "jobnext"));
  }
}

TEST_CASE_METHOD(OldSnapshot, "postgres: an old snapshot completes no message that it has lost") {
  const std::map<std::string, std::function<void()>> losses{
      {"expired", [&] { set_clock(1h), queue.counts(); }},
      {"completed by another", [&] { set_clock(1h), drain(queue); }},
      {"removed", [&] { queue.purge(mq::State::locked); }}};
  for (const auto& [name, lose] : losses) {
    INFO(name);
    mq::Delivery job = receive_job();
    user.run(begin);
    job.renew();
    lose();
    CHECK_THROWS_AS(user.complete(broker, job), mq::TransactionLost);
    user.run(std::string{"ROLLBACK; "} + begin);
    CHECK_THROWS_AS(user.complete(broker, job), mq::LockLost);
    user.run("ROLLBACK");
  }

  // Nobody has noticed this expiry yet. The open transaction then holds up no new holder.
  mq::Delivery job = receive_job();
  user.run(begin);
  set_clock(1h);
  CHECK_THROWS_AS(user.complete(broker, job), mq::LockLost);
  CHECK(drain(queue) == "jobnext");
}

TEST_CASE_METHOD(OldSnapshot, "postgres: two transactions cannot both complete a renewed message") {
  mq::Delivery job = receive_job();
  const UserConnection second{server.address()};
  user.run(begin);
  job.renew();
  second.run(begin);
  user.complete(broker, job);
  user.run("COMMIT");
  CHECK_THROWS_AS(second.complete(broker, job), mq::TransactionLost);
  // Nor do the others take the message for one that is still there.
  for (const std::size_t limit : {0U, 9U}) queue.set_options({60s, 10, limit});
  CHECK(length() == "1");
  CHECK(drain(queue) == "next");
}

TEST_CASE_METHOD(OldSnapshot, "postgres: a snapshot from before the send is told to try again") {
  user.run(begin);
  queue.send(mq::Message{});
  mq::Delivery job = queue.receive(0s).value();
  CHECK(contains(thrown_by([&] { user.complete(broker, job); }), "SQLSTATE 40001"));
  user.run(std::string{"ROLLBACK; "} + begin);
  user.complete(broker, job);
  user.run("COMMIT");
  CHECK(tally(queue) == "0/0/0/0");
}

TEST_CASE_METHOD(OldSnapshot, "postgres: a processor's renewal does not fail its own handler") {
  queue.set_options({3s});
  queue.send(mq::Message{"job"});
  const auto handler = [&](mq::Delivery& job) {
    const char* const lock_end = "SELECT due FROM activo_messages";
    user.run(begin);
    const std::string first = user.run(lock_end);
    eventually([&] { return server.ask(lock_end, "app") != first; });
    user.complete(broker, job);
    user.run("COMMIT");
  };
  mq::detail::checks::Reports reports;
  mq::Processor processor{queue, handler, reports.options(1)};
  REQUIRE(eventually([&] { return !reports.of("job").empty(); }));
  processor.stop();
  CHECK((reports.of("job") == "c1" && tally(queue) == "0/0/0/0"));
}

TEST_CASE_METHOD(OldSnapshot,
                 "postgres: a completed row that is deleted by hand holds nothing up") {
  mq::Delivery job = receive_job();
  user.run(begin);
  job.renew();
  user.complete(broker, job);
  user.run("COMMIT; DELETE FROM activo_messages WHERE body = 'job'");
  CHECK(tally(queue) == "1/0/0/0");
}
