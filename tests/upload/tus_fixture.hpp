// The official tus server, with the proxy in front of it.
#pragma once

#include "fixture.hpp"
#include "support/ports.hpp"

using Json = nlohmann::json;

// A Node program that prints its address once it listens.
class Listener {
 public:
  Listener(const std::string& script, const Words& arguments)
      : process_(Words{"node", ACTIVO_TUS_FOLDER "/" + script} + arguments) {
    eventually([&] { return contains(process_.out(), "\n") || process_.has_ended(); });
    if (process_.has_ended()) throw std::runtime_error{script + " failed: " + process_.err()};
    url_ = lines_of(process_.out()).at(0);
  }

  const std::string& url() const { return url_; }
  std::string port() const { return std::to_string(std::stoi(url_.substr(url_.rfind(':') + 1))); }

  std::vector<Json> requests(const std::string& method = "") const {
    const std::string log = process_.out();
    std::vector<Json> found;
    for (const std::string& line : lines_of(log.substr(0, log.rfind('\n')))) {
      if (contains(line, R"({"method":")" + method)) found.push_back(Json::parse(line));
    }
    return found;
  }

 private:
  Process process_;
  std::string url_;
};

struct ToServer : UploadFixture {
  ToServer() {
    setenv("no_proxy", "*", 1);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
    play("[]");
    start_server({std::to_string(port.number())});
    proxy.emplace("proxy.js", Words{server->url(), rules});
  }

  void start_server(const Words& arguments) {
    server.reset();
    server.emplace("server.js", Words{store} + arguments);
  }

  void play(const std::string& list) const {
    write_file(rules + ".new", list);
    fs::rename(rules + ".new", rules);
  }

  Words upload(const Words& options = {}) const {
    return options + Words{"--chunk-size", "256k", file, proxy->url()};
  }

  // Returns once the server has confirmed one chunk, and the second has stalled for good.
  std::unique_ptr<Process> begin_and_stall(const Words& options = {}) const {
    play(R"([{"method":"PATCH", "skip":1, "stall":0}])");
    auto process = std::make_unique<Process>(command(upload(options)));
    REQUIRE(eventually([&] { return proxy->requests("PATCH").size() == 2; }));
    return process;
  }

  std::string stored(const std::string& url) const {
    return store + '/' + lines_of(url.substr(url.rfind('/') + 1)).at(0);
  }

  void check_arrived(const Outcome& outcome, const std::string& words = "") const {
    CHECK_OUTCOME(outcome, 0, words);
    REQUIRE(lines_of(outcome.out).size() == 1);
    CHECK(same(file, stored(outcome.out)));
    CHECK(entries_of(state).empty());
  }

#ifdef ACTIVO_JOBS
  Words jobs(const Words& arguments) const {
    return Words{ACTIVO_JOBS, "--broker", scratch / "jobs.db"} + arguments;
  }
  Outcome run_job_tool(const Words& arguments) const { return Process{jobs(arguments)}.wait(); }
#endif

  std::string file = make("data.bin", mebibyte);
  std::string store = scratch / "store";
  std::string rules = scratch / "rules.json";
  ReservedPort port;
  std::optional<Listener> server;
  std::optional<Listener> proxy;
};
