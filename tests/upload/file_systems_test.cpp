// Uploads to a folder, on file systems and with files that are not as a local disk's usually are.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "folder_fixture.hpp"
#include "upload_library/text.hpp"

TEST_CASE_METHOD(ToFolder,
                 "upload: it resumes where the bytes are the same, whatever else is new") {
  begin_slowly()->kill(SIGKILL);
  const std::uintmax_t kept = partial_size();
  std::string words = "resuming at";
  SECTION("a hard link") { fs::create_hard_link(file, scratch / "link"); }
  SECTION("the inode and the times, as when a card is mounted again") {
    fs::rename(make("twin", 2 * mebibyte), file);
  }
  SECTION("but not if the last byte that went has changed") {
    write_file(file, read_file(file).replace(kept - 1, 1, 1,
                                             read_file(file)[kept - 1] == 'x' ? 'y' : 'x'));
    words = "starting anew";
  }
  const Outcome outcome = run({"--json", file, dest});
  CHECK_OUTCOME(outcome, 0, words);
  CHECK(nlohmann::json::parse(outcome.out).at("resumed_from") ==
        (words == "resuming at" ? kept : 0));
  check_arrived();
}

TEST_CASE_METHOD(ToFolder, "upload: --overwrite renews the permissions of the same bytes") {
  fs::copy_file(file, arrived);
  const auto [ours, theirs] = GENERATE(std::pair{0600, 0644}, std::pair{0755, 0700});
  fs::permissions(file, static_cast<fs::perms>(ours));
  fs::permissions(arrived, static_cast<fs::perms>(theirs));
  CHECK(Process(command({"--overwrite", file, dest}), [] { umask(022); }).wait().code == 0);
  CHECK(fs::status(arrived).permissions() == fs::status(file).permissions());
}

TEST_CASE_METHOD(ToFolder, "upload: --json tells names apart that are not UTF-8") {
  const Words files{make("a\xfe", 1), make("a\xff", 1), make("gr\xc3\xbc\xc3\x9f", 1)};
  const Words lines = lines_of(run(Words{"--json"} + files + Words{dest}).out);
  for (std::size_t i = 0; i < 2; ++i) {
    const auto record = nlohmann::json::parse(lines.at(i));
    CHECK(record.at("file") == scratch / "a\xef\xbf\xbd");
    CHECK(record.at("file_base64") == activo_text::base64(files[i]));
    CHECK(record.at("location_base64") == activo_text::base64(dest + "/a" + files[i].back()));
  }
  CHECK(nlohmann::json::parse(lines.at(2)).size() == 6);
}

TEST_CASE_METHOD(ToFolder, "upload: a file arrives where the kernel cannot copy it") {
  const auto without_sendfile = [] {
    std::array<sock_filter, 4> steps{
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendfile, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{steps.size(), steps.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) _exit(99);
  };
  CHECK_OUTCOME(Process(command({file, dest}), without_sendfile).wait(), 0, "");
  check_arrived();
}

// At this rate, an error that came after the copy would come too late for the test.
TEST_CASE_METHOD(ToFolder, "upload: a name that is too long is refused before the copy") {
  const Outcome outcome = run({"--limit-rate", "1k", "--name", std::string(300, 'n'), file, dest});
  CHECK_OUTCOME(outcome, 1, "does not allow the name");
  CHECK((entries_of(dest).empty() && entries_of(state).empty()));
}

#ifdef ACTIVO_STRICT_NAMES
TEST_CASE_METHOD(ToFolder, "upload: so is a name with a character that the destination forbids") {
  const Words as_on_exfat{"env", "LD_PRELOAD=" ACTIVO_STRICT_NAMES};
  for (const std::string& name : Words{"a:b?", "dot.", std::string(254, '\xe9') + '?'}) {
    const Outcome outcome =
        Process{as_on_exfat + command({"--limit-rate", "1k", "--name", name, file, dest})}.wait();
    CHECK_OUTCOME(outcome, 1, "does not allow the name '" + name + "'");
    CHECK((entries_of(dest).empty() && entries_of(state).empty()));
  }
  CHECK(Process{as_on_exfat + command({"--name", "a (1).b", file, dest})}.wait().code == 0);
  CHECK(entries_of(dest) == std::vector<fs::path>{dest + "/a (1).b"});
}

TEST_CASE_METHOD(ToFolder, "upload: where case does not matter, a file does not replace its twin") {
  const auto [upper, lower] =
      GENERATE(table<std::string, std::string>({{"A", "a"}, {"Été", "été"}}));
  const Words twins = command({"--overwrite", make(upper, 1), make(lower, 2), dest});
  CHECK_OUTCOME(Process(Words{"env", "LD_PRELOAD=" ACTIVO_STRICT_NAMES} + twins).wait(), 1,
                "the same name as");
  CHECK(entries_of(dest).size() == 1);
  CHECK(Process{twins}.wait().code == 0);
  CHECK(entries_of(dest).size() == 2);
}
#endif
