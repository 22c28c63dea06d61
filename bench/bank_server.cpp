// The example's bank server against the same server on Asio's strands, under the same clients.
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <asio.hpp>

#include "bank_server/server.hpp"
#include "harness.hpp"

namespace bench::serving {
namespace {

using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Strand = asio::strand<asio::io_context::executor_type>;

// Each class has the job of its namesake in the example, and a strand in place of an object.
class StrandLedger {
 public:
  StrandLedger(asio::io_context& io, const bank::Settings& settings)
      : strand(asio::make_strand(io)), delay_(settings.ledger_delay) {}

  // Stores `balance`, if there is one.
  awaitable<long> visit(std::string name, std::optional<long> balance) {
    if (delay_.count() == 0) {
      co_await asio::post(strand, use_awaitable);
    } else {
      asio::steady_timer timer{strand, delay_};
      co_await timer.async_wait(use_awaitable);
    }
    long& stored = balances.try_emplace(name, bank::opening_balance).first->second;
    co_return stored = balance.value_or(stored);
  }

  Strand strand;
  bank::Balances balances;

 private:
  std::chrono::microseconds delay_;
};

class StrandAccount {
 public:
  StrandAccount(asio::io_context& io, std::string name, StrandLedger& ledger)
      : strand(asio::make_strand(io)), name_(std::move(name)), ledger_(ledger) {}

  awaitable<long> add(long amount) {
    if (std::exchange(is_busy_, true)) {
      const auto queue_up = [this](auto handler) {
        waiting_.emplace_back(
            [kept = std::make_shared<decltype(handler)>(std::move(handler))] { (*kept)(); });
      };
      co_await asio::async_initiate<decltype(use_awaitable), void()>(queue_up, use_awaitable);
    }
    const Turn turn{*this};
    if (!balance_)
      balance_ = co_await asio::co_spawn(ledger_.strand, ledger_.visit(name_, std::nullopt),
                                         use_awaitable);
    if (*balance_ + amount < 0) throw std::runtime_error{"not enough money"};
    if (amount != 0)
      co_await asio::co_spawn(ledger_.strand, ledger_.visit(name_, *balance_ + amount),
                              use_awaitable);
    co_return * balance_ += amount;
  }

  Strand strand;

 private:
  // Lets the next call in at its end.
  struct Turn {
    explicit Turn(StrandAccount& of) : account(of) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      account.is_busy_ = !account.waiting_.empty();
      if (!account.is_busy_) return;
      asio::post(account.strand, std::move(account.waiting_.front()));
      account.waiting_.pop_front();
    }
    StrandAccount& account;
  };

  std::string name_;
  StrandLedger& ledger_;
  std::optional<long> balance_;
  bool is_busy_ = false;
  std::deque<std::function<void()>> waiting_;
};

class StrandBank {
 public:
  StrandBank(asio::io_context& io, const bank::Settings& settings)
      : ledger(io, settings),
        io_(io),
        strand_(asio::make_strand(io)),
        limit_(settings.time_limit) {}

  awaitable<void> listen(tcp::acceptor acceptor, std::size_t clients) {
    for (std::size_t i = 0; i < clients; ++i) {
      tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
      asio::co_spawn(asio::make_strand(io_), serve(std::move(socket)), asio::detached);
    }
  }

  StrandLedger ledger;

 private:
  awaitable<long> add(const std::string& name, long amount) {
    StrandAccount& account = accounts_.try_emplace(name, io_, name, ledger).first->second;
    return asio::co_spawn(account.strand, account.add(amount), use_awaitable);
  }

  awaitable<long> work(bank::Request asked) {
    const long left = co_await add(asked.from, -asked.amount);
    if (!asked.to.empty()) co_await add(asked.to, asked.amount);
    co_return left;
  }

  // One timer serves all of a client's requests. It never expires here, so it only has to be set.
  awaitable<void> serve(tcp::socket socket) {
    socket.set_option(tcp::no_delay{true});
    asio::steady_timer limit{co_await asio::this_coro::executor};
    for (std::string input;;) {
      const std::size_t size = co_await asio::async_read_until(
          socket, asio::dynamic_buffer(input, bank::longest_line), '\n', use_awaitable);
      const bank::Request asked = bank::parse(input.substr(0, size));
      limit.expires_after(limit_);
      limit.async_wait([](const std::error_code& error) { check(error.operator bool()); });
      const long left = co_await asio::co_spawn(strand_, work(asked), use_awaitable);
      limit.cancel();
      const std::string reply = "ok " + std::to_string(left) + '\n';
      input.erase(0, size);
      co_await asio::async_write(socket, asio::buffer(reply), use_awaitable);
    }
  }

  asio::io_context& io_;
  Strand strand_;
  std::chrono::microseconds limit_;
  std::map<std::string, StrandAccount> accounts_;
};

constexpr std::size_t clients = 64;
constexpr std::size_t accounts = 1000;

bank::Settings settings() {
  bank::Settings given;
  given.ledger_delay = {};  // Or the ledger would set the pace of both.
  given.time_limit = std::chrono::minutes{1};
  return given;
}

// One thread keeps a transfer under way on each connection. Each is undone by the next, so no
// account runs dry.
Figures load(const tcp::endpoint& server) {
  const long rounds = scaled(1000);
  asio::io_context io;
  std::vector<tcp::socket> sockets;
  for (std::size_t i = 0; i < clients; ++i) {
    sockets.emplace_back(io).connect(server);
    sockets.back().set_option(tcp::no_delay{true});
  }
  std::minstd_rand dice;
  std::array<std::array<std::string, 2>, clients> parties;
  std::string reply;
  return per_operation(rounds * static_cast<long>(clients), [&] {
    for (long round = 0; round <= rounds; ++round) {
      for (std::size_t i = 0; i < clients; ++i) {
        if (round > 0) {
          reply.clear();
          asio::read_until(sockets[i], asio::dynamic_buffer(reply), '\n');
          check(reply.starts_with("ok "));
        }
        auto& [from, to] = parties[i];
        from.swap(to);
        if (round % 2 == 0)
          parties[i] = {std::to_string(dice() % accounts), std::to_string(dice() % accounts)};
        if (round < rounds)
          asio::write(
              sockets[i],
              asio::buffer(
                  std::string{"transfer "}.append(from).append(" ").append(to).append(" 1\n")));
      }
    }
  });
}

void check_total(const bank::Balances& balances) {
  long total = 0;
  for (const auto& [name, balance] : balances) total += balance - bank::opening_balance;
  check(total == 0);
}

tcp::acceptor on_loopback(asio::io_context& io) {
  return {io, {asio::ip::address_v4::loopback(), 0}};
}

Figures on_activo() {
  asio::io_context io;
  tcp::acceptor acceptor = on_loopback(io);
  const tcp::endpoint address = acceptor.local_endpoint();
  const activo::Promise<void> stop;
  std::thread thread{
      [&] { check_total(bank::run(io, std::move(acceptor), settings(), stop.future())); }};
  Figures figures = load(address);
  stop.set_value();
  thread.join();
  return figures;
}

Figures on_strands(int count) {
  asio::io_context io{count};
  StrandBank server{io, settings()};
  tcp::acceptor acceptor = on_loopback(io);
  const tcp::endpoint address = acceptor.local_endpoint();
  asio::co_spawn(io, server.listen(std::move(acceptor), clients), asio::detached);
  std::vector<std::thread> threads(static_cast<std::size_t>(count));
  for (std::thread& thread : threads) thread = std::thread{[&] { io.run(); }};
  Figures figures = load(address);
  for (std::thread& thread : threads) thread.join();
  check_total(server.ledger.balances);
  return figures;
}

const bool added = add("bank_server/activo", on_activo) &&
                   add("bank_server/asio1", [] { return on_strands(1); }) &&
                   add("bank_server/asio2", [] { return on_strands(2); });

}  // namespace
}  // namespace bench::serving
