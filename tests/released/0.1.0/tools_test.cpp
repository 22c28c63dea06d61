// The commands and flags of activo-upload and activo-jobs, as the documentation of 0.1.0 describes
// them. Those that need a server are in tus_test.cpp and postgres_test.cpp.
#include <algorithm>

#include <activo/mq/sqlite_broker.hpp>

#include "stored_queues.hpp"
#include "stored_uploads.hpp"

namespace released {

struct Tools : UploadFixture {
  Tools() { fs::create_directory(dest); }

  Words jobs(const Words& arguments) const {
    return Words{ACTIVO_JOBS, "--broker", database} + arguments;
  }
  Outcome run_jobs(const Words& arguments) const { return Process{jobs(arguments)}.wait(); }
  mq::Queue queue() const { return mq::SqliteBroker{database}.open("uploads"); }

  bool gets_under_way(const std::string& source) const {
    return eventually([&] { return !read_file(partial_path(source, dest)).empty(); });
  }

  std::string file = make("data.bin", mebibyte);
  std::string dest = scratch / "dest";
  std::string arrived = dest + "/data.bin";
  std::string database = scratch / "queue.db";
  Words slowly{"--limit-rate", "1k"};  // The file would take a quarter of an hour.
};

TEST_CASE_METHOD(Tools, "released: upload prints each new path, and goes on after a failure") {
  const std::string other = make("other", 10);
  fs::permissions(other, fs::perms::owner_read | fs::perms::owner_exec);
  const Outcome outcome = run({file, scratch / "missing", file, dest, other, dest});
  CHECK_OUTCOME(outcome, 1, "missing");
  CHECK(outcome.out == arrived + '\n' + dest + "/other\n");
  CHECK(same(file, arrived));
  CHECK(fs::status(dest + "/other").permissions() == fs::perms::owner_all);
  CHECK(entries_of(dest).size() == 2);
  CHECK(entries_of(state).empty());
  CHECK(run({file, scratch / "nowhere"}).code == 1);
}

TEST_CASE_METHOD(Tools, "released: upload --json, --quiet and --overwrite") {
  const nlohmann::json receipt = receipt_of(run({"--json", file, dest}));
  CHECK(receipt.at("file") == file);
  CHECK(receipt.at("location") == arrived);
  CHECK(receipt.at("size") == mebibyte);
  CHECK(receipt.at("resumed_from") == 0);
  CHECK(receipt.at("sent") == mebibyte);

  // The same bytes count as finished, with a note.
  CHECK(!run({file, dest}).err.empty());
  const Outcome quiet = run({"--quiet", file, dest});
  CHECK(quiet.code == 0);
  CHECK(quiet.out + quiet.err == arrived + '\n');

  write_file(arrived, "different");
  CHECK_OUTCOME(run({"--quiet", file, dest}), 1, file);
  CHECK(read_file(arrived) == "different");
  CHECK(run({"--overwrite", file, dest}).code == 0);
  CHECK(same(file, arrived));
}

TEST_CASE_METHOD(Tools, "released: upload keeps its progress through a signal") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  const std::string key = state + '/' + key_for_folder(file, dest);
  Process process{command(slowly + Words{file, dest})};
  REQUIRE(gets_under_way(file));
  CHECK(fs::exists(key + ".lock"));
  CHECK(run({file, dest}).code == 1);  // A second run is turned away.
  CHECK(process.kill(signal).code == (signal == SIGINT ? 130 : 143));
  CHECK(fs::exists(key + ".json"));
  CHECK(!fs::exists(arrived));

  const std::uintmax_t kept = fs::file_size(partial_path(file, dest));
  const nlohmann::json receipt = receipt_of(run({"--json", file, dest}));
  CHECK(receipt.at("resumed_from") == kept);
  CHECK(receipt.at("sent") == mebibyte - kept);
  CHECK(same(file, arrived));
}

TEST_CASE_METHOD(Tools, "released: upload --parallel and --abort") {
  const std::string other = make("other", mebibyte);
  Process process{command(slowly + Words{"--parallel", "2", file, other, dest})};
  REQUIRE(gets_under_way(file));
  REQUIRE(gets_under_way(other));
  CHECK(process.kill(SIGINT).code == 130);
  CHECK(run({"--abort", file, other, dest}).code == 0);
  CHECK(entries_of(dest).empty());
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Tools, "released: upload --state-dir, and its two defaults") {
  const auto keeps_state_in = [&](const std::string& folder, const Words& program) {
    fs::remove(partial_path(file, dest));
    const Words environment{"env", "-u", "XDG_STATE_HOME", "HOME=" + scratch / "home"};
    const Process process{environment + program + slowly + Words{file, dest}};
    return gets_under_way(file) &&
           fs::exists(scratch / folder + '/' + key_for_folder(file, dest) + ".json");
  };
  const std::string xdg = "XDG_STATE_HOME=" + scratch / "xdg";
  CHECK(keeps_state_in("given", {xdg, ACTIVO_UPLOAD, "--state-dir", scratch / "given"}));
  CHECK(keeps_state_in("xdg/activo-upload", {xdg, ACTIVO_UPLOAD}));
  CHECK(keeps_state_in("home/.local/state/activo-upload", {ACTIVO_UPLOAD}));
}

TEST_CASE_METHOD(Tools, "released: upload --trace") {
  CHECK(run({"--trace", scratch / "trace.json", file, dest}).code == 0);
  const nlohmann::json trace = nlohmann::json::parse(read_file(scratch / "trace.json"));
  const nlohmann::json& events = trace.at("traceEvents");
  CHECK(std::any_of(events.begin(), events.end(), [](const nlohmann::json& event) {
    return event.at("ph") == "X" && event.at("args").at("priority") == -100;
  }));
}

TEST_CASE_METHOD(Tools, "released: --limit-rate is never more than one chunk ahead") {
  const Words limit{"--limit-rate", "10kB", "--chunk-size", "500"};
  const std::string small = make("small", 3500);
  const bool as_a_job = GENERATE(false, true);
  if (as_a_job) run_jobs({"add", small, dest});
  const auto began = Clock::now();
  const Outcome outcome =
      as_a_job ? run_jobs(Words{"work", "--until-empty"} + limit) : run(limit + Words{small, dest});
  CHECK((Clock::now() - began >= 300ms));
  CHECK(outcome.out == dest + "/small\n");
}

TEST_CASE_METHOD(Tools, "released: upload takes each documented form of a size") {
  const std::string small = make("small", 10);
  for (const char* const size : {"8MiB", "8M", "512k", "1.5 MB", "4096", "1K", "1KiB", "1KB", "1G",
                                 "1GiB", "1GB", "1T", "1TiB", "1TB"}) {
    INFO(size);
    CHECK(run({"--chunk-size", size, "--limit-rate", size, "--parallel", "64", small, dest}).out ==
          dest + "/small\n");
  }
}

TEST_CASE_METHOD(Tools, "released: a wrong command line ends with 2, and help with 0") {
  for (const Words& wrong : {Words{"--no-such-flag"},
                             {"--chunk-size", "many"},
                             {"--parallel", "0"},
                             {"--retries", "-1"},
                             {"--header", "no colon"},
                             {"--metadata", "no equals sign"}}) {
    INFO(wrong[0]);
    CHECK(run(wrong + Words{file, dest}).code == 2);
  }
  CHECK(run({file}).code == 2);
  CHECK(entries_of(dest).empty());
  CHECK(run_jobs({}).code == 2);
  CHECK(run_jobs({"add", file}).code == 2);
  CHECK(run_jobs({"work", "--workers", "3:2"}).code == 2);

  for (const char* const flag : {"-h", "--help"}) {
    const Outcome of_upload = run({flag});
    const Outcome of_jobs = run_jobs({flag});
    CHECK((of_upload.code == 0 && contains(of_upload.out, "--chunk-size")));
    CHECK((of_jobs.code == 0 && contains(of_jobs.out, "--broker")));
  }
}

TEST_CASE_METHOD(Tools, "released: jobs add stores absolute paths, in jobs.db unless told") {
  const auto run_in_scratch = [&](const Words& arguments) {
    const auto enter = [&] { fs::current_path(scratch / ""); };
    return Process{Words{ACTIVO_JOBS} + arguments, enter}.wait().code;
  };
  CHECK(run_in_scratch({"add", "missing", "data.bin", "dest"}) == 1);
  CHECK(run_in_scratch({"--lock-seconds", "5", "add", "--overwrite", "data.bin", "dest"}) == 0);
  database = scratch / "jobs.db";
  CHECK((queue().options().lock_duration == 60s));
  CHECK(queue().options().max_deliveries == 5);

  const std::vector<mq::Delivery> added = queue().receive(9, 0s);
  REQUIRE(added.size() == 2);
  for (const mq::Delivery& job : added) {
    CHECK(job.message().body == fs::canonical(file).string());
    CHECK(job.message().properties.at("version") == "1");
    CHECK(job.message().properties.at("destination") == fs::canonical(dest).string());
  }
  CHECK(added[0].message().properties.count("overwrite") == 0);
  CHECK(added[1].message().properties.at("overwrite") == "1");
}

TEST_CASE_METHOD(Tools, "released: jobs --lock-seconds and status") {
  CHECK(run_jobs({"--lock-seconds", "3600", "status"}).out.rfind("backlog: 0\n", 0) == 0);
  const auto began = Clock::now();
  const mq::Queue uploads = queue();
  CHECK((uploads.options().lock_duration == 1h));
  uploads.send(std::vector<mq::Message>(10));
  std::vector<mq::Delivery> taken = uploads.receive(6, 0s);
  taken.at(0).dead_letter("unwanted");
  taken.at(1).abandon(1h);
  taken.at(2).abandon(1h);
  REQUIRE(eventually([&] { return uploads.counts().oldest_age >= 100ms; }));

  const nlohmann::json status = receipt_of(run_jobs({"status", "--json"}));
  const std::string plain = run_jobs({"status"}).out;
  for (const auto& [name, count] :
       {std::pair{"backlog", 6}, {"ready", 4}, {"locked", 3}, {"scheduled", 2}, {"dead", 1}}) {
    CHECK(status.at(name) == count);
    CHECK(contains(plain, name + (": " + std::to_string(count)) + '\n'));
  }
  CHECK(contains(plain, "\noldest_age_seconds: "));
  const double age = status.at("oldest_age_seconds");
  CHECK(age >= 0.1);
  CHECK(age <= std::chrono::duration<double>{Clock::now() - began}.count() + 1);
}

TEST_CASE_METHOD(Tools, "released: jobs work, dead and retry") {
  CHECK(run_jobs({"add", file, dest}).code == 0);
  for (int failures = 0; failures < 4; ++failures) queue().receive(0s).value().abandon();
  fs::rename(file, scratch / "away");
  const Outcome failed = run_jobs({"work", "--until-empty"});
  CHECK_OUTCOME(failed, 0, file);
  CHECK(failed.out.empty());
  const Outcome dead = run_jobs({"dead"});
  CHECK(dead.code == 0);
  CHECK(dead.out == file + ": " + queue().dead_letters(1).at(0).last_error + '\n');

  fs::rename(scratch / "away", file);
  CHECK(run_jobs({"retry"}).out == "queued again: 1\n");
  CHECK(run_jobs({"work", "--until-empty"}).out == arrived + '\n');
  CHECK(same(file, arrived));
  CHECK(counts_of(queue()) == "0/0/0/0");
}

TEST_CASE_METHOD(Tools, "released: jobs work --workers, and a signal gives the jobs back") {
  const bool by_default = GENERATE(true, false);
  Words files;
  for (const char* const name : {"a", "b", "c", "d", "e"}) files.push_back(make(name, mebibyte));
  run_jobs(Words{"add"} + files + Words{dest});
  const mq::Queue uploads = queue();
  Process worker{jobs(Words{"work"} + slowly + (by_default ? Words{} : Words{"--workers", "2:2"}))};
  // The signal is for uploads that are under way, each of which has saved a checkpoint.
  files.resize(by_default ? 4 : 2);
  for (const std::string& source : files) REQUIRE(gets_under_way(source));
  CHECK(counts_of(uploads) == (by_default ? "1/4/0/0" : "3/2/0/0"));
  CHECK(worker.kill(by_default ? SIGINT : SIGTERM).code == (by_default ? 130 : 143));
  CHECK(counts_of(uploads) == "5/0/0/0");
  const mq::Delivery job = uploads.receive(0s).value();
  CHECK(job.delivery_count() == 1);
  CHECK(nlohmann::json::parse(job.checkpoint()).contains("offset"));
}

TEST_CASE_METHOD(Tools, "released: jobs --broker more than once makes partitions") {
  const Words second{"--broker", scratch / "second.db"};
  CHECK(run_jobs(second + Words{"add", file, make("other", 10), dest}).code == 0);
  CHECK(run_jobs({"status"}).code == 1);
  CHECK(lines_of(run_jobs(second + Words{"work", "--until-empty"}).out).size() == 2);
  CHECK(same(file, arrived));
}

}  // namespace released
