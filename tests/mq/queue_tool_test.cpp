// activo-queue, as a process.
#include "conform.hpp"
#include "upload/fixture.hpp"
#include "user_connection.hpp"
#ifdef ACTIVO_POSTGRES_BIN
#include "support/postgres.hpp"
#endif

namespace {

struct QueueTool : UploadFixture {
  Outcome tool(const Words& arguments, const std::string& input = "") const {
    write_file(scratch / "input", input);
    const auto feed = [&] {
      dup2(open((scratch / "input").c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    };
    return Process{Words{ACTIVO_QUEUE} + brokers + arguments, feed}.wait();
  }

  nlohmann::json json_from(const Words& arguments) const {
    const Outcome outcome = tool(arguments + Words{"--json"});
    INFO(outcome.err);
    return nlohmann::json::parse(outcome.out);
  }

  void check_commands_for_a_night_shift(mq::Broker& broker) const {
    CHECK(contains(
        tool({"set", "night", "--create", "--max-locked", "5", "--rate-limit", "70",
              "--rate-seconds", "0.5", "--keep-completed-seconds", "3600"})
            .out,
        "max-locked: 5\nrate-limit: 70\nrate-seconds: 0.5\nkeep-completed-seconds: 3600.0\n"));
    const mq::Queue queue = broker.open("night");
    CHECK(tool({"send", "night", "job", "--id", "job"}).err.empty());
    CHECK_OUTCOME(tool({"send", "night", "job", "--id", "job"}), 0, "dropped as a duplicate");
    mq::Delivery stuck = queue.receive(0s).value();
    CHECK(contains(tool({"pause", "night"}).out, "at work: 1"));
    CHECK(contains(tool({"stats", "night"}).out, "yes     5 locked, 70 in 0.5 s\n"));
    const nlohmann::json status = json_from({"stats", "night"}).at(0);
    CHECK((status.at("paused") == true && status.at("longest_held_seconds") > 0));
    CHECK((status.at("max_locked") == 5 && status.at("rate_limit") == 70 &&
           status.at("rate_period_seconds") == 0.5));
    broker.open("unlimited");
    CHECK(contains(tool({"stats"}).out, " no\n"));
    broker.remove("unlimited");
    CHECK(
        contains(tool({"stats", "--prometheus"}).out, "activo_queue_paused{queue=\"night\"} 1\n"));
    const nlohmann::json held = json_from({"peek", "night"}).at(0);
    CHECK((held.at("locked_at") >= held.at("sent_at") && held.at("due_at") == held.at("sent_at")));
    CHECK(contains(tool({"peek", "night"}).out, ':' + std::to_string(getpid())));
    const std::string number = held.at("number").dump();
    CHECK(json_from({"peek", "night", number}).at(0).at("id") == "job");
    CHECK_OUTCOME(tool({"peek", "night", "99999"}), 1, "no message has the number 99999");
    CHECK_OUTCOME(tool({"requeue", "night", number}), 1, number + " (it is locked)");
    CHECK(contains(tool({"release", "night", "--id", "job"}).out,
                   number + " was held by " + held.at("holder").get<std::string>()));
    CHECK_OUTCOME(tool({"release", "night", number}), 1, number + " (it is ready)");
    CHECK_THROWS_AS(stuck.complete(), mq::LockLost);
    CHECK(!queue.receive(0s));
    CHECK_OUTCOME(tool({"resume", "night"}), 0, "");
    queue.receive(0s).value().complete("the\nresult");
    CHECK(contains(tool({"peek", "night", "--state", "completed"}).out, "the\\x0aresult"));
    CHECK(json_from({"peek", "night", "--id", "job"}).at(0).at("result") == "the\nresult");

    for (const std::string id : {"a", "b", "c"}) {
      queue.send(mq::Message{id, id});
      queue.receive(0s).value().dead_letter(std::string(99, '.') +
                                            (id == "a" ? "bad input" : "no answer from the bank"));
    }
    CHECK(contains(tool({"peek", "night", "--id", "a"}).out, "bad input"));
    CHECK(json_from({"peek", "night", "--error", "the bank"}).size() == 2);
    CHECK_OUTCOME(tool({"requeue", "night", "--error", ""}), 2, "");
    CHECK_OUTCOME(tool({"requeue", "night", "--id", "a", "--all"}), 2, "one of");
    CHECK_OUTCOME(tool({"requeue", "night", "--id", "job"}), 1, "has that id");
    CHECK(tool({"requeue", "night", "--error", "the bank"}).out == "queued again: 2\n");
    CHECK(queue.dead_letters(9).at(0).message.id == "a");
    CHECK(tool({"requeue", "night", "--id", "a"}).out == "queued again: 1\n");

    queue.send_every("daily", 24h, mq::Message{"report"});
    const nlohmann::json daily = json_from({"schedules", "night"}).at(0);
    CHECK((daily.at("period_seconds") == 86400 && daily.at("body") == "report"));
    CHECK(contains(tool({"schedules", "night"}).out, "T00:00:00Z"));
    CHECK_OUTCOME(tool({"schedules", "night", "--cancel", "daily"}), 0, "");
    CHECK_OUTCOME(tool({"schedules", "night", "--cancel", "daily"}), 1, "no schedule");
    queue.pause();
    CHECK_OUTCOME(tool({"send", "night", "later"}), 0, "the queue is paused");
    CHECK_OUTCOME(tool({"delete", "night", "--yes"}), 0, "");
  }

  void check_every_command(mq::Broker& broker) const {
    check_commands_for_a_night_shift(broker);
    CHECK(contains(tool({"set", "list", "--create", "--max-deliveries", "1"}).out,
                   "max-deliveries: 1\n"));
    const mq::Queue queue = broker.open("list");
    CHECK(tool({"list"}).out == "list\n");
    CHECK_OUTCOME(tool({"send", "list", "[a,b]", "--id", "1", "--priority", "-3", "--property",
                        "k=[v=w]", "--session", "s"}),
                  0, "");
    queue.receive(0s)->dead_letter("unwanted");
    CHECK_OUTCOME(tool({"send", "list", "--id", "2", "--delay", "3600"}, "from\nstdin"), 0, "");
    CHECK_OUTCOME(tool({"send", "list", "--id", "3", "--file", make("body", 300)}), 0, "");
    CHECK((queue.find("3").value().message.body == read_file(scratch / "body")));

    const nlohmann::json dead = json_from({"peek", "list", "--state", "dead"}).at(0);
    CHECK((dead.at("body") == "[a,b]" && dead.at("priority") == -3 &&
           dead.at("reason") == "unwanted"));
    CHECK((dead.at("properties").at("k") == "[v=w]" && dead.at("session") == "s"));
    CHECK(json_from({"peek", "list", "--id", "2"}).at(0).at("body") == "from\nstdin");
    const nlohmann::json page = json_from({"peek", "list", "--max", "2"});
    CHECK(page.size() == 2);
    CHECK(json_from({"peek", "list", "--after", page.at(1).at("number").dump()}).size() == 1);

    const nlohmann::json counts = json_from({"stats"}).at(0);
    CHECK((counts.at("queue") == "list" && counts.at("ready") == 1 && counts.at("scheduled") == 1 &&
           counts.at("dead") == 1));
    CHECK(contains(tool({"stats", "list"}).out, "\nlist   1      1          0       1     "));
    CHECK(contains(tool({"stats", "--prometheus"}).out,
                   "\nactivo_queue_messages{queue=\"list\",state=\"dead\"} 1\n"));

    CHECK(tool({"requeue", "list", dead.at("number").dump()}).out == "queued again: 1\n");
    CHECK(tool({"requeue", "list", "--all"}).out == "queued again: 0\n");
    const Outcome removal =
        tool({"remove", "list", "99999", '0' + std::to_string(queue.find("1").value().number)});
    CHECK_OUTCOME(removal, 1, "no message has the number 99999");
    CHECK((removal.out == "removed: 1\n" && !queue.find("1")));
    CHECK_OUTCOME(tool({"set", "list", "--lock-seconds", "1.5", "--label", "ours"}), 0, "");
    CHECK((queue.options().lock_duration == 1500ms && queue.options().max_deliveries == 1));

    for (const char* answer : {"", "n\n", "yesterday\n"}) {
      CHECK_OUTCOME(tool({"purge", "list", "--state", "ready"}, answer), 1, "(1 now)? [y/N]");
      CHECK_OUTCOME(tool({"delete", "list"}, answer), 1, "--yes");
    }
    CHECK(tool({"purge", "list", "--state", "ready"}, " Y\r\n").out == "removed: 1\n");
    CHECK(tool({"purge", "list", "--state", "scheduled", "--yes"}).out == "removed: 1\n");
    CHECK_OUTCOME(tool({"delete", "list", "--yes"}), 0, "");
    CHECK_THROWS_AS(queue.counts(), mq::QueueGone);
    check_that_a_missing_queue_is_an_error("list");
    CHECK(broker.queues().empty());
  }

  void check_that_a_missing_queue_is_an_error(const std::string& name) const {
    for (const Words& command : {Words{"stats", name},
                                 {"send", name, "x"},
                                 {"peek", name},
                                 {"remove", name, "1"},
                                 {"requeue", name, "--all"},
                                 {"purge", name, "--state", "dead", "--yes"},
                                 {"set", name, "--label", "x"},
                                 {"delete", name, "--yes"},
                                 {"delete", name}}) {
      CHECK_OUTCOME(tool(command), 1, "there is no queue '" + name + "'");
    }
  }

  std::string file = scratch / "queues.db";
  Words brokers{"--broker", file};
};

}  // namespace

TEST_CASE_METHOD(QueueTool, "queue tool: every command works on a file") {
  check_every_command(*broker_at(file));
}

TEST_CASE_METHOD(QueueTool, "queue tool: every command works on partitions") {
  brokers = brokers + Words{"--broker", scratch / "second.db"};
  mq::PartitionedBroker broker{{broker_at(file), broker_at(scratch / "second.db")}};
  check_every_command(broker);

  broker.open("q");
  mq::PartitionedBroker{{broker_at(scratch / "second.db"), broker_at(file)}}.open("backwards");
  const Outcome outcome = tool({"stats"});
  CHECK_OUTCOME(outcome, 1, "'backwards' was created with another list");
  CHECK(contains(outcome.out, "\nq "));
}

#ifdef ACTIVO_POSTGRES_BIN
TEST_CASE_METHOD(QueueTool,
                 "postgres: activo-queue works on a server, and creates no table unasked") {
  const Postgres server;
  brokers = {"--broker", server.address()};
  CHECK_OUTCOME(tool({"list"}), 0, "");
  check_that_a_missing_queue_is_an_error("q");
  CHECK(server.ask("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", "app") == "0");
  mq::PostgresBroker broker{server.address()};
  check_every_command(broker);
}
#endif

TEST_CASE_METHOD(QueueTool,
                 "queue tool: a mistyped file creates nothing, and a shared one is found") {
  CHECK_OUTCOME(tool({"list"}), 1, "No such file");
  CHECK_OUTCOME(tool({"set", "a b", "--create"}), 1, "a queue's name is");
  CHECK(!fs::exists(file));
  const auto enter = [&] { fs::current_path(scratch / ""); };
  CHECK_OUTCOME((Process{{ACTIVO_QUEUE, "list"}, enter}.wait()), 1, "with --broker");
  write_file(file, "");
  CHECK_OUTCOME(tool({"stats"}), 1, "holds none of activo's queues");
  CHECK((fs::file_size(file) == 0 && entries_of(scratch / "").size() == 2));
  UserConnection{file}.run("CREATE TABLE theirs (a)");
  CHECK_OUTCOME(tool({"set", "q", "--create"}), 1, "not one of activo's");
  CHECK_OUTCOME(tool({"set", "q", "--create", "--shared"}), 0, "");
  CHECK(tool({"list"}).out == "q\n");
}

TEST_CASE_METHOD(QueueTool, "queue tool: bytes reach neither a terminal nor the JSON raw") {
  const std::string controls = "\x1b[2J\xc2\x9b\x7f\n\"\\";
  const std::string binary{"\0\xff", 2};
  const mq::Queue queue = broker_at(file)->open("q", {60s, 10, 0, 1000, 0s, controls});
  queue.send({{controls, controls, {{controls, controls}}}, {binary, binary, {{binary, "v"}}}});
  queue.receive(0s)->dead_letter(controls);
  for (const Words& command : {Words{"peek", "q"}, {"peek", "q", "--json"}, {"set", "q"}}) {
    const std::string out = tool(command).out;
    CHECK(contains(out, "[2J"));
    CHECK(std::all_of(out.begin(), out.end(),
                      [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  }
  CHECK(lines_of(tool({"peek", "q"}).out).size() == 3);
  const nlohmann::json entries = json_from({"peek", "q"});
  CHECK((entries.at(0).at("body") == controls &&
         entries.at(0).at("properties").at(controls) == controls));
  CHECK((entries.at(1).at("body_base64") == "AP8=" &&
         entries.at(1).at("properties_base64").at("AP8=") == "dg=="));
}

TEST_CASE_METHOD(QueueTool, "queue tool: a search goes through every page") {
  const mq::Queue queue = broker_at(file)->open("q");
  queue.send(std::vector<mq::Message>(250));
  int count = 0;
  for (mq::Delivery& delivery : queue.receive(250, 0s))
    delivery.dead_letter(++count % 100 == 10 ? "rare" : "common");
  CHECK(json_from({"peek", "q", "--error", "rare"}).size() == 3);
  CHECK(json_from({"peek", "q", "--error", "common", "--max", "120"}).size() == 120);
  CHECK(tool({"requeue", "q", "--error", "common"}).out == "queued again: 247\n");
}

TEST_CASE_METHOD(QueueTool, "queue tool: bad input is named") {
  const mq::Queue queue = broker_at(file)->open("q");
  for (const Words& wrong : {Words{},
                             {"purge", "q"},
                             {"purge", "q", "--state", "all"},
                             {"requeue", "q"},
                             {"release", "q"},
                             {"peek", "q", "1", "--state", "dead"},
                             {"--broker", file, "set", "twice", "--create"},
                             {"remove", "q", "0x10"},
                             {"peek", "q", "--max", "-1"},
                             {"stats", "--json", "--prometheus"},
                             {"send", "q", "x", "--delay", "nan"},
                             {"send", "q", "x", "--delay", "5m"},
                             {"send", "q", "x", "--property", "k"},
                             {"send", "q", "--id", "--delay", "5"},
                             {"send", "q", "x", "--session", "--delay=5"},
                             {"set", "q", "--label", "--create"},
                             {"send", "q", "two", "words"}}) {
    CAPTURE(wrong);
    CHECK(tool(wrong).code == 2);
  }
  CHECK_OUTCOME(tool({"send", "q", "--file", "/dev/zero"}), 1, "limit of 1048576 bytes");
  CHECK_OUTCOME(tool({"send", "q", "--file", scratch / ""}), 1, "Is a directory");
  for (const std::string span : {"--lock-seconds", "--rate-seconds"})
    CHECK_OUTCOME(tool({"set", "q", span, "0"}), 2, span + ": it must be a plain number, at least");
  CHECK_OUTCOME(tool({"peek", "q", "--id", "none"}), 1, "no message has that id");
  CHECK(!contains(tool({"list", "postgresql://app:hidden@127.0.0.1/app"}).err, "hidden"));
  CHECK(queue.counts().ready == 0);
  CHECK_OUTCOME(tool({"send", "q", "--id=--delay", "--", "--id"}), 0, "");
  CHECK(queue.find("--delay").value().message.body == "--id");
}
