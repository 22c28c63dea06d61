// examples/apps/bank_server, as a process, under clients and a ledger that misbehave.
#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include <asio.hpp>

#include "support/process.hpp"
#include "support/support.hpp"

namespace bank_test {

using asio::ip::tcp;
using Balances = std::map<std::string, long>;

class Server {
 public:
  explicit Server(const Words& options) : process_(Words{ACTIVO_BANK_SERVER} + options) {
    REQUIRE(eventually([&] { return contains(process_.out(), "\n"); }));
    address.port(static_cast<unsigned short>(std::stoi(process_.out().substr(sizeof "port"))));
  }

  // Sends SIGTERM, and returns the final balances.
  Balances stop() {
    const Outcome outcome = process_.kill(SIGTERM);
    INFO(outcome.err);
    // A transfer that fails after its time limit has nobody to tell.
    for (const std::string& line : lines_of(outcome.err))
      CHECK((contains(line, "failure: not enough money") ||
             contains(line, "failure: the ledger failed")));
    REQUIRE(outcome.code == 0);
    Balances balances;
    std::istringstream lines{outcome.out};
    for (std::string name; lines >> name;) lines >> balances[name];
    balances.erase("port");
    const long total = balances.extract("total").mapped();
    CHECK(total == 100 * static_cast<long>(balances.size()));
    for (const auto& [name, balance] : balances) CHECK(balance >= 0);
    return balances;
  }

  tcp::endpoint address{asio::ip::address_v4::loopback(), 0};

 private:
  Process process_;
};

class Client {
 public:
  explicit Client(const Server& server) { socket_.connect(server.address, error_); }

  void say(const std::string& text) { asio::write(socket_, asio::buffer(text), error_); }

  // Empty if the server has closed the connection.
  std::string ask(const std::string& line) {
    say(line + '\n');
    const std::size_t size =
        error_ ? 0 : asio::read_until(socket_, asio::dynamic_buffer(input_), '\n', error_);
    std::string reply = input_.substr(0, size == 0 ? 0 : size - 1);
    input_.erase(0, size);
    return reply;
  }

  // It resets the connection.
  void vanish() {
    socket_.set_option(tcp::socket::linger{true, 0}, error_);
    socket_.close(error_);
  }

 private:
  asio::io_context io_;
  tcp::socket socket_{io_};
  std::error_code error_;
  std::string input_;
};

TEST_CASE("the bank server answers each line") {
  Server server{{}};
  Client client{server};
  CHECK(client.ask("transfer ann bob 30") == "ok 70");
  CHECK(client.ask("  balance   bob\r") == "ok 130");
  CHECK(client.ask("transfer ann ann 70") == "ok 0");
  CHECK(client.ask("transfer ann bob 71") == "error not enough money");
  for (const char* bad : {"", "balance", "balance a b", "transfer a b", "transfer a b -1",
                          "transfer a b 1.5", "transfer a b 99999999999999999999", "rob a"})
    CHECK(contains(client.ask(bad), "error say"));
  CHECK(Client{server}.ask(std::string(1000, 'x')).empty());
  CHECK(server.stop() == Balances{{"ann", 70}, {"bob", 130}});
  CHECK(client.ask("balance ann").empty());
}

TEST_CASE("the bank's total is exact, whatever befalls it before a SIGTERM") {
  const std::uint64_t seed = GENERATE(range(1U, 25U));
  // Without time limits and clients that vanish, each transfer has an answer that says what it did.
  const bool is_rough = seed % 4 != 0;
  CAPTURE(seed);
  Server server{{"--workers", std::to_string(seed % 3), "--ledger-delay", "200",
                 "--ledger-failures", "0.2", "--idle-time", "500", "--time-limit",
                 is_rough ? std::to_string(300 + seed * 100) : "60000000"}};

  std::mutex mutex;
  Balances changes;
  std::map<std::string, long> answers;
  const auto talk = [&](std::minstd_rand dice) {
    for (std::optional<Client> client{server};;) {
      const std::string from(1, static_cast<char>('a' + dice() % 6));
      const std::string to(1, static_cast<char>('a' + dice() % 6));
      const auto amount = static_cast<long>(1 + dice() % 60);
      const std::string line = "transfer " + from + ' ' + to + ' ' + std::to_string(amount);
      if (is_rough && dice() % 8 == 0) {
        client->say(dice() % 2 == 0 ? line + '\n' : line.substr(0, 11));
        client->vanish();
        client.emplace(server);
        continue;
      }
      const std::string reply = client->ask(line);
      if (reply.empty()) return;
      const bool is_done = reply.rfind("ok ", 0) == 0;
      const std::lock_guard lock{mutex};
      ++answers[is_done ? "ok" : reply], ++answers["all"];
      if (is_done) changes[from] -= amount, changes[to] += amount;
    }
  };
  std::vector<std::thread> clients;
  for (unsigned i = 0; i < 8; ++i)
    clients.emplace_back(talk, std::minstd_rand{static_cast<unsigned>(seed) * 8 + i});

  const auto enough = static_cast<long>(100 + std::mt19937_64{seed}() % 300);
  CHECK(eventually([&] {
    const std::lock_guard lock{mutex};
    const bool has_met_all =
        is_rough ? answers["timeout"] > 0 : answers["error the ledger failed"] > 0;
    return answers["all"] >= enough && has_met_all;
  }));
  const Balances balances = server.stop();
  for (std::thread& client : clients) client.join();

  for (const char* known :
       {"all", "ok", "timeout", "error the ledger failed", "error not enough money"})
    answers.erase(known);
  for (const auto& [unknown, count] : answers) FAIL_CHECK(unknown);
  for (const auto& [name, balance] : balances) CHECK((is_rough || balance == 100 + changes[name]));
}

}  // namespace bank_test
