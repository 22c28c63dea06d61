// A consumer for the tests to kill: mq_worker BROKER LOG [SECONDS THAT ITS WALL CLOCK IS OFF]
// It appends "number delivery_count" to LOG as each handler begins, and again as it ends.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <string>

#include <activo/mq/mq.hpp>

#include "brokers.hpp"

namespace {
long clock_error = 0;
}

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
  const int log = open(argv[2], O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const auto handler = [log](activo::mq::Delivery& delivery) {
    const std::string& body = delivery.message().body;
    const std::string line = body + ' ' + std::to_string(delivery.delivery_count()) + '\n';
    const auto record = [&] {
      if (write(log, line.data(), line.size()) < 0) std::abort();
    };
    record();
    if (body == "deadly") raise(SIGKILL);
    if (delivery.message().properties.count("bad") > 0) throw activo::Error{"bad"};
    std::this_thread::yield();
    record();
  };
  const activo::mq::Processor processor{
      broker_at(argv[1])->open("q"),
      handler,
      {8, true, {}, 0, std::chrono::seconds{1}, std::chrono::milliseconds{1}}};
  pause();
}
