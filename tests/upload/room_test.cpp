// The room that uploads take in a folder, and how it comes back.
#include <sys/stat.h>

#include "folder_fixture.hpp"

namespace {

std::size_t partial_files_in(const fs::path& root) {
  std::size_t count = 0;
  for (const fs::path& path : fs::recursive_directory_iterator{root})
    count += path.extension() == ".part" ? 1U : 0U;
  return count;
}

std::uintmax_t room_taken_by(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? static_cast<std::uintmax_t>(status.st_blocks) * 512 : 0;
}

void write_at(const fs::path& path, std::size_t offset, const std::string& bytes) {
  std::fstream{path, std::ios::in | std::ios::out | std::ios::binary}.seekp(
      static_cast<std::streamoff>(offset))
      << bytes;
}

struct Room : ToFolder {
  Room() { fs::create_directories(tree + "/sub"); }

  // Makes the destination a disk of 20 MiB, which is mounted in a child's own namespace.
  bool use_small_disk() {
    mounter.emplace(Words{"unshare", "-rm", "sh", "-c",
                          "mount -t tmpfs -o size=20m none \"$0\" && echo ready && exec sleep 600",
                          dest});
    eventually([&] { return !mounter->out().empty() || mounter->has_ended(); });
    if (mounter->has_ended()) {
      WARN("Not tested on a small disk: this user may not mount a tmpfs");
      return false;
    }
    dest = "/proc/" + std::to_string(mounter->id()) + "/root" + dest;
    return true;
  }

  void make_small_files() const {
    for (unsigned i = 0; i < 50; ++i) make("tree/" + std::to_string(i), 10'000, i);
  }

  void check_only_small_files_arrive() const {
    const Outcome outcome = run({"-r", tree, dest});
    CHECK_OUTCOME(outcome, 1, "big: No space left");
    CHECK(lines_of(outcome.out).size() == 50);
    for (const fs::path path : lines_of(outcome.out)) CHECK(same(tree / path.filename(), path));
    CHECK((partial_files_in(dest) == 0 && entries_of(state).empty()));
  }

  // Kills a run once the partial file in the tree's subfolder takes that much room.
  void leave_partial_file(std::uintmax_t room, const std::string& rate) const {
    const Process process{command({"-r", "--limit-rate", rate, tree, dest})};
    REQUIRE(eventually([&] {
      const auto entries = entries_of(dest + "/tree/sub");
      return !entries.empty() && room_taken_by(entries.front()) >= room;
    }));
  }

  std::string tree = scratch / "tree";
  std::optional<Process> mounter;
};

}  // namespace

TEST_CASE_METHOD(Room, "room: a file that does not fit keeps no other out, and leaves nothing") {
  if (!use_small_disk()) return;
  make("tree/.big", 30 * mebibyte);
  make_small_files();
  for (int runs = 0; runs < 2; ++runs) check_only_small_files_arrive();
}

TEST_CASE_METHOD(Room, "room: files that a partial file has crowded out go once it is removed") {
  if (!use_small_disk()) return;
  make("tree/sub/big", 19 * mebibyte);
  leave_partial_file(600 * kibibyte, "1M");
  write_file(dest + "/theirs", std::string(20 * mebibyte, 'x'));
  make_small_files();
  check_only_small_files_arrive();
}

TEST_CASE_METHOD(Room, "room: of two files that fit only one at a time, one arrives") {
  if (!use_small_disk()) return;
  const Outcome outcome =
      run({"--parallel", "2", make("a", 15 * mebibyte), make("b", 15 * mebibyte), dest});
  CHECK_OUTCOME(outcome, 1, "No space left");
  CHECK((lines_of(outcome.out).size() == 1 && entries_of(dest).size() == 1));
}

TEST_CASE_METHOD(Room, "room: the partial file of a deleted source is removed, and no other") {
  make("tree/sub/big", 2 * mebibyte);
  leave_partial_file(1, "32k");
  Words arguments{"-r", tree, dest};
  const std::string outer = std::exchange(dest, dest + "/tree");
  begin_slowly()->kill(SIGKILL);  // Another upload into the same folder.

  SECTION("by the next run") { fs::remove(tree + "/sub/big"); }
  SECTION("also if its folder is gone") { fs::remove_all(tree + "/sub"); }
  SECTION("by --abort") {
    fs::remove(tree + "/sub/big");
    arguments.emplace_back("--abort");
  }
  SECTION("only by --abort, if the whole tree is missing") {
    fs::remove_all(tree);
    CHECK(run(arguments).code == 1);
    CHECK(partial_files_in(outer) == 2);
    arguments.emplace_back("--abort");
  }
  CHECK_OUTCOME(run(arguments), 0, "big: it is gone");
  CHECK(entries_of(dest + "/sub").empty());
  CHECK_OUTCOME(run({file, dest}), 0, "resuming at");
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Room,
                 "room: a tree's list from a newer release is refused, and a damaged one is not") {
  make("tree/sub/big", 2 * mebibyte);
  leave_partial_file(1, "32k");
  fs::path list;
  for (const fs::path& path : entries_of(state)) {
    if (path.extension() == ".tree") list = path;
  }
  REQUIRE(!list.empty());
  write_file(list, std::string{"activo-tree 2"} + '\0');
  CHECK_OUTCOME(run({"-r", tree, dest}), 1, "needs a newer release");
  write_file(list, std::string{"activo-tree 1"} + '\0' + "../out" + '\0' + "sub/b");
  CHECK_OUTCOME(run({"-r", tree, dest}), 0, "resuming at");
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Room, "room: a sparse file keeps its holes") {
  const std::size_t size = GENERATE(400 * kibibyte, 32 * mebibyte);
  if (size > mebibyte) use_small_disk();  // Only the data needs to fit.
  write_file(file, "");
  fs::resize_file(file, size);
  write_at(file, size / 4 - 2, "across");
  write_at(file, size / 2 + 5000, "within");
  CHECK_OUTCOME(run({file, dest}), 0, "");
  CHECK(same(file, dest + "/data.bin"));
  CHECK(room_taken_by(dest + "/data.bin") <= room_taken_by(file) + 64 * kibibyte);
}

TEST_CASE_METHOD(Room, "room: old bytes of a partial file do not show through a hole") {
  write_file(file, "start");
  fs::resize_file(file, 2 * mebibyte);
  begin_slowly()->kill(SIGKILL);
  write_file(partial(), std::string(mebibyte, 'x'));
  auto saved = nlohmann::json::parse(read_file(state_file()));
  saved["offset"] = 0;
  write_file(state_file(), saved.dump());
  CHECK(!contains(run({file, dest}).err, "does not match"));
  check_arrived();
  CHECK(room_taken_by(arrived) < 100 * kibibyte);
}
