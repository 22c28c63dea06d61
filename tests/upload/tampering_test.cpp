// Other programs write to the source or the partial file during an upload to a folder.
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <activo/upload.hpp>

#include "folder_fixture.hpp"

namespace {

bool is_in_memory(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

// The upload runs in this process, one step at a time, so that a test can get in between.
struct Stepped : ToFolder {
  void begin() {
    upload::Options options;
    options.chunk_size = 256 * kibibyte;
    options.on_note = [this](const std::string& note) { notes += note; };
    task = upload::Uploader{scheduler, {state}}.start(file, dest, options);
  }

  template <class Condition>
  void step_until(Condition holds) {
    REQUIRE(eventually([&] { return holds() || (scheduler.run_one(), false); }));
  }

  void begin_and_copy_half() {
    begin();
    step_until([&] { return partial_size() >= mebibyte; });
  }

  // Returns the error, if any.
  std::string finish() {
    step_until([&] { return task.future().ready(); });
    std::string error = text_of(task.future().error());
    if (!task.future().error()) receipt = task.future().get();
    task = {};
    scheduler.wait_idle();
    return error;
  }

  std::string notes;
  upload::Receipt receipt;
  Scheduler scheduler{manual};
  Task<upload::Receipt> task;
};

}  // namespace

TEST_CASE_METHOD(Stepped, "upload: a partial file that is emptied meanwhile is copied again") {
  begin_and_copy_half();
  fs::resize_file(partial(), 0);
  CHECK(finish() == "(no error)");
  check_arrived();
  CHECK(contains(notes, "does not match; going back to 0 B"));
}

TEST_CASE_METHOD(Stepped, "upload: a partial file that is spoiled in any other way is mended") {
  begin_and_copy_half();
  SECTION("overwritten") { edit(partial()); }
  SECTION("cut short") { fs::resize_file(partial(), 700 * kibibyte); }
  SECTION("made too long") { fs::resize_file(partial(), 3 * mebibyte); }
  SECTION("cut short once it is whole") {
    step_until([&] { return partial_size() == 2 * mebibyte; });
    fs::resize_file(partial(), 700 * kibibyte);
  }
  CHECK(finish() == "(no error)");
  check_arrived();
}

TEST_CASE_METHOD(ToFolder,
                 "upload: bytes that were synced and then spoiled between runs are mended") {
  begin_slowly()->kill(SIGKILL);
  auto saved = nlohmann::json::parse(read_file(state_file()));
  saved["offset"] = partial_size();
  write_file(state_file(), saved.dump());
  edit(partial());
  CHECK_OUTCOME(run({file, dest}), 0, "does not match");
  check_arrived();
}

TEST_CASE_METHOD(Stepped, "upload: a file that appears meanwhile is not replaced") {
  begin_and_copy_half();
  write_file(arrived, "theirs");
  CHECK(contains(finish(), "a different file"));
  CHECK(read_file(arrived) == "theirs");
}

TEST_CASE_METHOD(Stepped, "upload: a hard link that is made to the source meanwhile is no change") {
  begin_and_copy_half();
  fs::create_hard_link(file, scratch / "link");
  SECTION("by itself") {
    CHECK(finish() == "(no error)");
    CHECK(receipt.resumed_from >= mebibyte);
    check_arrived();
  }
  SECTION("but it hides no edit") {
    edit(file);
    CHECK(contains(finish(), "changed during the upload"));
    CHECK(!fs::exists(arrived));
  }
}

TEST_CASE_METHOD(Stepped, "upload: a file of one piece has no state, and no half under its name") {
  write_file(file, random_bytes(1000));
  begin();
  step_until([&] { return partial_size() == 1000; });
  CHECK(!fs::exists(state));
  SECTION("a second run is turned away") { CHECK_OUTCOME(run({file, dest}), 1, "another run"); }
  SECTION("a cancel leaves nothing") {
    task.cancel();
    scheduler.run_one();
    CHECK(entries_of(dest).empty());
    task.resume();
  }
  SECTION("a spoiled copy is mended") { fs::resize_file(partial(), 500); }
  CHECK(finish() == "(no error)");
  check_arrived();
}

TEST_CASE_METHOD(Stepped, "upload: a partial file that is replaced is not published") {
  begin_and_copy_half();
  fs::rename(make("stranger", 2 * mebibyte, 2), partial());
  CHECK(contains(finish(), "was removed or replaced"));
  CHECK(!fs::exists(arrived));
  CHECK(run({file, dest}).code == 0);
  check_arrived();
}

TEST_CASE_METHOD(Stepped, "upload: a partial file that is spoiled again and again fails the run") {
  begin_and_copy_half();
  step_until([&] {
    if (task.future().ready()) return true;
    std::fstream{partial(), std::ios::in | std::ios::out} << "spoiled";
    return false;
  });
  CHECK(contains(finish(), "keeps changing"));
  CHECK(!fs::exists(arrived));
}

TEST_CASE_METHOD(ToFolder, "upload: on tmpfs, a batch does not go by a finished file's version") {
  const int descriptor = memfd_create("source", MFD_CLOEXEC);
  REQUIRE(ftruncate(descriptor, mebibyte) == 0);
  auto* const bytes =
      static_cast<char*>(mmap(nullptr, mebibyte, PROT_WRITE, MAP_SHARED, descriptor, 0));
  file = "/proc/self/fd/" + std::to_string(descriptor);
  Scheduler scheduler;
  const upload::Uploader uploader{scheduler, {state, 0, true}};
  upload::Options options;
  options.overwrite = true;
  for (const char version : {'1', '2'}) {
    bytes[0] = version;
    CHECK(read_file(uploader.start(file, dest, options).future().get().location).at(0) == version);
  }
  munmap(bytes, mebibyte);
  close(descriptor);
}

TEST_CASE_METHOD(Stepped,
                 "upload: a write through a mapping that is dirty already makes no splice") {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC);
  auto* const bytes = static_cast<char*>(
      mmap(nullptr, 2 * mebibyte, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
  const auto write_both_ends = [&](char version) { bytes[0] = bytes[2 * mebibyte - 1] = version; };
  write_both_ends('1');
  begin_and_copy_half();
  write_both_ends('2');
  const std::string error = finish();
  // On tmpfs the write leaves no trace, and only the comparison at the end finds it.
  if (is_in_memory(file)) {
    check_arrived();
  } else {
    CHECK(contains(error, "changed during the upload"));
    CHECK(!fs::exists(arrived));
  }
  munmap(bytes, 2 * mebibyte);
  close(descriptor);
}
