// --relative, and --remember to a folder.
#include "folder_fixture.hpp"

namespace {

struct RelativeNames : ToFolder {
  RelativeNames() {
    fs::create_directories(scratch / "a/b/c");
    make("a/x", 10, 1);
    make("a/b/x", 10, 2);
    make("a/b/c/x", mebibyte, 3);
    make("x", 10, 4);
  }

  Outcome run_there(const Words& arguments) const {
    const auto enter = [this] { fs::current_path(scratch / ""); };
    return Process{command(Words{"--relative"} + arguments + Words{dest}), enter}.wait();
  }

  bool has_arrived(const std::string& name) const {
    return same(scratch / name, dest + '/' + name);
  }
};

}  // namespace

TEST_CASE_METHOD(RelativeNames, "relative: each name of a list keeps its folders") {
  fs::permissions(scratch / "a/b", fs::perms::owner_all);
  write_file(scratch / "list", "./a/x\r\na//b/./x\r\na/b/c/x\r\n./x\r\n");
  const Outcome outcome = run_there({"--files-from", "list"});
  CHECK_OUTCOME(outcome, 0, "");
  CHECK(lines_of(outcome.out) ==
        Words{dest + "/a/x", dest + "/a/b/x", dest + "/a/b/c/x", dest + "/x"});
  for (const char* name : {"a/x", "a/b/x", "a/b/c/x", "x"}) CHECK(has_arrived(name));
  CHECK(fs::status(dest + "/a/b").permissions() == fs::perms::owner_all);
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(RelativeNames, "relative: so do a tree and an absolute path") {
  const std::string tree = GENERATE("a/b", "a/b/", "./a/b/.");
  CHECK_OUTCOME(run_there({"-r", tree, scratch / "x"}), 0, "");
  CHECK((has_arrived("a/b/x") && has_arrived("a/b/c/x") && !has_arrived("a/x")));
  CHECK(same(scratch / "x", dest + scratch / "x"));
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(RelativeNames, "relative: no name leads out of the destination") {
  CHECK_OUTCOME(run_there({"a/../x", "a/x"}), 1, "a/../x: --relative cannot keep");
  CHECK(has_arrived("a/x"));
  fs::create_directory(scratch / "outside");
  fs::create_directory_symlink(scratch / "outside", dest + "/a/b");
  CHECK_OUTCOME(run_there({"a/b/c/x"}), 1, "a/b exists, and is not a folder");
  CHECK(entries_of(scratch / "outside").empty());
}

TEST_CASE_METHOD(RelativeNames, "relative: bad input is named, and makes no folder") {
  CHECK_OUTCOME(run_there({"a/b/missing"}), 1, "a/b/missing: No such file");
  CHECK(entries_of(dest).empty());
  CHECK_OUTCOME(run_there({"a/x", "./a//x"}), 1, "the same name as a/x");
  CHECK_OUTCOME(run_there({"--name", "y", "a/x"}), 2, "--relative");
}

TEST_CASE_METHOD(RelativeNames, "relative: the upload of a file that is gone can be discarded") {
  const Words names = GENERATE(Words{"a/b/c/x"}, Words{"-r", "a/b/c"});
  {
    const Words slowly{"--relative", "--limit-rate", "32k"};
    Process process{command(slowly + names + Words{dest}), [&] { fs::current_path(scratch / ""); }};
    REQUIRE(eventually([&] { return fs::exists(state) && !state_file().empty(); }));
    REQUIRE(eventually([&] { return !entries_of(dest + "/a/b/c").empty(); }));
    process.kill(SIGINT);
  }
  fs::remove_all(scratch / "a");
  CHECK_OUTCOME(run_there(Words{"--abort"} + names), 0, "");
  CHECK((entries_of(dest + "/a/b/c").empty() && entries_of(state).empty()));
}

TEST_CASE_METHOD(RelativeNames, "remember: a folder gets what is new, changed or missing") {
  const auto sent = [&] {
    const Outcome outcome = run_there({"--remember", "--overwrite", "--json", "-r", "a"});
    CHECK_OUTCOME(outcome, 0, "");
    std::size_t bytes = 0;
    for (const std::string& line : lines_of(outcome.out))
      bytes += nlohmann::json::parse(line).at("sent").get<std::size_t>();
    CHECK((has_arrived("a/x") && has_arrived("a/b/c/x")));
    return bytes;
  };
  CHECK(sent() == mebibyte + 20);
  CHECK(entries_of(state + "/records").size() == 1);
  CHECK(sent() == 0);
  edit(scratch / "a/x");
  CHECK(sent() == 10);
  edit(scratch / "a/b/c/x");
  CHECK(sent() == mebibyte);
  fs::remove(dest + "/a/b/c/x");
  CHECK(sent() == mebibyte);
}
