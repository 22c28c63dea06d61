#include "signals.hpp"

#include <pthread.h>

#include <chrono>
#include <csignal>
#include <initializer_list>

namespace tool {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

int next_stop_signal() {
  const sigset_t set = set_of({SIGINT, SIGTERM});
  int number = 0;
  sigwait(&set, &number);
  return number;
}

// Ends the process by the signal itself, and not with an exit code, so that the shell resets the
// terminal.
void die_of(int number) {
  const sigset_t set = set_of({number});
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(number);
}

}  // namespace

Signals::Signals() {
  // With SIGPIPE and SIGXFSZ blocked, a write fails with an error that names its cause.
  const sigset_t set = set_of({SIGINT, SIGTERM, SIGPIPE, SIGXFSZ});
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  watcher_ = std::thread{[this] { watch(); }};
}

Signals::~Signals() {
  closing_.set_value();
  pthread_kill(watcher_.native_handle(), SIGINT);
  watcher_.join();
}

void Signals::watch() const {
  const activo::Future<void> closing = closing_.future();
  const int first = next_stop_signal();
  stop_.set_value(closing.ready() ? 0 : first);
  if (closing.wait_for(std::chrono::seconds{1})) return;
  const int second = next_stop_signal();
  if (!closing.ready()) die_of(second);
}

}  // namespace tool
