// A small bank on a loopback port. protocol.hpp says how to talk to it. On SIGTERM or Ctrl-C it
// lets the transfers under way end, and prints each balance and the total.
#include <csignal>
#include <exception>
#include <iostream>

#include <CLI/CLI.hpp>

#include "server.hpp"

int main(int argc, char** argv) try {
  bank::Settings settings;
  unsigned short port = 0;
  CLI::App app{"A bank that takes the lines 'balance NAME' and 'transfer FROM TO AMOUNT'."};
  app.add_option("--port", port, "The default is any that is free");
  app.add_option("--workers", settings.workers, "Threads for the accounts and the ledger");
  app.add_option("--ledger-delay", settings.ledger_delay, "In microseconds");
  app.add_option("--ledger-failures", settings.ledger_failures, "A share")
      ->check(CLI::Range(0., .9));
  app.add_option("--time-limit", settings.time_limit, "For a request, in microseconds");
  app.add_option("--idle-time", settings.idle_time, "For an account, in microseconds");
  CLI11_PARSE(app, argc, argv);

  asio::io_context io;
  asio::signal_set signals{io, SIGTERM, SIGINT};
  bank::tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), port}};
  std::cout << "port " << acceptor.local_endpoint().port() << std::endl;

  const auto stop = signals.async_wait(activo::as_future).then([](int /*signal*/) {});
  long total = 0;
  for (const auto& [name, balance] : bank::run(io, std::move(acceptor), settings, stop)) {
    std::cout << name << ' ' << balance << '\n';
    total += balance;
  }
  std::cout << "total " << total << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bank_server: " << error.what() << '\n';
  return 1;
}
