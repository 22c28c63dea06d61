// What 0.3.0 adds to the three tools, as its documentation describes it. What needs a server is in
// tus_test.cpp.
#include <activo/mq/sqlite_broker.hpp>

#include "stored_controls.hpp"
#include "stored_files.hpp"

namespace released::v0_3 {

struct Tools : UploadFixture {
  // The tools run in the scratch folder, so that names can be relative.
  Outcome here(const Words& words) const {
    return Process{words, [&] { fs::current_path(scratch / ""); }}.wait();
  }
  Outcome queue_tool(const Words& words) const { return here(Words{ACTIVO_QUEUE} + words); }
  nlohmann::json json_of(const Words& words) const {
    return receipt_of(queue_tool(words + Words{"--json"}));
  }
};

TEST_CASE_METHOD(Tools, "released: --relative, and jobs for trees and lists") {
  fs::create_directory(scratch / "dest");
  for (const char* name : {"a/b/one", "c/two", "d/three"})
    v0_2::write_numbers(scratch / name, 1, 9);
  CHECK(receipt_of(here(command({"--json", "--relative", "./a/b/one", "dest"}))).at("confirmed") ==
        true);
  CHECK(here(command({"--relative", "a/../c/two", "dest"})).code != 0);

  write_file(scratch / "list", std::string{"d/three"} + '\0');
  CHECK(here({ACTIVO_JOBS, "add", "-r", "c", "dest"}).code == 0);
  CHECK(here({ACTIVO_JOBS, "add", "--files-from", "list", "--null", "--relative", "dest"}).code ==
        0);
  const Outcome worked = here({ACTIVO_JOBS, "work", "--until-empty", "--json"});
  const nlohmann::json receipts = v0_2::receipts_of(worked);
  CHECK(same(scratch / "c/two", receipts.at("two").at("location").get<std::string>()));
  for (const std::string name : {"a/b/one", "c/two", "d/three"}) {
    CHECK(same(scratch / name, scratch / ("dest/" + name)));
  }
  v0_2::write_numbers(scratch / "d/two", 1, 9);
  CHECK(here({ACTIVO_JOBS, "add", "c/two", "d/two", "dest"}).code == 1);
}

TEST_CASE_METHOD(Tools, "released: queue pause, resume, release, limits and results") {
  CHECK(
      queue_tool({"set", "q", "--create", "--lock-seconds", "3600", "--max-locked", "2",
                  "--rate-limit", "30", "--rate-seconds", "4", "--keep-completed-seconds", "5000"})
          .code == 0);
  CHECK(queue_tool({"set", "q", "--lock-seconds", "0"}).code == 2);
  const mq::Queue queue = mq::SqliteBroker{scratch / "jobs.db"}.open("q");
  CHECK((queue.options().keep_completed == 5000s));
  queue.send({{"", "done"}, {"", "first"}, {"", "second"}});
  queue.receive(0s).value().complete("12 pages");
  const std::vector<mq::Delivery> held = queue.receive(2, 0s);

  CHECK(queue_tool({"pause", "q"}).code == 0);
  const nlohmann::json stats = json_of({"stats"}).at(0);
  CHECK((stats.at("paused") == true && stats.at("completed") == 1 && stats.at("max_locked") == 2));
  CHECK((stats.at("rate_limit") == 30 && stats.at("rate_period_seconds") == 4));
  CHECK(stats.at("longest_held_seconds").is_number());
  const std::string gauges = queue_tool({"stats", "--prometheus"}).out;
  for (const char* gauge : {R"(activo_queue_paused{queue="q"} 1)", R"(state="completed"} 1)",
                            R"(activo_queue_longest_held_seconds{queue="q"} )"}) {
    CHECK(contains(gauges, gauge));
  }
  CHECK((queue_tool({"resume", "q"}).code == 0 && !queue.paused()));

  const nlohmann::json done = json_of({"peek", "q", "--state", "completed"}).at(0);
  CHECK((done.at("result") == "12 pages" && done.at("locked_at").is_null()));
  const nlohmann::json first = json_of({"peek", "q", "--id", "first"}).at(0);
  const std::string holder = queue.find("first").value().holder;
  CHECK((first.at("holder") == holder && first.at("due_at") == first.at("sent_at")));
  CHECK(first.at("locked_at").get<std::string>().at(10) == 'T');
  const std::string number = first.at("number").dump();
  CHECK(json_of({"peek", "q", number}).at(0) == first);
  CHECK(contains(queue_tool({"release", "q", number}).out, holder));
  CHECK(queue_tool({"release", "q", number}).code == 1);
  CHECK(queue_tool({"release", "q", "--id", "second"}).code == 0);
  CHECK(counts_of(queue) == "2/0/0/0");
}

TEST_CASE_METHOD(Tools, "released: queue schedules, and picking dead letters") {
  const mq::Queue queue = mq::SqliteBroker{scratch / "jobs.db"}.open("q", {1h});
  queue.send({{"", "a"}, {"", "b"}, {"", "c"}});
  for (mq::Delivery& job : queue.receive(3, 0s)) job.dead_letter("no " + job.message().id + '!');
  CHECK(json_of({"peek", "q", "--error", "no b"}).at(0).at("id") == "b");
  CHECK(queue_tool({"requeue", "q", "--error", "No b"}).code == 1);
  CHECK(queue_tool({"requeue", "q", "--error", "no b"}).code == 0);
  CHECK(queue_tool({"requeue", "q", "--id", "c"}).code == 0);
  CHECK(queue.dead_letters(9).at(0).message.id == "a");
  CHECK(counts_of(queue) == "2/0/0/1");

  queue.send_every("nightly", 24h, mq::Message{"report"});
  const nlohmann::json schedule = json_of({"schedules", "q"}).at(0);
  CHECK((schedule.at("name") == "nightly" && schedule.at("period_seconds") == 86'400));
  CHECK((contains(schedule.at("next"), "T00:00:00") && schedule.at("body") == "report"));
  CHECK(queue_tool({"schedules", "q", "--cancel", "nightly"}).code == 0);
  CHECK(queue.schedules().empty());
}

}  // namespace released::v0_3
