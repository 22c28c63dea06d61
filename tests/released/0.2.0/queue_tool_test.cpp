// The commands, flags, output and exit codes of activo-queue, as the documentation of 0.2.0
// describes them.
#include <activo/mq/sqlite_broker.hpp>

#include "application.hpp"
#include "stored_additions.hpp"
#include "stored_files.hpp"

namespace released::v0_2 {

struct QueueCommands {
  Outcome run(const Words& arguments, const std::string& input = "") const {
    return run_with_input(Words{ACTIVO_QUEUE, "--broker", file} + arguments, input);
  }

  int code_of(const Words& arguments, const std::string& input = "") const {
    return run(arguments, input).code;
  }

  // The bodies that peek shows, in a row.
  std::string peek(const Words& arguments = {}) const {
    std::string bodies;
    for (const nlohmann::json& entry : receipt_of(run(Words{"peek", "q", "--json"} + arguments))) {
      bodies += entry.at("body").get<std::string>();
    }
    return bodies;
  }

  std::string number_of(const std::string& id) const {
    return std::to_string(queue.find(id).value().number);
  }

  // Four dead letters "dddd", "l" locked, "s" scheduled, and "ab" ready. Returns the lock.
  mq::Delivery fill() const {
    for (const char* const id : {"d1", "d2", "d3", "d4", "l", "s", "a", "b"}) {
      queue.send(mq::Message{std::string(1, id[0]), id});
    }
    for (mq::Delivery& delivery : queue.receive(4, 0s)) delivery.dead_letter("unwanted");
    mq::Delivery locked = queue.receive(0s).value();
    queue.receive(0s).value().abandon(1h);
    return locked;
  }

  Scratch scratch;
  std::string file = scratch / "jobs.db";
  mq::Queue queue = mq::SqliteBroker{file}.open("q", {1h});
};

TEST_CASE_METHOD(QueueCommands, "released: queue set, list and delete") {
  const Outcome made = run({"set", "made", "--create", "--lock-seconds", "111", "--max-deliveries",
                            "222", "--max-length", "333", "--max-body-size", "444",
                            "--duplicate-seconds", "555", "--label", "some text"});
  CHECK(made.code == 0);
  for (const char* const value : {"111", "222", "333", "444", "555", "some text"}) {
    CHECK(contains(made.out, value));
  }
  CHECK(code_of({"set", "made", "--max-length", "0"}) == 0);
  check_same(mq::SqliteBroker{file}.open("made").options(), {111s, 222, 0, 444, 555s, "some text"});

  const auto enter = [&] { fs::current_path(scratch / ""); };
  CHECK(Process{{ACTIVO_QUEUE, "list"}, enter}.wait().out == "made\nq\n");
  CHECK(code_of({"delete", "made"}, "n\n") == 1);
  CHECK(code_of({"delete", "made"}, "y\n") == 0);
  CHECK(code_of({"delete", "q", "--yes"}) == 0);
  CHECK(run({"list"}).out.empty());
  CHECK_THROWS_AS(queue.counts(), mq::QueueGone);
}

TEST_CASE_METHOD(QueueCommands, "released: queue set --shared, and --broker more than once") {
  file = scratch / "application.db";
  Application{file}.run("CREATE TABLE orders (id)");
  CHECK(code_of({"set", "q", "--create"}) == 1);
  CHECK(code_of({"set", "q", "--create", "--shared"}) == 0);
  CHECK(run({"list"}).out == "q\n");

  file = copy_of("partition-1.db", scratch);
  const Words second{"--broker", copy_of("partition-2.db", scratch)};
  CHECK(receipt_of(run(second + Words{"stats", "--json"})).at(0).at("ready") == 18);
  CHECK(code_of({"stats", "spread"}) == 1);
}

TEST_CASE_METHOD(QueueCommands, "released: queue send") {
  const Words full{"send", "q",          "body",  "--id",       "i",     "--session",
                   "s",    "--priority", "-5",    "--delay",    "3600",  "--time-to-live",
                   "7200", "--property", "k=v=w", "--property", "other="};
  CHECK(code_of(full) == 0);
  CHECK(code_of(full) == 0);
  CHECK(counts_of(queue) == "0/0/1/0");
  check_same(queue.find("i").value().message,
             {"body", "i", {{"k", "v=w"}, {"other", ""}}, Priority{-5}, "s", "", "", 1h, 2h});

  const std::string bytes = with_odd_bytes("any") + "\r\n";
  write_file(scratch / "body", bytes);
  CHECK(code_of({"send", "q", "--file", scratch / "body"}) == 0);
  CHECK(code_of({"send", "q", "--file", "-"}, bytes) == 0);
  CHECK(code_of({"send", "q"}, bytes) == 0);
  CHECK(code_of({"send", "q", "--", "--dashed"}) == 0);
  for (int i = 0; i < 3; ++i) expect_next(queue, {bytes}).complete();
  expect_next(queue, {"--dashed"}).complete();
}

TEST_CASE_METHOD(QueueCommands, "released: queue peek chooses messages") {
  const mq::Delivery locked = fill();
  CHECK(peek() == "ddddlsab");
  CHECK(peek({"--state", "ready"}) + peek({"--state", "scheduled"}) == "abs");
  CHECK(peek({"--state", "locked"}) + peek({"--state", "dead"}) == "ldddd");
  CHECK(peek({"--after", number_of("l"), "--max", "2"}) == "sa");
  CHECK(peek({"--id", "b"}) == "b");
  CHECK(code_of({"peek", "q", "--id", "missing"}) == 1);
  queue.send(std::vector<mq::Message>(20, {"x"}));
  CHECK(peek().size() == 20);

  queue.send(mq::Message{'\x1b' + std::string(59, 'k') + "cut", "long"});
  const std::string table = run({"peek", "q", "--id", "long"}).out;
  CHECK((contains(table, "\\x1b" + std::string(59, 'k')) && !contains(table, "cut")));
}

TEST_CASE_METHOD(QueueCommands, "released: queue peek --json has every field") {
  queue.send({"body", "id", {{"k", "v"}}, Priority{3}, "session", "reply", "correlation", 0s, 2h});
  mq::Delivery delivery = queue.receive(0s).value();
  delivery.save_checkpoint("checkpoint");
  delivery.dead_letter("reason");
  queue.send({"\xff", "\xfe", {{"k", "\xff"}}, {}, "", "", "", 1h});

  const nlohmann::json entries = receipt_of(run({"peek", "q", "--json"}));
  const nlohmann::json wanted = nlohmann::json::parse(R"([
    {"state": "dead", "delivery_count": 1, "priority": 3, "delay_seconds": 0,
     "time_to_live_seconds": 7200, "id": "id", "session": "session", "reply_to": "reply",
     "correlation_id": "correlation", "reason": "reason", "last_error": "",
     "checkpoint": "checkpoint", "body": "body", "properties": {"k": "v"}},
    {"state": "scheduled", "delay_seconds": 3600, "body_base64": "/w==", "id_base64": "/g==",
     "properties_base64": {"aw==": "/w=="}}])");
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    for (const auto& field : wanted[i].items())
      CHECK(entries.at(i).at(field.key()) == field.value());
  }
  CHECK(entries[0].at("number") == queue.find("id").value().number);
  CHECK(!entries[1].contains("body"));
}

TEST_CASE_METHOD(QueueCommands, "released: queue stats") {
  const mq::Delivery locked = fill();
  queue.send(std::vector<mq::Message>(2, {"", "", {}, {}, "", "", "", 1h}));
  mq::SqliteBroker{file}.open("other");
  CHECK(receipt_of(run({"stats", "--json"})).size() == 2);
  CHECK(receipt_of(run({"stats", "q", "other", "--json"})).size() == 2);
  CHECK(contains(run({"stats"}).out, "other"));

  const nlohmann::json counts = receipt_of(run({"stats", "q", "--json"})).at(0);
  const std::string metrics = run({"stats", "--prometheus"}).out;
  for (const auto& [name, count] :
       {std::pair{"ready", 2}, {"scheduled", 3}, {"locked", 1}, {"dead", 4}}) {
    CHECK(counts.at(name) == count);
    CHECK(contains(metrics, R"(activo_queue_messages{queue="q",state=")" +
                                (name + ("\"} " + std::to_string(count))) + '\n'));
  }
  CHECK(counts.at("queue") == "q");
  CHECK(counts.at("oldest_age_seconds").is_number());
  CHECK(contains(metrics, R"(activo_queue_oldest_age_seconds{queue="other"} 0)"));
}

TEST_CASE_METHOD(QueueCommands, "released: queue remove, requeue and purge") {
  const mq::Delivery locked = fill();
  const std::string removed = number_of("l");
  CHECK(code_of({"remove", "q", removed, number_of("d1")}) == 0);
  CHECK(code_of({"remove", "q", removed, number_of("a")}) == 1);
  CHECK(peek() == "dddsb");
  CHECK(code_of({"requeue", "q", number_of("d2")}) == 0);
  CHECK(code_of({"requeue", "q", removed, number_of("d3")}) == 1);
  CHECK(peek() == "dsbdd");
  CHECK(code_of({"requeue", "q", "--all"}) == 0);
  CHECK(code_of({"purge", "q", "--state", "ready"}) == 1);
  CHECK(peek() == "sbddd");
  CHECK(code_of({"purge", "q", "--state", "ready"}, "y\n") == 0);
  CHECK(peek() == "s");
  CHECK(code_of({"purge", "q", "--state", "scheduled", "--yes"}) == 0);
  CHECK(peek().empty());
  CHECK(code_of({"purge", "q", "--state", "dead", "-y"}) == 0);
}

TEST_CASE_METHOD(QueueCommands,
                 "released: queue ends with 1 for a failure, and 2 for a wrong line") {
  for (const Words& wrong : {Words{},
                             {"no-such-command"},
                             {"send"},
                             {"purge", "q"},
                             {"peek", "q", "--state", "no-such-state"},
                             {"remove", "q", "word"},
                             {"requeue", "q"},
                             {"stats", "--json", "--prometheus"}}) {
    CHECK(code_of(wrong) == 2);
  }
  CHECK(code_of({"--help"}) == 0);
  for (const char* const command : {"send", "peek", "stats", "set"}) {
    CHECK(code_of({command, "missing"}) == 1);
  }
  CHECK(run({"list"}).out == "q\n");
  file = scratch / "missing.db";
  CHECK(code_of({"list"}) == 1);
  CHECK(!fs::exists(file));
  CHECK(code_of({"set", "q", "--create"}) == 0);
}

}  // namespace released::v0_2
