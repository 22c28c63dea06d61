#include "upload/fixture.hpp"

namespace {

struct Jobs : UploadFixture {
  Jobs() { fs::create_directory(dest); }

  Words jobs(const Words& arguments) const {
    return Words{ACTIVO_JOBS, "--broker", scratch / "jobs.db", "--lock-seconds", "1"} + arguments;
  }
  Outcome run(const Words& arguments) const { return Process{jobs(arguments)}.wait(); }
  nlohmann::json status() const { return nlohmann::json::parse(run({"status", "--json"}).out); }

  bool is_under_way() const {
    const auto entries = entries_of(dest);
    return !entries.empty() && fs::file_size(entries.front()) > 0;
  }

  std::string file = make("status", 2 * mebibyte);
  std::string dest = scratch / "dest";
};

}  // namespace

TEST_CASE_METHOD(Jobs, "jobs: another worker finishes a file from the checkpoint") {
  const int signal = GENERATE(SIGKILL, SIGINT);
  CHECK_OUTCOME(run({"add", file, dest}), 0, "");
  CHECK(status().at("backlog") == 1);
  Process first{jobs({"work", "--limit-rate", "32k"})};
  REQUIRE(eventually([&] { return is_under_way(); }));
  Process second{jobs({"work", "--workers", "1:2", "--until-empty"})};
  CHECK(first.kill(signal).code == (signal == SIGINT ? 130 : -SIGKILL));
  const Outcome outcome = second.wait();
  CHECK_OUTCOME(outcome, 0, "resuming at");
  CHECK(outcome.out == dest + "/status\n");
  CHECK(same(file, dest + "/status"));
  CHECK(entries_of(dest).size() == 1);
}

TEST_CASE_METHOD(Jobs, "jobs: one that keeps failing is listed, and can be tried again") {
  run({"add", file, make("other", 10), dest});
  fs::rename(file, scratch / "away");
  CHECK(run({"work", "--until-empty"}).out == dest + "/other\n");
  CHECK(status().at("dead") == 1);
  CHECK(contains(run({"dead"}).out, file + ": No such file"));
  fs::rename(scratch / "away", file);
  CHECK(run({"retry"}).out == "queued again: 1\n");
  CHECK(run({"work", "--until-empty"}).out == dest + "/status\n");
  CHECK(contains(run({"status"}).out, "dead: 0\n"));
}

TEST_CASE_METHOD(Jobs, "jobs: bad input is named") {
  CHECK_OUTCOME(run({"add", scratch / "missing", file, dest}), 1, "missing: No such file");
  CHECK_OUTCOME(run({"add", file, scratch / "nowhere"}), 1, "nowhere");
  CHECK_OUTCOME(run({"add", file, "http://me:secret@127.0.0.1/"}), 1, "would be stored");
  CHECK_OUTCOME(run({"add", file}), 2, "FILE and a DEST");
  CHECK_OUTCOME(run({"work", "--workers", "3:2"}), 2, "MIN:MAX");
  CHECK_OUTCOME(run({}), 2, "subcommand");
  CHECK(status().at("backlog") == 1);
}
