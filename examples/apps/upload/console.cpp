#include "console.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "tool.hpp"

namespace tool {
namespace {

// The pipe stays open to the end, since a wake-up may come at any time.
std::array<int, 2> wake_pipe{-1, -1};
// Whether a byte is in the pipe or on its way, so that a thousand wake-ups cost one write. The
// exchange in wake() pairs with the one in wait_until(). So the main thread sees what happened
// before a wake-up, even if that wake-up wrote no byte.
std::atomic<bool> is_woken{false};

bool owns_terminal() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

}  // namespace

Console::Console() {
  if (pipe2(wake_pipe.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw errno_error("make", "a pipe");
}

Console::~Console() {
  if (original_ && owns_terminal()) tcsetattr(STDIN_FILENO, TCSANOW, &*original_);
}

void Console::wake() noexcept {
  if (is_woken.exchange(true, std::memory_order_acq_rel)) return;
  [[maybe_unused]] const ssize_t written = write(wake_pipe[1], "", 1);
}

// Has the terminal deliver single keys, and returns whether keys can be read. It is called before
// each wait, since the shell resets the terminal when the job is stopped or moved to the
// background.
bool Console::takes_keys() {
  termios mode{};
  if (input_ended_ || !owns_terminal() || tcgetattr(STDIN_FILENO, &mode) != 0) return false;
  if ((mode.c_lflag & ICANON) == 0) return true;
  original_ = mode;
  mode.c_lflag &= ~tcflag_t{ICANON | ECHO};
  mode.c_cc[VMIN] = 1;
  mode.c_cc[VTIME] = 0;
  return tcsetattr(STDIN_FILENO, TCSANOW, &mode) == 0;
}

Console::Event Console::wait_until(activo::Clock::time_point limit) {
  using std::chrono::milliseconds;
  const auto left = std::chrono::ceil<milliseconds>(limit - activo::Clock::now()).count();
  std::array<pollfd, 2> inputs{
      {{wake_pipe[0], POLLIN, 0}, {takes_keys() ? STDIN_FILENO : -1, POLLIN, 0}}};
  poll(inputs.data(), inputs.size(), static_cast<int>(std::clamp<long long>(left, 0, 60'000)));
  char byte = 0;
  while (read(wake_pipe[0], &byte, 1) > 0) {
  }
  is_woken.exchange(false, std::memory_order_acq_rel);
  if (inputs[1].revents == 0 || !owns_terminal()) return Event::none;
  input_ended_ = read(STDIN_FILENO, &byte, 1) != 1;
  return !input_ended_ && byte == ' ' ? Event::space : Event::none;
}

}  // namespace tool
