// What the main thread waits for: the space bar, and a wake-up from another thread.
#pragma once

#include <termios.h>

#include <optional>

#include <activo/message.hpp>

namespace tool {

// A process may have only one Console.
class Console {
 public:
  enum class Event { none, space };

  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  // Returns at `limit`, or sooner on a key press or a wake().
  Event wait_until(activo::Clock::time_point limit);

  // Ends the current or next wait_until(). Any thread may call it.
  static void wake() noexcept;

 private:
  bool takes_keys();

  std::optional<termios> original_;
  bool input_ended_ = false;
};

}  // namespace tool
