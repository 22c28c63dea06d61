// Batches and trees, to a server.
#include <map>

#include "tree_fixture.hpp"
#include "tus_fixture.hpp"

namespace {

struct Batches : ToServer {
  Batches() {
    for (unsigned i = 0; i < 5; ++i) files.push_back(make("file " + std::to_string(i), 3000, i));
  }

  // One at a time, so that a rule of the proxy meets the file that it is meant for.
  Words in_turn(const Words& options = {}) const {
    return options + Words{"--parallel", "1"} + files + Words{proxy->url()};
  }

  // Returns what was printed.
  Words stop_after_three(int signal) const {
    play(R"([{"method":"PATCH", "skip":3, "stall":0}])");
    Process process{command(in_turn())};
    REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 4; }));
    Words printed = lines_of(process.kill(signal).out);
    play("[]");
    return printed;
  }

  // Returns what was printed.
  Words check_all_arrive(std::size_t uploads, const Words& options = {}) const {
    const Outcome outcome = run(in_turn(options));
    CHECK_OUTCOME(outcome, 0, "");
    Words printed = lines_of(outcome.out);
    for (std::size_t i = 0; i < files.size(); ++i) CHECK(same(files[i], stored(printed.at(i))));
    CHECK(proxy->requests("POST").size() == uploads);
    CHECK(entries_of(state).empty());
    return printed;
  }

  Words files;
};

}  // namespace

TEST_CASE_METHOD(Batches, "tus: a batch that is stopped after three of five makes five uploads") {
  const Words before = stop_after_three(GENERATE(SIGINT, SIGKILL));
  Words after = check_all_arrive(5);
  CHECK(proxy->requests("PATCH").size() == 6);
  CHECK(proxy->requests("OPTIONS").size() == 2);
  after.resize(3);
  CHECK(after == before);
  check_all_arrive(10);  // That batch has ended, so this is a new one.
}

TEST_CASE_METHOD(Batches, "tus: so does one in which a file has failed") {
  play(R"([{"method":"PATCH", "skip":1, "times":1, "status":503}])");
  CHECK(run(Words{"--retries", "0"} + files + Words{proxy->url()}).code == 1);
  check_all_arrive(5);
}

TEST_CASE_METHOD(Batches,
                 "tus: a finished file goes again only if the server lacks what it is now") {
  const Words before = stop_after_three(SIGKILL);
  SECTION("a hard link is no reason") {
    fs::create_hard_link(files[0], scratch / "link");
    check_all_arrive(5);
  }
  SECTION("an edit is") {
    edit(files[0]);
    check_all_arrive(6);
  }
  SECTION("so is its removal from the server") {
    fs::remove(stored(before.at(0)) + ".json");
    check_all_arrive(6);
  }
  SECTION("or another account") {
    play(R"([{"method":"HEAD", "times":3, "status":403}])");
    check_all_arrive(8);
  }
  SECTION("or other metadata") { check_all_arrive(8, {"--metadata", "album=2"}); }
  SECTION("also if an earlier run finished it under the old") {
    const Words failing{"--metadata", "album=2", scratch / "missing"};
    CHECK(run(failing + files + Words{proxy->url()}).code == 1);
    check_all_arrive(9, {"--metadata", "album=2"});
  }
  SECTION("and one file by itself is no batch") {
    CHECK(run({files[0], proxy->url()}).out != before.at(0) + '\n');
  }
}

TEST_CASE_METHOD(Batches, "tus: --abort deletes no finished file of a batch") {
  const Words before = stop_after_three(SIGKILL);
  CHECK(run(Words{"--abort"} + files + Words{proxy->url()}).code == 0);
  CHECK(proxy->requests("DELETE").size() == 1);
  CHECK(same(files[2], stored(before.at(2))));
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(ToServer, "tus: --name and a tree's paths go in the metadata") {
  const auto metadata_of = [&](const Words& arguments) {
    const Outcome outcome = run(arguments + Words{server->url()});
    return Json::parse(read_file(stored(outcome.out) + ".json")).at("metadata").dump();
  };
  fs::create_directory(scratch / "top");
  make("top/empty", 0);
  CHECK(metadata_of({"--name", "new", file}) == R"({"filename":"new"})");
  CHECK(metadata_of({"-r", scratch / "top"}) ==
        R"({"filename":"empty","relativePath":"top/empty"})");
  CHECK(metadata_of({"-r", scratch / "top/."}) == R"({"filename":"empty","relativePath":"empty"})");
}

TEST_CASE_METHOD(ToServer, "tus: a tree that is killed five times arrives identical, and once") {
  constexpr std::size_t files = 120;
  const std::string tree = scratch / "tree";
  make_tree(tree, files, 1);  // An empty file is whole before its address can be stored.
  const Words arguments{"-r", "--chunk-size", "128k", tree, proxy->url()};
  std::mt19937 dice{1};
  for (std::size_t kills = 0; kills < 5; ++kills) {
    // The last uploads stall, so that the run cannot end before its kill.
    play(R"([{"method":"POST", "skip":20, "stall":0, "round":)" + std::to_string(kills) + "}]");
    const std::size_t enough = proxy->requests("POST").size() + 1 + dice() % 15;
    Process process{command(arguments)};
    REQUIRE(eventually([&] { return proxy->requests("POST").size() >= enough; }));
    std::this_thread::sleep_for(
        std::chrono::microseconds{dice() % 9000});  // Only to vary the kill.
    REQUIRE(process.kill(SIGKILL).code == -SIGKILL);
  }
  play("[]");
  const Outcome outcome = run(arguments);
  // A kill may have taken a last answer with it.
  CHECK_OUTCOME(outcome, contains(outcome.err, "last answer was lost") ? 3 : 0, "there already");
  CHECK(lines_of(outcome.out).size() == files);
  CHECK(entries_of(state).empty());

  // A kill during a POST leaves an upload that lacks its last byte, which the server will expire.
  std::map<std::string, std::string> on_server;
  for (const fs::path& path : entries_of(store)) {
    if (path.has_extension() || fs::file_size(path) == 0) continue;
    const Json upload = Json::parse(read_file(path.string() + ".json"));
    if (upload.at("size") != fs::file_size(path)) continue;
    const std::string name = upload.at("metadata").at("relativePath");
    CHECK(on_server.emplace(name, path).second);
    CHECK(same(scratch / name, path));
    CHECK(contains(outcome.out, path.filename()));
  }
  CHECK(on_server.size() == files);
}

TEST_CASE_METHOD(ToServer, "tus: a stopped tree that has shrunk to one file is still a batch") {
  fs::create_directory(scratch / "tree");
  file = make("tree/small", 10);
  const std::string refused = make("tree/refused", mebibyte);
  const Words arguments{"-r", scratch / "tree", proxy->url()};
  play(R"([{"method":"PATCH", "over":10, "status":403}])");
  const Outcome first = run(arguments);
  fs::remove(refused);
  const Outcome second = run(arguments);
  check_arrived(second);
  CHECK(second.out == first.out);
}

TEST_CASE_METHOD(ToServer, "tus: the upload of a file that has left its tree is discarded") {
  fs::create_directory(scratch / "tree");
  file = make("tree/data.bin", mebibyte);
  const Words arguments{"-r", scratch / "tree", proxy->url()};
  play(R"([{"method":"PATCH", "status":403}])");
  CHECK(run(arguments).code == 1);
  fs::remove(file);
  CHECK_OUTCOME(run(arguments), 0, "data.bin: it is gone");
  CHECK((entries_of(store).empty() && entries_of(state).empty()));
}
