// How long the tool goes on trying, when a server or a proxy is not available.
#include "tus_fixture.hpp"

namespace {

struct Outage : ToServer {
  Outage() {
    fs::create_directory(tree);
    for (unsigned i = 10; i < 30; ++i) make("tree/" + std::to_string(i), 100, i);
  }

  Outcome send_tree(const std::string& url, const Words& options = {"--parallel", "1"}) const {
    return run(options + Words{"-r", "--retries", "1", tree, url});
  }

  // Returns how often the tool asked the proxy for a connection, with one retry allowed.
  std::size_t tries_through(const std::string& scheme, int code) const {
    const Listener tunnel{"tunnel.js", {scheme, std::to_string(code)}};
    const Words through{"env", "-u", "no_proxy", "-u", "NO_PROXY", "https_proxy=" + tunnel.url()};
    const Words arguments{"--retries", "1", file, "https://127.0.0.1:" + proxy->port() + "/files/"};
    CHECK(Process{through + command(arguments)}.wait().code == 1);
    return tunnel.requests().size();
  }

  std::string tree = scratch / "tree";
};

}  // namespace

TEST_CASE_METHOD(Outage, "tus: a batch gives up once on a server that is down") {
  server.reset();
  const std::string url = "http://127.0.0.1:" + std::to_string(port.number()) + "/files/";
  CHECK_OUTCOME(send_tree(url), 1, "files that were not tried: 19");
  const Outcome outcome = send_tree(url, {});
  CHECK_OUTCOME(outcome, 1, "files that were not tried: 16");
  CHECK(!contains(outcome.err, "tree/14"));
  start_server({std::to_string(port.number())});
  CHECK(lines_of(send_tree(url).out).size() == 20);
  CHECK(entries_of(state).empty());
}

TEST_CASE_METHOD(Outage, "tus: and on one that goes down, behind a gateway") {
  play(R"([{"times":6}, {"status":502}])");  // Up to the third file's POST.
  const Outcome outcome = send_tree(proxy->url());
  CHECK_OUTCOME(outcome, 1, "files that were not tried: 16");
  CHECK(proxy->requests().size() == 6 + 2 + 1);
  play("[]");
  CHECK(lines_of(send_tree(proxy->url()).out).size() == 20);
  CHECK(proxy->requests("POST").size() == 20);
}

TEST_CASE_METHOD(Outage,
                 "tus: files that the server fails on share their retries, and stop no other") {
  // Two tries for the first file, and one each for four more. After an arrival, retries are back.
  play(R"([{"method":"POST", "times":6, "status":500},
           {"method":"POST", "skip":1, "times":1, "status":500}])");
  const Outcome outcome = send_tree(proxy->url());
  CHECK_OUTCOME(outcome, 1, "500");
  CHECK(lines_of(outcome.out).size() == 15);
}

TEST_CASE_METHOD(Outage, "tus: it waits for Retry-After, also where the chunks become smaller") {
  const auto [status, times] = GENERATE(table<int, int>({{504, 2}, {413, 1}}));
  play(R"([{"method":"PATCH", "headers":{"retry-after":"1"}, "status":)" + std::to_string(status) +
       R"(, "times":)" + std::to_string(times) + "}]");
  const auto began = Clock::now();
  check_arrived(run(upload()), "going on with 128.0 KiB");
  CHECK((Clock::now() - began >= times * 1s));
}

TEST_CASE_METHOD(Outage, "tus: a SOCKS proxy is tried again, unless it forbids the connection") {
  constexpr int not_allowed = 2;
  constexpr int connection_refused = 5;
  CHECK(tries_through("socks5", connection_refused) == 2);
  CHECK(tries_through("socks5", not_allowed) == 1);
}

TEST_CASE_METHOD(Outage, "tus: an HTTP proxy that wants a login fails it at once") {
  CHECK(tries_through("http", 407) == 1);
  CHECK(tries_through("http", 403) == 1);
  CHECK(tries_through("http", 503) == 2);
}
