// Trees and batches, to a folder.
#include <sys/stat.h>

#include <array>

#include "folder_fixture.hpp"
#include "tree_fixture.hpp"

namespace {

struct Trees : ToFolder {
  std::string tree = scratch / "tree";
  std::string copy = dest + "/tree";
};

}  // namespace

TEST_CASE_METHOD(Trees, "tree: it arrives with its structure, empty folders and times") {
  make_tree(tree, 150);
  fs::permissions(tree + "/empty", fs::perms::owner_all);
  const auto few_descriptors = [] {
    const rlimit limit{64, 64};
    setrlimit(RLIMIT_NOFILE, &limit);
  };
  const Outcome outcome = GENERATE(false, true)
                              ? Process{command({"-r", tree, dest}), few_descriptors}.wait()
                              : run({"-r", tree + '/', dest});
  CHECK_OUTCOME(outcome, 0, "");
  CHECK(lines_of(outcome.out).size() == 150);
  CHECK((listing_of(copy) == listing_of(tree)));
  CHECK((entries_of(dest).size() == 1 && entries_of(state).empty()));

  // The same bytes count as finished, and get their time again.
  fs::last_write_time(copy + "/d 0/e/f7", fs::file_time_type::clock::now());
  const Outcome again = run({"-r", tree, dest});
  CHECK_OUTCOME(again, 0, "there already: 150");
  CHECK(again.out == outcome.out);
  CHECK((listing_of(copy) == listing_of(tree)));
}

TEST_CASE_METHOD(Trees, "tree: '.' stands for what a folder holds, and --name renames") {
  make_tree(tree, 3);
  CHECK(run({"-r", "--name", "other", tree, dest}).code == 0);
  CHECK((listing_of(dest + "/other") == listing_of(tree)));
  fs::create_directory(copy);
  const Outcome outcome = run({"-r", tree + "/.", copy});
  CHECK(lines_of(outcome.out).at(0) == copy + "/d 0/f0");
  CHECK((listing_of(copy) == listing_of(tree)));

  CHECK(run({"--name", "new name", file, dest}).out == dest + "/new name\n");
  CHECK((same(file, dest + "/new name") && !fs::exists(arrived)));
  for (const char* const name : {"", "..", "../out", "a/b"})
    CHECK_OUTCOME(run({"--name", name, file, dest}), 2, "--name");
  CHECK_OUTCOME(run({"--name", "x", file, file, dest}), 2, "exactly one");
}

TEST_CASE_METHOD(Trees,
                 "tree: links, special files, the destination and the state are passed over") {
  dest = tree + "/sub/backup";
  state = tree + "/state";
  fs::create_directories(dest);
  fs::create_directory(state);
  make("tree/sub/plain", 10);
  fs::create_directory_symlink("..", tree + "/loop");
  fs::create_symlink(file, tree + "/link");
  mkfifo((tree + "/pipe").c_str(), 0600);
  for (int i = 0; i < 2; ++i) {
    const Outcome outcome = run({"-r", tree, dest});
    for (const char* const words :
         {"loop: passed over, as it is a link", "link: passed over", "pipe: passed over",
          "backup: passed over", "state: passed over"})
      CHECK_OUTCOME(outcome, 0, words);
    CHECK(outcome.out == dest + "/tree/sub/plain\n");
    CHECK(listing_of(dest).size() == 4);
  }
  CHECK_OUTCOME(run({"-r", tree, tree}), 1, "the destination itself");
}

TEST_CASE_METHOD(Trees, "tree: what cannot go is named, and the rest goes") {
  make_tree(tree, 7);
  fs::create_directories(copy);
  fs::create_directory(scratch / "outside");
  fs::create_directory_symlink(scratch / "outside", copy + "/d 2");
  write_file(copy + "/d 3", "theirs");
  fs::permissions(tree + "/d 4", fs::perms::none);
  fs::create_directories(scratch / "second/tree/d 0");
  make("second/tree/d 0/f0", 10);
  const Outcome outcome =
      Process{command({"-r", "--overwrite", tree, scratch / "second/tree", dest}), as_anyone}
          .wait();
  fs::permissions(tree + "/d 4", fs::perms::owner_all);
  for (const char* const words : {"d 2 exists, and is not a folder", "d 3 exists, and is not",
                                  "d 4: Permission denied", "f0: it has the same name as"})
    CHECK_OUTCOME(outcome, 1, words);
  CHECK(lines_of(outcome.out).size() == 4);
  CHECK(entries_of(scratch / "outside").empty());
  CHECK(same(tree + "/d 0/f0", copy + "/d 0/f0"));
}

TEST_CASE_METHOD(Trees, "tree: no part of it lands on another part") {
  fs::create_directories(tree + "/tree");
  write_file(tree + "/f", "outer");
  write_file(tree + "/tree/f", "inner");
  CHECK_OUTCOME(run({"-r", "--overwrite", tree + "/.", scratch / ""}), 1, "being uploaded too");
  CHECK(read_file(tree + "/f") == "outer");
}

TEST_CASE_METHOD(Trees, "tree: killed five times, it arrives identical, and nothing goes twice") {
  constexpr std::size_t files = 600;
  make_tree(tree, files);
  const Listing whole = listing_of(tree);
  const Words options = GENERATE(Words{}, Words{"--overwrite", "--parallel", "4"});
  std::mt19937 dice{1};
  std::map<std::string, ino_t> finished;
  const auto inode_of = [](const fs::path& path) {
    struct stat status {};
    return stat(path.c_str(), &status), status.st_ino;
  };
  for (int kills = 0; kills < 5; ++kills) {
    // Its output goes to a pipe of one page, so that it cannot get far ahead of the kill.
    std::array<int, 2> pipe{};
    REQUIRE(pipe2(pipe.data(), O_CLOEXEC) == 0);
    fcntl(pipe[1], F_SETPIPE_SZ, 4096);
    Process process{command(options + Words{"--json", "-r", tree, dest}),
                    [&] { dup2(pipe[1], STDOUT_FILENO); }};
    close(pipe[1]);
    char byte = 0;
    for (std::size_t lines = 80 * static_cast<std::size_t>(kills) + 1 + dice() % 80; lines > 0;) {
      REQUIRE(read(pipe[0], &byte, 1) == 1);
      lines -= byte == '\n' ? 1 : 0;
    }
    std::this_thread::sleep_for(
        std::chrono::microseconds{dice() % 3000});  // Only to vary the kill.
    REQUIRE(process.kill(SIGKILL).code == -SIGKILL);
    close(pipe[0]);
    for (const auto& [name, entry] : listing_of(copy)) {
      if (contains(name, ".activo-") || std::get<2>(entry) == "(folder)") continue;
      REQUIRE((entry == whole.at(name)));
      const std::string path = copy + '/' + name;
      REQUIRE(finished.emplace(path, inode_of(path)).first->second == inode_of(path));
    }
  }
  const Outcome outcome = run(options + Words{"--json", "-r", tree, dest});
  CHECK_OUTCOME(outcome, 0, "");
  CHECK(lines_of(outcome.out).size() == files);
  for (const std::string& line : lines_of(outcome.out)) {
    const auto record = nlohmann::json::parse(line);
    if (finished.count(record.at("location")) != 0) REQUIRE(record.at("sent") == 0);
  }
  CHECK((listing_of(copy) == whole));
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Trees, "tree: a finished file goes again only if it or its copy has changed") {
  const std::string first = make("first", 4000);
  const Words files{"--json", "--overwrite", first, file, dest};
  Process process{command(Words{"--limit-rate", "32k"} + files)};
  REQUIRE(eventually([&] { return contains(process.err(), "file 2 of 2, data.bin: "); }));
  CHECK(contains(process.kill(SIGINT).err, "% of 2.0 MiB, "));
  int sent = 4000;
  SECTION("neither") { sent = 0; }
  SECTION("the source") { edit(first); }
  SECTION("the copy") { edit(dest + "/first"); }
  SECTION("the copy is a link, whose file is not ours to touch") {
    fs::rename(dest + "/first", scratch / "outside");
    fs::create_symlink(scratch / "outside", dest + "/first");
    const auto time = fs::last_write_time(scratch / "outside");
    CHECK(run({"-r", first, dest}).code == 0);
    CHECK((fs::last_write_time(scratch / "outside") == time));
  }
  SECTION("the copy is gone") { fs::remove(dest + "/first"); }
  CHECK(nlohmann::json::parse(lines_of(run(files).out).at(0)).at("sent") == sent);
  CHECK(same(first, dest + "/first"));
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Trees, "tree: --abort discards what is unfinished, and keeps what has arrived") {
  fs::create_directories(tree + "/sub");
  make("tree/first", 4000);
  make("tree/sub/second", mebibyte);
  make("tree/sub/third", 10);
  Process process{command({"-r", "--limit-rate", "32k", tree, dest})};
  REQUIRE(eventually([&] { return !entries_of(copy + "/sub").empty(); }));
  CHECK(process.kill(SIGINT).code == 130);
  CHECK(contains(run({"--abort", tree, dest}).err, "use -r"));
  const Outcome outcome = run({"-r", "--abort", tree, dest});
  CHECK_OUTCOME(outcome, 0, "second: aborted");
  CHECK(lines_of(outcome.err).size() == 1);
  CHECK((entries_of(copy + "/sub").empty() && entries_of(state).empty()));
  CHECK(same(tree + "/first", copy + "/first"));
}
