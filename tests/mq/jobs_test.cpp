#include <sys/file.h>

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
    // A fresh start removes the empty partial file and makes it again.
    return !entries.empty() && !read_file(entries.front()).empty();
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

TEST_CASE_METHOD(Jobs, "jobs: a second signal ends a worker that cannot give its job back") {
  run({"add", file, dest});
  Process worker{jobs({"work", "--limit-rate", "32k"})};
  REQUIRE(eventually([&] { return is_under_way(); }));
  const int turn = open((scratch / "jobs.db-turn").c_str(), O_RDONLY | O_CLOEXEC);
  REQUIRE(flock(turn, LOCK_EX) == 0);
  CHECK(eventually([&] { return kill(worker.id(), SIGTERM), worker.has_ended(); }));
  close(turn);
}

TEST_CASE_METHOD(Jobs, "jobs: a password in the wrong place is neither shown nor a file's name") {
  const std::string server = "postgresql://app:hidden@127.0.0.1/app";
  for (const Words& arguments : {Words{"status", "--broker", server},
                                 {"status", "--broker=" + server},
                                 {server, "status"},
                                 {"--broker", "password=hidden port=none", "status"}}) {
    const Outcome outcome =
        Process{Words{ACTIVO_JOBS} + arguments, [&] { fs::current_path(dest); }}.wait();
    CHECK(outcome.code != 0);
    CHECK(!contains(outcome.err, "hidden"));
  }
  CHECK(entries_of(dest).empty());
}

TEST_CASE_METHOD(Jobs, "jobs: bad input is named") {
  CHECK_OUTCOME(run({"add", scratch / "missing", file, dest}), 1, "missing: No such file");
  CHECK_OUTCOME(run({"add", file, scratch / "nowhere"}), 1, "nowhere");
  CHECK_OUTCOME(run({"add", file, "http://me:secret@127.0.0.1/"}), 1, "would be stored");
  CHECK_OUTCOME(run({"add", file}), 2, "FILE and a DEST");
  CHECK_OUTCOME(run({"work", "--workers", "3:2"}), 2, "MIN:MAX");
  CHECK_OUTCOME(run({}), 2, "subcommand");
  const auto no_room = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  CHECK_OUTCOME(Process(jobs({"status"}), no_room).wait(), 1, "cannot write");
  CHECK(status().at("backlog") == 1);
}
