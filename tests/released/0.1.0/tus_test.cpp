// The stored state of an upload to a tus server, and the flags of both tools that need one.
#include <activo/mq/sqlite_broker.hpp>

#include "stored_uploads.hpp"
#include "upload/tus_fixture.hpp"

namespace released {

struct ToolsAndServer : ToServer {
  // A job gets only one try here, as a run of activo-upload does.
  mq::Queue queue() const { return mq::SqliteBroker{database}.open("uploads", {1h, 1}); }

  Outcome run_jobs(const Words& arguments) const {
    return Process{Words{ACTIVO_JOBS, "--broker", database} + arguments}.wait();
  }

  // Uploads a file of 3,000 bytes under a new name, and returns whether it arrived.
  bool arrives(bool as_a_job, const Words& options) {
    file = make("file-" + std::to_string(++uploads), 3000);
    earlier_requests = proxy->requests().size();
    if (as_a_job) {
      queue();
      REQUIRE(run_jobs({"add", file, proxy->url()}).code == 0);
    }
    const Outcome outcome =
        as_a_job ? run_jobs(Words{"work", "--until-empty", "--headers-for", proxy->url()} + options)
                 : run(options + Words{file, proxy->url()});
    const bool printed = outcome.out.rfind(proxy->url(), 0) == 0;
    CHECK_OUTCOME(outcome, printed || as_a_job ? 0 : 1, "");
    return printed && same(file, stored(outcome.out));
  }

  // One header of each request with this method, since the last upload began.
  Words seen(const std::string& method, const std::string& header) const {
    const std::vector<Json> all = proxy->requests();
    Words values;
    for (std::size_t i = earlier_requests; i < all.size(); ++i) {
      if (all[i].at("method") == method) values.push_back(all[i].value(header, ""));
    }
    return values;
  }

  std::string database = scratch / "queue.db";
  int uploads = 0;
  std::size_t earlier_requests = 0;
};

struct StoredServerUpload : ToolsAndServer {
  StoredServerUpload() { file = copy_source(scratch); }

  // Gives the server an upload with the first 500 bytes, and returns the stored state for it.
  Json half_done() {
    const std::string made = lines_of(run({file, server->url()}).out).at(0);
    fs::resize_file(stored(made), 500);
    earlier_requests = proxy->requests().size();
    Json saved = state_for(file, read_file(stored_file_in("tus", ".json")));
    saved.at("url") = proxy->url() + made.substr(made.rfind('/') + 1);
    return saved;
  }

  void save(const Json& saved) const {
    write_file(state + '/' + key_of(fs::canonical(file), proxy->url()) + ".json", saved.dump());
  }

  void check_continued(const std::string& url) const {
    CHECK(seen("POST", "upload-length").empty());
    CHECK(seen("PATCH", "upload-offset") == Words{"500"});
    CHECK(same(file, stored(url)));
  }
};

TEST_CASE_METHOD(StoredServerUpload, "released: tus: a half-done upload is resumed or aborted") {
  const fs::path original = stored_file_in("tus", ".json");
  const std::string old_url = Json::parse(read_file(original)).at("url");
  REQUIRE(original.stem() == key_of(std::string{original_folder} + "/source.txt",
                                    old_url.substr(0, old_url.rfind('/') + 1)));

  // A login is no part of the key.
  const Json resumed = half_done();
  save(resumed);
  const std::string with_login = std::string{proxy->url()}.insert(7, "user:word@");
  const Json receipt = receipt_of(run({"--json", file, with_login}));
  CHECK(receipt.at("location") == resumed.at("url"));
  CHECK(receipt.at("resumed_from") == 500);
  CHECK(receipt.at("sent") == 1500);
  CHECK(seen("PATCH", "authorization") == Words{"Basic dXNlcjp3b3Jk"});
  check_continued(resumed.at("url"));
  CHECK(entries_of(state).empty());

  const Json aborted = half_done();
  save(aborted);
  CHECK(run({"--abort", file, proxy->url()}).code == 0);
  CHECK(!fs::exists(stored(aborted.at("url"))));
  CHECK(entries_of(state).empty());

  // The same state is a job's checkpoint.
  const Json checkpoint = half_done();
  const std::string url = checkpoint.at("url");
  CHECK(run_jobs({"add", file, proxy->url()}).code == 0);
  queue().receive(0s).value().save_checkpoint(checkpoint.dump());
  CHECK(run_jobs({"work", "--until-empty"}).out == url + '\n');
  check_continued(url);
}

TEST_CASE_METHOD(ToolsAndServer, "released: tus: --chunk-size, --header and --metadata") {
  write_file(scratch / "headers", "# A comment\n\nX-Filed: two\n");
  for (const bool as_a_job : {false, true}) {
    INFO("as a job: " << as_a_job);
    CHECK(arrives(as_a_job, {"--chunk-size", "2k", "--header", "X-Given: one", "--header",
                             '@' + scratch / "headers", "--metadata", "a=x", "--metadata", "b=y"}));
    CHECK(seen("PATCH", "content-length") == Words{"2048", "952"});
    CHECK(seen("PATCH", "x-given") == Words{"one", "one"});
    CHECK(seen("POST", "x-filed") == Words{"two"});
    CHECK(seen("POST", "tus-resumable") == Words{"1.0.0"});
    // The values are in Base64.
    for (const char* const pair : {"a eA==", "b eQ==", "filename ZmlsZS0"}) {
      CHECK(contains(seen("POST", "upload-metadata").at(0), pair));
    }
  }
  CHECK(arrives(false, {"--chunk-size", "0.002 MB", "--metadata", "filename=z"}));
  CHECK(seen("PATCH", "content-length") == Words{"2000", "1000"});
  CHECK(seen("POST", "upload-metadata") == Words{"filename eg=="});
}

TEST_CASE_METHOD(ToolsAndServer, "released: tus: --retries and --idle-timeout") {
  for (const bool as_a_job : {false, true}) {
    INFO("as a job: " << as_a_job);
    play(R"([{"method":"PATCH", "status":503}])");
    CHECK(!arrives(as_a_job, {"--retries", "1", "--chunk-size", "2k"}));
    CHECK(seen("PATCH", "upload-offset") == Words{"0", "0"});

    // With the default time-out, the stall would last a minute.
    play(R"([{"method":"PATCH", "times":1, "stall":0}])");
    const auto began = Clock::now();
    CHECK(arrives(as_a_job, {"--idle-timeout", "0.3"}));
    CHECK(seen("PATCH", "upload-offset").size() >= 2);
    CHECK((Clock::now() - began < 60s));
  }
}

TEST_CASE_METHOD(ToolsAndServer, "released: tus: --cacert") {
  const std::string key = scratch / "key.pem";
  const std::string certificate = scratch / "certificate.pem";
  const Words self_signed =
      Words{"openssl", "req", "-x509", "-nodes", "-keyout", key, "-out", certificate} +
      Words{"-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"} +
      Words{"-subj", "/CN=server", "-addext", "subjectAltName=IP:127.0.0.1"};
  REQUIRE(Process{self_signed}.wait().code == 0);
  proxy.emplace("proxy.js", Words{server->url(), rules, key, certificate});
  for (const bool as_a_job : {false, true}) {
    INFO("as a job: " << as_a_job);
    CHECK(!arrives(as_a_job, {}));
    CHECK(arrives(as_a_job, {"--cacert", certificate}));
  }
}

}  // namespace released
