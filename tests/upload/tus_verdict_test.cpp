// An offset at the end of the file is not yet success.
#include "tus_fixture.hpp"

namespace {

struct Verdicts : ToServer {
  // The server's own onUploadFinish hook refuses with this status. Zero accepts.
  void refuse_with(int status) const { write_file(store + ".refuse", std::to_string(status)); }

  void check_refused(const Outcome& outcome, int status) const {
    CHECK_OUTCOME(outcome, 1, "PATCH with " + std::to_string(status));
    CHECK(contains(outcome.err, "the hook says no"));
    CHECK(outcome.out.empty());
  }

  void check_unconfirmed(const Outcome& outcome) const {
    CHECK_OUTCOME(outcome, 3, "data.bin: it is unconfirmed");
    CHECK(same(file, stored(outcome.out)));
    CHECK(entries_of(state).empty());
  }

  void claim_on_resuming(std::size_t offset) const {
    play(R"([{"method":"HEAD", "times":1, "set":{"upload-offset":")" + std::to_string(offset) +
         R"("}}])");
  }

  void check_started_anew() const {
    check_arrived(run(upload()), "claims bytes that were never sent");
    CHECK(proxy->requests("POST").size() == 2);
  }
};

}  // namespace

TEST_CASE_METHOD(Verdicts, "tus: a file that the server refuses at the end fails, in every run") {
  refuse_with(400);
  for (int i = 0; i < 2; ++i) check_refused(run(upload({"--quiet"})), 400);
  refuse_with(0);
  check_arrived(run(upload()), "starting anew");
  CHECK(proxy->requests("POST").size() == 3);
}

TEST_CASE_METHOD(Verdicts, "tus: a refusal at the end counts whatever its status") {
  for (const int status : {403, 404, 409, 413, 422, 423, 500, 503}) {
    CAPTURE(status);
    refuse_with(status);
    check_refused(run(upload({"--quiet"})), status);
    check_refused(run(upload({"--quiet", "--retries", "0"})), status);
  }
}

TEST_CASE_METHOD(Verdicts, "tus: a refusal at the end counts whatever else happens") {
  refuse_with(400);
  std::string rule;
  SECTION("an earlier try was cut") {
    rule = R"({"method":"PATCH", "skip":3, "times":1, "cut":9})";
  }
  SECTION("the server then deletes the upload") { rule = R"({"method":"HEAD", "status":404})"; }
  SECTION("the offset is hard to get") { rule = R"({"method":"HEAD", "times":1, "status":503})"; }
  play('[' + rule + ']');
  check_refused(run(upload({"--quiet"})), 400);
  CHECK(proxy->requests("POST").size() == 1);
}

TEST_CASE_METHOD(Verdicts, "tus: an empty file can be refused too") {
  write_file(file, "");
  refuse_with(400);
  for (int i = 0; i < 2; ++i) CHECK_OUTCOME(run(upload()), 1, "the hook says no");
}

TEST_CASE_METHOD(Verdicts, "tus: a last answer that is lost leaves the file unconfirmed") {
  std::size_t uploads = 0;
  for (const std::string how : {"true", "502", "504", "524"}) {
    CAPTURE(how);
    play(R"([{"method":"PATCH", "skip":3, "lose":)" + how + "}]");
    check_unconfirmed(run(upload()));
    CHECK(proxy->requests("POST").size() == ++uploads);
  }
  play(R"([{"method":"PATCH", "skip":3, "times":1, "lose":true}])");
  CHECK(run(upload({"--retries", "0"})).code == 1);
  check_unconfirmed(run(upload()));
  CHECK(proxy->requests("POST").size() == ++uploads);
}

TEST_CASE_METHOD(Verdicts, "tus: a refusal that is lost is no success") {
  refuse_with(400);
  play(R"([{"method":"PATCH", "skip":3, "lose":true}])");
  check_unconfirmed(run(upload({"--quiet"})));
  CHECK(proxy->requests("PATCH").size() == 4);
}

TEST_CASE_METHOD(Verdicts, "tus: a batch remembers which of its files are unconfirmed") {
  play(R"([{"method":"PATCH", "times":1, "lose":true}])");
  const Words batch{"--json",           "--parallel",     "1",         file,
                    make("second", 10), scratch / "late", proxy->url()};
  const auto verdicts_of = [](const Outcome& outcome) {
    std::vector<bool> verdicts;
    for (const std::string& line : lines_of(outcome.out))
      verdicts.push_back(Json::parse(line).at("confirmed"));
    return verdicts;
  };
  const Outcome failed = run(batch);
  CHECK(failed.code == 1);
  CHECK(verdicts_of(failed) == std::vector{false, true});
  make("late", 0);
  const Outcome again = run(batch);
  CHECK(again.code == 3);
  CHECK(verdicts_of(again) == std::vector{false, true, true});
  CHECK(proxy->requests("PATCH").size() == 2);
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Verdicts, "tus: an answer that is lost before the last costs no confirmation") {
  play(R"([{"method":"PATCH", "skip":2, "times":1, "lose":502}])");
  check_arrived(run(upload()), "502");
}

TEST_CASE_METHOD(Verdicts, "tus: nor does a hard link that is made just before the verdict") {
  play(R"([{"method":"PATCH", "hold":true}])");
  Process process{command({file, proxy->url()})};
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  const std::string there = stored(Json::parse(read_file(state_file())).at("url"));
  REQUIRE(eventually([&] { return fs::file_size(there) == mebibyte; }));
  fs::create_hard_link(file, scratch / "link");
  play("[]");
  check_arrived(process.wait());
}

#ifdef ACTIVO_JOBS
TEST_CASE_METHOD(Verdicts, "tus: a worker ends an unconfirmed job, and exits with 3") {
  play(R"([{"method":"PATCH", "lose":true}])");
  run_job_tool({"add", file, proxy->url()});
  check_unconfirmed(run_job_tool({"work", "--until-empty"}));
  CHECK(proxy->requests("PATCH").size() == 1);
  CHECK(contains(run_job_tool({"status"}).out, "dead: 0"));
}
#endif

TEST_CASE_METHOD(Verdicts, "tus: a conflict with a last request that was lost is no verdict") {
  // The first HEAD comes before the lost request has been stored.
  play(R"([{"method":"PATCH", "skip":3, "times":1, "lose":true},
           {"method":"HEAD", "times":1, "set":{"upload-offset":"786432"}}])");
  check_arrived(run(upload()), "starting anew");
}

TEST_CASE_METHOD(Verdicts, "tus: a server that claims bytes that no run sent is not believed") {
  begin_and_stall()->kill(SIGKILL);
  claim_on_resuming(GENERATE(1024 * kibibyte, 512 * kibibyte + 1));
  check_started_anew();
}

TEST_CASE_METHOD(Verdicts, "tus: nor when it claims the end of the chunk that was under way") {
  Process first{command({"--limit-rate", "16k", file, proxy->url()})};
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  first.kill(SIGKILL);
  claim_on_resuming(mebibyte);
  check_started_anew();
}

TEST_CASE_METHOD(Verdicts, "tus: nor when it does so within a run, again and again") {
  play(R"([{"method":"PATCH", "status":409},
           {"method":"HEAD", "set":{"upload-offset":"1048576"}}])");
  CHECK_OUTCOME(run(upload()), 1, "never sent or that it refused, again and again");
}

TEST_CASE_METHOD(Verdicts, "tus: state that may lag believes any offset but the last") {
  begin_and_stall()->kill(SIGKILL);
  Json saved = Json::parse(read_file(state_file()));
  const bool power_cut = GENERATE(true, false);
  saved["sent"] = 0;
  if (!power_cut) saved.erase("sent");  // As release 0.1.0 wrote it.
  write_file(state_file(), saved.dump());
  const auto long_ago = fs::file_time_type::clock::now() - 24h * 365 * 20;
  if (power_cut) fs::last_write_time(state_file(), long_ago);
  SECTION("half-way") {
    play("[]");
    check_arrived(run(upload()), "resuming at 256.0 KiB");
  }
  SECTION("at the end, where a refusal may be what was lost") {
    if (power_cut) {
      saved["sent"] = mebibyte;
      write_file(state_file(), saved.dump());
      fs::last_write_time(state_file(), long_ago);
    }
    claim_on_resuming(mebibyte);
    check_started_anew();
  }
}
