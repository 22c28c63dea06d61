// A consumer for the tests to kill: mq_worker BROKER [LOG [SECONDS THAT ITS WALL CLOCK IS OFF]]
//
// It appends "number delivery_count" to LOG as each handler begins, and again as it ends. With no
// LOG, it adds each number to the table `account`, in the transaction that completes the message.
//
// A message with the property "result" is instead logged as "number pid" at its end, and completed
// with that line as its result.
//
// The environment may set WORKERS, SECOND_QUEUE for another processor in the same process, and
// FORK for a file that gets the id of an idle child.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>
#include <string>

#include <activo/mq/mq.hpp>

#include "user_connection.hpp"

namespace {

namespace mq = activo::mq;

long clock_error = 0;

void complete_with_result(int log, mq::Delivery& delivery) {
  std::this_thread::sleep_for(std::chrono::milliseconds{std::stoi(delivery.message().body) % 20});
  const std::string result = delivery.message().body + ' ' + std::to_string(getpid());
  if (write(log, (result + '\n').data(), result.size() + 1) < 0) std::abort();
  delivery.complete(result);
}

void log_to(int log, mq::Delivery& delivery) {
  if (delivery.message().properties.count("result") > 0) return complete_with_result(log, delivery);
  const std::string& body = delivery.message().body;
  const std::string line = body + ' ' + std::to_string(delivery.delivery_count()) + '\n';
  const auto record = [&] {
    if (write(log, line.data(), line.size()) < 0) std::abort();
  };
  record();
  if (const auto& lasts = delivery.message().properties; lasts.count("ms") > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds{std::stoi(lasts.at("ms"))});
  if (body == "deadly") raise(SIGKILL);
  if (body == "endless") pause();
  if (delivery.message().properties.count("bad") > 0) throw activo::Error{"bad"};
  std::this_thread::yield();
  record();
}

void book(mq::Broker& broker, const std::string& place, mq::Delivery& delivery) {
  thread_local const UserConnection own{place};
  own.run(own.sqlite ? "PRAGMA synchronous = OFF; BEGIN IMMEDIATE" : "BEGIN");
  try {
    own.run("UPDATE account SET jobs = jobs + 1, balance = balance + " + delivery.message().body);
    own.complete(broker, delivery);
    own.run("COMMIT");
  } catch (...) {
    own.run("ROLLBACK");
    throw;
  }
}

}  // namespace

#ifndef ACTIVO_SANITIZED
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const long result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME) time->tv_sec += clock_error;
  return static_cast<int>(result);
}
#endif

int main(int argc, char** argv) {
  if (argc > 3) clock_error = std::stol(argv[3]);
  const int log = argc > 2 ? open(argv[2], O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  const std::string place = argv[1];
  const auto broker = broker_at(place);
  const auto handler = [&](mq::Delivery& d) {
    argc > 2 ? log_to(log, d) : book(*broker, place, d);
  };
  mq::ProcessorOptions options{argc > 2 ? 8U : 2U};
  options.retry_delay = std::chrono::milliseconds{1};
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment.
  if (const char* const count = getenv("WORKERS")) options.max_concurrent_calls = std::stoul(count);
  if (const char* const file = getenv("FORK")) {
    const pid_t child = fork();
    if (child == 0) alarm(100), pause(), _exit(0);
    std::ofstream{file} << child;
  }
  std::optional<mq::Processor> second;
  if (const char* const name = getenv("SECOND_QUEUE"))
    second.emplace(broker->open(name), handler, options);
  // NOLINTEND(concurrency-mt-unsafe)
  const mq::Processor processor{broker->open("q"), handler, options};
  pause();
}
