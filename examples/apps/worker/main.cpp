// worker ADDRESS: works off jobs on a PostgreSQL server until SIGTERM or SIGINT. To give it some:
//
//   activo-queue --broker ADDRESS send invoices 'order 17' --id order-17
//   activo-queue --broker ADDRESS peek invoices
#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include <activo/mq/postgres_broker.hpp>

#include "worker.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) return std::cerr << "usage: worker postgresql://...\n", 2;
  // Before any thread starts, so that only sigwait() gets these.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  activo::Scheduler scheduler{4};
  activo::mq::PostgresBroker broker{argv[1]};
  worker::Worker worker{scheduler, broker};
  int signal = 0;
  sigwait(&signals, &signal);
  if (!worker.stop_within(std::chrono::seconds{20})) {
    std::cerr << "worker: some jobs have gone back unfinished\n";
    std::_Exit(1);  // The destructors would wait for a job that ignores its cancel.
  }
  std::cout << "all jobs have finished\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "worker: " << error.what() << '\n';
  return 1;
}
