#include <map>

#include "tus_fixture.hpp"

TEST_CASE_METHOD(ToServer, "tus: files arrive whole, under their names, several at once") {
  const Words names{"empty", "grüße 日本.txt", "line\r\nX-Forged: 1", "[a,b]", "data.bin"};
  for (std::size_t i = 0; i < 4; ++i) make(names[i], i * 300 * kibibyte, static_cast<unsigned>(i));
  const Words options{"--json",      "--parallel", "3",    "--metadata",
                      "note=a, b=c", "--metadata", "none="};
  const auto in_scratch = [&] { fs::current_path(scratch / ""); };
  const Outcome outcome =
      Process(command(options + names + Words{proxy->url()}), in_scratch).wait();
  CHECK_OUTCOME(outcome, 0, "");
  REQUIRE(lines_of(outcome.out).size() == names.size());
  for (const std::string& line : lines_of(outcome.out)) {
    const Json record = Json::parse(line);
    const std::string there = stored(record.at("location"));
    const Json metadata = Json::parse(read_file(there + ".json")).at("metadata");
    CHECK(same(scratch / record.at("file"), there));
    CHECK(metadata.at("filename") == record.at("file"));
    CHECK(metadata.at("note") == "a, b=c");
  }
  for (const Json& request : proxy->requests()) CHECK(!request.contains("x-forged"));
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(ToServer, "tus: a stopped run resumes from the server's offset") {
  const int signal = GENERATE(SIGINT, SIGKILL);
  const Outcome stopped = begin_and_stall()->kill(signal);
  if (signal == SIGINT) CHECK_OUTCOME(stopped, 130, "the server keeps the upload until");
  play("[]");
  check_arrived(run(upload()), "resuming at 256.0 KiB");
  CHECK(proxy->requests("POST").size() == 1);
  CHECK(proxy->requests("PATCH").size() == 5);
}

TEST_CASE_METHOD(ToServer, "tus: a file over 4 GiB resumes beyond that mark") {
  // A sparse file stands in for the first 4 GiB of an earlier run.
  constexpr std::uintmax_t mark = 4096 * std::uintmax_t{mebibyte};
  const std::string tail = read_file(file);
  write_file(file, "");
  fs::resize_file(file, mark);
  std::ofstream{file, std::ios::app | std::ios::binary} << tail;
  begin_and_stall()->kill(SIGKILL);
  Json saved = Json::parse(read_file(state_file()));
  saved["sent"] = mark;
  write_file(state_file(), saved.dump());
  const std::string there = stored(saved.at("url"));
  fs::resize_file(there, mark);
  play("[]");
  CHECK_OUTCOME(run(upload()), 0, "resuming at 4.0 GiB");
  std::ostringstream end;
  end << std::ifstream{there, std::ios::binary}.seekg(mark).rdbuf();
  CHECK((end.str() == tail));
}

TEST_CASE_METHOD(ToServer, "tus: a stopped upload starts anew only when it must") {
  begin_and_stall()->kill(SIGKILL);
  play("[]");
  std::size_t uploads = 2;
  std::string words;
  SECTION("the file was edited") {
    edit(file);
    words = "has changed since the last run; starting anew";
  }
  SECTION("the server has dropped it") {
    for (const fs::path& path : entries_of(store)) fs::remove(path);
    words = "expired or is gone";
  }
  SECTION("it has expired") {
    const std::string record = stored(Json::parse(read_file(state_file())).at("url")) + ".json";
    Json old = Json::parse(read_file(record));
    old["creation_date"] = "2000-01-01T00:00:00.000Z";
    write_file(record, old.dump());
    words = "expired or is gone";
  }
  SECTION("the stored address is damaged") {
    Json saved = Json::parse(read_file(state_file()));
    saved["url"] = "file:///";
    write_file(state_file(), saved.dump());
    words = "damaged";
  }
  SECTION("it is locked") {
    play(R"([{"method":"HEAD", "times":2, "status":423}])");
    words = "423 Locked";
    uploads = 1;
  }
  check_arrived(run(upload()), words);
  CHECK(proxy->requests("POST").size() == uploads);
}

TEST_CASE_METHOD(ToServer, "tus: an edit during the run fails it") {
  Process process{command(upload({"--limit-rate", "16k"}))};
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  edit(file);
  CHECK_OUTCOME(process.wait(), 1, "changed during the upload");
}

TEST_CASE_METHOD(ToServer, "tus: passing faults are ridden out") {
  const auto [rule, words] = GENERATE(table<std::string, std::string>({
      {R"({"method":"PATCH", "times":1, "stall":1000})", "stalled"},
      {R"({"method":"POST", "times":1, "stall":0})", "stalled"},
      {R"({"method":"PATCH", "over":100000, "status":413})", "going on with 64.0 KiB"},
      {R"({"method":"PATCH", "times":1, "status":409})", ""},
      {R"({"method":"PATCH", "times":1, "status":400})", "400"},
      {R"({"method":"PATCH", "skip":2, "times":1, "status":404})", "starting anew"},
      {R"({"times":1, "status":503})", "503"},
      {R"({"method":"PATCH", "times":1, "raw":"HTTP/1.1 204 Fine\r\nUpload-Off"})", "was cut off"},
      {R"({"method":"POST", "times":1, "raw":"HTTP/1.1 201 Created\r\n"})", "was cut off"},
      {R"({"method":"OPTIONS", "status":405})", ""},
      {R"({"method":"PATCH", "times":1, "set":{"upload-offset":"1000"}})", ""},
  }));
  CAPTURE(rule);
  play('[' + rule + ']');
  check_arrived(run(upload({"--idle-timeout", contains(rule, "stall") ? "1" : "60"})), words);
}

TEST_CASE_METHOD(ToServer, "tus: the count of retries resets on progress, and otherwise runs out") {
  play(R"([{"method":"PATCH", "skip":1, "times":1, "status":500},
           {"method":"PATCH", "skip":2, "times":1, "status":500},
           {"method":"PATCH", "skip":3, "times":1, "status":500}])");
  check_arrived(run(upload({"--retries", "1"})));
  play(R"([{"method":"PATCH", "status":500, "body":"disk on fire"}])");
  CHECK_OUTCOME(run(upload({"--retries", "1", "--quiet"})), 1,
                "500 Internal Server Error: disk on fire");
  CHECK(proxy->requests("PATCH").size() == 7 + 2);
  CHECK(!state_file().empty());
}

TEST_CASE_METHOD(ToServer, "tus: nonsense ends in a clear error, with no retry") {
  const auto offset = [](const std::string& method, const std::string& value) {
    return R"({"method":")" + method + R"(", "set":{"upload-offset":)" + value + "}}";
  };
  std::vector<std::pair<std::string, std::string>> cases{
      {R"({"method":"PATCH", "status":204, "headers":{"upload-offset":"0"}})", "does not advance"},
      {R"({"method":"PATCH", "status":409})", "does not advance"},
      {R"({"method":"PATCH", "status":404})", "404"},
      {R"({"method":"PATCH", "status":413})", "413"},
      {R"({"method":"PATCH", "status":200, "endless":0})", "does not end"},
      {R"({"method":"POST", "status":201, "endless":100})", "does not end"},
      {R"({"method":"POST", "status":201})", "no valid Location"},
      {R"({"method":"POST", "set":{"location":"file:///x"}})", "no valid Location"},
      {R"({"method":"POST", "status":301})", "redirects are not followed"},
      {R"({"method":"PATCH", "status":409}, {"method":"HEAD", "set":{"upload-length":"5"}})",
       "another length"}};
  for (const std::string method : {"PATCH", "HEAD"}) {
    const std::string first = method == "HEAD" ? R"({"method":"PATCH", "status":409},)" : "";
    cases.emplace_back(first + offset(method, "null"), "no Upload-Offset");
    for (const std::string value : {"-1", "1048577", "99999999999999999999999", "12abc"}) {
      cases.emplace_back(first + offset(method, '"' + value + '"'), "is '" + value + "'");
    }
  }
  for (const auto& [rule, words] : cases) {
    CAPTURE(rule);
    play('[' + rule + ']');
    fs::remove_all(state);
    CHECK_OUTCOME(run(upload({"--retries", "1000"})), 1, words);
  }
}

TEST_CASE_METHOD(ToServer, "tus: a server may lose what it confirmed, but not for ever") {
  const auto lose = [&](int times) {
    std::string list = "[";
    for (int i = 0; i < times; ++i) {
      for (const char* offset : {"1", "2", "3", "4"}) {
        list += R"({"method":"PATCH", "times":1, "status":204, "headers":{"upload-offset":)" +
                std::string{offset} + "}},";
      }
      list += R"({"method":"PATCH", "times":1, "status":409},)";
    }
    play(list + "{}]");
    return run(upload());
  };
  check_arrived(lose(3), "has lost bytes");
  CHECK_OUTCOME(lose(4), 1, "keeps losing bytes");
}

TEST_CASE_METHOD(ToServer, "tus: a file over the server's limit is refused before it is sent") {
  start_server({server->port(), "1000"});
  CHECK_OUTCOME(run(upload()), 1, "the server takes at most 1000");
  CHECK(proxy->requests().size() == 1);
}

TEST_CASE_METHOD(ToServer, "tus: checksums are sent where they are offered") {
  play(R"([{"method":"OPTIONS", "set":{"tus-extension":"creation, checksum",
                                       "tus-checksum-algorithm":"crc32,md5,sha1"}},
           {"method":"PATCH", "times":1, "checksum":true, "spoil":true},
           {"method":"PATCH", "checksum":true}])");
  check_arrived(run({"--chunk-size", "700k", file, proxy->url()}), "460");
  CHECK(contains(proxy->requests("PATCH").at(2).at("upload-checksum"), "sha1 "));
}

TEST_CASE_METHOD(ToServer, "tus: abort removes the upload and its state") {
  begin_and_stall()->kill(SIGINT);
  fs::remove(file);
  play(R"([{"times":1, "status":401}])");
  CHECK_OUTCOME(run(upload({"--abort"})), 1, "401");
  CHECK_OUTCOME(run(upload({"--abort"})), 0, "aborted");
  CHECK((entries_of(store).empty() && entries_of(state).empty()));
  CHECK_OUTCOME(run(upload({"--abort"})), 0, "no unfinished upload");
}

TEST_CASE_METHOD(ToServer, "tus: abort drops a damaged address, and deletes nothing by it") {
  begin_and_stall()->kill(SIGINT);
  Json saved = Json::parse(read_file(state_file()));
  saved["url"] = GENERATE("file:///", ".");
  write_file(state_file(), saved.dump());
  CHECK(run(upload({"--abort"})).code == 0);
  CHECK((entries_of(state).empty() && proxy->requests("DELETE").empty()));
}

TEST_CASE_METHOD(ToServer, "tus: a file that is given twice goes once") {
  const Outcome outcome = run(upload({scratch / "./data.bin"}));
  CHECK_OUTCOME(outcome, 1, "the same name as");
  CHECK(proxy->requests("POST").size() == 1);
}

TEST_CASE_METHOD(ToServer, "tus: the address is not lost with stdout") {
  const auto full = [] { dup2(open("/dev/full", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); };
  CHECK_OUTCOME(Process(command(upload()), full).wait(), 1, "it arrived at " + proxy->url());
}

TEST_CASE_METHOD(ToServer, "tus: an expired token stops it, and a new one resumes") {
  play(R"([{"method":"PATCH", "skip":2, "status":401, "body":"bad token old-secret"}])");
  const Outcome refused = run(upload({"--header", "Authorization: Bearer old-secret"}));
  CHECK_OUTCOME(refused, 1, "401 Unauthorized: bad token ***; run again with valid credentials");
  CHECK(!contains(refused.err + read_file(state_file()), "secret"));
  play(R"([{"token":"new-secret", "status":403}])");
  CHECK_OUTCOME(run(upload()), 1, "HEAD with 403");
  write_file(scratch / "headers",
             "\xef\xbb\xbf# Ours\r\nAuthorization: Bearer new-secret\r\n\r\nX-Empty:");
  check_arrived(run(upload({"--header", '@' + scratch / "headers"})), "resuming at 512.0 KiB");
  CHECK(proxy->requests().back().at("x-empty").get<std::string>().empty());
}

TEST_CASE_METHOD(ToServer, "tus: a login in the address is sent, and never shown") {
  const std::string address = "http://me:pass%20secret@" + proxy->url().substr(7);
  const Outcome outcome = run({file, address});
  check_arrived(outcome);
  CHECK(proxy->requests().back().at("authorization") == "Basic bWU6cGFzcyBzZWNyZXQ=");
  CHECK(!contains(outcome.out + outcome.err, "secret"));
  play(R"([{"method":"POST", "status":401, "body":"'pass secret' is wrong"}])");
  CHECK_OUTCOME(run({file, address}), 1, "'***' is wrong");
}

TEST_CASE_METHOD(ToServer, "tus: HTTPS is verified, and never given up") {
  const std::string key = scratch / "key.pem";
  const std::string authority = scratch / "authority.pem";
  const std::string certificate = scratch / "certificate.pem";
  const Words request{"openssl", "req", "-x509", "-key", key, "-days", "1", "-subj"};
  for (const Words& step :
       {Words{"openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", key},
        request + Words{"/CN=authority", "-out", authority},
        request + Words{"/CN=server", "-out", certificate, "-CA", authority, "-CAkey", key,
                        "-addext", "subjectAltName=IP:127.0.0.1"}}) {
    REQUIRE(Process{step}.wait().code == 0);
  }
  proxy.emplace("proxy.js", Words{server->url(), rules, key, certificate});
  const Words trusting{"--cacert", authority, "--header", "X-Token: secret"};

  SECTION("with the authority") { check_arrived(run(upload(trusting))); }
  SECTION("without") {
    CHECK_OUTCOME(run(upload({"--retries", "1000"})), 1, "(see --cacert)");
    CHECK(proxy->requests().empty());
  }
  SECTION("a Location without TLS") {
    play(R"([{"method":"POST", "set":{"location":")" + server->url() + R"(x"}}])");
    CHECK_OUTCOME(run(upload(trusting)), 1, "would give up TLS");
  }
  SECTION("a Location at another origin") {
    write_file(scratch / "none", "[]");
    const Listener other{"proxy.js", {server->url(), scratch / "none", key, certificate}};
    const std::string made = lines_of(run({make("twin", mebibyte), server->url()}).out).at(0);
    fs::resize_file(stored(made), 0);
    const std::string location = other.url() + made.substr(made.rfind('/') + 1);
    play(R"([{"method":"POST", "set":{"location":")" + location + R"("}}])");
    check_arrived(run(upload(trusting)), "another origin");
    CHECK(proxy->requests("POST").at(0).contains("x-token"));
    CHECK(other.requests().size() == 4);
    for (const Json& seen : other.requests()) CHECK(!seen.contains("x-token"));
  }
}

TEST_CASE_METHOD(ToServer, "tus: 50 uploads survive cuts, kills and a restart of the server") {
  play(R"([{"method":"PATCH", "chance":0.1, "cut":"random"}, {"chance":0.02, "cut":0}])");
  std::mt19937 dice{1};
  std::map<std::string, std::string> urls;
  for (unsigned i = 0; i < 50; ++i) urls[make(std::to_string(i), dice() % (600 * kibibyte), i)];
  for (int round = 0;; ++round) {
    Words arguments{"--json", "--parallel", "10", "--chunk-size", "64k", "--retries", "100"};
    const std::size_t options = arguments.size();
    for (const auto& [name, url] : urls) {
      if (url.empty()) arguments.push_back(name);
    }
    if (arguments.size() == options) break;
    Process process{command(arguments + Words{proxy->url()})};
    if (round < 8) {
      const std::size_t enough = proxy->requests().size() + 10 + dice() % 40;
      REQUIRE(
          eventually([&] { return proxy->requests().size() >= enough || process.has_ended(); }));
      if (round != 7) process.kill(SIGKILL);
    }
    if (round == 7) {
      REQUIRE(!process.has_ended());
      start_server({server->port()});
    }
    const Outcome outcome = process.wait();
    INFO(outcome.err);
    // A cut or a kill may have taken a last answer with it.
    const int expected = contains(outcome.out, R"("confirmed":false)") ? 3 : 0;
    REQUIRE((outcome.code == expected || round < 7));
    for (const std::string& line : lines_of(outcome.out)) {
      urls.at(Json::parse(line).at("file")) = Json::parse(line).at("location");
    }
  }
  for (const auto& [name, url] : urls) CHECK(same(name, stored(url)));
}
