#include <sys/file.h>

#include <activo/mq/sqlite_broker.hpp>

#include "upload/tree_fixture.hpp"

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

TEST_CASE_METHOD(Jobs, "jobs: a destination that is away costs no tries, until the patience ends") {
  Words files;
  for (int i = 0; i < 20; ++i) files.push_back(make(std::to_string(i), 10));
  run(Words{"add"} + files + Words{dest});
  fs::rename(dest, scratch / "away");
  const Words work{"work", "--until-empty", "--longest-delay", "0.02"};
  Process worker{jobs(work)};
  REQUIRE(eventually([&] { return lines_of(worker.err()).size() > std::size_t{20} * 20; }));
  fs::rename(scratch / "away", dest);
  CHECK(lines_of(worker.wait().out).size() == 20);

  run({"add", file, dest});
  fs::remove_all(dest);
  CHECK_OUTCOME(run(work + Words{"--patience", "0.1"}), 0, "No such file");
  CHECK(status().at("dead") == 1);
  CHECK_OUTCOME(run({"work", "--patience", "nan"}), 2, "--patience");
}

TEST_CASE_METHOD(Jobs, "jobs: waiting for a worker that is frozen mid-file is no failure") {
  run({"add", file, dest});
  Process frozen{jobs({"work", "--limit-rate", "32k"})};
  REQUIRE(eventually([&] { return is_under_way(); }));
  {
    // The worker must not be frozen inside a transaction, where it would hold up the whole queue.
    mq::detail::Turnstile turns{scratch / "jobs.db"};
    const mq::detail::Turnstile::Turn turn = turns.enter(Clock::now() + 60s);
    kill(frozen.id(), SIGSTOP);
    REQUIRE(waitpid(frozen.id(), nullptr, WUNTRACED) == frozen.id());
  }
  Process next{jobs({"work", "--until-empty", "--longest-delay", "0.02", "--patience", "0"})};
  REQUIRE(eventually([&] { return lines_of(next.err()).size() > 20; }));
  frozen.kill(SIGKILL);
  CHECK_OUTCOME(next.wait(), 0, "another run is already working");
  CHECK(same(file, dest + "/status"));
}

TEST_CASE_METHOD(Jobs, "jobs: the queue's own files are refused, and the worker misses no job") {
  Process worker{jobs({"work"})};
  const auto check_next_job_is_done = [&](const std::string& name) {
    CHECK(run({"add", make(name, 10), dest}).code == 0);
    REQUIRE(eventually([&] { return contains(worker.out(), dest + '/' + name); }));
  };
  check_next_job_is_done("first");
  Words everything{"add", file};
  for (const char* ending : {"", "-wal", "-shm"})
    everything.push_back(scratch / "jobs.db" + ending);
  CHECK_OUTCOME(run(everything + Words{dest}), 1, "jobs.db: it is one of the queue's own files");
  REQUIRE(eventually([&] { return status().at("backlog") == 0 && status().at("locked") == 0; }));
  CHECK(same(file, dest + "/status"));
  check_next_job_is_done("later");
}

TEST_CASE_METHOD(Jobs, "jobs: a worker opens none of them under another name, nor replaces one") {
  fs::create_directory(scratch / "sub");
  CHECK_OUTCOME(run({"add", "--overwrite", make("sub/jobs.db", 10), scratch / ""}), 1, "land on");
  run({"add", file, dest});
  fs::remove(file);
  fs::create_symlink(scratch / "jobs.db", file);
  Process worker{jobs({"work"})};
  CHECK(eventually([&] { return contains(worker.err(), "the queue's own files"); }));
  CHECK(entries_of(dest).empty());
}

TEST_CASE_METHOD(Jobs, "jobs: a worker whose queue is removed says so, and exits") {
  run({"add", file, dest});
  Process worker{
      jobs(Words{"work", "--limit-rate", "32k"} + GENERATE(Words{}, Words{"--until-empty"}))};
  REQUIRE(eventually([&] { return is_under_way(); }));
  fs::remove(scratch / "jobs.db");
  CHECK_OUTCOME(worker.wait(), 1, "jobs.db has been removed or replaced");
}

TEST_CASE_METHOD(Jobs, "jobs: a worker does not wait for ever for a removed partition to empty") {
  const Words second{"--broker", scratch / "second.db"};
  run(second + Words{"add", file, dest});
  Process worker{jobs(second + Words{"work", "--limit-rate", "32k", "--until-empty"})};
  REQUIRE(eventually([&] { return is_under_way(); }));
  fs::remove(scratch / "second.db");
  CHECK_OUTCOME(worker.wait(), 1, "second.db has been removed or replaced");
}

TEST_CASE_METHOD(Jobs, "jobs: where a file went is not lost with stdout") {
  run({"add", file, dest});
  const auto no_room = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  CHECK_OUTCOME(Process(jobs({"work", "--until-empty"}), no_room).wait(), 1, "arrived at " + dest);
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

TEST_CASE_METHOD(Jobs, "jobs: a file that would land on another is refused") {
  fs::create_directory(scratch / "sub");
  const Words add = Words{"add"} + GENERATE(Words{"--overwrite"}, Words{});
  CHECK_OUTCOME(run(add + Words{file, make("sub/status", 10), dest}), 1,
                "the same name as " + file);
  REQUIRE(status().at("backlog") == 1);
  CHECK(run({"work", "--until-empty"}).out == dest + "/status\n");
  CHECK(same(file, dest + "/status"));
}

TEST_CASE_METHOD(Jobs, "jobs: of two that replace the same file, the later one wins") {
  fs::create_directory(scratch / "sub");
  const std::string newer = make("sub/status", 10);
  run({"add", "--overwrite", file, dest});
  run({"add", "--overwrite", newer, dest + "/."});
  const Outcome outcome = run({"work", "--workers", "2", "--limit-rate", "8M", "--until-empty"});
  CHECK(lines_of(outcome.out).size() == 2);
  CHECK(same(newer, dest + "/status"));
}

TEST_CASE_METHOD(Jobs, "jobs: a tree arrives as activo-upload would send it") {
  make_tree(scratch / "tree", 510);  // They take two transactions.
  CHECK_OUTCOME(run({"add", scratch / "tree", dest}), 1, "use -r for a tree");
  CHECK_OUTCOME(run({"add", "-r", scratch / "tree", dest}), 0, "");
  CHECK(status().at("backlog") == 510);
  CHECK(lines_of(run({"work", "--until-empty"}).out).size() == 510);
  const auto without_folders_times = [](Listing listing) {
    for (auto& entry : listing) {
      if (std::get<std::string>(entry.second) == "(folder)") std::get<0>(entry.second) = {};
    }
    return listing;
  };
  CHECK((without_folders_times(listing_of(dest + "/tree")) ==
         without_folders_times(listing_of(scratch / "tree"))));
}

TEST_CASE_METHOD(Jobs, "jobs: the queue's own files in a tree are passed over") {
  CHECK_OUTCOME(run({"add", "-r", scratch / ".", dest}), 0, "jobs.db: passed over");
  CHECK(run({"work", "--until-empty"}).out == dest + "/status\n");
}

TEST_CASE_METHOD(Jobs, "jobs: a list's files are queued, and work says which went where") {
  fs::create_directory(scratch / "sub");
  const std::string other = make("sub/status", 10);
  write_file(scratch / "list", file + "\r\n" + other + "\r\n");
  CHECK_OUTCOME(run({"add", "--relative", "--files-from", scratch / "list", dest}), 0, "");
  CHECK_OUTCOME(run({"work", "--until-empty"}), 0, other + ": it arrived at " + dest + other);
  CHECK((same(file, dest + file) && same(other, dest + other)));

  write_file(scratch / "list", other + '\0');
  CHECK_OUTCOME(run({"add", "--files-from", scratch / "list", dest}), 2, "use --null");
  CHECK_OUTCOME(run({"add", "--files-from", scratch / "list", "--null", dest}), 0, "");
  const auto receipt = nlohmann::json::parse(run({"work", "--until-empty", "--json"}).out);
  CHECK((receipt.at("file") == other && receipt.at("location") == dest + "/status"));
}

TEST_CASE_METHOD(Jobs, "jobs: add says from which file on a full queue has refused") {
  mq::QueueOptions options;
  options.max_length = 3;
  mq::SqliteBroker{scratch / "jobs.db"}.open("uploads", options);
  Words files;
  for (int i = 0; i < 5; ++i) files.push_back(make(std::to_string(i), 0));
  CHECK_OUTCOME(run(Words{"add"} + files + Words{dest}), 1, "cannot queue " + files[3] + " and");
  CHECK(status().at("backlog") == 3);
}

TEST_CASE_METHOD(Jobs, "jobs: a job that another program has written wrongly is not done") {
  const auto [property, value, error] = GENERATE(
      table<std::string, std::string, std::string>({{"version", "3", "needs a newer release"},
                                                    {"name", "../out", "without '..'"},
                                                    {"destination", {"a\0b", 3}, "zero byte"}}));
  mq::Message job{file, {}, {{"version", "2"}, {"destination", dest}}};
  job.properties[property] = value;
  mq::SqliteBroker{scratch / "jobs.db"}.open("uploads", {1h, 1}).send(job);
  CHECK_OUTCOME(run({"work", "--until-empty"}), 0, error);
  CHECK((status().at("dead") == 1 && entries_of(dest).empty()));
}

TEST_CASE_METHOD(Jobs, "jobs: a worker that finds nothing to do says nothing") {
  const Outcome outcome = run({"work", "--until-empty"});
  CHECK(outcome.code == 0);
  CHECK((outcome.out + outcome.err).empty());
}

TEST_CASE_METHOD(Jobs, "jobs: bad input is named") {
  CHECK_OUTCOME(run({"add", scratch / "missing", file, dest}), 1, "missing: No such file");
  CHECK_OUTCOME(run({"add", file, scratch / "nowhere"}), 1, "nowhere");
  CHECK_OUTCOME(run({"add", file, "http://me:secret@127.0.0.1/"}), 1, "would be stored");
  CHECK_OUTCOME(run({"add", file, "http:///me:secret@127.0.0.1/"}), 1, "would be stored");
  CHECK_OUTCOME(run({"add", file}), 2, "FILE and a DEST");
  CHECK_OUTCOME(run({"work", "--workers", "3:2"}), 2, "MIN:MAX");
  CHECK_OUTCOME(run({"work", "--header", "--until-empty"}), 2, "needs a value");
  CHECK_OUTCOME(run({}), 2, "one of these commands: add work");
  const auto no_room = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  CHECK_OUTCOME(Process(jobs({"status"}), no_room).wait(), 1, "cannot write");
  CHECK(status().at("backlog") == 1);
}
