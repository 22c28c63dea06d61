// What the main thread waits for: the space bar, and a wake-up from another thread.
#pragma once

#include <termios.h>

#include <optional>

#include <activo/message.hpp>

namespace tool {

// There may be one in a process.
class Console {
 public:
  enum class Event { none, space };

  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  // Returns at `limit`, or sooner if something happens.
  Event wait_until(activo::Clock::time_point limit);

  // Any thread.
  static void wake() noexcept;

 private:
  bool takes_keys();

  std::optional<termios> original_;
  bool input_ended_ = false;
};

}  // namespace tool
