// Files of headers and lists of files, as people save them.
#include "folder_fixture.hpp"
#include "headers.hpp"

namespace {

std::string utf16(const std::string& ascii, const std::string& mark) {
  std::string bytes = mark;
  for (const char c : ascii)
    bytes += mark == "\xfe\xff" ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

struct Lists : ToFolder {
  Outcome run_list(const std::string& text, const Words& options = {}) const {
    write_file(list, text);
    const auto prepare = [&] {
      fs::current_path(scratch / "");
      dup2(open(list.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    };
    return Process{command(options + Words{"--files-from", from, dest}), prepare}.wait();
  }

  std::string list = scratch / "list";
  std::string from = list;
};

}  // namespace

TEST_CASE_METHOD(UploadFixture,
                 "upload: a header file gives the same headers, or names the cause") {
  const auto read = [&](const std::string& text) {
    write_file(scratch / "headers", text);
    std::string all;
    const std::string error = thrown_by([&] {
      for (const auto& [name, value] : tool::parse_headers('@' + scratch / "headers"))
        all += name + '=' + value + ';';
    });
    return all.empty() ? error : all;
  };
  for (const std::string end : {"\n", "\r\n", "\r", " \t\n\n", "\r\r\n"}) {
    CHECK(read("# Ours" + end + "A: b c" + end + "D:\tvoil\xc3\xa0" + end) ==
          "A=b c;D=voil\xc3\xa0;");
    CHECK(read("\xef\xbb\xbf"
               "A: b" +
               end + "C: d") == "A=b;C=d;");
  }
  for (const char* const text : {"", "\n", "\xef\xbb\xbf", "# A: b\n"})
    CHECK(contains(read(text), "has no header"));
  for (const char* const text : {"A:\xc2\xa0"
                                 "b",
                                 "A:\xa0"
                                 "b",
                                 "A: Bearer\xc2\xa0"
                                 "b",
                                 "A\xe2\x80\xaf: b"})
    CHECK(contains(read(std::string{"#\r"} + text), "line 2: the header holds a no-break space"));
  CHECK(contains(read("A: b\xe2\x80\x8b"), "an invisible character"));
  for (const char* const mark : {"\xff\xfe", "\xfe\xff", ""})
    CHECK(contains(read(utf16("A: b\r\n", mark)), "UTF-16"));
}

TEST_CASE_METHOD(Lists, "upload: --files-from takes a list as any editor saves it") {
  const Words names{"two words", "# no comment", "-dash", " padded "};
  for (const std::string& name : names) make(name, 10);
  if (GENERATE(false, true)) from = "-";
  for (const std::string end : {"\n", "\r\n", "\r", "\n \n"}) {
    std::string text =
        "\xef\xbb\xbf"
        "data.bin";
    Words expected{arrived};
    for (const std::string& name : names) {
      text += end + name;
      expected.push_back(dest + '/' + name);
    }
    const Outcome outcome = run_list(text);
    CHECK_OUTCOME(outcome, 0, "");
    CHECK(lines_of(outcome.out) == expected);
  }
}

TEST_CASE_METHOD(Lists, "upload: --null takes any name") {
  const std::string odd = make("line\r\nbreak", 10);
  from = "-";
  CHECK(run_list(odd + '\0' + file + '\0', {"--null", make("given", 10)}).code == 0);
  CHECK((same(odd, dest + "/line\r\nbreak") && same(file, arrived)));
  CHECK(entries_of(dest).size() == 3);
}

TEST_CASE_METHOD(Lists, "upload: a list that cannot be read rightly sends nothing") {
  CHECK_OUTCOME(run_list(utf16("data.bin\r\n", "\xff\xfe")), 2, "UTF-16");
  CHECK_OUTCOME(run_list(utf16("data.bin", "\xff\xfe"), {"--null"}), 2, "UTF-16");
  CHECK_OUTCOME(run_list(file + '\0'), 2, "use --null");
  CHECK_OUTCOME(run_list("data.bin\n", {"--null"}), 2, "leave out --null");
  CHECK_OUTCOME(run_list("data.bin\n\"data.bin\"\n"), 2,
                "line 2: there is no such file; the quotes");
  CHECK_OUTCOME(run_list("data.bin \n"), 2, "the blanks");
  CHECK_OUTCOME(run_list(""), 0, "names no file");
  CHECK_OUTCOME(run({"--null", file, dest}), 2, "--files-from");
  CHECK_OUTCOME(run({"--files-from", scratch / "none", dest}), 2, "No such file");
  CHECK_OUTCOME(run({"--files-from", dest, dest}), 2, "Is a directory");
  CHECK(entries_of(dest).empty());
}
