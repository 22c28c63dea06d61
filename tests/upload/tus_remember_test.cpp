// --remember, to a server.
#include <map>

#include "tus_fixture.hpp"

namespace {

struct Remembering : ToServer {
  Remembering() {
    fs::create_directory(tree);
    make("tree/large", mebibyte);
    make("tree/small", 3000);
    make("tree/void", 0);
  }

  // Returns the names of the files that this run gave to the server.
  Words sent_by(const Words& options = {"--remember"}, int exit_code = 0) {
    const Outcome outcome = run(options + Words{"--json", "-r", tree, proxy->url()});
    CHECK_OUTCOME(outcome, exit_code, "");
    Words sent;
    for (const std::string& line : lines_of(outcome.out)) {
      const Json receipt = Json::parse(line);
      const std::string name = fs::path{receipt.at("file")}.filename();
      const std::string place = stored(receipt.at("location"));
      if (places[name] != place) {
        CHECK(same(receipt.at("file"), place));
        sent.push_back(name);
      }
      places[name] = place;
    }
    return sent;
  }

  std::string tree = scratch / "tree";
  Words all{"large", "small", "void"};
  std::map<std::string, std::string> places;  // Where each file was last said to be.
};

}  // namespace

TEST_CASE_METHOD(Remembering, "tus: --remember sends only the files that are new or changed") {
  CHECK(sent_by() == all);
  const std::size_t requests = proxy->requests().size();
  fs::remove_all(store);  // As when the server's application takes finished files away.
  fs::create_directory(store);
  CHECK(sent_by().empty());
  CHECK(proxy->requests().size() == requests);

  edit(tree + "/large");
  make("tree/new", 10);
  CHECK(sent_by() == Words{"large", "new"});
  CHECK(sent_by().empty());
  CHECK(sent_by({"--remember", "--metadata", "album=2"}).size() == 4);
  CHECK(entries_of(state) == std::vector<fs::path>{state + "/records"});
}

TEST_CASE_METHOD(Remembering, "tus: --remember knows a file by its bytes if its times are new") {
  CHECK(sent_by() == all);
  fs::rename(tree, scratch / "old");
  fs::copy(scratch / "old", tree);
  std::fstream{tree + "/large", std::ios::in | std::ios::out}.seekp(-3, std::ios::end) << "end";
  CHECK(sent_by() == Words{"large"});
}

TEST_CASE_METHOD(Remembering, "tus: a run without --remember sends all, and renews the records") {
  CHECK(sent_by() == all);
  CHECK(sent_by({}) == all);
  CHECK(sent_by().empty());
}

TEST_CASE_METHOD(Remembering, "tus: a file that was not accepted is not remembered") {
  SECTION("it was refused") {
    write_file(store + ".refuse", "400");
    CHECK(sent_by({"--remember"}, 1).empty());
    write_file(store + ".refuse", "0");
    CHECK(sent_by() == all);
  }
  SECTION("its verdict was lost") {
    play(R"([{"method":"PATCH", "over":1, "lose":true}])");
    CHECK(sent_by({"--remember"}, 3) == all);
    play("[]");
    CHECK(sent_by() == Words{"large"});
  }
}

TEST_CASE_METHOD(Remembering, "tus: --abort drops a changed file's upload, and no record") {
  CHECK(sent_by() == all);
  edit(tree + "/large");
  play(R"([{"method":"PATCH", "status":403}])");
  CHECK(sent_by({"--remember"}, 1).empty());
  play("[]");
  CHECK(sent_by({"--remember", "--abort"}).empty());
  CHECK(proxy->requests("DELETE").size() == 1);
  CHECK(same(tree + "/small", places.at("small")));
  CHECK(sent_by() == Words{"large"});
}

TEST_CASE_METHOD(Remembering, "tus: a damaged record costs an upload, and a newer one is refused") {
  CHECK(sent_by() == all);
  const std::vector<fs::path> records = entries_of(state + "/records");
  for (const fs::path& record : records) fs::resize_file(record, 20);
  CHECK(sent_by() == all);
  for (const fs::path& record : records) write_file(record, R"({"version":2})");
  CHECK_OUTCOME(run({"--remember", "-r", tree, proxy->url()}), 1, "needs a newer release");
}
