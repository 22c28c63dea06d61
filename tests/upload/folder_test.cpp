#include <pty.h>
#include <termios.h>
#include <utmp.h>

#include <array>

#include "folder_fixture.hpp"
#include "sizes.hpp"
#include "tool.hpp"
#include "upload_library/services.hpp"

TEST_CASE("upload: sizes are read as people type them") {
  using tool::parse_size;
  for (const char* text : {"8MiB", "8M", "8m", "8 mib", " 8Mi ", "8388608", "8192k", "8388608B"}) {
    CHECK(parse_size(text) == 8 * mebibyte);
  }
  CHECK(parse_size("1.5 MB") == 1'500'000);
  CHECK(parse_size(".5G") == 512 * mebibyte);
  for (const char* text : {"", " ", "M", "0", "0.1", "-1", "1,5M", "1e3", "8 MiBs", "1.2.3", "1 2",
                           "nan", "99999999T"}) {
    CHECK(contains(thrown_by([&] { parse_size(text); }), std::string{"'"} + text + "' is"));
  }
  CHECK(tool::format_size(1536) == "1.5 KiB");
}

TEST_CASE_METHOD(ToFolder, "upload: files of any size and name arrive, one line each") {
  const Words names{"empty", "grüße 日本.txt", "-dash", "\xff\xfe", std::string(255, 'n')};
  Words files{file};
  for (const std::string& name : names) files.push_back(make(name, name == "empty" ? 0 : 1000));
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  const Outcome outcome = run(files + Words{dest});
  CHECK(outcome.code == 0);
  Words expected;
  for (const fs::path source : files) {
    expected.push_back(dest / source.filename());
    CHECK(same(source, expected.back()));
  }
  CHECK(lines_of(outcome.out) == expected);
  CHECK(fs::status(arrived).permissions() == fs::status(file).permissions());
  CHECK(entries_of(state).empty());
  for (const auto& line : lines_of(run(Words{"--json"} + files + Words{dest}).out)) {
    CHECK(nlohmann::json::parse(line).at("sent") == 0);
  }
}

TEST_CASE_METHOD(ToFolder, "upload: a stopped run resumes, and sends nothing twice") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGKILL);
  for (int i = 0; i < 3; ++i) {
    const Outcome stopped = begin_slowly()->kill(signal);
    CHECK(stopped.code == (signal == SIGKILL ? -SIGKILL : 128 + signal));
    CHECK((stopped.out.empty() && !fs::exists(arrived)));
  }
  const std::uintmax_t kept = partial_size();
  const Outcome outcome = run({"--json", file, dest});
  CHECK_OUTCOME(outcome, 0, "resuming at");
  const auto record = nlohmann::json::parse(outcome.out);
  CHECK(record.at("resumed_from") == kept);
  CHECK(record.at("sent") == 2 * mebibyte - kept);
  CHECK(record.at("location") == arrived);
  check_arrived();
}

TEST_CASE_METHOD(ToFolder, "upload: a second signal ends a run that is stuck on its output") {
  std::array<int, 2> full{};
  REQUIRE(pipe2(full.data(), O_CLOEXEC) == 0);
  const std::string filling(static_cast<std::size_t>(fcntl(full[1], F_GETPIPE_SZ)), 'x');
  REQUIRE(write(full[1], filling.data(), filling.size()) == static_cast<ssize_t>(filling.size()));
  Process process{command({file, dest}), [&] {
                    dup2(full[1], STDOUT_FILENO);
                    std::signal(SIGTERM, SIG_IGN);  // What it inherits must not matter.
                  }};
  REQUIRE(eventually([&] { return fs::exists(arrived) && state_file().empty(); }));
  kill(process.id(), SIGINT);
  kill(process.id(), SIGTERM);
  REQUIRE(eventually([&] { return process.has_ended(); }));
  CHECK(process.wait().code == -SIGTERM);
  for (const int end : full) close(end);
}

TEST_CASE_METHOD(ToFolder, "upload: a file over 4 GiB resumes beyond that mark") {
  // Sparse files stand in for the first 4 GiB of an earlier run.
  constexpr std::uintmax_t mark = 4096 * std::uintmax_t{mebibyte};
  const std::string tail = random_bytes(mebibyte);
  write_file(file, "");
  fs::resize_file(file, mark);
  std::ofstream{file, std::ios::app | std::ios::binary} << tail;
  begin_slowly()->kill(SIGKILL);
  fs::resize_file(partial(), mark);
  auto saved = nlohmann::json::parse(read_file(state_file()));
  saved["offset"] = mark;
  write_file(state_file(), saved.dump());
  // It is stopped before the comparison at the end, which would read 8 GiB.
  Process process{command({file, dest})};
  REQUIRE(eventually([&] { return partial_size() == mark + tail.size() || process.has_ended(); }));
  CHECK_OUTCOME(process.kill(SIGINT), 130, "resuming at 4.0 GiB");
  std::ostringstream end;
  end << std::ifstream{partial(), std::ios::binary}.seekg(mark).rdbuf();
  CHECK((end.str() == tail));
}

TEST_CASE_METHOD(ToFolder, "upload: what was left behind is checked before it is trusted") {
  begin_slowly()->kill(SIGKILL);
  auto saved = nlohmann::json::parse(read_file(state_file()));
  std::string words = "starting anew";
  SECTION("the file was edited") {
    edit(file);
    words = "has changed since the last run; starting anew";
  }
  SECTION("the state is damaged") {
    write_file(state_file(), GENERATE(as<std::string>{}, "", "{\"version\":1,", "[]", "\xff",
                                      R"({"version":1,"source":"","offset":-1,"url":""})",
                                      std::string(500000, '[')));
    words = "damaged; starting anew";
  }
  SECTION("the state has a format that never was") {
    saved["version"] = 0;
    write_file(state_file(), saved.dump());
    words = "damaged; starting anew";
  }
  SECTION("the partial file is shorter than the state says") {
    saved["offset"] = mebibyte;
    write_file(state_file(), saved.dump());
  }
  SECTION("a power cut spoiled the bytes that were not synced") {
    saved["offset"] = 0;
    write_file(state_file(), saved.dump());
    edit(partial());
    words = "";
  }
  CHECK_OUTCOME(run({file, dest}), 0, words);
  check_arrived();
}

TEST_CASE_METHOD(ToFolder, "upload: a file that was made private meanwhile arrives private") {
  fs::permissions(file, fs::perms::all);
  begin_slowly()->kill(SIGINT);
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  CHECK_OUTCOME(run({file, dest}), 0, "starting anew");
  CHECK(fs::status(arrived).permissions() == fs::status(file).permissions());
}

TEST_CASE_METHOD(ToFolder, "upload: state from a newer release is refused and kept") {
  begin_slowly()->kill(SIGINT);
  write_file(state_file(), R"({"version":2})");
  CHECK_OUTCOME(run({file, dest}), 1, "needs a newer release");
  fs::copy_file(file, arrived);
  CHECK_OUTCOME(run({file, dest}), 1, "needs a newer release");
  CHECK(read_file(state_file()) == R"({"version":2})");
  CHECK(partial_size() > 0);
}

TEST_CASE("upload: the key of an upload never changes") {
  CHECK(upload::detail::upload_key({"/a", "", {}}, "/b") == "2fdb8b45ef81db9e");
  CHECK(upload::detail::upload_key({"/a", "", {"a"}}, "/b") == "2fdb8b45ef81db9e");
  CHECK(upload::detail::upload_key({"/a", "", {"c/d"}}, "/b") == "b6be7017b5338208");
}

TEST_CASE_METHOD(ToFolder, "upload: an edit during the run fails it") {
  const auto process = begin_slowly();
  edit(file);
  CHECK_OUTCOME(process->wait(), 1, "changed during the upload");
  CHECK(!fs::exists(arrived));
}

TEST_CASE_METHOD(ToFolder, "upload: a second run on the same upload is turned away") {
  const auto first = begin_slowly();
  CHECK_OUTCOME(run({file, dest + "/../dest"}), 1, "another run");
  state = scratch / "other state";
  CHECK_OUTCOME(run({file, dest}), 1, "another run");
  CHECK(first->kill(SIGINT).code == 130);
}

TEST_CASE_METHOD(ToFolder, "upload: a different file is replaced only with --overwrite") {
  const std::string theirs = random_bytes(GENERATE(10U, 2 * mebibyte), 2);
  write_file(arrived, theirs);
  CHECK_OUTCOME(run({file, dest}), 1, "--overwrite");
  CHECK((read_file(arrived) == theirs));
  CHECK(run({"--overwrite", file, dest}).code == 0);
  check_arrived();
}

TEST_CASE_METHOD(ToFolder, "upload: each bad input is named, and the others still go") {
  fs::create_directory(scratch / "sub");
  mkfifo((scratch / "pipe").c_str(), 0600);
  const Outcome outcome = run({"--quiet", scratch / "missing", file, make("sub/data.bin", 10),
                               scratch / "sub", scratch / "pipe", "", dest});
  CHECK_OUTCOME(outcome, 1, "the file's name is empty");
  CHECK_OUTCOME(outcome, 1, "missing: No such file");
  CHECK_OUTCOME(outcome, 1, "the same name as " + file);
  CHECK_OUTCOME(outcome, 1, "a folder, not a file");
  CHECK_OUTCOME(outcome, 1, "not a regular file");
  CHECK(outcome.out == arrived + '\n');
  check_arrived();
  CHECK_OUTCOME(run({file, scratch / "nowhere"}), 1, "nowhere: No such file");
  CHECK_OUTCOME(run({file, file}), 1, "is not a folder");
}

TEST_CASE_METHOD(ToFolder, "upload: an unreadable file is named") {
  fs::permissions(file, fs::perms::none);
  CHECK_OUTCOME(Process(command({file, dest}), as_anyone).wait(), 1, "Permission denied");
}

TEST_CASE_METHOD(ToFolder, "upload: a drop box, which cannot be listed, takes files") {
  fs::permissions(dest, fs::perms::owner_write | fs::perms::owner_exec);
  CHECK_OUTCOME(Process(command({file, dest}), as_anyone).wait(), 0, "");
  fs::permissions(dest, fs::perms::owner_all);
  check_arrived();
}

TEST_CASE_METHOD(ToFolder, "upload: the sync of the new name is waited for, not run in a step") {
  namespace inside = upload::detail;
  inside::Services services{{state}};
  inside::Job job{file, dest, {}};
  const auto folder = services.destination_of(job);
  const inside::Source source{file};
  const auto journal = services.journal_of(job, *folder);
  const auto target = folder->open({job, source, *journal});
  inside::Advance advance = target->advance(mebibyte);
  while (!fs::exists(arrived)) advance = target->advance(mebibyte);
  REQUIRE((advance.wait && !advance.finished));
  advance.wait->wait();
  CHECK(target->advance(mebibyte).finished);
}

TEST_CASE_METHOD(ToFolder, "upload: running out of room loses nothing") {
  const auto little_room = [] {
    const rlimit limit{mebibyte, mebibyte};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  const std::string small = make("small", 10);
  const Outcome outcome = Process(command({file, small, dest}), little_room).wait();
  CHECK_OUTCOME(outcome, 1, "File too large");
  CHECK(outcome.out == dest + "/small\n");
  CHECK_OUTCOME(run({file, dest}), 0, "resuming at 1.0 MiB");
  CHECK(same(file, arrived));
}

TEST_CASE_METHOD(ToFolder, "upload: bad usage exits with 2") {
  CHECK_OUTCOME(run({file}), 2, "FILE and a DEST");
  CHECK_OUTCOME(run({"--chunk-size", "lots", file, dest}), 2, "'lots' is not a size");
  CHECK_OUTCOME(run({"--retries", "-1", file, dest}), 2, "--retries");
  CHECK_OUTCOME(run({"--nonsense", file, dest}), 2, "--nonsense");
  CHECK_OUTCOME(run({"--name", "--overwrite", file, dest}), 2, "--name: it needs a value");
  CHECK_OUTCOME(run({"--name", "--no-option", file, dest}), 0, "");
  CHECK(run({"--help"}).code == 0);
}

TEST_CASE_METHOD(ToFolder, "upload: state goes under the XDG state folder by default") {
  state = scratch / "xdg/activo-upload";
  Process process{{"env", "XDG_STATE_HOME=" + scratch / "xdg", ACTIVO_UPLOAD, "--limit-rate", "32k",
                   file, dest}};
  CHECK(eventually([&] { return contains(process.err(), "% of 2.0 MiB, "); }));
  CHECK(!contains(process.err(), "\r"));
  CHECK(!state_file().empty());
}

TEST_CASE("upload: the pace is never more than one chunk ahead") {
  const std::uint64_t chunk = GENERATE(100U, 1'000'000U);
  upload::detail::Pace pace{10'000};
  const auto start = Clock::now();
  auto now = start;
  for (int i = 0; i < 1000; ++i) {
    pace.spend(pace.allowance(chunk), now);
    REQUIRE(pace.total() <= static_cast<std::uint64_t>((now - start) / 100us) + chunk);
    now = pace.next_piece() + 1ms;
  }
  CHECK(now - start < pace.total() * 101us);
}

TEST_CASE_METHOD(ToFolder, "upload: in a terminal, space pauses and Ctrl-C stops") {
  int keyboard = -1;
  int terminal = -1;
  REQUIRE(openpty(&keyboard, &terminal, nullptr, nullptr, nullptr) == 0);
  fcntl(keyboard, F_SETFL, O_NONBLOCK);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it runs in the child.
  Process process{command({"--limit-rate", "32k", file, dest}), [&] { login_tty(terminal); }};
  const auto shows = [&](const std::string& words) {
    std::string screen;
    return eventually([&] {
      for (char c = 0; read(keyboard, &c, 1) == 1;) screen += c;
      return contains(screen, words);
    });
  };
  REQUIRE(shows(" left"));
  REQUIRE(write(keyboard, " ", 1) == 1);
  REQUIRE(shows("paused"));
  const std::uintmax_t paused_at = partial_size();
  for (int draws = 0; draws < 3; ++draws) REQUIRE(shows("paused"));
  CHECK(partial_size() == paused_at);
  REQUIRE(write(keyboard, " ", 1) == 1);
  CHECK(eventually([&] { return partial_size() > paused_at; }));
  REQUIRE(write(keyboard, "\x03", 1) == 1);
  CHECK(process.wait().code == 130);
  termios mode{};
  tcgetattr(keyboard, &mode);
  CHECK((mode.c_lflag & ECHO) != 0);
  close(keyboard);
  close(terminal);
}

TEST_CASE_METHOD(ToFolder, "upload: the progress line of a batch fits its terminal") {
  const auto [width, start] = GENERATE(table<int, std::string>(
      {{80, "\rfile 1 of 2, data.bin [-------] "}, {50, "\rfile 1 of 2, "}}));
  int screen = -1;
  int terminal = -1;
  const winsize size{24, static_cast<unsigned short>(width), 0, 0};
  REQUIRE(openpty(&screen, &terminal, nullptr, nullptr, &size) == 0);
  const Process process{command({"--limit-rate", "32k", file, make("next", mebibyte), dest}),
                        [&] { dup2(terminal, STDERR_FILENO); }};
  std::string line;
  for (char c = 0; !contains(line, " left") && read(screen, &c, 1) == 1; line += c) {
    if (c == '\r') line.clear();
  }
  CHECK(line.rfind(start, 0) == 0);
  CHECK(contains(line, "% of 3.0 MiB, "));
  CHECK(line.size() <= size.ws_col);
  close(screen);
  close(terminal);
}

TEST_CASE_METHOD(ToFolder, "upload: abort removes the partial file and its state") {
  begin_slowly()->kill(SIGINT);
  CHECK_OUTCOME(run({"--abort", file, dest}), 0, "aborted");
  CHECK((entries_of(dest).empty() && entries_of(state).empty()));
}

TEST_CASE_METHOD(ToFolder, "upload: bad headers and metadata are refused, and not repeated") {
  write_file(scratch / "headers", "A: 1\nsecret\n");
  for (const Words& bad : {Words{"--header", "A: secret\r\nForged: 1"},
                           {"--header", "A\nForged: secret"},
                           {"--header", "secret"},
                           {"--header", "Upload-Offset: secret"},
                           {"--header", '@' + scratch / "headers"},
                           {"--header", '@' + scratch / "missing"},
                           {"--header", "@/dev/zero"},
                           {"--metadata", "a\nb=secret"},
                           {"--metadata", "secret"},
                           {"--idle-timeout", "nan"},
                           {"--parallel", "0"},
                           {"--heder=secret"}}) {
    const Outcome outcome = run(bad + Words{file, dest});
    CHECK_OUTCOME(outcome, 2, bad[0].substr(0, 6));
    CHECK(!contains(outcome.err, "secret"));
  }
  CHECK_OUTCOME(run({file, "ftp://me:secret@127.0.0.1/"}), 1, "not a valid http");
}

TEST_CASE("upload: no part of a secret is quoted, whatever the other headers hold") {
  const std::string token(300, 't');
  upload::detail::TusEndpoint endpoint{"http://127.0.0.1/"};
  endpoint.set_headers({{"X-Client", "test"}, {"X-Key", "test-secret"}});
  endpoint.set_headers({{"X-Token", token}});  // The server may still quote the ones before.
  CHECK(endpoint.quote("test-secret is wrong") == "*** is wrong");
  CHECK(endpoint.quote(token + " and test-secret") == "*** and ***");
  CHECK(endpoint.quote(std::string(1000, 'x')).size() == 200);
}

TEST_CASE("upload: an Authorization header wins over a login in the address") {
  upload::detail::TusEndpoint endpoint{"http://me:old@127.0.0.1/"};
  endpoint.set_headers({{"authorization", "Bearer new"}});
  const auto headers = endpoint.request("OPTIONS", endpoint.url()).headers;
  CHECK((headers.size() == 1 && headers[0].value == "Bearer new"));
}

TEST_CASE("upload: an upload under an address that is not ASCII can be stored and resumed") {
  const upload::detail::TusEndpoint endpoint{"http://127.0.0.1/f\xc3\xbcr/a+%20\xff/"};
  const std::string url = endpoint.resolve("id");
  CHECK(tool::lower_case(url) == "http://127.0.0.1/f%c3%bcr/a+%20%ff/id");
  CHECK(endpoint.resolve(url) == url);
}

TEST_CASE_METHOD(ToFolder, "upload: a trace shows urgent calls between the steps") {
  Process process{command({"--trace", scratch / "trace.json", "--limit-rate", "32k", file, dest})};
  REQUIRE(eventually([&] { return contains(process.err(), "% of"); }));
  const std::uintmax_t drawn_at = partial_size();
  REQUIRE(eventually([&] { return partial_size() > drawn_at; }));
  CHECK(process.kill(SIGINT).code == 130);
  const auto trace = nlohmann::json::parse(read_file(scratch / "trace.json"));
  std::string runs;
  for (const auto& event : trace.at("traceEvents")) {
    if (event.at("ph") != "X") continue;
    const bool urgent = event.at("name") == "status" && event.at("args").at("priority") == 100;
    runs += urgent ? '!' : event.at("name") == "activo::upload::detail::Upload" ? 's' : '?';
  }
  CHECK(contains(runs, "s!s"));
  CHECK_OUTCOME(run({"--trace", scratch / "no/trace", file, dest}), 1, "no/trace");
}
