// What 0.2.0 adds to activo-upload and activo-jobs, as its documentation describes it. What needs a
// server is in tus_test.cpp.
#include <set>

#include <activo/mq/sqlite_broker.hpp>

#include "stored_additions.hpp"
#include "stored_files.hpp"

namespace released::v0_2 {

struct ToFolder : UploadFixture {
  ToFolder() { fs::create_directory(dest); }

  // All that is at the destination, by its path from there.
  std::set<std::string> arrived() const {
    std::set<std::string> names;
    for (const fs::path& path : fs::recursive_directory_iterator{dest}) {
      names.insert(path.lexically_relative(dest));
    }
    return names;
  }

  Words jobs(const Words& arguments) const {
    return Words{ACTIVO_JOBS, "--broker", database} + arguments;
  }

  std::string dest = scratch / "dest";
  std::string database = scratch / "queue.db";
};

TEST_CASE_METHOD(ToFolder, "released: upload -r and --recursive") {
  using Names = std::set<std::string>;
  const std::string tree = scratch / "tree";
  fs::create_directories(tree + "/empty");
  fs::create_directories(tree + "/sub");
  const std::string file = make("tree/sub/file", 10);
  fs::create_symlink(file, tree + "/link");
  const auto earlier = fs::last_write_time(file) - 24h;
  for (const std::string& path : {file, tree + "/sub"}) fs::last_write_time(path, earlier);

  SECTION("under its own name, with its times and without its links") {
    const Outcome outcome = run({"-r", tree, dest});
    CHECK_OUTCOME(outcome, 0, "link");
    CHECK(outcome.out == dest + "/tree/sub/file\n");
    CHECK(arrived() == Names{"tree", "tree/empty", "tree/sub", "tree/sub/file"});
    CHECK(same(file, dest + "/tree/sub/file"));
    CHECK((fs::last_write_time(dest + "/tree/sub/file") == earlier));
    CHECK((fs::last_write_time(dest + "/tree/sub") == earlier));
  }
  SECTION("only what it holds") {
    CHECK(run({"--recursive", tree + "/.", dest}).code == 0);
    CHECK(arrived() == Names{"empty", "sub", "sub/file"});
  }
  SECTION("under another name") {
    CHECK(run({"-r", "--name", "other", tree + "/sub", dest}).code == 0);
    CHECK(arrived() == Names{"other", "other/file"});
  }
}

TEST_CASE_METHOD(ToFolder, "released: upload --files-from, --null and --name") {
  const std::string plain = make("plain", 1);
  const std::string odd = make("# \"odd\" ", 2);
  const std::string broken = make("line\nbreak", 3);
  write_file(scratch / "list", "\xef\xbb\xbf" + plain + "\r\n\n" + odd + '\r');
  CHECK(run({"--files-from", scratch / "list", make("given", 4), dest}).code == 0);
  CHECK(run_with_input(command({"--files-from", "-", "--null", dest}), broken + '\0').code == 0);
  CHECK(run_with_input(command({"--files-from", "-", dest}), "").code == 0);
  CHECK(run({"--name", "renamed", plain, dest}).out == dest + "/renamed\n");

  CHECK(run({"--name", "both", plain, odd, dest}).code == 2);
  CHECK(arrived() ==
        std::set<std::string>{"plain", "# \"odd\" ", "given", "line\nbreak", "renamed"});
}

TEST_CASE_METHOD(ToFolder, "released: upload --json gives a path that is not UTF-8 in base64") {
  make("\xff", 1);
  const auto enter = [&] { fs::current_path(scratch / ""); };
  const nlohmann::json receipt =
      receipt_of(Process{command({"--json", "\xff", "dest"}), enter}.wait());
  CHECK(receipt.at("file") == "\xef\xbf\xbd");
  CHECK(receipt.at("file_base64") == "/w==");
  CHECK(receipt.at("location_base64") == "ZGVzdC//");
}

TEST_CASE("released: each tool prints three numbers for --version") {
  const Outcome outcome = Process{
      {GENERATE(as<std::string>{}, ACTIVO_UPLOAD, ACTIVO_JOBS, ACTIVO_QUEUE),
       "--version"}}.wait();
  CHECK(outcome.code == 0);
  CHECK(std::count(outcome.out.begin(), outcome.out.end(), '.') == 2);
}

TEST_CASE_METHOD(ToFolder, "released: jobs work --patience and --longest-delay") {
  const mq::Queue queue = mq::SqliteBroker{database}.open("uploads", {1h, 2});
  REQUIRE(Process{jobs({"add", make("file", 1), dest})}.wait().code == 0);
  fs::remove(dest);
  const Words work{"work", "--until-empty", "--longest-delay", "0.05"};

  SECTION("waiting for a folder costs no try") {
    Process worker{jobs(work + Words{"--patience", "3600"})};
    std::vector<mq::Entry> waiting;
    REQUIRE(eventually([&] { return !(waiting = queue.peek(mq::State::scheduled, 1)).empty(); }));
    CHECK(waiting[0].delivery_count == 0);
    fs::create_directory(dest);
    CHECK(worker.wait().out == dest + "/file\n");
  }
  SECTION("until the patience has run out") {
    CHECK(Process{jobs(work + Words{"--patience", "0.1"})}.wait().code == 0);
    CHECK(counts_of(queue) == "0/0/0/1");
  }
}

TEST_CASE_METHOD(ToFolder, "released: jobs ends with 1 for its own files, stdout or a lost queue") {
  CHECK(Process{jobs({"add", database, dest})}.wait().code == 1);

  const auto fill_stdout = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  CHECK(Process{jobs({"add", make("first", 1), dest})}.wait().code == 0);
  CHECK(Process{jobs({"work", "--until-empty"}), fill_stdout}.wait().code == 1);

  CHECK(Process{jobs({"add", make("second", 1), dest})}.wait().code == 0);
  Process worker{jobs({"work"})};
  REQUIRE(eventually([&] { return !worker.out().empty(); }));
  CHECK(mq::SqliteBroker{database}.remove("uploads"));
  CHECK(worker.wait().code == 1);
  CHECK(arrived() == std::set<std::string>{"first", "second"});
}

}  // namespace released::v0_2
