// The records and states that 0.3.0 stored for a tus server, and all else of it that needs one.
#include <activo/upload.hpp>

#include "stored_files.hpp"
#include "upload/tus_fixture.hpp"

namespace released::v0_3 {

struct StoredForServer : ToServer {
  // Puts a stored state or record under `key`, as that of the upload at `url`.
  void restore(const std::string& from, const std::string& key, const std::string& url) const {
    Json saved = Json::parse(stored_bytes(from + ".json"));
    saved.at("url") = url;
    fs::create_directories(fs::path{state + '/' + key}.parent_path());
    write_file(state + '/' + key + ".json", saved.dump());
  }

  static std::string name_of_list(const std::string& folder, const std::string& endpoint) {
    const std::string key = folder + "/photos/" + '\0' + "photos" + '\0' + endpoint;
    return v0_2::run_with_input({"sha256sum"}, key).out.substr(0, 16) + ".tree";
  }

  static std::string stored_endpoint() {
    const std::string url =
        Json::parse(read_file(entries_of(stored_folder + "server/records").at(0))).at("url");
    return url.substr(0, url.rfind('/') + 1);
  }

  std::string url_then = stored_endpoint();
  std::string root = fs::canonical(scratch / "");
};

TEST_CASE_METHOD(StoredForServer, "released: tus: a recorded file is sent only once it differs") {
  const std::string source = v0_2::write_numbers(root + "/source.txt", 1000, 1399);
  const std::string location = proxy->url() + "moved-away";
  restore("server/records/" + key_of(folder_then + "/source.txt", url_then),
          "records/" + key_of(source, proxy->url()), location);
  const auto send = [&](const std::string& metadata) {
    return receipt_of(run({"--json", "--remember", "--metadata", metadata, source, proxy->url()}));
  };
  const Json receipt = send("album=7");
  CHECK((receipt.at("location") == location && receipt.at("sent") == 0));
  CHECK(proxy->requests().empty());
  CHECK(same(source, stored(send("album=8").at("location"))));
}

// The first file had arrived unconfirmed. The second was unfinished, and has since been deleted.
TEST_CASE_METHOD(StoredForServer, "released: tus: a tree's list and an unconfirmed state hold") {
  v0_2::write_numbers(root + "/photos/first.txt", 10, 39);
  const std::string second = v0_2::write_numbers(root + "/photos/sub/second.txt", 1000, 1399);
  const Json made = v0_2::receipts_of(run({"--json", "-r", root + "/photos", server->url()}));
  for (const std::string name : {"photos/first.txt", "photos/sub/second.txt"}) {
    const std::string url = made.at(fs::path{name}.filename().string()).at("location");
    restore("tree/" + v0_2::key_in_tree(folder_then, name, url_then),
            v0_2::key_in_tree(root, name, proxy->url()),
            proxy->url() + url.substr(url.rfind('/') + 1));
  }
  const std::string unfinished = stored(made.at("second.txt").at("location"));
  fs::resize_file(unfinished, 1999);
  fs::remove(second);
  const std::string list = stored_bytes("tree/" + name_of_list(folder_then, url_then));
  CHECK(list == std::string{"activo-tree 1"} + '\0' + "first.txt" + '\0' + "sub/second.txt" + '\0');
  write_file(state + '/' + name_of_list(root, proxy->url()), list);

  const Outcome outcome = run({"--json", "--quiet", "-r", root + "/photos", proxy->url()});
  CHECK_OUTCOME(outcome, 3, "first.txt");
  const Json receipt = Json::parse(lines_of(outcome.out).at(0));
  CHECK((receipt.at("confirmed") == false && receipt.at("sent") == 0));
  CHECK((!fs::exists(unfinished) && entries_of(state).empty()));
}

TEST_CASE_METHOD(ToServer, "released: tus: jobs work --headers-for, and its exit code 3") {
  const Words work{"work", "--until-empty", "--json", "--header", "Authorization: Bearer good"};
  CHECK(run_job_tool(work).code == 2);
  REQUIRE(run_job_tool({"add", file, proxy->url()}).code == 0);
  CHECK(run_job_tool(work + Words{"--headers-for", server->url()}).code == 0);
  CHECK(!contains(proxy->requests("POST").at(0).dump(), "Bearer"));

  play(R"([{"token":"good", "status":401}, {"method":"PATCH", "lose":true}])");
  REQUIRE(run_job_tool({"add", file, proxy->url()}).code == 0);
  const Outcome outcome = run_job_tool(work + Words{"--headers-for", proxy->url()});
  CHECK_OUTCOME(outcome, 3, "data.bin");
  CHECK(Json::parse(outcome.out).at("confirmed") == false);
}

TEST_CASE_METHOD(ToServer, "released: tus: the library's Unreachable and Receipt::confirmed") {
  Scheduler scheduler;
  const activo::upload::Uploader uploader{scheduler, {state}};
  activo::upload::Options options;
  play(R"([{"method":"PATCH", "lose":true}])");
  CHECK(!uploader.start(file, proxy->url(), options).future().get().confirmed);
  options.retries = 0;
  play(R"([{"status":503}])");
  CHECK_THROWS_AS(uploader.start(file, proxy->url(), options).future().get(),
                  activo::upload::Unreachable);
}

}  // namespace released::v0_3
