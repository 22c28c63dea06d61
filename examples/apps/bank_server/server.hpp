// The bank on a socket. Each client is a coroutine of one object.
#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <system_error>

#include <activo/asio.hpp>
#include <asio.hpp>

#include "bank.hpp"
#include "loop.hpp"
#include "protocol.hpp"

namespace bank {

using asio::ip::tcp;

class Server {
 public:
  Server(tcp::acceptor acceptor, Proxy<Bank> bank, const Settings& settings)
      : acceptor_(std::move(acceptor)), bank_(std::move(bank)), limit_(settings.time_limit) {}

  // The object's drain cancels this wait and each client's read, but lets their requests end.
  Future<void> listen() {
    while (!activo::this_call::cancellation_requested()) {
      try {
        serve(co_await acceptor_.async_accept(activo::as_future));
        continue;
      } catch (const std::system_error&) {  // Too many files are open, or the client has gone.
      }
      co_await activo::this_call::scheduler().timer(std::chrono::milliseconds{100});
    }
  }

 private:
  Future<void> serve(tcp::socket socket) {
    std::string input;
    try {
      socket.set_option(tcp::no_delay{true});
      while (!activo::this_call::cancellation_requested()) {
        const std::size_t size = co_await asio::async_read_until(
            socket, asio::dynamic_buffer(input, longest_line), '\n', activo::as_future);
        const std::string reply = co_await answer(input.substr(0, size)) + '\n';
        input.erase(0, size);
        co_await asio::async_write(socket, asio::buffer(reply), activo::as_future);
      }
    } catch (const std::system_error&) {  // The client has gone.
    }
  }

  Future<std::string> answer(std::string line) {
    try {
      const Request asked = parse(line);
      const Future<long> work =
          asked.to.empty() ? bank_.call(&Bank::balance, asked.from)
                           : bank_.call(&Bank::transfer, asked.from, asked.to, asked.amount);
      co_return "ok " +
          std::to_string(co_await work.within(activo::this_call::scheduler(), limit_));
    } catch (const activo::Timeout&) {
      co_return std::string{"timeout"};
    } catch (const std::exception& error) {
      co_return std::string{"error "} + error.what();
    }
  }

  tcp::acceptor acceptor_;
  Proxy<Bank> bank_;

  std::chrono::microseconds limit_;
};

// Serves on the calling thread until `stop` has succeeded. Then it closes from the outside in, so
// that no transfer is cut short, and returns the final balances.
inline Balances run(asio::io_context& io, tcp::acceptor acceptor, const Settings& settings,
                    const Future<void>& stop) {
  Loop loop{io};
  std::optional<activo::Scheduler> workers;
  activo::Scheduler& office =
      settings.workers > 0 ? workers.emplace(settings.workers) : loop.scheduler;
  const auto ledger = activo::make_active<Ledger>(office, settings);
  const auto bank = activo::make_active<Bank>(office, ledger);
  const auto server =
      activo::make_active<Server>(loop.scheduler, std::move(acceptor), bank, settings);
  bank.every(settings.idle_time, &Bank::drop_idle);
  server.post(&Server::listen);

  const Future<Balances> end =
      stop.then([&] { return server.shutdown(); }).then([&] { return bank.shutdown(); }).then([&] {
        return ledger.call(&Ledger::balances);
      });
  activo::async_get(end, asio::bind_executor(io, [&](auto&&...) { io.stop(); }));
  io.run();
  return end.get();
}

}  // namespace bank
