// Ctrl-C and SIGTERM, as a future.
#pragma once

#include <thread>

#include <activo/future.hpp>

namespace tool {

// Make it before any other thread starts, so that they all block the signals. A thread of its own
// waits for them, and so hears them even when the rest of the program is stuck. There is no
// handler, as g++ 12's ThreadSanitizer can lose a signal on its way to one.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  // Ends with the number of the first signal, or with zero when this is destroyed. Another signal
  // kills the program, but only after a second's grace, as some programs send theirs twice.
  activo::Future<int> stop() const { return stop_.future(); }

  // That number, or zero so far.
  int received() const { return stop().ready() ? stop().get() : 0; }

 private:
  void watch() const;

  activo::Promise<int> stop_;
  activo::Promise<void> closing_;
  std::thread watcher_;
};

}  // namespace tool
