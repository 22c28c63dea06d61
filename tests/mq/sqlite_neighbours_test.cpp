// One process, one backlog or one wrong clock must not stop the rest.
#include <sys/file.h>

#include "sqlite_fixture.hpp"
#include "user_connection.hpp"

namespace {

// Holds one of the lock files, as a process does that is frozen at that point.
class Frozen {
 public:
  explicit Frozen(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    REQUIRE(flock(file_, LOCK_EX) == 0);
  }
  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;
  ~Frozen() { close(file_); }

 private:
  int file_;
};

bool is_locked(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool is_free = flock(file, LOCK_EX | LOCK_NB) == 0;
  close(file);
  return !is_free;
}

// Stops the process at a moment when it has the turn.
void freeze_in_a_turn(const Process& worker, const std::string& file) {
  REQUIRE(eventually([&] {
    kill(worker.id(), SIGSTOP);
    waitpid(worker.id(), nullptr, WUNTRACED);
    return is_locked(file + "-turn") || (kill(worker.id(), SIGCONT), false);
  }));
}

}  // namespace

TEST_CASE_METHOD(OnDisk,
                 "sqlite: a worker that is frozen in its turn causes an error, not a hang") {
  const mq::Queue queue = broker_at(file)->open("q");
  queue.send(std::vector<mq::Message>(50'000));
  Process worker{{ACTIVO_MQ_WORKER, file, scratch / "log"}};
  REQUIRE(eventually([&] { return !read_file(scratch / "log").empty(); }));
  freeze_in_a_turn(worker, file);
  CHECK(contains(thrown_by([&] { queue.receive(100ms); }), "may be frozen"));
  CHECK(queue.counts().ready > 0);
  worker.kill(SIGKILL);
  CHECK(queue.receive(0s));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a process that is frozen while it waits for its turn is passed") {
  const mq::Queue queue = broker_at(file)->open("q");
  const Frozen waiter{file + "-gate"};
  queue.send(mq::Message{});
  queue.receive(0s).value().complete();
  CHECK(queue.counts().locked == 0);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a forked child keeps no turn of its dead parent") {
  const mq::Queue queue = broker_at(file)->open("q");
  queue.send(std::vector<mq::Message>(50'000));
  Process worker{{"env", "FORK=" + scratch / "child", ACTIVO_MQ_WORKER, file, scratch / "log"}};
  REQUIRE(eventually([&] {
    return !read_file(scratch / "log").empty() && !read_file(scratch / "child").empty();
  }));
  freeze_in_a_turn(worker, file);
  worker.kill(SIGKILL);
  const bool stays_locked = is_locked(file + "-turn");
  CHECK(kill(std::stoi(read_file(scratch / "child")), SIGKILL) == 0);
  CHECK(!stays_locked);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a claim does a bounded part of what is due") {
  const mq::Queue queue = broker_at(file)->open("q");
  const bool expires = GENERATE(false, true);
  mq::Message message;
  (expires ? message.time_to_live : message.delay) = 1h;
  queue.send(std::vector(30'000, message));
  queue.send(mq::Message{"behind them"});
  execute(
      "UPDATE activo_messages SET due = 1, start = start > 0, expires = expires > 0 WHERE due > 0");
  const std::optional<mq::Delivery> first = queue.receive(0s);
  CHECK(first.has_value() != expires);
  CHECK(std::stoi(UserConnection{file}.run("SELECT count(*) FROM activo_messages WHERE due = 1")) >
        25'000);
  if (expires) CHECK(queue.receive(60s).value().message().body == "behind them");
  CHECK(queue.counts().dead + queue.counts().ready == (expires ? 30'001 : 30'000));
  CHECK(queue.counts().scheduled == 0);
}

TEST_CASE_METHOD(OnDisk, "sqlite: a send forgets a bounded number of old ids") {
  const mq::Queue queue = broker_at(file)->open("q");
  std::vector<mq::Message> messages(5000);
  for (std::size_t i = 0; i < messages.size(); ++i) messages[i].id = std::to_string(i);
  queue.send(messages);
  execute("UPDATE activo_seen SET until = 1");
  queue.send(mq::Message{"again", "999"});
  const int left = std::stoi(UserConnection{file}.run("SELECT count(*) FROM activo_seen"));
  CHECK((left > 4000 && left < 5000));
  CHECK(queue.find("999").value().message.body == "again");
}

TEST_CASE_METHOD(OnDisk, "sqlite: a schedule goes on after the clock has been a year ahead") {
  const mq::Queue queue = broker_at(file)->open("q");
  queue.send_every("often", 50ms, mq::Message{});
  execute("UPDATE activo_schedules SET next = next + 31536000000");
  CHECK(queue.receive(30s));
}

TEST_CASE_METHOD(OnDisk, "sqlite: a daily schedule with a delay keeps its time of day") {
  const mq::Queue queue = broker_at(file)->open("q");
  mq::Message message;
  message.delay = 9h;
  queue.send_every("daily", 24h, message);
  execute("UPDATE activo_schedules SET next = next - period");
  queue.counts();
  CHECK(UserConnection{file}.run("SELECT time(start / 1000, 'unixepoch') FROM activo_messages") ==
        "09:00:00");
}
