// Where the user's headers and cookies go, and where they must not.
#include "tus_fixture.hpp"

TEST_CASE_METHOD(ToServer, "tus: the user's cookie wins over its renewal, which is never stored") {
  play(R"([{"method":"POST", "set":{"set-cookie":["login=renewed; Path=/", "node=7; Path=/"]}},
           {"method":"PATCH", "skip":1, "stall":0}])");
  Process first{command(upload({"--header", "Cookie: theme=dark; login=first"}))};
  REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 2; }));
  first.kill(SIGKILL);
  CHECK(proxy->requests().back().at("cookie") == "node=7; theme=dark; login=first");
  CHECK(!contains(read_file(state_file()), "login"));

  if (GENERATE(false, true)) {  // Release 0.2.0 stored it.
    Json saved = Json::parse(read_file(state_file()));
    saved["cookies"].push_back("#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tlogin\trenewed");
    write_file(state_file(), saved.dump());
  }
  play("[]");
  const Words login{"--header", "cookie: login=second"};
  SECTION("to resume") { check_arrived(run(upload(login)), "resuming at"); }
  SECTION("to abort") { CHECK_OUTCOME(run(upload(login + Words{"--abort"})), 0, "aborted"); }
  CHECK(proxy->requests().back().at("cookie") == "node=7; login=second");
}

TEST_CASE_METHOD(ToServer, "tus: a cookie that the server quotes by itself is hidden") {
  play(R"([{"method":"POST", "status":401, "body":"no session hush-hush"}])");
  CHECK_OUTCOME(run(upload({"--header", "Cookie: login=hush-hush; theme=dark"})), 1,
                "no session ***");
}

#ifdef ACTIVO_JOBS
TEST_CASE_METHOD(ToServer, "tus: a worker reads its header file again, and waits for its server") {
  write_file(scratch / "token", "Authorization: Bearer old");
  Process worker{jobs({"work", "--header", "@" + scratch / "token", "--headers-for", proxy->url(),
                       "--retries", "0", "--longest-delay", "0.02"})};
  auto check_next_arrives = [&, done = std::size_t{0}](const std::string& rule) mutable {
    play(rule);
    run_job_tool({"add", file, proxy->url()});
    ++done;
    REQUIRE(eventually([&] { return lines_of(worker.out()).size() == done; }));
  };
  check_next_arrives(R"([{"token":"old", "status":401}])");
  write_file(scratch / "token", "Authorization: Bearer new");
  check_next_arrives(R"([{"token":"new", "status":401}])");
  // One that comes late costs no tries.
  std::thread late{[&] {
    eventually([&] { return lines_of(worker.err()).size() > 20; });
    write_file(scratch / "token", "Authorization: Bearer late");
  }};
  check_next_arrives(R"([{"token":"late", "status":401}])");
  late.join();
  fs::remove(scratch / "token");
  check_next_arrives(
      R"([{"token":"late", "status":401}, {"method":"POST", "times":8, "status":503}])");
}

TEST_CASE_METHOD(ToServer, "tus: a worker's headers go only to the servers that it names") {
  const Listener other{"proxy.js", {server->url(), rules}};
  const std::string host = "127.0.0.1:";
  // Each of these resembles the other server's address, and is not it.
  Words named{"HTTP://" + host + proxy->port(), "https://" + host + other.port(),
              "http://" + host + other.port().substr(0, 4), "http://localhost:" + other.port(),
              "http://127.0.0.1/" + host + other.port()};
  const bool names_both = GENERATE(false, true);
  if (names_both) named.push_back(other.url());
  Words work{"work", "--until-empty", "--header", "X-Token: secret"};
  for (const std::string& url : named) work = work + Words{"--headers-for", url};
  for (const std::string& url : {proxy->url(), other.url()}) run_job_tool({"add", file, url});

  const Outcome outcome = run_job_tool(work);
  CHECK_OUTCOME(outcome, 0, "");
  REQUIRE(lines_of(outcome.out).size() == 2);
  for (const Json& seen : proxy->requests()) CHECK(seen.contains("x-token"));
  for (const Json& seen : other.requests()) CHECK(seen.contains("x-token") == names_both);
}

TEST_CASE_METHOD(ToServer, "tus: a worker that names no server sends its headers nowhere") {
  run_job_tool({"add", file, proxy->url()});
  const Words work{"work", "--until-empty", "--header", "X-Token: secret"};
  CHECK_OUTCOME(run_job_tool(work), 2, "add --headers-for URL");
  for (const std::string& url : Words{"127.0.0.1", "", "http://secret@" + proxy->url().substr(7)}) {
    const Outcome outcome = run_job_tool(work + Words{"--headers-for", url});
    CHECK_OUTCOME(outcome, 2, "--headers-for: it must be");
    CHECK(!contains(outcome.err, "secret"));
  }
  CHECK(proxy->requests().empty());
}

TEST_CASE_METHOD(ToServer, "tus: a job does not wait for a token that is for another server") {
  play(R"([{"status":401}])");
  write_file(scratch / "token", "Authorization: Bearer secret");
  run_job_tool({"add", file, proxy->url()});
  Process worker{
      jobs({"work", "--header", '@' + scratch / "token", "--headers-for", server->url()})};
  REQUIRE(eventually([&] { return contains(worker.err(), "\n"); }));
  CHECK(contains(worker.err(), "--headers-for does not name this server"));
  CHECK(!contains(worker.err(), "tried again in"));
}

TEST_CASE_METHOD(ToServer, "tus: a worker's renewed cookie is not stored in the queue") {
  play(R"([{"method":"POST", "set":{"set-cookie":["login=renewed", "node=seventh"]}},
           {"method":"PATCH", "stall":0}])");
  run_job_tool({"add", file, proxy->url()});
  Process worker{jobs({"work", "--header", "Cookie: login=first", "--headers-for", proxy->url()})};
  REQUIRE(eventually([&] { return !proxy->requests("PATCH").empty(); }));
  worker.kill(SIGKILL);
  const std::string queue = read_file(scratch / "jobs.db") + read_file(scratch / "jobs.db-wal");
  CHECK((contains(queue, "seventh") && !contains(queue, "renewed")));
}
#endif
