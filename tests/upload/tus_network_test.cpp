// Servers with a balancer, a gateway or a rate limit in front, and files whose inodes do not last.
#include "tus_fixture.hpp"
#include "upload_library/chunk_limit.hpp"

TEST_CASE_METHOD(ToServer, "tus: it waits as long as Retry-After asks") {
  play(R"([{"method":"PATCH", "times":1, "status":429, "headers":{"retry-after":"2"}}])");
  const auto began = Clock::now();
  check_arrived(run(upload({"--retries", "1"})), "it asks for a wait of 2 s");
  CHECK((Clock::now() - began >= 2s));

  play(R"([{"method":"POST", "status":429, "headers":{"retry-after":"120"}}])");
  Process process{command(upload())};
  // By its second line of progress, it would have tried three times.
  REQUIRE(eventually([&] { return lines_of(process.err()).size() >= 3; }));
  CHECK_OUTCOME(process.kill(SIGINT), 130, "a wait of 120 s");
  CHECK(proxy->requests("POST").size() == 2);

  play(R"([{"status":503, "headers":{"retry-after":"Fri, 01 Jan 2100 00:00:00 GMT"}}])");
  CHECK_OUTCOME(run(upload()), 1, "it asks for a wait of");
}

TEST_CASE_METHOD(ToServer, "tus: a balancer's cookie goes back to it, in the next run too") {
  const std::string pin = R"({"method":"POST", "set":{"set-cookie":"node=7; Path=/; HttpOnly"}},
                             {"method":"OPTIONS"}, {"cookie":"node=7", "status":404})";
  play('[' + pin + R"(, {"method":"PATCH", "skip":1, "stall":0}])");
  Process first{command(upload())};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 2; }));
  first.kill(SIGKILL);
  play('[' + pin + ']');
  SECTION("to resume") {
    check_arrived(run(upload({"--header", "Cookie: mine=1"})), "resuming at 256.0 KiB");
    CHECK(proxy->requests("POST").size() == 1);
    CHECK(proxy->requests().back().at("cookie") == "node=7; mine=1");
  }
  SECTION("to abort") {
    CHECK(run(upload({"--abort"})).code == 0);
    CHECK(entries_of(store).empty());
  }
}

TEST_CASE_METHOD(ToServer, "tus: a cookie does not go to another port of the same host") {
  write_file(scratch / "theirs", R"([{"set":{"set-cookie":"theirs=1"}}])");
  const Listener other{"proxy.js", {server->url(), scratch / "theirs"}};
  const std::string made = lines_of(run({make("twin", mebibyte), server->url()}).out).at(0);
  fs::resize_file(stored(made), 0);
  const std::string location = other.url() + made.substr(made.rfind('/') + 1);
  play(R"([{"method":"POST", "set":{"set-cookie":"ours=1", "location":")" + location + R"("}}])");
  check_arrived(run(upload()));
  CHECK(!other.requests().front().contains("cookie"));
  CHECK(other.requests().back().at("cookie") == "theirs=1");
}

TEST_CASE_METHOD(ToServer, "tus: chunks that take a gateway too long become smaller") {
  play(R"([{"method":"PATCH", "over":50000, "status":504}])");
  const Outcome outcome =
      run({"--parallel", "1", "--retries", "1", file, make("next", 100'000), proxy->url()});
  CHECK_OUTCOME(outcome, 0, "a chunk took too long (504); going on with 32.0 KiB");
  CHECK(same(file, stored(lines_of(outcome.out).at(0))));

  play(R"([{"method":"PATCH", "times":1, "status":504}])");  // Once is no reason.
  check_arrived(run({file, proxy->url()}), "504");
  CHECK(proxy->requests().back().at("content-length") == "1048576");
  play(R"([{"method":"PATCH", "status":504}])");
  CHECK_OUTCOME(run(upload({"--retries", "1"})), 1, "PATCH with 504");
}

TEST_CASE("tus: chunks grow again once the link has recovered, but not past a 413") {
  upload::detail::ChunkLimit limit;
  REQUIRE(limit.too_large(8 * mebibyte));
  CHECK(!limit.too_slow(limit.bytes()));
  while (limit.too_slow(limit.bytes())) {
  }
  CHECK(limit.bytes() == kibibyte);
  for (int chunks = 0; chunks < 1000; ++chunks) limit.passed(limit.bytes());
  CHECK(limit.bytes() == 4 * mebibyte);
}

TEST_CASE_METHOD(ToServer, "tus: --abort forgets an upload that belongs to another account") {
  begin_and_stall()->kill(SIGINT);
  play(R"([{"method":"HEAD", "status":403}, {"method":"DELETE", "status":403}])");
  CHECK_OUTCOME(run(upload()), 1, "(--abort discards it)");
  CHECK_OUTCOME(run(upload({"--abort"})), 0, "403 Forbidden; it is only forgotten here");
  check_arrived(run(upload()));
}

TEST_CASE_METHOD(ToServer, "tus: it resumes where the bytes are the same, whatever else is new") {
  // One chunk, cut off well beyond the first fingerprint that was stored.
  constexpr std::size_t cut = 20 * mebibyte;
  const std::string bytes = random_bytes(24 * mebibyte);
  write_file(file, bytes);
  const Words one_chunk{"--chunk-size", "1G", file, proxy->url()};
  play(R"([{"method":"PATCH", "stall":)" + std::to_string(cut) + "}]");
  Process first{command(one_chunk)};
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  const std::string there = stored(Json::parse(read_file(state_file())).at("url"));
  REQUIRE(eventually([&] { return fs::file_size(there) > cut - mebibyte; }));
  first.kill(SIGKILL);
  play("[]");
  Json saved = Json::parse(read_file(state_file()));
  std::string words = "resuming at";
  SECTION("a hard link") { fs::create_hard_link(file, scratch / "link"); }
  SECTION("the inode and the times, as when a card is mounted again") {
    fs::rename(make("twin", bytes.size()), file);
  }
  SECTION("but not if the last byte that went has changed") {
    write_file(file, std::string{bytes}.replace(cut - 1, 1, 1, static_cast<char>(~bytes[cut - 1])));
    words = "has changed since the last run";
  }
  SECTION("nor if the server has more than the fingerprint covers, as after a power cut") {
    saved["fingerprinted"] = 0;
    saved["fingerprint"] = "";
    write_file(state_file(), saved.dump());
    edit(file);
    words = "starting anew";
  }
  check_arrived(run(one_chunk), words);
}

TEST_CASE_METHOD(ToServer, "tus: a hard link that is made during the run is no change") {
  play(R"([{"method":"PATCH", "skip":1, "times":1, "hold":true}])");
  Process process{command(upload())};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 2; }));
  fs::create_hard_link(file, scratch / "link");
  play("[]");
  check_arrived(process.wait());
  CHECK(proxy->requests("POST").size() == 1);
}

TEST_CASE_METHOD(ToServer, "tus: the default chunk grows, so that no file needs 10,000 of them") {
  play(R"([{"method":"PATCH", "status":402}])");
  const auto chunk_for = [&](std::uintmax_t gibibytes) {
    fs::resize_file(file, gibibytes * 1024 * mebibyte);
    CHECK(run({"--retries", "0", file, proxy->url()}).code == 1);
    return std::stoull(proxy->requests("PATCH").back().at("content-length").get<std::string>());
  };
  CHECK(chunk_for(70) == 8 * mebibyte);
  CHECK(chunk_for(200) == 23 * mebibyte);
}
